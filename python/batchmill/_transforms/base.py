"""The base of the transforms that run in C++, and those that suit any data."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from batchmill import _arguments, _core
from batchmill._messages import shown


@dataclass(frozen=True)
class Transform(ABC):
    """A change to the `field` of that name, made on the loader's threads.

    The transforms of images, `Normalize` and `Patch` also take a list of fields, such as an image
    and its mask. Their `channels`, "first" or "last", says where the channels lie as the field
    reaches the transform, and is needed only where the shape does not tell.
    """

    field: str

    def __post_init__(self) -> None:
        _arguments.text(self.field, "the name of a field")
        self._natives()

    @abstractmethod
    def _native_for(self, field: str) -> _core.Transform: ...

    def _fields(self) -> Sequence[str]:
        return [self.field]

    def _fitted_to(self, dataset: _core.Dataset) -> list["Transform"]:
        """The transforms that do this one's work on that dataset."""
        return [self]

    def _natives(self) -> list[_core.Transform]:
        return [self._native_for(field) for field in self._fields()]


def dtype_name(dtype: Any) -> str:
    """NumPy's name for a NumPy or torch dtype."""
    return np.dtype(str(dtype)[6:] if str(dtype).startswith("torch.") else dtype).name


@dataclass(frozen=True)
class Cast(Transform):
    """Change the dtype as NumPy's `astype` does. A sparse field is cast before it is densified.

    A float outside an integer type's range saturates, and NaN becomes 0.
    """

    dtype: Any

    def _native_for(self, field: str) -> _core.Transform:
        return _core.cast(field, dtype_name(self.dtype))


@dataclass(frozen=True)
class Map:
    """Run a function of your own on each batch, ahead of the loop, so that it overlaps training.

        bm.Map(lambda batch: {**batch, "x": batch["x"] / 255})

    It is called on one of the loader's threads, for one batch at a time and in their order. An
    exception from it is raised in the loop in place of that batch.

    Args:
        function: Takes the batch and returns it, or another dict. The arrays are NumPy's whatever
            the loader's `to` is, and may be changed in place.
        random: Also give it a `numpy.random.Generator`, which follows from the loader's seed and
            the batch's place, and so resumes exactly.
    """

    function: Callable[..., Mapping[str, Any]]
    random: bool = False

    def __post_init__(self) -> None:
        if not callable(self.function):
            raise TypeError(f"expected a function for Map, found {shown(self.function)}")
