"""A loader as the data of Keras 3's `fit`, `evaluate` and `predict`."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from batchmill._arguments import optional_module
from batchmill._frameworks.keras_fit import LateStart, go_to_batch, is_learning_shapes, late_start
from batchmill._loading.batch import Batch
from batchmill._loading.loader import Loader
from batchmill._messages import shown, warn

if TYPE_CHECKING:
    import keras
else:
    keras = optional_module("keras", "batchmill.keras")

__all__ = ["LoaderDataset"]


class LoaderDataset(keras.utils.PyDataset):  # type: ignore[misc]
    """Serves a loader's batches in the loader's order, whichever index Keras asks for.

        model.fit(LoaderDataset(loader, x="image", y="label"), epochs=3)

    `x`, `y` and `sample_weight` are each a field's name, or a list or dict of names. Batches that
    Keras takes only to learn their shapes are served again.

    Keras fixes the number of steps before the first epoch. Where the loader's epochs differ in
    length, as token batches may, each Keras epoch goes on from where the last one stopped.
    `fit(initial_epoch=n)` starts where epoch n of an unbroken run would, unless a state was loaded.
    """

    def __init__(self, loader: Loader, x: Any, y: Any = None, sample_weight: Any = None) -> None:
        super().__init__()
        if not isinstance(loader, Loader):
            raise TypeError(f"expected a batchmill Loader, found {type(loader).__name__}")
        if sample_weight is not None and y is None:
            raise ValueError("sample_weight needs y")
        self._loader = loader
        self._names = tuple(names for names in (x, y, sample_weight) if names is not None)
        for name in keras.tree.flatten(self._names):
            if not isinstance(name, str):
                raise TypeError(f"expected the name of a field, found {shown(name)}")
        self._length = len(loader)
        self._batches: Iterator[Batch] = iter(())
        # A pass is `_length` batches. This one has served so many, from this state of the loader.
        self._served = 0
        self._pass_start: dict[str, Any] = {}
        # What Keras has done since it last took a batch.
        self._was_counted = self._was_at_edge = False
        # The latest state that was loaded here and not by the user, and the epochs' lengths.
        self._own_state: str | None = None
        self._pass_is_from_users_state = self._follows_users_state = False
        self._epoch_lengths: list[int] = []

    def __len__(self) -> int:
        return self._length

    @property
    def num_batches(self) -> int:
        self._was_counted = True
        self._rewind_if_abandoned()
        return self._length * self._shards()

    def on_epoch_begin(self) -> None:
        if self.workers > 1 or self.use_multiprocessing:
            raise ValueError("the loader has threads of its own; leave Keras' workers at 1")
        self.on_epoch_end()
        if self._length and (start := late_start()):
            self._start_late(start)

    def on_epoch_end(self) -> None:
        self._was_at_edge = True
        self._rewind_if_abandoned()

    def __iter__(self) -> Iterator[Any]:
        self._rewind()
        return (self[index] for index in range(self._length))

    def __getitem__(self, index: int) -> Any:
        if index < 0 or (index >= self._length and index >= self._length * self._shards()):
            raise IndexError(f"batch {index} is out of range for {self._length} batches")
        self._was_counted = self._was_at_edge = False
        self._served %= self._length
        if self._served == 0:
            self._pass_start = self._loader.state_dict()
            self._pass_is_from_users_state = self._has_users_state()
            self._follows_users_state |= self._pass_is_from_users_state
        batch = self._next()
        self._served += 1
        # Keras may take all of a short pass to learn the shapes.
        if self._served == self._length and not is_learning_shapes():
            self._served = 0
        return keras.tree.map_structure(lambda name: _field(batch, name), self._names)

    def _next(self) -> Batch:
        # A state saved after an epoch's last batch leaves an empty iteration to get past.
        for _ in range(3):
            if (batch := next(self._batches, None)) is not None:
                return batch
            self._batches = iter(self._loader)
        raise ValueError("the loader has no more batches")

    def _rewind_if_abandoned(self) -> None:
        # Keras counts the batches whenever it starts a pass. Under `steps_per_epoch` it also comes
        # to the edge of an epoch within a pass, which then has to go on.
        if self._was_counted and self._was_at_edge:
            self._rewind()

    def _rewind(self) -> None:
        if self._served:
            self._batches, self._served = iter(()), 0
            self._loader.load_state_dict(self._pass_start)
            self._own_state = None if self._pass_is_from_users_state else self._loaded_state()

    def _loaded_state(self) -> str | None:
        return self._loader._bookmark.start()[1]

    def _has_users_state(self) -> bool:
        return self._loaded_state() not in (None, self._own_state)

    def _start_late(self, start: LateStart) -> None:
        self._rewind()
        before, is_loaded = start.batches_before(self._length), self._has_users_state()
        # Where an earlier `fit` began from the user's state, this one goes on from there.
        if is_loaded or not self._follows_users_state:
            self._batches = iter(())
        if not is_loaded and not self._follows_users_state:
            go_to_batch(self._loader, before, self._epoch_lengths)
            self._own_state = self._loaded_state()
        # A state from an epoch's end still names that epoch.
        elif abs((epoch := self._loader.state_dict()["epoch"]) - before // self._length) > 1:
            warn(
                f"fit starts at initial_epoch={start.epoch}, but the loader goes on from the state "
                f"that was loaded, in its epoch {epoch}"
            )

    def _shards(self) -> int:
        """Keras takes only one in so many indices, though all the loader's batches are its own."""
        distribution = keras.distribution.distribution()
        if not getattr(distribution, "auto_shard_dataset", False):
            return 1
        shards: int = getattr(distribution, "num_data_shards", 1)
        if shards == 1:
            return 1
        options = self._loader._options
        ranks = self._loader._find_torch_ranks() or (options.rank, options.world_size)
        if not options.shard or ranks != (distribution.data_shard_id, shards):
            raise ValueError(
                f"with auto_shard_dataset, Keras expects this process to serve shard "
                f"{distribution.data_shard_id} of {shards}, and rows would be repeated; give the "
                "loader rank=distribution.data_shard_id and "
                "world_size=distribution.num_data_shards, or set auto_shard_dataset to False if "
                "its rows are already this process's own"
            )
        return shards


def _field(batch: Batch, name: str) -> Any:
    if name not in batch:
        raise KeyError(f"a batch has no field {name!r}; its fields are {shown(list(batch))}")
    return batch[name]
