"""Bad stores get an error with the store, the array, the chunk and the cause."""

import json
import os
import shutil
import struct
import zipfile

import numcodecs
import numpy as np
import pytest
import zarr
from support import assert_same, run_python
from zarr.codecs import BloscCodec, Crc32cCodec, GzipCodec, ZstdCodec
from zarr_support import edit, quietly, write_store, zipped

import batchmill as bm

X = np.arange(1, 61, dtype="i4").reshape(20, 3)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "s.zarr"


def grid(*sizes):
    return {"name": "regular", "configuration": {"chunk_shape": sizes}}


def flip(file, at):
    data = bytearray(file.read_bytes())
    data[at] ^= 0x55
    file.write_bytes(data)


@pytest.mark.parametrize("codec", [None, ZstdCodec(), GzipCodec(), BloscCodec(), Crc32cCodec()])
@pytest.mark.parametrize("kept", [0, 20])
def test_a_chunk_that_is_cut_short_is_named_and_costs_only_its_rows(path, codec, kept):
    write_store(path, x=X, options={"compressors": codec})
    os.truncate(path / "x/c/2/0", kept)
    ds = bm.open(path)
    with pytest.raises(bm.FormatError, match=r"s\.zarr: x: the chunk c/2/0"):
        ds[:]
    assert_same(ds[12:]["x"], X[12:])
    (problem,) = bm.check(path).problems
    assert (problem.field, problem.row, problem.last_row) == ("x", 8, 11)


@pytest.mark.parametrize("codec", [ZstdCodec(checksum=True), Crc32cCodec()])
def test_the_head_of_a_chunk_is_not_served_unless_its_checksum_holds(path, codec):
    values = np.random.default_rng(0).integers(0, 256, 1 << 20, "u1")
    write_store(path, x=values, options={"compressors": codec, "chunks": values.shape})
    # The frame has the last word on whether there is a checksum.
    document = path / "x/zarr.json"
    document.write_text(document.read_text().replace('"checksum": true', '"checksum": false'))
    assert_same(bm.open(path)[:10]["x"], values[:10])
    flip(path / "x/c/0", 900_000)
    with pytest.raises(bm.FormatError, match="checksum"):
        bm.open(path)[:10]


def test_a_head_that_packs_worse_than_the_rest_of_its_chunk_is_read_all_the_same(path):
    values = np.zeros(1 << 22, "u1")
    values[:300_000] = np.random.default_rng(0).integers(0, 256, 300_000)
    write_store(path, x=values, options={"chunks": values.shape})
    for end in (1, 131_072, 200_000, 1 << 21):
        assert_same(bm.open(path)[end - 1 : end]["x"], values[end - 1 : end])


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda shard: flip(shard, -10), "crc32c"),
        (lambda shard: os.truncate(shard, 30), "cut short"),
        (lambda shard: os.truncate(shard, shard.stat().st_size - 1), "cut short"),
    ],
)
def test_a_damaged_shard_index_is_named(path, damage, cause):
    write_store(path, x=X, options={"shards": (8, 3)})
    damage(path / "x/c/1/0")
    with pytest.raises(bm.FormatError, match=rf"x: the chunk c/1/0: its shard.*{cause}"):
        bm.open(path)[:]
    assert not bm.check(path).ok


def test_an_index_that_points_out_of_its_shard_is_refused(path):
    shard = write_store(path, x=X, options={"shards": (4, 3)}) / "x/c/0/0"
    index = numcodecs.CRC32C().encode(struct.pack("<QQ", 0, 1 << 62))
    shard.write_bytes(shard.read_bytes()[:-20] + bytes(index))
    with pytest.raises(bm.FormatError, match="entry 0 has 4611686018427387904 bytes"):
        bm.open(path)[:]


def test_a_shard_that_is_rewritten_after_its_index_was_read_is_an_error(path):
    shard = write_store(path, x=X, options={"shards": (8, 3)}) / "x/c/0/0"
    ds = bm.open(path)
    ds[:]
    shard.write_bytes(b"more" + shard.read_bytes())
    with pytest.raises(bm.FormatError, match="changed or replaced"):
        ds[:]


@pytest.mark.parametrize(
    ("chunk", "cause"),
    [
        (struct.pack("<I", 2**32 - 1), "expected 4 values, but it claims 4294967295"),
        (struct.pack("<5I", 4, 0, 2**31, 0, 0), "value 1 claims 2147483648 bytes"),
        (b"", "ends before its last value"),
    ],
)
def test_strings_that_claim_more_than_their_chunk_holds_are_refused(path, chunk, cause):
    write_store(path, x=np.array(list("abcdef"), "T"), options={"compressors": None})
    (path / "x/c/1").write_bytes(chunk)
    with pytest.raises(bm.FormatError, match=f"x: the chunk c/1 of rows 4 to 5: .*{cause}"):
        bm.open(path)[:]


def test_a_character_that_is_not_unicode_is_refused(path):
    write_store(path, 2, x=np.array(["ab", "c"]), options={"compressors": None})
    (path / "x/0").write_bytes(struct.pack("<8I", 0xD800, *[0] * 7))
    with pytest.raises(bm.FormatError, match="x: a string is not valid Unicode"):
        bm.open(path)[:]


