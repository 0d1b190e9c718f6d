"""`join`, against pandas."""

import pickle

import numpy as np
import pandas as pd
import pytest
from cell_support import cells, counts, saved
from pandas.testing import assert_frame_equal

import batchmill as bm

SAMPLES = pd.DataFrame(
    {
        "age": np.int16([30, 40, 50, 60]),
        "sex": pd.Categorical(["m", "f", "f", None]),
        "site": ["x", "yy", "", "z"],
        "visits": pd.array([1, None, 3, 4], "Int32"),
    },
    ["s2", "s0", "s1", "other"],
)
OWN = [f"s{i % 3}" for i in range(50)]


@pytest.mark.parametrize("form", [pd.Categorical, list])
def test_it_adds_what_pandas_would_and_the_view_works_like_any(tmp_path, form):
    adata = cells(counts(50, 3), sample=form(OWN))
    frame = SAMPLES.copy()
    view = bm.open(saved(adata, tmp_path / "a.h5ad")).take(slice(5, None)).join(frame, "obs/sample")
    frame["age"] = 0
    expected = SAMPLES.loc[OWN].set_axis(adata.obs_names).iloc[5:]
    again = pickle.loads(pickle.dumps(view))
    assert_frame_equal(again.obs.drop(columns="sample"), expected)
    options = {"balance": "obs/sex", "cache": bm.DiskCache(tmp_path / "cache")}
    bm.Loader(again, 8, **options).load_state_dict(bm.Loader(view, 8, **options).state_dict())
    for batch in bm.Loader(view, 8, **options):
        assert batch["obs/age"].tolist() == expected["age"].iloc[batch.rows].tolist()
        assert batch["obs/site"] == expected["site"].iloc[batch.rows].tolist()


def test_cells_join_on_their_names_by_default(tmp_path):
    ds = bm.open(saved(cells(counts(3, 2)), tmp_path / "a.h5ad")).take([2, 0])
    score = pd.Series([0.5, 1.5, 2.5], ["c1", "c0", "c2"], name="score")
    assert ds.join(score)[:]["obs/score"].tolist() == [2.5, 1.5]


def test_other_rows_get_the_plain_names_and_numbers_match_across_types():
    ds = bm.from_arrays({"id": np.float32([2, 1, 2])})
    assert ds.join(pd.DataFrame({"y": [10, 20]}, [1, 2]), "id")[:]["y"].tolist() == [20, 10, 20]


def test_a_label_that_the_frame_lacks_is_an_error_or_missing():
    ds = bm.from_anndata(cells(counts(3, 2), sample=pd.Categorical(["s0", "lost", None])))
    with pytest.raises(ValueError, match="index lacks 1 of its labels, in 1 row: 'lost'"):
        ds.join(SAMPLES, "obs/sample")
    batch = ds.join(SAMPLES, "obs/sample", unseen="missing")[:]
    np.testing.assert_array_equal(batch["obs/age"], [40, np.nan, np.nan])
    assert (batch["obs/sex"].tolist(), batch["obs/site"]) == ([0, -1, -1], ["yy", None, None])
    assert np.isnan(ds.take([2]).join(SAMPLES, "obs/sample")[0]["obs/age"])
    assert np.isnan(ds.join(SAMPLES[:0], "obs/sample", unseen="missing")[0]["obs/age"])


@pytest.mark.parametrize(
    ("frame", "on", "error", "message"),
    [
        (
            SAMPLES.iloc[[0, 1, 2, 1]],
            "obs/sample",
            ValueError,
            "'s0' more than once, in rows 1 and 3",
        ),
        (SAMPLES.set_axis(["s0", "s1", "s2", None]), "obs/sample", ValueError, "missing in row 3"),
        (SAMPLES.reset_index(), "obs/sample", ValueError, "text such as s0, but .* numbers"),
        (SAMPLES.assign(sample=1), "obs/sample", ValueError, "one of its columns"),
        (SAMPLES.set_index("age", append=True), "obs/sample", ValueError, "one level"),
        (SAMPLES, "sample", KeyError, "obs/sample"),
        (SAMPLES, "X", ValueError, "one number, string or category a row"),
        ({"age": [1]}, "obs/sample", TypeError, "pandas DataFrame"),
    ],
)
def test_a_bad_join_is_refused(frame, on, error, message):
    with pytest.raises(error, match=message):
        bm.from_anndata(cells(counts(50, 2), sample=OWN)).join(frame, on)


def test_keys_that_were_left_in_a_column_are_not_taken_for_row_numbers(tmp_path):
    ds = bm.open(saved(cells(counts(3, 2), donor=[0, 1, 2]), tmp_path / "a.h5ad"))
    frame = pd.DataFrame({"donor": [2, 1, 0], "age": [52, 51, 50]})
    with pytest.raises(ValueError, match=r"pass frame.set_index\('donor'\)"):
        ds.join(frame, "obs/donor")
    assert ds.join(frame.set_index("donor"), "obs/donor").obs["age"].tolist() == [50, 51, 52]
    with pytest.raises(ValueError, match="'obs/donor' already"):
        ds.join(frame.set_axis(ds.obs.index))
