"""Objects of other libraries, in states that could make the stand-ins give wrong values."""

import anndata
import h5py
import numpy as np
import pytest
from support import write_h5ad

import batchmill as bm
from batchmill.compat import AnnCollection, H5Dict


def test_a_backed_object_is_not_read_from_another_file_of_its_name(tmp_path):
    path = write_h5ad(tmp_path / "a.h5ad", np.ones((2, 3)))
    backed = anndata.read_h5ad(path, backed="r")
    write_h5ad(tmp_path / "b.h5ad", np.zeros((2, 3))).replace(path)
    assert bm.from_anndata(backed)[0]["X"].tolist() == [1, 1, 1]


def test_an_in_place_converter_is_not_applied_twice():
    def add_one(values):
        values += 1
        return values

    adata = anndata.AnnData(np.ones((2, 3)), obsm={"p": np.zeros((2, 1))})
    view = AnnCollection([adata], convert={"obsm": add_one})[:]
    assert [view.obsm["p"].tolist() for _ in range(2)] == [[[1], [1]]] * 2


def test_an_unreadable_obsm_entry_does_not_stop_a_collection(tmp_path):
    path = write_h5ad(tmp_path / "a.h5ad", np.ones((2, 3)))
    with h5py.File(path, "a") as file:
        file.create_group("obsm/airr").attrs["encoding-type"] = "awkward-array"
    with pytest.warns(UserWarning, match="obsm"):
        assert AnnCollection([path])[:].X.sum() == 6


@pytest.mark.parametrize("old", [1, 30_000])
def test_update_replaces_the_whole_of_a_split_list(old):
    source, target = H5Dict.in_memory(), H5Dict.in_memory()
    source["n"] = names = [f"new{i:05}" for i in range(20_000)]
    target["n"] = [f"old{i:05}" for i in range(old)]
    target.update(source)
    assert target["n"] == names


def test_an_empty_row_does_not_turn_integers_into_floats():
    store = H5Dict.in_memory()
    store["x"] = np.array([np.array([2**60 + 1]), np.array([])], object)
    assert store["x"][0].tolist() == [2**60 + 1]


def test_update_refuses_a_cycle_of_groups(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["g/x"] = [1]
        file["g/loop"] = file["g"]
    with pytest.raises(bm.FormatError):
        H5Dict.in_memory().update(H5Dict(tmp_path / "a.h5", "r"))


def test_fixed_length_strings_cast_to_class_labels(tmp_path):
    import datasets

    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["s"] = np.array([b"b", b"a"])
    features = datasets.Features({"s": datasets.ClassLabel(names=["a", "b"])})
    assert list(bm.open(tmp_path / "a.h5").to_huggingface(features)["s"]) == [1, 0]
