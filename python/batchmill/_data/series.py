"""Columns over pandas' series. pandas is not imported here."""

from typing import Any

import numpy as np

from batchmill._core import CellColumn
from batchmill._data.values import native_value


def array_column(value: Any, origin: str) -> CellColumn:
    return CellColumn.of_value(native_value(origin, value), origin)


def texts(names: Any) -> list[str]:
    return [str(name) for name in names.tolist()]


def is_frame(value: Any) -> bool:
    return hasattr(value, "columns") and hasattr(value, "iloc")


def is_nullable(series: Any) -> bool:
    return not isinstance(series.dtype, np.dtype) and series.dtype.kind in "biuf"


def stored_values(series: Any, origin: str) -> CellColumn:
    dtype = getattr(series.dtype, "numpy_dtype", float)
    return array_column(series.to_numpy(dtype=dtype, na_value=0), origin)


def stored_mask(series: Any, origin: str) -> CellColumn:
    return array_column(series.isna().to_numpy(), origin)


def series_column(series: Any, origin: str) -> CellColumn:
    if series.dtype.name == "category":
        labels = [
            label if isinstance(label, str | int | float) else str(label)
            for label in series.cat.categories.tolist()
        ]
        codes = array_column(series.cat.codes.to_numpy(), origin)
        return codes.with_categories(labels, bool(series.cat.ordered))
    if series.dtype.kind in "OU":
        items = series.to_numpy(dtype=object, na_value=None, copy=True)
        if all(isinstance(item, str | bytes | None) for item in items):
            column = array_column(items, origin)
            # The mask is what gives `obs` the same dtype back.
            is_masked = series.dtype.name == "string"
            return column.with_mask(stored_mask(series, origin)) if is_masked else column
        series = series.convert_dtypes()
        if series.dtype.kind not in "biuf":
            raise TypeError(f"{origin}: expected numbers or strings, found other Python objects")
    if not is_nullable(series):
        return array_column(series.to_numpy(), origin)
    return stored_values(series, origin).with_mask(stored_mask(series, origin))
