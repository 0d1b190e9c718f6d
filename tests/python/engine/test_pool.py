"""The rolling pool and packed rows, against SciPy and against loaders that keep rows plain."""

import h5py
import numpy as np
import pytest
import scipy.sparse
from ranks import Job
from support import epoch_rows, flat, mean_entropy, write_h5, write_h5ad

import batchmill as bm

ROWS, GENES = 6000, 400
RNG = np.random.default_rng(0)
COUNTS = scipy.sparse.csr_matrix(
    ((RNG.random((ROWS, GENES)) < 0.4) * RNG.geometric(0.5, (ROWS, GENES))).astype("f4")
)
LABELS = np.arange(ROWS) // 60
STORED_BYTES = 8 * COUNTS.nnz
ROLLING = {"batch_size": 32, "shuffle": True, "memory": "1536KiB", "sparse": "csr"}


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return write_h5ad(tmp_path_factory.mktemp("pool") / "a.h5ad", COUNTS, LABELS, chunk=600)


def checked_rows(batches, expected=COUNTS):
    rows = []
    for batch in batches:
        assert np.array_equal(batch["X"].toarray(), expected[batch.rows].toarray())
        rows += batch.rows.tolist()
    return rows


def test_a_rolling_epoch_has_each_row_once_and_decodes_each_block_once(path):
    loader = bm.Loader(bm.open(path, "X"), **ROLLING, threads=3)
    assert "rolling shuffle" in loader.explain() and " pool, " in loader.explain()
    rows = checked_rows(loader)
    assert sorted(rows) == list(range(ROWS))
    assert loader.stats()["bytes_decoded"] < 1.3 * STORED_BYTES
    assert flat(epoch_rows(bm.Loader(bm.open(path, "X"), **ROLLING, threads=1))) == rows
    assert flat(epoch_rows(loader)) != rows


