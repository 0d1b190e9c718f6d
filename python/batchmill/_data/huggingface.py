"""`Dataset.to_huggingface`. It is imported on use, since it imports `datasets`."""

from __future__ import annotations

import secrets
from collections.abc import Container, Iterator, Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING, Any

from batchmill import _arguments
from batchmill._messages import shown

if TYPE_CHECKING:
    from batchmill._data.dataset import Dataset

hf = _arguments.optional_module("datasets", "to_huggingface")
pa = _arguments.optional_module("pyarrow", "to_huggingface")

# Hugging Face shuffles a stream and spreads it over workers by its shards.
_MOST_SHARDS = 128
_LEAST_SHARD_ROWS = 1024


def _feature(kind: Any, path: str, dataset: Dataset, in_list: bool = False) -> Any:
    """The feature for an Arrow type, as Hugging Face's own HDF5 loader chooses it."""
    if pa.types.is_struct(kind):
        prefix = f"{path}/" if path else ""
        return {one.name: _feature(one.type, prefix + one.name, dataset) for one in kind}
    if pa.types.is_dictionary(kind):
        return hf.ClassLabel(names=[str(name) for name in dataset.schema[path].categories or []])
    if pa.types.is_list(kind):
        return hf.List(_feature(kind.value_type, path, dataset, in_list=True))
    shape, item = [], kind
    while pa.types.is_fixed_size_list(item):
        shape.append(item.list_size)
        item = item.value_type
    if not shape:
        return hf.Features.from_arrow_schema(pa.schema({"value": kind}))["value"]
    if 2 <= len(shape) <= 5 and not in_list and (pa.types.is_primitive(item) or item == "binary"):
        dtype = _feature(item, path, dataset).dtype
        return getattr(hf, f"Array{len(shape)}D")(tuple(shape), dtype)
    return hf.List(_feature(kind.value_type, path, dataset, in_list=True), length=shape[0])


def leaves_of(
    features: Mapping[str, Any], fields: Container[str], prefix: str = ""
) -> dict[str, Any]:
    """The fields that `features` select, each with its feature."""
    leaves = {}
    for name, feature in features.items():
        if isinstance(feature, Mapping) and prefix + name not in fields:
            leaves.update(leaves_of(feature, fields, f"{prefix}{name}/"))
        else:
            leaves[prefix + name] = feature
    return leaves


def _class_labels(array: Any, feature: Any) -> Any:
    """A dictionary array in the form from which Hugging Face casts to `feature`."""
    if isinstance(feature, hf.ClassLabel):
        names = [str(label) for label in array.dictionary.to_pylist()]
        if names == feature.names:
            return array.indices.cast("int64").fill_null(-1)
        return pa.array(names, "string").take(array.indices)
    wants_codes = pa.types.is_integer(feature()) and not pa.types.is_integer(array.dictionary.type)
    return array.indices if wants_codes else array.dictionary_decode()


def _prepared(array: Any, feature: Any) -> Any:
    """`array` with only the members that `feature` names, and with no dictionaries."""
    kind = array.type
    if pa.types.is_struct(kind) and isinstance(feature, Mapping):
        members = [_prepared(array.field(name), own) for name, own in feature.items()]
        return pa.StructArray.from_arrays(members, list(feature))
    if pa.types.is_dictionary(kind):
        return _class_labels(array, feature)
    if pa.types.is_binary(kind) and isinstance(feature, hf.ClassLabel):
        return array.cast("string")
    if pa.types.is_fixed_size_list(kind) and hasattr(feature, "feature"):
        values = _prepared(array.values, feature.feature)
        return pa.FixedSizeListArray.from_arrays(values, kind.list_size)
    if pa.types.is_fixed_size_list(kind) and hasattr(feature, "shape"):
        _check_shape(kind, feature)
    return array


