import gzip
import os
import pickle
import random
import struct
import tarfile
import zlib

import numpy as np
import pytest
from archive_files import cifar_files, packed, unpacked
from support import assert_epoch_equals, assert_same, run_measured

import batchmill as bm


def read_by_pickle(classes, edition, split):
    """The split's fields and class names. Both editions of the files hold the same values."""
    files = cifar_files(classes, 4 if edition == "binary" else edition)
    loaded = {name: pickle.loads(data, encoding="latin1") for name, data in files.items()}
    meta = loaded.pop("batches.meta" if classes == 10 else "meta")
    batches = [batch for name, batch in loaded.items() if ("test" in name) == (split == "test")]
    keys = {"label": ""} if classes == 10 else {"label": "fine_", "coarse_label": "coarse_"}
    values = {"image": np.concatenate([b["data"] for b in batches]).reshape(-1, 3, 32, 32)}
    for field, key in keys.items():
        values[field] = np.concatenate([batch[f"{key}labels"] for batch in batches])
    return values, {field: meta[f"{key}label_names"] for field, key in keys.items()}


@pytest.mark.parametrize("form", ["tar.gz", "tar", "zip", "folder"])
@pytest.mark.parametrize("edition", ["binary", "python2", 2, 3, 4, 5])
@pytest.mark.parametrize("classes", [10, 100])
def test_each_edition_equals_what_pickle_reads(classes, edition, form, tmp_path):
    files = [*cifar_files(classes, edition).items(), ("readme.html", b"<p>"), ("._test", b"junk")]
    random.Random(f"{edition}{form}").shuffle(files)
    path = tmp_path / "download"
    if form == "folder":
        unpacked(dict(files), path)
    else:
        path.write_bytes(packed(dict(files), form))
    for split in ("train", "test"):
        values, names = read_by_pickle(classes, edition, split)
        ds = bm.open(path, split=split)
        assert list(ds.schema) == list(values)
        assert {field: list(ds.schema[field].categories) for field in names} == names
        assert_epoch_equals(bm.Loader(ds, 4, shuffle=True), values)
    assert os.listdir(tmp_path) == ["download"]


def test_the_real_meta_file_names_the_classes(corpus):
    meta = (corpus / "classic/batches.meta").read_bytes()
    ds = bm.open(packed({**cifar_files(10, "python2"), "batches.meta": meta}))
    names = pickle.loads(meta)["label_names"]
    assert list(ds.schema["label"].categories) == names and names[0] == "airplane"


def test_fields_and_splits_are_chosen_by_name():
    archive = packed(cifar_files(100, 2))
    ds = bm.open(archive, ["coarse_label", "image"])
    assert list(ds.schema) == ["coarse_label", "image"]
    assert_same(ds[:]["coarse_label"], read_by_pickle(100, 2, "train")[0]["coarse_label"])
    with pytest.raises(KeyError, match="did you mean 'image'"):
        bm.open(archive, "images")
    with pytest.raises(KeyError, match=r"no split 'val'.* train, test"):
        bm.open(archive, split="val")


def test_batches_named_one_by_one_come_in_that_order(tmp_path):
    files = cifar_files(10, 3)
    folder = unpacked(
        {**files, "readme.html": b"<p>", "test_batch.bin": bytes(3073)}, tmp_path / "c"
    )
    order = ["test_batch", "data_batch_2"]
    ds = bm.open([folder / name for name in order])
    labels = [label for name in order for label in pickle.loads(files[name])["labels"]]
    assert ds[:]["label"].tolist() == labels and ds.schema["label"].categories is None
    with pytest.raises(ValueError, match=r"test_batch\.bin: it is not of the edition"):
        bm.open(folder / "*")
    (folder / "test_batch.bin").unlink()
    assert len(bm.open(folder / "*", split="test")) == 8


@pytest.mark.parametrize("labels", [np.array([3, 9], ">i2"), [np.uint8(3), np.int64(9)]])
def test_labels_may_be_numpy_integers(labels):
    batch = pickle.dumps({b"data": np.zeros((2, 3072), "u1"), b"labels": labels})
    ds = bm.open(packed({**cifar_files(10, 4), "test_batch": batch}), split="test")
    assert ds[:]["label"].tolist() == [3, 9]


def batch_of(data=None, labels=(0, 1)):
    data = np.zeros((2, 3072), "u1") if data is None else data
    return pickle.dumps({"data": data, "labels": list(labels)})


