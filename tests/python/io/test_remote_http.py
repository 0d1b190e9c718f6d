"""Files over HTTP: from nginx, and from nginx behind a proxy that makes faults."""

import _thread
import io
import json
import multiprocessing
import os
import pickle
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import h5py
import numpy as np
import pytest
from network import *  # noqa: F403
from network import free_ports
from servers import Answer, chunked, cut, files, forward_to, ignore_range, stall, status
from support import assert_epoch_equals, assert_same, h5_bytes

import batchmill as bm
from batchmill.compat import H5Dict, HDF5Matrix

X = np.random.default_rng(0).integers(0, 256, (4000, 256)).astype("f4")
Y = np.arange(len(X))


def write(path, x=X):
    with h5py.File(path, "w") as file:
        file.create_dataset("x", data=x, chunks=(8, 256), compression="gzip")
        file["y"] = Y
    return path


@pytest.fixture(scope="module")
def table(nginx):
    return write(nginx.root / "table.h5")


@pytest.fixture
def proxy(nginx, serve, table):
    return serve(forward_to(nginx.url))


@pytest.fixture
def url(proxy):
    return f"{proxy.url}/table.h5"


@pytest.mark.parametrize("memory", ["2MiB", "64MiB"])
@pytest.mark.parametrize("shuffle", [False, True])
def test_an_epoch_equals_the_file(nginx, table, shuffle, memory):
    loader = bm.Loader(bm.open(f"{nginx.url}/table.h5"), 64, shuffle=shuffle, memory=memory)
    assert_epoch_equals(loader, {"x": X, "y": Y})


def test_https_checks_the_certificate(nginx, table, monkeypatch):
    with pytest.raises(bm.Error, match=r"table\.h5: cannot read it: .*certificate"):
        bm.open(f"{nginx.secure_url}/table.h5")
    monkeypatch.setenv("CURL_CA_BUNDLE", str(nginx.certificate))
    assert_same(bm.open(f"{nginx.secure_url}/table.h5")[:]["x"], X)
    with pytest.raises(bm.Error, match="which is not encrypted"):
        bm.open(f"{nginx.secure_url}/downgrade")


def test_reads_are_merged_on_kept_connections_and_metadata_is_fetched_once(url, proxy, table):
    dataset = bm.open(url)
    assert_same(dataset[:]["x"], X)
    proxy.requests.clear()
    proxy.sent = 0
    for _ in range(10):
        assert_same(dataset[2000:2100]["x"], X[2000:2100])
    # 13 chunks of x, and a piece of y.
    assert len(proxy.requests) <= 10 * 2
    assert len({request.client_port for request in proxy.requests}) < 10
    assert proxy.sent < table.stat().st_size / 3


def test_a_loader_has_many_requests_under_way_at_once(url, proxy):
    loader = bm.Loader(bm.open(url, "x"), 64, shuffle=bm.BlockShuffle(8, 128), memory="4MiB")
    assert_epoch_equals(loader, {"x": X})
    together = threading.Barrier(4, timeout=20)
    proxy.faults = [lambda request, answer: (together.wait(), answer(request))[1]] * 4
    assert_epoch_equals(loader, {"x": X})
    assert not proxy.faults
    assert not together.broken


@pytest.mark.parametrize(
    "fault",
    [status(429), status(500), status(503), cut(-1), cut(0), cut(100)],
    ids=["429", "500", "503", "no answer", "no body", "part of the body"],
)
def test_passing_faults_are_retried(url, proxy, fault):
    proxy.faults = [fault, fault, None, fault, None, None, fault]
    assert_same(bm.open(url)[:]["x"], X)
    assert not proxy.faults


def test_a_server_that_sends_less_than_was_asked_is_asked_for_the_rest(url, proxy):
    def shorten(request, answer):
        first, last = map(int, request.headers["range"][6:].split("-"))
        request.headers["range"] = f"bytes={first}-{min(last, first + 19_999)}"
        return answer(request)

    proxy.always = shorten
    assert_same(bm.open(url)[:]["x"], X)


def test_retry_after_is_obeyed(url, proxy):
    proxy.faults = [status(429, {"retry-after": "1"})]
    start = time.monotonic()
    bm.open(url)
    assert time.monotonic() - start >= 1


def test_a_lasting_fault_is_an_error_and_not_the_end_of_the_dataset(url, proxy, monkeypatch):
    monkeypatch.setenv("BATCHMILL_HTTP_RETRIES", "2")
    dataset = bm.open(url)
    proxy.always = status(502)
    with pytest.raises(bm.Error, match=r"table\.h5: cannot read it: .*502 \(tried 3 times\)"):
        list(bm.Loader(dataset, 64))
    proxy.always = None
    assert_same(dataset[:]["x"], X)


