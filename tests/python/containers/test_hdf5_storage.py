"""The corners of HDF5 storage, each against h5py or the values that were written."""

import ctypes
import io
import zlib

import h5py
import hdf5plugin
import numpy as np
import pytest
from h5py import h5d, h5p, h5s, h5t, h5z
from support import assert_epoch_equals, assert_same

import batchmill as bm

VALUES = np.arange(11 * 7, dtype="<i4").reshape(11, 7) * 3


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a.h5"


def check(path, expected=None, direct=True):
    if expected is None:
        with h5py.File(path) as file:
            expected = file["x"][...]
    ds = bm.open(path, "x")
    assert_same(ds[:]["x"], expected)
    loader = bm.Loader(ds, 3, shuffle=bm.BlockShuffle(2, 6), cache=False)
    assert_epoch_equals(loader, {"x": expected})
    assert ("read directly" if direct else "through libhdf5") in loader.explain()


def create(file, prepare, values=VALUES, chunks=(4, 3), file_type=h5t.STD_I32LE):
    creation = h5p.create(h5p.DATASET_CREATE)
    if chunks:
        creation.set_chunk(chunks)
    prepare(creation)
    stored = h5d.create(file.id, b"x", file_type, h5s.create_simple(values.shape), creation)
    stored.write(h5s.ALL, h5s.ALL, values)


def test_a_chunk_may_skip_any_of_its_filters(path):
    values = np.arange(16, dtype="<i4") * 1001
    shuffled = [part.view("u1").reshape(4, 4).T.tobytes() for part in values.reshape(4, 4)]
    with h5py.File(path, "w") as file:
        x = file.create_dataset("x", (16,), "<i4", chunks=(4,), shuffle=True, compression="gzip")
        x.id.write_direct_chunk((0,), zlib.compress(shuffled[0]), 0)
        x.id.write_direct_chunk((4,), zlib.compress(values[4:8].tobytes()), 0b01)
        x.id.write_direct_chunk((8,), shuffled[2], 0b10)
        x.id.write_direct_chunk((12,), values[12:].tobytes(), 0b11)
    check(path, values)


@pytest.mark.parametrize("order", ["dsf", "fsd", "fds", "sfd", "dd", "dfs"])
def test_filters_are_undone_in_any_order(path, order):
    """Shuffling after another filter also leaves a remainder that is not transposed."""

    def prepare(creation):
        calls = {"d": creation.set_deflate, "s": creation.set_shuffle, "f": creation.set_fletcher32}
        for letter in order:
            calls[letter]()

    values = np.random.default_rng(0).random((11, 7))
    with h5py.File(path, "w") as file:
        create(file, prepare, values, file_type=h5t.IEEE_F64LE)
    check(path, values)


def test_a_compressed_chunk_may_be_larger_than_its_data(path):
    values = np.random.default_rng(0).integers(0, 256, (9, 8), dtype="u1")
    with h5py.File(path, "w") as file:
        x = file.create_dataset("x", data=values, chunks=(1, 8), compression="gzip")
        assert x.id.get_chunk_info(0).size > 8
    check(path, values)


@pytest.mark.parametrize("fill_time", ["never", "ifset", "alloc"])
@pytest.mark.parametrize("compression", [None, "gzip", "lzf"])
def test_chunks_never_written_hold_the_fill_value(path, fill_time, compression):
    with h5py.File(path, "w") as file:
        options = {"fillvalue": -5, "fill_time": fill_time, "compression": compression}
        file.create_dataset("x", (12, 6), ">i2", chunks=(4, 3), **options)[4:8, :3] = 1
    expected = np.full((12, 6), -5, "i2")
    expected[4:8, :3] = 1
    check(path, expected)


def test_edge_chunks_may_be_stored_raw(path):
    library = ctypes.CDLL(h5p.__file__)

    def prepare(creation):
        creation.set_deflate()
        assert library.H5Pset_chunk_opts(ctypes.c_int64(creation.id), 2) == 0

    with h5py.File(path, "w", libver="v110") as file:
        create(file, prepare)
        assert file["x"].id.get_chunk_info_by_coord((8, 6)).size == 4 * 3 * 4
    check(path, VALUES)


def test_the_only_unlimited_axis_need_not_be_the_first(path):
    with h5py.File(path, "w", libver="v110") as file:
        file.create_dataset("x", data=VALUES[:4, :6], chunks=(2, 2), maxshape=(4, None))
    check(path, VALUES[:4, :6])


@pytest.mark.parametrize("storage", [{}, {"chunks": (4, 3)}, {"compression": "gzip"}])
@pytest.mark.parametrize("written", [True, False])
def test_addresses_count_the_user_block(path, storage, written):
    with h5py.File(path, "w", userblock_size=512) as file:
        x = file.create_dataset("x", VALUES.shape, "<i4", fillvalue=9, **storage)
        if written:
            x[...] = VALUES
    check(path, VALUES if written else np.full_like(VALUES, 9))


