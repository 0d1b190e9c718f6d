"""compat.AnnCollection against anndata's, and where that one is at fault, against the objects."""

import pickle

import anndata
import h5py
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from ann_support import assert_views_match, original, pair, written
from cell_support import cells, counts, dense, listed
from support import assert_same, write_h5ad

from batchmill.compat import AnnCollection

INDICES = [
    3,
    "b2",
    slice(None),
    slice(2, 9, 3),
    slice(None, None, -2),
    slice("a4", "b1"),
    [8, 0, 8, 6],
    ["b0", "a1"],
    (slice(4, 8), [3, 0]),
    ([7, 1], slice(1, 3)),
    (slice(None), "g2"),
    ([5, 9], ["g3", "g1"]),
]


@pytest.mark.parametrize("source", ["memory", "backed", "paths"])
@pytest.mark.parametrize("form", ["dense", "csr"])
def test_views_equal_anndatas(tmp_path, form, source):
    theirs = original("AnnCollection")(pair(form), label="batch")
    ours = AnnCollection(written(pair(form), tmp_path, source), label="batch")
    assert (ours.shape, len(ours), ours.limits) == (theirs.shape, len(theirs), theirs.limits)
    assert ours.has_backed == (source != "memory")
    pd.testing.assert_frame_equal(ours.obs, theirs.obs)
    for index in INDICES:
        assert_views_match(ours[index], theirs[index])
    assert_views_match(ours[np.arange(11) % 3 == 0], theirs[[0, 3, 6, 9]])
    assert_views_match(ours[2:10, 1:][[5, 0], [2, 0]], theirs[2:10, 1:][[5, 0], [2, 0]])


@pytest.mark.parametrize(
    "options",
    [
        {"join_obs": "outer"},
        {"join_obs": None, "label": "batch"},
        {"join_obsm": "inner"},
        {"keys": ["p", "q"], "label": "batch", "index_unique": "-"},
        {"harmonize_dtypes": False, "join_obs": None},
        {"convert": lambda values: dense(values)[::-1]},
        {"convert": {"X": dense, "obsm": np.negative, "obs": {"depth": lambda values: values + 1}}},
    ],
    ids=lambda options: "-".join(options),
)
def test_options_mean_what_they_do_in_anndata(options):
    theirs, ours = original("AnnCollection")(pair(), **options), AnnCollection(pair(), **options)
    pd.testing.assert_frame_equal(ours.obs, theirs.obs)
    assert (ours.obsm is None) == (theirs.obsm is None)
    for index in (slice(0, 3), slice(7, 9), [9, 1]):
        assert_views_match(ours[index], theirs[index])
    found, expected = ours.to_adata(), theirs.to_adata()
    assert (found.X, found.shape, list(found.obsm)) == (None, expected.shape, list(expected.obsm))
    assert {name: listed(column) for name, column in found.obs.items()} == {
        name: listed(column) for name, column in expected.obs.items()
    }


@pytest.mark.parametrize("form", ["dense", "csr"])
def test_variables_are_joined_as_in_anndata(form):
    first, second = pair(form)
    adatas = {"u": first, "v": second[:, [3, 0, 2]].copy()}
    with pytest.raises(ValueError, match="join_vars='inner'"):
        AnnCollection(adatas)
    theirs = original("AnnCollection")(adatas, join_vars="inner", label="from")
    ours = AnnCollection(adatas, join_vars="inner", label="from")
    for index in (slice(None), [10, 2], (slice(4, 8), ["g3", "g0"])):
        assert_views_match(ours[index], theirs[index])


def test_iterate_axis_and_lazy_attr_equal_anndatas():
    theirs, ours = original("AnnCollection")(pair()), AnnCollection(pair())
    for options in ({}, {"drop_last": True}, {"shuffle": True}, {"axis": 1}):
        runs = []
        for collection in (ours, theirs):
            np.random.seed(0)
            runs.append(list(collection.iterate_axis(3, **options)))
        for (found, rows), (expected, their_rows) in zip(*runs, strict=True):
            assert rows == their_rows
            assert_views_match(found, expected)
    for arguments in (("X",), ("layers", "twice"), ("obsm", "pca"), ("obs", "depth")):
        found, expected = ours.lazy_attr(*arguments), theirs.lazy_attr(*arguments)
        assert (found.shape, found.ndim) == (expected.shape, expected.ndim)
        assert_same(dense(found[[7, 2]]), dense(expected[[7, 2]]))
        assert found.dtype == expected[[7, 2]].dtype
    assert_same(ours.lazy_attr("obsm", "pca")[4:8, 1], theirs.lazy_attr("obsm", "pca")[4:8, 1])


