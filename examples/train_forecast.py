"""Predict a field's next step in time from its last two, on netCDF-4 files or xarray's Zarr.

python train_forecast.py 'air.*.nc' --variable air
"""

import argparse

import numpy as np
import torch

import batchmill as bm


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", help="files, folders or globs, in the order of time")
    parser.add_argument("--variable", default="air", help="one with the axes (time, y, x)")
    parser.add_argument("--epochs", type=int, default=10)
    options = parser.parse_args()
    torch.manual_seed(0)

    name = options.variable
    ds = bm.open(options.files, name, mask_and_scale=True)
    # The past is for training and the future for testing. No window reaches across the cut.
    cut = len(ds) * 4 // 5
    past, future = ds.take(slice(cut)), ds.take(slice(cut, None))
    figures = past.statistics(name)
    # A place that was ever missing, as land is in a map of the sea, has no figures.
    mean, std = np.nanmean(figures["mean"]), np.nanmean(figures["var"]) ** 0.5
    transforms = [bm.Normalize(name, mean, std), bm.Cast(name, "float32")]
    training, testing = (
        bm.Loader(
            part.windows({name: [-1, 0, 1]}), 16, shuffle=True, transforms=transforms, to="torch"
        )
        for part in (past, future)
    )

    model = torch.nn.Conv2d(2, 1, 3, padding=1, padding_mode="replicate")
    optimizer = torch.optim.Adam(model.parameters(), lr=0.02)

    def changes(batch: bm.Batch) -> tuple[torch.Tensor, torch.Tensor]:
        """The predicted and the true change, wherever that is known."""
        steps = batch[name]
        change = steps[:, 2] - steps[:, 1]
        known = change.isfinite() & batch[f"{name}_mask"].all(1)[:, None, None]
        return model(steps[:, :2].nan_to_num())[:, 0][known], change[known]

    for epoch in range(options.epochs):
        for batch in training:
            predicted, change = changes(batch)
            optimizer.zero_grad()
            torch.autograd.backward((predicted - change).square().sum() / max(len(change), 1))
            optimizer.step()
        with torch.no_grad():
            predicted, change = map(torch.cat, zip(*map(changes, testing), strict=True))
        share = (predicted - change).square().sum() / change.square().sum()
        print(f"epoch {epoch + 1}: held-out error, as a share of predicting no change: {share:.3f}")


if __name__ == "__main__":
    main()
