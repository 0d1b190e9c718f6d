"""Transforms of images."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Literal

from numpy.typing import ArrayLike

from batchmill import _arguments, _core
from batchmill._transforms.base import Transform
from batchmill._transforms.figures import in_order_of, labels_of
from batchmill._transforms.image_arguments import (
    Channels,
    native_channels,
    numbers,
    one_number,
    pair,
)
from batchmill._transforms.shared import SharedTransform


@dataclass(frozen=True)
class RandomCrop(SharedTransform):
    """Pad each image and cut out `size` at a uniformly drawn place.

    `size` and `padding` are one number or (vertical, horizontal). The padding is `fill`, or by
    `padding_mode` the "edge" repeated or a reflection. Fields that are given the same crop get the
    same draws, as an image and its mask need; another `stream` gets other ones.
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
            pair("size", self.size),
            pair("padding", self.padding),
            _arguments.member("padding_mode", self.padding_mode, _core.PaddingMode),
            one_number("fill", self.fill),
            native_channels(self.channels),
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
            one_number("p", self.p),
            bool(self.vertical),
            native_channels(self.channels),
            _arguments.integer("stream", self.stream, 0),
        )


@dataclass(frozen=True)
class Normalize(SharedTransform):
    """`(x - mean) / std` on the values as they are, with one figure or one for each channel.

    With `max_value=255` the figures are fractions of 255, as in torchvision after `ToTensor`.
    Floats keep their dtype, and the rest become float32. A sparse field becomes dense, and takes
    one figure for each gene. With `clip`, results are held between `-clip` and `clip`.

    A pandas Series whose index has the names of the field's genes is matched to them by name, and
    may have other genes too. All else goes by position.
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
            numbers("mean", self.mean),
            numbers("std", self.std),
            None if self.max_value is None else one_number("max_value", self.max_value),
            native_channels(self.channels),
            None if self.clip is None else one_number("clip", self.clip),
        )

    def _fitted_to(self, dataset: _core.Dataset) -> list[Transform]:
        if labels_of(self.mean) is None and labels_of(self.std) is None:
            return [self]
        genes = {field.name: field.columns for field in dataset.fields()}
        return [self._fitted_for(field, genes.get(field)) for field in self._fields()]

    def _fitted_for(self, field: str, genes: list[str] | None) -> Transform:
        mean = in_order_of(genes, self.mean, f"Normalize({field!r}): mean")
        std = in_order_of(genes, self.std, f"Normalize({field!r}): std")
        # Labels that are not the genes' still tell which std belongs to which mean.
        std = in_order_of(labels_of(mean), std, f"Normalize({field!r}): std")
        return replace(self, field=field, mean=mean, std=std)


@dataclass(frozen=True)
class ChannelsFirst(SharedTransform):
    """Make images (channels, height, width). A grey one gets one channel."""

    _: KW_ONLY
    channels: Channels = None

    def _native_for(self, field: str) -> _core.Transform:
        return _core.channels_first(field, native_channels(self.channels))


@dataclass(frozen=True)
class ChannelsLast(SharedTransform):
    """Make images (height, width, channels). A grey one gets one channel."""

    _: KW_ONLY
    channels: Channels = None

    def _native_for(self, field: str) -> _core.Transform:
        return _core.channels_last(field, native_channels(self.channels))
