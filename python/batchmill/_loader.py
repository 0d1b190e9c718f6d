"""The loader."""

from __future__ import annotations

import json
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sized
from typing import Any

from batchmill import _core
from batchmill._arguments import integer
from batchmill._batch import Batch
from batchmill._dataset import Dataset
from batchmill._loader_options import Batching, BlockShuffle, LoaderOptions, split_transforms
from batchmill._output import converter
from batchmill._transform import Transform

__all__ = ["BlockShuffle", "Loader"]


class Loader:
    """Turns a dataset into batches. Each iteration is the next epoch."""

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
        balance: str | None = None,
        epoch_rows: int | None = None,
        transforms: Iterable[Transform | Callable[[Any], Any]] = (),
        row_field: str | None = None,
        sparse: str = "dense",
        to: str = "numpy",
        device: Any = None,
        memory: int | str = "2GiB",
        cache: bool = True,
        threads: int | None = None,
        shard: str | bool = "even",
        rank: int | None = None,
        world_size: int | None = None,
        progress: bool = False,
    ) -> None:
        if hasattr(ds, "_as_dataset"):
            # HDF5Matrix and the like: the dataset behind it, and the transforms that follow.
            ds, last = ds._as_dataset()
            transforms = [*transforms, *last]
        if not isinstance(ds, Dataset):
            raise TypeError(f"expected a batchmill dataset, found {type(ds).__name__}")
        native_transforms, self._callables = split_transforms(transforms)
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
            transforms=native_transforms,
            row_field=row_field,
            sparse=sparse,
            memory=memory,
            cache=cache,
            threads=threads,
            shard=shard,
            rank=rank,
            world_size=world_size,
            progress=progress,
        )
        self._to = to
        converter(to)
        _core.Loader.check(ds._native, self._options.native(len(ds)))
        # The C++ loader is made at first use, when a launcher has set up the ranks.
        self._made: _core.Loader | None = None
        self._first_epoch = 0
        self._loaded_state: dict[str, Any] | None = None

    @property
    def _native(self) -> _core.Loader:
        if self._made is None:
            made = _core.Loader(self.dataset._native, self._options.native(len(self.dataset)))
            if self._loaded_state is not None:
                made.load_state(json.dumps(self._loaded_state))
            made.set_epoch(self._first_epoch)
            self._made = made
        return self._made

    def __getstate__(self) -> dict[str, Any]:
        epoch = self._made.next_epoch() if self._made else self._first_epoch
        return {**vars(self), "_made": None, "_first_epoch": epoch}

    def __iter__(self) -> Iterator[Batch]:
        return _Epoch(self)

    def __len__(self) -> int:
        """This rank's number of batches in the running epoch, else in the next."""
        if isinstance(self._options.batching, Sized):
            return len(self._options.batching)
        return self._native.size()

    def set_epoch(self, epoch: int) -> None:
        """Choose the number of the next epoch. A loaded position within that epoch is kept."""
        self._first_epoch = integer("epoch", epoch, 0)
        if self._made:
            self._made.set_epoch(self._first_epoch)

    def state_dict(self) -> dict[str, Any]:
        """The position after the batches handed out. It is JSON-safe, and equal on all ranks."""
        state: dict[str, Any] = json.loads(self._native.save_state())
        return state

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Make the next iteration continue from a saved position, on any number of ranks."""
        self._native.load_state(json.dumps(dict(state)))
        self._loaded_state = dict(state)

    def explain(self) -> str:
        """Which shuffle and read path were chosen and why, and what would be faster or mix better."""
        return self._native.explain()

    def stats(self) -> dict[str, Any]:
        """Totals over all epochs: rows, bytes read and decoded, rows dropped, time spent waiting."""
        return self._native.stats()


class _Epoch(Iterator[Batch]):
    """One pass over a loader. Dropping it stops its threads."""

    def __init__(self, loader: Loader) -> None:
        self._loader = loader
        self._convert = converter(loader._to)
        self._native: _core.Epoch | None = None
        self._turn = threading.Lock()

    def __next__(self) -> Batch:
        with self._turn:
            if self._native is None:
                self._native = self._loader._native.epoch()
            parts = self._native.next()
        if parts is None:
            raise StopIteration
        rows, fields, lengths = parts
        values = {name: self._convert(value) for name, value in fields.items()}
        batch = Batch(values, rows=rows, lengths=lengths)
        for transform in self._loader._callables:
            batch = transform(batch)
        return batch
