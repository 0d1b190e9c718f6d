"""Which files a path leads to: none is passed over in silence, and links stay in their folder."""

import gzip
import os
import warnings
import zipfile

import h5py
import numpy as np
import pytest
from archive_files import idx_bytes
from support import write_h5

import batchmill as bm


@pytest.mark.parametrize(
    "folder, path", [(".", "./c/main.h5"), ("b", "../c/main.h5"), ("c", "./main.h5")]
)
def test_links_are_judged_by_the_real_folder_however_it_is_spelt(
    folder, path, tmp_path, monkeypatch
):
    for name in "bc":
        (tmp_path / name).mkdir()
        write_h5(tmp_path / name / "other.h5", x=np.array([ord(name)]))
    with h5py.File(tmp_path / "c/main.h5", "w") as file:
        file["near"] = h5py.ExternalLink("other.h5", "x")
        file["far"] = h5py.ExternalLink("../b/other.h5", "x")
    monkeypatch.chdir(tmp_path / folder)
    assert bm.open(path, "near")[0]["near"] == ord("c")
    with pytest.raises(bm.FormatError, match="outside the file's folder"):
        bm.open(path, "far")


def test_a_zip_member_is_skipped_only_for_its_own_copy(tmp_path, monkeypatch):
    monkeypatch.setenv("BATCHMILL_HOME", str(tmp_path / "home"))
    (tmp_path / "set").mkdir()
    write_h5(tmp_path / "set/data.h5", x=np.array([1, 2]))
    write_h5(tmp_path / "other.h5", x=np.array([3, 4]))
    with zipfile.ZipFile(tmp_path / "set/more.zip", "w") as archive:
        archive.write(tmp_path / "set/data.h5", "s1/data.h5")
        archive.write(tmp_path / "other.h5", "s2/data.h5")
    assert bm.open(tmp_path / "set")[:]["x"].tolist() == [1, 2, 3, 4]


def test_a_folder_that_a_pattern_cannot_list_is_an_error(tmp_path):
    (tmp_path / "a/part").mkdir(parents=True)
    (tmp_path / "b").mkdir()
    write_h5(tmp_path / "a/part/1.h5", x=np.array([1]))
    # Permissions do not stop root, but a loop of links does.
    os.symlink("part", tmp_path / "b/part")
    with pytest.raises(bm.Error, match="cannot list a folder"):
        bm.open([tmp_path / "a/part/*.h5", tmp_path / "b/part/*.h5"])


@pytest.mark.parametrize("other", ["extra-labels-idx1-ubyte", "more.h5.gz"])
def test_what_is_left_out_beside_idx_files_is_named(other, tmp_path):
    labels = idx_bytes(np.uint8([5, 6]))
    (tmp_path / "train-labels-idx1-ubyte").write_bytes(labels)
    (tmp_path / other).write_bytes(labels if "idx" in other else b"packed")
    with pytest.warns(UserWarning, match=other):
        assert bm.open(tmp_path)[:]["label"].tolist() == [5, 6]


def test_a_colon_in_a_name_does_not_make_two_files_one(tmp_path):
    write_h5(tmp_path / "run 1: a.h5", x=np.array([1]))
    write_h5(other := tmp_path / "run 2: a.h5", x=np.array([2]))
    (tmp_path / "run 2: a.h5.gz").write_bytes(gzip.compress(other.read_bytes()))
    other.unlink()
    assert bm.open(tmp_path)[:]["x"].tolist() == [1, 2]


@pytest.fixture
def deep(tmp_path, monkeypatch):
    names = ["0.h5", "a/1.h5", "a/b[1]/2.h5", "c/b[1]/3.h5", ".git/9.h5", "a/.9.h5"]
    for name in names:
        (path := tmp_path / "deep" / name).parent.mkdir(parents=True, exist_ok=True)
        write_h5(path, x=[int(name[-4])])
    os.symlink("..", tmp_path / "deep/c/loop")
    monkeypatch.chdir(tmp_path)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "pattern, expected",
    [
        ("deep/**/*.h5", [0, 1, 2, 3]),
        ("**/*.h5", [0, 1, 2, 3]),
        ("deep/**/**/*.h5", [0, 1, 2, 3]),
        ("deep/**.h5", [0, 1, 2, 3]),
        ("deep/a/**", [1, 2]),
        ("deep/**/b*/*.h5", [2, 3]),
        ("d*/a/**/?.h5", [1, 2]),
        ("deep/*.h5", [0]),
    ],
)
def test_two_stars_match_any_depth_and_each_file_once(deep, tmp_path, pattern, expected):
    for source in (pattern, tmp_path / pattern):
        assert bm.open(source)[:]["x"].tolist() == expected


