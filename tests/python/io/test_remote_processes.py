"""Requests under way among threads, signals, forks and the interpreter's exit."""

import _thread
import multiprocessing
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from http_support import X, Y
from http_support import proxy as proxy
from http_support import table as table
from http_support import url as url
from network import *  # noqa: F403
from servers import stall
from support import assert_epoch_equals, assert_same

import batchmill as bm


def test_ctrl_c_ends_a_wait_for_the_server(url, proxy, monkeypatch):
    monkeypatch.setenv("BATCHMILL_HTTP_TIMEOUT", "100000")
    dataset = bm.open(url)
    proxy.always = stall(proxy.closing)
    proxy.faults = [lambda *asked: _thread.interrupt_main() or proxy.always(*asked)]
    with pytest.raises(KeyboardInterrupt):
        next(iter(bm.Loader(dataset, 64, shuffle=True, memory="2MiB")))


@pytest.mark.parametrize("waits_in", ["open", "read"])
def test_local_files_are_read_while_a_server_is_silent(url, proxy, table, monkeypatch, waits_in):
    monkeypatch.setenv("BATCHMILL_HTTP_TIMEOUT", "100000")
    asked, go_on = threading.Event(), threading.Event()
    fault = [lambda *request: asked.set() or stall(go_on)(*request)]
    dataset = bm.open(url, "x") if waits_in == "read" else None
    proxy.faults = fault if waits_in == "read" else [None, *fault]
    with ThreadPoolExecutor(2) as pool:
        remote = pool.submit(lambda: (dataset or bm.open(url))[3000]["x"])
        try:
            assert asked.wait(60)
            assert_same(pool.submit(lambda: bm.open(table)[5]["x"]).result(20), X[5])
        finally:
            go_on.set()
        assert_same(remote.result(), X[3000])


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_makes_its_own_connections(url, proxy):
    dataset = bm.open(url)
    assert_same(dataset[2000]["x"], X[2000])
    parents = {request.client_port for request in proxy.requests}
    proxy.requests.clear()
    child = multiprocessing.get_context("fork").Process(
        target=lambda: assert_epoch_equals(bm.Loader(dataset, 64), {"x": X})
    )
    child.start()
    child.join()
    assert child.exitcode == 0
    assert parents.isdisjoint(request.client_port for request in proxy.requests)
    assert_same(dataset[:]["x"], X)


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_running_https_loader_goes_on_in_parent_and_child(nginx, table, monkeypatch):
    monkeypatch.setenv("CURL_CA_BUNDLE", str(nginx.certificate))
    dataset = bm.open(f"{nginx.secure_url}/table.h5")
    batches = iter(bm.Loader(dataset, 64, shuffle=True, memory="2MiB"))
    first = next(batches)

    def finish():
        rest = list(batches)
        rows = np.concatenate([batch.rows for batch in [first, *rest]])
        assert_same(np.sort(rows), Y)
        assert_same(np.concatenate([batch["x"] for batch in [first, *rest]]), X[rows])

    child = multiprocessing.get_context("fork").Process(target=finish)
    child.start()
    finish()
    child.join()
    assert child.exitcode == 0


def test_python_exits_quietly_while_requests_are_under_way(url, proxy, monkeypatch):
    monkeypatch.setenv("BATCHMILL_HTTP_TIMEOUT", "100000")
    code = f"""if True:
        import sys, threading, batchmill as bm
        loader = bm.Loader(bm.open("{url}"), 64, shuffle=True, memory="2MiB")
        print(flush=True)
        input()
        threading.Thread(target=list, args=[loader], daemon=True).start()
        input()
    """
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen([sys.executable, "-c", code], **pipes, bufsize=0) as process:
        process.stdout.readline()
        asked = threading.Event()
        proxy.always = lambda *request: asked.set() or stall(proxy.closing)(*request)
        process.stdin.write(b"\n")
        assert asked.wait(60)
        assert process.communicate(b"\n") == (b"", b"")
    assert process.returncode == 0
