"""Resizing and its crops, against Pillow and torch."""

import h5py
import numpy as np
import pytest
from image_support import by_pillow, dataset_of, difference, encoded, loaded, opened, picture
from PIL import Image
from support import assert_same

import batchmill as bm

DECODE = bm.DecodeImage("image")
FILTERS = {name: Image.Resampling[name.upper()] for name in ["bilinear", "bicubic", "nearest"]}


def resized(pixels, height, width, interpolation="bilinear"):
    return np.asarray(Image.fromarray(pixels).resize((width, height), FILTERS[interpolation]))


def through(images, *transforms, **options):
    return loaded(bm.from_arrays({"image": images}), *transforms, **options)


@pytest.mark.parametrize("interpolation", FILTERS)
def test_resize_gives_pillows_values_to_the_edges(interpolation):
    rng = np.random.default_rng(0)
    sizes = [(1, 1, 9, 5), (40, 300, 1, 1), (17, 30, 17, 11), (121, 9, 1, 8), (261, 5, 3, 51)]
    sizes += [*rng.integers(1, 70, (40, 4))]
    differences = []
    for seed, (height, width, *size) in enumerate(sizes):
        pixels = picture(height, width, seed)
        resize = bm.Resize("image", size, interpolation, channels="last")
        found = difference(through(pixels[None], resize)[0], resized(pixels, *size, interpolation))
        assert found.max() <= {"nearest": 0, "bilinear": 2, "bicubic": 3}[interpolation], size
        differences += found.ravel().tolist()
    assert np.mean(differences) < 0.1


def test_black_and_white_stay_so():
    for value in [0, 255]:
        for interpolation in FILTERS:
            flat = np.full((1, 30, 40), value, np.uint8)
            for size in [(7, 9), (77, 91)]:
                assert (through(flat, bm.Resize("image", size, interpolation)) == value).all()


@pytest.mark.parametrize("dtype", ["u1", "u2", "i2", "i8", "f2", "f4", "f8"])
@pytest.mark.parametrize("channels", ["first", "last"])
def test_any_dtype_and_number_of_channels_resizes_as_in_torch(dtype, channels):
    import torch

    first = np.stack([picture(31, 45, seed, 13) for seed in range(2)]).transpose(0, 3, 1, 2)
    expected = torch.nn.functional.interpolate(
        torch.from_numpy(first.astype("f8")), (12, 60), mode="bilinear", antialias=True
    ).numpy()
    axes = (0, 1, 2, 3) if channels == "first" else (0, 2, 3, 1)
    resize = bm.Resize("image", (12, 60), channels=channels)
    found = through(first.transpose(axes).astype(dtype), resize)
    assert found.dtype == dtype
    limit = {"u1": 1.02, "f2": 0.07, "f4": 1e-3, "f8": 1e-3}.get(dtype, 0.55)
    assert difference(found, expected.transpose(axes)).max() < limit


@pytest.mark.parametrize("mode", ["RGBA", "LA"])
def test_the_colours_of_clear_pixels_do_not_show(mode):
    images = []
    for size in [(30, 40), (50, 20)]:
        pixels = picture(*size, channels=4)
        pixels[..., 3] = np.where(pixels[..., 3] > 128, 255, 0)
        images.append(Image.fromarray(pixels).convert(mode))
    steps = [bm.DecodeImage("image", "unchanged"), bm.Resize("image", (13, 17))]
    found = loaded([encoded(image, "PNG") for image in images], *steps)
    expected = np.stack([image.resize((17, 13), FILTERS["bilinear"]) for image in images])
    # Where little is left of a pixel, its colour is mostly rounding.
    assert difference(found, expected)[expected[..., -1] > 64].mean() < 0.3


def test_one_number_is_the_shorter_side():
    assert through(picture(30, 47)[None], bm.Resize("image", 20)).shape == (1, 20, 31, 3)
    assert through(picture(47, 30)[None], bm.Resize("image", [20])).shape == (1, 31, 20, 3)


