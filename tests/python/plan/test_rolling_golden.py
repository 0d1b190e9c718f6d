"""Saved states of order version 2 stand for these batches. Never write the fixtures anew."""

import json

import pytest
from ranks import Job, documents
from support import ROOT, flat

import batchmill as bm

STORED = {
    **json.loads((ROOT / "tests/data/rolling_order_v2.json").read_text()),
    **json.loads((ROOT / "tests/data/rolling_lead_v2.json").read_text()),
}
ROWS = 240
CASES = {
    "fixed": {"batch_size": 6},
    "tokens": {"batching": bm.TokenBudget(40)},
    "lead": {"batch_size": 6},
}


@pytest.mark.parametrize("name", CASES)
def test_a_stored_rolling_state_continues_as_it_did_when_saved(name):
    """Each was saved after five steps on two ranks and two on three."""
    stored = STORED[name]
    assert stored["state"]["order"]["kind"] == "rolling"
    left = Job(documents(ROWS), 3, stored["state"], shuffle=True, **CASES[name]).run()
    assert left == stored["batches_left"]
    assert sorted(stored["rows_done"] + flat(flat(left))) == list(range(ROWS))
