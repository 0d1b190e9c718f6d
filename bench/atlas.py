"""Cells far larger than memory and sorted into many labels: mixing, keeping and delays."""

import sys
import time
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import cell_peers
import cells
import numpy as np
import workloads
from harness import ROOT, Benchmark, Entry, Goal, Meter, figure_of, ratio
from limit import LIMIT, on_cells

TRAINING = {"cells": 50_000, "genes": 2_000}
TRAINING_MEMORY = "12MiB"


def _shuffle(order: str, ds: Any, **options: Any) -> Any:
    """The argument for an order. Weighted draws use windows, so they tell what sizes fit."""
    import batchmill as bm

    if order != "windows":
        return True if order == "rolling" else order
    loader = bm.Loader(ds, shuffle=True, weights=np.ones(len(ds)), **options)
    batches = iter(loader)
    next(batches)
    sizes = loader.state_dict()["order"]
    return bm.BlockShuffle(sizes["block_rows"], sizes["window_rows"])


def epoch(meter: Meter, paths: list[str], mib: int, batch_size: int, order: str) -> None:
    import scipy.sparse  # noqa: F401

    import batchmill as bm

    options = {"batch_size": batch_size, "sparse": "csr", "memory": f"{mib}MiB"}
    shuffle = _shuffle(order, bm.open(paths, cells.FIELDS), **options)
    with meter:
        ds = bm.open(paths, cells.FIELDS)
        loader = bm.Loader(ds, shuffle=shuffle, **options)
        seen = np.zeros(len(ds), bool)
        for batch in loader:
            meter.batch(len(batch.rows), workloads.sorted_labels(batch.rows, len(ds)))
            seen[batch.rows] = True
    stats = loader.stats()
    assert seen.all() and stats["rows"] == len(ds)
    assert np.array_equal(batch["X"].sum(axis=1), batch["obs/total"])
    meter.figures["decoded_per_used"] = stats["bytes_decoded"] / stats["bytes_used"]
    meter.compare_entropy(workloads.sorted_labels(np.arange(len(ds)), len(ds)))

    loader.set_epoch(0)
    batches = iter(loader)
    next(batches)
    state = loader.state_dict()
    state["stints"] = [[1, len(loader) // 2]]
    del batches, loader
    resumed = bm.Loader(ds, shuffle=shuffle, **options)
    start = time.perf_counter()
    resumed.load_state_dict(state)
    list(islice(resumed, 1))
    meter.figures["resume_s"] = time.perf_counter() - start


def selected_genes(meter: Meter, path: str) -> None:
    """The second epoch over every tenth gene."""
    import scipy.sparse  # noqa: F401

    import batchmill as bm

    genes = [f"gene{gene}" for gene in range(0, workloads.GENES, 10)]
    loader = bm.Loader(bm.open(path, cells.FIELDS, genes=genes), 256, shuffle=True, sparse="csr")
    for _ in loader:
        pass
    with meter:
        for batch in loader:
            meter.batch(len(batch.rows))
    assert (batch["X"] != loader.dataset[batch.rows]["X"]).sum() == 0


def _demo() -> Any:
    sys.path.insert(0, str(ROOT / "examples"))
    import demo

    return demo


def training(meter: Meter, path: str, types: int, order: str) -> None:
    """Held-out accuracy after one epoch, over five seeds."""
    import batchmill as bm

    demo, label = _demo(), "obs/cell_type"
    parts = bm.open(path, ["X", label]).split({"train": 0.8, "test": 0.2})
    options = {"batch_size": 128, "memory": TRAINING_MEMORY}
    shuffle = _shuffle(order, parts["train"], **options)
    if order == "exact":
        del options["memory"]  # It changes only the speed.
    found = []
    for seed in range(5):
        weights = np.zeros((TRAINING["genes"], types), np.float32)
        for batch in bm.Loader(parts["train"], shuffle=shuffle, seed=seed, **options):
            demo.learn(weights, batch, label)
        found.append(demo.accuracy(weights, parts["test"], label))
    meter.figures.update(accuracy=float(np.mean(found)), lowest=min(found), highest=max(found))


def _copies(path: Path, count: int) -> list[Path]:
    links = [path.with_stem(f"{path.stem}_{number}") for number in range(count)]
    for link in links:
        if not link.exists():
            link.hardlink_to(path)
    return links


def _mixing(work: Path) -> Benchmark:
    path = workloads.ten_times_the_cells(work)
    small = {"paths": [path], "mib": 256, "batch_size": 256}
    large = {"paths": _copies(path, 10), "mib": 2048, "batch_size": 4096}
    one, ten = "1M cells, 256 MiB, batches of 256", "10M cells, 2 GiB, batches of 4,096"
    return Benchmark(
        f"Cells, gzip, sorted into {workloads.SAMPLES:,} labels",
        [
            Entry(one, epoch, {**small, "order": "rolling"}, once=True),
            Entry("the same in windows", epoch, {**small, "order": "windows"}, once=True),
            *cell_peers.on_atlas(path),
            Entry(ten, epoch, {**large, "order": "rolling"}, once=True),
        ],
        [
            Goal("label entropy, 1M", figure_of(one, "entropy"), at_least=0.93),
            Goal("label entropy, 10M", figure_of(ten, "entropy"), at_least=0.98),
            Goal("peak MiB, 1M", figure_of(one, "peak_mib"), at_most=256 + 64 + 16),
            Goal("peak MiB, 10M", figure_of(ten, "peak_mib"), at_most=2048 + 64 + 153),
        ],
        warm=[path],
    )


def _keeping(work: Path) -> Benchmark:
    path, larger = workloads.cells(work), workloads.ten_times_the_cells(work)
    kept, genes = "all genes, 512 MiB", "2,000 genes of 1M cells, 2 GiB"
    second = {"path": path, "sparse": "csr", "memory": "512MiB", "second": True}
    return Benchmark(
        "Cells, gzip, a second epoch from packed rows",
        [
            on_cells(path),
            Entry(kept, cells.epoch, second),
            Entry(genes, selected_genes, {"path": larger}, once=True),
        ],
        [
            Goal("all genes / limit", ratio(kept, LIMIT), at_least=4),
            Goal("2,000 genes / limit", ratio(genes, LIMIT), at_least=10),
        ],
        warm=[path],
    )


def _training(work: Path) -> Benchmark:
    entries = []
    for types in (8, 40, 200):
        write = partial(_demo().write_synthetic, types=types, **TRAINING)
        path = workloads.written(work / f"cells_of_{types}_types.h5ad", write)
        for order in ("windows", "rolling", "exact"):
            arguments = {"path": path, "types": types, "order": order}
            entries.append(Entry(f"{types} sorted types, {order}", training, arguments, once=True))
    return Benchmark(f"The demo's classifier after one epoch in {TRAINING_MEMORY}", entries)


def benchmarks(work: Path) -> list[Benchmark]:
    return [_mixing(work), _keeping(work), _training(work)]
