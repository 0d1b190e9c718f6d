"""A mixture's state stands for rows only through its order, so that order must never move. Never
write the fixture anew: if these tests fail, so will users' checkpoints."""

import json

import numpy as np
import pytest
from ranks import Job
from support import ROOT

import batchmill as bm

FIXTURE = ROOT / "tests/data/share_states_v1.json"
BLOCKS = bm.BlockShuffle(6, 40)
CASES = {
    "fixed size": ("rows", {"batch_size": 5}),
    "fixed size in blocks": ("tokens", {"batch_size": 5, "shuffle": BLOCKS}),
    "packed": ("tokens", {"batching": bm.Pack(40)}),
    "padded in blocks": ("rows", {"batching": bm.TokenBudget(40), "shuffle": BLOCKS}),
}


def job(name, world_size, state=None):
    parts = np.repeat(["a", "b", "c"], [150, 40, 10]).tolist()
    ids = [np.full(1 + row * 7 % (13 if row < 150 else 5), row) for row in range(200)]
    unit, options = CASES[name]
    shares = bm.Shares("part", {"a": 0.5, "b": 0.3, "c": 0.2}, unit)
    ds = bm.from_arrays({"input_ids": ids, "part": parts})
    return Job(ds, world_size, state, balance=shares, seed=3, **options)


@pytest.mark.parametrize("name", CASES)
def test_a_stored_state_of_a_mixture_continues_as_it_did_when_saved(name):
    """Each was saved in epoch 1, after two steps on three ranks and one on two."""
    stored = json.loads(FIXTURE.read_text())[name]
    assert job(name, 2, stored["state"]).run() == stored["batches_left"]
