"""A loader handed to PyTorch Lightning as it is."""

import pytest
from ranks import Job, documents
from support import Growing, epoch_rows, flat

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
        if isinstance(batch, bm.Batch):
            self.seen.append(batch.rows.tolist())
        else:
            self.seen.append([part.rows.tolist() for part in batch.values()])
        return self.weight.sum()

    def validation_step(self, batch, index):
        self.validated_after.append(len(self.seen))

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), 0.1)


def fit(model, resume=None, **options):
    quiet = {"logger": False, "enable_progress_bar": False, "enable_model_summary": False}
    options.setdefault("enable_checkpointing", "callbacks" in options)
    trainer = lightning.Trainer(accelerator="cpu", num_sanity_val_steps=0, **quiet, **options)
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


class Scheduled(Recorder):
    def configure_optimizers(self):
        assert self.trainer.estimated_stepping_batches > 0
        return super().configure_optimizers()


def growing():
    return bm.Loader(documents(8), batching=Growing(), transforms=[bm.Pad("input_ids")], to="torch")


def fixed(rows=12):
    padded = [bm.Pad("input_ids")]
    return bm.Loader(documents(rows), 3, shuffle=True, transforms=padded, to="torch", threads=1)


def cycled():
    return {"short": fixed(6), "long": fixed(15)}


def saved_everywhere(folder, model, **options):
    """Runs to the end, and gives each checkpoint with the number of batches before it."""
    saved = {}

    def save(trainer, *arguments):
        path = folder / f"{len(saved)}.ckpt"
        trainer.save_checkpoint(path)
        saved[path] = len(model.seen)

    hooks = ("on_train_batch_end", "on_validation_end", "on_train_epoch_end")
    saver = lightning.pytorch.callbacks.LambdaCallback(**dict.fromkeys(hooks, save))
    fit(model, callbacks=[saver], enable_checkpointing=False, **options)
    return saved


@pytest.mark.parametrize(
    ("kind", "make", "options"),
    [
        (Recorder, growing, {"max_epochs": 3}),
        (Scheduled, growing, {"max_epochs": 3}),
        (Scheduled, growing, {"max_steps": 9}),
        (Recorder, cycled, {"max_epochs": 2}),
        (Scheduled, cycled, {"max_steps": 7}),
        (Scheduled, fixed, {"max_epochs": 2, "overfit_batches": 2}),
    ],
)
def test_each_checkpoint_resumes_with_the_batches_that_were_left(kind, make, options, tmp_path):
    unbroken = kind(make)
    for path, step in saved_everywhere(tmp_path, unbroken, **options).items():
        model = kind(make)
        fit(model, path, **options)
        assert model.seen == unbroken.seen[step:], (path.name, step)


def test_a_scheduler_that_counts_the_steps_does_not_spoil_a_resume(tmp_path):
    saver = lightning.pytorch.callbacks.ModelCheckpoint(
        tmp_path, "{step}", every_n_train_steps=13, save_top_k=-1
    )
    fit(Scheduled(), max_epochs=1, callbacks=[saver])
    model = Scheduled()
    fit(model, tmp_path / "step=13.ckpt", max_epochs=2)
    assert model.seen == flat(epochs(2))[13:]


def test_a_sampler_may_grow_by_epoch():
    model = Recorder(growing)
    fit(model, max_epochs=3)
    assert model.seen == [[epoch, row] for epoch in range(3) for row in range(2 + epoch)]
    assert model.validated_after == [2, 5, 9]


def test_each_pass_of_a_cycled_loader_is_a_new_epoch():
    model = Recorder(cycled)
    fit(model, max_epochs=2)
    short, long = map(list, zip(*model.seen, strict=True))
    assert long == flat(epochs(2, lambda: fixed(15)))
    passes = epochs(6, lambda: fixed(6))
    assert short == flat(passes[:3])[:5] + flat(passes[3:])[:5]


@pytest.mark.parametrize(("amount", "count"), [(3, 3), (0.5, 2)])
def test_overfitting_repeats_the_same_batches(amount, count):
    model = Recorder(fixed)
    model.val_dataloader = fixed
    fit(model, max_epochs=3, overfit_batches=amount)
    assert model.seen == epochs(1, fixed)[0][:count] * 3


def mixed():
    ds = bm.zip([documents(40), bm.from_arrays({"part": [0, 0, 0, 1] * 10})])
    mixture, batching = bm.Shares("part", {0: 1, 1: 1}), bm.TokenBudget(24, sort=False)
    return bm.Loader(ds, batching=batching, balance=mixture, to="torch", threads=1, seed=1)


