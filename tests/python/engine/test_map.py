"""`Map`: a user's function, run ahead of the loop."""

import gc
import pickle
import threading
import time
import traceback
import weakref

import numpy as np
import pytest
import scipy.sparse
from support import assert_same, epoch_rows, flat, numbered, run_python, write_h5

import batchmill as bm

pytestmark = pytest.mark.usefixtures("warnings_are_errors")


def mapped(function, rows=40, size=4, random=False, **options):
    return bm.Loader(numbered(rows), size, transforms=[bm.Map(function, random)], **options)


def noisy(batch, generator):
    return {**batch, "noise": generator.integers(2**62, size=2)}


def noises(batches):
    return [batch["noise"].tolist() for batch in batches]


@pytest.mark.parametrize("threads", [1, 4])
def test_calls_come_in_order_on_one_other_thread(tmp_path, threads):
    calls, local = [], threading.local()

    def note(batch):
        local.count = getattr(local, "count", 0) + 1
        calls.append((batch.rows.tolist(), threading.get_ident(), local.count))
        batch["x"] *= 2
        return batch

    ds = bm.open(write_h5(tmp_path / "a.h5", 16, x=np.arange(900)))
    options = {"shuffle": True, "threads": threads}
    loader, plain = (
        bm.Loader(ds, 7, transforms=[bm.Map(note)], **options),
        bm.Loader(ds, 7, **options),
    )
    # The second epoch shows that the function changed no row that the loader keeps.
    for _ in range(2):
        calls.clear()
        batches = list(loader)
        rows, callers, counts = zip(*calls, strict=True)
        assert list(rows) == epoch_rows(batches) == epoch_rows(plain)
        assert len(set(callers)) == 1 and callers[0] != threading.get_ident()
        assert list(counts) == list(range(1, 130))
        assert flat(batch["x"].tolist() for batch in batches) == [2 * row for row in flat(rows)]


def test_it_runs_a_few_batches_ahead_while_the_loop_is_away():
    calls = threading.Semaphore(0)
    loader = mapped(lambda batch: calls.release() or batch, 400)
    batches = iter(loader)
    next(batches)
    assert all(calls.acquire(timeout=60) for _ in range(4))
    assert not calls.acquire(timeout=0.1)
    assert loader.state_dict()["stints"] == [[1, 1]]


def test_an_exception_comes_with_its_batch_and_traceback():
    def picky(batch):
        if 9 in batch.rows:
            raise ZeroDivisionError("row 9")
        return batch

    loader = mapped(picky, 16)
    batches = iter(loader)
    assert [next(batches).rows[0] for _ in range(2)] == [0, 4]
    with pytest.raises(ZeroDivisionError, match="row 9") as caught:
        next(batches)
    assert traceback.extract_tb(caught.tb)[-1].name == "picky"
    assert loader.state_dict()["stints"] == [[1, 3]]
    assert epoch_rows(batches) == [[12, 13, 14, 15]]


def test_stop_iteration_does_not_end_the_epoch():
    with pytest.raises(RuntimeError, match="raised StopIteration"):
        list(mapped(lambda batch: next(iter(()))))


def test_damaged_rows_fail_after_the_batches_before_them(tmp_path):
    import h5py

    path = write_h5(tmp_path / "a.h5", 8, x=np.arange(64))
    with h5py.File(path, "a") as file:
        file["x"].id.write_direct_chunk((24,), b"no gzip stream")
    batches = iter(bm.Loader(bm.open(path), 8, transforms=[bm.Map(dict)], cache=False))
    assert [next(batches).rows[0] for _ in range(3)] == [0, 8, 16]
    for _ in range(2):
        with pytest.raises(bm.FormatError, match=r"a\.h5"):
            next(batches)


def test_the_generator_resumes_exactly_at_every_step():
    def make(**options):
        return mapped(noisy, 22, random=True, shuffle=True, **options)

    whole = make()
    expected = noises(whole) + noises(whole)
    others = noises(make(seed=1)) + flat(noises(make(rank=r, world_size=2)) for r in (0, 1))[3:]
    assert len({tuple(pair) for pair in expected + others}) == len(expected + others)
    stopped = make(threads=3)
    for step, _ in enumerate(stopped, 1):
        resumed = pickle.loads(pickle.dumps(make(threads=1)))
        resumed.load_state_dict(stopped.state_dict())
        assert noises(resumed) + noises(resumed) == expected[step:]


