"""The types of a dataset's fields."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from batchmill import _core
from batchmill._messages import shown

_MOST_SHOWN = 100


@dataclass(frozen=True)
class Field:
    """The type of one column."""

    name: str
    kind: str
    """One of "dense", "sparse", "ragged" and "string"."""
    dtype: np.dtype[Any]
    """int64 for the codes of a categorical, and object for strings."""
    shape: tuple[int | None, ...]
    """The shape of one row, with None for an axis whose length varies."""
    categories: list[Any] | None = None
    """Code i of a categorical means `categories[i]`, and -1 means missing."""
    ordered: bool = False
    """Whether the order of the categories is a ranking."""
    columns: list[str] | None = field(default=None, repr=False)
    """The names along a row, such as genes."""
    enum: dict[str, int] | None = None
    """The names and values of an HDF5 enum."""


def _field_of(native: _core.Field) -> Field:
    return Field(
        name=native.name,
        kind=native.kind,
        dtype=np.dtype(object if native.kind == "string" else native.dtype),
        shape=tuple(None if size < 0 else size for size in native.shape),
        categories=native.categories,
        ordered=native.ordered,
        columns=native.columns,
        enum=dict(native.enum_values) or None,
    )


class Schema(Mapping[str, Field]):
    """The fields of a dataset by name, in order."""

    def __init__(self, native: _core.Dataset | _core.Schema) -> None:
        self._fields = {one.name: _field_of(one) for one in native.fields()}
        self._texts = [f"{one.name!r}: {one.text}" for one in native.fields()]

    def to_dict(self) -> dict[str, Any]:
        """Plain values for JSON, with a version. Every later release reads them back."""
        saved: dict[str, Any] = json.loads(self._native().to_json())
        return saved

    @classmethod
    def from_dict(cls, saved: Mapping[str, Any]) -> Schema:
        """The schema whose `to_dict` gave `saved`, as for the `like` of `open`."""
        if not isinstance(saved, Mapping):
            raise TypeError(f"expected the dict that Schema.to_dict gave, found {shown(saved)}")
        return cls(_core.Schema.from_json(json.dumps(dict(saved))))

    def _native(self) -> _core.Schema:
        return _core.Schema.of(list(self._fields.values()))

    def __getitem__(self, name: str) -> Field:
        if name not in self._fields:
            raise KeyError(_core.unknown_name("field", str(name), list(self._fields)))
        return self._fields[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._fields)

    def __len__(self) -> int:
        return len(self._fields)

    def __repr__(self) -> str:
        more = len(self._texts) - _MOST_SHOWN
        rest = [f"and {more:,} more"] if more > 0 else []
        return "{" + ", ".join(self._texts[:_MOST_SHOWN] + rest) + "}"
