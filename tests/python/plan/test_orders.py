"""The order of the rows: complete, repeatable and well mixed."""

from collections import Counter

import numpy as np
import pytest
import scipy.sparse
import scipy.stats
from support import epoch_rows, flat, mean_entropy, numbered, write_h5, write_h5ad

import batchmill as bm

SHUFFLES = [False, True, "exact", bm.BlockShuffle(4, 32)]


@pytest.mark.parametrize("shuffle", SHUFFLES, ids=str)
def test_each_row_comes_once_at_sizes_around_powers_of_two(shuffle):
    for rows in sorted({2**k + d for k in range(12) for d in (-1, 0, 1)}):
        loader = bm.Loader(numbered(rows), 50, shuffle=shuffle)
        steps = len(loader)
        batches = epoch_rows(loader)
        assert sorted(flat(batches)) == list(range(rows))
        assert len(batches) == steps == -(-rows // 50)


@pytest.mark.parametrize("shuffle", SHUFFLES, ids=str)
def test_the_last_batch_is_short_or_dropped(shuffle):
    assert list(map(len, epoch_rows(bm.Loader(numbered(129), 128, shuffle=shuffle)))) == [128, 1]
    loader = bm.Loader(numbered(129), 128, shuffle=shuffle, drop_last=True)
    assert list(map(len, epoch_rows(loader))) == [128]
    assert loader.stats()["rows_dropped"] == 1


@pytest.mark.parametrize("shuffle", SHUFFLES[1:], ids=str)
def test_any_row_can_be_the_one_dropped(shuffle):
    loader = bm.Loader(numbered(9), 4, shuffle=shuffle, drop_last=True)
    dropped = {(set(range(9)) - set(flat(epoch_rows(loader)))).pop() for _ in range(100)}
    assert dropped == set(range(9))


@pytest.mark.parametrize("shuffle", SHUFFLES, ids=str)
def test_threads_never_change_the_batches(tmp_path, shuffle):
    values = np.random.default_rng(0).random((3000, 40))
    ds = bm.open(write_h5(tmp_path / "a.h5", 10, x=values))
    runs = [
        list(bm.Loader(ds, 16, shuffle=shuffle, memory="512KiB", threads=threads))
        for threads in (1, 2, 7)
    ]
    for run in runs:
        assert [batch.rows.tolist() for batch in run] == [batch.rows.tolist() for batch in runs[0]]
        assert all(np.array_equal(batch["x"], values[batch.rows]) for batch in run)


# Saved states stand for these orders. If one changes, raise kOrderVersion and keep the old one.
GOLDEN = {
    "exact": [
        [0, 15, 7, 1, 10, 4, 8, 5, 3, 2, 9, 11, 14, 12, 6, 13],
        [14, 6, 2, 5, 0, 13, 1, 12, 4, 3, 15, 8, 10, 11, 7, 9],
    ],
    bm.BlockShuffle(block_rows=2, window_rows=8): [
        [15, 0, 14, 4, 8, 1, 9, 5, 3, 10, 7, 2, 13, 12, 11, 6],
        [2, 9, 12, 3, 4, 13, 8, 5, 1, 0, 14, 7, 10, 11, 6, 15],
    ],
}


@pytest.mark.parametrize("shuffle", GOLDEN, ids=str)
def test_orders_are_pinned(shuffle):
    loader = bm.Loader(numbered(16), 4, shuffle=shuffle, seed=7)
    assert [flat(epoch_rows(loader)) for _ in range(2)] == GOLDEN[shuffle]


def test_seed_and_epoch_are_not_interchangeable():
    orders = set()
    for seed in range(4):
        loader = bm.Loader(numbered(50), 50, shuffle=True, seed=seed)
        orders |= {tuple(flat(epoch_rows(loader))) for _ in range(4)}
    assert len(orders) == 16


def test_the_exact_shuffle_reaches_all_permutations_alike():
    loader = bm.Loader(numbered(4), 4, shuffle="exact", threads=1)
    counts = Counter(tuple(flat(epoch_rows(loader))) for _ in range(1200))
    assert len(counts) == 24
    assert scipy.stats.chisquare(list(counts.values())).pvalue > 0.001


def test_an_epoch_is_fixed_at_its_first_batch():
    loader = bm.Loader(numbered(40), 40, shuffle=True)
    epochs = [epoch_rows(loader) for _ in range(4)]
    waiting = iter(loader)
    loader.set_epoch(2)
    iter(loader)
    assert epoch_rows(waiting) == epochs[2]
    assert epoch_rows(loader) == epochs[3]


@pytest.mark.parametrize("view", ["whole", "mask", "permuted"])
def test_rows_sorted_by_class_come_mixed_and_differ_each_epoch(tmp_path, view):
    labels = np.arange(20_000) // 1000
    ds = bm.open(write_h5(tmp_path / "a.h5", 25, x=np.ones((20_000, 256), "f4"), y=labels))
    rng = np.random.default_rng(0)
    if view != "whole":
        ds = ds.take(rng.random(20_000) < 0.7 if view == "mask" else rng.permutation(20_000))
    loader = bm.Loader(ds, 256, shuffle=True, memory="8MiB", drop_last=True)
    assert "rolling shuffle" in loader.explain()
    first = list(loader)
    uniform = rng.permutation(labels)[: 256 * 70].reshape(70, 256)
    assert mean_entropy([batch["y"] for batch in first]) > 0.97 * mean_entropy(uniform)
    assert loader.stats()["bytes_decoded"] < 1.1 * 20_000 * 1032
    assert len(set(first[0].rows) & set(next(iter(loader)).rows)) < 32


def test_shuffled_chunks_of_twelve_images_are_decoded_about_once(tmp_path):
    images = np.zeros((3000, 32, 32, 3), "u1")
    loader = bm.Loader(
        bm.open(write_h5(tmp_path / "a.h5", 12, x=images)), 32, shuffle=True, memory="6MiB"
    )
    assert sorted(flat(epoch_rows(loader))) == list(range(3000))
    assert images.nbytes <= loader.stats()["bytes_decoded"] < 1.05 * images.nbytes


def test_shuffled_sparse_rows_are_decoded_about_once(tmp_path):
    x = scipy.sparse.random(8000, 500, 0.2, "csr", np.float32, np.random.default_rng(0))
    ds = bm.open(write_h5ad(tmp_path / "a.h5ad", x, chunk=400))
    loader = bm.Loader(ds, 32, shuffle=True, memory="4MiB")
    for batch in loader:
        assert np.array_equal(batch["X"], x[batch.rows].toarray())
    assert loader.stats()["bytes_decoded"] < 1.2 * 8 * x.nnz


def test_data_that_fits_is_decoded_once_for_all_epochs(tmp_path):
    values = np.ones((1000, 10))
    loader = bm.Loader(bm.open(write_h5(tmp_path / "a.h5", 50, x=values)), 64, shuffle=True)
    assert epoch_rows(loader) != epoch_rows(loader)
    assert loader.stats()["bytes_decoded"] == values.nbytes
    assert "exact shuffle, since the data fits" in loader.explain()


def test_large_rows_that_lie_apart_are_shuffled_exactly(tmp_path):
    ds = bm.open(write_h5(tmp_path / "a.h5", 1, x=np.zeros((200, 32768), "u1")))
    loader = bm.Loader(ds, 4, shuffle=True, memory="2MiB")
    assert epoch_rows(loader) == epoch_rows(bm.Loader(numbered(200), 4, shuffle="exact"))


def test_a_band_too_large_for_a_window_is_decoded_again_and_explained(tmp_path):
    import h5py

    values = np.arange(4000 * 256, dtype="i4").reshape(4000, 256)
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("x", data=values, chunks=(2000, 4), compression="lzf")
    loader = bm.Loader(bm.open(tmp_path / "a.h5"), 32, shuffle=True, memory="2MiB")
    with pytest.warns(UserWarning, match=r'only 2 blocks.*memory="\d+MiB" would mix it well'):
        batches = list(loader)
    assert sorted(flat(batch.rows for batch in batches)) == list(range(4000))
    assert all(np.array_equal(batch["x"], values[batch.rows]) for batch in batches)
    assert loader.stats()["bytes_decoded"] > 2 * values.nbytes
    assert "decoded more than once" in loader.explain()
