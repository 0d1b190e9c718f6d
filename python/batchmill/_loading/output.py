"""Values from the bindings as the arrays of each framework."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from itertools import pairwise
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from batchmill._arguments import choice, optional_module
from batchmill._loading.device import Transfer
from batchmill._loading.global_arrays import GlobalArrays, LocalBatches, spans_processes
from batchmill._messages import shown, warn

# It takes a batch's fields, rows and lengths, and gives the new fields.
Converter: TypeAlias = Callable[[dict[str, Any], Any, Mapping[str, Any]], dict[str, Any]]

_PLAIN = (str, bytes, int, float)


@dataclass(frozen=True)
class Target:
    """Where arrays go."""

    device: Any = None
    densify: bool = False
    """Whether sparse rows are made dense once they are on the device."""
    streams: dict[Any, Any] = field(default_factory=dict)
    """The CUDA streams for copies, by device. It outlives the converter, which adds to it."""
    local: LocalBatches = field(default_factory=LocalBatches)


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


@dataclass(frozen=True)
class _Nested:
    """A user's value other than a matrix, which is rebuilt around its converted parts."""

    build: Callable[[list[Any]], Any]
    parts: Sequence[Any] = ()


def _csr_parts(matrix: Any) -> tuple[Any, ...]:
    csr = matrix.tocsr(copy=True)
    csr.sum_duplicates()
    return ("csr", csr.data, csr.indices, csr.indptr, csr.shape[1])


def from_user(value: Any) -> Any:
    """What a user's function made, in the forms that a converter takes."""
    if isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "biufc":
        # torch takes no flipped view or foreign byte order, and warns of a read-only array.
        return np.require(value, value.dtype.newbyteorder("="), ["C", "W", "A", "E"])
    if hasattr(value, "tocsr"):
        return _csr_parts(value)
    if isinstance(value, dict):
        names = list(value)
        parts = [from_user(part) for part in value.values()]
        return _Nested(lambda parts: dict(zip(names, parts, strict=True)), parts)
    if isinstance(value, list | tuple) and not all(isinstance(part, _PLAIN) for part in value):
        build = getattr(value, "_make", list if isinstance(value, list) else tuple)
        return _Nested(build, [from_user(part) for part in value])
    return _Nested(lambda parts: value) if isinstance(value, np.ndarray | tuple) else value


def _converted(
    value: Any, array: Callable[[Any], Any], csr: Callable[..., Any], kinds: Any = np.ndarray
) -> Any:
    if isinstance(value, kinds):
        return array(value)
    if isinstance(value, _Nested):
        return value.build([_converted(part, array, csr, kinds) for part in value.parts])
    if not isinstance(value, tuple):
        return value
    if value[0] == "ragged":
        return [array(row) for row in to_numpy(value)]
    _, data, indices, indptr, columns = value
    return csr(array(data), array(indices), array(indptr), (len(indptr) - 1, columns))


@cache
def _torch_csr_maker() -> Callable[..., Any]:
    torch = optional_module("torch", 'to="torch"')

    def make(data: Any, indices: Any, indptr: Any, shape: tuple[int, int]) -> Any:
        return torch.sparse_csr_tensor(indptr, indices, data, shape, check_invariants=False)

    # torch warns about its first CSR tensor, and about no other.
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sparse ")
        none = torch.zeros(0, dtype=torch.int64)
        make(none, none, none.new_zeros(1), (0, 0))
    return make


def _torch_csr(*parts: Any) -> Any:
    return _torch_csr_maker()(*parts)


def _numpy_converter(target: Target) -> Converter:
    return lambda fields, rows, lengths: {
        name: to_numpy(value) if isinstance(value, tuple) else value
        for name, value in fields.items()
    }


def _torch_converter(target: Target) -> Converter:
    torch = optional_module("torch", 'to="torch"')
    array, csr = torch.from_numpy, _torch_csr
    kinds: Any = np.ndarray
    if target.device is not None:
        transfer = Transfer(torch, target.device, target.streams)
        array, csr = transfer.send, transfer.densify if target.densify else csr
        kinds = (np.ndarray, torch.Tensor)
    return lambda fields, rows, lengths: {
        name: _converted(value, array, csr, kinds) for name, value in fields.items()
    }


def _narrowed(name: str, array: NDArray[Any], dtype: np.dtype[Any]) -> NDArray[Any]:
    """Outside its 64-bit mode JAX would do this itself, and let integers wrap round unseen."""
    remedy = 'or call jax.config.update("jax_enable_x64", True)'
    if dtype.kind not in "iu":
        warn(f"{name!r}: JAX rounds {array.dtype} to {dtype}; Cast it to accept that, {remedy}")
    elif array.size:
        for value in (int(array.min()), int(array.max())):
            if not np.iinfo(dtype).min <= value <= np.iinfo(dtype).max:
                raise ValueError(
                    f"{name!r}: {value} does not fit {dtype}, to which JAX narrows {array.dtype}; "
                    f"leave the field out, {remedy}"
                )
    return array.astype(dtype)


