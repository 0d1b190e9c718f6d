"""HDF5 files in memory through h5py, and the question before a file is overwritten."""

import errno
import io
import os
from collections.abc import Callable
from typing import IO, Any, TypeVar

from batchmill._arguments import optional_module

_T = TypeVar("_T")


def save_to_binary_h5py(save_function: Callable[[Any], _T], stream: IO[bytes]) -> _T:
    """Call `save_function` with an empty `h5py.File` in memory, and write that file to `stream`.

    Returns the function's result. If it raises, nothing is written.
    """
    h5py = optional_module("h5py", "save_to_binary_h5py")
    image = io.BytesIO()
    with h5py.File(image, "w") as file:
        result = save_function(file)
    rest = image.getvalue()
    if not isinstance(stream, io.RawIOBase):
        stream.write(rest)
        return result
    # An unbuffered stream may take only a part.
    view = memoryview(rest)
    while view:
        taken = stream.write(view)
        if not taken:
            raise BlockingIOError(errno.EAGAIN, f"the stream did not take {len(view)} bytes")
        view = view[taken:]
    return result


def load_from_binary_h5py(load_function: Callable[[Any], _T], stream: IO[bytes]) -> _T:
    """Call `load_function` with a read-only `h5py.File` over the rest of `stream`.

    Returns the function's result. The file is closed by then, so that should hold no h5py object.
    """
    h5py = optional_module("h5py", "load_from_binary_h5py")
    with h5py.File(io.BytesIO(stream.read()), "r") as file:
        return load_function(file)


def ask_to_proceed_with_overwrite(filepath: str | os.PathLike[str]) -> bool:
    """Ask whether to overwrite a file until the answer is y or n. End of input means no."""
    question = f"{os.fsdecode(filepath)!r} exists. Overwrite it? [y/n] "
    while True:
        try:
            answer = input(question).strip().lower()
        except EOFError:
            return False
        if answer in ("y", "n"):
            return answer == "y"
        question = "Please answer y to overwrite it, or n to keep it: "
