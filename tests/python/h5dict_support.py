"""What the tests of H5Dict share."""

import contextlib
import pickle

import h5py
import numpy as np
import pytest

from batchmill.compat import H5Dict

NAMES = [f"layer_{i}" for i in range(20_000)]

ARRAYS = {
    **{
        dtype: (np.arange(6) % 5).reshape(2, 3).astype(dtype)
        for dtype in ["?", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8", "c8"]
    },
    "complex": np.array([1 + 2j, -3j]),
    "special": np.array([np.nan, np.inf, -0.0, 6e-8, 65504], np.float16),
    "scalar": np.float32(1.5),
    "no axes": np.array(7),
    "empty": np.zeros((0, 3), np.int16),
    "strided": np.arange(24.0).reshape(4, 6).T[::2],
    "fixed": np.array([[b"a", b"b\0c"], [b"", b"\xff"]], "S5"),
    "one string": np.bytes_(b"abc"),
    "words": np.array([b"one", "zwölf".encode(), b""], object),
    "records": np.array(
        [(1, (2, 3), b"ab", (True,)), (4, (5, 6), b"", (False,))],
        [("a", "i2"), ("b", "f4", (2,)), ("c", "S3"), ("d", [("e", "?")])],
    ),
    "one record": np.array((1, 2.5), [("a", "u1"), ("b", "f8")]),
    "blob": np.void(b"a\0b\0"),
    "blobs": np.array([b"ab", b"\0c"], "V2"),
    "größe": np.arange(2),
}

# What is assigned, and what reading it from HDF5 gives.
ATTRIBUTES = {
    "str": ("zwölf", "zwölf"),
    "no text": ("", ""),
    "bytes": (b"\xffabc", b"\xffabc"),
    "long": ("x" * 70_000, "x" * 70_000),
    "int": (-3, -3),
    "large": (2**63, 2**63),
    "float": (0.25, 0.25),
    "bool": (True, True),
    "imaginary": (2j, 2j),
    "strs": (["a", "zwölf", ""], [b"a", "zwölf".encode(), b""]),
    "byte strings": ((b"a", b"bc"), [b"a", b"bc"]),
    "numbers": ([1, 2, 3], [1, 2, 3]),
    "table": ([[1.5, 2.0], [3.0, 4.0]], [[1.5, 2.0], [3.0, 4.0]]),
    "nothing": ([], []),
}


def fill(target):
    target.update(ARRAYS)
    target.update({name: given for name, (given, _) in ATTRIBUTES.items()})
    target["outer"]["inner"]["depth"] = 2
    target["outer"]["inner"]["values"] = np.arange(3)


def assert_array(found, expected):
    np.testing.assert_array_equal(np.asarray(found), np.asarray(expected), strict=True)


def assert_filled(source, on_dict=False):
    assert sorted(source) == sorted([*ARRAYS, "outer", *(ATTRIBUTES if on_dict else ())])
    for name, array in ARRAYS.items():
        assert_array(source[name], array)
    for name, (given, read) in ATTRIBUTES.items():
        assert repr(source[name]) == repr(given if on_dict else read)
    assert source["outer"]["inner"]["depth"] == 2
    assert_array(source["outer"]["inner"]["values"], np.arange(3))


def assert_equal_under_h5py(found, expected):
    assert sorted(found.attrs) == sorted(expected.attrs)
    for name, value in expected.attrs.items():
        assert type(found.attrs[name]) is type(value)
        assert_array(found.attrs[name], value)
        assert found.attrs.get_id(name).dtype.metadata == expected.attrs.get_id(name).dtype.metadata
    if isinstance(expected, h5py.Dataset):
        assert_array(found[()], expected[()])
        return
    assert sorted(found) == sorted(expected)
    for name in expected:
        assert_equal_under_h5py(found[name], expected[name])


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
