"""`highly_variable_genes` against scanpy."""

import sys
import warnings
from functools import partial

import numpy as np
import pandas as pd
import pytest
import scanpy
from cell_support import cells, read_quietly, saved

import batchmill as bm

pytestmark = pytest.mark.usefixtures("warnings_are_errors")

LOG_NORMALIZE = [bm.NormalizeTotal("X", 1e4), bm.Log1p("X")]


def sample(form="csr", rows=300, genes=400):
    """Overdispersed counts, with outliers to clip, and genes that some batches or all lack."""
    rng = np.random.default_rng(0)
    shape = rng.uniform(0.3, 5, genes)
    x = rng.poisson(rng.gamma(shape, rng.lognormal(0, 1, genes) / shape, (rows, genes)))
    codes = rng.choice([0, 1, 3], rows)
    x[rng.integers(0, rows, 20), rng.integers(0, genes, 20)] = rng.integers(100, 900, 20)
    x[:, :5] = x[codes == 1, 5:30] = 0
    batch = pd.Categorical.from_codes(codes, ["c", "a", "unused", "b"])
    return cells(x.astype(np.float32), form=form, batch=batch)


def scanpys(adata, n, flavor, batch):
    adata = adata[np.ones(len(adata), bool)].copy()
    with warnings.catch_warnings(action="ignore"):
        if flavor == "seurat":
            scanpy.pp.normalize_total(adata, target_sum=1e4)
            scanpy.pp.log1p(adata)
        scanpy.pp.highly_variable_genes(adata, n_top_genes=n, flavor=flavor, batch_key=batch)
    return list(adata.var_names[adata.var["highly_variable"]])


def ours(ds, n, flavor, batch):
    steps = LOG_NORMALIZE if flavor == "seurat" else []
    return bm.highly_variable_genes(ds, n, flavor, batch=batch and f"obs/{batch}", transforms=steps)


@pytest.mark.parametrize("batch", [None, "batch"])
@pytest.mark.parametrize("flavor", ["seurat_v3", "seurat"])
def test_the_genes_are_scanpys(tmp_path, flavor, batch):
    for n in (1, 60, 1000):
        expected = scanpys(sample("dense"), n, flavor, batch)
        for form in ("csr", "dense"):
            ds = bm.open(saved(sample(form), tmp_path / f"{form}{n}.h5ad"))
            assert ours(ds, n, flavor, batch) == expected


@pytest.mark.parametrize("batch", [None, "batch"])
@pytest.mark.parametrize("flavor", ["seurat_v3", "seurat"])
@pytest.mark.parametrize("name", ["scvi_pbmc_5k_protein", "scvi_pbmc_10k_protein"])
def test_the_genes_of_real_files_are_scanpys(corpus, monkeypatch, name, flavor, batch):
    # Genes with the same counts tie, and NumPy's usual sort orders those by the kind of processor.
    monkeypatch.setattr(np, "argsort", partial(np.argsort, kind="stable"))
    adata = read_quietly(corpus / "singlecell" / f"{name}.h5ad")
    # With rarer genes the loess fit fails on so few cells, in scanpy too.
    adata = adata[:, (adata.X != 0).sum(0) >= 3].copy()
    adata.obs["batch"] = pd.Categorical(np.arange(len(adata)) % 2)
    for n in (500, 2000):
        assert ours(bm.from_anndata(adata), n, flavor, batch) == scanpys(adata, n, flavor, batch)


def test_cells_without_a_batch_are_left_out_with_a_warning():
    adata = sample()
    adata.obs.loc[adata.obs_names[:40], "batch"] = None
    with pytest.warns(UserWarning, match="40 of the 300 cells have no 'obs/batch'"):
        found = ours(bm.from_anndata(adata), 50, "seurat_v3", "batch")
    assert found == ours(bm.from_anndata(adata[40:].copy()), 50, "seurat_v3", "batch")


def test_values_that_do_not_suit_the_flavour_are_noticed():
    ds = bm.from_anndata(sample())
    with pytest.warns(UserWarning, match="expects counts"):
        bm.highly_variable_genes(ds, 9, transforms=LOG_NORMALIZE)
    with pytest.raises(ValueError, match=r"needs log-normalised values.*Log1p"):
        bm.highly_variable_genes(ds, 9, "seurat")
    with pytest.raises(ValueError, match="needs counts, but the gene 'g1' has the value -2"):
        bm.highly_variable_genes(bm.from_anndata(cells(np.array([[1.0, -2], [0, 1]]))), 1)


def test_too_little_data_is_an_error():
    adata = sample()
    adata.obs["alone"] = np.arange(300) > 0
    ds = bm.from_anndata(adata)
    with pytest.raises(ValueError, match="1 of the 2 batches in 'obs/alone' have one"):
        bm.highly_variable_genes(ds, 9, batch="obs/alone")
    with pytest.raises(ValueError, match="the dataset has 1"):
        bm.highly_variable_genes(ds.take([4]), 9)
    with pytest.raises(ValueError, match="only 3 genes vary"):
        bm.highly_variable_genes(bm.from_anndata(adata[:, :8].copy()), 2)
    with pytest.raises(TypeError, match="without names"):
        bm.highly_variable_genes(bm.from_arrays({"X": np.ones((3, 3))}), 2)


def test_only_seurat_v3_needs_scikit_misc(monkeypatch):
    monkeypatch.setitem(sys.modules, "skmisc.loess", None)
    ds = bm.from_anndata(sample())
    with pytest.raises(ModuleNotFoundError, match="pip install scikit-misc"):
        bm.highly_variable_genes(ds, 9)
    assert len(ours(ds, 9, "seurat", None)) == 9
