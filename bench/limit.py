"""The inflate limit, as an entry of a benchmark."""

import os
import subprocess

import numpy as np
from harness import BUILD, Meter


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
    before = os.times()
    seconds = float(subprocess.check_output(command, input="\n".join(lines), text=True))
    cpu = sum(os.times()[2:4]) - sum(before[2:4])
    meter.figures.update(rows_per_s=rows / seconds, cpu_s=cpu)
