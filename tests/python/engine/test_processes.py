"""Loaders among threads, signals, forks, other processes and h5py."""

import fcntl
import gc
import multiprocessing
import os
import pickle
from concurrent.futures import ThreadPoolExecutor

import h5py
import numpy as np
import pytest
from support import assert_epoch_equals, epoch_rows, run_python, write_h5

import batchmill as bm

VALUES = np.arange(4000 * 64).reshape(4000, 64)

# The start of a program that is given the path of a file of VALUES.
START = """
    import os, signal, sys, threading, time
    import numpy as np
    import batchmill as bm

    values = np.arange(4000 * 64).reshape(4000, 64)
    ds = bm.open(sys.argv[1])

    def make(source=ds):
        return bm.Loader(source, 50, shuffle=True, memory="1MiB", threads=3)

    def count(batches):
        batches = list(batches)
        assert all(np.array_equal(batch["x"], values[batch.rows]) for batch in batches)
        return len({row for batch in batches for row in batch.rows})
"""


@pytest.fixture
def path(tmp_path):
    return write_h5(tmp_path / "a.h5", 16, x=VALUES)


def streaming(path, **options):
    return bm.Loader(bm.open(path), 50, shuffle=True, memory="1MiB", **options)


def test_parent_and_child_both_go_on_after_a_fork_under_load(path):
    run_python(
        START
        + """
    def churn(source):
        while True:
            count(make(bm.open(source)))

    for source in sys.argv[1], open(sys.argv[1], "rb"):
        threading.Thread(target=churn, args=[source], daemon=True).start()
    for _ in range(10):
        running = iter(make())
        next(running)
        child = os.fork()
        signal.alarm(120)
        right = count(running) == 3950 and np.array_equal(ds[[7, 3]]["x"], values[[7, 3]])
        if child == 0:
            os._exit(0 if right and count(make(bm.open(sys.argv[1]))) == 4000 else 1)
        assert right and os.waitpid(child, 0)[1] == 0
    """,
        path,
    )


def test_a_file_object_may_fork_inside_read(path):
    """The other threads are meanwhile waiting for their turn at the object."""
    run_python(
        START
        + """
    import io

    class Forking(io.FileIO):
        forks = 0
        def read(self, size):
            time.sleep(0.002)
            if (child := os.fork()) == 0:
                os._exit(7)
            self.forks += os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 7
            return super().read(size)

    signal.alarm(120)
    file = Forking(sys.argv[1])
    assert count(make(bm.open(file))) == 4000 and file.forks > 3
    if (child := os.fork()) == 0:
        os._exit(count(make()) != 4000)
    assert os.waitpid(child, 0)[1] == 0
    """,
        path,
    )


@pytest.mark.parametrize("source", ["ds", "bm.open(open(sys.argv[1], 'rb'))"])
def test_the_interpreter_exits_quietly_with_loaders_running(path, source):
    program = f"""
    def churn():
        while True:
            list(make({source}))

    threading.Thread(target=churn, daemon=True).start()
    running = iter(make({source}))
    kept = next(running)
    time.sleep(0.1)
    """
    assert "Fatal" not in run_python(START + program, path).stderr


def test_ctrl_c_interrupts_a_wait_and_the_epoch_can_go_on(path):
    """The read blocks until the interruption has arrived, so a wait that ignored it would hang."""
    run_python(
        START
        + """
    import io
    released = threading.Event()

    class Stalling(io.FileIO):
        stall = False
        def read(self, size):
            if self.stall and threading.current_thread() is not threading.main_thread():
                self.stall = False
                os.kill(os.getpid(), signal.SIGINT)
                released.wait()
            return super().read(size)

    signal.signal(signal.SIGINT, signal.default_int_handler)
    file = Stalling(sys.argv[1])
    batches = iter(make(bm.open(file)))
    file.stall = True
    try:
        next(batches)
        sys.exit("the wait was not interrupted")
    except KeyboardInterrupt:
        released.set()
    assert count(batches) == 4000
    """,
        path,
    )


@pytest.mark.measures_memory
def test_short_and_abandoned_epochs_leave_nothing_behind(path):
    run_python(
        START
        + """
    def usage():
        pages = int(open("/proc/self/statm").read().split()[1])
        time.sleep(0.1)  # A joined thread stays listed for a moment.
        return len(os.listdir("/proc/self/task")), len(os.listdir("/proc/self/fd")), pages * 4096

    def run(epochs):
        for epoch in range(epochs):
            batches = iter(make(bm.open(sys.argv[1]).take(slice(1500))))
            next(batches) if epoch % 2 else list(batches)

    run(20)
    before = usage()
    run(200)
    after = usage()
    assert after[:2] == before[:2] and after[2] - before[2] < 8 << 20, (before, after)
    """,
        path,
    )


def test_many_loaders_run_at_once(path):
    ds = bm.open(path)
    loaders = [bm.Loader(ds, 50, shuffle=True, seed=seed, memory="1MiB") for seed in range(12)]
    with ThreadPoolExecutor(12) as pool:
        list(pool.map(lambda loader: assert_epoch_equals(loader, {"x": VALUES}), loaders))


def test_a_used_loader_works_in_a_spawned_process(path, monkeypatch):
    monkeypatch.chdir(path.parent)
    loader = bm.Loader(bm.open("a.h5").take(slice(0, None, 3)), 50, shuffle=True)
    next(iter(loader))
    pickled = pickle.dumps(loader)
    monkeypatch.chdir("/")
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        assert pool.apply(epoch_rows, [pickle.loads(pickled)]) == epoch_rows(loader)


def test_a_pickled_dataset_notices_that_its_file_has_other_rows(path):
    pickled = pickle.dumps(bm.open(path))
    write_h5(path, x=VALUES[:10])
    with pytest.raises(bm.FormatError, match="had 4000 rows"):
        pickle.loads(pickled)
    write_h5(path, y=VALUES)
    with pytest.raises(bm.FormatError, match="when it was pickled, but now has"):
        pickle.loads(pickled)


@pytest.mark.parametrize("imports", ["h5py, batchmill", "batchmill, h5py"])
@pytest.mark.parametrize("swmr", [False, True])
def test_h5py_may_hold_the_same_file(path, imports, swmr):
    program = f"""
    import sys, {imports}
    with h5py.File(sys.argv[1], swmr={swmr}) as file:
        assert (batchmill.open(sys.argv[1])[:]["x"] == file["x"][...]).all()
    """
    run_python(program, path)


def test_no_file_lock_is_taken_or_needed(path):
    loader = streaming(path)
    with open(path, "rb") as other_job:
        fcntl.flock(other_job, fcntl.LOCK_EX | fcntl.LOCK_NB)
        assert_epoch_equals(loader, {"x": VALUES})
        assert_epoch_equals(streaming(path), {"x": VALUES})


def test_files_close_with_their_last_dataset(path):
    def is_open():
        return any(os.path.realpath(fd.path) == str(path) for fd in os.scandir("/proc/self/fd"))

    view = bm.open(path).take([1, 2])
    assert is_open()
    del view
    gc.collect()
    assert not is_open()
    h5py.File(path, "a").close()