def test_a_view_becomes_an_anndata_object():
    found = AnnCollection(pair(), convert=dense)[[9, 1], 1:].to_adata()
    expected = anndata.concat(pair())[[9, 1], 1:]
    assert scipy.sparse.issparse(found.X)
    pd.testing.assert_frame_equal(found.to_df(), expected.to_df())
    pd.testing.assert_frame_equal(found.to_df("twice"), expected.to_df("twice"))
    assert listed(found.obs["kind"]) == listed(expected.obs["kind"])
    assert_same(found.obsm["pca"], expected.obsm["pca"])


def test_rows_and_labels_stay_paired_without_strict_indices():
    view = AnnCollection(pair("dense"), indices_strict=False)[[9, 1, 7, 0]]
    expected = anndata.concat(pair("dense"))[[9, 1, 7, 0]]
    assert_same(view.X, expected.X)
    assert_same(view.obs["depth"], expected.obs["depth"])


@pytest.mark.parametrize("join_obs", ["inner", "outer", None])
def test_differing_categories_are_united(join_obs):
    first, second = pair()
    second.obs["kind"] = pd.Categorical(["NK", "T", None, "NK", "T"])
    kind = AnnCollection([first, second], join_obs=join_obs)[[6, 0, 8]].obs["kind"]
    assert list(kind.cat.categories) == ["B", "T", "NK"]
    assert listed(kind) == ["NK", first.obs["kind"].iloc[0], None]


@pytest.mark.parametrize("source", ["memory", "paths"])
def test_data_frames_in_obsm_and_mixed_forms(tmp_path, source):
    adatas = [pair("dense")[0], pair("csc")[1]]
    for adata in adatas:
        adata.obsm["frame"] = adata.obs[["depth", "kind"]].copy()
    view = AnnCollection(written(adatas, tmp_path, source))[[7, 2]]
    expected = anndata.concat(adatas)[[7, 2]]
    pd.testing.assert_frame_equal(
        view.obsm["frame"], pd.concat([adata.obsm["frame"] for adata in adatas]).iloc[[7, 2]]
    )
    for one in (view, pickle.loads(pickle.dumps(view))):
        assert_same(one.X.toarray(), dense(expected.X))


def test_a_folder_gives_one_member_for_each_file(tmp_path):
    written(pair(), tmp_path, "paths")
    collection = AnnCollection(tmp_path, label="file")
    assert listed(collection.obs["file"]) == ["0"] * 6 + ["1"] * 5


def test_columns_added_to_obs_show_in_views():
    collection = AnnCollection(pair())
    collection.obs["new"] = np.arange(11)
    assert collection[[4, 2]].obs["new"].tolist() == [4, 2]


def test_the_last_cell_no_cells_and_an_object_without_x():
    assert_same(AnnCollection(pair("dense"))[-1].X, pair("dense")[1].X[-1:])
    assert AnnCollection(pair())[[]].X.shape == (0, 4)
    bare = AnnCollection([anndata.AnnData(obs=pair()[0].obs)])
    assert bare[:2].X is None
    assert bare[:2].to_adata().shape == (2, 0)


def test_mistakes_are_refused():
    collection = AnnCollection(pair())
    for index in (11, [-12], np.ones(3, bool), 0.5, (0, 4), (0, 0, 0)):
        with pytest.raises(IndexError):
            collection[index]
    with pytest.raises(KeyError, match="zz"):
        collection[["a0", "zz"]]
    with pytest.raises(KeyError, match="only_first"):
        collection[0].obs["only_first"]
    with pytest.raises(TypeError, match="not both"):
        AnnCollection({"u": pair()[0]}, keys=["v"])
    with pytest.raises(ValueError, match="join_obs"):
        AnnCollection(pair(), join_obs="left")
    with pytest.warns(UserWarning, match="not unique"):
        AnnCollection([cells(counts(1, 1))] * 2)


def test_an_in_place_converter_is_not_applied_twice():
    def add_one(values):
        values += 1
        return values

    adata = anndata.AnnData(np.ones((2, 3)), obsm={"p": np.zeros((2, 1))})
    view = AnnCollection([adata], convert={"obsm": add_one})[:]
    assert [view.obsm["p"].tolist() for _ in range(2)] == [[[1], [1]]] * 2


def test_an_unreadable_obsm_entry_does_not_stop_a_collection(tmp_path):
    path = write_h5ad(tmp_path / "a.h5ad", np.ones((2, 3)))
    with h5py.File(path, "a") as file:
        file.create_group("obsm/airr").attrs["encoding-type"] = "awkward-array"
    with pytest.warns(UserWarning, match="obsm"):
        assert AnnCollection([path])[:].X.sum() == 6