def test_each_random_map_has_draws_of_its_own():
    def again(batch, generator):
        return {**batch, "more": generator.integers(2**62, size=2)}

    maps = [bm.Map(dict), bm.Map(noisy, random=True), bm.Map(again, random=True)]
    batches = list(bm.Loader(numbered(8), 4, transforms=maps))
    assert noises(batches) == noises(mapped(noisy, 8, random=True))
    assert not any((batch["noise"] == batch["more"]).any() for batch in batches)


def test_a_state_does_not_know_of_maps():
    plain, loader = bm.Loader(numbered(40), 4), mapped(dict)
    next(iter(plain))
    loader.load_state_dict(plain.state_dict())
    assert flat(epoch_rows(loader)) == list(range(4, 40))


@pytest.mark.parametrize("sparse", ["dense", "csr"])
@pytest.mark.parametrize("device", [None, "cpu"])
def test_it_gets_numpy_after_the_transforms_and_its_result_is_converted(sparse, device):
    torch = pytest.importorskip("torch")
    values = np.arange(12).reshape(4, 3) % 5
    ds = bm.from_arrays({"x": scipy.sparse.csr_array(values), "ids": [[1], [2, 3], [4], [5]]})

    def reshape(batch):
        x = batch["x"]
        assert type(x) is (np.ndarray if sparse == "dense" else scipy.sparse.csr_array)
        assert x.dtype == np.float32
        return {
            "x": x * 2,
            "flipped": batch["ids"][::-1],
            "fixed": np.broadcast_to(np.array(7, ">i4"), 2),
            "sum": x.sum(),
            "nested": {"pair": (np.ones(1), "csr"), "rows": [np.zeros(2)]},
            "names": np.array(["a", "b"]),
            "size": (4, 3),
        }

    def in_the_loop(batch):
        assert threading.current_thread() is threading.main_thread()
        assert torch.is_tensor(batch["x"])
        return batch

    transforms = [bm.Cast("x", "float32"), bm.Map(reshape), in_the_loop]
    (batch,) = bm.Loader(ds, 4, transforms=transforms, sparse=sparse, to="torch", device=device)
    assert batch["x"].to_dense().tolist() == (2 * values).tolist()
    assert batch["flipped"].tolist() == [[5, 0], [4, 0], [2, 3], [1, 0]]
    assert torch.equal(batch["fixed"], torch.tensor([7, 7], dtype=torch.int32))
    assert batch["sum"].shape == () and batch["sum"] == values.sum()
    nested = batch["nested"]
    assert torch.is_tensor(nested["pair"][0]) and torch.is_tensor(nested["rows"][0])
    assert (nested["pair"][1], batch["size"], batch["names"].tolist()) == (
        "csr",
        (4, 3),
        ["a", "b"],
    )
    assert (batch.rows.tolist(), batch.lengths["ids"].tolist()) == ([0, 1, 2, 3], [1, 2, 1, 1])


def test_it_follows_the_normalizer_of_a_matrix(tmp_path):
    from batchmill.compat import HDF5Matrix

    matrix = HDF5Matrix(write_h5(tmp_path / "a.h5", x=np.arange(4)), "x", normalizer=np.negative)
    add = bm.Map(lambda batch: {name: value + 1 for name, value in batch.items()})
    ((values,),) = (batch.values() for batch in bm.Loader(matrix, 4, transforms=[add]))
    assert_same(values, 1 - np.arange(4))


def test_workers_of_a_dataloader_give_the_same_draws():
    torch = pytest.importorskip("torch")
    outer = torch.utils.data.DataLoader(mapped(noisy, random=True), None, num_workers=2)
    assert noises(outer) == noises(mapped(noisy, random=True))


