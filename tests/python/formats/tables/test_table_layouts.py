"""Which fields a plain HDF5 file has, and how files and episodes go together."""

import pickle
import re

import h5py
import numpy as np
import pytest
from support import assert_epoch_equals, assert_same

import batchmill as bm

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture
def write(tmp_path):
    def write_file(contents, name="a.h5"):
        with h5py.File(tmp_path / name, "w") as file:
            file.update(contents)
        return tmp_path / name

    return write_file


def advice(path, **options):
    """The arguments that the error for unequal lengths suggests."""
    with pytest.raises(bm.FormatError, match="differ in length") as caught:
        bm.open(path, **options)
    text = str(caught.value)
    fields = re.findall(r'"([^"]+)"', re.search(r"fields=\[(.*?)\]", text)[1])
    group = re.search(r'group="(.*?)"', text)
    return text, fields, group and group[1]


def test_unequal_lengths_at_any_depth_are_listed_with_what_would_work(write):
    path = write({"a": np.arange(3), "g/b": np.arange(5)})
    text, fields, group = advice(path)
    assert all(part in text for part in ("a.h5", "a has 3 rows", "g/b has 5 rows"))
    assert len(bm.open(path, fields)) == len(bm.open(path, group=group)) == 5
    assert len(bm.open(path, "a")) == 3


@pytest.fixture
def episodes(write):
    contents = {"mask/train": np.arange(2)}
    for number in range(12):
        contents[f"data/demo_{number}/actions"] = np.full(number + 1, number)
        contents[f"data/demo_{number}/obs/x"] = np.zeros((number + 1, 2))
    return write(contents)


def test_episodes_are_suggested_and_concatenated_in_natural_order(episodes):
    assert advice(episodes)[2] == advice(episodes, group="data")[2] == "data/demo_*"
    ds = pickle.loads(pickle.dumps(bm.open(episodes, group="data/demo_*")))
    assert list(ds.schema) == ["actions", "obs/x"]
    assert_same(ds[:]["actions"], np.repeat(np.arange(12), np.arange(1, 13)))
    assert len(bm.open(episodes, "obs", group="/*/demo_[12]/")) == 5


def test_a_group_that_is_not_there_shows_those_that_are(episodes):
    with pytest.raises(KeyError, match=r"a\.h5: there is no group 'data/dmo_1'.*data/demo_1"):
        bm.open(episodes, group="data/dmo_1")
    with pytest.raises(KeyError, match="no group 'mask/train'"):
        bm.open(episodes, group="mask/train")


def test_an_episode_that_differs_is_named(write):
    path = write({"e0/x": [1], "e0/y": [1], "e1/x": [2], "f0/x": [1], "f1/x": [[1, 2]]})
    with pytest.raises(ValueError, match=r"a\.h5: e1: there is no field 'y'"):
        bm.open(path, group="e*")
    with pytest.raises(ValueError, match="f1/x"):
        bm.open(path, group="f*")


def test_a_scalar_is_no_column_but_inspect_shows_it(write):
    path = write({"x": np.arange(3), "version": 2, "none": h5py.Empty("f4")})
    assert list(bm.open(path).schema) == ["x"]
    items = {item.path: item for item in bm.inspect(path)}
    assert (items["x"].shape, items["x"].type, items["x"].problem) == ((3,), "int64", None)
    assert items["version"].shape == ()
    assert "scalar" in items["version"].problem
    with pytest.raises(bm.FormatError, match="version: it is a scalar"):
        bm.open(path, ["x", "version"])


def test_a_cycle_and_a_dangling_link_matter_only_if_selected(write):
    path = write({"g/x": np.arange(3), "lost": h5py.SoftLink("/nowhere")})
    with h5py.File(path, "a") as file:
        file["g/loop"] = file["g"]
    with pytest.warns(UserWarning, match="left out lost"):
        assert list(bm.open(path).schema) == ["g/x"]
    assert len(bm.open(path, "g")) == len(bm.open(path, "g/loop/loop/x")) == 3
    with pytest.raises(bm.FormatError, match=r"lost.*nowhere"):
        bm.open(path, "lost")


def test_types_with_no_column_form_give_one_warning_or_an_error(write):
    path = write({"x": np.arange(2), "wide": np.zeros(2, np.longdouble), "unused": np.zeros(0)})
    with h5py.File(path, "a") as file:
        file["refs"] = np.array([file["x"].ref] * 2, h5py.ref_dtype)
        file["mixed"] = np.array([(file.ref, 5)] * 2, [("ref", h5py.ref_dtype), ("n", "i4")])
    with pytest.warns(UserWarning, match="mixed/ref .* refs .* wide .* unused") as caught:
        ds = bm.open([path, path])
    assert len(caught) == 1
    assert {name: value.tolist() for name, value in ds[:].items()} == {
        "mixed/n": [5] * 4,
        "x": [0, 1, 0, 1],
    }
    with pytest.raises(bm.FormatError, match=r"a\.h5: refs: its type \(reference\)"):
        bm.open(path, "refs")


