"""A local Ray instance that talks to nothing else. Import this before Ray."""

import os
import tempfile
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import pytest

# Ray reads these on import. With clusters off it binds to loopback, and does not look for its own
# address by connecting to a public one.
os.environ.update(RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0", RAY_USAGE_STATS_ENABLED="0")

import ray


@cache
def _home():
    """One for all of this process's clusters, since Ray remembers what it first stored there. The
    path is short, since it is to hold Unix sockets."""
    return tempfile.TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True)


@contextmanager
def local_cluster(cpus):
    assert ray.util.get_node_ip_address() == "127.0.0.1"
    home = _home().name
    with pytest.MonkeyPatch.context() as patch:
        # Without this file Ray asks the clouds' metadata services where it runs, even when usage
        # reporting and the dashboard are off. It would also ask them about any TPU that it found.
        Path(home, "ray_bootstrap_config.yaml").write_text("max_workers: 0\n")
        patch.setenv("HOME", home)
        ray.init(
            address="local",
            num_cpus=cpus,
            num_gpus=0,
            resources={"TPU": 0},
            include_dashboard=False,
            object_store_memory=100 << 20,
            _node_ip_address="127.0.0.1",
            _temp_dir=home,
        )
        try:
            yield
        finally:
            ray.shutdown()
