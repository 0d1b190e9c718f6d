"""States that an earlier version saved must keep their meaning. Never write the fixture anew: if
these tests fail, so will users' checkpoints."""

import json

import h5py
import numpy as np
import pytest
from ranks import Job
from support import ROOT, flat

import batchmill as bm

FIXTURE = ROOT / "tests/data/loader_states_v1.json"
ROWS = 90
BLOCKS = bm.BlockShuffle(5, 20)

CASES = {
    "stored": {"batch_size": 4},
    "exact": {"batch_size": 4, "shuffle": True, "transforms": [bm.Cast("x", "float64")]},
    "blocks": {"batch_size": 4, "shuffle": BLOCKS, "seed": 7},
    "weights": {"batch_size": 4, "shuffle": BLOCKS, "weights": np.arange(ROWS) % 3},
    "budget": {"batching": bm.TokenBudget(24), "shuffle": BLOCKS},
    "pack": {"batching": bm.Pack(24), "shuffle": "exact"},
}


def dataset(folder):
    with h5py.File(folder / "rows.h5", "w") as file:
        file.create_dataset(
            "x", data=np.arange(ROWS * 32, dtype="f4").reshape(-1, 32), chunks=(5, 32)
        )
        ids = file.create_dataset("input_ids", (ROWS,), h5py.vlen_dtype("i4"))
        for row in range(ROWS):
            ids[row] = np.full(1 + row * 7 % 11, row)
    return bm.open(folder / "rows.h5")


@pytest.mark.parametrize("name", CASES)
def test_a_stored_state_continues_as_it_did_when_saved(name, tmp_path):
    """Each was saved in epoch 3, after two steps on three ranks and one on two."""
    stored = json.loads(FIXTURE.read_text())[name]
    ds = dataset(tmp_path)
    assert Job(ds, 2, stored["state"], **CASES[name]).run() == stored["batches_left"]
    elsewhere = Job(ds, 3, stored["state"], **CASES[name]).rows()
    assert sorted(elsewhere) == sorted(flat(flat(stored["batches_left"])))
    if name != "weights":
        assert sorted(stored["rows_done"] + elsewhere) == list(range(ROWS))