def test_masks_keep_their_values_and_refuse_to_blend():
    mask = np.random.default_rng(0).integers(0, 4, (20, 30)).astype(np.uint8)
    expected = resized(mask, 13, 41, "nearest")
    nearest = bm.Resize("image", (13, 41), "nearest")
    assert_same(through(mask[None] * np.int64(2**60), nearest)[0], expected * np.int64(2**60))
    assert_same(through(mask[None] > 1, nearest)[0], expected > 1)
    with pytest.raises(TypeError, match="cannot be blended; pass interpolation='nearest'"):
        through(mask[None] > 1, bm.Resize("image", 5))


@pytest.mark.parametrize(("length", "start"), [(10, 0), (9, 0), (8, 1), (7, 2), (5, 2), (3, 4)])
def test_center_crop_rounds_half_a_pixel_to_even(length, start):
    pixels = picture(10, 10)
    found = through(pixels[None], bm.CenterCrop("image", length))[0]
    assert_same(found, pixels[start : start + length, start : start + length])


def test_center_crop_pads_a_small_image():
    pixels = picture(5, 10)
    found = through(pixels[None], bm.CenterCrop("image", (8, 6)))[0]
    assert_same(found, np.pad(pixels[:, 2:8], [(1, 2), (0, 0), (0, 0)]))


def boxes(height, width, rows, seed=0, **options):
    """Top, left, height and width of each row's draw, read off a grid of coordinates."""
    grid = np.broadcast_to(np.mgrid[:height, :width].astype("u1"), (rows, 2, height, width))
    crop = bm.RandomResizedCrop(
        "image", (height, width), interpolation="nearest", channels="first", **options
    )
    found = through(grid, crop, seed=seed).astype(int)
    return np.hstack([found[:, :, 0, 0], found[:, :, -1, -1] - found[:, :, 0, 0] + 1])


def test_random_boxes_follow_scale_and_ratio():
    top, left, height, width = boxes(100, 100, 600, scale=(0.1, 0.4), ratio=(0.5, 2)).T
    quartiles = [0, 0.25, 0.5, 0.75, 1]
    for found, least, most in [
        (height * width / 100**2, 0.1, 0.4),
        (np.log2(width / height), -1, 1),
        (top / (100 - height), 0, 1),
        (left / (100 - width), 0, 1),
    ]:
        shares = (np.quantile(found, quartiles) - least) / (most - least)
        np.testing.assert_allclose(shares, quartiles, atol=0.06)


def test_where_no_box_fits_the_middle_is_taken():
    assert boxes(12, 200, 3, scale=(0.9, 1)).tolist() == [[0, 92, 12, 16]] * 3
    assert boxes(200, 12, 3, scale=(0.9, 1)).tolist() == [[92, 0, 16, 12]] * 3


def test_the_training_recipe_on_images_of_many_sizes_equals_pillows():
    sizes = [(40, 60), (55, 33), (40, 60), (90, 91), (9, 12)]
    files = [encoded(picture(*size, seed)) for seed, size in enumerate(sizes)]
    mean, std = np.array([0.4, 0.5, 0.6]), np.array([0.2, 0.3, 0.25])
    flip = bm.RandomFlip("image")
    rest = [flip, bm.ChannelsFirst("image"), bm.Normalize("image", mean, std, max_value=255)]
    found = loaded(files, DECODE, bm.RandomResizedCrop("image", 32), *rest, seed=3)
    flipped = through(np.tile([[0, 1]], (5, 1, 1)), flip, seed=3)[:, 0, 0]
    assert 0 < flipped.sum() < 5
    for row, data in enumerate(files):
        top, left, height, width = boxes(*sizes[row], 5, seed=3)[row]
        pixels = resized(by_pillow(opened(data))[top : top + height, left : left + width], 32, 32)
        pixels = pixels[:, ::-1] if flipped[row] else pixels
        assert difference((found[row].transpose(1, 2, 0) * std + mean) * 255, pixels).max() < 1.01


@pytest.mark.parametrize(
    "steps",
    [
        [bm.Resize("image", 24), bm.CenterCrop("image", 20)],
        [bm.RandomFlip("image"), bm.Resize("image", 24), bm.RandomCrop("image", 20)],
        [bm.ChannelsFirst("image"), bm.Cast("image", "f4"), bm.Resize("image", (40, 60))],
        [bm.RandomCrop("image", 30), bm.RandomFlip("image"), bm.RandomCrop("image", 20)],
    ],
)
def test_images_of_many_sizes_go_through_any_order_as_each_would_alone(steps):
    images = [picture(*size) for size in [(40, 60), (55, 33), (40, 60), (31, 91)]]
    found = loaded([encoded(pixels, "PNG") for pixels in images], DECODE, *steps)
    for row, pixels in enumerate(images):
        assert_same(found[row], through(np.stack([pixels] * 4), *steps)[row])


