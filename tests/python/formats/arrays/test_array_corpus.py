"""Real public files equal what NumPy, SciPy, pandas and pyarrow read."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import scipy.io
import scipy.sparse
from array_support import all_rows, lists
from support import assert_same

import batchmill as bm


@pytest.fixture
def folder(corpus):
    return corpus / "arrays"


@pytest.mark.parametrize("name", ["fortran-f8.npy", "big-endian-fortran.npy", "structured.npy"])
def test_npy(name, folder):
    values = np.load(folder / name)
    expected = {key: values[key] for key in values.dtype.names or ()} or {"data": values}
    found = bm.open(folder / name)[:]
    assert list(found) == list(expected)
    for key in expected:
        assert_same(found[key], expected[key])


@pytest.mark.parametrize("name", ["compressed-afiro.npz", "stored.npz"])
def test_npz(name, folder):
    for key, values in np.load(folder / name).items():
        if values.ndim == 0:
            with pytest.raises(bm.FormatError, match="scalar"):
                bm.open(folder / name, key)
        else:
            assert_same(bm.open(folder / name, key)[:][key], values)
    assert bm.check(folder / name).ok


def test_scipy(folder):
    path = folder / "scipy-sparse-csr.npz"
    assert_same(bm.open(path)[:]["X"], scipy.sparse.load_npz(path).toarray())


def test_megatron(folder):
    lengths = np.fromfile(folder / "megatron-ag-news.idx", "<i4", 100, offset=34)
    rows = np.split(np.fromfile(folder / "megatron-ag-news.bin", "<i4"), np.cumsum(lengths)[:-1])
    assert all_rows(bm.open(folder / "megatron-ag-news.idx"), "input_ids") == lists(rows)


def test_nanogpt(folder):
    path = folder / "nanogpt-shakespeare-char-val.bin"
    tokens = np.fromfile(path, "<u2")
    ds = bm.open(path, dtype="uint16", sequence_length=256)
    assert_same(ds[:]["input_ids"], tokens[: 435 * 256].reshape(435, 256))
    lines = np.split(tokens, np.flatnonzero(tokens[:-1] == 0) + 1)
    assert all_rows(bm.open(path, dtype="uint16", separator=0), "input_ids") == lists(lines)


@pytest.mark.parametrize("name", ["10x-v2-mtx", "10x-v3-mtx"])
def test_matrix_market(name, folder):
    barcodes, genes, matrix = sorted((folder / name).iterdir())
    barcodes, genes = (pd.read_csv(path, sep="\t", header=None) for path in (barcodes, genes))
    ds = bm.open(folder / name, ["X", "obs_names"])
    assert_same(ds[:]["X"], scipy.io.mmread(matrix).T.toarray().astype("i4"))
    assert list(ds[:]["obs_names"]) == barcodes[0].tolist()
    assert list(ds.schema["X"].columns) == genes[1].tolist()
    assert bm.check(folder / name).ok


@pytest.mark.parametrize("name", ["tokens-list.parquet", "alltypes-dictionary.parquet"])
def test_parquet(name, folder):
    expected, found = pq.read_table(folder / name), pa.table(bm.open(folder / name))
    assert found.column_names == expected.column_names
    for key, column in zip(expected.column_names, expected.columns, strict=True):
        values = column.cast("int64") if pa.types.is_timestamp(column.type) else column
        assert found[key].to_pylist() == values.to_pylist()


@pytest.mark.parametrize(
    ("name", "field", "cause"),
    [
        ("list-columns-nulls.parquet", "int64_list", "null"),
        ("list-columns-nulls.parquet", "utf8_list", "lists of strings"),
        ("hf-pusht-image-struct.arrow", None, "Arrow IPC"),
        ("ipc-file-dictionary.arrow", None, "Arrow IPC"),
    ],
)
def test_the_rest_is_refused_by_name(name, field, cause, folder):
    with pytest.raises(bm.FormatError, match=f"{name}.*{cause}"):
        bm.open(folder / name, field)[:]
