"""Variable-length sequences and strings, and ragged fields that are stored as two arrays."""

import h5py
import numpy as np
import pytest
from support import assert_same

import batchmill as bm


def objects(items):
    array = np.empty(len(items), object)
    for number, item in enumerate(items):
        array[number] = item
    return array


def sequences(rng, rows, dtype="i4", longest=300):
    return [rng.integers(0, 100, rng.integers(0, longest)).astype(dtype) for _ in range(rows)]


def write_sequences(group, name, rows, dtype, **storage):
    """Through the low-level call, since h5py takes rows of equal length for a matrix."""
    array = group.create_dataset(name, (len(rows),), h5py.vlen_dtype(np.dtype(dtype)), **storage)
    if rows:
        array.id.write(h5py.h5s.ALL, h5py.h5s.ALL, objects(rows))
    return array


def assert_rows(found, expected):
    assert len(found) == len(expected)
    for one, other in zip(found, expected, strict=True):
        assert_same(one, other)


def assert_shuffled_epoch(ds, name, expected, **options):
    seen = []
    for batch in bm.Loader(ds.select(name), 16, shuffle=True, **options):
        lengths = batch.lengths[name]
        rows = [row[:length] for row, length in zip(batch[name], lengths, strict=True)]
        assert_rows(rows, [expected[row] for row in batch.rows])
        seen += batch.rows.tolist()
    assert sorted(seen) == list(range(len(expected)))


@pytest.mark.parametrize("seed", range(24))
def test_sequences_and_strings_equal_what_was_written(tmp_path, seed):
    rng = np.random.default_rng(seed)
    dtype = rng.choice(["u1", "i2", "i4", "u8", "f2", "f4", "f8", "c8", "?"])
    rows = sequences(rng, int(rng.integers(1, 300)), dtype, int(rng.choice([3, 300, 3000])))
    texts = ["é" * (len(row) % 40) + str(number) * (number % 3) for number, row in enumerate(rows)]
    storage = [{}, {"chunks": (7,), "maxshape": (None,)}, {"compression": "gzip"}][seed % 3]
    creation = h5py.h5p.create(h5py.h5p.FILE_CREATE)
    creation.set_userblock([0, 512, 0, 2048][seed % 4])
    creation.set_sizes(*[(8, 8), (4, 4), (8, 4), (4, 8), (8, 8)][seed % 5])
    path = tmp_path / "a.h5"
    with h5py.File(h5py.h5f.create(bytes(path), fcpl=creation)) as file:
        write_sequences(file, "ids", rows, dtype, **storage)
        file.create_dataset("text", data=texts, dtype=h5py.string_dtype(), **storage)
    ds = bm.open(path)
    assert (ds.schema["ids"].kind, ds.schema["ids"].shape) == ("ragged", (None,))
    picks = rng.integers(0, len(rows), 50)
    assert_rows(ds[picks]["ids"], [rows[row] for row in picks])
    assert ds[picks]["text"] == [texts[row] for row in picks]
    assert ds[:]["text"] == texts
    assert_shuffled_epoch(ds, "ids", rows, memory="2MiB")
    assert "libhdf5" not in bm.Loader(ds, 4).explain()


def test_values_larger_than_a_read_are_whole(tmp_path):
    rng = np.random.default_rng(0)
    rows = [rng.integers(0, 99, size, "i4") for size in (700_001, 5, 0, 30_000, 300_000)]
    with h5py.File(tmp_path / "a.h5", "w") as file:
        write_sequences(file, "ids", rows, "i4")
        file["text"] = ["ab" * len(row) for row in rows]
    batch = bm.open(tmp_path / "a.h5")[[0, 1, 2, 3, 4, 0]]
    assert_rows(batch["ids"], rows + rows[:1])
    assert batch["text"] == ["ab" * len(row) for row in rows + rows[:1]]


