"""Whether a pretrained classifier sees in batchmill's evaluation batches what it sees in
torchvision's. It needs the photographs in BATCHMILL_CORPUS, and downloads the weights."""

import os
import tarfile
from pathlib import Path

import numpy as np
from harness import Benchmark, Entry, Goal, Meter, figure_of
from jpeg_peers import MEAN, SIZE, STD

MODEL = "timm/resnet18.a1_in1k"
SHORTER_SIDE = 256
FILTERS = ["bilinear", "bicubic"]


def _photographs(folder: Path) -> list[bytes]:
    files = [p.read_bytes() for p in sorted(folder.iterdir()) if p.suffix in {".jpg", ".webp"}]
    for shard in sorted(folder.glob("*jpeg*.tar")):
        with tarfile.open(shard) as tar:
            files += [file.read() for member in tar if (file := tar.extractfile(member))]
    return files


def compare(meter: Meter, folder: str, batch: str, weights: str, interpolation: str) -> None:
    import io

    import timm
    import torch
    from PIL import Image
    from torchvision import transforms

    recipe = transforms.Compose(
        [
            transforms.Resize(SHORTER_SIDE, transforms.InterpolationMode(interpolation)),
            transforms.CenterCrop(SIZE),
            transforms.ToTensor(),
            transforms.Normalize(MEAN, STD),
        ]
    )
    images = [Image.open(io.BytesIO(data)).convert("RGB") for data in _photographs(Path(folder))]
    theirs, ours = torch.stack(list(map(recipe, images))), torch.from_numpy(np.load(batch))
    model = timm.create_model(MODEL.split("/")[1], checkpoint_path=weights).eval()
    with torch.no_grad():
        same = model(ours).argmax(1) == model(theirs).argmax(1)
    levels = (ours - theirs).abs() * 255 * torch.tensor(STD)[:, None, None]
    meter.figures.update(
        photographs=len(same),
        same_top_class=int(same.sum()),
        share=float(same.float().mean()),
        mean_grey_levels_apart=float(levels.mean()),
    )


def benchmarks(work: Path) -> list[Benchmark]:
    from huggingface_hub import hf_hub_download

    import batchmill as bm

    if "BATCHMILL_CORPUS" not in os.environ:
        return []
    folder = Path(os.environ["BATCHMILL_CORPUS"], "images")
    weights = hf_hub_download(MODEL, "model.safetensors")
    ds = bm.from_arrays({"image": [np.frombuffer(data, np.uint8) for data in _photographs(folder)]})
    entries = []
    for name in FILTERS:
        recipe = [
            bm.DecodeImage("image"),
            bm.Resize("image", SHORTER_SIDE, name),
            bm.CenterCrop("image", SIZE),
            bm.ChannelsFirst("image"),
            bm.Normalize("image", MEAN, STD, max_value=255),
        ]
        batch = work / f"photographs_{name}.npy"
        np.save(batch, next(iter(bm.Loader(ds, len(ds), transforms=recipe)))["image"])
        arguments = {"folder": folder, "batch": batch, "weights": weights, "interpolation": name}
        entries.append(Entry(name, compare, arguments, in_peers=True, once=True))
    goals = [Goal(f"same top class, {name}", figure_of(name, "share"), 1) for name in FILTERS]
    return [Benchmark(f"{MODEL} on batchmill's and torchvision's batches", entries, goals)]
