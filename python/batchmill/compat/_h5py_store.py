"""An `h5py.Group` behind the calls of the C++ store.

h5py brings a libhdf5 of its own, whose identifiers mean nothing to ours.
"""

from __future__ import annotations

import sys
from typing import Any

import numpy as np

from batchmill import _core
from batchmill.compat import _stored
from batchmill.compat._stored import Stored

_Entry = _core.Store.Entry


def is_h5py_group(value: Any) -> bool:
    # If nobody has imported h5py, none of its objects exist.
    h5py = sys.modules.get("h5py")
    return h5py is not None and isinstance(value, h5py.Group)


class H5pyStore:
    def __init__(self, group: Any) -> None:
        self.h5py_group = group
        self._h5py = sys.modules["h5py"]

    def path(self) -> str:
        return str(self.h5py_group.name).strip("/")

    def read_only(self) -> bool:
        return bool(self.h5py_group.file.mode == "r")

    def names(self) -> list[str]:
        return [_stored.decoded(key) if isinstance(key, bytes) else key for key in self.h5py_group]

    def entry(self, name: str) -> _core.Store.Entry:
        if not name or name not in self.h5py_group:
            return _Entry.Missing
        return _Entry.Group if is_h5py_group(self.h5py_group[name]) else _Entry.Array

    def array(self, name: str) -> Stored:
        dataset = self.h5py_group[name]
        return np.empty(0, dataset.dtype) if dataset.shape is None else dataset[...]

    def group(self, name: str) -> H5pyStore:
        return H5pyStore(self.h5py_group[name])

    def write_array(self, name: str, value: Stored) -> None:
        self._require_free(name)
        self.h5py_group.create_dataset(name, data=self._for_h5py(name, value))
        self._follow_plan(name, None)

    def create_group(self, name: str) -> H5pyStore:
        self._require_free(name)
        created = H5pyStore(self.h5py_group.create_group(name))
        self._follow_plan(name, None)
        return created

    def attribute_names(self) -> list[str]:
        return list(self.h5py_group.attrs)

    def attribute(self, name: str) -> Stored | None:
        attributes = self.h5py_group.attrs
        if not name or name not in attributes:
            return None
        value = attributes[name]
        if isinstance(value, self._h5py.Empty):
            value = np.empty(0, value.dtype)
        try:
            stored = _stored.of_array(
                name, np.array(value, object) if type(value) is str else value
            )
        except TypeError as error:
            raise _core.FormatError(f"{self.h5py_group.name}: the attribute {error}") from None
        if not _stored.is_text(stored):
            return stored
        # h5py decodes every string of variable length, so only the type tells bytes from text.
        form = self._h5py.check_string_dtype(attributes.get_id(name).dtype)
        return *stored[:3], form.length or 0, form.encoding == "utf-8"

    def write_attribute(self, name: str, value: Stored) -> None:
        self._require_free(name)
        self._follow_plan(name, value)

    def replace_attribute(self, name: str, value: Stored | None) -> None:
        if value is None:
            del self.h5py_group.attrs[name]
        else:
            self.h5py_group.attrs[name] = self._for_h5py(name, value)

    def flush(self) -> None:
        if self.h5py_group:
            self.h5py_group.file.flush()

    def _require_free(self, name: str) -> None:
        if not name or "\0" in name:
            raise ValueError("a name cannot be empty or hold a null byte")
        if self.entry(name) != _Entry.Missing:
            raise KeyError(f"{self.h5py_group[name].name} exists, and cannot be overwritten")

    def _for_h5py(self, name: str, value: Stored) -> Any:
        if _stored.is_text(value):
            _, _, items, width, _ = value
            if any(item.endswith(b"\0") if width else b"\0" in item for item in items):
                raise ValueError(f"{name}: HDF5 would cut a string at its null byte")
        return _stored.to_array(value, self._h5py)

    def _follow_plan(self, name: str, value: Stored | None) -> None:
        remove, write = _core.plan_attribute(name, value, self.attribute)
        for key, array in [(key, self._for_h5py(name, part)) for key, part in write.items()]:
            self.h5py_group.attrs[key] = array
        for key in set(remove) - set(write):
            del self.h5py_group.attrs[key]
