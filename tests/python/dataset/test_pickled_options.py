"""A dataset is pickled with its options as they were when it was opened."""

import pickle

import numpy as np
import pytest
from cell_support import cells, saved
from support import assert_same, write_h5

import batchmill as bm

X = np.arange(12, dtype="f4").reshape(4, 3)


@pytest.mark.parametrize("in_memory", [False, True])
def test_a_later_change_to_the_list_of_genes_moves_no_column(tmp_path, in_memory):
    adata, genes = cells(X), ["g2", "g0"]
    if in_memory:
        ds = bm.from_anndata(adata, genes=genes)
    else:
        ds = bm.open(saved(adata, tmp_path / "a.h5ad"), genes=genes)
    genes.sort()
    assert_same(pickle.loads(pickle.dumps(ds))[:]["X"], X[:, [2, 0]])


def test_datasets_that_were_opened_with_one_dict_keep_their_own_slices(tmp_path):
    write_h5(tmp_path / "a.h5", x=X)
    slices, opened = {}, []
    for column in range(3):
        slices["x"] = column
        opened.append(bm.open(tmp_path / "a.h5", slices=slices))
    for column, ds in enumerate(pickle.loads(pickle.dumps(opened))):
        assert_same(ds[:]["x"], X[:, column])
