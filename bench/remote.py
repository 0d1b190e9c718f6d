"""A shuffled epoch over the gzip cells, from a server that adds 20 ms to each request."""

import json
import os
import subprocess
import sys
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import cells
import workloads
from harness import Benchmark, Entry, Goal, Meter, figure_of, ratio

DELAY_SECONDS = 0.020


@contextmanager
def _served(path: str) -> Iterator[str]:
    os.environ["no_proxy"] = "127.0.0.1"
    command = [
        sys.executable,
        str(Path(__file__).with_name("slow_server.py")),
        path,
        str(DELAY_SECONDS),
    ]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:
        assert server.stdout
        yield f"http://127.0.0.1:{int(server.stdout.readline())}"


class _CountingMeter(Meter):
    """Also notes what the server sent during the measurement."""

    def __init__(self, url: str) -> None:
        super().__init__()
        self._url = url

    def _counts(self) -> list[int]:
        with urllib.request.urlopen(f"{self._url}/counts") as answer:
            return list(json.load(answer))

    def __enter__(self) -> Meter:
        self._before = self._counts()
        return super().__enter__()

    def __exit__(self, *error: object) -> None:
        super().__exit__(*error)
        self.requests, self.sent = (
            b - a for a, b in zip(self._before, self._counts(), strict=True)
        )


def epoch(meter: Meter, path: str, second: bool) -> None:
    with _served(path) as url:
        counting = _CountingMeter(url)
        cells.epoch(counting, f"{url}/cells.h5ad", "csr", second=second)
    meter.figures.update(
        counting.figures,
        requests=counting.requests,
        fetched_per_file=counting.sent / os.path.getsize(path),
    )


def benchmarks(work: Path) -> list[Benchmark]:
    path = workloads.cells(work)
    entries, goals = [], []
    for name, second in [("first epoch", False), ("second epoch", True)]:
        local, remote = f"local file, {name}", f"20 ms away, {name}"
        entries += [
            Entry(local, cells.epoch, {"path": path, "sparse": "csr", "second": second}),
            Entry(remote, epoch, {"path": path, "second": second}),
        ]
        goals += [
            Goal(f"remote / local, {name}", ratio(remote, local), at_least=0.5 if second else None),
            Goal(f"fetched / file, {name}", figure_of(remote, "fetched_per_file"), at_most=1.3),
        ]
    return [Benchmark("Cells, gzip, over HTTP", entries, goals, warm=[path])]
