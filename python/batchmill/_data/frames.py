"""The tables of cells and genes, as pandas has them."""

from typing import Any

import numpy as np

from batchmill import _core
from batchmill._arguments import optional_module


def _series(pandas: Any, field: _core.Field, values: Any, nullable: str | None) -> Any:
    if field.categories is not None:
        return pandas.Categorical.from_codes(values, field.categories, field.ordered)
    if field.kind == "string":
        return pandas.array(values, "string") if nullable else np.array(values, object)
    if nullable is None:
        return values
    missing = np.isnan(values)
    masked = pandas.array(np.where(missing, 0, values).astype(nullable))
    masked[missing] = pandas.NA
    return masked


def to_pandas(frame: _core.Frame, purpose: str) -> Any:
    pandas = optional_module("pandas", purpose)
    index = pandas.Index(np.array(frame.index, object), name=frame.index_name or None)
    fields, nullable = frame.columns.fields(), frame.nullable
    values = frame.columns.read(np.arange(len(index)))[1] if fields else {}
    columns = {
        field.name: _series(pandas, field, values[field.name], nullable.get(field.name))
        for field in fields
    }
    return pandas.DataFrame(columns, index, None if columns else [], copy=False)
