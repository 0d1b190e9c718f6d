"""An HDF5 dataset in the place of a NumPy array."""

from __future__ import annotations

import math
import os
from collections.abc import Callable, Iterator
from functools import cached_property, partial
from importlib.util import find_spec
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from batchmill import _core
from batchmill._arguments import integer
from batchmill._data.dataset import Dataset
from batchmill._files.sources import portable
from batchmill._messages import shown
from batchmill.compat import _stored
from batchmill.compat._indexing import plan_read
from batchmill.compat._matrix_files import Files

Normalizer = Callable[[NDArray[Any]], Any]

_ITERATION_BYTES = 4 << 20


class HDF5Matrix:
    """Rows `start` to `end` of an HDF5 dataset, read on demand and indexed as NumPy would.

    `normalizer` gets the whole rows of every read, with their first axis, and must return as many.
    `shape`, `dtype` and the indices of later axes refer to what it returns.
    """

    # Code that was written for Keras may put a new dict in the place of `refs`.
    refs = _files = Files()

    def __init__(
        self,
        datapath: str | os.PathLike[str],
        dataset: str,
        start: int = 0,
        end: int | None = None,
        normalizer: Normalizer | None = None,
    ) -> None:
        if normalizer is not None and not callable(normalizer):
            raise TypeError(
                f"expected a function or None for normalizer, found {shown(normalizer)}"
            )
        if not isinstance(dataset, str | bytes):
            raise TypeError(f"expected the name of a dataset, found {shown(dataset)}")
        path = os.fsdecode(datapath)
        self._name = _stored.decoded(dataset) if isinstance(dataset, bytes) else dataset
        self._start = integer("start", start)
        last = None if end is None else integer("end", end)
        self._native = _core.Matrix(path, self._name, self._start, last)
        (self._path,) = portable([path])
        self._handle = self._files.handle(datapath) if os.path.isfile(path) else None
        self._normalizer = normalizer

        rows = self._native.shape()[0]
        sample = self._read(np.arange(0 if normalizer is None else min(rows, 1)))
        self._row_bytes = sample.itemsize * math.prod(sample.shape[1:])
        if normalizer is not None:
            blank = np.zeros((1, *sample.shape[1:]), sample.dtype)
            sample = _normalized(normalizer, sample if rows else blank)
        self._shape = (rows, *sample.shape[1:])
        self._dtype = sample.dtype

    @cached_property
    def data(self) -> Any:
        """The whole stored dataset, as h5py's. For a URL, or without h5py, it is an HDF5Matrix."""
        if self._handle and find_spec("h5py"):
            return self._handle.file()[self._name]
        return HDF5Matrix(self._path, self._name)

    @property
    def start(self) -> int:
        return self._start

    @property
    def end(self) -> int:
        return self._start + len(self)

    @property
    def normalizer(self) -> Normalizer | None:
        return self._normalizer

    @property
    def shape(self) -> tuple[int, ...]:
        return self._shape

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._dtype

    @property
    def ndim(self) -> int:
        return len(self._shape)

    @property
    def size(self) -> int:
        return math.prod(self._shape)

    def __len__(self) -> int:
        return self._shape[0]

    def __repr__(self) -> str:
        return f"<HDF5Matrix {self._name!r} of {self._path!r}: {self.dtype} {self.shape}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._path, self._name, self.start, self.end, self._normalizer)

    def __getitem__(self, key: Any) -> Any:
        read = plan_read(key, self._shape, self._normalizer is None and self._native.is_numeric())
        values = self._finished(self._read(read.rows, read.inner))
        return values if read.pick is None else values[read.pick]

    def __iter__(self) -> Iterator[Any]:
        # One read for each row would decode a compressed chunk once for each of its rows.
        step = max(1, _ITERATION_BYTES // max(64, self._row_bytes))
        for begin in range(0, len(self), step):
            block = self._read(np.arange(begin, min(begin + step, len(self))))
            for row in range(len(block)):
                yield self._finished(block[row : row + 1].copy())[0]

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ValueError(
                "an HDF5Matrix has to be read, so it cannot be an array without a copy"
            )
        return np.asarray(self[:], dtype)

    def _read(self, rows: NDArray[np.int64], inner: Any = ()) -> NDArray[Any]:
        return _stored.to_array(self._native.read(rows, inner))

    def _finished(self, values: NDArray[Any]) -> NDArray[Any]:
        if self._normalizer is None:
            return values
        # Few functions expect no rows: `x.reshape(len(x), -1)` and `x.max()` both fail.
        if len(values) == 0:
            return np.empty((0, *self._shape[1:]), self._dtype)
        return _normalized(self._normalizer, values)

    def _dataset(self) -> Dataset:
        return Dataset(self._native.dataset(), self._dataset)

    def _as_dataset(self) -> tuple[Dataset, list[Callable[[Any], Any]]]:
        """For a Loader: the rows, and what is to be done to each batch of them."""
        dataset = self._dataset()
        if self._normalizer is None:
            return dataset, []
        name, *others = dataset.schema
        if others or dataset.schema[name].kind != "dense":
            raise TypeError(f"{self._name}: a Loader applies a normalizer only to numbers")
        return dataset, [partial(_normalize_batch, self._normalizer, name)]


def _normalized(normalizer: Normalizer, rows: NDArray[Any]) -> NDArray[Any]:
    result = np.asarray(normalizer(rows))
    if result.shape[:1] != rows.shape[:1]:
        raise ValueError(
            f"expected the normalizer to keep the number of rows, but it turned the shape "
            f"{rows.shape} into {result.shape}"
        )
    return result


def _normalize_batch(normalizer: Normalizer, name: str, batch: Any) -> Any:
    batch[name] = np.ascontiguousarray(_normalized(normalizer, batch[name]))
    return batch
