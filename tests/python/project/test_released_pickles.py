"""Checkpoints hold pickles of our objects, as Lightning's hyperparameters do. The fixture is what
version 0.1 pickled, from the calls that stand here. Never write it anew."""

import json
import pickle

import numpy as np
import pytest
from support import ROOT, assert_same, epoch_rows, run_python, write_h5

import batchmill as bm

FIXTURE = ROOT / "tests/data/pickles-0.1.json"
X = np.arange(24, dtype="f4").reshape(12, 2)

VALUES = {
    "shuffle": bm.BlockShuffle(5, 20),
    "batchings": [bm.TokenBudget(64), bm.Pack(32)],
    "transforms": [bm.Cast("x", "float64"), bm.Log1p("X"), bm.RandomFlip("image"), bm.Pad("ids")],
}


def released(name, folder=""):
    text = json.loads(FIXTURE.read_text())[name].replace("<folder>", str(folder))
    return pickle.loads(text.encode("latin-1"))


def in_memory():
    return bm.from_arrays({"x": X}).take(slice(2, None)).rename({"x": "y"})


def started_loader():
    loader = bm.Loader(in_memory(), 3, shuffle=True, transforms=[bm.Cast("y", "float64")])
    loader.set_epoch(2)
    return loader


@pytest.mark.parametrize("name", VALUES)
def test_released_options_come_back_as_they_were(name):
    assert repr(released(name)) == repr(VALUES[name])


def test_a_released_dataset_batch_and_schema_come_back_whole():
    assert_same(released("dataset")[:]["y"], X[2:])
    batch = released("batch")
    assert isinstance(batch, bm.Batch)
    assert_same(batch["y"], X[2:5])
    assert batch.rows.tolist() == [0, 1, 2]
    assert released("schema")["y"].shape == (2,)


def test_a_released_dataset_over_a_file_opens_it_again(tmp_path):
    write_h5(tmp_path / "rows.h5", x=X)
    assert_same(released("file", tmp_path)[:]["x"], X)


def test_a_released_loader_goes_on_from_its_epoch():
    assert epoch_rows(released("loader")) == epoch_rows(started_loader())


def under_released_name(value, module, then):
    """For classes that have only moved, and that the fixture lacks."""
    now, before = (f"cbatchmill.{name}\n".encode() for name in (module, then))
    text = pickle.dumps(value, 0)
    assert now in text
    return pickle.loads(text.replace(now, before))


def test_a_released_sampler_comes_back():
    sampler = under_released_name(started_loader().sampler, "_frameworks.lightning", "_lightning")
    assert epoch_rows(sampler._loader) == epoch_rows(started_loader())


def test_a_released_hugging_face_stream_comes_back():
    pytest.importorskip("datasets")
    stream = in_memory().to_huggingface(streaming=True)
    stream = under_released_name(stream, "_data.huggingface", "_huggingface")
    assert [row["y"] for row in stream] == X[2:].tolist()


def test_a_released_pickle_loads_before_batchmill_is_imported():
    code = """
        import json, pickle, sys
        print(pickle.loads(json.load(open(sys.argv[1]))["shuffle"].encode()))
    """
    assert run_python(code, FIXTURE).stdout.strip() == repr(VALUES["shuffle"])
