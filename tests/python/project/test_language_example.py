"""examples/language_model.py, killed and run again."""

import re
import signal
import subprocess
import sys

import pytest
from support import ROOT

torch = pytest.importorskip("torch")
pytest.importorskip("accelerate")
pytest.importorskip("transformers")

EXAMPLE = str(ROOT / "examples/language_model.py")
KILLED_AT_STEP_25 = """
import os, runpy, signal, sys, transformers

def kill(self, args, state, *others, **options):
    if state.global_step == 25:
        os.kill(os.getpid(), signal.SIGKILL)

transformers.TrainerCallback.on_step_begin = kill
runpy.run_path(sys.argv.pop(1), run_name="__main__")
"""


@pytest.mark.usefixtures("warnings_are_errors")
def test_the_killed_run_ends_as_an_unbroken_one_does(tmp_path, monkeypatch, run_example):
    steps = []
    monkeypatch.setattr(
        "transformers.TrainerCallback.on_step_begin",
        lambda *given, **_: steps.append(given[2].global_step),
    )

    def run(folder):
        steps.clear()
        printed = run_example("language_model.py", folder)
        return steps[0], re.search(r"trainer: \d+ steps, loss (.*)", printed)

    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    torch.set_num_threads(1)
    command = [sys.executable, "-c", KILLED_AT_STEP_25, EXAMPLE, tmp_path / "killed"]
    killed = subprocess.run(command, capture_output=True, text=True)
    assert killed.returncode == -signal.SIGKILL, killed.stderr
    (start, resumed), (zero, unbroken) = run(tmp_path / "killed"), run(tmp_path / "unbroken")
    assert (start, zero, resumed[0]) == (20, 0, unbroken[0])
    # Guessing among its 32 tokens would give 3.47.
    assert float(unbroken[1]) < 1.5
