"""Random rows through HDF5Matrix and through h5py, and the cost of long index lists."""

from pathlib import Path
from typing import Any

import numpy as np
import workloads
from harness import Benchmark, Entry, Goal, Meter, ratio

BATCH = 256
READS = 20
SMALL_ROWS = 2_000_000
LENGTHS = [10**4, 10**5, 10**6]


def _features(work: Path) -> Path:
    """100,000 rows of 256 float32 with two decimals, in gzip chunks of 64 rows."""

    def write(path: Path) -> None:
        import h5py

        values = np.random.default_rng(0).standard_normal((100_000, 256), np.float32).round(2)
        with h5py.File(path, "w") as file:
            file.create_dataset("x", data=values, chunks=(64, 256), compression="gzip")

    return workloads.written(work / "matrix-features.h5", write)


def _numbered(work: Path) -> Path:
    """Rows of four int32, each of which is the row's number."""

    def write(path: Path) -> None:
        import h5py

        with h5py.File(path, "w") as file:
            file["x"] = np.arange(SMALL_ROWS, dtype=np.int32)[:, None].repeat(4, axis=1)

    return workloads.written(work / "matrix-numbered.h5", write)


def random_rows(meter: Meter, path: str, name: str, ours: bool) -> None:
    import h5py

    from batchmill.compat import HDF5Matrix

    stored = h5py.File(path)[name]
    matrix = HDF5Matrix(path, name)
    rng = np.random.default_rng(0)
    # h5py takes only rising indices, and is not charged for putting the rows back in order.
    batches = [rng.choice(len(stored), BATCH, replace=False) for _ in range(READS)]
    source, keys = (matrix, batches) if ours else (stored, list(map(np.sort, batches)))
    with meter:
        for key in keys:
            rows = source[key]
            meter.batch(len(rows))
    assert np.array_equal(rows[np.argsort(key)], stored[np.sort(key)])


def index_list(meter: Meter, path: str, length: int) -> None:
    from batchmill.compat import HDF5Matrix

    matrix = HDF5Matrix(path, "x")
    rng = np.random.default_rng(0)
    keys = rng.integers(0, SMALL_ROWS, (LENGTHS[-1] // length, length)).tolist()
    with meter:
        for key in keys:
            rows = matrix[key]
            meter.batch(len(rows))
    assert rows[:, 3].tolist() == key


def _against_h5py(title: str, path: Path, name: str) -> Benchmark:
    ours, theirs = "HDF5Matrix", "h5py, sorted indices"
    arguments: dict[str, Any] = {"path": path, "name": name}
    return Benchmark(
        f"{BATCH} random rows, {title}",
        [
            Entry(ours, random_rows, {**arguments, "ours": True}),
            Entry(theirs, random_rows, {**arguments, "ours": False}),
        ],
        [Goal("HDF5Matrix / h5py", ratio(ours, theirs), at_least=2)],
        warm=[path],
    )


def _linearity(path: Path) -> Benchmark:
    names = [f"{length:,} indices" for length in LENGTHS]
    return Benchmark(
        "HDF5Matrix, lists of random indices",
        [
            Entry(name, index_list, {"path": path, "length": length})
            for name, length in zip(names, LENGTHS, strict=True)
        ],
        # Linear cost gives 1, and quadratic cost 100.
        [Goal("cost of an index, longest / shortest", ratio(names[0], names[-1]), at_most=2)],
        warm=[path],
    )


def benchmarks(work: Path) -> list[Benchmark]:
    return [
        _against_h5py("gzip features", _features(work), "x"),
        _against_h5py("gzip images", workloads.images(work, "by_row"), "image"),
        _linearity(_numbered(work)),
    ]
