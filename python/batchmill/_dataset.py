"""Datasets and their views."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property, partial
from typing import Any

import numpy as np

from batchmill import _arguments, _core, _split
from batchmill._batch import Batch
from batchmill._output import to_numpy
from batchmill._schema import Schema


class Dataset:
    """Named columns of equal length. It is immutable, and views read nothing until asked.

    Get one from `open` or `from_arrays`. A pickled dataset opens its files again.
    """

    def __init__(self, native: _core.Dataset, recipe: Callable[[], Dataset]) -> None:
        self._native = native
        # A picklable call that makes this dataset again.
        self._recipe = recipe

    @cached_property
    def schema(self) -> Schema:
        return Schema(self._native)

    def __len__(self) -> int:
        return self._native.size()

    def __repr__(self) -> str:
        return f"<batchmill.Dataset of {len(self):,} rows: {self.schema!r}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return _remake, (self._recipe, len(self))

    def __getitem__(self, key: Any) -> Batch:
        """Read rows by NumPy's rules. Sparse fields come dense, and ragged ones as lists."""
        if isinstance(key, str):
            raise TypeError(f"a dataset is indexed by rows; for a field, use ds[:][{key!r}]")
        if isinstance(key, tuple):
            raise IndexError("a dataset has one axis; index its fields after reading the rows")
        is_one = np.ndim(key) == 0 and hasattr(key, "__index__") and not isinstance(key, bool)
        wanted = _arguments.row_numbers([operator.index(key)] if is_one else key, len(self))
        rows, fields, _ = self._native.read(wanted)
        values = {name: to_numpy(value) for name, value in fields.items()}
        if is_one:
            return Batch({name: value[0] for name, value in values.items()}, rows=rows[0])
        return Batch(values, rows=rows)

    def select(self, fields: str | Iterable[str]) -> Dataset:
        """A view of some fields. A group's name selects all the fields below it."""
        names = _arguments.names("fields", fields)
        return Dataset(self._native.select(names), partial(Dataset.select, self, names))

    def take(self, rows: Any) -> Dataset:
        """A view of the rows that a slice, indices or a mask select."""
        if isinstance(rows, slice) and rows.step in (None, 1):
            start, stop, _ = rows.indices(len(self))
            native = self._native.slice(start, max(start, stop))
        else:
            rows = _arguments.row_numbers(rows, len(self)).copy()
            native = self._native.take(rows)
        return Dataset(native, partial(Dataset.take, self, rows))

    def split(
        self,
        fractions: Mapping[str, float],
        seed: int = 0,
        by: str | None = None,
        stratify: str | None = None,
    ) -> dict[str, Dataset]:
        """Random, disjoint views, each with its rows in storage order.

        `by` keeps the rows with one value of that field on one side. `stratify` gives each value
        of that field the same fractions.
        """
        return _split.split(self, fractions, seed, by, stratify)


def _remake(recipe: Callable[[], Dataset], rows: int) -> Dataset:
    dataset = recipe()
    if len(dataset) != rows:
        raise _core.FormatError(
            f"the dataset had {rows} rows when it was pickled, but its files now hold {len(dataset)}"
        )
    return dataset


def natives(datasets: Iterable[Dataset]) -> list[_core.Dataset]:
    items = [datasets] if isinstance(datasets, Dataset) else list(datasets)
    for item in items:
        if not isinstance(item, Dataset):
            raise TypeError(f"expected batchmill datasets, found {type(item).__name__}")
    return [item._native for item in items]


def concat(datasets: Iterable[Dataset]) -> Dataset:
    """The rows of each dataset in turn. Categories are unified and dtypes promoted."""
    datasets = [datasets] if isinstance(datasets, Dataset) else list(datasets)
    return Dataset(_core.concat(natives(datasets)), partial(concat, datasets))
