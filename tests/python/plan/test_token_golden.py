"""Saved states stand for these batches, so they may change only with the order's version."""

from itertools import islice

import pytest
from support import epoch_rows
from token_support import of_lengths

import batchmill as bm


@pytest.mark.parametrize(
    ("rule", "shuffle", "on_rank_1_of_2", "then_alone"),
    [
        (bm.TokenBudget(48), "exact", [[14, 1], [0, 5, 10, 15, 2, 7]], [[11, 3], [12, 4, 9]]),
        (
            bm.TokenBudget(48),
            bm.BlockShuffle(2, 6),
            [[5, 4, 14], [1]],
            [[13], [0, 12, 9], [6, 3], [15, 2, 7]],
        ),
        (
            bm.Pack(32, max_length=16, overlong="split"),
            "exact",
            [[13, 6], [8, 3, 15, 10, 5]],
            [[14, 9, 7], [11, 3]],
        ),
        (
            bm.Pack(32),
            bm.BlockShuffle(2, 6),
            [[1, 14, 5], [4]],
            [[9], [13, 12, 0], [6, 2], [3, 7, 15]],
        ),
    ],
)
def test_token_batches_are_those_of_the_first_version(rule, shuffle, on_rank_1_of_2, then_alone):
    ds = of_lengths([row * 37 % 23 + 1 for row in range(16)])
    options = {"batching": rule, "shuffle": shuffle, "seed": 7}
    loader = bm.Loader(ds, rank=1, world_size=2, **options)
    assert [batch.rows.tolist() for batch in islice(loader, 2)] == on_rank_1_of_2
    resumed = bm.Loader(ds, **options)
    resumed.load_state_dict(loader.state_dict())
    assert epoch_rows(resumed) == then_alone
