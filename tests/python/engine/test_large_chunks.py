"""Rows of chunks that are a large part of a window, whose edges then cut them."""

import h5py
import numpy as np
import pytest

import batchmill as bm

pytestmark = pytest.mark.filterwarnings("ignore:shuffle=True. a batch draws on only")

ROWS = 500
IMAGES = np.random.default_rng(0).integers(0, 256, (16 * ROWS, 24, 24, 3), dtype="u1")
OPTIONS = {"batch_size": 48, "memory": "8MiB", "threads": 1, "cache": False}


@pytest.fixture
def path(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("image", data=IMAGES, chunks=(ROWS, 5, 6, 1), compression=1)
        file.create_dataset("n", data=np.arange(len(IMAGES)), chunks=(7,), fletcher32=True)
        file["name"] = [str(row) for row in range(len(IMAGES))]
    return tmp_path / "a.h5"


def checked_rows(batches, stored=lambda rows: rows):
    rows = []
    for batch in batches:
        own = stored(batch.rows)
        assert np.array_equal(batch["image"], IMAGES[own])
        assert batch["n"].tolist() == own.tolist() == list(map(int, batch["name"]))
        rows += batch.rows.tolist()
    return rows


@pytest.mark.parametrize("shuffle", [False, True])
def test_a_chunk_that_an_edge_cuts_is_not_decoded_twice(path, shuffle):
    loader = bm.Loader(bm.open(path, "image"), shuffle=shuffle, **{**OPTIONS, "memory": "12MiB"})
    for batch in loader:
        assert np.array_equal(batch["image"], IMAGES[batch.rows])
    # Chunks hold 25 lines for 24, and a shuffled epoch starts inside one of 16 rows of them.
    assert loader.stats()["bytes_decoded"] <= IMAGES.nbytes * 25 / 24 * (16 + shuffle) / 16


@pytest.mark.parametrize("memory", ["3MiB", "8MiB", "12MiB"])
@pytest.mark.parametrize("shuffle", [False, True, bm.BlockShuffle(ROWS, 1100)])
def test_rows_are_right_whatever_waits_in_the_pool(path, shuffle, memory):
    def loader(ds, **more):
        return bm.Loader(ds, shuffle=shuffle, **{**OPTIONS, "memory": memory, **more})

    ds = bm.open(path)
    rows = checked_rows(loader(ds))
    assert sorted(rows) == list(range(len(IMAGES)))
    assert checked_rows(loader(ds, threads=3)) == rows
    assert (
        len(checked_rows(loader(ds.take(slice(100, None, 2)), threads=2), lambda r: 100 + 2 * r))
        == 3950
    )


def test_weighted_draws_are_right_too(path):
    weights = np.arange(len(IMAGES)) % 3
    rows = checked_rows(bm.Loader(bm.open(path), weights=weights, **OPTIONS))
    assert len(rows) == len(IMAGES)
    assert all(row % 3 for row in rows)


@pytest.mark.parametrize("row", range(1400, 2600, 150))
def test_damage_in_rows_that_are_read_early_comes_with_their_own_batch(path, row):
    first = row // 7 * 7
    with h5py.File(path, "a") as file:
        file["n"].id.write_direct_chunk((first,), bytes(range(60)))
    rows = []
    with pytest.raises(bm.FormatError, match=f"n: the chunk of rows {first} to"):
        for batch in bm.Loader(bm.open(path), **OPTIONS):
            rows += checked_rows([batch])
    assert rows == list(range(first // 48 * 48))
