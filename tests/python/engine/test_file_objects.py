"""Python file objects as sources."""

import io
import os
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support import assert_same, write_h5

import batchmill as bm

VALUES = np.arange(4000).reshape(1000, 4)


class Hooked(io.FileIO):
    """Calls `before_read` between a seek and its read."""

    def before_read(self):
        pass

    def read(self, size):
        self.before_read()
        return super().read(size)


def test_a_read_that_waits_does_not_hold_up_another_object(tmp_path):
    path = write_h5(tmp_path / "a.h5", x=VALUES)
    with Hooked(path) as first, Hooked(path) as second, ThreadPoolExecutor(2) as pool:
        datasets = [bm.open(first), bm.open(second)]
        both_reading = threading.Barrier(2, timeout=30)
        first.before_read = second.before_read = both_reading.wait
        for batch in pool.map(lambda ds: ds[7], datasets):
            assert_same(batch["x"], VALUES[7])


def test_two_datasets_over_one_object_take_turns(tmp_path):
    path = write_h5(tmp_path / "a.h5", x=VALUES)
    with Hooked(path) as file, ThreadPoolExecutor(2) as pool:
        datasets = [bm.open(file), bm.open(file)]
        file.before_read = lambda: threading.Event().wait(0.05)
        batches = pool.map(lambda ds, row: ds[row]["x"], datasets, [3, 900])
        assert_same(np.stack(list(batches)), VALUES[[3, 900]])


def test_a_file_object_whose_file_changes_gives_no_mixed_rows(tmp_path):
    path = write_h5(tmp_path / "a.h5", x=np.arange(100))
    with open(path, "rb") as file:
        ds = bm.open(file)
        assert ds[7]["x"] == 7
        os.utime(path, ns=(0, 0))
        with pytest.raises(bm.FormatError, match=r"a\.h5: the file was changed"):
            ds[8]
