"""`Dataset.split`."""

from __future__ import annotations

from collections.abc import Mapping
from numbers import Real
from typing import TYPE_CHECKING

from batchmill import _core
from batchmill._arguments import integer

if TYPE_CHECKING:
    from batchmill._data.dataset import Dataset


def split(
    dataset: Dataset,
    fractions: Mapping[str, float],
    seed: int,
    by: str | None,
    stratify: str | None,
) -> dict[str, Dataset]:
    if not isinstance(fractions, Mapping) or not all(
        isinstance(fraction, Real) for fraction in fractions.values()
    ):
        raise TypeError(
            f'expected fractions such as {{"train": 0.8, "val": 0.2}}, found {fractions!r}'
        )
    for name, field in (("by", by), ("stratify", stratify)):
        if not isinstance(field, str | None):
            raise TypeError(f"expected the name of a field for {name}, found {field!r}")
    parts = _core.split_rows(
        dataset._native,
        [float(fraction) for fraction in fractions.values()],
        integer("seed", seed, most=2**64 - 1) % 2**64,
        by=by,
        stratify=stratify,
    )
    return {name: dataset.take(rows) for name, rows in zip(fractions, parts, strict=True)}
