"""Python values to and from the form in which HDF5 content crosses the bindings.

That form is a NumPy array of numbers, `("text", shape, list of bytes, width, utf8)`,
`("ragged", values, offsets)`, `("opaque", bytes)` or `("records", shape, names, members)`.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from batchmill._data.values import native_array
from batchmill._loading.output import to_numpy

Stored = Any


def _encoded(item: str | bytes) -> bytes:
    return item.encode("utf-8", "surrogateescape") if isinstance(item, str) else bytes(item)


def decoded(item: bytes) -> str:
    return item.decode("utf-8", "surrogateescape")


def is_text(stored: Stored) -> bool:
    return isinstance(stored, tuple) and stored[0] == "text"


def is_numpy(value: Any) -> bool:
    """Whether `value` becomes a dataset. A name taken from an array of names stays a string."""
    return isinstance(value, np.ndarray | np.generic) and not isinstance(value, str)


def of_array(name: str, value: Any) -> Stored:
    array = np.asarray(value)
    if names := array.dtype.names:
        members = [of_array(f"{name}/{member}", array[member]) for member in names]
        return "records", array.shape, list(names), members
    if array.dtype.kind == "V" and array.dtype.type is np.void and array.itemsize > 0:
        return "opaque", array[..., None].copy().view(np.uint8)
    if array.dtype.kind not in "SUTO":
        return native_array(name, array)
    items = array.ravel().tolist()
    if array.dtype.kind == "S":
        return "text", array.shape, items, max(1, array.itemsize), False
    if all(isinstance(item, str | bytes) for item in items):
        utf8 = array.size == 0 or any(isinstance(item, str) or not item.isascii() for item in items)
        return "text", array.shape, list(map(_encoded, items)), 0, utf8
    if array.ndim == 1 and all(isinstance(row, np.ndarray) and row.ndim == 1 for row in items):
        offsets = np.cumsum([0, *map(len, items)], dtype=np.int64)
        return (
            "ragged",
            native_array(name, np.concatenate([r for r in items if len(r)] or items)),
            offsets,
        )
    raise TypeError(f"{name}: an array of objects must hold strings, or arrays of one axis")


def _of_numbers(name: str, cells: NDArray[Any]) -> Stored:
    items = cells.ravel().tolist()
    if not all(isinstance(item, int | float | complex | np.number | np.bool_) for item in items):
        kinds = sorted({type(item).__name__ for item in items})
        raise TypeError(
            f"{name}: expected an array, a string, a number, or a regular list of strings or of "
            f"numbers; found {' and '.join(kinds)}"
        )
    array = np.array(items)
    if items and array.dtype.kind not in "biu" and all(isinstance(item, int) for item in items):
        # NumPy turns to floats or objects for integers that int64 cannot all hold.
        if min(items) < 0 or max(items) >= 2**64:
            raise ValueError(f"{name}: the integers do not fit in 64 bits")
        array = np.array(items, np.uint64)
    return native_array(name, array.reshape(cells.shape))


def of_attribute(name: str, value: Any) -> Stored:
    if is_numpy(value):
        return of_array(name, value)
    if isinstance(value, str | bytes):
        return "text", (), [_encoded(value)], 0, isinstance(value, str)
    cells = np.empty((), object)
    if isinstance(value, list | tuple):
        cells = np.array(value, object)
    else:
        cells[()] = value
    if cells.size == 0 or not all(isinstance(item, str | bytes) for item in cells.flat):
        return _of_numbers(name, cells)
    items = list(map(_encoded, cells.flat))
    return "text", cells.shape, items, max(1, *map(len, items)), False


def _objects(items: list[Any], shape: Any, dtype: Any = object) -> NDArray[Any]:
    array = np.empty(len(items), dtype)
    for index, item in enumerate(items):
        array[index] = item
    return array.reshape(shape)


def to_array(stored: Stored, h5py: Any = None) -> NDArray[Any]:
    """What h5py reads from such a dataset. Given `h5py`, the dtypes also tell it what to write."""
    if isinstance(stored, np.ndarray):
        return stored
    if stored[0] == "opaque":
        return np.asarray(stored[1].view(f"V{stored[1].shape[-1]}")[..., 0])
    if stored[0] == "ragged":
        rows = to_numpy(stored)
        return _objects(rows, len(rows), h5py.vlen_dtype(stored[1].dtype) if h5py else object)
    if stored[0] == "text":
        _, shape, items, width, utf8 = stored
        dtype = f"S{width}" if width else object
        if h5py:
            dtype = h5py.string_dtype("utf-8" if utf8 else "ascii", width or None)
        return np.array(items, dtype).reshape(shape)
    _, shape, names, members = stored
    parts = {name: to_array(member, h5py) for name, member in zip(names, members, strict=True)}
    fields = [(name, part.dtype, part.shape[len(shape) :]) for name, part in parts.items()]
    records = np.empty(shape, fields)
    for name, part in parts.items():
        records[name] = part
    return records


def to_attribute(stored: Stored) -> Any:
    """What h5py reads from such an attribute."""
    if is_text(stored) and stored[3] == 0:
        return _objects(list(map(decoded, stored[2])), stored[1])[()]
    return to_array(stored)[()]


def to_item(stored: Stored, *, joined: bool = False) -> Any:
    """An attribute as the Python value that would be stored so."""
    if is_text(stored):
        _, shape, items, width, utf8 = stored
        if joined or (utf8 and width == 0 and not shape):
            items = list(map(decoded, items))
        return np.array(items, object).reshape(shape).tolist()
    return stored.tolist() if isinstance(stored, np.ndarray) else to_attribute(stored)
