"""`check` decodes every stored byte of a file, and reports what fails."""

import json
import struct

import h5py
import numpy as np
import pytest
from check_support import places, small_h5ad, spoil
from support import run_measured, write_h5

from batchmill import check


def test_a_sound_file_passes_and_all_of_it_is_counted(tmp_path):
    path = write_h5(tmp_path / "a.h5", x=np.zeros((10, 3)), y=np.zeros(7, "i2"), scalar=1, none=[])
    report = check(path)
    assert (report.ok, bool(report), report.problems) == (True, True, [])
    (file,) = report.files
    assert (file.name, file.format, file.arrays, file.bytes_decoded) == (str(path), "HDF5", 4, 254)
    assert "differ in length" in report.notes[0].message
    assert "differ in length" in check(path, ["x", "y"]).problems[0].message
    assert check(small_h5ad(tmp_path / "b.h5ad")).notes == []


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


def test_problems_past_the_limit_are_counted(tmp_path):
    with h5py.File(path := small_h5ad(tmp_path / "a.h5ad"), "a") as file:
        file["obs/label/codes"][::2] = 9
    report = check(path, limit=4)
    assert ([one.row for one in report.problems], report.unlisted) == ([0, 2, 4, 6], 11)
    assert "15 problems" in str(report)
    for bad in ({"limit": 0}, {"threads": 0}, {"fields": []}):
        with pytest.raises(ValueError, match="at least"):
            check(path, **bad)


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
