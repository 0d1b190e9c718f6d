"""What PyTorch Lightning asks of a loader.

Its public hooks for a loader are `sampler.set_epoch`, `state_dict` and `load_state_dict`. They say
neither which trainer calls nor why, so the trainer is taken from the call stack. What else has no
public way is in `_FitLoop` and `_begin_evaluation`, and a Lightning that no longer fits them gets a
warning.
"""

from __future__ import annotations

import math
import sys
import weakref
from functools import cache
from typing import TYPE_CHECKING, Any

from batchmill._frameworks.callers import LIGHTNING, library_frames, module_of
from batchmill._frameworks.imports import imported
from batchmill._messages import warn

if TYPE_CHECKING:
    from batchmill._loading.loader import Loader

_TRAINER_MODULES = ("lightning.pytorch", "pytorch_lightning")

_first_lengths: weakref.WeakKeyDictionary[Loader, int] = weakref.WeakKeyDictionary()
# How far each loader's epochs are from its trainer's. A run with `max_steps` that is resumed from
# the end of an epoch, or from where it stopped, passes over one of Lightning's numbers.
_shifts: weakref.WeakKeyDictionary[Any, dict[int | None, int]] = weakref.WeakKeyDictionary()


class EpochSetter:
    """A loader's `sampler`: Lightning calls `set_epoch` there and nowhere else."""

    def __init__(self, loader: Loader) -> None:
        self._loader = loader

    def set_epoch(self, epoch: int) -> None:
        loader = self._loader
        if not any(module_of(frame).startswith(LIGHTNING) for frame in library_frames()):
            loader.set_epoch(epoch)
            return
        try:
            trainer = _calling_trainer()
            if trainer is None:
                raise LookupError("no Trainer is among the callers")
            if _is_training(trainer):
                _begin_training(loader, trainer, epoch)
            else:
                _begin_evaluation(loader, trainer, epoch)
        except (AttributeError, LookupError) as error:
            loader._move_to(epoch)
            warn(
                f"this version of Lightning could not be told the length of epoch {epoch} "
                f"({error}), so batches may be lost if epochs differ in length or the run was "
                "resumed; use Lightning 2.6, or iterate over the loader yourself under Fabric"
            )


def sampler_of(loader: Loader) -> EpochSetter:
    # To overfit, Lightning rebuilds any loader whose sampler is not sequential, and can rebuild
    # only a DataLoader. Ours repeats one epoch instead.
    if getattr(_calling_trainer(), "overfit_batches", 0):
        return _sequential_setter()(loader)
    return EpochSetter(loader)


def check_wrapped(loader: Loader, length: int) -> None:
    """Inside a DataLoader, a loader is never told the epoch, and is left out of checkpoints."""
    trainer = _calling_trainer()
    is_wrapped = trainer is not None and any(
        module_of(frame).startswith("torch.utils.data") for frame in library_frames()
    )
    if not is_wrapped or trainer.state.fn != "fit":
        return
    is_training = _is_training(trainer)
    if is_training and trainer.ckpt_path:
        harm = "does not restore its position, so the resumed run gets other batches"
    elif _first_lengths.setdefault(loader, length) != length:
        harm = "cuts each epoch to the length of the first, so batches are lost"
    elif is_training and trainer.current_epoch > 0 and loader._bookmark.start()[0] == 0:
        harm = "does not tell it the epoch, so the first epoch's order is repeated"
    else:
        return
    warn(f"with the loader inside a DataLoader, Lightning {harm}; pass it the loader itself")


@cache
def _sequential_setter() -> type[EpochSetter]:
    return type("EpochSetter", (EpochSetter, imported("torch.utils.data", "SequentialSampler")), {})


def _calling_trainer() -> Any:
    if not any(module in sys.modules for module in _TRAINER_MODULES):
        return None
    kinds = tuple(filter(None, (imported(module, "Trainer") for module in _TRAINER_MODULES)))
    for frame in library_frames():
        if module_of(frame).startswith(_TRAINER_MODULES):
            owner = frame.f_locals.get("self")
            for found in (owner, getattr(owner, "__dict__", {}).get("trainer")):
                if isinstance(found, kinds):
                    return found
    return None


def _is_training(trainer: Any) -> bool:
    # On a resume, Lightning may set up its validation while it says that it is training.
    modules = map(module_of, library_frames())
    return trainer.training and not any(one.endswith(".evaluation_loop") for one in modules)


def _limited(length: int, limit: float) -> int:
    """`limit` is a count, or a fraction."""
    return min(length, limit if isinstance(limit, int) else max(1, int(length * limit)))


