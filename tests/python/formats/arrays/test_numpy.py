"""NumPy's and SciPy's files give what NumPy and SciPy read from them."""

import io
import pickle
import struct
import zipfile

import numpy as np
import pytest
import scipy.sparse
from array_support import assert_loads, served
from numpy.lib import format as npy
from support import assert_same, run_measured

import batchmill as bm

NUMBERS = ["?", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8", "c8", "c16"]
SAVERS = [np.savez, np.savez_compressed]


def with_header(text, data=b""):
    return b"\x93NUMPY\x01\x00" + struct.pack("<H", len(text)) + text.encode("latin1") + data


def claim(descr, shape):
    return with_header(
        f"{{'descr': {descr!r}, 'fortran_order': False, 'shape': {shape}}}", bytes(64)
    )


@pytest.mark.parametrize("seed", range(42))
def test_random_arrays_equal_numpy(seed, tmp_path):
    rng = np.random.default_rng(seed)
    shape = [rng.integers(1, 700), *rng.integers(1, 5, rng.integers(0, 4))]
    dtype = rng.choice(["<", ">"]) + NUMBERS[seed % len(NUMBERS)]
    values = np.asarray(rng.integers(0, 100, shape), dtype, rng.choice(["C", "F"]))
    with open(tmp_path / "a.npy", "wb") as file:
        npy.write_array(file, values, (1 + seed % 3, 0))
    SAVERS[seed // 3 % 2](tmp_path / "a.npz", data=values)
    rows = rng.integers(0, len(values), 50)
    for name in ("a.npy", "a.npz"):
        ds = bm.open(tmp_path / name)
        assert_same(ds[:]["data"], values)
        assert_same(ds[rows]["data"], values[rows])


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("save", SAVERS)
def test_arrays_of_several_slabs_read_at_any_row(order, save, tmp_path):
    values = np.asarray(np.arange(9001 * 77).reshape(9001, 77), order=order)
    save(tmp_path / "a.npz", x=values)
    ds = bm.open(tmp_path / "a.npz")
    rows = [9000, 0, 3404, 3403, 6807, 6808, 850, 851]
    assert_same(ds[rows]["x"], values[rows])
    assert_same(ds[:]["x"], values)


@pytest.mark.filterwarnings("ignore:Stored array in format 3.0")
@pytest.mark.parametrize("align", [False, True])
@pytest.mark.parametrize("name", ["é", "距離", 'it\'s "so"\\\t'])
def test_each_member_of_a_record_is_a_field(align, name, tmp_path):
    inner = [("flag", "?"), ("at", ">f8", (2, 3))]
    members = [("id", "u1"), (("Title", name), "<i4"), ("pose", inner), ("word", "U3")]
    records = np.zeros(5, np.dtype(members, align=align))
    records["id"], records[name], records["word"] = (
        range(5),
        range(-5, 0),
        ["a", "", "ñu", "語", "xyz"],
    )
    records["pose"]["at"] = np.arange(30).reshape(5, 2, 3)
    np.save(tmp_path / "a.npy", records)
    found = bm.open(tmp_path / "a.npy")[:]
    assert list(found) == ["id", name, "pose/flag", "pose/at", "word"]
    assert_same(found[name], records[name])
    assert_same(found["pose/at"], records["pose"]["at"])
    assert list(found["word"]) == records["word"].tolist()
    assert bm.check(tmp_path / "a.npy").ok


def test_strings_dates_and_python_2_headers(tmp_path):
    days = np.array(["2020-01-02", "1969-12-31"], "M8[D]")
    np.savez(tmp_path / "a.npz", word=np.array([b"ab", b"c"]), day=days)
    found = bm.open(tmp_path / "a.npz")[:]
    assert list(found["word"]) == ["ab", "c"]
    assert_same(found["day"], days.view("i8"))
    old = "{'descr': [(u'n', '<i2')], 'fortran_order': False, 'shape': (2L,), }\n"
    assert bm.open(with_header(old, b"\1\0\2\0"))[:]["n"].tolist() == [1, 2]


def test_an_archive_takes_the_options_of_a_table(tmp_path):
    arrays = {f"demo_{i}/x": np.full((2, 3), i) for i in (10, 2)}
    np.savez(tmp_path / "a.npz", **arrays, values=np.arange(5), ends=[2, 5], scalar=3)
    episodes = bm.open(tmp_path / "a.npz", group="demo_*", slices={"x": 0})
    assert episodes[:]["x"].tolist() == [2, 2, 10, 10]
    ragged = bm.open(
        tmp_path / "a.npz", "ids", ragged={"ids": {"values": "values", "ends": "ends"}}
    )
    assert ragged[1]["ids"].tolist() == [2, 3, 4]
    with pytest.raises(bm.FormatError, match="differ in length"):
        bm.open(tmp_path / "a.npz")


class Telltale:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


def test_objects_are_refused_and_no_pickle_runs(tmp_path):
    objects = np.array([Telltale(tmp_path / "ran")] * 2)
    np.save(tmp_path / "a.npy", objects)
    np.savez(tmp_path / "a.npz", x=[1, 2], y=objects, z=np.zeros(2, [("a", "i4"), ("b", "O")]))
    with pytest.raises(bm.FormatError, match=r"a\.npy.*pickled Python objects"):
        bm.open(tmp_path / "a.npy")
    with pytest.warns(UserWarning, match="left out y .*pickled.*; z .*pickled"):
        assert list(bm.open(tmp_path / "a.npz").schema) == ["x"]
    with pytest.raises(bm.FormatError, match="not HDF5"):
        bm.open(pickle.dumps(objects))
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (claim("<f8", (9,)), "truncated: the shape .* takes 72 bytes, but it has 64"),
        (claim("<f8", (2**40, 2**10)), "truncated"),
        (claim("<f8", (2**62, 0, 2**62)), "not a possible size"),
        (claim("<f8", (-1,)), "the size -1"),
        (claim("<f8", (1,) * 65), "at most 64 axes"),
        (claim("|S9999999999", (0,)), "an element of 1 byte to 16"),
        (claim([("a", "<f8", (2**40,))], (0,)), "an element of 1 byte to 16"),
        (claim("<f16", (1,)), "<f16"),
        (with_header("[" * 9999), "nests over"),
        (with_header("{'descr': '<f8', 'shape': (1,)}"), "lacks 'fortran_order'"),
        (with_header("{'descr': __import__('os')}"), "expected a value"),
        (b"\x93NUMPY\x02\x00\xff\xff\xff\xff", "over the limit"),
        (b"\x93NUMPY\x04\x00\0\0\0\0", "found 4"),
        (b"\x93NUMPY\x01", "ends in its header"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_header_is_refused_with_its_cause(data, cause, tmp_path):
    (tmp_path / "a.npy").write_bytes(data)
    with pytest.raises(bm.FormatError, match=rf"a\.npy.*{cause}"):
        bm.open(tmp_path / "a.npy")
    assert not bm.check(tmp_path / "a.npy").ok


@pytest.mark.parametrize("save", SAVERS)
def test_a_changed_byte_in_an_archive_is_an_error_from_the_first_row(save, tmp_path):
    save(tmp_path / "a.npz", x=np.random.default_rng(0).integers(0, 256, 3 << 20, "u1"))
    data = bytearray((tmp_path / "a.npz").read_bytes())
    data[-1000] ^= 1
    with pytest.raises(bm.FormatError, match=r"x\.npy.*(checksum|data check)"):
        bm.open(bytes(data))[0]
    with pytest.raises(bm.FormatError):
        bm.open(bytes(data[:-100]))


def test_a_member_may_not_lead_out_of_the_archive():
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as file:
        file.writestr("../x.npy", claim("<f8", (8,)))
    with pytest.raises(bm.FormatError, match="leads out"):
        bm.open(archive.getvalue())


@pytest.mark.measures_memory
def test_a_deflated_array_is_never_held_whole(tmp_path):
    np.savez_compressed(tmp_path / "a.npz", x=np.zeros((96, 1 << 20), "u1"))
    code = """
        import sys
        import batchmill as bm

        before = peak_kib()
        loader = bm.Loader(bm.open(sys.argv[1]), 1, shuffle=True, memory="24MiB", threads=2)
        print(sum(len(batch.rows) for batch in loader), (peak_kib() - before) >> 10)
    """
    rows, mib = map(int, run_measured(code, tmp_path / "a.npz").stdout.split())
    assert rows == 96
    assert mib < 48


@pytest.mark.parametrize("compressed", [False, True])
@pytest.mark.parametrize(
    "form", ["csr_matrix", "csr_array", "csc_matrix", "coo_matrix", "coo_array"]
)
def test_a_sparse_matrix_is_one_field(form, compressed, tmp_path):
    values = np.random.default_rng(0).poisson(0.3, (40, 7)).astype("f4")
    scipy.sparse.save_npz(tmp_path / "a.npz", getattr(scipy.sparse, form)(values), compressed)
    ds = bm.open(tmp_path / "a.npz")
    assert (list(ds.schema), ds.schema["X"].kind) == (["X"], "sparse")
    assert_same(ds[:]["X"], values)
    assert bm.check(tmp_path / "a.npz").ok
    assert [(item.path, item.shape) for item in bm.inspect(tmp_path / "a.npz")] == [("X", (40, 7))]


def test_repeated_coordinates_add_up_as_in_scipy(tmp_path):
    matrix = scipy.sparse.coo_matrix(([1, 2, 4], ([1, 0, 1], [2, 0, 2])), (3, 3))
    scipy.sparse.save_npz(tmp_path / "a.npz", matrix)
    assert_same(bm.open(tmp_path / "a.npz")[:]["X"], matrix.toarray())


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"format": b"bsr"}, "'bsr' is not read"),
        ({"shape": [3, 2]}, "offsets do not fit"),
        ({"shape": [2]}, "two sizes"),
        ({"indices": [0, 5]}, "index 5 in row 1"),
        ({"indptr": [0, 2, 1]}, "decreases"),
        ({"shape": [2, 2**40]}, "columns"),
        ({"format": b"csc", "shape": [2**40, 2]}, "claims"),
        ({"format": b"coo", "shape": [2**40, 2]}, "claims"),
        ({"format": b"coo", "row": [0, 2], "col": [0, 0]}, "outside its shape"),
    ],
)
def test_a_bad_sparse_matrix_is_refused(arrays, cause, tmp_path):
    sound = {"format": b"csr", "shape": [2, 2], "data": [1, 2], "indices": [0, 1]}
    np.savez(tmp_path / "a.npz", **{**sound, "indptr": [0, 1, 2], **arrays})
    with pytest.raises(bm.FormatError, match=rf"a\.npz.*{cause}"):
        bm.open(tmp_path / "a.npz")[:]