WRONG = [
    (4, "data_batch_3", None, "data_batch_3 is missing"),
    (4, "batches.meta", None, "batches.meta is missing"),
    (4, "copy/data_batch_1", batch_of(), "more than one file is called data_batch_1"),
    (4, "data_batch_2", batch_of(labels=[0, 10]), "data_batch_2: the label of row 1 is 10"),
    (4, "data_batch_2", batch_of(labels=[-1, 0]), "label of row 0 is -1"),
    (4, "data_batch_2", batch_of(labels=[0]), "'data' has 2 rows, but 'labels' has 1"),
    (4, "data_batch_2", batch_of(labels=[0, "a"]), "an integer at row 1"),
    (4, "data_batch_2", batch_of(np.zeros((2, 3072))), "found float64"),
    (4, "data_batch_2", batch_of(np.zeros((2, 32, 32, 3), "u1")), r"\(2, 32, 32, 3\)"),
    (4, "data_batch_2", pickle.dumps([]), "key 'data'"),
    (4, "data_batch_2", pickle.dumps(print), r"data_batch_2: .* builtins\.print"),
    (4, "batches.meta", pickle.dumps({"label_names": [1]}), "list of strings"),
    ("binary", "data_batch_2.bin", bytes(3074), "whole records of 3,073 bytes"),
    ("binary", "data_batch_2.bin", b"", "found 0 bytes"),
    ("binary", "batches.meta.txt", b"a\n\nb\n", "class name on line 2"),
]


@pytest.mark.parametrize("edition, name, data, message", WRONG, ids=[case[3] for case in WRONG])
def test_a_wrong_member_is_named(edition, name, data, message, tmp_path):
    files = {**cifar_files(10, edition), name: data}
    (tmp_path / "c.tgz").write_bytes(packed({k: v for k, v in files.items() if v is not None}))
    with pytest.raises(bm.FormatError, match=rf"c\.tgz: .*{message}"):
        bm.open(tmp_path / "c.tgz")


@pytest.mark.parametrize("kind", ["tar.gz", "zip"])
def test_damage_to_a_checksummed_archive_never_gives_other_values(kind):
    archive = packed(cifar_files(100, "python2"), kind)
    images = read_by_pickle(100, "python2", "train")[0]["image"]
    rng = random.Random(0)
    refused = 0
    for trial in range(300):
        at = rng.randrange(len(archive))
        flipped = bytes([archive[at] ^ 1 << trial % 8]) + archive[at + 1 :]
        try:
            ds = bm.open(archive[:at] + (flipped if trial % 3 else b""), split="train")
            assert_same(ds[:]["image"], images)
        except (bm.FormatError, KeyError):
            refused += 1
    assert refused > 250


def test_archives_of_other_things_are_not_taken_for_cifar(tmp_path):
    folder = unpacked({"train.bin": bytes(3074), "x.tgz": packed({"a.txt": b"a"})}, tmp_path / "d")
    with pytest.raises(FileNotFoundError, match="known format"):
        bm.open(folder)


def tar_header(size):
    member = tarfile.TarInfo("test_batch")
    member.size = size
    return member.tobuf()


def zip_of_zeros():
    """One member of 4 GiB - 1 MiB, by its header."""
    archive = packed({"test_batch": bytes(1000)}, "zip")
    return archive.replace(struct.pack("<I", 1000), struct.pack("<I", 2**32 - 2**20))


BOMBS = {
    "streams": lambda: gzip.compress(tar_header(2**32)) + gzip.compress(bytes(2**22)) * 1024,
    "trailer": lambda: zlib.compress(tar_header(2**31) + bytes(2**20), wbits=31)[:-1] + b"\x80",
    "header": lambda: tar_header(2**33 - 1) + bytes(4096),
    "zip": zip_of_zeros,
}

REFUSE = """
import sys, batchmill as bm
try:
    bm.open(sys.argv[1])
except bm.FormatError as error:
    print(peak_kib(), error)
"""


@pytest.mark.parametrize("bomb", BOMBS)
@pytest.mark.measures_memory
def test_too_much_expansion_is_refused_under_a_memory_cap(bomb, tmp_path):
    (tmp_path / "bomb").write_bytes(BOMBS[bomb]())
    peak_kib, message = run_measured(REFUSE, tmp_path / "bomb").stdout.split(maxsplit=1)
    assert "expands to more than 256.0 MiB" in message
    assert int(peak_kib) < (400 if bomb == "streams" else 150) * 1024


def test_too_many_members_are_refused():
    with pytest.raises(bm.FormatError, match="more than 10,000 members"):
        bm.open(tar_header(0) + tarfile.TarInfo("other").tobuf() * 10_001)
