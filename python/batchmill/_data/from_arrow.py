"""Datasets over Arrow data."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any

from batchmill import _arguments, _core
from batchmill._data import arrow
from batchmill._data.dataset import Dataset


def from_arrow(table: Any, fields: str | Iterable[str] | None = None) -> Dataset:
    """A dataset over the buffers of anything that has `__arrow_c_stream__`, read to its end.

    That includes pyarrow tables, Polars and pandas frames and DuckDB results; a Hugging Face
    `Dataset` is taken too. A column that has no form here is left out with a warning, unless
    `fields` names it.
    """
    names = None if fields is None else _arguments.names("fields", fields)
    stream = table
    if hasattr(table, "with_format") and hasattr(table, "num_rows"):
        stream = table.with_format("arrow")[:]
    if not hasattr(stream, "__arrow_c_stream__"):
        raise TypeError(f"expected an Arrow table or stream, found {type(table).__name__}")
    native = _core.from_arrow(stream.__arrow_c_stream__(), names)
    return Dataset(native, _ArrowRecipe(native))


@dataclass(frozen=True)
class _ArrowRecipe:
    """Pickles the rows themselves, since a stream can be read only once."""

    native: _core.Dataset

    def __call__(self) -> Dataset:
        return Dataset(self.native, self)

    def __reduce__(self) -> tuple[Any, ...]:
        return partial, (from_arrow, arrow.reader(self.native).read_all())
