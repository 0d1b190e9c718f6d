"""Which files of a folder are read, where it holds several kinds."""

import bz2
import lzma
import tarfile

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import zarr
from archive_files import idx_bytes
from array_support import documents, write_10x, write_megatron
from support import write_h5

import batchmill as bm

pytestmark = pytest.mark.filterwarnings("error")


def add_strays(folder):
    np.save(folder / "mean.npy", np.ones(3))
    np.savez_compressed(folder / "stats.npz", x=np.ones(3))
    (folder / "cut.npy").write_bytes(b"\x93NUMPY\x01")
    pq.write_table(pa.table({"x": [7]}), folder / "labels.parquet")
    write_megatron(folder / "text", documents(3))
    write_10x(folder, np.ones((2, 3), "i4"))


@pytest.mark.parametrize("kind", ["hdf5", "tar", "idx", "zarr"])
def test_other_data_comes_first(kind, tmp_path, caplog):
    folder = tmp_path / "data"
    folder.mkdir()
    values = np.arange(4, dtype="u1")
    if kind == "hdf5":
        write_h5(folder / "z.h5", x=values)
    elif kind == "tar":
        with tarfile.open(folder / "z.tar", "w", format=tarfile.USTAR_FORMAT) as archive:
            archive.add(write_h5(tmp_path / "z.h5", x=values), "PAR1.h5")
    elif kind == "idx":
        (folder / "train-labels-idx1-ubyte").write_bytes(idx_bytes(values))
    else:
        zarr.open_group(folder / "z.zarr", mode="w").create_array("x", data=values)
    (name,) = bm.open(folder).schema
    add_strays(folder)
    ds = bm.open(folder)
    assert (list(ds.schema), ds[:][name].tolist()) == ([name], [0, 1, 2, 3])
    assert "labels.parquet" in caplog.text
    assert bm.check(folder).ok


def test_of_these_formats_only_the_first_is_read(tmp_path):
    add_strays(tmp_path)
    (tmp_path / "cut.npy").unlink()
    for field, pattern in (("X", "*.gz"), ("input_ids", "text.*"), ("x", "*.parquet")):
        assert list(bm.open(tmp_path).schema) == [field]
        for path in tmp_path.glob(pattern):
            path.unlink()


def test_a_damaged_shard_is_no_stray_file(tmp_path):
    for number in (10, 2):
        np.save(tmp_path / f"part_{number}.npy", [number])
    (tmp_path / "notes.txt").write_text("About")
    assert bm.open(tmp_path)[:]["data"].tolist() == [2, 10]
    (tmp_path / "part_3.npy").write_bytes(bytes(200))
    with pytest.raises(bm.FormatError, match=r"part_3\.npy"):
        bm.open(tmp_path)


def test_a_list_may_mix_formats(tmp_path):
    np.savez(tmp_path / "a.npz", x=[1])
    pq.write_table(pa.table({"x": [3]}), tmp_path / "c.parquet")
    ds = bm.open([tmp_path / "a.npz", write_h5(tmp_path / "b.h5", x=[2]), tmp_path / "c.parquet"])
    assert ds[:]["x"].tolist() == [1, 2, 3]


@pytest.mark.parametrize("name", ["part_2.npy.gz", "part_2.npy.zst.part", "later/part_2.npy"])
def test_a_shard_that_is_packed_or_in_a_subfolder_gets_a_warning(name, tmp_path):
    np.save(tmp_path / "part_1.npy", [1])
    (tmp_path / "part_1.npy.zst").write_bytes(b"its own copy")
    (tmp_path / "later").mkdir()
    assert len(bm.open(tmp_path)) == 1
    (tmp_path / name).write_bytes(b"packed")
    with pytest.warns(UserWarning, match=name):
        assert len(bm.open(tmp_path)) == 1
    write_h5(tmp_path / "z.h5", x=[1, 2])
    assert len(bm.open(tmp_path)) == 2


def save_times(path, times):
    if path.suffix == ".npz":
        np.savez(path, t=times)
    elif path.suffix == ".zarr":
        zarr.open_group(path, mode="w", zarr_format=2).create_array("t", data=times)
    else:
        pq.write_table(pa.table({"t": times}), path)
    return path


@pytest.mark.parametrize("suffix", [".npz", ".zarr", ".parquet"])
def test_times_are_joined_only_in_one_unit(suffix, tmp_path):
    first = save_times(tmp_path / "a.parquet", np.array([5], "M8[ms]"))
    same = save_times(tmp_path / f"b{suffix}", np.array([7], "M8[ms]"))
    other = save_times(tmp_path / f"c{suffix}", np.array([7], "M8[us]"))
    assert bm.open([first, same])[:]["t"].tolist() == [5, 7]
    with pytest.raises(ValueError, match=rf"c\{suffix}: t counts time in us, but .* in ms"):
        bm.open([first, same, other])


@pytest.mark.parametrize("codec", [bz2, lzma])
def test_an_archive_of_another_kind_is_not_taken_for_tokens(tmp_path, codec):
    (tmp_path / "a.tar.z").write_bytes(codec.compress(bytes(1000)))
    with pytest.raises(bm.FormatError, match="Unpack it"):
        bm.open(tmp_path / "a.tar.z")
