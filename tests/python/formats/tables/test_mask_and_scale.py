"""Packed and missing numbers of netCDF-4 and Zarr, against xarray."""

import itertools
import warnings

import h5netcdf
import numpy as np
import pytest
import xarray as xr
from episode_support import write_tree
from support import assert_epoch_equals, assert_same

import batchmill as bm

pytestmark = pytest.mark.usefixtures("warnings_are_errors")

f4, f8 = np.float32, np.float64


def decoded(path, **options):
    with warnings.catch_warnings(action="ignore"):
        engine = "zarr" if path.suffix == ".zarr" else "h5netcdf"
        with xr.open_dataset(path, engine=engine, decode_times=False, **options) as data:
            return {name: one.values for name, one in data.variables.items() if one.ndim}


def assert_as_xarray(path):
    expected = decoded(path)
    assert expected
    for name, values in expected.items():
        found = bm.open(path, name, mask_and_scale=True)[:][name]
        np.testing.assert_array_equal(found, values, strict=True, err_msg=name)


def stored(dtype):
    values = np.random.default_rng(0).integers(-128, 128, (6, 4))
    values = values / 3 if dtype[0] == "f" else values
    values[0] = [-1, 7, 9, 0]
    return values.astype(dtype)


SCALES = [
    {},
    {"scale_factor": f4(0.01)},
    {"scale_factor": f8(0.01)},
    {"add_offset": f4(273.15)},
    {"scale_factor": f4(0.3), "add_offset": f4(273.15)},
    {"scale_factor": f4(0.3), "add_offset": f8(273.15)},
    {"scale_factor": np.int16(3), "add_offset": np.int16(-5)},
]


def variables():
    """Each combination of a type, a packing and marks of missing values."""
    for dtype, scale in itertools.product(["i1", "u1", "i2", "i4", "i8", "f4", "f8"], SCALES):
        values = stored(dtype)
        marks = [{}, {"_FillValue": values[0, 0]}, {"missing_value": values[0, 1:3]}]
        if dtype[0] == "f":
            marks.append({"_FillValue": values.dtype.type("nan")})
        # In float32, xarray would take the neighbours of a wide mark for that mark.
        elif dtype != "i8" and not (dtype == "i4" and scale is SCALES[1]):
            sign = {"_Unsigned": "true" if dtype[0] == "i" else "false"}
            marks += [sign, {**sign, "_FillValue": values[0, 0], "missing_value": values[0, 1]}]
        for own in marks:
            yield values, scale | own
    yield stored("i2"), {"scale_factor": np.int32(1000)}
    yield stored("i2"), {"missing_value": f8("nan")}
    yield stored("f4") * 0 + f4(1e20), {"missing_value": f8(1e20)}


def test_netcdf_values_and_dtypes_are_xarrays(tmp_path):
    with h5netcdf.File(path := tmp_path / "a.nc", "w") as file:
        file.dimensions = {"time": 6, "x": 4}
        for i, (values, attributes) in enumerate(variables()):
            fill = attributes.pop("_FillValue", None)
            variable = file.create_variable(f"v{i}", ("time", "x"), data=values, fillvalue=fill)
            variable.attrs.update(attributes)
    assert_as_xarray(path)


@pytest.mark.parametrize("version", [2, 3])
def test_zarr_values_and_dtypes_are_xarrays(tmp_path, version):
    values = stored("f8")
    values[1, 1] = np.nan
    packed = {"scale_factor": 0.7, "add_offset": 1.5}
    encodings = [
        {"dtype": "i2", "_FillValue": -999, **packed},
        {"dtype": "u1", "_FillValue": 255, "scale_factor": f4(0.7), "add_offset": f4(-50)},
        {"dtype": "i1", "missing_value": -128},
        {"dtype": "i4", "_FillValue": 0},
        {"dtype": "f4", "_FillValue": 1e20},
        {"dtype": "f8", "_FillValue": -np.inf},
        {"dtype": "f4", "_FillValue": -9.5, **packed},
        {"dtype": "f4", **packed},
        {},
    ]
    data = xr.Dataset({f"v{i}": (("t", "x"), values) for i in range(len(encodings))})
    encoding = dict(zip(data, encodings, strict=True))
    data["counts"] = ("t", "x"), stored("i2")
    with warnings.catch_warnings(action="ignore"):
        data.to_zarr(path := tmp_path / "a.zarr", zarr_format=version, encoding=encoding)
    assert np.isnan(bm.open(path, "v4", mask_and_scale=True)[1]["v4"][1])
    assert_as_xarray(path)


def test_the_fill_value_of_another_writers_zarr_marks_nothing(tmp_path):
    path = write_tree(tmp_path / "v2.zarr", {"x": [0, 1]})
    assert_same(bm.open(path, mask_and_scale=True)[:]["x"], [0, 1])


@pytest.mark.parametrize(
    "name", ["arrays/cloud-top-height.nc", "hdf5/kerchunk__air.nc", "zarr/xarray-analysed-sst.zarr"]
)
def test_real_files_read_as_in_xarray(corpus, name):
    assert_as_xarray(corpus / name)


@pytest.fixture
def years(tmp_path):
    """Files that each have a packing of their own, but for the first."""
    raw = stored("i2")
    packings = [{}, {"scale_factor": f4(0.5)}, {"scale_factor": 2.0, "_FillValue": raw[0, 1]}]
    files = [
        write_tree(tmp_path / f"{i}.h5", {"a": raw, "b": raw}, {"a": own, "b": own})
        for i, own in enumerate(packings)
    ]
    return files, raw, np.r_[raw, raw * 0.5, np.where(raw == 7, np.nan, raw * 2)]


def test_each_file_is_unpacked_by_its_own_attributes(years):
    files, _, expected = years
    ds = bm.open(files, mask_and_scale=True, slices={"b": np.s_[::-2]})
    assert_epoch_equals(bm.Loader(ds, 4, shuffle=True), {"a": expected, "b": expected[:, ::-2]})
    assert_same(ds.windows({"a": [0, 1]})[13]["a"], expected[13:15])
    assert_same(bm.open(files[2], mask_and_scale=True, row_axis=1)[:]["a"], expected[12:].T)


def test_unset_it_gives_raw_values_and_one_warning(years):
    files, raw, _ = years
    with pytest.warns(UserWarning, match=r"1\.h5: a: .* of a, b .*mask_and_scale=True") as caught:
        ds = bm.open(files)
    assert len(caught) == 1
    for view in (ds, bm.open(files, mask_and_scale=False)):
        assert_epoch_equals(bm.Loader(view, 4), {"a": np.r_[raw, raw, raw]})


@pytest.mark.parametrize("scale", ["0.1", [1.0, 2.0]])
def test_a_scale_that_is_not_one_number_is_named(tmp_path, scale):
    path = write_tree(tmp_path / "a.h5", {"x": [1]}, {"x": {"scale_factor": scale}})
    with pytest.raises(bm.FormatError, match=r"a\.h5: x: expected one number in .*scale_factor"):
        bm.open(path, mask_and_scale=True)
