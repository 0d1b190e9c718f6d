"""Every way in which single-cell files store their values, and damaged ones."""

import pickle
from functools import partial

import anndata
import h5py
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from cell_support import (
    FORMS,
    assert_equals_anndata,
    cells,
    counts,
    labels,
    read_quietly,
    replace,
    saved,
)
from support import assert_epoch_equals, assert_same, write_h5ad

import batchmill as bm


def varied():
    """An object with each kind of element."""
    adata = cells(
        counts(4, 5),
        kind=pd.Categorical(["b", None, "a", "b"], ["b", "a", "unused"], ordered=True),
        dose=pd.Categorical([0.5, 2.0, None, 0.5]),
        plate=pd.Categorical([7, 3, 3, 7]),
        kept=pd.Categorical([True, False, None, True]),
        age=pd.array([1, None, 3, -4], "Int32"),
        treated=pd.array([True, None, False, True], "boolean"),
        note=pd.array(["é", None, "", "x"], "string"),
        text=["a", "b", "c", "d"],
        flag=[True, False, True, True],
        depth=np.float32([1, np.nan, 3, 4]),
    )
    for seed, (name, form) in enumerate(FORMS.items()):
        adata.layers[name] = form(counts(4, 5, seed, np.int16))
        adata.obsm[name] = form(counts(4, 3, seed, np.float64))
    adata.obsm["cube"] = np.arange(24).reshape(4, 2, 3)
    adata.obsm["frame"] = adata.obs[["kind", "age", "depth"]].copy()
    adata.raw = cells(counts(4, 8, 9), "stuvwxyz")
    return adata


@pytest.fixture
def path(tmp_path):
    return saved(varied(), tmp_path / "varied.h5ad")


def test_every_kind_of_element_equals_anndata(path):
    assert_equals_anndata(partial(bm.open, path), varied())


def test_from_anndata_equals_the_object():
    assert_equals_anndata(partial(bm.from_anndata, varied()), varied())
    view = varied()[[3, 0], 1:4]
    assert_equals_anndata(partial(bm.from_anndata, view), view.copy())


@pytest.mark.filterwarnings("ignore:Observation names are not unique")
@pytest.mark.parametrize("form", FORMS)
def test_from_anndata_reads_a_backed_matrix_and_the_edits_in_memory(tmp_path, form):
    expected = varied()
    expected.X = FORMS[form](expected.X.toarray())
    backed = anndata.read_h5ad(saved(expected, tmp_path / "a.h5ad"), backed="r")
    for adata in (backed, expected):
        adata.obs["new"] = [4, 3, 2, 1]
        adata.var_names = list("ABCDE")
    assert_equals_anndata(partial(bm.from_anndata, backed), expected)
    assert "read directly" in bm.Loader(bm.from_anndata(backed, "X"), 2).explain()
    for key in (np.s_[[3, 0, 0]], np.s_[1:3, [4, 1]], np.s_[2], np.s_[:, 1:3]):
        assert_equals_anndata(partial(bm.from_anndata, backed[key]), expected[key].copy())


def test_from_anndata_joins_pickles_and_refuses():
    parts = {"u": cells(counts(2, 2), "ab", n=[1, 2]), "v": cells(counts(1, 2, 1), "bc", "dense")}
    ds = bm.from_anndata(parts, genes="outer", join_obs="outer", source_field="from")
    for one in (ds, pickle.loads(pickle.dumps(ds))):
        assert_same(
            one[:]["X"],
            np.vstack(
                [np.pad(counts(2, 2), ((0, 0), (0, 1))), np.pad(counts(1, 2, 1), ((0, 0), (1, 0)))]
            ),
        )
        assert_same(one[:]["obs/n"], [1, 2, np.nan])
        assert labels(one, "from") == ["u", "u", "v"]
    with pytest.raises(TypeError, match="expected AnnData objects, found ndarray"):
        bm.from_anndata(np.eye(2))
    with pytest.raises(KeyError, match="obs/kind"):
        bm.from_anndata(varied(), "obs/kin")


def test_missing_values_stay_missing(path):
    batch = next(iter(bm.Loader(bm.open(path), 4)))
    assert_same(batch["obs/kind"], [0, -1, 1, 0])
    assert_same(batch["obs/age"], [1, np.nan, 3, -4])
    assert_same(batch["obs/treated"], np.float32([1, np.nan, 0, 1]))
    assert list(batch["obs/note"]) == ["é", None, "", "x"]


