"""What `open` and `len` learn about files is kept in a disk cache."""

import os
import pickle
import warnings

import h5py
import numpy as np
import pandas as pd
import pytest
from cache_support import entries
from cell_support import assert_equals_anndata, cells, counts, replace, saved
from network import *  # noqa: F403
from servers import files
from support import assert_epoch_equals, assert_same

import batchmill as bm

MATRIX = counts(300, 40)


@pytest.fixture
def cache(tmp_path):
    return bm.DiskCache(tmp_path / "cache")


def written(path, matrix=MATRIX, form="csc", **options):
    kind = pd.Categorical(np.arange(len(matrix)) % 3)
    return saved(cells(matrix, form=form, kind=kind, **options), path, compression="gzip")


def bytes_read():
    with open("/proc/self/io") as counters:
        return int(counters.readline().split()[1])


@pytest.mark.parametrize("form", ["csc", "csr", "dense"])
def test_every_kind_of_field_comes_back(tmp_path, cache, form):
    adata = cells(
        MATRIX[:4],
        form=form,
        text=pd.Categorical(["b", None, "a", "é"], ordered=True),
        number=pd.Categorical([0.5, 2.0, 0.5, 3.0]),
        whole=pd.Categorical([-7, 2**40, 0, 0]),
        flag=pd.Categorical([True, False, True, True]),
        plain=np.array(["x", "", "zz", "x"], object),
        nullable=pd.array([1, None, 3, 4], "Int32"),
    )
    adata.layers["twice"] = adata.X * 2
    adata.obsm["pca"] = np.arange(8.0).reshape(4, 2)
    adata.raw = cells(MATRIX[:4, :7], list("abcdefg"))
    path = saved(adata, tmp_path / "a.h5ad")
    for _ in range(2):
        assert_equals_anndata(lambda fields: bm.open(path, fields, cache=cache), adata)
    assert entries(tmp_path / "cache")


@pytest.mark.parametrize("form", ["csc", "csr", "dense"])
def test_a_second_run_plans_without_reading_the_files(tmp_path, cache, form):
    matrix = counts(400, 3000, density=0.05)
    paths = [written(tmp_path / f"{number}.h5ad", matrix, form) for number in range(20)]

    def cost():
        before = bytes_read()
        ds = bm.open(paths, cache=cache)
        loader = bm.Loader(ds, 16, shuffle=bm.BlockShuffle(100, 400), memory="64MiB")
        assert len(loader) == 20 * 400 // 16
        return bytes_read() - before

    first = cost()
    # The size of a packed row is still taken from eight places in the data.
    assert cost() < first / (3 if form == "csc" else 2)


def test_a_changed_file_is_learned_again(tmp_path, cache):
    path = written(tmp_path / "a.h5ad")
    assert_epoch_equals(bm.Loader(bm.open(path, cache=cache), 50), {"X": MATRIX})
    before = path.stat()
    with h5py.File(path, "r+") as file:
        file["X/indices"][:] = len(MATRIX) - 1 - file["X/indices"][:]
        file["obs/kind/categories"][:] = [7, 8, 9]
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    ds = bm.open(path, cache=cache)
    assert ds.schema["obs/kind"].categories == [7, 8, 9]
    assert_epoch_equals(bm.Loader(ds, 50), {"X": MATRIX[::-1]})


def test_a_file_that_changes_before_it_is_read_is_refused(tmp_path, cache):
    path = written(tmp_path / "a.h5ad")
    bm.open(path, cache=cache)
    ds = bm.open(path, cache=cache)
    written(path, MATRIX[:100])
    for field in "X", "obs/kind":
        with pytest.raises(bm.FormatError, match="after it was opened"):
            ds.select(field)[0]


def test_a_url_is_remembered_by_its_etag_and_without_its_secrets(tmp_path, cache, serve):
    contents = {}
    url = serve(files(contents)).url.replace("//", "//ada:sesame@") + "/a.h5ad"
    for matrix in MATRIX, MATRIX, MATRIX[::-1]:
        contents["a.h5ad"] = written(tmp_path / "a.h5ad", matrix).read_bytes()
        ds = bm.open(url + "?X-Amz-Signature=sesame", cache=cache)
        assert_epoch_equals(bm.Loader(ds, 50), {"X": matrix, "obs/kind": np.arange(300) % 3})
    kept = entries(tmp_path / "cache")
    assert len(kept) == 3
    assert not any(b"sesame" in entry.read_bytes() for entry in kept)


