"""Rows along any axis or none, and rows whose shape differs between files."""

import h5py
import numpy as np
import pytest
import zarr
from episode_support import window_rows, write_tree
from support import assert_epoch_equals, assert_same

import batchmill as bm

pytestmark = pytest.mark.usefixtures("warnings_are_errors")

X = np.arange(3 * 4 * 10, dtype="i2").reshape(3, 4, 10)


@pytest.fixture(params=["a.h5", "v2.zarr", "v3.zarr"])
def path(request, tmp_path):
    return tmp_path / request.param


def test_samples_may_lie_along_the_last_axis(path):
    write_tree(path, {"x": X, "g/y": X[:1, 0], "g/z": X[0, 0]})
    ds = bm.open(path, row_axis=-1)
    expected = {"x": np.moveaxis(X, -1, 0), "g/y": X[:1, 0].T, "g/z": X[0, 0]}
    assert_epoch_equals(bm.Loader(ds, 3, shuffle=True), expected)
    assert_same(bm.open(path, row_axis={"x": 2, "g": 1, "g/z": 0})[:]["g/y"], expected["g/y"])


@pytest.mark.parametrize("axis", [1, 2, -3])
@pytest.mark.parametrize("storage", [{}, {"chunks": (2, 3, 4)}, {"compression": "gzip"}])
def test_slices_cut_the_rows_of_any_axis(tmp_path, axis, storage):
    with h5py.File(path := tmp_path / "a.h5", "w") as file:
        file.create_dataset("x", data=X, **storage)
        file.create_dataset("s", data=X.astype("S3"), **storage)
        file.create_dataset("v", data=X.astype("T"), **storage)
    cut = np.s_[::-2, 1]
    found = bm.open(path, row_axis=axis, slices=dict.fromkeys("xsv", cut))[:]
    expected = np.moveaxis(X, axis, 0)[:, *cut]
    assert_same(found["x"], expected)
    assert found["s"] == found["v"] == expected.astype("U").tolist()


@pytest.mark.parametrize("axis", [1, 2])
def test_zarr_strings_may_lie_along_any_axis(tmp_path, axis):
    store = zarr.open_group(tmp_path / "a.zarr", mode="w")
    store.create_array("s", shape=X.shape, chunks=(2, 3, 4), dtype=str)[...] = X.astype("T")
    found = bm.open(tmp_path / "a.zarr", row_axis=axis, slices={"s": np.s_[::-2]})[:]["s"]
    assert found == np.moveaxis(X, axis, 0)[:, ::-2].astype("U").tolist()


def test_matlabs_own_groups_are_no_fields_unless_named(tmp_path):
    path = write_tree(tmp_path / "a.h5", {"x": X, "#refs#/a": [0, 0], "#subsystem#/MCOS": [[1]]})
    assert list(bm.open(path, row_axis=-1).schema) == ["x"]
    assert list(bm.open(path, "#refs#").schema) == ["#refs#/a"]


def test_a_matlab_file_is_read_by_its_columns(corpus):
    with h5py.File(path := corpus / "hdf5/matjl__partial.mat") as file:
        assert_same(bm.open(path, row_axis=-1)[:]["var2"], file["var2"][:].T)


def test_each_group_may_be_one_row(path):
    arrays = {}
    for i in range(3):
        own = {"x": X + i, "label": np.int16(i), "name": f"n{i}", "tags": ["a", "b" * i]}
        own["points"] = X[0, :, :2][: i + 2]
        arrays |= {f"s{i}/{name}": values for name, values in own.items()}
    write_tree(path, arrays, {f"s{i}": {"fold": i % 2} for i in range(3)})
    ds = bm.open(path, group="s*", row_axis=None, attribute_fields="fold", episode_field="id")
    expected = {"x": np.stack([X, X + 1, X + 2]), "label": np.arange(3, dtype="i2")}
    expected |= {"fold": np.array([0, 1, 0]), "id": np.arange(3)}
    assert_epoch_equals(bm.Loader(ds, 2, shuffle=True), expected)
    found = ds[[2, 0, 2]]
    assert found["name"] == ["n2", "n0", "n2"]
    assert found["tags"] == [["a", "bb"], ["a", ""], ["a", "bb"]]
    assert_same(found["points"][1], X[0, :2, :2])
    assert_same(found["points"][2], X[0, :, :2])
    cut = bm.open(path, "x", group="s*", row_axis=None, slices={"x": np.s_[1, ::-1]})
    assert_same(cut[:]["x"], expected["x"][:, 1, ::-1])


def test_every_kind_of_hdf5_scalar_is_a_row(tmp_path):
    with h5py.File(path := tmp_path / "a.h5", "w") as file:
        for i in range(2):
            group = file.create_group(f"s{i}")
            group["blob"], group["fixed"] = np.void(b"\xff\0" * (i + 1)), np.bytes_(b"ab" * (i + 1))
            group["pair"] = np.array((i, 0.5), [("a", ">i4"), ("b", "f4")])
            group["nothing"] = h5py.Empty("f4")
            compact = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
            compact.set_layout(h5py.h5d.COMPACT)
            scalar = h5py.h5s.create(h5py.h5s.SCALAR)
            h5py.h5d.create(group.id, b"compact", h5py.h5t.NATIVE_INT32, scalar, compact)
            group["compact"][()] = 7 + i
    found = bm.open(path, group="s*", row_axis=None)[:]
    assert [row.tobytes() for row in found.pop("blob")] == [b"\xff\0", b"\xff\0" * 2]
    assert {name: list(values) for name, values in found.items()} == {
        "compact": [7, 8],
        "fixed": ["ab", "abab"],
        "pair/a": [0, 1],
        "pair/b": [0.5, 0.5],
    }


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_each_file_may_be_one_row(tmp_path, save):
    for i in range(3):
        save(tmp_path / f"{i}.npz", x=np.asfortranarray(X + i), y=i, name="n" * i)
    found = bm.open(tmp_path / "*.npz", row_axis=None)[:]
    assert_same(found["x"], [X, X + 1, X + 2])
    assert (found["y"].tolist(), found["name"]) == ([0, 1, 2], ["", "n", "nn"])