def test_a_nullable_integer_is_never_rounded(tmp_path):
    adata = cells(counts(2, 1), id=pd.array([2**60 + 1, None], "Int64"))
    path = saved(adata, tmp_path / "a.h5ad")
    with pytest.raises(bm.FormatError, match=r"obs/id.*no exact form"):
        bm.open(path)[:]
    stored = bm.open(path, ["obs/id/values", "obs/id/mask"])[:]
    assert stored["obs/id/values"][0] == 2**60 + 1
    assert_same(stored["obs/id/mask"], [False, True])


def test_names_may_be_a_nullable_string_group(path):
    with (
        h5py.File(path, "r+") as file,
        anndata.settings.override(allow_write_nullable_strings=True),
    ):
        for frame, names in (("obs", "wxyz"), ("var", "ABCDE")):
            del file[frame]["_index"]
            anndata.io.write_elem(file[frame], "_index", pd.array(list(names), "string"))
    ds = bm.open(path, ["X", "obs_names", "obs/_index"])
    assert list(ds[:]["obs_names"]) == list(ds[:]["obs/_index"]) == list("wxyz")
    assert ds.schema["X"].columns == list("ABCDE")


def test_categories_need_no_reference_to_them(tmp_path):
    with h5py.File(tmp_path / "seurat.h5ad", "w") as file:
        file["X"] = np.eye(3)
        file["obs/x"] = np.int32([1, 0, 1])
        file["obs/__categories/x"] = np.array(["T", "B"], h5py.string_dtype())
        for frame in ("obs", "var"):
            file[f"{frame}/_index"] = np.array(list("abc"), h5py.string_dtype())
            file[frame].attrs["_index"] = ["_index"]
    ds = bm.open(tmp_path / "seurat.h5ad")
    assert list(ds.schema) == ["X", "obs/x"]
    assert labels(ds, "obs/x") == ["B", "T", "B"]


def test_early_categories_go_to_the_column_that_they_fit(tmp_path):
    with h5py.File(tmp_path / "old.h5ad", "w") as file:
        file["X"] = np.eye(2)
        file["obs"] = np.array([("a", 5, 1), ("b", 9, -1)], "S1, i1, i1").astype(
            [("index", "S1"), ("n", "i1"), ("k", "i1")]
        )
        file["var"] = np.array([("g", 1), ("h", 0)], [("index", "S1"), ("n", "i1")])
        file["uns/n_categories"] = np.array(["p", "q"], "S1")
        file["uns/k_categories"] = [10, 20]
    ds = bm.open(tmp_path / "old.h5ad", gene_column="n")
    assert_same(ds[:]["obs/n"], np.int8([5, 9]))
    assert labels(ds, "obs/k") == [20, None]
    assert ds.schema["X"].columns == ["q", "p"]


def test_a_user_block_is_skipped(tmp_path):
    with h5py.File(tmp_path / "muon.h5ad", "w", userblock_size=512) as file:
        anndata.io.write_elem(file, "/", cells(counts(3, 4)))
    assert_same(bm.open(tmp_path / "muon.h5ad")[:]["X"], counts(3, 4))


def test_fields_that_are_not_selected_are_never_read_or_checked(path):
    with h5py.File(path, "r+") as file:
        file.create_dataset("layers/huge", (4, 2**40), "f8", chunks=(1, 1024))
        file["obsm/gone"] = h5py.SoftLink("/nowhere")
        file.create_group("obsm/awkward").attrs["encoding-type"] = "awkward-array"
    loader = bm.Loader(bm.open(path, ["X", "obsm/frame/age"]), 2, memory="1MiB")
    assert_epoch_equals(loader, {"X": counts(4, 5)})
    assert list(bm.open(path).schema) == ["X", *(f"obs/{name}" for name in varied().obs)]
    with pytest.raises(bm.FormatError, match="obsm/awkward: the encoding 'awkward-array'"):
        bm.open(path, "obsm/awkward")
    with pytest.raises(bm.FormatError, match=r"layers/huge: expected .* 5 genes"):
        bm.open(path, "layers")
    with pytest.raises(KeyError, match=r"varied.h5ad: .*obs/kind"):
        bm.open(path, "obs/kidn")


@pytest.mark.parametrize("form", ["csr", "csc"])
@pytest.mark.parametrize("dtype", ["i1", "u1", ">i2", "u2", "u4", "i8", "u8"])
def test_index_arrays_may_have_any_integer_type(tmp_path, form, dtype):
    adata = cells(counts(9, 11), form=form)
    path = saved(adata, tmp_path / "a.h5ad")
    replace(path, "X/indices", adata.X.indices.astype(dtype))
    replace(path, "X/indptr", adata.X.indptr.astype(dtype))
    assert_same(bm.open(path)[:]["X"], counts(9, 11))


