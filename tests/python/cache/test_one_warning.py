"""A cache's folder that cannot be written is reported once, however many use it."""

import gc
import warnings

import anndata
import numpy as np
import pytest

import batchmill as bm

VALUES = np.arange(6000, dtype="float32").reshape(200, 30)


@pytest.fixture
def path(tmp_path):
    anndata.AnnData(VALUES).write_h5ad(tmp_path / "a.h5ad")
    return tmp_path / "a.h5ad"


def warnings_of_a_run(path, opening, *loading):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        ds = bm.open(path, "X", cache=bm.DiskCache(opening))
        for folder in loading:
            loader = bm.Loader(ds, 50, shuffle=False, cache=bm.DiskCache(folder))
            assert np.array_equal(np.vstack([batch["X"] for batch in loader]), VALUES)
    return [str(one.message) for one in caught if "disk cache" in str(one.message)]


def test_loaders_do_not_repeat_what_open_has_said(path):
    for _ in range(2):
        (warning,) = warnings_of_a_run(path, *[path / "cache"] * 3)
        assert f"{path}/cache takes no more rows" in warning
        gc.collect()


def test_each_broken_folder_is_reported(path):
    first, second = warnings_of_a_run(path, path / "one", path / "other")
    assert f"{path}/one takes" in first
    assert f"{path}/other takes" in second


def test_fill_still_fails_after_open_has_warned(path, command):
    assert "takes no more rows" in command("cache", "fill", path / "cache", path, status=1)
