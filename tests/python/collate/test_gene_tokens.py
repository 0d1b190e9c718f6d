"""`RankGenes` and `BinGenes` against plain NumPy versions of their rules."""

import pickle
from itertools import islice

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from cell_support import cells, counts, dense, read_quietly, saved
from support import write_h5ad
from token_support import pieces_in

import batchmill as bm

pytestmark = pytest.mark.usefixtures("warnings_are_errors")

GENES = 90
NAMES = [f"g{gene}" for gene in range(GENES)]
# Not in the order of the genes, and every seventh has none.
IDS = {name: 1000 - gene for gene, name in enumerate(NAMES) if gene % 7} | {"elsewhere": 5}
MEDIANS = {name: 0.5 + gene % 11 / 3 for gene, name in enumerate(NAMES) if gene % 13}


def sample(rows=120, dtype=np.float32):
    """Cells of every depth, from empty to full."""
    keep = np.random.default_rng(1).random((rows, GENES)) < np.linspace(0, 1, rows)[:, None]
    return counts(rows, GENES, dtype=dtype, density=1) * keep


def ranked(row, transform, names=NAMES):
    ids, medians = transform.ids, transform.medians or dict.fromkeys(names, 1)
    genes = [gene for gene in np.flatnonzero(row) if names[gene] in ids and names[gene] in medians]
    scores = row[genes].astype(np.float64) / [medians[names[gene]] for gene in genes]
    tokens = [ids[names[genes[i]]] for i in np.argsort(-scores, kind="stable")]
    first, last = ([] if one is None else [one] for one in (transform.first, transform.last))
    return first + tokens[: transform.max_length - len(first + last)] + last


def assert_binned(tokens, bins, row, transform, names=NAMES):
    if transform.first is not None:
        assert (tokens[0], bins[0]) == (transform.first, 0)
        tokens, bins = tokens[1:], bins[1:]
    genes = [gene for gene in np.flatnonzero(row) if names[gene] in transform.ids]
    room = transform.max_length - (transform.first is not None)
    assert len(tokens) == len(bins) == min(len(genes), room)
    if not genes:
        return
    place_of = {transform.ids[names[gene]]: place for place, gene in enumerate(genes)}
    places = [place_of[token] for token in tokens]
    assert places == sorted(set(places))
    values = row[genes].astype(np.float64)
    edges = np.quantile(values, np.linspace(0, 1, transform.bins - 1))
    highest = np.digitize(values[places], edges)
    lowest = np.minimum(np.digitize(values[places], edges, right=True) + 1, highest)
    assert np.all((lowest <= bins) & (bins <= highest))


def served(loader, name="input_ids"):
    """The row number and the real tokens of each cell."""
    return [
        (row, tokens.tolist())
        for batch in loader
        for row, tokens in zip(batch.rows.tolist(), pieces_in(batch, name), strict=True)
    ]


def assert_ranked(loader, x, transform, names=NAMES):
    expected = [(number, ranked(row, transform, names)) for number, row in enumerate(x)]
    assert sorted(served(loader)) == expected


def assert_all_binned(loader, x, transform, names=NAMES):
    rows = []
    for batch in loader:
        rows += batch.rows.tolist()
        assert batch["values"].shape == batch["input_ids"].shape
        for row, *cell in zip(
            batch.rows, pieces_in(batch), pieces_in(batch, "values"), strict=True
        ):
            assert_binned(*cell, x[row], transform, names)
    assert sorted(rows) == list(range(len(x)))


@pytest.mark.parametrize("form", ["csr", "csc", "dense"])
@pytest.mark.parametrize("dtype", [np.float32, np.int16])
def test_tokens_follow_the_rules_in_any_storage(tmp_path, form, dtype):
    x = sample(dtype=dtype)
    ds = bm.open(saved(cells(x, form=form), tmp_path / "a.h5ad"), "X")
    for options in ({}, {"medians": MEDIANS, "max_length": 30, "first": 1, "last": 2}, {"last": 0}):
        rank = bm.RankGenes("X", IDS, **options)
        assert_ranked(bm.Loader(ds, 16, shuffle=True, transforms=[rank]), x, rank)
    for options in ({}, {"bins": 7, "max_length": 30, "first": 1}, {"bins": 2}):
        binning = bm.BinGenes("X", IDS, **options)
        assert_all_binned(bm.Loader(ds, 16, shuffle=True, transforms=[binning]), x, binning)


