"""Stores written by zarr-python and anndata, and comparisons with what those read."""

import json
import warnings
import zipfile
from contextlib import contextmanager

import anndata
import numpy as np
import zarr
from support import as_text, assert_same

import batchmill as bm


@contextmanager
def quietly():
    """zarr-python warns of much that the specification has yet to settle."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        yield


def write_store(path, version=3, consolidated=False, options=None, **arrays):
    with quietly():
        group = zarr.open_group(path, mode="w", zarr_format=version)
        for name, values in arrays.items():
            chunks = {"chunks": (4, *values.shape[1:])}
            group.create_array(name, data=values, **{**chunks, **(options or {})})
        if consolidated:
            zarr.consolidate_metadata(path)
    return path


def write_cells(path, adata, version=3, sharded=False, **sparse_options):
    """With `sparse_options`, X is written with those, such as `chunks`."""
    with quietly(), anndata.settings.override(zarr_write_format=version):
        if sharded:
            sparse_options["shards"] = (4 * sparse_options["chunks"][0],)
        group = zarr.open_group(path, mode="w", zarr_format=version)
        anndata.io.write_elem(group, "/", adata)
        if sparse_options:
            del group["X"]
            anndata.io.write_elem(group, "X", adata.X, dataset_kwargs=sparse_options)
    return path


def contents(store):
    """A store's bytes by key."""
    files = sorted(path for path in store.rglob("*") if path.is_file())
    return {str(path.relative_to(store)): path.read_bytes() for path in files}


def zipped(store, path, prefix="", method=zipfile.ZIP_STORED):
    with zipfile.ZipFile(path, "w", method) as archive:
        for key, data in contents(store).items():
            archive.writestr(prefix + key, data)
    return path


def edit(document, **changes):
    document.write_text(json.dumps({**json.loads(document.read_text()), **changes}))


def assert_field_equals(kind, found, expected):
    """`found` is a batch's value, and `expected` is what zarr-python reads."""
    if kind == "string":
        assert found == as_text(expected.tolist())
    elif kind == "ragged":
        # A loader pads the rows to the longest.
        width = found.shape[1] if isinstance(found, np.ndarray) else 0
        assert [row.tobytes() for row in found] == [row.ljust(width, b"\0") for row in expected]
    elif expected.dtype.kind in "Mm":
        assert_same(found, expected.astype(expected.dtype.newbyteorder("=")).astype("i8"))
    elif expected.dtype.kind == "V":
        assert_same(found, np.frombuffer(expected.tobytes(), "u1").reshape(*expected.shape, -1))
    else:
        assert_same(found, expected)


def assert_array_equals(source, name, expected):
    for member in expected.dtype.names or ():
        assert_array_equals(source, f"{name}/{member}", expected[member])
    if not expected.dtype.names:
        ds = bm.open(source, name, mask_and_scale=False)
        assert_field_equals(ds.schema[name].kind, ds[:][name], expected)
