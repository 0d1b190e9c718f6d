"""batchmill.scvi against scvi-tools' own handling of the same cells in memory."""

import pickle

import numpy as np
import pandas as pd
import pytest
import scvi
import torch
from cell_support import cells, read_quietly, saved
from scvi.model import SCVI
from support import assert_same, epoch_rows, flat, run_python

import batchmill as bm
from batchmill.scvi import DataModule

pytestmark = pytest.mark.filterwarnings("ignore:::lightning")

KEYS = {
    "batch_key": "donor",
    "labels_key": "kind",
    "categorical_covariate_keys": ["lane", "site"],
    "continuous_covariate_keys": ["age", "mito"],
}
SMALL = {"n_hidden": 16, "n_latent": 3}
QUIET = {"accelerator": "cpu", "enable_progress_bar": False}


@pytest.fixture(autouse=True)
def seeded(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(scvi.settings, "_seed", None)
    torch.manual_seed(0)


def study(rows=120, donors=("z", "x", "y"), seed=0, form="csr"):
    """Categories are out of alphabetical order, and `lane` and `site` are plain columns."""
    rates = np.random.default_rng(0).lognormal(0.5, 1, (2, 12))
    rng, kinds = np.random.default_rng(seed), np.arange(rows) * 2 // rows
    adata = cells(
        rng.poisson(rates[kinds]).astype(np.int32) + np.eye(12, dtype=np.int32)[0],
        form=form,
        donor=pd.Categorical(np.resize(donors, rows), donors),
        kind=pd.Categorical.from_codes(kinds, ["T", "B", "unused"]),
        lane=np.resize([7, 3], rows),
        site=np.resize(["north", "east", "east", "west"], rows).astype(object),
        age=rng.integers(0, 3, rows),
        mito=rng.random(rows),
    )
    adata.layers["counts"] = adata.X * 2
    return adata


def opened(adata, name="cells.h5ad"):
    return bm.open(saved(adata, name), ["X", "layers", "obs"])


def trained(data, epochs=1, model=None, **options):
    model = model or SCVI(registry=data.registry, **SMALL)
    model.train(epochs, datamodule=data, **QUIET, **options)
    return model


def latent(model, data):
    return model.get_latent_representation(dataloader=data.inference_dataloader())


def plain(value):
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items() if key != "_scvi_uuid"}
    return value.tolist() if isinstance(value, np.ndarray) else value


@pytest.mark.parametrize("keys", [{}, KEYS, {"layer": "counts", "batch_key": "lane"}])
@pytest.mark.parametrize("form", ["csr", "dense"])
def test_the_registry_and_batches_are_those_of_setup_anndata(keys, form):
    adata = study(form=form)
    data = DataModule(opened(adata), batch_size=50, **keys)
    SCVI.setup_anndata(adata, **keys)
    model = SCVI(adata, **SMALL)
    assert plain(data.registry) == plain(model.registry)
    theirs = scvi.dataloaders.AnnDataLoader(model.adata_manager, batch_size=50)
    for found, expected in zip(data.inference_dataloader(), theirs, strict=True):
        assert set(found) == set(expected)
        assert found["X"].dtype == torch.float32
        for name in ("batch", "labels"):
            assert (found[name].dtype, found[name].shape) == (torch.int64, (len(found.rows), 1))
        for name, values in expected.items():
            assert_same(found[name].to(values.dtype).numpy(), values.numpy())


def test_a_key_may_be_a_whole_field_name_or_a_field_outside_obs():
    paths = [saved(study(20, seed=seed), f"{seed}.h5ad") for seed in range(2)]
    data = DataModule(bm.open(paths, source_field="file"), "file", "obs/kind")
    (batch,) = data.inference_dataloader()
    assert batch["batch"].ravel().tolist() == [0] * 20 + [1] * 20
    assert batch["labels"].ravel().tolist() == ([0] * 10 + [1] * 10) * 2


