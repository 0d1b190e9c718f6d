"""`obs`, `var` and `source_rows`, against anndata and scanpy."""

import pickle
import warnings

import anndata
import h5py
import numpy as np
import pandas as pd
import pytest
from cell_support import cells, counts, read_quietly, saved
from pandas.testing import assert_frame_equal

import batchmill as bm


def annotated(genes="abcde", seed=0):
    adata = cells(counts(6, len(genes), seed), genes)
    for frame in (adata.obs, adata.var):
        size = len(frame)
        frame["kind"] = pd.Categorical(["y", None, "x"] * 2, ["y", "x"], ordered=True)[:size]
        frame["text"] = [f"é{i}" for i in range(size)]
        frame["small"] = np.arange(size, dtype=np.int8)
        frame["flag"] = np.arange(size) < 2
        frame["count"] = pd.array([1, None, 3] * 2, "UInt16")[:size]
        frame["maybe"] = pd.array([True, None, False] * 2, "boolean")[:size]
        frame["note"] = pd.array(["a", None, ""] * 2, "string")[:size]
    adata.obs.index.name, adata.var.index.name = "barcode", "symbol"
    return adata


def test_the_corpus_has_the_frames_of_anndata(corpus):
    paths = sorted((corpus / "singlecell").glob("*.h5ad"))
    assert paths
    for path in paths:
        adata = read_quietly(path)
        for ds in (bm.open(path), bm.open(path, "obs_names")):
            assert_frame_equal(ds.var, adata.var, obj=f"var of {path.name}")
        assert_frame_equal(bm.open(path).obs, adata.obs, obj=f"obs of {path.name}")


def test_other_formats_have_the_frames_of_their_readers(corpus):
    scanpy, mudata = pytest.importorskip("scanpy"), pytest.importorskip("mudata")
    folder = corpus / "singlecell"
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        pairs = [
            (bm.open(folder / name), scanpy.read_10x_h5(folder / name, gex_only=False))
            for name in ("10x_v3.h5", "10x_v2_legacy.h5")
        ]
        for path in (corpus / "arrays").glob("10x-v*-mtx"):
            pairs.append(
                (bm.open(path), scanpy.read_10x_mtx(path, make_unique=False, gex_only=False))
            )
        path = folder / "mudata_v0.1.2_axis0.h5mu"
        pairs += [(bm.open(path, modality=key), one) for key, one in mudata.read(path).mod.items()]
    for ds, adata in pairs:
        assert_frame_equal(ds.obs, adata.obs)
        assert_frame_equal(ds.var, adata.var)


def test_a_loom_file_has_its_row_attributes(tmp_path):
    with h5py.File(tmp_path / "a.loom", "w") as file:
        file["matrix"] = counts(2, 3)
        file["row_attrs/Gene"], file["row_attrs/length"] = [b"a", b"b"], [7, 9]
        file["row_attrs/loadings"] = np.ones((2, 4))
        file["col_attrs/CellID"] = [b"x", b"y", b"z"]
    ds = bm.open(tmp_path / "a.loom")
    assert_frame_equal(ds.var, pd.DataFrame({"length": [7, 9]}, pd.Index(["a", "b"], name="Gene")))
    assert ds.obs.index.tolist() == ["x", "y", "z"]


@pytest.mark.parametrize("way", ["file", "zarr", "cache", "object", "backed"])
def test_a_view_has_its_own_cells_and_genes_with_the_stored_types(tmp_path, way):
    adata = annotated()
    path = saved(adata, tmp_path / "a.h5ad")
    if way == "zarr":
        with (
            anndata.settings.override(allow_write_nullable_strings=True),
            warnings.catch_warnings(),
        ):
            warnings.simplefilter("ignore")
            adata.write_zarr(tmp_path / "a.zarr", convert_strings_to_categoricals=False)
        ds = bm.open(tmp_path / "a.zarr")
    elif way == "cache":
        for _ in range(2):
            assert_frame_equal(
                bm.open(path, "obs", cache=bm.DiskCache(tmp_path / "c")).var, adata.var
            )
            ds = bm.open(path, cache=bm.DiskCache(tmp_path / "c"))
    elif way == "file":
        ds = bm.open(path)
    else:
        ds = bm.from_anndata(adata if way == "object" else anndata.read_h5ad(path, "r"))
    view = ds.take([5, 1, 1, 0]).select_genes(["e", "b", "a"]).take(slice(0, 3))
    if way not in ("object", "backed"):
        view = pickle.loads(pickle.dumps(view))
    assert_frame_equal(view.obs, adata.obs.iloc[[5, 1, 1]])
    assert_frame_equal(view.var, adata.var.iloc[[4, 1, 0]])
    assert_frame_equal(view.select("obs/small").var, adata.var.iloc[[4, 1, 0]])
    assert_frame_equal(view.select(["X", "obs/small"]).obs, adata.obs.iloc[[5, 1, 1], [2]])
    assert_frame_equal(view.take([]).obs, adata.obs.iloc[:0])


