"""Joining datasets, opening splits, taking in Arrow data, and looking inside files."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from batchmill import _arguments, _arrow, _core, _sources
from batchmill._dataset import Dataset, named_items, natives
from batchmill._open import OpenOptions, native_options

if TYPE_CHECKING:
    from typing import Unpack

__all__ = ["StoredItem", "attributes", "from_arrow", "inspect", "open_splits", "zip"]


def zip(datasets: Iterable[Dataset]) -> Dataset:
    """The fields of all the datasets, which must have equal lengths and distinct field names."""
    datasets = [datasets] if isinstance(datasets, Dataset) else list(datasets)
    return Dataset(_core.zip(natives(datasets)), partial(zip, datasets))


def open_splits(
    splits: Mapping[str, _sources.Source],
    fields: str | Iterable[str] | None = None,
    **options: Unpack[OpenOptions],
) -> dict[str, Dataset]:
    """Open each split's files, as datasets with one schema and one set of category codes."""
    listed = {name: _sources.listed(source) for name, source in named_items("splits", splits)}
    names = None if fields is None else _arguments.names("fields", fields)
    opened = _core.open_splits(
        [(name, _sources.native_sources(items)) for name, items in listed.items()],
        native_options(names, options),
    )
    portable = {name: _sources.portable(items) for name, items in listed.items()}
    return {
        name: Dataset(native, partial(_open_split, name, portable, names, options))
        for name, native in opened
    }


def _open_split(
    name: str, splits: Mapping[str, _sources.Source], fields: list[str] | None, options: OpenOptions
) -> Dataset:
    return open_splits(splits, fields, **options)[name]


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
        return partial, (from_arrow, _arrow.reader(self.native).read_all())


@dataclass(frozen=True)
class StoredItem:
    """One array in a file, or one member of a compound one."""

    file: str
    path: str
    shape: tuple[int, ...]
    type: str
    storage: str
    """Its layout, chunk shape and filters."""
    problem: str | None
    """Why it cannot be a field, if it cannot."""


def inspect(source: _sources.Source, **options: Unpack[OpenOptions]) -> list[StoredItem]:
    """List the arrays in HDF5 files from metadata alone, whether or not `open` would take them."""
    files = _core.inspect(
        _sources.native_sources(_sources.listed(source)), native_options(None, options)
    )
    return [
        StoredItem(name, one.path, tuple(one.shape), one.type, one.storage, one.problem or None)
        for name, items in files
        for one in items
    ]


def attributes(
    source: _sources.OneSource, path: str = "/", *, allow_outside_links: bool = False
) -> dict[str, Any]:
    """The attributes of a group or dataset in one HDF5 file.

    Numbers come as NumPy scalars and arrays, and text as `str` and lists of it. Attributes of other
    types are left out with a warning.
    """
    if not isinstance(path, str):
        raise TypeError(f"expected the path of a group or dataset, found {path!r}")
    values = _core.attributes(
        _sources.native_sources(_sources.listed(source)),
        path,
        native_options(None, {"allow_outside_links": allow_outside_links}),
    )
    return {name: value[()] if isinstance(value, np.ndarray) else value for name, value in values}
