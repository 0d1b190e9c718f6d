"""Python's side of `Map`: what its thread runs, and what is left for the loop's."""

import weakref
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from batchmill import _core
from batchmill._loading import output
from batchmill._loading.batch import Batch, of_parts
from batchmill._messages import shown
from batchmill._transforms.base import Map, Transform


def split_maps(transforms: Any) -> tuple[list[Map], list[Any]]:
    """The maps among some transforms, and the others."""
    maps: list[Map] = []
    others: list[Any] = []
    for item in transforms if isinstance(transforms, Iterable) else [transforms]:
        if not isinstance(item, Map):
            if maps and isinstance(item, Transform):
                raise ValueError(f"{shown(item)} runs in C++, so it must come before any Map")
            others.append(item)
        elif others and callable(others[-1]):
            raise ValueError(
                f"a Map runs ahead of the loop, so it must come before {shown(others[-1])}, which "
                "runs in it; or make that a Map too"
            )
        else:
            maps.append(item)
    return maps, others


@dataclass
class Mapper:
    """All of a loader's maps, as one for the engine."""

    first_steps: Sequence[Callable[[Any], Any]]
    maps: Sequence[Map]
    to: str

    def native(self) -> _core.Transform:
        # A function often refers to the loader, and no cycle through C++ is ever collected.
        return _core.python_map(partial(_outcome, weakref.ref(self)))

    def apply(self, parts: tuple[Any, ...], seed: int) -> Batch:
        rows, fields, lengths = parts
        for step in self.first_steps:
            fields = step(fields)
        batch = of_parts(
            {name: output.to_numpy(one) for name, one in fields.items()}, rows, lengths
        )
        seeds = np.random.SeedSequence(seed) if any(one.random for one in self.maps) else None
        for one in self.maps:
            if seeds and one.random:
                # Named, since NumPy may change its default.
                generator = np.random.Generator(np.random.PCG64(seeds.spawn(1)[0]))
                batch = _as_batch(one.function(batch, generator), batch, one)
            else:
                batch = _as_batch(one.function(batch), batch, one)
        if self.to == "numpy":
            return batch
        fields = {name: output.from_user(value) for name, value in batch.items()}
        return of_parts(fields, batch.rows, batch.lengths)

    def finish(self, outcome: list[Any], convert: output.Converter) -> Batch:
        """On the loop's thread, whose device and stream are the ones that count."""
        # Taken out, so that no frame of the traceback refers to the error.
        if isinstance(outcome[0], BaseException):
            raise outcome.pop()
        batch: Batch = outcome[0]
        if self.to == "numpy":
            return batch
        return of_parts(convert(batch, batch.rows, batch.lengths), batch.rows, batch.lengths)


def _outcome(mapper: Callable[[], Mapper | None], parts: tuple[Any, ...], seed: int) -> list[Any]:
    """A list of the batch, or of what was raised in its place."""
    try:
        alive = mapper()
        return [alive.apply(parts, seed) if alive else None]
    except BaseException as error:
        return [error]


def _as_batch(result: Any, given: Batch, source: Map) -> Batch:
    if not isinstance(result, Mapping):
        name = getattr(source.function, "__qualname__", None) or shown(source.function)
        raise TypeError(
            f"Map({name}): expected the function to return the batch or another dict, found "
            + ("None" if result is None else type(result).__name__)
        )
    if isinstance(result, Batch) and result.rows is not None:
        return result
    return of_parts(dict(result), given.rows, given.lengths)
