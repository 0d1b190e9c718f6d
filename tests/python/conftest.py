import os
import runpy
import signal
import subprocess
import sys
import warnings
from pathlib import Path

import pytest
from support import ROOT

import batchmill

# Hugging Face's libraries read these on import, and would otherwise call their hub.
os.environ.update(HF_HUB_OFFLINE="1", HF_DATASETS_OFFLINE="1", HF_UPDATE_DOWNLOAD_COUNTS="0")


@pytest.fixture(scope="session")
def corpus():
    """The folder of real public files."""
    if not os.environ.get("BATCHMILL_CORPUS"):
        pytest.skip("BATCHMILL_CORPUS is not set")
    return Path(os.environ["BATCHMILL_CORPUS"]).resolve()


@pytest.fixture(scope="session")
def build():
    """The CMake build folder, which holds the command and the C++ example."""
    default = Path(batchmill.__file__).parents[2]
    folder = Path(os.environ.get("BATCHMILL_BUILD", default))
    if not (folder / "CMakeCache.txt").exists():
        pytest.skip("BATCHMILL_BUILD is not set")
    return folder


@pytest.fixture
def run_command(build):
    """Runs the batchmill command, and returns the ended process whatever its status."""
    return lambda *arguments: subprocess.run(
        [build / "batchmill", *map(str, arguments)], capture_output=True, text=True
    )


@pytest.fixture
def command(run_command):
    """Runs it, requires a status, and returns its output, or of a failure its message."""

    def run(*arguments, status=0):
        done = run_command(*arguments)
        assert done.returncode == status, done.stderr
        return done.stdout if status == 0 else done.stderr

    return run


@pytest.fixture
def run_example(monkeypatch, capsys):
    """Runs a script of examples/ in this process, and returns what it printed."""

    def run(name, *arguments):
        script = str(ROOT / "examples" / name)
        monkeypatch.setattr(sys, "argv", [script, *map(str, arguments)])
        runpy.run_path(script, run_name="__main__")
        return capsys.readouterr().out

    return run


@pytest.fixture
def warnings_are_errors(monkeypatch):
    """Correct use gives no warning, here or in a child process. batchmill's are UserWarnings."""
    monkeypatch.setenv("PYTHONWARNINGS", "error::UserWarning")
    with warnings.catch_warnings(action="error", category=UserWarning):
        yield


@pytest.fixture(autouse=True)
def own_environment(tmp_path, monkeypatch):
    """Keeps each test away from the user's cache and from a launcher's ranks."""
    monkeypatch.setenv("BATCHMILL_HOME", str(tmp_path / "batchmill-home"))
    for name in list(os.environ):
        if name.endswith(("RANK", "WORLD_SIZE")) or name.startswith("SLURM_"):
            monkeypatch.delenv(name)


@pytest.fixture(autouse=True, scope="session")
def interruptible():
    """A shell's background jobs ignore SIGINT, and the tests of Ctrl-C would then wait for ever."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
