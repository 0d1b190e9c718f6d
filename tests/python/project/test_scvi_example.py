"""examples/train_scvi.py puts a query's cells beside the atlas's cells of their type."""

import numpy as np
import pytest
import torch
from cell_support import cells, saved
from scvi.model import SCVI
from sklearn.neighbors import KNeighborsClassifier

GENES, MARKERS = 150, 18


@pytest.mark.filterwarnings("error:.*in eval mode")
@pytest.mark.filterwarnings("ignore:::lightning")
def test_a_query_with_other_genes_and_donors_is_mapped_onto_the_atlas(
    tmp_path, monkeypatch, run_example
):
    rng = np.random.default_rng(0)
    rates, kinds = np.tile(rng.lognormal(1, 0.7, GENES), (3, 1)), np.repeat(range(3), 50)
    rates[np.arange(MARKERS) % 3, np.arange(MARKERS)] *= 6

    def write(path, donor, genes):
        adata = cells(rng.poisson(rates[kinds]), prefix=donor, donor=[donor] * len(kinds))
        return saved(adata[:, rng.permutation(genes)].copy(), path)

    (tmp_path / "atlas").mkdir()
    for donor in "ab":
        write(tmp_path / "atlas" / f"{donor}.h5ad", donor, range(GENES))
    write(tmp_path / "query.h5ad", "c", range(1, GENES))
    monkeypatch.chdir(tmp_path)
    torch.manual_seed(0)
    run_example("train_scvi.py", "atlas", "query.h5ad", "results", "--genes=30", "--epochs=8")

    genes = SCVI.load("results", adata=False).get_var_names()
    assert len(genes) == 30
    assert len({f"g{gene}" for gene in range(MARKERS)} & set(genes)) >= MARKERS - 3
    neighbours = KNeighborsClassifier().fit(np.load("results/atlas.npy"), np.tile(kinds, 2))
    assert neighbours.score(np.load("results/query.npy"), kinds) > 0.95
