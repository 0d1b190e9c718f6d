import gzip
import json
import struct

import h5py
import numpy as np
import pytest
from archive_files import idx_bytes
from support import run_measured, write_h5

import batchmill as bm
from batchmill import check


def spoil(path, name, *origins):
    """Overwrites the middle of the chunks that start at `origins`."""
    with h5py.File(path) as file:
        chunks = [file[name].id.get_chunk_info_by_coord(origin) for origin in origins]
    with open(path, "r+b") as raw:
        for chunk in chunks:
            raw.seek(chunk.byte_offset + chunk.size // 2)
            raw.write(b"\xa5\x5a\xa5")


def places(report):
    return [(one.field, one.row, one.last_row) for one in report.problems]


def add_sparse(file, name, rows, width, form="csr"):
    """Four values in each row of a CSR matrix, or in each column of a CSC one."""
    group = file.create_group(name)
    group.attrs.update({"encoding-type": f"{form}_matrix", "shape": (rows, width)})
    count = rows if form == "csr" else width
    packed = {"chunks": (6,), "compression": "gzip"}
    group.create_dataset("data", data=np.arange(4 * count, dtype="f4"), **packed)
    group.create_dataset("indices", data=np.tile(np.arange(4, dtype="i4"), count), **packed)
    group.create_dataset("indptr", data=np.arange(count + 1) * 4, **packed)


def add_labels(file, name, rows):
    group = file.create_group(name)
    group.attrs["encoding-type"] = "categorical"
    group["codes"] = (np.arange(rows) % 3 - 1).astype("i1")
    group["categories"] = ["a", "b"]


def cells(path, genes="abcdefgh", rows=30):
    with h5py.File(path, "w") as file:
        file.attrs["encoding-type"] = "anndata"
        for frame, names in [("obs", map(str, range(rows))), ("var", genes)]:
            file[f"{frame}/_index"] = list(names)
            file[frame].attrs["_index"] = "_index"
        add_sparse(file, "X", rows, len(genes))
        add_sparse(file, "layers/by_gene", rows, len(genes), "csc")
        add_sparse(file, "obsp/near", rows, rows)
        add_labels(file, "obs/label", rows)
        add_labels(file, "var/kind", len(genes))
    return path


def test_a_sound_file_passes_and_all_of_it_is_counted(tmp_path):
    path = write_h5(tmp_path / "a.h5", x=np.zeros((10, 3)), y=np.zeros(7, "i2"), scalar=1, none=[])
    report = check(path)
    assert (report.ok, bool(report), report.problems) == (True, True, [])
    (file,) = report.files
    assert (file.name, file.format, file.arrays, file.bytes_decoded) == (str(path), "HDF5", 4, 254)
    assert "differ in length" in report.notes[0].message
    assert "differ in length" in check(path, ["x", "y"]).problems[0].message
    assert check(cells(tmp_path / "b.h5ad")).notes == []


@pytest.mark.parametrize(
    "storage",
    [{"compression": "gzip"}, {"fletcher32": True}, {"scaleoffset": 0, "compression": "gzip"}],
)
def test_every_damaged_chunk_is_found_in_every_dataset(tmp_path, storage):
    values = np.random.default_rng(0).integers(0, 99, (95, 40))
    with h5py.File(path := tmp_path / "a.h5", "w") as file:
        file.create_dataset("x", data=values, chunks=(10, 20), **storage)
        file.create_dataset("g/short", data=values[0], chunks=(16,), **storage)
    assert check(path).ok
    spoil(path, "x", (0, 0), (40, 20), (90, 0))
    spoil(path, "g/short", (16,))
    report = check(path, threads=3)
    assert places(report) == [("g/short", 16, 31), ("x", 0, 9), ("x", 40, 49), ("x", 90, 94)]
    assert not report
    assert {one.file for one in report.problems} == {str(path)}
    assert report == check(path, threads=1)
    assert places(check(path, "g")) == places(check(path, group="g")) == [("g/short", 16, 31)]


def test_types_that_are_not_fields_are_decoded_too(tmp_path):
    packed = {"chunks": (50,), "compression": "gzip"}
    with h5py.File(path := tmp_path / "a.h5", "w") as file:
        file.create_dataset("wide", data=np.arange(200, dtype=np.longdouble), **packed)
        file.create_dataset("links", data=[file.ref] * 200, dtype=h5py.ref_dtype, **packed)
        file.create_dataset("records", data=np.ones(200, "i4,S3,(2,)f4"), **packed)
    assert check(path).ok
    for name in ("links", "records", "wide"):
        spoil(path, name, (50,))
    assert places(check(path)) == [(name, 50, 99) for name in ("links", "records", "wide")]


def test_a_damaged_heap_is_found_with_its_rows(tmp_path):
    path = write_h5(tmp_path / "a.h5", text=[f"row {i:04}" + "x" * 500 for i in range(600)])
    raw = bytearray(path.read_bytes())
    at = raw.rindex(b"GCOL", 0, raw.index(b"row 0300"))
    (size,) = struct.unpack_from("<Q", raw, at + 8)
    lost = [i for i in range(600) if b"row %04d" % i in raw[at : at + size]]
    raw[at : at + 4] = b"XXXX"
    path.write_bytes(raw)
    spans = places(check(path))
    assert [row for _, first, last in spans for row in range(first, last + 1)] == lost


@pytest.mark.measures_memory
def test_a_band_larger_than_a_piece_is_read_in_bounded_memory(tmp_path):
    with h5py.File(path := tmp_path / "a.h5", "w") as file:
        shape, chunk = (512, 1 << 19), (512, 1024)
        x = file.create_dataset("x", shape, "u1", chunks=chunk, compression="gzip")
        x[:, :1024] = 1
        _, stored = x.id.read_direct_chunk((0, 0))
        for column in range(1024, shape[1], 1024):
            x.id.write_direct_chunk((0, column), stored)
    spoil(path, "x", (0, 300 * 1024))
    code = """
        import sys
        from batchmill import check
        before = peak_kib()
        report = check(sys.argv[1], threads=2)
        print(peak_kib() - before, len(report.problems), report.files[0].bytes_decoded)
    """
    kib, problems, decoded = map(int, run_measured(code, path).stdout.split())
    assert (problems, decoded) == (1, 511 * 512 * 1024)
    assert kib < 64 * 1024


def test_chunks_that_were_never_written_are_noted(tmp_path):
    with h5py.File(path := tmp_path / "a.h5", "w") as file:
        file.create_dataset("part", (100,), "f4", chunks=(10,))[:25] = 1
        file.create_dataset("none", (100,), "f4")
    report = check(path)
    assert report.ok
    assert [note.field for note in report.notes] == ["none", "part"]
    assert "7 of its 10 chunks were never written" in report.notes[1].message
    with h5py.File(path, "w") as file:
        file.create_dataset("endless", (2**50,), "f4", chunks=(10,))
    assert "far more than a file" in check(path).problems[0].message


def test_each_bad_index_and_code_is_found_in_any_matrix_or_column(tmp_path):
    with h5py.File(path := cells(tmp_path / "a.h5ad"), "a") as file:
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
    with h5py.File(path := cells(tmp_path / "a.h5ad", rows=6), "a") as file:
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
    spoil(path := cells(tmp_path / "a.h5ad"), "X/data", (18,))
    spoil(path, "obsp/near/indptr", (6,))
    assert places(check(path)) == [("X", 4, 5), ("obsp/near", 6, 11)]


def test_each_bad_offset_is_found(tmp_path):
    with h5py.File(path := cells(tmp_path / "a.h5ad"), "a") as file:
        file["X/indptr"][[5, 17, 30]] = [3, 1, 121]
        file["obsp/near"].attrs["shape"] = (31, 30)
    report = check(path)
    assert places(report) == [("X", 4, 4), ("X", 16, 16), ("X", 29, 29), ("obsp/near", None, None)]
    assert "decreases from 16 to 3" in report.problems[0].message


def test_fields_that_do_not_fit_the_cells_or_genes_are_each_named(tmp_path):
    with h5py.File(path := cells(tmp_path / "a.h5ad"), "a") as file:
        file["obs/short"] = np.zeros(29)
        file["obsm/long"] = np.zeros((31, 2))
        file["layers/narrow"] = np.zeros((30, 7))
    assert [one.field for one in check(path).problems] == [
        "layers/narrow",
        "obs/short",
        "obsm/long",
    ]


def test_problems_past_the_limit_are_counted(tmp_path):
    with h5py.File(path := cells(tmp_path / "a.h5ad"), "a") as file:
        file["obs/label/codes"][::2] = 9
    report = check(path, limit=4)
    assert ([one.row for one in report.problems], report.unlisted) == ([0, 2, 4, 6], 11)
    assert "15 problems" in str(report)
    for bad in ({"limit": 0}, {"threads": 0}, {"fields": []}):
        with pytest.raises(ValueError, match="at least"):
            check(path, **bad)


def test_a_sparse_row_across_two_pieces_counts_once(tmp_path):
    with h5py.File(path := tmp_path / "a.h5", "w") as file:
        group = file.create_group("m")
        group.attrs["shape"] = (2, 5)
        group["data"] = np.zeros(600_000, "u1")
        group["indices"] = np.zeros(600_000, "i4")
        group["indptr"] = [0, 3, 600_000]
        group["indices"][[3, 599_999]] = [7, 8]
    assert places(check(path)) == [("m", 1, 1)]


def test_files_are_compared_with_the_kind_that_most_are_of(tmp_path):
    x, y = np.zeros((4, 3), "f4"), np.zeros(4)
    write_h5(tmp_path / "0.h5", x=x[:, :2], y=y)
    write_h5(tmp_path / "1.h5", x=x, y=y)
    write_h5(tmp_path / "2.h5", x=x, y=y)
    write_h5(tmp_path / "3.h5", x=x, z=y)
    write_h5(tmp_path / "4.h5", x=x.astype("f8"), y=y)
    report = check(tmp_path)
    found = [(one.file[-4:], one.field) for one in report.problems]
    assert found == [("0.h5", "x"), ("3.h5", "y"), ("3.h5", "z")]
    assert [(one.file[-4:], one.field) for one in report.notes] == [("4.h5", "x")]
    assert check(tmp_path / "[1-4].h5", "x").ok


def test_genes_are_compared_under_the_join_that_is_asked_for(tmp_path):
    first, near, far = (cells(tmp_path / f"{g}.h5ad", g) for g in ("abcdef", "abcdxy", "aUVWXY"))
    (problem,) = check([first, near]).problems
    assert (problem.file, problem.field) == (str(near), "X")
    assert "4 of its 6 genes are among the 6" in problem.message
    report = check([first, near, far], genes="inner")
    assert [one.file for one in report.notes] == [str(near)]
    assert [one.file for one in report.problems] == [str(far)]
    assert "only 1 of its 6 genes" in report.problems[0].message


def test_a_file_that_does_not_open_does_not_hide_the_others(tmp_path):
    good = write_h5(tmp_path / "1.h5", x=np.zeros(900)).read_bytes()
    (tmp_path / "2.h5").write_bytes(good[:-100])
    (tmp_path / "3.h5").write_bytes(bytes(len(good)))
    (tmp_path / "README.md").write_text("about")
    with h5py.File(tmp_path / "4.h5", "w") as file:
        file.update(x=np.zeros(3), gone=h5py.ExternalLink("none.h5", "/x"))
    report = check([tmp_path / "missing.h5", tmp_path, good, b"junk"])
    names = sorted(one.file.rpartition("/")[2] for one in report.problems)
    assert names == ["2.h5", "3.h5", "4.h5", "<memory>", "missing.h5"]
    assert [one.file for one in report.notes] == [str(tmp_path / "README.md")]


def test_a_gzipped_file_is_unpacked_and_checked(tmp_path):
    spoil(path := cells(tmp_path / "a.h5ad"), "X/data", (18,))
    (packed := tmp_path / "a.h5ad.gz").write_bytes(gzip.compress(path.read_bytes()))
    assert places(check(packed)) == [("X", 4, 5)]


def test_both_splits_of_an_archive_are_decoded(tmp_path):
    for split, rows in [("train", 5), ("t10k", 3)]:
        images = idx_bytes(np.arange(4 * rows, dtype="u1").reshape(rows, 2, 2))
        labels = idx_bytes(np.zeros(rows, "u1"))
        (tmp_path / f"{split}-images-idx3-ubyte.gz").write_bytes(gzip.compress(images))
        (last := tmp_path / f"{split}-labels-idx1-ubyte.gz").write_bytes(gzip.compress(labels))
    report = check(tmp_path)
    assert (report.ok, report.files[0].arrays) == (True, 4)
    raw = last.read_bytes()
    last.write_bytes(raw[:-8] + bytes(4) + raw[-4:])
    (problem,) = check(tmp_path).problems
    assert "t10k-labels" in problem.message


def test_the_command_prints_escaped_names_and_exits_by_the_result(run_command, tmp_path):
    name = "x\x1b[2J\nproblem: forged"
    with h5py.File(path := tmp_path / "a.h5", "w") as file:
        file.create_dataset(name, data=np.arange(99), chunks=(33,), compression="gzip")
    done = run_command("check", path, "--progress")
    assert (done.returncode, done.stdout.startswith("No problems in 1 file")) == (0, True)
    assert "check [####" in done.stderr
    spoil(path, name, (33,))
    done = run_command("check", path)
    assert (done.returncode, done.stderr, done.stdout.count("\n")) == (1, "", 2)
    assert "\x1b" not in done.stdout
    assert "rows 33 to 65" in done.stdout
    assert done.stdout == f"{check(path)}\n"
    done = run_command("check", path, "--json")
    printed = json.loads(done.stdout)
    assert (done.returncode, printed["ok"], "\x1b" in done.stdout) == (1, False, False)
    assert [(one["field"], one["row"]) for one in printed["problems"]] == [(name, 33)]


def test_what_stops_a_read_is_never_passed(tmp_path):
    """Seeded flips of stored bytes: if the loader refuses the file, so does the check."""
    with h5py.File(path := cells(tmp_path / "a.h5ad")) as file:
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
    with h5py.File(path := cells(tmp_path / "a.h5ad"), "a") as file:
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
