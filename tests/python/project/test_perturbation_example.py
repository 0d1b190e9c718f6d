"""examples/train_perturbations.py learns."""

import numpy as np
import pandas as pd
import pytest
from cell_support import cells, saved


@pytest.mark.usefixtures("warnings_are_errors")
def test_it_learns_the_effects_of_drugs_across_cell_lines(tmp_path, run_example):
    rng = np.random.default_rng(0)
    drugs, lines = rng.integers(0, 5, 250).repeat(12), rng.integers(0, 2, 3000)
    effects = np.vstack([np.ones(30), rng.lognormal(0, 0.7, (4, 30))])
    adata = cells(
        rng.poisson(rng.lognormal(3, 0.7, (2, 30))[lines] * effects[drugs]),
        drug=pd.Categorical.from_codes(drugs, ["DMSO", "a", "b", "c", "d"]),
        cell_line=pd.Categorical.from_codes(lines, ["A549", "HeLa"]),
    )
    printed = run_example("train_perturbations.py", saved(adata, tmp_path / "screen.h5ad"))
    assert float(printed.split()[-1]) > 0.7
