"""What a state of each format is valid for. Never write the fixtures anew: if these tests fail, so
will users' checkpoints."""

import json

import numpy as np
import pytest
import test_stored_sparse_states as sparse
from ranks import Job
from support import ROOT, epoch_rows, flat, write_h5ad

import batchmill as bm

ROWS = 150
BLOCKS = bm.BlockShuffle(12, 48)


def stored(name):
    return json.loads((ROOT / "tests/data" / name).read_text())


def tokens(_):
    return bm.from_arrays({"input_ids": [np.full(1 + row * 7 % 11, row) for row in range(ROWS)]})


def images(_):
    return bm.from_arrays({"x": (np.arange(ROWS * 75) % 251).astype("u1").reshape(ROWS, 5, 5, 3)})


def labelled(labels):
    x = np.ones((ROWS, 2), "f4")
    return lambda folder: bm.open(write_h5ad(folder / "a.h5ad", x, np.resize(labels, ROWS)))


def transformed(make, *transforms):
    return make, {"batch_size": 8, "transforms": transforms}


# Every argument of every released transform, and every type of label.
TEXTS = {
    "plain images": transformed(
        images,
        bm.RandomCrop("x", 4),
        bm.RandomFlip("x"),
        bm.Normalize("x", 0.5, 2),
        bm.ChannelsFirst("x"),
        bm.ChannelsLast("x"),
        bm.Cast("x", "float16"),
    ),
    "images with options": transformed(
        images,
        bm.RandomCrop("x", (4, 5), padding=(1, 2), fill=7, channels="last", stream=2),
        bm.RandomCrop("x", 3, padding=1, padding_mode="edge"),
        bm.RandomCrop("x", 3, padding=1, padding_mode="reflect"),
        bm.RandomFlip("x", p=0.25, vertical=True, channels="last", stream=3),
        bm.ChannelsFirst("x", channels="last"),
        bm.Normalize("x", (0.1, 1e-7, 3), (1e20, 2, 0.3), max_value=255, channels="first"),
    ),
    "many figures": transformed(
        lambda _: bm.from_arrays({"x": np.ones((ROWS, 2, 2, 30), "f4")}),
        bm.Normalize("x", np.arange(30) / 7, 1, channels="last"),
    ),
    "counts": transformed(
        sparse.one_file,
        bm.NormalizeTotal("X", 1e4, over="all"),
        bm.NormalizeTotal("X", 0.5),
        bm.Log1p("X"),
    ),
    "plain padding": transformed(tokens, bm.Pad("input_ids")),
    "padding with options": transformed(
        tokens, bm.Pad("input_ids", -1, side="left", multiple=4, mask="m", labels="l")
    ),
    "padding with a float": transformed(
        tokens, bm.Cast("input_ids", "float32"), bm.Pad("input_ids", 0.5, side="right")
    ),
    "integer labels": transformed(labelled([3, -1, 10**12])),
    "float labels": transformed(labelled([0.1, 2.0, 1e21])),
    "boolean labels": transformed(labelled([True, False])),
    "balanced": (sparse.one_file, {"batch_size": 8, "balance": "obs/label"}),
}

ORDERS = {
    "stored": (sparse.one_file, {"batch_size": 8, "drop_last": True}),
    "exact": (sparse.one_file, {"batch_size": 8, "shuffle": "exact", "seed": 5}),
    "blocks": (sparse.three_files, {"batch_size": 8, "shuffle": BLOCKS}),
    "weights": (sparse.one_file, {"batch_size": 8, "weights": np.arange(ROWS) % 3 / 7}),
    "balance": (sparse.one_file, {"batch_size": 8, "shuffle": BLOCKS, "balance": "obs/label"}),
    "budget": (tokens, {"batching": bm.TokenBudget(40), "shuffle": BLOCKS}),
    "pack": (tokens, {"batching": bm.Pack(40), "shuffle": "exact"}),
    "rolling sparse rows": (sparse.one_file, {"batch_size": 8, "shuffle": True}),
    "rolling files": (sparse.three_files, {"batch_size": 8, "shuffle": True, "shard": "uneven"}),
    "rolling budget": (tokens, {"batching": bm.TokenBudget(40), "shuffle": True}),
    "rolling pack": (tokens, {"batching": bm.Pack(40), "shuffle": True}),
}


