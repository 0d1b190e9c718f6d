"""A signal handler that raises inside next() loses no batch, and threads share no epoch."""

import gc
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import count

import numpy as np
import pytest
from ranks import documents
from support import epoch_rows, write_h5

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


def raise_timeout(*_):
    raise TimeoutError


@pytest.mark.parametrize("handler", [raise_timeout, signal.default_int_handler])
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
