"""10x Matrix Market folders give the matrix that was written."""

import gzip

import numpy as np
import pytest
from array_support import assert_loads, served, write_10x
from cell_support import cells, saved
from support import assert_same

import batchmill as bm

X = np.random.default_rng(0).poisson(0.7, (9, 6)).astype("i4")
GENES = [f"G{i}" for i in range(6)]
BANNER = "%%MatrixMarket matrix coordinate integer general\n"


def assert_is_x(source):
    ds = bm.open(source, ["X", "obs_names"])
    assert_same(ds[:]["X"], X)
    assert list(ds.schema["X"].columns) == GENES
    assert [name[-5:] for name in ds[:]["obs_names"]] == [f"AC{i}-1" for i in range(9)]


@pytest.fixture
def folder(tmp_path):
    return write_10x(tmp_path / "sample", X, packed=False)


@pytest.mark.parametrize("version", [2, 3])
@pytest.mark.parametrize("packed", [False, True])
def test_it_opens_by_folder_file_pattern_and_url(version, packed, tmp_path):
    folder = write_10x(tmp_path / "sample", X, version=version, packed=packed)
    with served(folder) as server:
        urls = [f"{server.url}/", f"{server.url}/matrix.mtx{'.gz' * packed}"]
        for source in (folder, *folder.glob("matrix*"), folder / "*", tmp_path / "sam*", *urls):
            assert_is_x(source)


def test_the_samples_of_a_folder_are_told_apart_by_prefix(tmp_path):
    write_10x(tmp_path, X, "GSM9_")
    write_10x(tmp_path, 2 * X[:4], "GSM10_", version=2, packed=False)
    assert_is_x(tmp_path / "GSM9_")
    assert_is_x(tmp_path / "GSM9")
    assert_same(bm.open(tmp_path)[:]["X"], np.concatenate([X, 2 * X[:4]]))
    with pytest.raises(FileNotFoundError, match="GSM1_: no such file"):
        bm.open(tmp_path / "GSM1_")


@pytest.mark.parametrize(
    "names",
    [
        ("GSM1_matrix_lung.mtx", "GSM1_barcodes_lung.tsv", "GSM1_features_lung.tsv"),
        ("cells_x_genes.mtx", "cells_x_genes.barcodes.txt", "cells_x_genes.genes.txt"),
        ("matrix.mtx", "barcodes.csv", "features.txt"),
    ],
)
def test_its_files_may_be_named_as_other_writers_do(names, folder):
    for old, new in zip(("matrix.mtx", "barcodes.tsv", "features.tsv"), names, strict=True):
        (folder / old).rename(folder / new)
    assert_is_x(folder)
    assert_is_x(folder / "*")


def test_a_sample_whose_matrix_is_not_read_gets_a_warning(tmp_path):
    geo = tmp_path / "geo"
    write_10x(geo, X, "GSM10_")
    write_10x(geo, X, "GSM1_")
    (geo / "GSM1_matrix.mtx.gz").unlink()
    with pytest.warns(UserWarning, match=r"GSM1_barcodes\.tsv\.gz: no matrix goes with"):
        assert_is_x(geo)
    write_10x(tmp_path / "runs/a", X)
    write_10x(tmp_path / "runs/b/outs", X)
    with pytest.warns(UserWarning, match=r"runs/b: no matrix\.mtx"):
        assert_is_x(tmp_path / "runs/*")


def test_a_server_may_deny_the_names_that_it_lacks(tmp_path):
    folder = write_10x(tmp_path, X, version=2)
    with served(folder, missing=403) as server:
        assert_is_x(f"{server.url}/matrix.mtx.gz")


def test_no_cell_comes_twice(folder):
    write_10x(folder, X)
    assert_is_x(folder)
    (folder / "UniqueAndMult-EM.mtx").write_bytes((folder / "matrix.mtx").read_bytes())
    with pytest.warns(UserWarning, match=r"UniqueAndMult-EM\.mtx: skipped"):
        assert_is_x(folder)


def test_it_takes_the_options_of_cells_and_joins_other_files(folder, tmp_path):
    genes = (folder / "features.tsv").read_bytes()
    (folder / "features.tsv").write_bytes(genes.replace(b"y C", "y\xa0C".encode(), 1))
    ds = bm.open(folder, modality="Antibody Capture", gene_column="id")
    assert list(ds.schema["X"].columns) == ["ID2", "ID5"]
    assert_same(ds[:]["X"], X[:, [2, 5]])
    other = saved(cells(np.float32([[1, 2]]), ["G4", "G1"]), tmp_path / "a.h5ad")
    joined = bm.open([other, folder], "X", genes="inner")
    order = [GENES.index(name) for name in joined.schema["X"].columns]
    assert (sorted(order), joined[1:]["X"].tolist()) == ([1, 4], X[:, order].tolist())
    with pytest.raises(KeyError, match="Gene Expression"):
        bm.open(folder, modality="RNA")


@pytest.mark.parametrize(("packed", "by_cell"), [(True, True), (False, True), (True, False)])
def test_a_large_matrix_is_parsed_in_pieces_if_it_comes_by_cell(packed, by_cell, tmp_path):
    x = np.random.default_rng(0).poisson(3, (300, 200)).astype("i4")
    x[[0, 100, 101, 299]] = 0
    ds = bm.open(write_10x(tmp_path, x, packed=packed, by_cell=by_cell))
    rows = [*range(299, -1, -1), 7, 7]
    assert_same(ds[rows]["X"], x[rows])
    last = bm.Loader(ds.take(range(280, 290)), 10, cache=False)
    assert_same(next(iter(last))["X"], x[280:290])
    assert (last.stats()["bytes_decoded"] < 4 * np.count_nonzero(x)) == by_cell


