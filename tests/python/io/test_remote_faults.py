"""A server's passing faults are retried. Lasting ones, and changed files, are errors."""

import os
import time

import pytest
from http_support import X, write
from http_support import proxy as proxy
from http_support import table as table
from http_support import url as url
from network import *  # noqa: F403
from network import free_ports
from servers import Answer, cut, ignore_range, stall, status
from support import assert_same

import batchmill as bm


@pytest.mark.parametrize(
    "fault",
    [status(429), status(500), status(503), cut(-1), cut(0), cut(100)],
    ids=["429", "500", "503", "no answer", "no body", "part of the body"],
)
def test_passing_faults_are_retried(url, proxy, fault):
    proxy.faults = [fault, fault, None, fault, None, None, fault]
    assert_same(bm.open(url)[:]["x"], X)
    assert not proxy.faults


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
    for source, error, reason in [
        (f"{nginx.url}/none.h5", FileNotFoundError, r"none\.h5: no such file"),
        (f"{nginx.url}/*.h5", FileNotFoundError, "give a list of URLs"),
        (f"{nginx.url}/empty.h5", bm.FormatError, "the file is empty"),
        (f"http://127.0.0.1:{free_ports(1)[0]}/a", bm.Error, "Connection refused"),
        ("http://127.0.0.1:port/a", ValueError, "malformed"),
        ("az://bucket/a", ValueError, "http://, https:// or s3://"),
    ]:
        with pytest.raises(error, match=reason):
            bm.open(source)
