"""Copies to a CUDA device: their overlap with compute, and where to make sparse rows dense."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np
from harness import Benchmark, Entry, Goal, Meter, ratio

IMAGES, IMAGE_BATCH = 2048, 128
CELLS, GENES, CELL_BATCH = 40_000, 30_000, 1024


def _loader(ds: Any, size: int, device: str, by_loader: bool) -> Any:
    import batchmill as bm

    return bm.Loader(ds, size, shuffle=True, to="torch", device=device if by_loader else None)


def _measure(meter: Meter, loader: Any, device: str, step: Any) -> Any:
    """The second epoch, when the rows are in memory and torch's pools are full."""
    for batch in loader:
        step(batch["x"].to(device)).item()
    total = 0
    with meter:
        for batch in loader:
            total += step(batch["x"].to(device))
            meter.batch(len(batch.rows))
        return total.item()  # It waits for the device.


def images(meter: Meter, device: str, by_loader: bool, products: int, rows: int = IMAGES) -> None:
    import torch

    import batchmill as bm

    ds = bm.from_arrays({"x": np.ones((rows, 3, 224, 224), np.float32)})
    square = torch.eye(4096, device=device)

    def step(x: Any) -> Any:
        for _ in range(products):
            square @ square
        return x[:, 0, 0, 0].sum()

    assert _measure(meter, _loader(ds, IMAGE_BATCH, device, by_loader), device, step) == rows


def compute_alone(meter: Meter, device: str, products: int, rows: int = IMAGES) -> None:
    import torch

    square = torch.eye(4096, device=device)
    (square @ square)[0, 0].item()
    with meter:
        for _ in range(rows // IMAGE_BATCH):
            for _ in range(products):
                square @ square
            meter.batch(IMAGE_BATCH)
        square[0, 0].item()


def cells(meter: Meter, device: str, by_loader: bool, rows: int = CELLS) -> None:
    import scipy.sparse
    import torch

    import batchmill as bm

    # One gene in twenty is counted, at a place that differs by cell.
    each = GENES // 20
    indices = 20 * np.arange(each) + np.random.default_rng(0).integers(20, size=(rows, each))
    parts = np.ones(indices.size, np.float32), indices.ravel(), each * np.arange(rows + 1)
    ds = bm.from_arrays({"x": scipy.sparse.csr_array(parts, (rows, GENES))})
    loader = _loader(ds, CELL_BATCH, device, by_loader)
    assert _measure(meter, loader, device, lambda x: x.sum(dtype=torch.float64)) == indices.size


def benchmarks(work: Path) -> list[Benchmark]:
    import torch

    if not torch.cuda.is_available():
        print("gpu: skipped, since torch finds no CUDA device")
        return []
    card = torch.cuda.get_device_name()
    own, plain = {"device": "cuda", "by_loader": True}, {"device": "cuda", "by_loader": False}
    step = {"products": 8}
    return [
        Benchmark(
            f"Batches of {IMAGE_BATCH} float32 images, and 8 matrix products a step, on {card}",
            [
                Entry('device="cuda"', images, own | step),
                Entry("to() in the loop", images, plain | step),
                Entry("the copies alone", images, own | {"products": 0}),
                Entry("the products alone", compute_alone, {"device": "cuda"} | step),
            ],
            [
                Goal("device= / to() in the loop", ratio('device="cuda"', "to() in the loop")),
                Goal("device= / the products alone", ratio('device="cuda"', "the products alone")),
            ],
        ),
        Benchmark(
            f"Sparse cells of {GENES:,} genes, 5% counted, as dense batches on {card}",
            [Entry("dense on the GPU", cells, own), Entry("dense on the CPU", cells, plain)],
            [Goal("GPU / CPU", ratio("dense on the GPU", "dense on the CPU"))],
        ),
    ]
