"""Random stores, written by zarr-python, read as zarr-python reads them."""

import zipfile

import numcodecs
import numpy as np
import pytest
import zarr
from support import pick
from zarr import codecs
from zarr.codecs import numcodecs as wrapped
from zarr.core.dtype import VariableLengthBytes
from zarr_support import assert_array_equals, assert_field_equals, quietly, zipped

import batchmill as bm

NUMBERS = ["?", "i1", "u1", "<i2", ">u2", "<i4", ">i4", "<u8", ">i8", "<f2", "<f4", ">f4", ">f8"]
OTHERS = ["<c8", ">c16", "S5", "<U3", ">U4", "V3", "<M8[ms]", ">m8[s]", "text", "bytes"]
RECORD = np.dtype([("a", "<i2"), ("b", "<f8"), ("c", "<U2")])
WORDS = ["", "a", "é", "日本", "😀z", "a b"]
SHUFFLES = [False, True, "exact", bm.BlockShuffle(3, 12)]


def random_values(rng, kind, shape):
    numbers = rng.integers(0, pick(rng, [2, 120]), shape)
    words = np.array(WORDS, object)[numbers % len(WORDS)]
    if kind == "text":
        return words
    if kind == "bytes":
        return np.frompyfunc(lambda word: word.encode() + b"\0\xff"[: len(word)], 1, 1)(words)
    dtype = np.dtype(kind)
    if dtype.names:
        values = np.empty(shape, dtype)
        values["a"], values["b"], values["c"] = numbers, numbers / 4, words
        return values
    if dtype.kind == "V":
        return rng.integers(0, 256, (*shape, 3), "u1").view(dtype)[..., 0]
    if dtype.kind == "c":
        return (numbers - 1j * numbers).astype(dtype)
    return (words if dtype.kind == "U" else numbers).astype(dtype)


def version_2_options(rng, values, dtype):
    compressors = [
        None,
        numcodecs.Zstd(checksum=bool(rng.integers(2))),
        numcodecs.GZip(),
        numcodecs.Zlib(),
        numcodecs.LZ4(),
        numcodecs.Blosc(
            pick(rng, ["lz4", "zstd", "zlib", "blosclz"]), shuffle=int(rng.integers(3))
        ),
    ]
    options = {
        "compressors": pick(rng, compressors),
        "order": pick(rng, "CF"),
        "chunk_key_encoding": {"name": "v2", "separator": pick(rng, "./")},
    }
    if values.dtype.kind in "iuf":
        filters = [
            numcodecs.Delta(dtype),
            numcodecs.Shuffle(values.itemsize),
            pick(rng, [numcodecs.CRC32C(), numcodecs.Fletcher32()]),
        ]
        options["filters"] = [one for one in filters if rng.random() < 0.3] or None
    return options


def version_3_options(rng, values, chunks):
    def transposes():
        count = pick(rng, [0, 0, 1, 2])
        return [
            codecs.TransposeCodec(order=rng.permutation(len(chunks)).tolist()) for _ in "ab"[:count]
        ]

    compressors = [
        codecs.ZstdCodec(checksum=bool(rng.integers(2))),
        codecs.GzipCodec(),
        codecs.BloscCodec(cname="lz4", shuffle=pick(rng, ["shuffle", "bitshuffle"])),
        codecs.Crc32cCodec(),
        wrapped.Zlib(),
        wrapped.LZ4(),
    ]
    options = {
        "compressors": [pick(rng, compressors) for _ in range(pick(rng, [0, 1, 1, 2]))],
        "filters": transposes(),
        "chunk_key_encoding": {"name": pick(rng, ["default", "v2"]), "separator": pick(rng, "./")},
    }
    if values.dtype.kind in "iufcUMm" and values.itemsize > 1:
        options["serializer"] = codecs.BytesCodec(endian=pick(rng, ["little", "big"]))
    if values.dtype.kind in "iu" and values.dtype.isnative and rng.random() < 0.3:
        options["filters"].append(wrapped.Delta(dtype=values.dtype.name))
        # zarr-python does not read back the big-endian differences that it wrote.
        options.pop("serializer", None)
    # zarr-python cannot write shards of raw bytes or records.
    if rng.random() < 0.5 and values.dtype.kind != "V":
        shape = tuple(size * int(rng.integers(1, 4)) for size in chunks)
        options["shards"] = {"shape": shape, "index_location": pick(rng, ["start", "end"])}
    return options


