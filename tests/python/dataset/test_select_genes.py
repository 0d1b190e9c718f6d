"""`select_genes`, against NumPy's indexing."""

import pickle

import numpy as np
import pandas as pd
import pytest
from cell_support import FORMS, cells, counts, saved
from support import assert_same, epoch_rows, flat

import batchmill as bm

X = counts(60, 8)
PICKED, PLACES = ["g6", "g1", "g3"], [6, 1, 3]


@pytest.fixture
def path(tmp_path):
    return saved(cells(X), tmp_path / "a.h5ad")


def assert_epoch(ds, expected, **options):
    batches = list(bm.Loader(ds, 16, shuffle=True, **options))
    assert sorted(flat(epoch_rows(batches))) == list(range(len(expected)))
    for batch in batches:
        np.testing.assert_allclose(batch["X"], expected[batch.rows], rtol=1e-6)


@pytest.mark.parametrize("form", FORMS)
def test_every_matrix_with_the_genes_is_cut(tmp_path, form):
    adata = cells(X, form=form)
    adata.layers["twice"] = FORMS[form](2 * X)
    adata.raw = cells(np.hstack([X[:, ::-1], X[:, :1]]), [f"g{i}" for i in [*range(7, -1, -1), 9]])
    adata.obsm["same_width"] = X
    ds = bm.open(saved(adata, tmp_path / "a.h5ad"), ["X", "layers", "raw", "obsm"])
    for choice, places in [(PICKED, PLACES), (np.isin(range(8), PLACES), sorted(PLACES))]:
        view = ds.select_genes(choice)
        for name, factor in {"X": 1, "layers/twice": 2, "raw/X": 1}.items():
            assert view.schema[name].columns == [f"g{i}" for i in places]
            assert_same(view[:][name], factor * X[:, places])
        assert_same(view[:]["obsm/same_width"], X)


def test_it_composes_with_other_views_and_pickles(path):
    view = bm.open(path).take(np.arange(59, 9, -1)).select_genes(["g0", *PICKED])
    view = view.select_genes(iter(PICKED))
    both = pickle.loads(pickle.dumps(bm.concat([view, bm.open(path, genes=PICKED)])))
    expected = np.vstack([X[:9:-1], X])[:, PLACES]
    assert_epoch(both, expected, cache=False)
    assert_same(view[:]["X"], expected[:50])


def test_the_other_genes_still_count_in_a_total_over_all(path):
    totals = np.maximum(X.sum(1, keepdims=True), 1)
    view = bm.open(path).select_genes(PICKED)
    assert_epoch(view, (X / totals)[:, PLACES], transforms=[bm.NormalizeTotal("X", 1, over="all")])


def test_a_gene_mask_is_cut_and_stays_dense(path, tmp_path):
    other = saved(cells(counts(5, 2), ["g3", "new"]), tmp_path / "b.h5ad")
    view = bm.open([path, other], genes="outer", gene_mask=True).select_genes(["new", "g3", "g0"])
    assert view.schema["X_measured"].kind == "dense"
    assert view[[0, 60]]["X_measured"].tolist() == [[False, True, True], [True, True, False]]


def test_selections_share_no_entry_of_a_disk_cache_and_no_state(path, tmp_path):
    ds = bm.open(path)
    for _ in range(2):
        for places in ([0, 1], [1, 0], [2, 3]):
            view = ds.take(slice(5, 50)).select_genes([f"g{i}" for i in places])
            assert_epoch(view, X[5:50, places], cache=bm.DiskCache(tmp_path / "cache"))
    state = bm.Loader(ds.select_genes(["g0", "g1"]), 8).state_dict()
    bm.Loader(bm.open(path, genes=["g0", "g1"]), 8).load_state_dict(state)
    with pytest.raises(ValueError, match="columns"):
        bm.Loader(ds.select_genes(["g1", "g0"]), 8).load_state_dict(state)


def test_only_a_mask_tells_apart_genes_of_one_name(tmp_path):
    ds = bm.open(saved(cells(X[:, :3], "aba"), tmp_path / "a.h5ad"))
    assert_same(ds.select_genes([False, True, True])[:]["X"], X[:, 1:3])
    with pytest.raises(ValueError, match="several genes are named 'a'"):
        ds.select_genes(["a"])


def test_a_mask_cuts_a_matrix_that_has_no_names():
    ds = bm.from_arrays({"X": X, "other": X})
    view = ds.select_genes(np.arange(8) < 2)
    assert_same(view[:]["X"], X[:, :2])
    assert_same(view[:]["other"], X)


def test_a_matrix_with_only_some_of_the_genes_stays_whole_with_a_warning(path):
    few = bm.open(path, genes=["g1", "g2"]).rename({"X": "few"})
    with pytest.warns(UserWarning, match="few lacks 2"):
        view = bm.zip([bm.open(path), few]).select_genes(PICKED)
    assert (view.schema["X"].shape, view.schema["few"].shape) == ((3,), (2,))


@pytest.mark.parametrize(
    ("choice", "error", "message"),
    [
        (["g1", "nope"], KeyError, "X lacks 1 of the 2 genes: nope"),
        (["g1", "g1"], ValueError, "'g1' is listed more than once"),
        ([], ValueError, "at least one gene"),
        ([True, False], IndexError, "2 entries, but 'X' has 8 genes"),
        ([False] * 8, ValueError, "selects no gene"),
        ([1, 2], TypeError, "names of genes or a mask"),
        (np.ones((8, 1), bool), TypeError, "names of genes or a mask"),
        (pd.Series(True, [f"g{7 - i}" for i in range(8)]), ValueError, "index of the mask"),
    ],
)
def test_a_bad_choice_is_refused(path, choice, error, message):
    with pytest.raises(error, match=message):
        bm.open(path).select_genes(choice)
