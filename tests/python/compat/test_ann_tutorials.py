"""The steps of anndata's tutorials give the same results with our classes as with its own."""

import pickle

import anndata
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import torch
from ann_support import original, written
from cell_support import cells, counts, listed
from sklearn.decomposition import IncrementalPCA
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import LabelEncoder, OneHotEncoder
from support import assert_same, run_python

from batchmill.compat import AnnCollection, AnnLoader

# The tutorials assign through `obs[column].loc`, of which pandas 2 warns and which 3 ignores.
chained = pytest.mark.skipif(pd.__version__ >= "3", reason="pandas has no chained assignment")
pytestmark = [
    pytest.mark.filterwarnings("ignore:(?s).*ChainedAssignmentError"),
    pytest.mark.filterwarnings("ignore:(?s).*a copy of a slice"),
]


def studies():
    """One study has a single sample name and its runs in another column; one has cell types."""
    ward = cells(
        counts(14, 7, 1, density=0.8),
        "ABCDEFG",
        prefix="w",
        sample=pd.Categorical(["all"] * 14),
        run=pd.Categorical(["early", "late"] * 7),
    )
    atlas = cells(
        counts(18, 6, 2, density=0.8),
        "HFDCBA",
        prefix="a",
        sample=pd.Categorical(["p1", "p2", "p3"] * 6),
        kind=pd.Categorical(["B", "T"] * 9),
    )
    ward.obsm["antibodies"], atlas.obsm["proteins"] = np.ones((14, 2)), np.ones((18, 3))
    return ward, atlas


def joined(kind, members, **options):
    named = dict(zip(["ward", "atlas"], members, strict=True))
    return kind(
        named, join_vars="inner", join_obs="outer", join_obsm="inner", label="study", **options
    )


def one_hot(column):
    encoder = OneHotEncoder(sparse_output=False, dtype=np.float32).fit(column.to_numpy()[:, None])
    return lambda values: encoder.transform(values.to_numpy()[:, None])


SAMPLES = ["early", "late"] * 7 + ["p1", "p2", "p3"] * 6


def test_one_object_is_served_with_encoded_labels():
    _, atlas = studies()
    atlas.obs["depth"] = np.ravel(atlas.X.sum(1))
    numbered = LabelEncoder().fit(atlas.obs["kind"]).transform
    convert = {"obs": {"sample": one_hot(atlas.obs["sample"]), "kind": numbered}}
    loader = AnnLoader(atlas, batch_size=8, shuffle=True, convert=convert, use_cuda=False)
    assert len(loader.dataset) == 18
    batches = list(loader)
    assert sorted(name for batch in batches for name in batch.obs_names) == sorted(atlas.obs_names)
    for view in [loader.dataset[:10], loader.dataset[:], *batches]:
        own = atlas.obs.loc[view.obs_names]
        assert_same(view.X.numpy(), atlas[view.obs_names].X.toarray())
        assert_same(view.obs["sample"].numpy(), np.eye(3, dtype="f4")[own["sample"].cat.codes])
        assert view.obs["kind"].tolist() == own["kind"].cat.codes.tolist()
        assert torch.equal(view.obs["depth"], view.X.sum(1))


@pytest.mark.parametrize("source", ["memory", "backed", "paths"])
def test_a_collection_is_looked_at_converted_and_split(tmp_path, source):
    members, whole = written(studies(), tmp_path, source), anndata.concat(studies())
    lazy = AnnCollection(members, join_vars="inner", join_obs=None, label="study")
    assert lazy[12:16].obs.keys() == ["sample"]
    assert list(lazy[12:16].obs["sample"][:3]) == ["all", "all", "p1"]
    assert lazy.obsm is None

    collection = AnnCollection(members, join_vars="inner", join_obsm="inner", label="study")
    assert not collection.obsm
    assert collection[12:16].obs.df["study"].tolist() == ["0", "0", "1", "1"]
    assert scipy.sparse.issparse(collection[12:16].X)
    collection.convert = {"X": lambda matrix: matrix.toarray()}
    assert_same(collection[12:16].X, whole[12:16, collection.var_names].X.toarray())

    train, test = train_test_split(collection, random_state=0)
    assert sorted([*train.obs_names, *test.obs_names]) == sorted(whole.obs_names)
    for part in (collection, train):
        loader = AnnLoader(part, batch_size=5)
        assert loader.dataset[:2].X.dtype == torch.float32
        expected = whole[part.obs_names, collection.var_names].X.toarray()
        assert_same(torch.cat([view.X for view in loader]).numpy(), expected)


def projected(kind, members):
    collection = joined(kind, members, convert={"X": lambda matrix: matrix.toarray()})
    ward, _ = studies()
    collection.obsm["pca"] = np.empty((len(collection), 3))
    collection.obs["sample"].loc[ward.obs_names] = ward.obs["run"]
    pca = IncrementalPCA(3)
    for view, _ in collection.iterate_axis(8):
        pca.partial_fit(view.X)
    for view, rows in collection.iterate_axis(8):
        collection.obsm["pca"][rows] = pca.transform(view.X)
    return collection.to_adata()


@chained
@pytest.mark.parametrize("source", ["memory", "backed", "paths"])
def test_a_collection_is_relabelled_and_projected_in_pieces(tmp_path, source):
    found = projected(AnnCollection, written(studies(), tmp_path, source))
    expected = projected(original("AnnCollection"), studies())
    assert found.X is None
    assert listed(found.obs["sample"]) == listed(expected.obs["sample"]) == SAMPLES
    np.testing.assert_allclose(found.obsm["pca"], expected.obsm["pca"], atol=1e-4)


