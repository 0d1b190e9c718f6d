"""`HDF5Matrix.refs`: the files of living views, which h5py opens only if they are asked for."""

import os
import weakref
from collections.abc import Iterator, MutableMapping
from typing import Any

from batchmill import _core
from batchmill._arguments import optional_module


def _version(path: str) -> tuple[int, ...]:
    status = os.stat(path)
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns


class Handle:
    """One local file, as it was when a view was made of it."""

    def __init__(self, given: Any) -> None:
        self.given = given
        self.path = os.path.abspath(os.fsdecode(given))
        self.version = _version(self.path)
        self._file: Any = None

    def file(self) -> Any:
        # A closed h5py file is false.
        if not self._file:
            if _version(self.path) != self.version:
                raise _core.Error(f"{self.path}: the file has changed since this view was made")
            self._file = optional_module("h5py", "HDF5Matrix.refs").File(self.path, "r")
        return self._file


class Files(MutableMapping[Any, Any]):
    """From the path of each local file that has a view to a read-only `h5py.File`."""

    def __init__(self) -> None:
        self._handles: weakref.WeakValueDictionary[str, Handle] = weakref.WeakValueDictionary()

    def handle(self, path: Any) -> Handle:
        new = Handle(path)
        old = self._handles.get(new.path)
        self._handles[new.path] = kept = old if old and old.version == new.version else new
        return kept

    def __contains__(self, path: object) -> bool:
        is_path = isinstance(path, str | bytes | os.PathLike)
        return is_path and self._key(path) in self._handles

    def __getitem__(self, path: Any) -> Any:
        return self._handles[self._key(path)].file()

    def __setitem__(self, path: Any, file: Any) -> None:
        raise TypeError("an HDF5Matrix opens its own file; pass it the path")

    def __delitem__(self, path: Any) -> None:
        del self._handles[self._key(path)]

    def clear(self) -> None:
        self._handles.clear()

    def __iter__(self) -> Iterator[Any]:
        return iter([handle.given for handle in self._handles.values()])

    def __len__(self) -> int:
        return len(self._handles)

    def _key(self, path: Any) -> str:
        full = os.path.abspath(os.fsdecode(path))
        if full in self._handles:
            return full
        # The working directory may have changed.
        return next((one.path for one in self._handles.values() if one.given == path), full)
