"""Arrow output and input, with pyarrow, Polars and DuckDB as the clients."""

import gc
import pickle

import duckdb
import h5py
import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import scipy.sparse
from support import assert_same, numbered

import batchmill as bm

ROWS = 11
NUMBERS = ["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8"]


def counting(*shape, dtype="i2"):
    return (np.arange(ROWS * np.prod(shape, dtype=int)) % 7).reshape(ROWS, *shape).astype(dtype)


def valid(table):
    table.validate(full=True)
    return table


@pytest.fixture(scope="module")
def every_type(tmp_path_factory):
    """A file, and the Arrow table that it stands for."""
    path = tmp_path_factory.mktemp("arrow") / "a.h5"
    columns = {}
    with h5py.File(path, "w", track_order=True) as file:

        def add(name, data, rows, kind, **options):
            file.create_dataset(name, data=data, **options)
            columns[name] = pa.array(rows, kind)

        for dtype in map(np.dtype, NUMBERS):
            data = counting(dtype=dtype)
            add(dtype.name, data.astype(dtype.newbyteorder(">")), data, pa.from_numpy_dtype(dtype))
        add("line", counting(3), counting(3).tolist(), pa.list_(pa.int16(), 3))
        flags = counting(2, 3, dtype="?")
        add("grid", flags, flags.tolist(), pa.list_(pa.list_(pa.bool_(), 3), 2), compression="gzip")
        add("hollow", counting(2, 0), [[]] * ROWS, pa.list_(pa.int16()))
        pair = pa.struct({"real": pa.list_(pa.float32(), 2), "imag": pa.list_(pa.float32(), 2)})
        waves = (counting(2) * (1 - 2j)).astype("c8")
        add("wave", waves, [(row.real, row.imag) for row in waves], pair)
        ids = np.array([np.arange(row % 4, dtype="i4") for row in range(ROWS)], object)
        add("ids", ids, list(ids), pa.list_(pa.int32()), dtype=h5py.vlen_dtype("i4"))
        texts = ["é😀" * (row % 3) for row in range(ROWS)]
        add("text", texts, texts, pa.string())
        add("pairs", [["a", "bc"]] * ROWS, [["a", "bc"]] * ROWS, pa.list_(pa.string(), 2))
        add("code", np.array([b"\xff"] * ROWS, "S3"), [b"\xff"] * ROWS, pa.binary())
        colour = h5py.enum_dtype({f"c{n}": n for n in range(7)}, "u1")
        add("colour", counting(), counting(), pa.uint8(), dtype=colour)
        events = np.zeros(ROWS, np.dtype([("n", "u1"), ("at", [("x", "f8", (2,))])], align=True))
        events["n"], events["at"]["x"] = counting(), counting(2)
        kind = pa.struct({"n": pa.uint8(), "at": pa.struct({"x": pa.list_(pa.float64(), 2)})})
        add("events", events, [(row["n"], (row["at"]["x"],)) for row in events], kind)
        file["group/deep/n"] = counting()
        kind = pa.struct({"deep": pa.struct({"n": pa.int16()})})
        columns["group"] = pa.array([((n,),) for n in counting()], kind)
    return path, pa.table(columns)


@pytest.mark.parametrize("batch_size", [None, 1, 4])
def test_every_type_has_its_arrow_form(every_type, batch_size):
    path, expected = every_type
    table = valid(bm.open(path).to_arrow(batch_size))
    assert table.schema == expected.schema
    assert table.equals(expected)
    sizes = {None: [ROWS], 1: [1] * ROWS, 4: [4, 4, 3]}[batch_size]
    assert [len(batch) for batch in table.to_batches()] == sizes


@pytest.mark.parametrize("rows", [[], [7, 2, 2], slice(3, 9)], ids=str)
def test_views_go_through_the_c_stream(every_type, rows):
    path, expected = every_type
    table = valid(pa.table(bm.open(path).take(rows)))
    assert table.equals(expected.take(np.arange(ROWS)[rows]))


def test_polars_duckdb_and_parquet_read_a_dataset(every_type, tmp_path):
    path, expected = every_type
    expected = expected.drop_columns("float16")  # DuckDB has no such type.
    with open(path, "rb") as file:
        ds = bm.open(file, expected.column_names)
        assert pl.DataFrame(ds).to_dicts() == expected.to_pylist()
        for _ in range(2):
            found = duckdb.sql("select * from ds").fetchall()
            assert found == duckdb.sql("select * from expected").fetchall()
        duckdb.from_arrow(ds).write_parquet(str(tmp_path / "a.parquet"))
    assert pq.read_table(tmp_path / "a.parquet").to_pylist() == expected.to_pylist()


def test_sparse_rows_are_lists_of_indices_and_values():
    matrix = scipy.sparse.csr_array(([1, 1, 1, 5], [2, 2, 0, 1], [0, 3, 3, 4]), (3, 4), "f4")
    assert valid(bm.from_arrays({"X": matrix}).to_arrow())["X"].to_pylist() == [
        {"indices": [0, 2], "values": [1, 2]},
        {"indices": [], "values": []},
        {"indices": [1], "values": [5]},
    ]


