"""JAX arrays that span several processes, each of which has its own rows of a batch."""

import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from batchmill._arguments import optional_module


@dataclass(frozen=True)
class LocalBatches:
    """What is known of this process's batches, where a loader makes them."""

    rank: int | None = None
    is_uneven: bool = False
    has_fixed_size: bool = False
    """Whether every batch of every rank has the same shapes, if none of its fields is padded."""


def spans_processes(jax: Any, device: Any) -> bool:
    return isinstance(device, jax.sharding.Sharding) and not device.is_fully_addressable


class GlobalArrays:
    """JAX trusts the processes to agree on a global array. If they do not, it repeats rows or
    hangs, so they compare notes: at an epoch's first batch, and wherever shapes may differ."""

    def __init__(self, jax: Any, sharding: Any, local: LocalBatches) -> None:
        self._jax = jax
        self._sharding = sharding
        self._local = local
        self._parts = 0

    def agree(self, shapes: Mapping[str, Any], rows: Any, is_padded: bool) -> None:
        """All processes call it for each batch, and all get the same error."""
        if self._parts and self._local.has_fixed_size and not is_padded:
            return
        own = self._local.rank
        if own is None:
            own = (
                self._jax.process_index() if rows is None else zlib.crc32(np.array(rows).tobytes())
            )
        note = np.array([own, zlib.crc32(repr(sorted(shapes.items())).encode())], np.uint32)
        multihost = optional_module("jax.experimental.multihost_utils", 'to="jax"')
        owners, digests = multihost.process_allgather(note).T.tolist()
        processes = sorted({device.process_index for device in self._sharding.device_set})
        if not self._parts:
            axes = max((len(shape) for field in shapes.values() for shape in field), default=1)
            self._parts = self._count_parts({one: owners[one] for one in processes}, axes)
        if odd := [one for one in processes if digests[one] != digests[processes[0]]]:
            raise ValueError(
                f"a global array needs batches of one shape, but those of process {processes[0]} "
                f"and {odd[0]} differ; here they are {dict(shapes)}. Use drop_last=True, pad "
                "sequences to a multiple that is no less than the longest, or leave out the "
                "fields that vary with a Map"
            )

    def _count_parts(self, owners: Mapping[int, int], axes: int) -> int:
        """Into how many parts the processes divide a global batch."""
        if len(set(owners.values())) == 1:
            return 1  # Each has all of it, and gives its devices their share.
        if self._local.is_uneven:
            raise ValueError('a global array needs equal steps, which shard="uneven" does not give')
        starts: dict[int, set[int]] = {process: set() for process in owners}
        shape = (self._sharding.num_devices,) * axes
        for device, index in self._sharding.devices_indices_map(shape).items():
            starts[device.process_index].add(index[0].start or 0)
        parts = {process: frozenset(own) for process, own in starts.items()}
        distinct = sorted(set(parts.values()), key=min)
        pairs = {(owners[process], parts[process]) for process in owners}
        if not len(pairs) == len(distinct) == len(set(owners.values())):
            ranks = {process: distinct.index(part) for process, part in parts.items()}
            raise ValueError(
                f"the sharding divides a batch's rows into {len(distinct)} among the processes, "
                f"and their loaders divide them otherwise; give those world_size={len(distinct)}, "
                f"and by process these ranks: {ranks}"
            )
        return len(distinct)

    def put(self, name: str, array: NDArray[Any]) -> Any:
        shape = (len(array) * self._parts, *array.shape[1:]) if array.ndim else ()
        try:
            self._sharding.shard_shape(shape)
        except (ValueError, IndexError) as error:
            raise ValueError(
                f"{name!r}: the sharding cannot divide the global shape {shape}; for an epoch's "
                f"short last batch, use drop_last=True. {error}"
            ) from None
        return self._jax.make_array_from_process_local_data(self._sharding, array, shape)
