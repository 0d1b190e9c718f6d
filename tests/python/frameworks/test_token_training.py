"""A real transformers model takes padded and packed batches as they are."""

import numpy as np
import pytest

import batchmill as bm

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")

# Each row counts upwards from a random start, which a model can learn.
ROWS = [
    (start + np.arange(length)) % 16
    for start, length in np.random.default_rng(0).integers(2, 14, (40, 2))
]


def tiny_model(attention):
    torch.manual_seed(0)
    config = transformers.LlamaConfig(
        vocab_size=16,
        hidden_size=16,
        intermediate_size=32,
        num_hidden_layers=1,
        num_attention_heads=2,
        # Large weights make the loss depend on what each token attends to.
        initializer_range=0.3,
        use_cache=False,
    )
    return transformers.AutoModelForCausalLM.from_config(config, attn_implementation=attention)


def loader_of(kind):
    ds = bm.from_arrays({"input_ids": ROWS})
    return bm.Loader(ds, batching=kind(64, labels=True), shuffle=True, to="torch")


def loss_apart(model, rows):
    total = 0.0
    for row in rows:
        ids = torch.tensor(ROWS[row])[None]
        total += model(input_ids=ids, labels=ids).loss.item() * (len(ROWS[row]) - 1)
    return total / sum(len(ROWS[row]) - 1 for row in rows)


@pytest.mark.parametrize("attention", ["eager", "sdpa"])
@pytest.mark.parametrize("kind", [bm.TokenBudget, bm.Pack])
def test_the_loss_equals_that_of_the_rows_run_apart(kind, attention):
    model = tiny_model(attention)
    for batch in loader_of(kind):
        assert model(**batch).loss.item() == pytest.approx(loss_apart(model, batch.rows), rel=1e-5)


def test_the_loss_would_differ_if_packed_rows_saw_each_other():
    model = tiny_model("eager")
    batch = max(loader_of(bm.Pack), key=lambda batch: len(batch.rows))
    leaking = model(input_ids=batch["input_ids"], labels=batch["labels"]).loss.item()
    assert leaking != pytest.approx(loss_apart(model, batch.rows), rel=1e-3)


@pytest.mark.parametrize("kind", [bm.TokenBudget, bm.Pack])
def test_a_model_learns(kind):
    model = tiny_model("sdpa")
    before = loss_apart(model, range(10))
    optimizer = torch.optim.Adam(model.parameters(), lr=0.03)
    loader = loader_of(kind)
    for _ in range(5):
        for batch in loader:
            model(**batch).loss.backward()
            optimizer.step()
            optimizer.zero_grad()
    assert loss_apart(model, range(10)) < before / 4
