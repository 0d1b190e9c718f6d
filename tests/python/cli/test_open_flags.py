"""The command has a flag for each option of `open`, which means the same."""

import inspect
import json
import re

import h5py
import numpy as np
import pandas as pd
import pytest
import scipy.io
from cell_support import cells, saved
from support import write_h5

import batchmill as bm
from batchmill._files.open import OpenOptions


@pytest.fixture
def head(command):
    """Each field's rows, as `head` prints them."""

    def run(*arguments):
        rows = json.loads(command("head", "--json", "-n", 100, *arguments))
        return {name: [row[name] for row in rows] for name in rows[0]}

    return run


def densified(rows, width):
    matrix = np.zeros((len(rows), width))
    for line, row in zip(matrix, rows, strict=True):
        line[row["indices"]] = row["values"]
    return matrix.tolist()


@pytest.mark.parametrize("name", ["inspect", "head", "bench", "check", "cache fill"])
def test_every_option_of_open_has_a_flag(command, name):
    options = {*inspect.signature(bm.open).parameters, *OpenOptions.__annotations__}
    wanted = {"--" + option.replace("_", "-") for option in options - {"source", "options"}}
    assert {"--fields", "--genome"} < wanted
    assert wanted - set(re.findall(r"--[a-z-]+", command(*name.split(), "--help"))) == set()


@pytest.fixture
def labs(tmp_path):
    first = cells(np.array([[1, 2, 4]], "f4"), "ABB", depth=[7])
    second = cells(np.array([[8, 16]], "f4"), "CA")
    first.var["id"], second.var["id"] = ["e1", "e2", "e3"], ["e3", "e1"]
    return saved(first, tmp_path / "a.h5ad"), saved(second, tmp_path / "b.h5ad")


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("--genes outer --duplicate-genes sum", [[1, 6, 0], [16, 0, 8]]),
        ("--genes outer --duplicate-genes first", [[1, 2, 0], [16, 0, 8]]),
        ("--genes inner --gene-column id", [[1, 4], [16, 8]]),
        ("--gene-names e3,e1 --gene-column id", [[4, 1], [8, 16]]),
        ("--gene-names e3 --gene-names e1 --gene-column id", [[4, 1], [8, 16]]),
    ],
)
def test_genes_are_matched_as_the_flags_say(head, labs, flags, expected):
    assert densified(head("-f", "X", *flags.split(), *labs)["X"], len(expected[0])) == expected


def test_flags_add_the_mask_the_file_and_the_columns_of_some_files(head, labs):
    flags = "--genes outer --gene-column id --gene-mask --join-obs outer --source-field file"
    found = head(*flags.split(), *labs)
    assert found["X_measured"] == [[True, True, True], [True, False, True]]
    assert found["obs/depth"] == [7, "nan"]
    assert found["file"] == list(map(str, labs))


@pytest.mark.parametrize("like", ["train.h5ad", "schema.json"])
def test_genes_and_labels_are_taken_from_other_data_or_a_saved_schema(
    head, command, tmp_path, like
):
    train = saved(cells(np.ones((1, 2)), "BA", kind=pd.Categorical(["T"])), tmp_path / "train.h5ad")
    (tmp_path / "schema.json").write_text(json.dumps(bm.open(train).schema.to_dict()))
    adata = cells(np.array([[1.0, 2, 3], [4, 5, 6]]), "ABC", kind=pd.Categorical(["NK", "T"]))
    arguments = ["--like", tmp_path / like, saved(adata, tmp_path / "query.h5ad")]
    assert "NK" in command("head", *arguments, status=1)
    found = head("--unseen", "missing", *arguments)
    assert densified(found["X"], 2) == [[2, 1], [5, 4]]
    assert found["obs/kind"] == [None, "T"]


def test_listed_genes_narrow_the_data_that_like_names(head, labs):
    flags = ["--gene-column=id", "--gene-names=e3,e1", "-f", "X"]
    assert densified(head(*flags, "--like", *labs)["X"], 2) == [[8, 16]]


def test_a_file_that_is_no_schema_is_named(command, labs, tmp_path):
    (tmp_path / "other.json").write_text("[1, 2]")
    assert "other.json" in command("head", "--like", tmp_path / "other.json", labs[0], status=1)


def test_a_slip_in_an_edited_schema_is_told_by_its_line(command, labs, tmp_path):
    (tmp_path / "edited.JSON").write_text('{\n"version": 1,\n}')
    assert "line 3" in command("head", "--like", tmp_path / "edited.JSON", labs[0], status=1)


def test_a_genome_is_chosen(head, command, corpus):
    path = corpus / "singlecell/10x_v2_multiple_genomes.h5"
    assert "genome" in command("head", path, status=1)
    with h5py.File(path) as file:
        for genome, group in file.items():
            found = head("--genome", genome, "-f", "X", path)["X"]
            assert [len(row["values"]) for row in found] == np.diff(group["indptr"])[:100].tolist()


