"""`check` finds indices, offsets, codes and shapes that do not fit a single-cell file."""

import h5py
import numpy as np
from check_support import places, small_h5ad, spoil
from support import write_h5

import batchmill as bm
from batchmill import check


def test_each_bad_index_and_code_is_found_in_any_matrix_or_column(tmp_path):
    with h5py.File(path := small_h5ad(tmp_path / "a.h5ad"), "a") as file:
        file["X/indices"][[9, 10, 81]] = [8, 99, -1]
        file["layers/by_gene/indices"][13] = 30
        file["obsp/near/indices"][119] = 30
        file["obs/label/codes"][[4, 5, 6, 20]] = [2, 2, 2, -2]
        file["var/kind/codes"][7] = 5
    report = check(path)
    assert places(report) == [
        ("X", 2, 2),
        ("X", 20, 20),
        ("layers/by_gene", None, None),
        ("obs/label", 4, 6),
        ("obs/label", 20, 20),
        ("obsp/near", 29, 29),
        ("var/kind", 7, 7),
    ]
    assert report.problems[0].message == "it holds the index 8, but there are only 8 columns"
    assert "index 30 in column 3, but there are only 30 rows" in report.problems[2].message
    assert places(check(path, "obs/label")) == places(report)[3:5]


def test_codes_are_checked_in_the_layouts_of_earlier_anndata(tmp_path):
    with h5py.File(path := small_h5ad(tmp_path / "a.h5ad", rows=6), "a") as file:
        file["obs/old"], file["obs/__categories/old"] = [0, 1, 0, -1, 0, 0], ["a"]
    assert places(check(path)) == [("obs/old", 1, 1)]
    obs = np.array([(b"a", 0, 7), (b"b", 2, 7)], [("index", "S1"), ("kind", "i1"), ("n", "i1")])
    arrays = {"obs": obs, "var": obs[["index"]], "uns/kind_categories": ["x", "y"]}
    assert places(check(write_h5(path, X=np.eye(2), **arrays))) == [("obs/kind", 1, 1)]


def test_a_10x_matrix_is_checked_by_cell(corpus, tmp_path):
    (path := tmp_path / "a.h5").write_bytes((corpus / "singlecell/10x_v3.h5").read_bytes())
    with h5py.File(path, "a") as file:
        matrix = file["matrix"]
        matrix["indices"][matrix["indptr"][7]] = matrix["shape"][0]
    assert places(check(path)) == places(check(path, "X")) == [("matrix", 7, 7)]


def test_damage_in_a_sparse_matrix_is_given_in_the_matrixs_rows(tmp_path):
    spoil(path := small_h5ad(tmp_path / "a.h5ad"), "X/data", (18,))
    spoil(path, "obsp/near/indptr", (6,))
    assert places(check(path)) == [("X", 4, 5), ("obsp/near", 6, 11)]


def test_each_bad_offset_is_found(tmp_path):
    with h5py.File(path := small_h5ad(tmp_path / "a.h5ad"), "a") as file:
        file["X/indptr"][[5, 17, 30]] = [3, 1, 121]
        file["obsp/near"].attrs["shape"] = (31, 30)
    report = check(path)
    assert places(report) == [("X", 4, 4), ("X", 16, 16), ("X", 29, 29), ("obsp/near", None, None)]
    assert "decreases from 16 to 3" in report.problems[0].message


def test_fields_that_do_not_fit_the_cells_or_genes_are_each_named(tmp_path):
    with h5py.File(path := small_h5ad(tmp_path / "a.h5ad"), "a") as file:
        file["obs/short"] = np.zeros(29)
        file["obsm/long"] = np.zeros((31, 2))
        file["layers/narrow"] = np.zeros((30, 7))
    assert [one.field for one in check(path).problems] == [
        "layers/narrow",
        "obs/short",
        "obsm/long",
    ]


def test_a_sparse_row_across_two_pieces_counts_once(tmp_path):
    with h5py.File(path := tmp_path / "a.h5", "w") as file:
        group = file.create_group("m")
        group.attrs["shape"] = (2, 5)
        group["data"] = np.zeros(600_000, "u1")
        group["indices"] = np.zeros(600_000, "i4")
        group["indptr"] = [0, 3, 600_000]
        group["indices"][[3, 599_999]] = [7, 8]
    assert places(check(path)) == [("m", 1, 1)]


def test_what_stops_a_read_is_never_passed(tmp_path):
    """Seeded flips of stored bytes: if the loader refuses the file, so does the check."""
    with h5py.File(path := small_h5ad(tmp_path / "a.h5ad")) as file:
        spans = [(file["obs/label/codes"].id.get_offset(), 30)]
        for name in ("data", "indices", "indptr"):
            chunks = map(file["X"][name].id.get_chunk_info, range(5))
            spans += [(chunk.byte_offset, chunk.size) for chunk in chunks]
    rng = np.random.default_rng(0)
    refused = 0
    for start, size in spans * 2:
        raw = bytearray(path.read_bytes())
        raw[start + rng.integers(size)] ^= 1 << rng.integers(8)
        try:
            bm.open(raw)[:]
        except bm.FormatError:
            refused += 1
            assert len(check(raw).problems) == 1
    assert refused > 20


def test_real_single_cell_files_pass(corpus):
    for path in (corpus / "singlecell").iterdir():
        assert check(path).problems == []


def test_damaged_gene_names_are_one_problem_however_many_matrices_need_them(tmp_path):
    with h5py.File(path := small_h5ad(tmp_path / "a.h5ad"), "a") as file:
        del file["var/_index"]
        names = np.array(list("abcdefgh"), "S1")
        file.create_dataset("var/_index", data=names, chunks=(4,), fletcher32=True)
        file["obs/short"] = np.zeros(29)
    spoil(path, "var/_index", (4,))
    assert places(check(path)) == [("obs/short", None, None), ("var/_index", 4, 7)]


def test_a_field_under_another_name_than_its_array_is_checked(tmp_path):
    path = tmp_path / "a.loom"
    with h5py.File(path, "w") as file:
        for name in ("matrix", "layers/other"):
            file.create_dataset(name, data=np.ones((4, 40)), chunks=(4, 10), compression="gzip")
        file["row_attrs/Gene"] = [b"a", b"b", b"c", b"d"]
        file["col_attrs/CellID"] = [b"%d" % cell for cell in range(40)]
    spoil(path, "matrix", (0, 10))
    assert [problem.field for problem in check(path, "X").problems] == ["matrix"]
    assert check(path, "layers/other").ok
