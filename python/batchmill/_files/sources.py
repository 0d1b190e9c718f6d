"""What `open` takes as its source."""

import io
import os
from collections.abc import Iterable
from typing import IO, Any, TypeAlias

import numpy as np

from batchmill import _core
from batchmill._files.h5py_objects import InGroup, is_h5py_object, source_of

OneSource: TypeAlias = str | os.PathLike[str] | bytes | bytearray | memoryview | IO[bytes]
Source: TypeAlias = OneSource | Iterable[OneSource]


def listed(source: Source) -> list[Any]:
    is_one = (
        isinstance(source, str | bytes | bytearray | memoryview)
        or hasattr(source, "read")
        or is_h5py_object(source)
    )
    items = list(source) if isinstance(source, Iterable) and not is_one else [source]
    # A set's order differs between processes, so ranks would not agree on the rows' numbers.
    if isinstance(source, set | frozenset):
        items.sort(key=str)
    files: dict[Any, str | bytes] = {}
    return [source_of(item, files) if is_h5py_object(item) else _settled(item) for item in items]


def _settled(item: Any) -> Any:
    if isinstance(item, str | os.PathLike):
        return os.fsdecode(item)
    if isinstance(item, InGroup):
        return item
    if isinstance(item, io.BytesIO):
        return item.getvalue()
    if isinstance(item, bytes | bytearray | memoryview):
        return bytes(item)
    if hasattr(item, "read") and hasattr(item, "seek") and not isinstance(item, io.TextIOBase):
        return item if item.seekable() else item.read()
    raise TypeError(
        "expected a path, URL, bytes or binary file object to open, or an h5py File or Group, "
        f"found {type(item).__name__}"
    )


def native_sources(items: list[Any]) -> list[Any]:
    """Listed sources in the form that the bindings take."""
    return [
        item
        if isinstance(item, str)
        else [native_sources([item.file]), item.path]
        if isinstance(item, InGroup)
        else np.frombuffer(item, np.uint8)
        if isinstance(item, bytes)
        else (item, _core.public_name(str(getattr(item, "name", "<file object>"))))
        for item in items
    ]


class _Url(str):
    """A URL that is kept to open it again, and shows neither its login nor its query."""

    __slots__ = ()

    def __repr__(self) -> str:
        return repr(_core.public_name(self))

    def __reduce__(self) -> tuple[Any, ...]:
        return str, (self[:],)


def portable(items: list[Any]) -> list[Any]:
    """Listed sources that mean the same from any working directory."""
    return [_portable(item) if isinstance(item, str) else item for item in items]


def _portable(location: str) -> str:
    return _Url(location) if "://" in location else os.path.join(os.getcwd(), location)
