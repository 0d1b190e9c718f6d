import gc
import os
import pickle
import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np
import pytest
from support import assert_epoch_equals, assert_same

import batchmill as bm
from batchmill.compat import H5Dict, HDF5Matrix

VALUES = np.arange(300 * 5 * 4, dtype=np.int32).reshape(300, 5, 4)
RECORDS = np.array(
    [(i, (i, -i), b"n%d" % i, (i / 2,)) for i in range(9)],
    [("a", "i2"), ("b", "f4", (2,)), ("c", "S4"), ("d", [("e", "f8")])],
)


@pytest.fixture
def path(tmp_path):
    with h5py.File(tmp_path / "m.h5", "w") as file:
        file.create_dataset("x", data=VALUES, chunks=(7, 2, 3), compression="gzip")
        file["g/plain"] = VALUES.astype(">i4")
        file["flat"] = VALUES[:, 0, 0]
        file["records"] = RECORDS
        file["fixed"] = np.array([b"a", b"bcd", b""])
        file["words"] = ["one", "zwölf", ""]
        file["scalar"] = 3
    return tmp_path / "m.h5"


def halves(rows):
    return rows.reshape(len(rows), -1)[:, ::2] / 2


def random_item(rng, sizes):
    size = sizes[0] if sizes else 3

    def index():
        return int(rng.integers(-size - 1, size + 1))

    def indices(*shape):
        return rng.integers(-size, size + (rng.random() < 0.1) or 1, shape)

    def bound():
        return None if rng.random() < 0.3 else int(rng.integers(-size - 3, size + 3))

    makers = [
        index,
        lambda: np.int16(index()),
        lambda: np.array(index()),
        lambda: slice(bound(), bound(), [None, 1, 2, 3, -1, -2, 50][rng.integers(7)]),
        lambda: slice(None),
        lambda: indices(3).tolist(),
        lambda: indices(3),
        lambda: indices(2, 1),
        lambda: np.abs(indices(3)).astype(np.uint64),
        lambda: range(index(), index(), int(rng.choice([1, 2, -3]))),
        lambda: rng.random(size + (rng.random() < 0.1)) < 0.4,
        lambda: (rng.random(size) < 0.4).tolist(),
        lambda: rng.random(sizes[:2]) < 0.3,
        lambda: [],
        lambda: None,
        lambda: ...,
    ]
    return makers[rng.integers(len(makers))]()


@pytest.mark.parametrize(
    ("name", "start", "end", "normalizer"),
    [
        ("x", 5, 28, None),
        ("g/plain", 290, None, None),
        ("flat", 3, 20, None),
        ("x", 11, 30, halves),
        ("x", 4, 4, None),
    ],
)
@pytest.mark.filterwarnings("ignore:Out of bound index:DeprecationWarning")
def test_random_keys_give_numpys_result_or_error(path, name, start, end, normalizer):
    matrix = HDF5Matrix(path, name, start, end, normalizer)
    expected = (VALUES[:, 0, 0] if name == "flat" else VALUES)[start:end]
    expected = normalizer(expected) if normalizer else expected
    rng = np.random.default_rng(start)
    results = 0
    for _ in range(700):
        count = rng.integers(0, expected.ndim + 2)
        key = tuple(random_item(rng, expected.shape[axis:]) for axis in range(count))
        key = key[0] if count == 1 else key
        try:
            wanted = expected[key]
        except IndexError:
            with pytest.raises(IndexError):
                matrix[key]
            continue
        try:
            found = matrix[key]
        except IndexError:
            # NumPy overlooks an index that is out of range if nothing is selected in the end.
            assert wanted.size == 0, key
            continue
        assert type(found) is type(wanted), key
        assert_same(found, wanted)
        results += 1
    assert results > 200


@pytest.mark.parametrize("key", [[3, 1, 1], [], [-1], np.array([255], np.uint8), np.uint8(255)])
def test_small_index_types_do_not_wrap_at_the_start_of_the_view(path, key):
    assert_same(HDF5Matrix(path, "x", 20)[key], VALUES[20:][key])


@pytest.mark.parametrize("key", [10, -11, [0, 10], [-11], 2**70, 1.0, "a", [0.5], (0, 5), [True]])
def test_a_key_outside_the_view_is_refused_though_the_file_has_the_row(path, key):
    with pytest.raises(IndexError):
        HDF5Matrix(path, "x", 20, 30)[key]


def test_it_describes_itself_like_an_array(path):
    matrix = HDF5Matrix(str(path), "/x", start=10, end=50)
    assert (len(matrix), matrix.shape, matrix.ndim, matrix.size) == (40, (40, 5, 4), 3, 800)
    assert (matrix.dtype, matrix.start, matrix.end) == (np.int32, 10, 50)
    assert_same(np.asarray(matrix), VALUES[10:50])
    assert_same(np.array(matrix, np.float32), VALUES[10:50].astype(np.float32))
    assert_same(np.stack(list(matrix)), VALUES[10:50])


def test_shape_and_dtype_describe_the_normalizers_output(path):
    matrix = HDF5Matrix(path, "x", 2, 9, halves)
    assert (matrix.shape, matrix.dtype, matrix.ndim, matrix.size) == ((7, 10), np.float64, 2, 70)
    assert_same(np.stack(list(matrix)), halves(VALUES[2:9]))
    assert HDF5Matrix(path, "x", 2, 2, halves)[:].shape == (0, 10)
    with pytest.raises(ValueError, match="keep the number of rows"):
        HDF5Matrix(path, "x", normalizer=lambda rows: rows[0])


