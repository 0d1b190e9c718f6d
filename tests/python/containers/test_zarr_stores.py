"""Finding stores, their metadata, and reading them from servers."""

import json
import struct
import zipfile

import numcodecs
import numpy as np
import pytest
import zarr
from network import *  # noqa: F403
from servers import Answer, files
from support import assert_epoch_equals, assert_same, write_h5
from zarr_support import contents, edit, quietly, write_store, zipped

import batchmill as bm

X = np.arange(1, 61, dtype="i4").reshape(20, 3)


def rows_of(source, **options):
    return bm.open(source, **options)[:]["x"]


@pytest.mark.parametrize("version", [2, 3])
def test_an_arrays_folder_opens_as_one_field(tmp_path, version):
    store = write_store(tmp_path / "s.zarr", version, x=X)
    assert_same(rows_of(f"{store}/x/"), X)
    assert_same(rows_of(zipped(store / "x", tmp_path / "x.zarr.zip")), X)
    assert_same(rows_of((store / "x").rename(tmp_path / "x.zarr")), X)


def test_stores_are_found_in_a_list_a_pattern_and_a_folder(tmp_path):
    for number in (1, 10):
        write_store(tmp_path / f"part_{number}.zarr", x=X * number)
    zipped(write_store(tmp_path / "other/s", 2, x=X * 2), tmp_path / "part_2.zarr.zip")
    (tmp_path / "notes.txt").write_text("Not data.")
    expected = np.concatenate([X, X * 2, X * 10])
    assert_same(rows_of(tmp_path), expected)
    assert_same(rows_of(tmp_path / "part_*"), expected)
    zipped(tmp_path / "part_1.zarr", tmp_path / "part_1.zarr.zip")
    assert_same(rows_of(tmp_path), expected)
    mixed = [write_h5(tmp_path / "other/a.h5", x=X * 3), tmp_path / "part_1.zarr"]
    assert_same(rows_of(mixed), np.concatenate([X * 3, X]))


def test_hdf5_files_come_before_the_stores_beside_them(tmp_path):
    store = write_store(tmp_path / "b.zarr", x=X * 2)
    write_h5(tmp_path / "a.h5", x=X)
    with pytest.warns(UserWarning, match=r"b\.zarr: skipped, as HDF5 files come first"):
        assert_same(rows_of(tmp_path / "[ab].*"), X)
    zipped(store, tmp_path / "c.zip")
    with pytest.warns(UserWarning, match=r"b\.zarr.*: skipped"):
        assert_same(rows_of(tmp_path), X)
    write_h5(store / "inside.h5", x=X * 3)
    assert_same(rows_of(store), X * 3)
    assert_same(rows_of(zipped(store, tmp_path / "d.zip")), X * 3)


@pytest.mark.parametrize("name", ["zarr.json", ".zgroup", ".zarray"])
def test_a_stray_document_does_not_hide_hdf5_files(tmp_path, name):
    write_h5(tmp_path / "a.h5", x=X)
    (tmp_path / name).write_text("not JSON")
    assert_same(rows_of(tmp_path), X)


def test_stores_in_subfolders_are_named_and_two_stars_read_each_once(tmp_path):
    write_store(tmp_path / "a.zarr", x=X)
    write_store(tmp_path / "more/b.zarr", 2, x=-X)
    with pytest.warns(UserWarning, match=r"such as .*more/b\.zarr.*\*\*/\*\.zarr"):
        assert_same(rows_of(tmp_path), X)
    for pattern in ("**", "**/*.zarr"):
        assert_same(rows_of(tmp_path / pattern), np.concatenate([X, -X]))


def test_nested_keys_that_the_metadata_does_not_tell_of_are_not_zeros(tmp_path):
    keys = {"chunk_key_encoding": {"name": "v2", "separator": "/"}}
    store = write_store(tmp_path / "s.zarr", 2, options=keys, x=X)
    edit(store / "x/.zarray", dimension_separator=None)
    with pytest.raises(bm.FormatError, match='it lies at 0/0; add "dimension_separator"'):
        rows_of(store)


def test_strings_of_variable_length_may_have_a_fixed_type(tmp_path):
    """As zarr-python 3.0 wrote them in version 2."""
    words = ["a", "", "日本"]
    store = write_store(tmp_path / "s.zarr", 2, x=np.array(words, "T"))
    edit(store / "x/.zarray", dtype="<U2")
    assert rows_of(store) == words


def test_a_store_among_others_that_has_no_metadata_is_an_error(tmp_path):
    write_store(tmp_path / "a.zarr", x=X)
    (tmp_path / "b.zarr").mkdir()
    with pytest.raises(bm.FormatError, match=r"b\.zarr: it has no zarr\.json"):
        bm.open(tmp_path)
    with pytest.raises(FileNotFoundError, match="no file matches"):
        bm.open(tmp_path / "a.zarr/x/c/*")


def test_a_store_outlasts_a_change_of_the_working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ds = bm.open(write_store("s.zarr", x=X))
    monkeypatch.chdir("/")
    assert_same(ds[:]["x"], X)