def write_random(path, rng):
    shape = (int(rng.integers(1, 30)), *map(int, rng.integers(1, 6, rng.integers(0, 3))))
    kind = pick(rng, pick(rng, [NUMBERS, [*OTHERS, RECORD]]))
    shape = shape[:1] if kind == "bytes" else shape
    values = random_values(rng, kind, shape)
    dtype = {"text": str, "bytes": VariableLengthBytes()}.get(kind, values.dtype)
    chunks = tuple(int(rng.integers(1 + size // 5, size + 3)) for size in shape)
    version = pick(rng, [2, 3])
    options = (
        version_2_options(rng, values, dtype)
        if version == 2
        else version_3_options(rng, values, chunks)
    )
    if rng.random() < 0.5:
        options["fill_value"] = values.flat[0]
    group = zarr.open_group(path, mode="w", zarr_format=version)
    array = group.create_array("g/x", shape=shape, dtype=dtype, chunks=chunks, **options)
    written = pick(rng, [len(values), int(rng.integers(1, len(values) + 1))])
    array[:written] = values[:written]
    if rng.random() < 0.3:
        zarr.consolidate_metadata(path)
    return zarr.open_array(path / "g/x", mode="r")[...]


@pytest.mark.parametrize("seed", range(150))
def test_a_random_store_reads_as_zarr_reads_it(tmp_path, seed):
    rng = np.random.default_rng(seed)
    source = tmp_path / "random.zarr"
    with quietly():
        expected = write_random(source, rng)
    if rng.random() < 0.3:
        method = pick(rng, [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
        source = zipped(source, tmp_path / "random.zip", pick(rng, ["", "a/b.zarr/"]), method)
    assert_array_equals(source, "g/x", expected)
    assert bm.check(source).ok
    if expected.dtype.names:
        return
    slices = {}
    if expected.ndim > 1 and rng.random() < 0.5:
        slices = {"g/x": slice(None, None, pick(rng, [2, -1, -2]))}
        expected = expected[:, slices["g/x"]]
    ds = bm.open(source, slices=slices)
    rows = []
    for batch in bm.Loader(ds, 5, shuffle=pick(rng, SHUFFLES), cache=False):
        assert_field_equals(ds.schema["g/x"].kind, batch["g/x"], expected[batch.rows])
        rows += batch.rows.tolist()
    assert sorted(rows) == list(range(len(expected)))


def sharding(shape, inner):
    return codecs.ShardingCodec(chunk_shape=shape, codecs=inner)


TURNED = codecs.TransposeCodec(order=(1, 0))
RARE = {
    "shards within shards": {
        "serializer": sharding(
            (4, 4), [sharding((2, 1), [codecs.BytesCodec(), codecs.GzipCodec()])]
        ),
        "compressors": None,
    },
    "shards that are compressed whole": {
        "serializer": sharding((2, 4), [codecs.BytesCodec()]),
        "compressors": [codecs.ZstdCodec(), codecs.Crc32cCodec()],
    },
    "a transposition around shards": {
        "filters": [TURNED],
        "serializer": sharding((2, 4), [codecs.BytesCodec()]),
        "compressors": None,
    },
    "narrow differences": {"filters": [wrapped.Delta(dtype="int32", astype="int16")]},
    "a cast": {"filters": [wrapped.AsType(encode_dtype="int16", decode_dtype="int32")]},
    "a shuffle": {"compressors": [wrapped.Shuffle(elementsize=4), codecs.ZstdCodec()]},
}


@pytest.mark.parametrize("name", RARE)
def test_rare_arrangements_of_codecs_read_as_zarr_reads_them(tmp_path, name):
    values = np.random.default_rng(0).integers(0, 1000, (19, 11), "i4")
    values[4:12, :4] = 0
    with quietly():
        array = zarr.create_array(tmp_path / "x", data=values, chunks=(8, 8), **RARE[name])
        assert_array_equals(tmp_path / "x", "x", array[...])