def test_compound_members_are_fields(write):
    inner = np.dtype([("x", ">f4"), ("flag", "?")], align=True)
    events = np.zeros(
        (4, 2), np.dtype([("a", "u1"), ("pos", inner, (3,)), ("s", "S3")], align=True)
    )
    events["pos"]["x"] = np.arange(24).reshape(4, 2, 3)
    path = write({"events": events})
    assert list(bm.open(path).schema) == [f"events/{n}" for n in ("a", "pos/x", "pos/flag", "s")]
    assert list(bm.open(path, "events/pos").schema) == ["events/pos/x", "events/pos/flag"]
    assert_same(bm.open(path, "pos/x", group="events")[:]["pos/x"], events["pos"]["x"])
    with pytest.raises(KeyError, match="events/pos/x"):
        bm.open(path, "events/pos/y")


def test_dtypes_are_promoted_and_a_mismatch_names_the_file_and_field(write):
    first = write({"x": np.array([1], "u1"), "y": [0]})
    wider = write({"x": np.array([-300], "i2"), "y": [0], "extra": [1, 2]}, "b.h5")
    assert_same(bm.open([first, wider])[:]["x"], np.array([1, -300], "i2"))
    with pytest.raises(ValueError, match=r"c\.h5: x"):
        bm.open([first, write({"x": [[1, 2]], "y": [0]}, "c.h5")])
    lacking = write({"x": [1]}, "d.h5")
    with pytest.raises(ValueError, match=r"d\.h5: there is no field 'y'.*a\.h5"):
        bm.open([first, lacking])
    assert len(bm.open([first, lacking], "x")) == 2


@pytest.mark.parametrize("fields", [None, "x"])
@pytest.mark.parametrize("contents", [None, {}, {"x": np.zeros(0)}, {"other": np.zeros(0), "s": 1}])
def test_an_empty_file_is_skipped_with_a_warning(write, contents, fields):
    empty, full = write(contents or {}, "empty.h5"), write({"x": np.array([1, 2], "i1")})
    if contents is None:
        empty.write_bytes(b"")
    with pytest.warns(UserWarning, match=r"skipped .*empty\.h5"):
        ds = bm.open([empty, full, empty], fields)
    assert_same(ds[:]["x"], np.array([1, 2], "i1"))


def test_a_lone_empty_file_has_no_rows_or_is_an_error(write):
    assert bm.open(write({"x": np.zeros((0, 3))}))[:]["x"].shape == (0, 3)
    with pytest.raises(bm.FormatError, match=r"b\.h5.*empty"):
        bm.open(write({}, "b.h5"))


def random_slices(rng, shape):
    def bound(size):
        return None if rng.random() < 0.3 else int(rng.integers(-size - 1, size + 2))

    return tuple(
        int(rng.integers(-size, size))
        if rng.random() < 0.25
        else slice(bound(size), bound(size), [None, None, 2, 3, -1, -2][rng.integers(6)])
        for size in shape[: rng.integers(1, len(shape) + 1)]
    )


@pytest.mark.parametrize("dtype", [">i2", ("f4", (3, 2)), "S4", h5py.string_dtype()], ids=str)
def test_inner_slices_follow_numpy(tmp_path, dtype):
    rng = np.random.default_rng(0)
    with h5py.File(tmp_path / "a.h5", "w") as file:
        array = file.create_dataset("x", (9, 7, 5), dtype, chunks=(4, 3, 2), compression="gzip")
        values = rng.integers(0, 999, array.shape + array.dtype.shape)
        is_text = array.dtype.kind in "SO"
        array[...] = values.astype("S4") if is_text else values.astype(array.dtype.base)
    for _ in range(40):
        cut = random_slices(rng, values.shape[1:])
        expected = values[(slice(None), *cut)]
        found = bm.open(tmp_path / "a.h5", slices={"x": cut})[:]["x"]
        if is_text:
            assert found == expected.astype(str).tolist(), cut
        else:
            assert_same(found, expected.astype(np.dtype(dtype).base))


