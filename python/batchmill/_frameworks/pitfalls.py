"""Warnings for the ways into a framework that lose or repeat rows, and that we cannot mend."""

from __future__ import annotations

import sys
import weakref
from typing import TYPE_CHECKING

from batchmill._frameworks import lightning
from batchmill._frameworks.callers import library_frames, module_of
from batchmill._frameworks.ranks import torch_ranks
from batchmill._messages import warn

if TYPE_CHECKING:
    from batchmill._loading.loader import Loader

_OUR_TRAINER = ("batchmill.transformers", "batchmill._frameworks.trainer_")
_KEEP_OUT = "keep the loader out of accelerator.prepare, and iterate over the loader itself"

_prepared: weakref.WeakSet[Loader] = weakref.WeakSet()


def check_count(loader: Loader, length: int) -> None:
    """A framework may have asked for the loader's length."""
    _warn_of_plain_trainer(_calling_modules())
    lightning.check_wrapped(loader, length)


def check_iteration(loader: Loader) -> None:
    """A framework may be starting an epoch."""
    modules = _calling_modules()
    _prepared.discard(loader)
    if _warn_of_plain_trainer(modules) or "accelerate.data_loader" not in modules:
        return
    _prepared.add(loader)
    if loader._options.finds_ranks and (torch_ranks() or (0, 1))[1] > 1:
        warn(
            "Accelerate shares out batches that the loader has shared out already, so rows are "
            f"lost; {_KEEP_OUT}, or give it shard=False"
        )


def check_state(loader: Loader) -> None:
    """The position is being saved."""
    if loader in _prepared and loader._bookmark.is_running():
        warn(f"Accelerate has read ahead, so a resume from this state skips rows; {_KEEP_OUT}")


def _calling_modules() -> list[str]:
    # transformers' Trainer needs Accelerate too.
    return list(map(module_of, library_frames())) if "accelerate" in sys.modules else []


def _warn_of_plain_trainer(modules: list[str]) -> bool:
    for module in modules:
        if module.startswith(_OUR_TRAINER):
            break
        if module == "transformers.trainer":
            warn(
                "transformers.Trainer cuts each epoch to the length of the first, shares out "
                "batches a second time and does not save the loader's position, so rows may be "
                "lost or repeated; use batchmill.transformers.Trainer(..., train_loader=loader)"
            )
            return True
    return False
