"""Saved states of order version 2 stand for these batches. Never write the fixture anew."""

import json

import pytest
from ranks import Job, documents
from support import ROOT, flat

import batchmill as bm

FIXTURE = ROOT / "tests/data/rolling_order_v2.json"
ROWS = 240
CASES = {"fixed": {"batch_size": 6}, "tokens": {"batching": bm.TokenBudget(40)}}


@pytest.mark.parametrize("name", CASES)
def test_a_stored_rolling_state_continues_as_it_did_when_saved(name):
    """Each was saved after five steps on two ranks and two on three."""
    stored = json.loads(FIXTURE.read_text())[name]
    assert stored["state"]["order"]["kind"] == "rolling"
    left = Job(documents(ROWS), 3, stored["state"], shuffle=True, **CASES[name]).run()
    assert left == stored["batches_left"]
    assert sorted(stored["rows_done"] + flat(flat(left))) == list(range(ROWS))
