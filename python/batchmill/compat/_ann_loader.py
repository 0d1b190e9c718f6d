"""A stand-in for `anndata.experimental.AnnLoader`."""

from __future__ import annotations

import copy
import inspect
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch.utils.data import DataLoader

from batchmill._arguments import integer
from batchmill._data.anndata import is_anndata
from batchmill._data.series import is_frame
from batchmill.compat._ann_collection import AnnCollection, adopt, is_foreign
from batchmill.compat._ann_convert import OnTop
from batchmill.compat._ann_index import positions
from batchmill.compat._ann_parts import is_path
from batchmill.compat._ann_stream import Stream
from batchmill.compat._ann_view import AnnCollectionView

_COLLECTION_ARGUMENTS = list(inspect.signature(AnnCollection).parameters)[1:]


def _numbers(values: Any) -> Any:
    """Numeric values as a dense array that no one else holds, and else None."""
    dtypes = list(values.dtypes) if is_frame(values) else [getattr(values, "dtype", None)]
    if not dtypes or not all(getattr(dtype, "kind", "O") in "iufc" for dtype in dtypes):
        return None
    if hasattr(values, "toarray"):
        return values.toarray()
    if not hasattr(values, "iloc"):
        array = np.asarray(values)
        usable = array.flags.writeable and array.flags.c_contiguous and array.dtype.isnative
        return array if usable else array.astype(array.dtype.newbyteorder("="), order="C")
    if all(isinstance(dtype, np.dtype) for dtype in dtypes):
        return np.array(values.to_numpy(), order="C")
    return np.array(values.to_numpy(dtype=np.float64, na_value=np.nan), order="C")


@dataclass(frozen=True)
class _ToTensor:
    """The default converter. Bools, strings and categoricals pass through it."""

    use_cuda: bool
    pin_memory: bool

    def __call__(self, values: Any) -> Any:
        if not isinstance(values, torch.Tensor):
            if (numbers := _numbers(values)) is None:
                return values
            values = torch.from_numpy(numbers)
        if self.use_cuda:
            return values.cuda()
        return values.pin_memory() if self.pin_memory and torch.cuda.is_available() else values


def _own_dataset(adatas: Any, arguments: dict[str, Any]) -> AnnCollection | AnnCollectionView:
    if is_anndata(adatas) or is_path(adatas) or isinstance(adatas, list | tuple | Mapping):
        return AnnCollection(adatas, **arguments)
    if not (isinstance(adatas, AnnCollection | AnnCollectionView) or is_foreign(adatas)):
        raise ValueError(
            "expected an AnnData object or a path, a list, tuple or dict of those, or an "
            f"AnnCollection or a view of one; found {type(adatas).__name__}"
        )
    if arguments:
        raise TypeError(f"{', '.join(arguments)}: give that to the AnnCollection, not the loader")
    return adopt(adatas) if is_foreign(adatas) else copy.copy(adatas)


class AnnLoader(DataLoader[Any]):
    """A DataLoader that yields views of an AnnCollection, read ahead on batchmill's threads.

    Args:
        adatas: An AnnData object or a path; a list, tuple or dict of those; or a collection or a
            view of one, ours or anndata's, which is left unchanged.
        batch_size: Cells in a batch. Without a sampler, at most as many as there are.
        shuffle: A new order each epoch, drawn from `generator` or else from `np.random`.
        use_default_converter: Make numeric values dense torch tensors, after any other converter.
        use_cuda: Let the default converter move them to the GPU.
        memory: Bounds what is read ahead, as for `batchmill.Loader`.
        **kwargs: AnnCollection's arguments and DataLoader's. `num_workers` counts threads, and 0
            means one for each core. No worker process exists, so `worker_init_fn` is never called.
    """

    dataset: Any

    def __init__(
        self,
        adatas: Any,
        batch_size: int | None = 1,
        shuffle: bool = False,
        use_default_converter: bool = True,
        use_cuda: bool = False,
        *,
        memory: int | str = "2GiB",
        **kwargs: Any,
    ) -> None:
        given = {name: kwargs.pop(name) for name in _COLLECTION_ARGUMENTS if name in kwargs}
        dataset: Any = _own_dataset(adatas, given)
        if use_default_converter:
            to_tensor = _ToTensor(use_cuda, bool(kwargs.get("pin_memory")))
            dataset.convert = OnTop(dataset.convert, to_tensor)

        has_sampler = any(kwargs.get(name) is not None for name in ("sampler", "batch_sampler"))
        self._has_row_lists = has_sampler or batch_size is None
        self._shuffle = bool(shuffle) and not has_sampler
        if batch_size is not None:
            batch_size = integer("batch_size", batch_size, 1)
            if not has_sampler:
                batch_size = min(batch_size, max(1, len(dataset)))
        self._collate = kwargs.get("collate_fn")
        threads = integer("num_workers", kwargs.pop("num_workers", 0), 0)
        for name in ("prefetch_factor", "persistent_workers", "multiprocessing_context"):
            kwargs.pop(name, None)
        super().__init__(dataset, batch_size, self._shuffle and len(dataset) > 0, **kwargs)
        self.num_workers = threads
        self._stream = Stream(dataset, memory=memory, threads=threads or None)

    def __iter__(self) -> Any:
        if self._has_row_lists:
            views = self._stream.follow(self._row_lists())
        else:
            key = self._draw_key() if self._shuffle else None
            views = self._stream.epoch(self.batch_size or 1, self.drop_last, key)
        return views if self._collate is None else map(self._collate, views)

    def _row_lists(self) -> Iterator[Any]:
        lists: Iterable[Any] = self.sampler if self.batch_sampler is None else self.batch_sampler
        return (
            positions(rows, len(self.dataset), lambda: self.dataset.obs_names) for rows in lists
        )

    def _draw_key(self) -> int:
        if self.generator is not None:
            device = self.generator.device
            return int(torch.randint(2**48, (), generator=self.generator, device=device))
        return int(np.random.randint(2**48, dtype=np.int64))
