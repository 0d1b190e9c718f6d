"""What an H5Dict can wrap, and what becomes of the thing wrapped."""

import io
import os
import pickle

import h5py
import numpy as np
import pytest
from h5dict_support import (
    assert_array,
)

import batchmill as bm
from batchmill.compat import H5Dict, h5dict


def test_the_types_that_are_said_to_be_supported_open_and_no_others(tmp_path):
    class Location:
        def __fspath__(self):
            return str(tmp_path / "a.h5")

    with h5py.File(tmp_path / "b.h5", "w") as file:
        for good in (str(tmp_path / "a.h5"), tmp_path / "a.h5", Location(), {}, file, h5dict({})):
            assert H5Dict.is_supported_type(good)
            H5Dict(good).close()
        for bad in (None, 3, [], b"a.h5", io.BytesIO(), file.create_dataset("x", (1,), "f4")):
            assert not H5Dict.is_supported_type(bad)
            with pytest.raises(TypeError):
                H5Dict(bad)
    with pytest.raises(ValueError, match="mode"):
        H5Dict({}, "r+")


def test_an_h5py_group_stays_open_and_lends_its_methods(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        with H5Dict(file.create_group("g"), "w") as store:
            store.create_dataset("x", data=[1, 2], compression="gzip")
            store.require_group("h")["n"] = "text"
            assert (store.name, store.file) == ("/g", file)
        assert (file["g/x"].compression, file["g/h"].attrs["n"]) == ("gzip", "text")
        with pytest.raises(ValueError, match="read-only"):
            H5Dict(file, "r").create_dataset("y", data=[1])


def test_closing_a_wrapper_or_a_subgroup_leaves_the_file_open(tmp_path):
    with H5Dict(tmp_path / "a.h5", "w") as store:
        with H5Dict(store) as wrapper, wrapper["g"] as group:
            group["n"] = 1
        assert store["g"]["n"] == 1
    store.close()
    for use in (lambda: store["g"], lambda: group.update(n=2), lambda: len(group)):
        with pytest.raises(ValueError, match="closed"):
            use()
    with pytest.raises(TypeError, match="pickle"):
        pickle.dumps(store)


def test_a_dict_is_laid_out_as_keras_lays_it_out():
    data = {"old": 1}
    assert H5Dict(data, "r")["old"] == 1
    assert data == {"old": 1}
    store = H5Dict(data, "w")
    store[b"n"] = 1
    store["n"] = 2
    store["g"]["plain"] = {"a": 1}
    assert data == {"_is_group": True, "n": 2, "g": {"_is_group": True, "plain": {"a": 1}}}
    assert pickle.loads(pickle.dumps(store))["g"]["plain"] == {"a": 1}
    store["x"] = weights = np.zeros(2)
    weights += 1
    assert store["x"].tolist() == [0, 0]


def test_arrays_that_keras_pickled_are_read_without_running_anything(tmp_path):
    class Remover:
        def __reduce__(self):
            return os.remove, (str(tmp_path / "kept"),)

    (tmp_path / "kept").touch()
    weights = np.arange(6, dtype=np.float32).reshape(2, 3)
    data = {"w": pickle.dumps(weights, 2), "_w_pickled": True, "_is_group": True}
    data |= {"bad": pickle.dumps(Remover()), "_bad_pickled": True}
    store = H5Dict(data)
    assert list(store) == ["w", "bad"]
    assert_array(store["w"], weights)
    with pytest.raises(bm.FormatError, match="remove"):
        store["bad"]
    assert (tmp_path / "kept").exists()
    store["w"] = b"plain bytes"
    assert store["w"] == b"plain bytes"


def test_data_is_what_was_wrapped(tmp_path):
    plain = {}
    wrapper = H5Dict(plain)
    assert wrapper.data is plain and wrapper["g"].data is plain["g"]
    assert list(wrapper.iter()) == ["g"]
    with h5py.File(tmp_path / "a.h5", "w") as file:
        assert H5Dict(file).data is file and H5Dict(file)["g"].data == file["g"]
        assert list(H5Dict(file).iter()) == ["g"]


def test_the_data_of_a_file_acts_as_a_group_of_h5py(tmp_path):
    def fill(group):
        group["a"] = [1, 2]
        group.attrs["note"] = "text"
        group.create_group("g").create_dataset("b", data=[3], dtype="f4")

    def seen(group):
        b = group["g"]["b"]
        members = list(group), "note" in group, "g/b" in group, group.get("z")
        return members, dict(group.attrs), group["g"].name, b.dtype, b[:].tolist(), group["a"].shape

    ours = H5Dict(tmp_path / "ours.h5", "w")
    fill(ours.data)
    with pytest.raises(ValueError, match="read-only"):
        ours.data["a"][0] = 5
    del ours
    with (
        h5py.File(tmp_path / "theirs.h5", "w") as theirs,
        H5Dict(tmp_path / "ours.h5", "r") as ours,
    ):
        fill(theirs)
        assert seen(ours.data) == seen(theirs)
        assert list(ours.iter()) == ["a", "g"]
        with pytest.raises(ValueError, match="read-only"):
            ours.data["c"] = [1]
