"""A shuffled CIFAR-10 epoch with crop, flip and normalisation: batchmill and torchvision.

The archive has the size and layout of the python edition, with generated pixels.
"""

import os
import pickle
import tarfile
import time
from pathlib import Path
from typing import Any

import numpy as np
from harness import Benchmark, Entry, Figures, Goal, Meter

BATCH = 256
FILE_ROWS = 10_000
MEAN = (0.4914, 0.4822, 0.4465)
STD = (0.2470, 0.2435, 0.2616)
FOLDER = "cifar-10-batches-py"


def _write(root: Path) -> Path:
    """The archive, and beside it the unpacked folder that torchvision needs."""
    archive = root / "cifar-10-python.tar.gz"
    if archive.exists():
        return archive
    folder = root / FOLDER
    folder.mkdir(parents=True, exist_ok=True)
    rng = np.random.default_rng(0)
    for name in [*(f"data_batch_{i}" for i in range(1, 6)), "test_batch"]:
        # Seven random bits a byte compress about as little as photographs do.
        data = rng.integers(64, 192, (FILE_ROWS, 3072), np.uint8)
        labels = rng.integers(0, 10, FILE_ROWS).tolist()
        (folder / name).write_bytes(pickle.dumps({"data": data, "labels": labels}, 4))
    names = [f"class {i}" for i in range(10)]
    (folder / "batches.meta").write_bytes(pickle.dumps({"label_names": names}, 4))
    partial = archive.with_suffix(".partial")
    with tarfile.open(partial, "w:gz", compresslevel=1) as tar:
        tar.add(folder, FOLDER)
    return partial.rename(archive)


def _check(meter: Meter, rows: int, images: Any) -> None:
    assert meter.figures["rows"] == rows
    assert images.dtype == np.float32 and images.shape[1:] == (3, 32, 32)
    # The centre of a crop is never padding, and its pixels average 127.5.
    expected = (0.5 - np.array(MEAN)) / STD
    assert np.allclose(images[:, :, 4:28, 4:28].mean((0, 2, 3)), expected, atol=0.02)


def ours(meter: Meter, path: str, threads: int | None = None) -> None:
    import torch  # noqa: F401

    import batchmill as bm

    start = time.perf_counter()
    ds = bm.open(path, split="train")
    meter.figures["open_s"] = time.perf_counter() - start
    transforms = [
        bm.RandomCrop("image", 32, padding=4),
        bm.RandomFlip("image"),
        bm.Normalize("image", MEAN, STD, max_value=255),
    ]
    with meter:
        for batch in bm.Loader(
            ds, BATCH, shuffle=True, transforms=transforms, to="torch", threads=threads
        ):
            meter.batch(len(batch["label"]))
    _check(meter, len(ds), batch["image"].numpy())


def torchvision_loader(meter: Meter, root: str, workers: int) -> None:
    from torch.utils.data import DataLoader
    from torchvision import datasets
    from torchvision import transforms as tv

    steps = [
        tv.RandomCrop(32, padding=4),
        tv.RandomHorizontalFlip(),
        tv.ToTensor(),
        tv.Normalize(MEAN, STD),
    ]
    # Generated files cannot have the original checksums.
    datasets.cifar.check_integrity = lambda *arguments: True
    start = time.perf_counter()
    ds = datasets.CIFAR10(root, transform=tv.Compose(steps))
    meter.figures["open_s"] = time.perf_counter() - start
    with meter:
        for batch in DataLoader(ds, BATCH, shuffle=True, num_workers=workers):
            meter.batch(len(batch[1]))
    _check(meter, len(ds), batch[0].numpy())


def benchmarks(work: Path) -> list[Benchmark]:
    root = work / "cifar"
    archive = _write(root)
    cores = len(os.sched_getaffinity(0))
    peers = [
        Entry(
            f"torchvision, {workers} workers",
            torchvision_loader,
            {"root": root, "workers": workers},
            in_peers=True,
        )
        for workers in sorted({0, cores // 2, cores, cores + 1, 2 * cores})
    ]

    def speedup(figures: dict[str, Figures]) -> float:
        best = max(figures[peer.name]["rows_per_s"] for peer in peers)
        return figures["batchmill"]["rows_per_s"] / best

    return [
        Benchmark(
            "CIFAR-10 with crop, flip and normalisation",
            [
                Entry("batchmill", ours, {"path": archive}),
                Entry("batchmill, one thread", ours, {"path": archive, "threads": 1}),
                Entry("batchmill, unpacked folder", ours, {"path": root / FOLDER}),
                *peers,
            ],
            [Goal("batchmill / torchvision at its best", speedup, at_least=20)],
            warm=[archive, *(root / FOLDER).iterdir()],
        )
    ]
