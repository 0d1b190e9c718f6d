"""Inspect an h5ad file or a Zarr store, stream it and train a small classifier, with NumPy alone.

Without a file, it writes a synthetic one whose cells are sorted by type.
"""

import argparse
import subprocess
import sysconfig
import tempfile
import time
from pathlib import Path
from shutil import which

import numpy as np
from numpy.typing import NDArray

import batchmill as bm


def write_synthetic(path: Path, cells: int = 12_000, genes: int = 2_000, types: int = 8) -> None:
    import anndata
    import pandas as pd
    import scipy.sparse

    rng = np.random.default_rng(0)
    rates = 0.08 * rng.lognormal(0, 1, genes) * rng.lognormal(0, 0.3, (types, genes))
    parts = [scipy.sparse.csr_matrix(rng.poisson(one, (cells // types, genes))) for one in rates]
    names = [f"type {number}" for number in range(types)]
    adata = anndata.AnnData(scipy.sparse.vstack(parts, format="csr", dtype=np.float32))
    adata.obs["cell_type"] = pd.Categorical(np.repeat(names, cells // types))
    adata.write_h5ad(path, compression="gzip")


def find_label(ds: bm.Dataset) -> str | None:
    """A categorical field with several classes; by preference, one that is called a type."""
    labels = [name for name, field in ds.schema.items() if 1 < len(field.categories or ()) <= 1000]
    return min(labels, key=lambda name: "type" not in name.lower(), default=None)


def features(batch: bm.Batch) -> NDArray[np.float32]:
    """Logarithms, in rows of unit length. Files may hold scaled values, which can be negative."""
    x = np.nan_to_num(batch["X"].astype(np.float32))
    x = np.sign(x) * np.log1p(np.abs(x))
    return x / np.maximum(np.linalg.norm(x, axis=1, keepdims=True), 1e-6)


def learn(weights: NDArray[np.float32], batch: bm.Batch, label: str) -> None:
    """One step of softmax regression."""
    x = features(batch)
    scores = x @ weights
    errors = np.exp(scores - scores.max(axis=1, keepdims=True))
    errors /= errors.sum(axis=1, keepdims=True)
    errors[np.arange(len(x)), batch[label]] -= 1
    weights -= 10 * x.T @ errors / len(x)


def accuracy(weights: NDArray[np.float32], ds: bm.Dataset, label: str) -> float:
    right = sum(
        ((features(batch) @ weights).argmax(axis=1) == batch[label]).sum()
        for batch in bm.Loader(ds, 512)
    )
    return float(right / max(1, len(ds)))


def train(ds: bm.Dataset, label: str) -> float:
    """Fit the classifier, and return its accuracy on held-out cells."""
    ds = ds.select(["X", label]).take(ds.select(label)[:][label] >= 0)
    parts = ds.split({"train": 0.8, "test": 0.2})
    weights = np.zeros((*ds.schema["X"].shape, len(ds.schema[label].categories)), np.float32)
    loader = bm.Loader(parts["train"], 128, shuffle=True)
    for _ in range(-(-200 // max(1, len(loader)))):
        for batch in loader:
            learn(weights, batch, label)
    return accuracy(weights, parts["test"], label)


def demonstrate(path: Path) -> None:
    command = which("batchmill", path=sysconfig.get_path("scripts")) or "batchmill"
    print(f"\n$ batchmill inspect {path}", flush=True)
    subprocess.run([command, "inspect", path], check=False)

    start = time.perf_counter()
    ds = bm.open(path)
    rows = sum(len(batch.rows) for batch in bm.Loader(ds, 256, shuffle=True, progress=True))
    print(
        f"\nStreamed {rows:,} shuffled rows at {rows / (time.perf_counter() - start):,.0f} rows/s"
    )

    label = find_label(ds)
    if label is None or "X" not in ds.schema:
        print("There is no X with a categorical label to train a classifier on.")
    else:
        print(f"Held-out accuracy of a classifier for {label}: {train(ds, label):.1%}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", nargs="?", type=Path)
    path = parser.parse_args().file
    with tempfile.TemporaryDirectory() as folder:
        if path is None:
            path = Path(folder) / "synthetic.h5ad"
            print("Writing a synthetic gzip h5ad file: made-up counts, sorted by cell type")
            write_synthetic(path)
        try:
            demonstrate(path)
        except (bm.Error, OSError, ValueError) as error:
            raise SystemExit(f"The demo stopped: {error}") from None


if __name__ == "__main__":
    main()
