"""AnnData and MuData in Zarr, and the chunks that a sparse matrix must not lose."""

import shutil
import warnings

import anndata
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import zarr
from cell_support import assert_column_equals, cells, counts, labels, saved
from network import *  # noqa: F403
from servers import files
from support import assert_epoch_equals, assert_same
from zarr_support import contents, edit, quietly, write_cells

import batchmill as bm

X = counts(60, 12)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "cells.zarr"


@pytest.mark.parametrize("form", ["dense", "csr", "csc"])
@pytest.mark.parametrize("version", [2, 3])
def test_a_store_has_the_fields_and_batches_of_its_h5ad(path, form, version):
    obs = {
        "kind": pd.Categorical(["b", "a", None] * 20),
        "note": ["", "é"] * 30,
        "count": pd.array([1, None] * 30, "Int32"),
        "flag": np.zeros(60, bool),
    }
    adata = cells(X, form=form, **obs)
    adata.layers["twice"], adata.obsm["place"] = adata.X * 2, X[:, :2]
    adata.raw = adata
    fields = ["X", "obs", "obs_names", "layers", "obsm", "raw/X"]
    ds = bm.open(write_cells(path, adata, version), fields)
    assert repr(ds.schema) == repr(bm.open(saved(adata, path.with_suffix(".h5ad")), fields).schema)
    expected = {"X": X, "layers/twice": X * 2, "obsm/place": X[:, :2], "raw/X": X}
    assert_epoch_equals(bm.Loader(ds, 7, shuffle=True, cache=False), expected)
    for name in obs:
        assert_column_equals(ds, f"obs/{name}", adata.obs[name])
    assert ds.to_arrow()["obs_names"].to_pylist() == list(adata.obs_names)
    assert bm.check(path).ok


def test_one_collection_mixes_both_containers(path):
    first = cells(X[:, :3], "abc", kind=pd.Categorical(["t"] * 60))
    second = cells(X[:, 3:6], "cab", kind=pd.Categorical(["u"] * 60))
    ds = bm.open(
        [saved(first, path.with_suffix(".h5ad")), write_cells(path, second)], genes="inner"
    )
    assert_same(ds[:]["X"], np.concatenate([X[:, :3], X[:, [4, 5, 3]]]))
    assert labels(ds, "obs/kind") == ["t"] * 60 + ["u"] * 60


def test_annbatchs_collection_opens_as_its_parts_and_may_lack_none(path):
    zarr.open_group(path, mode="w", attributes={"encoding-type": "annbatch-preshuffled"})
    write_cells(path / "dataset_0", cells(X), sharded=True, chunks=(16,))
    write_cells(path / "dataset_1", cells(X * 2))
    for number in range(2, 11):
        shutil.copytree(path / "dataset_0", path / f"dataset_{number}")
    assert_same(bm.open(path)[:]["X"], np.concatenate([X, X * 2, *[X] * 9]))
    shutil.rmtree(path / "dataset_4")
    with pytest.raises(bm.FormatError, match="expected 'dataset_4' in it"):
        bm.open(path)


@pytest.mark.parametrize("form", ["csr", "csc"])
@pytest.mark.parametrize("sharded", [False, True])
@pytest.mark.parametrize("key", ["indices/c/0", "indices/c/2", "indptr/c/0", "indptr/c/1"])
def test_a_lost_chunk_of_indices_or_offsets_is_an_error(path, form, sharded, key):
    write_cells(path, cells(counts(30, 30), form=form), sharded=sharded, chunks=(6,))
    (path / "X" / key).unlink()
    name, _, chunk = key.partition("/")
    message = rf"cells\.zarr: X/{name}: the chunk {chunk} is missing.* cannot be zeros"
    with pytest.raises(bm.FormatError, match=message):
        bm.open(path)
    assert f"the chunk {chunk} is missing" in bm.check(path).problems[0].message


