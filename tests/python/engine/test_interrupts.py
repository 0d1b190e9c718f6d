"""A signal handler that raises inside next() loses no batch, and threads share no epoch."""

import gc
import io
import signal
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import count

import h5py
import numpy as np
import pytest
import scipy.sparse
from ranks import documents
from support import epoch_rows, run_python, write_h5, write_h5ad

import batchmill as bm

VALUES = np.arange(48.0).reshape(12, 4)


@pytest.fixture
def on_signal():
    before = signal.getsignal(signal.SIGUSR1)
    yield partial(signal.signal, signal.SIGUSR1)
    signal.signal(signal.SIGUSR1, before)


def double(batch):
    batch["x"] *= 2
    return batch


def next_with_signal_at(batches, place):
    """The signal comes at the bytecode of that number, among all that next() runs."""
    places = count()

    def trace(frame, event, argument):
        frame.f_trace_opcodes = True
        if event == "opcode" and next(places) == place:
            signal.raise_signal(signal.SIGUSR1)
        return trace

    gc.disable()  # What a handler raises in a finalizer, Python ignores.
    sys.settrace(trace)
    try:
        return next(batches)
    finally:
        sys.settrace(None)
        gc.enable()


@pytest.mark.parametrize(("step", "to"), [(0, "numpy"), (1, "numpy"), (2, "torch")])
def test_a_handler_at_any_bytecode_loses_no_batch(tmp_path, on_signal, step, to):
    pytest.importorskip(to)
    ds = bm.open(write_h5(tmp_path / "a.h5", 2, x=VALUES))
    make = partial(bm.Loader, ds, 4, shuffle="exact", transforms=[double], to=to, threads=1)
    expected = epoch_rows(make())
    states = []

    def save_and_raise(number, frame):
        states.append(loader.state_dict())
        raise TimeoutError

    on_signal(save_and_raise)
    for place in count(0, 1 if step else 7):
        loader, resumed = make(), make()
        batches = iter(loader)
        for _ in range(step):
            next(batches)
        try:
            next_with_signal_at(batches, place)
            break
        except TimeoutError:
            rest = list(batches)
        assert [batch.rows.tolist() for batch in rest] == expected[step:], place
        assert all(np.array_equal(batch["x"], 2 * VALUES[batch.rows]) for batch in rest), place
        assert loader.stats()["rows"] == 12
        resumed.load_state_dict(states.pop())
        assert epoch_rows(resumed) == expected[step:], place
    assert place > 50 and not states


def test_a_handler_at_any_bytecode_leaves_the_workers_ledger_free(on_signal):
    data = pytest.importorskip("torch.utils.data")
    loader = bm.Loader(bm.from_arrays({"x": VALUES}), 4, threads=1)
    list(data.DataLoader(loader, batch_size=None, num_workers=1))
    on_signal(raise_timeout)
    for place in count(0, 3):
        loader.set_epoch(place)
        batches = iter(loader)
        try:
            next_with_signal_at(batches, place)
            break
        except TimeoutError:
            other = threading.Thread(target=loader.state_dict, daemon=True)
            other.start()
            other.join(60)
            assert not other.is_alive(), place
        assert len(list(batches)) == 3
        assert loader.state_dict()["epoch"] == place + 1
    assert place > 50


def raise_timeout(*_):
    raise TimeoutError


def forget_and_raise(number, frame):
    del number, frame
    raise TimeoutError


@pytest.mark.parametrize("handler", [raise_timeout, forget_and_raise, signal.default_int_handler])
def test_a_signal_inside_a_transform_is_told_from_the_transforms_own_error(on_signal, handler):
    calls = count()

    def transform(batch):
        call = next(calls)
        if call == 0:
            signal.raise_signal(signal.SIGUSR1)
        if call == 2:
            raise TimeoutError
        return batch

    on_signal(handler)
    batches = iter(bm.Loader(bm.from_arrays({"x": VALUES}), 4, transforms=[transform]))
    for rows in [0, 1, 2, 3], [8, 9, 10, 11]:
        with pytest.raises((TimeoutError, KeyboardInterrupt)):
            next(batches)
        assert next(batches).rows.tolist() == rows


LISTS = [[0, 1], [2], [3, 4, 5], [6], [7, 8]]


class Sampler:
    """Raises SIGUSR1 once, before its list at `place`. Each pass takes the next of `orders`."""

    def __init__(self, place, *orders):
        self.place, self.orders = place, iter(orders)

    def __iter__(self):
        for place, rows in enumerate(next(self.orders)):
            if place == self.place:
                self.place = None
                signal.raise_signal(signal.SIGUSR1)
            yield rows


@pytest.mark.parametrize("place", [0, 3])
@pytest.mark.parametrize("handler", [raise_timeout, signal.default_int_handler])
def test_a_signal_inside_a_sampler_comes_at_once_and_loses_no_list(on_signal, handler, place):
    on_signal(handler)
    batches = iter(bm.Loader(documents(9), batching=Sampler(place, LISTS, LISTS)))
    with pytest.raises((TimeoutError, KeyboardInterrupt)):
        next(batches)
    assert epoch_rows(batches) == LISTS


