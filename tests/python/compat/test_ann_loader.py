"""compat.AnnLoader against anndata's, and where that one is at fault, against the objects."""

import pickle

import anndata
import numpy as np
import pandas as pd
import pytest
import torch
from ann_support import assert_views_match, original, pair, written
from cell_support import cells, counts, dense, saved
from support import assert_same, flat
from torch.utils.data import BatchSampler, DataLoader, WeightedRandomSampler

import batchmill as bm
from batchmill.compat import AnnCollection, AnnLoader

# anndata's own loader is deprecated, and indexes a Series in a way that pandas has deprecated.
pytestmark = pytest.mark.filterwarnings(
    "ignore:.*(annbatch|treating keys as positions):FutureWarning"
)


def names(loader):
    return [list(view.obs_names) for view in loader]


def assert_loaders_match(ours, theirs):
    assert len(ours) == len(theirs)
    for found, expected in zip(ours, theirs, strict=True):
        assert_views_match(found, expected)


@pytest.mark.parametrize("source", ["memory", "backed", "paths"])
@pytest.mark.parametrize("form", ["dense", "csr"])
def test_batches_equal_anndatas(tmp_path, form, source):
    ours = AnnLoader(written(pair(form), tmp_path, source), batch_size=4)
    assert isinstance(ours, DataLoader)
    theirs = original("AnnLoader")(pair(form), batch_size=4)
    for _ in range(2):
        assert_loaders_match(ours, theirs)
    assert_views_match(ours.dataset[3:8], theirs.dataset[3:8])


@pytest.mark.parametrize(
    "options",
    [
        {"drop_last": True},
        {"batch_size": 50, "drop_last": True},
        {"use_default_converter": False},
        {"sampler": [10, 0, 3, 3, 7, 1], "shuffle": True},
        {"sampler": [10, 0, 3, 3, 7, 1], "drop_last": True},
        {"batch_size": None, "sampler": [[10, 0], [3]]},
        {"label": "batch", "keys": ["p", "q"], "index_unique": "_", "join_obs": "outer"},
        {"join_obsm": "inner"},
        {
            "convert": {
                "X": lambda x: x.toarray() + 1,
                "obs": {"kind": lambda s: s.cat.codes.values},
            }
        },
        {"convert": {"layers": lambda x: x.astype(np.int32), "obsm": {"pca": torch.tensor}}},
    ],
    ids=lambda options: "-".join(options),
)
def test_options_mean_what_they_do_in_anndata(options):
    options = {"batch_size": 4, **options}
    assert_loaders_match(AnnLoader(pair(), **options), original("AnnLoader")(pair(), **options))


@pytest.mark.parametrize("index", [None, np.s_[[9, 2, 2, 7, 0]], np.s_[1:, ["g2", "g0"]]], ids=str)
@pytest.mark.parametrize("whose", ["ours", "anndata's"])
def test_collections_and_views_are_taken_and_left_unchanged(whose, index):
    def make(kind):
        collection = kind(pair(), label="batch", convert={"obs": {"depth": np.negative}})
        return collection if index is None else collection[index]

    theirs = original("AnnCollection")
    given = make(AnnCollection if whose == "ours" else theirs)
    assert_loaders_match(AnnLoader(given, 3), original("AnnLoader")(make(theirs), batch_size=3))
    assert given.convert == {"obs": {"depth": np.negative}}
    assert not isinstance(given[:2].X, torch.Tensor)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"batch_size": 3, "num_workers": 2, "persistent_workers": True, "prefetch_factor": 4},
        {"batch_size": 3, "worker_init_fn": print, "pin_memory": True},
        {"batch_size": None},
    ],
    ids=lambda options: "-".join(options),
)
def test_single_cells_and_workers_give_every_cell_once(options):
    expected = anndata.concat(pair())
    views = list(AnnLoader(pair(), shuffle=True, **options))
    assert views[0].X.shape == (options.get("batch_size") or 1, 4)
    assert sorted(flat(view.obs_names for view in views)) == sorted(expected.obs_names)
    for view in views:
        assert_same(view.X.numpy(), expected[view.obs_names].X.toarray())
        assert_same(view.obs["depth"].numpy(), expected[view.obs_names].obs["depth"])


def test_every_kind_of_input_is_taken(tmp_path):
    first, second = pair()
    paths = written([first, second], tmp_path, "paths")
    both = [*first.obs_names, *second.obs_names]
    for given in ((first, second), {"u": first, "v": paths[1]}, tmp_path, f"{tmp_path}/*.h5ad"):
        assert names(AnnLoader(given, 20)) == [both]
    for given in (first, paths[0]):
        assert names(AnnLoader(given, 20)) == [both[:6]]
    for given in (np.eye(2), None, [1], []):
        with pytest.raises(ValueError, match="AnnData"):
            AnnLoader(given)


