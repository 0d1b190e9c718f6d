"""Several fields in `by`, `stratify` and `balance`."""

import numpy as np
import pandas as pd
import pytest
from cell_support import cells

import batchmill as bm

RNG = np.random.default_rng(0)
OBS = pd.DataFrame(
    {
        "drug": pd.Categorical(RNG.choice(["a", "b", None], 2000, p=[0.8, 0.15, 0.05])),
        "line": RNG.choice(["x", "y", "z"], 2000, p=[0.7, 0.2, 0.1]),
        "dose": RNG.random(2000),
    }
)
PAIR = (OBS["drug"].astype(str) + OBS["line"]).to_numpy()
FIELDS = ["obs/drug", "obs/line"]


@pytest.fixture
def ds():
    return bm.from_anndata(cells(np.ones((2000, 1)), **{k: v.array for k, v in OBS.items()}))


def test_each_combination_stays_on_one_side(ds):
    a, b = (one.source_rows for one in ds.split({"a": 0.6, "b": 0.4}, by=FIELDS).values())
    assert sorted([*a, *b]) == [*range(2000)]
    assert not set(PAIR[a]) & set(PAIR[b])
    assert set(OBS["drug"][a]) & set(OBS["drug"][b]) and set(OBS["line"][a]) & set(OBS["line"][b])


def test_each_combination_is_divided_in_the_fractions(ds):
    rows = ds.split({"a": 0.75, "b": 0.25}, stratify=tuple(FIELDS))["b"].source_rows
    for pair in set(PAIR):
        assert abs((PAIR[rows] == pair).sum() - (pair == PAIR).sum() / 4) <= 1


def test_a_list_of_one_field_is_that_field(ds):
    one, listed = (ds.split({"a": 0.5, "b": 0.5}, by=by)["a"] for by in ("obs/line", ["obs/line"]))
    assert one.source_rows.tolist() == listed.source_rows.tolist()


def test_complete_combinations_are_equally_likely_and_a_state_knows_them(ds):
    loader = bm.Loader(ds.select(FIELDS), 1000, balance=FIELDS, epoch_rows=12_000)
    drawn = pd.Series(PAIR[np.concatenate([batch.rows for batch in loader])]).value_counts()
    assert sorted(drawn.index) == ["ax", "ay", "az", "bx", "by", "bz"]
    assert (abs(drawn - 2000) < 200).all()
    other = bm.Loader(ds.select(FIELDS), 1000, balance=FIELDS[0], epoch_rows=12_000)
    with pytest.raises(ValueError, match="labels to balance"):
        other.load_state_dict(loader.state_dict())


def test_bad_fields_are_refused(ds):
    with pytest.raises(ValueError, match="at least one field for by"):
        ds.split({"a": 1}, by=[])
    with pytest.raises(ValueError, match="'obs/drug' with 'obs/line', which has only 9"):
        ds.split(dict.fromkeys("abcdefghij", 0.1), by=FIELDS)
    with pytest.raises(KeyError, match="obs/lines"):
        ds.split({"a": 1}, stratify=["obs/drug", "obs/lines"])
    with pytest.raises(ValueError, match="'obs/dose' is float64"):
        bm.Loader(ds, 4, balance=["obs/drug", "obs/dose"])
    with pytest.raises(TypeError, match="name of a field for balance"):
        bm.Loader(ds, 4, balance=["obs/drug", 3])
