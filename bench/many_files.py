"""Thousands of small CSC files, as in scBaseCount: decoding, mixing, memory and the start."""

import tempfile
import time
from pathlib import Path

import cells
import numpy as np
import workloads
from harness import Benchmark, Entry, Goal, Meter, figure_of, ratio

# The other files are hard links to these.
DISTINCT = 4
HUMAN_GENES = 36_601
CELL_BYTES = 16


def _collection(work: Path, files: int, rows: int, genes: int) -> Path:
    """A folder of gzip CSC files, cut from the cells, whose genes are spread over `genes`."""

    def write(folder: Path) -> None:
        import anndata
        import pandas as pd
        import scipy.sparse

        folder.mkdir(exist_ok=True)
        stored = anndata.read_h5ad(workloads.cells(work, gzip=False), backed="r")
        var = pd.DataFrame(index=pd.Index([f"ENSG{n:011}" for n in range(genes)], dtype=object))
        for number in range(files):
            path = folder / f"{number}.h5ad"
            path.unlink(missing_ok=True)
            if number >= DISTINCT:
                path.hardlink_to(folder / f"{number % DISTINCT}.h5ad")
                continue
            first = number * stored.n_obs // DISTINCT
            x = stored.X[first : first + rows]
            spread = x.indices * genes // stored.n_vars
            x = scipy.sparse.csr_matrix((x.data, spread, x.indptr), (rows, genes)).tocsc()
            obs = stored.obs.iloc[first : first + rows].copy()
            anndata.AnnData(x, obs=obs, var=var).write_h5ad(path, compression="gzip")

    return workloads.written(work / f"csc_{files}_of_{rows}", write)


def epoch(meter: Meter, folder: str, files: int, mib: int) -> None:
    import scipy.sparse  # noqa: F401

    import batchmill as bm

    with meter:
        ds = bm.open(folder, cells.FIELDS)
        loader = bm.Loader(ds, cells.BATCH, shuffle=True, sparse="csr", memory=f"{mib}MiB")
        len(loader)
        planned_mib = meter.added_mib()
        seen = np.zeros(len(ds), bool)
        for batch in loader:
            meter.batch(len(batch.rows), (batch.rows * files // len(ds)).astype(np.int16))
            seen[batch.rows] = True
    stats = loader.stats()
    assert seen.all() and stats["rows"] == len(ds)
    assert np.array_equal(batch["X"].sum(axis=1), batch["obs/total"])
    meter.figures["decoded_per_used"] = stats["bytes_decoded"] / stats["bytes_used"]
    meter.compare_entropy(np.arange(len(ds)) * files // len(ds))

    # An epoch need not fill its budget, which would hide what the files take. Planning uses none.
    for name, beyond_mib in ("epoch", meter.figures["peak_mib"] - mib), ("plan", planned_mib):
        beyond = beyond_mib * 2**20 - CELL_BYTES * len(ds)
        meter.figures[f"{name}_kib_a_file"] = beyond / files / 1024


def start(meter: Meter, folder: str, cached: bool) -> None:
    """`open` and `len`, with no cache or with one that another process has filled."""
    import multiprocessing

    import batchmill  # noqa: F401

    with tempfile.TemporaryDirectory(dir=Path(folder).parent) as cache:
        if cached:
            began = time.perf_counter()
            first = multiprocessing.get_context("spawn").Process(target=_plan, args=(folder, cache))
            first.start()
            first.join()
            assert first.exitcode == 0
            meter.figures["first_run_s"] = time.perf_counter() - began
        with meter:
            meter.batch(_plan(folder, cache if cached else None))
    meter.figures["open_and_len_s"] = meter.figures.pop("first_batch_s")


def _plan(folder: str, cache: str | None) -> int:
    import batchmill as bm

    ds = bm.open(folder, cells.FIELDS, cache=bm.DiskCache(cache) if cache else None)
    assert len(bm.Loader(ds, cells.BATCH, shuffle=True, sparse="csr", memory="256MiB")) > 0
    return len(ds)


def _decoding(work: Path, files: int = 2_000, rows: int = 5_000, mib: int = 2048) -> Benchmark:
    folder = _collection(work, files, rows, workloads.GENES)
    name = f"an epoch in {mib:,} MiB"
    return Benchmark(
        f"{files:,} gzip CSC files of {rows:,} cells",
        [Entry(name, epoch, {"folder": folder, "files": files, "mib": mib}, once=True)],
        [
            Goal("decoded per used", figure_of(name, "decoded_per_used"), at_most=1.3),
            Goal("entropy over files", figure_of(name, "entropy"), at_least=0.8),
        ],
    )


def _holding(work: Path, files: int = 20_000, rows: int = 100, mib: int = 256) -> Benchmark:
    folder = _collection(work, files, rows, HUMAN_GENES)
    whole = f"an epoch in {mib:,} MiB"
    plain, second = "no cache", "second run with a cache"
    return Benchmark(
        f"{files:,} gzip CSC files of {rows:,} cells and {HUMAN_GENES:,} genes",
        [
            Entry(whole, epoch, {"folder": folder, "files": files, "mib": mib}, once=True),
            Entry(plain, start, {"folder": folder, "cached": False}, once=True),
            Entry(second, start, {"folder": folder, "cached": True}, once=True),
        ],
        [
            Goal("KiB a file, beyond the budget", figure_of(whole, "epoch_kib_a_file"), at_most=8),
            Goal("open and len: second run / no cache", ratio(second, plain), at_least=20),
        ],
    )


def benchmarks(work: Path) -> list[Benchmark]:
    return [_decoding(work), _holding(work)]
