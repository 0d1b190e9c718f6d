"""What only the values can show is told once, and costs no batch."""

import numpy as np
import pytest
from cell_support import cells
from support import assert_same, run_python

import batchmill as bm

pytestmark = pytest.mark.filterwarnings("error")

SCALED = np.float32([[1, -2.5], [0, 3], [-1.5, 2], [-4, 1]])


@pytest.mark.parametrize("form", ["dense", "csr"])
@pytest.mark.parametrize("transform", [bm.Log1p("X"), bm.NormalizeTotal("X", 1)])
def test_transforms_of_counts_warn_of_scaled_values(form, transform):
    adata = cells(SCALED, form=form)
    loader = bm.Loader(bm.from_anndata(adata), 1, transforms=[transform])
    with pytest.warns(UserWarning, match="scaled already.*raw/X") as given:
        next(iter(loader))
    assert len(given) == 1
    assert len(list(loader)) == 4
    # The negative values lie in a gene that is not selected.
    ds = bm.from_anndata(adata[1:].copy(), genes=["g1"])
    assert np.isfinite(next(iter(bm.Loader(ds, 3, transforms=[transform])))["X"]).all()


def test_log1p_is_quiet_above_minus_one():
    values = np.float32([[-0.5, np.nan, 2]])
    (batch,) = bm.Loader(bm.from_arrays({"X": values}), 1, transforms=[bm.Log1p("X")])
    np.testing.assert_allclose(batch["X"], np.log1p(values), rtol=1e-6)


def test_a_warning_that_is_raised_loses_no_batch():
    batches = iter(bm.Loader(bm.from_arrays({"X": SCALED}), 1, transforms=[bm.Log1p("X")]))
    with pytest.raises(UserWarning, match="Log1p"):
        next(batches)
    assert [batch.rows[0] for batch in batches] == [0, 1, 2, 3]


@pytest.mark.parametrize("form", ["dense", "csr"])
@pytest.mark.parametrize("dtype", [np.uint8, np.int8, np.int16])
def test_a_sum_of_duplicate_genes_does_not_wrap_in_silence(form, dtype):
    most = np.iinfo(dtype).max
    matrix = np.array([[most - 1, 1, 7], [most, 2, 7], [most, 3, 7]], dtype)
    ds = bm.from_anndata(cells(matrix, "aab", form), duplicate_genes="sum")
    assert ds[0]["X"].tolist() == [most, 7]
    for read in (
        lambda: ds[:],
        ds.to_arrow,
        lambda: list(bm.Loader(ds, 1)),
        lambda: list(bm.Loader(ds, 1, sparse="csr")),
    ):
        with pytest.warns(UserWarning, match=r"wraps around.*Cast\('X'") as given:
            read()
        assert len(given) == 1
    (batch,) = bm.Loader(ds, 3, transforms=[bm.Cast("X", "int32")])
    assert_same(batch["X"], np.int32([[most, 7], [most + 2, 7], [most + 3, 7]]))


@pytest.mark.measures_memory
def test_the_width_of_a_sparse_field_costs_no_memory():
    run_python("""
        import resource
        import numpy as np, scipy.sparse
        import batchmill as bm

        last = 2 * 10**9 - 1
        parts = np.float32([1, 2, 1]), np.int32([last, 5, last]), np.int32([0, 3])
        ds = bm.from_arrays({"X": scipy.sparse.csr_matrix(parts, shape=(1, last + 1))})
        before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        steps = [bm.NormalizeTotal("X", 8), bm.Log1p("X")]
        (batch,) = bm.Loader(ds, 1, sparse="csr", transforms=steps)
        assert batch["X"].indices.tolist() == [5, last]
        np.testing.assert_allclose(batch["X"].data, np.log1p([4, 4]), rtol=1e-6)
        assert resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before < 100_000
    """)
