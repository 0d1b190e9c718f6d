"""Batches as the arrays of torch and JAX, and on devices."""

import contextlib
import pickle
import warnings
from unittest import mock

import numpy as np
import pytest
from support import assert_same, numbered, run_python

import batchmill as bm

torch = pytest.importorskip("torch")
sparse = pytest.importorskip("scipy.sparse")

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")
DEVICES = ["cpu", pytest.param("cuda", marks=needs_gpu)]


@pytest.fixture
def jax():
    return pytest.importorskip("jax")


def counts(dtype="float32"):
    """Sparse rows, of which the first four hold nothing."""
    values = np.random.default_rng(0).integers(0, 100, (12, 7))
    values[(values < 60) | (np.arange(12) < 4)[:, None]] = 0
    return values.astype(dtype)


def mixed():
    return bm.from_arrays(
        {
            "x": np.arange(24, dtype=np.float32).reshape(12, 2),
            "counts": sparse.csr_array(counts()),
            "ids": [np.arange(row % 3 + 1, dtype=np.int32) for row in range(12)],
            "name": [f"row {row}" for row in range(12)],
        }
    )


def first(ds, *arguments, **options):
    return next(iter(bm.Loader(ds, *arguments, **options)))


def test_neither_framework_is_imported_for_numpy_batches():
    script = """
import sys, numpy, batchmill as bm
loader = bm.Loader(bm.from_arrays({"n": numpy.arange(4)}), 2)
assert len(loader) == len(list(loader)) == 2 and loader.state_dict()
assert not {"torch", "jax", "scipy"} & set(sys.modules)
"""
    run_python(script)


@pytest.mark.parametrize("device", [None, *DEVICES])
def test_torch_batches_equal_numpy_batches(device):
    plain = bm.Loader(mixed(), 5, shuffle="exact")
    loader = bm.Loader(mixed(), 5, shuffle="exact", to="torch", device=device)
    for batch, expected in zip(list(loader), plain, strict=True):
        for name in ("x", "counts", "ids"):
            assert batch[name].device.type == (device or "cpu")
            assert_same(batch[name].cpu().numpy(), expected[name])
        assert batch["name"] == expected["name"]
        assert_same(batch.lengths["ids"], batch.rows % 3 + 1)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(
    "dtype", ["bool", "uint8", "uint16", "int32", "uint32", "uint64", "float64", "complex128"]
)
def test_sparse_rows_are_densified_on_the_device(device, dtype):
    ds = bm.from_arrays({"counts": sparse.csr_array(counts(dtype))})
    batches = [
        batch["counts"].cpu().numpy() for batch in bm.Loader(ds, 4, to="torch", device=device)
    ]
    assert_same(np.concatenate(batches), counts(dtype))


def test_sparse_rows_travel_sparse():
    wide = sparse.csr_array(([1.0, 2.0], [5, 999_999], [0, 1, 2]), shape=(2, 1_000_000))
    with mock.patch("torch.from_numpy", wraps=torch.from_numpy) as sent:
        batch = first(bm.from_arrays({"x": wide}), 2, to="torch", device="meta")
    assert (batch["x"].shape, batch["x"].device.type) == ((2, 1_000_000), "meta")
    assert [call.args[0].size for call in sent.call_args_list] == [2, 2, 3]


@pytest.mark.parametrize("device", [None, *DEVICES])
def test_csr_output_stays_sparse(device):
    with warnings.catch_warnings(action="error"):
        batch = first(mixed(), 12, to="torch", sparse="csr", device=device)
    assert batch["counts"].layout == torch.sparse_csr
    assert_same(batch["counts"].to_dense().cpu().numpy(), counts())


def test_cuda_calls_come_in_a_safe_order():
    """With stand-ins for torch's CUDA calls, so it shows the order and nothing more."""
    calls = []
    side, consumer = mock.Mock(device=torch.device("cpu")), mock.Mock()
    consumer.wait_stream = lambda stream: calls.append(("wait for", stream))

    @contextlib.contextmanager
    def on(stream):
        calls.append(("enter", stream))
        yield
        calls.append(("leave", stream))

    def noting(name):
        return lambda tensor, *a, **k: calls.append((name, *a, *k.values())) or tensor

    with (
        mock.patch.multiple(
            torch.cuda,
            is_available=lambda: True,
            Stream=lambda device: side,
            current_stream=lambda device: consumer,
            stream=on,
        ),
        mock.patch.multiple(
            torch.Tensor, pin_memory=noting("pin"), to=noting("copy"), record_stream=noting("lend")
        ),
    ):
        batch = first(numbered(3), 3, to="torch", device="cuda")
    assert batch["n"].tolist() == [0, 1, 2]
    assert calls == [
        ("pin",),
        ("enter", side),
        ("copy", side.device, True),
        ("leave", side),
        ("wait for", side),
        ("lend", consumer),
    ]


