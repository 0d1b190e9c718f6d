"""Which rows TokenBudget and Pack put in which batch, on which rank."""

import json
import warnings
from collections import Counter
from itertools import islice

import numpy as np
import pytest
from support import epoch_rows, flat
from token_support import log_normal_lengths, of_lengths, token_rows, tokens_in

import batchmill as bm

SHUFFLES = [False, "exact", bm.BlockShuffle(3, 24)]
RULES = [bm.TokenBudget, bm.Pack]


def ranks(ds, world, **options):
    return [bm.Loader(ds, rank=rank, world_size=world, **options) for rank in range(world)]


def random_case(seed):
    rng = np.random.default_rng(seed)

    def pick(*choices):
        return choices[rng.integers(len(choices))]

    tokens = pick(8, 30, 64)
    lengths = rng.integers(pick(0, 1), pick(3, tokens, 2 * tokens), pick(1, 5, 40, 120))
    if pick(False, False, True):
        lengths.sort()
    rule = {
        "max_rows": pick(None, None, 2, 5),
        "max_length": pick(None, None, 6),
        "overlong": pick("drop", "truncate", "split"),
        "section_rows": pick(7, 50, 1000),
    }
    kind = pick(*RULES)
    if kind is bm.TokenBudget:
        rule.update(sort=pick(True, False), length_multiple=pick(1, 4), row_multiple=pick(1, 2))
    return lengths, kind(tokens, **rule), pick(*SHUFFLES), rng


