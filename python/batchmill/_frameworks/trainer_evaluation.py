"""Evaluation under transformers' Trainer, with each row counted once.

Trainer's own loop takes all batches to have one size, on every process: it averages their losses
unweighted, and gathers tensors of equal shape. Here it still prepares the model and runs the steps,
but their results are collected by `Evaluation`.
"""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from accelerate.utils import gather_object
from transformers import EvalPrediction
from transformers.trainer_pt_utils import nested_numpify
from transformers.trainer_utils import EvalLoopOutput, denumpify_detensorize

from batchmill._frameworks import workers
from batchmill._frameworks.trainer_inputs import IGNORED, Inputs, is_packed
from batchmill._loading.batch import Batch
from batchmill._loading.loader import Loader


class Rows:
    """Trainer's `eval_dataloader`: a copy of a loader that never repeats or drops a row to even out
    batches, and that serves the same epoch each time."""

    def __init__(self, loader: Loader) -> None:
        self.dataset = loader.dataset
        self.options = replace(loader._options, shard="uneven", drop_last=False)
        self._loader = self._copy(loader, self.options)
        self._loader._callables = (self._note, *loader._callables)
        # Of the latest batch. A transform may return a dict that has neither.
        self.rows: Any = None
        self.edges: list[int] | None = None

    def __len__(self) -> int:
        self._loader.set_epoch(0)
        return len(self._loader)

    def __iter__(self) -> Iterator[Batch]:
        self._loader.set_epoch(0)
        yield from self._loader

    def any_batch(self) -> Batch:
        """For a process that has none of its own."""
        options = replace(self.options, shard=False, rank=None, world_size=None, cache=False)
        return next(iter(self._copy(self._loader, options)))

    def _note(self, batch: Batch) -> Batch:
        self.rows = batch.rows
        self.edges = batch["cu_seq_lens_q"].tolist() if is_packed(batch) else None
        return batch

    @staticmethod
    def _copy(loader: Loader, options: Any) -> Loader:
        other = copy.copy(loader)
        other._options, other._bookmark = options, workers.Bookmark(workers.Start(0))
        return other


@dataclass
class _Result:
    """Of one batch, on the CPU."""

    # Equal for processes that were given the same batch, as under tensor parallelism.
    origin: Any
    rows: Any
    loss: float | None
    weight: float
    # The arguments of EvalPrediction, with one entry a row.
    parts: dict[str, Any]