@pytest.mark.parametrize("version", [2, 3])
def test_groups_of_episodes_are_joined_in_natural_order(tmp_path, version):
    episodes = {f"data/demo_{number}/x": X[:number] for number in (10, 2, 1)}
    store = write_store(tmp_path / "s.zarr", version, **episodes)
    # A group needs no document of its own.
    (store / "data/demo_2" / (".zgroup", "zarr.json")[version - 2]).unlink()
    assert_same(rows_of(store, group="data/demo_*"), np.concatenate([X[:1], X[:2], X[:10]]))


@pytest.mark.parametrize("version", [2, 3])
def test_on_a_disk_an_arrays_own_document_comes_before_an_old_copy(tmp_path, version):
    store = write_store(tmp_path / "s.zarr", version, True, x=X)
    zarr.open_array(store / "x").append(X)
    assert_same(rows_of(store), np.concatenate([X, X]))
    (store / "x" / (".zarray", "zarr.json")[version - 2]).unlink()
    assert_same(rows_of(store), X)


def test_the_last_of_a_zips_repeated_members_counts(tmp_path):
    archive = zipped(write_store(tmp_path / "old", x=X), tmp_path / "s.zip")
    with zipfile.ZipFile(archive, "a") as file, quietly():
        for key, data in contents(write_store(tmp_path / "new", x=-X)).items():
            file.writestr(key, data)
    assert_same(rows_of(archive), -X)


@pytest.mark.parametrize("members", [65_535, 65_536])
def test_a_zip_may_have_more_members_than_its_short_count_holds(tmp_path, members):
    store = contents(write_store(tmp_path / "s", x=X))
    with zipfile.ZipFile(tmp_path / "s.zip", "w") as file:
        for number in range(members - len(store)):
            file.writestr(f"x/.{number}", b"")
        for key, data in store.items():
            file.writestr(key, data)
    assert_same(rows_of(tmp_path / "s.zip"), X)


@pytest.mark.parametrize(
    ("dtype", "spelling", "value"),
    [
        ("f4", "NaN", np.nan),
        ("f4", float("nan"), np.nan),
        ("f8", "-Infinity", -np.inf),
        ("f8", float("-inf"), -np.inf),
        ("f2", "Infinity", np.inf),
        ("f2", "0x3e00", 1.5),
        ("f4", "0xc0200000", -2.5),
        ("f8", "0x3ff8000000000000", 1.5),
        ("f8", 3, 3),
        ("c8", ["NaN", "0x3f800000"], complex(np.nan, 1)),
        ("u8", 2**64 - 1, 2**64 - 1),
        ("i8", -(2**63), -(2**63)),
        ("i2", -3.0, -3),
        ("i2", "12", 12),
        ("i2", None, 0),
        ("?", True, True),
        ("?", 1, True),
        ("M8[s]", "NaT", -(2**63)),
        ("M8[s]", 86400, 86400),
        ("V2", [1, 255], [1, 255]),
        ("V2", "Af8=", [1, 255]),
    ],
)
def test_each_spelling_of_a_fill_value(tmp_path, dtype, spelling, value):
    with quietly():
        zarr.create_array(tmp_path / "x", shape=(2,), dtype=dtype)
    edit(tmp_path / "x/zarr.json", fill_value=spelling)
    dtype = {"M8[s]": "i8", "V2": "u1"}.get(dtype, dtype)
    assert_same(rows_of(tmp_path / "x"), np.array([value, value], dtype))


def test_arrays_of_arrays_and_nested_records_of_version_2(tmp_path):
    """zarr-python 3 reads neither, so they are written by hand."""
    tokens = [np.arange(count, dtype=">u2") for count in (3, 0, 2)]
    records = np.zeros(3, [("a", [("b", ">i2"), ("c", "<f4", (2,))])])
    records["a"]["b"], records["a"]["c"] = [1, 2, 3], X[:3, :2]
    chunk = struct.pack("<I", 3) + b"".join(
        struct.pack("<I", t.nbytes) + t.tobytes() for t in tokens
    )
    store = write_store(tmp_path / "s.zarr", 2, t=X[:3, 0], r=X[:3, 0], options={"chunks": (3,)})
    edit(store / "t/.zarray", dtype="|O", filters=[{"id": "vlen-array", "dtype": ">u2"}])
    edit(store / "r/.zarray", dtype=records.dtype.descr)
    for name, data in {"t": chunk, "r": records.tobytes()}.items():
        edit(store / name / ".zarray", compressor={"id": "gzip"}, fill_value=None)
        # A gzip file may have several members.
        parts = (numcodecs.GZip().encode(part) for part in (data[:5], data[5:]))
        (store / name / "0").write_bytes(b"".join(parts))
    batch = bm.open(store)[:]
    assert [row.tolist() for row in batch["t"]] == [[0, 1, 2], [], [0, 1]]
    assert_same(batch["r/a/b"], records["a"]["b"])
    assert_same(batch["r/a/c"], records["a"]["c"])


