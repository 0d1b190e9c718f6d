"""A perturbation screen: sets of cells that share a drug and a cell line, each with a control."""

import shutil
import tempfile
from pathlib import Path

import numpy as np
import workloads
from cell_peers import MOST_SECONDS
from harness import Benchmark, Entry, Goal, Meter, figure_of, ratio

WELLS, CONTROL_WELLS, RUN = 96, 4, 12
SIZE, GROUPS = 64, 4


def _screen(work: Path, lines: int) -> Path:
    """The gzip cells as one plate. A well's cells lie in runs of 12, and its lines are mixed."""

    def write(path: Path) -> None:
        import anndata
        import h5py
        import pandas as pd

        rng = np.random.default_rng(0)
        drugs = np.array(["DMSO" if n < CONTROL_WELLS else f"drug {n}" for n in range(WELLS)])
        wells = rng.integers(0, WELLS, workloads.CELLS // RUN + 1).repeat(RUN)[: workloads.CELLS]
        shutil.copy(workloads.cells(work), path)
        with h5py.File(path, "a") as file:
            obs = anndata.io.read_elem(file["obs"])
            obs["drug"] = pd.Categorical(drugs[wells].astype(object))
            obs["line"] = pd.Categorical([f"line {n}" for n in rng.integers(0, lines, len(obs))])
            obs["plate"] = pd.Categorical(["plate"] * len(obs))
            anndata.io.write_elem(file, "obs", obs)

    return workloads.written(work / f"screen_of_{lines}_lines.h5ad", write)


def epoch(meter: Meter, path: str) -> None:
    import h5py

    import batchmill as bm

    sets = bm.Groups(
        ["obs/drug", "obs/line"], SIZE, GROUPS, control={"obs/drug": "DMSO"}, match="obs/line"
    )
    with meter:
        ds = bm.open(path, ["X", "obs/drug", "obs/line", "obs/total"])
        loader = bm.Loader(ds, batching=sets, shuffle=True, memory="256MiB")
        for batch in loader:
            meter.batch(len(batch.rows))
    assert np.array_equal(batch["control/X"].sum(axis=1), batch["control/obs/total"])
    assert np.array_equal(batch["control/obs/line"], batch["obs/line"])
    # Each cell counts once, however often it is a control or fills a run.
    with h5py.File(path) as file:
        stored = file["X/data"].nbytes + file["X/indices"].nbytes
    meter.figures["decoded_per_used"] = loader.stats()["bytes_decoded"] / stored


def cell_load(meter: Meter, path: str, workers: int) -> None:
    """Its setup and its first batch are left out of the time, in its favour."""
    from cell_load.data_modules import PerturbationDataModule

    with tempfile.TemporaryDirectory() as folder:
        config = Path(folder, "screen.toml")
        config.write_text(f'[datasets]\nscreen = "{path}"\n[training]\nscreen = "train"\n')
        data = PerturbationDataModule(
            str(config),
            batch_size=GROUPS,
            cell_sentence_len=SIZE,
            num_workers=workers,
            pert_col="drug",
            cell_type_key="line",
            batch_col="plate",
            control_pert="DMSO",
            output_space="all",
            should_yield_control_cells=False,
        )
        data.setup()
    batches = iter(data.train_dataloader())
    next(batches)
    with meter:
        for batch in batches:
            if meter.batch(len(batch["pert_cell_emb"])) > MOST_SECONDS:
                break
    assert batch["ctrl_cell_emb"].shape == (GROUPS * SIZE, workloads.GENES)
    del meter.figures["first_batch_s"]


def benchmarks(work: Path) -> list[Benchmark]:
    few, many = _screen(work, 4), _screen(work, 20)
    own, peer = "4 cell lines", "cell-load, 4 lines, 2 workers"
    return [
        Benchmark(
            f"A screen in runs of {RUN}: sets of {SIZE} cells with controls, dense, 256 MiB",
            [
                Entry(own, epoch, {"path": few}),
                Entry("20 lines, so that nearly all cells wait", epoch, {"path": many}, once=True),
                Entry(peer, cell_load, {"path": few, "workers": 2}, in_peers=True, once=True),
            ],
            [
                Goal("decoded per used", figure_of(own, "decoded_per_used"), at_most=1.5),
                Goal("batchmill / cell-load", ratio(own, peer), at_least=5),
            ],
            warm=[few, many],
        )
    ]
