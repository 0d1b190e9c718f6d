"""What the tests of token batches share."""

import h5py
import numpy as np

import batchmill as bm

ROW = 10_000


def token_rows(lengths, dtype=np.int32):
    """Rows in which token t of row r is `r * ROW + t + 1`, so that each token names its place."""
    return [np.arange(1, length + 1, dtype=dtype) + row * ROW for row, length in enumerate(lengths)]


def of_lengths(lengths):
    return bm.from_arrays({"input_ids": token_rows(lengths)})


def log_normal_lengths(rows, seed=0):
    return np.random.default_rng(seed).lognormal(4.5, 0.9, rows).clip(4, 2048).astype(np.int64)


def pieces_in(batch, name="input_ids"):
    """The real values of each row of a right-padded or packed batch."""
    if "cu_seq_lens_q" in batch:
        return np.split(batch[name][0], batch["cu_seq_lens_q"][1:-1])
    return [row[:length] for row, length in zip(batch[name], batch.lengths[name], strict=True)]


def tokens_in(batches):
    """All real tokens of some batches, sorted."""
    return sorted(token for batch in batches for row in pieces_in(batch) for token in row.tolist())


def write_flat(path, rows, chunk=1024):
    """A file of gzip `values` and their `offsets`."""
    with h5py.File(path, "w") as file:
        file.create_dataset("values", data=np.concatenate(rows), chunks=(chunk,), compression=1)
        file["offsets"] = np.cumsum([0, *map(len, rows)])
    return path
