"""A shuffled epoch over the images workload, in three layouts."""

import shutil
import time
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import workloads
from harness import Benchmark, Entry, Goal, Meter, ratio
from limit import LIMIT, on_images

BATCH = 256
MOST_SECONDS = 10


def drain(meter: Meter, path: str, batches: Iterable[Mapping[str, Any]]) -> None:
    """Time the batches, and check an image of the last one against h5py."""
    import h5py

    with meter:
        for batch in batches:
            if meter.batch(len(batch["label"]), np.asarray(batch["label"])) > MOST_SECONDS:
                break
    with h5py.File(path) as file:
        assert np.array_equal(batch["image"][0], file["image"][int(batch["row"][0])])
    meter.compare_entropy(workloads.image_labels())


def ours(meter: Meter, path: str, threads: int | None = None) -> None:
    import batchmill as bm

    def batches() -> Iterable[Mapping[str, Any]]:
        ds = bm.open(path)
        yield from bm.Loader(
            ds, BATCH, shuffle=True, memory="256MiB", row_field="row", threads=threads
        )

    drain(meter, path, batches())


def data_loader(meter: Meter, path: str, workers: int, batch_size: int = BATCH) -> None:
    import h5py
    from torch.utils.data import DataLoader, Dataset

    class Images(Dataset[dict[str, Any]]):
        images = None
        labels = workloads.image_labels()

        def __len__(self) -> int:
            return len(self.labels)

        def __getitem__(self, row: int) -> dict[str, Any]:
            if self.images is None:
                self.images = h5py.File(path, rdcc_nbytes=(256 << 20) // max(1, workers))["image"]
            return {"image": self.images[row], "label": self.labels[row], "row": row}

    drain(meter, path, DataLoader(Images(), batch_size, shuffle=True, num_workers=workers))


def hugging_face(meter: Meter, path: str) -> None:
    import datasets

    cache = Path(path).with_suffix(".arrow-cache")
    shutil.rmtree(cache, ignore_errors=True)
    start = time.perf_counter()
    copy = datasets.load_dataset("hdf5", data_files=path, split="train", cache_dir=str(cache))
    meter.figures["conversion_s"] = time.perf_counter() - start
    meter.figures["extra_disk_MiB"] = sum(f.stat().st_size for f in cache.rglob("*")) / 2**20
    copy = copy.add_column("row", np.arange(len(copy)))

    def batches() -> Iterable[Mapping[str, Any]]:
        # The Arrow format is its fastest: the NumPy one widens the pixels to int64.
        for table in copy.shuffle(seed=0, keep_in_memory=True).with_format("arrow").iter(BATCH):
            yield {
                name: table[name].combine_chunks().to_numpy(False) for name in table.column_names
            }

    drain(meter, path, batches())
    shutil.rmtree(cache)


def _layout(work: Path, layout: str, title: str, least: float) -> Benchmark:
    path = workloads.images(work, layout)
    at = {"path": path}
    entries = [
        Entry("batchmill", ours, at),
        Entry("batchmill, one thread", ours, {**at, "threads": 1}),
        Entry("batchmill, cold cache", ours, at, cold=[path]),
    ]
    # In tiles, one batch of 256 would take h5py most of a minute.
    slow = {"batch_size": 16} if layout == "tiles" else {}
    peers = {"h5py with a DataLoader": 0, "h5py with a DataLoader, 2 workers": 2}
    for name, workers in peers.items():
        arguments = {**at, **slow, "workers": workers}
        entries.append(Entry(name, data_loader, arguments, in_peers=True, once=bool(slow)))
    entries.append(Entry("Hugging Face, converted", hugging_face, at, in_peers=True, once=True))
    if layout == "contiguous":
        goal = Goal(
            "batchmill / the faster h5py",
            lambda figures: min(ratio("batchmill", peer)(figures) for peer in peers),
            at_least=least,
        )
    else:
        entries.insert(0, on_images(path))
        goal = Goal("batchmill / limit", ratio("batchmill", LIMIT), at_least=least)
    return Benchmark(title, entries, [goal], warm=[path])


def benchmarks(work: Path) -> list[Benchmark]:
    return [
        _layout(work, "by_row", "Images, gzip with a chunk an image", 0.85),
        _layout(work, "tiles", "Images, gzip in h5py's automatic tiles", 0.7),
        _layout(work, "contiguous", "Images, contiguous", 8),
    ]
