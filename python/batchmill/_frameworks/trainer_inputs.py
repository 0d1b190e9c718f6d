"""A loader's batches as the arguments of a transformers model."""

from __future__ import annotations

import inspect
from collections.abc import Mapping
from typing import Any

import torch

from batchmill._loading.batch import Batch
from batchmill._messages import shown, warn

IGNORED = -100

# Models take these as **kwargs, and hand them to their attention.
_PACKING = {
    *("position_ids", "seq_idx"),
    *("cu_seq_lens_q", "cu_seq_lens_k", "max_length_q", "max_length_k"),
}
# transformers' Trainer knows such models by "ForCausalLM" in their names, which these lack.
_NEXT_TOKEN_MODELS = {
    "BertLMHeadModel",
    "CTRLLMHeadModel",
    "GPT2LMHeadModel",
    "OpenAIGPTLMHeadModel",
}


def is_packed(batch: Mapping[str, Any]) -> bool:
    return "cu_seq_lens_q" in batch


class Inputs:
    """Does for a whole batch what Trainer's default collator does for rows."""

    def __init__(self, trainer: Any) -> None:
        model = trainer.accelerator.unwrap_model(trainer.model, keep_torch_compile=False)
        # PEFT's wrappers have a signature of their own.
        self._model = model.get_base_model() if hasattr(model, "get_base_model") else model
        self._args = trainer.args
        self._is_causal = self.shifts_labels or getattr(trainer, "_loss_shifts_labels", False)
        parameters = inspect.signature(self._model.forward).parameters
        self._known = {*parameters, *trainer.label_names, "labels"}
        if any(one.kind is one.VAR_KEYWORD for one in parameters.values()):
            self._known |= {*_PACKING, "use_cache"}

    @property
    def shifts_labels(self) -> bool:
        """Whether each token's label is the next one, so that a row's first is never predicted."""
        names = {kind.__name__ for kind in type(self._model).__mro__}
        return bool(names & _NEXT_TOKEN_MODELS)

    def __call__(self, batch: Mapping[str, Any]) -> Batch:
        if not isinstance(batch, Mapping):
            raise TypeError(f"expected a dict as the batch, found {type(batch).__name__}")
        inputs = Batch(batch)
        if "label" in inputs and "labels" not in inputs and "label" not in self._known:
            inputs["labels"] = inputs.pop("label")
        if self._args.remove_unused_columns:
            for name in inputs.keys() - self._known:
                del inputs[name]
        if inputs.keys() <= {"labels"}:
            raise ValueError(
                f"{type(self._model).__name__} takes none of the fields {shown(list(batch))}; "
                "rename them, or set remove_unused_columns=False"
            )
        inputs = inputs.to(self._args.device)
        if not is_packed(batch):
            self._warn_if_padding_counts(inputs)
        for name in inputs.keys() & {"input_ids", "labels"}:
            # Files hold narrow integers, which embeddings and losses refuse.
            value = inputs[name]
            if torch.is_tensor(value) and not value.is_floating_point():
                inputs[name] = value.long()
        if is_packed(batch):
            if self._args.n_gpu > 1:
                raise ValueError("DataParallel cannot split a packed batch; launch with torchrun")
            # With a cache, transformers ignores where the positions start anew.
            if "use_cache" in self._known:
                inputs["use_cache"] = False
            if self._is_causal and "labels" in inputs:
                inputs["labels"] = _without_starts(inputs["labels"], batch["cu_seq_lens_q"])
        return inputs

    def _warn_if_padding_counts(self, inputs: Batch) -> None:
        # A causal model never looks at what follows a row.
        needs_mask = "attention_mask" in self._known - inputs.keys() and not self._is_causal
        if needs_mask and _is_padded(inputs, "input_ids"):
            warn(
                "the batches have no attention_mask, so the model attends to their padding; add "
                'bm.Pad("input_ids", mask=True) to the transforms'
            )
        if _is_padded(inputs, "labels") and not inputs["labels"].dtype.is_signed:
            warn(
                f"the labels are {inputs['labels'].dtype}, which cannot be padded with {IGNORED}, "
                'so their padding counts in the loss; add bm.Cast("labels", "int64") to the '
                "transforms"
            )

    def warn_if_rows_mix(self) -> None:
        """Some models, such as BLOOM, cannot keep packed rows apart, and none says so. So see
        whether the logits of a short row change with the row before it."""
        model = self._model
        if getattr(model, "main_input_name", None) != "input_ids":
            return
        modes = [(module, module.training) for module in model.modules()]
        model.eval()
        try:
            with torch.no_grad():
                one, other = (model(**self(_two_rows(first))).logits for first in (1, 4))
        except Exception:
            return  # It needs other inputs, or its weights are spread over the processes.
        finally:
            for module, mode in modes:
                module.training = mode
        if one.shape[:2] == (1, 5):
            rounding = 8 * torch.finfo(model.dtype).eps * one.abs().max()
            if (one - other)[:, 3:].abs().max() <= rounding:
                return
        warn(
            f"{type(model).__name__} does not keep the rows of a packed batch apart with this "
            "attention; use bm.TokenBudget in place of bm.Pack"
        )


def _is_padded(batch: Batch, name: str) -> bool:
    value, lengths = batch.get(name), batch.lengths.get(name)
    if not isinstance(value, torch.Tensor) or value.ndim != 2 or lengths is None:
        return False
    return bool((lengths < value.shape[1]).any())


def _without_starts(labels: Any, edges: Any) -> Any:
    """Stored labels would have each row's first token predicted from the row before."""
    edges = torch.as_tensor(edges).long()
    if labels.shape != (1, edges[-1]):
        return labels
    return labels.index_fill(1, edges[edges < edges[-1]].to(labels.device), IGNORED)


def _two_rows(first: int) -> dict[str, Any]:
    edges = torch.tensor([0, 3, 5], dtype=torch.int32)
    return {
        "input_ids": torch.tensor([[first, first + 1, first + 2, 2, 3]]),
        "position_ids": torch.tensor([[0, 1, 2, 0, 1]]),
        "seq_idx": torch.tensor([[0, 0, 0, 1, 1]], dtype=torch.int32),
        **dict.fromkeys(("cu_seq_lens_q", "cu_seq_lens_k"), edges),
        **dict.fromkeys(("max_length_q", "max_length_k"), 3),
    }
