"""Real single-cell files, against anndata or h5py."""

from functools import partial

import anndata
import h5py
import numpy as np
import pytest
import scipy.sparse
from cell_support import assert_equals_anndata, read_quietly
from support import assert_epoch_equals, assert_same

import batchmill as bm

H5AD = [
    "anndataR_example",
    "anndata_v0.11.4",
    "anndata_v0.5.0",
    "bpcells_int64_neg",
    "bpcells_v0.6.22",
    "cellxgene_nan",
    "scanpy_pbmc68k_reduced_modern",
    "scvi_pbmc_10k_protein",
    "scvi_pbmc_5k_protein",
    "soma_pbmc_small",
    "soma_pbmc_small_csc",
    "soma_x_none",
    "zellkonverter_example",
]
TENX = [
    ("10x_v2_legacy", "hg19_chr21", {}),
    ("10x_v2_multiple_genomes", "hg19_chr21", {"genome": "hg19_chr21"}),
    ("10x_v2_multiple_genomes", "another_genome", {"genome": "another_genome"}),
    ("10x_v3", "matrix", {}),
]
LOOM = ["loom_loompy_test", "loom_starmap"]
MUDATA = "mudata_v0.1.2_axis0"


@pytest.fixture
def folder(corpus):
    return corpus / "singlecell"


def texts(dataset):
    return dataset.asstr()[:].tolist()


def test_every_file_is_covered(folder):
    tested = {*H5AD, *(name for name, _, _ in TENX), *LOOM, MUDATA}
    assert {path.stem for path in folder.iterdir()} == tested


@pytest.mark.parametrize("name", H5AD)
def test_h5ad_equals_anndata(folder, name):
    path = folder / f"{name}.h5ad"
    adata = read_quietly(path)
    assert_equals_anndata(partial(bm.open, path), adata)
    default = ["X"] * (adata.X is not None) + [f"obs/{column}" for column in adata.obs]
    assert list(bm.open(path).schema) == (default or ["obs_names"])


@pytest.mark.parametrize(("name", "group", "options"), TENX)
def test_10x_equals_h5py(folder, name, group, options):
    path = folder / f"{name}.h5"
    ds = bm.open(path, ["X", "obs_names"], **options)
    by_id = bm.open(path, gene_column="gene_ids", **options)
    with h5py.File(path) as file:
        stored = file[group]
        parts = tuple(stored[part][:] for part in ("data", "indices", "indptr"))
        matrix = scipy.sparse.csc_matrix(parts, shape=stored["shape"][:]).T.toarray()
        names, ids = (
            ("features/name", "features/id") if group == "matrix" else ("gene_names", "genes")
        )
        assert ds.schema["X"].columns == texts(stored[names])
        assert by_id.schema["X"].columns == texts(stored[ids])
        assert list(ds[:]["obs_names"]) == texts(stored["barcodes"])
    assert_epoch_equals(bm.Loader(ds, 100, shuffle=True), {"X": matrix})


@pytest.mark.parametrize("name", LOOM)
def test_loom_equals_h5py(folder, name):
    path = folder / f"{name}.loom"
    ds = bm.open(path, ["X", "obs", "obsm", "obs_names"])
    found = ds[:]
    with h5py.File(path) as file:
        assert ds.schema["X"].columns == texts(file["row_attrs/Gene"])
        assert_epoch_equals(bm.Loader(ds, 500, shuffle=True), {"X": file["matrix"][:].T})
        for key, stored in file["col_attrs"].items():
            if stored.dtype.kind == "S":
                assert list(found[f"obs/{key}"]) == texts(stored)
            else:
                values = stored[:].squeeze()
                assert_same(found[f"{'obs' if values.ndim == 1 else 'obsm'}/{key}"], values)
        assert len(ds.schema) == 2 + len(file["col_attrs"])
    assert list(found["obs_names"][:2]) == ["0", "1"]


@pytest.mark.filterwarnings("ignore::anndata._warnings.OldFormatWarning")
@pytest.mark.parametrize("modality", ["mod1", "mod2"])
def test_mudata_equals_anndata(folder, modality):
    path = folder / f"{MUDATA}.h5mu"
    with h5py.File(path) as file:
        adata = anndata.io.read_elem(file["mod"][modality])
    assert_equals_anndata(partial(bm.open, path, modality=modality), adata)


def test_a_file_of_several_parts_asks_which(folder):
    with pytest.raises(ValueError, match=r"modality=.*mod1, mod2"):
        bm.open(folder / f"{MUDATA}.h5mu")
    with pytest.raises(KeyError, match="mod1"):
        bm.open(folder / f"{MUDATA}.h5mu", modality="mod")
    with pytest.raises(ValueError, match=r"genome=.*another_genome, hg19_chr21"):
        bm.open(folder / "10x_v2_multiple_genomes.h5")
    with pytest.raises(ValueError, match="modality='rna' does not apply"):
        bm.open(folder / "soma_x_none.h5ad", modality="rna")


@pytest.mark.parametrize(("genes", "count"), [("inner", 15_792), ("outer", 17_516)])
def test_the_scvi_pair_joins_as_in_anndata(folder, genes, count):
    paths = [folder / f"scvi_pbmc_{size}_protein.h5ad" for size in ("10k", "5k")]
    ds = bm.open(paths, genes=genes)
    assert ds.schema["X"].shape == (count,)
    joined = anndata.concat(
        list(map(read_quietly, paths)), join=genes, fill_value=0, index_unique="-"
    )
    expected = joined.X[:, joined.var_names.get_indexer(ds.schema["X"].columns)]
    assert_epoch_equals(bm.Loader(ds, 64, shuffle=True), {"X": expected.astype(np.float32)})
