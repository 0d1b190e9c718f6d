"""Train a torch cell-type classifier on an h5ad file, or on a folder of them.

python train_cell_types.py atlas.h5ad --label cell_type --by donor
"""

import argparse

import torch

import batchmill as bm


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", help="files, folders or globs")
    parser.add_argument("--label", default="cell_type", help="a categorical obs column to predict")
    parser.add_argument("--by", help="an obs column, such as the donor, to hold out by")
    parser.add_argument("--normalized", action="store_true", help="X does not hold counts")
    parser.add_argument("--epochs", type=int, default=10)
    options = parser.parse_args()

    label, by = f"obs/{options.label}", options.by and f"obs/{options.by}"
    ds = bm.open(options.files, genes="inner", duplicate_genes="sum")
    types = ds.select(label).obs[options.label]
    parts = ds.take(types.notna()).split({"train": 0.8, "test": 0.2}, by=by, stratify=label)
    train, test = (part.select(["X", label]) for part in parts.values())

    steps: list[bm.Transform] = [bm.Cast("X", "float32")]
    if not options.normalized:
        steps += [bm.NormalizeTotal("X", 1e4), bm.Log1p("X")]
    training = bm.Loader(train, 128, balance=label, transforms=steps, to="torch")
    testing = bm.Loader(test, 512, transforms=steps, to="torch")

    torch.manual_seed(0)
    genes, classes = len(ds.var), len(types.cat.categories)
    model = torch.nn.Sequential(
        torch.nn.LayerNorm(genes),
        torch.nn.Linear(genes, 128),
        torch.nn.ReLU(),
        torch.nn.Linear(128, classes),
    )
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-3)
    print(f"{label}: {classes} classes, {len(train):,} cells to train on, {genes:,} genes")
    for epoch in range(options.epochs):
        for batch in training:
            loss = torch.nn.functional.cross_entropy(model(batch["X"]), batch[label])
            optimizer.zero_grad()
            torch.autograd.backward(loss)
            optimizer.step()
        right = sum(int((model(batch["X"]).argmax(1) == batch[label]).sum()) for batch in testing)
        print(f"epoch {epoch + 1}: held-out accuracy {right / len(test):.3f}")


if __name__ == "__main__":
    main()
