"""batchmill.compat.TokenBatchDataset and its padding functions."""

import random
from functools import partial
from itertools import count, islice

import pytest
from support import flat

torch = pytest.importorskip("torch")

from batchmill.compat import TokenBatchDataset, batchify, batchify_matrices  # noqa: E402


def stream(lengths):
    for row, length in enumerate(lengths):
        yield {"ids": torch.full((length,), row + 1), "row": row, "unused": "x"}


def make(source, kind=TokenBatchDataset, **changes):
    arguments = {
        "dataset_iterator_func": partial(stream, source) if isinstance(source, list) else source,
        "tokens_per_batch": 8,
        "max_batch_size": None,
        "main_field": "ids",
        "fields_batchers": {"ids": partial(batchify, padding_value=0), "row": None},
        "section_size": 100,
        "prebatch": False,
        "shuffle": False,
        "max_length": None,
    }
    return kind(**{**arguments, **changes})


def rows_of(batches):
    return [batch["row"] for batch in batches]


def test_batches_hold_the_named_fields_and_may_fill_the_budget():
    dataset = make([4, 4, 4, 4])
    assert isinstance(dataset, torch.utils.data.IterableDataset)
    assert rows_of(dataset) == rows_of(dataset) == [[0, 1], [2, 3]]
    assert rows_of(make([8, 1, 1, 1], max_batch_size=2)) == [[0], [1, 2], [3]]
    (batch,) = make([1, 3], max_batch_size=-1, max_length=-1)
    assert list(batch) == ["ids", "row"]
    assert batch["ids"].tolist() == [[1, 0, 0], [2, 2, 2]]


def test_prebatch_sorts_one_section_at_a_time():
    dataset = make([4, 1, 4, 1, 3, 2], prebatch=True, section_size=4)
    assert rows_of(dataset) == [[1, 3], [0, 2], [5, 4]]
    endless = make(lambda: stream(1 for _ in count()), prebatch=True, section_size=4)
    assert rows_of(islice(endless, 2)) == [[0, 1, 2, 3], [4, 5, 6, 7]]


def test_a_shuffle_follows_torchs_seed_and_changes_each_pass():
    dataset = make([row % 7 + 1 for row in range(60)], prebatch=True, shuffle=True)
    torch.manual_seed(0)
    first, second = rows_of(dataset), rows_of(dataset)
    assert sorted(flat(first)) == sorted(flat(second)) == list(range(60))
    assert set(map(frozenset, first)) != set(map(frozenset, second))
    assert all(batch["ids"].numel() <= 8 for batch in dataset)
    torch.manual_seed(0)
    assert rows_of(dataset) == first


def test_a_shuffle_without_prebatch_warns_and_keeps_the_order():
    with pytest.warns(UserWarning, match="without prebatch"):
        dataset = make([2] * 8, shuffle=True)
    assert flat(rows_of(dataset)) == list(range(8))


@pytest.mark.parametrize(("max_length", "kept"), [(None, [0, 2, 3]), (5, [0, 3])])
def test_overlong_elements_are_discarded_with_one_warning(max_length, kept):
    with pytest.warns(UserWarning, match="the first is row 1, with 9") as caught:
        assert flat(rows_of(make([2, 9, 6, 5, 20], max_length=max_length, section_size=2))) == kept
    assert len(caught) == 1


def test_a_field_is_left_out_of_a_whole_batch_but_not_of_part_of_one():
    def batches(*extras):
        elements = [{"ids": [1] * 4, **extra} for extra in extras]
        return list(make(lambda: elements, fields_batchers={"ids": None, "y": sum}))

    found = batches({"y": 0}, {"y": 2}, {}, {"y": None})
    assert [batch.get("y", "absent") for batch in found] == [2, "absent"]
    for lacking in ({}, {"y": None}):
        with pytest.raises(ValueError, match="row 3 of the stream lacks the field 'y'"):
            batches({"y": 1}, {"y": 1}, {"y": 1}, lacking)
    with pytest.raises(ValueError, match="row 1 of the stream lacks the field 'ids'"):
        batches({}, {"ids": None})


