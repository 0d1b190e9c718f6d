"""Crops of volumes and grids."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass

import numpy as np

from batchmill import _arguments, _core
from batchmill._messages import shown
from batchmill._transforms.image_arguments import Channels, native_channels
from batchmill._transforms.shared import SharedTransform


@dataclass(frozen=True)
class Patch(SharedTransform):
    """Cut `shape` out of the last axes of each row, at a uniformly drawn place or in the middle.

    An axis whose size is None or -1 stays whole. With `channels="last"`, the sizes are for the axes
    before the last. As a field's first transform, it reads only the chunks that it touches. Fields
    that are given the same patch get the same draws; another `stream` gets other ones.
    """

    shape: Sequence[int | None]
    random: bool = True
    _: KW_ONLY
    channels: Channels = None
    stream: int = 0

    def _native_for(self, field: str) -> _core.Transform:
        if not isinstance(self.shape, list | tuple | np.ndarray):
            raise TypeError(
                f"expected a size for each axis, such as (64, 64, 64), found {shown(self.shape)}"
            )
        return _core.patch(
            field,
            [-1 if size is None else _arguments.integer("shape", size) for size in self.shape],
            bool(self.random),
            native_channels(self.channels),
            _arguments.integer("stream", self.stream, 0),
        )