def test_a_file_that_links_to_another_is_not_remembered(tmp_path, cache):
    path, other = written(tmp_path / "a.h5ad"), written(tmp_path / "b.h5ad")
    with h5py.File(path, "r+") as file:
        del file["var"]
        file["var"] = h5py.ExternalLink("b.h5ad", "var")
    assert bm.open(path, cache=cache).schema["X"].columns[0] == "g0"
    replace(other, "var/_index", [f"new{gene}" for gene in range(40)])
    assert bm.open(path, cache=cache).schema["X"].columns[0] == "new0"


def test_each_choice_of_fields_and_names_has_its_own_summary(tmp_path, cache):
    adata = cells(MATRIX, form="csc", a=np.arange(300))
    adata.var["symbol"] = [f"s{gene}" for gene in range(40)]
    path = saved(adata, tmp_path / "a.h5ad")
    for _ in range(2):
        assert list(bm.open(path, cache=cache).schema) == ["X", "obs/a"]
        assert list(bm.open(path, "obs", cache=cache).schema) == ["obs/a"]
        assert bm.open(path, gene_column="symbol", cache=cache).schema["X"].columns[1] == "s1"
        assert_same(bm.open(path, genes=["g5", "g2"], cache=cache)[:]["X"], MATRIX[:, [5, 2]])
        with pytest.raises(ValueError, match="is AnnData, but group= is for"):
            bm.open(path, group="obs", cache=cache)


def test_damage_to_any_entry_costs_only_speed(tmp_path, cache):
    paths = [written(tmp_path / "a.h5ad"), written(tmp_path / "b.h5ad", form="csr")]

    def check():
        ds = bm.open(paths, cache=cache)
        assert ds.schema["X"].columns == [f"g{gene}" for gene in range(40)]
        loader = bm.Loader(ds, 200, shuffle=bm.BlockShuffle(100, 200))
        assert_epoch_equals(loader, {"X": np.vstack([MATRIX] * 2)})

    check()
    assert len(entries(tmp_path / "cache")) == 6
    for entry in entries(tmp_path / "cache"):
        whole = entry.read_bytes()
        for damaged in whole[:-9] + bytes([whole[-9] ^ 1]) + whole[-8:], whole[:-1], b"":
            entry.write_bytes(damaged)
            check()
            assert entry.read_bytes() == whole


def test_a_folder_that_cannot_be_made_warns_once(tmp_path):
    paths = [written(tmp_path / f"{number}.h5ad") for number in range(9)]
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        ds = bm.open(paths, cache=bm.DiskCache(paths[0] / "cache"))
        assert_epoch_equals(bm.Loader(ds, 500), {"X": np.vstack([MATRIX] * 9)})
    assert ["disk cache" in str(one.message) for one in caught] == [True]


def test_all_splits_together_warn_once(tmp_path):
    path = written(tmp_path / "a.h5ad")
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        splits = bm.open_splits(dict.fromkeys("abc", path), cache=bm.DiskCache(path / "cache"))
    assert ["disk cache" in str(one.message) for one in caught] == [True]
    assert_epoch_equals(bm.Loader(splits["c"], 100), {"X": MATRIX})


def test_cached_rows_are_shared_with_a_dataset_that_was_opened_plainly(tmp_path, cache):
    path = written(tmp_path / "a.h5ad")
    list(bm.Loader(bm.open(path, "X"), 50, cache=cache))
    for _ in range(2):
        ds = pickle.loads(pickle.dumps(bm.open(path, "X", cache=cache)))
        loader = bm.Loader(ds, 50, cache=cache)
        assert_epoch_equals(loader, {"X": MATRIX})
        assert loader.stats()["bytes_read"] == 0


def test_zip_still_compares_the_names_of_remembered_cells(tmp_path, cache):
    one, other = written(tmp_path / "a.h5ad"), written(tmp_path / "b.h5ad")
    replace(other, "obs/_index", [f"c{cell}" for cell in range(300)][::-1])
    for _ in range(2):
        with pytest.warns(UserWarning, match="the names of the cells differ"):
            bm.zip([bm.open(one, "X", cache=cache), bm.open(other, "obs", cache=cache)])


def test_the_cache_has_to_be_a_disk_cache(tmp_path):
    with pytest.raises(TypeError, match="DiskCache for cache, found True"):
        bm.open(written(tmp_path / "a.h5ad"), cache=True)
