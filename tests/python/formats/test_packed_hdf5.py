"""HDF5 files that come gzipped or in a zip archive."""

import gzip
import io
import zipfile
from concurrent.futures import ThreadPoolExecutor

import h5py
import numpy as np
import pytest
from support import assert_same

import batchmill as bm


def hdf5_bytes(values, **options):
    buffer = io.BytesIO()
    with h5py.File(buffer, "w", **options) as file:
        file["x"] = values
    return buffer.getvalue()


def write_zip(path, members):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return path


def unpacked(tmp_path):
    return sorted((tmp_path / "batchmill-home").rglob("*.h5"))


def test_a_gzipped_file_is_unpacked_once_with_a_notice(tmp_path, caplog):
    values = np.random.default_rng(0).integers(0, 9, 700_000)
    data = hdf5_bytes(values, userblock_size=1024)
    path = tmp_path / "a.h5.gz"
    path.write_bytes(gzip.compress(data[:999], 1) + gzip.compress(data[999:], 1) + bytes(8))
    with ThreadPoolExecutor(4) as pool:
        for ds in pool.map(bm.open, [path] * 4):
            assert_same(ds[:]["x"], values)
    assert caplog.text.count("unpacking") == 1
    assert [copy.name for copy in unpacked(tmp_path)] == ["a.h5"]


def test_a_changed_file_or_a_damaged_copy_is_unpacked_again(tmp_path):
    path = tmp_path / "a.h5.gz"
    for value in (1, 2):
        path.write_bytes(gzip.compress(hdf5_bytes([value])))
        assert bm.open(path)[0]["x"] == bm.open(path.read_bytes())[0]["x"] == value
    for copy in unpacked(tmp_path):
        copy.write_bytes(b"cut")
    assert bm.open(path)[0]["x"] == 2


def test_a_zip_gives_its_hdf5_files_in_natural_order(tmp_path):
    members = {f"set/part_{n}.h5": hdf5_bytes([n]) for n in (10, 2, 1)}
    path = write_zip(tmp_path / "a.zip", {"README": "text", **members})
    assert_same(bm.open(path)[:]["x"], [1, 2, 10])
    unpacked(tmp_path)[0].unlink()
    assert_same(bm.open(path)[:]["x"], [1, 2, 10])


def test_a_folder_gives_no_row_twice(tmp_path):
    folder = tmp_path / "data"
    folder.mkdir()
    (folder / "a.h5").write_bytes(hdf5_bytes([1]))
    (folder / "a.h5.gz").write_bytes(gzip.compress(hdf5_bytes([1])))
    (folder / "b.h5.gz").write_bytes(gzip.compress(hdf5_bytes([2])))
    (folder / "notes.txt.gz").write_bytes(gzip.compress(b"text"))
    write_zip(folder / "c.zip", {"a.h5": hdf5_bytes([1]), "c.h5": hdf5_bytes([3])})
    assert_same(bm.open(folder)[:]["x"], [1, 2, 3])


@pytest.mark.parametrize("size", [1, 100_000])
@pytest.mark.parametrize("fault", ["cut", "checksum", "zip checksum"])
def test_damage_is_an_error_and_leaves_no_copy(tmp_path, fault, size):
    plain = hdf5_bytes(np.arange(size))
    path = tmp_path / "packed"
    data = bytearray(gzip.compress(plain, 1))
    if fault == "cut":
        del data[-20:]
    elif fault == "checksum":
        data[-6] ^= 1
    else:
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr("a.h5", plain)
        data = bytearray(path.read_bytes())
        data[len(plain)] ^= 1
    path.write_bytes(data)
    with pytest.raises(bm.FormatError, match=r"packed: .*(cut short|damaged)"):
        bm.open(path)
    assert not list((tmp_path / "batchmill-home").rglob("files/*"))


def test_expansion_has_a_limit_that_can_be_raised(tmp_path, monkeypatch):
    path = tmp_path / "a.h5.gz"
    path.write_bytes(gzip.compress(hdf5_bytes(np.zeros(66 << 20, "u1")), 1))
    monkeypatch.setenv("BATCHMILL_UNPACK_RATIO", "100")
    with pytest.raises(bm.FormatError, match=r"over 64.* MiB.*BATCHMILL_UNPACK_RATIO"):
        bm.open(path)
    assert not unpacked(tmp_path)
    monkeypatch.setenv("BATCHMILL_UNPACK_RATIO", "2000")
    assert len(bm.open(path)) == 66 << 20
    unpacked(tmp_path)[0].unlink()


def test_a_member_cannot_leave_the_cache(tmp_path):
    path = write_zip(tmp_path / "a.zip", {"../../../../out.h5": hdf5_bytes([1])})
    with pytest.raises(bm.FormatError, match="leaves the archive"):
        bm.open(path)
    assert not list(tmp_path.rglob("out.h5"))


def test_other_packed_files_are_not_unpacked(tmp_path):
    with pytest.raises(bm.FormatError, match="not HDF5"):
        bm.open(write_zip(tmp_path / "a.zip", {"a.csv": "1,2"}))
    assert not (tmp_path / "batchmill-home").exists()