def expected_pieces(lengths, rule):
    """The arrays that an epoch should hold, and the number of rows that it should not."""
    multiple = getattr(rule, "length_multiple", 1)
    longest = min(rule.max_length or rule.tokens, rule.tokens // multiple * multiple)
    pieces = []
    for row in token_rows(lengths):
        if len(row) <= longest or rule.overlong == "truncate":
            pieces.append(row[:longest])
        elif rule.overlong == "split":
            pieces.extend(np.split(row, range(longest, len(row), longest)))
    return pieces, int((lengths > longest).sum())


def all_tokens(pieces):
    return sorted(token for piece in pieces for token in piece.tolist())


@pytest.mark.filterwarnings("ignore:.*longer than")
@pytest.mark.parametrize("seed", range(120))
def test_ranks_share_an_epoch_evenly_and_inside_the_budget(seed):
    lengths, rule, shuffle, _ = random_case(seed)
    world = seed % 8 + 1
    loaders = ranks(of_lengths(lengths), world, batching=rule, shuffle=shuffle, seed=seed)
    sizes = [len(loader) for loader in loaders]
    epochs = [list(loader) for loader in loaders]
    assert [len(epoch) for epoch in epochs] == sizes == [sizes[0]] * world
    batches = flat(epochs)
    for batch in batches:
        assert 1 <= len(batch.rows) <= (rule.max_rows or rule.tokens)
        assert batch["input_ids"].size <= rule.tokens
        if isinstance(rule, bm.TokenBudget):
            rows, width = batch["input_ids"].shape
            assert width % rule.length_multiple == 0
            assert rows < rule.row_multiple or rows % rule.row_multiple == 0

    pieces, overlong = expected_pieces(lengths, rule)
    stats = sum((Counter(loader.stats()) for loader in loaders), Counter())
    assert stats["rows_repeated"] == max(0, len(batches) - len(pieces)) < world
    assert stats["rows"] == len(pieces) + stats["rows_repeated"]
    assert stats["rows_dropped"] == (world * overlong if rule.overlong == "drop" else 0)
    if stats["rows_repeated"]:
        assert set(tokens_in(batches)) == set(all_tokens(pieces))
    else:
        assert tokens_in(batches) == all_tokens(pieces)
        assert stats["rows_truncated"] == (overlong if rule.overlong == "truncate" else 0)


@pytest.mark.filterwarnings("ignore:.*longer than")
@pytest.mark.parametrize("seed", range(200, 240))
def test_uneven_ranks_never_repeat_and_drop_last_counts_what_it_drops(seed):
    lengths, rule, shuffle, _ = random_case(seed)
    world = seed % 7 + 2
    options = {"batching": rule, "shuffle": shuffle}
    pieces, _ = expected_pieces(lengths, rule)
    epochs = [list(one) for one in ranks(of_lengths(lengths), world, shard="uneven", **options)]
    assert tokens_in(flat(epochs)) == all_tokens(pieces)
    assert max(map(len, epochs)) - min(map(len, epochs)) <= 1

    loaders = ranks(of_lengths(lengths), world, drop_last=True, **options)
    epochs = [list(loader) for loader in loaders]
    assert {len(epoch) for epoch in epochs} == {len(epochs[0])}
    tokens = tokens_in(flat(epochs))
    assert len(set(tokens)) == len(tokens)
    given = {row for batch in flat(epochs) for row in batch.rows.tolist()}
    if rule.overlong != "split":
        assert loaders[0].stats()["rows_dropped"] == len(lengths) - len(given)


@pytest.mark.filterwarnings("ignore:.*longer than")
@pytest.mark.parametrize("seed", range(300, 360))
def test_an_epoch_resumed_twice_on_other_ranks_gives_each_token_once(seed):
    lengths, rule, shuffle, rng = random_case(seed)
    ds = of_lengths(lengths)
    state, batches, repeated = None, [], 0
    for phase, world in enumerate(rng.integers(1, 6, 3).tolist()):
        loaders = ranks(ds, world, batching=rule, shuffle=shuffle, seed=seed)
        steps = None if phase == 2 else int(rng.integers(1, 6))
        for loader in loaders:
            if state:
                loader.load_state_dict(state)
            batches += islice(loader, steps)
            repeated += loader.stats()["rows_repeated"]
        state = loaders[0].state_dict()
        assert all(loader.state_dict() == state for loader in loaders)
        if state["epoch"] == 1:
            break
    pieces, overlong = expected_pieces(lengths, rule)
    assert sum(len(batch.rows) for batch in batches) == len(pieces) + repeated
    assert set(tokens_in(batches)) == set(all_tokens(pieces))
    assert loaders[0].stats()["rows_dropped"] == (overlong if rule.overlong == "drop" else 0)


@pytest.mark.parametrize("shuffle", SHUFFLES)
@pytest.mark.parametrize("kind", RULES)
def test_a_resume_at_any_step_gives_the_same_batches(kind, shuffle):
    ds = of_lengths(np.random.default_rng(0).integers(1, 40, 50))
    rule = kind(64, max_length=25, overlong="split", section_rows=20)

    def make():
        return bm.Loader(ds, batching=rule, shuffle=shuffle, rank=1, world_size=2)

    loader = make()
    states, batches = [loader.state_dict()], []
    for batch in loader:
        batches.append(batch["input_ids"].tolist())
        states.append(loader.state_dict())
    for step, state in enumerate(states):
        resumed = make()
        resumed.load_state_dict(json.loads(json.dumps(state)))
        assert len(resumed) == len(batches)
        assert [batch["input_ids"].tolist() for batch in resumed] == batches[step:]


@pytest.mark.parametrize("shuffle", ["exact", bm.BlockShuffle(4, 32)])
@pytest.mark.parametrize("kind", RULES)
def test_a_run_on_64_ranks_continues_on_3(kind, shuffle):
    lengths = np.random.default_rng(1).integers(1, 50, 700)
    ds = of_lengths(lengths)
    options = {"batching": kind(32, overlong="split"), "shuffle": shuffle, "threads": 1}
    batches = []
    for loader in ranks(ds, 64, **options):
        batches += islice(loader, 7)
    for resumed in ranks(ds, 3, **options):
        resumed.load_state_dict(loader.state_dict())
        batches += resumed
    assert tokens_in(batches) == all_tokens(token_rows(lengths))


@pytest.mark.parametrize("shuffle", SHUFFLES)
@pytest.mark.parametrize("options", [{"batch_size": 3}, {"batching": bm.Pack(16)}])
def test_a_preview_has_the_rows_that_then_come(options, shuffle):
    loader = bm.Loader(of_lengths([3, 5, 9, 2] * 10), shuffle=shuffle, **options)
    some, whole = loader._native.preview(4), loader._native.preview(1000)
    assert epoch_rows(loader) == whole
    assert some == whole[:4]


def test_a_state_is_small_and_names_the_option_that_differs():
    def make(lengths=(3, 5, 9, 2, 7, 7, 1, 4), kind=bm.TokenBudget, tokens=16, **rule):
        return bm.Loader(of_lengths(lengths), batching=kind(tokens, **rule))

    state = make().state_dict()
    for changed, message in [
        (make(tokens=32), r"batching was TokenBudget\(16\) and is TokenBudget\(32\)"),
        (make(kind=bm.Pack), r"is Pack\(16\)"),
        (make(max_rows=2), "max_rows was not set and is 2"),
        (make(sort=False), "sort"),
        (make(section_rows=3), "section_rows"),
        (make(jitter=0.5), "jitter"),
        (make(lengths=(3, 6, 9, 2, 7, 7, 1, 4)), "its lengths changed"),
    ]:
        with pytest.raises(ValueError, match=message):
            changed.load_state_dict(state)

    rule = bm.TokenBudget(
        *(2**20, "input_ids", 2**16, 2**16, "truncate"),
        labels=True,
        sort=False,
        jitter=1 / 3,
        length_multiple=128,
        row_multiple=128,
    )
    loader = bm.Loader(
        of_lengths([5] * 9),
        batching=rule,
        shuffle=bm.BlockShuffle(1000, 1_000_000),
        seed=2**64 - 1,
        weights=np.ones(9),
        epoch_rows=1000,
        transforms=[bm.Pad("input_ids", 1)],
    )
    next(iter(loader))
    assert len(json.dumps(loader.state_dict())) < 1024


@pytest.mark.parametrize("kind", RULES)
def test_an_exact_fit_is_allowed(kind):
    assert epoch_rows(bm.Loader(of_lengths([4] * 4), batching=kind(8))) == [[0, 1], [2, 3]]
    batches = epoch_rows(bm.Loader(of_lengths([8, 3, 3]), batching=kind(8)))
    assert sorted(batches) == [[0], [1, 2]]


def test_rows_are_sorted_inside_sections_or_left_in_order():
    ds = of_lengths([6, 1, 6, 1, 2, 5, 2, 5])

    def cut(**rule):
        return epoch_rows(bm.Loader(ds, batching=bm.TokenBudget(12, **rule)))

    assert cut() == [[1, 3, 4, 6], [5, 7], [0, 2]]
    assert cut(section_rows=4) == [[1, 3], [0, 2], [4, 6], [5, 7]]
    assert cut(sort=False) == [[0, 1], [2, 3], [4, 5], [6, 7]]


def test_pack_is_best_fit_decreasing():
    lengths = np.random.default_rng(2).integers(1, 60, 300)
    bins = []
    for row in sorted(range(300), key=lambda row: -lengths[row]):
        fitting = [one for one in bins if lengths[one].sum() + lengths[row] <= 100]
        if fitting:
            max(fitting, key=lambda one: lengths[one].sum()).append(row)
        else:
            bins.append([row])
    assert epoch_rows(bm.Loader(of_lengths(lengths), batching=bm.Pack(100))) == bins


@pytest.mark.parametrize("kind", RULES)
def test_a_shuffle_changes_the_batches_of_distinct_lengths_and_mixes_their_order(kind):
    lengths = np.arange(100, 400)
    ds = of_lengths(lengths)

    def two_epochs(**options):
        loader = bm.Loader(ds, batching=kind(2000, **options), shuffle=True)
        return [[frozenset(rows) for rows in epoch_rows(loader)] for _ in range(2)]

    first, second = two_epochs()
    assert [first, second] == two_epochs()
    assert len(set(first) & set(second)) < len(first) / 10
    assert abs(np.corrcoef([max(rows) for rows in first], range(len(first)))[0, 1]) < 0.5
    first, second = two_epochs(jitter=0)
    assert first != second
    assert set(first) == set(second)


@pytest.mark.parametrize("kind", RULES)
def test_weighted_draws_are_batched_by_tokens(kind):
    loader = bm.Loader(of_lengths([2, 9, 4]), batching=kind(20), weights=[1, 0, 3], epoch_rows=400)
    batches = list(loader)
    counts = Counter(flat(batch.rows.tolist() for batch in batches))
    assert all(batch["input_ids"].size <= 20 for batch in batches)
    assert counts[0] + counts[2] == 400
    assert 260 < counts[2] < 340


@pytest.mark.parametrize("kind", RULES)
def test_an_overlong_row_is_an_error_or_warns_once(kind):
    ds = of_lengths([3, 12, 4, 11])
    with pytest.raises(ValueError, match=r"input_ids: row 1 has 12 tokens.* at most 10.*overlong="):
        len(bm.Loader(ds, batching=kind(10)))
    with pytest.raises(ValueError, match=r"row 1 .* raise max_length"):
        len(bm.Loader(ds, batching=kind(100, max_length=11)))
    for overlong, done in (("drop", "dropped"), ("truncate", "truncated")):
        loader = bm.Loader(ds, batching=kind(10, overlong=overlong))
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            for _ in range(2):
                list(loader)
        assert [str(warning.message) for warning in caught] == [
            f"2 of the 4 rows of 'input_ids' are longer than 10 tokens, and are {done}"
        ]
        assert loader.stats()[f"rows_{done}"] == 4
        assert done in loader.explain()


@pytest.mark.parametrize("shuffle", SHUFFLES)
def test_no_rows_give_no_batches(shuffle):
    ds = of_lengths([3]).take([])
    for loader in ranks(ds, 2, batching=bm.TokenBudget(8), shuffle=shuffle):
        assert len(loader) == 0
        assert list(loader) == []


@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (lambda: bm.TokenBudget(0), ValueError, "tokens from 1"),
        (lambda: bm.TokenBudget(8.0), TypeError, "integer for tokens"),
        (lambda: bm.TokenBudget(8, max_rows=0), ValueError, "max_rows"),
        (lambda: bm.TokenBudget(8, overlong="skip"), ValueError, "truncate"),
        (lambda: bm.TokenBudget(8, length_multiple=16), ValueError, "length_multiple"),
        (lambda: bm.TokenBudget(8, max_rows=2, row_multiple=4), ValueError, "row_multiple"),
        (lambda: bm.Pack(2**31), ValueError, "tokens from 1 to 2147483647"),
        (lambda: bm.Pack(8, jitter=float("nan")), ValueError, "jitter"),
        (
            lambda: bm.Loader(of_lengths([1]), batching=bm.Pack(8, "input_id")),
            KeyError,
            "input_ids",
        ),
        (lambda: bm.Loader(of_lengths([1]), 4, batching=bm.Pack(8)), ValueError, "batch_size"),
        (
            lambda: bm.Loader(bm.from_arrays({"x": np.ones((2, 3))}), batching=bm.Pack(8, "x")),
            TypeError,
            "needs a ragged field",
        ),
    ],
)
def test_options_that_cannot_be_met_are_refused(make, error, message):
    with pytest.raises(error, match=message):
        make()


