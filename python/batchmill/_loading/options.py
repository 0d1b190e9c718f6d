"""A loader's arguments, and their form for C++."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from batchmill import _core
from batchmill._arguments import (
    byte_count,
    choice,
    integer,
    label_fields,
    member,
    row_numbers,
    seed_bits,
    small_integer,
    text,
)
from batchmill._loading.samplers import tell_epoch
from batchmill._loading.shares import Shares
from batchmill._messages import shown
from batchmill._transforms.base import Transform


@dataclass(frozen=True)
class BlockShuffle:
    """A shuffle that reads whole blocks, for a loader's `shuffle`.

    It cuts the rows into blocks of about `block_rows` on chunk edges, deals blocks from all over
    the data to each window of about `window_rows`, and shuffles the rows inside a window.
    """

    block_rows: int
    window_rows: int

    def __post_init__(self) -> None:
        integer("block_rows", self.block_rows, 1)
        integer("window_rows", self.window_rows, 1)


@dataclass(frozen=True)
class DiskCache:
    """Keep decoded rows on disk, for later epochs, later runs and the node's other ranks.

    The batches are those of `cache=True`. Whatever goes wrong with the folder costs only speed.

    Args:
        folder: Best on a local SSD. It is made if need be, and may hold other files.
        size: The most that the cache takes, in bytes or as text such as "200GB". By default half
            of the disk's free space when the folder is first used.
    """

    folder: str | os.PathLike[str]
    size: int | str | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.folder, str | os.PathLike):
            raise TypeError(
                f"expected a path for the disk cache's folder, found {shown(self.folder)}"
            )
        self._native().check()
        # Workers and later epochs may have another working directory.
        object.__setattr__(self, "folder", os.fspath(Path(self.folder).expanduser().absolute()))

    def _native(self) -> _core.DiskCache:
        size = None if self.size is None else byte_count("size", self.size)
        return _core.DiskCache(os.fspath(self.folder), size)


class Batching(ABC):
    """A rule by which C++ cuts rows into batches, in place of `batch_size`."""

    @abstractmethod
    def _configure(self, options: _core.LoaderOptions) -> None: ...


def _row_lists(lists: Iterable[Any], size: int, epoch: int) -> Iterator[NDArray[np.int64]]:
    tell_epoch(lists, epoch)
    return (row_numbers(rows, size) for rows in lists)


class _OnePass:
    """An iterator of row lists, which must not seem to start again after an interruption."""

    def __init__(self, lists: Iterator[Any]) -> None:
        self._lists = lists
        self._has_begun = False

    def set_epoch(self, epoch: int) -> None:
        if hasattr(self._lists, "set_epoch"):
            self._lists.set_epoch(epoch)

    def __iter__(self) -> Iterator[Any]:
        if self._has_begun:
            raise ValueError(
                "batching is an iterator that was interrupted, so this epoch cannot go on; pass a "
                "list, or an object whose __iter__ starts afresh"
            )
        self._has_begun = True
        # `yield from` would close the caller's generator along with this one.
        for rows in self._lists:  # noqa: UP028
            yield rows


@dataclass(frozen=True)
class LoaderOptions:
    """The arguments of `Loader` that C++ acts on."""

    batch_size: int | None
    batching: Batching | Iterable[Any] | None
    shuffle: bool | str | BlockShuffle
    seed: int
    drop_last: bool
    weights: Any
    balance: str | Sequence[str] | Shares | None
    epoch_rows: int | None
    transforms: tuple[Transform, ...]
    row_field: str | None
    sparse: str
    memory: int | str
    cache: bool | DiskCache
    threads: int | None
    shard: str | bool
    rank: int | None
    world_size: int | None
    progress: bool

    @property
    def finds_ranks(self) -> bool:
        """Whether it is left to the loader to learn its place in the job."""
        is_planned = self.batching is None or isinstance(self.batching, Batching)
        return is_planned and bool(self.shard) and self.rank is None

    def native(self, rows: int) -> _core.LoaderOptions:
        options = _core.LoaderOptions()
        self._set_batching(options, rows)
        self._set_order(options)
        options.transforms = [one for each in self.transforms for one in each._natives()]
        options.sparse = member("sparse", self.sparse, _core.SparseOutput)
        options.memory = byte_count("memory", self.memory)
        options.cache = bool(self.cache)
        if isinstance(self.cache, DiskCache):
            options.disk_cache = self.cache._native()
        options.progress = bool(self.progress)
        shard = _core.Shard
        options.shard = choice(
            "shard", self.shard, {"even": shard.EVEN, "uneven": shard.UNEVEN, False: shard.OFF}
        )
        for name in ("threads", "rank", "world_size"):
            if (number := getattr(self, name)) is not None:
                setattr(options, name, small_integer(name, number))
        if isinstance(self.balance, Shares):
            self.balance._native().configure(options)
        elif fields := label_fields("balance", self.balance):
            options.balance, options.also_balance = fields[0], fields[1:]
        if self.row_field is not None:
            options.row_field = text(self.row_field, "the name of a field for row_field")
        return options

    def _set_batching(self, options: _core.LoaderOptions, rows: int) -> None:
        if (self.batch_size is None) == (self.batching is None):
            raise ValueError("give either batch_size or batching")
        if self.batching is None:
            options.batch_size = integer("batch_size", self.batch_size)
        elif isinstance(self.batching, Batching):
            self.batching._configure(options)
        elif isinstance(self.batching, Iterable) and not isinstance(self.batching, str):
            lists = self.batching
            passes = _OnePass(lists) if isinstance(lists, Iterator) else lists
            options.set_sampler(partial(_row_lists, passes, rows))
        else:
            raise TypeError(
                "expected TokenBudget, Pack, Groups or row lists for batching, "
                f"found {shown(self.batching)}"
            )

    def _set_order(self, options: _core.LoaderOptions) -> None:
        if isinstance(self.shuffle, BlockShuffle):
            options.shuffle = _core.BlockShuffle(
                int(self.shuffle.block_rows), int(self.shuffle.window_rows)
            )
        else:
            kind = _core.Shuffle
            options.shuffle = choice(
                "shuffle", self.shuffle, {False: kind.OFF, True: kind.AUTO, "exact": kind.EXACT}
            )
        options.seed = seed_bits(self.seed)
        options.drop_last = bool(self.drop_last)
        if self.epoch_rows is not None:
            options.epoch_rows = integer("epoch_rows", self.epoch_rows)
        if self.weights is not None:
            # C++ converts plain numbers a few at a time, so that no copy of all is made.
            weights = np.asarray(self.weights)
            is_plain = weights.dtype.isnative and weights.dtype.kind in "biuf"
            dtype = weights.dtype if is_plain and weights.itemsize <= 8 else np.dtype(np.float64)
            weights = np.ascontiguousarray(weights, dtype=dtype)
            if weights.ndim != 1:
                raise ValueError(f"expected one weight a row, found the shape {weights.shape}")
            options.set_weights(weights)


def split_transforms(
    transforms: Iterable[Any],
) -> tuple[tuple[Transform, ...], tuple[Callable[[Any], Any], ...]]:
    """The transforms that run in C++, and the Python callables that follow them."""
    native: list[Transform] = []
    callables: list[Callable[[Any], Any]] = []
    for item in transforms if isinstance(transforms, Iterable) else [transforms]:
        if isinstance(item, Transform):
            if callables:
                raise ValueError(
                    f"{shown(item)} runs in C++, so it must come before Python callables"
                )
            native.append(item)
        elif callable(item) and not isinstance(item, type):
            callables.append(item)
        else:
            raise TypeError(f"expected a transform or a callable, found {shown(item)}")
    return tuple(native), tuple(callables)
