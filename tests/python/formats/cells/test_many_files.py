"""Collections of many small CSC files."""

from itertools import islice

import numpy as np
import pandas as pd
import pytest
from cell_support import cells, counts, saved
from support import assert_epoch_equals, mean_entropy, run_python

import batchmill as bm

SIZES = [60, 200, 130, 20, 290]
COPIES = 20


@pytest.fixture(scope="module")
def atlas(tmp_path_factory):
    """The paths of 100 files, their cells, and the file of each cell."""
    folder = tmp_path_factory.mktemp("atlas")
    matrices = [counts(rows, 400, seed=rows, density=0.5) for rows in SIZES]
    paths = [folder / f"{number}.h5ad" for number in range(COPIES * len(SIZES))]
    for path, matrix in zip(paths, matrices, strict=False):
        kind = pd.Categorical([f"of {len(matrix)}"] * len(matrix))
        saved(cells(matrix, form="csc", kind=kind, total=matrix.sum(1)), path, compression="gzip")
    for number, path in enumerate(paths[len(SIZES) :]):
        path.hardlink_to(paths[number % len(SIZES)])
    return paths, np.vstack(matrices * COPIES), np.repeat(np.arange(len(paths)), SIZES * COPIES)


@pytest.mark.parametrize("view", ["all", "split", "slice"])
def test_a_rolling_order_transposes_each_file_once_and_mixes_the_files(atlas, view):
    paths, matrix, files = atlas
    ds = bm.open(paths)
    rows = np.arange(len(ds))
    rows = {"all": rows, "split": rows[rows % 10 != 3], "slice": rows[100:-100]}[view]
    ds = ds if view == "all" else ds.take(rows if view == "split" else slice(100, -100))
    loader = bm.Loader(ds, 32, shuffle=True, memory="6MiB")
    assert "rolling shuffle" in loader.explain()
    batches = list(loader)
    assert_epoch_equals(batches, {"X": matrix[rows], "obs/total": matrix.sum(1)[rows]})
    assert loader.stats()["bytes_decoded"] < 1.15 * 8 * np.count_nonzero(matrix)
    uniform = np.array_split(np.random.default_rng(0).permutation(files[rows]), len(batches))
    assert mean_entropy(files[rows[batch.rows]] for batch in batches) > 0.8 * mean_entropy(uniform)


def epoch_of(ds, **options):
    """The rows and values of each batch, and the state after the first."""
    loader = bm.Loader(ds, 32, memory="6MiB", **{"shuffle": True, **options})
    batches = iter(loader)
    first = next(batches)
    state = loader.state_dict()
    rest = islice(batches, 5)
    return state, [
        (b.rows.tolist(), b["X"].tobytes(), b["obs/kind"].tolist()) for b in (first, *rest)
    ]


@pytest.mark.parametrize("shuffle", [True, False, bm.BlockShuffle(50, 400)])
def test_files_that_are_closed_or_remembered_give_what_open_ones_give(atlas, tmp_path, shuffle):
    paths = atlas[0][:70]
    few = bm.concat([bm.open(paths[:35]), bm.open(paths[35:])])
    expected = epoch_of(bm.open(paths), shuffle=shuffle)
    for _ in range(2):
        assert epoch_of(bm.open(paths, cache=bm.DiskCache(tmp_path)), shuffle=shuffle) == expected
    assert epoch_of(few, shuffle=shuffle)[1] == expected[1]


@pytest.mark.measures_memory
def test_thousands_of_files_take_a_few_kib_each(tmp_path):
    saved(cells(counts(4, 2000, density=0.01), form="csc", a=[1, 2, 3, 4]), tmp_path / "0.h5ad")
    for number in range(1, 400):
        (tmp_path / f"{number}.h5ad").hardlink_to(tmp_path / "0.h5ad")
    held = run_python(
        """
        import ctypes, sys
        import batchmill as bm

        class Heap(ctypes.Structure):
            _fields_ = [("sizes", ctypes.c_size_t * 10)]

        def used():
            query = ctypes.CDLL(None).mallinfo2
            query.restype = Heap
            sizes = query().sizes
            return sizes[4] + sizes[7]

        def loaded(files):
            ds = bm.open([f"{sys.argv[1]}/{number}.h5ad" for number in range(files)])
            assert sum(len(batch.rows) for batch in bm.Loader(ds, 4, memory="4MiB")) == 4 * files
            return ds

        few = loaded(100)
        before = used()
        many = loaded(400)
        print((used() - before) // 400)
        """,
        tmp_path,
    )
    assert int(held.stdout) < 8 * 1024