@pytest.mark.parametrize("form", ["csr", "csc"])
def test_unsorted_and_repeated_indices_are_summed(tmp_path, form):
    shape = (1, 3) if form == "csr" else (3, 1)
    path = saved(cells(np.ones(shape), form=form), tmp_path / "a.h5ad")
    replace(path, "X/indices", [2, 2, 0])
    expected = np.reshape([1.0, 0, 2], shape)
    assert_same(bm.open(path)[:]["X"], expected)
    [batch] = bm.Loader(bm.open(path), 3, sparse="csr")
    assert batch["X"].data.tolist() == [1, 2]
    assert batch["X"].indices.tolist() == ([0, 2] if form == "csr" else [0, 0])


def test_rows_past_two_billion_stored_values_are_read(tmp_path):
    path = saved(cells(counts(3, 4)), tmp_path / "a.h5ad")
    start = 2**32 + 5
    for name, last in (("data", np.float32([7, 8, 9])), ("indices", np.int32([3, 0, 2]))):
        replace(
            path,
            f"X/{name}",
            None,
            shape=(start + 3,),
            dtype=last.dtype,
            chunks=(2**16,),
            compression="gzip",
        )
        with h5py.File(path, "r+") as file:
            file["X"][name][start:] = last
    replace(path, "X/indptr", [0, start, start + 2, start + 3])
    expected = np.float32([[8, 0, 0, 7], [0, 0, 9, 0]])
    assert_epoch_equals(bm.Loader(bm.open(path).take([1, 2]), 2, shuffle=True), {"X": expected})


@pytest.mark.parametrize(
    ("form", "name", "values", "message"),
    [
        (
            "csr",
            "X/indptr",
            np.int32([0, 2**31 - 9, -(2**31) + 4]),
            r"X/indptr decreases at row 1.*32-bit",
        ),
        ("csr", "X/indptr", [0, 3], r"X/indptr: expected one offset more than the 2 rows"),
        ("csr", "X/indices", [0, 1, 2, 0, 3, 2], r"X/indices holds the index 3 in row 1"),
        ("csc", "X/indices", [0, 1, 0, 1, 0, -1], r"X/indices holds the index -1 in column 2"),
        ("csc", "X/indptr", [0, 2, 4, 7], r"X/indptr reaches 7"),
        ("csc", "X/data", [1.0], r"X: it has 1 values but 6 indices"),
        ("csr", "obs/k/codes", [0, 2], r"obs/k/codes holds the code 2 in row 1"),
        ("csr", "obs/k/codes", [0], r"expected one row a cell.*obs/k has 1 rows; X has 2"),
        ("dense", "var/_index", [b"a"], r"X: expected a number for each of 1 genes"),
    ],
)
def test_damage_is_reported_with_its_file_and_place(tmp_path, form, name, values, message):
    adata = cells(np.ones((2, 3)), form=form, k=pd.Categorical(["a", "b"]))
    path = saved(adata, tmp_path / "bad.h5ad")
    replace(path, name, values)
    with pytest.raises(bm.FormatError, match=f"bad.h5ad: {message}"):
        list(bm.Loader(bm.open(path), 2))


