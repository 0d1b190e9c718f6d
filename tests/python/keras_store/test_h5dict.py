import contextlib
import io
import os
import pickle

import h5py
import numpy as np
import pytest
from h5dict_support import (
    ARRAYS,
    NAMES,
    assert_array,
    assert_equal_under_h5py,
    assert_filled,
    fill,
)
from support import ROOT

import batchmill as bm
from batchmill.compat import H5Dict, h5dict

HDF5 = ["file", "memory", "h5py"]


class Place:
    """Something to open again and again, on one backend."""

    def __init__(self, kind, folder):
        self.kind, self.path, self.data = kind, folder / "store.h5", {}

    @contextlib.contextmanager
    def open(self, mode):
        if self.kind == "h5py":
            with h5py.File(self.path, mode) as file, H5Dict(file, mode) as store:
                yield store
        elif self.kind == "memory":
            image = None if mode == "w" else self.path.read_bytes()
            with H5Dict.from_bytes(image, mode) if image else H5Dict.in_memory() as store:
                yield store
            self.path.write_bytes(store.to_bytes())
        else:
            self.data = pickle.loads(pickle.dumps(self.data))
            with H5Dict(self.data if self.kind == "dict" else self.path, mode) as store:
                yield store


@pytest.fixture(params=HDF5)
def hdf5(request, tmp_path):
    return Place(request.param, tmp_path)


@pytest.fixture(params=[*HDF5, "dict"])
def place(request, tmp_path):
    return Place(request.param, tmp_path)


def test_all_that_is_written_reads_back(place):
    with place.open("w") as store:
        fill(store)
        assert_filled(store, place.kind == "dict")
    with place.open("r") as store:
        assert_filled(store, place.kind == "dict")


def test_h5py_reads_what_we_write(hdf5):
    with hdf5.open("w") as store:
        fill(store)
        store["swapped"] = np.arange(3, dtype=">i4")
        store["unicode"] = np.array(["a", "zwölf"])
        store["ragged"] = np.array([np.arange(2), np.arange(0), np.arange(3)], object)
    with h5py.File(hdf5.path) as file:
        for name, array in ARRAYS.items():
            assert_array(file[name][...], array)
        assert file["swapped"][:].tolist() == [0, 1, 2]
        assert file["unicode"].asstr()[:].tolist() == ["a", "zwölf"]
        assert [row.tolist() for row in file["ragged"]] == [[0, 1], [], [0, 1, 2]]
        assert (file.attrs["str"], file.attrs["long"]) == ("zwölf", "x" * 70_000)
        assert_array(file.attrs["strs"], np.array([b"a", "zwölf".encode(), b""]))
        for name, value in [("int", -3), ("bool", True), ("numbers", [1, 2, 3]), ("nothing", [])]:
            assert_array(file.attrs[name], value)
        assert file["outer/inner"].attrs["depth"] == 2


@pytest.mark.parametrize("libver", ["earliest", ("v110", "v110")])
def test_we_read_and_extend_what_h5py_writes(hdf5, libver):
    with h5py.File(hdf5.path, "w", libver=libver, userblock_size=512) as file:
        for name, array in ARRAYS.items():
            file[name] = array
        file.create_dataset("packed", data=np.arange(999), chunks=(50,), compression="lzf")
        file["one word"] = "zwölf"
        file["none"] = h5py.Empty("f4")
        file["soft"] = h5py.SoftLink("/g")
        file.create_group("g").attrs.update(
            text="zwölf", raw=b"ab", fixed=np.bytes_(b"cd"), texts=["a", "é"], n=np.float32(2)
        )
        file["g"].attrs["record"] = ARRAYS["records"]
    with hdf5.open("a") as store:
        for name, array in ARRAYS.items():
            assert_array(store[name], array)
        assert_array(store["packed"], np.arange(999))
        assert (store["one word"][()], store["none"].size) == ("zwölf".encode(), 0)
        group = store["soft"]
        found = [group[name] for name in ("text", "raw", "fixed", "texts", "n")]
        assert found == ["zwölf", b"ab", b"cd", [b"a", "é".encode()], 2.0]
        assert_array(group["record"], ARRAYS["records"])
        store["soft/new/values"] = np.arange(4)
        group["text"] = "changed"
    with h5py.File(hdf5.path) as file:
        assert (file["g"].attrs["text"], file.userblock_size) == ("changed", 512)
        assert_array(file["g/new/values"], np.arange(4))
        assert_array(file["packed"], np.arange(999))


