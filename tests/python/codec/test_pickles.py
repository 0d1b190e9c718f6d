"""The pickle parser against Python's own."""

import collections
import itertools
import os
import pickle
import random

import numpy as np
import pytest
from support import assert_same

import batchmill as bm
from batchmill import _core

PROTOCOLS = [2, 3, 4, 5]
DTYPES = [
    "?",
    "i1",
    "i2",
    "i4",
    "i8",
    "u1",
    "u2",
    "u4",
    "u8",
    "f2",
    "f4",
    "f8",
    "c8",
    "c16",
    "S5",
    "U3",
]


def unpickle(data):
    return _core.unpickle(data, "some.pkl")


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_plain_values_come_back_as_they_were(protocol):
    shared = [1, "x"]
    value = {
        "numbers": [0, 255, 256, 65536, -1, -(2**31), 2**31, 2**63 - 1, -(2**63), -0.25, 1e300],
        b"bytes": [b"", bytes(range(256)) * 2, b"a"],
        "text": ["", "grüße \U0001f600", "long" * 100, "\ud800"],
        (1, 2): [(), (1,), (1, 2, 3), (1, 2, 3, 4), None, True, False, {}, {1: 2}],
        "shared": [shared, shared],
        "many": [str(i) for i in range(2500)] * 2,
    }
    assert repr(unpickle(pickle.dumps(value, protocol))) == repr(value)


@pytest.mark.parametrize("protocol", PROTOCOLS)
@pytest.mark.parametrize("dtype", DTYPES)
def test_arrays_of_any_dtype_byte_order_and_memory_order(protocol, dtype):
    for order in "<>":
        base = (np.arange(24).reshape(2, 3, 4) * 37 % 101).astype(
            np.dtype(dtype).newbyteorder(order)
        )
        arrays = [base.transpose(axes) for axes in itertools.permutations(range(3))]
        arrays += [base[:, ::2], base[:0], base[:, :1].T, base[0, 0, 1:2].reshape(())]
        for array in arrays:
            found = unpickle(pickle.dumps(array, protocol))
            assert type(found) is np.ndarray and found.flags.writeable
            assert_same(found, array)
    for scalar in (base[1, 1, 1], np.zeros(1, dtype)[0]):
        found = unpickle(pickle.dumps(scalar, protocol))
        assert type(found) is type(scalar) and found == scalar


def test_the_module_names_of_both_numpy_versions():
    array = np.arange(5)
    data = pickle.dumps([array, array[2]], 2).replace(b"numpy._core", b"numpy.core")
    for named in (data, data.replace(b"numpy.core", b"numpy._core")):
        found = unpickle(named)
        assert_same(found[0], array)
        assert found[1] == 2


def test_python_2_strings_and_integers():
    data = b"\x80\x02](U\x02\xff\x00T\x01\x00\x00\x00aI-5000000000\nI01\ne."
    assert repr(unpickle(data)) == repr(pickle.loads(data, encoding="bytes"))


def test_the_real_cifar_meta_file(corpus):
    data = (corpus / "classic/batches.meta").read_bytes()
    assert unpickle(data) == pickle.loads(data, encoding="bytes")


@pytest.mark.parametrize("protocol", [0, *PROTOCOLS])
def test_a_foreign_global_is_refused_by_name_and_not_called(protocol, tmp_path):
    class MakesFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    with pytest.raises(bm.FormatError, match=r"some\.pkl: .* posix\.mkdir, which is refused"):
        unpickle(pickle.dumps(MakesFolder(), protocol))
    assert not (tmp_path / "made").exists()


def doubled(levels):
    value = [0]
    for _ in range(levels):
        value = [value, value]
    return value


def containing_itself():
    value = []
    value.append(value)
    return value


REFUSED = {
    "collections.OrderedDict": lambda: pickle.dumps(collections.OrderedDict()),
    "dtype 'O8'": lambda: pickle.dumps(np.array([None])),
    "dtype 'V4'": lambda: pickle.dumps(np.zeros(1, [("a", "i4")])),
    "opcode 0x8f": lambda: pickle.dumps({1}, 4),
    "more than 64 bits": lambda: pickle.dumps(2**63),
    "found protocol 6": lambda: b"\x80\x06N.",
    "contains itself": lambda: pickle.dumps(containing_itself()),
    "nested more than 64": lambda: b"\x80\x02N" + b"\x85" * 100_000 + b".",
    "expands to more than 2,097,152 values": lambda: pickle.dumps(doubled(60)),
    "holds more than 2,097,152 values": lambda: b"\x80\x02" + b"(" * 3_000_000,
    "expands by more than 64.0 MiB": lambda: pickle.dumps([bytes(2**20)] * 5000),
    "cut short": lambda: b"\x80\x04\x8e" + b"\xff" * 8,
    "memo index": lambda: b"\x80\x02Nr\xff\xff\xff\xff.",
    "needs 200 bytes, but has 7": lambda: pickle.dumps(np.zeros(7, "u1"), 3).replace(
        b"K\x07\x85", b"K\xc8\x85"
    ),
    "unhashable": lambda: b"\x80\x02}]Ns.",
}


@pytest.mark.parametrize("message", REFUSED)
def test_what_is_not_plain_data_or_passes_a_limit_is_refused(message):
    with pytest.raises(bm.FormatError, match=message):
        unpickle(REFUSED[message]())


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_damage_ends_in_a_value_or_a_format_error(protocol):
    value = {"a": np.arange(6, dtype=">i2").reshape(2, 3).T, "b": [b"x", 1.5, np.float32(2)]}
    data = pickle.dumps(value, protocol)
    for size in range(len(data)):
        with pytest.raises(bm.FormatError):
            unpickle(data[:size])
    rng = random.Random(protocol)
    refused = 0
    for _ in range(500):
        damaged = bytearray(data)
        damaged[rng.randrange(len(data))] = rng.randrange(256)
        try:
            unpickle(bytes(damaged))
        except bm.FormatError:
            refused += 1
    assert 250 < refused < 500
