"""The two layouts that an H5Dict reads and writes: an HDF5 group, and a plain dict."""

from __future__ import annotations

import atexit
import sys
import weakref
from typing import Any

import numpy as np

from batchmill import _core
from batchmill.compat import _stored
from batchmill.compat._h5py_store import H5pyStore

MISSING: Any = object()

_Entry = _core.Store.Entry
_GROUP_MARKER = "_is_group"


class GroupBackend:
    """A group of an HDF5 file. Subgroups are handed out as backends too."""

    def __init__(self, store: _core.Store | H5pyStore) -> None:
        self.store = store
        if isinstance(store, _core.Store):
            _open_groups.add(self)

    def __reduce__(self) -> Any:
        raise TypeError("an H5Dict over HDF5 cannot be pickled; pickle its path, or to_bytes()")

    def names(self) -> list[str]:
        return self.store.names()

    def member(self, name: str) -> Any:
        if self.store.entry(name) == _Entry.Array:
            return _stored.to_array(self.store.array(name))
        return self.subgroup(name) or MISSING

    def find(self, name: str) -> Any:
        if (stored := self.store.attribute(name)) is not None:
            return _stored.to_item(stored)
        member = self.member(name)
        return self._split_list(name) if member is MISSING else member

    def contains(self, name: str) -> bool:
        return (
            self.has_attribute(name)
            or self.store.entry(name) != _Entry.Missing
            or self._split_list(name) is not MISSING
        )

    def subgroup(self, name: str) -> GroupBackend | None:
        is_group = self.store.entry(name) == _Entry.Group
        return GroupBackend(self.store.group(name)) if is_group else None

    def write(self, name: str, value: Any) -> None:
        if _stored.is_numpy(value):
            self.store.write_array(name, _stored.of_array(name, value))
        else:
            self.store.write_attribute(name, _stored.of_attribute(name, value))

    def create_group(self, name: str) -> GroupBackend:
        return GroupBackend(self.store.create_group(name))

    def attribute_names(self) -> list[str]:
        return self.store.attribute_names()

    def has_attribute(self, name: str) -> bool:
        try:
            return self.store.attribute(name) is not None
        except _core.FormatError:
            # It may be of a type that has no Python form.
            return name in self.attribute_names()

    def attribute(self, name: str) -> Any:
        stored = self.store.attribute(name)
        return MISSING if stored is None else _stored.to_attribute(stored)

    def replace_attribute(self, name: str, value: Any) -> None:
        stored = None if value is MISSING else _stored.of_attribute(name, value)
        self.store.replace_attribute(name, stored)

    def copy_attributes(self, target: Backend) -> None:
        names = self.attribute_names()
        if isinstance(target, GroupBackend):
            values = {name: self.store.attribute(name) for name in names}
            # What is left of an older list would hide a split one, or be joined to it.
            for whole in [name[:-1] for name in names if name.endswith("0")]:
                if _core.split_parts(whole, values.get):
                    for old in _core.plan_attribute(whole, None, target.store.attribute)[0]:
                        target.store.replace_attribute(old, None)
            for name, value in values.items():
                target.store.replace_attribute(name, value)
            return
        # A dict has no limit to get around, so it takes split lists whole.
        parts: set[str] = set()
        for name in names:
            whole = name[:-1]
            if name.endswith("0") and name not in parts and whole not in names:
                parts.update(_core.split_parts(whole, self.store.attribute))
                if name in parts:
                    target.write(whole, self._split_list(whole))
        for name in names:
            if name not in parts:
                target.write(name, self.find(name))

    def _split_list(self, name: str) -> Any:
        stored = _core.join_list(name, self.store.attribute)
        return MISSING if stored is None else _stored.to_item(stored, joined=True)


class DictBackend:
    """Nested dicts, marked as Keras marks them."""

    def __init__(self, data: dict[Any, Any]) -> None:
        self.data = data

    def mark(self) -> DictBackend:
        self.data[_GROUP_MARKER] = True
        return self

    def names(self) -> list[str]:
        return [name for name in self.data if self.contains(name)]

    def find(self, name: str) -> Any:
        if not self.contains(name):
            return MISSING
        value = self.data[name]
        if _is_group(value):
            return DictBackend(value)
        if _pickled_flag(name) in self.data and isinstance(value, bytes):
            return _core.unpickle(value, name)
        # A file hands out a fresh array each time, and code should not work with only one of them.
        return value.copy() if isinstance(value, np.ndarray) else value

    member = find

    def subgroup(self, name: str) -> DictBackend | None:
        return DictBackend(self.data[name]) if _is_group(self.data.get(name)) else None

    def contains(self, name: str) -> bool:
        is_flag = (
            isinstance(name, str)
            and name == _pickled_flag(name[1:-8])
            and name[1:-8] in self.data
            and self.data.get(name) is True
        )
        return name in self.data and name != _GROUP_MARKER and not is_flag

    def write(self, name: str, value: Any) -> None:
        if name == _GROUP_MARKER:
            raise KeyError(f"the name {name!r} is reserved: it marks a dict as a group")
        self.data.pop(_pickled_flag(name), None)
        self.data[name] = value.copy() if isinstance(value, np.ndarray) else value

    def create_group(self, name: str) -> DictBackend:
        group = DictBackend({}).mark()
        self.write(name, group.data)
        return group

    def attribute_names(self) -> list[str]:
        """All but the groups, since a dict cannot tell an attribute from a dataset."""
        return list(filter(self.has_attribute, self.data))

    def has_attribute(self, name: str) -> bool:
        return self.contains(name) and not _is_group(self.data[name])

    def attribute(self, name: str) -> Any:
        return self.find(name) if self.has_attribute(name) else MISSING

    def replace_attribute(self, name: str, value: Any) -> None:
        self.write(name, value)
        if value is MISSING:
            del self.data[name]

    def copy_attributes(self, target: Backend) -> None:
        """They are among the members."""


Backend = GroupBackend | DictBackend


def copy_group(source: Backend, target: Backend) -> None:
    # All names are listed first, or a copy into a subgroup of its own source would never end.
    _copy(source, _outline(source), target)


def _outline(group: Backend, depth: int = 0) -> dict[str, Any]:
    """The names in a group, each with None or with a subgroup and its outline."""
    if depth > 64:
        raise _core.FormatError("cannot copy groups nested over 64 deep, or a cycle of links")
    subgroups = {name: group.subgroup(name) for name in group.names()}
    return {
        name: inner and (inner, _outline(inner, depth + 1)) for name, inner in subgroups.items()
    }


def _copy(source: Backend, outline: dict[str, Any], target: Backend) -> None:
    for name, inner in outline.items():
        if inner:
            _copy(inner[0], inner[1], target.subgroup(name) or target.create_group(name))
        else:
            target.write(name, source.member(name))
    # Writing a member would remove an attribute of the same name.
    source.copy_attributes(target)


def _is_group(value: Any) -> bool:
    return isinstance(value, dict) and bool(value.get(_GROUP_MARKER))


def _pickled_flag(name: str) -> str:
    return f"_{name}_pickled"


_open_groups: weakref.WeakSet[GroupBackend] = weakref.WeakSet()


@atexit.register
def _end_open_files() -> None:
    # Python keeps the exception that ended the program. A prompt keeps any that it has shown.
    crashed = hasattr(sys, "last_value") and not hasattr(sys, "ps1")
    for group in list(_open_groups):
        assert isinstance(group.store, _core.Store)
        try:
            group.store.discard() if crashed else group.store.close()
        except OSError as error:
            print(f"batchmill: {error}", file=sys.stderr)
