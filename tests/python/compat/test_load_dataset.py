"""`compat.load_dataset`, against Hugging Face's own."""

import os
import pickle
import warnings

import datasets
import h5py
import numpy as np
import pytest
from datasets import Array2D, Features, List, Value
from datasets.exceptions import DatasetGenerationError
from support import write_h5

from batchmill.compat import load_dataset

pytestmark = pytest.mark.usefixtures("warnings_are_errors")


@pytest.fixture
def theirs(tmp_path, monkeypatch):
    (tmp_path / "data").mkdir()
    monkeypatch.chdir(tmp_path / "data")
    return lambda **options: datasets.load_dataset("hdf5", cache_dir=tmp_path / "cache", **options)


def described(found):
    if isinstance(found, dict):
        return type(found), {name: described(part) for name, part in found.items()}
    if isinstance(found, list):
        return [described(part) for part in found]
    return type(found), str(found.split), list(found.features.items()), list(found)


def assert_as_theirs(theirs, **options):
    assert described(load_dataset("hdf5", **options)) == described(theirs(**options))


@pytest.mark.parametrize("streaming", [False, True])
def test_every_kind_of_column_is_theirs(theirs, streaming):
    numbers = np.arange(4 * 24).reshape(4, 24) % 11
    with h5py.File("kinds.h5", "w") as file:
        for dtype in ("?", "i1", "i2", ">i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8", "S3"):
            file[f"of {np.dtype(dtype).name}"] = numbers[:, 1].astype(dtype.lstrip(">"))
        for shape in [(24,), (4, 6), (2, 3, 4), (2, 3, 2, 2), (2, 3, 2, 1, 2)]:
            file[f"grids/rank/{len(shape)}"] = numbers.reshape(4, *shape).astype("f4")
        file["wave"], file["waves"] = numbers[:, 0] * 1j, (numbers - 2j).astype("c8")
        file["word"], file["raw"] = ["a", "", "süß", "d"], [b"w", b"x", b"", b"z"]
        hits = np.array([np.arange(n, dtype="i2") for n in (2, 0, 5, 1)], object)
        file.create_dataset("hits", data=hits, dtype=h5py.vlen_dtype("i2"))
        track = np.zeros(4, [("id", "u4"), ("at", [("r", "f8"), ("z", "c8")]), ("m", "c8", (3, 2))])
        track["id"], track["at"]["z"] = numbers[:, 2], 3 - 1j
        track["m"] = numbers[:, :6].reshape(4, 3, 2) * (1 + 2j)
        file["track"] = track
        file["pair"] = np.array([(n, -n) for n in range(4)], [("real", "f4"), ("imag", "f4")])
        file.create_group("hollow")
    assert_as_theirs(theirs, data_files="kinds.h5", streaming=streaming)


def write_splits():
    write_h5("train-0.h5", n=np.arange(7, dtype="i4"))
    write_h5("train-1.h5", n=np.arange(7, 20, dtype="i2"), more=np.ones(13))
    write_h5("test.hdf5", n=np.arange(50, 53))


def test_files_and_splits_are_chosen_as_they_choose_them(theirs):
    write_splits()
    files = {"train": "train-*.h5", "test": ["test.hdf5"]}
    for split in [
        None,
        datasets.Split.TEST,
        "all",
        "train[5:9]",
        "test+train[-10%:]",
        ["train[:33%]", "test"],
        datasets.ReadInstruction("train", from_=6, to=8, unit="abs"),
    ]:
        assert_as_theirs(theirs, data_files=files, split=split)
    assert_as_theirs(theirs, data_files=files, split="train", streaming=True)
    assert_as_theirs(theirs, data_files=["test.hdf5", "train-0.h5"])
    os.chdir("..")
    assert_as_theirs(theirs, data_dir="data")
    assert_as_theirs(theirs, data_dir="data", data_files="test.hdf5")


def test_a_stream_has_a_shard_for_each_file_and_pickles(theirs, tmp_path):
    write_splits()
    stream = load_dataset("hdf5", data_files=tmp_path / "data/*.h5", split="train", streaming=True)
    os.chdir("..")
    assert stream.num_shards == 2
    rows = [row["n"] for row in pickle.loads(pickle.dumps(stream)).shuffle(0, buffer_size=5)]
    assert rows != sorted(rows) == list(range(20))


