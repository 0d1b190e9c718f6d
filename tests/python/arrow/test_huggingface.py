"""`to_huggingface`, against Hugging Face's own HDF5 loader."""

import pickle

import datasets
import h5py
import numpy as np
import pyarrow as pa
import pytest
import scipy.sparse
from datasets import Array2D, ClassLabel, Features, List, Value
from support import assert_same, numbered

import batchmill as bm

ROWS = 5


def counting(*shape, dtype="i2"):
    return (np.arange(ROWS * np.prod(shape, dtype=int)) % 7).reshape(ROWS, *shape).astype(dtype)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    path = tmp_path_factory.mktemp("huggingface") / "a.h5"
    with h5py.File(path, "w") as file:
        for dtype in ("?", "i1", "i8", "u2", "u8", "f2", "f4", "f8", "S2"):
            for rank in range(3):
                file[f"{np.dtype(dtype).name}_{rank}"] = counting(*(2, 3)[:rank], dtype=dtype)
        for rank in (3, 4, 5):
            file[f"rank_{rank}"] = counting(*(2, 1, 3, 1, 2)[:rank])
        for rank in range(3):
            file[f"complex_{rank}"] = counting(*(2, 3)[:rank]) * (1 - 2j)
        file.update(hollow=counting(0), hollow_2=counting(3, 0), text=["", "é", "a", "b", "cd"])
        file.update({"group/a": counting(), "group/deep/b": counting(2, 2)})
        file.create_dataset("enum", data=counting() % 2, dtype=h5py.enum_dtype({"a": 0, "b": 1}))
        ids = np.array([np.arange(row, dtype="i4") for row in range(ROWS)], object)
        file.create_dataset("ids", data=ids, dtype=h5py.vlen_dtype("i4"))
        inner = [("x", "f4"), ("z", "c8")]
        events = np.zeros(ROWS, np.dtype([("n", "u1"), ("at", inner)], align=True))
        events["n"], events["at"]["x"], events["at"]["z"] = counting(), 0.5, 1j * counting()
        file["events"] = events
    return path


@pytest.mark.parametrize("streaming", [False, True])
def test_features_and_rows_equal_those_of_load_dataset(path, streaming):
    theirs = datasets.load_dataset(
        "hdf5", data_files=str(path), split="train", cache_dir=str(path.parent)
    )
    ours = bm.open(path).to_huggingface(streaming=streaming)
    assert isinstance(ours, datasets.IterableDataset if streaming else datasets.Dataset)
    assert list(ours.features.items()) == list(theirs.features.items())
    assert list(ours) == list(theirs)


def test_types_that_their_loader_lacks():
    kinds = pa.DictionaryArray.from_arrays(pa.array([1, None], "int8"), ["cat", "dog"])
    arrays = {"deep": np.ones((2, 1, 1, 1, 1, 1, 2), "u1"), "X": scipy.sparse.eye_array(2)}
    ds = bm.zip([bm.from_arrow(pa.table({"kind": kinds})), bm.from_arrays(arrays)])
    found = ds.to_huggingface()
    assert found.features["kind"] == ClassLabel(names=["cat", "dog"])
    assert found.features["X"] == {
        "indices": List(Value("int32")),
        "values": List(Value("float64")),
    }
    assert found[1] == {
        "kind": -1,
        "deep": arrays["deep"][1].tolist(),
        "X": {"indices": [1], "values": [1]},
    }
    assert ds.windows({"kind": [0, 1]}).to_huggingface()[0]["kind"] == [1, -1]
    assert ds.take([]).to_huggingface().features == found.features
    for feature, first in [(Value("string"), "dog"), (ClassLabel(names=["dog", "cat"]), 0)]:
        assert ds.to_huggingface(Features(kind=feature))[0] == {"kind": first}


@pytest.mark.parametrize("streaming", [False, True])
def test_given_features_select_and_cast(path, streaming):
    features = Features(
        ids=List(Value("float32")),
        group={"deep": {"b": Array2D((2, 2), "float64")}},
        complex_0={"imag": Value("float32")},
        enum=ClassLabel(names=["no", "yes"]),
        bytes16_0=Value("string"),
    )
    found = bm.open(path).to_huggingface(features, streaming)
    assert found.features == features
    assert list(found)[1] == {
        "ids": [0.0],
        "group": {"deep": {"b": [[4, 5], [6, 0]]}},
        "complex_0": {"imag": -2},
        "enum": 1,
        "bytes16_0": "1",
    }


def test_features_that_do_not_suit_are_refused(path):
    with pytest.raises(KeyError, match="no field 'group/z'"):
        bm.open(path).to_huggingface(Features(group={"z": Value("int8")}))
    with pytest.raises(ValueError, match=r"shape \(2, 3\)"):
        bm.open(path).to_huggingface(Features(int8_2=Array2D((3, 2), "int8")))


def test_a_stream_has_shards_and_can_be_shuffled_and_pickled():
    stream = numbered(3500).to_huggingface(streaming=True)
    assert stream.num_shards == 3
    rows = [row["n"] for row in pickle.loads(pickle.dumps(stream)).shuffle(0, buffer_size=9)]
    assert rows != sorted(rows) == list(range(3500))


