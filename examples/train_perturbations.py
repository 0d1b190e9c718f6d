"""Learn what each drug does to a cell, from sets of treated cells and their matched controls.

python train_perturbations.py screen.h5ad --drug drug --line cell_line --control DMSO
"""

import argparse

import torch

import batchmill as bm

SIZE = 32


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", help="files, folders or globs")
    parser.add_argument("--drug", default="drug", help="the obs column of the perturbation")
    parser.add_argument("--line", default="cell_line", help="the obs column of the cell type")
    parser.add_argument("--control", default="DMSO", help="the perturbation that does nothing")
    parser.add_argument("--epochs", type=int, default=5)
    options = parser.parse_args()

    drug, line = f"obs/{options.drug}", f"obs/{options.line}"
    ds = bm.open(options.files, ["X", drug, line])
    sets = bm.Groups([drug, line], SIZE, groups=4, control={drug: options.control}, match=line)
    transforms = [bm.NormalizeTotal("X", 1e4), bm.Log1p("X")]
    training, testing = (
        bm.Loader(part, batching=sets, shuffle=True, transforms=transforms, to="torch")
        for part in ds.split({"train": 0.8, "test": 0.2}, stratify=line).values()
    )

    genes, drugs = ds.schema["X"].shape[0] or 0, len(ds.schema[drug].categories or ())
    effect = torch.nn.Embedding.from_pretrained(torch.zeros(drugs, genes), freeze=False)
    optimizer = torch.optim.Adam(effect.parameters(), lr=0.02)

    # No cell is seen both before and after a drug, so sets are compared by their means.
    def error(batch: bm.Batch, predicted: torch.Tensor) -> torch.Tensor:
        return (predicted - batch["X"]).view(-1, SIZE, genes).mean(1).square().mean()

    for epoch in range(options.epochs):
        for batch in training:
            optimizer.zero_grad()
            torch.autograd.backward(error(batch, batch["control/X"] + effect(batch[drug])))
            optimizer.step()
        left = total = 0.0
        for batch in testing:
            left += error(batch, batch["control/X"] + effect(batch[drug])).item()
            total += error(batch, batch["control/X"]).item()
        print(f"epoch {epoch + 1}: share of held-out change explained {1 - left / total:.3f}")


if __name__ == "__main__":
    main()
