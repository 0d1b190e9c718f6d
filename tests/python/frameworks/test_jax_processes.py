"""Global arrays, in a real JAX job of two processes."""

import importlib.util
import json
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import ROOT, epoch_rows, numbered

import batchmill as bm

pytestmark = pytest.mark.skipif(
    not all(map(importlib.util.find_spec, ["jax", "keras"])), reason="it needs JAX and Keras"
)


def run_job():
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]

    def run(rank):
        command = [sys.executable, ROOT / "tests/python/jax_job.py", str(rank), str(port)]
        return subprocess.run(command, capture_output=True, text=True, timeout=400)

    with ThreadPoolExecutor(2) as pool:
        done = list(pool.map(run, range(2)))
    assert [one.returncode for one in done] == [0, 0], "".join(one.stderr for one in done)
    return [json.loads(one.stdout.splitlines()[-1]) for one in done]


def test_two_processes_get_each_row_once_or_the_same_error():
    options = {"shuffle": True, "drop_last": True, "world_size": 2}
    first, second = (epoch_rows(bm.Loader(numbered(27), 4, rank=r, **options)) for r in (0, 1))
    for found in run_job():
        assert found["ranks"] == [[*range(8)], [*range(8, 16)], [*range(16, 20)]]
        assert found["shuffled"] == [a + b for a, b in zip(first, second, strict=True)]
        assert found["no ranks"] == found["columns"] == [[0, 1, 2, 3], [4, 5, 6, 7]]
        assert found["moved"] == [[0, 1, 2, 3], [4, 5, 6, 7]]
        assert found["row lists"] == [[0, 7, 1, 6]]
        assert found["odd tail"][0] == found["short tail"][0] == [*range(8)]
        assert "process 0 and 1 differ" in found["odd tail"][1]
        assert "global shape (2, 2)" in found["short tail"][1]
        assert "pad sequences" in found["widths"][0]
        assert "world_size=1" in found["wrong ranks"][0]
        assert "equal steps" in found["uneven"][0]
        # Keras shards the dataset by default: three steps, whose rows have the mean of all 24.
        assert found["keras"] == [11.5, 3]
