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


def main(folder, phase):
    # Meeting through a file opens no port but gloo's own.
    place = {"rank": int(os.environ["RANK"]), "world_size": int(os.environ["WORLD_SIZE"])}
    dist.init_process_group("gloo", (folder / f"{phase}.group").as_uri(), **place)
    if phase == "examples":
        sys.path.insert(0, str(EXAMPLES))
        for name, epochs in [("ddp", 1), ("ddp", 2), ("accelerate", 1), ("accelerate", 2)]:
            sys.argv = [name, str(folder), f"--epochs={epochs}"]
            runpy.run_path(str(EXAMPLES / f"train_{name}.py"))["main"]()
            dist.barrier()
    elif phase == "lightning":
        from frameworks.test_lightning import Recorder, fit

        model = Recorder()
        fit(model, max_epochs=5, devices=2, strategy="ddp")
        (folder / f"{dist.get_rank()}.json").write_text(json.dumps(model.seen))
    else:
        run_epoch(folder, phase, make_loaders())
    # Gloo's threads need the GIL to drop the last gradients, and abort if Python is exiting.
    dist.barrier()
    dist.destroy_process_group()


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
