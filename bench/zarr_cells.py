"""A shuffled epoch over the cells workload in Zarr: anndata's default store, and annbatch's."""

import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import workloads
from cell_peers import BATCH, HELD_ROWS, drain, zarrs_collection
from cells import epoch
from harness import PEERS, Benchmark, Entry, Goal, Meter, figure_of, ratio


def write_default(source: str, store: str) -> None:
    import anndata

    anndata.settings.zarr_write_format = 3
    anndata.read_h5ad(source).write_zarr(store)


def write_converted(source: str, store: str) -> None:
    import anndata

    zarrs_collection(store).add_adatas([source], load_adata=anndata.read_h5ad)


def ann_batch(meter: Meter, path: str) -> None:
    from annbatch import Loader

    def batches() -> Iterable[tuple[Any, Any, Any]]:
        loader = Loader(
            batch_size=BATCH, chunk_size=512, preload_nchunks=HELD_ROWS // 512, shuffle=True
        )
        for batch in loader.use_collection(zarrs_collection(path, mode="r")):
            yield batch["X"], batch["obs"]["cell_type"].cat.codes, batch["obs"]["total"]

    drain(meter, batches())


def _store(work: Path, name: str, writer: str, python: Path | str) -> Path:
    def write(path: Path) -> None:
        subprocess.run([python, __file__, writer, workloads.cells(work, False), path], check=True)

    return workloads.written(work / name, write)


def _files(store: Path) -> list[Path]:
    return [path for path in store.rglob("*") if path.is_file()]


def _default(work: Path) -> Benchmark:
    store = _store(work, "cells_default.zarr", "write_default", sys.executable)
    h5ad = workloads.cells(work)
    csr, gzip = "batchmill, CSR", "batchmill, CSR, gzip h5ad"
    return Benchmark(
        "Cells, anndata's Zarr v3",
        [
            Entry(csr, epoch, {"path": store, "sparse": "csr"}),
            Entry("batchmill, dense", epoch, {"path": store, "sparse": "dense"}),
            Entry(gzip, epoch, {"path": h5ad, "sparse": "csr"}),
        ],
        [
            Goal("Zarr / gzip h5ad", ratio(csr, gzip), at_least=1.5),
            Goal("decoded / used", figure_of(csr, "decoded_per_used"), at_most=1.15),
        ],
        warm=[h5ad, *_files(store)],
    )


def _converted(work: Path) -> Benchmark:
    store = _store(work, "cells_annbatch.zarr", "write_converted", PEERS)
    ours, theirs = "batchmill, CSR", "annbatch with zarrs, CSR"
    return Benchmark(
        "Cells, annbatch's store",
        [
            Entry(ours, epoch, {"path": store, "sparse": "csr"}),
            Entry(theirs, ann_batch, {"path": store}, in_peers=True),
        ],
        [Goal("CSR / annbatch", ratio(ours, theirs), at_least=2)],
        warm=_files(store),
    )


def benchmarks(work: Path) -> list[Benchmark]:
    # Only annbatch can write its store.
    return [_default(work), *([_converted(work)] if PEERS.exists() else [])]


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