def test_pixels_that_are_stored_in_many_sizes_resize():
    images = [picture(*size)[..., 0] for size in [(40, 60), (55, 33), (8, 9)]]
    found = through(images, bm.Resize("image", (16, 18)))
    assert difference(found, np.stack([resized(one, 16, 18) for one in images])).max() <= 1


def test_a_list_of_fields_shares_one_draw():
    images = [picture(30 + 7 * seed, 50, seed) for seed in range(6)]
    masks = [Image.fromarray(pixels[..., 0] // 64).convert("P") for pixels in images]
    files = {
        name: [np.frombuffer(encoded(one, "PNG"), np.uint8) for one in each]
        for name, each in {"image": images, "mask": masks}.items()
    }
    ds = bm.from_arrays(files)
    both = ["image", "mask"]

    def batch(interpolation):
        crop = bm.RandomResizedCrop(both, 20, interpolation=interpolation)
        steps = [DECODE, bm.DecodeImage("mask", "unchanged"), crop, bm.RandomFlip(both)]
        return next(iter(bm.Loader(ds, 6, transforms=steps)))

    nearest, mixed = batch("nearest"), batch({"mask": "nearest"})
    assert_same(nearest["mask"], nearest["image"][..., :1] // 64)
    assert_same(mixed["mask"], nearest["mask"])
    assert_same(mixed["image"], batch("bilinear")["image"])


def test_the_frames_of_a_window_share_one_draw(tmp_path):
    with h5py.File(tmp_path / "episode.h5", "w") as file:
        file["image"] = np.stack([np.frombuffer(encoded(picture(40, 50)), np.uint8)] * 8)
    ds = bm.open(tmp_path / "episode.h5")
    steps = [DECODE, bm.RandomResizedCrop("image", 16), bm.RandomFlip("image")]
    single = loaded(ds, *steps)
    assert len(np.unique(single, axis=0)) == 8
    assert_same(loaded(ds.windows({"image": [-1, 0, 1]}), *steps), np.stack([single] * 3, 1))


def test_draws_resume_exactly_on_any_number_of_threads():
    ds = dataset_of([encoded(picture(30 + seed, 50, seed)) for seed in range(24)])
    steps = [DECODE, bm.RandomResizedCrop("image", 16), bm.RandomFlip("image")]

    def loader(threads):
        return bm.Loader(ds, 4, shuffle=True, transforms=steps, threads=threads)

    whole = [batch["image"] for batch in loader(1)]
    first, resumed = loader(2), loader(4)
    batches = iter(first)
    found = [next(batches)["image"], next(batches)["image"]]
    resumed.load_state_dict(first.state_dict())
    assert_same(np.stack(found + [batch["image"] for batch in resumed]), np.stack(whole))
    assert not np.array_equal(loaded(ds, *steps), loaded(ds, *steps, seed=1))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: bm.Resize("image", 0), "from 1 to 1048576, found 0 by 0"),
        (lambda: bm.CenterCrop("image", (1, 2, 3)), "one number or"),
        (lambda: bm.Resize("image", 8, "area"), "for interpolation, found 'area'"),
        (lambda: bm.Resize(["a", "b"], 8, {"c": "nearest"}), "interpolation names 'c'"),
        (lambda: bm.Resize(["a", "a"], 8), "different fields"),
        (lambda: bm.RandomResizedCrop("image", 8, scale=(1, 0.5)), r"\(least, most\)"),
        (lambda: bm.RandomResizedCrop("image", 8, ratio=(0, 1)), "above 0"),
        (lambda: bm.RandomResizedCrop("image", 8, ratio=1), r"\(least, most\) for ratio"),
    ],
)
def test_bad_arguments_are_named(make, message):
    with pytest.raises(ValueError, match=message):
        make()
