"""Each voxel holds its own position, so a patch tells where it was cut."""

import h5py
import numpy as np
import pytest
import zarr
from PIL import Image

import batchmill as bm

pytestmark = pytest.mark.usefixtures("warnings_are_errors")

SHAPE = (6, 20, 30, 40)
VOLUMES = np.arange(np.prod(SHAPE), dtype=np.int32).reshape(SHAPE)
SIZE = (5, 8, 9)


def hdf5(path, data=VOLUMES, **storage):
    with h5py.File(path.with_suffix(".h5"), "w") as file:
        file.create_dataset("v", data=data, **storage)
    return path.with_suffix(".h5")


def store(path, **storage):
    zarr.open_group(path.with_suffix(".zarr"), mode="w").create_array("v", data=VOLUMES, **storage)
    return path.with_suffix(".zarr")


STORAGES = {
    "gzip": lambda path: hdf5(path, chunks=(1, 4, 8, 16), compression="gzip"),
    "tall chunks": lambda path: hdf5(path, chunks=(4, 7, 7, 7), compression="lzf"),
    "plain chunks": lambda path: hdf5(path, chunks=(2, 10, 30, 40)),
    "contiguous": hdf5,
    "big-endian": lambda path: hdf5(path, VOLUMES.astype(">i4")),
    "whole rows": lambda path: hdf5(path, chunks=(1, *SHAPE[1:]), compression="lzf"),
    "through libhdf5": lambda path: hdf5(path, chunks=(2, 8, 8, 8), scaleoffset=0),
    "zarr": lambda path: store(path, chunks=(1, 10, 16, 16)),
    "shards": lambda path: store(path, chunks=(1, 5, 8, 8), shards=(3, 20, 16, 40)),
}


def epoch(ds, *transforms, field="v", batch_size=4, **options):
    loader = bm.Loader(ds, batch_size, transforms=list(transforms), **options)
    return np.concatenate([batch[field] for batch in loader])


def corner(patch):
    return np.unravel_index(patch.flat[0], SHAPE)


def assert_are_boxes(patches, rows):
    assert [corner(patch)[0] for patch in patches] == list(rows)
    for patch in patches:
        row, *start = corner(patch)
        box = tuple(slice(at, at + size) for at, size in zip(start, SIZE, strict=True))
        assert patch.shape == SIZE and np.array_equal(patch, VOLUMES[row][box])


@pytest.mark.parametrize("storage", STORAGES)
def test_every_storage_gives_the_patches_that_memory_gives(tmp_path, storage):
    ds = bm.open(STORAGES[storage](tmp_path / "a"))
    rows = [5, 0, 0, 3, 1, 5, 5, 2, 4]
    found = epoch(ds.take(rows), bm.Patch("v", SIZE))
    assert_are_boxes(found, rows)
    assert len({corner(patch) for patch in found}) == len(rows)
    in_memory = bm.from_arrays({"v": VOLUMES}).take(rows)
    assert np.array_equal(found, epoch(in_memory, bm.Patch("v", SIZE), threads=1))
    middle = epoch(ds, bm.Patch("v", SIZE, random=False))
    assert np.array_equal(middle, VOLUMES[:, 7:12, 11:19, 15:24])


