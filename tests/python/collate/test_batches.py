"""What a batch holds, and in which form."""

import numpy as np
import pytest
import scipy.sparse
from support import assert_epoch_equals, assert_same, epoch_rows, numbered, write_h5, write_h5ad

import batchmill as bm


def test_repeated_and_unsorted_sparse_indices_are_summed_and_sorted(tmp_path):
    x = scipy.sparse.csr_matrix((np.ones(3, "f4"), [2, 2, 0], [0, 3]), shape=(1, 3))
    ds = bm.open(write_h5ad(tmp_path / "a.h5ad", x))
    assert next(iter(bm.Loader(ds, 1)))["X"].tolist() == [[1, 0, 2]]
    csr = next(iter(bm.Loader(ds, 1, sparse="csr")))["X"]
    assert isinstance(csr, scipy.sparse.csr_array)
    assert (csr.indices.tolist(), csr.data.tolist()) == ([0, 2], [1, 2])


@pytest.mark.parametrize("width", [5, 300, 65534, 65535, 65536, 200_000])
@pytest.mark.parametrize("dtype", ["?", "i1", "u2", "i8", "f4", "f8", "c8"])
def test_any_csr_matrix_comes_as_scipy_has_it(width, dtype):
    rng = np.random.default_rng(width)
    indptr = np.cumsum([0, *rng.integers(0, 12, 30)])
    indices = rng.choice([0, 1, width // 2, width - 2, width - 1], indptr[-1])
    x = scipy.sparse.csr_array((rng.integers(1, 5, indptr[-1]).astype(dtype), indices, indptr))
    ds = bm.from_arrays({"x": x})
    assert_epoch_equals(bm.Loader(ds, 7, shuffle=True), {"x": x.toarray()})
    for batch in bm.Loader(ds, 7, shuffle=True, sparse="csr"):
        expected = x[batch.rows]
        expected.sum_duplicates()
        assert batch["x"].indptr.tolist() == expected.indptr.tolist()
        assert batch["x"].indices.tolist() == expected.indices.tolist()
        assert_same(batch["x"].data, expected.data)


@pytest.mark.parametrize("sparse", ["dense", "csr"])
def test_a_kept_batch_never_changes_and_a_changed_one_harms_no_other(sparse):
    x = scipy.sparse.random(2000, 4000, 0.1, "csr", np.float32, np.random.default_rng(0))
    kept = []
    for step, batch in enumerate(bm.Loader(bm.from_arrays({"x": x}), 100, sparse=sparse)):
        assert abs(batch["x"] - x[batch.rows]).max() == 0
        values = batch["x"] if sparse == "dense" else batch["x"].data
        if step % 3 == 0:
            kept.append((values[1:], values[1:].copy()))
        else:
            values[...] = 7
    assert all(np.array_equal(view, copy) for view, copy in kept)


def test_torch_tensors_are_views_of_the_engines_buffers():
    import torch

    x = scipy.sparse.csr_array(np.eye(6, dtype="f4"))
    ds = bm.from_arrays({"x": x, "n": np.arange(6, dtype=">u2"), "name": list("abcdef")})
    batch = next(iter(bm.Loader(ds, 4, to="torch")))
    assert torch.equal(batch["x"], torch.eye(6)[:4])
    assert batch["n"].dtype == torch.uint16
    assert batch["name"] == list("abcd")
    # Only memory that torch has borrowed cannot be resized.
    assert not batch["x"].untyped_storage().resizable()
    assert not next(iter(bm.Loader(ds, 4)))["x"].flags.owndata
    csr = next(iter(bm.Loader(ds, 4, to="torch", sparse="csr")))["x"]
    assert csr.layout == torch.sparse_csr
    assert torch.equal(csr.to_dense(), torch.eye(6)[:4])


def test_a_batch_is_a_dict_with_its_rows_on_request():
    batch = next(iter(bm.Loader(numbered(9), 4, shuffle=True, row_field="row")))
    assert dict(**batch).keys() == {"n", "row"}
    assert batch["row"].tolist() == batch["n"].tolist() == batch.rows.tolist()


def test_from_arrays_views_its_arrays_and_keeps_them_alive():
    values = np.zeros(4)
    ds = bm.from_arrays({"x": values, "strided": np.arange(8)[::2]})
    values[2] = 5
    del values
    assert ds[2] == {"x": 5, "strided": 4}


def test_from_arrays_lists_unequal_lengths():
    with pytest.raises(ValueError, match="a has 3 rows; b has 5 rows"):
        bm.from_arrays({"a": np.zeros(3), "b": np.zeros(5)})


def test_explicit_row_lists_are_served_as_they_are():
    lists = [[3, 1, 1], [], [-1], np.array([0, 9], "u1")]
    loader = bm.Loader(numbered(10), batching=lists, rank=1, world_size=2)
    assert len(loader) == 4
    assert epoch_rows(loader) == epoch_rows(loader) == [[3, 1, 1], [], [9], [0, 9]]


@pytest.mark.parametrize("error", [IndexError, ZeroDivisionError])
def test_a_samplers_error_comes_in_its_turn(error):
    def lists():
        yield [1]
        yield [10 if error is IndexError else 1 // 0]

    batches = iter(bm.Loader(numbered(10), batching=lists()))
    assert next(batches)["n"].tolist() == [1]
    with pytest.raises(error):
        next(batches)


def test_python_callables_follow_the_native_transforms():
    transforms = [bm.Cast("n", "float32"), lambda batch: batch["n"] / 2]
    (halves,) = bm.Loader(numbered(3), 3, transforms=transforms)
    assert_same(halves, np.array([0, 0.5, 1], "f4"))


def test_stats_count_what_was_handed_out_and_read(tmp_path):
    values = np.random.default_rng(0).integers(0, 9, (100, 10))
    loader = bm.Loader(bm.open(write_h5(tmp_path / "a.h5", 20, x=values)), 30)
    list(loader)
    stats = loader.stats()
    assert (stats["batches"], stats["rows"]) == (4, 100)
    assert 0 < stats["bytes_read"] < stats["bytes_decoded"] == stats["bytes_used"] == values.nbytes
    assert stats["wait_seconds"] > 0


def test_progress_goes_to_stderr(capfd):
    list(bm.Loader(numbered(100), 10, progress=True))
    out, err = capfd.readouterr()
    assert out == ""
    assert "epoch 0" in err
    assert "10/10" in err


def test_a_generator_of_row_lists_cannot_give_an_empty_second_epoch():
    loader = bm.Loader(numbered(3), batching=([row] for row in range(3)))
    assert epoch_rows(loader) == [[0], [1], [2]]
    with pytest.raises(ValueError, match="only one epoch"):
        list(loader)


def test_a_loop_that_counts_batches_gets_every_row_and_the_dropped_count():
    rows = [np.ones(length, int) for length in [99, *np.random.default_rng(0).integers(1, 30, 300)]]
    batching = bm.TokenBudget(64, section_rows=20, overlong="drop")
    loader = bm.Loader(bm.from_arrays({"input_ids": rows}), batching=batching, shuffle=True)
    with pytest.warns(UserWarning, match="drop"):
        for epoch in range(6):
            loader.set_epoch(epoch)
            steps, batches = len(loader), iter(loader)
            assert sum(len(next(batches).rows) for _ in range(steps)) == 300
            assert loader.stats()["rows_dropped"] == epoch + 1


def test_labels_skip_the_padding_that_a_stored_mask_marks():
    ds = bm.from_arrays({"input_ids": [[1, 2, 0, 0]], "attention_mask": [[1, 1, 0, 0]]})
    (batch,) = bm.Loader(ds, batching=bm.TokenBudget(8, labels=True))
    assert batch["labels"].tolist() == [[1, 2, -100, -100]]


def test_balance_takes_string_labels():
    ds = bm.from_arrays({"kind": ["common"] * 99 + ["rare"]})
    (batch,) = bm.Loader(ds, 2000, balance="kind", epoch_rows=2000)
    assert 900 < batch["kind"].count("rare") < 1100


@pytest.mark.parametrize("chunk_rows", [None, 1])
def test_large_rows_that_are_read_straight_into_batches_stay_as_they_were(tmp_path, chunk_rows):
    values = np.arange(150, dtype="u1").repeat(65536).reshape(150, -1)
    ds = bm.open(write_h5(tmp_path / "a.h5", chunk_rows, x=values))
    lists = [np.random.default_rng(seed).integers(0, 150, 20) for seed in range(12)]
    for options in {"batch_size": 20, "shuffle": True}, {"batching": lists}:
        kept = list(bm.Loader(ds, memory="8MiB", threads=1, **options))
        assert len(kept) == len(options.get("batching", range(0, 150, 20)))
        assert all(np.array_equal(batch["x"], values[batch.rows]) for batch in kept)


@pytest.mark.parametrize("dtype", ["bool", "i1", "u2", "f4", "f8", "c16"])
@pytest.mark.parametrize("width", [8_192, 9_001, 70_003])
def test_large_dense_batches_of_sparse_rows_equal_scipy(dtype, width):
    rng = np.random.default_rng(width)
    size = 2**23 // (width * np.dtype(dtype).itemsize) + 3
    rows = [np.unique([0, width - 1, *rng.integers(0, width, 200)]) for _ in range(2 * size)]
    rows[1], rows[2], rows[3] = rows[1][:0], rows[2][::-1], np.arange(width)
    indices, indptr = np.concatenate(rows), np.cumsum([0, *map(len, rows)])
    values = rng.integers(1, 100, len(indices)).astype(dtype)
    x = scipy.sparse.csr_matrix((values, indices, indptr), shape=(len(rows), width))
    for batch in bm.Loader(bm.from_arrays({"x": x}), size, shuffle=True):
        assert np.array_equal(batch["x"], x[batch.rows].toarray())
