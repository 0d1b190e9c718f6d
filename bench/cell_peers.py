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
from workloads import cell_types, sorted_labels

BATCH = 256
HELD_ROWS = 16_384
MOST_SECONDS = 15


def drain(meter: Meter, batches: Iterable[tuple[Any, Any, Any]], all_labels: Any = None) -> None:
    """Time (X, labels, row sums) batches, and check the last one's X against its sums."""
    with meter:
        for x, labels, totals in batches:  # noqa: B007
            if meter.batch(len(labels), np.asarray(labels)) > MOST_SECONDS:
                break
    assert np.array_equal(np.asarray(x.sum(axis=1)).ravel(), totals)
    meter.compare_entropy(cell_types() if all_labels is None else all_labels)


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


def sc_dataset_on_atlas(meter: Meter, path: str, held: int, block: int) -> None:
    import anndata
    from scdataset import BlockShuffling, scDataset
    from torch.utils.data import DataLoader

    # Opening reads all of `obs`, whose time and memory are left out in the peer's favour.
    adata = anndata.read_h5ad(path, backed="r")
    labels, totals = sorted_labels(np.arange(len(adata)), len(adata)), adata.obs["total"].values
    dataset = scDataset(
        adata,
        BlockShuffling(block_size=block),
        BATCH,
        fetch_factor=held // BATCH,
        fetch_callback=lambda data, rows: (data.X[rows], labels[rows], totals[rows]),
        batch_callback=lambda held, rows: tuple(part[rows] for part in held),
    )
    drain(meter, DataLoader(dataset, None, collate_fn=tuple), labels)


def zarrs_collection(store: str | Path, **options: Any) -> Any:
    """annbatch's store, with the codecs that its makers advise."""
    import zarr
    from annbatch import DatasetCollection

    zarr.config.set({"codec_pipeline.path": "zarrs.ZarrsCodecPipeline"})
    return DatasetCollection(store, **options)


def _mib_in(folder: Path) -> float:
    return sum(file.stat().st_size for file in folder.rglob("*")) / 2**20


def ann_batch_on_atlas(meter: Meter, path: str, held: int) -> None:
    """Its default conversion, which shuffles all cells, and then its loader."""
    import anndata
    from annbatch import Loader

    cells = len(anndata.read_h5ad(path, backed="r"))
    labels = sorted_labels(np.arange(cells), cells)

    def labelled(path: str) -> Any:
        adata = anndata.experimental.read_lazy(path)
        adata.obs = adata.obs.to_memory().assign(label=labels)
        adata.var = adata.var.to_memory()
        return adata

    copy = Path(path).with_suffix(".annbatch.zarr")
    shutil.rmtree(copy, ignore_errors=True)
    converting = Meter()
    with converting:
        collection = zarrs_collection(copy).add_adatas(
            [path], load_adata=labelled, dataset_size="2GB"
        )
    loader = Loader(batch_size=BATCH, chunk_size=512, preload_nchunks=held // 512, shuffle=True)
    batches = loader.use_collection(collection)
    drain(meter, ((one["X"], one["obs"]["label"], one["obs"]["total"]) for one in batches), labels)
    seconds = converting.figures["seconds"]
    meter.figures.update(
        conversion_s=seconds,
        conversion_peak_MiB=converting.figures["peak_mib"],
        extra_disk_MiB=_mib_in(copy),
        rows_per_s_with_conversion=cells / (seconds + cells / meter.figures["rows_per_s"]),
    )
    shutil.rmtree(copy)


def ann_batch(meter: Meter, path: str) -> None:
    import anndata
    from annbatch import Loader

    copy = Path(path).with_suffix(".zarr")
    shutil.rmtree(copy, ignore_errors=True)
    start = time.perf_counter()
    collection = zarrs_collection(copy).add_adatas([path], load_adata=anndata.read_h5ad)
    meter.figures["conversion_s"] = time.perf_counter() - start
    meter.figures["extra_disk_MiB"] = _mib_in(copy)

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


def on_atlas(path: Path) -> list[Entry]:
    """Each holds as many rows as bring its peak near 256 MiB."""
    return [
        *(
            Entry(
                f"scDataset, blocks of {block}",
                sc_dataset_on_atlas,
                {"path": path, "held": 6144, "block": block},
                in_peers=True,
                once=True,
            )
            for block in (16, 128)
        ),
        Entry("annbatch", ann_batch_on_atlas, {"path": path, "held": 8192}, True, once=True),
    ]
