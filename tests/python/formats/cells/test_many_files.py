"""Collections of many small CSC files."""

import numpy as np
import pandas as pd
import pytest
from cell_support import cells, counts, saved
from support import assert_epoch_equals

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


def entropy(batches):
    shares = [np.unique(one, return_counts=True)[1] / len(one) for one in batches]
    return np.mean([-(share * np.log2(share)).sum() for share in shares])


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
    assert entropy(files[rows[batch.rows]] for batch in batches) > 0.8 * entropy(uniform)
