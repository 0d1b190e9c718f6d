"""The memory that `split`, `balance`, `Shares` and `weights` take for each row, outside the budget.

BATCHMILL_BENCH_ROWS sets the number of rows.
"""

import os
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from harness import Benchmark, Entry, Figures, Goal, Meter, ratio
from workloads import written

ROWS = int(os.environ.get("BATCHMILL_BENCH_ROWS", "100000000"))
PART_ROWS = 1_000_000
BUDGET_MIB = 8
CATEGORIES = {"kind": 1000, "few": ROWS // 1000, "many": ROWS // 100}


def _write(path: Path) -> None:
    """An h5ad file with no matrix, whose cells have random labels."""
    import h5py

    random = np.random.default_rng(0)
    with h5py.File(path, "w") as file:
        file.attrs.update({"encoding-type": "anndata", "encoding-version": "0.1.0"})
        for name, size in {"obs": ROWS, "var": 1}.items():
            frame = file.create_group(name)
            frame.attrs.update({"encoding-type": "dataframe", "encoding-version": "0.2.0"})
            frame.attrs["_index"] = "_index"
            frame.attrs["column-order"] = list(CATEGORIES) if name == "obs" else np.zeros(0)
            frame.create_dataset("_index", (size,), "S1")[...] = b"a"
        for name, count in CATEGORIES.items():
            field = file["obs"].create_group(name)
            field.attrs.update({"encoding-type": "categorical", "encoding-version": "0.2.0"})
            field.attrs["ordered"] = False
            field["categories"] = np.arange(count)
            codes = field.create_dataset("codes", (ROWS,), "i4", chunks=(min(ROWS, 16384),))
            for start in range(0, ROWS, PART_ROWS):
                size = min(PART_ROWS, ROWS - start)
                codes[start : start + size] = random.integers(0, count, size)


def split(meter: Meter, path: str, **options: str) -> None:
    import batchmill as bm

    ds = bm.open(path, fields=list(options.values()) or ["obs/kind"])
    with meter:
        parts = ds.split({"train": 0.8, "val": 0.2}, **options)
        meter.batch(len(ds))
    assert sum(map(len, parts.values())) == ROWS


def draw(meter: Meter, path: str, weights: str | None = None, shares: bool = False) -> None:
    import batchmill as bm

    ds = bm.open(path, fields=["obs/kind"])
    options: dict[str, Any] = {"balance": "obs/kind"}
    if weights:
        options = {"weights": np.random.default_rng(0).random(ROWS, np.dtype(weights))}
    if shares:
        options = {
            "balance": bm.Shares("obs/kind", {k: 1 + k % 3 for k in range(CATEGORIES["kind"])})
        }
    with meter:
        loader = bm.Loader(ds, 256, shuffle=True, memory=BUDGET_MIB << 20, **options)
        meter.batch(len(next(iter(loader)).rows))
        loader.state_dict()
    del meter.figures["rows_per_s"]


def _bytes_a_row(entry: str, allowed_mib: float, figures: dict[str, Figures]) -> float:
    return (figures[entry]["peak_mib"] - allowed_mib) * 2**20 / ROWS


def benchmarks(work: Path) -> list[Benchmark]:
    path = written(work / f"many_rows_{ROWS}.h5ad", _write)
    splits = {
        "split": {},
        "split, stratified": {"stratify": "obs/kind"},
        "split by few": {"by": "obs/few"},
        "split by ten times as many": {"by": "obs/many"},
        "split by many, stratified": {"by": "obs/many", "stratify": "obs/kind"},
    }
    draws = {"balance": None, "float32 weights": "f4", "float64 weights": "f8"}
    entries = [Entry(name, split, {"path": path, **more}) for name, more in splits.items()]
    entries += [Entry(name, draw, {"path": path, "weights": kind}) for name, kind in draws.items()]
    entries.append(Entry("Shares", draw, {"path": path, "shares": True}))
    # A split's result is 8 bytes a row, and a loader may use its budget.
    allowed = dict.fromkeys(splits, ROWS * 8 / 2**20) | dict.fromkeys(
        [*draws, "Shares"], BUDGET_MIB
    )
    goals = [
        Goal(f"further bytes a row, {name}", partial(_bytes_a_row, name, mib), at_most=8)
        for name, mib in allowed.items()
    ]
    growth = ratio("split by ten times as many", "split by few", "seconds")
    goals.append(Goal("time for ten times the categories", growth, at_most=10))
    return [Benchmark(f"Choosing among {ROWS:,} rows", entries, goals, warm=[path])]
