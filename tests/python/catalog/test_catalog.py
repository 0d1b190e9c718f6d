"""The registry, its folder and its command."""

import gzip
import hashlib
import json
import pickle
import re
import subprocess
import sys

import h5py
import numpy as np
import pytest
from network import *  # noqa: F403
from servers import files
from support import ROOT, assert_same

import batchmill as bm
from batchmill.catalog import Resource, Split

BUILT_IN = ["cifar10", "cifar100", "fashion_mnist", "mnist"]
TEST_FILES = ["t10k-images-idx3-ubyte.gz", "t10k-labels-idx1-ubyte.gz"]


@pytest.fixture
def mnist_mirror(serve, corpus):
    return serve(files({path.name: path.read_bytes() for path in corpus.glob("classic/*.gz")}))


@pytest.fixture
def lab(serve, tmp_path):
    """A server, and the resources a.h5, b.h5 and c.h5 on it, whose `n` is 0, 1 and 2."""
    contents = {}
    for number, name in enumerate(["a.h5", "b.h5", "c.h5"]):
        with h5py.File(tmp_path / name, "w") as file:
            file["n"], file["other"] = [number], [0]
        contents[name] = (tmp_path / name).read_bytes()
    server = serve(files(contents))
    return server, [
        Resource(name, f"{server.url}/{name}", hashlib.sha256(data).hexdigest().upper())
        for name, data in contents.items()
    ]


def test_info_needs_no_download(fence):
    assert set(BUILT_IN) <= set(bm.catalog.list_datasets())
    infos = [bm.catalog.info(name) for name in BUILT_IN]
    assert [len(set(info.categories["label"])) for info in infos] == [10, 100, 10, 10]
    assert len(set(infos[1].categories["coarse_label"])) == 20
    assert [info.splits["train"].rows for info in infos] == [50_000, 50_000, 60_000, 60_000]
    for info in infos:
        assert info.splits["test"].rows == 10_000
        assert info.homepage.startswith("http")
        assert info.citation
        assert all(re.fullmatch("[0-9a-f]{64}", one.sha256) for one in info.resources)
    assert fence.requests == []


def test_the_listed_facts_are_those_of_the_real_files(corpus):
    listed = {one.name: (one.size, one.sha256) for one in bm.catalog.info("mnist").resources}
    for name in [*TEST_FILES, "train-labels-idx1-ubyte.gz"]:
        data = (corpus / "classic" / name).read_bytes()
        assert listed[name] == (len(data), hashlib.sha256(data).hexdigest())
    meta = pickle.loads((corpus / "classic/batches.meta").read_bytes())
    assert bm.catalog.info("cifar10").categories["label"] == meta["label_names"]


def test_an_unknown_name_or_split_lists_the_choices(fence):
    with pytest.raises(KeyError, match=r"did you mean 'cifar10'.*cifar100, fashion_mnist"):
        bm.catalog.load("cifar-10")
    with pytest.raises(KeyError, match=r"mnist: there is no split 'val'.*train, test"):
        bm.catalog.load("mnist", "val")
    assert fence.requests == []


def test_the_real_mnist_test_split_loads_and_fetches_only_its_files(mnist_mirror, corpus, fence):
    dataset = bm.catalog.load("mnist", "test", mirrors=[mnist_mirror.url])
    images, labels = (gzip.decompress((corpus / "classic" / n).read_bytes()) for n in TEST_FILES)
    for one in (dataset, pickle.loads(pickle.dumps(dataset))):
        assert_same(one[:]["image"], np.frombuffer(images[16:], "u1").reshape(10_000, 28, 28))
        assert_same(one[:]["label"], np.frombuffer(labels[8:], "u1").astype("i8"))
        assert one.schema["label"].categories == list("0123456789")
    assert [request.path[1:] for request in mnist_mirror.requests] == TEST_FILES
    assert fence.requests == []


@pytest.mark.usefixtures("warnings_are_errors")
def test_the_example_learns_the_digits(mnist_mirror):
    pytest.importorskip("torch")
    example = ROOT / "examples/mnist.py"
    output = subprocess.check_output([sys.executable, example, "--mirror", mnist_mirror.url])
    assert float(re.search(rb"held-out accuracy: ([\d.]+)%", output)[1]) > 95


def test_a_registered_dataset_opens_its_files_in_order(lab):
    bm.catalog.register("lab", lab[1][::-1], replace=True)
    assert "lab" in bm.catalog.list_datasets()
    assert bm.catalog.load("lab")[:]["n"].tolist() == [2, 1, 0]


