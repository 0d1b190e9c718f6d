"""What each rank of test_torchrun.py runs. The arguments are a folder and a phase."""

import json
import os
import runpy
import signal
import sys
from itertools import islice
from pathlib import Path

import torch
import torch.distributed as dist
from launcher import process_group
from ranks import documents

import batchmill as bm

ROWS = 203
SAVED_AFTER = 4
EXAMPLES = Path(__file__).parents[2] / "examples"


def train(model, batches):
    """Each backward pass waits for all ranks, so unequal steps would time out."""
    rows = []
    for batch in batches:
        model(batch["input_ids"].float().reshape(-1, 1)).sum().backward()
        assert batch["input_ids"].unique().tolist()[-1] == batch.rows.max()
        rows += batch.rows.tolist()
    return rows


def run_epoch(folder, phase, loaders):
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(1, 1))
    checkpoint = folder / "checkpoint.pt"
    for name, state in torch.load(checkpoint).items() if phase == "resume" else ():
        loaders[name].load_state_dict(state)
    epochs = {name: iter(loader) for name, loader in loaders.items()}
    steps = SAVED_AFTER if phase == "crash" else None
    rows = {name: train(model, islice(batches, steps)) for name, batches in epochs.items()}
    (folder / f"{phase}-{dist.get_rank()}.json").write_text(json.dumps(rows))
    if phase == "crash":
        if dist.get_rank() == 0:
            torch.save({name: loader.state_dict() for name, loader in loaders.items()}, checkpoint)
        # The work after the checkpoint is lost with the job.
        for batches in epochs.values():
            train(model, islice(batches, 2))
        if dist.get_rank() == 1:
            os.kill(os.getpid(), signal.SIGKILL)
        train(model, epochs["fixed"])


def make_loaders():
    options = {"shuffle": bm.BlockShuffle(5, 30), "to": "torch", "threads": 1}
    return {
        "fixed": bm.Loader(documents(ROWS), 8, **options),
        "budget": bm.Loader(documents(ROWS), batching=bm.TokenBudget(40), **options),
        "pack": bm.Loader(documents(ROWS), batching=bm.Pack(40), **options),
    }


def run_examples(folder):
    sys.path.insert(0, str(EXAMPLES))
    for name, epochs in [("ddp", 1), ("ddp", 2), ("accelerate", 1), ("accelerate", 2)]:
        sys.argv = [name, str(folder), f"--epochs={epochs}"]
        runpy.run_path(str(EXAMPLES / f"train_{name}.py"))["main"]()
        dist.barrier()


def main(folder, phase):
    with process_group(folder, phase):
        if phase == "examples":
            run_examples(folder)
        else:
            run_epoch(folder, phase, make_loaders())


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
