"""A mixture of a dataset's parts, at given shares."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from batchmill import _core
from batchmill._arguments import member, number, text
from batchmill._messages import shown


def _label(given: Any) -> str | int | float:
    label = given.item() if isinstance(given, np.generic) else given
    if isinstance(label, os.PathLike):
        label = os.fspath(label)
    if not isinstance(label, str | int | float):
        raise TypeError(f"expected text or a number as a label in Shares, found {shown(given)}")
    return label


@dataclass(frozen=True)
class Shares:
    """A mixture for `balance`: each label of `field` gets its share of every epoch.

    An epoch has as many rows or tokens as the dataset. A label's rows are all served before any of
    them comes again, across epochs too.

    Args:
        field: A field of labels, such as the `source_field` of `open`.
        shares: A share for each label. Only their ratios count. A label that has 0, or is left
            out, is never served.
        unit: Whether the shares are of "rows" or of "tokens".
    """

    field: str
    shares: Mapping[Any, float]
    unit: str = "rows"

    def __post_init__(self) -> None:
        # A pandas Series has items too.
        if not hasattr(self.shares, "items"):
            raise TypeError(
                f'expected a dict such as {{"web": 0.7, "code": 0.3}} for shares, '
                f"found {shown(self.shares)}"
            )
        shares = {
            _label(label): float(number(f"the share of {shown(label)}", share))
            for label, share in self.shares.items()
        }
        object.__setattr__(self, "shares", shares)
        self._native().check()

    def _native(self) -> _core.Shares:
        native = _core.Shares()
        native.field = text(self.field, "the name of a field")
        native.shares = dict(self.shares)
        native.unit = member("unit", self.unit, _core.ShareUnit)
        return native
