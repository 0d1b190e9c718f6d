"""The manual's samples run, and its links lead somewhere."""

import re
import subprocess

import anndata
import numpy as np
import pandas as pd
import pytest
from support import ROOT, run_python

pytestmark = pytest.mark.usefixtures("warnings_are_errors")

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]


def samples(page):
    """The Python blocks of a page, but for those marked as not run."""
    blocks = re.findall(
        r"(<!-- not run -->\s*)?^```python\n(.*?)^```", page.read_text(), re.M | re.S
    )
    return [code for marked, code in blocks if not marked]


@pytest.mark.parametrize("page", list(filter(samples, PAGES)), ids=lambda page: page.name)
def test_samples_run_in_order_in_an_empty_folder(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert run_python("\n".join([*samples(page), "print('all ran')"])).stdout.endswith("all ran\n")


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
    blocks = re.findall(r"^```cpp\n(.*?)^```", text, re.M | re.S)
    assert blocks
    functions = "".join(f"void sample_{i}() {{\n{code}}}\n" for i, code in enumerate(blocks))
    command = ["c++", "-std=c++20", "-fsyntax-only", f"-I{ROOT}/include", "-xc++", "-"]
    program = "#include <batchmill/batchmill.h>\n" + functions
    subprocess.run(command, input=program, text=True, check=True)
