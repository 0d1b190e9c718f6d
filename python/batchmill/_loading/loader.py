"""The loader."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Sized
from dataclasses import replace
from typing import Any

from batchmill import _core
from batchmill._arguments import integer
from batchmill._data.dataset import Dataset, require_dataset
from batchmill._data.notebook import Explanation
from batchmill._frameworks import imports, pitfalls, workers
from batchmill._frameworks.lightning import EpochSetter, sampler_of
from batchmill._frameworks.ranks import announce, torch_ranks
from batchmill._loading import output
from batchmill._loading.batch import Batch
from batchmill._loading.epoch import Epoch
from batchmill._loading.mapping import Mapper, split_maps
from batchmill._loading.options import (
    Batching,
    BlockShuffle,
    DiskCache,
    LoaderOptions,
    split_transforms,
)
from batchmill._loading.samplers import tell_epoch
from batchmill._loading.shares import Shares
from batchmill._transforms.base import Map, Transform


class Loader:
    """Turns a dataset into batches. Each iteration is the next epoch.

        for batch in bm.Loader(ds, batch_size=256, shuffle=True, to="torch"):
            loss = criterion(model(batch["X"]), batch["obs/cell_type"])

    Threads read and decode ahead of the loop. The order follows from the data's layout, these
    arguments and the epoch's number, and never from timing or the number of threads.

    Args:
        ds: The rows to serve.
        batch_size: Rows in a batch on each rank. Give this or `batching`.
        batching: `TokenBudget`, `Pack`, `Groups`, or any iterable of row lists. Row lists are
            served as they are: never shuffled, and never shared out between ranks.
        shuffle: False for storage order, "exact" for a uniform permutation, a `BlockShuffle`, or
            True for "exact" where that is cheap and else blocks that suit `memory`.
        seed: Decides the order and the augmentations. It must be the same on all ranks.
        drop_last: Leave out the rows that would not fill a batch on every rank.
        weights: One weight a row, in the rows' order, by which rows are drawn with replacement.
        balance: A field of labels whose classes are drawn equally often, with replacement.
            With a list of fields, each combination that occurs is a class. `Shares` gives a
            mixture, in which no row comes again before the others of its label.
        epoch_rows: The number of draws in an epoch, over all ranks. By default `len(ds)`.
        transforms: batchmill's transforms, which run on the loader's threads; then any `Map`,
            which runs ahead of the loop; then any plain callables, which run on the caller's
            thread and get the converted batch.
        row_field: A name under which each batch also holds its row numbers.
        sparse: "dense", or "csr" for the sparse type of SciPy, torch or JAX.
        to: "numpy", "torch" or "jax". Where JAX has to narrow a 64-bit field, an integer that does
            not fit is an error, and floats are rounded with a warning.
        device: Where torch or JAX is to put the arrays. With torch, sparse rows travel sparse and
            are made dense there.
        memory: Bounds all that the loader holds, in bytes or as text such as "512MiB".
        cache: Whether fields that fit `memory` are decoded once and kept for all epochs. A
            `DiskCache` does that too, and also keeps the decoded rows on disk.
        threads: By default this process's share of the usable cores.
        shard: "even" gives all ranks equally many steps, and repeats a row only if there are too
            few to go round. "uneven", for evaluation, never repeats one. With False this rank sees
            every row.
        rank: With `world_size`, this process's place in the job. By default both come from
            `torch.distributed`, or else from RANK and WORLD_SIZE, when the loader is first used.
        world_size: The number of ranks.
        progress: Draw a progress bar on stderr, on rank 0.

    Attributes:
        dataset: The rows that it serves.
    """

    def __init__(
        self,
        ds: Dataset,
        batch_size: int | None = None,
        *,
        batching: Batching | Iterable[Any] | None = None,
        shuffle: bool | str | BlockShuffle = False,
        seed: int = 0,
        drop_last: bool = False,
        weights: Any = None,
        balance: str | Sequence[str] | Shares | None = None,
        epoch_rows: int | None = None,
        transforms: Iterable[Transform | Map | Callable[[Any], Any]] = (),
        row_field: str | None = None,
        sparse: str = "dense",
        to: str = "numpy",
        device: Any = None,
        memory: int | str = "2GiB",
        cache: bool | DiskCache = True,
        threads: int | None = None,
        shard: str | bool = "even",
        rank: int | None = None,
        world_size: int | None = None,
        progress: bool = False,
    ) -> None:
        self._before_conversion: list[Callable[[Any], Any]] = []
        if hasattr(ds, "_as_dataset"):
            # HDF5Matrix and the like: the dataset behind it, and NumPy code that completes it.
            ds, self._before_conversion = ds._as_dataset()
        require_dataset(ds)
        maps, transforms = split_maps(transforms)
        native_transforms, self._callables = split_transforms(transforms)
        output.check_output(to, device)
        self._to, self._device = to, device
        self._mapper = Mapper(self._before_conversion, maps, to) if maps else None
        self._densify = to == "torch" and device is not None and sparse == "dense" and not maps
        self._waited = _core.Waited()
        self._streams: dict[Any, Any] = {}
        self.dataset = ds
        self._options = LoaderOptions(
            batch_size=batch_size,
            batching=batching,
            shuffle=shuffle,
            seed=seed,
            drop_last=drop_last,
            weights=weights,
            balance=balance,
            epoch_rows=epoch_rows,
            transforms=tuple(
                one for each in native_transforms for one in each._fitted_to(ds._native)
            ),
            row_field=row_field,
            sparse="csr" if self._densify else sparse,
            memory=memory,
            cache=cache,
            threads=threads,
            shard=shard,
            rank=rank,
            world_size=world_size,
            progress=progress,
        )
        _core.Loader.check(ds._native, self._options.native(len(ds)))
        self._bookmark = workers.Bookmark(workers.Start(0))
        # The C++ loader is made at first use, when a launcher has set up the ranks.
        self._made: _core.Loader | None = None
        self._torch_ranks: tuple[int, int] | None = None
        self._lists_used = False
        imports.catch_up()

    def __getstate__(self) -> dict[str, Any]:
        # A spawned worker has no process group to ask.
        ranks = self._find_torch_ranks() if workers.is_spawning() else None
        return {**vars(self), "_made": None, "_torch_ranks": ranks, "_waited": None, "_streams": {}}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update({"_mapper": None, **state, "_waited": _core.Waited(), "_streams": {}})
        imports.catch_up()

    def __iter__(self) -> Iterator[Batch]:
        return Epoch(self)

    def __len__(self) -> int:
        """This rank's number of batches in the running epoch, else in the next."""
        imports.catch_up()
        if isinstance(self._options.batching, Sized):
            self._tell_sampler(insist=False)
            length = len(self._options.batching)
        else:
            length = self._native.size()
        pitfalls.check_count(self, length)
        return length

    @property
    def sampler(self) -> EpochSetter:
        """Has only `set_epoch`, for Lightning and other code that looks for it here."""
        return sampler_of(self)

    @property
    def batch_sampler(self) -> None:
        """Lightning expects this of anything that has a `sampler`."""
        return None

    def set_epoch(self, epoch: int) -> None:
        """Choose the number of the next epoch. A loaded position within that epoch is kept."""
        epoch = integer("epoch", epoch, 0, 2**63 - 2)
        self._bookmark.follow_workers()
        self._bookmark.set_epoch(epoch)
        self._bookmark.tell_workers()
        self._tell_sampler(insist=True)

    def state_dict(self) -> dict[str, Any]:
        """The position after the batches handed out. It is JSON-safe, and equal on all ranks."""
        if self._bookmark.follow_workers():
            raise _core.Error(
                "a DataLoader's workers have read ahead, and this process cannot tell how many of "
                "their batches were used; between epochs call set_epoch(next_epoch) first, or "
                "iterate over the loader itself"
            )
        pitfalls.check_state(self)
        state: dict[str, Any] = json.loads(self._native.save_state())
        return state

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Make the next iteration continue from a saved position, on any number of ranks.

        A state for other data or options is refused with a ValueError that names the difference.
        """
        if not isinstance(state, Mapping):
            raise TypeError(f"expected what state_dict() returns, found {type(state).__name__}")
        self._native.load_state(json.dumps(dict(state)))
        self._bookmark.tell_workers()

    def explain(self) -> str:
        """Which shuffle and read path were chosen and why, and what would be faster."""
        native = self._native
        return Explanation._of(native.explain(), len(self.dataset), lambda: native.preview(16))

    def stats(self) -> dict[str, Any]:
        """Totals over all epochs.

        They are `batches`, `rows`, `rows_dropped`, `rows_repeated` and `rows_truncated`;
        `bytes_read` from the sources, `bytes_decoded`, and the `bytes_used` of those; and the
        `wait_seconds` that the loop spent waiting for batches.
        """
        return {**self._native.stats(), "wait_seconds": self._waited.seconds}

    @property
    def _native(self) -> _core.Loader:
        self._bookmark.follow_workers()
        # A script may ask for the length before Lightning sets up its process group.
        ranks = self._find_torch_ranks()
        if self._made is None or (ranks != self._torch_ranks and not self._bookmark.is_running()):
            options = self._options
            if ranks:
                options = replace(options, rank=ranks[0], world_size=ranks[1])
                announce(*ranks)
            native = options.native(len(self.dataset))
            if self._mapper:
                native.transforms = [*native.transforms, self._mapper.native()]
            made = _core.Loader(self.dataset._native, native, self._bookmark)
            # Of threads that come at once, all use the first one's.
            if self._made is None or ranks != self._torch_ranks:
                self._made, self._torch_ranks = made, ranks
        return self._made

    def _move_to(self, epoch: int) -> None:
        """`set_epoch`, for frameworks that leave the iteration over another epoch unfinished."""
        self._bookmark.abandon_unless_in(epoch)
        self.set_epoch(epoch)

    def _restart_at(self, epoch: int) -> None:
        """By way of another epoch, since a position within this one would be kept."""
        self._move_to(epoch + 1)
        self._move_to(epoch)

    def _tell_sampler(self, insist: bool) -> None:
        """Its length may depend on the epoch. A running epoch may still be drawing from it."""
        self._bookmark.follow_workers()
        if not self._bookmark.is_running():
            tell_epoch(self._options.batching, self._bookmark.start()[0], insist=insist)

    def _find_torch_ranks(self) -> tuple[int, int] | None:
        return (torch_ranks() or self._torch_ranks) if self._options.finds_ranks else None


imports.once_imported("torch.utils.data", "IterableDataset", lambda base: base.register(Loader))
