"""A loader handed to PyTorch Lightning as it is."""

import pytest
from ranks import Job, documents
from support import epoch_rows, flat

import batchmill as bm

torch = pytest.importorskip("torch")
lightning = pytest.importorskip("lightning")

pytestmark = pytest.mark.filterwarnings("ignore:::lightning")


def tokens():
    batching = bm.TokenBudget(24, sort=False)
    return bm.Loader(documents(40), batching=batching, shuffle=True, to="torch", threads=1)


def epochs(count, make=tokens):
    loader = make()
    return [epoch_rows(loader) for _ in range(count)]


class Recorder(lightning.LightningModule):
    def __init__(self, make=tokens):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.ones(1))
        self.train_dataloader = make
        self.seen, self.validated_after = [], []

    def val_dataloader(self):
        return bm.Loader(documents(3), 3, to="torch")

    def training_step(self, batch, index):
        self.seen.append(batch.rows.tolist())
        return self.weight * batch["input_ids"].sum()

    def validation_step(self, batch, index):
        self.validated_after.append(len(self.seen))

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), 0.1)


def fit(model, resume=None, **options):
    quiet = {"logger": False, "enable_progress_bar": False, "enable_model_summary": False}
    trainer = lightning.Trainer(
        accelerator="cpu",
        enable_checkpointing="callbacks" in options,
        num_sanity_val_steps=0,
        **quiet,
        **options,
    )
    trainer.fit(model, ckpt_path=resume)
    return trainer


@pytest.mark.parametrize("reload", [0, 1])
def test_no_batch_is_lost_when_epochs_differ_in_length(reload):
    expected = epochs(6)
    lengths = [len(batches) for batches in expected]
    assert len(set(lengths)) > 1 and max(lengths) > lengths[0]
    model = Recorder()
    fit(model, max_epochs=6, reload_dataloaders_every_n_epochs=reload)
    assert model.seen == flat(expected)
    assert model.validated_after == [sum(lengths[: count + 1]) for count in range(6)]


def test_a_limit_on_batches_still_holds():
    model = Recorder()
    fit(model, max_epochs=3, limit_train_batches=4)
    assert model.seen == flat(batches[:4] for batches in epochs(3))


def test_each_checkpoint_resumes_with_the_batches_that_were_left(tmp_path):
    expected = epochs(3)
    saver = lightning.pytorch.callbacks.ModelCheckpoint
    callbacks = [
        saver(tmp_path, "{step}", every_n_train_steps=1, save_top_k=-1),
        saver(tmp_path, "{epoch}", save_top_k=-1),
    ]
    fit(Recorder(), max_epochs=2, callbacks=callbacks)
    edge = len(expected[0])
    names = {f"step={step}": step for step in (1, edge - 1, edge, edge + 1, edge + 5)}
    for name, step in {**names, "epoch=0": edge}.items():
        model = Recorder()
        fit(model, tmp_path / f"{name}.ckpt", max_epochs=3)
        assert model.seen == flat(expected)[step:], name


def test_a_run_stopped_by_max_steps_finishes_its_epoch(tmp_path):
    (expected,) = epochs(1)
    fit(Recorder(), max_steps=5).save_checkpoint(tmp_path / "stopped.ckpt")
    model = Recorder()
    fit(model, tmp_path / "stopped.ckpt", max_steps=len(expected) + 3)
    assert model.seen[:-3] == expected[5:]
    assert len(model.seen) == len(expected) - 5 + 3


def test_epochs_after_a_resume_on_fewer_ranks_are_whole(tmp_path):
    def on(world_size):
        return lambda: bm.Loader(documents(40), 4, shuffle=True, rank=0, world_size=world_size)

    saver = lightning.pytorch.callbacks.ModelCheckpoint(tmp_path, "at", every_n_train_steps=2)
    fit(Recorder(on(3)), max_steps=2, callbacks=[saver])
    model = Recorder(on(1))
    fit(model, tmp_path / "at.ckpt", max_epochs=2)
    done = Job(documents(40), 3, batch_size=4, shuffle=True).rows(2)
    assert sorted(done + flat(model.seen[:4])) == list(range(40))
    assert model.seen[4:] == epochs(2, on(1))[1]
