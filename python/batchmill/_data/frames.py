"""pandas frames: those of cells and genes, and those that are joined to a dataset."""

from typing import Any

import numpy as np

from batchmill import _core
from batchmill._arguments import member, optional_module, text
from batchmill._data.series import is_frame, series_column

# No column can take this name.
_KEY = "\0index"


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


def frame_copy(frame: Any) -> Any:
    """A data frame that nobody else can change. A series with a name counts as one column."""
    if hasattr(frame, "to_frame") and hasattr(frame, "iloc") and frame.name is not None:
        frame = frame.to_frame()
    if not is_frame(frame):
        raise TypeError(
            f"expected a pandas DataFrame or a Series with a name, found {type(frame).__name__}"
        )
    if frame.index.nlevels > 1:
        raise ValueError(f"expected a frame with one level of index, found {frame.index.nlevels}")
    return frame.copy()


def joined(dataset: _core.Dataset, frame: Any, on: str, unseen: str) -> _core.Dataset:
    key = text(on, "the name of a field for on").removeprefix("obs/")
    if on != "obs_names" and key in list(frame.columns):
        # Told only that the name is taken, one would drop the keys and match on row numbers.
        raise ValueError(
            f"join matches {on} with the frame's index, but {key!r} is one of its columns; pass "
            f"frame.set_index({key!r})"
        )
    columns = [(_KEY, series_column(frame.index.to_series(), "the frame's index"))]
    for name, series in frame.items():
        columns.append((str(name), series_column(series, f"the frame's column {name!r}")))
    return _core.join_fields(
        dataset,
        on,
        _core.dataset_of(columns),
        _KEY,
        member("unseen", unseen, _core.UnseenLabel),
    )
