"""An open h5py File or Group as the source."""

import io
import pickle

import h5py
import numpy as np
import pytest
from support import assert_same, write_h5, write_h5ad

import batchmill as bm
from batchmill._files import h5py_objects

pytestmark = pytest.mark.filterwarnings("error")


def values(ds):
    found = ds[:]["x"].tolist()
    assert pickle.loads(pickle.dumps(ds))[:]["x"].tolist() == found
    return found


def add_episodes(file):
    for number, name in enumerate(["demo_0", "demo_1", "demo_*"]):
        file[f"data/{name}/x"] = [number] * (number + 1)
        file[f"data/{name}"].attrs["number"] = number


def test_a_file_is_read_in_place_and_outlives_its_handle(tmp_path, monkeypatch):
    write_h5(tmp_path / "a.h5", x=np.arange(10_000))
    (tmp_path / "other").mkdir()
    write_h5(tmp_path / "other/a.h5", x=[7])
    monkeypatch.chdir(tmp_path)
    with h5py.File("a.h5") as file:
        monkeypatch.chdir("other")
        ds = bm.open(file)
    assert values(ds) == list(range(10_000))
    assert len(pickle.dumps(ds)) < 1000


@pytest.mark.parametrize("kind", ["read", "write", "write v110", "core", "file object"])
def test_groups_open_however_h5py_holds_the_file(tmp_path, kind):
    target = io.BytesIO() if kind == "file object" else tmp_path / "a.h5"
    options = {
        "write v110": {"libver": ("v110", "v110")},
        "core": {"driver": "core", "backing_store": False},
    }
    file = h5py.File(target, "w", **options.get(kind, {}))
    add_episodes(file)
    if kind == "read":
        file.close()
        file = h5py.File(target)
    with file:
        data = file["data"]
        opened = [
            bm.open(data["demo_*"]),
            bm.open([data["demo_1"], data["demo_0"]], "x"),
            bm.open(data, group="demo_[01]"),
            bm.open(file, group="data/demo_1"),
            bm.open_splits({"a": data["demo_0"], "b": data["demo_1"]})["b"],
        ]
        assert [(item.path, item.shape) for item in bm.inspect(data["demo_1"])] == [("x", (2,))]
        assert bm.attributes(data["demo_1"]) == {"number": 1}
        report = bm.check(data.values(), "x")
        assert report.ok
        assert [checked.arrays for checked in report.files] == [1, 1, 1]
    assert [values(ds) for ds in opened] == [[2, 2, 2], [1, 1, 0], [0, 1, 1], [1, 1], [1, 1]]
    assert opened[1].windows({"x": [1]})[:]["x_mask"].ravel().tolist() == [True, False, False]


def test_files_and_paths_mix_in_a_list(tmp_path):
    paths = [write_h5(tmp_path / f"{n}.h5", x=[n]) for n in range(3)]
    with h5py.File(paths[0]) as first, h5py.File(paths[2]) as last:
        assert values(bm.open([last, paths[1], first])) == [2, 1, 0]


@pytest.mark.filterwarnings("default")
def test_a_groups_format_is_told_by_its_content(tmp_path):
    x = np.arange(6, dtype="f4").reshape(3, 2)
    with h5py.File(write_h5ad(tmp_path / "a.h5ad", x)) as cells, h5py.File(io.BytesIO(), "w") as f:
        cells.copy("/", f, "sample")
        ds = bm.open(f["sample"])
    assert_same(ds[:]["X"], x)


def test_what_cannot_be_opened_says_why(tmp_path, monkeypatch):
    with h5py.File(write_h5(tmp_path / "a.h5", x=[1]), "r+") as file:
        with pytest.raises(TypeError, match="found Dataset; pass its parent"):
            bm.open(file["x"])
        with pytest.raises(ValueError, match="no name"):
            bm.open(file.create_group(None))
        monkeypatch.setattr(h5py_objects, "_MOST_COPIED_BYTES", 100)
        with pytest.raises(ValueError, match="close it and pass its path"):
            bm.open(file)
    with pytest.raises(ValueError, match="closed"):
        bm.open(file)
