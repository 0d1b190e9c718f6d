"""Decoding images, and the transforms that give images of any size one size."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal, TypeAlias

import numpy as np

from batchmill import _arguments, _core
from batchmill._messages import shown
from batchmill._transforms.image_arguments import Channels, native_channels, numbers, pair
from batchmill._transforms.shared import SharedTransform

_Filter: TypeAlias = Literal["bilinear", "bicubic", "nearest"]
Interpolation: TypeAlias = _Filter | Mapping[str, _Filter]

_MODES = {
    "RGB": _core.ImageMode.RGB,
    "L": _core.ImageMode.GREY,
    "RGBA": _core.ImageMode.RGBA,
    "unchanged": _core.ImageMode.UNCHANGED,
}


def _interpolation(given: Interpolation, field: str, fields: Sequence[str]) -> _core.Interpolation:
    if isinstance(given, Mapping):
        if strangers := [name for name in given if name not in fields]:
            raise ValueError(
                f"interpolation names {shown(strangers[0])}, but the fields are {shown(fields)}"
            )
        given = given.get(field, "bilinear")
    return _arguments.member("interpolation", given, _core.Interpolation)


def _bounds(name: str, value: Any) -> list[float]:
    if np.shape(value) != (2,):
        raise ValueError(f"expected (least, most) for {name}, found {shown(value)}")
    return numbers(name, value)


@dataclass(frozen=True)
class DecodeImage(SharedTransform):
    """Decode JPEG, PNG or WebP bytes to uint8 (height, width, channels).

    `mode` is "RGB", "RGBA", "L" for grey, or "unchanged" for what the file has: a palette's
    indices, CMYK, or 16-bit grey as uint16. With `exif`, images are turned upright. Images may
    differ in size if a later transform gives them one. A header that claims more than `max_pixels`
    is refused.
    """

    mode: Literal["RGB", "L", "RGBA", "unchanged"] = "RGB"
    exif: bool = False
    max_pixels: int = 200_000_000

    def _native_for(self, field: str) -> _core.Transform:
        return _core.decode_image(
            field,
            _arguments.choice("mode", self.mode, _MODES),
            bool(self.exif),
            _arguments.integer("max_pixels", self.max_pixels, 1),
        )


@dataclass(frozen=True)
class Resize(SharedTransform):
    """Resize to (height, width), or to one number as the shorter side, with antialiasing.

    Masks need `interpolation="nearest"`, or `{"mask": "nearest"}` in a list of fields.
    """

    size: int | Sequence[int]
    interpolation: Interpolation = "bilinear"
    _: KW_ONLY
    channels: Channels = None

    def _native_for(self, field: str) -> _core.Transform:
        how = _interpolation(self.interpolation, field, self._fields())
        if np.size(self.size) == 1:
            length = _arguments.integer("size", np.ravel(self.size).tolist()[0])
            return _core.resize_shorter_side(field, length, how, native_channels(self.channels))
        return _core.resize(field, pair("size", self.size), how, native_channels(self.channels))


@dataclass(frozen=True)
class CenterCrop(SharedTransform):
    """Cut `size` out of the middle. A smaller image is padded with zeros."""

    size: int | Sequence[int]
    _: KW_ONLY
    channels: Channels = None

    def _native_for(self, field: str) -> _core.Transform:
        return _core.center_crop(field, pair("size", self.size), native_channels(self.channels))


@dataclass(frozen=True)
class RandomResizedCrop(SharedTransform):
    """Cut out a box of random area, aspect and place, and resize it to `size`.

    `scale` bounds its share of the image's area, and `ratio` its width over its height. A list of
    fields gets the same boxes, with `interpolation={"mask": "nearest"}` for a mask among them.
    Another `stream` gets other boxes.
    """

    size: int | Sequence[int]
    scale: Sequence[float] = (0.08, 1.0)
    ratio: Sequence[float] = (3 / 4, 4 / 3)
    interpolation: Interpolation = "bilinear"
    _: KW_ONLY
    channels: Channels = None
    stream: int = 0

    def _native_for(self, field: str) -> _core.Transform:
        return _core.random_resized_crop(
            field,
            pair("size", self.size),
            _bounds("scale", self.scale),
            _bounds("ratio", self.ratio),
            _interpolation(self.interpolation, field, self._fields()),
            native_channels(self.channels),
            _arguments.integer("stream", self.stream, 0),
        )
