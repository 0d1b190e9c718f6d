"""Keras takes one backend a process, so the adapter's tests run again in another."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from support import ROOT

TENSORFLOW = ROOT / "build/tensorflow"


@pytest.mark.skipif(not TENSORFLOW.exists(), reason="`make test` installs TensorFlow")
def test_the_adapter_on_tensorflow():
    paths = [*filter(None, [os.environ.get("PYTHONPATH")]), str(TENSORFLOW)]
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", Path(__file__).with_name("test_keras.py")],
        env={
            **os.environ,
            "BATCHMILL_TEST_KERAS_BACKEND": "tensorflow",
            "PYTHONPATH": os.pathsep.join(paths),
        },
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert done.returncode == 0 and " passed" in done.stdout, done.stdout + done.stderr
