"""The options of `open` that belong to plain HDF5 files."""

from collections.abc import Iterable, Mapping
from typing import Any, Literal, TypedDict

import numpy as np

from batchmill import _arguments, _core
from batchmill._messages import shown


class TableOptions(TypedDict, total=False):
    group: str | Iterable[str | bytes] | None
    ragged: Mapping[str, Mapping[str, str]] | None
    slices: Mapping[str, int | slice | tuple[int | slice, ...]] | None
    lengths: Literal["error", "shortest"] | None
    episodes: Mapping[str, str | Iterable[str]] | None
    episode_field: str | None
    attribute_fields: str | Iterable[str] | None
    row_axis: int | Mapping[str, int | None] | None
    mask_and_scale: bool | None


_FORMS = {
    ("offsets", "values"): _core.RaggedForm.Offsets,
    ("starts", "values"): _core.RaggedForm.Starts,
    ("ends", "values"): _core.RaggedForm.Ends,
    ("lengths", "values"): _core.RaggedForm.Lengths,
    ("lengths", "padded"): _core.RaggedForm.Padded,
}


def _add_ragged(native: _core.OpenOptions, name: str, given: Any) -> None:
    parts = dict(_arguments.named_items(f"ragged[{name!r}]", given))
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


def _group_name(given: Any) -> str:
    name = given.decode() if isinstance(given, bytes) else given
    return str(_arguments.text(name, "a path or pattern for group, or a list of them"))


def _groups(given: Any) -> str | list[str]:
    # An h5py dataset is read at once, and an array with no axis is one name.
    items = np.asarray(given).tolist() if hasattr(given, "__array__") else given
    if isinstance(items, str | bytes) or not isinstance(items, Iterable):
        return _group_name(items)
    # Its keys are relative to it, and would be looked for from the root.
    if isinstance(items, Mapping):
        raise TypeError(f"expected a path or pattern for group, found {shown(given)}")
    names = [_group_name(item) for item in items]
    return sorted(names) if isinstance(items, set | frozenset) else names


def plain_lists(options: TableOptions) -> TableOptions:
    """The options that may be iterators or lie in an open file, as a pickle can hold them."""
    plain: TableOptions = {}
    if (group := options.get("group")) is not None:
        plain["group"] = _groups(group)
    if (names := options.get("attribute_fields")) is not None:
        plain["attribute_fields"] = _arguments.names("attribute_fields", names)
    return plain


def _set_episodes(native: _core.OpenOptions, given: Any) -> None:
    forms = {form.name.lower(): form for form in _core.EpisodeForm}
    if not isinstance(given, Mapping) or len(given) != 1 or next(iter(given)) not in forms:
        raise (ValueError if isinstance(given, Mapping) else TypeError)(
            "expected episodes to give the path of one of 'ends', 'starts', 'ids' and 'done', "
            f'as {{"ends": "meta/episode_ends"}} does; found {shown(given)}'
        )
    ((form, paths),) = given.items()
    native.set_episodes(forms[form], _arguments.names(f"episodes[{form!r}]", paths))


def _set_row_axis(native: _core.OpenOptions, given: Any) -> None:
    def axis(name: str, value: Any) -> int | None:
        return None if value is None else _arguments.integer(name, value)

    if not isinstance(given, Mapping):
        native.row_axis = axis("row_axis", given)
        return
    for name, value in _arguments.named_items("row_axis", given):
        native.add_row_axis(name, axis(f"row_axis[{name!r}]", value))


def set_table_options(native: _core.OpenOptions, options: TableOptions) -> None:
    if (group := options.get("group")) is not None:
        if isinstance(groups := _groups(group), str):
            native.group = groups
        else:
            native.groups = groups
    if (lengths := options.get("lengths")) is not None:
        native.lengths = _arguments.member("lengths", lengths, _core.UnequalLengths)
    if (episodes := options.get("episodes")) is not None:
        _set_episodes(native, episodes)
    if (field := options.get("episode_field")) is not None:
        native.episode_field = _arguments.text(field, "a name for episode_field")
    if (attributes := options.get("attribute_fields")) is not None:
        native.attribute_fields = _arguments.names("attribute_fields", attributes)
    _set_row_axis(native, options.get("row_axis", 0))
    if (unpack := options.get("mask_and_scale")) is not None:
        native.mask_and_scale = _arguments.flag("mask_and_scale", unpack)
    for name, parts in _arguments.named_items("ragged", options.get("ragged") or {}):
        _add_ragged(native, name, parts)
    for name, given in _arguments.named_items("slices", options.get("slices") or {}):
        axes = given if isinstance(given, tuple) else (given,)
        native.add_slices(name, [_axis_slice(name, axis) for axis in axes])
