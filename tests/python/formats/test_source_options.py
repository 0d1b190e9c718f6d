"""`bm.Source`: one file of a collection with options of its own."""

import pickle
import tarfile

import h5py
import numpy as np
import pandas as pd
import pytest
from cell_support import cells, counts, labels, saved
from support import assert_same

import batchmill as bm

pytestmark = pytest.mark.usefixtures("warnings_are_errors")

FIRST, RAW = counts(4, 3), counts(2, 3, seed=1)
BOTH = np.vstack([FIRST, RAW[:, ::-1]])
RENAME = {"raw/X": "X", "obs/label": "obs/kind"}


@pytest.fixture
def paths(tmp_path):
    first = cells(FIRST, "abc", kind=pd.Categorical(list("TTBB")))
    other = cells(RAW[:, :2] / 7, ["E3", "E2"], label=["NK", "T"], kind=[1, 2])
    other.var["symbol"] = ["c", "b"]
    raw = cells(RAW, ["E3", "E2", "E1"])
    raw.var["symbol"] = list("cba")
    other.raw = raw
    return saved(first, tmp_path / "first.h5ad"), saved(other, tmp_path / "other.h5ad")


def assert_united(ds):
    assert list(ds.schema) == ["X", "obs/kind"]
    assert_same(ds[:]["X"], BOTH)
    assert labels(ds, "obs/kind") == [*"TTBB", "NK", "T"]


@pytest.mark.parametrize("fields", [None, ["X", "obs"], ["X", "obs/kind"]])
def test_one_file_has_other_names_for_its_genes_and_fields(paths, tmp_path, monkeypatch, fields):
    monkeypatch.chdir(tmp_path)
    sources = [paths[0], bm.Source("other.h5ad", gene_column="symbol", rename=RENAME)]
    for cache in (None, bm.DiskCache(tmp_path / "c"), bm.DiskCache(tmp_path / "c")):
        ds = bm.open(sources, fields, genes="inner", cache=cache)
        assert_united(ds)
    monkeypatch.chdir("/")
    assert_united(pickle.loads(pickle.dumps(ds)))


def test_it_works_with_splits_like_and_archives(paths, tmp_path):
    with tarfile.open(tmp_path / "other.tar", "w") as archive:
        archive.add(paths[1], "other.h5ad")
    other = bm.Source(tmp_path / "other.tar", gene_column="symbol", rename=RENAME)
    assert_united(bm.open([paths[0], other], genes="inner"))
    splits = bm.open_splits({"a": paths[0], "b": other}, genes="inner")
    assert_united(bm.concat(splits.values()))
    query = bm.open(other, like=bm.open(paths[0]), unseen="missing")
    assert_same(query[:]["X"], BOTH[4:])
    assert labels(query, "obs/kind") == [None, "T"]


def test_each_file_may_have_its_own_modality(corpus):
    path = corpus / "singlecell/mudata_v0.1.2_axis0.h5mu"
    with h5py.File(path) as file:
        name = next(iter(file["mod"]))
    alone = bm.open(path, "X", modality=name)
    assert_same(bm.open(bm.Source(path, modality=name), "X", modality="no")[:]["X"], alone[:]["X"])


@pytest.mark.parametrize("fields", [None, ["x", "meta"], ["x", "meta/y"]])
@pytest.mark.parametrize("step", [1, -1])
def test_plain_files_are_renamed_too(tmp_path, fields, step):
    for name, columns in {"a": {"x": 1, "meta/y": 2}, "b": {"data": 3, "info/y": 4}}.items():
        with h5py.File(tmp_path / f"{name}.h5", "w") as file:
            file.update({key: [value] for key, value in columns.items()})
    other = bm.Source(tmp_path / "b.h5", rename={"data": "x", "info": "meta"})
    batch = bm.open([tmp_path / "a.h5", other][::step], fields)[::step]
    assert {name: values.tolist() for name, values in batch.items()} == {
        "x": [1, 3],
        "meta/y": [2, 4],
    }
    with pytest.raises(ValueError, match="modality= is for single-cell files"):
        bm.open(bm.Source(tmp_path / "a.h5", modality="rna"))


def test_bad_options_are_refused(paths):
    with pytest.raises(KeyError, match=r"other.h5ad.*obs/lable"):
        bm.open(bm.Source(paths[1], rename={"obs/lable": "obs/kind"}))
    with pytest.raises(ValueError, match=r"other\.h5ad: after rename, two fields are named 'y'"):
        bm.open(bm.Source(paths[1], rename={"obs/label": "y", "obs/kind": "y"}))
    with pytest.raises(TypeError, match="genes"):
        bm.Source(paths[0], genes="inner")
    with pytest.raises(TypeError, match="a name for modality"):
        bm.Source(paths[0], modality=1)
    with pytest.raises(TypeError, match="only open and open_splits"):
        bm.check(bm.Source(paths[0]))


def test_files_that_are_read_together_share_their_options(corpus):
    images, digits = sorted((corpus / "classic").glob("t10k-*"))
    both = bm.Source(corpus / "classic/t10k-*", rename={"label": "y"})
    assert_same(bm.open(both)[:5]["y"], bm.open([images, digits])[:5]["label"])
    with pytest.raises(ValueError, match="read together"):
        bm.open([images, bm.Source(digits, rename={"label": "y"})])


def test_a_source_shows_no_secret():
    assert "secret" not in repr(bm.Source("https://me:secret@localhost/a.h5ad?key=secret"))
