"""Seeded truncations and byte flips of the payload end in values or a clear error."""

import os

import h5py
import hdf5plugin
import numpy as np
import pytest
import scipy.sparse
from support import run_measured, write_h5, write_h5ad

import batchmill as bm

TRIALS = 250
VALUES = np.random.default_rng(0).integers(0, 9, (60, 24)).astype("i4")
STORAGE = {
    "gzip": {"compression": "gzip", "shuffle": True},
    "fletcher32": {"fletcher32": True},
    "lzf": {"compression": "lzf", "shuffle": True},
    "zstd": dict(hdf5plugin.Zstd()),
    "lz4": dict(hdf5plugin.LZ4(nbytes=256)),
    "blosc": dict(hdf5plugin.Blosc()),
    "bitshuffle": dict(hdf5plugin.Bitshuffle(nelems=64)),
}
# These store a checksum, so damage may not even change a value.
CHECKED = {"gzip", "fletcher32"}


def write(path, kind):
    if kind == "h5ad":
        write_h5ad(path, scipy.sparse.csr_matrix(VALUES), VALUES[:, 0].astype(str))
        return
    with h5py.File(path, "w") as file:
        if kind == "heap":
            rows = np.array([row[: row[0]] for row in VALUES], object)
            file.create_dataset("x", data=rows, dtype=h5py.vlen_dtype("i4"))
        else:
            file.create_dataset("x", data=VALUES, chunks=(12, 16), **STORAGE[kind])


def payload_of(path):
    """The offsets of the bytes that batchmill parses itself."""
    ranges = []

    def add(_, node):
        if isinstance(node, h5py.Dataset) and node.chunks:
            node.id.chunk_iter(lambda chunk: ranges.append((chunk.byte_offset, chunk.size)))
        elif isinstance(node, h5py.Dataset):
            ranges.append((node.id.get_offset(), node.id.get_storage_size()))

    with h5py.File(path) as file:
        file.visititems(add)
        if "x" in file and file["x"].dtype == object:
            ranges.append((path.read_bytes().index(b"GCOL"), 2000))
    return np.concatenate([np.arange(start, start + size) for start, size in ranges])


@pytest.mark.parametrize("kind", [*STORAGE, "h5ad", "heap"])
def test_damage_ends_in_values_or_a_clear_error(tmp_path, kind, capfd):
    path = tmp_path / "damaged.h5"
    write(path, kind)
    whole, payload = path.read_bytes(), payload_of(path)
    rng = np.random.default_rng(len(kind))
    refused = 0
    for trial in range(TRIALS):
        data = bytearray(whole)
        places = rng.choice(payload, rng.integers(1, 4))
        for place in places:
            data[place] ^= int(rng.integers(1, 256))
        path.write_bytes(whole[: places[0]] if trial % 5 == 0 else data)
        try:
            batches = list(bm.Loader(bm.open(path), 16, shuffle=True, cache=trial % 2 == 0))
        except bm.FormatError as error:
            assert "damaged.h5" in str(error)
            refused += 1
            continue
        assert trial % 5 != 0
        assert sum(len(batch.rows) for batch in batches) == len(VALUES)
        if kind in CHECKED:
            assert all(np.array_equal(batch["x"], VALUES[batch.rows]) for batch in batches)
    assert refused > TRIALS // 5
    assert capfd.readouterr().err == ""


def oversized_chunk(file):
    x = file.create_dataset("x", (1, 3 << 30), "u1", chunks=(1, 3 << 30), compression="gzip")
    x.id.write_direct_chunk((0, 0), b"tiny")


def deep_groups(file):
    file["/".join(["g"] * 70) + "/x"] = [1]


def deep_types(file):
    dtype = np.dtype("u1")
    for _ in range(70):
        dtype = np.dtype([("m", dtype)])
    file["x"] = np.zeros(1, dtype)


def many_fields(file):
    file["x"] = np.zeros(1, [(f"m{i}", "u1") for i in range(1000)])
    for i in range(100):
        file[f"x{i}"] = file["x"]


def cells(file, encoding, shape, indptr):
    file.attrs["encoding-type"] = "anndata"
    file.create_group("obs").attrs["_index"] = "names"
    x = file.create_group("X")
    x.attrs.update({"encoding-type": encoding, "shape": shape})
    x["data"], x["indices"] = [1.0], [0]
    x.create_dataset("indptr", **indptr)


def unwritten_offsets(file):
    cells(file, "csr_matrix", (2**30, 1), {"shape": (2**30 + 1,), "dtype": "i8", "chunks": True})


def tall_csc(file):
    cells(file, "csc_matrix", (2**30, 1), {"data": [0, 1]})


def unwritten_gene_names(file):
    cells(file, "csr_matrix", (1, 1), {"data": [0, 1]})
    file.create_group("var").attrs["_index"] = "names"
    file["var"].create_dataset("names", (2**30,), "S8", chunks=True)


LIMITS = {
    oversized_chunk: (None, "over the limit of 2.0 GiB"),
    deep_groups: (None, "64"),
    deep_types: ("x", "64"),
    many_fields: (None, "100,000"),
    unwritten_offsets: ("X", "X/indptr: it claims 1,073,741,825 rows"),
    tall_csc: ("X", "X: it claims 1,073,741,824 rows"),
    unwritten_gene_names: ("X", "var/names: it claims 1,073,741,824 rows"),
}


@pytest.mark.parametrize("fill", LIMITS, ids=lambda fill: fill.__name__)
@pytest.mark.measures_memory
def test_past_a_limit_the_refusal_takes_little_memory(fill, tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        fill(file)
    fields, cause = LIMITS[fill]
    program = f"""
    import sys, batchmill as bm
    try:
        next(iter(bm.Loader(bm.open(sys.argv[1], {fields!r}), 1)))
    except (bm.FormatError, TypeError, ValueError) as error:
        print(peak_kib(), error)
    """
    peak_kib, message = run_measured(program, tmp_path / "a.h5").stdout.split(maxsplit=1)
    assert "a.h5" in message and cause in message.replace(str(tmp_path), "")
    assert int(peak_kib) < 250 * 1024


def test_a_file_object_whose_file_changes_gives_no_mixed_rows(tmp_path):
    path = write_h5(tmp_path / "a.h5", x=np.arange(100))
    with open(path, "rb") as file:
        ds = bm.open(file)
        assert ds[7]["x"] == 7
        os.utime(path, ns=(0, 0))
        with pytest.raises(bm.FormatError, match=r"a\.h5: the file was changed"):
            ds[8]
