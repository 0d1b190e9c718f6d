"""Random shapes, chunkings, filters, dtypes and orders, against h5py."""

import h5py
import hdf5plugin
import numpy as np
import pytest
from support import assert_epoch_equals, assert_same, pick

import batchmill as bm

DTYPES = [
    "?",
    "i1",
    "u1",
    "<i2",
    ">u2",
    "<i4",
    ">i4",
    "<u4",
    "<i8",
    ">u8",
    "<f2",
    ">f2",
    "<f4",
    ">f4",
    "<f8",
    ">f8",
    "<c8",
    ">c16",
]
FILTERS = [
    {},
    {"fletcher32": True},
    {"shuffle": True},
    {"compression": "gzip"},
    {"compression": "gzip", "shuffle": True, "fletcher32": True},
    {"compression": "lzf"},
    {"compression": "lzf", "shuffle": True},
    dict(hdf5plugin.Zstd()),
    dict(hdf5plugin.LZ4()),
    {**hdf5plugin.LZ4(nbytes=64), "shuffle": True},
    dict(hdf5plugin.Blosc(cname="zstd")),
    dict(hdf5plugin.Blosc(cname="lz4", shuffle=hdf5plugin.Blosc.BITSHUFFLE)),
    dict(hdf5plugin.Bitshuffle()),
    dict(hdf5plugin.Bitshuffle(nelems=16, cname="zstd")),
    dict(hdf5plugin.Bitshuffle(cname="none")),
]
SHUFFLES = [False, True, "exact", bm.BlockShuffle(3, 12), bm.BlockShuffle(16, 40)]


def write_random(path, rng):
    shape = (int(rng.integers(1, 120)), *map(int, rng.integers(1, 9, rng.integers(0, 4))))
    dtype = np.dtype(pick(rng, DTYPES))
    values = rng.integers(0, pick(rng, [2, 120]), shape).astype(dtype)
    options = {}
    if rng.random() < 0.85:
        options = {
            "chunks": tuple(int(rng.integers(1, size + 3)) for size in shape),
            "maxshape": tuple(pick(rng, [None, size + 3]) for size in shape),
            **pick(rng, FILTERS),
        }
    if dtype.kind in "iuf" and rng.random() < 0.5:
        options["fillvalue"] = 7
    file_options = {
        "libver": pick(rng, ["earliest", "v110"]),
        "userblock_size": pick(rng, [0, 512]),
    }
    with h5py.File(path, "w", **file_options) as file:
        stored = file.create_dataset("x", shape, dtype, **options)
        written = pick(rng, [len(values)] * 3 + [len(values) // 2, 0])
        if written:
            stored[:written] = values[:written]
    with h5py.File(path) as file:
        return file["x"][...]


@pytest.mark.parametrize("seed", range(200))
def test_any_layout_reads_as_in_h5py(tmp_path, seed):
    rng = np.random.default_rng(seed)
    expected = write_random(tmp_path / "a.h5", rng)
    ds = bm.open(tmp_path / "a.h5")
    assert_same(ds[:]["x"], expected)
    rows = rng.integers(-len(ds), len(ds), 20)
    assert_same(ds[rows]["x"], expected[rows])
    loader = bm.Loader(
        ds,
        int(rng.integers(1, 20)),
        shuffle=pick(rng, SHUFFLES),
        cache=pick(rng, [True, False]),
        threads=int(rng.integers(1, 5)),
    )
    assert "read directly" in loader.explain()
    assert_epoch_equals(loader, {"x": expected})
