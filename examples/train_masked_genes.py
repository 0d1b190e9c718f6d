"""Train a small masked model on each cell's ranked genes, as Geneformer does, under a token budget.

python train_masked_genes.py atlas.h5ad --epochs 3
"""

import argparse

import torch
from torch import Tensor, nn

import batchmill as bm

PADDING, MASK, CELL, FIRST_GENE = range(4)
WIDTH = 64


class Model(nn.Module):
    def __init__(self, vocabulary: int, max_length: int) -> None:
        super().__init__()
        self.tokens = nn.Embedding(vocabulary, WIDTH)
        self.ranks = nn.Embedding(max_length, WIDTH)
        layer = nn.TransformerEncoderLayer(WIDTH, 4, 2 * WIDTH, dropout=0, batch_first=True)
        self.encoder = nn.TransformerEncoder(layer, 2, enable_nested_tensor=False)
        self.head = nn.Linear(WIDTH, vocabulary)

    def loss(self, batch: bm.Batch) -> tuple[Tensor, int]:
        """Hide some of the genes. Gives the summed loss of guessing them, and their number."""
        ids = batch["input_ids"]
        hidden = (torch.rand(ids.shape) < 0.15) & (ids >= FIRST_GENE)
        states = self.tokens(ids.masked_fill(hidden, MASK)) + self.ranks.weight[: ids.shape[1]]
        states = self.encoder(states, src_key_padding_mask=batch["attention_mask"] == 0)
        loss = nn.functional.cross_entropy(self.head(states[hidden]), ids[hidden], reduction="sum")
        return loss, int(hidden.sum())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", help="files, folders or globs of counts")
    parser.add_argument("--tokens", type=int, default=4096, help="in a batch, with padding")
    parser.add_argument("--max-length", type=int, default=256, help="tokens of one cell")
    parser.add_argument("--epochs", type=int, default=3)
    options = parser.parse_args()

    ds = bm.open(options.files, "X", genes="inner", duplicate_genes="sum")
    train, test = ds.split({"train": 0.9, "test": 0.1}).values()

    # A gene's mean over the cells that express it stands in for Geneformer's median.
    figures = train.statistics("X", [bm.NormalizeTotal("X", 1e4)])
    levels = figures["mean"] * figures["count"] / figures["nonzero"].clip(1)
    genes = zip(ds.schema["X"].columns or [], levels, strict=True)
    usual = {gene: level for gene, level in genes if level > 0}
    ids = {gene: token for token, gene in enumerate(usual, FIRST_GENE)}

    ranks = [bm.RankGenes("X", ids, usual, options.max_length, first=CELL)]
    budget = bm.TokenBudget(options.tokens)
    training = bm.Loader(train, batching=budget, shuffle=True, transforms=ranks, to="torch")
    testing = bm.Loader(test, batching=budget, transforms=ranks, to="torch")

    torch.manual_seed(0)
    model = Model(FIRST_GENE + len(ids), options.max_length)
    optimizer = torch.optim.AdamW(model.parameters(), lr=2e-3)
    print(f"{len(train):,} cells in {len(training):,} batches, {len(ids):,} genes")
    for epoch in range(options.epochs):
        for batch in training:
            loss, hidden = model.loss(batch)
            optimizer.zero_grad()
            torch.autograd.backward(loss / max(hidden, 1))
            optimizer.step()
        with torch.no_grad():
            losses, counts = zip(*map(model.loss, testing), strict=True)
        print(f"epoch {epoch + 1}: held-out loss {sum(losses) / max(sum(counts), 1):.3f}")


if __name__ == "__main__":
    main()
