"""A DiskCache over a store serves its rows only for as long as they are the store's."""

import numpy as np
import pytest
import zarr
from network import *  # noqa: F403
from servers import files
from support import assert_same
from zarr_support import contents, write_store, zipped

import batchmill as bm

X = np.arange(1, 641, dtype="i8").reshape(20, 32)
CHANGED = np.concatenate([X[:4], -X[4:8], X[8:12], X[12:16] * 0, X[16:]])


@pytest.fixture
def cache(tmp_path):
    return bm.DiskCache(tmp_path / "cache", size="16MiB")


def epoch(source, cache):
    """The rows, and whether the source was read for them."""
    ds = source if isinstance(source, bm.Dataset) else bm.open(source, "x")
    loader = bm.Loader(ds, 20, cache=cache)
    (batch,) = loader
    return batch["x"], loader.stats()["bytes_read"] > 0


def assert_cache_follows(store, publish, cache):
    """Rewrites one chunk and then deletes another. Neither touches the array's document."""
    for values in (X, np.concatenate([CHANGED[:8], X[8:]]), CHANGED):
        array = zarr.open_array(store / "x")
        for row in range(0, 20, 4):
            if (array[row] != values[row]).any():
                array[row : row + 4] = values[row : row + 4]
        source = publish()
        for reads in (True, False):
            rows, did_read = epoch(source, cache)
            assert_same(rows, values)
            assert did_read == reads


@pytest.mark.parametrize(("version", "shards"), [(2, None), (3, None), (3, (8, 32))])
def test_a_changed_chunk_in_a_folder_replaces_the_entry(tmp_path, cache, version, shards):
    store = write_store(tmp_path / "s.zarr", version, x=X, options={"shards": shards})
    assert_cache_follows(store, lambda: store, cache)


def test_a_changed_chunk_in_a_zip_replaces_the_entry(tmp_path, cache):
    store = write_store(tmp_path / "s.zarr", x=X)
    assert_cache_follows(store, lambda: zipped(store, tmp_path / "s.zip"), cache)


def test_a_changed_chunk_on_a_server_that_cannot_list_replaces_the_entry(
    tmp_path, cache, serve, fence
):
    store = write_store(tmp_path / "s.zarr", x=X)
    server = serve(files({}))

    def publish():
        server.answer = files(contents(store))
        return server.url + "/"

    assert_cache_follows(store, publish, cache)


def test_a_changed_chunk_in_a_bucket_replaces_the_entry(
    tmp_path, cache, seaweedfs, fence, monkeypatch
):
    monkeypatch.setenv("AWS_ENDPOINT_URL", seaweedfs.url)
    # With this fill value no chunk is left out, so none has to be deleted from the bucket.
    store = write_store(tmp_path / "s.zarr", x=X, options={"fill_value": 7})

    def publish():
        for key, data in contents(store).items():
            seaweedfs.put(f"public/cached.zarr/{key}", data)
        return "s3://public/cached.zarr"

    assert_cache_follows(store, publish, cache)


def test_arrays_of_one_store_have_entries_of_their_own(tmp_path, cache):
    words = np.array(["a" * 100, "b" * 100] * 10, "T")
    store = write_store(tmp_path / "s.zarr", 3, True, x=X, y=-X, s=words, t=words[::-1])
    archive = zipped(store, tmp_path / "s.zip")
    for reads in (True, False):
        loader = bm.Loader(bm.open(archive), 20, cache=cache)
        (batch,) = loader
        assert_same(batch["x"], X)
        assert_same(batch["y"], -X)
        assert (batch["s"], batch["t"]) == (words.tolist(), words[::-1].tolist())
        assert (loader.stats()["bytes_read"] > 0) == reads


def test_a_change_under_an_open_dataset_is_an_error(tmp_path, cache):
    store = write_store(tmp_path / "s.zarr", x=X)
    ds = bm.open(store)
    epoch(ds, cache)
    zarr.open_array(store / "x")[:4] = 5
    with pytest.raises(bm.FormatError, match="x: its chunks were changed after the store was"):
        epoch(ds, cache)
