"""Image transforms against NumPy, which applies them one after another."""

import collections
import itertools
import pickle
import warnings

import h5py
import numpy as np
import pytest
from support import assert_same

import batchmill as bm

DTYPES = ["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8", "c8", "c16"]


def images(shape, dtype="u1", seed=0):
    values = np.random.default_rng(seed).uniform(0, 120, shape)
    return values > 60 if dtype == "?" else values.astype(dtype)


def whole(arrays, *transforms, **options):
    ds = bm.from_arrays(arrays)
    return next(iter(bm.Loader(ds, len(ds), transforms=transforms, **options)))


def draws_of(transforms, size, rows):
    """For each transform and row, the crop's corner or whether it flips.

    Draws are the same for any field, so each one is read off an image of pixel numbers that has
    had only the earlier transforms of its kind, in a form that changes nothing.
    """
    draws = []
    for place, transform in enumerate(transforms):
        if isinstance(transform, bm.RandomCrop):
            padded = tuple(np.add(size, 2 * np.array(transform.padding)))
            earlier = [
                bm.RandomCrop("x", padded) for t in transforms[:place] if type(t) is bm.RandomCrop
            ]
            probe, size = bm.RandomCrop("x", transform.size), transform.size
        elif isinstance(transform, bm.RandomFlip):
            padded = (2, 2)
            earlier = [
                bm.RandomFlip("x", 0, vertical=t.vertical)
                for t in transforms[:place]
                if type(t) is bm.RandomFlip
            ]
            probe = bm.RandomFlip("x", transform.p, vertical=transform.vertical)
        else:
            draws.append([None] * rows)
            continue
        numbers = np.tile(np.arange(np.prod(padded)).reshape(padded), (rows, 1, 1))
        corners = whole({"x": numbers}, *earlier, probe)["x"][:, 0, 0]
        draws.append([divmod(int(corner), padded[1]) for corner in corners])
    return draws


def by_numpy(row, layout, transforms, draws):
    for transform, draw in zip(transforms, draws, strict=True):
        y_axis = row.ndim - (3 if layout == "last" else 2)
        if isinstance(transform, bm.RandomCrop):
            widths = [(0, 0)] * row.ndim
            widths[y_axis : y_axis + 2] = [(p, p) for p in transform.padding]
            fill = (
                {"constant_values": transform.fill} if transform.padding_mode == "constant" else {}
            )
            row = np.pad(row, widths, transform.padding_mode, **fill)
            for axis in (0, 1):
                row = row.take(draw[axis] + np.arange(transform.size[axis]), y_axis + axis)
        elif isinstance(transform, bm.RandomFlip):
            row = np.flip(row, y_axis + (not transform.vertical)) if any(draw) else row
        elif isinstance(transform, bm.Normalize):
            work = "f8" if row.dtype == "f8" else "f4"
            mean, std = (
                np.multiply(figures, transform.max_value or 1)
                .astype(work)
                .reshape(-1, *[1, 1] * (layout == "first"))
                for figures in (transform.mean, transform.std)
            )
            row = ((row.astype(work) - mean) / std).astype("f2" if row.dtype == "f2" else work)
        elif isinstance(transform, bm.Cast):
            row = row.astype(transform.dtype)
        else:
            wanted = "first" if isinstance(transform, bm.ChannelsFirst) else "last"
            row = row[..., None] if layout == "grey" else row
            row = np.moveaxis(row, -3 if layout == "first" else -1, -3 if wanted == "first" else -1)
            layout = wanted
    return row


def expected_of(array, layout, transforms):
    size = array.shape[-3:-1] if layout == "last" else array.shape[-2:]
    draws = zip(*draws_of(transforms, size, len(array)), strict=True)
    return np.stack([by_numpy(r, layout, transforms, d) for r, d in zip(array, draws, strict=True)])


def shape_of(layout, channels, height, width):
    shapes = {"first": (channels, height, width), "last": (height, width, channels)}
    return shapes.get(layout, (height, width))


