"""Train a tiny transformers model on packed batches from an HDF5 file of token rows."""

import tempfile
from pathlib import Path

import h5py
import numpy as np
import torch
from transformers import LlamaConfig, LlamaForCausalLM

import batchmill as bm

VOCABULARY = 32


def write_tokens(path: Path) -> None:
    """Rows of many lengths, each of which counts upwards from a random token."""
    rng = np.random.default_rng(0)
    with h5py.File(path, "w") as file:
        rows = file.create_dataset("input_ids", (300,), h5py.vlen_dtype(np.uint16))
        for row, length in enumerate(rng.lognormal(2.5, 0.7, len(rows)).astype(int) + 2):
            rows[row] = (rng.integers(VOCABULARY) + np.arange(length)) % VOCABULARY


def train(path: Path) -> None:
    # For padded batches, put bm.TokenBudget in place of bm.Pack.
    batching = bm.Pack(256, max_length=64, overlong="split", labels=True)
    loader = bm.Loader(bm.open(path), batching=batching, shuffle=True, to="torch")
    print(loader.explain())

    config = LlamaConfig(
        vocab_size=VOCABULARY,
        hidden_size=32,
        intermediate_size=64,
        num_hidden_layers=1,
        num_attention_heads=2,
        use_cache=False,  # With a cache, transformers lets packed rows attend to each other.
    )
    model = LlamaForCausalLM(config)
    optimizer = torch.optim.AdamW(model.parameters(), lr=0.01)
    for epoch in range(2):
        steps = len(loader)
        for batch in loader:
            loss = model(**batch).loss
            loss.backward()
            optimizer.step()
            optimizer.zero_grad()
        print(f"epoch {epoch}: {steps} steps, last loss {loss.item():.3f}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        write_tokens(Path(folder) / "tokens.h5")
        train(Path(folder) / "tokens.h5")