def test_values_that_differ_in_the_last_bit_or_by_any_size_are_told_apart():
    rng = np.random.default_rng(0)
    x = 1 + rng.integers(0, 400, (8, 3000)) * np.finfo(np.float64).eps
    x[4:] = rng.lognormal(0, 3, (4, 3000))
    x[::2, :2] = 1e-300, 1e300
    names = [f"g{gene}" for gene in range(3000)]
    ids = pd.Series(np.arange(3000), names)
    ds = bm.from_anndata(cells(x))
    rank, binning = bm.RankGenes("X", ids, max_length=4096), bm.BinGenes("X", ids, max_length=4096)
    assert_ranked(bm.Loader(ds, 3, transforms=[rank]), x, rank, names)
    assert_all_binned(bm.Loader(ds, 3, transforms=[binning]), x, binning, names)


def test_repeated_unsorted_and_stored_zero_entries_count_as_their_matrix():
    parts = np.int8([100, 120, 100, 0, 3, 3]), [2, 1, 2, 3, 4, 1], [0, 4, 6, 6]
    adata = cells(np.zeros((3, 5)))
    adata.X = scipy.sparse.csr_matrix(parts, (3, 5))
    loader = bm.Loader(bm.from_anndata(adata), 3, transforms=[bm.RankGenes("X", IDS)])
    assert served(loader) == [(0, [998, 999]), (1, [999, 996]), (2, [])]


def test_files_whose_genes_differ_in_order_give_the_tokens_of_the_joined_matrix(tmp_path):
    x, order = sample(), np.random.default_rng(0).permutation(GENES)
    saved(cells(x[:60]), tmp_path / "a.h5ad")
    saved(cells(x[60:, order], np.array(NAMES)[order], prefix="d"), tmp_path / "b.h5ad")
    ds = bm.open(tmp_path, "X", genes=NAMES[:60])
    rank = bm.RankGenes("X", IDS, MEDIANS)
    for options in ({}, {"cache": False}, {"cache": bm.DiskCache(tmp_path / "cache")}):
        loader = bm.Loader(ds, batching=bm.Pack(200), shuffle=True, transforms=[rank], **options)
        assert_ranked(loader, x[:, :60], rank)
        assert_ranked(loader, x[:, :60], rank)


@pytest.mark.parametrize("form", ["csr", "dense"])
@pytest.mark.parametrize("rule", [bm.TokenBudget, bm.Pack])
def test_batches_keep_to_a_token_budget(form, rule):
    x = sample()
    ds = bm.from_anndata(cells(x, form=form, n=np.arange(len(x))))
    rank = bm.RankGenes("X", IDS, MEDIANS, max_length=50, first=1, last=2)
    binning = bm.BinGenes("X", IDS, max_length=50, first=1)
    for transform, check in ((rank, assert_ranked), (binning, assert_all_binned)):
        loader = bm.Loader(ds, batching=rule(256), shuffle=True, transforms=[transform])
        check(loader, x, transform)
        planned, batches = len(loader), list(loader)
        assert len(batches) == planned
        assert 200 < max(batch["input_ids"].size for batch in batches) <= 256
        for batch in batches:
            assert "X" not in batch and batch["input_ids"].dtype == np.int64
            assert batch["obs/n"].tolist() == batch.rows.tolist()
            real = batch["cu_seq_lens_q"][-1] if rule is bm.Pack else batch["attention_mask"].sum()
            assert real == batch.lengths["input_ids"].sum()


def test_cells_that_pass_through_a_small_budget_give_the_same_tokens(tmp_path):
    x = sample(6000)
    ds = bm.open(write_h5ad(tmp_path / "a.h5ad", scipy.sparse.csr_matrix(x), chunk=512), "X")
    names = ds.schema["X"].columns
    rank = bm.RankGenes("X", {name: int(name) + 1 for name in names[::2]}, first=0)
    steps = [bm.NormalizeTotal("X", 1e4), rank]
    loader = bm.Loader(ds, batching=bm.Pack(512), shuffle=True, transforms=steps, memory="1MiB")
    assert "does not fit" in loader.explain()
    assert_ranked(loader, x, rank, names)


