"""Counts of different time units are never joined."""

import numpy as np
import pytest

import batchmill as bm


def test_two_units_are_refused_behind_plain_integers(tmp_path):
    paths = [tmp_path / f"{name}.npz" for name in "abc"]
    for path, dtype in zip(paths, ["int64", "M8[ms]", "M8[us]"], strict=True):
        np.savez(path, t=np.array([7], dtype))
    assert bm.open(paths[:2])[:]["t"].tolist() == [7, 7]
    refusal = r"c\.npz: t counts time in us, but .*b\.npz: t in ms"
    with pytest.raises(ValueError, match=refusal):
        bm.open(paths)
    with pytest.raises(ValueError, match=refusal):
        bm.concat([bm.open(path) for path in paths])
