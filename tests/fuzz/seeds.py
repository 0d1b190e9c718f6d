"""Writes valid inputs for each fuzz target, under the folder given. It needs no package."""

import json
import pickle
import struct
import sys
import zlib
from pathlib import Path


def plain(value):
    """The opcodes that push a value."""
    return pickle.dumps(value, 3)[2:-1]


def call(name, *arguments, state=()):
    module, _, function = name.rpartition(".")
    opcodes = f"c{module}\n{function}\n(".encode() + b"".join(arguments) + b"tR"
    return opcodes + (b"(" + b"".join(state) + b"tb" if state else b"")


def dtype(name):
    return call("numpy.dtype", plain(name[1:]), state=[plain(3), plain(name[0])])


def array(name, shape, size, fortran=False):
    state = [plain(1), plain(shape), dtype(name), plain(fortran), plain(bytes(size))]
    return call("numpy.core.multiarray._reconstruct", b"cnumpy\nndarray\n", state=state)


def scalar(name, size):
    return call("numpy._core.multiarray.scalar", dtype(name), plain(bytes(size)))


def pickles():
    shared = [1, -70000, 2**40, 0.5, None, True]
    for protocol in range(2, 6):
        yield pickle.dumps({"a": shared, b"\xff": (shared, "é", b""), 3: {}}, protocol)
    transposed = [plain(bytes(48)), dtype("<i2"), plain((2, 3, 4)), plain("K"), plain((1, 2, 0))]
    for opcodes in (
        array(">f4", (2, 3), 24, fortran=True),
        array("<U2", (3,), 24),
        array("|b1", (), 1),
        scalar(">c8", 8),
        call("numpy._core.numeric._frombuffer", *transposed),
        b"](U\x01aI-5\ne",
    ):
        yield b"\x80\x03" + opcodes + b"."


def idx():
    for code, width in {8: 1, 9: 1, 11: 2, 12: 4, 13: 4, 14: 8}.items():
        yield struct.pack(">HBBII", 0, code, 2, 2, 3) + bytes(6 * width)


def orientation():
    for start, order in [(b"Exif\0\0II", "<"), (b"MM", ">")]:
        yield (
            start
            + struct.pack(order + "HIHHHII", 42, 8, 2, 271, 2, 1, 0)
            + struct.pack(order + "HHIHH", 274, 3, 1, 6, 0)
        )


def cifar():
    data = plain("data") + array("|u1", (1, 3072), 3072)
    for labels in (plain([7]), array("<i8", (1,), 8), b"]" + scalar("|u1", 1) + b"a"):
        yield b"\x00\x80\x03}(" + plain("labels") + labels + data + b"u."
    yield b"\x01" + bytes(3073)
    yield b"\x02" + bytes(2 * 3074)
    yield b"\x03" + pickle.dumps({"label_names": ["cat", b"dog"]}, 2)
    yield b"\x04cat\r\ndog\n\n"


def filters():
    # All hold 64 zeros, whose Fletcher-32 sum is zero too.
    zeros = bytes(64)
    lz4_block = b"\x1f\x00\x01\x00\x27\x50" + bytes(5)
    chunks = {
        (1,): zlib.compress(zeros),
        (3, 2, 1): zlib.compress(zeros + bytes(4)),
        (1, 1): zlib.compress(zlib.compress(zeros)),
        (2, 3): zeros + bytes(4),
        (32000,): b"\x00\x00\xe0\x36\x00",
        (32001,): struct.pack("<4B3I", 2, 1, 2, 4, 64, 64, 80) + zeros,
        (32004,): struct.pack(">QII", 64, 64, len(lz4_block)) + lz4_block,
        (2, 32004): struct.pack(">QI", 64, 32) + (struct.pack(">I", 32) + bytes(32)) * 2,
        (32015,): b"\x28\xb5\x2f\xfd\x20\x40\x03\x02\x00\x00",
    }
    for ids, chunk in chunks.items():
        stages = b"".join(struct.pack("<HI", number, 4) for number in ids)
        yield struct.pack("<HBB", 64, 0, len(ids)) + stages + chunk


