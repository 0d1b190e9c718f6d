"""Datasets over values in memory."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from batchmill import _core
from batchmill._data.dataset import Dataset
from batchmill._messages import warn


def native_array(name: str, value: Any) -> NDArray[Any]:
    """`value` as C++ can view it, which is no copy if it is laid out so already."""
    array = np.asarray(value)
    if array.dtype.kind not in "biufc" or array.dtype in (np.longdouble, np.clongdouble):
        raise TypeError(
            f"{name}: expected numbers of up to 64 bits or strings, found {array.dtype}"
        )
    return np.require(array, array.dtype.newbyteorder("="), ["C", "A"])


def _ragged(name: str, rows: Any) -> tuple[Any, ...]:
    arrays = []
    for number, row in enumerate(rows):
        array = native_array(f"{name}: row {number}", row)
        if array.ndim == 0:
            raise ValueError(f"{name}: row {number} is a scalar, but other rows are arrays")
        arrays.append(array)
    # NumPy takes an empty list for floats, which must not decide the type of the whole field.
    typed = [array for array, row in zip(arrays, rows, strict=True) if len(row) or array is row]
    typed = typed or arrays
    first = next((array for array in typed if array.shape != (0,)), typed[0])
    for number, array in enumerate(arrays):
        is_empty_list = array.shape == (0,)
        if not is_empty_list and (array.ndim, array.shape[2:]) != (first.ndim, first.shape[2:]):
            raise ValueError(
                f"{name}: row {number} has the shape {array.shape}, but another has "
                f"{first.shape}; rows may differ only along their first two axes"
            )
    filled = [array for array in typed if len(array)] or [first]
    if all(array.shape[1:] == filled[0].shape[1:] for array in filled):
        offsets = np.cumsum([0, *map(len, arrays)], dtype=np.int64)
        return "ragged", np.concatenate(filled), offsets
    shapes = np.array([(*array.shape, 0)[:2] for array in arrays], dtype=np.int64)
    cells = [array.reshape(len(array) * array.shape[1], *array.shape[2:]) for array in filled]
    offsets = np.concatenate([[0], np.cumsum(shapes.prod(axis=1))])
    return "matrices", np.concatenate(cells), offsets, shapes


def _is_text(item: Any) -> bool:
    return item is None or isinstance(item, str | bytes)


def native_value(name: str, value: Any) -> Any:
    """One field in the form that the bindings take."""
    if hasattr(value, "tocsr"):
        if value.ndim != 2:
            raise ValueError(f"{name}: expected a sparse matrix with two axes, found {value.shape}")
        csr = value.tocsr()
        parts = (native_array(name, part) for part in (csr.data, csr.indices, csr.indptr))
        return "csr", *parts, csr.shape[1]
    if np.ma.isMaskedArray(value) and np.ma.is_masked(value):
        raise TypeError(f"{name}: a batch has no mask; say what masked entries are with .filled()")
    if not isinstance(value, list | tuple):
        value = np.asarray(value)
        if value.dtype.kind in "SUT" or (value.dtype == object and all(map(_is_text, value.flat))):
            return "strings", value.ravel().tolist(), value.shape
        if value.dtype != object or value.ndim != 1:
            return native_array(name, value)
        value = value.tolist()
    if value and all(map(_is_text, value)):
        return "strings", value, (len(value),)
    if any(isinstance(row, list | tuple) or np.ndim(row) > 0 for row in value):
        return _ragged(name, value)
    return native_array(name, value)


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