def test_plain_chunks_are_read_only_in_part(path):
    with h5py.File(path, "w") as file:
        file.create_dataset("x", data=np.ones((64, 8192), "f4"), chunks=(32, 8192))
    loader = bm.Loader(bm.open(path), batching=[[3, 40]], cache=False)
    assert next(iter(loader))["x"].sum() == 2 * 8192
    assert loader.stats()["bytes_read"] == 2 * 8192 * 4


def narrow_type():
    narrow = h5t.STD_I32LE.copy()
    narrow.set_precision(21)
    narrow.set_offset(2)
    return narrow


@pytest.mark.parametrize(
    "options",
    [
        {"prepare": lambda creation: creation.set_layout(h5d.COMPACT), "chunks": None},
        {"prepare": lambda creation: creation.set_scaleoffset(h5z.SO_INT, 0)},
        {"prepare": lambda creation: creation.set_szip(h5z.SZIP_NN_OPTION_MASK, 4)},
        {"prepare": lambda creation: creation.set_deflate(), "file_type": narrow_type()},
        {"prepare": lambda creation: creation.set_filter(5), "file_type": narrow_type()},
        {
            "prepare": lambda creation: creation.set_filter(32000, h5z.FLAG_OPTIONAL),
            "file_type": narrow_type(),
        },
    ],
    ids=["compact", "scale-offset", "szip", "odd precision", "n-bit", "odd precision in lzf"],
)
def test_other_storage_goes_through_the_library(path, options):
    with h5py.File(path, "w") as file:
        create(file, **options)
    check(path, VALUES, direct=False)


def write_outside(kind, path, target):
    """A file at `path` whose "x" lies in the file that it calls `target`."""
    if kind == "external":
        (path.parent / target).write_bytes(VALUES.tobytes())
    else:
        with h5py.File(path.parent / target, "w") as file:
            file.create_dataset("y", data=VALUES, compression="lzf")
    with h5py.File(path, "w") as file:
        if kind == "external":
            file.create_dataset("x", VALUES.shape, "<i4", external=[(target, 0, VALUES.nbytes)])
        elif kind == "link":
            file["x"] = h5py.ExternalLink(target, "y")
        else:
            layout = h5py.VirtualLayout(VALUES.shape, "<i4")
            layout[...] = h5py.VirtualSource(target, "y", VALUES.shape)
            file.create_virtual_dataset("x", layout)


@pytest.mark.parametrize("kind", ["external", "link", "virtual"])
class TestOtherFiles:
    def test_they_are_found_beside_the_file(self, path, kind):
        write_outside(kind, path, "other")
        check(path, VALUES, direct=kind == "link")

    def test_a_missing_one_is_an_error(self, path, kind):
        write_outside(kind, path, "other")
        (path.parent / "other").unlink()
        with pytest.raises(bm.FormatError, match=r"a\.h5: x: .*'other'.*does not exist"):
            bm.open(path, "x")[:]

    def test_one_outside_the_folder_has_to_be_allowed(self, tmp_path, kind):
        path = tmp_path / "inner" / "a.h5"
        path.parent.mkdir()
        write_outside(kind, path, "../other")
        with pytest.raises(bm.FormatError, match="allow_outside_links"):
            bm.open(path, "x")[:]
        assert_same(bm.open(path, "x", allow_outside_links=True)[:]["x"], VALUES)


@pytest.mark.parametrize("external", [False, True])
def test_a_virtual_dataset_and_its_source_are_read_side_by_side(path, external):
    storage = {"external": [(path.with_name("raw"), 0, VALUES.nbytes)]} if external else {}
    with h5py.File(path, "w") as file:
        layout = h5py.VirtualLayout(VALUES.shape, VALUES.dtype)
        layout[:] = h5py.VirtualSource(file.create_dataset("x", data=VALUES, **storage))
        file.create_virtual_dataset("view", layout)
        file["alias"] = file["x"]
    assert_same(bm.open(path, ["x", "alias"])[:]["alias"], VALUES)
    if external:
        with pytest.raises(bm.FormatError, match="has external storage"):
            bm.open(path, ["x", "view"])[:]
    else:
        assert_same(bm.open(path)[:]["view"], VALUES)


def test_a_virtual_source_that_lacks_its_dataset_is_an_error(path):
    write_outside("virtual", path, "other")
    h5py.File(path.parent / "other", "w").close()
    with pytest.raises(bm.FormatError, match="its source 'y' does not exist"):
        bm.open(path)[:]