class Evaluation:
    """One pass. Iterating gives the inputs, of which every process gets equally many, since a
    sharded model needs them all in each step."""

    def __init__(self, trainer: Any, source: Rows, keeps_all: bool) -> None:
        self.dataset = source.dataset
        self._trainer, self._source, self._inputs = trainer, source, Inputs(trainer)
        self._predict = trainer.prediction_step
        self._included = list(trainer.args.include_for_metrics)
        self._measure = trainer.compute_metrics
        self._is_stepwise = bool(trainer.args.batch_eval_metrics and self._measure)
        self._keeps_all = keeps_all or not self._is_stepwise
        self._is_filler = False
        self._results: list[_Result] = []

    def __len__(self) -> int:
        return len(self._source)

    def __iter__(self) -> Iterator[Batch]:
        batches, latest = iter(self._source), None
        while True:
            batch = next(batches, None)
            if not any(gather_object([batch is not None])):
                return
            self._is_filler = batch is None
            latest = batch or latest or self._source.any_batch()
            yield self._inputs(latest)

    def run(self, loop: Callable[[Any], Any], prefix: str) -> Any:
        """`loop` is Trainer's own, which is left with nothing to gather."""
        trainer = self._trainer
        with (
            _replaced(trainer, prediction_step=self._step),
            _replaced(trainer.args, average_tokens_across_devices=False, include_for_metrics=[]),
        ):
            timings = loop(self).metrics
        results = self._results
        parts = self._joined() if self._keeps_all else {}
        metrics = {}
        if results and self._is_stepwise:
            metrics = self._measure_step(results[-1], is_last=True)
        elif self._measure and _is_labelled(parts):
            metrics = self._measure(EvalPrediction(**parts))
        metrics = denumpify_detensorize(dict(metrics or {}))
        losses = [(one.loss, one.weight) for one in results if one.loss is not None and one.weight]
        if trainer.args.logging_nan_inf_filter:
            losses = [pair for pair in losses if np.isfinite(pair[0])] or losses
        if losses:
            values, weights = zip(*losses, strict=True)
            metrics[f"{prefix}_loss"] = float(np.average(values, weights=weights))
        named = {
            name if name.startswith(f"{prefix}_") else f"{prefix}_{name}": value
            for name, value in {**metrics, **timings}.items()
        }
        count = sum(len(one.rows) for one in results)
        return EvalLoopOutput(parts.get("predictions"), parts.get("label_ids"), named, count)

    def _step(self, model: Any, inputs: Batch, *arguments: Any, **options: Any) -> tuple[None, ...]:
        result = self._result(model, inputs, *arguments, **options)
        gathered = gather_object([None if self._is_filler else result])
        for one in {one.origin: one for one in gathered if one is not None}.values():
            # The metrics are told which batch is the last, so they keep one behind.
            if self._is_stepwise and self._results:
                self._measure_step(self._results[-1], is_last=False)
            self._results.append(one)
        return None, None, None

    def _result(self, model: Any, inputs: Batch, *arguments: Any, **options: Any) -> _Result:
        trainer, source = self._trainer, self._source
        rows, weight = source.rows, self._weight(inputs)
        loss, logits, labels = self._predict(model, inputs, *arguments, **options)
        if logits is not None and trainer.preprocess_logits_for_metrics is not None:
            logits = trainer.preprocess_logits_for_metrics(logits, labels)
        parts = {"predictions": logits, "label_ids": labels}
        if logits is not None and "inputs" in self._included:
            parts["inputs"] = inputs[getattr(trainer.model, "main_input_name", "input_ids")]
        if loss is not None and "loss" in self._included:
            parts["losses"] = loss.repeat(len(rows))
        parts = _combined([parts], lambda found: _unpacked(found[0].cpu(), source.edges, len(rows)))
        origin = trainer.args.process_index
        if not source.options.finds_ranks:
            origin = (source.options.rank, rows.tobytes())
        return _Result(origin, rows, None if loss is None else loss.item(), weight, parts)

    def _weight(self, inputs: Batch) -> float:
        """How many terms the batch's loss is the mean of."""
        _, items = self._trainer.get_batch_samples(iter([inputs]), 1, self._trainer.args.device)
        if items is not None:
            return float(torch.as_tensor(items).sum())
        if torch.is_tensor(labels := inputs.get("labels")):
            return float((labels != IGNORED).sum())
        return len(self._source.rows)

    def _measure_step(self, result: _Result, is_last: bool) -> Any:
        parts = result.parts
        if not self._keeps_all:
            result.parts = {}
        if not _is_labelled(parts):
            return None
        return self._measure(EvalPrediction(**parts), compute_result=is_last)

    def _joined(self) -> dict[str, Any]:
        if not self._results:
            return {}
        batches = [_combined([one.parts], lambda x: nested_numpify(x[0])) for one in self._results]
        if not self._trainer.args.eval_do_concat_batches:
            names = [name for name, value in batches[0].items() if value is not None]
            return {name: [batch[name] for batch in batches] for name in names}
        order = np.argsort(np.concatenate([one.rows for one in self._results]), kind="stable")
        joined: dict[str, Any] = _combined(batches, lambda arrays: _in_order(arrays, order))
        return joined


def _is_labelled(parts: Mapping[str, Any]) -> bool:
    return parts.get("predictions") is not None and parts.get("label_ids") is not None


@contextmanager
def _replaced(owner: Any, **values: Any) -> Iterator[None]:
    before = {name: vars(owner)[name] for name in values.keys() & vars(owner).keys()}
    vars(owner).update(values)
    try:
        yield
    finally:
        for name in values:
            delattr(owner, name)
        vars(owner).update(before)


def _combined(trees: Sequence[Any], combine: Callable[[Sequence[Any]], Any]) -> Any:
    """Calls `combine` with the arrays at each place of some equally nested results."""
    first = trees[0]
    if isinstance(first, Mapping):
        return {name: _combined([tree[name] for tree in trees], combine) for name in first}
    if isinstance(first, list | tuple):
        return tuple(_combined(parts, combine) for parts in zip(*trees, strict=True))
    return combine(trees) if isinstance(first, torch.Tensor | np.ndarray) else None


def _unpacked(values: torch.Tensor, edges: list[int] | None, rows: int) -> torch.Tensor:
    """A packed batch's values with a row each, as a padded batch has them."""
    if edges is None or values.shape[:2] != (1, edges[-1]):
        return values
    # A last sequence may be padding.
    pieces = values[0].tensor_split(edges[1:])[:rows]
    fill = 0 if values.dtype in (torch.bool, torch.uint8) else IGNORED
    return torch.nn.utils.rnn.pad_sequence(list(pieces), batch_first=True, padding_value=fill)


def _in_order(arrays: Sequence[Any], order: Any) -> Any:
    """One array, padded to the largest of them. What has an entry a row is put in `order`."""
    arrays = [np.atleast_1d(array) for array in arrays]
    count, dtype = sum(map(len, arrays)), arrays[0].dtype
    shape = np.max([array.shape for array in arrays], axis=0)[1:]
    joined = np.full((count, *shape), IGNORED if dtype.kind in "if" else 0, dtype)
    places = np.argsort(order) if count == len(order) else np.arange(count)
    begin = 0
    for array in arrays:
        index: Any = (places[begin : begin + len(array)], *map(slice, array.shape[1:]))
        joined[index] = array
        begin += len(array)
    return joined
