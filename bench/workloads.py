"""The seeded, synthetic files that the benchmarks read. Each is written once."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

CELLS, GENES, CELL_TYPES, GENES_A_CELL = 100_000, 20_000, 20, 1_400
SAMPLES = 1_000
IMAGES, IMAGE_SHAPE, IMAGE_CLASSES = 20_000, (96, 96, 3), 10


def written(path: Path, write: Callable[[Path], None]) -> Path:
    """`path`, after `write` has made it under another name if it was not there."""
    if not path.exists():
        partial = path.with_stem(path.stem + "-partial")
        write(partial)
        partial.rename(path)
    return path


def cell_types() -> Any:
    return np.arange(CELLS) * CELL_TYPES // CELLS


def sorted_labels(rows: Any, count: int) -> Any:
    """The labels of these rows, if `count` rows are sorted into equal samples."""
    return (rows * SAMPLES // count).astype(np.int16)


def _counts() -> Any:
    import scipy.sparse

    rng = np.random.default_rng(0)
    shared = rng.lognormal(0, 1.2, GENES)
    parts = []
    for _ in range(CELL_TYPES):
        chances = shared * rng.lognormal(0, 0.5, GENES)
        for _ in range(10):
            chances = np.minimum(chances * GENES_A_CELL / chances.sum(), 0.7)
        depths = rng.uniform(0.6, 1.4, (CELLS // CELL_TYPES, 1)).astype(np.float32)
        draws = rng.random((len(depths), GENES), np.float32)
        part = scipy.sparse.csr_matrix(draws < depths * chances.astype(np.float32))
        part.data = rng.geometric(0.55, part.nnz).astype(np.float32)
        parts.append(part)
    return scipy.sparse.vstack(parts, format="csr")


def cells(work: Path, gzip: bool = True) -> Path:
    """Float32 CSR counts sorted by `obs/cell_type`. `obs/total` is each row's sum."""

    def write(path: Path) -> None:
        import anndata
        import pandas as pd

        if gzip:
            anndata.read_h5ad(cells(work, gzip=False)).write_h5ad(path, compression="gzip")
            return
        counts = _counts()
        names = [f"type {number}" for number in range(CELL_TYPES)]
        obs = pd.DataFrame(
            {
                "cell_type": pd.Categorical.from_codes(cell_types(), names),
                "total": counts.sum(1).A1,
            },
            index=pd.Index([f"cell{row}" for row in range(CELLS)], dtype=object),
        )
        var = pd.DataFrame(index=pd.Index([f"gene{gene}" for gene in range(GENES)], dtype=object))
        anndata.AnnData(counts, obs=obs, var=var).write_h5ad(path)

    return written(work / ("cells_gzip.h5ad" if gzip else "cells_plain.h5ad"), write)


def ten_times_the_cells(work: Path) -> Path:
    """The cells ten times over in one gzip file, in the larger chunks that h5py picks for that.

    The last few cells are left out, so that one copy fills whole chunks and is compressed once.
    """

    def write(path: Path) -> None:
        import anndata
        import h5py

        adata = anndata.read_h5ad(cells(work, gzip=False))
        counts = adata.X
        with h5py.File(path, "w") as file:
            file.attrs.update({"encoding-type": "anndata", "encoding-version": "0.1.0"})
            chunk = file.create_dataset("trial", (10 * counts.nnz,), "f4", chunks=True).chunks[0]
            del file["trial"]
            stored = counts.nnz // chunk * chunk
            starts = counts.indptr[counts.indptr < stored].astype(np.int64)
            obs = adata.obs.iloc[: len(starts)].copy()
            obs.loc[obs.index[-1], "total"] = counts.data[starts[-1] : stored].sum()
            obs = obs.iloc[np.tile(np.arange(len(obs)), 10)]
            obs.index = np.arange(len(obs)).astype(str).astype(object)
            anndata.io.write_elem(file, "obs", obs)
            anndata.io.write_elem(file, "var", adata.var)
            group = file.create_group("X")
            group.attrs.update({"encoding-type": "csr_matrix", "encoding-version": "0.1.0"})
            group.attrs["shape"] = len(obs), GENES
            group["indptr"] = np.append(starts + stored * np.arange(10)[:, None], 10 * stored)
            for name in ("data", "indices"):
                values = getattr(counts, name)[:stored]
                array = group.create_dataset(
                    name, (10 * stored,), values.dtype, chunks=(chunk,), compression="gzip"
                )
                array[:stored] = values
                for start in range(stored, 10 * stored, chunk):
                    raw = array.id.read_direct_chunk((start % stored,))[1]
                    array.id.write_direct_chunk((start,), raw)

    return written(work / "cells_ten_times.h5ad", write)


def image_labels() -> Any:
    return np.arange(IMAGES) * IMAGE_CLASSES // IMAGES


def _pictures() -> Any:
    """Patches of colour under slight noise, which gzip shrinks to a little over half."""
    rng = np.random.default_rng(0)
    patches = rng.integers(0, 240, (IMAGES, 6, 6, 3), np.uint8)
    pictures = patches.repeat(16, axis=1).repeat(16, axis=2)
    pictures += rng.integers(0, 4, pictures.shape, np.uint8)
    return pictures


def images(work: Path, layout: str) -> Path:
    """`image` and a sorted `label`. The layout is "contiguous", "by_row" or "tiles"."""
    storage: dict[str, dict[str, Any]] = {
        "contiguous": {},
        "by_row": {"compression": "gzip", "chunks": (1, *IMAGE_SHAPE)},
        "tiles": {"compression": "gzip"},
    }

    def write(path: Path) -> None:
        import h5py

        with h5py.File(path, "w") as file:
            file.create_dataset("image", data=_pictures(), **storage[layout])
            file["label"] = image_labels()

    return written(work / f"images_{layout}.h5", write)
