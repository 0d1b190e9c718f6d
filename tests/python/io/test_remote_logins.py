"""Logins, queries and redirects: a secret reaches its own host, and is never shown."""

import io
import json
import pickle
from pathlib import Path

import pytest
from http_support import X
from http_support import proxy as proxy
from http_support import table as table
from http_support import url as url
from network import *  # noqa: F403
from servers import Answer
from support import assert_epoch_equals, assert_same

import batchmill as bm
from batchmill.compat import H5Dict, HDF5Matrix


def with_login(url, login="ada:open%20sesame"):
    return url.replace("//", f"//{login}@")


def test_a_login_and_a_query_are_used_and_never_shown(nginx, table):
    dataset = bm.open(with_login(f"{nginx.url}/private/table.h5?signature=sesame"))
    loader = bm.Loader(dataset, 64, shuffle=True)
    assert_epoch_equals(loader, {"x": X})
    shown = [repr(dataset), repr(loader), str(loader.explain()), json.dumps(loader.state_dict())]
    for source, fields in [
        (with_login(f"{nginx.url}/private/table.h5?signature=sesame"), "nothing"),
        (with_login(f"{nginx.url}/private/table.h5", "ada:wrong-sesame"), None),
        (with_login(f"{nginx.url}/private/none.h5?signature=sesame#sesame"), None),
        (with_login(f"{nginx.url}/private/table.h5", "ada:a/sesame"), None),
        (with_login(f"{nginx.url}/private/table.h5", "ada:sesame?a"), None),
        ("ftp://ada:sesame@127.0.0.1/a?sesame", None),
        ("s3://key:sesame/a@bucket/a", None),
    ]:
        with pytest.raises((bm.Error, KeyError, ValueError, FileNotFoundError)) as caught:
            bm.open(source, fields)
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
