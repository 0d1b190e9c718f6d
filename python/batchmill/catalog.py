"""Datasets by name, downloaded once and verified on every use."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from batchmill import _arguments, _core
from batchmill._data.dataset import Dataset
from batchmill._files.open import open as open_files

__all__ = ["Info", "Resource", "Split", "fetch", "info", "list_datasets", "load", "register"]

_Location = str | os.PathLike[str]
_Reader = Callable[[list[Path], str], Dataset]

# The readers of the datasets that were registered from Python.
_readers: dict[str, _Reader] = {}


@dataclass(frozen=True)
class Resource:
    """One file of a dataset."""

    name: str
    """Its name in the dataset's folder, and on a mirror."""
    urls: _Location | Sequence[_Location]
    """Tried in order. Each is an http, https, s3 or gs URL of the file, or a path."""
    sha256: str
    size: int | None = None
    """In bytes."""

    def __repr__(self) -> str:
        urls = [_core.public_name(url) for url in _locations("urls", self.urls)]
        return f"Resource({self.name!r}, {urls!r}, sha256={self.sha256!r}, size={self.size!r})"


@dataclass(frozen=True)
class Split:
    """A part of a dataset, such as "train"."""

    files: Sequence[str]
    """The names of the resources that it needs."""
    rows: int | None = None


@dataclass(frozen=True)
class Info:
    """What is known of a dataset without its files."""

    name: str
    description: str
    homepage: str
    citation: str
    categories: dict[str, list[str]]
    """The names of the classes, by field."""
    splits: dict[str, Split]
    resources: list[Resource]


def list_datasets() -> list[str]:
    """The names of the built-in and the registered datasets, sorted."""
    return _core.catalog_list()


def info(name: str) -> Info:
    """Describe a dataset. Nothing is downloaded."""
    native = _core.catalog_info(_text("name", name))
    return Info(
        native.name,
        native.description,
        native.homepage,
        native.citation,
        native.categories,
        {split.name: Split(split.files, split.rows) for split in native.splits},
        [Resource(one.name, one.urls, one.sha256, one.size) for one in native.resources],
    )


def fetch(
    name: str,
    split: str | None = None,
    root: _Location | None = None,
    mirrors: _Location | Iterable[_Location] = (),
    skip_integrity_check: bool = False,
    *,
    progress: bool = True,
) -> list[Path]:
    """Make sure that the files of a split, or else of all splits, are on disk; return their paths.

    They lie in a folder named for the dataset under `root`, else under BATCHMILL_HOME, else in the
    XDG cache. `mirrors` are folders, as URLs or paths, that are tried first. Files that are already
    there are verified, unless `skip_integrity_check`; downloads always are. `progress` draws a
    bar on stderr.
    """
    folder = None if root is None else os.path.expanduser(os.fsdecode(root))
    options = _core.CatalogOptions(
        folder, _locations("mirrors", mirrors), bool(skip_integrity_check), bool(progress)
    )
    split = None if split is None else _text("split", split)
    return [Path(path) for path in _core.catalog_fetch(_text("name", name), split, options)]


def load(
    name: str,
    split: str = "train",
    root: _Location | None = None,
    mirrors: _Location | Iterable[_Location] = (),
    skip_integrity_check: bool = False,
    *,
    progress: bool = True,
) -> Dataset:
    """Fetch the files of a split, as `fetch` does, and open them."""
    paths = fetch(
        name, _text("split", split), root, mirrors, skip_integrity_check, progress=progress
    )
    if name in _readers:
        dataset = _readers[name](paths, split)
        if not isinstance(dataset, Dataset):
            raise TypeError(
                f"expected a Dataset from the reader of {name!r}, found {type(dataset).__name__}"
            )
        return dataset
    root = os.fspath(paths[0].parent.parent)
    native = _core.catalog_load(name, split, _core.CatalogOptions(root, [], True, False))
    return Dataset(native, partial(load, name, split, root, (), skip_integrity_check))


def register(
    name: str,
    resources: Resource | Iterable[Resource],
    *,
    splits: Mapping[str, Split | str | Iterable[str]] | None = None,
    reader: _Reader | None = None,
    description: str = "",
    homepage: str = "",
    citation: str = "",
    categories: Mapping[str, Iterable[str]] | None = None,
    replace: bool = False,
) -> None:
    """Add a dataset for the life of this process.

    `splits` gives the names of each split's resources; by default they all make up "train".
    `reader(paths, split)` makes the Dataset; by default it is `open(paths)`. A name that is in use
    is a ValueError unless `replace`. The other arguments are what `info` is to show.
    """
    if reader is not None and not callable(reader):
        raise TypeError(f"expected a function for reader, found {type(reader).__name__}")
    native = _core.CatalogInfo()
    native.name = _text("name", name)
    native.description = _text("description", description)
    native.homepage = _text("homepage", homepage)
    native.citation = _text("citation", citation)
    native.categories = {
        field: [str(label) for label in labels]
        for field, labels in _items("categories", categories)
    }
    native.splits = [_native_split(*item) for item in _items("splits", splits)]
    native.resources = [
        _native_resource(one)
        for one in (resources if isinstance(resources, Iterable) else [resources])
    ]
    _core.catalog_register(native, bool(replace))
    _readers[name] = reader or (lambda paths, _: open_files(paths))


def _text(name: str, value: Any) -> str:
    if not isinstance(value, str):
        raise TypeError(f"expected a string for {name}, found {type(value).__name__}")
    return value


def _count(name: str, value: int | None) -> int | None:
    return None if value is None else _arguments.integer(name, value, least=0)


def _items(name: str, value: Mapping[str, Any] | None) -> list[tuple[str, Any]]:
    if value is not None and not isinstance(value, Mapping):
        raise TypeError(f"expected a dict for {name}, found {type(value).__name__}")
    return [(_text(f"a key of {name}", key), item) for key, item in (value or {}).items()]


def _locations(name: str, value: _Location | Iterable[_Location]) -> list[str]:
    items = [value] if isinstance(value, str) or not isinstance(value, Iterable) else list(value)
    # The message leaves the values out, since a URL may hold a password.
    if not all(isinstance(item, str | os.PathLike) for item in items):
        raise TypeError(f"expected URLs or paths for {name}")
    return [os.path.expanduser(item) for item in items]


def _native_split(name: str, split: Split | str | Iterable[str]) -> _core.CatalogSplit:
    files, rows = (split.files, split.rows) if isinstance(split, Split) else (split, None)
    return _core.CatalogSplit(name, _arguments.names("a split", files), _count("rows", rows))


def _native_resource(resource: Resource) -> _core.CatalogResource:
    if not isinstance(resource, Resource):
        raise TypeError(f"expected a catalog.Resource, found {type(resource).__name__}")
    return _core.CatalogResource(
        _text("a resource's name", resource.name),
        _locations("urls", resource.urls),
        _text("sha256", resource.sha256),
        _count("size", resource.size),
    )
