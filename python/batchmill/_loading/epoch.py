"""The iterator over one epoch of a loader."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cache as once
from typing import TYPE_CHECKING, Any

from batchmill import _core
from batchmill._frameworks import imports, pitfalls, workers
from batchmill._loading import output
from batchmill._loading.batch import Batch, of_parts
from batchmill._loading.global_arrays import LocalBatches
from batchmill._loading.options import Batching
from batchmill._messages import notice
from batchmill._signals import is_interruption

if TYPE_CHECKING:
    from batchmill._loading.loader import Loader


class Epoch(_core.Iteration):
    """One pass over a loader. Dropping it stops its threads.

    `__next__` is in C++. It calls `_offer`, and only then counts the batch as served.
    """

    def __init__(self, loader: Loader) -> None:
        super().__init__(loader._waited)
        self._loader = loader
        self._native: _core.Epoch | None = None
        self._has_begun = False

    def __iter__(self) -> Epoch:
        return self

    def close(self) -> None:
        self._has_begun, self._native = True, None

    def _offer(self) -> tuple[_core.Epoch, Batch]:
        if not self._has_begun:
            self._begin()
        native = self._native
        parts: Any = native and native.offer()
        if native is None or parts is None:
            self.close()
            raise StopIteration
        try:
            if mapper := self._loader._mapper:
                batch = mapper.finish(parts, self._convert)
            else:
                rows, fields, lengths = parts
                for step in self._loader._before_conversion:
                    fields = step(fields)
                batch = of_parts(self._convert(fields, rows, lengths), rows, lengths)
            for transform in self._loader._callables:
                batch = transform(batch)
        except Exception as error:
            # A batch that a transform fails on counts as served, so that the caller can skip it.
            if not is_interruption(error):
                native.accept()
            if isinstance(error, StopIteration):
                # The caller's loop would take it for the end of the epoch.
                raise RuntimeError("a transform raised StopIteration") from error
            raise
        return native, batch

    def _begin(self) -> None:
        """After an interruption it runs again, and keeps to the same epoch."""
        loader = self._loader
        if self._native is None:
            imports.catch_up()
            pitfalls.check_iteration(loader)
            first, stride = 0, 1
            if info := workers.worker_info():
                first, stride = _share_of_worker(loader, info)
                if first >= stride:
                    return
                loader._bookmark.join_pass(info)
            if loader._lists_used:
                raise ValueError(
                    "batching is an iterator, which serves only one epoch; pass a list, or an "
                    "object whose __iter__ starts afresh"
                )
            self._convert = output.converter(loader._to, _target(loader))
            self._native = loader._native.epoch(first, stride)
        loader._lists_used = isinstance(loader._options.batching, Iterator)
        self._native.start()
        loader._bookmark.tell_workers()
        self._has_begun = True


def _target(loader: Loader) -> output.Target:
    options = loader._options
    local = LocalBatches(
        rank=options.rank if options.shard else None,
        is_uneven=options.shard == "uneven",
        has_fixed_size=options.batching is None and options.drop_last and not loader._mapper,
    )
    return output.Target(loader._device, loader._densify, loader._streams, local)


def _share_of_worker(loader: Loader, info: Any) -> tuple[int, int]:
    """Which batches this worker of a DataLoader serves: (first, stride)."""
    if not loader._bookmark.is_inherited and not loader._options.finds_ranks:
        return 0, 1  # It was made here, by code that says what it is to see.
    if info.id == 0 and info.num_workers > 1:
        _tell_of_workers()
    # A sampler may come in another order in each process, so workers cannot take turns.
    if not isinstance(loader._options.batching, Batching | Sequence | None):
        return info.id, 1
    # Each worker would decode the same chunks, so more of them pay only for work in Python.
    if info.dataset is loader and not (
        loader._callables or loader._before_conversion or loader._mapper
    ):
        return info.id, 1
    return info.id, info.num_workers


@once
def _tell_of_workers() -> None:
    notice("the workers of a DataLoader share one epoch; the loader is faster without them")
