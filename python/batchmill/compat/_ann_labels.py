"""United categorical columns that take new labels.

Where the categories of a column differ between objects, anndata falls back on strings, and code
written for it assigns any label to that column. Ours stays categorical, so it has to grow.

The hooks are set on the array itself. A subclass of Categorical or DataFrame would be tidier, but
anndata picks its writers by exact type, so a frame that held one could not be saved.
"""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np
import pandas as pd


class _Hook(partial[Any]):
    """Replaces one method of one array: `_Hook(function, array, method)`."""

    def __reduce__(self) -> tuple[Any, ...]:
        # A pickled frame must load without batchmill, so it gets the method back.
        array, method = self.args
        return partial, (method, array)


def _add(array: Any, labels: list[Any]) -> None:
    grown, dtype = array.add_categories(labels), array.dtype
    # Frames remember a column's dtype, so that object has to change, and not be replaced.
    # Slices share it, and their codes stay valid, as the new labels come last.
    dtype.__init__(grown.categories, dtype.ordered)
    getattr(dtype, "_cache", {}).clear()
    if grown.codes.dtype != array.codes.dtype:
        array.__setstate__((grown.codes.copy(), dtype, {}))


def _admit(array: Any, check: Any, value: Any) -> Any:
    is_one = pd.api.types.is_hashable(value)
    values = value if is_one else np.asarray(value, dtype=object)
    given = pd.Series([value] if is_one else np.ravel(values), dtype=object).dropna().unique()
    if new := [label for label in given if label not in array.categories]:
        _add(array, new)
    return check(array, values)


def _copy(array: Any, copy: Any, *arguments: Any, **options: Any) -> Any:
    """pandas 3 assigns to a copy if anything else refers to the column."""
    return admit_new_labels(copy(array, *arguments, **options))


def admit_new_labels(array: Any) -> Any:
    """Makes a Categorical that no frame holds yet add any new label that is assigned to it."""
    own = pd.CategoricalDtype(array.categories, array.ordered)
    array.__setstate__((array._ndarray, own, {}))
    array._validate_setitem_value = _Hook(_admit, array, pd.Categorical._validate_setitem_value)
    array.copy = _Hook(_copy, array, pd.Categorical.copy)
    return array
