"""Real jobs of several processes, over gloo on the loopback interface."""

import json
import re

import pytest
from launcher import torchrun
from support import flat

pytest.importorskip("torch")

import torchrun_job


def test_a_job_killed_on_two_ranks_is_finished_by_three(tmp_path):
    crashed = torchrun(2, torchrun_job.__file__, tmp_path, "crash")
    assert crashed.returncode != 0 and "SIGKILL" in crashed.stderr, crashed.stderr
    resumed = torchrun(3, torchrun_job.__file__, tmp_path, "resume")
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
    done = torchrun(2, torchrun_job.__file__, tmp_path, "examples")
    assert done.returncode == 0, done.stderr
    assert re.findall(r"ddp: epoch (\d)", done.stdout) == ["0"] * 3 + ["1"] * 3
    epochs = re.findall(r"accelerate: epoch (\d), (\d+) rows", done.stdout)
    assert epochs == [("0", "2000"), ("1", "2000")]
    assert float(re.findall(r"loss ([\d.]+)", done.stdout)[-1]) < 0.5
