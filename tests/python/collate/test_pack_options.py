"""Pack's `position_start`, `fixed` and `seq_idx`, against batches that are written out."""

import numpy as np
import pytest

import batchmill as bm

ROWS = [[7, 8, 9], [5, 6]]


def packed(tokens=8, fields=None, transforms=(), **options):
    ds = bm.from_arrays({"input_ids": ROWS, **(fields or {})})
    (batch,) = bm.Loader(ds, batching=bm.Pack(tokens, **options), transforms=transforms)
    return batch


def test_positions_count_from_their_start():
    assert packed(position_start=2)["position_ids"].tolist() == [[2, 3, 4, 2, 3]]


def test_seq_idx_tells_the_row_of_each_token():
    assert "seq_idx" not in packed()
    indices = packed(seq_idx=True)["seq_idx"]
    assert (indices.dtype, indices.tolist()) == (np.int32, [[0, 0, 0, 1, 1]])


def test_fixed_padding_is_one_more_sequence_that_no_loss_counts():
    batch = packed(9, fixed=True, labels=True, seq_idx=True, position_start=1)
    assert batch["input_ids"].tolist() == [[7, 8, 9, 5, 6, 0, 0, 0, 0]]
    assert batch["labels"].tolist() == [[-100, 8, 9, -100, 6, -100, -100, -100, -100]]
    assert batch["position_ids"].tolist() == [[1, 2, 3, 1, 2, 1, 2, 3, 4]]
    assert batch["seq_idx"].tolist() == [[0, 0, 0, 1, 1, 2, 2, 2, 2]]
    assert batch["cu_seq_lens_q"].tolist() == batch["cu_seq_lens_k"].tolist() == [0, 3, 5, 9]
    assert batch["max_length_q"] == batch["max_length_k"] == 4
    assert (batch.rows.tolist(), batch.lengths["input_ids"].tolist()) == ([0, 1], [3, 2])


def test_a_full_batch_has_no_sequence_of_padding():
    assert packed(5, fixed=True)["cu_seq_lens_q"].tolist() == [0, 3, 5]


def test_padding_has_no_position_that_a_row_could_not_have():
    positions = packed(10, fixed=True, max_length=3)["position_ids"]
    assert positions.tolist() == [[0, 1, 2, 0, 1, 0, 1, 2, 2, 2]]


def test_fields_that_follow_the_tokens_are_padded_with_their_own_values():
    fields = {
        "labels": [[-100, -100, 9], [5, 6]],
        "points": [np.ones((3, 2), "f4"), np.full((2, 2), 2, "f4")],
    }
    batch = packed(6, fields, [bm.Pad("input_ids", 99), bm.Pad("points", -1)], fixed=True)
    assert batch["input_ids"].tolist() == [[7, 8, 9, 5, 6, 99]]
    assert batch["labels"].tolist() == [[-100, -100, 9, 5, 6, -100]]
    assert batch["points"].tolist() == [[[1, 1]] * 3 + [[2, 2]] * 2 + [[-1, -1]]]


def test_the_budget_counts_the_padding():
    with pytest.raises(ValueError, match="memory"):
        len(
            bm.Loader(
                bm.from_arrays({"input_ids": ROWS}),
                batching=bm.Pack(10**7, fixed=True),
                memory="8MiB",
            )
        )


def test_bad_options_are_refused():
    with pytest.raises(ValueError, match="position_start from 0"):
        bm.Pack(8, position_start=-1)
    with pytest.raises(ValueError, match="fixed"):
        bm.Pack(8, fixed="yes")
    with pytest.raises(ValueError, match="'seq_idx', made from 'input_ids'"):
        packed(fields={"seq_idx": [0, 1]}, seq_idx=True)
