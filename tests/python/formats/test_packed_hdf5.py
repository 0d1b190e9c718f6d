"""HDF5 files that come gzipped, or in a zip or tar archive."""

import gzip
import io
import tarfile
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


def write_tar(path, members, links=(), **options):
    with tarfile.open(path, "w:gz" if path.name.endswith("gz") else "w", **options) as archive:
        for name, data in members.items():
            member = tarfile.TarInfo(name)
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
        for name, kind in links:
            member = tarfile.TarInfo(name)
            member.type, member.linkname = kind, next(iter(members))
            archive.addfile(member)
    return path


TWO = {"b.h5": hdf5_bytes([3, 4, 5, 6]), "a.h5": hdf5_bytes([0, 1, 2])}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", ["a.tar", "a.tar.gz", "a.tgz"])
@pytest.mark.parametrize("others", [{}, {"README": b"text", "._a.h5": b"resource fork"}])
def test_a_tar_gives_all_its_hdf5_files(tmp_path, name, others):
    (tmp_path / "set").mkdir()
    path = write_tar(tmp_path / "set" / name, others | TWO, format=tarfile.GNU_FORMAT)
    for source in (path, path.read_bytes(), path.parent):
        assert_same(bm.open(source)[:]["x"], np.arange(7))
    assert [item.shape for item in bm.inspect(path)] == [(3,), (4,)]
    assert [file.arrays for file in bm.check(path).files] == [1, 1]


def test_tars_that_were_joined_end_to_end_give_all_their_files(tmp_path):
    parts = [write_tar(tmp_path / "a.tar", {name: data}).read_bytes() for name, data in TWO.items()]
    assert_same(bm.open(b"".join(parts))[:]["x"], np.arange(7))


def test_a_folder_gives_no_row_of_a_tar_twice(tmp_path):
    (folder := tmp_path / "set").mkdir()
    (folder / "a.h5").write_bytes(TWO["a.h5"])
    write_tar(folder / "all.tar", TWO)
    write_tar(folder / "all.tar.gz", TWO)
    assert_same(bm.open(folder)[:]["x"], np.arange(7))


@pytest.mark.parametrize("name", ["a.tar", "a.tar.gz"])
def test_a_damaged_tar_is_an_error(tmp_path, name):
    data = bytearray(write_tar(tmp_path / name, TWO).read_bytes())
    if name.endswith("gz"):
        data[-6] ^= 1
    else:
        del data[len(TWO["b.h5"]) + 2000 :]
    with pytest.raises(bm.FormatError, match="damaged"):
        bm.open(bytes(data))


def test_members_that_are_not_read_are_named_each_time(tmp_path):
    odd = {"c.h5.gz": gzip.compress(hdf5_bytes([9])), "d.h5": b"", "e.zip": b"PK"}
    links = [("f.h5", tarfile.LNKTYPE), ("g.h5", tarfile.SYMTYPE)]
    archives = {
        write_zip(tmp_path / "a.zip", TWO | odd): "c.h5.gz, d.h5, e.zip",
        write_tar(tmp_path / "a.tar", TWO | odd, links): "c.h5.gz, d.h5, e.zip, f.h5, g.h5",
    }
    for path, names in [*archives.items()] * 2:
        with pytest.warns(UserWarning, match=f"skipped {names}"):
            assert len(bm.open(path)) == 7


def test_a_member_that_differs_in_one_byte_is_no_copy(tmp_path):
    (folder := tmp_path / "set").mkdir()
    values = np.zeros(4 << 20, "u1")
    write_zip(folder / "b.zip", {"a.h5": hdf5_bytes(values)})
    for value, copies in [(0, 1), (0, 1), (1, 2)]:
        if value or not (folder / "a.h5").exists():
            values[150_000] = value
            (folder / "a.h5").write_bytes(hdf5_bytes(values))
        assert len(bm.open(folder)) == copies * len(values)