def test_rows_that_were_rewritten_or_never_written(tmp_path):
    rng = np.random.default_rng(0)
    with h5py.File(tmp_path / "a.h5", "w") as file:
        ids = file.create_dataset("ids", (400,), h5py.vlen_dtype("i2"), chunks=(16,))
        text = file.create_dataset("text", (400,), h5py.string_dtype(), chunks=(16,))
        for row in rng.integers(0, 300, 600):
            ids[row] = np.arange(rng.integers(2, 900))
            text[row] = "x" * rng.integers(0, 90)
        expected, texts = list(ids[:]), text.asstr()[:].tolist()
    batch = bm.open(tmp_path / "a.h5")[:]
    assert_rows(batch["ids"], expected)
    assert batch["text"] == texts


def test_more_rows_than_one_page_of_records(tmp_path):
    names = [f"cell{row}" for row in range(70_000)]
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["name"] = names
    assert bm.open(tmp_path / "a.h5")[60_000:]["name"] == names[60_000:]


def test_columns_that_share_the_heap_read_it_once(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        both = [file.create_dataset(name, (500,), h5py.vlen_dtype("i4")) for name in "ab"]
        for row in range(500):
            for array in both:
                array[row] = np.arange(100)
    loader = bm.Loader(bm.open(tmp_path / "a.h5"), 500)
    list(loader)
    stats = loader.stats()
    assert stats["bytes_used"] == 2 * 500 * 400
    assert stats["bytes_used"] <= stats["bytes_read"] < 1.2 * stats["bytes_used"]


@pytest.mark.parametrize("layout", [h5py.h5d.CONTIGUOUS, h5py.h5d.COMPACT])
def test_members_inside_and_beside_sequences(tmp_path, layout):
    particle = np.dtype([("id", "u1"), ("p", "f8", (3,)), ("charge", ">i2")], align=True)
    event = np.dtype(
        [("run", "i2"), ("names", h5py.string_dtype(), (2,)), ("hits", h5py.vlen_dtype(particle))]
    )
    events = np.zeros(5, event)
    for row in range(5):
        hits = np.zeros(row, particle)
        hits["id"], hits["charge"] = np.arange(row), -np.arange(row)
        hits["p"] = np.arange(3 * row).reshape(row, 3)
        events[row] = row, ("a" * row, "b"), hits
    creation = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    creation.set_layout(layout)
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("events", data=events, dcpl=creation)
    ds = bm.open(tmp_path / "a.h5")
    batch = ds[:]
    assert ds.schema["events/hits/p"].shape == (None, 3)
    assert batch["events/names"] == events["names"].tolist()
    for member in particle.names:
        assert_rows(batch[f"events/hits/{member}"], [hits[member] for hits in events["hits"]])
    assert ("libhdf5" in bm.Loader(ds, 2).explain()) == (layout == h5py.h5d.COMPACT)
    last = bm.open(tmp_path / "a.h5", "events/names", slices={"events/names": 0})
    assert last[:]["events/names"] == events["names"][:, 0].tolist()


def test_sequences_are_promoted_across_files(tmp_path):
    rows = sequences(np.random.default_rng(0), 20)
    for name, dtype, part in (("a.h5", "u1", rows[:9]), ("b.h5", "i4", rows[9:])):
        with h5py.File(tmp_path / name, "w") as file:
            write_sequences(file, "ids", [row.astype(dtype) for row in part], dtype)
    assert_rows(bm.open(tmp_path / "*.h5")[:]["ids"], rows)


def test_an_array_of_sequences_a_row_needs_a_slice(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        array = file.create_dataset("ids", (3, 2), h5py.vlen_dtype("i4"))
        for row in range(3):
            array[row, 1] = np.arange(row + 2)
    with pytest.raises(bm.FormatError, match=r"ids: its rows are arrays.*slices="):
        bm.open(tmp_path / "a.h5", "ids")
    ds = bm.open(tmp_path / "a.h5", slices={"ids": 1})
    assert_rows(ds[:]["ids"], [np.arange(row + 2, dtype="i4") for row in range(3)])


@pytest.mark.parametrize(
    ("place", "offset", "new", "message"),
    [
        ("heap", 0, b"XCOL", "expected a heap collection"),
        ("heap", 8, (2**40).to_bytes(8, "little"), "past the end of the file"),
        ("heap", 24, (2**20).to_bytes(8, "little"), "its collection ends"),
        ("record", 0, (7).to_bytes(4, "little"), "expected 28 bytes"),
        ("record", 0, (2**31).to_bytes(4, "little"), "not possible in a file"),
        ("record", 4, (2**40).to_bytes(8, "little"), "not possible in a file"),
        ("record", 12, (999).to_bytes(4, "little"), "object 999 .* found 0"),
    ],
)
def test_damage_names_the_file_field_and_row(tmp_path, place, offset, new, message):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        records = write_sequences(file, "ids", [np.arange(5, dtype="i4")], "i4").id.get_offset()
    data = bytearray((tmp_path / "a.h5").read_bytes())
    at = offset + (records if place == "record" else data.index(b"GCOL"))
    data[at : at + len(new)] = new
    (tmp_path / "a.h5").write_bytes(data)
    with pytest.raises(bm.FormatError, match=f"a.h5: ids: row 0.*{message}"):
        bm.open(tmp_path / "a.h5")[0]


@pytest.fixture(params=[(), (2,)])
def parts(request, tmp_path):
    rng = np.random.default_rng(0)
    lengths = rng.integers(0, 20, 90)
    lengths[[0, -1]] = 3
    padded = rng.integers(0, 99, (90, 20, *request.param)).astype(">i2")
    rows = [row[:length] for row, length in zip(padded, lengths, strict=True)]
    offsets = np.append(0, np.cumsum(lengths))
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("flat", data=np.concatenate(rows), compression="gzip")
        file.create_dataset("matrix", data=padded, chunks=(8, 6, *request.param))
        file.update(offsets=offsets, starts=offsets[:-1], ends=offsets[1:].astype("u2"))
        file.update(lengths=lengths.astype("u1"), too_long=lengths + 5, negative=-lengths)
    return tmp_path / "a.h5", rows


@pytest.mark.parametrize("form", ["offsets", "starts", "ends", "lengths"])
def test_flat_values_can_be_declared_ragged(parts, form):
    path, rows = parts
    ds = bm.open(path, ["ids", "lengths"], ragged={"ids": {"values": "flat", form: form}})
    assert [row.tolist() for row in ds[:]["ids"]] == [row.tolist() for row in rows]


def test_a_padded_matrix_can_be_declared_ragged(parts):
    path, rows = parts
    ds = bm.open(path, "ids", ragged={"ids": {"padded": "matrix", "lengths": "lengths"}})
    assert_rows(ds[::-1]["ids"], rows[::-1])
    assert_shuffled_epoch(ds, "ids", rows)


def test_a_declared_field_stands_in_for_its_parts(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.update(tokens=np.arange(5), offsets=[0, 2, 5], label=[7, 8])
    ds = bm.open([tmp_path / "a.h5"] * 2, ragged={"tokens": {"offsets": "offsets"}})
    assert sorted(ds.schema) == ["label", "tokens"]
    assert_same(ds[3]["tokens"], [2, 3, 4])


@pytest.mark.parametrize(
    ("declared", "error", "message"),
    [
        ({"values": "flat", "offsets": "starts"}, bm.FormatError, "declare it as starts or ends"),
        ({"values": "flat", "offsets": "ends"}, bm.FormatError, "covers the values from 3"),
        ({"values": "flat", "lengths": "too_long"}, bm.FormatError, "too_long covers"),
        ({"values": "flat", "lengths": "negative"}, bm.FormatError, "length -3 in row 0"),
        ({"values": "flat", "ends": "lengths"}, bm.FormatError, "lengths decreases at row"),
        ({"values": "flat", "offsets": "matrix"}, bm.FormatError, "flat array of integers"),
        ({"padded": "matrix", "lengths": "too_long"}, bm.FormatError, "expected 0 to 20"),
        ({"padded": "matrix", "lengths": "offsets"}, bm.FormatError, "90 rows, but .* 91"),
        ({"values": "flt", "offsets": "offsets"}, KeyError, "flat"),
        ({"padded": "matrix", "offsets": "offsets"}, ValueError, "'padded' and 'lengths'"),
    ],
)
def test_parts_that_disagree_are_refused(parts, declared, error, message):
    with pytest.raises(error, match=message):
        bm.open(parts[0], "ids", ragged={"ids": declared})[0]
