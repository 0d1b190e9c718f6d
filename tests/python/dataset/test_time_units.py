"""Counts of different time units are never joined."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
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


def test_two_units_are_refused_in_ragged_rows(tmp_path):
    paths = [tmp_path / f"{name}.parquet" for name in "abc"]
    for path, unit in zip(paths, ["ms", "ms", "us"], strict=True):
        pq.write_table(pa.table({"t": pa.array([[1], [2, 3]], pa.list_(pa.timestamp(unit)))}), path)
    assert [row.tolist() for row in bm.open(paths[:2])[:]["t"]] == [[1], [2, 3]] * 2
    refusal = r"c\.parquet: t counts time in us, but .*a\.parquet: t in ms"
    with pytest.raises(ValueError, match=refusal):
        bm.open(paths)
    with pytest.raises(ValueError, match=refusal):
        bm.concat([bm.open(path).take([1, 0]) for path in paths])
