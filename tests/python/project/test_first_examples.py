"""The examples that the README starts with."""

import os
import re
import subprocess
import sys

import numpy as np
import pytest
from support import ROOT, write_h5

EXAMPLES = ROOT / "examples"


def test_the_cpp_example_loads_batches(build, tmp_path):
    path = write_h5(tmp_path / "a.h5", 50, x=np.full((600, 4), 3, "i2"))
    printed = subprocess.check_output([build / "examples/cpp/load_batches", path, "x"], text=True)
    assert printed == "600 rows in 3 batches, sum 7200\n"


@pytest.mark.usefixtures("warnings_are_errors")
def test_the_demo_learns_its_synthetic_cell_types(build):
    environment = {**os.environ, "PATH": f"{build}{os.pathsep}{os.environ['PATH']}"}
    printed = subprocess.check_output(
        [sys.executable, EXAMPLES / "demo.py"], text=True, env=environment
    )
    assert "synthetic" in printed
    assert "Streamed 12,000 shuffled rows" in printed
    assert float(re.search(r"Held-out accuracy .*: ([\d.]+)%", printed)[1]) > 80