def test_a_missing_chunk_is_its_fill_value_and_check_counts_it(path):
    words = np.array(list("abcdefghijklmnopqrst"), "T")
    write_store(path, x=X, words=words)
    edit(path / "x/zarr.json", fill_value=-7)
    edit(path / "words/zarr.json", fill_value="none")
    for key in ("x/c/1/0", "x/c/3/0", "words/c/1"):
        (path / key).unlink()
    batch = bm.open(path)[3:5]
    assert (batch["x"].tolist(), batch["words"]) == ([[10, 11, 12], [-7] * 3], ["d", "none"])
    report = bm.check(path)
    notes = [(note.field, note.message.split(",")[0]) for note in report.notes]
    assert report.ok
    assert notes == [
        ("words", "1 of its 5 chunks are missing"),
        ("x", "2 of its 5 chunks are missing"),
    ]


def test_a_dangling_link_or_a_deleted_store_is_not_a_missing_chunk(path):
    ds = bm.open(write_store(path, x=X))
    (path / "x/c/0/0").unlink()
    (path / "x/c/0/0").symlink_to("gone")
    with pytest.raises(FileNotFoundError, match="x/c/0/0"):
        ds[:]
    shutil.rmtree(path)
    with pytest.raises(bm.FormatError, match="moved or deleted"):
        ds[:]


@pytest.mark.parametrize("consolidated", [False, True])
def test_an_array_that_was_half_copied_is_not_passed_over_in_silence(path, consolidated):
    write_store(path, consolidated=consolidated, x=X, y=X)
    shutil.rmtree(path / "y") if consolidated else (path / "y/zarr.json").unlink()
    with pytest.warns(UserWarning, match="left out y"):
        assert list(bm.open(path).schema) == ["x"]
    with pytest.raises(bm.FormatError, match=r"y: .* is missing"):
        bm.open(path, "y")
    assert [problem.field for problem in bm.check(path).problems] == ["y"]


@pytest.mark.parametrize(
    ("changes", "named"),
    [
        ({"codecs": ["bytes", {"name": "numcodecs.bz2"}]}, "codec 'numcodecs.bz2'"),
        ({"codecs": [{"name": "zfp"}]}, "codec 'zfp'"),
        ({"data_type": "bfloat16"}, "data type 'bfloat16'"),
        ({"chunk_grid": {"name": "rectilinear"}}, "chunk grid 'rectilinear'"),
        ({"chunk_key_encoding": {"name": "fanout"}}, "key encoding 'fanout'"),
        ({"storage_transformers": [{"name": "manifest"}]}, "storage transformer 'manifest'"),
        ({"warp": {"by": 2}}, "extension 'warp'"),
    ],
)
def test_what_is_unknown_is_refused_by_name_for_that_array_only(path, changes, named):
    write_store(path, x=X, y=X)
    edit(path / "y/zarr.json", **changes)
    edit(path / "x/zarr.json", hint={"must_understand": False})
    with pytest.raises(bm.FormatError, match=rf"s\.zarr: y: its {named} is not supported"):
        bm.open(path, "y")
    with pytest.warns(UserWarning, match=f"left out y .*{named}"):
        assert_same(bm.open(path)[:]["x"], X)


def shards(*inner):
    settings = {"chunk_shape": inner, "codecs": ["bytes"], "index_codecs": ["bytes"]}
    return [{"name": "sharding_indexed", "configuration": settings}]


def turned(order):
    return [{"name": "transpose", "configuration": {"order": order}}, "bytes"]


TEXT = {"data_type": "string", "codecs": ["vlen-utf8"], "fill_value": ""}
WIDE = {"name": "fixed_length_utf32", "configuration": {"length_bytes": 1 << 40}}


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"shape": [2**62, 2**62]}, "not a possible size"),
        ({"shape": [2**64, 3]}, "expected a size"),
        ({"shape": [-1, 3]}, "expected a size"),
        ({"shape": [1] * 33}, "up to 32 sizes"),
        ({"shape": [10**15, 3]}, "it claims .* rows, which is over the limit"),
        ({"shape": [10**15, 3], **TEXT}, "it claims 3,000,000,000,000,000 values"),
        ({"shape": [20, 10**12], **TEXT}, "over the limit"),
        ({"chunk_grid": grid(2**40, 3)}, "over the limit of 2.0 GiB"),
        ({"chunk_grid": grid(0, 3)}, "do not suit its shape"),
        ({"chunk_grid": grid(4)}, "do not suit its shape"),
        ({"chunk_grid": grid(2**40, 3), "codecs": shards(1, 1)}, "its shards hold"),
        ({"codecs": shards(3, 3)}, "do not divide"),
        ({"codecs": turned([0, 0])}, "each axis once"),
        ({"codecs": []}, "turns an array into bytes"),
        ({"codecs": ["vlen-utf8"]}, "does not suit its type"),
        ({"codecs": ["bytes"] + ["gzip"] * 99}, "at most 16 codecs"),
        ({"data_type": WIDE}, "an element of 1 byte to 16.0 MiB"),
        ({"fill_value": 2**31}, "a fill value that suits its type"),
        ({"fill_value": 0.5}, "a fill value that suits its type"),
        ({"zarr_format": 4}, "version 2 or 3"),
        ({"shape": None}, "lacks 'shape'"),
        ({"chunk_key_encoding": {"name": "v2", "configuration": {"separator": "/../"}}}, "between"),
    ],
)
def test_metadata_that_cannot_be_right_is_refused(path, changes, cause):
    edit(write_store(path, x=X) / "x/zarr.json", **changes)
    with pytest.raises(bm.FormatError, match=rf"s\.zarr: x.*{cause}"):
        next(iter(bm.Loader(bm.open(path, "x"), 2, shuffle=True)))
    assert not bm.check(path).ok


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[" * 1_000_000, "nested over 100 levels"),
        ('{"zarr_format": 3, "node_', "not valid JSON"),
        ("", "not valid JSON"),
        ("[" + "0," * 5_000_000, "over the limit of 4,194,304 commas"),
        ("[]", "expected a JSON object"),
    ],
    ids=range(5),
)
def test_a_document_that_is_not_json_is_named(path, text, cause):
    (write_store(path, x=X) / "x/zarr.json").write_text(text)
    with pytest.raises(bm.FormatError, match=rf"s\.zarr: x: zarr\.json: .*{cause}"):
        bm.open(path, "x")


