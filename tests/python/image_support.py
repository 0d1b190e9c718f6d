"""Images that Pillow encodes, and what it makes of them."""

import io

import numpy as np
from PIL import Image

import batchmill as bm


def picture(height, width, seed=0, channels=3):
    """Colour that changes smoothly, with grain, so that a wrong pixel or filter shows."""
    rng = np.random.default_rng(seed)
    y, x = np.mgrid[:height, :width]
    waves = [np.sin(y / rng.uniform(2, 9) + x / rng.uniform(2, 9)) for _ in range(channels)]
    values = 128 + 110 * np.stack(waves, -1) + rng.normal(0, 12, (height, width, channels))
    return values.clip(0, 255).astype(np.uint8)


def encoded(image, kind="JPEG", **options):
    stream = io.BytesIO()
    image = image if isinstance(image, Image.Image) else Image.fromarray(image)
    image.save(stream, kind, **options)
    return stream.getvalue()


def opened(data):
    return Image.open(io.BytesIO(data))


def by_pillow(image, mode="RGB"):
    """(height, width, channels). Of 16-bit grey, the high byte is converted."""
    if mode != "unchanged":
        if image.mode == "I;16":
            image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
        # Pillow warns where a palette's transparency is dropped in one step.
        image = (image.convert("RGBA") if image.mode == "P" else image).convert(mode)
    elif image.mode == "1":
        image = image.convert("L")
    return np.atleast_3d(np.asarray(image))


def dataset_of(files):
    return bm.from_arrays({"image": [np.frombuffer(data, np.uint8) for data in files]})


def loaded(ds, *transforms, field="image", **options):
    """One field of all rows, as one batch."""
    ds = ds if isinstance(ds, bm.Dataset) else dataset_of(ds)
    return next(iter(bm.Loader(ds, len(ds), transforms=transforms, **options)))[field]


def difference(found, expected):
    assert found.shape == expected.shape
    return np.abs(found.astype(np.float64) - expected)
