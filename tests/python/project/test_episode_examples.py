"""examples/train_forecast.py and examples/train_behaviour_cloning.py learn."""

import numpy as np
import pytest
import xarray as xr
from episode_support import write_aloha

pytestmark = pytest.mark.usefixtures("warnings_are_errors")


def test_the_forecast_learns_a_wind_from_packed_files_with_gaps(tmp_path, run_example):
    strip = np.random.default_rng(0).normal(280, 5, (10, 216))
    air = np.stack([strip[:, step : step + 16] for step in range(200)])
    air[:, :2, :2] = np.nan
    for year, values in enumerate(np.split(air, 2)):
        packing = {"dtype": "i2", "scale_factor": 0.01, "add_offset": 270 + year, "_FillValue": -1}
        xr.Dataset({"air": (("time", "lat", "lon"), values)}).to_netcdf(
            tmp_path / f"air.{year}.nc", engine="h5netcdf", encoding={"air": packing}
        )
    printed = run_example("train_forecast.py", tmp_path)
    assert float(printed.split()[-1]) < 0.2


def test_the_policy_learns_a_goal_that_only_the_cameras_show(tmp_path, run_example):
    for number in range(60):
        write_aloha(tmp_path / f"episode_{number}.hdf5", 3 + number % 3, number)
    printed = run_example("train_behaviour_cloning.py", tmp_path, "--horizon", 4)
    assert float(printed.split()[-1]) < 0.4
