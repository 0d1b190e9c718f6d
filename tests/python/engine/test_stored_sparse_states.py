"""A state over a sparse file stands for rows only through the file's table of blocks, so that table
must never move. Never write the fixture anew: if these tests fail, so will users' checkpoints."""

import json

import numpy as np
import pytest
import scipy.sparse
from ranks import Job
from support import ROOT, flat, write_h5ad

import batchmill as bm

FIXTURE = ROOT / "tests/data/sparse_loader_states_v1.json"
BLOCKS = {"batch_size": 8, "shuffle": bm.BlockShuffle(12, 48), "seed": 3}


def counts(rows, genes):
    """Rows of uneven lengths, some of them empty, by arithmetic alone."""
    row, gene = np.ogrid[:rows, :genes]
    return np.where((gene * 7 + row) % 23 < row * 5 % 17, 1 + (row + gene) % 9, 0).astype("f4")


def cells(path, rows=150, genes=40, form=scipy.sparse.csr_matrix, chunk=64):
    labels = [f"type {row * 3 // rows}" for row in range(rows)]
    return write_h5ad(path, form(counts(rows, genes)), labels, chunk)


def one_file(folder, **options):
    return bm.open(cells(folder / "a.h5ad", **options))


def three_files(folder):
    sizes = {"a": (70, 64), "b": (5, 64), "c": (61, 200)}
    return bm.open([cells(folder / f"{k}.h5ad", rows, chunk=n) for k, (rows, n) in sizes.items()])


CASES = {
    "csr": (one_file, BLOCKS),
    "chunks larger than blocks": (lambda folder: one_file(folder, chunk=700), BLOCKS),
    "csc": (lambda folder: one_file(folder, form=scipy.sparse.csc_matrix), BLOCKS),
    "three files": (three_files, BLOCKS),
    "a slice": (lambda folder: one_file(folder).take(slice(13, 140)), BLOCKS),
    "reordered": (lambda folder: one_file(folder).take(np.arange(120) * 37 % 150), BLOCKS),
    "balanced": (one_file, {**BLOCKS, "balance": "obs/label"}),
    "chosen by the budget": (
        lambda folder: one_file(folder, rows=600, genes=2000, chunk=2048),
        {"batch_size": 8, "shuffle": True, "memory": "1MiB", "sparse": "csr"},
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_a_stored_state_over_sparse_rows_continues_as_it_did_when_saved(name, tmp_path):
    """Each was saved in epoch 1, after two steps on three ranks and one on two."""
    stored = json.loads(FIXTURE.read_text())[name]
    assert stored["state"]["order"]["kind"] == "blocks"
    make, options = CASES[name]
    ds = make(tmp_path)
    assert Job(ds, 2, stored["state"], **options).run() == stored["batches_left"]
    elsewhere = Job(ds, 3, stored["state"], **options).rows()
    assert sorted(elsewhere) == sorted(flat(flat(stored["batches_left"])))
    if "balance" not in options:
        assert sorted(stored["rows_done"] + elsewhere) == list(range(len(ds)))
