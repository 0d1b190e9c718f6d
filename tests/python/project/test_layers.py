"""Includes point one way, as docs/architecture.md says."""

import re
from pathlib import Path

import pytest
from support import ROOT


def includes(path):
    return re.findall(r'^#include ["<](.+)[">]', path.read_text(), re.M)


def depths():
    """Each folder's row in the table of the tree."""
    tree = (ROOT / "docs/architecture.md").read_text().partition("## The tree")[2]
    lines = tree.partition("\n## ")[0].splitlines()
    rows = [line.split("|")[1] for line in lines if line.startswith("| `")]
    return {name: i for i, row in enumerate(rows) for name in re.findall(r"`src/(\w+)/`", row)}


def may_include(path, name, depth):
    """`path` is relative to src/."""
    if name in ("hdf5.h", "containers/hdf5/library.h"):
        return path.startswith("containers/hdf5/")
    own, other = path.partition("/")[0], name.partition("/")[0]
    return ".." not in name and depth.get(other, depth[own]) >= depth[own]


def test_no_folder_includes_one_above_it():
    depth = depths()
    assert set(depth) == {folder.name for folder in (ROOT / "src").iterdir()}
    for path in (ROOT / "src").rglob("*.*"):
        for name in includes(path):
            assert may_include(path.relative_to(ROOT / "src").as_posix(), name, depth), (path, name)


@pytest.mark.parametrize(
    ("path", "name"),
    [
        ("core/a.cpp", "io/folder.h"),
        ("chunked/a.cpp", "containers/node.h"),
        ("formats/cells/a.cpp", "engine/engine.h"),
        ("io/a.cpp", "../engine/engine.h"),
        ("containers/node.cpp", "hdf5.h"),
    ],
)
def test_an_include_that_points_up_is_noticed(path, name):
    assert not may_include(path, name, depths())


def test_each_folder_has_a_header_that_opens_with_an_overview():
    overview = re.compile(r"(#pragma once\n\n)?(//.*\n){4}")
    for folder in {path.parent for path in (ROOT / "src").rglob("*.cpp")}:
        assert any(overview.match(path.read_text()) for path in folder.glob("*.h")), folder


def test_chunk_code_and_the_cell_and_table_formats_serve_any_container():
    for folder in ("chunked", "formats/cells", "formats/tables"):
        for path in (ROOT / "src" / folder).iterdir():
            assert not re.search(r"hdf5::|containers/hdf5|\bH5[A-Z]", path.read_text()), path


def test_public_headers_include_only_each_other_and_the_standard_library():
    headers = list((ROOT / "include/batchmill").iterdir())
    for path in headers:
        for name in includes(path):
            assert name.startswith("batchmill/") or "." not in name, (path, name)
    listed = {Path(name).name for name in includes(ROOT / "include/batchmill/batchmill.h")}
    assert listed == {path.name for path in headers} - {"batchmill.h"}
