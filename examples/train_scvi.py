"""Train scVI on a folder of h5ad files that need not fit in memory, and map a query onto it.

python train_scvi.py atlas/ query.h5ad results/ --batch donor
"""

import argparse
from pathlib import Path

import numpy as np
from scvi.model import SCVI

import batchmill as bm
from batchmill.scvi import DataModule


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("atlas", help="a file, folder or glob, with counts in X")
    parser.add_argument("query", help="more cells, whose genes and batches may differ")
    parser.add_argument("results", type=Path, help="a folder for the model and the latent arrays")
    parser.add_argument("--batch", default="donor", help="the obs column to correct for")
    parser.add_argument("--genes", type=int, default=2000)
    parser.add_argument("--epochs", type=int, default=20)
    options = parser.parse_args()

    batch = f"obs/{options.batch}"
    atlas = bm.open(options.atlas, ["X", batch], genes="inner")
    atlas = atlas.select_genes(bm.highly_variable_genes(atlas, options.genes, batch=batch))
    data = DataModule(atlas, batch_key=batch, validation=0.1)
    # With these options the encoder can later learn a new batch, and leave the others as they are.
    model = SCVI(
        registry=data.registry, encode_covariates=True, use_layer_norm="both", use_batch_norm="none"
    )
    model.train(options.epochs, datamodule=data, early_stopping=True)
    model.save(options.results, overwrite=True)
    latent = model.get_latent_representation(dataloader=data.inference_dataloader())
    np.save(options.results / "atlas.npy", latent)

    # The query gets the atlas's genes, but keeps its own batches.
    query = bm.open(options.query, ["X", batch], like=atlas.select("X"))
    data = DataModule(query, batch_key=batch, reference=model.registry)
    mapped = SCVI.load_query_data(reference_model=model, registry=data.registry)
    mapped.module.train()  # It comes in evaluation mode, which would switch dropout off.
    mapped.train(options.epochs, datamodule=data, plan_kwargs={"weight_decay": 0.0})
    latent = mapped.get_latent_representation(dataloader=data.inference_dataloader())
    np.save(options.results / "query.npy", latent)


if __name__ == "__main__":
    main()