def test_controls_of_a_group_are_tokens_too():
    x = sample()
    ds = bm.from_anndata(cells(x, drug=pd.Categorical(["a", "b", "none"] * 40)))
    groups = bm.Groups("obs/drug", 8, control={"obs/drug": "none"})
    binning = bm.BinGenes("X", IDS, max_length=30)
    batches = list(bm.Loader(ds, batching=groups, transforms=[binning], row_field="row"))
    assert len(batches) == 10
    for batch in batches:
        tokens, bins = (pieces_in(batch, f"control/{name}") for name in ("input_ids", "values"))
        for row, *cell in zip(batch["control/row"], tokens, bins, strict=True):
            assert_binned(*cell, x[row], binning)


def test_planning_decodes_no_values(tmp_path):
    path = saved(cells(sample(2000)), tmp_path / "a.h5ad", compression="gzip")
    loader = bm.Loader(
        bm.open(path, "X"), batching=bm.Pack(256), transforms=[bm.RankGenes("X", IDS)], cache=False
    )
    stored = np.minimum((sample(2000) != 0).sum(1), len(IDS) - 1)
    alike = bm.from_arrays({"input_ids": [np.ones(length, int) for length in stored]})
    assert len(loader) == len(bm.Loader(alike, batching=bm.Pack(256)))
    assert loader.stats()["bytes_decoded"] == 0
    assert "the most tokens that each row can give" in loader.explain()


@pytest.mark.parametrize("rule", [bm.TokenBudget, bm.Pack])
def test_ranks_share_the_cells_and_a_run_resumes_with_the_same_draws(rule):
    ds = bm.from_anndata(cells(sample()))

    def make(ids=IDS, **options):
        steps = [bm.BinGenes("X", ids, max_length=20)]
        return bm.Loader(ds, batching=rule(100), shuffle=True, transforms=steps, **options)

    def contents(batches):
        return [(b.rows.tolist(), b["input_ids"].tolist(), b["values"].tolist()) for b in batches]

    shards = [served(make(rank=rank, world_size=3, shard="uneven")) for rank in range(3)]
    assert sorted(row for shard in shards for row, _ in shard) == list(range(len(ds)))
    whole = contents(make(rank=1, world_size=2, threads=1))
    first, second = make(rank=1, world_size=2, threads=3), make(rank=1, world_size=2)
    batches = iter(first)
    start = contents(islice(batches, 4))
    second = pickle.loads(pickle.dumps(second))
    second.load_state_dict(first.state_dict())
    assert start + contents(second) == whole
    with pytest.raises(ValueError, match="transforms"):
        make({**IDS, "g1": 7}, rank=1, world_size=2).load_state_dict(first.state_dict())


def test_samples_and_the_bins_of_ties_are_even_and_change_each_epoch():
    ds = bm.from_anndata(cells(np.ones((2000, 10))))
    binning = bm.BinGenes("X", {f"g{gene}": gene for gene in range(10)}, bins=6, max_length=4)
    loader = bm.Loader(ds, 2000, transforms=[binning])
    (batch,), (again,) = loader, loader
    np.testing.assert_allclose(np.bincount(batch["input_ids"].flat), [800] * 10, atol=90)
    np.testing.assert_allclose(np.bincount(batch["values"].flat), [0] + [1600] * 5, atol=150)
    assert (batch["input_ids"] != again["input_ids"]).any()


def test_transforms_act_before_and_after():
    x = sample()
    ds = bm.zip([bm.from_anndata(cells(x)), bm.from_arrays({"other": [r[r > 0] for r in x]})])
    binning = bm.BinGenes("X", IDS, bins=9)
    before = [bm.NormalizeTotal("X", 1e4), bm.Log1p("X")]
    after = [bm.Pad("input_ids", 3, "left"), bm.Cast("values", "float32"), bm.Pad("values", -2)]
    scaled = next(iter(bm.Loader(ds, len(ds), transforms=before)))["X"]
    budget = bm.TokenBudget(500, labels=True)
    for batch in bm.Loader(ds, batching=budget, transforms=[*before, binning, *after]):
        assert batch["values"].dtype == np.float32
        padding = batch["attention_mask"] == 0
        for name, value in {"input_ids": 3, "values": -2, "labels": -100}.items():
            assert np.array_equal(batch[name] == value, padding)
        for i, row in enumerate(batch.rows):
            assert_binned(
                *(batch[n][i][~padding[i]] for n in ("input_ids", "values")), scaled[row], binning
            )
            assert pieces_in(batch, "other")[i].tolist() == x[row][x[row] > 0].tolist()


