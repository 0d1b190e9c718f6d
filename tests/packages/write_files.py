"""Writes the files that an installed batchmill is tried on, and the values that they hold."""

from pathlib import Path

import anndata
import h5py
import numpy as np
import scipy.sparse
from PIL import Image

rng = np.random.default_rng(0)
counts = rng.poisson(0.3, (600, 40)).astype(np.float32)
cells = anndata.AnnData(scipy.sparse.csr_matrix(counts))
cells.write_h5ad("cells.h5ad", compression="gzip")
cells.write_zarr("cells.zarr")

Path("photos/grain").mkdir(parents=True)
pixels = []
for number, kind in enumerate(["jpg", "png", "webp"]):
    path = f"photos/grain/{number}.{kind}"
    Image.fromarray(rng.integers(0, 256, (30 + number, 40, 3), np.uint8)).save(path)
    pixels.append(np.asarray(Image.open(path).resize((16, 16), Image.Resampling.BILINEAR)))
np.savez("expected.npz", counts=counts, pixels=pixels)

# Only HDF5 2 reads this one.
with h5py.File("latest.h5", "w", libver="latest") as file:
    file.create_dataset("x", data=[1, 2], compression="gzip").attrs["unit"] = "m"