@pytest.mark.parametrize("version", [2, 3])
def test_a_missing_chunk_of_values_reads_as_zeros_but_never_unnoticed(path, version):
    adata = cells(X)
    adata.X.data[32:48] = 0
    write_cells(path, adata, version, chunks=(16,))
    message = "X/data: the chunk (c/)?2 is missing, and with it elements 32 to 47"
    with pytest.warns(UserWarning, match=message):
        assert_same(bm.open(path)[:]["X"], adata.X.toarray())
    with quietly():
        assert not bm.check(path).ok


def leading_empty_rows():
    return np.concatenate([np.zeros((33, 12), "f4"), X]), {}


def stored_zeros_in_a_shard():
    matrix = scipy.sparse.csr_matrix(X)
    matrix.data[16:32] = 0
    return matrix, {"sharded": True}


@pytest.mark.parametrize(
    "make",
    [
        leading_empty_rows,
        stored_zeros_in_a_shard,
        lambda: (np.zeros((40, 3), "f4"), {}),
        lambda: (X[:, :1], {}),
    ],
)
def test_chunks_that_were_rightly_left_out_raise_no_doubt(path, make):
    matrix, options = make()
    adata = cells(matrix)
    write_cells(path, adata, chunks=(16,), **options)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert_same(bm.open(path)[:]["X"], adata.X.toarray())
        report = bm.check(path)
    assert report.ok
    assert any("chunks are missing" in note.message for note in report.notes)


def test_a_chunk_that_goes_missing_after_opening_is_an_error(path):
    ds = bm.open(write_cells(path, cells(X), chunks=(16,)))
    (path / "X/data/c/3").unlink()
    with pytest.raises(bm.FormatError, match="X/data: the chunk c/3: its file is missing"):
        ds[:]


def test_over_http_a_lost_chunk_is_noticed_with_no_listing(path, serve, fence):
    stored = contents(write_cells(path, cells(X), chunks=(3,)))
    url = serve(files(stored)).url + "/"
    assert_same(bm.open(url)[:]["X"], X)
    del stored["X/data/c/45"]
    with pytest.raises(bm.FormatError, match="c/45: its file is missing"):
        bm.open(url)[:]
    del stored["X/data/c/1"]
    with pytest.warns(UserWarning, match="c/1 is missing"):
        bm.open(url)


def test_an_attribute_cannot_lead_out_of_the_store(path):
    write_cells(path.with_name("other.zarr"), cells(X))
    write_cells(path, cells(X))
    edit(path / "obs/zarr.json", attributes={"_index": "../../other.zarr/obs/_index"})
    with pytest.raises(bm.FormatError, match="missing"):
        bm.open(path, "obs_names")


@pytest.mark.parametrize("index_dtype", ["i4", "i8"])
def test_a_row_that_crosses_into_a_chunk_costs_only_its_head(path, index_dtype):
    rng = np.random.default_rng(0)
    matrix = scipy.sparse.csr_matrix(rng.integers(0, 4, (4200, 2000), "i1").astype("f4"))
    group = zarr.open_group(write_cells(path, anndata.AnnData(matrix[:, :2000] * 0)))["X"]
    chunk = 524_289
    for name, dtype in {"data": "f4", "indices": index_dtype, "indptr": "i8"}.items():
        # As zarr-python does, wider items get chunks of half the size, rounded up.
        size = chunk if dtype[1] == "4" else chunk // 2 + 1
        values = getattr(matrix, name).astype(dtype)
        group.create_array(name, data=values, chunks=(size,), overwrite=True)
    loader = bm.Loader(bm.open(path), 350, shuffle=True, sparse="csr", cache=False, memory="48MiB")
    assert "blocks of about 350 rows" in str(loader.explain())
    for batch in loader:
        assert (batch["X"] != matrix[batch.rows]).nnz == 0
    stats = loader.stats()
    assert stats["bytes_decoded"] / stats["bytes_used"] < 1.3
