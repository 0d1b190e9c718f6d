"""Small AnnData objects and files, and comparisons with anndata's view of them."""

import warnings

import anndata
import h5py
import numpy as np
import pandas as pd
import scipy.sparse
from support import assert_same

import batchmill as bm

FORMS = {"dense": np.asarray, "csr": scipy.sparse.csr_matrix, "csc": scipy.sparse.csc_matrix}


def dense(matrix):
    return matrix.toarray() if scipy.sparse.issparse(matrix) else np.asarray(matrix)


def counts(rows, genes, seed=0, dtype=np.float32, density=0.4):
    rng = np.random.default_rng(seed)
    return (rng.integers(1, 9, (rows, genes)) * (rng.random((rows, genes)) < density)).astype(dtype)


def cells(matrix, genes=None, form="csr", prefix="c", **obs):
    rows, width = matrix.shape
    names = list(genes) if genes is not None else [f"g{i}" for i in range(width)]
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Variable names are not unique")
        return anndata.AnnData(
            FORMS[form](matrix),
            obs=pd.DataFrame(obs, pd.Index([f"{prefix}{i}" for i in range(rows)], dtype=object)),
            var=pd.DataFrame(index=pd.Index(names, dtype=object)),
        )


def saved(adata, path, **options):
    """Writes each element as it is: `write_h5ad` would turn repeated strings into categories."""
    with h5py.File(path, "w") as file, anndata.settings.override(allow_write_nullable_strings=True):
        anndata.io.write_elem(file, "/", adata, dataset_kwargs=options)
    return path


def replace(path, name, values, **options):
    with h5py.File(path, "r+") as file:
        attributes = dict(file[name].attrs)
        del file[name]
        file.create_dataset(name, data=values, **options).attrs.update(attributes)


def read_quietly(path):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return anndata.read_h5ad(path)


def labels(ds, name, batch=None):
    """A categorical field's values, with None where they are missing."""
    codes = (ds.select(name)[:] if batch is None else batch)[name]
    return [None if code < 0 else ds.schema[name].categories[code] for code in codes]


def listed(series):
    return [None if pd.isna(value) else value for value in series]


def assert_column_equals(ds, name, series):
    found = ds.select(name)[:][name]
    if isinstance(series.dtype, pd.CategoricalDtype):
        assert ds.schema[name].categories == list(series.cat.categories)
        assert ds.schema[name].ordered == series.cat.ordered
        assert_same(found, series.cat.codes.astype(np.int64))
    elif series.dtype.kind == "O":
        assert list(found) == listed(series)
    elif isinstance(series.dtype, np.dtype):
        assert_same(found, series)
    else:
        np.testing.assert_array_equal(found, series.to_numpy(float, na_value=np.nan))


def assert_equals_anndata(make, adata):
    """`make(fields)` has all of the object's fields and no others, with equal values and names."""
    ds = make(["obs_names", "obs", *fields_of(adata)])
    matrices = {f"layers/{key}": (value, adata.var_names) for key, value in adata.layers.items()}
    if adata.X is not None:
        matrices["X"] = adata.X, adata.var_names
    if adata.raw is not None:
        matrices["raw/X"] = adata.raw.X, adata.raw.var_names
    columns = {f"obs/{name}": series for name, series in adata.obs.items()}
    for key, value in adata.obsm.items():
        if isinstance(value, pd.DataFrame):
            columns |= {f"obsm/{key}/{name}": series for name, series in value.items()}
        else:
            matrices[f"obsm/{key}"] = value, None

    assert set(ds.schema) == {"obs_names", *matrices, *columns}
    assert list(ds.select("obs_names")[:]["obs_names"]) == list(adata.obs_names)
    for name, series in columns.items():
        assert_column_equals(ds, name, series)
    for name, (matrix, genes) in matrices.items():
        assert ds.schema[name].columns == (None if genes is None else list(genes))
        whole = dense(matrix)
        for batch in bm.Loader(ds.select(name), 64, shuffle=True):
            assert_same(batch[name], whole[batch.rows])


def fields_of(adata):
    there = {"X": adata.X is not None, "raw": adata.raw, "layers": adata.layers, "obsm": adata.obsm}
    return [
        name
        for name, value in there.items()
        if value is not None and value is not False and (name in ("X", "raw") or len(value))
    ]