def test_x_is_never_read(tmp_path):
    adata = annotated()
    path = saved(adata, tmp_path / "a.h5ad", compression="gzip")
    with h5py.File(path, "r+") as file:
        for part in ("data", "indices", "indptr"):
            file["X"][part].id.write_direct_chunk((0,), b"no deflate stream")
    ds = bm.open(path)
    assert_frame_equal(ds.obs, adata.obs)
    assert_frame_equal(ds.var, adata.var)
    with pytest.raises(bm.FormatError):
        ds[0]


def test_var_is_that_of_the_matrix_which_was_opened(tmp_path):
    adata = annotated()
    adata.raw = annotated("uvw")
    path = saved(adata, tmp_path / "a.h5ad")
    assert_frame_equal(bm.open(path, ["raw/X"]).rename({"raw/X": "X"}).var, adata.raw.var)
    assert_frame_equal(bm.open(path, ["raw/X", "X"]).var, adata.var)


def test_a_mask_keeps_the_right_one_of_two_genes_with_one_name(tmp_path):
    ds = bm.open(saved(annotated("aba"), tmp_path / "a.h5ad"))
    assert ds.select_genes([False, False, True]).var["small"].tolist() == [2]


def test_with_gene_column_the_stored_index_is_a_column(tmp_path):
    adata = annotated()
    for ds in (
        bm.open(saved(adata, tmp_path / "a.h5ad"), gene_column="text"),
        bm.from_anndata(adata, gene_column="text"),
    ):
        assert ds.var.index.tolist() == adata.var["text"].tolist()
        assert ds.var["symbol"].tolist() == list("abcde")


@pytest.mark.parametrize("fields", [None, "obs"])
def test_a_collection_keeps_the_columns_that_its_files_agree_on(tmp_path, fields):
    parts = [cells(counts(3, 3), genes, donor=[i] * 3) for i, genes in enumerate(["abc", "dcb"])]
    for i, adata in enumerate(parts):
        adata.var["id"] = pd.Categorical(adata.var_names.str.upper())
        adata.var["cells"] = i
        adata.var[f"own_{i}"] = 1
    paths = [saved(adata, tmp_path / f"{i}.h5ad") for i, adata in enumerate(parts)]
    ds = bm.open(paths, fields, genes="outer")
    assert ds.var.to_dict() == {"id": {"a": "A", "b": "B", "c": "C", "d": "D"}}
    assert_frame_equal(ds.obs, pd.concat([adata.obs for adata in parts]))
    with pytest.warns(UserWarning, match="in no file|poor overlap"):
        var = bm.open(paths, fields, genes=["d", "new", "b"]).var
    assert var["id"].cat.add_categories("-").fillna("-").tolist() == ["D", "-", "B"]


def test_a_frame_is_a_copy(tmp_path):
    adata = annotated()
    ds = bm.from_anndata(adata)
    frame = ds.obs
    frame.iloc[0, 2] = 99
    assert ds.obs["small"].iloc[0] == adata.obs["small"].iloc[0] == 0


def test_data_without_names_is_numbered():
    ds = bm.from_arrays({"X": np.ones((2, 3)), "obs/a": [4, 5], "obs/image": np.ones((2, 2))})
    assert_frame_equal(ds.obs, pd.DataFrame({"a": [4, 5]}, ["0", "1"]))
    assert ds.var.index.tolist() == ["0", "1", "2"]
    with pytest.raises(ValueError, match="no field has genes"):
        _ = bm.from_arrays({"y": [1]}).var


def test_source_rows_lead_back_to_the_dataset_that_was_opened(tmp_path):
    ds = bm.from_arrays({"x": np.arange(50), "X": np.ones((50, 2))})
    parts = ds.take(slice(None, 9, -1)).split({"a": 0.5, "b": 0.5})
    a = parts["a"].take(slice(3, 9)).select_genes([True, False]).windows({"x": [0]})
    both = bm.concat([parts["b"], parts["a"]])
    pair = bm.zip([parts["a"].select("x"), parts["b"].select("X")])
    for view in (ds, a, both, pair, pickle.loads(pickle.dumps(both))):
        assert view.source_rows.dtype == np.int64
        assert view.source_rows.tolist() == view[:]["x"].ravel().tolist()

    path = saved(annotated(), tmp_path / "a.h5ad")
    assert bm.open_splits({"a": path, "b": path})["b"].source_rows.tolist() == [*range(6)]
    strangers = bm.concat([bm.open(path).take([4]), bm.open(path).take([4, 5])])
    assert strangers.source_rows.tolist() == [0, 1, 2]


def test_files_that_are_closed_between_reads_have_frames_too(tmp_path):
    adata = cells(counts(2, 3), form="csc", donor=[4, 5])
    adata.var["length"] = [7, 8, 9]
    data = saved(adata, tmp_path / "0.h5ad").read_bytes()
    for number in range(1, 70):
        (tmp_path / f"{number}.h5ad").write_bytes(data)
    ds = bm.open(tmp_path)
    assert_frame_equal(ds.var, adata.var)
    assert_frame_equal(ds.obs, pd.concat([adata.obs] * 70))
