"""Transforms of images.

A row is (height, width), or ends in three axes with the channels first or last. `channels` says
which, as the field reaches the transform; it is needed only where the shape does not tell.
"""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from batchmill import _arguments, _core
from batchmill._messages import shown
from batchmill._transforms.shared import SharedTransform

__all__ = ["ChannelsFirst", "ChannelsLast", "Normalize", "RandomCrop", "RandomFlip"]

Channels: TypeAlias = Literal["first", "last"] | None

_CHANNELS = {None: _core.Channels.AUTO, "first": _core.Channels.FIRST, "last": _core.Channels.LAST}


def _channels(value: Channels) -> _core.Channels:
    return _arguments.choice("channels", value, _CHANNELS)


def _pair(name: str, value: Any) -> list[int]:
    items = list(value) if np.ndim(value) else [value, value]
    if len(items) != 2:
        raise ValueError(
            f"expected one number or (vertical, horizontal) for {name}, found {shown(value)}"
        )
    return [_arguments.integer(name, item) for item in items]


def _numbers(name: str, value: Any) -> list[float]:
    array = np.asarray(value)
    if array.dtype.kind not in "iuf":
        raise TypeError(f"expected numbers for {name}, found {shown(value)}")
    if array.squeeze().ndim > 1:
        raise ValueError(f"expected at most one axis for {name}, found the shape {array.shape}")
    return [float(item) for item in array.flat]


def _number(name: str, value: Any) -> float:
    if np.ndim(value):
        raise TypeError(f"expected one number for {name}, found {shown(value)}")
    return _numbers(name, value)[0]


@dataclass(frozen=True)
class RandomCrop(SharedTransform):
    """Pad each image and cut out `size` at a uniformly drawn place.

    `size` and `padding` are one number or (vertical, horizontal). Fields that are given the same
    crop get the same draws, as an image and its mask need; another `stream` gets other ones.
    """

    size: int | Sequence[int]
    padding: int | Sequence[int] = 0
    _: KW_ONLY
    padding_mode: Literal["constant", "edge", "reflect"] = "constant"
    fill: float = 0
    channels: Channels = None
    stream: int = 0

    def _native_for(self, field: str) -> _core.Transform:
        return _core.random_crop(
            field,
            _pair("size", self.size),
            _pair("padding", self.padding),
            _arguments.member("padding_mode", self.padding_mode, _core.PaddingMode),
            _number("fill", self.fill),
            _channels(self.channels),
            _arguments.integer("stream", self.stream, 0),
        )


@dataclass(frozen=True)
class RandomFlip(SharedTransform):
    """Swap left and right, or top and bottom if `vertical`, with probability `p`.

    Fields that are given the same flip get the same draws; another `stream` gets other ones.
    """

    p: float = 0.5
    _: KW_ONLY
    vertical: bool = False
    channels: Channels = None
    stream: int = 0

    def _native_for(self, field: str) -> _core.Transform:
        return _core.random_flip(
            field,
            _number("p", self.p),
            bool(self.vertical),
            _channels(self.channels),
            _arguments.integer("stream", self.stream, 0),
        )


@dataclass(frozen=True)
class Normalize(SharedTransform):
    """`(x - mean) / std` on the values as they are, with one figure or one for each channel.

    With `max_value=255` the figures are fractions of 255, as in torchvision after `ToTensor`.
    Floats keep their dtype, and the rest become float32. A sparse field becomes dense, and takes
    one figure for each gene. With `clip`, results are held between `-clip` and `clip`.
    """

    mean: ArrayLike
    std: ArrayLike
    _: KW_ONLY
    max_value: float | None = None
    channels: Channels = None
    clip: float | None = None

    def _native_for(self, field: str) -> _core.Transform:
        return _core.normalize(
            field,
            _numbers("mean", self.mean),
            _numbers("std", self.std),
            None if self.max_value is None else _number("max_value", self.max_value),
            _channels(self.channels),
            None if self.clip is None else _number("clip", self.clip),
        )


@dataclass(frozen=True)
class ChannelsFirst(SharedTransform):
    """Make images (channels, height, width). A grey one gets one channel."""

    _: KW_ONLY
    channels: Channels = None

    def _native_for(self, field: str) -> _core.Transform:
        return _core.channels_first(field, _channels(self.channels))


@dataclass(frozen=True)
class ChannelsLast(SharedTransform):
    """Make images (height, width, channels). A grey one gets one channel."""

    _: KW_ONLY
    channels: Channels = None

    def _native_for(self, field: str) -> _core.Transform:
        return _core.channels_last(field, _channels(self.channels))
