"""The cells workload through AnnLoader, and as eight files whose genes have to be joined."""

import warnings
from functools import partial
from pathlib import Path

import numpy as np
import workloads
from harness import Benchmark, Entry, Goal, Meter, ratio

BATCH = 256
FILES = 8
TOTAL = 1e4
PEER_SECONDS = 15


def eight_files(work: Path) -> list[Path]:
    """The cells in order. Each file lacks a different 1% of the genes, and shuffles the rest."""

    def write(number: int, path: Path) -> None:
        import anndata

        size = workloads.CELLS // FILES
        backed = anndata.read_h5ad(workloads.cells(work, gzip=False), backed="r")
        part = backed[number * size : (number + 1) * size].to_memory()
        genes = np.random.default_rng(number).permutation(workloads.GENES)
        part = part[:, genes[workloads.GENES // 100 :]].copy()
        part.X.sort_indices()
        part.write_h5ad(path, compression="gzip")

    paths = [work / f"cells_part_{number}.h5ad" for number in range(FILES)]
    return [workloads.written(path, partial(write, number)) for number, path in enumerate(paths)]


def ann_loader(meter: Meter, path: str, whose: str, memory: str | None = None) -> None:
    """A backed file, reading `.X` of each batch. anndata's loader is stopped early."""
    import anndata

    if whose == "anndata":
        from anndata.experimental import AnnLoader
    else:
        from batchmill.compat import AnnLoader

    warnings.simplefilter("ignore", FutureWarning)
    options = {} if memory is None else {"memory": memory}
    with meter:
        adata = anndata.read_h5ad(path, backed="r")
        for view in AnnLoader(adata, batch_size=BATCH, shuffle=True, **options):
            values = view.X
            if meter.batch(len(values)) > PEER_SECONDS and whose == "anndata":
                break
    assert np.array_equal(values.sum(axis=1), view.obs["total"])


def dense_epoch(meter: Meter, paths: list[str], normalize: bool) -> None:
    import batchmill as bm

    transforms = [bm.NormalizeTotal("X", TOTAL), bm.Log1p("X")] if normalize else []
    with meter:
        ds = bm.open(paths, ["X", "obs/cell_type", "obs/total"], genes="outer")
        for batch in bm.Loader(ds, BATCH, shuffle=True, transforms=transforms, memory="256MiB"):
            meter.batch(len(batch.rows), batch["obs/cell_type"])
    assert (meter.figures["rows"], batch["X"].shape[1]) == (workloads.CELLS, workloads.GENES)
    if normalize:
        assert np.allclose(np.expm1(batch["X"], dtype=np.float64).sum(axis=1), TOTAL)
    else:
        assert np.array_equal(batch["X"].sum(axis=1), batch["obs/total"])
    meter.compare_entropy(workloads.cell_types())


def benchmarks(work: Path) -> list[Benchmark]:
    path, parts = workloads.cells(work), eight_files(work)
    ours, theirs = "batchmill's AnnLoader", "anndata's AnnLoader"
    small = f"{ours}, 256 MiB"
    one, eight = "one file", "eight files, outer join, NormalizeTotal, Log1p"
    return [
        Benchmark(
            "AnnLoader on a backed gzip file",
            [
                Entry(ours, ann_loader, {"path": path, "whose": "batchmill"}),
                Entry(small, ann_loader, {"path": path, "whose": "batchmill", "memory": "256MiB"}),
                Entry(theirs, ann_loader, {"path": path, "whose": "anndata"}),
            ],
            [Goal("batchmill's / anndata's", ratio(ours, theirs), at_least=50)],
            warm=[path],
        ),
        Benchmark(
            "A collection of gzip files, dense",
            [
                Entry(one, dense_epoch, {"paths": [path], "normalize": False}),
                Entry(eight, dense_epoch, {"paths": parts, "normalize": True}),
            ],
            [Goal("eight files / one", ratio(eight, one), at_least=0.7)],
            warm=[path, *parts],
        ),
    ]