def test_sorted_labels_mix_nearly_as_in_a_uniform_shuffle(path):
    def entropy(batches):
        return mean_entropy(LABELS[rows] for rows in batches)

    uniform = np.array_split(np.random.default_rng(1).permutation(ROWS), ROWS // 32)
    assert entropy(epoch_rows(bm.Loader(bm.open(path), **ROLLING))) > 0.93 * entropy(uniform)


@pytest.mark.parametrize("drop_last", [False, True])
def test_a_rolling_epoch_goes_on_over_other_numbers_of_ranks(path, drop_last):
    ds = bm.open(path, "X")
    options = {**ROLLING, "drop_last": drop_last}
    rows, state = [], None
    for ranks, steps in [(2, 31), (5, 7), (1, 3), (3, None)]:
        job = Job(ds, ranks, state, **options)
        batches = job.run(steps)
        assert len({len(own) for own in batches}) == 1
        rows += flat(flat(batches))
        state = job.state()
        assert steps is None or state["order"]["kind"] == "rolling"
    assert len(set(rows)) == len(rows) > ROWS - (3 * 32 if drop_last else 1)


def test_the_first_batch_draws_on_all_of_the_sorted_labels(tmp_path):
    rows = np.arange(20_000)
    write_h5(tmp_path / "sorted.h5", 25, x=np.ones((20_000, 256), "f4"), label=rows // 1000)
    ds = bm.open(tmp_path / "sorted.h5")
    for seed, memory in enumerate(range(6000, 10_000, 400)):
        loader = bm.Loader(ds, 256, shuffle=True, memory=memory << 10, seed=seed)
        assert "rolling" in loader.explain()
        assert len(set(next(iter(loader))["label"])) == 20


def test_a_resume_decodes_at_most_a_span_more_than_is_left(path):
    whole = Job(bm.open(path, "X"), 1, **ROLLING)
    whole.run(120)
    state = whole.state()
    resumed = Job(bm.open(path, "X"), 1, state, **ROLLING)
    rows = resumed.rows()
    assert len(rows) == ROWS - 120 * 32
    most = (len(rows) + state["order"]["span_rows"] / 2) / ROWS
    assert resumed.total("bytes_decoded") < 1.3 * most * STORED_BYTES < 1.1 * STORED_BYTES


def test_data_that_fits_only_when_packed_is_kept_and_shuffled_exactly(path):
    loader = bm.Loader(bm.open(path, "X"), **{**ROLLING, "memory": "4MiB"})
    assert "exact shuffle, since the data fits in memory, packed" in loader.explain()
    assert sorted(checked_rows(loader)) == sorted(checked_rows(loader)) == list(range(ROWS))
    assert loader.stats()["bytes_decoded"] < 1.05 * STORED_BYTES


def bits(x):
    return (x.toarray() if scipy.sparse.issparse(x) else x).tobytes()


TRANSFORMS = {
    "none": [],
    "selected total": [bm.NormalizeTotal("X", 1e4), bm.Log1p("X")],
    "total of all": [bm.NormalizeTotal("X", 1e4, over="all")],
    "total of logarithms": [bm.Log1p("X"), bm.NormalizeTotal("X", 10, over="all")],
}


@pytest.mark.parametrize("name", TRANSFORMS)
@pytest.mark.parametrize("scale", [1, 0.37])
@pytest.mark.parametrize("sparse", ["csr", "dense"])
def test_packing_changes_no_bit_of_a_batch_of_selected_genes(tmp_path, name, scale, sparse):
    x = COUNTS[:1200].astype("f8") * scale
    genes = [str(gene) for gene in np.random.default_rng(2).permutation(GENES)[:40]]
    ds = bm.open(write_h5ad(tmp_path / "a.h5ad", x, chunk=600), "X", genes=genes)
    options = {"shuffle": "exact", "transforms": TRANSFORMS[name], "sparse": sparse}
    packed = bm.Loader(ds, 16, memory="1500KiB", **options)
    assert "packs to about" in packed.explain()
    for found, expected in zip(packed, bm.Loader(ds, 16, **options), strict=True):
        assert bits(found["X"]) == bits(expected["X"])


@pytest.fixture(scope="module")
def hopeful(tmp_path_factory):
    """The sample is taken from the middle of each eighth, and only those rows pack well.

    The others take 5 bytes a value, which is 2.4 times as much.
    """
    x = COUNTS.copy()
    hard = np.abs(np.arange(ROWS) % (ROWS // 8) - ROWS // 16) > 20
    noise = np.random.default_rng(3).random(x.nnz, "f4")
    x.data += noise * np.repeat(hard, np.diff(x.indptr))
    return bm.open(write_h5ad(tmp_path_factory.mktemp("hopeful") / "a.h5ad", x, chunk=600), "X"), x


def test_a_pool_with_a_hopeful_sample_decodes_in_proportion_to_the_excess(hopeful):
    ds, x = hopeful
    loader = bm.Loader(ds, **ROLLING, threads=2)
    assert sorted(checked_rows(loader, x)) == list(range(ROWS))
    assert 1.4 * STORED_BYTES < loader.stats()["bytes_decoded"] < 4 * STORED_BYTES


def test_rows_that_were_to_be_kept_but_pack_too_poorly_come_with_one_warning(hopeful):
    ds, x = hopeful
    loader = bm.Loader(ds, **{**ROLLING, "memory": "4MiB"}, threads=2)
    with pytest.warns(UserWarning, match="pack worse than their sample.*DiskCache") as caught:
        assert sorted(checked_rows(loader, x)) == list(range(ROWS))
        assert 1.4 * STORED_BYTES < loader.stats()["bytes_decoded"] < 8 * STORED_BYTES
        next(iter(loader))
    assert len(caught) == 1


@pytest.mark.filterwarnings("error::UserWarning")
def test_a_disk_cache_takes_such_rows_in_one_pass(hopeful, tmp_path):
    ds, x = hopeful
    loader = bm.Loader(ds, **{**ROLLING, "memory": "4MiB"}, cache=bm.DiskCache(tmp_path))
    assert sorted(checked_rows(loader, x)) == list(range(ROWS))
    assert loader.stats()["bytes_decoded"] < 1.1 * STORED_BYTES


@pytest.mark.parametrize("chunk", [3, 1000, 1400])
def test_damage_comes_with_the_first_batch_that_needs_its_rows(tmp_path, chunk):
    path = write_h5ad(tmp_path / "a.h5ad", COUNTS, chunk=600)
    whole = epoch_rows(bm.Loader(bm.open(path, "X"), **ROLLING))
    with h5py.File(path, "a") as file:
        file["X/data"].id.write_direct_chunk((600 * chunk,), bytes(range(60)))
    hit = (COUNTS.indptr[1:] > 600 * chunk) & (COUNTS.indptr[:-1] < 600 * (chunk + 1))
    served = []
    with pytest.raises(bm.FormatError, match="X/data: the chunk"):
        for batch in bm.Loader(bm.open(path, "X"), **ROLLING, threads=3):
            served.append(checked_rows([batch]))
    assert served == whole[: next(i for i, rows in enumerate(whole) if hit[rows].any())]


@pytest.mark.filterwarnings("ignore:shuffle=True. a batch draws on only")
@pytest.mark.parametrize("kind", [bm.TokenBudget, bm.Pack])
def test_token_batches_roll_with_strings_and_split_rows(tmp_path, kind):
    lengths = np.random.default_rng(4).integers(1, 300, 3000)
    with h5py.File(tmp_path / "a.h5", "w") as file:
        ids = file.create_dataset("input_ids", (3000,), h5py.vlen_dtype("i4"), chunks=(16,))
        ids[:] = np.array([np.full(n, row, "i4") for row, n in enumerate(lengths)], object)
        file["name"] = [f"row {row}" for row in range(3000)]
    batching = kind(512, max_length=200, overlong="split")
    options = {"batching": batching, "shuffle": True, "memory": "1MiB", "cache": False}
    ds, tokens, state = bm.open(tmp_path / "a.h5"), np.zeros(3000, int), None
    for ranks, steps in [(2, 100), (3, None)]:
        job = Job(ds, ranks, state, **options, transforms=[bm.Pad("input_ids", 3000)])
        for loader in job.loaders:
            assert "rolling shuffle" in loader.explain()
            for _, batch in zip(range(steps or 10**6), loader, strict=False):
                assert list(batch["name"]) == [f"row {row}" for row in batch.rows]
                tokens += np.bincount(batch["input_ids"].ravel(), minlength=3001)[:3000]
        state = job.state()
    assert np.array_equal(tokens, lengths)
