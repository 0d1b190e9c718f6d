"""Reading files over HTTP, in each of the ways in which a server may rightly answer."""

import os
import pickle
import threading

import pytest
from http_support import X, Y
from http_support import proxy as proxy
from http_support import table as table
from http_support import url as url
from network import *  # noqa: F403
from servers import chunked, cut, files, ignore_range
from support import assert_epoch_equals, assert_same, h5_bytes

import batchmill as bm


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


def test_a_server_that_sends_less_than_was_asked_is_asked_for_the_rest(url, proxy):
    def shorten(request, answer):
        first, last = map(int, request.headers["range"][6:].split("-"))
        request.headers["range"] = f"bytes={first}-{min(last, first + 19_999)}"
        return answer(request)

    proxy.always = shorten
    assert_same(bm.open(url)[:]["x"], X)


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


def test_a_name_may_hold_spaces_and_accents(nginx, table):
    os.link(table, nginx.root / "été 1.h5")
    for name in ("été 1.h5", "%C3%A9t%C3%A9%201.h5"):
        assert len(bm.open(f"{nginx.url}/{name}")) == len(X)


def test_a_pickle_and_a_state_carry_over(url, table):
    assert_same(pickle.loads(pickle.dumps(bm.open(url)))[:]["x"], X)
    remote, local = (
        bm.Loader(bm.open(source), 64, shuffle=True, memory="2MiB") for source in (url, table)
    )
    batches = iter(remote)
    next(batches)
    local.load_state_dict(remote.state_dict())
    assert [batch.rows.tolist() for batch in local] == [batch.rows.tolist() for batch in batches]
