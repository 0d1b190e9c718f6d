"""HDF5 whose metadata is spread over a remote file, so that libhdf5's calls miss and repeat."""

import threading

import h5py
import numpy as np
import pytest
from network import *  # noqa: F403
from servers import files, status
from support import assert_same

import batchmill as bm

X = np.random.default_rng(1).random((3000, 64))


@pytest.fixture
def publish(serve, tmp_path):
    """Serves the files that the test has written."""

    def start():
        paths = tmp_path.rglob("*.h5")
        return serve(files({str(path.relative_to(tmp_path)): path.read_bytes() for path in paths}))

    return start


@pytest.mark.parametrize(
    ("libver", "maxshape"),
    [("earliest", None), ("v110", None), ("v110", (None, 64)), ("v110", (None, None))],
    ids=["B-tree", "fixed array", "extensible array", "B-tree 2"],
)
def test_every_chunk_index_is_read_rightly(publish, tmp_path, libver, maxshape):
    expected = X.copy()
    expected[1000:1100] = 7
    with h5py.File(tmp_path / "a.h5", "w", libver=libver, userblock_size=512) as file:
        x = file.create_dataset(
            "x", X.shape, "f8", chunks=(2, 32), maxshape=maxshape, fillvalue=7, fletcher32=True
        )
        x[:1000], x[1100:] = X[:1000], X[1100:]
    url = publish().url + "/a.h5"
    rows = np.random.default_rng(2).permutation(len(X))[:200]
    assert_same(bm.open(url)[rows]["x"], expected[rows])
    assert_same(bm.open(url)[:]["x"], expected)


def test_index_nodes_that_one_read_misses_are_fetched_at_once(publish, tmp_path):
    x = np.random.default_rng(3).random((640, 128))
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("x", data=x, chunks=(1, 128), compression="lzf")
    server = publish()
    dataset = bm.open(server.url + "/a.h5")
    dataset[0]
    together = threading.Barrier(3, timeout=20)
    server.faults = [lambda request, answer: (together.wait(), answer(request))[1]] * 3
    assert_same(dataset[:]["x"], x)
    assert not together.broken


def write_scattered(path):
    """Object headers that continue far from where they start."""
    with h5py.File(path, "w", libver="v110") as file:
        for i in range(6):
            file.create_dataset(f"g/x{i}", data=X[:200] + i, chunks=(50, 64), scaleoffset=9)
            file["g"].attrs[f"note{i}"] = np.zeros(300)
            file.flush()
        file["g/names"] = [f"row {i} " * 200 for i in range(200)]
    with h5py.File(path) as file:
        return {
            f"g/{name}": one.asstr()[:] if name == "names" else one[:]
            for name, one in file["g"].items()
        }


def test_scattered_headers_strings_and_library_filters_are_read_rightly(publish, tmp_path):
    expected = write_scattered(tmp_path / "a.h5")
    found = bm.open(publish().url + "/a.h5")[:]
    assert sorted(found) == sorted(expected)
    for name, values in expected.items():
        np.testing.assert_array_equal(found[name], values)


def test_a_refusal_of_any_one_request_is_an_error_and_never_a_missing_field(publish, tmp_path):
    write_scattered(tmp_path / "a.h5")
    server = publish()
    assert len(bm.open(server.url + "/a.h5").schema) == 7
    requests = len(server.requests)
    assert requests > 3
    for passed in range(requests):
        server.faults = [None] * passed + [status(403)]
        with pytest.raises(bm.Error, match="HTTP 403"):
            bm.open(server.url + "/a.h5")


def test_a_large_group_whose_listing_misses_is_read_whole(publish, tmp_path):
    with h5py.File(tmp_path / "a.h5", "w", libver="v110", track_order=True) as file:
        for i in range(100):
            file[f"a long name that fills the heap {99 - i}"] = X[:10] + i
        names = list(file)
    assert list(bm.open(publish().url + "/a.h5").schema) == names


def test_external_links_resolve_beside_the_url(publish, tmp_path):
    (tmp_path / "set").mkdir()
    for name in ("set/part 1.h5", "outside.h5"):
        with h5py.File(tmp_path / name, "w") as file:
            file["padding"] = X
            file.flush()
            file["g/x"] = X + 1
    with h5py.File(tmp_path / "set/main.h5", "w") as file:
        file["near"] = h5py.ExternalLink("part 1.h5", "g/x")
        file["moved"] = h5py.ExternalLink("/old/place/part 1.h5", "g/x")
        file["far"] = h5py.ExternalLink("../outside.h5", "g/x")
        file["local"] = h5py.ExternalLink(str(tmp_path / "outside.h5"), "g/x")
    server = publish()
    url = server.url + "/set/main.h5?token=a/b"
    for field in ("near", "moved"):
        assert_same(bm.open(url, field)[:][field], X + 1)
    with pytest.raises(bm.FormatError, match="outside the file's folder"):
        bm.open(url, "far")
    assert_same(bm.open(url, "far", allow_outside_links=True)[:]["far"], X + 1)
    with pytest.raises(bm.FormatError, match=r"set/outside\.h5"):
        bm.open(url, "local", allow_outside_links=True)
    assert all(request.target.endswith("?token=a/b") for request in server.requests)


def test_a_virtual_dataset_over_other_files_is_refused(publish, tmp_path):
    with h5py.File(tmp_path / "part.h5", "w") as file:
        file["x"] = X
    with h5py.File(tmp_path / "main.h5", "w") as file:
        file["x"] = X
        for name, source in [("own", "."), ("other", "part.h5")]:
            layout = h5py.VirtualLayout(X.shape, X.dtype)
            layout[:] = h5py.VirtualSource(source, "x", X.shape)
            file.create_virtual_dataset(name, layout)
    url = publish().url + "/main.h5"
    assert_same(bm.open(url, "own")[:]["own"], X)
    with pytest.raises(bm.FormatError, match="only from a local file"):
        bm.open(url, "other")


def test_many_files_are_opened_at_once(publish, tmp_path):
    for i in range(40):
        with h5py.File(tmp_path / f"{i}.h5", "w") as file:
            file["padding/x"] = X[:200]
            file.flush()
            file["n"] = [i]
    server = publish()
    heads, rests = (threading.Barrier(13, timeout=20) for _ in range(2))

    def gather(request, answer):
        if request.path != "/0.h5" and request.headers["range"].startswith("bytes=0-"):
            heads.wait()
        elif request.path != "/0.h5" and request.path not in seen:
            seen.add(request.path)
            rests.wait()
        return answer(request)

    seen = set()
    server.always = gather
    dataset = bm.open([f"{server.url}/{i}.h5" for i in range(40)], "n")
    server.always = None
    assert dataset[:]["n"].tolist() == list(range(40))
    assert len(seen) == 39
    assert not heads.broken
    assert not rests.broken


@pytest.mark.filterwarnings("ignore:.*left out")
def test_real_files_read_as_they_do_from_disk(nginx, corpus):
    (nginx.root / "corpus").symlink_to(corpus)
    compared = 0
    for path in sorted(corpus.rglob("*.h5ad")):
        try:
            expected = bm.open(path)[:50]
        except (bm.Error, ValueError):
            continue
        found = bm.open(f"{nginx.url}/corpus/{path.relative_to(corpus)}")[:50]
        np.testing.assert_equal(dict(found), dict(expected))
        compared += 1
    assert compared >= 3
