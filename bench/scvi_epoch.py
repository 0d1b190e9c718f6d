"""scVI on a tenth of the genes, fed by batchmill from the file and by scvi-tools from memory."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np
import workloads
from harness import Benchmark, Entry, Goal, Meter, figure_of

SEEDS = (0, 1, 2)
HELD_OUT = 0.1
STEPS_OF_MANY = 800
FETCH = "[_TrainingEpochLoop].train_dataloader_next"


def _genes() -> list[str]:
    return [f"gene{gene}" for gene in range(0, workloads.GENES, 10)]


def _data(path: str, seed: int, validation: float | None) -> Any:
    import batchmill as bm
    from batchmill.scvi import DataModule

    ds = bm.open(path, "X", genes=_genes())
    return DataModule(ds, validation=validation, seed=seed, memory="256MiB")


def _train(model: Any, rows: int, **options: Any) -> dict[str, float]:
    """One epoch. Lightning's profiler times the loop's waits, in the same way for any loader."""
    from lightning.pytorch.profilers import SimpleProfiler

    profiler = SimpleProfiler()
    model.train(1, accelerator="cpu", enable_progress_bar=False, profiler=profiler, **options)
    durations = profiler.recorded_durations
    waits = durations[FETCH]
    validating = sum(
        sum(times)
        for name, times in durations.items()
        if name.endswith(("validation_step", "val_next"))
    )
    seconds = sum(durations["run_training_epoch"]) - validating
    return {
        "rows_per_s": rows / seconds,
        "first_batch_s": waits[0],
        "share_waiting": sum(waits) / seconds,
        "the_same_after_the_first_batch": sum(waits[1:]) / (seconds - waits[0]),
    }


def epochs(meter: Meter, path: str, whose: str) -> None:
    """Means over the seeds. A seed gives both loaders the same split and initial weights."""
    import anndata
    import scvi

    warnings.simplefilter("ignore")
    if whose == "scvi-tools":
        adata = anndata.read_h5ad(path)[:, _genes()].copy()
        scvi.model.SCVI.setup_anndata(adata)
    runs = []
    for seed in SEEDS:
        data = _data(path, seed, HELD_OUT)
        scvi.settings.seed = seed
        options: dict[str, Any] = {"datamodule": data}
        if whose == "scvi-tools":
            model = scvi.model.SCVI(adata)
            split = [data.train_idx, data.val_idx, np.empty(0, np.int64)]
            options = {"datasplitter_kwargs": {"external_indexing": split}}
        else:
            model = scvi.model.SCVI(registry=data.registry)
        runs.append(_train(model, data.n_train, check_val_every_n_epoch=1, **options))
        assert np.array_equal(model.validation_indices, data.val_idx)
        runs[-1]["validation_loss"] = float(model.history["elbo_validation"].iloc[-1, 0])
    meter.figures.update({key: float(np.mean([run[key] for run in runs])) for key in runs[0]})


def start_of_many(meter: Meter, path: str) -> None:
    """The selected genes of these cells do not fit the budget, so they are decoded all along."""
    import scvi

    warnings.simplefilter("ignore")
    data = _data(path, 0, None)
    model = scvi.model.SCVI(registry=data.registry)
    rows = STEPS_OF_MANY * 128
    meter.figures.update(_train(model, rows, datamodule=data, limit_train_batches=STEPS_OF_MANY))
    assert data.train_dataloader().stats()["rows"] == rows


def benchmarks(work: Path) -> list[Benchmark]:
    path, many = workloads.cells(work), workloads.ten_times_the_cells(work)
    ours, theirs = "batchmill, first epoch", "scvi-tools' loader, in memory"
    start = f"batchmill, ten times the cells, first {STEPS_OF_MANY} steps"

    def loss_gap(figures: dict[str, dict[str, float]]) -> float:
        return abs(figures[ours]["validation_loss"] / figures[theirs]["validation_loss"] - 1)

    return [
        Benchmark(
            f"scVI on {len(_genes()):,} genes, batches of 128, means of {len(SEEDS)} seeds",
            [
                Entry(ours, epochs, {"path": path, "whose": "batchmill"}, once=True),
                Entry(theirs, epochs, {"path": path, "whose": "scvi-tools"}, once=True),
                Entry(start, start_of_many, {"path": many}, once=True),
            ],
            [
                Goal("share of the time waiting", figure_of(ours, "share_waiting"), at_most=0.05),
                Goal(
                    "the same after the first batch, ten times the cells",
                    figure_of(start, "the_same_after_the_first_batch"),
                    at_most=0.05,
                ),
                Goal("relative difference in validation loss", loss_gap, at_most=0.02),
            ],
            warm=[path, many],
        )
    ]
