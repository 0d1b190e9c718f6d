"""Train a torch cell-type classifier on any h5ad file, or on a folder of them.

python train_cell_types.py atlas.h5ad --label cell_type --by donor
"""

import argparse

import numpy as np
import torch

import batchmill as bm


def find_label(ds: bm.Dataset) -> str:
    """A categorical column with several classes; by preference, one that sounds like a type."""
    names = [name for name, field in ds.schema.items() if len(field.categories or ()) > 1]
    if not names:
        raise SystemExit("no categorical column in obs has two classes to learn")
    return min(names, key=lambda name: not any(word in name.lower() for word in ("type", "label")))


def holds_counts(ds: bm.Dataset) -> bool:
    """Many files hold values that are normalised already, and those are left as they are."""
    sample = np.nan_to_num(ds.select("X")[:256]["X"])
    return bool(np.all((sample >= 0) & (sample == np.round(sample))))


def accuracy(model: torch.nn.Module, loader: bm.Loader, label: str) -> float:
    right = 0
    with torch.no_grad():
        for batch in loader:
            right += int((model(batch["X"].nan_to_num()).argmax(1) == batch[label]).sum())
    return right / len(loader.dataset)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", help="files, folders or globs")
    parser.add_argument("--label", help="the categorical obs column to predict")
    parser.add_argument("--by", help="an obs column, such as the donor, to hold out by")
    parser.add_argument("--epochs", type=int, default=10)
    options = parser.parse_args()

    ds = bm.open(options.files, genes="inner", duplicate_genes="sum")
    if "X" not in ds.schema:
        raise SystemExit("there is no X to learn from")
    label = f"obs/{options.label}" if options.label else find_label(ds)
    classes = ds.schema[label].categories
    if classes is None:
        raise SystemExit(f"{label} is not categorical")
    ds = ds.take(ds.select(label)[:][label] >= 0)
    by = options.by and f"obs/{options.by}"
    parts = ds.split({"train": 0.8, "test": 0.2}, by=by, stratify=label)

    transforms: list[bm.Transform] = [bm.Cast("X", "float32")]
    if holds_counts(ds):
        transforms += [bm.NormalizeTotal("X", 1e4), bm.Log1p("X")]
    train, test = (part.select(["X", label]) for part in parts.values())
    training = bm.Loader(train, 128, balance=label, transforms=transforms, to="torch")
    testing = bm.Loader(test, 512, transforms=transforms, to="torch")

    torch.manual_seed(0)
    genes = ds.schema["X"].shape[0] or 0
    model = torch.nn.Sequential(
        torch.nn.LayerNorm(genes),
        torch.nn.Linear(genes, 128),
        torch.nn.ReLU(),
        torch.nn.Linear(128, len(classes)),
    )
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-3)
    print(f"{label}: {len(classes)} classes, {len(train):,} cells to train on, {genes:,} genes")
    for epoch in range(options.epochs):
        for batch in training:
            loss = torch.nn.functional.cross_entropy(model(batch["X"].nan_to_num()), batch[label])
            optimizer.zero_grad()
            torch.autograd.backward(loss)
            optimizer.step()
        print(f"epoch {epoch + 1}: held-out accuracy {accuracy(model, testing, label):.3f}")


if __name__ == "__main__":
    main()
