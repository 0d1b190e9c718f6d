"""`Normalize` on sparse fields, and its `clip`."""

import warnings

import numpy as np
import pytest
import scipy.sparse
from cell_support import cells, counts, saved
from support import assert_epoch_equals

import batchmill as bm

pytestmark = pytest.mark.usefixtures("warnings_are_errors")


@pytest.mark.parametrize("form", ["csr", "csc", "dense"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.uint8, np.int64])
@pytest.mark.parametrize("clip", [None, 1.5])
def test_any_storage_gives_numpys_bits(form, dtype, clip):
    x = counts(40, 300, dtype=dtype)
    real = np.float64 if dtype == np.float64 else np.float32
    mean, std = np.random.default_rng(0).uniform(1, 3, (2, 300)).astype(real)
    expected = (x.astype(real) - mean) / std
    steps = [bm.Normalize("X", mean, std, clip=clip)]
    loader = bm.Loader(bm.from_anndata(cells(x, form=form)), 16, transforms=steps, sparse="csr")
    assert_epoch_equals(loader, {"X": expected if clip is None else expected.clip(-clip, clip)})


def test_repeats_are_summed_first_and_nan_is_not_clipped():
    parts = np.float32([1, np.nan, 2, 90]), [2, 0, 2, 1], [0, 3, 4]
    ds = bm.from_arrays({"x": scipy.sparse.csr_matrix(parts, (2, 3))})
    loader = bm.Loader(ds, 2, transforms=[bm.Normalize("x", 1, 2, clip=10), bm.Cast("x", "f2")])
    assert_epoch_equals(loader, {"x": np.float16([[np.nan, -0.5, 1], [-0.5, 10, -0.5]])})


def test_statistics_and_normalize_scale_chosen_genes_as_scanpy_does(tmp_path):
    import scanpy

    adata, genes = cells(counts(200, 30, density=0.1)), ["g9", "g2", "g20"]
    ds = bm.open(saved(adata, tmp_path / "a.h5ad"), "X", genes=genes)
    steps = [bm.NormalizeTotal("X", 1e4, over="all"), bm.Log1p("X")]
    figures = ds.statistics("X", steps)
    steps.append(bm.Normalize("X", figures["mean"], np.sqrt(figures["var"]), clip=2))
    with warnings.catch_warnings(action="ignore"):
        scanpy.pp.normalize_total(adata, target_sum=1e4)
        scanpy.pp.log1p(adata)
        scanpy.pp.scale(adata, max_value=2)
    for batch in bm.Loader(ds, 64, shuffle=True, transforms=steps):
        np.testing.assert_allclose(batch["X"], adata[batch.rows, genes].X, atol=1e-5)
    assert ds.statistics("X", steps)["max"].tolist() == [2, 2, 2]


@pytest.mark.parametrize(
    ("make", "text"),
    [
        (lambda: bm.Normalize("X", [0, 0], 1), "each of the 3 columns, found 2"),
        (lambda: bm.Normalize("X", 0, [1, 0, 1]), "a constant gene or channel a std of 1"),
        (lambda: bm.Normalize("X", 0, 1, clip=0), "clip above 0"),
    ],
)
def test_a_bad_request_says_what_is_wrong(make, text):
    with pytest.raises(ValueError, match=text):
        bm.Loader(bm.from_anndata(cells(counts(2, 3))), 2, transforms=[make()])