def test_join_vars_is_passed_on():
    first, second = pair()
    [view] = AnnLoader([first, second[:, [3, 1]]], 11, join_vars="inner")
    assert_same(view.X.numpy(), anndata.concat(pair())[:, [1, 3]].X.toarray())


def test_the_default_converter_takes_every_kind_of_number_and_nothing_else():
    adata = pair()[0]
    adata.obs["age"] = pd.array([1, None, 3, 4, 5, 6], "Int32")
    adata.obsm["frame"] = adata.obs[["depth", "only_first"]].copy()
    adata.layers["seen"] = adata.X > 0
    [view] = AnnLoader(adata, 6)
    assert_same(view.obs["age"].numpy(), [1, np.nan, 3, 4, 5, 6])
    assert_same(view.obsm["frame"].numpy(), adata.obsm["frame"].to_numpy())
    assert_same(view.layers["seen"].toarray(), adata.layers["seen"].toarray())
    for name in ("kind", "flag", "text"):
        pd.testing.assert_series_equal(view.obs[name], adata.obs[name])
    assert_same(view.to_adata().X.toarray(), adata.X.toarray())
    assert_same(view[[4, 1], 1:].X.numpy(), adata.X[[4, 1], 1:].toarray())


def test_seeds_make_it_repeatable():
    def run(seed=None, generator=None):
        np.random.seed(seed)
        generator = None if generator is None else torch.Generator().manual_seed(generator)
        loader = AnnLoader(pair(), 4, shuffle=True, generator=generator)
        return names(loader), names(loader)

    first, second = run(seed=1)
    assert first != second
    assert run(seed=1) == (first, second) != run(seed=2)
    assert run(generator=1) == run(generator=1) != run(generator=2)


def test_ranks_do_not_share_it_out(monkeypatch):
    monkeypatch.setenv("RANK", "1")
    monkeypatch.setenv("WORLD_SIZE", "2")
    assert len(flat(names(AnnLoader(pair(), 4, shuffle=True)))) == 11


def test_a_sampler_is_followed_and_read_ahead():
    def sampler():
        return WeightedRandomSampler(range(11), 30, generator=torch.Generator().manual_seed(0))

    expected = list(BatchSampler(sampler(), 4, False))
    for options in ({"batch_size": 4, "sampler": sampler()}, {"batch_sampler": expected}):
        loader = AnnLoader(pair(), **options)
        assert len(loader) == 8
        assert [view.oidx.tolist() for view in loader] == expected
    lists = iter(expected)
    next(iter(AnnLoader(pair(), batch_sampler=lists)))
    assert len(list(lists)) < 7


@pytest.mark.parametrize("how", ["in order", "shuffled", "sampled"])
def test_a_layer_on_disk_is_read_ahead_once_it_is_used(tmp_path, monkeypatch, how):
    matrix = counts(50, 6)
    adata = cells(matrix)
    adata.layers.update(used=2 * matrix, unused=matrix)
    path = saved(adata, tmp_path / "a.h5ad")
    sampler = range(49, -1, -1) if how == "sampled" else None
    loader = AnnLoader(path, 4, shuffle=how == "shuffled", sampler=sampler, drop_last=True)
    reads, read = [], bm.Dataset.__getitem__
    monkeypatch.setattr(
        bm.Dataset, "__getitem__", lambda ds, rows: reads.extend(ds.schema) or read(ds, rows)
    )
    for _ in range(2):
        rows = []
        for step, view in enumerate(loader):
            rows += view.oidx.tolist()
            assert_same(view.X.numpy(), matrix[view.oidx])
            if step >= 2:
                assert_same(view.layers["used"].numpy(), 2 * matrix[view.oidx])
        assert len(set(rows)) == len(rows) == 48
        assert how == "shuffled" or rows == list(sampler or range(50))[:48]
    assert reads == ["layers/used"]


def test_it_pickles_and_applies_a_collate_function(tmp_path):
    loader = AnnLoader(written(pair(), tmp_path, "paths"), 6, collate_fn=len)
    assert list(loader) == list(pickle.loads(pickle.dumps(loader))) == [6, 5]
    view = next(iter(AnnLoader(pair(), 6)))
    assert_same(dense(pickle.loads(pickle.dumps(view)).X), dense(view.X))
