"""Downloads, from servers on loopback that misbehave in each of the usual ways."""

import hashlib
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from network import *  # noqa: F403
from network import free_ports
from servers import Answer, cut, files, ignore_range, stall, status

import batchmill as bm

DATA = np.random.default_rng(0).bytes(300_000)
HASH = hashlib.sha256(DATA).hexdigest()
WRONG = DATA[:-1] + b"?"


@pytest.fixture
def server(serve):
    return serve(files({"data.bin": DATA}))


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "lab").mkdir()
    return tmp_path / "lab"


@pytest.fixture(params=[None, len(DATA)], ids=["size unknown", "size known"])
def fetch(request, folder):
    def run(*urls, progress=False, **options):
        resource = bm.catalog.Resource(
            "data.bin", [f"{url}/data.bin" for url in urls], HASH, request.param
        )
        bm.catalog.register("lab", resource, replace=True)
        (path,) = bm.catalog.fetch("lab", root=folder.parent, progress=progress, **options)
        assert path == folder / "data.bin"
        return path.read_bytes()

    return run


def ranges(server):
    return [request.headers.get("range") for request in server.requests]


def contents(folder):
    return sorted(path.name for path in folder.iterdir() if path.suffix != ".lock")


def test_a_file_is_downloaded_once(fetch, server, folder):
    assert fetch(server.url) == fetch(server.url) == DATA
    assert ranges(server) == [None]
    assert contents(folder) == ["data.bin"]


def test_a_cut_connection_is_resumed_where_it_stopped(fetch, server):
    server.faults = [cut(1000), cut(-1), cut(50_000)]
    assert fetch(server.url) == DATA
    assert ranges(server)[-1] == "bytes=51000-"
    assert server.sent == len(DATA)


def test_retries_are_counted_anew_while_bytes_keep_coming(fetch, server, monkeypatch):
    monkeypatch.setenv("BATCHMILL_HTTP_RETRIES", "1")
    server.always = cut(80_000)
    assert fetch(server.url) == DATA
    assert len(server.requests) == 4


def test_a_server_that_ignores_ranges_starts_again(fetch, server):
    server.faults = [cut(1000), ignore_range]
    assert fetch(server.url) == DATA
    assert ranges(server) == [None, "bytes=1000-"]


def test_a_server_that_never_gets_further_is_given_up(fetch, server, folder, monkeypatch):
    monkeypatch.setenv("BATCHMILL_HTTP_RETRIES", "2")
    server.always = lambda request, answer: Answer(200, {}, DATA, cut_at=1000)
    with pytest.raises(bm.Error, match=r"the connection was cut \(tried 3 times\)"):
        fetch(server.url)
    assert contents(folder) == [".data.bin.part"]
    server.always = None
    assert fetch(server.url) == DATA
    assert ranges(server)[-1] == "bytes=1000-"


def test_an_answer_of_unstated_length_that_ends_early_is_not_kept(fetch, server, folder):
    server.always = lambda request, answer: Answer(200, {"content-length": None}, DATA, cut_at=9)
    with pytest.MonkeyPatch.context() as patch, pytest.raises(bm.Error, match="cannot download"):
        patch.setenv("BATCHMILL_HTTP_RETRIES", "0")
        fetch(server.url)
    assert "data.bin" not in contents(folder)


def test_a_wrong_hash_leaves_no_file(fetch, serve, folder):
    bad = serve(files({"data.bin": WRONG}))
    with pytest.raises(bm.Error, match=hashlib.sha256(WRONG).hexdigest()):
        fetch(bad.url)
    with pytest.raises(bm.Error, match="it sent another file"):
        fetch(bad.url, skip_integrity_check=True)
    assert contents(folder) == []


def test_mirrors_are_tried_in_order_and_the_callers_first(fetch, serve, server):
    order = []

    def mirror(name, data):
        return serve(lambda request: order.append(name) or files(data)(request)).url

    urls = [mirror("wrong", {"data.bin": WRONG}), server.url, mirror("unused", {})]
    assert (
        fetch(*urls, mirrors=[mirror("missing", {}), mirror("short", {"data.bin": b"x"})]) == DATA
    )
    assert order == ["missing", "short", "wrong"]


def test_failure_gives_each_reason_and_the_place_for_the_file(fetch, serve, folder, monkeypatch):
    monkeypatch.setenv("BATCHMILL_HTTP_RETRIES", "1")
    missing, busy = serve(files({})).url, serve(lambda request: Answer(503)).url
    closed = f"http://127.0.0.1:{free_ports(1)[0]}"
    with pytest.raises(bm.Error) as caught:
        fetch(missing, busy, closed, mirrors=[folder / "nowhere"])
    assert str(caught.value).splitlines() == [
        "cannot download data.bin:",
        f"  {folder}/nowhere/data.bin: no such file",
        f"  {missing}/data.bin: the server answered HTTP 404",
        f"  {busy}/data.bin: the server answered HTTP 503 (tried 2 times)",
        f"  {closed}/data.bin: cannot connect: Connection refused (tried 2 times)",
        f"To supply it by hand, put the file with the SHA-256 {HASH} at {folder}/data.bin",
    ]
    (folder / "data.bin").write_bytes(DATA)
    assert fetch(missing) == DATA


