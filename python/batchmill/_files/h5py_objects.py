"""An open `h5py.File` or `Group` as a source. h5py has its own libhdf5, so no handle can cross."""

import os
import sys
from dataclasses import dataclass, field
from typing import Any

_MOST_COPIED_BYTES = 1 << 30


@dataclass(frozen=True)
class InGroup:
    """One group of a file. Pickles name this class."""

    file: str | bytes = field(repr=False)
    path: str


def is_h5py_object(item: object) -> bool:
    h5py = sys.modules.get("h5py")
    return h5py is not None and isinstance(item, h5py.HLObject)


def source_of(item: Any, files: dict[Any, str | bytes]) -> str | bytes | InGroup:
    """`files` remembers those met so far, so that groups of one file share one copy of it."""
    if not item.id.valid:
        raise ValueError("the h5py file is closed; pass its path, or open it again")
    if not isinstance(item, sys.modules["h5py"].Group):
        raise TypeError(
            f"expected an h5py File or Group, found {type(item).__name__}; pass its parent, and "
            "its name as the field"
        )
    if item.name is None:
        raise ValueError("the h5py group has no name in its file; link it into another group")
    key = item.id.fileno
    if key not in files:
        files[key] = _path_or_copy(item.file)
    return files[key] if item.name == "/" else InGroup(files[key], item.name)


def _path_or_copy(file: Any) -> str | bytes:
    if file.mode != "r":
        file.flush()
    is_small = file.id.get_filesize() <= _MOST_COPIED_BYTES
    # Even closing a file that is open for writing changes it, which a dataset takes for damage.
    if (file.mode == "r" or (file.swmr_mode and not is_small)) and (path := _path_of(file)):
        return path
    if not is_small and file.driver != "core":
        remedy = "close it and pass its path" if file.mode != "r" else "pass what h5py was given"
        raise ValueError(
            f"{file.filename}: an h5py file that is open for writing, or not on a path, has to be "
            f"copied into memory, and this one has over 1 GiB; {remedy}"
        )
    return bytes(file.id.get_file_image())


def _path_of(file: Any) -> str | None:
    """The working directory may have changed since h5py opened it, or the file been replaced."""
    if file.driver == "stdio" and os.path.isabs(file.filename):
        return str(file.filename)
    if file.driver != "sec2":
        return None
    descriptor = file.id.get_vfd_handle()
    for path in (os.path.abspath(file.filename), os.path.realpath(f"/proc/self/fd/{descriptor}")):
        if os.path.exists(path) and os.path.samestat(os.stat(path), os.fstat(descriptor)):
            return str(path)
    return None
