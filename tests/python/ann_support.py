"""What the tests of AnnCollection and AnnLoader share."""

import anndata
import anndata.experimental
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import torch
from cell_support import cells, counts, dense, listed, saved


def original(name):
    if not hasattr(anndata.experimental, name):
        pytest.skip(f"this anndata has no {name} to compare with")
    return getattr(anndata.experimental, name)


def pair(form="csr"):
    """Objects of 6 and 5 cells, whose dtypes and annotations differ."""
    adatas = []
    for prefix, rows, dtype in (("a", 6, np.float32), ("b", 5, np.float64)):
        rng = np.random.default_rng(rows)
        adata = cells(
            counts(rows, 4, rows, dtype, 0.7),
            form=form,
            prefix=prefix,
            kind=pd.Categorical(rng.choice(["B", "T"], rows), ["B", "T"]),
            depth=rng.random(rows).astype(dtype),
            flag=rng.random(rows) < 0.5,
            text=np.array([f"{prefix} {i}" for i in range(rows)], object),
        )
        adata.layers["twice"] = 2 * adata.X
        adata.obsm["pca"] = rng.random((rows, 3))
        adata.obsm["uneven"] = rng.random((rows, rows))
        adatas.append(adata)
    adatas[0].obs["only_first"] = np.arange(6)
    return adatas


def written(adatas, folder, source):
    if source == "memory":
        return adatas
    paths = [saved(adata, folder / f"{i}.h5ad") for i, adata in enumerate(adatas)]
    return paths if source == "paths" else [anndata.read_h5ad(path, backed="r") for path in paths]


def assert_values_match(found, expected):
    assert isinstance(found, torch.Tensor) == isinstance(expected, torch.Tensor)
    assert scipy.sparse.issparse(found) == scipy.sparse.issparse(expected)
    if isinstance(found, pd.Series) and isinstance(expected, pd.Series) and expected.dtype != "O":
        pd.testing.assert_series_equal(found, expected)
    elif isinstance(found, pd.Series):
        # With join_obs=None, anndata may give a bare array, or strings for a categorical.
        assert listed(found) == listed(expected)
    else:
        assert type(found) is type(expected)
        np.testing.assert_array_equal(dense(found), dense(expected), strict=True)


def assert_views_match(found, expected):
    assert (found.shape, len(found)) == (expected.shape, len(expected))
    assert list(found.obs_names) == list(expected.obs_names)
    assert list(found.var_names) == list(expected.var_names)
    assert found.attrs_keys == expected.attrs_keys
    assert_values_match(found.X, expected.X)
    for attribute, keys in expected.attrs_keys.items():
        assert getattr(found, attribute).keys() == keys
        for key in keys:
            assert_values_match(getattr(found, attribute)[key], getattr(expected, attribute)[key])