@pytest.mark.parametrize("layout", ["first", "last", "grey"])
def test_every_order_of_the_five_transforms(layout):
    array = images((5, *shape_of(layout, 3, 17, 35)))
    n = 1 if layout == "grey" else 3
    five = [
        bm.RandomCrop("x", (16, 33), (3, 4), fill=7),
        bm.RandomFlip("x"),
        bm.Normalize("x", [0.49, 0.48, 0.45][:n], [0.25, 0.24, 0.26][:n], max_value=255),
        bm.Cast("x", "float16"),
        bm.ChannelsLast("x") if layout == "first" else bm.ChannelsFirst("x"),
    ]
    for transforms in itertools.permutations(five):
        assert_same(whole({"x": array}, *transforms)["x"], expected_of(array, layout, transforms))


@pytest.mark.parametrize("dtype", DTYPES)
def test_random_chains_on_any_dtype_and_layout(dtype):
    rng = np.random.default_rng(DTYPES.index(dtype))
    for trial in range(25):
        layout = str(rng.choice(["first", "last", "grey"]))
        channels = 1 if layout == "grey" else int(rng.integers(1, 7))
        size = rng.integers(1, 24, 2)
        frames = (2,) * (layout != "grey" and trial % 3 == 0)
        array = images((4, *frames, *shape_of(layout, channels, *size)), dtype, trial)
        transforms = [bm.RandomFlip("x", channels=None if layout == "grey" else layout)]
        for kind in rng.integers(0, 6, rng.integers(1, 7)):
            if kind == 0:
                padding = rng.integers(0, 9, 2)
                size = rng.integers(1, size + 2 * padding + 1)
                mode = str(rng.choice(["constant", "edge", "reflect"]))
                transforms.append(
                    bm.RandomCrop("x", size, padding, padding_mode=mode, fill=trial % 2)
                )
            elif kind == 1:
                transforms.append(bm.RandomFlip("x", 0.6, vertical=bool(rng.integers(2))))
            elif kind == 2 and "c" not in dtype:
                mean = rng.uniform(-9, 0, rng.choice([1, channels]))
                transforms.append(bm.Normalize("x", mean, rng.uniform(2, 9, channels)))
            elif kind == 3 and "c" not in dtype:
                transforms.append(bm.Cast("x", rng.choice(["u1", "i4", "f2", "f4", "f8"])))
            else:
                transforms.append(bm.ChannelsFirst("x") if kind % 2 else bm.ChannelsLast("x"))
        assert_same(whole({"x": array}, *transforms)["x"], expected_of(array, layout, transforms))


@pytest.mark.parametrize("memory", ["2GiB", "3MiB"])
def test_hdf5_images(memory, tmp_path):
    array = images((300, 40, 40, 3), ">u2")
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("x", data=array, chunks=(12, 40, 40, 3), compression="lzf")
    transforms = [bm.RandomFlip("x", 1), bm.ChannelsFirst("x"), bm.Normalize("x", [1, 2, 3], 4)]
    expected = (array[:, :, ::-1].astype("f4") - np.float32([1, 2, 3])).transpose(0, 3, 1, 2) / 4
    loader = bm.Loader(
        bm.open(tmp_path / "a.h5"), 7, shuffle=True, transforms=transforms, memory=memory
    )
    batches = list(loader)
    assert sum(len(batch.rows) for batch in batches) == 300
    for batch in batches:
        assert_same(batch["x"], expected[batch.rows])


def test_crops_and_flips_are_uniform_and_independent():
    numbers = np.tile(np.arange(20, dtype="u1").reshape(4, 5), (9600, 1, 1))
    flips = [bm.RandomFlip("x"), bm.RandomFlip("x", vertical=True)]
    corners = whole({"x": numbers}, bm.RandomCrop("x", 2), *flips)["x"]
    counts = np.array(list(collections.Counter(map(bytes, corners)).values()))
    assert len(counts) == 3 * 4 * 2 * 2
    assert ((counts - 200) ** 2 / 200).sum() < 90  # Chi-square with 47 degrees: 1 in 6,000.
    for transforms, share in [([bm.RandomFlip("x", 0.1)], 0.1), ([bm.RandomFlip("x")] * 2, 0.5)]:
        flipped = whole({"x": numbers}, *transforms)["x"][:, 0, 0] != 0
        assert flipped.mean() == pytest.approx(share, abs=0.02)


