"""Datasets over Arrow data."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from batchmill import _arguments, _core
from batchmill._data import arrow
from batchmill._data.dataset import Dataset


def from_arrow(table: Any, fields: str | Iterable[str] | None = None) -> Dataset:
    """A dataset over the buffers of anything that has `__arrow_c_stream__`, read to its end.

    That includes pyarrow tables, Polars and pandas frames and DuckDB results; a Hugging Face
    `Dataset` is taken too. A column that has no form here is left out with a warning, unless
    `fields` names it.
    """
    options = _core.ArrowImport()
    if fields is not None:
        options.fields = _arguments.names("fields", fields)
    if hasattr(table, "with_format") and isinstance(getattr(table, "num_rows", None), int):
        options.class_names = dict(_class_names(table.features.to_dict()))
        # `shuffle`, `filter` and splits leave the table as it is, and note which rows they mean.
        indices, table = table._indices, table.data.table
        if indices is not None:
            table, rows = _regular(table, indices.column(0).to_numpy().astype(np.int64), options)
            options.set_rows(rows)
    elif hasattr(table, "__arrow_c_stream__"):
        options.class_names = class_names(getattr(table, "schema", None))
    else:
        remedy = "; choose one of its splits" if hasattr(table, "num_rows") else ""
        raise TypeError(f"expected an Arrow table or stream, found {type(table).__name__}{remedy}")
    return _imported(table, options)


def class_names(schema: Any) -> dict[str, list[str]]:
    """The names of each `ClassLabel` that Hugging Face noted in a pyarrow schema, by field."""
    metadata = getattr(schema, "metadata", None)
    if not isinstance(metadata, Mapping) or b"huggingface" not in metadata:
        return {}
    return dict(_class_names(json.loads(metadata[b"huggingface"]).get("info", {}).get("features")))


def _class_names(feature: Any, path: str = "") -> Iterator[tuple[str, list[str]]]:
    if isinstance(feature, list) and feature:
        yield from _class_names(feature[0], path)
    if not isinstance(feature, dict):
        return
    kind = feature.get("_type")
    if kind == "ClassLabel":
        if feature.get("names"):
            yield path, [str(name) for name in feature["names"]]
    elif isinstance(kind, str):
        yield from _class_names(feature.get("feature"), path)
    else:
        for name, member in feature.items():
            yield from _class_names(member, f"{path}/{name}" if path else name)


def _regular(
    table: Any, rows: NDArray[np.int64], options: _core.ArrowImport
) -> tuple[Any, NDArray[np.int64]]:
    """The same rows, of a table in which no other row costs a field, as a null may.

    Only the record batches that have such a value are copied.
    """
    batches = [batch for batch in table.to_batches() if len(batch)]
    from_batches = partial(type(table).from_batches, schema=table.schema)
    irregular = _core.irregular_batches(from_batches(batches).__arrow_c_stream__(), options)
    if not any(irregular):
        return table, rows
    kept = np.repeat(np.logical_not(irregular), [len(batch) for batch in batches])
    kept[rows] = True
    masks = np.split(kept, np.cumsum([len(batch) for batch in batches[:-1]], dtype=np.int64))
    pairs = zip(batches, masks, strict=True)
    table = from_batches([batch if mask.all() else batch.filter(mask) for batch, mask in pairs])
    return table, (np.cumsum(kept, dtype=np.int64) - 1)[rows]


def _imported(table: Any, options: _core.ArrowImport) -> Dataset:
    native = _core.from_arrow(table.__arrow_c_stream__(), options)
    return Dataset(native, _ArrowRecipe(native, options.class_names))


def _unpickled(table: Any, names: dict[str, list[str]], binary: list[str]) -> Dataset:
    options = _core.ArrowImport()
    options.class_names, options.binary = names, binary
    return _imported(table, options)


@dataclass(frozen=True)
class _ArrowRecipe:
    """Pickles the rows themselves, since a stream can be read only once."""

    native: _core.Dataset
    class_names: dict[str, list[str]]

    def __call__(self) -> Dataset:
        return Dataset(self.native, self)

    def __reduce__(self) -> tuple[Any, ...]:
        table = arrow.reader(self.native).read_all()
        binary = [field.name for field in self.native.fields() if field.binary]
        return partial, (_unpickled, table, self.class_names, binary)
