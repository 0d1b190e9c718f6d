"""What `open` takes as its source."""

import io
import os
from collections.abc import Iterable, Mapping
from dataclasses import KW_ONLY, dataclass, replace
from typing import IO, Any, TypeAlias

import numpy as np

from batchmill import _core
from batchmill._arguments import named_items, text
from batchmill._files.h5py_objects import InGroup, is_h5py_object, source_of

OneSource: TypeAlias = str | os.PathLike[str] | bytes | bytearray | memoryview | IO[bytes]


@dataclass(frozen=True)
class Source:
    """One of the sources of `open`, with what it needs to fit the others.

    `gene_column`, `modality` and `genome` take the place of those given to `open`. `rename` gives
    fields new names before the files are united, so `fields` goes by the new ones.
    """

    path: OneSource
    _: KW_ONLY
    gene_column: str | None = None
    modality: str | None = None
    genome: str | None = None
    rename: Mapping[str, str] | None = None

    def __post_init__(self) -> None:
        self._native()
        if isinstance(self.path, str) and "://" in self.path:
            object.__setattr__(self, "path", _Url(self.path))
        if self.rename is not None:
            object.__setattr__(self, "rename", dict(self.rename))

    def _native(self) -> _core.SourceOptions:
        native = _core.SourceOptions()
        for name in ("gene_column", "modality", "genome"):
            if (given := getattr(self, name)) is not None:
                setattr(native, name, text(given, f"a name for {name}"))
        if self.rename is not None:
            pairs = named_items("rename", self.rename)
            native.rename = [(old, text(new, f"a new name for {old!r}")) for old, new in pairs]
        return native


Sources: TypeAlias = OneSource | Source | Iterable[OneSource | Source]


def listed(source: Sources) -> list[Any]:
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

    def settled(item: Any) -> Any:
        return source_of(item, files) if is_h5py_object(item) else _settled(item)

    return [
        replace(item, path=settled(item.path)) if isinstance(item, Source) else settled(item)
        for item in items
    ]


def take_own_options(items: list[Any], options: _core.OpenOptions, first: int = 0) -> list[Any]:
    """Listed sources without their own options, which go into `options` from place `first` on."""
    for place, item in enumerate(items, first):
        if isinstance(item, Source):
            options.add_source(place, item._native())
    return [item.path if isinstance(item, Source) else item for item in items]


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
    if any(isinstance(item, Source) for item in items):
        raise TypeError("only open and open_splits take a bm.Source; pass its path and options")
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
    return [_portable(item) for item in items]


def _portable(item: Any) -> Any:
    if isinstance(item, Source):
        return replace(item, path=_portable(item.path))
    if not isinstance(item, str):
        return item
    return _Url(item) if "://" in item else os.path.join(os.getcwd(), item)
