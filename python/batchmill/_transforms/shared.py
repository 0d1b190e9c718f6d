"""The base of the transforms that take a list of fields."""

from collections.abc import Sequence
from dataclasses import dataclass

from batchmill import _arguments
from batchmill._messages import shown
from batchmill._transforms.base import Transform


@dataclass(frozen=True)
class SharedTransform(Transform):
    """A change to one field or to several, such as an image and its mask, which share its draws."""

    field: str | Sequence[str]  # type: ignore[assignment]

    def __post_init__(self) -> None:
        several = isinstance(self.field, list | tuple)
        given = self.field if several else [self.field]
        fields = [_arguments.text(name, "the name of a field") for name in given]
        if not fields or len(set(fields)) < len(fields):
            raise ValueError(f"expected the names of different fields, found {shown(self.field)}")
        if several:
            object.__setattr__(self, "field", tuple(fields))
        self._natives()

    def _fields(self) -> Sequence[str]:
        return [self.field] if isinstance(self.field, str) else self.field
