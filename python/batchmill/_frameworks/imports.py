"""Telling torch and JAX about our classes, without importing them for programs that use neither."""

import sys
from collections.abc import Callable
from typing import Any

_waiting: dict[tuple[str, str], Callable[[Any], object]] = {}


def once_imported(module: str, name: str, action: Callable[[Any], object]) -> None:
    """Have `catch_up` call `action` with `module.name`, once the program has imported it."""
    _waiting[module, name] = action


def catch_up() -> None:
    for key in tuple(_waiting):
        # A module that is still being imported may lack the name. Of two threads, one gets to pop.
        if (
            key[0] in sys.modules
            and (found := imported(*key)) is not None
            and (action := _waiting.pop(key, None))
        ):
            action(found)


def imported(module: str, name: str) -> Any:
    """`module.name` if the program has imported it, else None."""
    return getattr(sys.modules.get(module), name, None)
