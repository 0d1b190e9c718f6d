"""`split`, `weights` and `balance` choose the rows that the release chose. The digests are its."""

import pickle
import zlib

import h5py
import numpy as np
import pandas as pd
import pytest
from support import epoch_rows, flat, write_h5ad

import batchmill as bm

ROWS = 9000
ROW = np.arange(ROWS)
NOISE = ROW * ROW * 2654435761 % 1000003


def write_table(folder):
    codes = np.where(NOISE % 31 == 0, -1, ROW // 2500 + (NOISE % 9 == 0))
    kinds = pd.Categorical.from_codes(codes, list("fedcba"))
    cells = bm.open(write_h5ad(folder / "a.h5ad", np.zeros((ROWS, 1), "f4"), kinds))
    with h5py.File(folder / "a.h5", "w") as file:
        file.create_dataset("row", data=np.repeat(ROW, 16).reshape(-1, 16), chunks=(50, 16))
        file["donor"] = NOISE % 701 - 300
        file["dose"] = np.where(NOISE % 5 == 0, np.nan, NOISE % 3 / 2)
        file["name"] = np.array([f"n{n % 37}" for n in NOISE], "S")
    labels = cells.select("obs/label").rename({"obs/label": "kind"})
    return bm.zip([bm.open(folder / "a.h5"), labels])


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    return write_table(tmp_path_factory.mktemp("choices"))


def digest(lists):
    return zlib.crc32(repr(lists).encode())


SPLITS = {
    "plain": ({}, 2988726773),
    "stratified": ({"stratify": "kind"}, 3095053842),
    "stratified with missing values": ({"stratify": "dose"}, 704477670),
    "by": ({"by": "donor"}, 3642150458),
    "by three values and the missing": ({"by": "dose"}, 170725810),
    "by strings, stratified": ({"by": "name", "stratify": "kind"}, 1826888091),
    "by small groups with ties": ({"by": "donor", "stratify": "name"}, 1917911291),
}

WEIGHTS = NOISE / 7.3 * (ROW % 11 > 0) * (ROW // 400 != 3)
DRAWS = {
    "float64": ({"weights": WEIGHTS}, 1798679044),
    "float32": ({"weights": WEIGHTS.astype("f4")}, 1798679044),
    "a strided big-endian array": (
        {"weights": np.repeat(WEIGHTS, 2).astype(">f8")[::2]},
        1798679044,
    ),
    "of all sizes": ({"weights": np.ldexp(-(-1.0 * (ROW % 3)), NOISE % 900 - 880)}, 2838627741),
    "a mask": ({"weights": ROW % 1000 == 999}, 1989591955),
    "a list": ({"weights": (ROW % 4).tolist()}, 767798068),
    "categories": ({"balance": "kind"}, 289291514),
    "integers": ({"balance": "donor"}, 3838699227),
    "strings": ({"balance": "name"}, 827426996),
}


def split_digest(ds, options):
    parts = ds.split({"a": 0.7, "none": 0, "b": 0.23, "c": 0.07}, seed=5, **options)
    return digest([part[:]["row"][:, 0].tolist() for part in parts.values()])


def draw_digest(ds, options):
    ds, blocks = ds.select(["row", options.get("balance", "kind")]), bm.BlockShuffle(100, 1000)
    cases = [(ds, "exact"), (ds, blocks), (ds.take(ROW * 37 % ROWS), blocks)]
    return digest(
        [epoch_rows(bm.Loader(d, 500, shuffle=s, epoch_rows=3000, **options)) for d, s in cases]
    )


@pytest.mark.parametrize("name", SPLITS)
def test_a_split_has_the_released_rows(table, name):
    options, released = SPLITS[name]
    assert split_digest(table, options) == released


@pytest.mark.parametrize("name", DRAWS)
def test_draws_are_the_released_ones(table, name):
    options, released = DRAWS[name]
    assert draw_digest(table, options) == released


def test_weights_that_change_after_the_first_use_change_no_draw():
    weights = np.array([0.0, 1, 0])
    loader = bm.Loader(bm.from_arrays({"x": np.arange(3)}), 3, weights=weights)
    assert len(loader) == 1
    weights[:] = 1, 0, 0
    assert flat(epoch_rows(loader)) == [1, 1, 1]


def test_each_of_many_parts_keeps_its_rows_through_a_pickle():
    parts = bm.from_arrays({"x": ROW[:600]}).split(dict.fromkeys(map(str, range(300)), 1 / 300))
    for part in parts["0"], parts["299"]:
        assert len(part) == 2
        assert pickle.loads(pickle.dumps(part))[:]["x"].tolist() == part[:]["x"].tolist()
