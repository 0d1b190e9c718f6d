"""What padded and packed batches hold."""

import pickle

import numpy as np
import pytest
from support import assert_same
from token_support import of_lengths, pieces_in, token_rows

import batchmill as bm

IDS = [np.array(row, np.uint16) for row in ([5, 6], [7, 8, 9])]


def only_batch(fields, batch_size=None, **options):
    (batch,) = bm.Loader(bm.from_arrays(fields), batch_size, **options)
    return batch


def as_lists(batch):
    return {name: np.asarray(value).tolist() for name, value in batch.items()}


def padded(rows, value=0, left=False, multiple=1, axes=1):
    """The rows stacked by np.pad."""
    sizes = -(-np.max([row.shape[:axes] for row in rows], axis=0) // multiple) * multiple
    stacked = []
    for row in rows:
        gaps = [(gap, 0) if left else (0, gap) for gap in sizes - row.shape[:axes]]
        stacked.append(np.pad(row, gaps + [(0, 0)] * (row.ndim - axes), constant_values=value))
    return np.stack(stacked)


def test_a_token_budget_batch_has_int64_ids_mask_and_labels():
    batch = only_batch({"input_ids": IDS}, batching=bm.TokenBudget(8, labels=True))
    assert as_lists(batch) == {
        "input_ids": [[5, 6, 0], [7, 8, 9]],
        "attention_mask": [[1, 1, 0], [1, 1, 1]],
        "labels": [[5, 6, -100], [7, 8, 9]],
    }
    assert {value.dtype for value in batch.values()} == {np.dtype(np.int64)}
    assert_same(batch.lengths["input_ids"], [2, 3])


def test_a_packed_batch_has_what_padding_free_attention_takes():
    batch = only_batch({"input_ids": IDS}, batching=bm.Pack(8, labels=True))
    assert list(batch) == [
        *("input_ids", "labels", "position_ids"),
        *("cu_seq_lens_q", "cu_seq_lens_k", "max_length_q", "max_length_k"),
    ]
    assert_same(batch["input_ids"], [[7, 8, 9, 5, 6]])
    assert_same(batch["labels"], [[-100, 8, 9, -100, 6]])
    assert_same(batch["position_ids"], [[0, 1, 2, 0, 1]])
    for side in "qk":
        assert_same(batch[f"cu_seq_lens_{side}"], np.array([0, 3, 5], np.int32))
        assert type(batch[f"max_length_{side}"]) is int
        assert batch[f"max_length_{side}"] == 3
    assert_same(batch.rows, [1, 0])
    assert_same(batch.lengths["input_ids"], [3, 2])


def test_a_plain_batch_size_pads_masks_and_labels_too():
    pad = bm.Pad("input_ids", 1, "left", multiple=4, mask=True, labels="targets")
    batch = only_batch({"input_ids": IDS}, 2, transforms=[pad])
    assert_same(batch["input_ids"], np.array([[1, 1, 5, 6], [1, 7, 8, 9]], np.uint16))
    assert_same(batch["attention_mask"], [[0, 0, 1, 1], [0, 1, 1, 1]])
    assert_same(batch["targets"], [[-100, -100, 5, 6], [-100, 7, 8, 9]])
    assert as_lists(only_batch({"input_ids": IDS}, 2)) == {"input_ids": [[5, 6, 0], [7, 8, 9]]}


@pytest.mark.parametrize("left", [False, True])
@pytest.mark.parametrize(
    ("dtype", "value"),
    [
        ("bool", True),
        ("int8", -1),
        ("uint64", 2**62 + 1),
        ("float16", -np.inf),
        ("complex128", 0.5),
    ],
)
@pytest.mark.parametrize(("axes", "rest"), [(1, ()), (1, (3,)), (2, ()), (2, (2,))])
def test_padding_equals_numpys(axes, rest, dtype, value, left):
    rng = np.random.default_rng(0)
    rows = [rng.integers(0, 99, (*rng.integers(0, 6, axes), *rest)).astype(dtype) for _ in range(9)]
    pad = bm.Pad("x", value, "left" if left else "right", multiple=2)
    for batch in bm.Loader(bm.from_arrays({"x": rows}), 4, shuffle=True, transforms=[pad]):
        own = [rows[row] for row in batch.rows]
        assert_same(batch["x"], padded(own, value, left, 2, axes))
        assert_same(batch.lengths["x"], [row.shape[:2] if axes == 2 else len(row) for row in own])


def test_integer_matrices_keep_their_dtype_and_values():
    rows = [np.full(shape, 2**24 + 1, np.int32) for shape in ((2, 3), (4, 1))]
    assert_same(only_batch({"m": rows}, 2)["m"], padded(rows, axes=2))
    assert_same(only_batch({"m": rows}, batching=bm.TokenBudget(8, "m"))["m"], padded(rows, axes=2))


def test_matrices_come_through_views_reads_and_casts():
    rows = [
        np.arange(a * b, dtype=np.int16).reshape(a, b) for a, b in ((2, 3), (0, 2), (3, 0), (1, 4))
    ]
    part = bm.from_arrays({"m": rows})
    assert part.schema["m"].kind == "ragged"
    view = pickle.loads(
        pickle.dumps(bm.concat([part, part]).take([7, 0, 2, 5, 4]).take(slice(1, 5)))
    )
    expected = [rows[row] for row in (0, 2, 1, 0)]
    for found, row in zip(view[:]["m"], expected, strict=True):
        assert_same(found, row)
    assert_same(view[0]["m"], rows[0])
    (batch,) = bm.Loader(view, 4, transforms=[bm.Cast("m", "float32")])
    assert_same(batch["m"], padded(expected, axes=2).astype(np.float32))
    with pytest.raises(ValueError, match=r"m: row 1 has the shape \(2, 2, 3\)"):
        bm.from_arrays({"m": [np.ones((1, 1, 2)), np.ones((2, 2, 3))]})


def test_other_fields_ride_along():
    fields = {
        "input_ids": IDS,
        "tags": [np.array(row, np.int8) for row in ([1, 2], [3, 4, 5])],
        "target": [np.array(row, np.float32) for row in ([1], [2, 3])],
        "score": np.array([0.5, 1.5]),
        "name": ["a", "b"],
    }
    left = [bm.Pad("input_ids", side="left"), bm.Pad("tags", -1)]
    batch = only_batch(fields, batching=bm.TokenBudget(8, length_multiple=4), transforms=left)
    assert_same(batch["tags"], np.array([[-1, -1, 1, 2], [-1, 3, 4, 5]], np.int8))
    assert_same(batch["target"], np.array([[1, 0], [2, 3]], np.float32))
    assert_same(batch["score"], [0.5, 1.5])
    assert batch["name"] == ["a", "b"]

    batch = only_batch(fields, batching=bm.Pack(8))
    assert_same(batch["tags"], np.array([[3, 4, 5, 1, 2]], np.int8))
    assert_same(batch["target"], np.array([[2, 3], [1, 0]], np.float32))
    assert batch["name"] == ["b", "a"]


@pytest.mark.filterwarnings("ignore:.*longer than")
@pytest.mark.parametrize("overlong", ["truncate", "split"])
@pytest.mark.parametrize("kind", [bm.TokenBudget, bm.Pack])
def test_fields_with_the_tokens_lengths_are_cut_with_them(kind, overlong):
    ids = token_rows([11, 3, 8])
    fields = {
        "input_ids": ids,
        "twice": [2 * row for row in ids],
        "pairs": [np.add.outer(row, 3 * row) for row in ids],
        # As long as the tokens in one row, by chance.
        "target": token_rows([11, 2, 9]),
    }
    for batch in bm.Loader(
        bm.from_arrays(fields), batching=kind(9, max_length=4, overlong=overlong)
    ):
        pieces = [piece.astype(np.int32) for piece in pieces_in(batch)]
        assert max(map(len, pieces)) <= 4
        for piece, twice in zip(pieces, pieces_in(batch, "twice"), strict=True):
            assert_same(twice, 2 * piece)
        assert_same(batch["pairs"], padded([np.add.outer(one, 3 * one) for one in pieces], axes=2))
        assert_same(batch["target"], padded([fields["target"][row] for row in batch.rows]))


def test_a_tokenizers_own_mask_and_labels_are_used():
    fields = {
        "input_ids": IDS,
        "attention_mask": [np.array(row, np.int8) for row in ([1, 1], [1, 0, 1])],
        "labels": [np.array(row, np.int32) for row in ([1, 2], [3, -100, 4])],
    }
    batch = only_batch(
        fields, batching=bm.TokenBudget(8), transforms=[bm.Pad("input_ids", 0, "left")]
    )
    assert_same(batch["attention_mask"], [[0, 1, 1], [1, 0, 1]])
    assert_same(batch["labels"], [[-100, 1, 2], [3, -100, 4]])
    batch = only_batch(fields, batching=bm.Pack(8, labels=True))
    assert "attention_mask" not in batch
    assert_same(batch["labels"], [[-100, -100, 4, -100, 2]])
    assert_same(only_batch(fields, batching=bm.Pack(8))["labels"], [[3, -100, 4, 1, 2]])


def test_the_labels_of_a_translation_are_padded_to_be_ignored():
    fields = {"input_ids": IDS, "labels": [[1, 2, 3, 4], [5]]}
    batch = only_batch(fields, batching=bm.TokenBudget(8))
    assert_same(batch["labels"], [[1, 2, 3, 4], [5, -100, -100, -100]])
    with pytest.raises(ValueError, match="'labels', made from 'input_ids', but another field"):
        only_batch(fields, batching=bm.TokenBudget(8, labels=True))


def test_frames_keep_their_dtype_and_a_cast_overrides_int64():
    frames = [np.ones((length, 2), np.float16) for length in (1, 3)]
    batch = only_batch({"audio": frames}, batching=bm.TokenBudget(6, "audio"))
    assert_same(batch["audio"], padded(frames))
    assert_same(batch["attention_mask"], [[1, 0, 0], [1, 1, 1]])
    batch = only_batch({"audio": frames}, batching=bm.Pack(6, "audio"))
    assert_same(batch["audio"], np.ones((1, 4, 2), np.float16))
    cast = [bm.Cast("input_ids", "uint16")]
    batch = only_batch({"input_ids": IDS}, batching=bm.TokenBudget(6), transforms=cast)
    assert_same(batch["input_ids"], padded(IDS))


def test_the_multiple_of_a_pad_counts_against_the_budget():
    pad = bm.Pad("input_ids", multiple=4)
    loader = bm.Loader(of_lengths([5] * 4), batching=bm.TokenBudget(20), transforms=[pad])
    assert [batch["input_ids"].shape for batch in loader] == [(2, 8), (2, 8)]


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"transforms": [bm.Pad("input_ids", -1)]}, ValueError, "with -1, which uint16"),
        ({"transforms": [bm.Pad("input_ids", 0.5)]}, ValueError, "with 0.5"),
        ({"transforms": [bm.Pad("frames", 1e10)]}, ValueError, "float16"),
        ({"transforms": [bm.Pad("n")]}, TypeError, "expected a ragged field"),
        ({"transforms": [bm.Pad("frames")] * 2}, ValueError, "has a Pad already"),
        ({"transforms": [bm.Pad("frames", labels=True)]}, TypeError, "rows of integers"),
        ({"transforms": [bm.Pad("frames", mask="n")]}, ValueError, "another field has that name"),
        ({"batching": bm.Pack(8), "row_field": "position_ids"}, ValueError, "'position_ids'"),
        (
            {"batching": bm.Pack(8), "transforms": [bm.Pad("input_ids", multiple=8)]},
            ValueError,
            "Pack does not pad",
        ),
    ],
)
def test_padding_that_does_not_suit_a_field_is_refused(options, error, message):
    frames = [np.ones(length, np.float16) for length in (4, 1)]
    ds = bm.from_arrays({"input_ids": IDS, "frames": frames, "n": np.arange(2)})
    with pytest.raises(error, match=message):
        bm.Loader(ds, None if "batching" in options else 2, **options)


@pytest.mark.parametrize(
    "batches", [{"batch_size": 2}, {"batching": bm.TokenBudget(4, sort=False)}]
)
@pytest.mark.parametrize(
    "pads, short",
    [
        ([], [7, -100]),
        ([bm.Pad("labels", side="left")], [-100, 7]),
        ([bm.Pad("labels", 0)], [7, 0]),
    ],
)
def test_stored_labels_are_padded_with_the_ignored_label_unless_told(batches, pads, short):
    ds = bm.from_arrays({"input_ids": [[1, 2], [3]], "labels": [[5, 6], [7]]})
    (batch,) = bm.Loader(ds, **batches, transforms=pads)
    assert dict(zip(batch.rows.tolist(), batch["labels"].tolist(), strict=True)) == {
        0: [5, 6],
        1: short,
    }
