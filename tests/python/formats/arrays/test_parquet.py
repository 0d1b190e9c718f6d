"""Parquet files give what pyarrow reads from them."""

import multiprocessing
import pickle

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from array_support import all_rows, assert_loads, documents, lists, served
from servers import status
from support import assert_same, run_measured, run_python
from token_support import tokens_in

import batchmill as bm
from batchmill._files import parquet


def written(path, columns, **options):
    pq.write_table(pa.table(columns), path, **options)
    return path


@pytest.fixture
def groups_read(monkeypatch):
    """The numbers of the row groups that pyarrow is asked for."""
    groups, read = [], parquet.File.read

    def counted(self, leaf, group, rows):
        groups.append(group)
        return read(self, leaf, group, rows)

    monkeypatch.setattr(parquet.File, "read", counted)
    return groups


@pytest.mark.parametrize("seed", range(6))
def test_random_tables_equal_pyarrow(seed, tmp_path):
    rng = np.random.default_rng(seed)
    count = int(rng.integers(1, 300))
    numbers = rng.integers(0, 100, count)
    tokens = documents(count, seed=seed)
    words = [None if n % 7 == 0 else "é" * n for n in numbers]
    images = [b"\xff\xd8" + rng.bytes(n) for n in numbers]
    dense = {
        "flag": numbers > 50,
        "small": numbers.astype("u1"),
        "score": np.where(numbers % 5 == 0, np.nan, numbers).astype("f4"),
        "time": numbers.astype("M8[ms]"),
    }
    columns = {
        "skipped": pa.array([[("k", 1)]] * count, pa.map_(pa.string(), pa.int8())),
        **{name: pa.array(values, from_pandas=True) for name, values in dense.items()},
        "input_ids": pa.array(tokens, (pa.list_, pa.large_list)[seed % 2](pa.int32())),
        "pair": pa.array([[n, -n] for n in numbers], pa.list_(pa.int64(), 2)),
        "image": [{"bytes": one, "path": word} for one, word in zip(images, words, strict=True)],
        "label": pa.array([f"c{n % 3}" for n in numbers]).dictionary_encode(),
    }
    path = written(
        tmp_path / "a.parquet",
        columns,
        row_group_size=int(rng.integers(10, 200)),
        compression=["none", "snappy", "zstd"][seed % 3],
        data_page_version=["1.0", "2.0"][seed // 3],
    )
    with pytest.warns(UserWarning, match="left out skipped"):
        ds = bm.open(path)
    rows = rng.integers(0, count, 60)
    found = ds[rows]
    for name, values in {**dense, "time": numbers, "pair": np.c_[numbers, -numbers]}.items():
        assert_same(found[name], values[rows])
    assert lists(found["input_ids"]) == [tokens[row].tolist() for row in rows]
    assert list(found["image/bytes"]) == [images[row] for row in rows]
    assert list(found["image/path"]) == [words[row] for row in rows]
    assert list(found["label"]) == [f"c{numbers[row] % 3}" for row in rows]


def test_opening_reads_no_row_group_and_a_row_only_its_own(tmp_path, groups_read):
    ds = bm.open(written(tmp_path / "a.parquet", {"n": np.arange(100)}, row_group_size=10))
    assert groups_read == []
    assert (ds[57]["n"], groups_read) == (57, [5])


def test_a_folder_of_shards_is_one_dataset(tmp_path):
    rows = documents(30)
    for number, some in ((2, rows[:10]), (10, rows[10:])):
        path = written(tmp_path / f"part-{number}.parquet", {"input_ids": some})
    pq.write_metadata(pq.read_schema(path), tmp_path / "_common_metadata")
    (tmp_path / "_SUCCESS").touch()
    (tmp_path / "README.md").write_text("About")
    assert all_rows(bm.open(tmp_path), "input_ids") == lists(rows)
    (tmp_path / "part-3.parquet").write_bytes(bytes(100))
    with pytest.raises(bm.FormatError, match=r"part-3\.parquet"):
        bm.open(tmp_path)
    written(tmp_path / "part-3.parquet", {"input_ids": ["text"]})
    assert "part-3" in str(bm.check(tmp_path).problems)


def test_it_loads_like_any_dataset(tmp_path):
    rows = documents(200)
    path = written(tmp_path / "a.parquet", {"input_ids": rows}, row_group_size=32)
    assert_loads(path, "input_ids", rows, tmp_path / "cache")
    assert all_rows(pickle.loads(pickle.dumps(bm.open(path))), "input_ids") == lists(rows)


def test_the_cache_keeps_the_lengths_until_the_file_changes(tmp_path, groups_read):
    def packed():
        groups_read.clear()
        ds = bm.open(tmp_path / "a.parquet").take(range(1, 100))
        cache = bm.DiskCache(tmp_path / "cache")
        return tokens_in(bm.Loader(ds, batching=bm.Pack(128), shuffle=True, cache=cache))

    for seed in range(2):
        rows = documents(100, seed=seed)
        written(tmp_path / "a.parquet", {"input_ids": rows}, row_group_size=25)
        expected = sorted(np.concatenate(rows[1:]).tolist())
        assert (packed(), sorted(groups_read)) == (expected, [0, 0, 1, 1, 2, 2, 3, 3])
        assert (packed(), groups_read) == (expected, [])


@pytest.mark.measures_memory
def test_a_row_group_larger_than_the_budget_is_read_in_parts(tmp_path):
    rows = np.arange(3072, dtype="i8").repeat(4096)
    tokens = pa.ListArray.from_arrays(np.arange(0, len(rows) + 1, 4096), rows)
    path = written(tmp_path / "a.parquet", {"input_ids": tokens}, use_dictionary=False)
    assert pq.read_metadata(path).num_row_groups == 1
    code = """
        import sys
        import batchmill as bm

        ds = bm.open(sys.argv[1])
        ds[0]
        before, rows = peak_kib(), set()
        for batch in bm.Loader(ds, 8, shuffle=True, memory="48MiB", threads=1):
            assert (batch["input_ids"] == batch.rows[:, None]).all()
            rows.update(batch.rows)
        print(len(rows), (peak_kib() - before) >> 10)
    """
    count, mib = map(int, run_measured(code, path).stdout.split())
    assert count == 3072
    assert mib < 64 < rows.nbytes >> 20


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ([1, None], "it has nulls"),
        ([[1], None], "null lists"),
        ([[1], [None]], "it has nulls"),
        ([["a"], []], "lists of strings"),
        ([[[1]], []], "lists of lists"),
    ],
)
@pytest.mark.parametrize("write_statistics", [False, True])
def test_what_no_field_can_hold_is_refused_by_name(values, cause, write_statistics, tmp_path):
    columns = {"odd": values, "n": [1, 2]}
    path = written(tmp_path / "a.parquet", columns, write_statistics=write_statistics)
    with pytest.raises(bm.FormatError, match=rf"a\.parquet: odd.*{cause}"):
        bm.open(path, "odd")[:]
    assert bm.open(path, "n")[:]["n"].tolist() == [1, 2]


