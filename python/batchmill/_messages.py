"""Where the engine's warnings and notices go, and how messages show a caller's values."""

import logging
import re
import sys
import warnings

from batchmill import _core


def _without_secrets(address: re.Match[str]) -> str:
    return _core.public_name(f"http://{address[0]}").removeprefix("http://")


def shown(value: object) -> str:
    """The `repr` of a value of any size, cut to fit a message, without the secrets of URLs."""
    text = re.sub(r"(?<=://)[^\s'\"]+", _without_secrets, repr(value))
    return _core.abridged(text, 200)


def warn(message: str) -> None:
    """Warn at the first line outside this package."""
    level = 1
    frame = sys._getframe()
    while frame.f_back and frame.f_globals.get("__name__", "").partition(".")[0] == "batchmill":
        frame = frame.f_back
        level += 1
    warnings.warn(_core.abridged(message, 1000), stacklevel=level)


def notice(message: str) -> None:
    # Unless the program sets up logging, nothing below this level is shown.
    logging.getLogger("batchmill").warning("batchmill: %s", message)
