"""AnnData's rules for indexing, and iteration in batches."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from batchmill._arguments import integer, row_numbers
from batchmill._messages import shown


def axes_of(index: Any) -> tuple[Any, Any]:
    """The keys for the cells and for the genes."""
    keys = list(index) if isinstance(index, tuple) else [index]
    dots = [place for place, key in enumerate(keys) if key is Ellipsis]
    if len(dots) == 1:
        keys[dots[0] : dots[0] + 1] = [slice(None)] * (3 - len(keys))
    if len(keys) > 2 or len(dots) > 1:
        raise IndexError("expected an index for the cells, and at most one more for the genes")
    cells, genes = [*keys, slice(None), slice(None)][:2]
    return cells, genes


def _places_of(wanted: Any, names: Any) -> NDArray[np.int64]:
    places = np.asarray(names.get_indexer_for(wanted), dtype=np.int64)
    if (places < 0).any():
        raise KeyError(f"no such names: {[str(name) for name in wanted if name not in names][:5]}")
    return places


def positions(key: Any, size: int, names: Callable[[], Any]) -> NDArray[np.int64]:
    """What a number, name, slice, mask or list selects. A repeated name selects each place."""
    if isinstance(key, slice):
        start, stop = key.start, key.stop
        if isinstance(start, str):
            start = _places_of([start], names())[0]
        if isinstance(stop, str):
            stop = _places_of([stop], names())[-1] + 1
        return row_numbers(slice(start, stop, key.step), size)
    wanted = np.asarray(key.toarray() if hasattr(key, "toarray") else key)
    if wanted.ndim == 0 or (wanted.ndim == 2 and 1 in wanted.shape):
        wanted = wanted.ravel()
    if wanted.size == 0 and wanted.dtype.kind != "b":
        return np.empty(0, np.int64)
    if wanted.dtype.kind == "O":
        wanted = np.array(wanted.tolist())
    if wanted.dtype.kind in "UT":
        return _places_of(wanted, names())
    found = row_numbers(wanted, size)
    if found.size and not -size <= found.min() <= found.max() < size:
        bad = found.min() if found.min() < -size else found.max()
        raise IndexError(f"position {bad} is out of range for an axis of {size}")
    return np.where(found < 0, found + size, found)


class Batches:
    """Gives `iterate_axis` to a class that has a shape and can be indexed."""

    @property
    def shape(self) -> Any:
        raise NotImplementedError

    def __getitem__(self, index: Any) -> Any:
        raise NotImplementedError

    def iterate_axis(
        self, batch_size: int, axis: int = 0, shuffle: bool = False, drop_last: bool = False
    ) -> Iterator[tuple[Any, list[int]]]:
        """Batches of cells (axis 0) or genes (axis 1), each with the positions that it holds."""
        if axis not in (0, 1):
            raise ValueError(f"expected 0 or 1 for axis, found {shown(axis)}")
        batch_size = integer("batch_size", batch_size, 1)
        size = self.shape[axis]
        order = np.random.permutation(size) if shuffle else np.arange(size)
        for start in range(0, size - size % batch_size if drop_last else size, batch_size):
            chosen = order[start : start + batch_size].tolist()
            yield self[:, chosen] if axis == 1 else self[chosen], chosen
