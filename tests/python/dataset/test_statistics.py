"""`Dataset.statistics` against NumPy in float64."""

import signal
import threading
import time
import warnings

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from cell_support import cells, counts, dense, read_quietly, saved
from support import write_h5, write_h5ad

import batchmill as bm

pytestmark = pytest.mark.usefixtures("warnings_are_errors")


def assert_figures(found, values, axis=0, rtol=1e-11):
    values = np.asarray(values, np.float64)
    with warnings.catch_warnings(action="ignore"):
        expected = {
            "count": np.ones(values.shape, np.int64).sum(axis),
            "mean": values.mean(axis),
            "var": values.var(axis, ddof=1),
            "min": values.min(axis),
            "max": values.max(axis),
            "nonzero": (values != 0).sum(axis),
        }
    assert list(found) == list(expected)
    for name, figure in expected.items():
        np.testing.assert_allclose(found[name], figure, rtol, 1e-13, err_msg=name, strict=True)


def of_group(figures, group):
    return {name: figure[group] for name, figure in figures.items()}


@pytest.mark.parametrize("form", ["dense", "csr", "csc"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int16, np.bool_])
def test_each_gene_has_numpys_figures(tmp_path, form, dtype):
    x = (counts(150, 600) * np.resize([1, -1, 1], 600)).astype(dtype)
    x[:, 0], x[:, 1] = 0, 3
    ds = bm.open(saved(cells(x, form=form), tmp_path / "a.h5ad"))
    assert_figures(ds.statistics("X"), x)
    rows = ds.statistics("X", per="row")
    np.testing.assert_array_equal(rows["sum"], x.sum(1, dtype=np.float64), strict=True)
    np.testing.assert_array_equal(rows["nonzero"], (x != 0).sum(1), strict=True)


@pytest.mark.parametrize("form", ["dense", "csr"])
def test_by_gives_each_category_its_own_and_leaves_out_missing_labels(form):
    x, codes = counts(90, 7), np.resize([2, 0, -1, 0], 90)
    kind = pd.Categorical.from_codes(codes, ["z", "unused", "a"])
    ds = bm.from_anndata(cells(x, form=form, kind=kind, plain=codes * 10))
    found = ds.statistics("X", by="obs/kind")
    for code in (0, 2):
        assert_figures(of_group(found, code), x[codes == code])
    assert not found["count"][1].any()
    assert np.isnan([found[name][1] for name in ("mean", "var", "min", "max")]).all()
    found = ds.statistics("X", by="obs/plain")
    for group, code in enumerate([-1, 0, 2]):
        assert_figures(of_group(found, group), x[codes == code])


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_matrix])
def test_no_bit_depends_on_threads_or_memory(tmp_path, form):
    x = np.random.default_rng(0).normal(size=(300, 1100)) * counts(300, 1100)
    ds = bm.open(write_h5ad(tmp_path / "a.h5ad", form(x), np.arange(300) % 3, chunk=4096))
    first, *others = (
        ds.statistics("X", by="obs/label", threads=threads, memory=memory)
        for threads, memory in [(1, "2GiB"), (2, "1MiB"), (7, "3MiB")]
    )
    assert_figures(of_group(first, 1), x[1::3])
    for other in others:
        assert all(other[name].tobytes() == first[name].tobytes() for name in first)


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_matrix])
def test_a_large_mean_does_not_swamp_the_variance(form):
    x = 1e9 + np.random.default_rng(0).normal(size=(5000, 3))
    x[:, 2] = 0.1
    found = bm.from_arrays({"x": form(x)}).statistics("x")
    assert_figures(found, x, rtol=1e-6)
    assert found["var"][2] == 0


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_matrix])
def test_nan_and_infinity_spread_as_in_numpy(form):
    x = counts(6, 5)
    x[0, 0], x[3, 1], x[2, 2], x[1:3, 3] = np.nan, np.nan, np.inf, [np.inf, -np.inf]
    assert_figures(bm.from_arrays({"x": form(x)}).statistics("x"), x)


def test_repeated_unsorted_and_stored_zero_entries_count_as_their_matrix(tmp_path):
    parts = np.int8([100, 1, 100, 0, 2, -2]), [2, 0, 2, 1, 0, 0], [0, 4, 6, 6]
    ds = bm.open(write_h5ad(tmp_path / "a.h5ad", scipy.sparse.csr_matrix(parts, (3, 3))))
    assert_figures(ds.statistics("X"), [[1, 0, 200], [0, 0, 0], [0, 0, 0]])
    assert ds.statistics("X", per="row")["nonzero"].tolist() == [2, 0, 0]