def test_from_arrow_takes_their_datasets(path):
    theirs = bm.open(path, ["rank_3", "ids"]).to_huggingface().select([3, 1])
    batch = bm.from_arrow(theirs)[:]
    assert_same(batch["rank_3"], counting(2, 1, 3)[[3, 1]])
    assert [row.tolist() for row in batch["ids"]] == [[0, 1, 2], [0]]


def test_a_shuffled_dataset_is_one_view_of_its_buffers():
    values = np.arange(3000)
    theirs = datasets.Dataset(pa.table({"n": values}), fingerprint="0").shuffle(seed=0)
    for part in (theirs, theirs.train_test_split(0.3, seed=0)["test"], theirs.select([])):
        assert bm.from_arrow(part)[:]["n"].tolist() == list(part["n"])
    ds = bm.from_arrow(theirs)
    # An order and a state depend on the rows, and not on where they lie.
    view, plain = (
        bm.Loader(one, 100, shuffle=bm.BlockShuffle(50, 200))
        for one in (ds, bm.from_arrays({"n": np.array(list(theirs["n"]))}))
    )
    view.load_state_dict(plain.state_dict())
    assert [batch["n"].tolist() for batch in view] == [batch["n"].tolist() for batch in plain]
    values += 1
    assert ds[:]["n"].min() == 1
    with pytest.raises(TypeError, match="choose one of its splits"):
        bm.from_arrow(theirs.train_test_split(0.3))


def test_nulls_in_rows_that_were_filtered_out_cost_no_field():
    parts = [{"n": [1, None, 3], "ids": [[1], None, []]}, {"n": [4, 5], "ids": [[4], [5, 5]]}]
    theirs = datasets.concatenate_datasets([datasets.Dataset.from_dict(part) for part in parts])
    batch = bm.from_arrow(theirs.select([4, 2, 0, 2]))[:]
    assert batch["n"].tolist() == [5, 3, 1, 3]
    assert [row.tolist() for row in batch["ids"]] == [[5, 5], [], [1], []]


def test_class_labels_keep_their_names_and_their_values():
    label = ClassLabel(names=["neg", "pos"])
    rows = {
        "y": [1, -1, None],
        "meta": [{"y": 0}] * 3,
        "tags": [[1], [], [0, 1]],
        "odd": [0, -100, 1],
    }
    features = Features(y=label, meta={"y": label}, tags=List(label), odd=label)
    theirs = datasets.Dataset.from_dict(rows).cast(features)
    ours = bm.from_arrow(theirs)
    for ds in (ours, pickle.loads(pickle.dumps(ours)), bm.from_arrow(theirs.data.table)):
        assert ds.schema["y"].categories == ds.schema["meta/y"].categories == label.names
        assert ds.schema["tags"].enum == ds.schema["odd"].enum == {"neg": 0, "pos": 1}
        assert (ds[:]["y"].tolist(), ds[:]["odd"].tolist()) == ([1, -1, -1], rows["odd"])
        unnamed = bm.from_arrays({"meta/y": np.zeros(3, np.int64)})
        bm.Loader(ds.select("meta"), 1).load_state_dict(bm.Loader(unnamed, 1).state_dict())
    assert ours.select("y").to_huggingface().features["y"] == label


def labelled(values, feature):
    return bm.from_arrow(datasets.Dataset.from_dict({"y": values}, Features(y=feature)))


@pytest.mark.parametrize("plain", [np.int64([7, 0]), np.uint8([7, 0]), np.float32([0.5, 1])])
def test_class_names_yield_to_plain_numbers_in_a_concat(plain):
    named = labelled([1, -1, 0], ClassLabel(names=["neg", "pos"]))
    other = bm.from_arrays({"y": plain})
    for parts, values in [
        ([named, other], [[1, -1, 0], plain]),
        ([other, named], [plain, [1, -1, 0]]),
    ]:
        ds = bm.concat(parts)
        assert ds.schema["y"].categories is None
        assert ds[:]["y"].dtype == np.concatenate(values).dtype
        assert ds[:]["y"].tolist() == np.concatenate(values).tolist()


def test_lists_of_class_labels_concatenate_with_any_integers():
    tags = labelled([[0, 1], [1]], List(ClassLabel(names=["O", "B"])))
    assert bm.concat([tags, tags]).schema["y"].enum == {"O": 0, "B": 1}
    for feature in (Value("int64"), ClassLabel(names=["x", "y", "z"])):
        ds = bm.concat([tags, labelled([[2]], List(feature))])
        assert ds.schema["y"].enum is None
        assert [row.tolist() for row in ds[:]["y"]] == [[0, 1], [1], [2]]


def test_class_labels_are_still_numbers_to_a_transform():
    named = labelled([1, 0], ClassLabel(names=["neg", "pos"]))
    (batch,) = bm.Loader(named, 2, transforms=[bm.Log1p("y")])
    np.testing.assert_allclose(batch["y"], np.log1p([1, 0]), rtol=1e-6)


def test_fixed_length_strings_cast_to_class_labels(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["s"] = np.array([b"b", b"a"])
    features = Features({"s": ClassLabel(names=["a", "b"])})
    assert list(bm.open(tmp_path / "a.h5").to_huggingface(features)["s"]) == [1, 0]
