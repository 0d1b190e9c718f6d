"""Telling the epoch to a sampler that was given as `batching`."""

from contextlib import suppress
from typing import Any

# On the sampler itself, so that it travels with it into other processes.
_TOLD = "_batchmill_epoch"


def tell_epoch(lists: Any, epoch: int, *, insist: bool = False) -> None:
    """torch's BatchSampler has no `set_epoch`, so the sampler inside it is told. A program that
    calls `set_epoch` on that one by itself keeps its own numbers, unless `insist` is set."""
    if hasattr(lists, "set_epoch"):
        lists.set_epoch(epoch)
        return
    inner = getattr(lists, "sampler", None)
    if inner is None or not hasattr(inner, "set_epoch"):
        return
    told = getattr(inner, _TOLD, 0)
    if insist or getattr(inner, "epoch", told) == told:
        inner.set_epoch(epoch)
        with suppress(AttributeError):
            setattr(inner, _TOLD, getattr(inner, "epoch", epoch))
