"""Splits, masks, weights and balance."""

import pickle

import numpy as np
import pandas as pd
import pytest
from cell_support import cells, counts, replace, saved
from support import assert_epoch_equals, assert_same, epoch_rows, flat, numbered

import batchmill as bm

SIZES = [12_000, 5000, 2000, 700, 250, 40, 10]
KINDS = np.repeat(np.arange(len(SIZES)), SIZES)
SMALL = "1MiB"


def rows_of(parts):
    return {name: part[:]["n"].tolist() for name, part in parts.items()}


def labelled(**fields):
    return bm.from_arrays({"n": np.arange(len(next(iter(fields.values())))), **fields})


def test_a_split_is_disjoint_sorted_and_decided_by_its_seed():
    fractions = {"train": 0.7, "val": 0.2, "test": 0.1, "none": 0}
    parts = numbered(1000).split(fractions, seed=1)
    rows = rows_of(parts)
    assert [len(part) for part in rows.values()] == [700, 200, 100, 0]
    assert sorted(flat(rows.values())) == list(range(1000))
    assert all(part == sorted(part) for part in rows.values())
    assert rows == rows_of(pickle.loads(pickle.dumps(parts)))
    assert rows == rows_of(numbered(1000).split(fractions, seed=1))
    assert rows != rows_of(numbered(1000).split(fractions, seed=2))


def test_every_row_is_as_likely_to_be_held_out():
    ds = numbered(10)
    held = flat(rows_of(ds.split({"a": 0.7, "b": 0.3}, seed))["b"] for seed in range(500))
    np.testing.assert_allclose(np.bincount(held) / 500, 0.3, atol=0.08)


def test_a_stratified_split_divides_each_class():
    rows = rows_of(labelled(kind=KINDS).split({"a": 0.75, "b": 0.25}, stratify="kind"))
    np.testing.assert_allclose(np.bincount(KINDS[rows["b"]]), np.divide(SIZES, 4), atol=1)
    assert len(rows["b"]) == len(KINDS) / 4


@pytest.mark.parametrize("form", [np.asarray, lambda ids: [f"d{n}" for n in ids], np.float32])
def test_a_split_by_donor_keeps_each_on_one_side(form):
    donors = np.random.default_rng(0).integers(0, 40, 2000)
    ds = labelled(donor=form(donors))
    held_out = set()
    for seed in range(5):
        rows = rows_of(ds.split({"a": 0.8, "b": 0.2}, seed, by="donor"))
        assert not set(donors[rows["a"]]) & set(donors[rows["b"]])
        assert sorted(flat(rows.values())) == list(range(2000))
        assert abs(len(rows["b"]) - 400) <= np.bincount(donors).max() / 2
        held_out.add(frozenset(donors[rows["b"]]))
    assert len(held_out) == 5


def test_no_side_is_left_without_a_donor():
    ds = labelled(donor=np.repeat([0, 1, 2], [98, 1, 1]))
    for seed in range(6):
        parts = ds.split({"a": 0.9, "b": 0.05, "c": 0.05}, seed, by="donor")
        assert sorted(map(len, parts.values())) == [1, 1, 98]
    with pytest.raises(ValueError, match="4 parts by 'donor', which has only 3"):
        ds.split(dict.fromkeys("abcd", 0.25), by="donor")


def test_donors_can_be_stratified():
    donors = np.repeat(np.arange(20), 5)
    ds = labelled(donor=donors, ill=donors < 4)
    for seed in range(5):
        held = ds.split({"a": 0.75, "b": 0.25}, seed, by="donor", stratify="ill")["b"][:]
        assert (held["ill"].sum(), len(set(held["donor"]))) == (5, 5)


@pytest.mark.parametrize(
    ("fractions", "options", "error", "message"),
    [
        ({"a": 0.8, "b": 0.1}, {}, ValueError, "sum of 0.9"),
        ({"a": 1.5, "b": -0.5}, {}, ValueError, "between 0 and 1"),
        ({"a": np.nan}, {}, ValueError, "between 0 and 1"),
        ({}, {}, ValueError, "sum to 1"),
        ([0.8, 0.2], {}, TypeError, "expected fractions"),
        ({"a": 1}, {"by": "m"}, KeyError, "'m'"),
        ({"a": 1}, {"stratify": "wide"}, ValueError, "one number, string or category a row"),
    ],
)
def test_bad_splits_are_refused(fractions, options, error, message):
    with pytest.raises(error, match=message):
        labelled(wide=np.eye(4)).split(fractions, **options)


