"""What several test files share."""

import io
import subprocess
import sys
import textwrap
from pathlib import Path

import h5py
import numpy as np

import batchmill as bm

ROOT = Path(__file__).parents[2]


def epoch_rows(loader):
    """The row numbers of each batch of the loader's next epoch."""
    return [batch.rows.tolist() for batch in loader]


def flat(batches):
    return [row for batch in batches for row in batch]


def pick(rng, options):
    return options[rng.integers(len(options))]


def mean_entropy(batches):
    """Of the labels in each batch, which are integers from 0."""
    import scipy.stats

    return np.mean([scipy.stats.entropy(np.bincount(labels)) for labels in batches])


def as_text(value):
    if isinstance(value, list):
        return [as_text(item) for item in value]
    return value.decode() if isinstance(value, bytes) else value


def numbered(rows):
    """A dataset in memory whose field `n` is the row number."""
    return bm.from_arrays({"n": np.arange(rows)})


class Growing:
    """Row lists, of which each epoch has one more."""

    epoch = 0

    def set_epoch(self, epoch):
        self.epoch = epoch

    def __len__(self):
        return 2 + self.epoch

    def __iter__(self):
        return ([self.epoch, row] for row in range(len(self)))


def assert_same(found, expected):
    """Equal in shape, dtype (but for byte order) and values, with NaN equal to NaN."""
    expected = np.asarray(expected)
    np.testing.assert_array_equal(
        found, expected.astype(expected.dtype.newbyteorder("=")), strict=True
    )


def assert_epoch_equals(loader, expected):
    """One epoch holds each row once, with the values in the `expected` arrays."""
    seen = []
    for batch in loader:
        seen.extend(batch.rows.tolist())
        for name, values in expected.items():
            assert_same(batch[name], values[batch.rows])
    assert sorted(seen) == list(range(len(next(iter(expected.values())))))


def write_h5(path, chunk_rows=None, **arrays):
    """An HDF5 file of the arrays, in gzip chunks of `chunk_rows` rows if that is given."""
    with h5py.File(path, "w") as file:
        for name, values in arrays.items():
            chunked = {"chunks": (chunk_rows, *np.shape(values)[1:]), "compression": "gzip"}
            file.create_dataset(name, data=values, **(chunked if chunk_rows else {}))
    return path


def h5_bytes(chunk_rows=None, **arrays):
    return write_h5(io.BytesIO(), chunk_rows, **arrays).getvalue()


def write_h5ad(path, x, labels=None, chunk=64):
    """An h5ad file by anndata. A sparse `x` is kept as it is, in gzip chunks of `chunk` values."""
    import anndata
    import pandas as pd

    adata = anndata.AnnData(x)
    if labels is not None:
        adata.obs["label"] = pd.Categorical(labels)
    adata.write_h5ad(path)
    if not isinstance(x, np.ndarray):
        with h5py.File(path, "a") as file:
            for name in ("data", "indices"):
                del file["X"][name]
                options = {"chunks": (chunk,), "maxshape": (None,), "compression": "gzip"}
                file["X"].create_dataset(name, data=getattr(x, name), **options)
    return path


def run_python(code, *arguments):
    """Runs a program in a fresh interpreter. It has to succeed; returns the ended process."""
    command = [sys.executable, "-c", textwrap.dedent(code), *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    return done


def run_measured(code, *arguments):
    """As `run_python`, for a program that calls `peak_kib()` for the most memory it has held."""
    prelude = """
        def peak_kib():
            with open("/proc/self/status") as status:
                return int(status.read().split("VmHWM:")[1].split()[0])
    """
    return run_python(textwrap.dedent(prelude) + textwrap.dedent(code), *arguments)


def compile_cpp_samples(blocks):
    assert blocks
    functions = "".join(f"void sample_{i}() {{\n{code}}}\n" for i, code in enumerate(blocks))
    command = ["c++", "-std=c++20", "-fsyntax-only", f"-I{ROOT}/include", "-xc++", "-"]
    program = "#include <batchmill/batchmill.h>\n" + functions
    subprocess.run(command, input=program, text=True, check=True)