@pytest.fixture(scope="module")
def csc(tmp_path_factory):
    matrix = counts(3000, 400, density=0.5)
    adata = cells(matrix, form="csc", kind=pd.Categorical(np.arange(3000) // 300))
    path = tmp_path_factory.mktemp("csc") / "csc.h5ad"
    return saved(adata, path, compression="lzf"), matrix


def test_csc_that_fits_is_transposed_once(csc):
    path, matrix = csc
    loader = bm.Loader(bm.open(path, "X"), 100, shuffle=True)
    assert "CSC" in loader.explain()
    assert "decoded once and kept" in loader.explain()
    for _ in range(2):
        assert_epoch_equals(loader, {"X": matrix})
    assert loader.stats()["bytes_decoded"] < 1.2 * 8 * np.count_nonzero(matrix)


def test_csc_that_does_not_fit_is_read_in_passes_and_still_mixes(csc):
    path, matrix = csc
    loader = bm.Loader(bm.open(path), 100, shuffle=True, memory="5MiB", cache=False)
    said = float(loader.explain().split("decoded about ")[1].split()[0])
    batches = list(loader)
    passes = loader.stats()["bytes_decoded"] / (8 * np.count_nonzero(matrix))
    assert 2 <= passes <= 8
    assert said == pytest.approx(passes, rel=0.35)
    assert_epoch_equals(batches, {"X": matrix})
    assert np.mean([len(set(batch["obs/kind"])) for batch in batches]) > 9.9


def test_csc_rows_may_repeat_and_come_sorted_as_csr(csc):
    path, matrix = csc
    rows = [[2999, 5, 5, 64, 63, 2999], [0]]
    loader = bm.Loader(bm.open(path, "X"), batching=rows, sparse="csr", cache=False)
    for batch, wanted in zip(loader, rows, strict=True):
        expected = scipy.sparse.csr_array(matrix[wanted])
        assert_same(batch["X"].indices, expected.indices)
        assert_same(batch["X"].data, expected.data)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("shape", [(0, 3), (3, 0), (3, 2)])
def test_matrices_with_no_values(tmp_path, form, shape):
    path = saved(cells(np.zeros(shape), form=form), tmp_path / "a.h5ad")
    assert_same(bm.open(path)[:]["X"], np.zeros(shape))
    assert read_quietly(path).shape == shape


def test_10x_features_are_chosen_by_type_and_genome(tmp_path):
    matrix = scipy.sparse.csr_matrix(counts(3, 4, dtype=np.int32, density=1))
    with h5py.File(tmp_path / "10x.h5", "w") as file:
        group = file.create_group("matrix")
        group.update(data=matrix.data, indices=matrix.indices, indptr=matrix.indptr, shape=[4, 3])
        group["barcodes"] = [b"A", b"C", b"G"]
        group["features/name"] = [b"a", b"p", b"b", b"a"]
        group["features/genome"] = [b"human", b"", b"human", b"mouse"]
        group["features/feature_type"] = [b"Gene Expression", b"Antibody Capture"] + 2 * [
            b"Gene Expression"
        ]
    for options, columns in (
        ({}, [0, 1, 2, 3]),
        ({"modality": "Gene Expression"}, [0, 2, 3]),
        ({"genome": "human"}, [0, 2]),
        ({"genome": "human", "genes": ["b", "a"]}, [2, 0]),
    ):
        assert_same(bm.open(tmp_path / "10x.h5", **options)[:]["X"], matrix.toarray()[:, columns])
    with pytest.raises(KeyError, match="Antibody Capture"):
        bm.open(tmp_path / "10x.h5", modality="Antibody")


def test_loom_layers_and_names_join_with_h5ad(tmp_path):
    matrix = counts(3, 2)
    with h5py.File(tmp_path / "a.loom", "w") as file:
        file.update({"matrix": matrix.T, "layers/spliced": 2 * matrix.T})
        file.update({"row_attrs/Gene": [b"x", b"y"], "row_attrs/Accession": [b"E1", b"E2"]})
        file.update({"col_attrs/CellID": [b"p", b"q", b"r"], "col_attrs/kind": [b"T", b"B", b"T"]})
    ds = bm.open(tmp_path / "a.loom", ["layers", "obs_names", "obs"], gene_column="Accession")
    assert list(ds.schema) == ["layers/spliced", "obs_names", "obs/kind"]
    assert ds.schema["layers/spliced"].columns == ["E1", "E2"]
    assert_same(ds[:]["layers/spliced"], 2 * matrix)
    assert list(ds[:]["obs_names"]) == ["p", "q", "r"]

    saved(cells(matrix[:1], "yx", kind=pd.Categorical(["NK"])), tmp_path / "b.h5ad")
    both = bm.open(tmp_path, genes="inner")
    assert_same(both[:]["X"], np.vstack([matrix, matrix[:1, ::-1]]))
    assert labels(both, "obs/kind") == ["T", "B", "T", "NK"]


@pytest.mark.parametrize(
    ("fields", "names"),
    [
        (None, ["X", "obs/a", "obs/ab"]),
        (["/obs/ab/", "obs", "X"], ["obs/ab", "obs/a", "X"]),
        (["obs/a", "obs_names"], ["obs/a", "obs_names"]),
    ],
)
def test_a_file_and_an_object_select_the_same_fields(tmp_path, fields, names):
    adata = cells(counts(2, 1), a=[1, 2], ab=[3, 4])
    assert list(bm.from_anndata(adata, fields).schema) == names
    assert list(bm.open(saved(adata, tmp_path / "a.h5ad"), fields).schema) == names


def test_an_object_with_no_obs_columns_still_counts_its_cells():
    assert list(bm.from_anndata(cells(counts(2, 1)), "obs").schema) == ["obs_names"]


def test_a_backed_object_is_not_read_from_another_file_of_its_name(tmp_path):
    path = write_h5ad(tmp_path / "a.h5ad", np.ones((2, 3)))
    backed = anndata.read_h5ad(path, backed="r")
    write_h5ad(tmp_path / "b.h5ad", np.zeros((2, 3))).replace(path)
    assert bm.from_anndata(backed)[0]["X"].tolist() == [1, 1, 1]
