"""The options of `open` that belong to plain HDF5 files."""

from collections.abc import Mapping
from typing import Any, TypedDict

from batchmill import _arguments, _core
from batchmill._data.dataset import named_items
from batchmill._messages import shown


class TableOptions(TypedDict, total=False):
    group: str | None
    ragged: Mapping[str, Mapping[str, str]] | None
    slices: Mapping[str, int | slice | tuple[int | slice, ...]] | None


_FORMS = {
    ("offsets", "values"): _core.RaggedForm.Offsets,
    ("starts", "values"): _core.RaggedForm.Starts,
    ("ends", "values"): _core.RaggedForm.Ends,
    ("lengths", "values"): _core.RaggedForm.Lengths,
    ("lengths", "padded"): _core.RaggedForm.Padded,
}


def _add_ragged(native: _core.OpenOptions, name: str, given: Any) -> None:
    parts = dict(named_items(f"ragged[{name!r}]", given))
    if "padded" not in parts:
        parts.setdefault("values", name)
    for (bounds, values), form in _FORMS.items():
        if parts.keys() == {bounds, values} and all(isinstance(p, str) for p in parts.values()):
            return native.add_ragged(name, parts[values], parts[bounds], form)
    raise ValueError(
        f"expected ragged[{name!r}] to give the paths of 'values' and one of 'offsets', 'starts', "
        f"'ends' and 'lengths', or of 'padded' and 'lengths'; found {shown(given)}"
    )


def _axis_slice(name: str, given: Any) -> _core.Slice | int:
    def number(value: Any) -> int:
        return _arguments.integer(f"a bound or index in slices[{name!r}]", value)

    if not isinstance(given, slice):
        return number(given)
    start, stop, step = (
        None if part is None else number(part) for part in (given.start, given.stop, given.step)
    )
    return _core.Slice(start, stop, 1 if step is None else step)


def set_table_options(native: _core.OpenOptions, options: TableOptions) -> None:
    if (group := options.get("group")) is not None:
        native.group = _arguments.text(group, "a path or pattern for group")
    for name, parts in named_items("ragged", options.get("ragged") or {}):
        _add_ragged(native, name, parts)
    for name, given in named_items("slices", options.get("slices") or {}):
        axes = given if isinstance(given, tuple) else (given,)
        native.add_slices(name, [_axis_slice(name, axis) for axis in axes])
