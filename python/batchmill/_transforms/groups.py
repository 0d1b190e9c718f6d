"""Batches of rows that belong together, each with a control."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from batchmill import _core
from batchmill._arguments import integer, member, names, text
from batchmill._loading.options import Batching
from batchmill._messages import shown


def _labels(field: str, given: Any) -> list[Any]:
    is_one = isinstance(given, str | bytes) or not isinstance(given, Iterable)
    items = [given] if is_one else given
    labels = [item.item() if isinstance(item, np.generic) else item for item in items]
    if not all(isinstance(label, str | int | float) for label in labels):
        raise TypeError(
            f"expected a label or a list of labels for the control of {field!r}, "
            f"found {shown(given)}"
        )
    return labels


@dataclass(frozen=True)
class Groups(Batching):
    """Batches of `groups` runs of `size` rows; the rows of a run share their values of `by`.

    Args:
        by: One field or several. A missing value counts as a value.
        size: The rows in a run.
        groups: The runs in a batch.
        short: A group's last run is filled with other rows of the group ("repeat"), left out
            ("drop") or shorter ("keep"). `batch.lengths["groups"]` has each run's length.
        control: For one field or more, the label or labels that make a row a control. Controls are
            not served themselves: each served row comes with a random one, as "control/<field>".
        match: The fields on which a row's control agrees with it.
    """

    by: str | Iterable[str]
    size: int
    groups: int = 1
    short: str = "repeat"
    control: Mapping[str, Any] | None = None
    match: str | Iterable[str] = ()

    def __post_init__(self) -> None:
        # They are read again for each epoch and worker, which an iterator would not survive.
        object.__setattr__(self, "by", tuple(names("by", self.by)))
        object.__setattr__(self, "match", tuple(names("match", self.match)))
        if self.control is not None:
            if not isinstance(self.control, Mapping):
                raise TypeError(
                    f'expected a dict such as {{"obs/drug": "DMSO"}} for control, '
                    f"found {shown(self.control)}"
                )
            control = {
                text(field, "the name of a field in control"): _labels(field, given)
                for field, given in self.control.items()
            }
            object.__setattr__(self, "control", control)
        self._native().check()

    def _native(self) -> _core.Groups:
        native = _core.Groups()
        native.by = list(self.by)
        native.size = integer("size", self.size)
        native.groups = integer("groups", self.groups)
        native.short_run = member("short", self.short, _core.ShortRun)
        native.control = dict(self.control or {})
        native.match = list(self.match)
        return native

    def _configure(self, options: _core.LoaderOptions) -> None:
        self._native().configure(options)
