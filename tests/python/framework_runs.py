"""The same training run under each framework, for test_each_framework.py.

A run takes a loader through EPOCHS epochs, and returns the rows of its batches. It saves a
checkpoint in `folder` after SAVED batches, or with `resumes` it starts from that. As a script,
this is one rank of a job.
"""

import json
import os
import sys
from pathlib import Path

os.environ["KERAS_BACKEND"] = "torch"

import accelerate
import keras
import lightning
import pytest
import torch
import torch.distributed as dist
import trainer_support
from frameworks import test_lightning
from launcher import process_group

import batchmill as bm
from batchmill.keras import LoaderDataset

EPOCHS = 3
SAVED = 4
ROWS = len(trainer_support.ROWS)


def make_loader(**options):
    """Its epochs differ in length."""
    batching = bm.TokenBudget(26, sort=False, labels=True)
    ds = trainer_support.texts()
    return bm.Loader(ds, batching=batching, shuffle=True, seed=7, threads=1, **options)


def processes():
    return dist.get_world_size() if dist.is_initialized() else 1


def own_loop(loader, model, backward, save):
    """Each backward pass waits for all ranks."""
    seen = []
    for _ in range(loader.state_dict()["epoch"], EPOCHS):
        for batch in loader:
            backward(model(batch["input_ids"].float().reshape(-1, 1)).sum())
            seen.append(batch.rows.tolist())
            if len(seen) == SAVED and save:
                save()
    return seen


def run_torch(loader, folder, resumes):
    model, path = torch.nn.Linear(1, 1), folder / "loader.pt"
    if dist.is_initialized():
        model = torch.nn.parallel.DistributedDataParallel(model)
    if resumes:
        loader.load_state_dict(torch.load(path))

    def save():
        if not dist.is_initialized() or dist.get_rank() == 0:
            torch.save(loader.state_dict(), path)

    return own_loop(loader, model, torch.Tensor.backward, None if resumes else save)


def run_lightning(loader, folder, resumes):
    def save(trainer, *others):
        if not resumes and len(model.seen) == SAVED:
            trainer.save_checkpoint(folder / "saved.ckpt")

    model = test_lightning.Scheduled(lambda: loader)
    test_lightning.fit(
        model,
        folder / "saved.ckpt" if resumes else None,
        max_epochs=EPOCHS,
        devices=processes(),
        strategy="ddp" if dist.is_initialized() else "auto",
        callbacks=[lightning.pytorch.callbacks.LambdaCallback(on_train_batch_end=save)],
        enable_checkpointing=False,
    )
    return model.seen


def run_fabric(loader, folder, resumes):
    fabric = lightning.Fabric(accelerator="cpu", devices=processes())
    fabric.launch()
    model, path = fabric.setup(torch.nn.Linear(1, 1)), folder / "saved.ckpt"
    state = {"model": model, "loader": loader}
    if resumes:
        fabric.load(path, state)
    save = None if resumes else lambda: fabric.save(path, state)
    return own_loop(loader, model, fabric.backward, save)


def run_accelerate(loader, folder, resumes):
    accelerator = accelerate.Accelerator(cpu=True)
    assert accelerator.num_processes == processes()
    model = accelerator.prepare(torch.nn.Linear(1, 1))
    accelerator.register_for_checkpointing(loader)
    if resumes:
        accelerator.load_state(folder)
    save = None if resumes else lambda: accelerator.save_state(folder)
    return own_loop(loader, model, accelerator.backward, save)


def run_trainer(loader, folder, resumes):
    args = trainer_support.arguments(
        folder,
        num_train_epochs=EPOCHS,
        gradient_accumulation_steps=SAVED,
        save_strategy="no" if resumes else "steps",
        save_steps=1,
    )
    assert args.world_size == processes()
    trainer = trainer_support.Recorder(trainer_support.language_model(), args, train_loader=loader)
    trainer.train(str(folder / "checkpoint-1") if resumes else None)
    assert (trainer.state.epoch, trainer.state.global_step) == (EPOCHS, trainer.state.max_steps)
    return trainer.seen


def run_keras(loader, folder, resumes):
    seen, path = [], folder / "loader.pt"

    class Model(keras.Model):
        def call(self, x):
            return self.dense(keras.ops.cast(x[..., None], "float32"))[..., 0]

        def train_step(self, data):
            seen.append(data[0][:, 0].tolist())
            return super().train_step(data)

    def after_batch(index, logs):
        state = loader.state_dict()
        if len(seen) == SAVED and not resumes and os.environ.get("RANK", "0") == "0":
            torch.save(state, path)
        # Keras's epochs all have one length, so they are not the loader's.
        served = sum(steps for _, steps in state["stints"])
        model.stop_training = (state["epoch"], served) == (EPOCHS - 1, len(loader))

    if resumes:
        loader.load_state_dict(torch.load(path))
    model = Model()
    model.dense = keras.layers.Dense(1)
    model.compile("sgd", "mae")
    watcher = keras.callbacks.LambdaCallback(on_train_batch_end=after_batch)
    data = LoaderDataset(loader, "input_ids", "attention_mask")
    model.fit(data, epochs=2 * EPOCHS, callbacks=[watcher], verbose=0)
    return seen


RUNS = {
    "torch": run_torch,
    "Lightning": run_lightning,
    "Fabric": run_fabric,
    "Accelerate": run_accelerate,
    "Trainer": run_trainer,
    "Keras": run_keras,
}


def run(name, folder, resumes):
    (folder / name).mkdir(parents=True, exist_ok=True)
    seen = RUNS[name](make_loader(to="torch"), folder / name, resumes)
    if dist.is_initialized():
        dist.barrier()
    return seen


def check_prepared_loaders():
    accelerator = accelerate.Accelerator(
        cpu=True, dataloader_config=accelerate.DataLoaderConfiguration(dispatch_batches=False)
    )
    wrapped = torch.utils.data.DataLoader(make_loader(to="torch"), collate_fn=lambda one: one[0])
    with pytest.warns(UserWarning, match="rows are lost; keep the loader out of accelerator"):
        next(iter(accelerator.prepare(wrapped)))


def check_unequal_steps(folder):
    model, args = trainer_support.language_model(), trainer_support.arguments(folder)
    with pytest.raises(ValueError, match='use shard="even"'):
        trainer_support.Trainer(model, args, train_loader=make_loader(shard="uneven")).train()


def main(folder, phase):
    with process_group(folder, phase):
        found = {name: [run(name, folder, resumes) for resumes in (False, True)] for name in RUNS}
        (folder / f"{dist.get_rank()}.json").write_text(json.dumps(found))
        trainer_support.check_evaluation(folder)
        check_prepared_loaders()
        check_unequal_steps(folder)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
