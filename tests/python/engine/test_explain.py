"""What explain() says, against what then happens."""

import io
import re

import numpy as np
import pytest
import scipy.sparse
from support import epoch_rows, mean_entropy, write_h5, write_h5ad

import batchmill as bm

VALUES = np.zeros((4000, 256), "i4")
PERMUTED = np.random.default_rng(0).permutation(4000)
VIEWS = {"whole": slice(None), "permuted": PERMUTED, "reversed": np.arange(4000)[::-1]}


def test_data_that_would_fit_is_not_said_not_to(tmp_path):
    ds = bm.open(write_h5(tmp_path / "a.h5", 20, x=VALUES))
    uncached = bm.Loader(ds, 16, shuffle=True, cache=False).explain()
    assert "since cache=False" in uncached and "does not fit" not in uncached
    assert "does not fit in 1" in bm.Loader(ds, 16, shuffle=True, memory="1MiB").explain()


@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize(
    ("chunk_rows", "shuffle"),
    [(20, False), (20, "exact"), (200, bm.BlockShuffle(200, 496))],
    ids=str,
)
def test_the_decoding_that_is_explained_is_what_is_measured(tmp_path, view, chunk_rows, shuffle):
    ds = bm.open(write_h5(tmp_path / "a.h5", chunk_rows, x=VALUES)).take(VIEWS[view])
    loader = bm.Loader(ds, 16, shuffle=shuffle, memory="4MiB", threads=1)
    said = re.search(r"decoded about ([\d.]+) times", loader.explain())
    epoch_rows(loader)
    measured = loader.stats()["bytes_decoded"] / VALUES.nbytes
    assert (float(said[1]) if said else 1) == pytest.approx(measured, rel=0.12)


def test_a_view_that_scatters_rows_is_named_as_the_cause(tmp_path):
    ds = bm.open(write_h5(tmp_path / "a.h5", 20, x=VALUES))
    assert "view scatters" in bm.Loader(ds.take(PERMUTED), 16, memory="4MiB").explain()
    assert "view scatters" not in bm.Loader(ds, 16, memory="4MiB").explain()


def hinted_memory(loader, promise):
    return re.search(rf'memory="(\d+MiB)" would {promise}', loader.explain())[1]


@pytest.fixture(scope="module", params=["dense", "sparse"])
def large(request, tmp_path_factory):
    x = (np.random.default_rng(0).random((8000, 256)) < 0.5).astype("f4")
    folder = tmp_path_factory.mktemp("large")
    if request.param == "dense":
        return bm.open(write_h5(folder / "a.h5", 10, X=x))
    return bm.open(write_h5ad(folder / "a.h5ad", scipy.sparse.csr_matrix(x), chunk=500), "X")


def test_the_budget_that_is_said_to_keep_everything_does(large):
    small = bm.Loader(large, 16, shuffle=True, memory="1MiB")
    memory = hinted_memory(
        small, "keep all the data decoded between epochs, and shuffle it exactly"
    )
    loader = bm.Loader(large, 16, shuffle=True, memory=memory)
    assert "exact shuffle, since the data fits" in loader.explain()
    next(iter(loader))
    read = loader.stats()["bytes_read"]
    epoch_rows(loader)
    assert loader.stats()["bytes_read"] == read > 0


def test_as_many_labels_as_are_said_to_mix_do(large):
    loader = bm.Loader(large, 32, shuffle=True, memory="1536KiB")
    said = int(re.search(r"sorted into up to (\d+) labels", loader.explain())[1])
    labels = np.arange(8000) * said // 8000

    def entropy(batches):
        return mean_entropy(labels[rows] for rows in batches)

    uniform = np.random.default_rng(1).permutation(8000).reshape(-1, 32)
    assert said > 16 and entropy(epoch_rows(loader)) > 0.95 * entropy(uniform)


def test_the_budget_that_is_said_to_mix_well_does(tmp_path):
    ds = bm.open(write_h5(tmp_path / "a.h5", 400, x=np.zeros((20_000, 256), "i4")))
    with pytest.warns(UserWarning, match="draws on only") as caught:
        poor = bm.Loader(ds, 16, shuffle=True, memory="4MiB")
        memory = hinted_memory(poor, "mix it well")
        next(iter(poor))
    assert len(caught) == 1
    better = bm.Loader(ds, 16, shuffle=True, memory=memory).explain()
    # It names no number once all 50 blocks are mixed.
    said = re.search(r"draw on about (\d+) of", better)
    assert "blocks of about 400 rows" in better and (int(said[1]) if said else 50) >= 32


def test_no_hint_promises_what_the_options_rule_out(tmp_path):
    path = write_h5(tmp_path / "a.h5", 20, x=VALUES)
    blocks = {"shuffle": bm.BlockShuffle(20, 160), "memory": "1MiB"}
    alone = bm.Loader(bm.open(path), 16, **blocks).explain()
    assert "would keep all" in alone and "exactly" not in alone and "DiskCache" in alone
    shared = bm.Loader(bm.open(path), 16, **blocks, rank=0, world_size=2).explain()
    assert "would keep all" not in shared
    unnamed = bm.open(io.BytesIO(path.read_bytes()))
    assert "DiskCache" not in bm.Loader(unnamed, 16, **blocks).explain()


def test_a_cache_that_cannot_take_the_rows_is_not_said_to_save_their_decoding(tmp_path):
    path = write_h5(tmp_path / "a.h5", 20, x=VALUES)

    def explained(source, size):
        cache = bm.DiskCache(tmp_path / "cache", size)
        return bm.Loader(bm.open(source), 16, shuffle="exact", memory="1MiB", cache=cache).explain()

    # Each row takes 1,024 + 16 bytes.
    assert "all rows would take about 4.0 MiB" in explained(path, "3MiB")
    assert "times an epoch" in explained(path, "3MiB")
    assert "times an epoch" not in explained(path, "5MiB")
    with path.open("rb") as file:
        assert "times an epoch" in explained(file, "5MiB")


def test_no_sparse_rows_take_no_room(tmp_path):
    ds = bm.open(write_h5ad(tmp_path / "a.h5ad", scipy.sparse.eye(50, format="csr")), "X")
    assert "into about 0 B" in bm.Loader(ds.take([]), 16, cache=False).explain()