@pytest.mark.parametrize("kind", ["npy", "stored", "deflated", "sparse"])
def test_they_load_like_any_dataset(kind, tmp_path):
    values = np.random.default_rng(0).poisson(1, (200, 30))
    path = tmp_path / ("a.npy" if kind == "npy" else "a.npz")
    if kind == "npy":
        np.save(path, values)
    elif kind == "sparse":
        scipy.sparse.save_npz(path, scipy.sparse.csr_matrix(values))
    else:
        SAVERS[kind == "deflated"](path, data=values, other=values[::-1])
    assert_loads(path, "X" if kind == "sparse" else "data", values, tmp_path / "cache")


def test_the_members_of_one_archive_are_cached_apart(tmp_path):
    values = np.arange(600).reshape(20, 30)
    np.savez(tmp_path / "a.npz", a=values, b=-values)
    for name, expected in (("a", values), ("b", -values)):
        ds = bm.open(tmp_path / "a.npz", name)
        (batch,) = bm.Loader(ds, 20, cache=bm.DiskCache(tmp_path / "cache"))
        assert_same(batch[name], expected)


def test_they_are_read_from_a_server(tmp_path):
    values = np.arange(60).reshape(20, 3)
    np.save(tmp_path / "a.npy", values)
    np.savez_compressed(tmp_path / "b.npz", data=-values)
    with served(tmp_path) as server:
        ds = bm.open([f"{server.url}/a.npy", f"{server.url}/b.npz"])
        assert_same(ds[:]["data"], np.concatenate([values, -values]))


def test_arrays_that_were_saved_end_to_end_get_a_warning(tmp_path):
    with open(tmp_path / "a.npy", "wb") as file:
        np.save(file, [1, 2])
        np.save(file, [3])
    with pytest.warns(UserWarning, match="last 136 bytes lie behind its array"):
        assert bm.open(tmp_path / "a.npy")[:]["data"].tolist() == [1, 2]


def test_only_scipys_own_formats_make_an_archive_a_matrix(tmp_path):
    np.savez(tmp_path / "a.npz", format="rgb", shape=[1, 2], data=[3, 4])
    assert bm.open(tmp_path / "a.npz", "data")[:]["data"].tolist() == [3, 4]