def test_a_fraction_is_held_out_and_each_epoch_has_the_rest_once_in_a_new_order():
    adata = study()
    data = DataModule(opened(adata), "donor", validation=0.25, batch_size=16)
    assert (data.n_obs, data.n_train, data.n_val) == (120, 90, 30)
    assert sorted([*data.train_idx, *data.val_idx]) == list(range(120))
    for loader, rows in (
        (data.train_dataloader(), data.train_idx),
        (data.val_dataloader(), data.val_idx),
    ):
        for batch in loader:
            own = adata[rows[batch.rows]]
            assert_same(batch["X"].numpy(), own.X.toarray().astype("f4"))
            assert batch["batch"].ravel().tolist() == own.obs["donor"].cat.codes.tolist()
    first, second = (flat(epoch_rows(data.train_dataloader())) for _ in range(2))
    assert first != second
    assert sorted(first) == sorted(second) == list(range(90))
    assert flat(epoch_rows(data.val_dataloader())) == list(range(30))


def test_the_seed_of_scvi_tools_is_the_default(monkeypatch):
    ds = opened(study())
    held = [DataModule(ds, validation=0.5, seed=seed).val_idx.tolist() for seed in (0, 5)]
    monkeypatch.setattr(scvi.settings, "_seed", 5)
    assert held[0] != held[1] == DataModule(ds, validation=0.5).val_idx.tolist()


def test_a_model_learns_and_is_validated_as_scvi_tools_would_validate_it():
    adata = study()
    data = DataModule(opened(adata), validation=0.25, batch_size=16, **KEYS)
    model = trained(data, 6, check_val_every_n_epoch=1, plan_kwargs={"lr": 0.02})
    losses = model.history["elbo_validation"].to_numpy(float).ravel()
    assert len(losses) == 6
    assert losses[-1] < 0.9 * losses[0]
    assert data.train_dataloader().stats()["rows"] == 6 * 90
    assert_same(model.validation_indices, data.val_idx)

    found = model.get_elbo(dataloader=data.val_dataloader())
    expected = model.get_elbo(adata, data.val_idx, batch_size=16)
    assert float(found) == pytest.approx(float(expected), rel=0.02)
    assert -losses[-1] == pytest.approx(float(expected), rel=0.02)


def test_a_saved_model_gives_the_same_latent_rows_in_storage_order_from_files_or_memory():
    adata = study()
    data = DataModule(opened(adata), validation=0.2, batch_size=32, balance="obs/kind", **KEYS)
    model = trained(data, model=SCVI(registry=data.registry, encode_covariates=True, **SMALL))
    found = latent(model, data)
    assert found.shape == (120, 3)
    model.save("model")
    assert_same(latent(SCVI.load("model", adata=False), data), found)
    in_memory = SCVI.load("model", adata)
    np.testing.assert_allclose(in_memory.get_latent_representation(), found, atol=1e-5)


def test_the_training_cells_can_be_a_mixture():
    adata = study()
    first, *others = adata.obs["kind"].unique()
    shares = bm.Shares("obs/kind", {first: 1} | dict.fromkeys(others, 0))
    loader = DataModule(opened(adata), balance=shares, batch_size=32).train_dataloader()
    rows = np.concatenate(loader._native.preview(99))
    assert set(adata.obs["kind"].iloc[rows]) == {first}


def test_early_stopping_and_checkpoints_work(tmp_path):
    data = DataModule(opened(study()), "donor", validation=0.25)
    keeper = scvi.train.SaveCheckpoint(str(tmp_path / "kept"), monitor="elbo_validation")
    stopping = {"early_stopping_patience": 1, "early_stopping_min_delta": 1e6}
    model = trained(data, 10, early_stopping=True, callbacks=[keeper], **stopping)
    assert len(model.history["elbo_train"]) == 2
    assert latent(SCVI.load(keeper.best_model_path, adata=False), data).shape == (120, 3)


