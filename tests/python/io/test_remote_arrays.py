"""Each format of arrays gives the same rows from a bucket as from a disk."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import scipy.sparse
from array_support import write_10x, write_megatron
from network import *  # noqa: F403

import batchmill as bm

X = np.arange(12, dtype="i4").reshape(4, 3)
FLAT = {"dtype": "int32", "sequence_length": 3}
WRITERS = {
    "npy": lambda stem, x: np.save(stem, x),
    "npz": lambda stem, x: np.savez_compressed(stem, x=x),
    "scipy": lambda stem, x: scipy.sparse.save_npz(stem, scipy.sparse.csc_matrix(x)),
    "flat": lambda stem, x: x.tofile(f"{stem}.bin"),
    "megatron": lambda stem, x: write_megatron(stem, list(x)),
    "market": lambda stem, x: write_10x(stem.parent, x, f"{stem.name}_", version=2),
    "parquet": lambda stem, x: pq.write_table(pa.table({"x": x.tolist()}), f"{stem}.parquet"),
}


@pytest.mark.parametrize("kind", WRITERS)
def test_a_prefix_of_shards_is_one_dataset(kind, tmp_path, seaweedfs, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL", seaweedfs.url)
    monkeypatch.setenv("STORAGE_EMULATOR_HOST", seaweedfs.url)
    WRITERS[kind](tmp_path / "part 2", X)
    WRITERS[kind](tmp_path / "part 10", 2 * X)
    for path in tmp_path.iterdir():
        seaweedfs.put(f"public/{kind}/{path.name}", path.read_bytes())
    options = FLAT if kind == "flat" else {}
    expected = np.concatenate([X, 2 * X])
    for url in (f"s3://public/{kind}/", f"gs://public/{kind}", f"s3://public/{kind}/part*"):
        ds = bm.open(url, **options)
        (field,) = ds.schema
        for cache in (False, bm.DiskCache(tmp_path / "cache")):
            (batch,) = bm.Loader(ds, 8, shuffle=True, cache=cache)
            assert batch[field].tolist() == expected[batch.rows].tolist()
        assert bm.check(url, **options).ok