def test_attributes_are_numbers_strings_or_json_text(tmp_path):
    store = write_store(tmp_path / "s.zarr", 2, x=X)
    stored = {"n": 3, "grid": [[1.5, np.nan]], "say": 'a "NaN\\', "tree": {"a": [1]}, "none": None}
    (store / "x/.zattrs").write_text(json.dumps(stored), encoding="utf-8-sig")
    found = bm.attributes(store, "x")
    assert_same(found.pop("grid"), stored["grid"])
    assert found == {"n": 3, "say": stored["say"], "tree": '{"a":[1]}'}


def test_inspect_tells_the_storage(tmp_path):
    (item,) = bm.inspect(write_store(tmp_path / "s.zarr", x=X, options={"shards": (8, 3)}))
    assert (item.path, item.shape, item.type) == ("x", (20, 3), "int32")
    assert item.storage == "shards (8, 3), chunks (4, 3), zstd"


def served(serve, store, name="s.zarr"):
    server = serve(files({f"{name}/{key}": data for key, data in contents(store).items()}))
    return server, f"{server.url}/{name}"


@pytest.mark.usefixtures("fence")
class TestHttp:
    @pytest.mark.parametrize("version", [2, 3])
    @pytest.mark.parametrize("name", ["s.zarr", "plain"])
    def test_consolidated_metadata_stands_in_for_a_listing(self, tmp_path, serve, version, name):
        values = X * (np.arange(20) // 4 != 2)[:, None]
        store = write_store(tmp_path / "s", version, True, **{"g/x": values, "y": X})
        server, url = served(serve, store, name)
        ds = bm.open(url)
        assert len(server.requests) <= 3
        assert_epoch_equals(bm.Loader(ds, 3, shuffle=True), {"g/x": values, "y": X})
        assert bm.check(url).ok

    @pytest.mark.parametrize("compressors", ["auto", None])
    def test_a_chunk_costs_one_request(self, tmp_path, serve, compressors):
        values = np.random.default_rng(0).integers(0, 256, (12, 50_000), "u1")
        store = write_store(tmp_path / "s", 3, True, {"compressors": compressors}, x=values)
        server, url = served(serve, store)
        ds = bm.open(url)
        server.requests.clear()
        assert_same(ds[:]["x"], values)
        assert len(server.requests) == 3

    def test_a_chunk_may_be_longer_than_the_first_answer(self, tmp_path, serve):
        values = np.random.default_rng(0).integers(0, 256, (4, 1_100_000), "u1")
        server, url = served(serve, write_store(tmp_path / "s", 3, True, x=values))
        assert_same(rows_of(url), values)
        assert server.sent < 1.01 * values.nbytes

    def test_without_it_the_arrays_have_to_be_named(self, tmp_path, serve):
        _, url = served(serve, write_store(tmp_path / "s", x=X, options={"shards": (8, 3)}))
        assert_same(rows_of(url, fields="x"), X)
        assert_same(rows_of(f"{url}/x"), X)
        with pytest.raises(bm.Error, match="no consolidated metadata; name the arrays"):
            bm.open(url)

    @pytest.mark.parametrize("code", [401, 403])
    def test_a_chunk_that_is_denied_is_not_a_missing_one(self, tmp_path, serve, code):
        server, url = served(serve, write_store(tmp_path / "s", consolidated=True, x=X))
        server.always = lambda ask, answer: Answer(code) if "c/2" in ask.path else answer(ask)
        with pytest.raises(bm.Error, match=rf"x/c/2/0.*{code}"):
            rows_of(url)

    def test_a_row_of_a_large_shard_or_zip_costs_little_of_it(self, tmp_path, serve):
        values = np.random.default_rng(0).integers(0, 256, (400, 20_000), "u1")
        store = write_store(tmp_path / "s", x=values, options={"shards": values.shape})
        server, url = served(serve, store)
        archive = zipped(write_store(tmp_path / "z", x=values), tmp_path / "s.zip")
        other = serve(files({"s.zip": archive.read_bytes()}))
        for one, source in ((server, url), (other, f"{other.url}/s.zip")):
            assert_same(bm.open(source, "x")[200:201]["x"], values[200:201])
            assert one.sent < values.nbytes / 10


def test_stores_on_s3_are_listed_and_matched(tmp_path, seaweedfs, fence, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL", seaweedfs.url)
    for version in (2, 3):
        store = write_store(tmp_path / "s", version, x=(X - 1) // 12 * version)
        for key, data in contents(store).items():
            seaweedfs.put(f"public/stores/v{version}.zarr/{key}", data)
    assert_same(rows_of("s3://public/stores/v2.zarr"), (X - 1) // 12 * 2)
    for source in [
        f"s3://public/{end}" for end in ("stores/*.zarr", "stores/", "sto*/v?.zarr", "stores/**")
    ]:
        assert_same(rows_of(source), np.concatenate([(X - 1) // 12 * 2, (X - 1) // 12 * 3]))
    with pytest.raises(bm.Error, match="403"):
        bm.open("s3://private/s.zarr")
