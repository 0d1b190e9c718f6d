"""`Dataset.split`."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from batchmill._dataset import Dataset


def split(
    dataset: Dataset,
    fractions: Mapping[str, float],
    seed: int,
    by: str | None,
    stratify: str | None,
) -> dict[str, Dataset]:
    raise NotImplementedError
