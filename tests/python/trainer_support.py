"""A small random language model under batchmill's Trainer."""

import numpy as np
import torch
import transformers

import batchmill as bm
from batchmill.transformers import Trainer

# On a busy machine, threads that wait for each other make tiny models crawl.
torch.set_num_threads(1)

VOCABULARY = 64
_rng = np.random.default_rng(0)
# Each row starts with its own number.
ROWS = [
    np.r_[row, _rng.integers(VOCABULARY, size=length)].astype(np.uint16)
    for row, length in enumerate(_rng.integers(1, 12, 41))
]


def texts(rows=None):
    return bm.from_arrays({"input_ids": ROWS[:rows]})


def language_model(**options):
    torch.manual_seed(0)
    config = transformers.LlamaConfig(
        vocab_size=VOCABULARY,
        hidden_size=8,
        intermediate_size=8,
        num_hidden_layers=1,
        num_attention_heads=2,
        # Large weights make the loss depend on what each token attends to.
        initializer_range=0.5,
        **options,
    )
    return transformers.LlamaForCausalLM(config)


def arguments(folder, **options):
    quiet = {"report_to": "none", "disable_tqdm": True, "logging_strategy": "no"}
    usual = {"use_cpu": True, "save_strategy": "no", "ddp_find_unused_parameters": False}
    return transformers.TrainingArguments(str(folder), **{**quiet, **usual, **options})


class Recorder(Trainer):
    def train(self, *given, **options):
        self.seen, self.losses = [], []
        return super().train(*given, **options)

    def training_step(self, model, inputs, *others):
        self.seen.append(inputs.rows.tolist())
        loss = super().training_step(model, inputs, *others)
        self.losses.append(loss.item())
        return loss


def run_apart(model, rows):
    """The mean loss of the rows' tokens, and each row's logits, with one row at a time."""
    with torch.no_grad():
        ids = [torch.tensor(ROWS[row].astype(np.int64))[None] for row in rows]
        outputs = [model(input_ids=one, labels=one) for one in ids]
    losses, weights = [one.loss.item() for one in outputs], [one.numel() - 1 for one in ids]
    return np.average(losses, weights=weights), [one.logits[0].numpy() for one in outputs]


def check_evaluation(folder):
    """It holds on any number of processes, also with fewer rows than processes."""
    model = language_model()
    shuffled = {"shuffle": True, "threads": 1}
    padded = [bm.Pad("input_ids", mask=True, labels=True)]
    for count, options in [
        (41, {"batching": bm.TokenBudget(30, labels=True), **shuffled}),
        (41, {"batching": bm.Pack(30, labels=True), **shuffled}),
        (9, {"batch_size": 4, "drop_last": True, "transforms": padded}),
        (1, {"batching": bm.TokenBudget(30, labels=True)}),
    ]:
        loader = bm.Loader(texts(count), **options)
        trainer = Trainer(
            model,
            arguments(folder, include_for_metrics=["inputs"], use_cache=True),
            eval_loader=loader,
            compute_metrics=lambda found: {"first": found.inputs[:, 0].tolist()},
        )
        loss, logits = run_apart(model, range(count))
        for metrics in (trainer.evaluate(), trainer.evaluate()):
            np.testing.assert_allclose(metrics["eval_loss"], loss, rtol=1e-5)
            assert metrics["eval_first"] == list(range(count))
        found = trainer.predict(loader)
        assert len(found.predictions) == len(found.label_ids) == count
        for row, expected in enumerate(logits):
            np.testing.assert_allclose(found.predictions[row, : len(expected)], expected, atol=1e-4)
            labels = found.label_ids[row, 1:]
            assert labels[labels != -100].tolist() == ROWS[row][1:].tolist()
