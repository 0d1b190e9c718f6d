"""No message advises reading a whole matrix, which may be larger than memory."""

import ast
import re

import numpy as np
import pytest
from support import ROOT

import batchmill as bm

READS_ALL = re.compile(r"ds\[(:|\.\.\.)\]|\.X\[:\]|to_memory\(|read_h5ad\(|\.(toarray|todense)\(")


def texts(path):
    source = path.read_text()
    if path.suffix != ".py":
        return re.findall(r'"(?:[^"\\\n]|\\.)*"', source)
    nodes = ast.walk(ast.parse(source))
    return [str(node.value) for node in nodes if isinstance(node, ast.Constant)]


def test_no_message_spells_out_a_read_of_everything():
    paths = [path for folder in ("src", "cli", "python") for path in (ROOT / folder).rglob("*")]
    sources = [path for path in paths if path.suffix in (".py", ".cpp", ".h")]
    assert sources
    assert [text for path in sources for text in texts(path) if READS_ALL.search(text)] == []


def test_the_advice_for_a_field_as_an_index_reads_a_few_rows_of_it():
    ds = bm.from_arrays({"X": np.arange(100), "y": np.zeros(100)})
    with pytest.raises(TypeError, match="indexed by rows") as caught:
        ds["X"]
    view, rows = (eval(code, {"ds": ds}) for code in re.findall(r"ds\.\S+", str(caught.value)))
    assert list(view.schema) == ["X"]
    assert rows.tolist() == list(range(10))
