"""The batchmill command."""

import json
import re

import h5py
import numpy as np
import pytest
import scipy.sparse
from support import write_h5, write_h5ad


def test_inspect_shows_storage_scalars_and_the_shuffle(command, tmp_path):
    path = write_h5(tmp_path / "a.h5", 4, x=np.zeros((20, 3), ">f4"))
    with h5py.File(path, "a") as file:
        file["rate"] = 0.5
    text = command("inspect", path)
    assert re.search(r"x +\(20, 3\) +float32 +chunks \(4, 3\), gzip", text)
    assert re.search(r"rate .*scalar", text)
    assert "exact shuffle" in text
    found = json.loads(command("inspect", path, "--json"))
    assert found["rows"] == 20
    assert found["fields"] == [{"name": "x", "kind": "dense", "dtype": "float32", "shape": [3]}]


def test_inspect_lists_a_file_whose_fields_differ_in_length(command, tmp_path):
    text = command("inspect", write_h5(tmp_path / "a.h5", a=np.zeros(3), b=np.zeros(5)))
    assert re.search(r"b +\(5\) +float64", text)
    assert "a has 3 rows" in text


def test_head_prints_values_and_labels(command, tmp_path):
    x = scipy.sparse.csr_matrix(np.array([[0, 2.5], [1, 0], [3, 4]], "f4"))
    path = write_h5ad(tmp_path / "a.h5ad", x, ["b", None, "a"])
    assert json.loads(command("head", "-n", 2, "--json", path)) == [
        {"X": {"indices": [1], "values": [2.5]}, "obs/label": "b"},
        {"X": {"indices": [0], "values": [1]}, "obs/label": None},
    ]
    assert command("head", "-f", "obs/label", path).split() == ["obs/label", "b", "(missing)", "a"]


def test_bench_tells_mixed_batches_from_sorted_ones(command, tmp_path):
    path = write_h5(tmp_path / "a.h5", 64, x=np.zeros((4096, 8)), y=np.arange(4096) // 1024)
    mixed = json.loads(command("bench", path, "--label", "y", "--json"))
    assert (mixed["rows"], mixed["batches"], mixed["decoded_per_used"]) == (4096, 16, 1)
    assert mixed["label_entropy"] == pytest.approx(2, abs=0.03)
    assert mixed["entropy_ratio"] == pytest.approx(1, abs=0.01)
    assert "0.0% of a uniform" in command("bench", path, "--label", "y", "--shuffle", "off")


def test_bench_shows_one_rate_and_says_what_it_counts(run_command, tmp_path):
    path = write_h5(tmp_path / "a.h5", 64, x=np.zeros((4096, 8)))
    done = run_command("bench", path)
    (rate,) = [line for line in (done.stderr + done.stdout).splitlines() if "rows/s" in line]
    assert "from opening the files to the last batch" in rate
    assert "16/16" in done.stderr


@pytest.mark.parametrize(
    "arguments", [["inspect"], ["head"], ["inspect", "--json"], ["head", "--json"]]
)
def test_names_from_a_file_cannot_drive_the_terminal(command, tmp_path, arguments):
    name = "a\x1b[2J\x07\x9b\rb"
    path = write_h5(tmp_path / "a.h5", **{name: np.array([name.encode()])})
    assert not set(command(*arguments, path)) & set("\x1b\x07\x9b\r")
    assert not set(command(*arguments, path, "-f", "ab", status=1)) & set("\x1b\x07\x9b\r")


def test_failures_have_a_message_and_a_status(command, tmp_path):
    assert "nothing.h5: no such file" in command("head", tmp_path / "nothing.h5", status=1)
    assert "files" in command("inspect", status=2)


@pytest.mark.parametrize(
    "arguments",
    [
        "head --genes no",
        "head -n -1",
        "bench --shuffle no",
        "bench -m junk",
        "bench -t -1",
        "inspect -b 0",
        "check --limit 0",
    ],
)
def test_a_bad_value_of_a_flag_is_bad_usage(command, arguments, tmp_path):
    assert "expected" in command(
        *arguments.split(), write_h5(tmp_path / "a.h5", x=np.ones(3)), status=2
    )
