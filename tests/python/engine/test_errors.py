"""Bad files and bad arguments give a clear error, at the right time and with nothing on stderr."""

import os
import re

import h5py
import numpy as np
import pytest
import scipy.sparse
from support import epoch_rows, flat, numbered, write_h5, write_h5ad

import batchmill as bm

VALUES = np.random.default_rng(0).integers(0, 99, (400, 50))


@pytest.fixture(autouse=True)
def silent(capfd):
    yield
    assert capfd.readouterr().err == ""


@pytest.fixture
def path(tmp_path):
    return write_h5(tmp_path / "a.h5", 10, pixels=VALUES)


def flip_byte(path, row, back=20):
    with h5py.File(path) as file:
        chunk = file["pixels"].id.get_chunk_info_by_coord((row, 0))
    data = bytearray(path.read_bytes())
    data[chunk.byte_offset + chunk.size - back] ^= 0x55
    path.write_bytes(data)


def test_a_missing_file(tmp_path):
    for name in ("nothing.h5", "*.h5", ""):
        with pytest.raises(FileNotFoundError, match=re.escape(str(tmp_path / name))):
            bm.open(tmp_path / name)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda data: b"", "empty"),
        (lambda data: b"a,b\n1,2\n", "not HDF5"),
        (lambda data: data[: len(data) // 2], "truncated"),
        (lambda data: data[:40], "truncated|cannot open it as HDF5"),
    ],
)
def test_a_file_that_is_not_whole_hdf5(path, change, cause):
    path.write_bytes(change(path.read_bytes()))
    with pytest.raises(bm.FormatError, match=rf"a\.h5: .*({cause})"):
        bm.open(path)


def test_an_unknown_field_suggests_the_nearest(path):
    calls = [
        lambda: bm.open(path, ["pixel"]),
        lambda: bm.open(path).select("pixel"),
        lambda: bm.open(path).schema["pixel"],
        lambda: bm.Loader(bm.open(path), 1, transforms=[bm.Cast("pixel", "f4")]),
    ]
    for call in calls:
        with pytest.raises(KeyError, match=r"[Dd]id you mean .{1,2}pixels"):
            call()


@pytest.mark.parametrize("shuffle", [False, True, bm.BlockShuffle(10, 100)], ids=str)
@pytest.mark.parametrize("cache", [True, False])
def test_a_corrupt_chunk_fails_the_first_batch_that_needs_it(path, shuffle, cache):
    def loader():
        return bm.Loader(bm.open(path), 4, shuffle=shuffle, cache=cache, threads=3)

    planned = epoch_rows(loader())
    first_bad = next(i for i, rows in enumerate(planned) if any(250 <= r < 260 for r in rows))
    flip_byte(path, 250)
    batches = iter(loader())
    for rows in planned[:first_bad]:
        assert np.array_equal(next(batches)["pixels"], VALUES[rows])
    for _ in range(2):
        with pytest.raises(bm.FormatError, match=r"a\.h5: pixels: the chunk of rows 250 to 259"):
            next(batches)


@pytest.mark.parametrize("storage", [{"compression": "gzip"}, {"fletcher32": True}], ids=str)
def test_stored_checksums_are_verified(tmp_path, storage):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("pixels", data=VALUES, chunks=(10, 50), **storage)
    flip_byte(tmp_path / "a.h5", 0, back=1)
    with pytest.raises(bm.FormatError, match="rows 0 to 9"):
        bm.open(tmp_path / "a.h5")[3]


@pytest.mark.parametrize(
    ("name", "place", "value", "message"),
    [
        ("indices", 31, 6, "X/indices holds the index 6 in row 5, but there are only 6 columns"),
        ("indices", 31, -1, "X/indices holds the index -1 in row 5"),
        ("indices", 31, 65536, "X/indices holds the index 65536 in row 5"),
        ("indptr", 4, 2, r"X/indptr decreases at row 3 \(18, then 2\)"),
        ("indptr", slice(4, 6), [2147481003, -2147480112], "at row 4 .*32-bit offsets"),
        ("indptr", 10, 61, "X/indptr reaches 61 at row 9, but only 60 values"),
    ],
)
def test_bad_sparse_structure_names_the_file_and_row(tmp_path, name, place, value, message):
    path = write_h5ad(tmp_path / "a.h5ad", scipy.sparse.csr_matrix(np.ones((10, 6), "f4")))
    with h5py.File(path, "a") as file:
        file["X"][name][place] = value
    with pytest.raises(bm.FormatError, match=rf"a\.h5ad: .*{message}"):
        list(bm.Loader(bm.open(path), 4, shuffle=True))


def test_a_bad_category_code_names_the_file_and_row(tmp_path):
    path = write_h5ad(tmp_path / "a.h5ad", np.ones((4, 2), "f4"), list("abab"))
    with h5py.File(path, "a") as file:
        file["obs/label/codes"][2] = 2
    with pytest.raises(bm.FormatError, match=r"a\.h5ad: obs/label.* code 2 in row 2"):
        bm.open(path)[:]


