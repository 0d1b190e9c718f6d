"""No message grows with its input."""

import pickle

import h5py
import numpy as np
import pytest
from cell_support import cells, counts, saved
from support import write_h5

import batchmill as bm

MANY = list(range(20_000))
NAMES = [f"name {i}" for i in MANY]
LONG = "\u00e9" * 20_000
IMAGES = bm.from_arrays({"x": np.zeros((2, 4, 4, 3), "u1")})


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda path: bm.open(path, genes=MANY), "list of names for genes"),
        (lambda path: bm.open(path, genes=NAMES), "genes"),
        (lambda path: bm.open(path, genes=LONG), "for genes"),
        (lambda path: bm.open(path, fields=LONG), "no field"),
        (lambda path: bm.open(path, gene_column=NAMES), "gene_column"),
        (lambda path: bm.open(path).schema[LONG], "no field"),
        (lambda path: bm.open(path.parent / LONG), "\u00e9"),
        (lambda _: bm.Normalize("x", NAMES, 1), "numbers for mean"),
        (lambda _: bm.Normalize("x", MANY, [0] * len(MANY)), "std"),
        (lambda _: list(bm.Loader(IMAGES, 1, transforms=[bm.Normalize("x", MANY, 1)])), "Normal"),
        (lambda _: bm.Loader(IMAGES, 1, transforms=[len, bm.Normalize("x", MANY, 1)]), "before"),
        (lambda _: bm.RandomCrop("x", MANY), "size"),
        (lambda _: bm.Loader(IMAGES, MANY), "batch_size"),
        (lambda _: bm.Loader(IMAGES, 1, shuffle=MANY), "shuffle"),
        (lambda path: bm.open(path, cache=NAMES), "DiskCache"),
        (lambda _: IMAGES[LONG], "indexed by rows"),
        (lambda _: IMAGES.windows({LONG: 1}), "offsets"),
        (lambda _: IMAGES.split(MANY), "fractions"),
        (lambda _: IMAGES.rename(NAMES), "mapping"),
    ],
)
def test_a_long_argument_gives_a_short_error(tmp_path, call, cause):
    path = saved(cells(counts(2, 2)), tmp_path / "a.h5ad")
    with pytest.raises((TypeError, ValueError, KeyError, bm.Error), match=cause) as caught:
        call(path)
    assert len(str(caught.value)) <= 1000


def test_episodes_opened_without_a_group_give_a_short_error(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        for i in range(300):
            file[f"data/demo_{i}/actions"] = np.zeros(i + 1)
    with pytest.raises((ValueError, bm.FormatError), match="group=") as caught:
        bm.open(tmp_path / "a.h5")
    assert len(str(caught.value)) <= 1000


def test_a_long_warning_keeps_its_remedy():
    both = [cells(counts(2, 2), **{LONG: [1, 2]}), cells(counts(2, 2))]
    with pytest.warns(UserWarning, match="^left out .*join_obs") as given:
        bm.from_anndata(both)
    assert len(str(given[0].message)) <= 1000


def test_a_changed_schema_gives_a_short_error(tmp_path):
    path = write_h5(tmp_path / "a.h5", **{name: np.zeros(1) for name in NAMES[:100]})
    pickled = pickle.dumps(bm.open(path))
    write_h5(tmp_path / "b.h5", **{name: np.zeros(1, "i4") for name in NAMES[:100]}).rename(path)
    with pytest.raises(bm.FormatError, match="when it was pickled") as caught:
        pickle.loads(pickled)
    assert len(str(caught.value)) <= 1000
