"""The manual's samples run, and its links lead somewhere."""

import importlib
import json
import re
import subprocess
import sys

import anndata
import numpy as np
import pandas as pd
import pytest
from support import ROOT, compile_cpp_samples, run_python

import batchmill as bm

pytestmark = pytest.mark.usefixtures("warnings_are_errors")

PAGES = [ROOT / name for name in ["README.md", "CONTRIBUTING.md", "CHANGELOG.md"]]
PAGES += sorted((ROOT / "docs").rglob("*.md"))


def samples(page):
    """The Python blocks of a page, but for those marked as not run or as from an example."""
    blocks = re.findall(
        r"(<!-- (?:not run|from .{1,60}?) -->\s*)?^```python\n(.*?)^```",
        page.read_text(),
        re.M | re.S,
    )
    return [code for marked, code in blocks if not marked]


@pytest.mark.parametrize("page", list(filter(samples, PAGES)), ids=lambda page: page.name)
def test_samples_run_in_order_in_an_empty_folder(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert run_python("\n".join([*samples(page), "print('all ran')"])).stdout.endswith("all ran\n")


@pytest.mark.parametrize("job", ["cells", "sequences", "images", "episodes"])
def test_a_guide_quotes_its_example_as_it_is(job):
    text = (ROOT / f"docs/guides/{job}.md").read_text()
    quotes = re.findall(r"<!-- from (\S+) -->\n```python\n(.*?)^```", text, re.M | re.S)
    assert quotes
    for name, code in quotes:
        assert " ".join(code.split()) in " ".join((ROOT / "examples" / name).read_text().split())


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    for target in re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text()):
        assert (page.parent / target).exists(), target


def test_a_sample_that_warns_would_fail():
    program = "import batchmill as bm\nbm._messages.warn('wolf')"
    with pytest.raises(AssertionError, match="UserWarning: wolf"):
        run_python(program)


def test_the_first_sample_trains_on_a_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    obs = {"cell_type": pd.Categorical(["a", "b"] * 150)}
    anndata.AnnData(np.ones((300, 4), "f4"), obs).write_h5ad("atlas.h5ad")
    (sample,) = re.findall(r"^```python\n(.*?)^```", PAGES[0].read_text(), re.M | re.S)
    given = "import torch\nmodel, criterion = torch.nn.Linear(4, 2), torch.nn.CrossEntropyLoss()\n"
    assert float(run_python(given + sample + "print(loss.item())").stdout) > 0


def test_cpp_samples_compile():
    text = "".join(page.read_text() for page in PAGES)
    compile_cpp_samples(re.findall(r"^```cpp\n(.*?)^```", text, re.M | re.S))


def test_the_site_builds_with_no_broken_link_and_finds_docstrings(tmp_path):
    command = [sys.executable, "-m", "mkdocs", "build", "--strict", "--site-dir", tmp_path]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    index = json.loads((tmp_path / "search/search_index.json").read_text())
    found = {entry["location"].partition("#")[2] for entry in index["docs"]}
    assert {f"batchmill.{name}" for name in bm.__all__} <= found


def test_the_readme_shows_the_stored_figures(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "bench")
    tables = importlib.import_module("headline").tables
    expected = tables(json.loads((ROOT / "bench/results.json").read_text()))
    assert "batchmill" in expected and expected in PAGES[0].read_text()
