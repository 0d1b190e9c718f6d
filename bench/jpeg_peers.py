"""ImageNet's training recipe in the tools that the JPEG benchmark compares with."""

import ctypes
import random
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from harness import Meter

IMAGES, HEIGHT, WIDTH = 4_000, 375, 500
BATCH, SIZE = 64, 224
MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def files_in(folder: str | Path) -> list[tuple[str, int]]:
    return [(str(path), int(path.parent.name[-2:])) for path in sorted(Path(folder).rglob("*.jpg"))]


def drain(meter: Meter, batches: Iterable[Any]) -> None:
    with meter:
        for batch in batches:
            meter.batch(len(batch[1]))
    last = np.asarray(batch[0])
    assert meter.figures["rows"] == IMAGES
    assert last.shape[1:] == (3, SIZE, SIZE) and last.dtype == np.float32 and 0.3 < last.std() < 2


def _pillow_recipe() -> Any:
    from torchvision import transforms

    return transforms.Compose(
        [
            transforms.RandomResizedCrop(SIZE),
            transforms.RandomHorizontalFlip(),
            transforms.ToTensor(),
            transforms.Normalize(MEAN, STD),
        ]
    )


def pillow(meter: Meter, path: str, workers: int) -> None:
    from torch.utils.data import DataLoader
    from torchvision.datasets import ImageFolder

    images = ImageFolder(path, _pillow_recipe())
    drain(meter, DataLoader(images, BATCH, shuffle=True, num_workers=workers))


def decode_jpeg(meter: Meter, path: str, workers: int) -> None:
    import torch
    from torch.utils.data import DataLoader
    from torchvision import io
    from torchvision.datasets import ImageFolder
    from torchvision.transforms import v2

    recipe = v2.Compose(
        [
            v2.RandomResizedCrop(SIZE),
            v2.RandomHorizontalFlip(),
            v2.ToDtype(torch.float32, scale=True),
            v2.Normalize(MEAN, STD, inplace=True),
        ]
    )
    images = ImageFolder(path, recipe, loader=lambda name: io.decode_jpeg(io.read_file(name)))
    drain(meter, DataLoader(images, BATCH, shuffle=True, num_workers=workers))


def web_dataset(meter: Meter, path: str, workers: int) -> None:
    import webdataset
    from torch.utils.data import DataLoader

    shards = sorted(map(str, Path(path).iterdir()))
    samples = webdataset.WebDataset(shards, shardshuffle=len(shards)).shuffle(1000).decode("pil")
    batches = samples.to_tuple("jpg", "cls").map_tuple(_pillow_recipe(), None).batched(BATCH)
    drain(meter, DataLoader(batches, None, num_workers=workers))


def spdl(meter: Meter, path: str, threads: int) -> None:
    """FFmpeg crops, resizes and flips. The boxes are drawn beforehand, in its favour."""
    import spdl.io
    import torch
    from spdl.pipeline import PipelineBuilder
    from torchvision.transforms import RandomResizedCrop

    # SPDL looks for FFmpeg only among the system's libraries, and those that are loaded.
    ctypes.CDLL(f"{sys.prefix}/lib/libavdevice.so")
    torch.set_num_threads(1)
    blank = torch.empty(1, HEIGHT, WIDTH)
    jobs = []
    for name, label in random.sample(files_in(path), IMAGES):
        top, left, height, width = RandomResizedCrop.get_params(blank, [0.08, 1], [3 / 4, 4 / 3])
        steps = f"crop={width}:{height}:{left}:{top},scale={SIZE}:{SIZE}:flags=bilinear,"
        jobs.append((name, label, steps + random.choice(["", "hflip,"]) + "format=rgb24"))
    mean, std = (255 * torch.tensor(figures)[:, None, None] for figures in (MEAN, STD))

    def decode(job: tuple[str, int, str]) -> tuple[Any, int]:
        return spdl.io.decode_packets(spdl.io.demux_image(job[0]), job[2]), job[1]

    def collate(items: list[tuple[Any, int]]) -> tuple[Any, Any]:
        frames, labels = zip(*items, strict=True)
        pixels = spdl.io.to_torch(spdl.io.convert_frames(list(frames))).permute(0, 3, 1, 2)
        floats = pixels.to(torch.float32, memory_format=torch.contiguous_format)
        return floats.sub_(mean).div_(std), torch.tensor(labels)

    stages = PipelineBuilder().add_source(jobs).pipe(decode, concurrency=threads)
    pipeline = stages.aggregate(BATCH).pipe(collate).add_sink(2).build(num_threads=threads)

    def batches() -> Iterable[Any]:
        with pipeline.auto_stop():
            yield from pipeline

    drain(meter, batches())
