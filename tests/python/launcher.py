"""Starting real jobs of several processes, over gloo on the loopback interface."""

import os
import subprocess
import sys
from contextlib import contextmanager


def torchrun(ranks, script, folder, phase):
    # torch's TCP store would listen on every interface, so the launcher gets a file instead.
    launcher = [
        *(sys.executable, "-m", "torch.distributed.run", f"--nproc-per-node={ranks}"),
        *("--rdzv-backend=c10d", "--rdzv-conf=store_type=file", "--local-addr=127.0.0.1"),
        f"--rdzv-endpoint={folder / phase}.launcher",
    ]
    environment = {
        "TORCH_DISABLE_SHARE_RDZV_TCP_STORE": "1",
        "GLOO_SOCKET_IFNAME": "lo" if sys.platform == "linux" else "lo0",
        "ACCELERATE_USE_CPU": "true",
        "OMP_NUM_THREADS": "1",
    }
    return subprocess.run(
        [*launcher, script, folder, phase],
        env={**os.environ, **environment},
        capture_output=True,
        text=True,
        timeout=600,
    )


@contextmanager
def process_group(folder, phase):
    """For the script that `torchrun` starts."""
    import torch.distributed as dist

    # Meeting through a file opens no port but gloo's own.
    place = {"rank": int(os.environ["RANK"]), "world_size": int(os.environ["WORLD_SIZE"])}
    dist.init_process_group("gloo", (folder / f"{phase}.group").as_uri(), **place)
    yield
    # Gloo's threads need the GIL to drop the last gradients, and abort if Python is exiting.
    dist.barrier()
    dist.destroy_process_group()
