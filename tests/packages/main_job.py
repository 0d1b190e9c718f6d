"""Loads the files of write_files.py, with nothing but batchmill and NumPy."""

import platform

import numpy as np

import batchmill as bm

expected = np.load("expected.npz")
for name in ["cells.h5ad", "cells.zarr"]:
    batches = list(bm.Loader(bm.open(name), 256, shuffle=True))
    assert sorted(row for batch in batches for row in batch.rows) == list(range(600))
    assert all(np.array_equal(batch["X"], expected["counts"][batch.rows]) for batch in batches)

transforms = [bm.DecodeImage("image"), bm.Resize("image", (16, 16))]
(batch,) = bm.Loader(bm.open("photos"), 3, shuffle=True, transforms=transforms)
assert np.abs(batch["image"].astype(int) - expected["pixels"][batch.rows]).max() <= 2
print(f"passed on Python {platform.python_version()} with NumPy {np.__version__}")
