"""`open(like=...)`, against NumPy and pandas."""

import pickle

import h5py
import numpy as np
import pandas as pd
import pytest
from cell_support import FORMS, cells, counts, labels, saved
from support import assert_epoch_equals, assert_same

import batchmill as bm

pytestmark = pytest.mark.usefixtures("warnings_are_errors")

QUERY = counts(40, 5, seed=1)


@pytest.fixture
def write(tmp_path):
    def write(matrix, genes="abc", form="csr", **obs):
        path = tmp_path / f"{len(list(tmp_path.glob('*.h5ad')))}.h5ad"
        return saved(cells(matrix, genes, form, **obs), path)

    return write


def kinds(*names, rows=40, **options):
    return pd.Categorical(np.resize(np.array(names, object), rows), **options)


def assert_epoch(ds, expected, **options):
    assert_epoch_equals(bm.Loader(ds, 16, shuffle=True, **options), {"X": expected})


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(("stored", "wanted"), [("i4", "f4"), ("f8", "f4"), ("f4", "u2")])
def test_a_query_gets_the_fields_types_genes_and_codes(write, tmp_path, form, stored, wanted):
    known = kinds("T", "B", "NK", categories=["T", "NK", "B"], ordered=True)
    train = bm.open(write(counts(40, 4, dtype=wanted), "cabz", kind=known, age=np.ones(40, "i1")))
    train = train.select_genes(["b", "c", "a"])
    own = kinds("B", None, "T", categories=["B", "unused", "T"])
    path = write(QUERY.astype(stored), "axbyc", form, extra=range(40), age=range(40), kind=own)
    query = bm.open(path, like=bm.Schema.from_dict(train.schema.to_dict()))
    assert query.schema.to_dict() == train.schema.to_dict()
    assert_same(query[:]["obs/kind"], np.resize([2, -1, 0], 40))
    assert_same(query[:]["obs/age"], np.arange(40, dtype="i1"))
    expected = QUERY[:, [2, 4, 0]].astype(wanted)
    for cache in (False, True, bm.DiskCache(tmp_path / "c"), bm.DiskCache(tmp_path / "c")):
        assert_epoch(query, expected, cache=cache)
    assert_epoch(query.select_genes(["a"]).take(slice(3, 30)), expected[3:30, 2:])


def test_the_genes_that_each_file_lacks_are_counted_and_masked(write):
    train = bm.open(write(counts(2, 4), "abcd"), gene_mask=True)
    paths = [write(QUERY[:, :2], "db"), write(QUERY, "abcde"), write(QUERY[:, :3], "abc")]
    message = r"1.h5ad: X lacks 2 of the 4 genes of like= \(a, c\); .*3.h5ad: X lacks 1 of the 4"
    with pytest.warns(UserWarning, match=message):
        query = bm.open(paths, like=train)
    assert query.schema == train.schema
    assert query[[0, 40]]["X_measured"].tolist() == [[False, True, False, True], [True] * 4]
    assert_same(query[:40]["X"], QUERY[:, [0, 1, 0, 0]] * np.float32([0, 1, 0, 1]))


def test_a_file_with_none_of_the_genes_is_refused_even_among_others(write):
    train = bm.open(good := write(counts(2, 3)))
    with pytest.raises(ValueError, match=r"1.h5ad: X has none of the 3 genes .*gene_column="):
        bm.open([good, write(counts(2, 2), ["ENSG1", "ENSG2"])], like=train)


def test_genes_of_one_name_match_only_the_same_list(write):
    train = bm.open(write(QUERY[:, :3], "aba"))
    assert_same(bm.open(write(QUERY[:, 2:], "aba"), like=train)[:]["X"], QUERY[:, 2:])
    with pytest.raises(ValueError, match="several are named 'a'"):
        bm.open(write(QUERY[:, :2], "ab"), like=train)
    unique = bm.open(write(QUERY[:, :2], "ba"))
    summed = bm.open(write(QUERY[:, :3], "aba"), like=unique, duplicate_genes="sum")
    assert_same(summed[:]["X"][:, 1], QUERY[:, 0] + QUERY[:, 2])


