"""Looking inside files."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Unpack

import numpy as np

from batchmill import _arguments, _core
from batchmill._files.open import OpenOptions, native_options
from batchmill._files.sources import OneSource, Sources, listed, native_sources


@dataclass(frozen=True)
class StoredItem:
    """One array in a file, or one member of a compound one."""

    file: str
    path: str
    """Its place in the file, by which `fields` selects it."""
    shape: tuple[int, ...]
    type: str
    storage: str
    """Its layout, chunk shape and filters."""
    problem: str | None
    """Why it cannot be a field, if it cannot."""


def inspect(source: Sources, **options: Unpack[OpenOptions]) -> list[StoredItem]:
    """List the arrays that files hold, from metadata alone, whether or not `open` would take them.

    `source` and the options are those of `open`.
    """
    items = _core.inspect(native_sources(listed(source)), native_options(None, options))
    return [
        StoredItem(file, path, tuple(shape), kind, storage, problem or None)
        for file, path, shape, kind, storage, problem in items
    ]


def attributes(
    source: OneSource, path: str = "/", *, allow_outside_links: bool = False
) -> dict[str, Any]:
    """The attributes of the group or array at `path` in one HDF5 file or Zarr store.

    Numbers come as NumPy scalars and arrays, and text as `str` and lists of it. Attributes of other
    types are left out with a warning. `allow_outside_links` is as for `open`.
    """
    values = _core.attributes(
        native_sources(listed(source)),
        _arguments.text(path, "the path of a group or dataset"),
        native_options(None, {"allow_outside_links": allow_outside_links}),
    )
    return {name: value[()] if isinstance(value, np.ndarray) else value for name, value in values}