@pytest.mark.parametrize("name", ORDERS)
def test_a_state_of_format_2_continues_as_it_did_when_saved(name, tmp_path):
    """Each was saved in epoch 1, after two steps on three ranks and one on two. A rolling order's
    sizes are in its state, so what `shuffle=True` would choose plays no part."""
    case = stored("loader_states_v2.json")["orders"][name]
    assert case["state"]["format"] == 2
    assert (case["state"]["order"]["kind"] == "rolling") == name.startswith("rolling")
    make, options = ORDERS[name]
    ds = make(tmp_path)
    assert Job(ds, 2, case["state"], **options).run() == case["batches_left"]
    assert Job(ds, 4, case["state"], **options).run() == case["batches_left_on_four"]
    if not {"weights", "balance", "drop_last"} & set(options):
        for left in case["batches_left"], case["batches_left_on_four"]:
            assert sorted(case["rows_done"] + flat(flat(left))) == list(range(len(ds)))


@pytest.mark.parametrize("name", TEXTS)
def test_states_of_both_formats_know_their_transforms_and_labels(name, tmp_path):
    """Each was saved after three steps, that of format 1 by the release."""
    make, options = TEXTS[name]
    ds = make(tmp_path)
    expected = epoch_rows(bm.Loader(ds, **options))[3:]
    for states in stored("loader_texts_v1.json"), stored("loader_states_v2.json")["texts"]:
        loader = bm.Loader(ds, **options)
        loader.load_state_dict(states[name])
        assert loader.state_dict()["format"] == 2
        assert epoch_rows(loader) == expected
        if options.get("transforms"):
            fewer = bm.Loader(ds, 8, transforms=options["transforms"][:-1])
            with pytest.raises(ValueError, match="the transforms changed"):
                fewer.load_state_dict(states[name])


def test_a_state_tells_apart_what_reads_alike_in_a_message(tmp_path):
    def state(ds, *transforms):
        return bm.Loader(ds, 8, transforms=transforms).state_dict()

    assert state(labelled([1, 2])(tmp_path)) != state(labelled(["1", "2"])(tmp_path))
    ds, means = TEXTS["many figures"][0](tmp_path), np.arange(30.0)
    first = state(ds, bm.Normalize("x", means, 1, channels="last"))
    assert first != state(ds, bm.Normalize("x", np.minimum(means, 28), 1, channels="last"))


def test_a_balanced_state_is_refused_after_a_few_labels_changed():
    labels = np.arange(10_000) % 5
    state = bm.Loader(bm.from_arrays({"y": labels}), 8, balance="y").state_dict()
    changed = labels.copy()
    changed[100:108] = (changed[100:108] + 1) % 5
    with pytest.raises(ValueError, match=r": the labels to balance changed$"):
        bm.Loader(bm.from_arrays({"y": changed}), 8, balance="y").load_state_dict(state)


def test_a_released_shuffle_ends_its_epoch_in_order_1_and_the_next_is_a_fresh_one(tmp_path):
    case = json.loads(sparse.FIXTURE.read_text())["chosen by the budget"]
    make, options = sparse.CASES["chosen by the budget"]
    ds = make(tmp_path)
    job = Job(ds, 2, case["state"], **options)
    first = job.run(1)
    again = job.state()
    assert (again["format"], again["order_version"]) == (2, 1)
    assert again["order"] == case["state"]["order"]
    job = Job(ds, 2, again, **options)
    assert [a + b for a, b in zip(first, job.run(), strict=True)] == case["batches_left"]

    fresh = Job(ds, 2, **options)
    for loader in fresh.loaders:
        loader.set_epoch(2)
    assert job.run(20) == fresh.run(20)
    assert job.state() == fresh.state()
    assert job.state()["order_version"] == 2
