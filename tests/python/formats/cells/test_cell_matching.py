"""Genes, cells and categories are matched by what they are, not by where they stand."""

import pickle

import anndata
import h5py
import numpy as np
import pandas as pd
import pytest
from cell_support import cells, counts, labels, saved
from support import assert_same

import batchmill as bm

pytestmark = pytest.mark.filterwarnings("error")


def with_ids(matrix, ids):
    adata = cells(matrix)
    adata.var["id"] = ids
    adata.layers["again"] = adata.X
    return adata


@pytest.fixture(params=["files", "objects"])
def opened(request, tmp_path):
    def open_all(*objects, **options):
        if request.param == "objects":
            return bm.from_anndata(list(objects), **options)
        paths = [saved(one, tmp_path / f"{i}.h5ad") for i, one in enumerate(objects)]
        return bm.open(paths, **options)

    return open_all


@pytest.mark.parametrize("genes", ["inner", "outer"])
@pytest.mark.parametrize(
    ("form", "one", "two"),
    [
        (pd.Categorical, "A", "B"),
        (lambda ids: pd.array(ids, "string"), "A", "B"),
        (lambda ids: [name or "" for name in ids], "A", "B"),
        (lambda ids: np.array(ids, float), 7157, 672),
    ],
)
def test_a_missing_gene_id_matches_nothing(opened, genes, form, one, two):
    a, b = counts(2, 3, 1, density=1), counts(2, 4, 2, density=1)
    both = with_ids(a, form([one, None, two])), with_ids(b, form([None, two, None, one]))
    with pytest.warns(UserWarning, match=r"missing name \(1 in .*, 2 in .*gene_column") as given:
        ds = opened(*both, fields=["X", "layers"], genes=genes, gene_column="id")
    assert len(given) == 1
    assert ds.schema["X"].columns == [str(one), str(two)]
    assert_same(ds[:]["X"], np.vstack([a[:, [0, 2]], b[:, [3, 1]]]))


def test_equal_lists_keep_their_missing_ids_only_when_asked_to_be_the_same(opened):
    matrix = counts(2, 3, density=1)
    adata = with_ids(matrix, pd.Categorical(["A", None, "B"]))
    assert_same(opened(adata, gene_column="id")[:]["X"], matrix)
    with pytest.warns(UserWarning, match='joined by position.*genes="inner"'):
        assert_same(opened(adata, adata, gene_column="id")[2:]["X"], matrix)
    with pytest.warns(UserWarning, match="match nothing"):
        ds = opened(adata, adata, gene_column="id", genes="inner")
    assert_same(ds[2:]["X"], matrix[:, [0, 2]])


@pytest.mark.parametrize(
    ("first", "second", "categories", "codes"),
    [
        (np.float32([0.1, 0.5]), np.float64([0.1, 0.3]), [0.1, 0.5, 0.3], [0, 1, 0, 2]),
        (np.float64([0.1, 0.3]), np.float32([0.1, 0.3]), [0.1, 0.3], [0, 1, 0, 1]),
        (np.int8([1, 2]), np.float32([1, 2.5]), [1, 2, 2.5], [0, 1, 0, 2]),
        ([False, True], [0, 1], [False, True], [0, 1, 0, 1]),
        # Numbers that only round to the same float32 stay apart.
        (np.float32([0.5, 1]), [0.5 + 1e-12, 1], [0.5, 1, 0.5 + 1e-12], [0, 1, 2, 1]),
        ([0.1, 1], [0.1 + 1e-12, 1], [0.1, 1, 0.1 + 1e-12], [0, 1, 2, 1]),
    ],
)
@pytest.mark.parametrize("form", [pd.Categorical, np.asarray])
def test_a_number_is_one_category_in_any_type(opened, first, second, categories, codes, form):
    matrix = counts(2, 1)
    ds = opened(cells(matrix, dose=pd.Categorical(first)), cells(matrix, dose=form(second)))
    assert ds.schema["obs/dose"].categories == categories
    assert ds[:]["obs/dose"].tolist() == codes


def test_many_categories_keep_their_labels():
    names = [f"clone {i}" for i in range(3000)]
    parts = [names[:2000], names[:999:-1], names[:2000]]
    ds = bm.from_anndata([cells(counts(2000, 1), k=pd.Categorical(one, one)) for one in parts])
    assert ds.schema["obs/k"].categories == parts[0] + parts[1][:1000]
    assert labels(ds, "obs/k") == parts[0] + parts[1] + parts[2]


