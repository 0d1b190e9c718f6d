"""The registry in which scvi-tools records a model's genes, columns and labels."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import anndata
import numpy as np
import pandas as pd
from scvi.data import AnnDataManager, fields

from batchmill._messages import shown

# scvi-tools warns of a label that fewer cells have.
_STAND_IN_CELLS = 3


@dataclass
class Setup:
    """The arguments of `SCVI.setup_anndata`."""

    layer: str | None
    batch_key: str | None
    labels_key: str | None
    categorical_covariate_keys: list[str] | None
    continuous_covariate_keys: list[str] | None
    size_factor_key: None = None

    @property
    def coded_keys(self) -> list[str | None]:
        return [self.batch_key, self.labels_key, *(self.categorical_covariate_keys or ())]


def make_registry(
    setup: Setup, cells: int, genes: Sequence[str], labels: Mapping[str, Sequence[Any]]
) -> dict[str, Any]:
    """What `setup_anndata` would record for these cells in memory. `labels` goes by column.

    scvi-tools writes it, for a stand-in of a few cells, so its layout is that of the installed
    version. It names `setup_anndata` as its origin, where scvi-tools' own data modules name
    `setup_datamodule`: a model of that kind cannot be checkpointed, loses its extra arguments when
    it is loaded, and takes neither an AnnData object nor a query with new batches.
    """
    obs = pd.DataFrame(index=list(map(str, range(_STAND_IN_CELLS))))
    for key, names in labels.items():
        obs[key] = pd.Categorical.from_codes([0] * _STAND_IN_CELLS, names)
    for key in setup.continuous_covariate_keys or ():
        obs[key] = 0.0
    counts = np.ones((_STAND_IN_CELLS, len(genes)), np.float32)
    layers = {} if setup.layer is None else {setup.layer: counts}
    stand_in = anndata.AnnData(counts, obs, layers=layers)
    stand_in.var_names = pd.Index(genes, dtype=object)

    origin = {"model_name": "SCVI", "setup_method_name": "setup_anndata"}
    manager = AnnDataManager(
        [
            fields.LayerField("X", setup.layer),
            fields.CategoricalObsField("batch", setup.batch_key),
            fields.CategoricalObsField("labels", setup.labels_key),
            fields.NumericalObsField("size_factor", None, required=False),
            fields.CategoricalJointObsField(
                "extra_categorical_covs", setup.categorical_covariate_keys
            ),
            fields.NumericalJointObsField("extra_continuous_covs", setup.continuous_covariate_keys),
        ],
        {**origin, "setup_args": asdict(setup)},
    )
    manager.register_fields(stand_in)
    registry: dict[str, Any] = manager.registry
    matrix = registry["field_registries"]["X"]
    matrix["state_registry"]["n_obs"] = matrix["summary_stats"]["n_cells"] = cells
    return registry


class Reference:
    """The registry of a model that other cells are to be given to."""

    def __init__(self, registry: Any, setup: Setup) -> None:
        if not isinstance(registry, Mapping) or "field_registries" not in registry:
            raise TypeError(f"expected a model's registry for reference, found {shown(registry)}")
        self._entries = registry["field_registries"]
        for name, own in asdict(setup).items():
            theirs = registry["setup_args"].get(name)
            # Columns may have other names here, and a query need not be labelled.
            is_free = name == "layer" or (name == "labels_key" and own is None)
            if not is_free and _count(own) != _count(theirs):
                raise ValueError(
                    f"the reference was set up with {name}={shown(theirs)}, which "
                    f"{name}={shown(own)} does not match"
                )
            if isinstance(own, list) and any(
                a != b and a in theirs for a, b in zip(own, theirs, strict=True)
            ):
                raise ValueError(
                    f"covariates go by their place, so give {name} in the reference's order, "
                    f"{shown(theirs)}; found {shown(own)}"
                )

    @property
    def genes(self) -> list[str]:
        return list(self._state("X")["column_names"])

    @property
    def labels(self) -> list[list[Any]]:
        """Those of each column, in the order of `Setup.coded_keys`."""
        covariates = self._state("extra_categorical_covs")
        lists = [self._state(name)["categorical_mapping"] for name in ("batch", "labels")]
        lists += [covariates["mappings"][key] for key in covariates.get("field_keys", ())]
        return [np.asarray(labels).tolist() for labels in lists]

    def lend_labels(self, registry: dict[str, Any]) -> None:
        """The model keeps its number of cell types, though these cells have none."""
        registry["field_registries"]["labels"] = self._entries["labels"]

    def _state(self, name: str) -> Any:
        return self._entries[name]["state_registry"]


def _count(keys: Any) -> int:
    return 1 if isinstance(keys, str) else len(keys or ())