def test_it_loads_like_any_dataset(tmp_path):
    x = np.random.default_rng(0).poisson(1, (100, 20))
    assert_loads(write_10x(tmp_path / "sample", x), "X", x, tmp_path / "cache")


def as_table(separator, quote="", pad=""):
    def save(text):
        rows = (line.split("\t" if "\t" in line else " ") for line in text.splitlines())
        return "".join(
            separator.join(quote + cell + quote for cell in row) + pad + "\r\n" for row in rows
        ).encode()

    return save


SAVED = {
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "no last line end": lambda text: text.rstrip().encode(),
    "blank lines": lambda text: text.replace("\n", "\n \t\n\n").encode(),
    "byte order mark": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "utf-16 big endian": lambda text: ("\ufeff" + text).encode("utf-16-be"),
    "gzip under the plain name": lambda text: gzip.compress(text.encode()),
    "padded tabs": as_table("\t", pad="\t\t"),
    "quoted": as_table("\t", '"'),
    "commas": as_table(","),
    "semicolons": as_table(";", '"', ";"),
}


@pytest.mark.parametrize("save", SAVED.values(), ids=SAVED)
def test_it_reads_the_same_after_another_program_saved_it(save, folder):
    for path in folder.iterdir():
        path.write_bytes(save(path.read_text()))
    assert_is_x(folder)


@pytest.mark.parametrize(
    ("kind", "values", "expected"),
    [
        ("integer", ["1e+05", "+3", "2.0"], np.int32([100_000, 3, 2])),
        ("Real", ["0.1", "-1E-3", "nan"], np.float64([0.1, -0.001, np.nan])),
        ("pattern", ["", "", ""], np.int32([1, 1, 1])),
    ],
)
def test_numbers_may_be_spelled_as_any_writer_does(kind, values, expected, folder):
    entries = "".join(f"{gene + 1} 9 {value}\n" for gene, value in enumerate(values))
    (folder / "matrix.mtx").write_text(BANNER.replace("integer", kind) + "%\n6 9 3\n" + entries)
    assert_same(bm.open(folder)[8]["X"][:3], expected)


def test_cells_may_be_the_rows_and_repeated_entries_add_up(folder):
    (folder / "matrix.mtx").write_text(BANNER + "9 6 2\n9 1 3\n9 1 4\n")
    assert bm.open(folder)[8]["X"].tolist() == [7, 0, 0, 0, 0, 0]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (BANNER + "6 9 2\n1 1 1\n", "truncated: it lists 2 values, but has 1"),
        (BANNER + f"6 9 {2**50}\n1 1 1\n", "truncated"),
        (BANNER + "6 9 1\n1 1 1\n2 1 1\n", "line 4: expected only 1 values"),
        (BANNER + "6 9 1\r\n\r\n7 1 1\n", "line 4: expected a row from 1 to 6"),
        (BANNER + "6 9 1\n1 0 1\n", "a column from 1 to 9"),
        (BANNER + "6 9 1\n1 1 1.5\n", "plain digits"),
        (BANNER + "6 9 1\n1 1 1.000\n", "plain digits"),
        (BANNER + "6 9 1\n1 1 1,000\n", "no comma in a number"),
        (BANNER + "6 9 1\n1 1 3000000000\n", "an integer from"),
        (BANNER + "6 9 1\n1 1 NA\n", 'found "1 1 NA"'),
        (BANNER + "6 2000000000 1\n1 1 1\n", "9 lines, but matrix.mtx has 2,000,000,000 cells"),
        (BANNER + "%" * (2 << 20), "line 2 is over the limit"),
        (BANNER.replace("general", "symmetric"), "a general coordinate matrix"),
        (BANNER, "ends before its sizes"),
        ("6 9 0\n", "%%MatrixMarket"),
        ("", "empty"),
    ],
    ids=lambda text: text[-24:],
)
def test_a_bad_matrix_is_refused_with_its_line(text, cause, folder):
    (folder / "matrix.mtx").write_bytes(text.encode())
    with pytest.raises(bm.FormatError, match=cause) as caught:
        bm.open(folder)[0]
    assert "matrix.mtx" in str(caught.value)
    assert not bm.check(folder).ok


def test_a_gzip_file_that_is_cut_short_gives_no_cell(tmp_path):
    path = write_10x(tmp_path, np.ones((100, 50), "i4")) / "matrix.mtx.gz"
    path.write_bytes(path.read_bytes()[:-4])
    with pytest.raises(bm.FormatError, match=r"matrix\.mtx\.gz: the gzip data is cut short"):
        bm.open(tmp_path)[0]


def test_faults_in_the_lists_are_named(folder):
    genes = (folder / "features.tsv").read_text()
    (folder / "features.tsv").write_text(genes.replace("G1", "1-Mar"))
    with pytest.warns(UserWarning, match="gene names into dates, such as '1-Mar'"):
        bm.open(folder)
    (folder / "features.tsv").write_text("id\tname\ttype\n" + genes)
    with pytest.raises(bm.FormatError, match=r"features\.tsv: it has 7 lines.*no header.*'id'"):
        bm.open(folder)
    (folder / "features.tsv").unlink()
    with pytest.raises(FileNotFoundError, match=r"features are missing.*genes beside it, as \.tsv"):
        bm.open(folder)
