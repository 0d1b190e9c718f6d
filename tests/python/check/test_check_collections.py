"""`check` on folders, archives, and files that are to be read together."""

import gzip

import h5py
import numpy as np
from archive_files import idx_bytes
from check_support import places, small_h5ad, spoil
from support import write_h5

from batchmill import check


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
    first, near, far = (
        small_h5ad(tmp_path / f"{g}.h5ad", g) for g in ("abcdef", "abcdxy", "aUVWXY")
    )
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
    spoil(path := small_h5ad(tmp_path / "a.h5ad"), "X/data", (18,))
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
