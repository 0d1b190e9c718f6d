"""A loader's batches under the names, shapes and codes that scvi-tools' modules take."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from batchmill._data.dataset import Dataset
from batchmill._loading.batch import Batch
from batchmill._loading.loader import Loader
from batchmill._messages import shown, warn


def field_for(ds: Dataset, argument: str, key: Any) -> str:
    """scvi-tools names an `obs` column without its group. Any other field goes by its own name."""
    if not isinstance(key, str):
        raise TypeError(f"expected the name of a column for {argument}, found {shown(key)}")
    is_own = key.startswith("obs/") or (key in ds.schema and f"obs/{key}" not in ds.schema)
    field = ds.schema[key if is_own else f"obs/{key}"]
    if field.shape:
        raise ValueError(
            f"expected one value a cell for {argument}, but {field.name} has rows of {field.shape}"
        )
    return field.name


def _pieces(ds: Dataset, field: str) -> Any:
    loader = Loader(ds.select(field), 1 << 16, cache=False, shard=False)
    return (batch[field] for batch in loader)


def _require_all(field: str, missing: int, ds: Dataset) -> None:
    if missing:
        raise ValueError(
            f"{field} is missing in {missing:,} of {len(ds):,} cells, and scvi-tools needs it in "
            "all; leave those out with take()"
        )


def require_finite(ds: Dataset, field: str) -> None:
    if ds.schema[field].kind == "string" or ds.schema[field].categories is not None:
        raise TypeError(f"expected numbers in the continuous covariate {field}, found labels")
    _require_all(field, sum(int((~np.isfinite(part)).sum()) for part in _pieces(ds, field)), ds)


def labels_in(ds: Dataset, field: str) -> set[Any]:
    """The labels that some cell has. Every cell must have one."""
    categories = ds.schema[field].categories
    found: set[Any] = set()
    missing = 0
    for part in _pieces(ds, field):
        if isinstance(part, list):
            missing += part.count(None)
            found.update(part)
        else:
            missing += int((np.isnan(part) if categories is None else part < 0).sum())
            found.update(np.unique(part).tolist())
    _require_all(field, missing, ds)
    return found if categories is None else {categories[code] for code in found}


class Codes:
    """Gives each cell its label's place in the model's list, whatever code its dataset has."""

    def __init__(self, ds: Dataset, field: str, labels: Sequence[Any]) -> None:
        self.field = field
        self._places = {label: place for place, label in enumerate(labels)}
        own = ds.schema[field].categories
        # A category that the model lacks is one that no cell has.
        self._by_code = torch.tensor([self._places.get(one, -1) for one in own]) if own else None

    def __call__(self, batch: Batch, device: Any) -> torch.Tensor:
        values = batch[self.field]
        if self._by_code is not None:
            # The codes are on the device already, and reading them back would wait for it.
            return self._by_code.to(device, non_blocking=True)[values.long()][:, None]
        keys = values if isinstance(values, list) else values.tolist()
        return torch.tensor([self._places[key] for key in keys], device=device)[:, None]


@dataclass
class ToScvi:
    """The last of a loader's transforms."""

    counts: str
    batch: Codes | None
    labels: Codes | None
    categorical: list[Codes]
    continuous: list[str]
    _has_checked: bool = False

    @property
    def fields(self) -> list[str]:
        coded = [self.batch, self.labels, *self.categorical]
        return [self.counts, *(codes.field for codes in coded if codes), *self.continuous]

    def __call__(self, batch: Batch) -> Batch:
        x = batch[self.counts]
        if not self._has_checked:
            self._has_checked = True
            self._check_counts(x)
        tensors = {"X": x}
        for name, codes in (("batch", self.batch), ("labels", self.labels)):
            tensors[name] = (
                codes(batch, x.device) if codes else x.new_zeros((len(x), 1), dtype=torch.int64)
            )
        if self.categorical:
            columns = [codes(batch, x.device) for codes in self.categorical]
            tensors["extra_categorical_covs"] = torch.cat(columns, 1)
        if self.continuous:
            columns = [batch[field].float() for field in self.continuous]
            tensors["extra_continuous_covs"] = torch.stack(columns, 1)
        return Batch(tensors, rows=batch.rows)

    def _check_counts(self, x: torch.Tensor) -> None:
        if not bool(((x >= 0) & (x == x.round())).all()):
            warn(
                f"{self.counts} holds values that are not counts, which scVI expects unless its "
                "gene_likelihood is 'normal'; the counts may be in a layer, or in raw/X"
            )
