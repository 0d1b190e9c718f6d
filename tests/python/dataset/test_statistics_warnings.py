"""What transforms have to say during a pass for statistics."""

import numpy as np
import pytest

import batchmill as bm


def test_a_transform_warns_once():
    ds = bm.from_arrays({"x": np.zeros((4, 3), "u1")})
    with pytest.warns(UserWarning, match="look like fractions") as caught:
        found = ds.statistics("x", transforms=[bm.Normalize("x", 0.5, 0.5)])
    assert len(caught) == 1
    assert found["mean"].tolist() == [-1, -1, -1]