def _jax_array(jax: Any, put: Callable[[Any], Any], name: str, array: NDArray[Any]) -> Any:
    if array.itemsize >= 8 and (dtype := jax.dtypes.canonicalize_dtype(array.dtype)) != array.dtype:
        array = _narrowed(name, array, dtype)
    return put(array)


def _jax_csr(data: Any, indices: Any, indptr: Any, shape: tuple[int, int]) -> Any:
    sparse = optional_module("jax.experimental.sparse", 'to="jax"')
    parts = (data, indices, indptr)
    return sparse.BCSR(parts, shape=shape, indices_sorted=True, unique_indices=True)


def _jax_device(jax: Any, device: Any) -> Any:
    if not isinstance(device, str):
        return device
    platform, _, index = device.partition(":")
    return jax.local_devices(backend=platform)[int(index or 0)]


def _shapes(name: str, value: Any) -> list[tuple[int, ...]]:
    def refuse(*parts: Any) -> None:
        raise ValueError(f'{name!r}: sparse rows cannot span processes; use sparse="dense"')

    shapes: list[tuple[int, ...]] = []
    _converted(value, lambda array: shapes.append(array.shape), refuse)
    return shapes


def _global_converter(jax: Any, sharding: Any, local: LocalBatches) -> Converter:
    arrays = GlobalArrays(jax, sharding, local)

    def convert(fields: dict[str, Any], rows: Any, lengths: Mapping[str, Any]) -> dict[str, Any]:
        shapes = {name: _shapes(name, value) for name, value in fields.items()}
        arrays.agree({name: own for name, own in shapes.items() if own}, rows, bool(lengths))
        return {
            name: _converted(
                value, partial(_jax_array, jax, partial(arrays.put, name), name), _jax_csr
            )
            for name, value in fields.items()
        }

    return convert


def _jax_converter(target: Target) -> Converter:
    jax = optional_module("jax", 'to="jax"')
    device = _jax_device(jax, target.device)
    if spans_processes(jax, device):
        return _global_converter(jax, device, target.local)
    put = partial(jax.device_put, device=device)
    return lambda fields, rows, lengths: {
        name: _converted(value, partial(_jax_array, jax, put, name), _jax_csr)
        for name, value in fields.items()
    }


_CONVERTERS = {"numpy": _numpy_converter, "torch": _torch_converter, "jax": _jax_converter}


def check_output(to: str, device: Any) -> None:
    """Fail early, but touch no device: the process may yet fork, or choose its GPU."""
    choice("to", to, _CONVERTERS)
    module = optional_module(to, f'to="{to}"')
    if device is not None and to == "numpy":
        raise ValueError(f'device={device!r} needs to="torch" or to="jax"')
    if to == "torch" and device is not None and not isinstance(device, int):
        try:
            module.device(device)
        except RuntimeError as error:
            raise ValueError(f"expected a torch device, found {shown(device)}: {error}") from None


def converter(to: str, target: Target) -> Converter:
    """For one epoch."""
    return _CONVERTERS[to](target)


def _is_from_jax(value: Any) -> bool:
    return type(value).__module__.partition(".")[0] in ("jax", "jaxlib")


def moved(batch: Any, device: Any, options: Mapping[str, Any]) -> dict[str, Any]:
    """The fields of a finished batch, on a device of torch or JAX."""
    if _is_from_jax(device) and spans_processes(optional_module("jax", 'to="jax"'), device):
        fields = {name: from_user(_on_host(value)) for name, value in batch.items()}
        return _jax_converter(Target(device))(fields, batch.rows, batch.lengths)
    return {name: _moved(name, value, device, options) for name, value in batch.items()}


def _on_host(value: Any) -> Any:
    is_local = _is_from_jax(value) and getattr(value, "is_fully_addressable", False)
    return np.asarray(value) if is_local else value


def _moved(name: str, value: Any, device: Any, options: Mapping[str, Any]) -> Any:
    if isinstance(value, list):
        return [_moved(name, item, device, options) for item in value]
    if hasattr(value, "to"):
        return value.to(device, **options)
    if _is_from_jax(value):
        jax = optional_module("jax", 'to="jax"')
        return jax.device_put(value, _jax_device(jax, device))
    if hasattr(value, "tocsr"):
        value = _csr_parts(value)
    elif isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "biufc":
        value = np.asarray(value)
    else:
        return value
    if _is_from_jax(device):
        return _jax_converter(Target(device))({name: value}, None, {})[name]
    return _torch_converter(Target())({name: value}, None, {})[name].to(device, **options)