def _check_shape(kind: Any, feature: Any) -> None:
    # Hugging Face's own cast does not look at the sizes.
    shape = []
    while pa.types.is_fixed_size_list(kind):
        shape.append(kind.list_size)
        kind = kind.value_type
    if tuple(feature.shape) not in (tuple(shape), (None, *shape[1:])):
        raise ValueError(f"cannot cast rows of the shape {tuple(shape)} to {feature}")


@dataclass
class _Tables:
    """Arrow tables with these features, for any ranges of rows."""

    dataset: Dataset
    features: Any
    binary: bool
    batch_size: int | None = None

    def __call__(self, shards: list[tuple[int, int]]) -> Iterator[tuple[str, Any]]:
        for begin, end in shards:
            part = self.dataset.take(slice(begin, end))
            batches = part.to_arrow(streaming=True, batch_size=self.batch_size, binary=self.binary)
            for number, batch in enumerate(batches):
                columns = {name: _prepared(batch[name], own) for name, own in self.features.items()}
                table = hf.table.cast_table_to_features(pa.table(columns), self.features)
                yield f"{begin}_{number}", table


@dataclass
class Part:
    """Some consecutive rows of one dataset."""

    tables: _Tables
    begin: int
    end: int


def tables_of(
    dataset: Dataset, features: Mapping[str, Any] | None, batch_size: int | None = None
) -> _Tables:
    binary = False
    if features is None:
        features = _feature(pa.struct(dataset.to_arrow(streaming=True).schema), "", dataset)
    elif isinstance(features, Mapping):
        leaves = leaves_of(features, dataset.schema)
        dataset = dataset.select(leaves)
        binary = any("binary" in getattr(feature, "dtype", "") for feature in leaves.values())
        nested = dataset.to_arrow(streaming=True, binary=binary).schema.names
        if missing := [name for name in features if name not in nested]:
            raise KeyError(
                f"features nest as groups do; expected {shown(nested)}, found {shown(missing)}"
            )
    else:
        raise TypeError(f"expected datasets.Features for features, found {shown(features)}")
    return _Tables(dataset, hf.Features(features), binary, batch_size)


def _tables_of_parts(shards: list[tuple[int, Part]]) -> Iterator[tuple[str, Any]]:
    for number, part in shards:
        for key, table in part.tables([(part.begin, part.end)]):
            yield f"{number}_{key}", table


def _ranges(part: Part, most: int) -> list[tuple[int, int]]:
    rows = part.end - part.begin
    count = max(1, min(rows // _LEAST_SHARD_ROWS, most))
    return list(pairwise(part.begin + rows * i // count for i in range(count + 1)))


def _examples(parts: list[Part]) -> Any:
    make = hf.iterable_dataset.ArrowExamplesIterable
    if len(parts) == 1:
        return make(parts[0].tables, {"shards": _ranges(parts[0], _MOST_SHARDS)})
    shards = [
        Part(part.tables, *edges)
        for part in parts
        for edges in _ranges(part, _MOST_SHARDS // len(parts))
    ]
    return make(_tables_of_parts, {"shards": list(enumerate(shards))})


def joined(parts: list[Part], info: Any, streaming: bool, split: Any = None) -> Any:
    """One dataset of Hugging Face's, of parts that all have the features of `info`."""
    if streaming:
        return hf.IterableDataset(_examples(parts), info=info, split=split)
    tables = _tables_of_parts(list(enumerate(parts)))
    batches = [batch for _, table in tables for batch in table.to_batches()]
    table = hf.table.InMemoryTable.from_batches(batches, info.features.arrow_schema)
    # Given no fingerprint, it would hash every row.
    return hf.Dataset(table, info=info, split=split, fingerprint=secrets.token_hex(8))


def to_huggingface(dataset: Dataset, features: Mapping[str, Any] | None, streaming: bool) -> Any:
    tables = tables_of(dataset, features)
    info = hf.DatasetInfo(features=tables.features)
    return joined([Part(tables, 0, len(dataset))], info, streaming)
