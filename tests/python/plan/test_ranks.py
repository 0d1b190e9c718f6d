"""Sharing an epoch between ranks."""

import logging
from collections import Counter
from unittest import mock

import h5py
import numpy as np
import pytest
from ranks import Job, documents
from support import epoch_rows, flat, numbered

import batchmill as bm

ORDERS = [False, True, "exact", bm.BlockShuffle(5, 20)]


def token_batchings():
    return [{"batching": kind(24)} for kind in (bm.TokenBudget, bm.Pack)]


@pytest.mark.parametrize("shuffle", ORDERS)
@pytest.mark.parametrize("world_size", [2, 3, 8])
@pytest.mark.parametrize("rows", [8, 9, 33, 96, 101])
def test_ranks_get_disjoint_rows_in_equally_many_steps(shuffle, world_size, rows):
    job = Job(numbered(rows), world_size, batch_size=4, shuffle=shuffle)
    steps = -(-rows // (4 * world_size))
    assert [len(loader) for loader in job.loaders] == [steps] * world_size
    ranks = job.run()
    assert [len(batches) for batches in ranks] == [steps] * world_size
    assert all(1 <= len(batch) <= 4 for batch in flat(ranks))
    assert sorted(flat(flat(ranks))) == list(range(rows))
    assert job.total("rows_repeated") == job.total("rows_dropped") == 0


@pytest.mark.parametrize("shuffle", ORDERS)
@pytest.mark.parametrize("world_size", [3, 8])
def test_token_batches_take_equally_many_steps(shuffle, world_size):
    for options in token_batchings():
        job = Job(documents(150), world_size, shuffle=shuffle, **options)
        for _ in range(2):
            (steps,) = {len(loader) for loader in job.loaders}
            ranks = job.run()
            assert {len(batches) for batches in ranks} == {steps}
            assert sorted(flat(flat(ranks))) == list(range(150))


def test_stored_order_deals_batches_in_turn():
    assert Job(numbered(8), 2, batch_size=2).run() == [[[0, 1], [4, 5]], [[2, 3], [6, 7]]]


@pytest.mark.parametrize("shuffle", ORDERS)
def test_drop_last_leaves_only_full_rounds(shuffle):
    job = Job(numbered(59), 3, batch_size=4, shuffle=shuffle, drop_last=True)
    ranks = job.run()
    assert [[len(batch) for batch in batches] for batches in ranks] == [[4] * 4] * 3
    assert len(set(flat(flat(ranks)))) == 48
    assert [loader.stats()["rows_dropped"] for loader in job.loaders] == [11] * 3


@pytest.mark.parametrize("shuffle", ORDERS)
@pytest.mark.parametrize(("rows", "batch_size", "repeats"), [(3, 4, 2), (7, 1, 3), (0, 4, 0)])
def test_too_few_rows_are_repeated_and_counted(shuffle, rows, batch_size, repeats):
    job = Job(numbered(rows), 5, batch_size=batch_size, shuffle=shuffle)
    ranks = job.run()
    assert len({len(batches) for batches in ranks}) == 1
    seen = flat(flat(ranks))
    assert (set(seen), len(seen)) == (set(range(rows)), rows + repeats)
    assert job.total("rows_repeated") == repeats


@pytest.mark.parametrize("shuffle", ORDERS)
@pytest.mark.parametrize("rows", [1, 3, 7, 50])
def test_uneven_shards_never_repeat(shuffle, rows):
    for options in [{"batch_size": 1}, {"batch_size": 4}, *token_batchings()]:
        job = Job(documents(rows), 5, shuffle=shuffle, shard="uneven", **options)
        lengths = [len(loader) for loader in job.loaders]
        ranks = job.run()
        assert [len(batches) for batches in ranks] == lengths
        assert sorted(flat(flat(ranks))) == list(range(rows))


@pytest.mark.parametrize("shuffle", ORDERS)
def test_ranks_share_out_weighted_draws(shuffle):
    weights = np.repeat([0, 1, 3, 0], 10)
    job = Job(numbered(40), 3, batch_size=50, weights=weights, epoch_rows=6001, shuffle=shuffle)
    ranks = job.run()
    assert {len(batches) for batches in ranks} == {41}
    assert ranks[0] != ranks[1]
    tens = Counter(row // 10 for row in flat(flat(ranks)))
    assert (set(tens), tens.total()) == ({1, 2}, 6001)
    assert tens[2] / 6001 == pytest.approx(0.75, abs=0.05)


def test_a_launchers_variables_are_read_at_first_use(monkeypatch):
    loaders = [bm.Loader(numbered(4), 1, **options) for options in ({}, {"shard": False})]
    listed = bm.Loader(numbered(4), batching=[[0], [1]])
    told = bm.Loader(numbered(4), 1, rank=0, world_size=4)
    monkeypatch.setenv("RANK", "1")
    monkeypatch.setenv("WORLD_SIZE", "2")
    found = [flat(epoch_rows(loader)) for loader in (*loaders, listed, told)]
    assert found == [[1, 3], [0, 1, 2, 3], [0, 1], [0]]
    monkeypatch.delenv("RANK")
    with pytest.raises(ValueError, match="RANK is not set"):
        len(bm.Loader(numbered(4), 1))


def test_a_process_group_comes_first_and_is_logged_once(monkeypatch, caplog):
    distributed = pytest.importorskip("torch.distributed")
    early = bm.Loader(numbered(14), 1)
    assert len(early) == 14
    early.set_epoch(5)
    monkeypatch.setenv("RANK", "0")
    monkeypatch.setenv("WORLD_SIZE", "2")
    group = {"is_initialized": lambda: True, "get_rank": lambda: 5, "get_world_size": lambda: 7}
    with mock.patch.multiple(distributed, **group), caplog.at_level(logging.INFO, "batchmill"):
        assert early.state_dict()["epoch"] == 5
        for loader in (early, bm.Loader(numbered(14), 1)):
            assert epoch_rows(loader) == [[5], [12]]
        assert len(bm.Loader(numbered(14), 1, shard=False)) == 14
    assert caplog.messages == ["batchmill: sharding as rank 5 of 7, from torch.distributed"]


@pytest.fixture(scope="module")
def chunked(tmp_path_factory):
    path = tmp_path_factory.mktemp("ranks") / "chunked.h5"
    with h5py.File(path, "w") as file:
        values = np.arange(12_800 * 64, dtype=np.float32).reshape(-1, 64)
        file.create_dataset("x", data=values, chunks=(50, 64), compression="lzf")
        file.create_dataset("y", data=np.arange(12_800), chunks=(100,), compression="lzf")
    return bm.open(path)


@pytest.mark.parametrize(
    "options",
    [
        {"shuffle": bm.BlockShuffle(50, 400)},
        {"shuffle": bm.BlockShuffle(50, 400), "memory": "1MiB"},
        {"shuffle": True, "memory": "1MiB"},
    ],
    ids=["fits", "blocks", "chosen"],
)
@pytest.mark.parametrize(("before", "after"), [(2, 3), (32, 3), (3, 16)])
def test_all_ranks_together_decode_little_more_than_one(chunked, options, before, after):
    def decoded(world_size, state=None):
        job = Job(chunked, world_size, state, batch_size=16, **options)
        job.run()
        return job.total("bytes_decoded")

    assert decoded(before) <= 1.3 * decoded(1)
    stopped = Job(chunked, before, batch_size=16, **options)
    stopped.run(13)
    assert decoded(after, stopped.state()) <= 1.3 * decoded(1, stopped.state())


@pytest.mark.parametrize("kind", [bm.TokenBudget, bm.Pack])
def test_ranks_of_token_batches_decode_little_more_than_one(kind, tmp_path):
    with h5py.File(tmp_path / "tokens.h5", "w") as file:
        file.create_dataset(
            "x", data=np.ones((2400, 256), "f4"), chunks=(20, 256), compression="lzf"
        )
        ids = np.array([np.ones(1 + row * 7 % 11, "i4") for row in range(2400)], object)
        file.create_dataset("input_ids", data=ids, dtype=h5py.vlen_dtype("i4"))
    ds = bm.open(tmp_path / "tokens.h5")
    options = {"batching": kind(64), "shuffle": bm.BlockShuffle(20, 80), "cache": False}

    def decoded(world_size, state=None):
        job = Job(ds, world_size, state, **options)
        job.run()
        return job.total("bytes_decoded")

    assert decoded(12) <= 1.3 * decoded(1)
    stopped = Job(ds, 12, **options)
    stopped.run(5)
    assert decoded(5, stopped.state()) <= 1.3 * decoded(1, stopped.state())
