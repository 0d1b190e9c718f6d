"""Passes over the gzip cells: statistics, the most variable genes, and cells as tokens."""

from pathlib import Path
from typing import Any

import cells
import numpy as np
import workloads
from harness import Benchmark, Entry, Goal, Meter, figure_of, ratio
from limit import LIMIT, on_cells

MEMORY = f"{cells.BUDGET_MIB}MiB"
CHOSEN = 2_000
TOKENS, MAX_LENGTH = 65_536, 2_048
PEER_SECONDS = 5


def statistics(meter: Meter, path: str, by: str | None = None) -> None:
    import batchmill as bm

    with meter:
        ds = bm.open(path, cells.FIELDS)
        figures = ds.statistics("X", by=by, memory=MEMORY, progress=False)
        meter.batch(len(ds))
    del meter.figures["first_batch_s"]
    total = ds.select("obs/total")[:]["obs/total"].sum(dtype=np.float64)
    assert np.isclose((figures["mean"] * figures["count"]).sum(), total, rtol=1e-12)


def variable_genes(meter: Meter, path: str) -> None:
    """Real counts have outliers, and take a second pass to clip them. These may have none."""
    import skmisc.loess  # noqa: F401

    import batchmill as bm

    with meter:
        ds = bm.open(path, "X")
        genes = bm.highly_variable_genes(ds, CHOSEN, memory=MEMORY, progress=False)
        meter.batch(len(ds))
    del meter.figures["first_batch_s"]
    assert len(set(genes)) == CHOSEN


def variable_genes_by_scanpy(meter: Meter, path: str) -> None:
    """It reads the file whole. Its kernels are compiled beforehand, on a few cells."""
    import anndata
    import scanpy

    import batchmill as bm

    few = anndata.read_h5ad(path, backed="r")[:2_000].to_memory()
    scanpy.pp.highly_variable_genes(few, n_top_genes=CHOSEN, flavor="seurat_v3")
    with meter:
        adata = anndata.read_h5ad(path)
        reading = meter.batch(0)
        scanpy.pp.highly_variable_genes(adata, n_top_genes=CHOSEN, flavor="seurat_v3")
        meter.batch(len(adata))
    del meter.figures["first_batch_s"]
    meter.figures["share_spent_reading"] = reading / meter.figures["seconds"]
    ours = bm.highly_variable_genes(bm.open(path, "X"), CHOSEN, progress=False)
    meter.figures["genes_in_common"] = int(adata.var["highly_variable"][ours].sum())


def _vocabulary() -> tuple[Any, Any]:
    """Each gene's token and median."""
    rng = np.random.default_rng(0)
    return rng.permutation(workloads.GENES) + 1, rng.lognormal(0, 0.7, workloads.GENES)


def _rank_with_numpy(x: Any, ids: Any, medians: Any) -> Any:
    """Padded tokens of CSR rows. One sort a cell is quicker than any for the whole batch."""
    scores, tokens = -x.data / medians[x.indices], ids[x.indices]
    padded = np.zeros((x.shape[0], min(np.diff(x.indptr).max(), MAX_LENGTH)), np.int64)
    for row, begin, end in zip(padded, x.indptr, x.indptr[1:], strict=False):
        order = np.argsort(scores[begin:end], kind="stable")[:MAX_LENGTH]
        row[: len(order)] = tokens[begin:end][order]
    return padded


def tokens(meter: Meter, path: str, rule: str) -> None:
    import batchmill as bm

    ids, medians = _vocabulary()
    names = [f"gene{gene}" for gene in range(workloads.GENES)]
    named_ids, named_medians = (dict(zip(names, one, strict=True)) for one in (ids, medians))
    real = room = 0
    with meter:
        ds = bm.open(path, cells.FIELDS)
        step = (
            bm.RankGenes("X", named_ids, named_medians, MAX_LENGTH)
            if rule == "rank"
            else bm.BinGenes("X", named_ids)
        )
        budget = bm.TokenBudget(TOKENS)
        for batch in bm.Loader(ds, batching=budget, shuffle=True, transforms=[step], memory=MEMORY):
            meter.batch(len(batch.rows), batch["obs/cell_type"])
            real, room = real + int(batch.lengths["input_ids"].sum()), room + TOKENS
    assert meter.figures["rows"] == len(ds)
    meter.figures["budget_filled"] = real / room
    meter.compare_entropy(ds.select("obs/cell_type")[:]["obs/cell_type"])
    if rule == "rank":
        import scipy.sparse

        x = scipy.sparse.csr_array(ds[batch.rows]["X"])
        assert np.array_equal(batch["input_ids"], _rank_with_numpy(x, ids, medians))


def tokens_by_numpy(meter: Meter, path: str) -> None:
    """The same rule on batchmill's CSR batches. It is stopped early."""
    import scipy.sparse  # noqa: F401

    import batchmill as bm

    ids, medians = _vocabulary()
    with meter:
        ds = bm.open(path, cells.FIELDS)
        for batch in bm.Loader(ds, cells.BATCH, shuffle=True, sparse="csr", memory=MEMORY):
            if meter.batch(len(_rank_with_numpy(batch["X"], ids, medians))) > PEER_SECONDS:
                break


def _statistics(path: Path) -> Benchmark:
    plain, grouped = "statistics", "statistics by cell type"
    return Benchmark(
        "Cells, gzip, each gene's statistics",
        [
            on_cells(path),
            Entry(plain, statistics, {"path": path}),
            Entry(grouped, statistics, {"path": path, "by": "obs/cell_type"}),
        ],
        [Goal("statistics / limit", ratio(plain, LIMIT), at_least=0.8)],
        warm=[path],
    )


def _variable_genes(path: Path, larger: Path) -> Benchmark:
    ours, more, theirs = "batchmill", "batchmill, ten times the cells", "scanpy, in memory"
    return Benchmark(
        f"Cells, gzip, the {CHOSEN:,} most variable genes by seurat_v3",
        [
            Entry(ours, variable_genes, {"path": path}),
            Entry(more, variable_genes, {"path": larger}, once=True),
            Entry(theirs, variable_genes_by_scanpy, {"path": path}, once=True),
        ],
        [
            Goal("peak MiB, ten times", figure_of(more, "peak_mib"), at_most=cells.BUDGET_MIB),
            Goal("batchmill / scanpy", ratio(ours, theirs)),
        ],
        warm=[larger, path],
    )


def _tokens(path: Path) -> Benchmark:
    csr, ranks, peer = "plain CSR", "RankGenes", "a NumPy tokenizer on plain CSR"
    return Benchmark(
        f"Cells, gzip, as tokens in batches of {TOKENS:,}",
        [
            Entry(csr, cells.epoch, {"path": path, "sparse": "csr"}),
            Entry(ranks, tokens, {"path": path, "rule": "rank"}),
            Entry("BinGenes", tokens, {"path": path, "rule": "bin"}),
            Entry(peer, tokens_by_numpy, {"path": path}),
        ],
        [
            Goal("RankGenes / CSR", ratio(ranks, csr), at_least=0.5),
            Goal("RankGenes / NumPy", ratio(ranks, peer), at_least=5),
        ],
        warm=[path],
    )


def benchmarks(work: Path) -> list[Benchmark]:
    path, larger = workloads.cells(work), workloads.ten_times_the_cells(work)
    return [_statistics(path), _variable_genes(path, larger), _tokens(path)]
