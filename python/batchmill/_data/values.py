"""Values in memory, in the form that the bindings take."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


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
