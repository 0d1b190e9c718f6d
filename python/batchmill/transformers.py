"""transformers' Trainer on batchmill's loaders."""

from __future__ import annotations

import json
import math
import os
import sys
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from batchmill._arguments import optional_module
from batchmill._frameworks.ranks import torch_ranks
from batchmill._loading.loader import Loader
from batchmill._loading.options import LoaderOptions
from batchmill._messages import warn
from batchmill._transforms.sequences import Pack

if TYPE_CHECKING:
    import transformers
else:
    for _needed in ("torch", "accelerate"):
        optional_module(_needed, "batchmill.transformers")
    transformers = optional_module("transformers", "batchmill.transformers")

from batchmill._frameworks.trainer_epochs import STATE_FILE, EpochKeeper, Epochs, length_of
from batchmill._frameworks.trainer_evaluation import Evaluation, Rows
from batchmill._frameworks.trainer_inputs import Inputs

__all__ = ["Trainer"]

# Were one of these gone, its override would never be called, and rows would be lost unseen.
_HOOKS = (
    *("evaluation_loop", "get_batch_samples", "get_resumed_dataloader"),
    *("save_model", "set_initial_training_values"),
)


class Trainer(transformers.Trainer):  # type: ignore[misc]
    """transformers' Trainer, with loaders in place of its datasets, samplers and collator.

        loader = bm.Loader(ds, batching=bm.Pack(4096, labels=True), shuffle=True)
        Trainer(model, args, train_loader=loader).train()

    Each row comes once an epoch, whatever the number of processes. A checkpoint holds the loader's
    position, and resumes on any number of processes. `evaluate` and `predict` take a loader too,
    count each row once, and give predictions in the dataset's order.

    Args:
        train_loader: Decides the batches, so the batch sizes and `dataloader_*` options of
            `TrainingArguments` have no effect.
        eval_loader: A loader, or a dict of them by name.

    All other arguments are those of `transformers.Trainer`.
    """

    def __init__(
        self,
        *arguments: Any,
        train_loader: Loader | None = None,
        eval_loader: Loader | Mapping[str, Loader] | None = None,
        **options: Any,
    ) -> None:
        if missing := [name for name in _HOOKS if not hasattr(transformers.Trainer, name)]:
            raise ImportError(
                f"the Trainer of transformers {transformers.__version__} has no {missing[0]}, "
                "which batchmill.transformers needs; version 5.27 has it"
            )
        if isinstance(options.get("train_dataset"), Loader) and train_loader is None:
            train_loader = options.pop("train_dataset")
        elif len(arguments) > 3 and isinstance(arguments[3], Loader) and train_loader is None:
            train_loader, arguments = arguments[3], (*arguments[:3], None, *arguments[4:])
        if train_loader is not None:
            _check_loader("train", train_loader, options)
        if isinstance(eval_loader, Mapping):
            for loader in eval_loader.values():
                _check_loader("eval", loader, options)
            options["eval_dataset"] = dict(eval_loader)
        elif eval_loader is not None:
            _check_loader("eval", eval_loader, options)
            options["eval_dataset"] = eval_loader
        if train_loader is not None and options.get("data_collator") is not None:
            warn("data_collator is not applied to a loader's batches; use the loader's transforms")
        super().__init__(*arguments, **options)
        self.train_loader = train_loader
        if Inputs(self).shifts_labels:
            # Else each padded row's first label is counted, and the loss comes out too low.
            self._loss_shifts_labels = True
        self._epochs: Epochs | None = None
        self._checkpoint: Path | None = None
        self._evaluated: dict[Loader, Rows] = {}

    def train(self, resume_from_checkpoint: Any = None, *arguments: Any, **options: Any) -> Any:
        checkpoint = resume_from_checkpoint or None
        if checkpoint is True:
            # If there is none, Trainer says so.
            checkpoint = _last_whole_checkpoint(Path(self.args.output_dir))
        self._checkpoint = Path(checkpoint) if checkpoint else None
        try:
            return super().train(checkpoint or resume_from_checkpoint, *arguments, **options)
        finally:
            self._end_epochs()

    def get_train_dataloader(self) -> Any:
        if self.train_loader is None:
            return super().get_train_dataloader()
        options = self.train_loader._options
        self._check_fit(options)
        if self.args.world_size > 1 and options.shard == "uneven":
            raise ValueError('training needs equal steps on all processes; use shard="even"')
        if self._data_ranks > 1 and not options.shard:
            warn('with shard=False every process trains on every row; use shard="even"')
        return Epochs(self.train_loader, Inputs(self))

    def set_initial_training_values(self, args: Any, dataloader: Any) -> Any:
        if not isinstance(dataloader, Epochs):
            return super().set_initial_training_values(args, dataloader)
        self._end_epochs()
        self._epochs = epochs = dataloader
        self.callback_handler.callbacks.insert(0, EpochKeeper(epochs))
        done = 0
        if self._checkpoint is None:
            epochs.begin(0)
        else:
            epochs.resume(self._checkpoint, skips_data=not args.ignore_data_skip)
            done = _saved_step(self._checkpoint)
        length = length_of(epochs.loader)
        if length == 0:
            raise ValueError("train_loader has no batches")
        accumulation = args.gradient_accumulation_steps
        rows = epochs.loader._options.epoch_rows or len(epochs.dataset)
        if args.max_steps > 0:
            steps, count = args.max_steps, sys.maxsize
            samples = rows * steps * accumulation // length if length else 0
        else:
            steps = done + epochs.steps_until(args.num_train_epochs, accumulation)
            count, samples = math.ceil(args.num_train_epochs), rows * args.num_train_epochs
        step_rows = rows * accumulation // length if length else 0
        # Trainer is never to reach the end of an epoch by its own count.
        longer = steps + 1
        count = count if done < steps else 0
        return count, longer, rows, samples, step_rows, longer * accumulation, steps

    def get_resumed_dataloader(self, dataloader: Any, num_batches: int) -> Any:
        if isinstance(dataloader, Epochs):
            return dataloader
        return super().get_resumed_dataloader(dataloader, num_batches)

    def save_model(self, output_dir: str | None = None, _internal_call: bool = False) -> None:
        super().save_model(output_dir, _internal_call)
        # A checkpoint starts with this call. `on_save` would come after the older ones are deleted.
        if self._epochs is not None and output_dir is not None and self.args.should_save:
            state = json.dumps(self._epochs.position)
            Path(output_dir).mkdir(parents=True, exist_ok=True)
            Path(output_dir, STATE_FILE).write_text(state)

    def get_eval_dataloader(self, eval_dataset: Any = None) -> Any:
        source = self.eval_dataset if eval_dataset is None else eval_dataset
        if isinstance(eval_dataset, str):
            source = self.eval_dataset[eval_dataset]
        if not isinstance(source, Loader):
            return super().get_eval_dataloader(eval_dataset)
        if source is not self.eval_dataset and not isinstance(eval_dataset, str):
            return self._rows(source)
        # The trainer's own loaders come again, and keep their caches.
        if source not in self._evaluated:
            self._evaluated[source] = self._rows(source)
        return self._evaluated[source]

    def get_test_dataloader(self, test_dataset: Any) -> Any:
        if isinstance(test_dataset, Loader):
            return self._rows(test_dataset)
        return super().get_test_dataloader(test_dataset)

    def evaluation_loop(
        self,
        dataloader: Any,
        description: str,
        prediction_loss_only: bool | None = None,
        ignore_keys: list[str] | None = None,
        metric_key_prefix: str = "eval",
    ) -> Any:
        plain = super().evaluation_loop

        def loop(batches: Any) -> Any:
            return plain(batches, description, prediction_loss_only, ignore_keys, metric_key_prefix)

        if not isinstance(dataloader, Rows):
            return loop(dataloader)
        evaluation = Evaluation(self, dataloader, keeps_all=description == "Prediction")
        return evaluation.run(loop, metric_key_prefix)

    @property
    def _data_ranks(self) -> int:
        replicas = self.get_tp_size() * self.get_cp_size() * self.get_sp_size()
        return int(self.args.world_size // replicas)

    def _rows(self, loader: Loader) -> Rows:
        rows = Rows(loader)
        self._check_fit(rows.options)
        if rows.options.weights is not None or rows.options.balance is not None:
            warn("rows are drawn, so not each is evaluated once; leave out weights and balance")
        return rows

    def _check_fit(self, options: LoaderOptions) -> None:
        launched = (torch_ranks() or (0, int(os.environ.get("WORLD_SIZE") or 1)))[1]
        if options.finds_ranks and launched > self.args.world_size:
            raise ValueError(
                f"the loader shares its rows among {launched} processes, but transformers has not "
                "joined them, so each would see only its part; on CPUs set use_cpu=True, or for "
                "separate runs give the loader rank=0 and world_size=1"
            )
        if options.finds_ranks and self._data_ranks != self.args.world_size:
            raise ValueError(
                "processes that share a model must get the same batches; give the loader the "
                f"data-parallel rank, and world_size={self._data_ranks}"
            )
        is_sharded = self.is_fsdp_enabled or self.is_deepspeed_enabled
        if isinstance(options.batching, Pack) and not is_sharded:
            Inputs(self).warn_if_rows_mix()

    def _end_epochs(self) -> None:
        self._epochs = None
        self.pop_callback(EpochKeeper)


def _saved_step(checkpoint: Path) -> int:
    return int(json.loads((checkpoint / "trainer_state.json").read_text())["global_step"])


def _last_whole_checkpoint(folder: Path) -> str | None:
    """A job may be killed while it saves. The trainer's state is what it writes last."""
    whole = []
    for checkpoint in folder.glob("checkpoint-*"):
        if checkpoint.name.removeprefix("checkpoint-").isdigit():
            with suppress(FileNotFoundError, NotADirectoryError, json.JSONDecodeError):
                whole.append((_saved_step(checkpoint), str(checkpoint)))
    return max(whole)[1] if whole else None


def _check_loader(use: str, loader: Any, options: Mapping[str, Any]) -> None:
    if not isinstance(loader, Loader):
        raise TypeError(
            f"expected a batchmill Loader for {use}_loader, found {type(loader).__name__}"
        )
    if options.get(f"{use}_dataset") is not None:
        raise ValueError(f"give either {use}_loader or {use}_dataset")
