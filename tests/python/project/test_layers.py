"""Includes point one way, as docs/architecture.md says."""

import re
from pathlib import Path

from support import ROOT


def includes(path):
    return re.findall(r'^#include ["<](.+)[">]', path.read_text(), re.M)


def test_no_folder_includes_one_above_it():
    table = (ROOT / "docs/architecture.md").read_text().partition("## The tree")[2]
    rows = [line.split("|")[1] for line in table.splitlines() if line.startswith("| `")]
    depth = {name: i for i, row in enumerate(rows) for name in re.findall(r"`src/(\w+)/`", row)}
    for path in (ROOT / "src").rglob("*.*"):
        own = path.relative_to(ROOT / "src").parts[0]
        for name in includes(path):
            assert depth.get(name.partition("/")[0], len(rows)) >= depth[own], (path, name)
            assert name not in ("hdf5.h", "containers/hdf5/library.h") or own == "containers", path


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