@pytest.mark.parametrize("storage", ["gzip", "zarr", "shards"])
def test_only_the_chunks_that_it_touches_are_decoded(tmp_path, storage):
    chunk = np.array({"gzip": (4, 8, 16), "zarr": (10, 16, 16), "shards": (5, 8, 8)}[storage])
    ds = bm.open(STORAGES[storage](tmp_path / "a"))
    view = bm.concat([ds.take(range(2)), ds.take([5, 3, 2])]).split({"a": 0.8, "b": 0.2})["a"]
    for random in (True, False):
        loader = bm.Loader(view, 2, shuffle=True, transforms=[bm.Patch("v", SIZE, random)])
        starts = np.array([corner(patch)[1:] for batch in loader for patch in batch["v"]])
        touched = ((starts + SIZE - 1) // chunk - starts // chunk + 1).prod(1).sum()
        assert loader.stats()["bytes_decoded"] == touched * chunk.prod() * 4


@pytest.mark.parametrize("chunks", [None, (1, 32, 32, 32)])
def test_rows_may_be_larger_than_the_budget(tmp_path, chunks):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        volumes = file.create_dataset(
            "v", (2, 256, 256, 256), "u1", chunks=chunks, compression=chunks and "lzf"
        )
        volumes[1, 120:136, 120:136, 120:136] = 7
    ds = bm.open(tmp_path / "a.h5")
    middle = epoch(ds, bm.Patch("v", (16, 16, 16), random=False), batch_size=1, memory="1MiB")
    assert [np.unique(patch).tolist() for patch in middle] == [[0], [7]]
    loader = bm.Loader(ds, 2, memory="1MiB", transforms=[bm.Patch("v", (16, 16, 16))])
    assert next(iter(loader))["v"].shape == (2, 16, 16, 16)
    assert loader.stats()["bytes_read"] < 200_000
    assert "only the chunks that a patch touches" in loader.explain()


def test_fields_share_a_draw_wherever_their_channels_are(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("v", data=VOLUMES, chunks=(1, 8, 8, 8))
        file.create_dataset("first", data=np.stack([VOLUMES, -VOLUMES], 1), chunks=True)
        file.create_dataset("last", data=np.stack([VOLUMES, -VOLUMES], -1), chunks=True)
        file["late"] = file["other"] = VOLUMES
    transforms = [
        bm.Cast("late", "float64"),
        bm.Patch(["v", "first", "last", "late"], SIZE),
        bm.Patch("other", SIZE, stream=1),
    ]
    (batch,) = bm.Loader(bm.open(tmp_path / "a.h5"), 6, transforms=transforms)
    assert_are_boxes(batch["v"], range(6))
    for same in (-batch["first"][:, 1], -batch["last"][..., 1], batch["late"]):
        assert np.array_equal(same, batch["v"])
    assert not np.array_equal(batch["other"], batch["v"])


def test_each_place_is_drawn_about_equally_often(tmp_path):
    ds = bm.open(hdf5(tmp_path / "a", np.arange(12).reshape(1, 3, 4), chunks=(1, 2, 2)))
    patches = epoch(ds.take([0] * 1200), bm.Patch("v", (2, 2)), batch_size=100)
    places, counts = np.unique(patches[:, 0, 0], return_counts=True)
    assert places.tolist() == [0, 1, 2, 4, 5, 6] and counts.min() > 150


def test_it_resumes_exactly_and_draws_anew_in_each_epoch(tmp_path):
    ds = bm.open(STORAGES["tall chunks"](tmp_path / "a")).take(np.arange(60) % 6)

    def loader(**options):
        return bm.Loader(ds, 4, shuffle=True, transforms=[bm.Patch("v", SIZE)], **options)

    whole, resumed, batches = loader(threads=3), loader(threads=1, memory="1MiB"), []
    for batch in whole:
        batches.append(batch["v"])
        if len(batches) == 4:
            resumed.load_state_dict(whole.state_dict())
    assert np.array_equal([batch["v"] for batch in resumed], batches[4:])
    first = {corner(patch) for batch in batches for patch in batch}
    assert len(first & {corner(patch) for batch in whole for patch in batch["v"]}) < 3


def test_windows_slices_and_wider_dtypes_pass_it_down(tmp_path):
    path = STORAGES["gzip"](tmp_path / "a")
    wide = hdf5(tmp_path / "b", VOLUMES.astype("f8"), chunks=(1, 8, 8, 8))
    memory = bm.from_arrays({"v": VOLUMES})
    steps = {"v": [-1, 0, 2]}
    for ds, same in [
        (bm.open(path).windows(steps).take(range(1, 6)), memory.windows(steps).take(range(1, 6))),
        (bm.open(path, slices={"v": np.s_[2:, ::2]}), bm.from_arrays({"v": VOLUMES[:, 2:, ::2]})),
        (bm.open(path, slices={"v": np.s_[:, 3]}), bm.from_arrays({"v": VOLUMES[:, :, 3]})),
        (bm.open([path, wide]), bm.concat([memory, memory])),
        (bm.open(wide, like=memory), memory),
    ]:
        patch = bm.Patch("v", (8, 9))
        assert np.array_equal(epoch(ds, patch), epoch(same, patch))
        assert "only the chunks" in bm.Loader(ds, 2, transforms=[patch]).explain()
    across = bm.Patch("v", (2, None, 8, 9))
    found = epoch(bm.open(path).windows(steps), across)
    assert found.shape == (6, 2, 20, 8, 9)
    assert np.array_equal(found, epoch(memory.windows(steps), across))


def test_controls_get_draws_of_their_own(tmp_path):
    drug = bm.from_arrays({"drug": ["none", "a", "a", "none", "b", "b"]})
    found = [
        epoch(
            bm.zip([ds, drug]),
            bm.Patch("v", SIZE),
            field="control/v",
            batch_size=None,
            batching=bm.Groups("drug", 2, control={"drug": "none"}),
        )
        for ds in (bm.open(STORAGES["gzip"](tmp_path / "a")), bm.from_arrays({"v": VOLUMES}))
    ]
    assert np.array_equal(*found)


def test_ragged_rows_become_dense(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["values"], file["lengths"] = VOLUMES.reshape(-1, 30, 40)[:45], [20, 20, 5]
    ds = bm.open(tmp_path / "a.h5", ragged={"v": {"values": "values", "lengths": "lengths"}})
    assert_are_boxes(epoch(ds, bm.Patch("v", SIZE)), range(3))
    planes = epoch(ds.take(range(2)), bm.Patch("v", (8, 9), random=False))
    assert np.array_equal(planes, VOLUMES[:2, :, 11:19, 15:24])
    with pytest.raises(ValueError, match=r"row 2 has the shape \(5, 30, 40\), which is too small"):
        epoch(ds, bm.Patch("v", (6, 8, 9)))


def test_shapes_that_do_not_fit_are_refused():
    ds = bm.from_arrays({"v": VOLUMES, "name": list("abcdef")})
    for shape, message in [((21, 8, 8), "too small"), ((1, 1, 1, 1), "too few axes")]:
        with pytest.raises(ValueError, match=rf"Patch\('v'.*\(20, 30, 40\).*{message}"):
            epoch(ds, bm.Patch("v", shape))
    for shape in [(), (0, 4), (-2, 4), (None,)]:
        with pytest.raises(ValueError, match="expected sizes from 1"):
            bm.Patch("v", shape)
    with pytest.raises(TypeError, match="a size for each axis"):
        bm.Patch("v", 8)
    with pytest.raises(TypeError, match="dense or ragged"):
        epoch(ds, bm.Patch("name", (1,)))


@pytest.mark.parametrize("chunks", [None, (4, 8, 8)])
def test_a_file_for_each_volume_of_its_own_size(tmp_path, chunks):
    volumes = [VOLUMES[0], VOLUMES[1, :11], VOLUMES[2, :, :17]]
    for i, volume in enumerate(volumes):
        hdf5(tmp_path / str(i), volume, chunks=chunks, compression=chunks and "lzf")
    ds = bm.open(tmp_path / "*.h5", row_axis=None)
    loader = bm.Loader(ds, 3, transforms=[bm.Patch("v", SIZE)])
    (batch,) = loader
    assert_are_boxes(batch["v"], range(3))
    assert loader.stats()["bytes_decoded"] < sum(volume.nbytes for volume in volumes) / 3
    assert np.array_equal(batch["v"], epoch(ds, bm.Cast("v", "int64"), bm.Patch("v", SIZE)))
    middle = epoch(ds, bm.Patch("v", SIZE, random=False))
    assert [corner(patch) for patch in middle] == [(0, 7, 11, 15), (1, 3, 11, 15), (2, 7, 4, 15)]


def test_packed_grids_are_cut_before_they_are_scaled(tmp_path):
    path = hdf5(tmp_path / "a", chunks=(1, 8, 8, 8))
    with h5py.File(path, "r+") as file:
        file["v"].attrs["scale_factor"] = 0.5
    loader = bm.Loader(bm.open(path, mask_and_scale=True), 6, transforms=[bm.Patch("v", SIZE)])
    assert "only the chunks" in loader.explain()
    assert_are_boxes((next(iter(loader))["v"] * 2).astype(int), range(6))


def test_it_gives_decoded_images_one_size(tmp_path):
    images = [VOLUMES[0, 0, : 20 + i, : 30 - i].astype(np.uint8) for i in range(3)]
    for i, pixels in enumerate(images):
        Image.fromarray(pixels).save(tmp_path / f"{i}.png")
    middle = bm.Patch("image", (4, 6), random=False)
    found = epoch(bm.open(tmp_path), bm.DecodeImage("image"), middle, field="image")
    for patch, pixels in zip(found, images, strict=True):
        top, left = (np.array(pixels.shape) - (4, 6)) // 2
        assert np.array_equal(patch[..., 1], pixels[top : top + 4, left : left + 6])


@pytest.mark.parametrize("random", [False, True])
def test_a_disk_cache_gives_the_same_patches_in_each_epoch(tmp_path, random):
    ds = bm.open(STORAGES["gzip"](tmp_path / "a")).take([4, 1, 1, 2])
    plain, cached = (
        bm.Loader(ds, 4, transforms=[bm.Patch("v", SIZE, random)], cache=cache)
        for cache in (False, bm.DiskCache(tmp_path / "cache"))
    )
    for _ in range(2):
        assert np.array_equal([batch["v"] for batch in plain], [batch["v"] for batch in cached])


def test_any_shape_chunks_and_row_axis_give_the_patches_of_memory(tmp_path):
    rng = np.random.default_rng(0)
    for _ in range(40):
        shape = rng.integers(1, 30, rng.integers(2, 5))
        data = rng.integers(0, 10**6, shape)
        chunks = None if rng.random() < 0.3 else tuple(int(rng.integers(n)) + 1 for n in shape)
        compression = "lzf" if chunks and rng.random() < 0.5 else None
        path = hdf5(tmp_path / "a", data, chunks=chunks, compression=compression)
        axis = int(rng.integers(len(shape)))
        rows = np.ascontiguousarray(np.moveaxis(data, axis, 0))
        size = [int(rng.integers(n)) + 1 for n in rows.shape[rng.integers(1, len(shape)) :]]
        patch = bm.Patch("v", size, rng.random() < 0.7, channels="first")
        found = epoch(bm.open(path, row_axis=axis), patch, cache=False)
        assert np.array_equal(found, epoch(bm.from_arrays({"v": rows}), patch)), (shape, chunks)


def test_fields_of_unequal_size_that_share_a_draw_give_a_warning():
    ds = bm.from_arrays({"v": VOLUMES, "half": VOLUMES[:, ::2]})
    with pytest.warns(UserWarning, match=r"'v' from \(20, 30, 40\) and 'half' from \(10, 30, 40\)"):
        list(bm.Loader(ds, 3, transforms=[bm.Patch(["v", "half"], SIZE)]))
    for quiet in (
        [bm.Patch("v", SIZE), bm.Patch("half", SIZE, stream=1)],
        [bm.Patch(["v", "half"], SIZE[1:])],
    ):
        list(bm.Loader(ds, 3, transforms=quiet))
