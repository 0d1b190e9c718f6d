"""Epochs that fill a disk cache, and epochs that read from it."""

import tempfile
from pathlib import Path

import cells
import numpy as np
import workloads
from harness import Benchmark, Entry, Goal, Meter, drop_from_cache, figure_of, ratio
from limit import LIMIT, on_cells, on_images

FIRST, SECOND, COLD = "first epoch", "second epoch", "second epoch, cold page cache"


def epoch(
    meter: Meter, path: str, mib: int, shuffle: bool | str, filled: bool, cold: bool = False
) -> None:
    """Time a new loader, on an empty cache or on one that another loader has filled."""
    import h5py
    import scipy.sparse  # noqa: F401

    import batchmill as bm

    are_cells = path.endswith(".h5ad")
    label = "obs/cell_type" if are_cells else "label"
    with tempfile.TemporaryDirectory(dir=Path(path).parent) as folder:

        def make(seed: int) -> bm.Loader:
            return bm.Loader(
                bm.open(path, cells.FIELDS if are_cells else None),
                cells.BATCH,
                shuffle=shuffle,
                seed=seed,
                sparse="csr",
                memory=f"{mib}MiB",
                cache=bm.DiskCache(folder),
            )

        if filled:
            for _ in make(0):
                pass
        if cold:
            drop_from_cache(list(Path(folder).iterdir()))
        rows = []
        with meter:
            loader = make(1)
            for batch in loader:
                meter.batch(len(batch.rows), batch[label])
                rows.append(batch.rows)
        cached = sum(file.stat().st_size for file in Path(folder).iterdir())
    meter.figures["cache_per_source"] = cached / Path(path).stat().st_size
    assert np.array_equal(np.sort(np.concatenate(rows)), np.arange(len(loader.dataset)))
    if are_cells:
        assert np.array_equal(batch["X"].sum(axis=1), batch["obs/total"])
    else:
        with h5py.File(path) as file:
            assert np.array_equal(batch["image"][0], file["image"][int(batch.rows[0])])
    meter.compare_entropy(loader.dataset.select(label)[:][label])


def _entries(path: Path, mib: int, shuffle: bool | str) -> list[Entry]:
    arguments = {"path": path, "mib": mib, "shuffle": shuffle}
    order = "exact, " if shuffle == "exact" else ""
    return [
        Entry(order + FIRST, epoch, {**arguments, "filled": False}),
        Entry(order + SECOND, epoch, {**arguments, "filled": True}),
        Entry(order + COLD, epoch, {**arguments, "filled": True, "cold": True}),
    ]


def _cells(work: Path) -> Benchmark:
    path, mib = workloads.cells(work), 128
    without = {"path": path, "sparse": "csr", "memory": f"{mib}MiB"}
    return Benchmark(
        f"Cells, gzip, with a disk cache at {mib} MiB",
        [
            on_cells(path),
            Entry("no disk cache", cells.epoch, without),
            *_entries(path, mib, True),
            *_entries(path, mib, "exact"),
        ],
        [
            Goal("first epoch / no disk cache", ratio(FIRST, "no disk cache")),
            Goal("second epoch / limit", ratio(SECOND, LIMIT), at_least=3),
            Goal("exact, second epoch / limit", ratio(f"exact, {SECOND}", LIMIT), at_least=2),
            Goal("peak MiB, first epoch", figure_of(FIRST, "peak_mib"), at_most=mib + 64),
        ],
        warm=[path],
    )


def _tiles(work: Path) -> Benchmark:
    path, mib = workloads.images(work, "tiles"), 256
    return Benchmark(
        f"Images, gzip in tiles, with a disk cache at {mib} MiB",
        [on_images(path), *_entries(path, mib, "exact")],
        [
            Goal("exact, second epoch / limit", ratio(f"exact, {SECOND}", LIMIT), at_least=3),
            Goal(
                "peak MiB, first epoch", figure_of(f"exact, {FIRST}", "peak_mib"), at_most=mib + 64
            ),
        ],
        warm=[path],
    )


def benchmarks(work: Path) -> list[Benchmark]:
    return [_cells(work), _tiles(work)]
