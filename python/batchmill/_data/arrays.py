"""Datasets over values in memory."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from batchmill import _core
from batchmill._data.dataset import Dataset
from batchmill._data.values import native_value
from batchmill._messages import warn


def _has_labels_of(index: Any, other: Any) -> bool:
    return bool(index.nlevels == other.nlevels and index.isin(other).all())


def _warn_of_unaligned(fields: Mapping[str, Any]) -> None:
    """pandas pairs rows by their labels, so its users may expect that here."""
    indexed = [(name, value.index) for name, value in fields.items() if hasattr(value, "iloc")]
    for name, index in indexed[1:]:
        first, wanted = indexed[0]
        if len(index) == len(wanted) and not index.equals(wanted) and _has_labels_of(index, wanted):
            warn(
                f"from_arrays pairs rows by position, but {name!r} has the index of {first!r} in "
                "another order. Align them with reindex(), or pass to_numpy() if this is meant"
            )
            return


def from_arrays(fields: Mapping[str, Any]) -> Dataset:
    """A dataset over NumPy arrays, SciPy CSR, lists of strings, or lists of arrays (ragged).

    The arrays of a ragged field may differ along their first axis, or their first two.
    C-contiguous arrays and CSR are not copied, so they must not change while it is in use.
    """
    if not isinstance(fields, Mapping) or not all(isinstance(name, str) for name in fields):
        raise TypeError("expected a mapping from field names to arrays")
    native = _core.from_arrays({name: native_value(name, value) for name, value in fields.items()})
    _warn_of_unaligned(fields)
    return Dataset(native, partial(from_arrays, dict(fields)))
