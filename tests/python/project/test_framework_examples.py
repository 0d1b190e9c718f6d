"""The examples that need one process. The others have tests of their own."""

import importlib.util
import os
import re
import subprocess
import sys

import pytest
from support import ROOT

pytestmark = pytest.mark.usefixtures("warnings_are_errors")

EXAMPLES = ROOT / "examples"


@pytest.mark.parametrize("name", ["jax", "keras", "lightning"])
def test_an_example_learns_its_classes(name, tmp_path):
    if importlib.util.find_spec(name) is None:
        pytest.skip(f"{name} is not installed")
    done = subprocess.run(
        [sys.executable, EXAMPLES / f"train_{name}.py", tmp_path],
        env={**os.environ, "KERAS_BACKEND": "jax", "JAX_PLATFORMS": "cpu", "HOME": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert float(re.search(rf"{name}: accuracy ([\d.]+)", done.stdout)[1]) > 0.9
