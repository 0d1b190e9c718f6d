"""A dataset as the data of scvi-tools' SCVI, which then trains out of core."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

try:
    import scvi
except ModuleNotFoundError as error:
    if error.name != "scvi":
        raise
    raise ModuleNotFoundError(
        "batchmill.scvi needs scvi-tools: pip install scvi-tools", name="scvi"
    ) from None

from lightning.pytorch import LightningDataModule

from batchmill._arguments import names, text
from batchmill._data.arrays import from_arrays
from batchmill._data.dataset import Dataset, require_dataset
from batchmill._frameworks.scvi_batches import Codes, ToScvi, field_for, labels_in, require_finite
from batchmill._frameworks.scvi_registry import Reference, Setup, make_registry
from batchmill._loading.loader import Loader
from batchmill._loading.shares import Shares
from batchmill._messages import shown
from batchmill._transforms.base import Cast

__all__ = ["DataModule"]

_DECIDED_HERE = ("to", "sparse", "batching", "row_field")
_FOR_TRAINING_ONLY = ("shuffle", "drop_last", "weights", "balance", "epoch_rows")


class DataModule(LightningDataModule):  # type: ignore[misc]
    """Serves cells to `scvi.model.SCVI`, in place of `setup_anndata`.

        data = DataModule(ds, batch_key="donor", validation=0.1)
        model = scvi.model.SCVI(registry=data.registry)
        model.train(datamodule=data, early_stopping=True)
        latent = model.get_latent_representation(dataloader=data.inference_dataloader())

    A key is the name of an `obs` column, or of any other field with one value a cell.

    Args:
        ds: The cells, with counts in `X`.
        batch_key: The column of the batches to correct for.
        labels_key: The column of the cell types.
        validation: The fraction of `ds` to hold out at random, or a dataset of other cells.
        layer: The layer that holds the counts, in place of `X`.
        categorical_covariate_keys: More columns of labels to correct for.
        continuous_covariate_keys: Columns of numbers to correct for.
        reference: The `registry` of a trained model. The genes must be that model's. Its labels
            keep their codes, and new ones follow them.
        **loader_options: Those of `batchmill.Loader`. The defaults are `batch_size=128`,
            `shuffle=True`, and `scvi.settings.seed` for `seed`, which also decides the split.

    Attributes:
        registry: For `SCVI(registry=)` and `SCVI.load_query_data(registry=)`.
        train_idx: The rows of `ds` to train on, if a fraction is held out, and else None.
        val_idx: The others.
    """

    def __init__(
        self,
        ds: Dataset,
        batch_key: str | None = None,
        labels_key: str | None = None,
        validation: float | Dataset | None = None,
        *,
        layer: str | None = None,
        categorical_covariate_keys: Iterable[str] | None = None,
        continuous_covariate_keys: Iterable[str] | None = None,
        reference: dict[str, Any] | None = None,
        **loader_options: Any,
    ) -> None:
        super().__init__()
        require_dataset(ds)
        for name in _DECIDED_HERE:
            if name in loader_options:
                raise TypeError(f"a DataModule takes no {name}=, as scvi-tools decides its batches")
        defaults = {"batch_size": 128, "shuffle": True, "seed": scvi.settings.seed or 0}
        self._options: dict[str, Any] = defaults | loader_options
        self._options["transforms"] = list(self._options.get("transforms", ()))
        self._ds = ds
        self._counts = "X" if layer is None else f"layers/{text(layer, 'a name for layer')}"
        self._setup = Setup(
            layer,
            _column(ds, "batch_key", batch_key),
            _column(ds, "labels_key", labels_key),
            _columns(ds, "categorical_covariate_keys", categorical_covariate_keys),
            _columns(ds, "continuous_covariate_keys", continuous_covariate_keys),
        )
        self._register([ds, validation] if isinstance(validation, Dataset) else [ds], reference)

        self.train_idx: NDArray[np.int64] | None = None
        self.val_idx: NDArray[np.int64] | None = None
        training, options = ds, dict(self._options)
        if not (validation is None or isinstance(validation, Dataset)):
            self.train_idx, self.val_idx = _split(len(ds), validation, options["seed"])
            training, validation = ds.take(self.train_idx), ds.take(self.val_idx)
            if options.get("weights") is not None:
                options["weights"] = _one_a_cell(options["weights"], len(ds))[self.train_idx]
        self._training, self._training_options = training, options
        self._whole_epochs = self._loader(training, options)
        self._cut_epochs: Loader | None = None
        self._validation = None if validation is None else self._loader(validation, self._plain())
        # scvi-tools reads these to choose the number of epochs, and to scale its losses.
        self.n_obs = len(ds)
        self.n_train = len(training)
        self.n_val = 0 if validation is None else len(validation)

    def train_dataloader(self) -> Loader:
        """Its `explain()` and `stats()` tell how the cells are read."""
        # Batch normalisation refuses a batch of one cell. Only now are the ranks known.
        options = self._training_options
        ranks = options.get("world_size") or (self.trainer.world_size if self.trainer else 1)
        ranks = 1 if options.get("shard") is False else ranks
        steps, rest = divmod(
            options.get("epoch_rows") or self.n_train, options["batch_size"] * ranks
        )
        if "drop_last" in options or not (steps and ranks <= rest < 2 * ranks):
            return self._whole_epochs
        if self._cut_epochs is None:
            self._cut_epochs = self._loader(self._training, options | {"drop_last": True})
        return self._cut_epochs

    def val_dataloader(self) -> Loader | list[Loader]:
        """The validation cells in storage order. Lightning takes an empty list for none."""
        return [] if self._validation is None else self._validation

    def inference_dataloader(self, **loader_options: Any) -> Loader:
        """All cells of `ds` in storage order, on every rank, for a model's `dataloader=`."""
        everything = {"shard": False, "rank": None, "world_size": None, "cache": False}
        return self._loader(self._ds, self._plain() | everything | loader_options)

    def _register(self, datasets: Sequence[Dataset], registry: Any) -> None:
        setup = self._setup
        reference = None if registry is None else Reference(registry, setup)
        genes = _genes(datasets[0], self._counts)
        if reference:
            _require_genes(genes, reference.genes, "the dataset", "the reference")
        for ds in datasets:
            if len(ds) == 0:
                raise ValueError("expected cells to train or validate on, found an empty dataset")
            _require_genes(_genes(ds, self._counts), genes, "the validation set", "the dataset")
            for key in setup.continuous_covariate_keys or ():
                require_finite(ds, field_for(ds, "a covariate", key))
        self._labels: dict[str, list[Any]] = {}
        for place, coded in enumerate(setup.coded_keys):
            if coded is not None:
                known = reference.labels[place] if reference else None
                self._labels[coded] = _labels(datasets, coded, known)
        self.registry = make_registry(setup, len(datasets[0]), genes, self._labels)
        if reference and setup.labels_key is None:
            reference.lend_labels(self.registry)

    def _plain(self) -> dict[str, Any]:
        return {key: value for key, value in self._options.items() if key not in _FOR_TRAINING_ONLY}

    def _loader(self, ds: Dataset, options: dict[str, Any]) -> Loader:
        def codes(key: str) -> Codes:
            return Codes(ds, field_for(ds, "a key", key), self._labels[key])

        setup = self._setup
        to_scvi = ToScvi(
            self._counts,
            None if setup.batch_key is None else codes(setup.batch_key),
            None if setup.labels_key is None else codes(setup.labels_key),
            [codes(key) for key in setup.categorical_covariate_keys or ()],
            [field_for(ds, "a key", key) for key in setup.continuous_covariate_keys or ()],
        )
        balance = options.get("balance") or []
        labels = [balance.field] if isinstance(balance, Shares) else names("balance", balance)
        wanted = [*to_scvi.fields, *labels]
        transforms = [Cast(self._counts, "float32"), *options["transforms"], to_scvi]
        own: dict[str, Any] = {"transforms": transforms, "to": "torch"}
        return Loader(ds.select(dict.fromkeys(wanted)), **(options | own))


