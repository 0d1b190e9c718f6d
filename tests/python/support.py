"""What several test files share."""

import numpy as np

import batchmill as bm


def epoch_rows(loader):
    """The row numbers of each batch of the loader's next epoch."""
    return [batch.rows.tolist() for batch in loader]


def flat(batches):
    return [row for batch in batches for row in batch]


def numbered(rows):
    """A dataset in memory whose field `n` is the row number."""
    return bm.from_arrays({"n": np.arange(rows)})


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
