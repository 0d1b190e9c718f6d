"""Hugging Face's hub, played by two servers: the hub, and the store that it redirects to."""

import pickle
import time
from urllib.parse import parse_qs, urlsplit

import numpy as np
import pytest
from network import *  # noqa: F403
from servers import Answer, files, status
from support import assert_same, h5_bytes

import batchmill as bm

X = np.random.default_rng(0).random((2000, 64))
FILE = "/datasets/lab/cells/resolve/main/a.h5"


@pytest.fixture
def store(serve):
    return serve(files({"a.h5": h5_bytes(x=X)}))


@pytest.fixture
def hub(serve, store, monkeypatch):
    def answer(request):
        if request.headers.get("authorization") != "Bearer hf_sesame":
            return Answer(401)
        if request.path == FILE:
            return Answer(307, {"location": "/api/resolve-cache/a.h5"})
        return Answer(302, {"location": f"{store.url}/a.h5?for={request.headers['range']}"})

    server = serve(answer)
    monkeypatch.setenv("HF_ENDPOINT", server.url)
    monkeypatch.setenv("HF_TOKEN", "hf_sesame")
    return server


def read_scattered(dataset):
    for row in range(300, 2000, 100):
        assert_same(dataset[row]["x"], X[row])


def test_the_token_goes_to_the_hub_alone(hub, store):
    dataset = bm.open(hub.url + FILE)
    read_scattered(dataset)
    assert len(hub.requests) == 2
    bm.open(f"{store.url}/a.h5")
    assert not any("authorization" in request.headers for request in store.requests)
    assert b"sesame" not in pickle.dumps(dataset)


def test_the_token_does_not_come_back_from_another_host(hub, store):
    store.always = status(302, {"location": f"{hub.url}/private"})
    with pytest.raises(bm.Error, match="401"):
        bm.open(hub.url + FILE)
    sent = ["authorization" in one.headers for one in hub.requests if one.path == "/private"]
    assert sent == [False]


def test_a_stale_token_does_not_keep_a_public_file_shut(hub, store):
    hub.answer = lambda ask: Answer(401) if "authorization" in ask.headers else store.answer(ask)
    read_scattered(bm.open(f"{hub.url}/a.h5"))


def test_the_token_is_found_as_the_hubs_library_finds_it(hub, tmp_path, monkeypatch):
    monkeypatch.delenv("HF_TOKEN")
    with pytest.raises(bm.Error, match=r"401; .* set HF_TOKEN"):
        bm.open(hub.url + FILE)
    (tmp_path / "huggingface").mkdir()
    (tmp_path / "huggingface" / "token").write_text("hf_sesame\r\n")
    bm.open(hub.url + FILE)
    monkeypatch.setenv("HUGGING_FACE_HUB_TOKEN", "hf_wrong")
    with pytest.raises(bm.Error, match="token is valid") as caught:
        bm.open(hub.url + FILE)
    assert "hf_wrong" not in str(caught.value)
    monkeypatch.setenv("HF_HUB_DISABLE_IMPLICIT_TOKEN", "1")
    with pytest.raises(bm.Error, match="401"):
        bm.open(hub.url + FILE)
    assert "authorization" not in hub.requests[-1].headers


@pytest.mark.parametrize("refuses", [True, False], ids=["refuses others", "ignores others"])
def test_a_url_that_is_bound_to_one_range_is_soon_not_used_again(hub, store, refuses):
    misused = []

    def bound(request, answer):
        (own,) = parse_qs(urlsplit(request.target).query)["for"]
        if own != request.headers["range"]:
            misused.append(request)
            request.headers["range"] = own
            if refuses:
                return Answer(403)
        return answer(request)

    store.always = bound
    read_scattered(bm.open(hub.url + FILE))
    assert len(misused) == 3


def test_a_spent_quota_is_waited_for(hub):
    hub.faults = [status(429, {"ratelimit": '"api";r=9;t=200, "resolvers"; r=0; t=0'})]
    start = time.monotonic()
    bm.open(hub.url + FILE)
    assert time.monotonic() - start >= 1


def test_the_web_page_of_a_file_is_not_taken_for_it(hub):
    with pytest.raises(ValueError, match="/resolve/ in place of /blob/"):
        bm.open(hub.url + FILE.replace("resolve", "blob"))