def named(names):
    adata = cells(counts(len(names), 2))
    adata.obs_names = list(names)
    return adata


def as_other(ds):
    return ds.rename({"X": "Y"})


@pytest.mark.parametrize(("first", "second"), [("abc", "acb"), ("abc", "axy"), ("012", "021")])
def test_zip_warns_of_cells_that_are_out_of_step(opened, tmp_path, first, second):
    left = bm.open(saved(named(first), tmp_path / "left.h5ad"))
    right = as_other(opened(named(second)))
    text = f"row 1 is '{first[1]}' in .*left.h5ad.*, but '{second[1]}' .* take"
    with pytest.warns(UserWarning, match=text) as given:
        bm.zip([left, right, right.rename({"Y": "Z"})])
    assert len(given) == 1


@pytest.mark.parametrize(
    ("first", "second"), [("abc", "abc"), ("abc", "xyz"), ("abc", "012"), ("025", "012")]
)
def test_zip_is_quiet_where_names_agree_or_tell_nothing(opened, tmp_path, first, second):
    left = bm.open(saved(named(first), tmp_path / "left.h5ad"))
    plain = bm.from_arrays({"n": np.arange(3)})
    assert len(bm.zip([plain, left, as_other(opened(named(second)))])) == 3


@pytest.mark.parametrize("spelling", ["{}", "s1_{}-1", "s1#{}.1"])
def test_zip_finds_barcodes_under_another_spelling(spelling):
    barcodes = ["AAAC", "CCGT", "GTTA"]
    left = bm.from_anndata(named([f"{one}-1" for one in barcodes]))
    right = named([spelling.format(one) for one in barcodes])
    bm.zip([left, as_other(bm.from_anndata(right))])
    with pytest.warns(UserWarning, match="row 1 is 'CCGT-1'.*GTTA"):
        bm.zip([left, as_other(bm.from_anndata(right[[0, 2, 1]]))])


def test_series_with_one_index_in_two_orders_warn():
    x = pd.Series([1, 2, 3], list("abc"))
    bm.from_arrays({"x": x, "same": x + 1, "other": x.reset_index(drop=True), "list": [1, 2, 3]})
    with pytest.warns(UserWarning, match="'y' has the index of 'x' in another order.*reindex"):
        assert bm.from_arrays({"x": x, "y": x[::-1]})[:]["y"].tolist() == [3, 2, 1]


def test_neither_of_two_columns_of_one_name_is_picked():
    adata = named("ab")
    adata.obs = pd.DataFrame([[1, 2, 3]] * 2, adata.obs_names, ["c", "c", "d"])
    with pytest.warns(UserWarning, match="obs/c: several columns"):
        assert list(bm.from_anndata(adata).schema) == ["X", "obs/d"]
    with pytest.raises(TypeError, match="several columns"):
        bm.from_anndata(adata, ["obs/c"])


def test_names_follow_their_cells_through_views(tmp_path):
    ab, cd, whole = (
        bm.open(saved(named(names), tmp_path / f"{names}.h5ad")) for names in ("ab", "cd", "dcba")
    )
    left, right = bm.concat([ab, cd]), as_other(whole.select("X"))
    bm.zip([left, right.take([3, 2, 1, 0])])
    bm.zip([left.take(slice(1, 3)), right.take([2, 1])])
    # Pairs of cells from one matrix are no mistake.
    bm.zip([left, as_other(left.take([1, 2, 3, 0]))])
    with pytest.warns(UserWarning, match="row 0 is 'b'.*but 'c'"):
        bm.zip([left.take(slice(1, 3)), right.take(slice(1, 3))])


def test_codes_compared_with_a_label_warn(opened):
    ds = opened(cells(counts(3, 2), kind=pd.Categorical(list("BTB"))))
    codes = ds[:]["obs/kind"]
    for select in (ds.take, lambda mask: ds[mask]["X"]):
        with pytest.warns(UserWarning, match=r"schema\[field\].categories.*obs/kind") as given:
            assert len(select(codes == "B")) == 0
        assert len(given) == 1
    assert len(ds.take(codes == ds.schema["obs/kind"].categories.index("B"))) == 2
    for empty in (ds.take([]), ds.take(slice(0, 0, 2)), ds.take([]).take(codes[:0] > 0)):
        assert len(empty) == 0
    assert len(bm.from_arrays({"n": codes}).take(codes > 5)) == 0


