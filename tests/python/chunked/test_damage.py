"""Seeded truncations and byte flips of the payload end in values or a clear error."""

import h5py
import hdf5plugin
import numpy as np
import pytest
import scipy.sparse
from support import write_h5ad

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
