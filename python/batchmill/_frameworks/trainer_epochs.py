"""A loader's epochs under transformers' Trainer.

Trainer takes all epochs to be equally long, and finds its place after a resume by dividing the
step by that length. Neither holds for token batches, or on another number of processes. So it is
told of an epoch longer than the whole run, and a callback ends each where the loader's ends.
"""

from __future__ import annotations

import json
import math
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from transformers import TrainerCallback

from batchmill._loading.batch import Batch
from batchmill._loading.loader import Loader

STATE_FILE = "loader_state.json"


def length_of(loader: Loader) -> int | None:
    try:
        return len(loader)
    except TypeError:
        return None


class Epochs:
    """Trainer's `train_dataloader`. Each iteration is what is left of the loader's next epoch."""

    def __init__(self, loader: Loader, inputs: Callable[[Mapping[str, Any]], Batch]) -> None:
        self.loader, self.dataset = loader, loader.dataset
        self._inputs = inputs
        # The loader's state as of the last optimizer step. Trainer takes all of a step's batches
        # beforehand, and a job that is told to stop may save before it has learned from them.
        self.position: dict[str, Any] = {}
        # The running or next epoch, its batches so far, and all its batches if that is known.
        self.epoch = self._served = 0
        self._length: int | None = None

    def __len__(self) -> int:
        return len(self.loader)

    def __iter__(self) -> Iterator[Batch]:
        for batch in self.loader:
            self._served += 1
            yield self._inputs(batch)

    @property
    def is_spent(self) -> bool:
        return self._length is not None and self._served >= self._length

    @property
    def progress(self) -> float:
        return self.epoch + (self._served / self._length if self._length else 0)

    def begin(self, epoch: int) -> None:
        self.loader._restart_at(epoch)
        self.epoch, self._served, self.position = epoch, 0, self.loader.state_dict()
        self._length = length_of(self.loader)

    def resume(self, checkpoint: Path, skips_data: bool) -> None:
        path = checkpoint / STATE_FILE
        state = json.loads(path.read_text()) if path.exists() else None
        if not skips_data:
            self.begin(state["epoch"] if state else 0)
            return
        remedy = "set ignore_data_skip=True to resume from the start of an epoch"
        if state is None:
            raise ValueError(f"{checkpoint} has no {STATE_FILE}; {remedy}")
        try:
            self.loader.load_state_dict(state)
        except ValueError as error:
            raise ValueError(f"{path}: {error}; {remedy}") from None
        self.epoch, self.position = state["epoch"], state
        self._served = sum(steps for _, steps in state["stints"])
        self._length = length_of(self.loader)
        if self.is_spent:
            self.begin(self.epoch + 1)

    def steps_until(self, epochs: float, accumulation: int) -> int:
        """The optimizer steps from here until that many epochs are done."""
        if self._length is None:
            raise ValueError("the loader's row lists have no length, so set max_steps")
        steps, served = 0, self._served
        for epoch in range(self.epoch, math.ceil(epochs)):
            if epoch > self.epoch:
                self.loader._move_to(epoch)
            length = len(self.loader)
            # A last, partial epoch is a share of its steps.
            wanted = math.ceil(min(epochs - epoch, 1) * math.ceil(length / accumulation))
            batches = min(length, wanted * accumulation) - served
            steps += max(0, math.ceil(batches / accumulation))
            served = 0
        self.loader._move_to(self.epoch)
        self.loader.load_state_dict(self.position)
        return steps


class EpochKeeper(TrainerCallback):  # type: ignore[misc]
    """It comes before the other callbacks, so that they see the loader's epoch in the state."""

    def __init__(self, epochs: Epochs) -> None:
        self._epochs = epochs

    def on_train_begin(self, args: Any, state: Any, control: Any, **others: Any) -> None:
        epochs = self._epochs
        state.epoch = epochs.progress
        if args.max_steps <= 0:
            state.num_train_epochs = math.ceil(args.num_train_epochs)
        elif length := length_of(epochs.loader):
            batches = (state.max_steps - state.global_step) * args.gradient_accumulation_steps
            state.num_train_epochs = math.ceil(epochs.progress + batches / length)

    def on_step_end(self, args: Any, state: Any, control: Any, **others: Any) -> None:
        state.epoch = self._epochs.progress
        self._epochs.position = self._epochs.loader.state_dict()
        if self._epochs.is_spent:
            control.should_epoch_stop = True

    def on_epoch_end(self, args: Any, state: Any, control: Any, **others: Any) -> None:
        # A run that stops within an epoch may yet save its position.
        if not control.should_training_stop:
            self._epochs.begin(self._epochs.epoch + 1)
            if args.max_steps <= 0 and self._epochs.epoch >= args.num_train_epochs:
                control.should_training_stop = True