def test_transforms_between_two_flips_do_not_change_their_draws():
    x = {"x": images((64, 4, 5), "f8")}
    flip = bm.RandomFlip("x")
    expected = np.log1p(whole(x, flip, flip)["x"])
    np.testing.assert_allclose(whole(x, flip, bm.Log1p("x"), flip)["x"], expected)


def test_an_image_and_its_mask_get_the_same_draws_unless_streams_differ():
    mask = images((50, 9, 9))
    arrays = {"image": np.stack([mask] * 3, -1), "mask": mask, "view": mask}
    transforms = [bm.Normalize("image", 0, 2), bm.RandomFlip("image", 0, vertical=True)]
    for field, stream in [("image", 0), ("mask", 0), ("view", 1)]:
        transforms += [
            bm.RandomCrop(field, 8, 2, stream=stream),
            bm.RandomFlip(field, stream=stream),
        ]
    batch = whole(arrays, *transforms)
    assert_same(batch["image"][..., 1] * 2, batch["mask"].astype("f4"))
    assert (batch["view"] != batch["mask"]).any((1, 2)).mean() > 0.9


def augmented(batch_size=4, **options):
    same = bm.from_arrays({"x": np.tile(images((1, 3, 16, 16)), (24, 1, 1, 1))})
    transforms = [bm.RandomCrop("x", 16, 4), bm.RandomFlip("x")]
    return bm.Loader(same, batch_size, transforms=transforms, **options)


def pixels(batches):
    return [batch["x"].tobytes() for batch in batches]


@pytest.mark.parametrize("shuffle", [False, True])
def test_draws_follow_seed_epoch_and_position_but_not_threads(shuffle):
    loader = augmented(shuffle=shuffle, threads=1)
    first, second = pixels(loader), pixels(loader)
    assert pixels(augmented(shuffle=shuffle, threads=3)) == first
    ranks = [pixels(augmented(shuffle=shuffle, seed=2, rank=r, world_size=2)) for r in (0, 1)]
    others = [*second, *pixels(augmented(shuffle=shuffle, seed=1)), *ranks[0], *ranks[1]]
    assert len({*first, *others}) == 24


def test_explicit_row_lists_are_augmented_afresh_in_each_batch_and_epoch():
    loader = augmented(None, batching=[[0, 1, 2, 3]] * 3)
    assert len({*pixels(loader), *pixels(loader)}) == 6


def test_resuming_at_any_step_gives_the_same_pixels():
    loader = augmented(shuffle=True)
    steps = [(batch["x"].tobytes(), loader.state_dict()) for _ in range(2) for batch in loader]
    for step, (_, state) in enumerate(steps[:-1], 1):
        resumed = augmented(shuffle=True)
        resumed.load_state_dict(state)
        assert (pixels(resumed) + pixels(resumed))[: 12 - step] == [x for x, _ in steps[step:]][:12]


def test_normalize_is_literal_and_warns_of_fractions_on_bytes():
    array = images((2, 3, 8, 8))
    with pytest.warns(UserWarning, match="max_value=255"):
        assert_same(
            whole({"x": array}, bm.Normalize("x", 0.5, 0.25))["x"], array.astype("f4") * 4 - 2
        )
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        found = whole({"x": array}, bm.Normalize("x", 0.5, 0.25, max_value=255))["x"]
    np.testing.assert_allclose(found, (array / 255 - 0.5) / 0.25, atol=1e-6)


@pytest.mark.parametrize(
    "shape, figures",
    [((), ()), ((0,), ()), ((700,), (700,)), ((9, 5), (5,)), ((5, 300), (5, 1)), ((3, 6, 5), (5,))],
)
def test_normalize_serves_fields_that_are_not_images(shape, figures):
    array, mean = images((4, *shape), "f4"), images(figures, "f4", 1)
    assert_same(
        whole({"x": array}, bm.Normalize("x", mean, 3))["x"], (array - mean) / np.float32(3)
    )


