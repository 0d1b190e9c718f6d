"""The Ray Data datasource, on a local Ray instance that talks to nothing else."""

import importlib.util
import pickle
import runpy
import sys

import h5py
import numpy as np
import pytest
from support import ROOT, assert_same

import batchmill as bm

if importlib.util.find_spec("ray") is None:
    pytest.skip("ray is not installed", allow_module_level=True)

from ray_support import local_cluster, ray

from batchmill.ray import Datasource

EXAMPLES = ROOT / "examples"
VALUES = np.random.default_rng(0).random((1030, 40), np.float32)


@pytest.fixture(scope="module")
def cluster():
    with local_cluster(1):
        yield


def write(path, rows, chunk_rows):
    with h5py.File(path, "w") as file:
        file.create_dataset("x", data=VALUES[rows], chunks=(chunk_rows, 40), compression="gzip")
        file.create_dataset("n", data=np.arange(1030)[rows], chunks=(7,))
    return path


@pytest.fixture(scope="module")
def ds(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ray")
    return bm.open(
        [write(folder / "a.h5", np.s_[:630], 50), write(folder / "b.h5", np.s_[630:], 40)]
    )


def rows_of(task):
    return [n for block in task() for n in block["n"].to_pylist()]


@pytest.mark.parametrize("parallelism", [1, 4, 9, 500])
@pytest.mark.parametrize("first", [0, 75])
def test_read_tasks_follow_chunk_edges_and_carry_no_rows(ds, parallelism, first):
    tasks = Datasource(ds.take(slice(first, None))).get_read_tasks(parallelism)
    assert all(len(pickle.dumps(task)) < 2000 for task in tasks)
    ranges = [rows_of(pickle.loads(pickle.dumps(task))) for task in tasks]
    assert np.concatenate(ranges).tolist() == list(range(first, 1030))
    assert [task.metadata.num_rows for task in tasks] == [len(rows) for rows in ranges]
    assert {rows[0] for rows in ranges} <= {first, *range(0, 630, 50), *range(630, 1030, 40)}
    assert len(tasks) == parallelism or (parallelism == 500 and len(tasks) > 18)


def test_views_keep_their_order_and_may_be_empty(ds):
    rows = np.random.default_rng(0).permutation(1030)[:200]
    tasks = Datasource(ds.take(rows)).get_read_tasks(3)
    assert np.concatenate([rows_of(task) for task in tasks]).tolist() == rows.tolist()
    assert Datasource(ds.take([])).get_read_tasks(3) == []
    assert Datasource(ds).estimate_inmemory_data_size() == VALUES.nbytes + 8 * 1030


def test_each_field_is_a_column_of_a_block():
    sparse = pytest.importorskip("scipy.sparse")
    images = np.arange(24, dtype=np.uint8).reshape(2, 2, 2, 3)
    fields = {
        "a/image": images,
        "a/mask": images > 5,
        "a/b/name": ["p", None],
        "ids": [[1], [2, 3]],
    }
    ds = bm.from_arrays({**fields, "X": sparse.csr_array([[0, 4], [0, 0]])})
    ((block,),) = (task() for task in Datasource(ds).get_read_tasks(1))
    batch = ray.data.block.BlockAccessor.for_block(block).to_numpy()
    assert list(batch) == [*fields, "X"]
    assert_same(batch["a/image"], images)
    assert_same(batch["a/mask"], images > 5)
    assert (block["a/b/name"].to_pylist(), block["ids"].to_pylist()) == (["p", None], [[1], [2, 3]])
    assert block["X"][0].as_py() == {"indices": [1], "values": [4]}


def test_ray_reads_every_row_once(cluster, ds):
    in_memory = bm.from_arrays({"x": VALUES, "n": np.arange(1030)})
    for source in (ds, in_memory):
        rows = ray.data.read_datasource(Datasource(source), override_num_blocks=3)
        batch = rows.take_batch(2000)
        assert sorted(batch["n"]) == list(range(1030))
        assert_same(batch["x"], VALUES[batch["n"]])


@pytest.mark.usefixtures("warnings_are_errors")
def test_the_example_runs(cluster, tmp_path, monkeypatch, capsys):
    monkeypatch.syspath_prepend(EXAMPLES)
    monkeypatch.setattr(sys, "argv", ["read_with_ray.py", str(tmp_path)])
    runpy.run_path(str(EXAMPLES / "read_with_ray.py"), run_name="__main__")
    with h5py.File(tmp_path / "points.h5") as file:
        expected = np.linalg.norm(file["x"][:], axis=1).mean()
    assert f"ray: 2000 rows, mean norm {expected:.3f}" in capsys.readouterr().out