def _begin_evaluation(loader: Loader, trainer: Any, epoch: int) -> None:
    epoch = 0 if trainer.overfit_batches else epoch
    loader._move_to(epoch)
    if trainer.state.fn != "fit":
        return  # The batches are counted after this call.
    # Lightning cuts each pass off at a length that it took in some other epoch.
    loop = trainer.fit_loop.epoch_loop.val_loop
    for index, other in enumerate(loop._combined_loader.flattened):
        if other is loader and math.isfinite(loop._max_batches[index]):
            loop._max_batches[index] = _limited(len(loader), trainer.limit_val_batches)


def _begin_training(loader: Loader, trainer: Any, epoch: int) -> None:
    loop = _FitLoop(trainer)
    is_cycled = len(loop.loaders) > 1 and not trainer.reload_dataloaders_every_n_epochs
    loop.load_states(always=is_cycled)
    continues = loop.continues_an_epoch()
    start, state = loader._bookmark.start()
    # The first epoch of which nothing has been served.
    fresh = start + (state is not None and bool(loader.state_dict()["stints"]))
    shifts = _shifts.setdefault(trainer, {})
    place = next((i for i, other in enumerate(loop.loaders) if other is loader), None)
    if loop.is_resumed():
        shifts[place] = 0 if state is None else (start if continues else fresh) - epoch
    if state is None or not continues:
        if trainer.overfit_batches:
            epoch = 0
            loader.set_epoch(1)  # That drops a loaded position.
        elif is_cycled and epoch > 0:
            # Each pass of a shorter loader is an epoch of its own, and none is to come twice.
            epoch = max(epoch + shifts.get(place, 0), fresh)
        else:
            epoch += shifts.get(place, 0)
        # Lightning counts batches and never asks for one past the last, so it ends no iteration.
        loader._move_to(epoch)
    if math.isfinite(trainer.num_training_batches):
        loop.renew_length(loader)
    elif loop.is_resumed():
        warn(
            "Lightning reads ahead where a loader has no length, so the resumed run gets other "
            "batches; give each loader, and its row lists, a __len__"
        )


class _FitLoop:
    """The parts of a trainer that Lightning does not publish."""

    def __init__(self, trainer: Any) -> None:
        self._trainer, self._loop = trainer, trainer.fit_loop
        self._combined = self._loop._combined_loader
        self._batches = self._loop.epoch_loop.batch_progress
        self.loaders: list[Any] = self._combined.flattened

    def is_resumed(self) -> bool:
        """Whether this is the first epoch after a checkpoint was loaded."""
        return bool(self._loop.is_resuming)

    def load_states(self, always: bool) -> None:
        """Lightning loads the states only as it sets up the data, which is too early if
        `estimated_stepping_batches` made it do so. Between epochs it does not load them at all."""
        states = self._loop._combined_loader_states_to_load
        if states and self.is_resumed() and (self._loop.restarting or always):
            self._combined._load_state_dicts(states)
            self._loop._combined_loader_states_to_load = []

    def continues_an_epoch(self) -> bool:
        """Whether Lightning goes on with its count of batches, be there none left to go."""
        batches = self._batches
        is_over = batches.is_last_batch and self._loop.epoch_loop.restarted_on_train_batch_end
        is_restarting = self.is_resumed() and self._loop.restarting
        return bool(is_restarting and batches.current.ready > 0 and not is_over)

    def renew_length(self, loader: Loader) -> None:
        """Lightning asks for the length once and cuts every epoch off there. But the number of
        token batches varies by epoch, and an epoch resumed on other ranks has a length of its own.
        So this repeats what Lightning derives from the length."""
        trainer, loop, combined = self._trainer, self._loop, self._combined
        for index, other in enumerate(self.loaders):
            if other is loader and math.isfinite(combined.limits[index]):
                combined.limits[index] = _limited(len(loader), trainer.limit_train_batches)
        length = len(combined)
        if loop.epoch_loop.restarted_on_train_batch_end and not self.continues_an_epoch():
            # Lightning sees that the saved epoch was over by comparing its count with this length.
            self._batches.current.completed = length
        if trainer.num_training_batches == length:
            return
        loop.max_batches = loop._data_fetcher.length = length
        if trainer.num_training_batches != length:
            raise AttributeError("its count of batches is kept elsewhere")
        if isinstance(trainer.val_check_interval, float) and trainer.val_check_batch is not None:
            trainer.val_check_batch = max(1, int(length * trainer.val_check_interval))
