"""Objects on SeaweedFS, which checks every signature. They need network's fixtures."""

import numpy as np
import pytest
from servers import forward_to
from support import h5_bytes

X = np.random.default_rng(0).random((2000, 64))


@pytest.fixture(scope="module")
def store(seaweedfs):
    for bucket in ("private", "public"):
        seaweedfs.put(f"{bucket}/table.h5", h5_bytes(250, x=X))
    for number, key in enumerate(["p_1.h5", "p_2.h5", "p_10.h5", "q.h5", "deep/p_3.h5", ".p.h5"]):
        seaweedfs.put(f"private/parts/{key}", h5_bytes(n=[number]))
    seaweedfs.put("private/parts/README", b"Not data.")
    seaweedfs.put("private/parts-old/p_1.h5", h5_bytes(n=[99]))
    return seaweedfs


@pytest.fixture
def proxy(store, serve, fence, monkeypatch):
    """The store as the endpoint, behind a proxy, with no credentials."""
    server = serve(forward_to(store.url))
    monkeypatch.setenv("AWS_ENDPOINT_URL", server.url)
    return server


@pytest.fixture
def keys(store, proxy, monkeypatch):
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", store.key_id)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", store.secret)