def heap():
    objects = struct.pack("<HH4xQ8s", 1, 0, 5, b"hello") + struct.pack("<HH4xQ16x", 2, 0, 16)
    free = 4096 - 16 - len(objects)
    collection = b"GCOL\x01\0\0\0" + struct.pack("<Q", 4096) + objects + struct.pack("<8xQ", free)
    for power in (1, 2):
        yield bytes([power, 2]) + struct.pack("<IQI", 5, 2048, 1) + collection.ljust(4096, b"\0")


def schema():
    yield (Path(__file__).parents[1] / "data" / "schema_v1.json").read_bytes()


def state():
    start = {"format": 1, "order_version": 1, "epoch": 3, "stints": [], "fingerprint": {"a": "1"}}
    later = {**start, "format": 2, "order_version": 2, "fingerprint": {"labels to balance": "#0f"}}
    blocks = {"kind": "blocks", "block_rows": 8, "window_rows": 64}
    rolling = {**blocks, "kind": "rolling", "span_rows": 128, "lead_rows": 32}
    for base in (start, later):
        yield json.dumps(base).encode()
        for order in ({"kind": "exact"}, blocks, *([rolling] if base is later else [])):
            yield json.dumps({**base, "stints": [[2, 5], [1, 0]], "order": order}).encode()


def cache():
    folder = Path(__file__).parents[1] / "data" / "disk-cache-1"
    kinds = ["dense", "sparse", "ragged", "string"]
    for path in sorted(folder.glob("*.rows")):
        entry = path.read_bytes()
        kind = kinds.index(entry[48:512].rstrip(b"\0").decode())
        yield bytes([kind, 1]) + entry
        yield bytes([kind, 0]) + entry
    # A packed row of three steps and three plain values, for the wider kind of index.
    record = struct.pack("<I3H2B3B3f", 3, 0, 0, 0, 0, 2, 1, 2, 3, 0.5, 1.5, 2.5)
    head = b"bm-cache" + struct.pack("<5Q", 1, 0, 0, 4, 512 + 64).ljust(504, b"\0")
    yield bytes([4, 1]) + head + bytes(48) + struct.pack("<QII", 576, len(record), 0) + record


def zarr_metadata():
    def named(name, **configuration):
        return {"name": name, "configuration": configuration}

    def document(members, chunk=None):
        return json.dumps(members).encode() + (b"\0" + chunk if chunk else b"")

    two = {"zarr_format": 2, "shape": [5, 3], "chunks": [2, 3], "order": "F", "fill_value": None}
    steps = [{"id": "delta", "dtype": ">i4", "astype": "<i2"}, {"id": "shuffle", "elementsize": 2}]
    packed = {"dtype": ">i4", "filters": steps, "compressor": {"id": "zlib"}}
    yield document({**two, **packed}, zlib.compress(bytes(range(12))))
    scaled = {"id": "fixedscaleoffset", "dtype": "<f4", "astype": "|u1", "scale": 2, "offset": 1}
    yield document({**two, "dtype": "<f4", "fill_value": "NaN", "filters": [scaled]}, b"abcdef")
    members = [["a", "<U2"], ["b", [["c", "<M8[s]"], ["", "|V3"]], [2]]]
    yield document({**two, "dtype": members, "fill_value": "QQAAAA==", "dimension_separator": "/"})
    yield document({**two, "dtype": "|O", "filters": [{"id": "vlen-array", "dtype": "<u2"}]})
    three = {
        "zarr_format": 3,
        "shape": [9, 4],
        "chunk_grid": named("regular", chunk_shape=[4, 2]),
        "chunk_key_encoding": named("v2", separator="/"),
        "attributes": {"a": [[1.5, float("nan")], [2, -float("inf")]]},
    }
    turned, big = named("transpose", order=[1, 0]), named("bytes", endian="big")
    index = ["bytes", "crc32c"]
    shards = named("sharding_indexed", chunk_shape=[1, 2], codecs=[turned, big], index_codecs=index)
    text = named("fixed_length_utf32", length_bytes=8)
    record = named("struct", fields=[{"name": "t", "data_type": text}, ["r", "r16"]])
    for data_type, fill_value, codecs in [
        ("complex64", ["0x7fc00001", 1], [turned, shards, "zstd"]),
        ("string", "none", [turned, "vlen-utf8", "gzip"]),
        (record, {"t": "é", "r": [1, 2]}, [big, "blosc"]),
        (named("numpy.datetime64", unit="s", scale_factor=10), "NaT", [big, "numcodecs.lz4"]),
    ]:
        yield document(
            {**three, "data_type": data_type, "fill_value": fill_value, "codecs": codecs}
        )

    def group(listed):
        return {"node_type": "group", "consolidated_metadata": {"metadata": listed}}

    yield document(group({"a/./b": group({"c": {"node_type": "array"}}), "d..": group({})}))


