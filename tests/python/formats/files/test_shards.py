import io
import tarfile

import numpy as np
import pytest
import servers
from network import *  # noqa: F403

import batchmill as bm

pytestmark = pytest.mark.usefixtures("warnings_are_errors")


def shard(path, members, form=tarfile.PAX_FORMAT):
    mode = "w:gz" if path.name.endswith("gz") else "w"
    with tarfile.open(path, mode, format=form) as tar:
        for name, data in members:
            info = tarfile.TarInfo(name)
            info.size, info.mtime = len(data), 1.5 if form == tarfile.PAX_FORMAT else 1
            tar.addfile(info, io.BytesIO(data))
    return path


def npy(array):
    np.save(file := io.BytesIO(), array)
    return file.getvalue()


def samples(numbers, size=1):
    for i in numbers:
        yield f"{i:05}.jpg", b"%5d" % i * size
        yield f"{i:05}.cls", b"%d\n" % i


def rows_of(ds, name):
    column = ds[:][name]
    return [bytes(column[i]) for i in range(len(ds))]


@pytest.mark.parametrize("form", [tarfile.PAX_FORMAT, tarfile.GNU_FORMAT])
@pytest.mark.parametrize("name", ["data.tar", "data.tgz"])
def test_each_extension_is_a_field_of_its_type(tmp_path, form, name):
    keys = [f"v1.2/{'é' * 120}/{i}" for i in (3, 1, 2)]
    members = []
    for i, key in enumerate(keys):
        members += [
            (f"./{key}.JPG", b"j" * i * 700),
            (f"./{key}.seg.png", b"p" * (i + 1)),
            (f"./{key}.cls", b" %d\r\n" % (i - 1)),
            (f"./{key}.txt", "ü".encode() * i),
            (f"./{key}.json", b'{"i": %d}' % i),
            (f"./{key}.npy", npy(np.full((2, 3), i, np.float32))),
            (f"./{key}.boxes.npy", npy(np.full((i, 4), i, np.int16))),
        ]
    ds = bm.open(shard(tmp_path / name, members, form))
    assert list(ds.schema) == ["jpg", "seg.png", "cls", "txt", "json", "npy", "boxes.npy"]
    assert rows_of(ds, "jpg") == [b"", b"j" * 700, b"j" * 1400]
    assert rows_of(ds, "seg.png") == [b"p", b"pp", b"ppp"]
    batch = ds[:]
    assert batch["cls"].tolist() == [-1, 0, 1]
    assert list(batch["txt"]) == ["", "ü", "üü"]
    assert list(batch["json"]) == [f'{{"i": {i}}}' for i in range(3)]
    assert batch["npy"].dtype == np.float32
    assert np.array_equal(batch["npy"], [np.full((2, 3), i) for i in range(3)])
    for i in range(3):
        assert np.array_equal(batch["boxes.npy"][i], np.full((i, 4), i))
    assert list(bm.open(tmp_path / name, fields=["__key__"])[:]["__key__"]) == keys


def test_arrays_of_different_dtypes_in_two_shards_are_promoted(tmp_path):
    for i, dtype in enumerate((np.uint8, np.float32)):
        shard(tmp_path / f"{i}.tar", [("a.npy", npy(np.array([i, 7], dtype)))])
    assert bm.open(tmp_path / "*.tar")[:]["npy"].tolist() == [[0, 7], [1, 7]]


def test_arrays_with_no_column_form_come_as_bytes(tmp_path):
    arrays = [npy(np.ones((2, 3))), npy(np.ones((3, 2)).T)]
    path = shard(tmp_path / "a.tar", zip(["0.npy", "1.npy"], arrays, strict=True))
    with pytest.warns(UserWarning, match="comes as the bytes of its files"):
        assert rows_of(bm.open(path), "npy") == arrays


def test_members_need_not_be_neighbours_and_strays_are_counted(tmp_path):
    members = [("README.md", b"-"), ("b.jpg", b"b"), ("a.cls", b"1"), ("._a.jpg", b"-")]
    path = shard(tmp_path / "a.tar", [*members, ("a.jpg", b"a"), ("b.cls", b"2"), ("x", b"-")])
    with pytest.warns(UserWarning, match="passed over 3 files"):
        ds = bm.open(path)
    assert (rows_of(ds, "jpg"), ds[:]["cls"].tolist()) == ([b"b", b"a"], [2, 1])


def test_a_missing_member_is_an_error_unless_it_is_allowed(tmp_path):
    members = [("a.jpg", b"a"), ("a.cls", b"1"), ("a.txt", b"t"), ("b.png", b"b")]
    path = shard(tmp_path / "a.tar", members)
    with pytest.raises(bm.FormatError, match=r"a\.tar: the sample 'b' in row 1 has no member .jpg"):
        bm.open(path)
    ds = bm.open(path, fields=["jpg;png", "cls?", "txt?", "png?"])
    assert (rows_of(ds, "jpg;png"), rows_of(ds, "png?")) == ([b"a", b"b"], [b"", b"b"])
    assert (ds[:]["cls?"].tolist(), list(ds[:]["txt?"])) == ([1, -1], ["t", None])
    shard(tmp_path / "b.tar", samples([1]))
    with pytest.raises(ValueError, match=r"c\.tar.*'cls'"):
        bm.open([tmp_path / "b.tar", shard(tmp_path / "c.tar", [("c.jpg", b"c")])])


def test_a_class_that_is_no_integer_is_refused(tmp_path):
    path = shard(tmp_path / "a.tar", [("a.jpg", b"a"), ("a.cls", b"1.5")])
    with pytest.raises(bm.FormatError, match=r'a\.tar: a\.cls: expected an integer, found "1.5"'):
        bm.open(path)


