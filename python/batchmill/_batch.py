"""The dict that a loader yields."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any


class Batch(dict[str, Any]):
    """The fields of some rows.

    `rows` holds their numbers in the dataset, and `lengths[name]` the true lengths of a padded
    field. Both are NumPy arrays.
    """

    def __init__(
        self,
        fields: Mapping[str, Any] | Iterable[tuple[str, Any]] = (),
        /,
        *,
        rows: Any = None,
        lengths: Mapping[str, Any] | None = None,
    ) -> None:
        super().__init__(fields)
        self.rows: Any = getattr(fields, "rows", None) if rows is None else rows
        self.lengths: dict[str, Any] = dict(lengths or getattr(fields, "lengths", {}))

    def copy(self) -> Batch:
        return Batch(self)

    def to(self, device: Any, **options: Any) -> Batch:
        """A batch with its torch tensors on `device`."""
        moved = self.copy()
        for name, value in self.items():
            if hasattr(value, "to"):
                moved[name] = value.to(device, **options)
        return moved
