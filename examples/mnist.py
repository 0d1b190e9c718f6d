"""Train a small network on MNIST from the catalog, and score it on rows that it has not seen.

To keep the download under 2 MB it uses the test split alone: 8,000 rows to train, 2,000 held out.
"""

import argparse

import torch
from torch import nn

import batchmill as bm


def train(model: nn.Module, dataset: bm.Dataset, epochs: int) -> None:
    loader = bm.Loader(dataset, 64, shuffle=True, to="torch")
    optimizer = torch.optim.AdamW(model.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.01, epochs * len(loader))
    for epoch in range(epochs):
        total = 0.0
        for batch in loader:
            loss = nn.functional.cross_entropy(model(batch["image"] / 255), batch["label"])
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            schedule.step()
            total += loss.item()
        print(f"epoch {epoch}: loss {total / len(loader):.3f}")


@torch.no_grad()
def accuracy(model: nn.Module, dataset: bm.Dataset) -> float:
    right = 0
    for batch in bm.Loader(dataset, 500, to="torch"):
        right += int((model(batch["image"] / 255).argmax(1) == batch["label"]).sum())
    return right / len(dataset)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--mirror", action="append", default=[], help="a URL or folder to try first"
    )
    parser.add_argument("--epochs", type=int, default=3)
    arguments = parser.parse_args()

    digits = bm.catalog.load("mnist", split="test", mirrors=arguments.mirror)
    parts = digits.split({"train": 0.8, "held out": 0.2}, seed=0)

    torch.manual_seed(0)
    model = nn.Sequential(
        nn.Unflatten(1, (1, 28)),
        nn.Conv2d(1, 16, 5, stride=2),
        nn.ReLU(),
        nn.Conv2d(16, 32, 5, stride=2),
        nn.ReLU(),
        nn.Flatten(),
        nn.Linear(32 * 4 * 4, 10),
    )
    train(model, parts["train"], arguments.epochs)
    print(f"held-out accuracy: {accuracy(model, parts['held out']):.2%}")


if __name__ == "__main__":
    main()
