"""Other loaders over the cells workload.

Each holds about as many rows at a time as batchmill does, and has blocks small enough to mix
about as well. The slow ones are stopped after some seconds, and their rate is that up to then.
"""

import shutil
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from harness import Entry, Meter
from workloads import cell_types

BATCH = 256
HELD_ROWS = 16_384
MOST_SECONDS = 15


def drain(meter: Meter, batches: Iterable[tuple[Any, Any, Any]]) -> None:
    """Time (X, labels, row sums) batches, and check the last one's X against its sums."""
    with meter:
        for x, labels, totals in batches:  # noqa: B007
            if meter.batch(len(labels), np.asarray(labels)) > MOST_SECONDS:
                break
    assert np.array_equal(np.asarray(x.sum(axis=1)).ravel(), totals)
    meter.compare_entropy(cell_types())


def ann_loader(meter: Meter, path: str) -> None:
    import anndata
    from anndata.experimental import AnnLoader

    def batches() -> Iterable[tuple[Any, Any, Any]]:
        adata = anndata.read_h5ad(path, backed="r")
        # Its default converter fails on numeric columns, so `obs` is looked up by name.
        for view in AnnLoader(adata, batch_size=BATCH, shuffle=True):
            obs = adata.obs.loc[view.obs_names]
            yield view.X, obs["cell_type"].cat.codes, obs["total"]

    drain(meter, batches())


def sc_dataset(meter: Meter, path: str, dense: bool, workers: int) -> None:
    import anndata
    from scdataset import BlockShuffling, scDataset
    from torch.utils.data import DataLoader

    def batches() -> Iterable[tuple[Any, Any, Any]]:
        adata = anndata.read_h5ad(path, backed="r")
        labels, totals = adata.obs["cell_type"].cat.codes.values, adata.obs["total"].values
        held = HELD_ROWS // max(1, workers)
        dataset = scDataset(
            adata,
            BlockShuffling(block_size=held // 128),
            BATCH,
            fetch_factor=held // BATCH,
            fetch_callback=lambda data, rows: (data.X[rows], labels[rows], totals[rows]),
            batch_callback=lambda held, rows: tuple(part[rows] for part in held),
        )
        # Rows cross from the workers sparse, which is faster than sending them dense.
        for x, *rest in DataLoader(dataset, None, num_workers=workers, collate_fn=tuple):
            yield x.toarray() if dense else x, *rest

    drain(meter, batches())
    if workers:
        del meter.figures["peak_mib"]  # It would leave out the workers.


def scipy_in_memory(meter: Meter, path: str, dense: bool) -> None:
    import anndata

    adata = anndata.read_h5ad(path)
    labels, totals = adata.obs["cell_type"].cat.codes.values, adata.obs["total"].values

    def batches() -> Iterable[tuple[Any, Any, Any]]:
        order = np.random.default_rng(0).permutation(len(labels))
        for rows in np.split(order, range(BATCH, len(order), BATCH)):
            yield adata.X[rows].toarray() if dense else adata.X[rows], labels[rows], totals[rows]

    drain(meter, batches())
    meter.figures["peak_mib"] += (adata.X.data.nbytes + adata.X.indices.nbytes) / 2**20


def ann_batch(meter: Meter, path: str) -> None:
    import anndata
    import zarr
    from annbatch import DatasetCollection, Loader

    zarr.config.set({"codec_pipeline.path": "zarrs.ZarrsCodecPipeline"})
    copy = Path(path).with_suffix(".zarr")
    shutil.rmtree(copy, ignore_errors=True)
    start = time.perf_counter()
    collection = DatasetCollection(copy).add_adatas([path], load_adata=anndata.read_h5ad)
    meter.figures["conversion_s"] = time.perf_counter() - start
    meter.figures["extra_disk_MiB"] = sum(f.stat().st_size for f in copy.rglob("*")) / 2**20

    def batches() -> Iterable[tuple[Any, Any, Any]]:
        loader = Loader(
            batch_size=BATCH, chunk_size=512, preload_nchunks=HELD_ROWS // 512, shuffle=True
        )
        for batch in loader.use_collection(collection):
            yield batch["X"], batch["obs"]["cell_type"].cat.codes, batch["obs"]["total"]

    drain(meter, batches())


def on_h5ad(path: Path) -> list[Entry]:
    def sc(name: str, dense: bool, workers: int) -> Entry:
        return Entry(name, sc_dataset, {"path": path, "dense": dense, "workers": workers}, True)

    return [
        sc("scDataset, CSR", dense=False, workers=0),
        sc("scDataset, CSR, 2 workers", dense=False, workers=2),
        sc("scDataset, dense, 2 workers", dense=True, workers=2),
        Entry("AnnLoader", ann_loader, {"path": path}, in_peers=True, once=True),
    ]


def on_copies(path: Path) -> list[Entry]:
    return [
        Entry("SciPy in memory, CSR", scipy_in_memory, {"path": path, "dense": False}, True),
        Entry("SciPy in memory, dense", scipy_in_memory, {"path": path, "dense": True}, True),
        Entry("annbatch, CSR", ann_batch, {"path": path}, in_peers=True),
    ]
