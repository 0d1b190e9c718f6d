"""The file that the framework examples train on: points `x`, sorted by their class `y`."""

import argparse
import contextlib
import os
import tempfile
from pathlib import Path

import h5py
import numpy as np

import batchmill as bm

FEATURES = 16
CLASSES = 4


def arguments(description: str | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("folder", type=Path, help="for the data and any checkpoint")
    parser.add_argument("--epochs", type=int, default=2)
    return parser.parse_args()


def points(folder: Path, rows: int = 2_000) -> bm.Dataset:
    """Write the file unless it is there, and open it."""
    path = folder / "points.h5"
    if not path.exists():
        folder.mkdir(parents=True, exist_ok=True)
        rng = np.random.default_rng(0)
        y = np.arange(rows) * CLASSES // rows
        x = rng.normal(size=(CLASSES, FEATURES))[y] + rng.normal(size=(rows, FEATURES))
        # Several ranks may get here at once. A link is made whole or not at all, and by one only.
        with tempfile.NamedTemporaryFile(dir=folder) as draft:
            with h5py.File(draft.name, "w") as file:
                file.create_dataset("x", data=x, dtype="f4", chunks=(50, FEATURES), compression=1)
                file.create_dataset("y", data=y)
            with contextlib.suppress(FileExistsError):
                os.link(draft.name, path)
    return bm.open(path)
