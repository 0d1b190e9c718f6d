import gzip
import random
import struct

import numpy as np
import pytest
from archive_files import IDX_CODES, idx_bytes, packed, unpacked
from support import assert_epoch_equals, assert_same

import batchmill as bm

RNG = np.random.default_rng(0)
SPLITS = {
    split: {"image": RNG.integers(0, 256, (rows, 5, 6), "u1"), "label": RNG.integers(0, 10, rows)}
    for split, rows in {"train": 7, "test": 4}.items()
}


def mnist_files(suffix=""):
    encode = gzip.compress if suffix else bytes
    files = {}
    for split, prefix in {"train": "train", "test": "t10k"}.items():
        image, label = SPLITS[split].values()
        files[f"{prefix}-images-idx3-ubyte{suffix}"] = encode(idx_bytes(image))
        files[f"{prefix}-labels-idx1-ubyte{suffix}"] = encode(idx_bytes(label.astype("u1")))
    return files


@pytest.mark.parametrize("encode", [bytes, gzip.compress])
@pytest.mark.parametrize("dtype", IDX_CODES)
def test_each_type_is_told_by_content(dtype, encode):
    for shape in [(6, 300), (2, 3, 4, 5), (0, 3)]:
        array = RNG.uniform(-3e4, 3e4, shape).astype("i4").astype(dtype)
        assert_same(bm.open(encode(idx_bytes(array)))[:]["image"], array)
    labels = np.array([1, 100, -3]).astype(dtype)
    found = bm.open(encode(idx_bytes(labels)))[:]["label"]
    assert_same(found, labels if "f" in dtype else labels.astype("i8"))


@pytest.mark.parametrize("form", ["plain", "gzip", "both", "tar.gz", "zip"])
def test_a_split_is_found_by_its_file_names(form, tmp_path):
    if form in ("tar.gz", "zip"):
        source = packed(mnist_files(".gz"), form)
    else:
        source = unpacked({"notes.txt": b"hello"}, tmp_path / "raw")
        for suffix in {"plain": [""], "gzip": [".gz"], "both": ["", ".gz"]}[form]:
            unpacked(mnist_files(suffix), source)
    for split, values in SPLITS.items():
        assert_epoch_equals(bm.Loader(bm.open(source, split=split), 3, shuffle=True), values)
    assert len(bm.open(source)) == 7
    assert list(bm.open(source, "label", split="test").schema) == ["label"]


def test_named_files_are_paired_and_concatenated(tmp_path):
    files = mnist_files()
    folder = unpacked(files, tmp_path / "raw")
    paths = [folder / name for name in files]
    for pair in (paths[:2], paths[1::-1], list(files.values())[:2]):
        assert_epoch_equals(bm.Loader(bm.open(pair, split="train"), 3), SPLITS["train"])
    both = {key: np.concatenate([s[key] for s in SPLITS.values()]) for key in ("image", "label")}
    assert_epoch_equals(bm.Loader(bm.open(paths), 3), both)
    assert len(bm.open(folder / "*-ubyte", split="test")) == 4
    with pytest.raises(KeyError, match="no split 'test'"):
        bm.open(paths[:2], split="test")
    with pytest.raises(ValueError, match="different splits"):
        bm.open([paths[0], paths[3]])
    with pytest.raises(ValueError, match="one label file for each image file"):
        bm.open(paths[:3])
    with pytest.raises(bm.FormatError, match=r"has 7 rows, but .* has 4"):
        bm.open([paths[0], paths[3].read_bytes()])


def test_a_folder_must_have_the_whole_split_and_only_one(tmp_path):
    folder = unpacked(mnist_files(".gz"), tmp_path / "raw")
    images = folder / "train-images-idx3-ubyte.gz"
    images.write_bytes(b"")
    with pytest.raises(bm.FormatError, match=r"train-images.*expected an IDX header"):
        bm.open(folder)
    assert_same(bm.open(folder, "label")[:]["label"], SPLITS["train"]["label"])
    images.unlink()
    with pytest.raises(FileNotFoundError, match="no image file is there for the split 'train'"):
        bm.open(folder)
    unpacked({f"other-{name}": data for name, data in mnist_files().items()}, folder)
    with pytest.raises(ValueError, match="several image files"):
        bm.open(folder, split="test")


def test_the_real_mnist_test_split(corpus):
    def raw(name, header):
        return np.frombuffer(gzip.decompress((corpus / "classic" / name).read_bytes()), "u1")[
            header:
        ]

    found = bm.open(corpus / "classic", split="test")[:]
    assert_same(found["image"], raw("t10k-images-idx3-ubyte.gz", 16).reshape(10_000, 28, 28))
    assert_same(found["label"], raw("t10k-labels-idx1-ubyte.gz", 8).astype("i8"))


def test_gzip_of_several_streams_with_padding():
    array = np.zeros((300, 1000), "u1")
    data = idx_bytes(array)
    streams = gzip.compress(data[:2]) + gzip.compress(data[2:-5]) + gzip.compress(data[-5:])
    assert_same(bm.open(streams + bytes(9))[:]["image"], array)


GOOD = idx_bytes(SPLITS["train"]["image"])
WRONG = {
    "210 bytes, but 209 follow": GOOD[:-1],
    "210 bytes, but 211 follow": GOOD + b"x",
    "ends inside its IDX header": GOOD[:10],
    "not a possible size": struct.pack(">4I", 0xE03, *[2**32 - 1] * 3),
    "rows are empty": struct.pack(">3I", 0x802, 2**32 - 1, 0),
    "fails its checksum": gzip.compress(GOOD)[:-8] + struct.pack("<II", 1, len(GOOD)),
}


@pytest.mark.parametrize("message", WRONG)
def test_a_wrong_file_is_named(message, tmp_path):
    (tmp_path / "digits").write_bytes(WRONG[message])
    with pytest.raises(bm.FormatError, match=f"digits: .*{message}"):
        bm.open(tmp_path / "digits")


def test_damage_to_gzip_never_gives_other_values():
    data = gzip.compress(GOOD)
    for size in range(len(data)):
        with pytest.raises(bm.FormatError):
            bm.open(data[:size])
    rng = random.Random(0)
    for at in range(10, len(data)):
        with pytest.raises(bm.FormatError):
            bm.open(data[:at] + bytes([data[at] ^ 1 << rng.randrange(3)]) + data[at + 1 :])
