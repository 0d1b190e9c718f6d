"""bm.Shares, against counts that NumPy makes of the rows served."""

import pickle
from contextlib import nullcontext
from itertools import zip_longest

import numpy as np
import pytest
from ranks import Job
from support import flat, write_h5

import batchmill as bm

pytestmark = pytest.mark.usefixtures("warnings_are_errors")

# Each label has lengths of its own, so sorting parts the labels.
RNG = np.random.default_rng(0)
SIZES = [2400, 450, 150]
LABELS = np.repeat([0, 1, 2], SIZES)
LENGTHS = RNG.integers(np.array([8, 1, 24])[LABELS], np.array([24, 8, 48])[LABELS])
ROWS = len(LABELS)
WANTED = np.array([0.3, 0.25, 0.45])
BATCHINGS = {
    "single rows": {"batch_size": 1},
    "fixed size": {"batch_size": 4},
    "padded": {"batching": bm.TokenBudget(96)},
    "packed": {"batching": bm.Pack(96)},
}
ORDERS = {"exact": True, "blocks": bm.BlockShuffle(10, 200)}


def documents(lengths=LENGTHS, labels=LABELS):
    ids = [np.full(length, row, np.int32) for row, length in enumerate(lengths)]
    return bm.from_arrays({"input_ids": ids, "part": labels})


DS = documents()


def shares(unit="rows"):
    return bm.Shares("part", dict(enumerate(WANTED)), unit)


def amounts(batches, unit):
    """For each batch, the rows or tokens of each label."""
    weights = LENGTHS if unit == "tokens" else np.ones(ROWS)
    return np.array([np.bincount(LABELS[rows], weights[rows], 3) for rows in batches])


def worst_error(amounts, batches):
    sums = np.cumsum([np.zeros(3), *amounts], axis=0)
    windows = sums[batches:] - sums[:-batches]
    return np.abs(windows / windows.sum(1, keepdims=True) - WANTED).max()


def assert_used_up_first(steps, labels=LABELS):
    """After no step has a row come twice more than another of its label."""
    counts = np.zeros(len(labels), int)
    members = [labels == label for label in np.unique(labels)]
    for rows in steps:
        np.add.at(counts, rows, 1)
        assert all(np.ptp(counts[own]) <= 1 for own in members)


def by_step(ranks):
    return [flat(batches) for batches in zip_longest(*ranks, fillvalue=[])]


@pytest.mark.parametrize("unit", ["rows", "tokens"])
@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("batching", BATCHINGS)
def test_each_rank_keeps_the_shares(batching, order, unit):
    job = Job(DS, 3, shuffle=ORDERS[order], balance=shares(unit), **BATCHINGS[batching])
    ranks = job.run()
    assert len({len(batches) for batches in ranks}) == 1
    epoch = amounts(flat(ranks), unit)
    assert worst_error(epoch, len(epoch)) < 0.002
    assert epoch.sum() == (ROWS if unit == "rows" else pytest.approx(LENGTHS.sum(), abs=72))
    for batches in ranks:
        assert worst_error(amounts(batches, unit), 100) < 0.05
    if order == "exact":
        assert_used_up_first(by_step(ranks))


@pytest.mark.parametrize("unit", ["rows", "tokens"])
@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("batching", list(BATCHINGS)[1:])
def test_a_label_is_used_up_before_it_comes_again_across_epochs(batching, order, unit):
    ds, labels = DS.take(slice(0, None, 5)), LABELS[::5]
    options = {"shuffle": ORDERS[order], "balance": shares(unit), **BATCHINGS[batching]}
    job = Job(ds, 1, **options)
    epochs = [job.run()[0] for _ in range(4)]
    assert_used_up_first(flat(epochs), labels)
    assert set(flat(flat(epochs))) == set(range(len(ds)))
    for epoch in (3, 1):
        job.loaders[0].set_epoch(epoch)
        assert job.run()[0] == epochs[epoch]
    assert Job(ds, 1, seed=1, **options).run()[0] != epochs[0]


@pytest.mark.parametrize("shard", ["even", "uneven"])
@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("batching", list(BATCHINGS)[1:])
def test_a_resume_is_exact_on_any_number_of_ranks(batching, order, shard):
    ds = DS.take(slice(0, None, 3))
    options = {"shuffle": ORDERS[order], "balance": shares("tokens"), "shard": shard}
    options |= BATCHINGS[batching]
    whole = Job(ds, 3, **options).run()
    job = Job(ds, 3, **options)
    done = job.rows(17)
    assert Job(ds, 3, job.state(), **options).run() == [batches[17:] for batches in whole]
    for world_size, steps in ((2, 9), (5, 4), (1, None)):
        job = Job(ds, world_size, job.state(), **options)
        done += job.rows(steps)
    assert sorted(done) == sorted(flat(flat(whole)))


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("batching", list(BATCHINGS)[1:])
def test_the_shares_hold_after_a_resume_on_other_ranks(batching, order):
    options = {"shuffle": ORDERS[order], "balance": shares("tokens"), **BATCHINGS[batching]}
    job = Job(DS, 5, **options)
    job.run(11)
    for batches in Job(DS, 2, job.state(), **options).run():
        assert worst_error(amounts(batches, "tokens"), 100) < 0.05