def test_a_slice_skips_the_tiles_that_it_does_not_need(tmp_path):
    values = np.arange(16 * 64 * 64).reshape(16, 64, 64)
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("x", data=values, chunks=(4, 16, 16), compression="gzip")
    loader = bm.Loader(bm.open(tmp_path / "a.h5", slices={"x": np.s_[16:32, 47:31:-1]}), 4)
    assert_epoch_equals(loader, {"x": values[:, 16:32, 47:31:-1]})
    assert loader.stats()["bytes_decoded"] == values.nbytes // 16


@pytest.mark.parametrize(
    ("slices", "error", "message"),
    [
        ({"x": 3}, IndexError, "x: index 3 is out of range"),
        ({"x": (0, 0)}, IndexError, "sliced on 2 axes"),
        ({"x": slice(0, 1, 0)}, ValueError, "step"),
        ({"x": [0, 1]}, TypeError, "integer"),
        ({"z": 0}, KeyError, "no field 'z'"),
    ],
)
def test_bad_slices_are_refused(write, slices, error, message):
    with pytest.raises(error, match=message):
        bm.open(write({"x": np.zeros((2, 3))}), slices=slices)


def test_splits_share_one_schema(write):
    train = [write({"x": np.array([n], "i1")}, f"train{n}.h5") for n in (1, 2)]
    test = write({"x": np.array([0.5], "f4"), "extra": [1]}, "test.h5")
    splits = bm.open_splits({"train": train, "test": test})
    assert list(splits) == ["train", "test"]
    assert dict(splits["train"].schema) == dict(splits["test"].schema)
    assert_same(splits["train"][:]["x"], np.array([1, 2], "f4"))
    assert_same(pickle.loads(pickle.dumps(splits["test"]))[:]["x"], np.array([0.5], "f4"))


def test_splits_share_one_set_of_category_codes(tmp_path):
    import anndata
    import pandas as pd

    labels = {"train": ["b", "c"], "test": ["c", "a"]}
    for name, kinds in labels.items():
        obs = pd.DataFrame({"kind": pd.Categorical(kinds)}, index=["x", "y"])
        anndata.AnnData(np.ones((2, 1)), obs=obs).write_h5ad(tmp_path / f"{name}.h5ad")
    splits = bm.open_splits({name: tmp_path / f"{name}.h5ad" for name in labels})
    categories = splits["train"].schema["obs/kind"].categories
    for name, ds in splits.items():
        assert ds.schema["obs/kind"].categories == categories
        assert [categories[code] for code in ds[:]["obs/kind"]] == labels[name]


def test_attributes_are_readable(write):
    path = write({"g/x": [1]})
    with h5py.File(path, "a") as file:
        file.attrs.update(title="café", rate=np.array(2.5, ">f4"), shape=[[1, 2]], names=["a", "b"])
        file["g/x"].attrs.update(unit=np.bytes_("m"), link=file.ref)
    found = bm.attributes(path)
    assert_same(found.pop("shape"), [[1, 2]])
    assert found == {"title": "café", "rate": 2.5, "names": ["a", "b"]}
    with pytest.warns(UserWarning, match="link.*reference"):
        assert bm.attributes(path, "g/x") == {"unit": "m"}
    with pytest.raises(KeyError, match=r"a\.h5.*'g/y'"):
        bm.attributes(path, "g/y")


def test_opaque_values_are_bytes_unless_h5py_tagged_them(write):
    def opaque(values, dtype):
        return np.array(values, dtype).astype(h5py.opaque_dtype(np.dtype(dtype)))

    raw = np.array([b"\1\0", b"\2\3"], "V2")
    path = write({"raw": raw, "when": opaque([5, -6], ">M8[s]"), "text": opaque(["a", "bc"], "S3")})
    batch = bm.open(path)[:]
    assert_same(batch["raw"], np.array([[1, 0], [2, 3]], "u1"))
    assert_same(batch["when"], [5, -6])
    assert batch["text"] == ["a", "bc"]


@pytest.mark.parametrize("option", [{"split": "train"}, {"genes": "inner"}, {"modality": "rna"}])
def test_an_option_of_another_format_is_an_error(write, option):
    with pytest.raises(ValueError, match=r"a\.h5 is HDF5, but"):
        bm.open(write({"x": [1]}), **option)


@pytest.mark.parametrize("option", [{"group": "obs"}, {"slices": {"X": 0}}])
def test_a_table_option_is_an_error_for_anndata(write, option):
    path = write({"X": np.zeros((1, 1))})
    with h5py.File(path, "a") as file:
        file.attrs["encoding-type"] = "anndata"
    with pytest.raises(ValueError, match="is for plain HDF5"):
        bm.open(path, **option)