def test_silence_times_out(url, proxy, monkeypatch):
    monkeypatch.setenv("BATCHMILL_HTTP_TIMEOUT", "1")
    monkeypatch.setenv("BATCHMILL_HTTP_RETRIES", "0")
    proxy.always = stall(proxy.closing)
    with pytest.raises(bm.Error, match="timed out after 1 s"):
        bm.open(url)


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


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda path: os.utime(path, (1, 1)), "its ETag was"),
        (lambda path: write(path, X[::-1] / 3), ""),
        (lambda path: os.truncate(path, 100), "it has become shorter"),
    ],
    ids=["same size", "rewritten", "truncated"],
)
def test_an_object_that_changes_is_an_error(nginx, change, reason):
    path = write(nginx.root / "changing.h5")
    dataset = bm.open(f"{nginx.url}/changing.h5")
    change(path)
    with pytest.raises(bm.FormatError, match=rf"changing\.h5: the object was changed.*{reason}"):
        list(bm.Loader(dataset, 64, shuffle=True, memory="2MiB"))


def test_without_etags_a_change_is_told_by_the_date(nginx, proxy):
    def drop_etag(request, answer):
        whole = answer(request)
        return Answer(whole.status, {**whole.headers, "etag": None}, whole.body)

    proxy.always = drop_etag
    path = write(nginx.root / "dated.h5")
    dataset = bm.open(f"{proxy.url}/dated.h5")
    os.utime(path, (1, 1))
    with pytest.raises(bm.FormatError, match="its date was"):
        dataset[:]


def test_a_server_without_ranges_is_an_error(nginx, url, proxy):
    with pytest.raises(bm.Error, match=r"table\.h5: .*does not support range requests"):
        bm.open(f"{nginx.url}/whole/table.h5")
    dataset = bm.open(url)
    proxy.always = ignore_range
    with pytest.raises(bm.Error, match="does not support range requests"):
        dataset[:]


@pytest.mark.parametrize(
    "sent", ["bytes 1-100/9999999", "bytes 0-99999/9999999", "bytes 0-9/*", "bytes 0-9/5", "x"]
)
def test_another_range_than_was_asked_for_is_never_taken(url, proxy, sent):
    proxy.always = status(206, {"content-range": sent}, bytes(100))
    with pytest.raises(bm.Error, match=r"table\.h5: cannot read it: .*range"):
        bm.open(url)


@pytest.mark.parametrize("knows_suffixes", [True, False])
def test_a_server_need_not_tell_the_size(url, proxy, table, serve, knows_suffixes):
    def hide_size(request, answer):
        whole = answer(request)
        if sent := whole.headers.get("content-range"):
            whole.headers["content-range"] = sent.partition("/")[0].title() + "/*"
        return whole

    if not knows_suffixes:
        proxy = serve(files({"table.h5": table.read_bytes(), "small.h5": h5_bytes(y=Y[:50])}))
    proxy.always = hide_size
    assert_same(bm.open(f"{proxy.url}/table.h5")[:]["x"], X)
    if knows_suffixes:
        assert len([one for one in proxy.requests if one.headers["range"] == "bytes=-1"]) == 1
    else:
        assert_same(bm.open(f"{proxy.url}/small.h5")[:]["y"], Y[:50])


def test_answers_may_be_chunked(url, proxy):
    proxy.always = chunked
    assert_same(bm.open(url)[:]["x"], X)


def test_a_small_file_may_come_whole_and_chunked_but_not_cut(serve, table):
    contents = {"small.h5": h5_bytes(y=Y[:50]), "table.h5": table.read_bytes()}
    server = serve(lambda request: ignore_range(request, files(contents)))
    server.always = chunked
    server.faults = [lambda ask, answer: cut(100)(ask, lambda ask: chunked(ask, answer)), cut(100)]
    assert_same(bm.open(f"{server.url}/small.h5")[:]["y"], Y[:50])
    with pytest.raises(bm.Error, match="does not support range requests"):
        bm.open(f"{server.url}/table.h5")


def test_retry_after_may_be_a_date_by_the_servers_clock(url, proxy):
    dates = {
        "date": "Sun, 06 Nov 1994 08:49:37 GMT",
        "retry-after": "Sun, 06 Nov 1994 08:49:38 GMT",
    }
    proxy.faults = [status(503, dates)]
    start = time.monotonic()
    bm.open(url)
    assert time.monotonic() - start >= 1


def test_what_cannot_be_opened_says_why(nginx):
    (nginx.root / "empty.h5").touch()
    for url, error, reason in [
        (f"{nginx.url}/none.h5", FileNotFoundError, r"none\.h5: no such file"),
        (f"{nginx.url}/*.h5", FileNotFoundError, "give a list of URLs"),
        (f"{nginx.url}/empty.h5", bm.FormatError, "the file is empty"),
        (f"http://127.0.0.1:{free_ports(1)[0]}/a", bm.Error, "Connection refused"),
        ("http://127.0.0.1:port/a", ValueError, "malformed"),
        ("az://bucket/a", ValueError, "http://, https:// or s3://"),
    ]:
        with pytest.raises(error, match=reason):
            bm.open(url)


def test_a_name_may_hold_spaces_and_accents(nginx, table):
    os.link(table, nginx.root / "été 1.h5")
    for name in ("été 1.h5", "%C3%A9t%C3%A9%201.h5"):
        assert len(bm.open(f"{nginx.url}/{name}")) == len(X)


