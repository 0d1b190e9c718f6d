"""Megatron's pair, and flat files of tokens."""

import json
import pickle
import struct

import numpy as np
import pytest
from array_support import (
    MEGATRON_CODES,
    all_rows,
    assert_loads,
    documents,
    lists,
    served,
    write_megatron,
)
from support import assert_same, write_h5
from token_support import tokens_in

import batchmill as bm

TOKENS = np.arange(1000, dtype="u2") * 65


@pytest.fixture
def flat_file(tmp_path):
    TOKENS.tofile(tmp_path / "train.bin")
    return tmp_path / "train.bin"


@pytest.mark.parametrize("dtype", MEGATRON_CODES)
def test_an_index_gives_the_sequences_in_their_type(dtype, tmp_path):
    rows = documents(30, dtype)
    ds = bm.open(write_megatron(tmp_path / "text", rows))
    assert ds.schema["input_ids"].dtype == dtype
    assert all_rows(ds, "input_ids") == lists(rows)


def test_pairs_open_by_prefix_folder_pattern_and_url(tmp_path):
    first, second = documents(5), documents(7, seed=1)
    write_megatron(tmp_path / "part_2", first)
    write_megatron(tmp_path / "part_10", second)
    assert all_rows(bm.open(tmp_path / "part_2"), "input_ids") == lists(first)
    with served(tmp_path) as server:
        urls = [f"{server.url}/part_{number}.idx" for number in (2, 10)]
        for source in (tmp_path, tmp_path / "part_*", tmp_path / "*.idx", urls):
            assert all_rows(bm.open(source), "input_ids") == lists(first + second)


def test_half_a_pair_is_an_error(tmp_path):
    for name in "ab":
        write_megatron(tmp_path / name, documents(5))
    (tmp_path / "b.idx").rename(tmp_path / "c.idx")
    with pytest.raises(bm.FormatError, match=r"c\.idx.*c\.bin does not exist"):
        bm.open(tmp_path / "c.idx")
    (tmp_path / "c.idx").unlink()
    with pytest.raises(bm.FormatError, match=r"b\.bin.*open the \.idx"):
        bm.open(tmp_path)


@pytest.mark.parametrize(
    ("address", "new", "cause"),
    [
        (9, struct.pack("<Q", 2), "version 1 .* found 2"),
        (17, b"\6", "integer type .* found 6"),
        (18, struct.pack("<Q", 2**61), "claims 2305843009213693952 sequences"),
        (26, struct.pack("<Q", 2**64 - 1), "truncated"),
        (34, struct.pack("<i", -1), "sequence 0 has -1 tokens"),
        (34 + 12 + 8, struct.pack("<q", 12), "sequence 1 .* at byte 12"),
        (34 + 12 + 16, struct.pack("<q", 2**62), r"a\.bin: the file is truncated"),
    ],
)
def test_a_damaged_index_is_refused(address, new, cause, tmp_path):
    path = write_megatron(tmp_path / "a", [np.ones(4, "i4")] * 3)
    data = path.read_bytes()
    path.write_bytes(data[:address] + new + data[address + len(new) :])
    with pytest.raises(bm.FormatError, match=cause):
        bm.open(path)[:]
    assert not bm.check(path).ok


def test_tokens_that_do_not_fit_their_index_are_noticed(tmp_path):
    path = write_megatron(tmp_path / "a", [np.ones(4, "i4")] * 3)
    with pytest.raises(ValueError, match=r"a\.idx says that its tokens are int32, and not uint16"):
        bm.open(tmp_path / "a.bin", dtype="uint16", sequence_length=2)
    assert len(bm.open(tmp_path / "a.bin", dtype="int32", sequence_length=2)) == 6
    (tmp_path / "a.bin").write_bytes(bytes(52))
    with pytest.warns(UserWarning, match="last 4 bytes are in no sequence"):
        bm.open(path)
    (tmp_path / "a.bin").write_bytes(bytes(47))
    with pytest.raises(bm.FormatError, match="lists 12 tokens of int32, but it has 47 bytes"):
        bm.open(path)


def test_rows_of_one_length_leave_out_the_rest_and_say_so(flat_file, caplog):
    ds = bm.open(flat_file, dtype=np.uint16, header_bytes=6, sequence_length=64)
    assert_same(ds[:]["input_ids"], TOKENS[3:963].reshape(15, 64))
    assert "last 37 tokens" in caplog.text
    assert_same(pickle.loads(pickle.dumps(ds))[14]["input_ids"], TOKENS[899:963])


@pytest.mark.parametrize(
    "rows", [[[5, 0], [0], [7, 8, 0]], [[0], [5, 6]], [[5] * (4 << 20) + [0], [6, 0]]], ids=len
)
def test_documents_end_with_their_separator(rows, tmp_path):
    np.concatenate(rows).astype("u1").tofile(tmp_path / "a.bin")
    assert all_rows(bm.open(tmp_path / "a.bin", dtype="uint8", separator=0), "input_ids") == rows