def test_a_pickled_empty_view_does_not_warn_again():
    ds = bm.from_anndata(cells(counts(2, 2), kind=pd.Categorical(list("BT"))))
    with pytest.warns(UserWarning, match="no rows"):
        empty = ds.take([False, False])
    assert len(pickle.loads(pickle.dumps(empty))) == 0


@pytest.mark.parametrize("form", ["dense", "csr", "csc"])
def test_a_layer_key_may_hold_a_slash(tmp_path, form):
    adata = cells(counts(3, 2), form=form)
    path = saved(adata, tmp_path / "a.h5ad")
    factors = {"spliced/raw": 2, "a/b/c": 3} | ({} if form == "dense" else {"x": 4, "x/y": 5})
    with h5py.File(path, "r+") as file:
        for key, factor in factors.items():
            file.copy("X", f"layers/{key}")
            node = file[f"layers/{key}"]
            (node if form == "dense" else node["data"])[...] *= factor
    ds = bm.open(path, "layers")
    assert set(ds.schema) == {f"layers/{key}" for key in factors}
    for key, factor in factors.items():
        name = f"layers/{key}"
        assert ds.schema[name].columns == ["g0", "g1"]
        assert_same(ds[:][name], factor * counts(3, 2))
        assert_same(bm.open(path, name)[:][name], factor * counts(3, 2))


def test_a_column_of_clashing_types_does_not_keep_files_apart(opened):
    matrix = counts(2, 2)
    both = cells(matrix, age=[30, 40], n=[1, 2]), cells(matrix, age=["old", "?"], n=[3, 4])
    with pytest.warns(UserWarning, match="left out .*age.*fields="):
        ds = opened(*both)
    assert list(ds.schema) == ["X", "obs/n"]
    assert ds[:]["obs/n"].tolist() == [1, 2, 3, 4]
    with pytest.raises(ValueError, match="age"):
        opened(*both, fields=["X", "obs/age"])


def test_an_odd_member_is_left_out_unless_it_is_named(tmp_path):
    adata = cells(counts(2, 2), n=[1, 2])
    adata.obsm["pca"] = np.ones((2, 3))
    path = saved(adata, tmp_path / "a.h5ad")
    with h5py.File(path, "r+") as file:
        file.create_group("obsm/airr").attrs["encoding-type"] = "awkward-array"
    with pytest.warns(UserWarning, match="left out .*obsm/airr.*awkward"):
        assert list(bm.open(path, "obsm").schema) == ["obsm/pca"]
    with pytest.raises(bm.FormatError, match="awkward"):
        bm.open(path, "obsm/airr")
    adata.obs["odd"] = [{}, {}]
    with pytest.warns(UserWarning, match="left out .*obs/odd"):
        assert list(bm.from_anndata(adata).schema) == ["X", "obs/n"]
    with pytest.raises(TypeError, match="obs/odd"):
        bm.from_anndata(adata, "obs/odd")


def test_an_object_gives_the_stored_parts_of_a_nullable_column(opened):
    adata = cells(counts(2, 1), n=pd.array([2**62 + 1, None], "Int64"))
    batch = opened(adata, fields=["obs/n/values", "obs/n/mask"])[:]
    assert batch["obs/n/values"][0] == 2**62 + 1
    assert batch["obs/n/mask"].tolist() == [False, True]
    assert list(opened(adata).schema) == ["X", "obs/n"]


@pytest.mark.parametrize("form", ["dense", "csr", "csc"])
@pytest.mark.parametrize("backed", [None, "r"])
def test_a_view_totals_its_own_genes_whether_backed_or_not(tmp_path, form, backed):
    matrix = counts(4, 5, density=1)
    path = saved(cells(matrix, form=form), tmp_path / "a.h5ad")
    view = anndata.read_h5ad(path, backed=backed)[:, [3, 0, 1]]
    ds = bm.from_anndata(view, genes=["g1", "g3"])
    (batch,) = bm.Loader(ds, 4, transforms=[bm.NormalizeTotal("X", 1, over="all")])
    total = matrix[:, [3, 0, 1]].sum(1, keepdims=True)
    np.testing.assert_allclose(batch["X"], matrix[:, [1, 3]] / total, rtol=1e-6)
