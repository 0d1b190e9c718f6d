"""H5Dict as a tree of mappings: making, protecting and copying groups."""

import io

import h5py
import numpy as np
import pytest
from h5dict_support import (
    NAMES,
    assert_array,
    assert_equal_under_h5py,
    assert_filled,
    fill,
)
from h5dict_support import hdf5 as hdf5
from h5dict_support import place as place

import batchmill as bm
from batchmill.compat import H5Dict


def test_only_indexing_creates_a_group(place):
    with place.open("w") as store:
        assert ("g" in store, store.get("g"), store.get("g", 5), 3 in store) == (
            False,
            None,
            5,
            False,
        )
        assert len(store) == 0
        assert isinstance(store["g"], H5Dict)
        store.create_group(b"h")["x"] = np.arange(2)
        assert (list(store), list(store.keys()), "g" in store) == (["g", "h"], ["g", "h"], True)
        assert [len(group) for group in store.values()] == [0, 1]
        assert_array(dict(store.items())["h"][b"x"], np.arange(2))


def test_read_only_holds_in_nested_groups(place):
    with place.open("w") as store:
        store["g"]["weights"] = 1
    with place.open("r") as store:
        for target in (store, store["g"], H5Dict(store["g"], "a")):
            for error in (KeyError, ValueError):
                with pytest.raises(error, match="wieghts"):
                    target["wieghts"]
            for write in (target.__setitem__, target.attrs.__setitem__):
                with pytest.raises(ValueError, match="read-only"):
                    write("x", 1)
            with pytest.raises(ValueError, match="read-only"):
                target.create_group("x")
            with pytest.raises(ValueError, match="read-only"):
                target.update(x=1)


def test_datasets_and_groups_cannot_be_overwritten(hdf5):
    with hdf5.open("w") as store:
        store["x"] = np.arange(2)
        store["g"]["n"] = 1
        for name in ("x", "g"):
            for value in (np.arange(3), "text", NAMES):
                with pytest.raises(KeyError, match="exists"):
                    store[name] = value
            with pytest.raises(KeyError, match="exists"):
                store.create_group(name)
        assert_array(store["x"], np.arange(2))


def test_update_copies_between_any_two_backends(place, tmp_path):
    with H5Dict(tmp_path / "source.h5", "w") as source, place.open("w") as store:
        fill(source)
        source["names"] = NAMES
        store.update(source)
        back = H5Dict.from_bytes(store.to_bytes(), "r")
    assert_filled(back)
    assert back["names"] == NAMES


def test_a_group_can_be_copied_into_its_own_subgroup(place):
    with place.open("w") as store:
        store["x"] = np.arange(2)
        store["backup"].update(store)
        assert sorted(store["backup"]) == ["backup", "x"]
        assert len(store["backup"]["backup"]) == 0


def copy_by_keys(source, target):
    for name in source.attrs:
        target[name] = source[name]
    for name, value in source.items():
        if isinstance(value, H5Dict):
            copy_by_keys(value, target[name])
        else:
            target[name] = value


@pytest.mark.parametrize("copy", [copy_by_keys, lambda source, target: target.update(source)])
def test_a_real_keras_model_is_copied_exactly(corpus, place, copy):
    (model,) = (corpus / "hdf5").glob("keras__*")
    with H5Dict(model, "r") as source, place.open("w") as store:
        assert source["keras_version"] == b"2.0.5"
        copy(source, store)
        image = store.to_bytes()
    with h5py.File(io.BytesIO(image)) as found, h5py.File(model) as expected:
        assert_equal_under_h5py(found, expected)


@pytest.mark.parametrize("old", [1, 30_000])
def test_update_replaces_the_whole_of_a_split_list(old):
    source, target = H5Dict.in_memory(), H5Dict.in_memory()
    source["n"] = names = [f"new{i:05}" for i in range(20_000)]
    target["n"] = [f"old{i:05}" for i in range(old)]
    target.update(source)
    assert target["n"] == names


def test_update_refuses_a_cycle_of_groups(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["g/x"] = [1]
        file["g/loop"] = file["g"]
    with pytest.raises(bm.FormatError):
        H5Dict.in_memory().update(H5Dict(tmp_path / "a.h5", "r"))
