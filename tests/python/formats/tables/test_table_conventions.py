"""What netCDF-4, pandas and ALOHA keep in HDF5 besides fields."""

import h5py
import numpy as np
import pytest

import batchmill as bm

STAND_IN = "This is a netCDF dimension but not a netCDF variable.         3"


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("width", [3, 4])
def test_a_netcdf_dimension_with_no_variable_is_no_field(tmp_path, width):
    with h5py.File(path := tmp_path / "a.nc", "w") as file:
        file["height"], file["time"] = np.ones((4, width)), np.arange(4)
        file["time"].make_scale("time")
        file.create_dataset("x", (width,), ">f4").make_scale(STAND_IN)
        file["height"].attrs["NAME"] = 5
    assert list(bm.open(path).schema) == ["height", "time"]


def test_a_real_netcdf_file_has_only_its_variables(corpus):
    with h5py.File(path := corpus / "hdf5/pyfive__h5netcdf_test.hdf5") as file:
        names = {name: node.attrs.get("NAME", b"") for name, node in file.items()}
    stand_ins = {name for name, text in names.items() if text.startswith(b"This is a netCDF")}
    assert stand_ins
    with pytest.raises(bm.FormatError, match="differ in length") as error:
        bm.open(path)
    assert not any(f'"{name}"' in str(error.value) for name in stand_ins)


@pytest.mark.parametrize("rows", [2, 5])
def test_a_pandas_store_is_named(tmp_path, rows):
    with h5py.File(path := tmp_path / "a.h5", "w") as file:
        frame = file.create_group("runs/df")
        frame.attrs["pandas_type"] = np.bytes_("frame")
        frame["axis0"] = frame["block0_items"] = np.array(["a", "b"], "S1")
        frame["axis1"], frame["block0_values"] = np.arange(rows), np.ones((rows, 2))
    for options in ({}, {"group": "runs/df"}):
        with pytest.raises(bm.FormatError, match=r'pandas HDFStore.*read_hdf\(path, "/runs/df"\)'):
            bm.open(path, **options)
    assert len(bm.open(path, "runs/df/block0_values")) == rows


def write_episode(path, steps, width, joints=14, start=b"\xff\xd8\xff\xe0"):
    frames = np.zeros((steps, width), "u1")
    frames[:, :4] = list(start)
    with h5py.File(path, "w") as file:
        file["action"] = file["observations/qpos"] = np.zeros((steps, joints))
        file["observations/images/high"] = file["observations/images/wrist"] = frames
        file["compress_len"] = np.full((2, steps), width, "f4")


def test_healthy_aloha_episodes_pass_the_check(tmp_path):
    for number, (steps, width) in enumerate([(5, 40), (7, 52), (5, 47)]):
        write_episode(tmp_path / f"episode_{number}.hdf5", steps, width)
    report = bm.check(tmp_path)
    assert report.problems == []
    assert any("padded" in note.message for note in report.notes)


@pytest.mark.parametrize(
    "odd, fields",
    [
        ({"joints": 16}, {"action", "observations/qpos"}),
        ({"start": b"raw!"}, {"observations/images/high", "observations/images/wrist"}),
    ],
)
def test_other_row_shapes_among_episodes_are_still_reported(tmp_path, odd, fields):
    write_episode(tmp_path / "episode_0.hdf5", 5, 40)
    write_episode(tmp_path / "episode_1.hdf5", 7, 52, **odd)
    problems = bm.check(tmp_path).problems
    assert {problem.field for problem in problems} == fields
    assert all("open as a ragged field" in problem.message for problem in problems)
    assert bm.check(tmp_path, sorted(fields)).ok


def test_healthy_real_files_pass_the_check(corpus):
    faults = {
        "jhdf__test_file.hdf5": "does not exist",
        "jhdf__test_byteshuffle_compressed_datasets_latest.hdf5": "write flag",
    }
    paths = [*corpus.glob("hdf5/*"), *corpus.glob("images/*.slp"), *corpus.glob("arrays/*.nc")]
    assert len(paths) > 40
    for path in paths:
        # A filter that is not built in does stop a run.
        allowed = faults.get(path.name, "HDF5_PLUGIN_PATH")
        assert [one for one in bm.check(path).problems if allowed not in one.message] == []
