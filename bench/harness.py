"""Runs the entries of a benchmark in turn, each in a fresh process, and compares them.

A benchmark module defines `benchmarks(work) -> list[Benchmark]`, which also writes its data under
`work` unless it is there. Its entries may run in the peers' environment, so it imports batchmill
and the peers inside its functions.
"""

from __future__ import annotations

import importlib
import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

ROOT = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("BATCHMILL_BUILD", ROOT / "build/package"))
PEERS = Path(os.environ.get("BATCHMILL_PEERS", ROOT / "build/peers")) / "bin/python"

Figures = dict[str, float]


def _status_mib(name: str) -> float:
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(name)) / 1024


def _mean_entropy(batches: Sequence[Any]) -> float:
    shares = (np.unique(labels, return_counts=True)[1] / len(labels) for labels in batches)
    return float(np.mean([-(share * np.log2(share)).sum() for share in shares]))


class Meter:
    """Measures the body of a `with`. Imports belong before it, and checks of the rows after it."""

    def __init__(self) -> None:
        self.figures: Figures = {}
        self._rows = 0
        self._labels: list[Any] = []

    def __enter__(self) -> Meter:
        Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
        self._idle_mib = _status_mib("VmRSS")
        self._start = time.perf_counter()
        return self

    def batch(self, rows: int, labels: Any = None) -> float:
        """Count a batch. Returns the seconds so far, so that a slow peer can stop early."""
        seconds = time.perf_counter() - self._start
        self.figures.setdefault("first_batch_s", seconds)
        self._rows += rows
        if labels is not None:
            self._labels.append(labels)
        return seconds

    def added_mib(self) -> float:
        """The most memory so far, beyond what the process held at the start."""
        return _status_mib("VmHWM") - self._idle_mib

    def __exit__(self, *error: object) -> None:
        seconds = time.perf_counter() - self._start
        self.figures.update(
            seconds=seconds,
            rows=self._rows,
            rows_per_s=self._rows / seconds,
            peak_mib=self.added_mib(),
        )

    def compare_entropy(self, all_labels: Any) -> None:
        """Note the batches' label entropy as a share of a uniform shuffle's."""
        uniform = np.random.default_rng(0).permutation(all_labels)
        ends = np.cumsum([len(labels) for labels in self._labels])
        self.figures["entropy"] = _mean_entropy(self._labels) / _mean_entropy(
            np.split(uniform, ends)[:-1]
        )


@dataclass
class Entry:
    """`function(meter, **arguments)`, where the arguments are JSON values or paths.

    It may add figures of its own to `meter.figures`.
    """

    name: str
    function: Callable[..., None]
    arguments: dict[str, Any] = field(default_factory=dict)
    in_peers: bool = False
    cold: Sequence[Path] = ()
    """Files to drop from the page cache first."""
    once: bool = False
    """Measure it in the first round only, as it is slow."""


@dataclass
class Goal:
    """A figure computed from one round's figures, by entry name, and its bound if it has one."""

    name: str
    value: Callable[[dict[str, Figures]], float]
    at_least: float | None = None
    at_most: float | None = None


def ratio(entry: str, to: str, figure: str = "rows_per_s") -> Callable[[dict[str, Figures]], float]:
    return lambda figures: figures[entry][figure] / figures[to][figure]


def figure_of(entry: str, figure: str) -> Callable[[dict[str, Figures]], float]:
    return lambda figures: figures[entry][figure]


@dataclass
class Benchmark:
    title: str
    entries: list[Entry]
    goals: list[Goal] = field(default_factory=list)
    warm: Sequence[Path] = ()
    """Files to read into the page cache before each entry that is not cold."""


def drop_from_cache(paths: Sequence[Path]) -> None:
    for path in paths:
        with open(path, "rb", buffering=0) as file:
            os.fsync(file.fileno())
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def _read_into_cache(paths: Sequence[Path]) -> None:
    buffer = bytearray(1 << 20)
    for path in paths:
        with open(path, "rb", buffering=0) as file:
            while file.readinto(buffer):
                pass


def _measure(entry: Entry) -> Figures:
    call = [entry.function.__module__, entry.function.__name__, entry.arguments]
    python = PEERS if entry.in_peers else sys.executable
    offline = {"HF_HUB_OFFLINE": "1", "HF_DATASETS_OFFLINE": "1"}
    done = subprocess.run(
        [python, __file__, json.dumps(call, default=str)],
        capture_output=True,
        text=True,
        env={**os.environ, **offline},
    )
    if done.returncode != 0:
        raise RuntimeError(f"{entry.name} failed:\n{done.stderr}")
    figures: Figures = json.loads(done.stdout.splitlines()[-1])
    if entry.arguments.get("workers"):
        del figures["peak_mib"]  # It would leave out the worker processes.
    return figures


def run(benchmark: Benchmark, rounds: int, only: str = "") -> dict[str, Any]:
    """Medians over the rounds. A goal is computed within each round, since the machine drifts."""
    entries = [entry for entry in benchmark.entries if only in entry.name]
    if not PEERS.exists():
        entries = [entry for entry in entries if not entry.in_peers]
    taken: list[dict[str, Figures]] = []
    for _ in range(rounds):
        figures = dict(taken[0]) if taken else {}
        for entry in entries:
            if not (entry.once and taken):
                drop_from_cache(entry.cold)
                _read_into_cache(() if entry.cold else benchmark.warm)
                figures[entry.name] = _measure(entry)
                # Random reads leave the file in small pages, which would slow whichever came next.
                drop_from_cache(entry.cold)
        taken.append(figures)
    goals = []
    for goal in benchmark.goals:
        try:
            values = [goal.value(figures) for figures in taken]
        except KeyError:
            values = []  # One of its entries was not run.
        goals.append({**vars(goal), "value": statistics.median(values) if values else None})
        goals[-1]["rounds"] = values
    medians = {
        name: {key: statistics.median(one[name][key] for one in taken) for key in first}
        for name, first in taken[0].items()
    }
    return {"title": benchmark.title, "entries": medians, "goals": goals}


if __name__ == "__main__":
    module, function, arguments = json.loads(sys.argv[1])
    meter = Meter()
    getattr(importlib.import_module(module), function)(meter, **arguments)
    print("\n" + json.dumps(meter.figures))
