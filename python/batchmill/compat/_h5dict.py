"""One mapping over an HDF5 file, an h5py group or a plain dict."""

from __future__ import annotations

import functools
import os
from collections.abc import ItemsView, Iterator, Mapping, MutableMapping, ValuesView
from typing import Any, Self

import numpy as np

from batchmill import _core
from batchmill._arguments import choice
from batchmill.compat import _stored
from batchmill.compat._backends import MISSING, Backend, DictBackend, GroupBackend, copy_group
from batchmill.compat._h5py_store import H5pyStore, is_h5py_group

_MODES = {"r": _core.Store.Mode.Read, "w": _core.Store.Mode.Write, "a": _core.Store.Mode.Append}
_H5PY_WRITERS = ("create_", "require_", "build_", "move", "copy", "pop", "clear", "setdefault")


class MissingKeyError(KeyError, ValueError):
    """A key that a read-only H5Dict lacks. Keras raised ValueError, and a mapping KeyError."""


def _name(key: Any) -> str:
    if isinstance(key, bytes):
        return _stored.decoded(key)
    if not isinstance(key, str):
        raise TypeError(f"expected a str or bytes key, found {type(key).__name__}")
    return str(key)


class H5Dict(Mapping[str, Any]):
    """A mapping over an HDF5 file, a plain dict, an `h5py.Group` or another H5Dict.

    NumPy arrays and scalars become datasets; strings, numbers and lists become attributes. Reading
    a missing key creates a group, unless the mode is "r".

    With "w", the new file takes the place of the old one when it is closed, and not if an exception
    leaves the `with` block or a write has failed for lack of space. With "a", the file is changed
    in place, and an assignment that raises leaves it as it was.
    """

    def __init__(self, path: Any, mode: str = "a") -> None:
        native_mode = choice("mode", mode, _MODES)
        if isinstance(path, H5Dict):
            self._adopt(path._backend, path.read_only or mode == "r")
        elif isinstance(path, dict):
            if mode == "w":
                path.clear()
            backend = DictBackend(path)
            self._adopt(backend if mode == "r" else backend.mark(), mode == "r")
        elif is_h5py_group(path):
            store = H5pyStore(path)
            self._adopt(GroupBackend(store), store.read_only() or mode == "r")
        elif isinstance(path, str | os.PathLike):
            self._own(_core.Store.open(os.fsdecode(path), native_mode))
        else:
            raise TypeError(
                f"expected a path, dict, h5py.Group or H5Dict, found {type(path).__name__}"
            )

    def _adopt(self, backend: Backend, read_only: bool) -> Self:
        self._backend = backend
        self._owned: _core.Store | None = None
        self.read_only = read_only
        return self

    def _own(self, store: _core.Store) -> Self:
        self._adopt(GroupBackend(store), store.read_only())
        self._owned = store
        return self

    def _handed_out(self, value: Any) -> Any:
        if not isinstance(value, Backend):
            return value
        return H5Dict.__new__(H5Dict)._adopt(value, self.read_only)

    def _writable(self) -> Backend:
        if self.read_only:
            raise ValueError("cannot write to an H5Dict that is read-only")
        return self._backend

    @staticmethod
    def is_supported_type(path: Any) -> bool:
        """Whether the constructor takes this kind of object."""
        return isinstance(path, str | os.PathLike | dict | H5Dict) or is_h5py_group(path)

    @classmethod
    def in_memory(cls) -> Self:
        """An empty HDF5 file in memory."""
        return cls.__new__(cls)._own(_core.Store.in_memory())

    @classmethod
    def from_bytes(cls, data: bytes | bytearray | memoryview, mode: str = "a") -> Self:
        """A copy in memory of the HDF5 file with these bytes."""
        image = data if isinstance(data, bytes) else memoryview(data).tobytes()
        return cls.__new__(cls)._own(_core.Store.from_bytes(image, choice("mode", mode, _MODES)))

    def to_bytes(self) -> bytes:
        """An HDF5 file with this content. For a file in memory it also works after `close`."""
        if self._owned is not None:
            return self._owned.to_bytes()
        with H5Dict.in_memory() as copy:
            copy.update(self)
            return copy.to_bytes()

    def __getitem__(self, key: str | bytes) -> Any:
        name = _name(key)
        value = self._backend.find(name)
        if value is MISSING and self.read_only:
            known = sorted({*self._backend.names(), *self._backend.attribute_names()}, key=str)
            raise MissingKeyError(_core.unknown_name("key", name, list(map(str, known))))
        return self.create_group(name) if value is MISSING else self._handed_out(value)

    def __setitem__(self, key: str | bytes, value: Any) -> None:
        if isinstance(value, H5Dict):
            raise TypeError(f"to copy an H5Dict into a group, use d[{key!r}].update(other)")
        self._writable().write(_name(key), value)

    def __contains__(self, key: object) -> bool:
        return isinstance(key, str | bytes) and self._backend.contains(_name(key))

    def get(self, key: str | bytes, default: Any = None) -> Any:
        """Like `[]`, but it never creates a group."""
        value = self._backend.find(_name(key)) if isinstance(key, str | bytes) else MISSING
        return default if value is MISSING else self._handed_out(value)

    def __iter__(self) -> Iterator[str]:
        return iter(self._backend.names())

    def iter(self) -> Iterator[str]:
        """Keras's other name for `iter(d)`."""
        return iter(self)

    def __len__(self) -> int:
        return len(self._backend.names())

    @functools.cached_property
    def data(self) -> Any:
        """The dict or `h5py.Group` that is wrapped. For a file, a stand-in for h5py's group."""
        if isinstance(self._backend, DictBackend):
            return self._backend.data
        group = self._h5py_group()
        # Not over `self`, since a cycle would keep an unclosed file from being committed.
        return _Group(self._handed_out(self._backend)) if group is None else group

    def items(self) -> ItemsView[str, Any]:
        return _Members(self).items()

    def values(self) -> ValuesView[Any]:
        return _Members(self).values()

    # Mapping would compare the content, which means reading every array.
    def __eq__(self, other: object) -> bool:
        return self is other

    def __hash__(self) -> int:
        return id(self)

    def __repr__(self) -> str:
        backend = self._backend
        place = "a dict" if isinstance(backend, DictBackend) else f"'/{backend.store.path()}'"
        return f"<H5Dict over {place}{', read-only' if self.read_only else ''}>"

    @property
    def attrs(self) -> MutableMapping[str, Any]:
        """The attributes one by one, as h5py reads and writes them. Nothing is split or joined."""
        return _Attributes(self)

    def create_group(self, name: str | bytes) -> H5Dict:
        """A new group. On a file it is a KeyError if a dataset or group has the name."""
        group: H5Dict = self._handed_out(self._writable().create_group(_name(name)))
        return group

    def update(self, other: Any = (), /, **more: Any) -> None:
        """Set several keys. Another H5Dict is copied with its attributes and all its groups."""
        backend = self._writable()
        if isinstance(other, H5Dict):
            copy_group(other._backend, backend)
            other = ()
        for key, value in dict(other, **more).items():
            if isinstance(value, H5Dict):
                name = _name(key)
                copy_group(value._backend, backend.subgroup(name) or backend.create_group(name))
            else:
                self[key] = value

    def flush(self) -> None:
        """Wait until the disk holds what was written. With "w" the old file stays in place."""
        if isinstance(self._backend, GroupBackend):
            self._backend.store.flush()

    def close(self) -> None:
        """Close the file if this H5Dict opened it. An `h5py.Group` is only flushed."""
        if self._owned is not None:
            self._owned.close()
        elif self._h5py_group() is not None:
            self.flush()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind is not None and self._owned is not None:
            self._owned.discard()
        self.close()

    def _h5py_group(self) -> Any:
        store = getattr(vars(self).get("_backend"), "store", None)
        return store.h5py_group if isinstance(store, H5pyStore) else None

    def __getattr__(self, name: str) -> Any:
        group = None if name.startswith("_") else self._h5py_group()
        if group is None:
            raise AttributeError(f"'H5Dict' object has no attribute {name!r}")
        found = getattr(group, name)
        if not callable(found):
            return found

        @functools.wraps(found)
        def forwarded(*arguments: Any, **options: Any) -> Any:
            if name.startswith(_H5PY_WRITERS):
                self._writable()
            result = found(*arguments, **options)
            return (
                H5Dict(result, "r" if self.read_only else "a") if is_h5py_group(result) else result
            )

        return forwarded