@pytest.mark.parametrize("form", [pd.Categorical, list])
def test_an_unseen_label_is_an_error_or_missing(write, tmp_path, form):
    train = bm.open(write(counts(2, 3), kind=pd.Categorical(["T", "B"])))
    path = write(counts(4, 3), kind=form(["T", "new", "B", "new"]))
    with pytest.raises(
        ValueError, match=r"1.h5ad: obs/kind.* lacks 1 of its labels, in 2 rows: 'new'"
    ):
        bm.open(path, like=train)
    query = bm.open(path, like=train, unseen="missing")
    assert labels(bm.concat([query, train]), "obs/kind") == ["T", None, "B", None, "T", "B"]
    for _ in range(2):
        (batch,) = bm.Loader(query, 4, cache=bm.DiskCache(tmp_path / "c"))
        assert batch["obs/kind"].tolist() == [1, -1, 0, -1]


def test_labels_match_however_they_are_stored(write):
    dose = pd.Categorical([0.1, 1.0])
    train = bm.open(write(counts(2, 3), dose=dose, name=["a", "b"], plate=np.int16([1, 2])))
    own = {"dose": np.float32([1, 0.1]), "name": pd.Categorical(["z", None])}
    query = bm.open(write(counts(2, 3), **own, plate=pd.Categorical([9, 4])), like=train)
    assert query.schema == train.schema
    assert (query[:]["obs/dose"].tolist(), query[:]["obs/name"]) == ([1, 0], ["z", None])
    assert_same(query[:]["obs/plate"], np.int16([9, 4]))


@pytest.mark.parametrize(
    ("known", "own", "message"),
    [
        (pd.Categorical(["0", "1"]), [0, 1], "holds numbers such as 0, but like= has text"),
        ([0, 1], ["a", "b"], "is string, but like= has int64"),
        ([0, 1], pd.Categorical(["a", "b"]), "is categorical .* but like= has int64"),
        ([0.5, 1], [1j, 2j], "is complex128, but like= has float64"),
    ],
)
def test_another_kind_of_value_is_refused(write, known, own, message):
    train = bm.open(write(counts(2, 3), y=known))
    with pytest.raises(ValueError, match=message):
        bm.open(write(counts(2, 3), y=own), like=train)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(("value", "dtype"), [(0.5, "i4"), (-1, "u1"), (np.nan, "i8"), (1e6, "f2")])
def test_a_value_that_the_type_cannot_hold_is_an_error(write, form, value, dtype):
    train = bm.open(write(np.ones((2, 3), dtype), form="dense"))
    query = bm.open(write(np.float32([[1, 2, 3], [0, value, 0]]), form=form), like=train)
    assert_same(query[0]["X"], np.array([1, 2, 3], dtype))
    with pytest.raises(bm.FormatError, match=f"X: it holds .* not fit the {np.dtype(dtype)}"):
        query[1]


def test_a_field_that_the_query_lacks_is_left_out_or_missing_on_request(write):
    train = bm.open(write(counts(2, 3), kind=pd.Categorical(["T", "B"]), age=[0.5, 1]))
    path = write(counts(3, 3))
    with pytest.raises(KeyError, match=r"obs/kind.*fields= names fewer"):
        bm.open(path, like=train)
    assert list(bm.open(path, ["obs_names", "X"], like=train).schema) == ["X", "obs_names"]
    query = bm.open(path, like=train, join_obs="outer")
    assert query.schema == train.schema
    assert query[:]["obs/kind"].tolist() == [-1] * 3
    assert np.isnan(query[:]["obs/age"]).all()


def test_an_integer_that_a_file_lacks_is_refused_at_once(write):
    train = bm.open(first := write(counts(2, 3), depth=[1, 2]))
    path = write(counts(3, 3))
    for paths in (path, [first, path]):
        with pytest.raises(
            ValueError, match=r"1\.h5ad has no field 'obs/depth'.*cannot be missing"
        ):
            bm.open(paths, like=train, join_obs="outer")


