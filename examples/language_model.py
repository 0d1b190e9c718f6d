"""Train a tiny language model with transformers' Trainer, on a mixture of two token files.

python examples/language_model.py /tmp/run
torchrun --nproc-per-node 2 examples/language_model.py /tmp/run

Kill it, and run it again on any number of processes: it goes on from its last checkpoint.
"""

import argparse
from pathlib import Path

import numpy as np
import torch
import transformers

import batchmill as bm
from batchmill.transformers import Trainer

VOCABULARY = 32
END = 0


def write_tokens(path: Path, documents: int, stride: int) -> None:
    """Documents of many lengths, each of which counts on from a random token."""
    rng = np.random.default_rng(stride)
    tokens = []
    for length in rng.lognormal(2.5, 0.7, documents).astype(int) + 2:
        counted = rng.integers(VOCABULARY) + stride * np.arange(length)
        tokens += [*(1 + counted % (VOCABULARY - 1)), END]
    np.array(tokens, np.uint16).tofile(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="for the data and the checkpoints")
    folder = parser.parse_args().folder
    args = transformers.TrainingArguments(
        str(folder / "checkpoints"),
        num_train_epochs=3,
        gradient_accumulation_steps=2,
        learning_rate=0.02,
        eval_strategy="epoch",
        save_steps=10,
        save_total_limit=2,
        report_to="none",
        use_cpu=not torch.accelerator.is_available(),
    )
    paths = [folder / "web.bin", folder / "code.bin"]
    with args.main_process_first():
        if not paths[-1].exists():
            folder.mkdir(parents=True, exist_ok=True)
            write_tokens(paths[0], 450, stride=1)
            write_tokens(paths[1], 50, stride=2)

    ds = bm.open(paths, dtype="uint16", separator=END, source_field="source")
    parts = ds.split({"train": 0.9, "val": 0.1})
    web, code = ds.schema["source"].categories
    # For padded batches, put bm.TokenBudget in place of bm.Pack.
    batching = bm.Pack(256, max_length=64, overlong="split", labels=True)
    # The small file has a tenth of the tokens, and is to make up a quarter of each epoch.
    mixture = bm.Shares("source", {web: 0.75, code: 0.25}, unit="tokens")

    transformers.set_seed(0)
    config = transformers.LlamaConfig(
        vocab_size=VOCABULARY,
        hidden_size=32,
        intermediate_size=64,
        num_hidden_layers=1,
        num_attention_heads=2,
    )
    trainer = Trainer(
        transformers.LlamaForCausalLM(config),
        args,
        train_loader=bm.Loader(parts["train"], batching=batching, balance=mixture, shuffle=True),
        eval_loader=bm.Loader(parts["val"], batching=batching),
    )
    trainer.train(resume_from_checkpoint=any(folder.glob("checkpoints/*/trainer_state.json")))
    loss = trainer.evaluate()["eval_loss"]
    if trainer.is_world_process_zero():
        print(f"trainer: {trainer.state.global_step} steps, loss {loss:.6f}")


if __name__ == "__main__":
    main()