def test_a_long_list_is_split_as_keras_splits_it(hdf5):
    with hdf5.open("w") as store:
        store["names"] = NAMES
        store["numbers"] = list(range(10_000))
        store["fits"] = [b"12345678"] * (64_512 // 8)
    with h5py.File(hdf5.path) as file:
        parts = np.array_split(np.array(NAMES, "S"), 4)
        assert sorted(file.attrs) == [
            "fits",
            *(f"names{i}" for i in range(4)),
            "numbers0",
            "numbers1",
        ]
        for number, part in enumerate(parts):
            assert_array(file.attrs[f"names{number}"], part)
    with hdf5.open("r") as store:
        assert "names" in store
        assert store["names"] == store.get("names") == NAMES
        assert store["numbers"] == list(range(10_000))
        assert len(store) == 0


def test_a_list_that_h5py_split_is_joined(hdf5):
    with h5py.File(hdf5.path, "w") as file:
        for number in range(12):
            file.attrs[f"n{number}"] = np.array([b"a" * number, "é".encode()])
    with hdf5.open("r") as store:
        assert store["n"] == [item for number in range(12) for item in ("a" * number, "é")]


def test_overwriting_a_list_leaves_no_stale_part(hdf5):
    with hdf5.open("w") as store:
        for value in (["a"], NAMES * 4, NAMES[:9000], ["b"], NAMES):
            store["n"] = value
            assert [item if len(value) > 1 else item.decode() for item in store["n"]] == value
            assert ("n" in store.attrs, "n0" in store.attrs) == (len(value) == 1, len(value) > 1)
        store["n"] = np.arange(2)
        assert list(store.attrs) == []


def test_numbered_keys_of_the_users_own_are_left_alone(hdf5):
    with hdf5.open("w") as store:
        store.update(layer0="a", layer1="b", w0=[1], w1=[2])
        assert "layer" not in store
        store["w"] = [3]
        with pytest.raises(KeyError, match="'layer0' is in the way"):
            store["layer"] = NAMES
        assert [store[key] for key in ("w", "w0", "w1", "layer0")] == [[3], [1], [2], "a"]


@pytest.mark.parametrize(
    ("value", "error", "message"),
    [
        (["a", "é" * 40_000], ValueError, "80000 bytes, over the limit of 64512"),
        (["a", 1], TypeError, "int and str"),
        ([[1], [2, 3]], TypeError, "regular list"),
        (None, TypeError, "NoneType"),
        ({"a": 1}, TypeError, "dict"),
        (2**64, ValueError, "64 bits"),
        ([-1, 2**63], ValueError, "64 bits"),
        (b"a\0b", ValueError, "null byte"),
        ([b"a\0"], ValueError, "null byte"),
        (np.array([1], "M8[s]"), TypeError, "datetime64"),
        (np.array([{}]), TypeError, "objects"),
    ],
)
def test_a_value_that_cannot_be_stored_is_refused_and_the_old_one_stays(
    hdf5, value, error, message
):
    with hdf5.open("w") as store:
        store["key"] = "old"
        with pytest.raises(error, match=message):
            store["key"] = value
        assert (store["key"], len(store)) == ("old", 0)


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


def test_attrs_are_single_attributes_as_in_h5py(hdf5):
    with hdf5.open("w") as store:
        store["x"] = np.arange(2)
        store.attrs.update(x="same name", rate=np.float32(0.5), names=["a", "bc"], gone=1)
        del store.attrs["gone"]
        assert store["x"] == "same name"
        assert_array(dict(store.items())["x"], np.arange(2))
        ours = dict(store.attrs)
        with pytest.raises(KeyError):
            store.attrs["gone"]
    with h5py.File(hdf5.path) as file:
        assert repr(ours) == repr(dict(file.attrs))
        assert_array(file.attrs["rate"], np.float32(0.5))


def test_supported_types(tmp_path):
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


def test_the_file_that_version_0_1_wrote_opens_whole():
    with H5Dict(ROOT / "tests/data/h5dict-0.1.h5", "r") as store:
        assert_filled(store)
        assert store["names"] == NAMES[:7000]


def test_many_string_attributes_share_their_heap(tmp_path):
    with H5Dict(tmp_path / "a.h5") as store:
        for step in range(100):
            store["status"] = f"step {step}"
    assert (tmp_path / "a.h5").stat().st_size < 20_000


def test_opaque_strings_that_h5py_tagged_read_as_h5py_reads_them(tmp_path):
    values = np.array([b"a", b"b\0c", b""], "S3").astype(h5py.opaque_dtype(np.dtype("S3")))
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["many"] = file.attrs["listed"] = values
        file.create_dataset("one", (), values.dtype)[...] = values[1:2].reshape(())
        assert file["many"].id.get_type().get_class() == h5py.h5t.OPAQUE
        expected = {name: file[name][...] for name in ("many", "one")}
    with H5Dict(tmp_path / "a.h5", "r") as stored:
        for name, array in expected.items():
            np.testing.assert_array_equal(stored[name], array, strict=True)
        assert stored["listed"] == values.tolist()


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