@pytest.mark.parametrize(
    ("place", "make", "cause"),
    [
        (3, lambda place: Sampler(place, LISTS, LISTS[::-1]), "come in another order"),
        (3, lambda place: iter(Sampler(place, LISTS)), "an iterator that was interrupted"),
        (0, lambda place: iter(Sampler(place, LISTS)), "an iterator that was interrupted"),
    ],
)
def test_interrupted_lists_that_cannot_be_repeated_never_end_quietly(on_signal, place, make, cause):
    on_signal(raise_timeout)
    loader = bm.Loader(documents(9), batching=make(place))
    batches = iter(loader)
    with pytest.raises(TimeoutError):
        next(batches)
    assert [next(batches).rows.tolist() for _ in range(place)] == LISTS[:place]
    with pytest.raises(ValueError, match=cause):
        next(batches)
    resumed = bm.Loader(documents(9), batching=LISTS)
    resumed.load_state_dict(loader.state_dict())
    assert epoch_rows(resumed) == LISTS[place:]


def test_a_samplers_own_error_still_comes_after_its_earlier_lists():
    def lists():
        yield from LISTS
        raise TimeoutError

    batches = iter(bm.Loader(documents(9), batching=lists()))
    assert [next(batches).rows.tolist() for _ in LISTS] == LISTS
    with pytest.raises(TimeoutError):
        next(batches)


class Trapped(io.FileIO):
    """A slow file that sends SIGUSR1 to the main thread when it is first read inside `spans`."""

    spans = ()
    reads = 0

    def read(self, size):
        if any(self.tell() < end and begin < self.tell() + size for begin, end in self.spans):
            self.reads += 1
            if self.reads == 1:
                signal.pthread_kill(threading.main_thread().ident, signal.SIGUSR1)
            time.sleep(0.06)
        return super().read(size)


@pytest.mark.parametrize(
    ("form", "array"), [(scipy.sparse.csc_matrix, "indices"), (scipy.sparse.csr_matrix, "indptr")]
)
def test_a_handler_interrupts_the_first_pass_over_a_matrix_and_the_epoch_goes_on(
    tmp_path, on_signal, form, array
):
    values = (np.arange(3000 * 100, dtype="f4") % 5).reshape(3000, 100)
    path = write_h5ad(tmp_path / "a.h5ad", form(values), chunk=2048)
    with h5py.File(path) as file:
        stored = file["X"][array].id
        chunks = [stored.get_chunk_info(i) for i in range(stored.get_num_chunks())]
        spans = [(chunk.byte_offset, chunk.byte_offset + chunk.size) for chunk in chunks]
        spans = spans or [(stored.get_offset(), stored.get_offset() + stored.get_storage_size())]
    on_signal(raise_timeout)
    with Trapped(path) as file:
        ds = bm.open(file)
        loader = bm.Loader(ds, 1000)
        batches = iter(loader)
        file.spans = spans
        with pytest.raises(TimeoutError):
            next(batches)
        assert np.array_equal(np.concatenate([batch["X"] for batch in batches]), values)


def test_a_handler_that_needs_the_counts_being_made_gets_them(tmp_path):
    """The matrix is large enough for the timer to fire in the count, and is read by path."""
    values = (np.arange(4000 * 1000, dtype="f4") % 5).reshape(4000, 1000)
    path = write_h5ad(tmp_path / "a.h5ad", scipy.sparse.csc_matrix(values), chunk=4096)
    program = """
    import signal, sys, time
    import numpy as np
    import batchmill as bm

    def handler(*_):
        seen.append(ds[[7]]["X"])
        raise TimeoutError

    seen, ds = [], bm.open(sys.argv[1])
    signal.signal(signal.SIGALRM, handler)
    try:
        signal.setitimer(signal.ITIMER_REAL, 0.005)
        ds[[1]]
        time.sleep(60)
    except TimeoutError:
        seen.append(ds[[7]]["X"])
    assert len(seen) == 2 and all((row == np.arange(1000) % 5).all() for row in seen)
    """
    run_python(program, path)


def test_next_inside_next_is_an_error_and_no_deadlock():
    batches = iter(bm.Loader(documents(4), 2, transforms=[lambda _: next(batches)]))
    with pytest.raises(ValueError, match="inside next"):
        next(batches)


def test_threads_that_start_at_once_get_distinct_epochs():
    all_starting = threading.Barrier(4)
    starts = count()

    class Lists:
        def set_epoch(self, epoch):
            if next(starts) < 4:
                all_starting.wait(60)
            own.epoch = epoch

        def __iter__(self):
            return iter([[own.epoch]])

    own = threading.local()
    loader = bm.Loader(documents(8), batching=Lists())
    with ThreadPoolExecutor(4) as pool:
        assert sorted(pool.map(epoch_rows, [loader] * 4)) == [[[0]], [[1]], [[2]], [[3]]]
    assert loader.stats()["batches"] == 4