@pytest.mark.parametrize("rule", [bm.Pack(256), bm.TokenBudget(256, row_multiple=4)])
def test_batches_stay_full_when_a_label_is_tiny(rule):
    labels = (np.arange(600) < 3).astype(int)
    ds = documents(np.full(600, 8), labels)
    job = Job(ds, 1, batching=rule, balance=bm.Shares("part", {0: 1, 1: 1}))
    (batches,) = job.run()
    assert len(batches) == -(-600 // 32)
    assert_used_up_first(batches, labels)


def test_batches_of_very_many_short_rows_do_not_tip_the_shares():
    labels = np.repeat([0, 1], 1500)
    ds = documents(np.repeat([1, 100], 1500), labels)
    loader = bm.Loader(ds, batching=bm.TokenBudget(500), balance=bm.Shares("part", {0: 1, 1: 1}))
    sums = np.cumsum([np.bincount(labels[batch.rows], minlength=2) for batch in loader], axis=0)
    windows = sums[100:] - sums[:-100]
    assert np.abs(windows[:, 0] / windows.sum(1) - 0.5).max() < 0.05


@pytest.mark.parametrize("overlong", ["drop", "truncate", "split"])
def test_only_tokens_that_are_served_count(overlong):
    rule = bm.Pack(128, max_length=30, overlong=overlong)
    with nullcontext() if overlong == "split" else pytest.warns(match="longer than 30"):
        batches = list(bm.Loader(DS, batching=rule, balance=shares("tokens")))
    served = np.zeros(3)
    for batch in batches:
        served += np.bincount(LABELS[batch.rows], batch.lengths["input_ids"], 3)
    np.testing.assert_allclose(served / served.sum(), WANTED, atol=0.002)


def test_token_files_are_mixed_by_their_names(tmp_path):
    paths = [tmp_path / "web.bin", tmp_path / "code.bin"]
    np.tile([1, 1, 1, 0], 1000).astype("u2").tofile(paths[0])
    np.tile([2] * 9 + [0], 100).astype("u2").tofile(paths[1])
    mixture = bm.Shares("source", {paths[0]: 2, paths[1]: 3}, unit="tokens")
    ds = bm.open(paths, dtype="uint16", separator=0, source_field="source")
    loader = pickle.loads(pickle.dumps(bm.Loader(ds, batching=bm.Pack(64), balance=mixture)))
    tokens = np.concatenate([batch["input_ids"][0] for batch in loader])
    assert np.bincount(tokens).tolist() == [500 + 300, 1500, 2700]
    assert "60% in 3.00 passes" in loader.explain()

    rows = bm.open(paths, dtype="uint16", sequence_length=20, source_field="source")
    (batch,) = bm.Loader(rows, 1000, balance=mixture)
    assert np.bincount(batch["source"]).tolist() == [100, 150]


def test_compressed_rows_are_read_by_blocks(tmp_path):
    x = np.arange(20_000, dtype="f4").repeat(64).reshape(-1, 64)
    path = write_h5(tmp_path / "a.h5", 16, x=x, part=np.repeat([0, 1], [16_000, 4000]))
    options = {"batch_size": 100, "balance": bm.Shares("part", {0: 1, 1: 1}), "memory": "2MiB"}
    job = Job(bm.open(path), 2, **options)
    assert "block shuffle" in job.loaders[0].explain()
    for loader in job.loaders:
        for batch in loader:
            assert np.array_equal(batch["x"][:, 0], batch.rows)
            assert len(np.unique(batch.rows // 16)) > 25
    assert job.total("bytes_decoded") < 1.2 * job.total("bytes_used")
    # The next epoch goes on with the same passes on other ranks.
    rows = (
        Job(bm.open(path), 2, **options).rows()
        + Job(bm.open(path), 7, job.state(), **options).rows()
    )
    assert_used_up_first([rows], np.repeat([0, 1], [16_000, 4000]))


def test_scattered_labels_are_used_up_in_blocks_too():
    labels = np.random.default_rng(0).integers(0, 8, 6000)
    mixture = bm.Shares("part", {label: 1 + label for label in range(8)})
    options = {"batch_size": 50, "shuffle": bm.BlockShuffle(4, 400), "balance": mixture}
    (batches,) = Job(bm.from_arrays({"part": labels}), 1, **options).run()
    assert_used_up_first(batches, labels)


def test_an_epoch_can_be_short_and_can_have_any_number():
    job = Job(DS, 1, batch_size=7, balance=shares(), epoch_rows=3)
    rows = flat(job.rows() for _ in range(100))
    assert np.bincount(LABELS[rows]).tolist() == [90, 75, 135]
    assert len(set(rows)) == 300
    job = Job(DS, 1, batch_size=64, balance=shares("tokens"), epoch_rows=ROWS // 2)
    job.loaders[0].set_epoch(2**62)
    assert LENGTHS[job.rows()].sum() == pytest.approx(LENGTHS.sum() / 2, abs=72)


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("batching", BATCHINGS)
def test_ranks_take_equal_steps_with_too_few_rows(batching, order):
    ds = documents([3, 4, 5], np.arange(3))
    ranks = Job(ds, 4, shuffle=ORDERS[order], balance=shares(), **BATCHINGS[batching]).run()
    assert [len(batches) for batches in ranks] == [1] * 4
    assert set(flat(flat(ranks))) == {0, 1, 2}


@pytest.mark.parametrize(
    ("labels", "first", "second"),
    [(["a", "b", "b"], "a", "b"), ([True, False, False], True, False), ([-5, 7, 7], -5.0, 7)],
)
def test_labels_are_text_numbers_or_booleans(labels, first, second):
    ds = bm.from_arrays({"part": labels})
    loader = bm.Loader(ds, 9, balance=bm.Shares("part", {first: 7, second: 2}), epoch_rows=9)
    assert np.bincount(next(iter(loader)).rows).tolist() == [7, 1, 1]


def test_a_label_is_left_out_quietly_only_by_a_share_of_zero():
    assert set(
        LABELS[Job(DS, 1, batch_size=500, balance=bm.Shares("part", {0: 0, 1: 0, 2: 1})).rows()]
    ) == {2}
    with pytest.warns(UserWarning, match="2,850 of the rows are never served.*for 0, 1 of 'part'"):
        len(bm.Loader(DS, 8, balance=bm.Shares("part", {2: 1})))


@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (lambda: bm.Shares("part", {}), ValueError, "positive, finite sum"),
        (lambda: bm.Shares("part", {0: -1, 1: 2}), ValueError, "but 0 has -1"),
        (lambda: bm.Shares("part", {0: np.nan}), ValueError, "must be finite"),
        (lambda: bm.Shares("part", [0.5, 0.5]), TypeError, "expected a dict"),
        (lambda: bm.Shares("part", {None: 1}), TypeError, "as a label"),
        (lambda: bm.Shares("part", {0: 1}, "bytes"), ValueError, "tokens"),
        (lambda: bm.Shares("pard", {0: 1}), KeyError, "did you mean 'part'"),
        (lambda: bm.Shares("input_ids", {0: 1}), ValueError, "categorical, integer or string"),
        (lambda: bm.Shares("part", {"0": 1}), ValueError, "'0' is not a value .* has 0, 1, 2"),
    ],
)
def test_bad_shares_are_refused(make, error, message):
    with pytest.raises(error, match=message):
        len(bm.Loader(DS, 8, balance=make()))


def test_options_that_cannot_go_with_shares_are_refused():
    for options in (
        {"batch_size": 8, "weights": np.ones(ROWS)},
        {"batching": bm.Groups("part", 2)},
        {"batching": [[0]]},
    ):
        with pytest.raises(ValueError, match="weights or balance"):
            bm.Loader(DS, balance=shares(), **options)
    with pytest.raises(ValueError, match="no ragged field"):
        bm.Loader(DS.select(["part"]), 8, balance=shares("tokens"))
    dropping = bm.Pack(20, overlong="drop")
    with (
        pytest.raises(ValueError, match="2 has a share, but no row"),
        pytest.warns(match="dropped"),
    ):
        len(bm.Loader(DS, batching=dropping, balance=shares()))


def test_a_state_is_for_the_same_mixture_only():
    state = bm.Loader(DS, 8, balance=shares()).state_dict()
    bm.Loader(DS, 8, balance=bm.Shares("part", {2: 45, 1: 25, 0: 30})).load_state_dict(state)
    for other, message in (
        (shares("tokens"), "unit of the shares was rows and is tokens"),
        (bm.Shares("part", {0: 1, 1: 1, 2: 1}), "the shares changed"),
    ):
        with pytest.raises(ValueError, match=message):
            bm.Loader(DS, 8, balance=other).load_state_dict(state)


def test_short_rows_that_wait_for_the_next_pass_do_not_tip_the_shares():
    labels = np.repeat([0, 1, 2], [14_000, 5000, 1000])
    lengths = np.random.default_rng(0).lognormal(np.array([4.5, 2.5, 5.5])[labels], 0.9)
    ds = documents(lengths.clip(1, 1024).astype(int), labels)
    options = {"batching": bm.TokenBudget(2048), "shuffle": bm.BlockShuffle(32, 1000)}
    mixture = bm.Shares("part", {0: 0.5, 1: 0.3, 2: 0.2})
    loader = bm.Loader(ds, balance=mixture, rank=1, world_size=4, **options)
    sums = np.cumsum([np.bincount(batch["part"], minlength=3) for batch in loader], axis=0)
    windows = sums[100:] - sums[:-100]
    assert np.abs(windows / windows.sum(1, keepdims=True) - [0.5, 0.3, 0.2]).max() < 0.05
