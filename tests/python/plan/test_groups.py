"""bm.Groups, against what NumPy and pandas say of the same labels."""

import pickle
from collections import Counter

import anndata
import h5py
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import scipy.stats
from ranks import Job
from support import epoch_rows, flat, write_h5ad

import batchmill as bm

pytestmark = pytest.mark.usefixtures("warnings_are_errors")

ROWS, GENES, SIZE = 6000, 400, 8
RNG = np.random.default_rng(0)
COUNTS = scipy.sparse.csr_matrix(
    ((RNG.random((ROWS, GENES)) < 0.4) * RNG.geometric(0.5, (ROWS, GENES))).astype("f4")
)
DRUGS = RNG.integers(0, 12, ROWS // 12).repeat(12)
DRUGS[[5, 3000, 5990]] = 12  # Too few for a run.
LINES = RNG.integers(0, 3, ROWS)
GROUP = DRUGS * 3 + LINES
SERVED = np.flatnonzero(DRUGS != 0).tolist()
BY = ["obs/drug", "obs/line"]
ORDERS = {
    "stored": {},
    "stored, streamed": {"memory": "1536KiB"},
    "exact": {"shuffle": True},
    "exact, streamed": {"shuffle": "exact", "memory": "1536KiB"},
    "rolling": {"shuffle": True, "memory": "1536KiB"},
    "blocks": {"shuffle": bm.BlockShuffle(20, 400), "memory": "1536KiB"},
}
ROLLING = {**ORDERS["rolling"], "sparse": "csr"}


def sets(short="repeat", size=SIZE, groups=2):
    return bm.Groups(BY, size, groups, short, control={"obs/drug": "d0"}, match="obs/line")


@pytest.fixture(scope="module")
def ds(tmp_path_factory):
    path = write_h5ad(tmp_path_factory.mktemp("screen") / "a.h5ad", COUNTS, chunk=600)
    drugs = pd.Categorical.from_codes(DRUGS, [f"d{number}" for number in range(13)])
    obs = pd.DataFrame({"drug": drugs, "line": LINES}, np.arange(ROWS).astype(str).astype(object))
    with h5py.File(path, "a") as file:
        anndata.io.write_elem(file, "obs", obs)
    return bm.open(path, ["X", *BY])


def runs_of(batch):
    return np.split(batch.rows, np.cumsum(batch.lengths["groups"])[:-1])


def labels(*runs, **fields):
    return bm.from_arrays({"y": np.repeat(np.arange(len(runs)), runs), **fields})


@pytest.mark.parametrize("order", ORDERS)
def test_each_run_is_of_one_group_and_each_row_has_a_matched_control(ds, order):
    loader = bm.Loader(ds, batching=sets(), row_field="row", sparse="csr", **ORDERS[order])
    assert ("rolling shuffle" in loader.explain()) == (order == "rolling")
    batches = list(loader)
    assert len(batches) == len(loader)
    for batch in batches:
        assert all(len(run) == SIZE and len(set(GROUP[run])) == 1 for run in runs_of(batch))
        controls = batch["control/row"]
        assert np.array_equal(batch["row"], batch.rows)
        assert not DRUGS[controls].any() and not batch["control/obs/drug"].any()
        assert np.array_equal(LINES[controls], LINES[batch.rows])
        assert np.array_equal(batch["X"].toarray(), COUNTS[batch.rows].toarray())
        assert np.array_equal(batch["control/X"].toarray(), COUNTS[controls].toarray())
    rows = flat(batch.rows.tolist() for batch in batches)
    assert sorted(set(rows)) == SERVED
    filled = sum(-size % SIZE for size in Counter(GROUP[SERVED]).values())
    assert len(rows) == loader.stats()["rows"] == len(SERVED) + filled
    assert loader.stats()["rows_repeated"] == filled


@pytest.mark.parametrize("order", ["stored", "exact", "rolling"])
def test_a_groups_last_run_is_kept_short_or_dropped(ds, order):
    sizes = Counter(GROUP[SERVED])
    options = {"sparse": "csr", **ORDERS[order]}
    kept = flat(map(runs_of, bm.Loader(ds, batching=sets("keep"), **options)))
    assert sorted(flat(kept)) == SERVED
    assert sorted((GROUP[run[0]], len(run)) for run in kept if len(run) != SIZE) == sorted(
        (group, size % SIZE) for group, size in sizes.items() if size % SIZE
    )
    loader = bm.Loader(ds, batching=sets("drop"), **options)
    rows = flat(epoch_rows(loader))
    assert len(set(rows)) == len(rows) == len(SERVED) - loader.stats()["rows_dropped"]
    assert Counter(GROUP[rows]) == +Counter({g: n - n % SIZE for g, n in sizes.items()})


def test_a_run_is_filled_with_as_many_different_rows_as_its_group_has():
    found = epoch_rows(bm.Loader(labels(6, 3, 1), batching=bm.Groups("y", 4)))
    assert found == [[0, 1, 2, 3], [4, 5, 3, 2], [6, 7, 8, 8], [9, 9, 9, 9]]


def test_drop_last_leaves_only_whole_batches_and_counts_the_rest():
    loader = bm.Loader(labels(8, 8, 3), batching=bm.Groups("y", 4, groups=2), drop_last=True)
    assert flat(epoch_rows(loader)) == list(range(16))
    assert loader.stats()["rows_dropped"] == 3


def test_ranks_with_too_few_runs_repeat_one_and_say_so():
    job = Job(labels(4, 4), 3, batching=bm.Groups("y", 4))
    assert [len(batches) for batches in job.run()] == [1, 1, 1]
    assert (job.total("rows"), job.total("rows_repeated")) == (12, 4)


def test_the_pool_decodes_rows_and_controls_about_once(ds):
    loader = bm.Loader(ds, batching=sets(), **ROLLING)
    assert len(flat(epoch_rows(loader))) >= len(SERVED)
    assert loader.stats()["bytes_decoded"] < 1.7 * 8 * COUNTS.nnz


def test_runs_that_the_pool_cannot_hold_are_right_and_explained(ds):
    loader = bm.Loader(ds, batching=sets("keep", 96, 1), shuffle=True, memory="2MiB", sparse="csr")
    assert "rows wait for their runs to fill" in loader.explain()
    rows = []
    for batch in loader:
        assert np.array_equal(batch["X"].toarray(), COUNTS[batch.rows].toarray())
        rows += batch.rows.tolist()
    assert sorted(rows) == SERVED


def pairs(loader):
    return [(batch.rows.tolist(), batch["control/row"].tolist()) for batch in loader]


def test_sets_and_controls_follow_the_seed_and_the_epoch_alone(ds):
    options = {"batching": sets(), "row_field": "row", **ROLLING}
    loader = bm.Loader(ds, threads=3, **options)
    first, second = pairs(loader), pairs(loader)
    assert first == pairs(pickle.loads(pickle.dumps(bm.Loader(ds, threads=1, **options))))
    runs = [{frozenset(rows[:SIZE]) for rows, _ in epoch} for epoch in (first, second)]
    assert len(runs[0] & runs[1]) < 5

    loader = bm.Loader(ds, **options)
    batches = iter(loader)
    for _ in range(100):
        next(batches)
    resumed = bm.Loader(ds, **options)
    resumed.load_state_dict(loader.state_dict())
    assert pairs(resumed) == first[100:]


@pytest.mark.parametrize("short", ["keep", "drop", "repeat"])
@pytest.mark.parametrize("order", ["stored", "exact", "rolling"])
def test_an_epoch_goes_on_over_other_numbers_of_ranks(ds, order, short):
    rows, state, repeated = [], None, 0
    for ranks, steps in [(2, 31), (5, 7), (3, None)]:
        job = Job(ds, ranks, state, batching=sets(short), sparse="csr", **ORDERS[order])
        batches = job.run(steps)
        assert len({len(own) for own in batches}) == 1
        rows += flat(flat(batches))
        repeated += job.total("rows_repeated")
        state = job.state()
    dropped = job.loaders[0].stats()["rows_dropped"]
    assert len(rows) - repeated == len(set(rows)) == len(SERVED) - dropped
    assert set(rows) <= set(SERVED)
    remainders = sum(size % SIZE for size in Counter(GROUP[SERVED]).values())
    assert dropped == (remainders if short == "drop" else 0)


@pytest.mark.parametrize("shuffle", ["exact", bm.BlockShuffle(10, 100)])
def test_all_controls_are_equally_likely(shuffle):
    ds = bm.from_arrays({"y": np.arange(4000) % 20})
    rule = bm.Groups("y", 8, groups=16, control={"y": 0})
    loader = bm.Loader(ds, batching=rule, shuffle=shuffle, row_field="row")
    drawn = np.concatenate([batch["control/row"] for _ in range(3) for batch in loader])
    assert scipy.stats.chisquare(np.bincount(drawn // 20, minlength=200)).pvalue > 1e-3


@pytest.mark.parametrize("shuffle", ["exact", bm.BlockShuffle(4, 40)])
def test_small_scattered_groups_do_not_all_come_last(shuffle):
    y = np.where(np.arange(4000) % 4, 0, 1 + np.arange(4000) // 4 % 125)
    loader = bm.Loader(bm.from_arrays({"y": y}), batching=bm.Groups("y", 8), shuffle=shuffle)
    places = np.flatnonzero([batch["y"][0] for batch in loader]) / len(loader)
    assert 0.4 < places.mean() < 0.6


def test_missing_values_are_a_group_and_controls_may_have_several_labels():
    dose = np.array([0.1, 0, np.nan, 2, np.nan, 2, 0, 0.1], "f4")
    ds = bm.from_arrays({"dose": dose, "vehicle": list("abababba")})
    rule = bm.Groups("dose", 2, control={"dose": [0, 0.1]}, match="vehicle")
    batches = list(bm.Loader(ds, batching=rule))
    assert [batch.rows.tolist() for batch in batches] == [[2, 4], [3, 5]]
    assert [batch["control/vehicle"] for batch in batches] == [["a", "a"], ["b", "b"]]
    both = bm.Groups("vehicle", 8, short="keep", control={"dose": [0, 2], "vehicle": "b"})
    assert epoch_rows(bm.Loader(ds, batching=both)) == [[0, 2, 4, 7]]


def test_controls_are_transformed_and_padded_by_themselves():
    ds = labels(1, 2, ids=[np.arange(5), np.arange(2), np.arange(3)])
    pad = bm.Pad("ids", -1, mask=True)
    (batch,) = bm.Loader(ds, batching=bm.Groups("y", 2, control={"y": 0}), transforms=[pad])
    assert batch["ids"].tolist() == [[0, 1, -1], [0, 1, 2]]
    assert batch["control/ids"].tolist() == [[0, 1, 2, 3, 4]] * 2
    assert batch["control/attention_mask"].all()
    assert {name: value.tolist() for name, value in batch.lengths.items()} == {
        "groups": [2],
        "ids": [2, 3],
        "control/ids": [5, 5],
    }


def test_a_group_with_no_control_is_named(ds):
    part = ds.take((DRUGS != 0) | (LINES[0] != LINES))
    group = f"obs/drug='d{DRUGS[0]}', obs/line={LINES[0]}"
    with pytest.raises(ValueError, match=f"{group} has no control with obs/line=., and nor do 1"):
        len(bm.Loader(part, batching=sets()))


def test_a_state_is_refused_for_other_sets():
    y = np.arange(1000) % 5
    state = bm.Loader(bm.from_arrays({"y": y}), batching=bm.Groups("y", 4)).state_dict()
    with pytest.raises(ValueError, match=r"Groups\(4, 1, repeat\)"):
        bm.Loader(bm.from_arrays({"y": y}), batching=bm.Groups("y", 5)).load_state_dict(state)
    y[100] = 3
    with pytest.raises(ValueError, match="groups and controls changed"):
        bm.Loader(bm.from_arrays({"y": y}), batching=bm.Groups("y", 4)).load_state_dict(state)


def test_a_dataset_with_no_rows_or_no_whole_run_has_no_batches():
    assert epoch_rows(bm.Loader(labels(2).take([]), batching=bm.Groups("y", 4))) == []
    loader = bm.Loader(labels(2, 3), batching=bm.Groups("y", 4, short="drop"), shuffle=True)
    assert (epoch_rows(loader), loader.stats()["rows_dropped"]) == ([], 5)


@pytest.mark.parametrize(
    ("rule", "options", "error", "message"),
    [
        ({"by": []}, {}, ValueError, "one field or more"),
        ({"by": "obs/drugs"}, {}, KeyError, "obs/drug'"),
        ({"by": "X"}, {}, ValueError, "but 'X' is sparse"),
        ({"size": 0}, {}, ValueError, "size=0"),
        ({"size": 2**40, "groups": 2**40}, {}, ValueError, "expected batches of 1 to"),
        ({"size": 2**29}, {}, ValueError, "memory"),
        ({"short": "pad"}, {}, ValueError, "repeat"),
        ({"match": "obs/line"}, {}, ValueError, "match needs control"),
        ({"control": "d0"}, {}, TypeError, "expected a dict"),
        ({"control": {"obs/drug": None}}, {}, TypeError, "a label or a list"),
        ({"control": {"obs/drug": []}}, {}, ValueError, "no label for 'obs/drug'"),
        ({"control": {"obs/drug": ["d0", "D1"]}}, {}, ValueError, "'D1' is not a value of.*'d1'"),
        ({"control": {"obs/line": "0"}}, {}, ValueError, "'0' is not .* which has 0, 1, 2"),
        ({"control": {"obs/line": [0, 1, 2]}}, {}, ValueError, "all 6,000 rows are controls"),
        ({}, {"balance": "obs/line"}, ValueError, "cannot be combined"),
    ],
)
def test_bad_arguments_name_their_cause(ds, rule, options, error, message):
    with pytest.raises(error, match=message):
        len(bm.Loader(ds, batching=bm.Groups(**{"by": BY, "size": 4, **rule}), **options))


def test_a_field_that_controls_would_hide_is_refused():
    ds = labels(2, 2, **{"control/y": np.zeros(4)})
    with pytest.raises(ValueError, match="'control/y' for itself"):
        bm.Loader(ds, batching=bm.Groups("y", 2, control={"y": 0}))
