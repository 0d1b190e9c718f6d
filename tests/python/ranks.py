"""Jobs of several ranks, played in one process."""

import json
from itertools import islice

import numpy as np
from support import flat

import batchmill as bm


def documents(rows):
    """A dataset of token rows, each filled with its own number."""
    lengths = np.random.default_rng(1).integers(1, 13, rows)
    ids = [np.full(length, row) for row, length in enumerate(lengths)]
    return bm.from_arrays({"input_ids": ids})


class Job:
    """One loader for each rank, optionally from a saved state."""

    def __init__(self, ds, world_size, state=None, **options):
        options = {"threads": 1, **options}
        self.loaders = [
            bm.Loader(ds, rank=rank, world_size=world_size, **options) for rank in range(world_size)
        ]
        for loader in self.loaders if state else ():
            loader.load_state_dict(state)

    def run(self, steps=None):
        """The rows of each rank's batches, for some steps or to the end of the epoch."""
        return [[batch.rows.tolist() for batch in islice(one, steps)] for one in self.loaders]

    def rows(self, steps=None):
        return flat(flat(self.run(steps)))

    def state(self):
        """The state of all ranks, after a trip through JSON."""
        (text,) = {json.dumps(loader.state_dict()) for loader in self.loaders}
        assert len(text) < 1024
        return json.loads(text)

    def total(self, figure):
        return sum(loader.stats()[figure] for loader in self.loaders)
