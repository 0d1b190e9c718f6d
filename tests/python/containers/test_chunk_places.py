"""Chunks whose entry in the index cannot be right."""

import h5py
import numpy as np
import pytest

import batchmill as bm


def test_a_plain_chunk_that_is_too_short_is_refused_and_not_read_past_its_end(tmp_path):
    path = tmp_path / "short.h5"
    with h5py.File(path, "w", libver="earliest") as file:
        x = file.create_dataset("x", (8,), "u1", chunks=(4,))
        x.id.write_direct_chunk((0,), bytes([1, 2, 3]))
        x.id.write_direct_chunk((4,), bytes([5, 6, 7, 8]))
    data = bm.open(path)
    np.testing.assert_array_equal(data[4:8]["x"], [5, 6, 7, 8])
    with pytest.raises(bm.FormatError, match=r"short.h5: x: the chunk at .* its 3 bytes"):
        data[3:4]