def test_a_separator_that_never_occurs_warns(flat_file):
    with pytest.warns(UserWarning, match="separator=1 never occurs"):
        assert len(bm.open(flat_file, dtype="uint16", separator=1)) == 1


def test_tokens_may_lie_in_a_numpy_file_or_start_like_another_format(tmp_path):
    np.save(tmp_path / "a.npy", TOKENS.astype(">u2"))
    ds = bm.open(tmp_path / "a.npy", sequence_length=10)
    assert_same(ds[:]["input_ids"], TOKENS.reshape(100, 10))
    with pytest.raises(ValueError, match="holds uint16"):
        bm.open(tmp_path / "a.npy", dtype="uint32", sequence_length=10)
    (tmp_path / "a.bin").write_bytes(b"\x1f\x8b\x08\x00")
    ds = bm.open(tmp_path / "a.bin", dtype="uint16", sequence_length=2)
    assert ds[0]["input_ids"].tolist() == [0x8B1F, 8]
    (tmp_path / "b.bin").write_bytes(b"PAR1")
    assert len(bm.open(tmp_path / "*.bin", dtype="uint16", sequence_length=2)) == 2


def test_the_header_of_llm_c_never_passes_for_tokens(tmp_path):
    data = struct.pack("<3i", 20240520, 1, 1000).ljust(1024, b"\0") + bytes(TOKENS)
    with pytest.raises(ValueError, match='pass header_bytes=1024 and dtype="uint16"'):
        bm.open(data, dtype="uint16", sequence_length=10)
    options = {"dtype": "uint16", "header_bytes": 1024, "sequence_length": 10}
    assert_same(bm.open(data, **options)[:]["input_ids"], TOKENS.reshape(100, 10))
    with pytest.raises(bm.FormatError, match="lists 1,000 tokens, but it has 990"):
        bm.open(data[:-20], **options)


@pytest.mark.parametrize(
    ("options", "error", "cause"),
    [
        ({}, bm.FormatError, "pass dtype=.*sequence_length=.*separator=.*header_bytes="),
        ({"sequence_length": 4}, ValueError, "pass dtype="),
        ({"dtype": "uint16"}, ValueError, "either sequence_length=.*or separator="),
        ({"dtype": "u2", "sequence_length": 4, "separator": 0}, ValueError, "either"),
        ({"dtype": "float32", "sequence_length": 4}, ValueError, "integer"),
        ({"dtype": "u2", "sequence_length": 0}, ValueError, "at least 1"),
        ({"dtype": "u2", "sequence_length": 2**62}, ValueError, "sequence_length of 1 to"),
        ({"dtype": "u2", "separator": 65536}, ValueError, "uint16 cannot hold separator=65536"),
        ({"dtype": "u2", "separator": 0, "header_bytes": 2001}, ValueError, "0 to 2000"),
        ({"dtype": "u2", "separator": 0, "header_bytes": 1}, bm.FormatError, "no whole number"),
        ({"dtype": "u2", "separator": 0, "fields": "text"}, KeyError, "input_ids"),
        ({"dtype": "u2", "separator": 0, "group": "a"}, ValueError, "group= is for"),
    ],
)
def test_the_error_says_what_to_pass(options, error, cause, flat_file):
    with pytest.raises(error, match=cause):
        bm.open(flat_file, **options)


def test_the_options_are_for_no_other_format(tmp_path):
    for path in (write_h5(tmp_path / "a.h5", x=TOKENS), write_megatron(tmp_path / "a", [TOKENS])):
        with pytest.raises(ValueError, match="dtype= is for flat files of tokens"):
            bm.open(path, dtype="uint16", sequence_length=4)


def test_a_folder_gives_its_bin_files(flat_file):
    (flat_file.parent / "meta.pkl").write_bytes(pickle.dumps({}))
    TOKENS[:20].tofile(flat_file.parent / "val.bin")
    assert len(bm.open(flat_file.parent, dtype="uint16", sequence_length=10)) == 102


def test_they_load_like_any_dataset(flat_file, tmp_path):
    rows = documents(200)
    path = write_megatron(tmp_path / "a", rows)
    assert_loads(path, "input_ids", rows, tmp_path / "cache")
    packed = bm.Loader(bm.open(path), batching=bm.Pack(128), shuffle=True)
    assert tokens_in(packed) == sorted(np.concatenate(rows).tolist())
    # One cache serves them all, so each cut of the file must have an entry of its own.
    for skipped, length in ((0, 10), (0, 8), (2, 10), (4, 10)):
        count = (1000 - skipped) // length
        expected = TOKENS[skipped:][: count * length].reshape(count, length)
        options = {"dtype": "uint16", "header_bytes": 2 * skipped, "sequence_length": length}
        assert_loads(flat_file, "input_ids", expected, tmp_path / "cache", **options)


def test_the_command_takes_the_options(flat_file, command):
    flags = ["--dtype", "uint16", "--header-bytes", "130", "--json"]
    for cut, rows in ((["--sequence-length", "100"], 9), (["--separator", "6500"], 2)):
        assert json.loads(command("inspect", flat_file, *flags, *cut))["rows"] == rows
