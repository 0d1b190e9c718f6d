"""Rows of a few KiB in plain files that the system holds in memory, which are read one by one."""

import h5py
import numpy as np
import pytest
from cell_support import cells, saved
from support import assert_same, write_h5

import batchmill as bm

pytestmark = pytest.mark.filterwarnings("ignore:shuffle=True. a batch draws on only")

SHUFFLES = [True, "exact", bm.BlockShuffle(16, 256)]


@pytest.mark.parametrize("shuffle", SHUFFLES, ids=str)
@pytest.mark.parametrize("batch_size", [7, 100])
def test_the_batches_are_those_that_blocks_give(tmp_path, shuffle, batch_size):
    tokens = np.random.default_rng(0).integers(0, 2**16, (4000, 2049), "u2")
    path = write_h5(tmp_path / "a.h5", x=tokens)
    options = {"shuffle": shuffle, "memory": "12MiB", "transforms": [bm.Cast("x", "int64")]}
    # Nothing tells where a file object's bytes are, so it is read in blocks.
    with open(path, "rb") as file:
        expected = [batch.rows for batch in bm.Loader(bm.open(file), batch_size, **options)]
    batches = list(bm.Loader(bm.open(path), batch_size, **options))
    for batch, rows in zip(batches, expected, strict=True):
        assert_same(batch.rows, rows)
        assert_same(batch["x"], tokens[rows].astype("i8"))


@pytest.mark.parametrize("shuffle", SHUFFLES, ids=str)
@pytest.mark.parametrize("sparse", ["csr", "dense"])
def test_joined_genes_are_right(tmp_path, shuffle, sparse):
    x = np.random.default_rng(0).poisson(1.0, (3000, 1000)).astype("f4")
    names = [f"g{i}" for i in range(1000)]
    paths = [
        saved(cells(x[:1500], names), tmp_path / "a.h5ad"),
        saved(cells(x[1500:, ::-1].astype("i4"), names[::-1]), tmp_path / "b.h5ad"),
    ]
    ds = bm.open(paths, "X", genes=names[100:])
    options = {"shuffle": shuffle, "sparse": sparse, "memory": "16MiB", "cache": False}
    loader = bm.Loader(ds, 64, transforms=[bm.NormalizeTotal("X", 100, "all")], **options)
    expected = (x / x.sum(axis=1, keepdims=True) * 100)[:, 100:]
    rows = []
    for batch in loader:
        found = batch["X"].toarray() if sparse == "csr" else batch["X"]
        np.testing.assert_allclose(found, expected[batch.rows], rtol=1e-5)
        rows += batch.rows.tolist()
    assert sorted(rows) == list(range(3000))


def test_ragged_rows_are_right(tmp_path):
    offsets = np.r_[0, np.cumsum(np.random.default_rng(0).integers(0, 2000, 3000))]
    with h5py.File(path := tmp_path / "a.h5", "w") as file:
        file["x"], file["offsets"] = np.arange(offsets[-1], dtype="i4"), offsets
    ds = bm.open(path, ragged={"x": {"offsets": "offsets"}})
    rows = []
    for batch in bm.Loader(ds, 100, shuffle=True, memory="10MiB", cache=False):
        for row, found in zip(batch.rows, batch["x"], strict=True):
            own = np.arange(offsets[row], offsets[row + 1], dtype="i4")
            assert_same(found, np.pad(own, (0, len(found) - len(own))))
            rows.append(row)
    assert sorted(rows) == list(range(3000))
