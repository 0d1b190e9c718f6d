"""A file that does not fit the budget, and loaders over it with a disk cache."""

import warnings

import numpy as np
import pytest
from support import assert_epoch_equals, write_h5

import batchmill as bm

VALUES = np.arange(3000 * 64).reshape(3000, 64)
ENTRY_BYTES = 512 + len(VALUES) * 16 + VALUES.nbytes

# The start of a program that is given the path of a file of VALUES, and a folder.
START = """
    import os, sys, warnings
    import numpy as np
    import batchmill as bm

    values = np.arange(3000 * 64).reshape(3000, 64)
    ds = bm.open(sys.argv[1])

    def make(size=None, shuffle=True, **options):
        cache = bm.DiskCache(sys.argv[2], size)
        return bm.Loader(ds, 50, shuffle=shuffle, memory="1MiB", threads=2, cache=cache, **options)

    def count(batches):
        batches = list(batches)
        assert all(np.array_equal(batch["x"], values[batch.rows]) for batch in batches)
        return len({row for batch in batches for row in batch.rows})
"""


@pytest.fixture
def path(tmp_path):
    return write_h5(tmp_path / "a.h5", 16, x=VALUES)


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "deep" / "cache"


def cached(source, folder, size=None, **options):
    ds = source if isinstance(source, bm.Dataset) else bm.open(source)
    options = {"shuffle": True, "memory": "1MiB", **options}
    return bm.Loader(ds, 50, cache=bm.DiskCache(folder, size), **options)


def source_bytes(loader, values=VALUES):
    """Checks an epoch, and returns the bytes that it took from the source."""
    before = loader.stats()["bytes_read"]
    assert_epoch_equals(loader, {"x": values})
    return loader.stats()["bytes_read"] - before


def warnings_of(loader, epochs=2):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for _ in range(epochs):
            source_bytes(loader)
    return [str(one.message) for one in caught]


def entries(folder):
    return sorted(folder.glob("*.rows"))


def folder_bytes(folder):
    return sum(path.stat().st_size for path in folder.iterdir())
