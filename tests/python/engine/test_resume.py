"""Saving a loader's position, and going on from it."""

import json
import pickle
import shutil
from collections import Counter
from itertools import islice

import h5py
import numpy as np
import pytest
from ranks import Job, documents
from support import assert_same, epoch_rows, flat, numbered

import batchmill as bm

BLOCKS = bm.BlockShuffle(5, 20)
WEIGHTS = np.arange(61) % 4


def cases():
    orders = [{"shuffle": shuffle} for shuffle in (False, "exact", BLOCKS)]
    batchings = [{"batch_size": 4}, *({"batching": kind(24)} for kind in (bm.TokenBudget, bm.Pack))]
    return [{**order, **batching} for order in orders for batching in batchings]


def with_variants():
    variants = [{"drop_last": True}, {"shard": "uneven"}, {"weights": WEIGHTS}]
    return cases() + [{**case, **variant} for case in cases()[3:] for variant in variants]


def name_of(options):
    return "-".join(
        type(v).__name__ if k == "batching" else k if k != "shuffle" else str(v)[:5]
        for k, v in options.items()
    )


@pytest.mark.parametrize("options", with_variants(), ids=name_of)
def test_resume_at_any_step_yields_the_same_batches(options):
    def make():
        return bm.Loader(documents(61), rank=1, world_size=2, threads=1, **options)

    running = make()
    steps, states = [], []
    for epoch in range(2):
        states.append((epoch, 0, running.state_dict()))
        steps.append([])
        for batch in running:
            steps[epoch].append(batch.rows.tolist())
            states.append((epoch, len(steps[epoch]), running.state_dict()))
    steps.append(epoch_rows(running))
    for epoch, step, state in states:
        resumed = make()
        resumed.load_state_dict(json.loads(json.dumps(state)))
        assert resumed.state_dict() == state
        assert len(resumed) == len(steps[epoch])
        assert epoch_rows(resumed) == steps[epoch][step:]
        assert epoch_rows(resumed) == steps[epoch + 1]


@pytest.mark.parametrize("options", cases(), ids=name_of)
@pytest.mark.parametrize(("before", "after"), [(2, 3), (3, 1)])
def test_another_world_size_at_any_step_gets_the_remaining_rows(options, before, after):
    ds = documents(61)
    for step in range(len(Job(ds, before, **options).loaders[0]) + 1):
        stopped = Job(ds, before, **options)
        done = stopped.rows(step)
        resumed = Job(ds, after, stopped.state(), **options)
        lengths = {len(loader) for loader in resumed.loaders}
        ranks = resumed.run()
        assert {step + len(batches) for batches in ranks} == lengths and len(lengths) == 1
        rest = flat(flat(ranks))
        assert sorted([*done, *set(rest)]) == list(range(61))
        repeats = len(rest) - len(set(rest))
        assert resumed.total("rows_repeated") == repeats
        assert repeats == 0 or all(len(batch) == 1 for batch in flat(ranks))
        fresh = Job(ds, after, **options)
        fresh.run()
        assert resumed.run() == fresh.run()


@pytest.mark.parametrize("options", cases(), ids=name_of)
def test_from_64_ranks_to_3_and_on_to_5(options):
    ds = documents(1500)
    state, seen = None, []
    for world_size, steps in [(64, 2), (3, 7), (3, 1), (4, 0), (5, None)]:
        job = Job(ds, world_size, state, **options)
        if steps is None:
            assert [stint[0] for stint in state["stints"]] == [64, 3]
        seen += job.rows(steps)
        state = job.state()
    assert sorted(seen) == list(range(1500))
    assert (state["epoch"], state["stints"]) == (1, [])


@pytest.mark.parametrize("options", with_variants()[9:], ids=name_of)
def test_other_ranks_finish_dropped_uneven_and_weighted_epochs(options):
    ds = documents(61)
    stopped = Job(ds, 2, **options)
    done = stopped.rows(3)
    resumed = Job(ds, 3, stopped.state(), **options)
    seen = Counter(done + resumed.rows())
    if "weights" in options:
        assert seen == Counter(Job(ds, 2, **options).rows())
    else:
        assert set(seen.values()) == {1}
        assert len(seen) + resumed.loaders[0].stats()["rows_dropped"] == 61
        assert "drop_last" in options or len(seen) == 61


def write(path, chunk_rows=50, first=0):
    with h5py.File(path, "w") as file:
        values = np.arange(first, first + 4000 * 64, dtype=np.float32).reshape(-1, 64)
        file.create_dataset("x", data=values, chunks=(chunk_rows, 64), compression="lzf")
    return path


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return write(tmp_path_factory.mktemp("resume") / "rows.h5")


@pytest.mark.parametrize("before", ["300KiB", "900KiB", "1GiB"])
@pytest.mark.parametrize("after", ["200KiB", "1GiB"])
def test_another_budget_and_thread_count_change_no_batch(path, before, after):
    options = {"batch_size": 64, "shuffle": True}
    (expected,) = Job(bm.open(path), 1, memory=before, **options).run()
    stopped = Job(bm.open(path), 1, memory=before, **options)
    done = stopped.rows(17)
    again = {"memory": after, "threads": 3, **options}
    batches = list(Job(bm.open(path), 1, stopped.state(), **again).loaders[0])
    assert [batch.rows.tolist() for batch in batches] == expected[17:]
    assert all((batch["x"][:, 0] == 64 * batch.rows).all() for batch in batches)
    assert sorted(done + Job(bm.open(path), 3, stopped.state(), **again).rows()) == list(
        range(4000)
    )