def test_a_modality_is_chosen(head, tmp_path):
    scipy.io.mmwrite(tmp_path / "matrix.mtx", scipy.sparse.coo_matrix([[1, 2], [3, 4]]))
    (tmp_path / "barcodes.tsv").write_text("AAA-1\nCCC-1\n")
    (tmp_path / "features.tsv").write_text("e1\tA\tGene Expression\np1\tP\tAntibody Capture\n")
    assert densified(head("--modality", "Antibody Capture", tmp_path)["X"], 1) == [[3], [4]]


@pytest.mark.parametrize(
    ("text", "index"),
    [("1:3,::-2", np.s_[1:3, ::-2]), ("-1", np.s_[-1,]), (":, 2", np.s_[:, 2])],
)
def test_slices_are_written_as_in_numpy(head, tmp_path, text, index):
    x = np.arange(40).reshape(2, 4, 5)
    path = write_h5(tmp_path / "a.h5", x=x, y=x)
    found = head("--slices", f"x={text}", "--slices", "y=0,0", path)
    assert found == {"x": x[:, *index].tolist(), "y": [0, 20]}


@pytest.mark.parametrize(
    ("name", "parts"),
    [
        ("ids", "values=tokens,offsets=offsets"),
        ("ids", "starts=starts,values=tokens"),
        ("tokens", "ends=ends"),
        ("ids", "values=tokens,lengths=lengths"),
        ("ids", "padded=padded,lengths=lengths"),
    ],
)
def test_each_form_of_a_ragged_field_can_be_declared(head, tmp_path, name, parts):
    bounds = {"offsets": [0, 1, 3], "starts": [0, 1], "ends": [1, 3], "lengths": [1, 2]}
    path = write_h5(tmp_path / "a.h5", tokens=[5, 6, 7], padded=[[5, 0], [6, 7]], **bounds)
    assert head("--ragged", f"{name}:{parts}", "-f", name, path) == {name: [[5], [6, 7]]}


def test_episodes_are_listed_cut_and_labelled(head, tmp_path):
    with h5py.File(path := tmp_path / "a.h5", "w") as file:
        file.update({"a/x": [1, 2, 9], "a/y": [[3, 4]], "b/x": [5], "b/y": [[6]]})
        file["a"].attrs["task"], file["b"].attrs["task"] = "push", "lift"
        file["a/x"].attrs["scale_factor"] = 0.5
    flags = "--group b --group a --lengths shortest --row-axis y=-1 --mask-and-scale"
    assert head(*flags.split(), "--episode-field=e", "--attribute-fields=task", path) == {
        "x": [5, 0.5, 1],
        "y": [[6], [3], [4]],
        "task": ["lift", "push", "push"],
        "e": ["b", "a", "a"],
    }
    flags = "--group a --row-axis none --no-mask-and-scale"
    assert head(*flags.split(), path) == {"x": [[1, 2, 9]], "y": [[[3, 4]]]}


@pytest.mark.parametrize("edges", ["ends=ends", "done=lost,late"])
def test_flat_episodes_are_declared(head, tmp_path, edges):
    flags = {"lost": [[1, 0, 0, 0]], "late": [[0, 0, 1, 0]]}
    path = write_h5(tmp_path / "a.h5", x=np.zeros((2, 4)), ends=[1, 3, 4], **flags)
    found = head("--episodes", edges, "--row-axis", "-1", "--episode-field", "e", "-f", "x", path)
    assert found["e"] == [0, 1, 1, 2]


@pytest.mark.parametrize(
    "flags",
    [
        "--lengths longest",
        *(f"--episodes {word}" for word in ["ends", "ends=", "edges=e"]),
        *(f"--row-axis {word}" for word in ["last", "x=", "1.5", "1 --row-axis 2"]),
        "--mask-and-scale --no-mask-and-scale",
        "--duplicate-genes last",
        "--join-obs left",
        "--unseen skip",
        "--genes inner --gene-names A",
        *(f"--slices {word}" for word in ["x", "=1", "x=", "x=1:2:3:4", "x=a", "x=1.5", "x=1,"]),
        f"--slices x={2**63}",
        "--slices x=1 --slices x=2",
        *(f"--ragged {word}" for word in ["x", "x:", ":ends=e", "x:ends=", "x:values=v"]),
        *(f"--ragged x:{parts}" for parts in ["ends=e,ends=f", "ends=e,starts=s", "sizes=s"]),
        "--ragged x:padded=p,ends=e",
    ],
)
def test_a_malformed_flag_is_bad_usage_before_any_file_is_opened(command, flags):
    message = command("head", *flags.split(), "nothing.h5", status=2)
    assert "expected" in message
    assert flags.split()[0] in message
