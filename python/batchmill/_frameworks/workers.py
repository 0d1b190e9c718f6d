"""A loader inside the worker processes of a torch DataLoader.

Each worker has a copy of the loader, and most live for one epoch. So what the copies have to agree
on, and what the next workers have to know, is kept in a ledger: a nameless file of their parent's.
"""

from __future__ import annotations

import json
import os
import time
import weakref
from typing import Any, NamedTuple

from batchmill import _core
from batchmill._frameworks.imports import imported

# Passes are remembered for workers that come late to them, which is never by many.
_PASSES_KEPT = 8


class Start(NamedTuple):
    """Where an iteration begins."""

    epoch: int
    state: str | None = None
    """A loaded position within that epoch."""


def worker_info() -> Any:
    """What torch knows of this process, if it is a DataLoader's worker over an iterable."""
    ask = imported("torch.utils.data", "get_worker_info")
    info = ask and ask()
    if info and isinstance(info.dataset, imported("torch.utils.data", "IterableDataset")):
        return info
    return None


class _Ledger:
    def __init__(self, descriptor: int) -> None:
        self.descriptor = descriptor
        self.lock = _core.LedgerLock(descriptor)

    def __reduce__(self) -> tuple[Any, ...]:
        from multiprocessing.reduction import DupFd

        return _received_ledger, (DupFd(self.descriptor),)

    def read(self) -> dict[str, Any]:
        size = os.fstat(self.descriptor).st_size
        entries: dict[str, Any] = json.loads(os.pread(self.descriptor, size, 0) or b"{}")
        return entries

    def write(self, entries: dict[str, Any]) -> None:
        # One write, padded and not truncated, leaves it whole if the worker is then killed.
        size = os.fstat(self.descriptor).st_size
        os.pwrite(self.descriptor, json.dumps(entries).encode().ljust(size), 0)


def _received_ledger(duplicate: Any) -> _Ledger:
    return _Ledger(duplicate.detach())


class _Inheritance(NamedTuple):
    """What a new process gets from its parent."""

    ledger: _Ledger
    born: int


_own_ledger: _Ledger | None = None
_for_child: _Inheritance | None = None
_from_parent: _Inheritance | None = None
_bookmarks: weakref.WeakSet[Bookmark] = weakref.WeakSet()


def _bequeath() -> _Inheritance | None:
    global _own_ledger
    if not _bookmarks or imported("torch.utils.data", "DataLoader") is None:
        return None
    if _own_ledger is None:
        if hasattr(os, "memfd_create"):
            descriptor = os.memfd_create("batchmill-epochs")
        else:
            import tempfile

            with tempfile.TemporaryFile() as file:
                descriptor = os.dup(file.fileno())
        _own_ledger = _Ledger(descriptor)
    return _Inheritance(_Ledger(_own_ledger.descriptor), time.monotonic_ns())


def _before_fork() -> None:
    global _for_child
    _for_child = _bequeath()
    # A child that is not a worker goes on from what it finds in memory.
    for bookmark in list(_bookmarks):
        bookmark.follow_workers()


def _after_fork_in_child() -> None:
    # The child may be a rank, whose workers must not meet those of the other ranks.
    global _own_ledger, _from_parent
    _own_ledger, _from_parent = None, _for_child


os.register_at_fork(before=_before_fork, after_in_child=_after_fork_in_child)


def is_spawning() -> bool:
    """Whether the pickle being written is for a process that multiprocessing is starting."""
    ask = imported("multiprocessing.context", "get_spawning_popen")
    return ask is not None and ask() is not None


class Bookmark(_core.Bookmark):
    """A loader's position, which this process shares with the workers that it starts."""

    def __init__(
        self, start: Start, key: str | None = None, got: _Inheritance | None = None
    ) -> None:
        global _from_parent
        super().__init__()
        _from_parent = got or _from_parent
        self._follow(start)
        self._key = key or os.urandom(8).hex()
        self._maker = None if got else os.getpid()
        self._passes = 0
        _bookmarks.add(self)

    def __reduce__(self) -> tuple[Any, ...]:
        self.follow_workers()
        if is_spawning():
            return Bookmark, (Start(*self.start()), self._key, _bequeath())
        return Bookmark, (Start(*self.start()),)

    @property
    def is_inherited(self) -> bool:
        """Whether the loader was made in another process, of which this one is a child."""
        return self._maker != os.getpid()

    def follow_workers(self) -> bool:
        """Go past the epochs that workers have begun since `tell_workers`, and say if they have."""
        ledger = _own_ledger
        return ledger is not None and ledger.lock.holding(lambda: self._follow_ledger(ledger))

    def _follow_ledger(self, ledger: _Ledger) -> bool:
        entry = ledger.read().get(self._key, {})
        if entry and Start(*entry["next"]) != self._agreed:
            self._follow(Start(*entry["next"]))
        return bool(entry.get("workers_ahead"))

    def tell_workers(self) -> None:
        if (ledger := _own_ledger) is None:
            self._agreed = Start(*self.start())
        else:
            ledger.lock.holding(lambda: self._tell_ledger(ledger))

    def _tell_ledger(self, ledger: _Ledger) -> None:
        start, entries = Start(*self.start()), ledger.read()
        if self._key in entries:
            entries[self._key].update(next=start, workers_ahead=False)
            ledger.write(entries)
        # This comes last, or after an interruption the ledger's old entry would pass for news.
        self._agreed = start

    def join_pass(self, info: Any) -> None:
        """In a worker: go to where this pass of the DataLoader begins. The first to ask decides."""
        got = _from_parent
        if got is None or not self.is_inherited:
            return
        # torch draws one seed for each set of workers. A program that seeds torch anew each epoch
        # repeats it, but then the earlier pass began before this process did.
        self._passes += 1
        name = [info.seed - info.id, self._passes]
        self._follow(got.ledger.lock.holding(lambda: self._start_of_pass(got, name)))

    def _start_of_pass(self, got: _Inheritance, name: list[int]) -> Start:
        entries = got.ledger.read()
        entry = entries.setdefault(self._key, {"next": self.start(), "passes": []})
        for other, began, start in entry["passes"]:
            if other == name and began > got.born:
                return Start(*start)
        start = Start(*entry["next"])
        passes = [[name, time.monotonic_ns(), start], *entry["passes"]][:_PASSES_KEPT]
        entry.update(next=Start(start.epoch + 1), passes=passes, workers_ahead=True)
        got.ledger.write(entries)
        return start

    def _follow(self, start: Start) -> None:
        if start.state is not None:
            self.load(start.state)
        self.set_epoch(start.epoch)
        self._agreed = start
