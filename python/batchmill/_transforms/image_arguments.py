"""Checks of the arguments that the transforms of images have in common.

A row is (height, width), or ends in three axes with the channels first or last. `channels` says
which, as the field reaches the transform; it is needed only where the shape does not tell.
"""

from typing import Any, Literal, TypeAlias

import numpy as np

from batchmill import _arguments, _core
from batchmill._messages import shown

Channels: TypeAlias = Literal["first", "last"] | None

_CHANNELS = {None: _core.Channels.AUTO, "first": _core.Channels.FIRST, "last": _core.Channels.LAST}


def native_channels(value: Channels) -> _core.Channels:
    return _arguments.choice("channels", value, _CHANNELS)


def pair(name: str, value: Any) -> list[int]:
    items = list(value) if np.ndim(value) else [value, value]
    if len(items) != 2:
        raise ValueError(
            f"expected one number or (vertical, horizontal) for {name}, found {shown(value)}"
        )
    return [_arguments.integer(name, item) for item in items]


def numbers(name: str, value: Any) -> list[float]:
    array = np.asarray(value)
    if array.dtype.kind not in "iuf":
        raise TypeError(f"expected numbers for {name}, found {shown(value)}")
    if array.squeeze().ndim > 1:
        raise ValueError(f"expected at most one axis for {name}, found the shape {array.shape}")
    return [float(item) for item in array.flat]


def one_number(name: str, value: Any) -> float:
    if np.ndim(value):
        raise TypeError(f"expected one number for {name}, found {shown(value)}")
    return numbers(name, value)[0]
