"""Reading a folder never looks into its images, so most of these hold only their own names."""

import os
import resource
import shutil
import tarfile

import h5py
import numpy as np
import pytest
from network import *  # noqa: F403
from PIL import Image

import batchmill as bm

pytestmark = pytest.mark.usefixtures("warnings_are_errors")

NAMES = [
    "a/10.jpg",
    "a/9.JPG",
    "a/z.webp",
    "a/deep/1.png",
    "a/deep-er/1.png",
    "a/deep/er/1.jpeg",
    "a-b/cat.1.jpg",
    "a-b/cat.2.jpg",
    "B/é.JPEG",
    "B/x y.bmp",
    "10/0.jpg",
    "9/0.jpg",
]


def write(root, names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(name.encode())
    return root


def by_python(root):
    """The order that torchvision documents: sorted classes, sorted folders, sorted names."""
    classes = sorted(path.name for path in root.iterdir() if path.is_dir())
    rows = []
    for code, name in enumerate(classes):
        walked = {folder: files for folder, _, files in os.walk(root / name, followlinks=True)}
        for folder in sorted(walked):
            rows += [((root / folder / file).read_bytes(), code) for file in sorted(walked[folder])]
    return classes, rows


def contents(ds):
    batch = ds[:]
    return [bytes(batch["image"][i]) for i in range(len(ds))]


def classes_and_rows(ds):
    labels = ds.select(["label"])[:]["label"].tolist()
    return list(ds.schema["label"].categories), list(zip(contents(ds), labels, strict=True))


def test_classes_and_rows_come_in_torchvisions_order(tmp_path):
    root = write(tmp_path / "images", NAMES)
    write(tmp_path / "elsewhere", ["1.jpg", "2.jpg"])
    (root / "linked").symlink_to(tmp_path / "elsewhere")
    (root / "a/link.jpg").symlink_to(tmp_path / "elsewhere/2.jpg")
    (root / "A_empty").mkdir()
    ds = bm.open(root)
    assert list(ds.schema) == ["image", "label"]
    assert (ds.schema["image"].kind, ds.schema["image"].dtype) == ("ragged", np.uint8)
    assert classes_and_rows(ds) == by_python(root)
    named = bm.open(root, fields=["path", "image"])
    assert [(root / path).read_bytes() for path in named[:]["path"]] == contents(ds)


@pytest.mark.parametrize("form", ["zip", "tar", "gztar"])
def test_an_archive_of_a_folder_opens_as_the_folder(tmp_path, form):
    root = write(tmp_path / "images", NAMES)
    os.link(root / "a/10.jpg", root / "B/hard.jpg")
    (root / "9/soft.jpg").symlink_to("../a/9.JPG")
    for base in ("images", "."):
        top = tmp_path if base == "images" else root
        archive = shutil.make_archive(tmp_path / f"packed{len(base)}", form, top, base)
        assert classes_and_rows(bm.open(archive)) == by_python(root)


def test_other_files_are_passed_over_with_a_count(tmp_path):
    root = write(tmp_path / "images", NAMES)
    expected = by_python(root)
    write(root, [".DS_Store", "a/._10.jpg", "a/notes.txt", ".ipynb_checkpoints/1.jpg", "B/a.gif"])
    (root / "a/loop").symlink_to(root)
    with pytest.warns(UserWarning, match="passed over 6 files that are not named as JPEG"):
        assert classes_and_rows(bm.open(root)) == expected


def test_images_beside_the_classes_are_counted(tmp_path):
    with pytest.warns(UserWarning, match="1 file that is beside the classes' folders.*cover.jpg"):
        assert len(bm.open(write(tmp_path, [*NAMES, "cover.jpg"]))) == len(NAMES)


def test_a_flat_folder_has_no_label(tmp_path):
    ds = bm.open(write(tmp_path, ["2.jpg", "10.png"]))
    assert (list(ds.schema), contents(ds)) == (["image"], [b"10.png", b"2.jpg"])
    with pytest.raises(KeyError, match="in no subfolders"):
        bm.open(tmp_path, fields=["label"])


def test_files_that_are_named_or_matched_keep_their_order(tmp_path):
    write(tmp_path, ["b/2.jpg", "b/10.jpg", "a/1.jpg"])
    assert classes_and_rows(bm.open(tmp_path / "*/*.jpg")) == (
        ["a", "b"],
        [(b"a/1.jpg", 0), (b"b/2.jpg", 1), (b"b/10.jpg", 1)],
    )
    ds = bm.open([tmp_path / "b/10.jpg", tmp_path / "b/2.jpg"])
    assert (list(ds.schema), contents(ds)) == (["image"], [b"b/10.jpg", b"b/2.jpg"])


def test_splits_share_the_codes_of_their_classes(tmp_path, command):
    names = ["train/a/1.jpg", "train/b/2.jpg", "train/c/3.jpg", "val/c/4.jpg", "test/5.jpg"]
    root = write(tmp_path / "images", names)
    train = bm.open(root)
    assert classes_and_rows(train) == by_python(root / "train")
    expected = (["a", "b", "c"], [(b"val/c/4.jpg", 2)])
    assert classes_and_rows(bm.open(root, split="val")) == expected
    assert classes_and_rows(bm.open(root / "val", like=train)) == expected
    both = bm.open_splits({"train": root / "train", "test": root / "val"})
    assert classes_and_rows(both["test"]) == expected
    assert list(bm.open(root, split="test").schema) == ["image"]
    with pytest.raises(KeyError, match="did you mean 'val'"):
        bm.open(root, split="vall")
    with pytest.raises(ValueError, match="split= is for"):
        bm.open(root / "train", split="train")
    assert "val/label" in command("inspect", root)
    assert bm.check(root).files[0].bytes_decoded == sum(map(len, names)) + 4 * 8


def test_train_is_a_class_among_other_vehicles(tmp_path):
    ds = bm.open(write(tmp_path, ["train/1.jpg", "test/1.jpg", "car/1.jpg"]))
    assert list(ds.schema["label"].categories) == ["car", "test", "train"]


def test_other_data_comes_before_the_pictures_beside_it(tmp_path):
    root = write(tmp_path / "run", ["plot.png", "plots/a/1.png", "plots/b/1.png"])
    shutil.make_archive(root / "figures", "zip", root / "plots")
    shutil.make_archive(root / "figures", "tar", root / "plots")
    with h5py.File(root / "oddly.named", "w") as file:
        file["x"] = np.arange(3)
    assert list(bm.open(root).schema) == ["x"]
    with tarfile.open(tmp_path / "all.tar", "w") as tar:
        for name in ("plots", "oddly.named"):
            tar.add(root / name, name)
    assert list(bm.open(tmp_path / "all.tar").schema) == ["x"]
    write(tmp_path / "runs", ["1/plot.png", "1/out.h5"])
    with pytest.raises(FileNotFoundError, match="subfolders"), pytest.warns(UserWarning):
        bm.open(tmp_path / "runs")


def test_a_file_that_is_gone_or_changed_is_an_error_with_its_name(tmp_path):
    ds = bm.open(write(tmp_path, ["a/1.jpg", "a/2.jpg", "b/3.jpg"]))
    (tmp_path / "a/1.jpg").unlink()
    (tmp_path / "a/2.jpg").write_bytes(b"something longer")
    with pytest.raises(bm.FormatError, match=r"a/1\.jpg: the file was removed"):
        ds[0]
    with pytest.raises(bm.FormatError, match=r"a/2\.jpg: the file was changed"):
        ds[1]
    (tmp_path / "a/1.jpg").symlink_to("nowhere")
    with pytest.raises(bm.FormatError, match=r"a/1\.jpg: it is a link that leads nowhere"):
        bm.open(tmp_path)


def test_a_disk_cache_notices_a_changed_image(tmp_path):
    root = write(tmp_path / "images", ["a/1.jpg", "b/2.jpg"])

    def first_image():
        loader = bm.Loader(bm.open(root), 2, cache=bm.DiskCache(tmp_path / "cache"))
        return next(iter(loader))["image"][0].tobytes()

    assert first_image() == first_image() == b"a/1.jpg"
    assert any((tmp_path / "cache").rglob("*"))
    before = (root / "a/1.jpg").stat()
    (root / "a/1.jpg").write_bytes(b"changed")
    os.utime(root / "a/1.jpg", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert first_image() == b"changed"


def test_a_shuffle_mixes_classes_and_resumes_with_few_descriptors(tmp_path):
    classes, each, size = 50, 60, 2000
    for row in range(classes * each):
        (tmp_path / f"{row // each:02}").mkdir(exist_ok=True)
        (tmp_path / f"{row // each:02}/{row:04}.jpg").write_bytes((b"%4d" % row) * (size // 4))
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (len(os.listdir("/dev/fd")) + 40, limits[1]))
    try:
        loader, resumed = (
            bm.Loader(bm.open(tmp_path), 50, shuffle=True, memory="2MiB", row_field="row")
            for _ in range(2)
        )
        batches = []
        for batch in loader:
            batches.append(batch)
            if len(batches) == 7:
                resumed.load_state_dict(loader.state_dict())
        rest = list(resumed)
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    assert [batch["row"].tolist() for batch in rest] == [b["row"].tolist() for b in batches[7:]]
    assert sorted(row for batch in batches for row in batch["row"]) == list(range(classes * each))
    for batch in batches:
        assert [int(image[-4:].tobytes()) for image in batch["image"]] == batch["row"].tolist()
        assert np.array_equal(batch["label"], batch["row"] // each)
    uniform = classes * (1 - (1 - 1 / classes) ** 50)
    assert np.mean([len(set(batch["label"])) for batch in batches]) > 0.95 * uniform


def test_a_folder_in_a_bucket(tmp_path, seaweedfs, monkeypatch):
    root = write(tmp_path / "images", NAMES)
    for name in NAMES:
        seaweedfs.put(f"public/images/{name}", name.encode())
    monkeypatch.setenv("AWS_ENDPOINT_URL", seaweedfs.url)
    ds = bm.open("s3://public/images")
    assert classes_and_rows(ds) == by_python(root)
    assert len(list(bm.Loader(ds, 4, cache=bm.DiskCache(tmp_path / "cache")))) == 3


def test_a_damaged_image_is_named_with_its_row(tmp_path):
    root = write(tmp_path / "images", ["a/1.png", "b/2.png", "b/3.png"])
    for name in ("a/1.png", "b/3.png"):
        Image.new("RGB", (4, 4)).save(root / name)
    for source in (root, shutil.make_archive(tmp_path / "packed", "tar", root)):
        loader = bm.Loader(bm.open(source), 3, transforms=[bm.DecodeImage("image")])
        with pytest.raises(bm.FormatError, match=r"(images/|packed\.tar: )b/2\.png: row 1"):
            list(loader)


@pytest.mark.parametrize("names", [["a/1.jpg", "b/1.jpg"], ["train/a/1.jpg", "val/a/1.jpg"]])
def test_an_array_that_hides_the_classes_gives_a_warning(tmp_path, names):
    np.save(write(tmp_path, names) / "mean.npy", np.ones(3))
    with pytest.warns(UserWarning, match=r"images are left out.*mean\.npy.*\*/\*\.jpg"):
        assert len(bm.open(tmp_path)) == 3
    assert len(bm.open(tmp_path / "**/*.jpg")) == 2
    assert len(bm.open(tmp_path / "mean.npy")) == 3


def test_check_decodes_the_images_of_each_split(tmp_path):
    for path in (tmp_path / split / "a/1.png" for split in ("train", "val")):
        path.parent.mkdir(parents=True)
        Image.new("RGB", (40, 30)).save(path)
    assert bm.check(tmp_path).ok
    path.write_bytes(path.read_bytes()[:-30])
    (problem,) = bm.check(tmp_path).problems
    assert "val/a/1.png" in problem.message and "truncated" in problem.message


def test_open_splits_gives_each_name_its_own_split(tmp_path):
    root = write(tmp_path, ["Training/a/1.jpg", "Training/b/1.jpg", "val/b/2.jpg"])
    for name in ("val", "validation"):
        splits = bm.open_splits({"train": root, name: root}, ["path", "label"])
        assert list(splits["train"][:]["path"]) == ["Training/a/1.jpg", "Training/b/1.jpg"]
        assert list(splits[name][:]["path"]) == ["val/b/2.jpg"]
        assert splits[name][:]["label"].tolist() == [1]
    with pytest.raises(KeyError, match="no split 'testing'"):
        bm.open_splits({"testing": root})


def test_a_split_with_classes_of_its_own_gives_a_warning(tmp_path):
    write(tmp_path, ["train/a/1.jpg", "train/b/1.jpg", "val/images/1.jpg"])
    with pytest.warns(UserWarning, match="'val' has the class 'images', which 'train' lacks"):
        bm.open(tmp_path, split="val")


def test_a_pattern_of_the_classes_folders_leads_to_their_files(tmp_path):
    write(tmp_path, ["a/1.jpg", "b/1.jpg"])
    with pytest.raises(FileNotFoundError, match=r"only folders; .*/\*/\* matches"):
        bm.open(tmp_path / "*")
    assert bm.open(tmp_path / "*/*")[:]["label"].tolist() == [0, 1]
