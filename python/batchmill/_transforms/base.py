"""The base of the transforms that run in C++."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np

from batchmill import _arguments, _core


@dataclass(frozen=True)
class Transform(ABC):
    """A change to one field, made on the loader's threads."""

    field: str

    def __post_init__(self) -> None:
        _arguments.text(self.field, "the name of a field")
        self._native()

    @abstractmethod
    def _native(self) -> _core.Transform: ...


def dtype_name(dtype: Any) -> str:
    """NumPy's name for a NumPy or torch dtype."""
    return np.dtype(str(dtype)[6:] if str(dtype).startswith("torch.") else dtype).name


@dataclass(frozen=True)
class Cast(Transform):
    """Change the dtype as NumPy's `astype` does. A sparse field is cast before it is densified.

    A float outside an integer type's range saturates, and NaN becomes 0.
    """

    dtype: Any

    def _native(self) -> _core.Transform:
        return _core.cast(self.field, dtype_name(self.dtype))