def test_ragged_features_and_clips():
    lengths = [3, 0, 2000]
    features = [images((n, 5), "i2") for n in lengths]
    clips = [images((n, 3, 6, 7)) for n in lengths]
    mean = np.arange(5, dtype="f4")
    batch = whole(
        {"f": features, "x": clips},
        bm.Normalize("f", mean, 2),
        bm.RandomFlip("x", 1),
        bm.ChannelsLast("x"),
    )
    for row, n in enumerate(lengths):
        assert_same(batch["f"][row, :n], (features[row] - mean) / 2)
        assert_same(batch["x"][row, :n], clips[row][..., ::-1].transpose(0, 2, 3, 1))


def test_a_move_settles_channels_that_the_shape_leaves_open():
    array = images((2, 8, 8, 13))
    found = whole({"x": array}, bm.ChannelsFirst("x"), bm.RandomFlip("x", 1), bm.ChannelsFirst("x"))
    assert_same(found["x"], array[:, :, ::-1].transpose(0, 3, 1, 2))


UNSUITED = [
    (
        (8, 8, 8),
        "u1",
        bm.RandomFlip("x"),
        ValueError,
        r"\(8, 8, 8\) does not tell.*channels='first'",
    ),
    ((3, 8, 3), "u1", bm.Normalize("x", [1, 2, 3], 2), ValueError, "does not tell"),
    ((3, 8, 8), "u1", bm.Normalize("x", [1, 2], 2), ValueError, "does not have 2 channels"),
    ((3, 8, 8), "u1", bm.RandomCrop("x", 11, 1), ValueError, "only 10 by 10"),
    ((8, 8), "u1", bm.RandomCrop("x", 8, 1, fill=-1), ValueError, "uint8, cannot hold the fill"),
    ((8,), "u1", bm.RandomFlip("x"), TypeError, "expected images"),
    ((0, 8), "u1", bm.ChannelsLast("x"), TypeError, "expected images"),
    ((8,), "c8", bm.Normalize("x", 0, 1), TypeError, "expected real numbers"),
    ((), "U1", bm.Normalize("x", 0, 1), TypeError, "dense or ragged"),
]


@pytest.mark.parametrize("shape, dtype, transform, error, message", UNSUITED)
def test_a_field_that_does_not_suit_is_refused(shape, dtype, transform, error, message):
    with pytest.raises(error, match=rf"{type(transform).__name__}\('x'.*{message}"):
        bm.Loader(bm.from_arrays({"x": np.zeros((2, *shape), dtype)}), 1, transforms=[transform])


@pytest.mark.parametrize(
    "make, error",
    [
        (lambda: bm.RandomCrop("x", 0), ValueError),
        (lambda: bm.RandomCrop("x", 2**62, 2**62), ValueError),
        (lambda: bm.RandomCrop("x", 8, -1), ValueError),
        (lambda: bm.RandomCrop("x", 8, (1, 1, 2, 2)), ValueError),
        (lambda: bm.RandomCrop("x", 8.5), TypeError),
        (lambda: bm.RandomCrop("x", 8, padding_mode="wrap"), ValueError),
        (lambda: bm.RandomFlip("x", float("nan")), ValueError),
        (lambda: bm.RandomFlip("x", channels="middle"), ValueError),
        (lambda: bm.Normalize("x", [1, 2], [1, 2, 3]), ValueError),
        (lambda: bm.Normalize("x", [], 1), ValueError),
        (lambda: bm.Normalize("x", 0, [1, 0]), ValueError),
        (lambda: bm.Normalize("x", np.ones((2, 2)), 1), ValueError),
        (lambda: bm.Normalize("x", "0", 1), TypeError),
    ],
)
def test_bad_arguments_are_refused_at_once(make, error):
    with pytest.raises(error, match="expected"):
        make()


def test_a_pickled_loader_augments_alike():
    assert pixels(pickle.loads(pickle.dumps(augmented()))) == pixels(augmented())
