"""Token batches from files and Arrow, and from files that do not fit in memory."""

from itertools import islice

import h5py
import numpy as np
import pytest
from support import flat
from token_support import log_normal_lengths, pieces_in, token_rows, tokens_in, write_flat

import batchmill as bm

RULES = [bm.TokenBudget, bm.Pack]
ROWS = token_rows(np.random.default_rng(0).integers(0, 30, 60))


def open_flat(path):
    return bm.open(path, ragged={"input_ids": {"values": "values", "offsets": "offsets"}})


def variable_length(folder):
    with h5py.File(folder / "a.h5", "w") as file:
        file.create_dataset("input_ids", data=np.array(ROWS, object), dtype=h5py.vlen_dtype("i4"))
    return bm.open(folder / "a.h5")


def with_offsets(folder):
    return open_flat(write_flat(folder / "a.h5", ROWS, chunk=64))


def with_padding(folder):
    with h5py.File(folder / "a.h5", "w") as file:
        file["ids"] = [np.pad(row, (0, 30 - len(row)), constant_values=-7) for row in ROWS]
        file["n"] = [len(row) for row in ROWS]
    return bm.open(folder / "a.h5", ragged={"input_ids": {"padded": "ids", "lengths": "n"}})


def parquet(folder):
    pyarrow, files = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
    files.write_table(pyarrow.table({"input_ids": ROWS}), folder / "a.parquet", row_group_size=16)
    return bm.from_arrow(files.read_table(folder / "a.parquet"))


def hugging_face(folder):
    dataset = pytest.importorskip("datasets").Dataset.from_dict(
        {"input_ids": ROWS, "attention_mask": [[1] * len(row) for row in ROWS]}
    )
    return bm.from_arrow(dataset)


@pytest.mark.parametrize("kind", RULES)
@pytest.mark.parametrize(
    "source", [variable_length, with_offsets, with_padding, parquet, hugging_face]
)
def test_every_source_gives_its_rows(source, kind, tmp_path):
    ds = source(tmp_path)
    for cache in (True, False):
        seen = []
        for batch in bm.Loader(ds, batching=kind(64), shuffle=True, cache=cache):
            assert batch["input_ids"].dtype == np.int64
            assert ("attention_mask" in batch) == (kind is bm.TokenBudget)
            for row, piece in zip(batch.rows, pieces_in(batch), strict=True):
                assert piece.tolist() == ROWS[row].tolist()
                seen.append(row)
        assert sorted(seen) == list(range(len(ROWS)))


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    """A file of several times the budget, sorted by length, and all its tokens."""
    rows = token_rows(np.sort(log_normal_lengths(12_000) // 4))
    path = write_flat(tmp_path_factory.mktemp("tokens") / "large.h5", rows, chunk=512)
    return open_flat(path), np.concatenate(rows)


def loaders_of(ds, kind, shuffle, world, memory="1MiB"):
    options = {"batching": kind(1024), "shuffle": shuffle, "memory": memory, "world_size": world}
    return [bm.Loader(ds, rank=rank, **options) for rank in range(world)]


def decoded(loaders):
    return sum(loader.stats()["bytes_decoded"] for loader in loaders)


@pytest.mark.parametrize("world", [1, 4])
@pytest.mark.parametrize("shuffle", [False, True])
@pytest.mark.parametrize("kind", RULES)
def test_a_file_that_does_not_fit_is_decoded_no_more_than_for_fixed_batches(
    large, kind, shuffle, world
):
    ds, tokens = large
    loaders = loaders_of(ds, kind, shuffle, world)
    assert "which is one window" in loaders[0].explain()
    epochs = [list(loader) for loader in loaders]
    assert {len(epoch) for epoch in epochs} == {len(epochs[0])}
    assert tokens_in(flat(epochs)) == tokens.tolist()
    # Blocks this small decode a chunk again at each edge, whatever the batching.
    fixed = bm.Loader(ds, 32, shuffle=shuffle, memory="1MiB")
    list(fixed)
    assert tokens.nbytes <= decoded(loaders) <= 1.3 * decoded([fixed])


@pytest.mark.parametrize("shuffle", [False, True])
@pytest.mark.parametrize("kind", RULES)
def test_such_a_file_resumes_on_other_ranks_and_another_budget(large, kind, shuffle):
    ds, tokens = large
    first = loaders_of(ds, kind, shuffle, 2)
    batches = flat(islice(loader, 60) for loader in first)
    second = loaders_of(ds, kind, shuffle, 3, memory="1.25MiB")
    for loader in second:
        loader.load_state_dict(first[0].state_dict())
        batches += loader
    assert tokens_in(batches) == tokens.tolist()
    assert decoded(second) <= 1.3 * tokens.nbytes


def test_the_budget_allows_for_the_batch_with_the_most_rows():
    ds = bm.from_arrays(
        {"input_ids": token_rows([1] * 100 + [100] * 100), "image": np.zeros((200, 10_000), "u1")}
    )
    with pytest.raises(ValueError, match="too small"):
        len(bm.Loader(ds, batching=bm.TokenBudget(100), memory="1MB"))
    assert len(list(bm.Loader(ds, batching=bm.TokenBudget(100, max_rows=10), memory="1MB"))) == 110
