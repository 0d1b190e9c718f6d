"""What was written against version 0.1, or stored by it, still works."""

import hashlib
import json
import shutil

import pytest
from network import *  # noqa: F403
from servers import files
from support import ROOT, compile_cpp_samples, run_python

import batchmill as bm

DATA = ROOT / "tests/data"
MANUAL = json.loads((DATA / "manual-0.1.json").read_text())


@pytest.mark.parametrize("page", MANUAL["python"])
def test_the_released_manuals_samples_run_unchanged(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    program = "\n".join([*MANUAL["python"][page], "print('all ran')"])
    assert run_python(program).stdout.endswith("all ran\n")


def test_the_released_manuals_cpp_compiles_unchanged():
    compile_cpp_samples(MANUAL["cpp"])


def test_a_released_catalog_folder_is_used_and_its_download_goes_on(tmp_path, serve):
    root = shutil.copytree(DATA / "catalog-0.1", tmp_path / "root")
    contents = {"whole.txt": b"the first of two files\n", "cut.txt": b"the second, whose end came"}
    server = serve(files(contents))
    resources = [
        bm.catalog.Resource(name, [f"{server.url}/{name}"], hashlib.sha256(data).hexdigest())
        for name, data in contents.items()
    ]
    bm.catalog.register("lab", resources, replace=True)
    paths = bm.catalog.fetch("lab", root=root, progress=False)
    assert {path.name: path.read_bytes() for path in paths} == contents
    asked = [(request.target, request.headers.get("range")) for request in server.requests]
    assert asked == [("/cut.txt", "bytes=17-")]


def test_the_manual_lists_every_stored_fixture():
    page = (ROOT / "docs/upgrading.md").read_text()
    assert [path.name for path in DATA.iterdir() if f"`{path.name}`" not in page] == []
