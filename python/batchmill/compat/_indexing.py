"""A NumPy index taken apart: what to read from a file, and what to pick from that in memory."""

import operator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from batchmill._arguments import row_numbers


@dataclass(frozen=True)
class Read:
    rows: NDArray[np.int64]
    inner: list[tuple[int, int, int]]
    """Start, count and step along each later axis. Empty means whole rows."""
    pick: tuple[Any, ...] | None
    """The index into what was read. None means that it is the result already."""


def _normalized(item: Any) -> Any:
    if item is None or item is Ellipsis or isinstance(item, slice):
        return item
    if hasattr(item, "__index__") and np.ndim(item) == 0 and np.asarray(item).dtype != bool:
        try:
            return operator.index(item)
        except TypeError:
            pass
    array = np.arange(item.start, item.stop, item.step) if type(item) is range else np.asarray(item)
    if array.size == 0 and not isinstance(item, np.ndarray):
        array = array.astype(np.int64)
    if array.dtype.kind not in "biu":
        raise IndexError(
            "expected integers, slices, an ellipsis, None, or arrays of integers or booleans as "
            f"an index, found {type(item).__name__} of {array.dtype}"
        )
    return array


def _is_mask(item: Any) -> bool:
    return isinstance(item, np.ndarray) and item.dtype == bool


def _axes_taken(item: Any) -> int:
    return 0 if item is None or item is Ellipsis else item.ndim if _is_mask(item) else 1


def _by_axis(key: Any, shape: tuple[int, ...]) -> tuple[list[Any], dict[int, int]]:
    """The items with masks as indices, and the place among them of each axis that has one."""
    given = [_normalized(item) for item in (key if isinstance(key, tuple) else (key,))]
    spare = len(shape) - sum(map(_axes_taken, given))
    if spare < 0:
        raise IndexError(f"{len(shape) - spare} indices are too many for the shape {shape}")
    if sum(item is Ellipsis for item in given) > 1:
        raise IndexError("an index can have only one ellipsis")
    items: list[Any] = []
    places = {}
    axis = 0
    for item in given:
        if _axes_taken(item) == 0:
            items.append(item)
            axis += spare if item is Ellipsis else 0
            continue
        if _is_mask(item) and item.shape != shape[axis : axis + item.ndim]:
            raise IndexError(f"a mask of shape {item.shape} does not fit axis {axis} of {shape}")
        for part in item.nonzero() if _is_mask(item) else (item,):
            places[axis] = len(items)
            items.append(part)
            axis += 1
    return items, places


def _checked(index: int, axis: int, size: int) -> int:
    if not -size <= index < size:
        raise IndexError(f"index {index} is out of range for axis {axis}, which has {size}")
    return index % size


def _narrowed(item: Any, axis: int, size: int) -> tuple[tuple[int, int, int], Any]:
    """The range of an axis that an item needs, and the item as an index into that range."""
    if isinstance(item, int):
        return (_checked(item, axis, size), 1, 1), 0
    if not isinstance(item, slice):
        return (0, size, 1), item
    wanted = range(size)[item]
    if len(wanted) < 2:
        return (wanted[0] if wanted else 0, len(wanted), 1), slice(None)
    rising = wanted if wanted.step > 0 else wanted[::-1]
    return (rising.start, len(rising), rising.step), slice(None, None, wanted.step // rising.step)


def plan_read(key: Any, shape: tuple[int, ...], narrow: bool) -> Read:
    """With `narrow`, integers and slices on later axes limit what is read."""
    items, places = _by_axis(key, shape)
    first = items[places[0]] if 0 in places else slice(None)
    if isinstance(first, int):
        rows, first = np.array([_checked(first, 0, shape[0])], np.int64), 0
    elif isinstance(first, slice):
        rows, first = row_numbers(first, shape[0]), slice(None)
    elif len(items) == 1 and first.ndim == 1:
        return Read(row_numbers(first, shape[0]), [], None)
    else:
        # An index of points names a row once for each of them.
        rows, inverse = np.unique(row_numbers(first.ravel(), shape[0]), return_inverse=True)
        first = inverse.reshape(first.shape)
    if 0 in places:
        items[places[0]] = first
    inner = [(0, size, 1) for size in shape[1:]]
    whole = list(inner)
    for axis, place in places.items():
        if narrow and axis > 0:
            inner[axis - 1], items[place] = _narrowed(items[place], axis, shape[axis])
    return Read(rows, [] if inner == whole else inner, tuple(items))
