"""Where the engine's warnings and notices go."""

import logging
import sys
import warnings


def warn(message: str) -> None:
    """Warn at the first line outside this package."""
    level = 1
    frame = sys._getframe()
    while frame.f_back and frame.f_globals.get("__name__", "").partition(".")[0] == "batchmill":
        frame = frame.f_back
        level += 1
    warnings.warn(message, stacklevel=level)


def notice(message: str) -> None:
    # Unless the program sets up logging, nothing below this level is shown.
    logging.getLogger("batchmill").warning("batchmill: %s", message)