def test_a_huge_document_or_chunk_file_is_refused_unread(path):
    write_store(path, x=X, y=X)
    os.truncate(path / "x/zarr.json", 1 << 36)
    os.truncate(path / "y/c/0/0", 1 << 36)
    with pytest.raises(bm.FormatError, match=r"64\.0 GiB are over the limit"):
        bm.open(path, "x")
    with pytest.raises(bm.FormatError, match="68719476736 bytes are not possible"):
        bm.open(path, "y")[:]


@pytest.mark.parametrize("key", ["../other.zarr/x", "a/../../other.zarr/x", "/tmp"])
@pytest.mark.parametrize("version", [2, 3])
def test_a_key_that_leads_out_of_the_store_is_refused(path, version, key):
    write_store(path.with_name("other.zarr"), version, x=X)
    document = write_store(path, version, True, x=X) / (".zmetadata", "zarr.json")[version - 2]
    old, new = ('"x/', f'"{key}/') if version == 2 else ('"x"', json.dumps(key))
    document.write_text(document.read_text().replace(old, new))
    with pytest.raises(bm.FormatError, match="leads out of the store"):
        bm.open(path)


def test_a_field_cannot_lead_out_of_the_store_and_a_link_cannot_loop(path):
    write_store(path.with_name("other.zarr"), x=X)
    write_store(path, x=X)
    for name in ("a", "b"):
        (path / name).symlink_to(".")
    assert list(bm.open(path).schema) == ["x"]
    with pytest.raises(KeyError):
        bm.open(path, "../other.zarr/x")


def test_groups_that_nest_without_end_are_refused(path):
    with quietly():
        zarr.open_group(path, mode="w").create_array("g/" * 70 + "x", data=X)
    with pytest.raises(bm.FormatError, match="nested over 64 levels"):
        bm.open(path)


@pytest.mark.parametrize("method", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
def test_a_zips_checksum_is_verified_even_for_a_part_of_a_chunk(path, method):
    values = np.random.default_rng(0).integers(0, 256, (4, 5000), "u1")
    write_store(path, x=values, options={"compressors": None})
    archive = zipped(path, path.with_suffix(".zip"), method=method)
    assert_same(bm.open(archive)[:1]["x"], values[:1])
    flip(archive, archive.read_bytes().index(values[3, :20].tobytes()))
    with pytest.raises(
        bm.FormatError, match=r"s\.zip: x/c/0/0: it fails the zip archive's checksum"
    ):
        bm.open(archive)[:1]


def test_a_zip_that_is_cut_short_or_packed_another_way_says_so(path):
    archive = zipped(write_store(path, x=X), path.with_suffix(".zip"), method=zipfile.ZIP_BZIP2)
    with pytest.raises(bm.FormatError, match="method 12"):
        bm.open(archive)
    os.truncate(archive, 700)
    with pytest.raises(bm.FormatError, match="cut short"):
        bm.open(archive)


@pytest.mark.parametrize("sharded", [False, True])
def test_thousands_of_files_need_few_descriptors(path, sharded):
    options = {"chunks": (1,), "shards": (1,) if sharded else None}
    write_store(path, x=np.array([5]), options=options)
    edit(path / "x/zarr.json", shape=[3000])
    for number in range(1, 3000):
        os.link(path / "x/c/0", path / f"x/c/{number}")
    code = """
        import os, resource, sys
        import batchmill as bm
        resource.setrlimit(resource.RLIMIT_NOFILE, (40, 40))
        ds = bm.open(sys.argv[1])
        print(sum(b["x"].sum() for b in bm.Loader(ds, 500, shuffle=True)), bm.check(sys.argv[1]).ok)
    """
    assert run_python(code, path).stdout == "15000 True\n"
