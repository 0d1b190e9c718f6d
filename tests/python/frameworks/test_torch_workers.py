"""A loader inside a torch DataLoader."""

import multiprocessing
import os
import pickle

import numpy as np
import pytest
from support import epoch_rows, flat, numbered

import batchmill as bm

torch = pytest.importorskip("torch")
data = pytest.importorskip("torch.utils.data")

pytestmark = [
    pytest.mark.filterwarnings("ignore:This DataLoader will create"),
    pytest.mark.filterwarnings("ignore:os.fork"),
]


def note_process(batch):
    batch["process"] = os.getpid()
    return batch


def make(**options):
    return bm.Loader(numbered(50), 4, shuffle=bm.BlockShuffle(5, 20), **options)


def epochs(count, **options):
    loader = make(**options)
    return [epoch_rows(loader) for _ in range(count)]


def wrap(dataset, workers=2, **options):
    return data.DataLoader(dataset, batch_size=None, num_workers=workers, **options)


class Wrapper(data.IterableDataset):
    def __init__(self, start):
        self.start = start

    def __iter__(self):
        yield from self.start()


@pytest.mark.parametrize("transforms", [(), [note_process]])
@pytest.mark.parametrize(("workers", "persistent"), [(0, False), (3, False), (3, True)])
def test_workers_give_the_loaders_own_epochs(workers, persistent, transforms):
    expected = epochs(6)
    loader = make(transforms=transforms)
    outer = wrap(loader, workers, persistent_workers=persistent)
    assert len(outer) == 13
    assert [epoch_rows(outer), epoch_rows(outer)] == expected[:2]
    assert next(iter(outer)).rows.tolist() == expected[2][0]
    assert epoch_rows(outer) == expected[3]
    assert epoch_rows(loader) == expected[4]
    assert epoch_rows(outer) == expected[5]
    loader.set_epoch(1)
    assert epoch_rows(outer) == expected[1]


def test_python_transforms_run_in_all_workers():
    processes = [batch["process"] for batch in wrap(make(transforms=[note_process]), 3)]
    assert len(set(processes)) == 3


def test_seeding_torch_each_epoch_does_not_repeat_one():
    outer = wrap(make(transforms=[note_process]))
    for expected in epochs(3):
        torch.manual_seed(0)
        assert epoch_rows(outer) == expected


def test_spawned_workers_give_the_loaders_own_epochs():
    outer = wrap(make(transforms=[note_process]), 1, multiprocessing_context="spawn")
    assert [epoch_rows(outer), epoch_rows(outer)] == epochs(2)


def test_a_wrapper_of_the_users_duplicates_nothing():
    loader = make(rank=1, world_size=2)
    outer = wrap(Wrapper(lambda: loader))
    assert [epoch_rows(outer), epoch_rows(outer)] == epochs(2, rank=1, world_size=2)
    assert epoch_rows(wrap(Wrapper(make))) == epochs(1)[0]
    lists = [[3, 1], [2], [0, 0]]
    listed = bm.Loader(numbered(4), batching=lists)
    assert epoch_rows(wrap(Wrapper(lambda: listed))) == lists


def test_a_worker_that_picks_its_own_share_keeps_all_of_it():
    def by_rank():
        return make(rank=data.get_worker_info().id, world_size=2)

    def by_rows():
        half = numbered(50).take(slice(data.get_worker_info().id, None, 2))
        return bm.Loader(half, 4, shard=False)

    for start in (by_rank, by_rows):
        assert sorted(flat(batch["n"].tolist() for batch in wrap(Wrapper(start)))) == list(
            range(50)
        )


def test_forked_ranks_count_their_epochs_apart():
    loader = make()
    assert epoch_rows(wrap(loader)) == epochs(1)[0]
    context = multiprocessing.get_context("fork")
    results = context.SimpleQueue()
    for _ in range(2):
        rank = context.Process(target=lambda: results.put(epoch_rows(wrap(loader))))
        rank.start()
        rank.join()
        assert rank.exitcode == 0
        assert results.get() == epochs(2)[1]


def test_workers_continue_from_a_loaded_state_once():
    expected = epochs(2)
    stopped = make()
    next(iter(stopped))
    loader = make(transforms=[note_process])
    loader.load_state_dict(stopped.state_dict())
    outer = wrap(loader)
    assert [epoch_rows(outer), epoch_rows(outer)] == [expected[0][1:], expected[1]]
    assert epoch_rows(pickle.loads(pickle.dumps(loader))) == epochs(3)[2]
    loader.set_epoch(0)
    assert epoch_rows(outer) == expected[0]


def test_a_state_is_refused_while_workers_are_in_an_epoch():
    loader = make()
    batches = iter(wrap(loader))
    next(batches)
    with pytest.raises(bm.Error, match="read ahead"):
        loader.state_dict()
    # The workers have reached the end, which does not tell whether the loop has.
    list(batches)
    with pytest.raises(bm.Error, match="read ahead"):
        loader.state_dict()
    loader.set_epoch(1)
    assert loader.state_dict()["epoch"] == 1


def test_a_map_style_datasets_own_loader_is_not_split():
    class Totals(data.Dataset):
        def __len__(self):
            return 2

        def __getitem__(self, index):
            return np.sum(flat(epoch_rows(make())))

    assert list(wrap(Totals())) == [49 * 50 // 2] * 2


def test_a_random_sampler_under_workers_gives_each_row_once():
    sampler = data.BatchSampler(data.RandomSampler(range(20)), 2, drop_last=False)
    loader = bm.Loader(
        bm.from_arrays({"n": np.arange(20)}), batching=sampler, transforms=[lambda batch: batch]
    )
    outer = data.DataLoader(loader, batch_size=None, num_workers=2)
    assert sorted(int(n) for batch in outer for n in batch["n"]) == list(range(20))
