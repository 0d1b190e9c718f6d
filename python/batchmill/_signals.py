"""Telling an interruption from an error of the code that it interrupts."""

import inspect
import signal
import traceback
from functools import partial
from types import CodeType


def _code_of(handler: object) -> CodeType | None:
    while isinstance(handler, partial):
        handler = handler.func
    if callable(handler) and not inspect.isroutine(handler):
        handler = handler.__call__
    return getattr(handler, "__code__", None)


def is_interruption(error: BaseException) -> bool:
    """A signal handler may raise any type, but it is given the frame that it interrupts."""
    if not isinstance(error, Exception):
        return True
    # Some handlers delete the arguments that they do not use.
    handlers = [_code_of(signal.getsignal(number)) for number in signal.valid_signals()]
    for frame, _ in traceback.walk_tb(error.__traceback__):
        if any(code is frame.f_code for code in handlers):
            return True
        names, rest, _, values = inspect.getargvalues(frame)
        given = [values.get(name) for name in names] + [values.get(rest or "")]
        given += given[-1] if isinstance(given[-1], tuple) else ()
        if frame.f_back and any(value is frame.f_back for value in given):
            return True
    return False