def half_supervised(collection_kind, loader_kind):
    """What a model would get for each cell, and the annotations after its guesses are stored."""
    ward, atlas = studies()
    collection = joined(collection_kind, (ward, atlas))
    obs = collection.obs
    obs["sample"].loc[ward.obs_names] = ward.obs["run"]
    obs["depth"] = pd.Series(dtype="float32")
    for view, rows in collection.iterate_axis(10):
        obs["depth"].iloc[rows] = np.ravel(view.X.sum(1))
    kinds = one_hot(obs["kind"])
    collection.convert = {
        "obs": {"sample": one_hot(obs["sample"]), "kind": lambda column: kinds(column)[:, :-1]}
    }

    loader, seen = loader_kind(collection, batch_size=16, shuffle=True), {}
    for view in loader:
        known = view.obs["kind"].sum(1).bool().numpy()
        for part in (view[known], view[~known]):
            inputs = [part.X, *part.obs.to_dict(keys=["sample", "kind", "depth"]).values()]
            seen |= dict(zip(part.obs_names, torch.column_stack(inputs).tolist(), strict=True))

    obs["guess"] = pd.Series(dtype=atlas.obs["kind"].dtype)
    for view, rows in loader.dataset.iterate_axis(10):
        obs["guess"].iloc[rows] = np.where(view.X[:, 0] > 3, "B", "T")
    obs["guess"].loc[atlas.obs_names] = atlas.obs["kind"]
    return seen, {name: listed(column) for name, column in collection.to_adata().obs.items()}


@chained
def test_labelled_and_unlabelled_cells_are_served_from_a_relabelled_collection():
    np.random.seed(0)
    seen, obs = half_supervised(AnnCollection, AnnLoader)
    assert len(seen) == 32
    assert obs["sample"] == SAMPLES
    assert (seen, obs) == half_supervised(original("AnnCollection"), original("AnnLoader"))


@pytest.mark.parametrize(
    "statement",
    [
        "obs.loc[ward.obs_names, 'sample'] = ward.obs['run']",
        "obs.loc[ward.obs_names, 'sample'] = ['early', 'late'] * 7",
        "obs.loc[obs['study'] == 'ward', 'sample'] = 'p2'",
        "obs.loc[['w1', 'a0'], 'sample'] = ['new', None]",
        "obs.loc['w3', 'sample'] = 'new'",
        "obs.at['w3', 'sample'] = 'new'",
        "obs.iloc[2:5, 0] = 'new'",
        pytest.param("obs['sample'][obs['study'] == 'ward'] = 'new'", marks=chained),
        pytest.param("obs['sample'].iloc[[3, 1]] = ['x', 'y']", marks=chained),
    ],
)
def test_a_united_column_takes_labels_as_strings_would_and_stays_categorical(statement):
    ward, atlas = studies()
    collection = joined(AnnCollection, (ward, atlas))
    earlier, plain = collection[:].obs["sample"], collection.obs.astype({"sample": object})
    for obs in (collection.obs, plain):
        exec(statement, {"obs": obs, "ward": ward})
    found = collection[:].obs["sample"]
    assert listed(found) == listed(plain["sample"])
    assert list(found.cat.categories[:4]) == ["all", "p1", "p2", "p3"]
    assert collection.obs.dtypes["sample"] == pd.CategoricalDtype(list(found.cat.categories))
    assert listed(earlier) == ["all"] * 14 + listed(atlas.obs["sample"])


def test_new_labels_leave_the_objects_alone():
    ward, atlas = studies()
    ward.obs["sample"] = "p1"
    collection = joined(AnnCollection, (ward, atlas))
    collection.obs.loc["w0", "sample"] = "new"
    assert list(collection.obs["sample"].cat.categories) == ["p1", "p2", "p3", "new"]
    assert list(atlas.obs["sample"].cat.categories) == ["p1", "p2", "p3"]


def test_codes_widen_for_more_labels_than_a_byte_holds():
    members = [cells(np.ones((200, 1)), prefix=p, sample=pd.Categorical([p] * 200)) for p in "ab"]
    collection, names = AnnCollection(members), [f"s{i}" for i in range(200)]
    collection.obs.loc[members[0].obs_names, "sample"] = names
    collection.obs.loc["b0", "sample"] = "last"
    assert listed(collection[:].obs["sample"]) == [*names, "last", *["b"] * 199]


def test_a_frame_with_a_united_column_is_saved_and_read_without_batchmill(tmp_path):
    collection = joined(AnnCollection, studies())
    collection.obs.loc["w0", "sample"] = "new"
    with anndata.settings.override(allow_write_nullable_strings=True):
        anndata.AnnData(obs=collection.obs).write_h5ad(tmp_path / "obs.h5ad")
    assert list(anndata.read_h5ad(tmp_path / "obs.h5ad").obs["sample"][:2]) == ["new", "all"]

    (tmp_path / "obs.pickle").write_bytes(pickle.dumps(collection.obs))
    program = f"""
import sys, pandas
obs = pandas.read_pickle({str(tmp_path / "obs.pickle")!r})
obs.loc["w1", "sample"] = "p3"
print(*obs["sample"][:3], "batchmill" in sys.modules)
"""
    assert run_python(program).stdout.split() == ["new", "p3", "all", "False"]