def test_views_and_transforms_act_first(tmp_path):
    x, rows = counts(200, 30), [150, 3, 3, *range(20, 120)]
    path = saved(cells(x, n=np.arange(200)), tmp_path / "a.h5ad")
    ds = bm.open(path, genes=["g9", "g2", "g20"]).take(rows)
    steps = [bm.NormalizeTotal("X", 100, over="all"), bm.Cast("obs/n", "f4"), bm.Log1p("X")]
    expected = np.log1p(x / x.sum(1, keepdims=True) * 100)[rows][:, [9, 2, 20]]
    assert_figures(ds.statistics("X", steps), expected, rtol=1e-5)


@pytest.mark.parametrize(
    ("shape", "channels", "axis"),
    [
        ((40, 30, 3), None, 3),
        ((3, 50, 60), None, 1),
        ((2, 4, 9, 7), None, 2),
        ((6, 5, 7), "first", 1),
    ],
)
def test_images_have_figures_for_each_channel_or_pixel(tmp_path, shape, channels, axis):
    x = np.random.default_rng(0).integers(0, 256, (21, *shape), np.uint8)
    ds = bm.open(write_h5(tmp_path / "a.h5", 4, x=x, y=np.arange(21) % 2))
    assert_figures(ds.statistics("x"), x)
    found = ds.statistics("x", by="y", per="channel", channels=channels)
    assert_figures(of_group(found, 1), x[1::2], tuple(set(range(x.ndim)) - {axis}))
    again = ds.statistics("x", by="y", per="channel", channels=channels, threads=3, memory="256KiB")
    assert again["var"].tobytes() == found["var"].tobytes()


def test_grey_images_single_numbers_and_ragged_rows():
    rng = np.random.default_rng(0)
    grey, steps = rng.random((5, 4, 6)), [rng.random((n, 3)) for n in (4, 0, 1, 9, 2)]
    ds = bm.from_arrays({"grey": grey, "n": np.arange(5), "steps": steps})
    assert_figures(ds.statistics("grey", per="channel"), grey.reshape(-1, 1))
    assert_figures(ds.statistics("n"), np.arange(5))
    assert_figures(ds.statistics("steps"), np.concatenate(steps))
    np.testing.assert_allclose(ds.statistics("steps", per="row")["sum"], [s.sum() for s in steps])


def test_no_rows_give_a_count_of_zero():
    ds = bm.from_anndata(cells(counts(4, 3))).take([])
    found = ds.statistics("X")
    assert found["count"].tolist() == [0] * 3 and np.isnan(found["mean"]).all()
    assert ds.statistics("X", per="row")["sum"].shape == (0,)


@pytest.mark.parametrize(
    ("field", "options", "error", "text"),
    [
        ("nothing", {}, KeyError, "nothing"),
        ("name", {}, TypeError, "real numbers"),
        ("x", {"by": "x"}, TypeError, "one label a row"),
        ("x", {"by": "n", "per": "row"}, ValueError, "takes no by"),
        ("x", {"per": "gene"}, ValueError, "'element', 'channel', 'row'"),
        ("x", {"per": "channel"}, ValueError, "which axis"),
        ("n", {"per": "channel"}, TypeError, "needs images"),
        ("x", {"channels": "last"}, ValueError, "per="),
        ("x", {"transforms": [bm.RandomFlip("x", channels="last")]}, ValueError, "random"),
        ("x", {"transforms": [bm.Log1p("y")]}, KeyError, "Log1p"),
        ("x", {"transforms": [abs]}, TypeError, "only batchmill's"),
        ("x", {"by": "n", "memory": "4KiB"}, ValueError, '54 sets .* memory="1MiB"'),
        ("x", {"threads": 0}, ValueError, "threads from 1"),
    ],
)
def test_a_bad_request_says_what_is_wrong(field, options, error, text):
    ds = bm.from_arrays({"x": np.ones((2, 3, 3, 3)), "n": np.arange(2), "name": ["a", "b"]})
    with pytest.raises(error, match=text):
        ds.statistics(field, **options)


def test_progress_is_drawn_if_asked_for_and_not_for_a_short_pass(capfd):
    ds = bm.from_arrays({"x": np.ones((1200, 2))})
    ds.statistics("x")
    assert capfd.readouterr().err == ""
    ds.statistics("x", progress=True)
    assert "1,200/1,200" in capfd.readouterr().err


def test_ctrl_c_ends_a_pass():
    endless = bm.concat([bm.from_arrays({"x": np.ones((1000, 10_000), np.uint8)})] * 20_000)
    threading.Timer(0.2, signal.raise_signal, [signal.SIGINT]).start()
    start = time.monotonic()
    with pytest.raises(KeyboardInterrupt):
        endless.statistics("x", memory="16MiB")
    assert time.monotonic() - start < 20


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "name", ["scvi_pbmc_5k_protein", "soma_pbmc_small_csc", "scanpy_pbmc68k_reduced_modern"]
)
def test_real_files_have_numpys_figures(corpus, name):
    path = corpus / "singlecell" / f"{name}.h5ad"
    assert_figures(bm.open(path, "X").statistics("X"), dense(read_quietly(path).X))