class _Members(Mapping[str, Any]):
    """What iteration covers, even where an attribute has the same name."""

    def __init__(self, owner: H5Dict) -> None:
        self._owner = owner

    def __getitem__(self, name: str) -> Any:
        value = self._owner._backend.member(name)
        if value is MISSING:
            raise KeyError(name)
        return self._owner._handed_out(value)

    def __iter__(self) -> Iterator[str]:
        return iter(self._owner)

    def __len__(self) -> int:
        return len(self._owner)


class _Group(_Members):
    """The common calls of an `h5py.Group`, on a file that h5py cannot have open as well."""

    def __getitem__(self, name: str) -> Any:
        value = super().__getitem__(name)
        if isinstance(value, H5Dict):
            return _Group(value)
        # It is a copy, so a write to it would be lost.
        value.flags.writeable = False
        return value

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and self._store.entry(name) != _core.Store.Entry.Missing

    def __setitem__(self, name: str, value: Any) -> None:
        self._owner[name] = np.asarray(value)

    @property
    def _store(self) -> Any:
        assert isinstance(self._owner._backend, GroupBackend)
        return self._owner._backend.store

    @property
    def name(self) -> str:
        return f"/{self._store.path()}"

    @property
    def attrs(self) -> MutableMapping[str, Any]:
        return self._owner.attrs

    def create_group(self, name: str) -> _Group:
        return _Group(self._owner.create_group(name))

    def create_dataset(self, name: str, *, data: Any, dtype: Any = None) -> Any:
        self[name] = np.asarray(data, dtype)
        return self[name]

    def flush(self) -> None:
        self._owner.flush()


class _Attributes(MutableMapping[str, Any]):
    def __init__(self, owner: H5Dict) -> None:
        self._owner = owner

    def __getitem__(self, key: str | bytes) -> Any:
        value = self._owner._backend.attribute(_name(key))
        if value is MISSING:
            raise KeyError(_core.unknown_name("attribute", _name(key), list(self)))
        return value

    def __setitem__(self, key: str | bytes, value: Any) -> None:
        self._owner._writable().replace_attribute(_name(key), value)

    def __delitem__(self, key: str | bytes) -> None:
        if key not in self:
            raise KeyError(key)
        self[key] = MISSING

    def __contains__(self, key: object) -> bool:
        return isinstance(key, str | bytes) and self._owner._backend.has_attribute(_name(key))

    def __iter__(self) -> Iterator[str]:
        return iter(self._owner._backend.attribute_names())

    def __len__(self) -> int:
        return len(self._owner._backend.attribute_names())

    def __repr__(self) -> str:
        return f"<attributes {list(self)}>"


h5dict = H5Dict
