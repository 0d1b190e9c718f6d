"""Values from the bindings as the arrays of each framework."""

import warnings
from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np

from batchmill._arguments import choice, optional_module


def to_numpy(value: Any) -> Any:
    if not isinstance(value, tuple):
        return value
    if value[0] == "ragged":
        _, values, offsets = value
        return [values[begin:end] for begin, end in pairwise(offsets.tolist())]
    _, data, indices, indptr, columns = value
    sparse = optional_module("scipy.sparse", 'sparse="csr"')
    # The constructor would check the arrays again, and may copy them.
    matrix = sparse.csr_array((len(indptr) - 1, columns))
    matrix.data, matrix.indices, matrix.indptr = data, indices, indptr
    matrix.has_canonical_format = True
    return matrix


def _torch_converter() -> Callable[[Any], Any]:
    torch = optional_module("torch", 'to="torch"')

    def to_torch(value: Any) -> Any:
        if isinstance(value, np.ndarray):
            return torch.from_numpy(value)
        if not isinstance(value, tuple):
            return value
        data, indices, indptr = map(torch.from_numpy, value[1:4])
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sparse CSR tensor support is in beta")
            shape = (len(indptr) - 1, value[4])
            return torch.sparse_csr_tensor(indptr, indices, data, shape, check_invariants=False)

    return to_torch


def converter(to: str) -> Callable[[Any], Any]:
    makers: dict[str, Callable[[], Callable[[Any], Any]]] = {
        "numpy": lambda: to_numpy,
        "torch": _torch_converter,
    }
    return choice("to", to, makers)()
