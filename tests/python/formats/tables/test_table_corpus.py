"""Every dataset in the corpus of plain HDF5 files, against h5py."""

import re

import h5py
import hdf5plugin  # noqa: F401
import numpy as np
import pytest
from support import as_text, assert_same

import batchmill as bm

MOST_ITEMS = 200_000

# Each is a row of the table of refusals in docs/tables.md.
REFUSALS = (
    "it is a scalar|it has no dataspace|wider than 64 bits|reference\\) has no column form|"
    "needs the (blosc2|zfp|lzo) filter|rows are arrays .* of sequences|"
    "link to|refers to the file"
)
# h5py cannot read these either.
UNREADABLE = {
    "pytables__Tables_lzo1_shuffle.h5",
    "pytables__times-nested-be.h5",
    "jhdf__test_byteshuffle_compressed_datasets_latest.hdf5",
}


def read_with_h5py(file, path, rows):
    """The rows of a dataset, or of the member that the end of the path names."""
    members = []
    while path not in file:
        path, member = path.rsplit("/", 1)
        members.insert(0, member)
    values = file[path][rows]
    for member in members:
        values = values[member]
    return values


def flat_arrow(column):
    """The values of a list column of any depth."""
    while hasattr(column.type, "value_type"):
        column = column.flatten()
    return column


def compare(ds, name, expected):
    field, found = ds.schema[name], ds[:][name]
    table = ds.rename({name: "x"}).to_arrow()
    table.validate(full=True)
    column = table["x"].combine_chunks()
    assert len(column) == len(expected)
    if field.kind == "string":
        assert found == as_text(column.to_pylist()) == as_text(expected.tolist())
        return
    if field.kind == "ragged":
        for row, listed, wanted in zip(found, column, expected.ravel(), strict=True):
            assert_same(row, wanted)
            assert_same(listed.values.to_numpy(), wanted)
        return
    if expected.dtype.kind in "Mm":
        expected = expected.astype("i8")
    if expected.dtype.kind == "V":
        expected = np.frombuffer(expected.tobytes(), "u1").reshape(*expected.shape, -1)
    assert_same(found, expected)
    if expected.dtype.kind == "c":
        parts = {"real": expected.real, "imag": expected.imag}
        pairs = [(column.field(part), values) for part, values in parts.items()]
    else:
        pairs = [(column, expected)]
    for array, values in pairs:
        assert_same(flat_arrow(array).to_numpy(zero_copy_only=False), values.ravel())


def assert_all_listed(file, paths):
    listed = {file.get(path) for path in paths}
    compounds = {path[:at] for path in paths for at, letter in enumerate(path) if letter == "/"}

    def check(name, node):
        assert not isinstance(node, h5py.Dataset) or node in listed or name in compounds

    file.visititems(check)


def check_file(path):
    """Returns how many fields were compared."""
    compared = 0
    with h5py.File(path) as file:
        items = bm.inspect(path)
        assert_all_listed(file, {item.path for item in items})
        for item in items:
            if item.problem:
                assert re.search(REFUSALS, item.problem, re.IGNORECASE), item
                with pytest.raises(bm.FormatError, match=re.escape(path.name)):
                    bm.open(path, item.path)
                continue
            count = max(1, MOST_ITEMS // max(1, int(np.prod(item.shape[1:]))))
            ds = bm.open(path, item.path, mask_and_scale=False)
            for start in {0, max(0, len(ds) - count)}:
                rows = slice(start, start + count)
                compare(ds.take(rows), item.path, read_with_h5py(file, item.path, rows))
            compared += 1
    return compared


def test_every_dataset_equals_h5pys_or_is_refused_for_a_listed_reason(corpus, subtests):
    compared = 0
    for path in sorted((corpus / "hdf5").iterdir()):
        if path.name not in UNREADABLE:
            with subtests.test(path.name):
                compared += check_file(path)
    assert compared > 1000


@pytest.mark.parametrize("name", sorted(UNREADABLE))
@pytest.mark.filterwarnings("ignore:.*left out")
def test_files_that_h5py_cannot_read_give_rows_or_a_clear_error(corpus, name):
    try:
        ds = bm.open(corpus / "hdf5" / name)
        assert len(ds[:].rows) == len(ds.to_arrow()) > 0
    except bm.FormatError as error:
        assert name in str(error)