@needs_gpu
def test_a_batch_is_whole_when_a_busy_gpu_reaches_it():
    values = np.random.default_rng(0).integers(0, 100, (512, 4096))
    work = torch.ones(2048, 2048, device="cuda")
    sums = []
    for batch in bm.Loader(bm.from_arrays({"x": values}), 16, to="torch", device="cuda"):
        work = work @ work / 2048
        sums.append(batch["x"].sum(1))
    assert_same(torch.cat(sums).cpu().numpy(), values.sum(1))


def test_bad_outputs_are_refused():
    with pytest.raises(ValueError, match="tensorflow"):
        bm.Loader(numbered(3), 3, to="tensorflow")
    with pytest.raises(ValueError, match='needs to="torch"'):
        bm.Loader(numbered(3), 3, device="cuda")
    with pytest.raises(ValueError, match="torch device, found 'gpu'"):
        bm.Loader(numbered(3), 3, to="torch", device="gpu")
    loader = bm.Loader(numbered(3), 3, to="torch", device="cuda")
    with (
        mock.patch("torch.cuda.is_available", return_value=False),
        pytest.raises(ValueError, match="no CUDA device"),
    ):
        next(iter(loader))
    assert loader.state_dict()["epoch"] == 0


@pytest.mark.parametrize("to", ["numpy", "torch"])
def test_to_moves_arrays_and_keeps_the_rest(to):
    batch = first(mixed(), 12, to=to, sparse="csr")
    moved = batch.to("cpu", non_blocking=True)
    assert_same(moved["counts"].to_dense().numpy(), counts())
    assert (moved["name"], moved.rows.tolist()) == (batch["name"], list(range(12)))
    assert moved.lengths["ids"] is batch.lengths["ids"]
    assert first(mixed(), 2, to=to).to("meta")["x"].is_meta


def test_a_batch_survives_what_torch_does_to_dicts():
    from torch.distributed.utils import _recursive_to
    from torch.utils.data import default_convert
    from torch.utils.data._utils.pin_memory import pin_memory

    batch = first(mixed(), 3)
    with mock.patch.object(torch.Tensor, "pin_memory", lambda tensor: tensor + 1):
        pinned = pickle.loads(pickle.dumps(pin_memory(default_convert(batch))))
    assert type(pinned) is bm.Batch
    assert (pinned.rows.tolist(), pinned.lengths["ids"].tolist()) == ([0, 1, 2], [1, 2, 3])
    assert_same(pinned["x"].numpy(), batch["x"] + 1)
    (scattered,) = _recursive_to(pinned, torch.device("meta"), False)
    assert list(scattered) == list(batch) and scattered["x"].is_meta


def test_collating_single_rows_collects_their_numbers():
    rows = torch.utils.data.DataLoader(numbered(9).take(slice(2, 9)), 3, sampler=[4, 0, 6])
    (batch,) = rows
    assert (batch.rows.tolist(), batch["n"].tolist()) == ([4, 0, 6], [6, 2, 8])


def test_jax_batches_equal_numpy_batches(jax):
    expected = first(mixed(), 12)
    batch = first(mixed(), 12, to="jax", device="cpu")
    for name in ("x", "counts", "ids"):
        assert isinstance(batch[name], jax.Array)
        assert_same(np.asarray(batch[name]), expected[name])
    assert_same(
        np.asarray(first(mixed(), 12, to="jax", sparse="csr")["counts"].todense()), counts()
    )
    for other in (expected, batch):
        assert other.to(jax.devices()[0])["x"].devices() == {jax.devices()[0]}


def test_jax_compiles_once_for_all_batches(jax):
    traces = []

    @jax.jit
    def double(batch):
        traces.append(batch)
        return jax.tree.map(lambda value: value * 2, batch)

    results = [double(batch) for batch in bm.Loader(numbered(6), 2, row_field="at", to="jax")]
    assert len(traces) == 1
    assert type(results[2]) is bm.Batch
    assert {name: value.tolist() for name, value in results[2].items()} == {
        "n": [8, 10],
        "at": [8, 10],
    }
    paths = [jax.tree_util.keystr(path) for path, _ in jax.tree.leaves_with_path(results[0])]
    assert paths == ["['at']", "['n']"]


def test_jax_narrows_nothing_unseen(jax):
    edges = bm.from_arrays({"id": np.array([-(2**31), 2**31 - 1, 2**31])})
    batches = iter(bm.Loader(edges, 2, to="jax"))
    assert next(batches)["id"].tolist() == [-(2**31), 2**31 - 1]
    with pytest.raises(ValueError, match=r"'id': 2147483648 does not fit int32.*jax_enable_x64"):
        next(batches)
    thirds = bm.from_arrays({"x": np.array([1 / 3])})
    with pytest.warns(UserWarning, match="'x': JAX rounds float64 to float32"):
        first(thirds, 1, to="jax")
    with jax.enable_x64(True), warnings.catch_warnings(action="error"):
        assert first(edges, 3, to="jax")["id"].tolist()[2] == 2**31
        assert first(thirds, 1, to="jax")["x"].tolist() == [1 / 3]
