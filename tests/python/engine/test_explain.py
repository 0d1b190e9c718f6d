"""What explain() says, against what then happens."""

import re

import numpy as np
import pytest
from support import epoch_rows, write_h5

import batchmill as bm

VALUES = np.zeros((4000, 256), "i4")
PERMUTED = np.random.default_rng(0).permutation(4000)
VIEWS = {"whole": slice(None), "permuted": PERMUTED, "reversed": np.arange(4000)[::-1]}


def test_data_that_would_fit_is_not_said_not_to(tmp_path):
    ds = bm.open(write_h5(tmp_path / "a.h5", 20, x=VALUES))
    uncached = bm.Loader(ds, 16, shuffle=True, cache=False).explain()
    assert "since cache=False" in uncached and "does not fit" not in uncached
    assert "does not fit in 1" in bm.Loader(ds, 16, shuffle=True, memory="1MiB").explain()


@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize(
    ("chunk_rows", "shuffle"),
    [(20, False), (20, "exact"), (200, bm.BlockShuffle(200, 496))],
    ids=str,
)
def test_the_decoding_that_is_explained_is_what_is_measured(tmp_path, view, chunk_rows, shuffle):
    ds = bm.open(write_h5(tmp_path / "a.h5", chunk_rows, x=VALUES)).take(VIEWS[view])
    loader = bm.Loader(ds, 16, shuffle=shuffle, memory="4MiB", threads=1)
    said = re.search(r"decoded about ([\d.]+) times", loader.explain())
    epoch_rows(loader)
    measured = loader.stats()["bytes_decoded"] / VALUES.nbytes
    assert (float(said[1]) if said else 1) == pytest.approx(measured, rel=0.12)


def test_a_view_that_scatters_rows_is_named_as_the_cause(tmp_path):
    ds = bm.open(write_h5(tmp_path / "a.h5", 20, x=VALUES))
    assert "view scatters" in bm.Loader(ds.take(PERMUTED), 16, memory="4MiB").explain()
    assert "view scatters" not in bm.Loader(ds, 16, memory="4MiB").explain()