def zeros_of(lengths):
    zeros = np.zeros(max(lengths), np.uint8)
    return bm.from_arrays({"input_ids": [zeros[:length] for length in lengths]})


def test_default_settings_waste_little_of_the_budget():
    lengths = log_normal_lengths(200_000)
    ds = zeros_of(lengths)
    as_bytes = {"shuffle": True, "transforms": [bm.Cast("input_ids", "uint8")]}
    loader = bm.Loader(ds, batching=bm.TokenBudget(8192), **as_bytes)
    first, second = epoch_rows(loader), epoch_rows(loader)
    assert lengths.sum() / sum(len(rows) * lengths[rows].max() for rows in first) >= 0.993
    assert lengths.sum() / (8192 * len(first)) >= 0.975
    assert len(set(map(frozenset, first)) & set(map(frozenset, second))) < len(first) / 10
    packed = bm.Loader(ds, batching=bm.Pack(8192), **as_bytes)
    assert lengths.sum() / (8192 * len(packed)) >= 0.995


def test_openchat_packs_into_the_fewest_steps_on_eight_ranks(corpus):
    lengths = np.array(json.loads((corpus / "classic/openchat_v1_lengths.json").read_text()))
    ds = zeros_of(lengths)
    options = {"batching": bm.Pack(32768), "shuffle": True}
    fewest = -(-lengths.sum() // (8 * 32768))
    assert [len(loader) for loader in ranks(ds, 8, **options)] == [fewest] * 8
    epochs = [epoch_rows(loader) for loader in ranks(ds, 8, drop_last=True, **options)]
    assert [len(epoch) for epoch in epochs] == [36] * 8
    assert lengths[flat(flat(epochs))].sum() / (36 * 8 * 32768) >= 0.996