@pytest.mark.parametrize("form", ["bytes", "BytesIO", "file"])
def test_bytes_and_file_objects_read_like_paths(path, form):
    with h5py.File(path, "w") as file:
        file.create_dataset("x", data=VALUES, chunks=(2, 7), compression="gzip")
    with open(path, "rb") as file:
        data = path.read_bytes()
        source = {"bytes": data, "BytesIO": io.BytesIO(data), "file": file}[form]
        loader = bm.Loader(bm.open(source), 2, shuffle=True, cache=False)
        assert_epoch_equals(loader, {"x": VALUES})


@pytest.mark.parametrize("channels", [2, 3, 4, 5])
@pytest.mark.parametrize(
    "filters",
    [{"compression": "gzip"}, {"compression": "lzf", "shuffle": True}, {"fletcher32": True}],
)
def test_images_in_a_tile_for_each_channel_equal_h5py(channels, filters, tmp_path):
    images = np.random.default_rng(0).integers(0, 256, (23, 9, 11, channels), dtype="u1")
    with h5py.File(tmp_path / "a.h5", "w") as file:
        x = file.create_dataset(
            "x", images.shape, "u1", chunks=(5, 4, 7, 1), fillvalue=9, **filters
        )
        x[:15] = images[:15]
        x[15:, :, :, 1:] = images[15:, :, :, 1:]
        expected = x[...]
    rows = [22, 3, 4, 3, 14, 15, 0]
    for cut in [np.s_[:, :, :], np.s_[2:8:3, 5:, ::2], np.s_[:, :, 1:]]:
        ds = bm.open(tmp_path / "a.h5", slices={"x": cut})
        assert np.array_equal(ds[:]["x"], expected[:, *cut])
        assert np.array_equal(ds[rows]["x"], expected[rows][:, *cut])


def test_the_limit_on_links_counts_along_the_whole_path(path):
    with h5py.File(path, "w") as file:
        file["x"] = VALUES
        file["x"].attrs["unit"] = "m"
        file["here"] = h5py.SoftLink("/")
    assert bm.attributes(path, "here/" * 64 + "x") == {"unit": "m"}
    with pytest.raises(bm.FormatError, match="over 64 links"):
        bm.attributes(path, "here/" * 65 + "x")


def test_links_that_double_at_each_step_are_refused(path):
    with h5py.File(path, "w") as file:
        file.attrs["unit"] = "m"
        file["0"] = h5py.SoftLink("/")
        for step in range(1, 60):
            file[str(step)] = h5py.SoftLink(f"/{step - 1}/{step - 1}")
        file["loop"] = h5py.SoftLink("/loop/loop")
    assert bm.attributes(path, "5") == {"unit": "m"}  # 63 links
    for name in ("6", "59", "loop"):
        with pytest.raises(bm.FormatError, match="over 64 links"):
            bm.attributes(path, name)


PLUGINS = [
    *(hdf5plugin.Bitshuffle(cname=name) for name in ("none", "lz4", "zstd")),
    hdf5plugin.Blosc2(),
    hdf5plugin.Blosc2("zstd", filters=hdf5plugin.Blosc2.BITSHUFFLE),
]


@pytest.mark.parametrize("plugin", PLUGINS)
@pytest.mark.parametrize(
    ("dtype", "chunk"), [("u1", (9001,)), ("u2", (45, 211)), ("c16", (7, 30, 9))]
)
def test_bitshuffle_and_blosc2_are_decoded_on_our_threads(tmp_path, plugin, dtype, chunk):
    shape = (2 * chunk[0] + 3, *chunk[1:])
    values = np.random.default_rng(0).poisson(3, shape).astype(dtype)
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("x", data=values, chunks=chunk, **plugin)
        layout = h5py.VirtualLayout(shape, dtype)
        layout[:] = h5py.VirtualSource(file["x"])
        file.create_virtual_dataset("through_libhdf5", layout)
    if isinstance(plugin, hdf5plugin.Blosc2) and bm.inspect(tmp_path / "a.h5")[1].problem:
        pytest.skip("this build has no libblosc2")
    assert_same(bm.open(tmp_path / "a.h5", "through_libhdf5")[:]["through_libhdf5"], values)
    ds = bm.open(tmp_path / "a.h5", "x")
    assert_same(ds[:]["x"], values)
    assert "read directly on all threads" in str(bm.Loader(ds, 4).explain())


def test_a_plain_chunk_that_is_too_short_is_refused_and_not_read_past_its_end(tmp_path):
    path = tmp_path / "short.h5"
    with h5py.File(path, "w", libver="earliest") as file:
        x = file.create_dataset("x", (8,), "u1", chunks=(4,))
        x.id.write_direct_chunk((0,), bytes([1, 2, 3]))
        x.id.write_direct_chunk((4,), bytes([5, 6, 7, 8]))
    data = bm.open(path)
    np.testing.assert_array_equal(data[4:8]["x"], [5, 6, 7, 8])
    with pytest.raises(bm.FormatError, match=r"short.h5: x: the chunk at .* its 3 bytes"):
        data[3:4]