def test_braces_patterns_and_folders_find_the_shards(tmp_path, command):
    for i in range(8, 12):
        shard(tmp_path / f"s-{i:06}.tar", samples([2 * i, 2 * i + 1]))
    (tmp_path / "sizes.json").write_text("{}")
    (tmp_path / "preview.png").write_text("-")
    for source in ("s-{000008..000011}.tar", "s-0000{08,09,10,11}.tar", "*.tar", ""):
        assert bm.open(tmp_path / source)[:]["cls"].tolist() == list(range(16, 24))
    with pytest.raises(FileNotFoundError, match=r"s-000012\.tar"):
        bm.open(tmp_path / "s-{000008..000012}.tar")
    assert "WebDataset shard" in command("inspect", tmp_path / "s-{000008..000009}.tar")
    assert "17" in command("head", tmp_path / "s-000008.tar")
    shard(tmp_path / "s-000012.tar", [])
    with pytest.warns(UserWarning, match="s-000012.tar, as it is empty"):
        assert len(bm.open(tmp_path)) == 8
    (tmp_path / "s-000012.tar").write_bytes(b"?" * 2000)
    with pytest.raises(bm.FormatError, match=r"s-000012\.tar"):
        bm.open(tmp_path)
    (tmp_path / "s-000012.tar").rename(tmp_path / "last.tar")
    with pytest.raises(bm.FormatError, match=r"last\.tar"):
        bm.open(tmp_path)


def test_images_in_folders_are_samples_in_a_numbered_shard_or_by_their_extension(tmp_path):
    members = [("b/1.jpg", b"1"), ("a/2.jpg", b"2")]
    assert rows_of(bm.open(shard(tmp_path / "s-000.tar", members)), "jpg") == [b"1", b"2"]
    assert rows_of(bm.open(shard(tmp_path / "s.tar", members)), "image") == [b"2", b"1"]
    assert rows_of(bm.open(tmp_path / "s.tar", fields=["jpg"]), "jpg") == [b"1", b"2"]
    flat = shard(tmp_path / "s.tar", [("cat.2.jpg", b"2"), ("cat.1.png", b"1")])
    assert rows_of(bm.open(flat, fields=["image"]), "image") == [b"1", b"2"]


def test_a_cut_or_damaged_shard_never_opens_quietly(tmp_path):
    whole = shard(tmp_path / "a.tar", samples(range(3), 200), tarfile.GNU_FORMAT).read_bytes()
    sample = 5 * 512
    for cut in (sample + 100, sample + 700, 2 * sample - 100):
        (tmp_path / "a.tar").write_bytes(whole[:cut])
        with pytest.raises(bm.FormatError, match=r"a\.tar: .*cut short"):
            bm.open(tmp_path / "a.tar")
        assert not bm.check(tmp_path / "a.tar").ok
    (tmp_path / "a.tar").write_bytes(whole[: 2 * sample])
    with pytest.warns(UserWarning, match="lacks its end marker"):
        assert len(bm.open(tmp_path / "a.tar")) == 2
    for junk in (b"?" * 512, bytes(512)):
        (tmp_path / "a.tar").write_bytes(whole[:sample] + junk + whole[sample + 512 :])
        with pytest.raises(bm.FormatError, match=r"a\.tar: .*damaged"):
            bm.open(tmp_path / "a.tar")


def test_remote_shards_take_few_large_requests(tmp_path, serve):
    contents = {
        f"s-{i}.tar": shard(
            tmp_path / "a.tar", samples(range(i * 500, i * 500 + 500), 4000)
        ).read_bytes()
        for i in range(4)
    }
    server = serve(servers.files(contents))
    ds = bm.open(server.url + "/s-{0..3}.tar")
    assert len(server.requests) < 30
    server.requests.clear()
    server.sent = 0
    rows = []
    for batch in bm.Loader(ds, 20, shuffle=True, memory="32MiB"):
        assert [int(image[-5:].tobytes()) for image in batch["jpg"]] == batch["cls"].tolist()
        rows += batch["cls"].tolist()
    assert rows != sorted(rows) == list(range(2000))
    assert len(server.requests) < 200
    local = bm.Loader(bm.open(list(contents.values())), 20, shuffle=True, memory="32MiB")
    assert rows == [row for batch in local for row in batch["cls"]]
    assert server.sent < 1.2 * sum(map(len, contents.values()))


def test_public_shards_have_the_bytes_that_tarfile_finds(corpus):
    paths = list(corpus.glob("images/webdataset-*"))
    assert paths
    for path in paths:
        ds = bm.open(path)
        with tarfile.open(path) as tar:
            for name in list(ds.schema):
                stored = [tar.extractfile(m).read() for m in tar if m.name.endswith(name)]
                found = ds[:][name].tolist() if name == "cls" else rows_of(ds, name)
                assert found == ([*map(int, stored)] if name == "cls" else stored)
            assert len(ds) * len(list(ds.schema)) == len(tar.getmembers())


def test_extensions_that_only_later_shards_have_are_logged(tmp_path, caplog):
    shard(tmp_path / "a-000000.tar", samples([0]))
    shard(tmp_path / "a-000001.tar", [*samples([1]), ("00001.TXT", b"a cat")])
    with caplog.at_level("INFO", "batchmill"):
        assert list(bm.open(tmp_path).schema) == ["jpg", "cls"]
    assert "left out txt, which" in caplog.text and "a-000001.tar has" in caplog.text