def test_splits_a_reader_and_the_description_are_kept(lab):
    server, resources = lab
    splits = {"fit": Split(["c.h5", "a.h5"], rows=2), "check": "b.h5"}
    bm.catalog.register(
        "lab",
        resources,
        splits=splits,
        reader=lambda paths, split: bm.open(paths, "n" if split == "fit" else "other"),
        citation="Ours",
        categories={"n": ["zero", "one"]},
        replace=True,
    )
    info = bm.catalog.info("lab")
    assert info.splits == {"fit": splits["fit"], "check": Split(["b.h5"])}
    assert (info.citation, info.categories) == ("Ours", {"n": ["zero", "one"]})
    dataset = pickle.loads(pickle.dumps(bm.catalog.load("lab", "fit")))
    assert {name: values.tolist() for name, values in dataset[:].items()} == {"n": [2, 0]}
    assert [request.path for request in server.requests] == ["/c.h5", "/a.h5"]
    assert [path.name for path in bm.catalog.fetch("lab")] == ["a.h5", "b.h5", "c.h5"]


def test_a_reader_must_return_a_dataset(lab):
    bm.catalog.register("lab", lab[1], reader=lambda paths, split: paths, replace=True)
    with pytest.raises(TypeError, match="expected a Dataset from the reader of 'lab'"):
        bm.catalog.load("lab")


def test_files_live_under_root_else_batchmill_home_else_the_cache(lab, tmp_path, monkeypatch):
    bm.catalog.register("lab", lab[1][0], replace=True)
    monkeypatch.chdir(tmp_path)
    for name in ("BATCHMILL_HOME", "XDG_CACHE_HOME", "HOME"):
        monkeypatch.setenv(name, str(tmp_path / name))
    assert bm.catalog.fetch("lab", root="given") == [tmp_path / "given/lab/a.h5"]
    assert bm.catalog.fetch("lab", root="~/mine") == [tmp_path / "HOME/mine/lab/a.h5"]
    for name, below in [
        ("BATCHMILL_HOME", ""),
        ("XDG_CACHE_HOME", "batchmill"),
        ("HOME", ".cache/batchmill"),
    ]:
        assert bm.catalog.fetch("lab") == [tmp_path / name / below / "lab/a.h5"]
        monkeypatch.delenv(name)
    with pytest.raises(bm.Error, match=r"a\.h5/lab: cannot make the folder"):
        bm.catalog.fetch("lab", root="a.h5")


GOOD = Resource("a", [], "0" * 64)


@pytest.mark.parametrize(
    ("arguments", "error", "reason"),
    [
        ({"name": "mnist"}, ValueError, "already registered"),
        ({"name": "../up"}, ValueError, "plain file name"),
        ({"name": 5}, TypeError, "a string for name"),
        ({"resources": []}, ValueError, "at least one resource"),
        ({"resources": ["a"]}, TypeError, "catalog.Resource"),
        ({"resources": [GOOD, GOOD]}, ValueError, "two resources are named 'a'"),
        ({"resources": Resource("/etc/a", [], "0" * 64)}, ValueError, "plain file name"),
        ({"resources": Resource(".a.lock", [], "0" * 64)}, ValueError, "leading dot"),
        ({"resources": Resource("a", [], "0" * 32)}, ValueError, "64 hexadecimal digits"),
        ({"resources": Resource("a", [], "0" * 64, -1)}, ValueError, "size of at least 0"),
        ({"splits": {"train": ["b"]}}, ValueError, "no resource 'b'"),
        ({"splits": {"train": []}}, ValueError, "has no files"),
        ({"splits": ["train"]}, TypeError, "a dict for splits"),
        ({"reader": "h5ad"}, TypeError, "a function for reader"),
    ],
)
def test_a_bad_registration_is_refused(arguments, error, reason):
    with pytest.raises(error, match=reason):
        bm.catalog.register(**{"name": "refused", "resources": GOOD, **arguments})
    assert "refused" not in bm.catalog.list_datasets()


def test_a_resource_does_not_show_its_credentials():
    assert "secret" not in repr(Resource("a", "http://me:secret@127.0.0.1/a?secret", "0" * 64))


def test_the_command_lists_and_describes(command):
    assert [line.split()[0] for line in command("catalog", "list").splitlines()] == BUILT_IN
    assert [one["name"] for one in json.loads(command("catalog", "list", "--json"))] == BUILT_IN
    assert "50,000 rows in cifar-10-python.tar.gz" in command("catalog", "info", "cifar10")
    described = json.loads(command("catalog", "info", "mnist", "--json"))
    assert described["splits"]["test"] == {"files": TEST_FILES, "rows": 10_000}
    assert described["categories"] == {"label": list("0123456789")}
    assert "did you mean 'mnist'" in command("catalog", "info", "minst", status=1)


def test_the_command_fetches(command, mnist_mirror, tmp_path):
    words = ["fetch", "mnist", "--split", "test", "--root", tmp_path, "--mirror", mnist_mirror.url]
    paths = [str(tmp_path / "mnist" / name) for name in TEST_FILES]
    assert json.loads(command("catalog", *words, "--json")) == {"name": "mnist", "files": paths}
    assert command("catalog", *words).splitlines() == paths
    assert len(mnist_mirror.requests) == 2