def _column(ds: Dataset, argument: str, key: str | None) -> str | None:
    return None if key is None else field_for(ds, argument, key).removeprefix("obs/")


def _columns(ds: Dataset, argument: str, keys: Iterable[str] | None) -> list[str] | None:
    given = [] if keys is None else names(argument, keys)
    return [field_for(ds, argument, key).removeprefix("obs/") for key in given] or None


def _genes(ds: Dataset, name: str) -> list[str]:
    field = ds.schema[name]
    if field.kind not in ("dense", "sparse") or len(field.shape) != 1:
        raise ValueError(
            f"expected a matrix of cells by genes, but {name} is {field.kind} with rows of "
            f"{field.shape}"
        )
    return field.columns or list(map(str, range(field.shape[0] or 0)))


def _require_genes(found: list[str], expected: list[str], whose: str, other: str) -> None:
    if found == expected:
        return
    lacking = len(set(expected) - set(found))
    raise ValueError(
        f"{whose} must have the {len(expected):,} genes of {other}, in that order, but has "
        f"{len(found):,} and lacks {lacking:,}; open it with like= or genes="
    )


def _labels(datasets: Sequence[Dataset], key: str, known: list[Any] | None) -> list[Any]:
    """As in scvi-tools: a model's labels or else the column's categories, then the rest sorted."""
    fields = [field_for(ds, "a key", key) for ds in datasets]
    found = set().union(*map(labels_in, datasets, fields))
    if known is None:
        known = datasets[0].schema[fields[0]].categories or []
    if len({isinstance(label, str) for label in (*known, *found)}) > 1:
        raise ValueError(
            f"the labels of {fields[0]} are text in one place and numbers in another, so they "
            f"cannot be matched: {shown(sorted({*known, *found}, key=str))}"
        )
    return [*known, *sorted(found.difference(known))]


def _split(cells: int, fraction: Any, seed: int) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    if isinstance(fraction, bool) or not isinstance(fraction, Real):
        raise TypeError(f"expected a fraction or a dataset for validation, found {shown(fraction)}")
    if not 0 < float(fraction) < 1:
        raise ValueError(f"expected a fraction between 0 and 1 for validation, found {fraction}")
    shares = {"train": 1 - float(fraction), "validation": float(fraction)}
    parts = from_arrays({"row": np.arange(cells)}).split(shares, seed)
    train, validation = (part[:]["row"] for part in parts.values())
    if not (len(train) and len(validation)):
        raise ValueError(f"validation={fraction} leaves one side of {cells:,} cells empty")
    return train, validation


def _one_a_cell(weights: Any, cells: int) -> NDArray[Any]:
    array = np.asarray(weights)
    if array.shape != (cells,):
        raise ValueError(f"expected a weight for each of {cells:,} cells, found {array.shape}")
    return array