def test_two_stars_match_groups_at_any_depth(tmp_path):
    paths = ["data/demo_0/x", "data/e/demo_1/x", "data/e/f/demo_2/x"]
    path = write_h5(tmp_path / "a.h5", **{name: [n] for n, name in enumerate(paths)})
    assert bm.open(path, group="data/**/demo_*")[:]["x"].tolist() == [0, 1, 2]
    assert bm.check(path, group="data/**/demo_*").files[0].arrays == 3


@pytest.mark.parametrize("source", ["deep", "deep/*"])
def test_data_in_subfolders_that_are_not_read_is_named(deep, source):
    with pytest.warns(UserWarning, match=r"such as deep/a/.*\*\*/\*\.h5"):
        assert bm.open(source)[:]["x"].tolist() == [0]


def test_a_file_named_as_hdf5_is_not_skipped_in_silence(tmp_path):
    write_h5(tmp_path / "a.h5", x=[1])
    (tmp_path / "logs").mkdir()
    for name in ("a.h5.bz2", "a.h5.md5", "notes.txt", "logs/run.txt"):
        (tmp_path / name).write_text("text")
    with warnings.catch_warnings(action="error"):
        bm.open(tmp_path)
    (tmp_path / "b.h5").write_text("version https://git-lfs")
    (tmp_path / "c.h5.xz").write_text("packed")
    with pytest.warns(UserWarning, match=r"skipped \S*b\.h5, \S*c\.h5\.xz: named as HDF5"):
        assert len(bm.open(tmp_path)) == 1


def test_other_endings_in_subfolders_count_where_their_kind_is_read(tmp_path):
    (tmp_path / "more").mkdir()
    write_h5(tmp_path / "a.mat", x=[1])
    np.save(tmp_path / "more/mean.npy", [0.5])
    with warnings.catch_warnings(action="error"):
        bm.open(tmp_path)
    write_h5(tmp_path / "more/b.mat", x=[2])
    for source in (tmp_path, tmp_path / "*"):
        with pytest.warns(UserWarning, match=r"more/b\.mat.*\*\*/\*\.mat"):
            assert len(bm.open(source)) == 1


def test_two_stars_give_plain_paths(deep):
    names = bm.open("deep/**/*.h5", source_field="file").schema["file"].categories
    assert names == [os.path.normpath(name) for name in names]


def test_a_set_has_the_same_order_in_every_process(tmp_path):
    fields = {name: [0] for name in "abcdefgh"}
    paths = {write_h5(tmp_path / f"{n}.h5", x=[n], **fields) for n in range(8)}
    ds = bm.open(paths, {"x", *fields})
    assert ds[:]["x"].tolist() == list(range(8))
    assert list(ds.schema) == [*fields, "x"]


@pytest.mark.parametrize("options", [{}, {"libver": "v110"}, {"userblock_size": 512}])
def test_files_that_were_joined_end_to_end_are_refused(tmp_path, options):
    with h5py.File(tmp_path / "a.h5", "w", **options) as file:
        file["x"] = [1, 2]
    first, second = (tmp_path / "a.h5").read_bytes(), write_h5(tmp_path / "b.h5", x=[3])
    with pytest.raises(bm.FormatError, match="end to end"):
        bm.open(first + second.read_bytes())
    assert not bm.check(first + second.read_bytes())
    for tail in (b"x", bytes(4096)):
        assert bm.open(first + tail)[:]["x"].tolist() == [1, 2]


@pytest.mark.parametrize(
    ("group", "files"),
    [
        (None, [{"x": [0]}, {"x": [1], "g/y": [5]}, {"x": [2], "g/y": [6]}]),
        ("e*", [{"e0/x": [0], "e1/x": [1], "e2/x": [2], "e2/g/y": [5]}]),
        ("e*", [{"e0/x": [0]}, {"e0/x": [1], "e0/g/y": [5], "e1/x": [2], "e1/g/y": [6]}]),
    ],
)
def test_a_field_that_only_later_parts_have_is_named(tmp_path, caplog, group, files):
    paths = [write_h5(tmp_path / f"{n}.h5", **arrays) for n, arrays in enumerate(files)]
    bm.open(paths, "x", group=group)
    assert bm.open(paths, group=group)[:]["x"].tolist() == [0, 1, 2]
    (message,) = caplog.messages
    assert "left out g/y, which" in message


def test_what_would_be_no_field_of_a_later_file_is_not_named(tmp_path, caplog):
    parts = {"values": [1, 2], "ends": [1, 2]}
    first = write_h5(tmp_path / "a.h5", **parts)
    later = write_h5(tmp_path / "b.h5", **parts, rate=30)
    with h5py.File(later, "r+") as file:
        file["lost"] = h5py.SoftLink("/nowhere")
    assert len(bm.open([first, later], ragged={"r": {name: name for name in parts}})) == 4
    assert not caplog.messages