def test_a_validation_set_is_coded_by_label_and_not_by_its_own_codes():
    other = opened(study(12, donors=("y", "new", "z")), "other.h5ad")
    data = DataModule(opened(study()), "donor", validation=other)
    mapping = data.registry["field_registries"]["batch"]["state_registry"]["categorical_mapping"]
    assert list(mapping) == ["z", "x", "y", "new"]
    (batch,) = data.val_dataloader()
    assert batch["batch"].ravel().tolist() == [2, 3, 0] * 4
    assert len(trained(data, check_val_every_n_epoch=1).history["elbo_validation"]) == 1


def test_a_query_keeps_the_codes_of_the_reference_and_is_mapped_as_it_is_in_memory():
    data = DataModule(opened(study()), **KEYS)
    frozen = {"encode_covariates": True, "use_layer_norm": "both", "use_batch_norm": "none"}
    model = trained(data, model=SCVI(registry=data.registry, **frozen, **SMALL))
    adata = study(30, donors=("y", "b", "a"), seed=1)
    unlabelled = {**KEYS, "labels_key": None}
    query = DataModule(opened(adata, "query.h5ad"), reference=model.registry, **unlabelled)
    (batch,) = query.inference_dataloader()
    assert batch["batch"].ravel().tolist() == [2, 4, 3] * 10

    torch.manual_seed(1)
    mapped = SCVI.load_query_data(reference_model=model, registry=query.registry)
    torch.manual_seed(1)
    theirs = SCVI.load_query_data(adata, model)
    assert (mapped.module.n_batch, mapped.module.n_labels) == (5, 3)
    for name in ("batch", "labels", "extra_categorical_covs"):
        found, expected = (one.registry["field_registries"][name] for one in (query, theirs))
        assert plain(found) == plain(expected)

    mapped.registry_ = query.registry
    mapped.is_trained = theirs.is_trained = True
    before = latent(mapped, query)
    np.testing.assert_allclose(before, theirs.get_latent_representation(), atol=1e-5)
    after = latent(trained(query, 2, mapped, plan_kwargs={"weight_decay": 0.0}), query)
    assert (after != before).any(axis=1).all()
    mapped.save("mapped")
    assert_same(latent(SCVI.load("mapped", adata=False), query), after)


@pytest.mark.parametrize("name", ["categorical_covariate_keys", "continuous_covariate_keys"])
def test_a_query_cannot_swap_the_covariates_of_the_reference(name):
    ds = opened(study())
    with pytest.raises(ValueError, match=f"give {name} in the reference's order"):
        DataModule(ds, reference=DataModule(ds, **KEYS).registry, **KEYS | {name: KEYS[name][::-1]})


def test_a_last_batch_of_one_cell_is_left_out_of_training_only():
    data = DataModule(opened(study(33)), batch_size=16)
    assert latent(trained(data), data).shape == (33, 3)
    assert data.train_dataloader().stats()["rows_dropped"] == 1


@pytest.mark.parametrize("rows", range(24, 36))
def test_no_rank_trains_on_a_batch_of_one_cell_and_each_infers_all(rows):
    ds, sizes = bm.from_arrays({"X": np.ones((rows, 2))}), []
    for rank in range(3):
        data = DataModule(ds, batch_size=4, rank=rank, world_size=3)
        sizes += map(len, epoch_rows(data.train_dataloader()))
        assert flat(epoch_rows(data.inference_dataloader())) == list(range(rows))
    assert min(sizes) > 1
    assert sum(sizes) == (24 if 27 <= rows < 30 else rows)


def test_weights_follow_their_cells_through_the_split_and_apply_to_training_only():
    weights = np.arange(120) >= 60
    data = DataModule(opened(study()), labels_key="kind", validation=0.5, weights=weights)
    assert {
        code for batch in data.train_dataloader() for code in batch["labels"][:, 0].tolist()
    } == {1}
    assert flat(epoch_rows(data.val_dataloader())) == list(range(60))