@pytest.mark.parametrize("shuffle", [False, True])
def test_a_budget_too_small_says_what_would_do(path, shuffle):
    with pytest.raises(ValueError, match="too small") as refusal:
        list(bm.Loader(bm.open(path), 100, shuffle=shuffle, memory="16KiB"))
    enough = re.search(r'memory="(\w+)"', str(refusal.value))[1]
    batches = epoch_rows(bm.Loader(bm.open(path), 100, shuffle=shuffle, memory=enough))
    assert sorted(flat(batches)) == list(range(400))


def test_a_row_list_too_large_for_the_budget_fails_in_its_turn(path):
    batches = iter(bm.Loader(bm.open(path), batching=[[1], range(400)], memory="64KiB"))
    assert next(batches).rows.tolist() == [1]
    with pytest.raises(ValueError, match="too small"):
        next(batches)


@pytest.mark.parametrize("cache", [True, False])
@pytest.mark.parametrize("change", ["truncate", "replace", "overwrite"])
def test_a_file_that_changes_during_an_epoch_is_an_error(tmp_path, change, cache):
    path = write_h5(tmp_path / "a.h5", x=np.zeros((20_000, 8)))
    other = write_h5(tmp_path / "b.h5", x=np.ones((20_000, 8)))
    batches = iter(bm.Loader(bm.open(path), 8, memory="4MiB", cache=cache, threads=1))
    next(batches)
    if change == "truncate":
        os.truncate(path, 5000)
    elif change == "replace":
        other.replace(path)
    else:
        with open(path, "r+b") as file:
            file.write(other.read_bytes())
    with pytest.raises(bm.FormatError, match=r"a\.h5: the file .*(truncated|replaced)"):
        for batch in batches:
            assert not batch["x"].any()


def test_input_files_are_never_written_to(path):
    before = path.read_bytes(), path.stat().st_mtime_ns
    list(bm.Loader(bm.open(path), 16, shuffle=True))
    assert (path.read_bytes(), path.stat().st_mtime_ns) == before
    assert os.listdir(path.parent) == ["a.h5"]


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"batch_size": None}, ValueError, "batch_size or batching"),
        ({"batch_size": 0}, ValueError, "batch_size"),
        ({"batch_size": 2.5}, TypeError, "batch_size"),
        ({"shuffle": "yes"}, ValueError, "shuffle"),
        ({"shuffle": bm.BlockShuffle(8, 4)}, ValueError, "cannot hold a block"),
        ({"sparse": "coo"}, ValueError, "sparse"),
        ({"to": "tensorflow"}, ValueError, "to"),
        ({"memory": "lots"}, ValueError, "512MiB"),
        ({"memory": "-1GiB"}, ValueError, "512MiB"),
        ({"threads": 0}, ValueError, "threads"),
        ({"rank": 2, "world_size": 2}, ValueError, "rank"),
        ({"rank": 0}, ValueError, "world_size"),
        ({"row_field": "n"}, ValueError, "already"),
        ({"epoch_rows": 5}, ValueError, "weights or balance"),
        ({"transforms": [print, bm.Cast("n", "f4")]}, ValueError, "before Python callables"),
        ({"transforms": ["log"]}, TypeError, "transform"),
    ],
)
def test_a_bad_argument_is_refused_at_once(arguments, error, message):
    with pytest.raises(error, match=message):
        bm.Loader(numbered(10), **{"batch_size": 2, **arguments})


def test_a_state_notices_equal_files_that_traded_places(tmp_path):
    paths = [write_h5(tmp_path / f"{i}.h5", x=np.full(5, i)) for i in range(8)]
    state = bm.Loader(bm.open(paths), 4).state_dict()
    paths[1], paths[6] = paths[6], paths[1]
    with pytest.raises(ValueError, match="values of the data"):
        bm.Loader(bm.open(paths), 4).load_state_dict(state)


def test_text_and_numeric_categories_do_not_mix(tmp_path):
    labels = {"a.h5ad": ["0", "1"], "b.h5ad": [0, 1]}
    paths = [write_h5ad(tmp_path / name, np.ones((2, 2)), own) for name, own in labels.items()]
    with pytest.raises(ValueError, match=r"b\.h5ad: obs/label.*numbers.*text"):
        bm.open(paths, "obs/label")


def test_stop_iteration_in_a_transform_does_not_pass_for_the_end():
    one = iter([1])
    loader = bm.Loader(bm.from_arrays({"x": np.arange(4)}), 1, transforms=[lambda _: next(one)])
    with pytest.raises(RuntimeError, match="a transform raised StopIteration"):
        list(loader)


def test_masked_entries_are_not_served_as_data():
    with pytest.raises(TypeError, match=r"x: .*filled"):
        bm.from_arrays({"x": np.ma.array([1, 2], mask=[False, True])})
    assert bm.from_arrays({"x": np.ma.array([1, 2])})[:]["x"].tolist() == [1, 2]