def test_a_pickle_needs_only_the_query_and_a_state_resumes(write):
    train = bm.open(first := write(counts(2, 3)))
    query = bm.open_splits({"q": write(QUERY, "cbaxy")}, like=train)["q"]
    first.unlink()
    loader = bm.Loader(query, 8, shuffle=True)
    batches = iter(loader)
    next(batches)
    again = bm.Loader(pickle.loads(pickle.dumps(query)), 8, shuffle=True)
    again.load_state_dict(loader.state_dict())
    rest = list(again)
    assert [one.rows.tolist() for one in rest] == [one.rows.tolist() for one in batches]
    assert_same(rest[0]["X"], QUERY[rest[0].rows, 2::-1])


def test_it_serves_plain_files_too(tmp_path):
    train = bm.from_arrays(
        {"y": np.int8([1]), "image": np.ones((1, 2), "f4"), "ids": [np.int16([1])]}
    )
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["image"], file["y"], file["z"] = np.eye(2, dtype="u1"), [5, 6], [0, 0]
        file["wide"] = np.ones((2, 3))
        file.create_dataset("ids", (2,), h5py.vlen_dtype("i8"))[:] = [[1, 2, 3], [4]]
    query = bm.open(tmp_path / "a.h5", like=train)
    assert list(query.schema.items()) == list(train.schema.items())
    assert_same(query[:]["image"], np.eye(2, dtype="f4"))
    assert [row.tolist() for row in query[::-1]["ids"]] == [[4], [1, 2, 3]]
    with pytest.raises(ValueError, match=r"wide is float64 \(3,?\), but like= has float32 \(2,?\)"):
        bm.open(tmp_path / "a.h5", like=train.select("image").rename({"image": "wide"}))


def test_bad_options_are_refused(write):
    train = bm.open(path := write(counts(2, 3)))
    with pytest.raises(TypeError, match="from_dict"):
        bm.open(path, like=train.schema.to_dict())
    with pytest.raises(ValueError, match="genes= cannot"):
        bm.open(path, like=train, genes=["a"])
    with pytest.raises(ValueError, match="unseen= needs like="):
        bm.open(path, unseen="missing")


def test_narrowed_values_take_the_numbers_of_a_wider_join(write):
    train = bm.open(write(counts(2, 3, dtype="u1")))
    query = bm.open(write(QUERY[:, :3], "cba"), like=train)
    wide = bm.open(write(np.ones((1, 70_000), "u1"), [f"g{i}" for i in range(70_000)]))
    options = bm._core.CellOptions()
    options.genes = bm._core.GeneJoin.OUTER
    with pytest.warns(UserWarning, match="poor overlap"):
        both = bm._core.join_cells([wide._native, query._native], ["wide", "query"], options)
    assert_same(both.read(np.arange(1, 41))[1]["X"][:, -3:], QUERY[:, 2::-1].astype("u1"))


@pytest.mark.parametrize(("known", "extra"), [("X", "layers/counts"), ("layers/counts", "X")])
def test_x_and_its_layers_keep_the_same_genes_though_like_has_only_one(tmp_path, known, extra):
    def write(genes):
        adata = cells(QUERY[:, :3], genes)
        adata.layers["counts"] = adata.X
        return saved(adata, tmp_path / f"{genes}.h5ad")

    query = bm.open(write("cab"), [known, extra], like=bm.open(write("abc"), known))
    assert query.schema[extra].columns == list("abc")
    assert_same(query[:][extra], QUERY[:, [1, 2, 0]])


def test_var_has_the_genes_of_like_though_no_matrix_is_read(write):
    train = bm.open(write(QUERY[:, :2], "ca", age=range(40)))
    query = bm.open(write(QUERY, "abcde", age=range(40)), "obs", like=train)
    assert query.var.index.tolist() == ["c", "a"]


def test_two_classes_of_one_name_keep_their_codes(write):
    path = write(QUERY[:, :3], kind=kinds("a", "b", "c"))
    with h5py.File(path, "r+") as file:
        file["obs/kind/categories"][2] = "a"
    ds = bm.open(path)
    assert_same(bm.open(path, like=ds)[:]["obs/kind"], ds[:]["obs/kind"])
    with pytest.raises(ValueError, match="a category of 'obs/kind' twice"):
        bm.open([path, path], like=ds)