@pytest.mark.parametrize("labels", [["b", "é"], [7, -3], [0.5, 2.0], [True, False]], ids=str)
def test_missing_categories_and_strings_are_nulls(labels):
    kinds = pa.DictionaryArray.from_arrays(pa.array([1, None, 0], "int32"), labels, ordered=True)
    table = pa.table({"kind": kinds, "name": ["a", None, ""]})
    ds = bm.from_arrow(table)
    assert (ds.schema["kind"].categories, ds[:]["kind"].tolist()) == (labels, [1, -1, 0])
    assert valid(ds.to_arrow()).equals(table)
    assert pl.DataFrame(ds).to_dicts() == table.to_pylist()
    assert duckdb.sql("select kind from ds").fetchall() == [(labels[1],), (None,), (labels[0],)]


@pytest.mark.parametrize(
    "bad", [b"\xe9", b"\xc0\x80", b"\xed\xa0\x80", b"\xf4\x90\x80\x80", b"\xc3"]
)
def test_a_string_that_is_not_utf8_needs_binary(bad):
    ds = bm.from_arrays({"name": ["é", bad, b"\xa9"]})
    with pytest.raises(bm.FormatError, match=r"name: row 1 .*binary=True"):
        ds.to_arrow()
    assert valid(ds.to_arrow(binary=True))["name"].to_pylist() == ["é".encode(), bad, b"\xa9"]