def test_a_sample_that_lacks_a_field_is_not_skipped(tmp_path):
    path = write_tree(tmp_path / "a.h5", {"s0/x": 1, "s0/y": 2, "s1/x": 3})
    with pytest.raises(ValueError, match="s1: there is no field 'y'"):
        bm.open(path, group="s*", row_axis=None)


def test_an_array_with_no_row_axis_stands_in_each_row_of_its_episode(path):
    arrays = {"a/t": [0, 1], "a/goal": X, "a/say": "go", "b/t": [2], "b/goal": -X, "b/say": "no"}
    ds = bm.open(write_tree(path, arrays), group="*", row_axis={"goal": None, "say": None})
    assert_epoch_equals(bm.Loader(ds, 2, shuffle=True), {"goal": np.stack([X, X, -X])})
    assert ds[:]["say"] == ["go", "go", "no"]


def files_of(tmp_path, shapes):
    """Files of two rows each, of several dtypes, and all their rows."""
    arrays = [
        np.arange(2 * np.prod(shape, dtype=int), dtype=["i2", "f4"][i % 2]).reshape(2, *shape) + i
        for i, shape in enumerate(shapes)
    ]
    files = [write_tree(tmp_path / f"{i}.h5", {"x": x}) for i, x in enumerate(arrays)]
    return files, [row.astype("f4") for x in arrays for row in x]


@pytest.mark.parametrize(
    "shapes",
    [[(3,), (5,), (0,)], [(1, 2), (4, 2)], [(2, 3, 2), (2, 5, 2), (4, 1, 2)]],
    ids=["lengths", "points", "images"],
)
def test_rows_whose_shape_differs_between_files_are_ragged(tmp_path, shapes):
    files, rows = files_of(tmp_path, shapes)
    ds = bm.open(files)
    assert ds.schema["x"].kind == "ragged"
    for found, row in zip(ds[::-1]["x"], rows[::-1], strict=True):
        assert_same(found, row)
    for batch in bm.Loader(ds, 3, shuffle=True):
        for padded, row in zip(batch["x"], batch.rows, strict=True):
            assert_same(padded[tuple(map(slice, rows[row].shape))], rows[row])
            assert padded.sum() == rows[row].sum()
    alone = bm.open(files[0], like=ds)
    assert alone.schema["x"] == ds.schema["x"]
    assert_same(alone[1]["x"], rows[1])


def test_files_may_each_be_ragged_in_a_way_of_their_own(tmp_path):
    shapes = [(2, 3), (4, 3), (1, 3), (1, 5), (3, 5), (2, 2), (2, 4)]
    rows = [np.arange(h * w * 2).reshape(h, w, 2) + h for h, w in shapes]
    files = [
        write_tree(tmp_path / f"{own[0]}.h5", {f"s{i}/x": rows[i] for i in own})
        for own in ([0, 1, 2], [3, 4], [5, 6])
    ]
    ds = bm.open(files, group="s*", row_axis=None)
    order = [4, 1, 2, 6, 3, 0, 1]
    for row, found in zip(order, ds[order]["x"], strict=True):
        assert_same(found, rows[row])
    for batch in bm.Loader(ds, 3, shuffle=True):
        for padded, size, row in zip(batch["x"], batch.lengths["x"], batch.rows, strict=True):
            assert_same(padded[: size[0], : size[1]], rows[row])


@pytest.mark.parametrize("shapes", [[(3,), (5,), (1,)], [(1, 2), (4, 2), (2, 2)]])
def test_windows_of_such_rows_are_matrices(tmp_path, shapes):
    files, rows = files_of(tmp_path, shapes)
    ds = bm.open(files).windows({"x": [-1, 0, 1]})
    expected = [np.stack([rows[i] for i in own]) for own in window_rows([2] * 3, [-1, 0, 1])[0]]
    for row, found in zip([4, 0, 1, 2, 0], ds[[4, 0, 1, 2, 0]]["x"], strict=True):
        assert_same(found, expected[row])
    for batch in bm.Loader(ds, 4, shuffle=True):
        for padded, size, row in zip(batch["x"], batch.lengths["x"], batch.rows, strict=True):
            assert_same(padded[: size[0], : size[1]], expected[row])


@pytest.mark.parametrize("shapes", [[(3,), (3, 1)], [(1, 1, 2), (1, 1, 3)], [(), (2,)]])
def test_other_differences_in_shape_name_the_files(tmp_path, shapes):
    with pytest.raises(ValueError, match=r"1\.h5: x is .*, but .*0\.h5: x is") as error:
        bm.open(files_of(tmp_path, shapes)[0])
    assert ("first two axes" in str(error.value)) == (len(shapes[0]) == 3)
