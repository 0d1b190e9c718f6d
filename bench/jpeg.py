"""ImageNet's training recipe on JPEG files, in a folder, as HDF5 rows and in tar shards."""

import io
import os
import subprocess
import tarfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import jpeg_peers
import numpy as np
from harness import BUILD, Benchmark, Entry, Goal, Meter, ratio
from jpeg_peers import BATCH, HEIGHT, IMAGES, MEAN, SIZE, STD, WIDTH, drain, files_in
from workloads import written

CLASSES, SHARDS, QUALITY = 20, 8, 92


def _scene(rng: Any, side: int = 1024) -> Any:
    """Noise with a photograph's spectrum: amplitude falls as 1 / f, and faster for colour."""
    frequency = np.hypot(np.fft.fftfreq(side)[:, None], np.fft.rfftfreq(side)) + 1 / side

    def field(power: float) -> Any:
        waves = np.fft.rfft2(rng.normal(size=(side, side))) / frequency**power
        values = np.fft.irfft2(waves)
        return (values - values.mean()) / values.std()

    colour = np.stack([field(1.5) for _ in range(3)], -1)
    return (120 + 45 * field(1.1)[..., None] + 20 * colour).clip(0, 255).astype(np.uint8)


def _write_folder(folder: Path) -> None:
    from PIL import Image

    rng = np.random.default_rng(0)
    for label in range(CLASSES):
        scene = _scene(rng)
        (folder / f"class_{label:02}").mkdir(parents=True, exist_ok=True)
        for number in range(IMAGES // CLASSES):
            top, left = rng.integers(0, [len(scene) - HEIGHT, len(scene) - WIDTH])
            image = Image.fromarray(scene[top : top + HEIGHT, left : left + WIDTH])
            image.save(folder / f"class_{label:02}/{number:03}.jpg", quality=QUALITY)


def _write_rows(folder: Path, path: Path) -> None:
    import h5py

    with h5py.File(path, "w") as file:
        rows = file.create_dataset("image", (IMAGES,), h5py.vlen_dtype(np.uint8))
        for row, (name, _) in enumerate(files_in(folder)):
            rows[row] = np.fromfile(name, np.uint8)
        file["label"] = [label for _, label in files_in(folder)]


def _write_shards(folder: Path, shards: Path) -> None:
    shards.mkdir(exist_ok=True)
    files = files_in(folder)
    for shard, rows in enumerate(np.split(np.random.default_rng(0).permutation(IMAGES), SHARDS)):
        with tarfile.open(shards / f"{shard}.tar", "w") as tar:
            for row in rows:
                name, label = files[row]
                for kind, data in {"cls": b"%d" % label, "jpg": Path(name).read_bytes()}.items():
                    member = tarfile.TarInfo(f"{row:04}.{kind}")
                    member.size = len(data)
                    tar.addfile(member, io.BytesIO(data))


def limit(meter: Meter, path: str) -> None:
    names = [name for name, _ in files_in(path)]
    command = [str(BUILD / "jpeg_limit"), str(len(os.sched_getaffinity(0)))]
    seconds = float(subprocess.check_output(command, input="\n".join(names), text=True))
    meter.figures["rows_per_s"] = IMAGES / seconds
    meter.figures["KiB_an_image"] = sum(map(os.path.getsize, names)) / IMAGES / 1024


def ours(meter: Meter, path: str, image: str = "image", label: str = "label") -> None:
    import batchmill as bm

    def batches() -> Iterable[tuple[Any, Any]]:
        recipe = [
            bm.DecodeImage(image),
            bm.RandomResizedCrop(image, SIZE),
            bm.RandomFlip(image),
            bm.ChannelsFirst(image),
            bm.Normalize(image, MEAN, STD, max_value=255),
        ]
        ds = bm.open(path, [image, label])
        for batch in bm.Loader(ds, BATCH, shuffle=True, transforms=recipe, memory="256MiB"):
            yield batch[image], batch[label]

    drain(meter, batches())


def benchmarks(work: Path) -> list[Benchmark]:
    folder = written(work / "jpeg_folder", _write_folder)
    rows = written(work / "jpeg_rows.h5", lambda path: _write_rows(folder, path))
    shards = written(work / "jpeg_shards", lambda path: _write_shards(folder, path))
    own, bare = "batchmill, folder", "libjpeg-turbo alone, whole images"
    stores = {
        "HDF5 rows": {"path": rows},
        "tar shards": {"path": shards, "image": "jpg", "label": "cls"},
    }
    in_workers = {"path": folder, "workers": 2}
    peers = {
        "Pillow, 2 workers": (jpeg_peers.pillow, in_workers, 2),
        "torchvision's decode_jpeg, 2 workers": (jpeg_peers.decode_jpeg, in_workers, 1),
        "WebDataset, 2 workers": (jpeg_peers.web_dataset, {**in_workers, "path": shards}, 1),
        "SPDL, 2 threads": (jpeg_peers.spdl, {"path": folder, "threads": 2}, 1),
    }
    entries = [Entry(bare, limit, {"path": folder}), Entry(own, ours, {"path": folder})]
    goals = [Goal("batchmill / libjpeg-turbo alone", ratio(own, bare), at_least=0.85)]
    for name, arguments in stores.items():
        entries.append(Entry(f"batchmill, {name}", ours, arguments))
        goals.append(Goal(f"{name} / folder", ratio(f"batchmill, {name}", own), at_least=0.9))
    for name, (function, arguments, least) in peers.items():
        entries.append(Entry(name, function, arguments, in_peers=True))
        goals.append(Goal(f"batchmill / {name.split(',')[0]}", ratio(own, name), at_least=least))
    title = f"JPEG files of {WIDTH} by {HEIGHT} to ImageNet's training batches, float32, 256 MiB"
    return [Benchmark(title, entries, goals, [*folder.rglob("*.jpg"), rows, *shards.iterdir()])]
