"""Transforms of counts."""

from dataclasses import dataclass
from numbers import Real
from typing import Literal

from batchmill import _core
from batchmill._arguments import member
from batchmill._messages import shown
from batchmill._transforms.base import Transform


@dataclass(frozen=True)
class NormalizeTotal(Transform):
    """Scale each row to sum to `total`. A row that sums to zero is left alone.

    The sum is over the selected genes, or with `over="all"` over all that the row's file has.
    `over="modality"` is the same, but keeps to the `modality` and `genome` that were opened.
    The result is float64 for float64 values, and else float32.
    """

    total: float
    over: Literal["selected", "all", "modality"] = "selected"

    def _native_for(self, field: str) -> _core.Transform:
        if isinstance(self.total, bool) or not isinstance(self.total, Real | float):
            raise TypeError(f"expected a number for total, found {shown(self.total)}")
        over = member("over", self.over, _core.TotalOver)
        return _core.normalize_total(field, float(self.total), over)


@dataclass(frozen=True)
class Log1p(Transform):
    """The natural logarithm of one plus each value: float64 for float64, and else float32."""

    def _native_for(self, field: str) -> _core.Transform:
        return _core.log_one_plus(field)