def test_misuse_is_named():
    ds, a_map = numbered(4), bm.Map(dict)
    with pytest.raises(TypeError, match="function for Map, found 'n'"):
        bm.Map("n")
    with pytest.raises(TypeError, match=r"<lambda>\): expected .* the batch .* found None"):
        list(mapped(lambda batch: None))
    with pytest.raises(ValueError, match=r"Cast.* before any Map"):
        bm.Loader(ds, 2, transforms=[a_map, bm.Cast("n", "int8")])
    with pytest.raises(ValueError, match=r"must come before .*print"):
        bm.Loader(ds, 2, transforms=[print, a_map])
    with pytest.raises(TypeError, match="found a Map"):
        ds.statistics("n", [a_map])


@pytest.mark.parametrize("wrap", [bm.Map, lambda function: function], ids=["Map", "plain"])
def test_wait_seconds_counts_python_transforms(wrap):
    loader = bm.Loader(numbered(4), 4, transforms=[wrap(lambda batch: time.sleep(0.1) or batch)])
    began = time.perf_counter()
    for _ in loader:
        time.sleep(0.05)
    assert 0.1 <= loader.stats()["wait_seconds"] <= time.perf_counter() - began - 0.05


def test_a_dropped_epoch_waits_for_the_call_under_way_and_makes_no_more():
    entered, ended = threading.Event(), []

    def slow(batch):
        if batch.rows[0] == 4:
            entered.set()
            time.sleep(0.2)
        ended.append(batch.rows[0])
        return batch

    for _ in mapped(slow):
        assert entered.wait(60)
        break
    assert ended[:2] == [0, 4]
    before = len(ended)
    time.sleep(0.05)
    assert len(ended) == before


def test_a_loader_that_its_function_refers_to_is_collected():
    class Owner:
        def change(self, batch):
            return batch

    owner = Owner()
    owner.loader = mapped(owner.change)
    owner.batches = iter(owner.loader)
    next(owner.batches)
    gone = weakref.ref(owner)
    del owner
    deadline = time.monotonic() + 60
    while gone() and time.monotonic() < deadline:
        gc.collect()
    assert gone() is None


def test_nothing_deadlocks():
    """One process, which ends with three calls under way: two stuck, and one that runs Python."""
    program = """
        import os, signal, threading, time
        import numpy as np
        import batchmill as bm

        def mapped(function):
            ds = bm.from_arrays({"n": np.arange(12)})
            return bm.Loader(ds, 2, transforms=[bm.Map(function)])

        def firsts(batches):
            return [int(batch["n"][0]) for batch in batches]

        parent, entered, go_on = os.getpid(), threading.Event(), threading.Event()

        def held(batch):
            if batch.rows[0] == 2 and os.getpid() == parent:
                entered.set()
                go_on.wait()
            return batch

        batches = iter(mapped(held))
        next(batches)
        entered.wait()
        threading.Timer(0.1, os.kill, (parent, signal.SIGINT)).start()
        try:
            next(batches)
        except KeyboardInterrupt:
            print("interrupted", flush=True)
        if os.fork() == 0:
            print("child", firsts(batches), flush=True)
            os._exit(0)
        os.wait()
        go_on.set()
        print("parent", firsts(batches))

        def forking(batch):
            if (child := os.fork()) == 0:
                os._exit(0)
            os.waitpid(child, 0)
            return batch

        print("forking", firsts(mapped(forking)))

        may_drop, dropped = threading.Event(), threading.Event()

        def dropping(batch):
            if batch.rows[0] == 2:
                may_drop.wait()
                own.clear()
                dropped.set()
            return batch

        own = [iter(mapped(dropping))]
        next(own[0])
        may_drop.set()
        dropped.wait()

        def under_way(wait):
            entered = threading.Event()

            def endless(batch):
                while batch.rows[0] == 2:
                    entered.set()
                    wait()
                return batch

            batches = iter(mapped(endless))
            next(batches)
            entered.wait()
            return batches

        kept = [under_way(threading.Event().wait), under_way(lambda: time.sleep(0.0001))]
        under_way(threading.Event().wait).close()
        print("abandoned")
    """
    assert run_python(program).stdout.splitlines() == [
        "interrupted",
        "child [2, 4, 6, 8, 10]",
        "parent [2, 4, 6, 8, 10]",
        "forking [0, 2, 4, 6, 8, 10]",
        "abandoned",
    ]
