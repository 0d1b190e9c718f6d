"""NormalizeTotal and Log1p, against NumPy."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from cell_support import FORMS, cells, counts, dense, saved
from support import assert_same

import batchmill as bm

BOTH = [bm.NormalizeTotal("X", 1e4), bm.Log1p("X")]


def transformed(ds, transforms, **options):
    [batch] = bm.Loader(ds, len(ds), transforms=transforms, **options)
    return dense(batch["X"])


def normalized(matrix, totals):
    return matrix * 1e4 / np.where(totals == 0, 1, totals)[:, None]


@pytest.mark.parametrize("sparse", ["dense", "csr"])
@pytest.mark.parametrize("form", ["dense", "csr"])
@pytest.mark.parametrize("dtype", [bool, np.uint8, np.int64, np.float32, np.float64])
def test_normalize_and_log_equal_numpy(dtype, form, sparse):
    matrix = counts(9, 203, dtype=dtype)
    matrix[4] = 0
    ds = bm.from_arrays({"X": FORMS[form](matrix.copy())})
    found = transformed(ds, BOTH, sparse=sparse)
    assert found.dtype == (np.float64 if dtype == np.float64 else np.float32)
    exact = matrix.astype(np.float64)
    expected = np.log1p(normalized(exact, exact.sum(1)))
    np.testing.assert_allclose(found, expected, rtol=4 * np.finfo(found.dtype).eps)
    assert_same(ds[:]["X"], matrix)


@pytest.mark.filterwarnings("ignore:Log1p.*-1 or less")
def test_log1p_is_accurate_over_all_of_float32():
    rng = np.random.default_rng(0)
    spread = rng.integers(0, 2**32, 100_000, np.uint32).view(np.float32)
    near = rng.uniform(-1, 3, 100_000).astype(np.float32)
    special = np.float32([0, -1, -2, np.inf, -np.inf, np.nan, np.finfo(np.float32).max, 1e-45])
    for values in (spread[np.isfinite(spread) & (spread > -1)], near, special):
        found = transformed(bm.from_arrays({"X": values[None]}), [bm.Log1p("X")])[0]
        with np.errstate(all="ignore"):
            expected = np.log1p(values.astype(np.float64))
        np.testing.assert_allclose(found, expected, rtol=2 * np.finfo(np.float32).eps)


def test_repeated_indices_are_summed_before_the_logarithm():
    # More rows than the marks that find repeats can count.
    indices = np.tile([2, 2, 0, 3, 1, 0], 300)
    matrix = scipy.sparse.csr_matrix((np.ones(1800), indices, np.arange(0, 1801, 3)), (600, 4))
    found = transformed(bm.from_arrays({"X": matrix}), [bm.Log1p("X")])
    np.testing.assert_allclose(found, np.log1p(np.tile([[1, 0, 2, 0], [1, 1, 0, 1]], (300, 1))))


def test_an_index_that_repeats_in_a_sorted_row_is_summed_too():
    matrix = scipy.sparse.csr_matrix(([1.0, 2, 3, 4], [0, 2, 2, 3], [0, 4]), (1, 4))
    found = transformed(bm.from_arrays({"X": matrix}), [bm.Log1p("X")])
    np.testing.assert_allclose(found, np.log1p([[1, 0, 5, 4]]))


@pytest.mark.parametrize("form", FORMS)
def test_the_total_is_over_the_selected_genes_or_the_files(tmp_path, form):
    first, second = counts(5, 4, 1, np.uint8) * 30, counts(4, 3, 2, np.uint8) * 30
    paths = [
        saved(cells(first, "abcb", form), tmp_path / "a.h5ad"),
        saved(cells(second, "zba"), tmp_path / "b.h5ad"),
    ]
    ds = bm.open(paths, genes=["a", "b"], duplicate_genes="first").take(np.arange(9)[::-1])
    kept = np.vstack([first[:, :2], second[:, [2, 1]]])[::-1].astype(float)
    everything = np.concatenate([first.sum(1), second.sum(1)])[::-1]
    for over, totals in (("selected", kept.sum(1)), ("all", everything)):
        found = transformed(ds, [bm.NormalizeTotal("X", 1e4, over=over)])
        np.testing.assert_allclose(found, normalized(kept, totals), rtol=1e-6)


def test_transforms_run_in_order_on_stored_values():
    matrix = counts(6, 50, dtype=np.int32)
    ds = bm.from_arrays({"X": scipy.sparse.csr_matrix(matrix)})
    steps = [bm.Cast("X", "float64"), *BOTH[::-1], bm.Cast("X", "float32")]
    [batch] = bm.Loader(ds, 6, transforms=steps, sparse="csr")
    assert (batch["X"].nnz, batch["X"].dtype) == (np.count_nonzero(matrix), np.float32)
    logs = np.log1p(matrix)
    np.testing.assert_allclose(batch["X"].toarray(), normalized(logs, logs.sum(1)), rtol=1e-6)


def test_unsuitable_fields_and_arguments_are_refused():
    ds = bm.from_anndata(cells(counts(1, 2), kind=pd.Categorical(["a"]), text=["a"], n=[1]))
    for transform in (bm.Log1p("obs/kind"), bm.Log1p("obs/text"), bm.NormalizeTotal("obs/n", 1)):
        with pytest.raises(TypeError, match=transform.field):
            bm.Loader(ds, 1, transforms=[transform])
    for total in (0, -1, np.nan, np.inf):
        with pytest.raises(ValueError, match="positive, finite total"):
            bm.NormalizeTotal("X", total)
    with pytest.raises(ValueError, match="selected"):
        bm.NormalizeTotal("X", 1, over="file")


def test_a_negative_zero_survives_a_selection_of_genes():
    adata = cells(np.float32([[1, 2, 3]]), "abc")
    adata.X.data[0] = -0.0
    found = bm.from_anndata(adata, genes=["c", "a"])[0]["X"]
    assert found.tobytes() == np.float32([3, -0.0]).tobytes()