def test_batch_size_bounds_the_tables(theirs):
    write_splits()
    found = load_dataset("hdf5", data_files="train-0.h5", split="train", batch_size=3)
    assert [len(batch) for batch in found.data.to_batches()] == [3, 3, 1]


def test_features_select_and_cast_before_lengths_are_compared(theirs):
    arrays = {"a": np.arange(6), "b": np.arange(2), "g/odd": np.ones(9), "g/z": np.ones(6) * 2j}
    write_h5("a.h5", **arrays, grid=np.ones((6, 2, 2)), ids=np.ones((6, 2), "i1"))
    write_h5("b.h5", **arrays, grid=np.ones((6, 2, 2)), ids=np.ones((6, 3), "i1"))
    for load in (theirs, lambda **options: load_dataset("hdf5", **options)):
        with pytest.raises(DatasetGenerationError) as caught:
            load(data_files="a.h5")
        assert isinstance(caught.value.__cause__, ValueError)
        assert "'b' has length 2 but expected 6" in str(caught.value.__cause__)
    features = Features(
        grid=Array2D((2, 2), "int16"),
        g={"z": {"real": Value("float32"), "imag": Value("float32")}},
        a=Value("float32"),
        ids=List(Value("int64")),
    )
    assert_as_theirs(theirs, data_files="*.h5", features=features)
    assert_as_theirs(theirs, data_files="*.h5", features=Features(b=Value("int8")), streaming=True)


def test_each_dimension_of_size_zero_is_warned_of(theirs, caplog):
    write_h5("a.h5", a=np.zeros((2, 0)), b=np.zeros((2, 4, 0), "i1"), c=np.zeros((2, 1)))
    with pytest.warns(UserWarning, match="dimension with size 0") as caught:
        found = load_dataset("hdf5", data_files=["a.h5", "a.h5"])
    assert [str(one.message).split("'")[1] for one in caught] == ["a", "b"]
    assert caplog.messages == [str(one.message) for one in caught]
    assert described(found) == described(theirs(data_files=["a.h5", "a.h5"]))


def test_a_file_with_no_data_is_skipped_with_a_warning(theirs):
    write_h5("a.h5", n=np.arange(3))
    write_h5("b.h5")
    with pytest.warns(UserWarning, match=r"b\.h5 contains no data"):
        assert_as_theirs(theirs, data_files="*.h5")
        assert list(load_dataset("hdf5", data_files="b.h5", split="train", streaming=True)) == []


@pytest.mark.parametrize(
    ("options", "kind", "words"),
    [
        ({"data_files": "empty.h5"}, DatasetGenerationError, "corresponds to no data"),
        ({"features": Features(z=Value("int8"))}, ValueError, "corresponds to no data"),
        ({"features": Features(n=Value("int8"), z=Value("int8"))}, DatasetGenerationError, "'z'"),
        ({"features": Features(n=Value("int8"))}, DatasetGenerationError, "300"),
        ({"data_files": "text.h5"}, (DatasetGenerationError, OSError), r"text\.h5"),
        ({"data_files": "none.h5"}, FileNotFoundError, r"none\.h5"),
        ({"data_files": []}, ValueError, "At least one data file"),
        ({"split": "dev"}, ValueError, "dev"),
        ({"name": "a*b"}, datasets.builder.InvalidConfigName, "a.b"),
    ],
)
def test_it_fails_as_theirs_does(theirs, options, kind, words):
    write_h5("a.h5", n=np.array([1, 300]))
    write_h5("empty.h5")
    with open("text.h5", "w") as file:
        file.write("no HDF5 here")
    options = {"data_files": "a.h5", "split": "train", **options}
    with pytest.raises(kind):
        theirs(**options)
    warnings.filterwarnings("ignore", ".*contains no data")
    with pytest.raises(kind, match=words):
        load_dataset("hdf5", **options)


def test_only_hdf5_files_that_are_named_are_loaded():
    with pytest.raises(ValueError, match="found 'csv'"):
        load_dataset("csv", data_files="a.csv")
    with pytest.raises(ValueError, match="At least one data file"):
        load_dataset("hdf5")
