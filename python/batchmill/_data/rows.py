"""The rows of a dataset that an index selects, by NumPy's rules."""

from __future__ import annotations

import operator
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from batchmill._arguments import row_numbers
from batchmill._messages import shown, warn

if TYPE_CHECKING:
    from batchmill._data.dataset import Dataset


def row_key(key: Any) -> Any:
    """What an index says about the rows, with any single integer as an int."""
    parts = key if isinstance(key, tuple) else (key,)
    given = [part for part in parts if part is not Ellipsis]
    if len(given) > 1 or len(parts) - len(given) > 1:
        raise IndexError("a dataset has one axis; index its fields after reading the rows")
    key = given[0] if given else slice(None)
    if isinstance(key, int) or not hasattr(key, "__index__"):
        return key
    # Every array and tensor has `__index__`, whatever it holds.
    if hasattr(key, "ndim"):
        array = np.asarray(key)
        if array.shape == (0,) and array.dtype == bool:
            return []  # NumPy takes an empty mask for any length.
        return int(array) if array.ndim == 0 and array.dtype.kind in "iu" else array
    return operator.index(key)


def rows_of(ds: Dataset, key: Any) -> NDArray[np.int64]:
    if isinstance(key, slice):
        ds._native.require_plausible(len(range(*key.indices(len(ds)))))
    rows = row_numbers(key, len(ds))
    if len(rows) == 0 and not isinstance(key, slice) and np.size(key) > 0:
        _warn_of_empty_mask(ds)
    return rows


def _warn_of_empty_mask(ds: Dataset) -> None:
    # NumPy compares integers with a string without complaint, and finds none equal.
    coded = [name for name, field in ds.schema.items() if field.categories]
    if coded:
        warn(
            "the mask selects no rows. A categorical field holds integer codes, which never "
            "equal a label: compare them with schema[field].categories.index(label), for a "
            f"field among {shown(coded)}. To select no rows on purpose, pass []"
        )