def test_damage_names_the_file_column_and_row_group(tmp_path):
    options = {"row_group_size": 50, "write_page_checksum": True, "use_dictionary": False}
    path = written(tmp_path / "a.parquet", {"n": np.arange(100)}, **options)
    data = bytearray(path.read_bytes())
    chunk = pq.read_metadata(path).row_group(1).column(0)
    data[chunk.data_page_offset + chunk.total_compressed_size - 3] ^= 1
    path.write_bytes(data)
    assert bm.open(path)[49]["n"] == 49
    with pytest.raises(bm.FormatError, match=r"a\.parquet: n: row group 1: .*checksum"):
        bm.open(path)[50]
    assert not bm.check(path).ok
    for broken in (data[:-9], data[:-8] + b"\xff\xff\xff\x7fPAR1"):
        path.write_bytes(broken)
        with pytest.raises(bm.FormatError, match=r"a\.parquet: pyarrow cannot read it"):
            bm.open(path)


def test_rows_that_a_footer_only_claims_are_refused(tmp_path):
    data = written(tmp_path / "a.parquet", {"n": np.arange(61)}).read_bytes()
    start = len(data) - 8 - int.from_bytes(data[-8:-4], "little")
    # In Thrift's compact form, these are the next i64 field as 61 and as 2^48.
    footer = data[start:-8].replace(b"\x16\x7a", b"\x16" + b"\x80" * 7 + b"\x01")
    ds = bm.open(data[:start] + footer + len(footer).to_bytes(4, "little") + b"PAR1")
    assert len(ds) == 2**48
    with pytest.raises(bm.FormatError, match="claims"):
        next(iter(bm.Loader(ds, 8, shuffle=True)))
    with pytest.raises(bm.FormatError, match="row group 0"):
        ds[100]


def test_a_server_gives_rows_and_its_errors_are_not_called_damage(tmp_path):
    values = np.random.default_rng(0).integers(0, 2**62, 600_000)
    written(tmp_path / "a.parquet", {"n": values}, row_group_size=20_000, use_dictionary=False)
    with served(tmp_path) as server:
        ds = bm.open(f"{server.url}/a.parquet")
        assert ds[150_000]["n"] == values[150_000]
        assert server.sent < values.nbytes / 2
        server.always = status(403)
        with pytest.raises(bm.Error, match="403") as caught:
            ds[400_000]
        assert not isinstance(caught.value, bm.FormatError)


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_reads_while_its_parent_does(tmp_path):
    rows = documents(400)
    ds = bm.open(written(tmp_path / "a.parquet", {"input_ids": rows}, row_group_size=8))

    def compare():
        assert all_rows(ds, "input_ids") == lists(rows)

    batches = iter(bm.Loader(ds, 8, cache=False, threads=2))
    next(batches)
    child = multiprocessing.get_context("fork").Process(target=compare, daemon=True)
    child.start()
    assert len(list(batches)) == 49
    child.join(60)
    assert child.exitcode == 0


def test_without_pyarrow_or_python_the_error_says_what_it_takes(tmp_path, command):
    path = written(tmp_path / "a.parquet", {"n": [1]})
    code = """
        import sys
        sys.modules["pyarrow"] = None
        import batchmill as bm
        try:
            bm.open(sys.argv[1])
        except ModuleNotFoundError as error:
            print(error)
    """
    assert "Reading Parquet needs pyarrow" in run_python(code, path).stdout
    for source in (path, tmp_path):
        message = command("head", source, status=1)
        assert "a.parquet: Parquet is read through pyarrow, so only from Python" in message


def test_columns_of_one_name_are_refused_and_the_others_read(tmp_path):
    path = tmp_path / "a.parquet"
    pq.write_table(pa.table([[1], [2], [3]], names=["x", "x", "y"]), path)
    for fields in (None, "x"):
        with pytest.raises(bm.FormatError, match=r"a\.parquet: several columns are named 'x'"):
            bm.open(path, fields)
    assert bm.open(path, "y")[0]["y"] == 3
