"""What PyTorch Lightning asks of a loader."""

from __future__ import annotations

import sys
from types import FrameType
from typing import TYPE_CHECKING, Any

from batchmill._messages import warn

if TYPE_CHECKING:
    from batchmill._loading.loader import Loader


class EpochSetter:
    """A loader's `sampler`: Lightning calls `set_epoch` there and nowhere else."""

    def __init__(self, loader: Loader) -> None:
        self._loader = loader

    def set_epoch(self, epoch: int) -> None:
        loader = self._loader
        loop = _calling_fit_loop()
        if loop is None:
            loader.set_epoch(epoch)
            return
        # Lightning counts batches and never asks for one past the last, so it ends no iteration.
        loader._bookmark.abandon_unless_in(epoch)
        is_resuming = loader._bookmark.start()[1] is not None
        try:
            if not (_continues_an_epoch(loop) and is_resuming):
                loader.set_epoch(epoch)
            _renew_length(loop, loader)
        except AttributeError as error:
            loader.set_epoch(epoch)
            warn(
                f"this version of Lightning could not be told the length of epoch {epoch} "
                f"({error}); if it is longer than the first, its last batches are lost"
            )


def _calling_fit_loop() -> Any:
    frame: FrameType | None = sys._getframe()
    while frame:
        if frame.f_globals.get("__name__", "").endswith(
            ("lightning.pytorch.loops.fit_loop", "pytorch_lightning.loops.fit_loop")
        ):
            return frame.f_locals.get("self")
        if frame.f_globals.get("__name__", "").endswith(".loops.evaluation_loop"):
            return None
        frame = frame.f_back
    return None


def _continues_an_epoch(loop: Any) -> bool:
    """A run that `max_steps` stopped comes back with the next epoch's number, but with only the
    batches that were left of the old one to go."""
    progress = loop.epoch_loop.batch_progress
    return bool(loop.restarting and progress.current.ready > 0 and not progress.is_last_batch)


def _renew_length(loop: Any, loader: Loader) -> None:
    """Lightning asks for the length once and cuts every epoch off there. But the number of token
    batches varies by epoch, and an epoch resumed on other ranks has a length of its own. There is
    no public way to tell it, so this repeats what it derives from the length."""
    trainer, combined = loop.trainer, loop._combined_loader
    for index, other in enumerate(combined.flattened):
        if other is loader and combined.limits[index] != float("inf"):
            size, most = len(loader), trainer.limit_train_batches
            limit = min(size, most if isinstance(most, int) else max(1, int(size * most)))
            combined.limits[index] = limit
    if loop.max_batches == float("inf") or loop.max_batches == len(combined):
        return
    loop.max_batches = loop._data_fetcher.length = len(combined)
    if isinstance(trainer.val_check_interval, float) and trainer.val_check_batch is not None:
        trainer.val_check_batch = max(1, int(loop.max_batches * trainer.val_check_interval))
