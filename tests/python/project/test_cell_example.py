"""examples/train_cell_types.py learns."""

import numpy as np
import pandas as pd
import pytest
from cell_support import cells, saved

pytestmark = pytest.mark.usefixtures("warnings_are_errors")


def train(run_example, *arguments):
    lines = run_example("train_cell_types.py", *arguments).splitlines()
    return lines[0], float(lines[-1].split()[-1])


def test_it_learns_counts_from_files_whose_genes_differ_in_order(tmp_path, run_example):
    rng = np.random.default_rng(0)
    rates, kinds = rng.lognormal(0, 1, (3, 30)), np.repeat([0, 1, 2, -1], 50)
    for number in range(2):
        adata = cells(
            rng.poisson(rates[kinds]),
            donor=rng.integers(0, 10, 200),
            cell_type=pd.Categorical.from_codes(kinds, ["B", "NK", "T"]),
        )
        saved(adata[:, rng.permutation(30)].copy(), tmp_path / f"{number}.h5ad")
    first, accuracy = train(run_example, tmp_path, "--by", "donor")
    assert first.startswith("obs/cell_type: 3 classes")
    assert accuracy > 0.95


def test_it_learns_real_cell_types(corpus, run_example):
    path = corpus / "singlecell/scanpy_pbmc68k_reduced_modern.h5ad"
    first, accuracy = train(run_example, path, "--label=bulk_labels", "--normalized")
    assert first.startswith("obs/bulk_labels: 10 classes, 560 cells")
    # The commonest type is a third of the cells.
    assert accuracy > 0.65