def with_login(url, login="ada:open%20sesame"):
    return url.replace("//", f"//{login}@")


def test_a_login_and_a_query_are_used_and_never_shown(nginx, table):
    dataset = bm.open(with_login(f"{nginx.url}/private/table.h5?signature=sesame"))
    loader = bm.Loader(dataset, 64, shuffle=True)
    assert_epoch_equals(loader, {"x": X})
    shown = [repr(dataset), repr(loader), str(loader.explain()), json.dumps(loader.state_dict())]
    for url, fields in [
        (with_login(f"{nginx.url}/private/table.h5?signature=sesame"), "nothing"),
        (with_login(f"{nginx.url}/private/table.h5", "ada:wrong-sesame"), None),
        (with_login(f"{nginx.url}/private/none.h5?signature=sesame#sesame"), None),
        (with_login(f"{nginx.url}/private/table.h5", "ada:a/sesame"), None),
        (with_login(f"{nginx.url}/private/table.h5", "ada:sesame?a"), None),
        ("ftp://ada:sesame@127.0.0.1/a?sesame", None),
        ("s3://key:sesame/a@bucket/a", None),
    ]:
        with pytest.raises((bm.Error, KeyError, ValueError, FileNotFoundError)) as caught:
            bm.open(url, fields)
        shown.append(str(caught.value))
    assert [text for text in shown if "sesame" in text or "ada:" in text] == []


def test_no_other_way_in_shows_a_login_or_a_query(nginx, table):
    url = with_login(f"{nginx.url}/private/table.h5?signature=sesame")
    dataset, matrix = bm.open(url).select("y"), HDF5Matrix(url, "y")
    assert pickle.loads(pickle.dumps(matrix))[7] == pickle.loads(pickle.dumps(dataset))[7]["y"] == 7
    whole, parts = bm.open(url), bm.open_splits({"train": url})
    shown = [whole.__reduce__(), parts["train"].__reduce__(), matrix, matrix.__reduce__()]
    shown += [bm.inspect(url), bm.check(url), whole._repr_html_(), H5Dict(url, "r")]
    shown += [bm.open([url, url + "2"], source_field="file").schema["file"]]
    shown += [bm.check(url.replace("table", "none")), bm.check(" " + url)]

    class Named(io.RawIOBase):
        name = url
        seekable = lambda self: True  # noqa: E731
        seek = tell = lambda self, *where: 0

    for call in [
        lambda: bm.open(Path(url)),
        lambda: bm.open(f" {url}"),
        lambda: bm.open(f"simplecache::{url}"),
        lambda: bm.open("s3://bucket/a.h5?X-Amz-Signature=sesame"),
        lambda: bm.open("gs://ada:sesame@bucket/a.h5"),
        lambda: bm.open(Named()),
        lambda: bm.Loader(url, 4),
        lambda: bm.open(url, url),
        lambda: bm.open_splits([url]),
        lambda: bm.attributes(url, "none"),
        lambda: H5Dict(url),
        lambda: H5Dict(Path(url), "w"),
        lambda: HDF5Matrix(Path(url), "y"),
    ]:
        with pytest.raises((bm.Error, OSError, KeyError, TypeError, ValueError)) as caught:
            call()
        shown.append(caught.value)
    texts = [f"{one} {one!r}" for one in shown]
    assert [text for text in texts if "sesame" in text or "ada:" in text] == []


def test_a_login_follows_a_redirect_only_within_its_host(url, proxy, serve):
    def redirect(request):
        return Answer(302, {"location": "/second" if request.path == "/first" else url})

    front = serve(redirect)
    assert_same(bm.open(with_login(f"{front.url}/first"))[:]["x"], X)
    assert ["authorization" in request.headers for request in front.requests] == [True, True]
    assert not any("authorization" in request.headers for request in proxy.requests)


def test_a_redirect_is_followed_again_when_its_target_expires(url, proxy, serve):
    front = serve(lambda request: Answer(307, {"location": f"{url}?n={len(front.requests)}"}))
    dataset = bm.open(f"{front.url}/table.h5")
    proxy.always = lambda ask, answer: Answer(403) if ask.target.endswith("n=1") else answer(ask)
    assert_same(dataset[:]["x"], X)


@pytest.mark.parametrize(
    ("location", "reason"), [("/loop", "over 10 times"), ("file:///a.h5", "not an HTTP URL")]
)
def test_a_bad_redirect_is_an_error(serve, location, reason):
    with pytest.raises(bm.Error, match=reason):
        bm.open(serve(lambda request: Answer(302, {"location": location})).url)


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


def test_a_pickle_and_a_state_carry_over(url, table):
    assert_same(pickle.loads(pickle.dumps(bm.open(url)))[:]["x"], X)
    remote, local = (
        bm.Loader(bm.open(source), 64, shuffle=True, memory="2MiB") for source in (url, table)
    )
    batches = iter(remote)
    next(batches)
    local.load_state_dict(remote.state_dict())
    assert [batch.rows.tolist() for batch in local] == [batch.rows.tolist() for batch in batches]