def zarr_shard():
    absent = 2**64 - 1
    yield bytes([0, 3]) + b"abcde" + struct.pack("<6Q", 2, 3, absent, absent, 0, 2)
    yield bytes([3, 2]) + struct.pack(">4Q", 32, 1, 33, 2) + b"abc"
    # The CRC-32C of 32 zero bytes, from RFC 3720.
    yield bytes([4, 2]) + bytes(32) + struct.pack("<I", 0x8A9136AA)


def zarr_strings():
    chunk = struct.pack("<II2sII4s", 3, 2, b"ab", 0, 4, b"cdef")
    yield struct.pack("<BBI", 0, 1, 3) + chunk
    yield struct.pack("<BBI", 1, 0, 3) + zlib.compress(chunk, wbits=31)


def npy():
    record = [
        ("a", "<i2", (2,)),
        ("", "|V1"),
        (("title", "\xe9\t"), [("b", ">U1"), ("c", "<M8[s]")]),
    ]
    for version, descr, shape in [(1, "<f4", (2, 3)), (2, record, (1,)), (3, "|O", ())]:
        text = repr({"descr": descr, "fortran_order": version == 1, "shape": shape}).encode()
        size = len(text).to_bytes(2 if version == 1 else 4, "little")
        yield b"\x93NUMPY" + bytes([version, 0]) + size + text + bytes(24)


def megatron():
    yield b"MMIDIDX\0\0" + struct.pack("<QBQQ3i3q2q", 1, 8, 3, 2, 4, 0, 1, 0, 8, 8, 0, 3)
    yield b"MMIDIDX\0\0" + struct.pack("<QBQQq", 1, 4, 0, 1, 0)


def saved_texts(text):
    yield text.encode()
    yield text.replace("\n", "\r\n").encode("utf-16")
    yield zlib.compress(text.encode("utf-8-sig"), wbits=31)


def market():
    for kind, value in [("integer", " 1e+05"), ("real", ';"-0.5"'), ("pattern", "")]:
        banner = f"%%MatrixMarket matrix coordinate {kind} general\n%\n3 2 2\n"
        for text in saved_texts(f"{banner}3 1{value}\n1 2{value}\n"):
            yield b"\1" + text


def name_lists():
    yield from saved_texts("ID1\tA\tGene Expression\nID2\tB\tPeaks\tchr1\n")
    yield from saved_texts(';"ID1";"a ""b"""\n\n; ID2 ;\xa0c;\n')


if __name__ == "__main__":
    targets = {
        "pickle": pickles,
        "idx": idx,
        "orientation": orientation,
        "cifar": cifar,
        "filters": filters,
        "heap": heap,
        "state": state,
        "schema": schema,
        "cache": cache,
        "zarr_metadata": zarr_metadata,
        "zarr_shard": zarr_shard,
        "zarr_strings": zarr_strings,
        "npy": npy,
        "megatron": megatron,
        "market": market,
        "name_lists": name_lists,
    }
    for target, inputs in targets.items():
        folder = Path(sys.argv[1], target)
        folder.mkdir(parents=True, exist_ok=True)
        for number, data in enumerate(inputs()):
            (folder / f"seed-{number}").write_bytes(data)
