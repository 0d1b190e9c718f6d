"""A shuffled epoch over the cells workload: batchmill, its peers and the limit."""

from pathlib import Path

import cell_peers
import numpy as np
import workloads
from harness import Benchmark, Entry, Goal, Meter, figure_of, ratio
from limit import LIMIT, on_cells

BATCH = 256
BUDGET_MIB = 256
FIELDS = ["X", "obs/cell_type", "obs/total"]


def epoch(
    meter: Meter,
    path: str,
    sparse: str,
    memory: str = f"{BUDGET_MIB}MiB",
    threads: int | None = None,
    second: bool = False,
) -> None:
    import scipy.sparse  # noqa: F401

    import batchmill as bm

    def make() -> bm.Loader:
        ds = bm.open(path, FIELDS)
        return bm.Loader(ds, BATCH, shuffle=True, sparse=sparse, memory=memory, threads=threads)

    if second:
        loader = make()
        for _ in loader:
            pass
    rows = []
    with meter:
        loader = loader if second else make()
        for batch in loader:
            meter.batch(len(batch.rows), batch["obs/cell_type"])
            rows.append(batch.rows)
    assert np.array_equal(np.sort(np.concatenate(rows)), np.arange(len(loader.dataset)))
    assert np.array_equal(batch["X"].sum(axis=1), batch["obs/total"])
    meter.compare_entropy(loader.dataset.select("obs/cell_type")[:]["obs/cell_type"])
    stats = loader.stats()
    if not second:
        meter.figures["decoded_per_used"] = stats["bytes_decoded"] / stats["bytes_used"]


def _ours(path: Path) -> list[Entry]:
    return [
        Entry("batchmill, CSR", epoch, {"path": path, "sparse": "csr"}),
        Entry("batchmill, dense", epoch, {"path": path, "sparse": "dense"}),
        Entry("batchmill, CSR, cold cache", epoch, {"path": path, "sparse": "csr"}, cold=[path]),
    ]


def _gzip(work: Path) -> Benchmark:
    path, larger = workloads.cells(work), workloads.ten_times_the_cells(work)
    csr, dense = "batchmill, CSR", "batchmill, dense"
    alone, again = f"{csr}, one thread", f"{csr}, second epoch at 2 GiB"
    more = f"{csr}, ten times the cells"
    arguments = {"path": path, "sparse": "csr"}
    return Benchmark(
        "Cells, gzip",
        [
            on_cells(path),
            *_ours(path),
            Entry(alone, epoch, {**arguments, "threads": 1}),
            Entry(again, epoch, {**arguments, "memory": "2GiB", "second": True}),
            Entry(more, epoch, {**arguments, "path": larger}),
            *cell_peers.on_h5ad(path),
        ],
        [
            Goal("CSR / limit", ratio(csr, LIMIT), at_least=0.8),
            Goal("dense / limit", ratio(dense, LIMIT), at_least=0.6),
            Goal("second epoch / limit", ratio(again, LIMIT), at_least=2),
            Goal("all threads / one", ratio(csr, alone), at_least=1.7),
            Goal("ten times the cells / CSR", ratio(more, csr), at_least=0.85),
            Goal("label entropy / uniform", figure_of(csr, "entropy"), at_least=0.97),
            Goal("peak MiB, dense", figure_of(dense, "peak_mib"), at_most=BUDGET_MIB + 64),
            Goal("peak MiB, ten times", figure_of(more, "peak_mib"), at_most=BUDGET_MIB + 64),
        ],
        warm=[larger, path],
    )


def _plain(work: Path) -> Benchmark:
    path = workloads.cells(work, gzip=False)
    return Benchmark(
        "Cells, not compressed",
        [*_ours(path), *cell_peers.on_h5ad(path), *cell_peers.on_copies(path)],
        [
            Goal(
                "dense / SciPy", ratio("batchmill, dense", "SciPy in memory, dense"), at_least=1.5
            ),
            Goal("CSR / annbatch", ratio("batchmill, CSR", "annbatch, CSR"), at_least=1),
        ],
        warm=[path],
    )


def benchmarks(work: Path) -> list[Benchmark]:
    return [_gzip(work), _plain(work)]