def test_a_mirrors_secrets_are_sent_but_not_shown(fetch, serve):
    server = serve(files({}))
    with pytest.raises(bm.Error) as caught:
        fetch(mirrors=server.url.replace("//", "//ada:hunter2@") + "/d?token=hunter3")
    assert server.requests[0].target == "/d/data.bin?token=hunter3"
    assert server.requests[0].headers["authorization"] == "Basic YWRhOmh1bnRlcjI="
    assert "hunter" not in str(caught.value)


def test_busy_servers_redirects_and_silence_are_got_past(fetch, serve, server, monkeypatch):
    monkeypatch.setenv("BATCHMILL_HTTP_TIMEOUT", "1")
    front = serve(lambda request: Answer(302, {"location": server.url + request.target}))
    front.faults = [status(429), stall(front.closing)]
    assert fetch(front.url) == DATA
    assert len(front.requests) >= 3


def test_the_proxy_variables_are_followed(fetch, fence):
    fence.answer = files({"data.bin": DATA})
    assert fetch("http://mirror.invalid") == DATA
    assert fence.requests[0].target == "http://mirror.invalid/data.bin"


def test_a_folder_serves_as_a_mirror(fetch, tmp_path):
    (tmp_path / "data.bin").write_bytes(DATA)
    assert fetch(mirrors=tmp_path) == DATA


@pytest.mark.parametrize(
    "left", [b"junk", DATA, WRONG, DATA + b"more"], ids=["junk", "whole", "wrong", "long"]
)
def test_whatever_an_earlier_run_left_ends_in_the_right_file(fetch, server, folder, left):
    (folder / ".data.bin.part").write_bytes(left)
    assert fetch(server.url) == DATA
    assert contents(folder) == ["data.bin"]


@pytest.mark.parametrize("bad", [DATA[:1000], WRONG], ids=["cut short", "changed"])
def test_a_bad_file_on_disk_is_noticed_and_fetched_again(fetch, server, folder, bad):
    (folder / "data.bin").write_bytes(bad)
    assert fetch(server.url, skip_integrity_check=True) == bad
    with pytest.warns(UserWarning, match="data.bin is not the expected file"):
        assert fetch(server.url) == DATA
    assert contents(folder) == ["data.bin"]


def test_a_bad_file_that_cannot_be_replaced_is_set_aside(fetch, serve, folder):
    (folder / "data.bin").write_bytes(WRONG)
    with (
        pytest.warns(UserWarning),
        pytest.raises(bm.Error, match=r"is now .*\.data\.bin\.rejected"),
    ):
        fetch(serve(files({})).url)
    assert contents(folder) == [".data.bin.rejected"]
    assert (folder / ".data.bin.rejected").read_bytes() == WRONG


def test_a_good_file_is_used_without_writing_to_its_folder(fetch, folder):
    (folder / "data.bin").write_bytes(DATA)
    assert fetch() == DATA
    assert list(folder.iterdir()) == [folder / "data.bin"]


def test_progress_goes_to_stderr(fetch, server, capfd):
    fetch(server.url, progress=True)
    out, err = capfd.readouterr()
    assert out == ""
    assert "data.bin [########################] 300,000/300,000" in err


def test_of_several_threads_one_downloads(fetch, server):
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(fetch, [server.url] * 4)) == [DATA] * 4
    assert len(server.requests) == 1


def start_fetching(url, root):
    code = f"""if True:
        import batchmill as bm
        bm.catalog.register("lab", bm.catalog.Resource("data.bin", "{url}/data.bin", "{HASH}"))
        print(flush=True)
        bm.catalog.fetch("lab", root="{root}", progress=False)
    """
    process = subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE)
    with process.stdout:
        process.stdout.readline()
    return process


def test_of_two_processes_one_downloads(server, folder):
    both_ask = threading.Event()
    server.always = stall(both_ask)
    processes = [start_fetching(server.url, folder.parent) for _ in range(2)]
    with pytest.raises(subprocess.TimeoutExpired):
        processes[1].wait(0.3)
    assert not (folder / "data.bin").exists()
    both_ask.set()
    assert [process.wait() for process in processes] == [0, 0]
    assert len(server.requests) == 1
    assert (folder / "data.bin").read_bytes() == DATA


def test_a_killed_download_is_taken_over(server, folder):
    stalled = threading.Event()
    server.faults = [cut(1000), lambda *asked: stalled.set() or stall(server.closing)(*asked)]
    first = start_fetching(server.url, folder.parent)
    assert stalled.wait(60)
    second = start_fetching(server.url, folder.parent)
    first.kill()
    first.wait()
    assert second.wait() == 0
    assert ranges(server) == [None, "bytes=1000-", "bytes=1000-"]
    assert (folder / "data.bin").read_bytes() == DATA
