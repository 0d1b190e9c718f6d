"""Plans whose every rule shows in the rows. The digests are those of version 0.1's batches."""

import zlib
from itertools import islice

import numpy as np
import pytest
from ranks import documents
from scipy.sparse import csr_matrix
from support import epoch_rows, numbered, write_h5, write_h5ad

import batchmill as bm

BLOCKS = bm.BlockShuffle(5, 70)


def digest(loader):
    return zlib.crc32(repr(epoch_rows(loader)).encode())


def resumed_on_other_ranks(folder):
    first, second = (
        bm.Loader(numbered(300), 4, shuffle=BLOCKS, rank=0, world_size=ranks) for ranks in (2, 3)
    )
    list(islice(first, 5))
    second.load_state_dict(first.state_dict())
    return second


def balanced_in_blocks(folder):
    ds = bm.from_arrays({"label": np.arange(300) // 40 % 3})
    return bm.Loader(ds, 7, shuffle=BLOCKS, balance="label")


def tokens_on_ranks(folder):
    shuffle = bm.BlockShuffle(4, 640)
    return bm.Loader(documents(1400), batching=bm.Pack(48), shuffle=shuffle, rank=1, world_size=2)


def too_few_rows_for_the_ranks(folder):
    return bm.Loader(numbered(3), 2, shuffle="exact", rank=5, world_size=6)


def sparse_rows_in_a_small_budget(folder):
    x = csr_matrix((np.arange(3000 * 200).reshape(3000, 200) % 7 < 2).astype("f4"))
    ds = bm.open(write_h5ad(folder / "a.h5ad", x, chunk=300))
    return bm.Loader(ds, 8, shuffle=True, memory="600KiB", weights=np.ones(3000))


def a_second_field_on_ranks(folder):
    path = write_h5(folder / "a.h5", 10, x=np.zeros((4000, 128), "f4"), y=np.zeros((4000, 8), "f4"))
    options = {"memory": "1MiB", "rank": 0, "world_size": 2, "weights": np.ones(4000)}
    return bm.Loader(bm.open(path), 8, shuffle=True, **options)


def the_block_shuffle_that_explain_named(folder):
    """The digest is that of shuffle=True."""
    x = csr_matrix((np.arange(3000 * 200).reshape(3000, 200) % 7 < 2).astype("f4"))
    ds = bm.open(write_h5ad(folder / "a.h5ad", x, chunk=300))
    return bm.Loader(ds, 8, shuffle=bm.BlockShuffle(10, 336), memory="600KiB")


RELEASED = {
    resumed_on_other_ranks: 1989951138,
    balanced_in_blocks: 181211848,
    tokens_on_ranks: 3598830204,
    too_few_rows_for_the_ranks: 2832056010,
    sparse_rows_in_a_small_budget: 3024154690,
    a_second_field_on_ranks: 2893630862,
    the_block_shuffle_that_explain_named: 1922895674,
}


@pytest.mark.parametrize("make", RELEASED)
def test_the_same_options_give_the_released_batches(tmp_path, make):
    assert digest(make(tmp_path)) == RELEASED[make]


def test_a_saved_order_is_followed_by_a_loader_that_has_planned_its_own(tmp_path):
    ds = bm.open(write_h5(tmp_path / "a.h5", 10, x=np.zeros((2000, 64), "f4")))
    small, large = (bm.Loader(ds, 16, shuffle=True, memory=size) for size in ("300KiB", "1GiB"))
    batches = iter(small)
    next(batches)
    assert len(large) == 125
    large.load_state_dict(small.state_dict())
    assert epoch_rows(large) == epoch_rows(batches)
