"""Indexing, windows, zip and rename."""

import pickle

import h5py
import numpy as np
import pytest
from episode_support import window_rows
from support import assert_epoch_equals, assert_same, numbered

import batchmill as bm

KEYS = [
    *(0, -1, 299, 300, -301, 2**70, np.uint8(255), np.int64(-2), np.array(7), np.uint64(2**63)),
    *([3, 1, 1], [], [-1], [300], [2**70], np.array([255], "u1"), np.array([5]), range(2, 9, 3)),
    *(slice(2, 9, 2), slice(None, None, -7), slice(400, 500), slice(0, 1, 0), slice(0.5, 2)),
    *(np.arange(300) % 7 == 0, [True, False], np.zeros(0, bool), np.zeros(0), [1.0], 1.0),
    *(..., (), (3,), (..., 3), ([1, 2], ...), (..., ...), (1, 2), ["a"], [1, None]),
]


@pytest.mark.parametrize("key", KEYS, ids=lambda key: repr(key)[:30])
def test_indexing_gives_numpys_answer_or_numpys_error(key):
    try:
        expected = np.arange(300)[key]
    except (IndexError, OverflowError):
        with pytest.raises(IndexError):
            numbered(300)[key]
    except (TypeError, ValueError) as error:
        with pytest.raises(type(error)):
            numbered(300)[key]
    else:
        batch = numbered(300)[key]
        assert_same(batch["n"], expected)
        assert_same(batch.rows, expected)


@pytest.mark.parametrize("key", [None, True, np.True_, [[1, 2]]], ids=repr)
def test_an_index_that_would_add_an_axis_is_refused(key):
    with pytest.raises(IndexError):
        numbered(3)[key]


LENGTHS = [5, 1, 40, 2, 17]


@pytest.fixture
def episodes(tmp_path):
    """The path, and each field of all episodes together."""
    rows = sum(LENGTHS)
    fields = {
        "obs/image": np.arange(rows * 6, dtype="i2").reshape(rows, 2, 3),
        "actions": np.arange(rows) / 2,
        "task": np.array([f"task {row}" * (row % 3) for row in range(rows)], object),
    }
    with h5py.File(tmp_path / "a.h5", "w") as file:
        for name, values in fields.items():
            for number, part in enumerate(np.split(values, np.cumsum(LENGTHS)[:-1])):
                file.create_dataset(f"demo_{number}/{name}", data=part, compression="gzip")
    return tmp_path / "a.h5", fields


@pytest.mark.parametrize("offsets", [[0], [-1, 0], range(8), [3, -50, 3, 0], [2**62]], ids=str)
def test_windows_stay_inside_their_episode(episodes, offsets):
    path, fields = episodes
    ds = bm.open(path, group="demo_*").windows({"obs": offsets, "task": offsets})
    ds = pickle.loads(pickle.dumps(ds))
    rows, real = window_rows(LENGTHS, offsets)
    expected = {"obs/image": fields["obs/image"][rows], "actions": fields["actions"]}
    assert_epoch_equals(bm.Loader(ds, 7, shuffle=True), {**expected, "obs_mask": real})
    assert ds[::-1]["task"] == fields["task"][rows][::-1].tolist()
    assert_same(ds.take([6, 5])[:]["task_mask"], real[[6, 5]])


def test_windows_respect_the_edges_of_concat_zip_and_slices():
    whole = bm.from_arrays({"m": np.arange(7)})
    ds = bm.zip([whole, bm.concat([numbered(4), numbered(3)])]).rename({"m": "row"})
    assert_same(ds.windows({"row": [-1, 1]})[:]["row"], window_rows([4, 3], [-1, 1])[0])
    cut = ds.take(slice(2, 6)).windows({"row": [-1, 1]})
    assert_same(cut[:]["row"], 2 + window_rows([2, 2], [-1, 1])[0])


def test_a_window_of_ragged_bytes_is_a_list_of_bytes():
    frames = [bytes(range(size)) for size in (3, 0, 200, 1)]
    ds = bm.from_arrays({"jpeg": [np.frombuffer(frame, "u1") for frame in frames]})
    windows = ds.windows({"jpeg": [-1, 0]})
    expected = [[frames[max(row - 1, 0)], frames[row]] for row in range(4)]
    assert windows[:]["jpeg"] == expected
    for batch in bm.Loader(windows, 3, shuffle=True):
        assert batch["jpeg"] == [expected[row] for row in batch.rows]


def test_overlapping_windows_decode_a_chunk_about_once(tmp_path):
    values = np.arange(4000 * 128, dtype="i4").reshape(4000, 128)
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("x", data=values, chunks=(20, 128), compression="gzip")
    ds = bm.open(tmp_path / "a.h5").windows({"x": range(8)})
    loader = bm.Loader(ds, 32, shuffle=True, memory="16MiB")
    assert_epoch_equals(loader, {"x": values[window_rows([4000], range(8))[0]]})
    assert loader.stats()["bytes_decoded"] < 1.6 * values.nbytes


@pytest.mark.parametrize(
    ("offsets", "error", "message"),
    [
        ({"x": []}, ValueError, "at least one offset"),
        ({"x": 2}, TypeError, "list of offsets"),
        ({"x": [0.5]}, TypeError, "integer"),
        ({"xx": [0]}, KeyError, "no field 'xx'"),
        ({"y": [0]}, ValueError, "y_mask"),
        ({"ids": [0]}, TypeError, "'ids' to be dense or strings"),
        ({"x": [0], "/x": [1]}, ValueError, "twice"),
    ],
)
def test_bad_windows_are_refused(offsets, error, message):
    ds = bm.from_arrays({"x": [1], "y": [1], "y_mask": [1], "ids": [[1, 2]]})
    with pytest.raises(error, match=message):
        ds.windows(offsets)


def test_zip_joins_fields_of_equal_length_and_distinct_names():
    y = bm.from_arrays({"n": [5, 6, 7]})
    both = pickle.loads(pickle.dumps(bm.zip([numbered(3), y.rename({"n": "y"})])))
    assert dict(both[1]) == {"n": 1, "y": 6}
    with pytest.raises(ValueError, match=r"'n'.*rename"):
        bm.zip([numbered(3), y])
    with pytest.raises(ValueError, match=r"4 rows, but .* has 3"):
        bm.zip([numbered(4), y])


def test_rename_moves_fields_and_groups():
    ds = bm.from_arrays({"a": [1], "b": [2], "g/x": [3], "g/y": [4]})
    assert dict(ds.rename({"a": "b", "b": "a", "g": "h/i"})[0]) == {
        "b": 1,
        "a": 2,
        "h/i/x": 3,
        "h/i/y": 4,
    }
    assert list(ds.rename({"g": ""}).schema) == ["a", "b", "x", "y"]
    for names in ({"a": "b"}, {"a": ""}, {"g": "h", "g/x": "z"}):
        with pytest.raises(ValueError, match="name"):
            ds.rename(names)
    with pytest.raises(KeyError, match="g/x"):
        ds.rename({"g/z": "z"})
