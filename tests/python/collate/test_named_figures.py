"""`Normalize` with figures in a pandas Series, whose index may name the genes."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from anndata import AnnData
from support import assert_epoch_equals

import batchmill as bm

X = np.arange(12, dtype="f4").reshape(4, 3)
MEAN, STD = np.float32([1, 20, 300]), np.float32([2, 4, 8])


def cells(genes="abc", form=np.array):
    adata = AnnData(form(X))
    adata.var_names = list(genes)
    return bm.from_anndata(adata, "X")


def assert_scaled(ds, mean, std):
    loader = bm.Loader(ds, 3, transforms=[bm.Normalize("X", mean, std)])
    assert_epoch_equals(loader, {"X": (X - MEAN) / STD})


@pytest.mark.parametrize("form", [np.array, scipy.sparse.csr_matrix])
@pytest.mark.parametrize("order", ["abc", "cab", "zcyab", "abcz"])
def test_each_gene_gets_the_figures_of_its_name(form, order):
    frame = pd.DataFrame({"mean": MEAN, "std": STD}, list("abc")).reindex(list(order), fill_value=7)
    assert_scaled(cells(form=form), frame["mean"], frame["std"][::-1])
    assert_scaled(cells(form=form), frame[["mean"]], frame[["std"]].T)


def test_statistics_match_names_too():
    step = bm.Normalize("X", pd.Series(MEAN, list("abc"))[::-1], STD)
    np.testing.assert_allclose(cells().statistics("X", [step])["max"], (X[-1] - MEAN) / STD)


def test_each_of_several_fields_goes_by_its_own_genes():
    ds = bm.zip([cells(), cells("cba").rename({"X": "Y"})])
    step = bm.Normalize(["X", "Y"], pd.Series(MEAN, list("abc")), 1)
    assert_epoch_equals(bm.Loader(ds, 3, transforms=[step]), {"X": X - MEAN, "Y": X - MEAN[::-1]})


@pytest.mark.filterwarnings("ignore:.*not unique")
@pytest.mark.parametrize(
    ("genes", "index"),
    [("abc", "xyz"), ("abc", "ayc"), ("aab", "aab"), ("aab", ["a", "a-1", "b"]), ("210", range(3))],
)
def test_an_index_that_misplaces_no_gene_goes_by_position(genes, index):
    assert_scaled(cells(genes), pd.Series(MEAN, list(index)), pd.Series(STD, list(index)))


def test_without_genes_each_std_goes_with_the_mean_of_its_name():
    mean, std = pd.Series(MEAN, list("rgb")), pd.Series(STD, list("rgb"))
    assert_scaled(bm.from_arrays({"X": X}), mean, std[::-1])


@pytest.mark.filterwarnings("ignore:.*not unique")
@pytest.mark.parametrize(("genes", "index"), [("abc", "baz"), ("abc", "bab"), ("aab", "baa")])
def test_an_index_that_cannot_be_put_in_order_is_refused(genes, index):
    with pytest.raises(ValueError, match=r"mean has 'b' in the place of 'a'.*to_numpy"):
        bm.Loader(cells(genes), 2, transforms=[bm.Normalize("X", pd.Series(MEAN, list(index)), 1)])