def test_a_subclass_may_define_the_stream():
    class Own(TokenBatchDataset):
        def dataset_iterator_func(self):
            return stream([4, 4, 4])

    assert rows_of(make(None, Own)) == [[0, 1], [2]]
    with pytest.raises(TypeError, match="dataset_iterator_func"):
        make(None)


def in_any_order():
    elements = list(stream([2] * 30))
    random.shuffle(elements)
    return elements


def by_worker():
    worker = torch.utils.data.get_worker_info()
    first, step = (worker.id, worker.num_workers) if worker else (0, 1)
    yield from islice(stream([2] * 30), first, None, step)


@pytest.mark.parametrize(
    ("source", "sharded"), [(in_any_order, False), (by_worker, False), (by_worker, True)]
)
def test_workers_neither_repeat_nor_lose_elements(source, sharded):
    dataset = make(source, section_size=7, sharded=sharded)
    loader = torch.utils.data.DataLoader(dataset, batch_size=None, num_workers=2)
    assert sorted(flat(rows_of(loader))) == list(range(30))


def test_padding_keeps_dtype_and_values():
    big = 2**24 + 1
    rows = [torch.tensor([[big, 1]]), torch.tensor([[2], [big]])]
    batch = batchify_matrices(rows, -1)
    assert batch.dtype == torch.int64
    assert batch.tolist() == [[[big, 1], [-1, -1]], [[2, -1], [big, -1]]]
    rows = [torch.rand(length, 3, dtype=torch.float16) for length in (2, 0, 5)]
    expected = torch.nn.utils.rnn.pad_sequence(rows, batch_first=True, padding_value=7)
    torch.testing.assert_close(batchify(rows, 7), expected, rtol=0, atol=0)
    assert batchify([[], [big]], 0).tolist() == [[0], [big]]
    with pytest.raises(ValueError, match=r"tensor 1 has the shape \(2, 1\)"):
        batchify([torch.ones(1, 3), torch.ones(2, 1)], 0)


def test_a_subclass_orders_each_section():
    class Longest(TokenBatchDataset):
        def prebatch_elements(self, elements):
            return super().prebatch_elements(elements)[::-1]

    lengths = [1, 4, 2, 9, 3, 1, 2]
    with pytest.warns(UserWarning, match="the first is row 3, with 9"):
        assert rows_of(make(lengths, Longest, prebatch=True, section_size=5)) == [
            [1, 4],
            [2, 0],
            [6, 5],
        ]
    assert rows_of(make([1, 4, 2], Longest)) == [[0, 1], [2]]


def test_a_subclass_may_shorten_elements_before_they_are_discarded():
    class Cutting(TokenBatchDataset):
        def prebatch_elements(self, elements):
            return [{**one, "ids": part} for one in elements for part in one["ids"].split(4)]

    dataset = make([12, 2], Cutting, prebatch=True, shuffle=True, section_size=2)
    assert rows_of(dataset) == [[0, 0], [0, 1]]


def test_a_subclass_makes_the_batches_of_each_section_or_of_a_pass():
    class BySection(TokenBatchDataset):
        def materialize_batches(self, dataset_elements):
            kept = [one for one in dataset_elements if one["row"] != 1]
            return super().materialize_batches(kept)[::-1]

    class ByPass(TokenBatchDataset):
        def materialize_batches(self):
            return super().materialize_batches()[::-1]

    assert rows_of(make([4] * 6, BySection, section_size=4)) == [[3], [0, 2], [4, 5]]
    assert rows_of(make([4] * 6, ByPass, section_size=4)) == [[4, 5], [2, 3], [0, 1]]
    with pytest.warns(UserWarning, match="the first is row 5") as caught:
        list(make([1, 1, 1, 1, 1, 9, 9, 9], BySection, section_size=3))
    assert len(caught) == 1
