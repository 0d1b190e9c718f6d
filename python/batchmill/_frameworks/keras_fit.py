"""What Keras does not tell a dataset: the `initial_epoch` of `fit`, and why it takes a batch."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from dataclasses import dataclass
from types import FrameType
from typing import TYPE_CHECKING

from batchmill._messages import warn

if TYPE_CHECKING:
    from batchmill._loading.loader import Loader


@dataclass(frozen=True)
class LateStart:
    """The first epoch of a `fit` that leaves out the epochs before it."""

    epoch: int
    steps_per_epoch: int | None

    def batches_before(self, length: int) -> int:
        """Keras ends an epoch early where a pass over all `length` batches ends."""
        steps = min(self.steps_per_epoch or length, length)
        passes, epochs = divmod(self.epoch, -(-length // steps))
        return passes * length + epochs * steps


def _callers_in_keras() -> Iterator[FrameType]:
    frame: FrameType | None = sys._getframe()
    while frame:
        if frame.f_globals.get("__name__", "").startswith("keras."):
            yield frame
        frame = frame.f_back


def is_learning_shapes() -> bool:
    names = ("_symbolic_build", "_maybe_symbolic_build", "get_tf_dataset")
    return any(frame.f_code.co_name in names for frame in _callers_in_keras())


def late_start() -> LateStart | None:
    """Asked as an epoch begins. Only callbacks are told its number, and a dataset can add none."""
    for frame in _callers_in_keras():
        if frame.f_code.co_name in ("evaluate", "predict"):
            return None
        if frame.f_code.co_name == "fit":
            return _start_of_fit(frame)
    return None


def _start_of_fit(frame: FrameType) -> LateStart | None:
    if not {"epoch", "initial_epoch", "steps_per_epoch"} <= set(frame.f_code.co_varnames):
        warn(
            "cannot tell which epoch this version of Keras is in; with initial_epoch, call "
            "loader.set_epoch or loader.load_state_dict before fit"
        )
        return None
    values = frame.f_locals
    # Before its loop, `fit` takes a batch to build the model.
    if not 0 < values.get("epoch", 0) == values["initial_epoch"]:
        return None
    steps, together = values["steps_per_epoch"], values["self"].steps_per_execution
    return LateStart(values["epoch"], steps and -(-steps // together) * together)


def go_to_batch(loader: Loader, number: int, lengths: list[int]) -> None:
    """Counts from the start of epoch 0. `lengths` keeps those of the epochs, which may be slow."""
    epoch = 0
    while True:
        if epoch == len(lengths):
            loader._restart_at(epoch)
            lengths.append(len(loader))
        if number < lengths[epoch] or lengths[epoch] == 0:
            break
        number -= lengths[epoch]
        epoch += 1
    loader._restart_at(epoch)
    if number > 0:
        # Only a state from within an epoch has its order and ranks.
        next(iter(loader), None)
        state = loader.state_dict()
        state["stints"][-1][1] = number
        loader.load_state_dict(state)
