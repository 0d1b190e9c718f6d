"""The inflate limit, as an entry of a benchmark."""

import os
import subprocess
from pathlib import Path

import numpy as np
from harness import BUILD, Entry, Meter
from workloads import CELLS, IMAGES

LIMIT = "inflate limit"


def inflate_limit(meter: Meter, path: str, datasets: list[str], rows: int) -> None:
    """Read and inflate every chunk of the datasets on all cores. Finding them is not timed."""
    import h5py

    lines = []
    with h5py.File(path) as file:
        for name in datasets:
            decoded = np.prod(file[name].chunks) * file[name].dtype.itemsize
            found: list[h5py.h5d.StoreInfo] = []
            file[name].id.chunk_iter(found.append)
            lines += [f"{chunk.byte_offset} {chunk.size} {decoded}" for chunk in found]
    command = [str(BUILD / "inflate_limit"), path, str(len(os.sched_getaffinity(0)))]
    seconds = float(subprocess.check_output(command, input="\n".join(lines), text=True))
    meter.figures["rows_per_s"] = rows / seconds


def on_cells(path: Path) -> Entry:
    arrays = ["X/data", "X/indices"]
    return Entry(LIMIT, inflate_limit, {"path": path, "datasets": arrays, "rows": CELLS})


def on_images(path: Path) -> Entry:
    return Entry(LIMIT, inflate_limit, {"path": path, "datasets": ["image"], "rows": IMAGES})
