"""Writers of token files and 10x folders, and what every format of arrays promises."""

import gzip
import io
import itertools
import struct
from contextlib import contextmanager

import numpy as np
import pyarrow as pa
import scipy.io
from servers import Answer, Server, files
from support import epoch_rows, flat
from token_support import pieces_in

import batchmill as bm

MEGATRON_CODES = {"uint8": 1, "int8": 2, "int16": 3, "int32": 4, "int64": 5, "uint16": 8}


def documents(count, dtype="int32", longest=40, seed=0):
    rng = np.random.default_rng(seed)
    return [rng.integers(1, 120, size).astype(dtype) for size in rng.integers(0, longest, count)]


def write_megatron(prefix, rows):
    lengths = np.array([len(row) for row in rows], "<i4")
    starts = (np.cumsum(lengths, dtype="<i8") - lengths) * rows[0].itemsize
    header = struct.pack("<QBQQ", 1, MEGATRON_CODES[rows[0].dtype.name], len(rows), len(rows) + 1)
    index = [lengths, starts, np.arange(len(rows) + 1, dtype="<i8")]
    np.concatenate(rows).tofile(prefix.with_suffix(".bin"))
    prefix.with_suffix(".idx").write_bytes(b"MMIDIDX\0\0" + header + b"".join(map(bytes, index)))
    return prefix.with_suffix(".idx")


def write_10x(folder, x, prefix="", version=3, packed=True, by_cell=True):
    """`x` has cells as rows. Every third feature of version 3 is an antibody."""
    matrix = io.BytesIO()
    by_genes = scipy.sparse.csc_matrix(x.T) if by_cell else scipy.sparse.csr_matrix(x.T)
    scipy.io.mmwrite(matrix, by_genes.tocoo(), symmetry="general")
    kinds = ["\tGene Expression", "\tGene Expression", "\tAntibody Capture"]
    genes = [f"ID{i}\tG{i}{kinds[i % 3] if version == 3 else ''}\n" for i in range(x.shape[1])]
    contents = {
        "matrix.mtx": matrix.getvalue(),
        "features.tsv" if version == 3 else "genes.tsv": "".join(genes).encode(),
        "barcodes.tsv": "".join(f"{prefix}AC{i}-1\n" for i in range(x.shape[0])).encode(),
    }
    folder.mkdir(parents=True, exist_ok=True)
    for name, data in contents.items():
        path = folder / (prefix + name + (".gz" if packed else ""))
        path.write_bytes(gzip.compress(data, 1) if packed else data)
    return folder


@contextmanager
def served(folder, missing=404):
    contents = {path.name: path.read_bytes() for path in folder.iterdir()}
    answer = files(contents)
    server = Server(lambda ask: answer(ask) if ask.path[1:] in contents else Answer(missing))
    try:
        yield server
    finally:
        server.close()


def lists(rows):
    return [row.tolist() for row in rows]


def all_rows(ds, name):
    return lists(ds[:][name])


def assert_loads(source, name, expected, cache_folder, memory="2MiB", **options):
    """It shuffles, shards, resumes, caches, checks and exports the rows `expected`."""
    ds = bm.open(source, name, **options)
    everything = list(range(len(expected)))

    def loader(**more):
        return bm.Loader(ds, 16, shuffle=True, memory=memory, threads=2, **more)

    def read(batches):
        rows = []
        for batch in batches:
            found = pieces_in(batch, name) if name in batch.lengths else batch[name]
            for row, values in zip(batch.rows, found, strict=True):
                assert np.array_equal(values, expected[row])
            rows.append(batch.rows.tolist())
        return rows

    order = read(loader())
    assert sorted(flat(order)) == everything != flat(order)
    shares = [flat(epoch_rows(loader(rank=rank, world_size=2))) for rank in range(2)]
    assert sorted({*flat(shares)}) == everything

    stopped, resumed = loader(), loader()
    start = read(itertools.islice(stopped, 3))
    resumed.load_state_dict(stopped.state_dict())
    assert start + read(resumed) == order

    for is_first in (True, False):
        cached = loader(cache=bm.DiskCache(cache_folder))
        assert read(cached) == order
        assert (cached.stats()["bytes_read"] > 0) == is_first

    assert bm.check(source, **options).ok
    assert len(expected) in [item.shape[0] for item in bm.inspect(source, **options)]
    if ds.schema[name].kind != "sparse":
        assert pa.table(ds)[name].to_pylist() == lists(expected)
