"""Tables over HTTP, from a server on loopback."""

import gzip
import threading

import numpy as np
import pytest
from network import *  # noqa: F403
from servers import files
from support import assert_same, h5_bytes

import batchmill as bm


def test_the_heap_is_fetched_in_few_requests(serve):
    texts = [f"{row:0500}" for row in range(6000)]
    server = serve(files({"a.h5": h5_bytes(text=texts)}))
    ds = bm.open(f"{server.url}/a.h5")
    server.requests.clear()
    assert ds.to_arrow()["text"].to_pylist() == texts
    # The 3 MB lie in about 50 collections.
    assert len(server.requests) <= 12


def test_files_are_opened_at_once_and_keep_their_order(serve):
    contents = {f"{n}.h5": h5_bytes(x=[n]) for n in range(6)}
    contents["3.h5"] = h5_bytes()
    server = serve(files(contents))
    all_asked = threading.Barrier(6, timeout=60)

    def wait_for_the_others(request, answer):
        all_asked.wait()
        return answer(request)

    server.faults = [wait_for_the_others] * 6
    with pytest.warns(UserWarning, match=r"skipped .*3\.h5"):
        ds = bm.open([f"{server.url}/{name}" for name in contents])
    assert not all_asked.broken
    assert_same(ds[:]["x"], [0, 1, 2, 4, 5])


def test_a_packed_file_is_unpacked_without_its_secret(serve, tmp_path, caplog):
    server = serve(files({"a.h5.gz": gzip.compress(h5_bytes(x=np.arange(3)))}))
    for _ in range(2):
        assert_same(bm.open(f"{server.url}/a.h5.gz?token=hunter2")[:]["x"], np.arange(3))
    assert caplog.text.count("unpacking") == 1
    assert "hunter2" not in caplog.text + str(list(tmp_path.rglob("*")))
