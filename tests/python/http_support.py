"""A table on nginx, and a proxy before it that can make faults. They need network's fixtures."""

import h5py
import numpy as np
import pytest
from servers import forward_to

X = np.random.default_rng(0).integers(0, 256, (4000, 256)).astype("f4")
Y = np.arange(len(X))


def write(path, x=X):
    with h5py.File(path, "w") as file:
        file.create_dataset("x", data=x, chunks=(8, 256), compression="gzip")
        file["y"] = Y
    return path


@pytest.fixture(scope="module")
def table(nginx):
    return write(nginx.root / "table.h5")


@pytest.fixture
def proxy(nginx, serve, table):
    return serve(forward_to(nginx.url))


@pytest.fixture
def url(proxy):
    return f"{proxy.url}/table.h5"