def test_cells_that_may_pass_the_budget_are_refused_or_truncated():
    x = sample()
    ds, rank = bm.from_anndata(cells(x)), bm.RankGenes("X", IDS)
    for overlong in ("error", "drop", "split"):
        with pytest.raises(ValueError, match=r"may give \d+ tokens.*max_length=40"):
            len(bm.Loader(ds, batching=bm.Pack(40, overlong=overlong), transforms=[rank]))
    with pytest.warns(UserWarning, match="may be longer than 40 tokens"):
        loader = bm.Loader(ds, batching=bm.Pack(40, overlong="truncate"), transforms=[rank])
        assert_ranked(loader, x, bm.RankGenes("X", IDS, max_length=40))


def test_nan_is_left_out_and_scaled_values_are_noticed():
    ds = bm.from_anndata(cells(np.array([[0, -1, np.nan, np.inf, -2, 1, 9]])))
    medians = dict.fromkeys(NAMES, 1) | {"g6": np.nan}
    with pytest.warns(UserWarning, match="probably scaled"):
        found = served(bm.Loader(ds, 1, transforms=[bm.RankGenes("X", IDS, medians)]))
    assert found == [(0, [997, 995, 999, 996])]


@pytest.mark.parametrize(
    ("make", "error", "text"),
    [
        (lambda: bm.RankGenes("X", NAMES), TypeError, "a mapping from gene names"),
        (lambda: bm.RankGenes("X", {3: 1}), TypeError, "gene names as the keys"),
        (lambda: bm.RankGenes("X", {"g1": 1.5}), TypeError, r"integer for ids\['g1'\]"),
        (lambda: bm.RankGenes("X", pd.Series([1, 2], ["a", "a"])), ValueError, "'a' twice"),
        (lambda: bm.RankGenes("X", {}), ValueError, "at least one gene"),
        (lambda: bm.RankGenes("X", {"g1": -1}), ValueError, "'g1' has -1"),
        (lambda: bm.RankGenes("X", IDS, {"g1": 0}), ValueError, "'g1' has 0"),
        (lambda: bm.RankGenes("X", IDS, {"G1": 1}), ValueError, "has a median"),
        (lambda: bm.RankGenes("X", IDS, None, 2, 0, 1), ValueError, "max_length of at least 3"),
        (lambda: bm.BinGenes("X", IDS, bins=1), ValueError, "bins from 2"),
        (lambda: bm.BinGenes("X", IDS, first=-1), ValueError, "special tokens of 0 or more"),
        (lambda: bm.RankGenes("X", {"ENSG1": 1}), ValueError, "like g0, g1, g2.*'ENSG1'"),
        (lambda: bm.RankGenes("X", {"g2": 1}), ValueError, "several genes are named 'g2'"),
        (lambda: bm.RankGenes("values", IDS), TypeError, "without names"),
        (lambda: bm.BinGenes("X", {"g1": 1}), ValueError, "it makes 'values', but another"),
    ],
)
def test_a_bad_request_says_what_is_wrong(make, error, text):
    matrix = bm.from_anndata(cells(counts(2, 4), ["g0", "g1", "g2", "g2"]))
    ds = bm.zip([matrix, bm.from_arrays({"values": np.ones((2, 3))})])
    with pytest.raises(error, match=text):
        bm.Loader(ds, 2, transforms=[make()])


def test_real_cells_follow_the_rules(corpus):
    path = corpus / "singlecell/scvi_pbmc_5k_protein.h5ad"
    adata = read_quietly(path)
    x, names = dense(adata.X[:40]), list(adata.var_names)
    ids = pd.Series(np.arange(len(names)) + 3, names)
    medians = pd.Series(np.random.default_rng(0).lognormal(size=len(names)), names)
    ds, budget = bm.open(path, "X").take(range(40)), bm.TokenBudget(8192)
    rank, binning = bm.RankGenes("X", ids, medians, first=1), bm.BinGenes("X", ids, first=1)
    assert_ranked(bm.Loader(ds, batching=budget, transforms=[rank]), x, rank, names)
    assert_all_binned(bm.Loader(ds, batching=budget, transforms=[binning]), x, binning, names)
