"""examples/train_masked_genes.py learns."""

import numpy as np
import pytest
from cell_support import cells, saved
from support import ROOT, run_python

pytestmark = pytest.mark.usefixtures("warnings_are_errors")

SCRIPT = ROOT / "examples/train_masked_genes.py"


def test_it_learns_which_genes_come_together(tmp_path, monkeypatch):
    rng = np.random.default_rng(0)
    # Each of 8 kinds of cell has 10 genes of its own, and one gene is in no cell.
    rates = 2 * (np.arange(81) // 10 == rng.integers(0, 8, (400, 1)))
    for number in range(2):
        adata = cells(rng.poisson(rates), prefix=f"{number}_")
        saved(adata[:, rng.permutation(81)].copy(), tmp_path / f"{number}.h5ad")
    # torch's threads would spin against those of other tests.
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    lines = run_python(SCRIPT.read_text(), tmp_path, "--tokens", 256).stdout.splitlines()
    assert lines[0].startswith("720 cells") and lines[0].endswith("80 genes")
    # A model that looked at no other gene could not go below log(80).
    assert float(lines[-1].split()[-1]) < np.log(20)
