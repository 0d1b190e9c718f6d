"""One of two JAX processes on loopback, with two CPU devices each. It prints what it saw."""

import json
import os
import sys

os.environ.update(JAX_PLATFORMS="cpu", JAX_NUM_CPU_DEVICES="2", KERAS_BACKEND="jax")

import jax
import numpy as np
from jax.experimental import multihost_utils
from jax.sharding import Mesh, NamedSharding, PartitionSpec

import batchmill as bm

rank, address = int(sys.argv[1]), f"127.0.0.1:{sys.argv[2]}"
# Its detection of clusters may ask a cloud's metadata address.
jax.distributed.initialize(
    address, 2, rank, cluster_detection_method="deactivate", coordinator_bind_address=address
)
mesh = Mesh(np.reshape(jax.devices(), (2, 2)), ("process", "local"))
BY_ROWS = NamedSharding(mesh, PartitionSpec(("process", "local")))
BY_COLUMNS = NamedSharding(mesh, PartitionSpec("local", "process"))
OWN = {"rank": rank, "world_size": 2}


def numbers(rows):
    return bm.from_arrays({"x": np.arange(rows, dtype=np.float32)[:, None].repeat(2, 1)})


def loader(ds, size=4, device=BY_ROWS, **options):
    return bm.Loader(ds, size, to="jax", device=device, **options)


def seen(batches):
    """The rows of each global batch, and then the error if there is one."""
    found = []
    try:
        for batch in batches:
            assert not batch["x"].is_fully_addressable
            whole = multihost_utils.process_allgather(batch["x"], tiled=True)
            assert (whole == whole[:, :1]).all()
            found.append(whole[:, 0].astype(int).tolist())
    except ValueError as error:
        found.append(str(error))
    return found


def under_keras():
    import keras

    from batchmill.keras import LoaderDataset

    distribution = keras.distribution.DataParallel()
    keras.distribution.set_distribution(distribution)
    # Its mean error is the mean of the rows that it is given.
    model = keras.Sequential([keras.Input((2,)), keras.layers.Rescaling(0)])
    model.compile(loss="mae")
    losses = []
    note = keras.callbacks.LambdaCallback(on_test_batch_end=lambda _, logs: losses.append(logs))
    data = LoaderDataset(bm.Loader(numbers(24), 4, **OWN), "x", "x")
    return model.evaluate(data, callbacks=[note], verbose=0), len(losses)


ragged = bm.from_arrays({"x": [np.full(1 + row // 4, row, np.int32) for row in range(8)]})
results = {
    "ranks": seen(loader(numbers(20), **OWN)),
    "shuffled": seen(loader(numbers(27), shuffle=True, drop_last=True, **OWN)),
    "no ranks": seen(loader(numbers(8))),
    "columns": seen(loader(numbers(8), device=BY_COLUMNS)),
    "row lists": seen(loader(numbers(8), None, batching=[[rank, 7 - rank]])),
    "moved": seen(batch.to(BY_ROWS) for batch in bm.Loader(numbers(8), 2, to="jax", **OWN)),
    "odd tail": seen(loader(numbers(11), **OWN)),
    "short tail": seen(loader(numbers(10), **OWN)),
    "widths": seen(loader(ragged, drop_last=True, **OWN)),
    "wrong ranks": seen(loader(numbers(8), device=BY_COLUMNS, **OWN)),
    "uneven": seen(loader(numbers(8), shard="uneven", **OWN)),
    "keras": under_keras(),
}
print(json.dumps(results))