def test_earlier_batches_are_not_read_again(path):
    options = {"batch_size": 50, "shuffle": bm.BlockShuffle(50, 200), "memory": "300KiB"}
    stopped = Job(bm.open(path), 1, **options)
    stopped.run(76)
    resumed = Job(bm.open(path), 1, stopped.state(), **options)
    assert len(resumed.rows()) == 200
    assert resumed.total("bytes_decoded") <= 5 * 50 * 64 * 4


def test_augmentations_are_the_same_after_a_resume():
    images = np.random.default_rng(0).integers(0, 255, (40, 6, 6, 3), np.uint8)
    transforms = [bm.RandomCrop("image", 6, padding=2), bm.RandomFlip("image")]

    def make(threads):
        ds = bm.from_arrays({"image": images})
        return bm.Loader(ds, 4, shuffle=BLOCKS, transforms=transforms, threads=threads)

    running, resumed = make(1), make(3)
    running.set_epoch(2)
    batches = iter(running)
    list(islice(batches, 3))
    resumed.load_state_dict(running.state_dict())
    for found, expected in zip(resumed, batches, strict=True):
        assert_same(found["image"], expected["image"])
        assert (found["image"] != images[found.rows]).any()


def test_row_lists_resume_too():
    lists = [[3, 1], [2], [0, 0]]
    stopped, resumed = (bm.Loader(numbered(4), batching=lists) for _ in range(2))
    next(iter(stopped))
    resumed.load_state_dict(stopped.state_dict())
    assert [epoch_rows(resumed), epoch_rows(resumed)] == [lists[1:], lists]


def test_a_loaded_position_belongs_to_one_run_of_its_epoch():
    def loaded():
        loader = bm.Loader(numbered(12), 4, shuffle=True)
        loader.load_state_dict(stopped.state_dict())
        return loader

    stopped = bm.Loader(numbered(12), 4, shuffle=True)
    first, second = epoch_rows(stopped), epoch_rows(stopped)
    stopped.set_epoch(0)
    next(iter(stopped))
    loader = loaded()
    loader.set_epoch(0)
    assert epoch_rows(pickle.loads(pickle.dumps(loader))) == epoch_rows(loader) == first[1:]
    loader.set_epoch(0)
    assert epoch_rows(pickle.loads(pickle.dumps(loader))) == epoch_rows(loader) == first
    loader = loaded()
    early = iter(loader)
    loader.sampler.set_epoch(1)
    assert epoch_rows(early) == second


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"seed": 1}, "seed was 0 and is 1"),
        ({"batch_size": 5}, "batch_size was 4 and is 5"),
        ({"batch_size": None, "batching": bm.TokenBudget(24)}, "batch_size was 4 and is not set"),
        ({"shuffle": "exact"}, "shuffle was True and is exact"),
        ({"drop_last": True}, "drop_last was False and is True"),
        ({"shard": False}, "shard was even and is False"),
        ({"weights": WEIGHTS}, "weights"),
        ({"transforms": [bm.Cast("input_ids", "int32")]}, "transforms"),
        ({"ds": documents(60)}, "rows was 61 and is 60"),
        ({"ds": numbered(61)}, "field names"),
        ({"ds": documents(61).take(np.r_[0, 2, 1, 3:61])}, "selection of rows"),
    ],
)
def test_a_mismatch_is_refused_by_name(change, named):
    options = {"ds": documents(61), "batch_size": 4, "shuffle": True}
    stopped = bm.Loader(**options)
    next(iter(stopped))
    with pytest.raises(ValueError, match=named):
        bm.Loader(**{**options, **change}).load_state_dict(stopped.state_dict())


def test_files_may_move_but_not_change(path, tmp_path):
    options = {"batch_size": 64, "shuffle": bm.BlockShuffle(120, 480)}
    stopped = Job(bm.open(path), 1, **options)
    done, state = stopped.rows(5), stopped.state()
    moved = bm.open(shutil.copy(path, tmp_path / "moved.h5"))
    assert sorted(done + Job(moved, 1, state, **options).rows()) == list(range(4000))
    with pytest.raises(ValueError, match="chunk layout"):
        Job(bm.open(write(tmp_path / "rechunked.h5", chunk_rows=64)), 1, state, **options)
    with pytest.raises(ValueError, match="values of the data"):
        Job(bm.open(write(tmp_path / "other.h5", first=1)), 1, state, **options)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format": 99}, "upgrade"),
        ({"order_version": 99}, "upgrade"),
        ({"epoch": -1}, "damaged"),
        ({"epoch": 2**64 - 1}, "damaged"),
        ({"stints": [[0, 1]]}, "world size"),
        ({"stints": [[1, 1.5]]}, "step count"),
        ({"order": {"kind": "spiral"}}, "unknown order"),
        ({"fingerprint": None}, "not a batchmill loader state"),
    ],
)
def test_a_damaged_or_newer_state_is_refused(change, message):
    loader = bm.Loader(numbered(12), 4)
    next(iter(loader))
    state = loader.state_dict()
    with pytest.raises(ValueError, match=message):
        loader.load_state_dict({**state, **change})
    assert loader.state_dict() == state


def test_the_longest_state_is_under_a_kilobyte():
    options = {
        "batching": bm.TokenBudget(2**20, max_rows=2**20, max_length=2**19, overlong="truncate"),
        "shuffle": bm.BlockShuffle(2**30, 2**31),
        "seed": 2**64 - 1,
        "weights": WEIGHTS,
        "epoch_rows": 100,
        "transforms": [bm.Cast("input_ids", "int64")] * 20,
    }
    job = Job(documents(61), 1, **options)
    job.loaders[0].set_epoch(2**60)
    job.run(1)
    assert len(json.dumps(job.state())) < 1024
