"""The values that H5Dict writes and reads, against h5py."""

import h5py
import numpy as np
import pytest
from h5dict_support import (
    ARRAYS,
    NAMES,
    assert_array,
    assert_filled,
    fill,
)
from h5dict_support import hdf5 as hdf5
from h5dict_support import place as place
from support import ROOT

from batchmill.compat import H5Dict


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


def test_an_empty_row_does_not_turn_integers_into_floats():
    store = H5Dict.in_memory()
    store["x"] = np.array([np.array([2**60 + 1]), np.array([])], object)
    assert store["x"][0].tolist() == [2**60 + 1]
