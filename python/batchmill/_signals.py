"""Telling an interruption from an error of the code that it interrupts."""

import inspect
import traceback


def is_interruption(error: BaseException) -> bool:
    """A signal handler may raise any type, but it is given the frame that it interrupts."""
    if not isinstance(error, Exception):
        return True
    for frame, _ in traceback.walk_tb(error.__traceback__):
        names, rest, _, values = inspect.getargvalues(frame)
        given = [values.get(name) for name in names] + [values.get(rest or "")]
        given += given[-1] if isinstance(given[-1], tuple) else ()
        if frame.f_back and any(value is frame.f_back for value in given):
            return True
    return False
