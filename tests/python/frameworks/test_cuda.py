"""Which streams and GPUs a loader uses."""

import contextlib
import pickle
from types import SimpleNamespace
from unittest import mock

import pytest
from support import numbered, run_python

import batchmill as bm

torch = pytest.importorskip("torch")


class TwoGpus:
    """A stand-in for torch.cuda that notes where torch would open a context: wherever it sets a
    stream, which makes that stream's device current, and on the current device as it pins."""

    def __init__(self):
        self.current = 0
        self.contexts = set()
        self.streams = []
        self.copies = []
        self.active = None

    def current_stream(self, device):
        index = self.current if device.index is None else device.index
        return mock.Mock(device=torch.device("cuda", index))

    def new_stream(self, device):
        self.streams.append(SimpleNamespace(device=self.current_stream(device).device))
        return self.streams[-1]

    @contextlib.contextmanager
    def device(self, index):
        before, self.current = self.current, index
        self.contexts.add(index)
        yield
        self.current = before

    @contextlib.contextmanager
    def stream(self, stream):
        self.active = stream
        self.contexts.add(stream.device.index)
        yield
        self.active = None
        self.contexts.add(self.current)

    def pin(self, tensor):
        self.contexts.add(self.current)
        return tensor

    def copy(self, tensor, device):
        assert self.active.device == device
        self.copies.append(device.index)
        return tensor


@pytest.fixture
def gpus():
    gpus = TwoGpus()
    with (
        mock.patch.multiple(
            torch.cuda,
            is_available=lambda: True,
            Stream=gpus.new_stream,
            current_stream=gpus.current_stream,
            device=gpus.device,
            stream=gpus.stream,
        ),
        mock.patch.multiple(
            torch.Tensor,
            pin_memory=lambda tensor: gpus.pin(tensor),
            to=lambda tensor, device, non_blocking: gpus.copy(tensor, device),
            record_stream=lambda tensor, stream: None,
        ),
    ):
        yield gpus


def test_a_loader_keeps_one_stream_for_each_device(gpus):
    loader = bm.Loader(numbered(4), 4, to="torch", device="cuda")
    for gpus.current in (0, 0, 1, 0, 1):
        list(loader)
    assert gpus.copies == [0, 0, 1, 0, 1]
    assert [stream.device.index for stream in gpus.streams] == [0, 1]
    list(pickle.loads(pickle.dumps(loader)))
    assert len(gpus.streams) == 3


def test_only_the_named_gpu_is_touched_by_the_stand_in(gpus):
    as_tensors = bm.Map(lambda batch: {**batch, "own": torch.ones(2)})
    list(bm.Loader(numbered(4), 2, to="torch", device="cuda:1", transforms=[as_tensors]))
    assert (gpus.contexts, gpus.current, gpus.copies) == ({1}, 0, [1] * 4)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")
def test_later_epochs_reuse_the_first_ones_gpu_memory():
    loader = bm.Loader(numbered(1 << 22), 1 << 22, to="torch", device="cuda")
    reserved = []
    for _ in range(6):
        assert next(iter(loader))["n"][-1].item() == (1 << 22) - 1
        torch.cuda.synchronize()
        reserved.append(torch.cuda.memory_reserved())
    assert reserved[-1] == reserved[1]


@pytest.mark.skipif(torch.cuda.device_count() < 2, reason="it needs two CUDA devices")
def test_the_second_gpu_opens_no_context_on_the_first():
    program = """
        import scipy.sparse, torch, batchmill as bm
        ds = bm.from_arrays({"x": scipy.sparse.eye_array(8, format="csr")})
        for batch in bm.Loader(ds, 4, to="torch", device="cuda:1"):
            assert batch["x"].sum().item() == 4
        print([torch._C._cuda_hasPrimaryContext(index) for index in (0, 1)])
    """
    assert run_python(program).stdout == "[False, True]\n"
