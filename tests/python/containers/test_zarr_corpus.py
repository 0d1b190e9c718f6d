"""Every array in the corpus of Zarr stores, against zarr-python and anndata."""

import json
import shutil
import zipfile

import anndata
import numpy as np
import pytest
import zarr
from cell_support import assert_column_equals, dense
from support import assert_same
from zarr_support import assert_array_equals, quietly

import batchmill as bm

REFUSED = {"1d.contiguous.json2.O": "its codec 'json2' is not supported"}
CELLS = {
    "anndata-0.7.0.zarr.zip": "",
    "anndata-0.11.4.zarr.zip": "",
    "scanpy-pbmc68k-reduced.zarr.zip": "",
    "vitessce-anndata-0.9-csc.zarr": "",
    "vitessce-anndata-0.12-csr.zarr": "",
    "spatialdata-0.7-blobs.zarr": "tables/table",
    "mudata-0.4.1-axis0.zarr.zip": "mod/mod2",
}


def unpacked(path, tmp_path):
    """The store as a folder. Of a zip's repeated members, the last is written last."""
    if path.is_dir():
        return path
    folder = tmp_path / path.name.split(".zarr")[0]
    if path.suffix == ".zip":
        with zipfile.ZipFile(path) as archive:
            archive.extractall(folder)
    else:
        shutil.unpack_archive(path, folder, filter="data")
    return next(folder.glob("*.zarr"), folder)


def read_with_zarr(folder):
    document = folder / "zarr.json"
    data_type = json.loads(document.read_text())["data_type"] if document.exists() else None
    if isinstance(data_type, dict) and data_type["name"] == "struct":
        return read_struct(folder, data_type["configuration"]["fields"])
    # These chunks are zlib streams, and hold what the array beside them does.
    folder = folder.with_name("raw") if folder.parts[-2].startswith("z5py") else folder
    with quietly():
        return zarr.open_array(folder, mode="r")[...]


def read_struct(folder, fields):
    """An older zarr-python knows this type under another name, so its one chunk is read by hand."""
    import numcodecs

    def numpy_type(stored):
        is_text = isinstance(stored, dict)
        return f"<U{stored['configuration']['length_bytes'] // 4}" if is_text else stored

    dtype = [(field["name"], numpy_type(field["data_type"])) for field in fields]
    return np.frombuffer(numcodecs.Zstd().decode((folder / "c/0").read_bytes()), dtype)


def check_store(path, tmp_path):
    """Returns how many arrays were compared."""
    folder = unpacked(path, tmp_path)
    source = folder if path.name.endswith(".tar.gz") else path
    documents = [*folder.rglob(".zarray"), *folder.rglob("zarr.json")]
    arrays = {one.parent for one in documents if "shape" in json.loads(one.read_text())}
    items = {item.path: item for item in bm.inspect(source)}
    is_cells = (folder / "obs").exists()
    compared = 0
    for array in sorted(arrays):
        name = str(array.relative_to(folder)) if array != folder else folder.stem
        if name in REFUSED:
            assert REFUSED[name] in items[name].problem
            with pytest.raises(bm.FormatError, match=REFUSED[name]):
                bm.open(source, name)
            continue
        expected = np.asarray(read_with_zarr(array))
        first = f"{name}/{expected.dtype.names[0]}" if expected.dtype.names else name
        assert items[first].shape == expected.shape
        if expected.size == 0 or expected.ndim == 0:
            continue
        # The arrays of a store of cells are no fields of it, but each one's folder opens.
        assert_array_equals(*((array, array.name) if is_cells else (source, name)), expected)
        compared += 1
    return compared


def test_every_array_equals_zarrs_or_is_refused_by_name(corpus, tmp_path, subtests):
    compared = 0
    for path in sorted((corpus / "zarr").iterdir()):
        with subtests.test(path.name):
            compared += check_store(path, tmp_path)
    assert compared > 350


@pytest.mark.parametrize("name", CELLS)
def test_stores_of_cells_equal_anndatas(corpus, tmp_path, name):
    path = corpus / "zarr" / name
    with quietly():
        group = zarr.open_group(
            unpacked(path, tmp_path) / CELLS[name], mode="r", use_consolidated=False
        )
        stored = {
            part: anndata.io.read_elem(group[part])
            for part in ("X", "obs", "var", "layers", "obsm")
            if part in group
        }
    source = path / CELLS[name] if path.is_dir() else path
    options = {"modality": "mod2"} if name.startswith("mudata") else {}
    assert bm.open(source, "obs_names", **options)[:]["obs_names"] == list(stored["obs"].index)
    ds = bm.open(source, **options)
    for column, series in stored["obs"].items():
        assert_column_equals(ds, f"obs/{column}", series)
    matrices = {f"layers/{key}": layer for key, layer in stored.get("layers", {}).items()}
    for field, matrix in {**matrices, **({"X": stored["X"]} if "X" in stored else {})}.items():
        one = bm.open(source, field, **options)
        assert_same(one[:][field], dense(matrix))
        assert list(one.schema[field].columns) == list(stored["var"].index)
    assert ds.to_arrow().num_rows == len(stored["obs"])
    assert bm.check(source).ok


def test_a_store_from_r_gives_its_matrix_and_names_its_wrong_codes(corpus, tmp_path):
    path = corpus / "zarr/anndataR-example.zarr.zip"
    group = zarr.open_group(unpacked(path, tmp_path), mode="r")
    assert_same(bm.open(path, "X")[:]["X"], dense(anndata.io.read_elem(group["X"])))
    # Its writer counted the categories from 1.
    assert group["obs/leiden/codes"][:].max() == group["obs/leiden/categories"].shape[0] == 6
    with pytest.raises(bm.FormatError, match="holds the code 6"):
        bm.open(path, "obs/leiden")[:]