@pytest.mark.parametrize("reload", [0, 1])
@pytest.mark.parametrize("make", [tokens, mixed, growing])
def test_each_validation_is_a_whole_epoch_whatever_its_length(make, reload):
    expected = epochs(6, make)
    assert max(map(len, expected)) > len(expected[0])
    model, loader, seen = Recorder(fixed), make(), []
    model.val_dataloader = lambda: loader
    model.validation_step = lambda batch, *index: seen.append(batch.rows.tolist())
    trainer = fit(model, max_epochs=5, reload_dataloaders_every_n_epochs=reload)
    trainer.validate(model, verbose=False)
    assert seen == flat(expected)


def wrapped(make):
    return lambda: torch.utils.data.DataLoader(make(), batch_size=None)


def test_a_loader_inside_a_dataloader_warns_where_that_does_harm(tmp_path, recwarn):
    model = Scheduled(wrapped(fixed))
    path, *_ = saved_everywhere(tmp_path, model, max_epochs=2)
    assert model.seen == flat(epochs(2, fixed))
    (folder := tmp_path / "validated").mkdir()
    model = Recorder(growing)
    model.val_dataloader = wrapped(fixed)
    for saved in saved_everywhere(folder, model, max_epochs=1):
        fit(model, saved, max_epochs=2)
    assert not [warning for warning in recwarn if "the loader itself" in str(warning.message)]
    with pytest.warns(UserWarning, match="does not restore its position.*the loader itself"):
        fit(Scheduled(wrapped(fixed)), path, max_epochs=1)
    with pytest.warns(UserWarning, match="batches are lost.*the loader itself"):
        fit(Recorder(wrapped(growing)), max_epochs=2)
    with pytest.warns(UserWarning, match="order is repeated.*the loader itself"):
        fit(Recorder(wrapped(fixed)), max_epochs=2, reload_dataloaders_every_n_epochs=1)
    model = Recorder(fixed)
    model.val_dataloader = wrapped(growing)
    with pytest.warns(UserWarning, match="batches are lost.*the loader itself"):
        fit(model, max_epochs=2)


def test_row_lists_without_a_length_run_whole_and_warn_on_a_resume(tmp_path):
    class Uncounted:
        def __iter__(self):
            return iter([[0], [1], [2]])

    def make():
        padded = [bm.Pad("input_ids")]
        return bm.Loader(documents(3), batching=Uncounted(), transforms=padded, to="torch")

    model = Recorder(make)
    path, *_ = saved_everywhere(tmp_path, model, max_epochs=2)
    assert model.seen == [[0], [1], [2]] * 2
    with pytest.warns(UserWarning, match="reads ahead.*__len__"):
        fit(Recorder(make), path, max_epochs=1)


def test_a_lightning_that_no_longer_fits_gets_a_warning(monkeypatch):
    class Renamed(Recorder):
        def on_train_start(self):
            del self.trainer.fit_loop._combined_loader_states_to_load

    model = Renamed(fixed)
    with pytest.warns(UserWarning, match="this version of Lightning.*states_to_load"):
        fit(model, max_epochs=2)
    assert model.seen == flat(epochs(2, fixed))
    monkeypatch.setattr("batchmill._frameworks.lightning._calling_trainer", lambda: None)
    with pytest.warns(UserWarning, match="this version of Lightning.*no Trainer"):
        fit(Recorder(fixed), max_epochs=1)


def test_the_sampler_inside_a_batch_sampler_is_told_the_epoch():
    def lists(epoch=0):
        sampler = torch.utils.data.DistributedSampler(range(12), 2, 0)
        sampler.set_epoch(epoch)
        return torch.utils.data.BatchSampler(sampler, 2, False)

    batching = lists()
    loader = bm.Loader(documents(12), batching=batching)
    loader.set_epoch(1)
    assert batching.sampler.epoch == 1
    assert [epoch_rows(loader), epoch_rows(loader)] == [list(lists(1)), list(lists(2))]
    # A program that numbers the epochs by itself keeps doing so.
    batching.sampler.set_epoch(7)
    assert (len(loader), epoch_rows(loader)) == (3, list(lists(7)))


def test_a_run_stopped_by_max_steps_finishes_its_epoch(tmp_path):
    expected, following = epochs(2)
    fit(Recorder(), max_steps=5).save_checkpoint(tmp_path / "stopped.ckpt")
    model = Recorder()
    fit(model, tmp_path / "stopped.ckpt", max_steps=len(expected) + 3)
    assert model.seen == expected[5:] + following[:3]


def test_a_run_that_is_resumed_again_and_again_keeps_to_its_epochs(tmp_path):
    expected, path, done = flat(epochs(4, growing)), None, 0
    # The checkpoints at the ends of an epoch, of a batch, of a last batch and of a validation.
    for choice in (3, 0, 1, 4):
        (folder := tmp_path / str(done)).mkdir()
        model = Recorder(growing)
        saved = saved_everywhere(folder, model, resume=path, max_steps=len(expected))
        assert model.seen == expected[done:], choice
        path = [path for path, step in saved.items() if step][choice]
        done += saved[path]
    model = Recorder(growing)
    fit(model, path, max_steps=len(expected))
    assert model.seen == expected[done:]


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