@pytest.mark.parametrize("name", ["records", "fixed", "words"])
def test_other_types_read_as_in_h5py(path, name):
    with h5py.File(path) as file:
        expected = file[name][1:]
    matrix = HDF5Matrix(path, name, 1)
    assert matrix.dtype == expected.dtype
    np.testing.assert_array_equal(matrix[[1, 0, 1]], expected[[1, 0, 1]])
    assert matrix[-1] == expected[-1]


@pytest.mark.parametrize(("start", "end"), [(0, 301), (-1, 5), (6, 5), (301, None), (0, -1)])
def test_bounds_outside_the_data_are_refused(path, start, end):
    with pytest.raises(ValueError, match=r"m\.h5: x: expected 0 <= start <= end <= 300"):
        HDF5Matrix(path, "x", start, end)


def test_errors_name_what_is_missing(path):
    with pytest.raises(FileNotFoundError):
        HDF5Matrix(path.with_name("none.h5"), "x")
    with pytest.raises(KeyError, match="g/plain"):
        HDF5Matrix(path, "g/plane")
    with pytest.raises(KeyError, match="g/plain"):
        HDF5Matrix(path, "g")
    with pytest.raises(bm.FormatError, match="scalar"):
        HDF5Matrix(path, "scalar")


def descriptors_of(path):
    return sum(os.path.realpath(link) == str(path) for link in Path("/proc/self/fd").iterdir())


def test_views_share_one_handle_that_closes_with_the_last(path):
    (link := path.with_name("link.h5")).symlink_to(path)
    views = [HDF5Matrix(path, "x"), HDF5Matrix(path, "flat", 5), HDF5Matrix(link, "x", 9)]
    assert descriptors_of(path) == 1
    del views[:2]
    assert_same(views[0][0], VALUES[9])
    del views
    gc.collect()
    assert descriptors_of(path) == 0


def test_a_replaced_file_is_opened_anew_and_old_views_say_so(path):
    old = HDF5Matrix(path, "flat")
    with H5Dict(path, "w") as file:
        file["flat"] = np.array([7, 8])
    assert HDF5Matrix(path, "flat")[:].tolist() == [7, 8]
    with pytest.raises(bm.FormatError, match="replaced"):
        old[0]


def test_it_reads_a_file_that_h5py_holds(path):
    with h5py.File(path) as file:
        assert_same(HDF5Matrix(path, "x")[[4, 2]], file["x"][:][[4, 2]])


def test_it_pickles_into_another_process_and_folder(path, monkeypatch):
    monkeypatch.chdir(path.parent)
    matrix = HDF5Matrix(path.name, "flat", 2, 6, np.negative)
    matrix[0]
    code = "import pickle, sys; print(pickle.load(sys.stdin.buffer)[:].tolist())"
    printed = subprocess.check_output(
        [sys.executable, "-c", code], input=pickle.dumps(matrix), cwd="/"
    )
    assert printed.strip() == b"[-40, -60, -80, -100]"


def test_a_loader_takes_it_with_its_normalizer(path):
    plain = bm.Loader(HDF5Matrix(path, "g/plain", 10, 90), 16, shuffle=True)
    assert_epoch_equals(plain, {"g/plain": VALUES[10:90]})
    loader = bm.Loader(HDF5Matrix(path, "x", 10, 90, halves), 16, shuffle=True)
    assert_epoch_equals(pickle.loads(pickle.dumps(loader)), {"x": halves(VALUES[10:90])})


@pytest.mark.parametrize("to", ["torch", "jax"])
def test_the_normalizer_gets_numpy_rows_before_any_other_callable(path, to):
    pytest.importorskip(to)
    matrix = HDF5Matrix(path, "x", 0, 4, lambda rows: rows.astype(np.float32)[:, ::-1])
    (values,) = bm.Loader(matrix, 4, to=to, transforms=[lambda batch: batch["x"]])
    assert type(values).__module__.startswith(to)
    assert_same(np.asarray(values), VALUES[:4, ::-1].astype(np.float32))


def test_data_is_the_whole_stored_dataset(path, monkeypatch):
    matrix = HDF5Matrix(path, "x", 10, 20, halves)
    assert isinstance(matrix.data, h5py.Dataset) and matrix.data.chunks == (7, 2, 3)
    assert_same(matrix.data[:], VALUES)
    monkeypatch.setitem(sys.modules, "h5py", None)
    assert_same(HDF5Matrix(path, "x", 10, 20, halves).data[:], VALUES)


def test_refs_has_the_files_of_living_views(path):
    assert path not in HDF5Matrix.refs
    one, other = HDF5Matrix(str(path), "x"), HDF5Matrix(path, "flat")
    assert str(path) in list(one.refs) and path in other.refs
    assert one.data.file == other.data.file == HDF5Matrix.refs[path]
    HDF5Matrix.refs[str(path)].close()
    assert_same(one[3], VALUES[3])
    assert "flat" in HDF5Matrix.refs[path]
    del one, other
    assert path not in HDF5Matrix.refs
    h5py.File(path, "w").close()


def test_data_never_comes_from_a_file_that_took_the_views_place(path):
    old = HDF5Matrix(path, "flat")
    with H5Dict(path, "w") as file:
        file["flat"] = np.arange(2)
    assert HDF5Matrix(path, "flat").data[:].tolist() == [0, 1]
    with pytest.raises(bm.Error, match="has changed"):
        old.data  # noqa: B018


def test_slices_are_clipped_to_the_view_as_numpy_clips_them(path):
    matrix = HDF5Matrix(path, "flat", 10, 20)
    assert_same(matrix[8:50], VALUES[18:20, 0, 0])
    assert matrix[50:60].shape == (0,)