def test_a_pickled_data_module_serves_the_same_batches():
    data = DataModule(opened(study()), validation=0.2, **KEYS)
    found, expected = (
        next(iter(d.train_dataloader())) for d in (pickle.loads(pickle.dumps(data)), data)
    )
    assert all(torch.equal(found[name], expected[name]) for name in expected)


def test_values_that_are_not_counts_give_a_warning():
    data = DataModule(opened(study()), transforms=[bm.Log1p("X")])
    with pytest.warns(UserWarning, match="X holds values that are not counts"):
        next(iter(data.train_dataloader()))


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"batch_key": "doner"}, KeyError, "obs/donor"),
        ({"batch_key": ["donor"]}, TypeError, "name of a column for batch_key"),
        ({"batch_key": "X"}, ValueError, "one value a cell for batch_key"),
        ({"batch_key": "gaps"}, ValueError, "obs/gaps is missing in 2 of 120 cells"),
        ({"labels_key": "holes"}, ValueError, "obs/holes is missing in 3 of 120 cells"),
        ({"continuous_covariate_keys": ["holes"]}, ValueError, "missing in 3 of 120"),
        ({"continuous_covariate_keys": ["donor"]}, TypeError, "expected numbers"),
        ({"layer": "raw"}, KeyError, "layers/raw"),
        ({"validation": 1}, ValueError, "between 0 and 1"),
        ({"validation": 1e-4}, ValueError, "empty"),
        ({"validation": "a.h5ad"}, TypeError, "a fraction or a dataset"),
        ({"validation": 0.5, "weights": [1, 2]}, ValueError, "each of 120 cells"),
        ({"reference": "model"}, TypeError, "a model's registry"),
        ({"sparse": "csr"}, TypeError, "no sparse="),
        ({"batch_size": 0}, ValueError, "batch_size"),
        ({"num_workers": 2}, TypeError, "num_workers"),
    ],
)
def test_bad_arguments_are_refused_before_training(options, error, message):
    adata = study()
    adata.obs["gaps"] = pd.Categorical([None] * 2 + ["a"] * 118)
    adata.obs["holes"] = [np.nan] * 3 + [1.0] * 117
    with pytest.raises(error, match=message):
        DataModule(opened(adata), **options)


def test_cells_that_do_not_fit_the_model_are_refused():
    ds = opened(study())
    registry = DataModule(ds, "donor").registry
    backwards = opened(study()[:, ::-1].copy(), "backwards.h5ad")
    with pytest.raises(ValueError, match=r"12 genes of the reference, in that order.*like="):
        DataModule(backwards, "donor", reference=registry)
    with pytest.raises(ValueError, match="the validation set must have the 12 genes"):
        DataModule(ds, validation=backwards)
    with pytest.raises(ValueError, match="set up with batch_key='donor'"):
        DataModule(ds, reference=registry)
    with pytest.raises(ValueError, match="text in one place and numbers in another"):
        DataModule(ds, "lane", reference=registry)
    with pytest.raises(ValueError, match="empty dataset"):
        DataModule(ds.take([]))


def test_real_cells_have_the_latent_rows_that_they_have_in_memory(corpus):
    path = corpus / "singlecell/scvi_pbmc_5k_protein.h5ad"
    data = DataModule(bm.open(path), batch_size=512)
    model = trained(data)
    expected = model.get_latent_representation(read_quietly(path))
    np.testing.assert_allclose(latent(model, data), expected, atol=1e-4)


def test_without_scvi_tools_the_error_names_the_package():
    program = """
import sys
sys.modules["scvi"] = None
try:
    import batchmill.scvi
except ModuleNotFoundError as error:
    print(error)
"""
    assert run_python(program).stdout.endswith("pip install scvi-tools\n")