def test_damage_reaches_each_kind_of_client_after_the_good_batches(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        array = file.create_dataset("x", data=np.arange(40), chunks=(10,), compression="gzip")
        array.id.write_direct_chunk((20,), b"not gzip")
    ds = bm.open(tmp_path / "a.h5")
    reader = ds.to_arrow(10, streaming=True)
    assert [reader.read_next_batch()["x"][0].as_py() for _ in range(2)] == [0, 10]
    with pytest.raises(bm.FormatError, match="x: the chunk of rows 20 to 29"):
        reader.read_next_batch()
    with pytest.raises(OSError, match="x: the chunk of rows 20 to 29"):
        pa.table(ds)


def test_default_batches_are_bounded_even_if_late_rows_are_longer():
    rows = [np.zeros(1, "u1")] * 5000 + [np.full(1 << 20, n, "u1") for n in range(12)]
    table = bm.from_arrays({"blob": rows}).to_arrow()
    assert max(batch.nbytes for batch in table.to_batches()) <= 4 << 20
    assert [row.values[0].as_py() for row in table["blob"][5000:]] == list(range(12))


def test_batches_outlive_their_dataset_and_stream():
    reader = pa.RecordBatchReader.from_stream(numbered(200_000))
    column = reader.read_next_batch()["n"]
    reader.read_next_batch()
    del reader
    gc.collect()
    assert_same(column.to_numpy(), np.arange(len(column)))


def test_what_arrow_cannot_hold_is_refused():
    with pytest.raises(ValueError, match="'a' is both a field and a group"):
        bm.from_arrays({"a": [1], "a/b": [2]}).to_arrow()
    with pytest.raises(ValueError, match="batch_size"):
        numbered(3).to_arrow(0)


def test_from_arrow_gives_back_what_it_was_given(every_type):
    _, table = every_type
    chunked = pa.concat_tables([table.slice(5), table.slice(0, 0), table.slice(1, 3)])
    for given in (table, chunked, table.slice(0, 0)):
        ds = bm.from_arrow(given.to_reader())
        assert valid(ds.to_arrow()).equals(given)
        assert pickle.loads(pickle.dumps(ds)).to_arrow().equals(given)
    assert (ds.schema["events/at/x"].shape, ds.schema["ids"].shape) == ((2,), (None,))


def test_from_arrow_does_not_copy():
    values = np.arange(6)
    lists = pa.LargeListArray.from_arrays([0, 1, 6], values)
    ds = bm.from_arrow(pa.table({"ids": lists, "n": values[:2]}))
    values[1] = 99
    assert (ds[1]["n"], ds[1]["ids"][0]) == (99, 99)


def test_from_arrow_takes_frames_and_query_results():
    rows = {"text": ["short", None, "longer than twelve bytes"], "ids": [[1], [], [2, 3]]}
    frame = pl.DataFrame(rows).with_columns(kind=pl.col("text").cast(pl.Categorical))
    for given in (frame, duckdb.sql("select * from frame"), frame.to_pandas()):
        assert bm.from_arrow(given).to_arrow().to_pylist() == frame.to_dicts()


def test_from_arrow_gives_shapes_to_tensors_and_nested_lists():
    cubes = counting(2, 3)[:3]
    table = pa.table(
        {
            "tensor": pa.FixedShapeTensorArray.from_numpy_ndarray(cubes),
            "matrix": [[[1, 2], [3, 4]], [], [[5], [6], [7]]],
            "hits": [[{"e": 1.0}], [], [{"e": 2.0}, {"e": None}]],
            "when": pa.array([1, 2, 3], pa.timestamp("s")),
            "key": pa.array([b"ab", b"cd", b"ef"], pa.binary(2)),
        }
    ).slice(1)
    ds = bm.from_arrow(table)
    assert_same(ds[:]["tensor"], cubes[1:])
    assert_same(ds[1]["matrix"], [[5], [6], [7]])
    assert_same(ds[1]["hits/e"], [2, np.nan])
    assert (ds[1]["when"], ds[1]["key"]) == (3, "ef")
    assert valid(ds.to_arrow())["matrix"].equals(table["matrix"])


@pytest.mark.parametrize(
    ("column", "reason"),
    [
        ([1, None], "nulls, which int64"),
        ([[1], None], "null lists"),
        ([["a"], []], "lists of strings"),
        ([[[1], [2, 3]], []], "inner lists"),
        ([[[[1]]], []], "first two axes"),
        (pa.array([1, 2], pa.decimal128(5)), "no column form"),
        ([None, None], "no column form"),
    ],
)
def test_from_arrow_warns_of_what_it_leaves_out(column, reason):
    table = pa.table({"odd": column, "n": [1, 2]})
    with pytest.warns(UserWarning, match=f"odd .*{reason}"):
        assert list(bm.from_arrow(table).schema) == ["n"]
    with pytest.raises(TypeError, match=f"odd: .*{reason}"):
        bm.from_arrow(table, ["n", "odd"])


def test_from_arrow_reports_a_failing_stream_and_other_objects():
    def batches():
        yield pa.record_batch({"n": [1]})
        raise RuntimeError("out of rows")

    with pytest.raises(bm.Error, match="out of rows"):
        bm.from_arrow(pa.RecordBatchReader.from_batches(pa.schema({"n": pa.int64()}), batches()))
    with pytest.raises(TypeError, match="record batches"):
        bm.from_arrow(pa.chunked_array([[1]]))
    with pytest.raises(TypeError, match="found dict"):
        bm.from_arrow({"n": [1]})


def test_a_permuted_tensor_is_refused_and_not_transposed():
    cubes = np.arange(24).reshape(2, 3, 4)
    turned = pa.FixedShapeTensorArray.from_numpy_ndarray(cubes.transpose(0, 2, 1))
    with pytest.raises(TypeError, match="its tensor axes are permuted"):
        bm.from_arrow(pa.table({"t": turned}), "t")


@pytest.mark.parametrize("kind", [pa.binary(), pa.large_binary(), pa.binary_view(), pa.binary(2)])
def test_a_binary_column_is_bytes_throughout_if_any_value_is_no_text(kind):
    values = [b"ab", None, b"\xff\xd8"]
    ds = bm.from_arrow(pa.table({"blob": pa.chunked_array([values[:2], values[2:]], kind)}))
    for same in (ds, pickle.loads(pickle.dumps(ds)), bm.concat([ds, ds]).take([0, 1, 2])):
        assert [batch["blob"][0] for batch in bm.Loader(same, 1)] == values
        assert same[0]["blob"] == b"ab"
    assert ds.windows({"blob": [0, 2]})[0]["blob"] == [b"ab", b"\xff\xd8"]


def coded(indices, labels, kind="int8", ordered=True):
    return pa.DictionaryArray.from_arrays(pa.array(indices, kind), labels, ordered=ordered)


def labels_and_order(*batches):
    ds = bm.from_arrow(pa.table({"kind": pa.chunked_array(batches)}))
    field, codes = ds.schema["kind"], ds[:]["kind"]
    rows = [None if code < 0 else field.categories[code] for code in codes]
    assert rows == [value for batch in batches for value in batch.to_pylist()]
    return field.categories, field.ordered


def test_ordered_dictionaries_keep_their_order_across_record_batches():
    batches = [coded([1, None], labels) for labels in (["lo", "hi"], ["mid", "hi"], ["lo", "mid"])]
    assert labels_and_order(*batches) == (["lo", "mid", "hi"], True)
    for other in (["hi", "lo"], ["mid", "hi"]):
        with pytest.warns(UserWarning, match="kind: .* the same dictionary"):
            assert not labels_and_order(batches[0], coded([0], other))[1]


@pytest.mark.parametrize("kind", ["int8", "uint8", "uint32", "int64", "uint64"])
def test_a_dictionary_may_have_any_indices_and_hold_nulls_and_repeats(kind):
    for labels in (["b", None, "a", "b"], [7, None, 3, 7]):
        assert labels_and_order(coded([3, 1, None, 2, 0], labels, kind))[0] == labels[::2]
    assert labels_and_order(coded([1, 0], ["b", "a"], kind)) == (["b", "a"], True)
    assert labels_and_order(coded([None], pa.nulls(0), kind, False)) == ([], False)


def test_large_unsigned_numbers_in_a_dictionary_do_not_wrap():
    ds = bm.from_arrow(pa.table({"id": coded([0], pa.array([2**64 - 1], "uint64"))}))
    assert ds.schema["id"].categories == [str(2**64 - 1)]
    indices = pa.array([2**64 - 1, None], "uint64")
    with pytest.raises(bm.FormatError, match="its dictionary has only 1 values"):
        bm.from_arrow(pa.table({"id": pa.DictionaryArray.from_arrays(indices, ["a"], safe=False)}))