def write_kinds(path, kinds):
    adata = cells(counts(len(kinds), 40), kind=pd.Categorical(kinds))
    saved(adata, path)
    for name in ("data", "indices"):
        replace(path, f"X/{name}", getattr(adata.X, name), chunks=(512,), compression="lzf")
    return bm.open(path)


@pytest.fixture(scope="module")
def on_disk(tmp_path_factory):
    folder = tmp_path_factory.mktemp("kinds")
    mixed = np.random.default_rng(0).permutation(KINDS)
    return {"sorted": write_kinds(folder / "a", KINDS), "mixed": write_kinds(folder / "b", mixed)}


def test_a_mask_skips_the_chunks_that_it_does_not_use(on_disk):
    matrix, mask = counts(len(KINDS), 40), KINDS == 2
    loader = bm.Loader(on_disk["sorted"].select("X").take(mask), 100, shuffle=True, cache=False)
    assert_epoch_equals(loader, {"X": matrix[mask]})
    assert loader.stats()["bytes_decoded"] < 1.2 * 8 * np.count_nonzero(matrix[mask])


@pytest.mark.parametrize(
    ("layout", "memory"), [("sorted", "1GiB"), ("sorted", SMALL), ("mixed", SMALL)]
)
def test_classes_are_balanced_in_every_stretch_of_batches(on_disk, layout, memory):
    loader = bm.Loader(on_disk[layout], 140, balance="obs/kind", memory=memory)
    assert ("block shuffle" in loader.explain()) == (memory == SMALL)
    matrix, tallies = counts(len(KINDS), 40), []
    for batch in loader:
        assert_same(batch["X"], matrix[batch.rows])
        tallies.append(np.bincount(batch["obs/kind"], minlength=len(SIZES)))
    assert np.sum(tallies) == len(KINDS)
    np.testing.assert_allclose(np.sum(tallies, 0) / len(KINDS), 1 / 7, rtol=0.08)
    # Independent draws would give each class 200 +- 13 rows in ten batches.
    stretches = np.lib.stride_tricks.sliding_window_view(tallies[:-1], 10, axis=0).sum(-1)
    np.testing.assert_allclose(stretches, 200, atol=60)
    assert loader.stats()["bytes_decoded"] < 4 * 8 * np.count_nonzero(matrix)


@pytest.mark.parametrize("memory", ["1GiB", SMALL])
def test_rows_are_drawn_as_often_as_their_weights_say(on_disk, memory):
    weights = np.float64([0, 1, 2, 5])[np.arange(len(KINDS)) % 4] * (1 + (KINDS > 0))
    ds = on_disk["sorted"].select("X")
    loader = bm.Loader(ds, 500, weights=weights, epoch_rows=30_000, memory=memory)
    drawn = np.array(flat(epoch_rows(loader)))
    assert len(drawn) == 30_000
    values, times = np.unique(weights[drawn], return_counts=True)
    assert values.tolist() == [1, 2, 4, 5, 10]
    expected = [weights[weights == value].sum() / weights.sum() for value in values]
    np.testing.assert_allclose(times / 30_000, expected, rtol=0.1)
    # Reading in blocks must not cost variety.
    independent = (1 - np.exp(-30_000 * weights / weights.sum())).sum()
    assert len(set(drawn)) > 0.95 * independent


@pytest.mark.parametrize("memory", ["1GiB", SMALL])
def test_draws_are_repeatable_resumable_and_shared_between_ranks(on_disk, memory):
    def make(**options):
        ds = on_disk["sorted"]
        return bm.Loader(ds, 100, balance="obs/kind", epoch_rows=6000, memory=memory, **options)

    loader = make(threads=1)
    first, second = epoch_rows(loader), epoch_rows(loader)
    assert first != second
    stopped = make(threads=3)
    assert [batch.rows.tolist() for _, batch in zip(range(7), stopped, strict=False)] == first[:7]
    resumed = make()
    resumed.load_state_dict(stopped.state_dict())
    assert epoch_rows(resumed) == first[7:]
    ranks = [flat(epoch_rows(make(rank=rank, world_size=2))) for rank in (0, 1)]
    assert ranks[0] != ranks[1]
    for rows in ranks:
        np.testing.assert_allclose(np.bincount(KINDS[rows]), 3000 / 7, rtol=0.2)


def test_rows_without_a_label_are_never_drawn():
    kind = pd.Categorical(["a", None, "b", None, "b"], ["unused", "a", "b"])
    ds = bm.from_anndata(cells(counts(5, 2), kind=kind))
    drawn = flat(epoch_rows(bm.Loader(ds, 100, balance="obs/kind", epoch_rows=2000)))
    np.testing.assert_allclose(np.bincount(drawn) / 2000, [0.5, 0, 0.25, 0, 0.25], rtol=0.15)
