"""Real jobs of several processes, over gloo on the loopback interface."""

import json
import os
import re
import subprocess
import sys

import pytest
from ranks import Job, documents
from support import flat

import batchmill as bm

pytest.importorskip("torch")

import torchrun_job


def torchrun(ranks, folder, phase):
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
        [*launcher, torchrun_job.__file__, folder, phase],
        env={**os.environ, **environment},
        capture_output=True,
        text=True,
        timeout=600,
    )


def test_a_job_killed_on_two_ranks_is_finished_by_three(tmp_path):
    crashed = torchrun(2, tmp_path, "crash")
    assert crashed.returncode != 0 and "SIGKILL" in crashed.stderr, crashed.stderr
    resumed = torchrun(3, tmp_path, "resume")
    assert resumed.returncode == 0, resumed.stderr
    assert resumed.stderr.count("sharding as rank 2 of 3, from torch.distributed") == 1
    logs = [json.loads(path.read_text()) for path in tmp_path.glob("*.json")]
    assert len(logs) == 5
    for kind in ("fixed", "budget", "pack"):
        assert all(log[kind] for log in logs)
        assert sorted(flat(log[kind] for log in logs)) == list(range(torchrun_job.ROWS))


@pytest.mark.usefixtures("warnings_are_errors")
def test_the_ddp_and_accelerate_examples_train_and_resume(tmp_path):
    pytest.importorskip("accelerate")
    done = torchrun(2, tmp_path, "examples")
    assert done.returncode == 0, done.stderr
    assert re.findall(r"ddp: epoch (\d)", done.stdout) == ["0"] * 3 + ["1"] * 3
    epochs = re.findall(r"accelerate: epoch (\d), (\d+) rows", done.stdout)
    assert epochs == [("0", "2000"), ("1", "2000")]
    assert float(re.findall(r"loss ([\d.]+)", done.stdout)[-1]) < 0.5


def test_lightning_gives_each_rank_its_own_token_batches(tmp_path):
    pytest.importorskip("lightning")
    done = torchrun(2, tmp_path, "lightning")
    assert done.returncode == 0, done.stderr
    job = Job(documents(40), 2, batching=bm.TokenBudget(24, sort=False), shuffle=True)
    epochs = [job.run() for _ in range(5)]
    for rank in range(2):
        seen = json.loads((tmp_path / f"{rank}.json").read_text())
        assert seen == flat(ranks[rank] for ranks in epochs)
