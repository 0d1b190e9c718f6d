"""batchmill.transformers.Trainer on one process. test_each_framework.py runs it on two."""

import gc
import math

import numpy as np
import pytest
from support import epoch_rows, flat

import batchmill as bm

torch = pytest.importorskip("torch")
accelerate = pytest.importorskip("accelerate")
transformers = pytest.importorskip("transformers")

from trainer_support import (  # noqa: E402
    ROWS,
    Recorder,
    Trainer,
    arguments,
    check_evaluation,
    language_model,
    run_apart,
    texts,
)

pytestmark = pytest.mark.usefixtures("warnings_are_errors")


@pytest.fixture(autouse=True, scope="module")
def quick_collections():
    """Each run starts with a full collection, which takes longer than the run."""
    gc.freeze()
    yield
    gc.unfreeze()


def tokens(seed=6, **options):
    batching = bm.TokenBudget(26, sort=False, labels=True)
    return bm.Loader(texts(20), batching=batching, shuffle=True, seed=seed, threads=1, **options)


def packed():
    return bm.Loader(texts(), batching=bm.Pack(40, labels=True), threads=1)


def epochs(count):
    loader = tokens()
    return [epoch_rows(loader) for _ in range(count)]


def trained(folder, loader=None, resume=None, callbacks=(), **options):
    model, args = language_model(attention_dropout=0.3), arguments(folder, **options)
    loader = tokens() if loader is None else loader
    trainer = Recorder(model, args, train_loader=loader, callbacks=list(callbacks))
    trainer.train(resume)
    return trainer


class Watcher(transformers.TrainerCallback):
    def __init__(self):
        self.ends = []

    def on_epoch_end(self, args, state, control, **others):
        self.ends.append((state.epoch, state.global_step))


@pytest.mark.parametrize("accumulation", [1, 3])
def test_each_epoch_is_whole_whatever_its_length(accumulation, tmp_path):
    expected, watcher = epochs(5), Watcher()
    assert min(map(len, expected)) < max(map(len, expected)) > len(expected[0])
    options = {"num_train_epochs": 5, "gradient_accumulation_steps": accumulation}
    trainer = trained(tmp_path, callbacks=[watcher], **options)
    assert trainer.seen == flat(expected)
    steps = np.cumsum([math.ceil(len(batches) / accumulation) for batches in expected])
    assert watcher.ends == list(enumerate(steps, 1))
    # The schedule spans just these steps.
    assert trainer.state.max_steps == steps[-1] and trainer.lr_scheduler.get_last_lr()[0] == 0
    trainer.train()
    assert trainer.seen == flat(expected)


def test_a_run_may_end_within_an_epoch(tmp_path):
    first, second = epochs(2)
    half = second[: math.ceil(len(second) / 2)]
    assert trained(tmp_path, num_train_epochs=1.5).seen == first + half
    assert trained(tmp_path, max_steps=len(first) + 2).seen == first + second[:2]


@pytest.mark.parametrize(
    "options",
    [
        {"num_train_epochs": 1.5, "gradient_accumulation_steps": 3, "save_strategy": "steps"},
        {"max_steps": 4, "gradient_accumulation_steps": 5, "save_strategy": "steps"},
        {"num_train_epochs": 3, "save_strategy": "epoch"},
    ],
)
def test_each_checkpoint_leads_to_the_same_weights(options, tmp_path):
    unbroken = trained(tmp_path, save_steps=1, learning_rate=0.01, **options)
    checkpoints = sorted(tmp_path.iterdir(), key=lambda path: int(path.name.split("-")[1]))
    options, left = {**options, "save_strategy": "no", "learning_rate": 0.01}, []
    for checkpoint in checkpoints:
        resumed = trained(tmp_path, resume=str(checkpoint), **options)
        left.append(len(resumed.seen))
        assert resumed.seen == unbroken.seen[len(unbroken.seen) - left[-1] :]
        assert resumed.state.global_step == unbroken.state.global_step
        assert resumed.state.epoch == unbroken.state.epoch
        torch.testing.assert_close(
            resumed.model.state_dict(), unbroken.model.state_dict(), rtol=0, atol=0
        )
    assert len(set(left)) == len(left) >= 3 and left[-1] == 0


def test_a_checkpoint_from_within_a_step_leaves_out_no_batch(tmp_path):
    class Preempted(transformers.TrainerCallback):
        def on_substep_end(self, args, state, control, **others):
            control.should_training_stop = control.should_save = state.global_step == 1

    options = {"num_train_epochs": 1, "gradient_accumulation_steps": 3}
    trained(tmp_path, callbacks=[Preempted()], **options)
    assert trained(tmp_path, resume=True, **options).seen == epochs(1)[0][3:]


def test_a_checkpoint_for_other_data_names_the_way_on(tmp_path):
    trained(tmp_path, max_steps=2, save_strategy="steps")
    with pytest.raises(ValueError, match=r"seed.*ignore_data_skip=True"):
        trained(tmp_path, tokens(seed=1), resume=True)
    anew = trained(tmp_path, tokens(seed=1), resume=True, max_steps=4, ignore_data_skip=True)
    assert anew.seen == epoch_rows(tokens(seed=1))[:2]
    (tmp_path / "checkpoint-2/loader_state.json").unlink()
    with pytest.raises(ValueError, match=r"no loader_state.json.*ignore_data_skip=True"):
        trained(tmp_path, resume=True)


def test_a_checkpoint_that_was_cut_short_is_passed_over(tmp_path):
    trained(tmp_path, max_steps=3, save_strategy="steps", save_steps=1)
    (tmp_path / "checkpoint-3/trainer_state.json").unlink()
    (tmp_path / "checkpoint-2/trainer_state.json").write_text("")
    assert trained(tmp_path, resume=True, max_steps=3).seen == epochs(1)[0][1:3]


def test_a_callback_may_end_an_epoch_early(tmp_path):
    class Impatient(transformers.TrainerCallback):
        def on_step_end(self, args, state, control, **others):
            control.should_epoch_stop = state.global_step % 2 == 0

    trainer = trained(tmp_path, callbacks=[Impatient()], num_train_epochs=3)
    assert trainer.seen == flat(batches[:2] for batches in epochs(3))


def test_row_lists_without_a_length_need_max_steps(tmp_path):
    class Uncounted:
        def __iter__(self):
            return iter([[0], [1], [2]])

    padded = [bm.Pad("input_ids", labels=True)]
    loader = bm.Loader(texts(), batching=Uncounted(), transforms=padded)
    with pytest.raises(ValueError, match="set max_steps"):
        trained(tmp_path, loader)
    trainer = trained(tmp_path, loader, max_steps=4, gradient_accumulation_steps=2)
    assert trainer.seen == [[0], [1], [2]] * 2


def test_packed_rows_do_not_see_each_other_although_the_cache_is_on(tmp_path):
    model = language_model()
    args = arguments(tmp_path, num_train_epochs=1, learning_rate=0, use_cache=True)
    trainer = Recorder(model, args, train_loader=packed())
    trainer.train()
    apart = [run_apart(model, rows)[0] for rows in trainer.seen]
    assert trainer.losses == pytest.approx(apart, rel=1e-5)
    leaking = [model(**batch.to("cpu")).loss.item() for batch in packed()]
    assert leaking != pytest.approx(apart, rel=1e-3)
    assert "use_cache" not in next(iter(packed()))


def test_a_model_that_cannot_keep_packed_rows_apart_gets_a_warning(tmp_path):
    config = transformers.BloomConfig(vocab_size=64, hidden_size=8, n_layer=1, n_head=2)
    model = transformers.BloomForCausalLM(config)
    with pytest.warns(UserWarning, match="BloomForCausalLM does not keep.*use bm.TokenBudget"):
        Trainer(model, arguments(tmp_path, max_steps=1), train_loader=packed()).train()


def test_evaluation_counts_each_row_once_and_predictions_are_in_order(tmp_path):
    check_evaluation(tmp_path)


@pytest.mark.parametrize("make", [tokens, packed])
def test_gpt2_has_the_loss_of_its_rows_run_apart(make, tmp_path):
    torch.manual_seed(0)
    sizes = {"n_embd": 8, "n_layer": 1, "n_head": 2, "bos_token_id": 0, "eos_token_id": 0}
    model = transformers.GPT2LMHeadModel(transformers.GPT2Config(vocab_size=64, **sizes)).eval()
    loader = make()
    found = Trainer(model, arguments(tmp_path)).evaluate(loader)["eval_loss"]
    assert found == pytest.approx(run_apart(model, range(len(loader.dataset)))[0], rel=1e-5)


def test_stored_labels_have_the_loss_of_their_rows_run_apart(tmp_path):
    ds, model = bm.from_arrays({"input_ids": ROWS, "labels": ROWS}), language_model()
    trainer, apart = Trainer(model, arguments(tmp_path)), run_apart(model, range(len(ROWS)))[0]
    for options in (
        {"batching": bm.Pack(40)},
        {"batching": bm.Pack(40, fixed=True)},
        {"batch_size": 8, "transforms": [bm.Cast("labels", "int64")]},
    ):
        found = trainer.evaluate(bm.Loader(ds, **options))["eval_loss"]
        assert found == pytest.approx(apart, rel=1e-5), options
    with pytest.warns(UserWarning, match="uint16.*padding counts in the loss; add bm.Cast"):
        trainer.evaluate(bm.Loader(ds, 8))


def test_a_loader_is_also_taken_in_the_place_of_a_dataset(tmp_path):
    model, args = language_model(), arguments(tmp_path, num_train_epochs=3)
    for trainer in (
        Recorder(model, args, None, tokens()),
        Recorder(model, args, train_dataset=tokens()),
    ):
        trainer.train()
        assert trainer.seen == flat(epochs(3))


def test_a_classifier_gets_its_labels_and_no_other_field(tmp_path):
    labels = np.arange(len(ROWS), dtype=np.int8) % 3
    ds = bm.from_arrays({"input_ids": ROWS, "label": labels, "name": list(map(str, labels))})
    torch.manual_seed(0)
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_attention_heads": 2, "num_labels": 3}
    config = transformers.BertConfig(
        vocab_size=64, num_hidden_layers=1, initializer_range=1.0, **sizes
    )
    model = transformers.BertForSequenceClassification(config)
    loader = bm.Loader(ds, batching=bm.TokenBudget(30), shuffle=True)
    named = {"all": loader, "few": bm.Loader(ds.take(slice(5)), batching=bm.TokenBudget(30))}
    args = arguments(tmp_path, num_train_epochs=2, eval_strategy="epoch")
    trainer = Trainer(model, args, train_loader=loader, eval_loader=named)
    trainer.train()
    with torch.no_grad():
        logits = torch.cat([model(torch.tensor([row.tolist()])).logits for row in ROWS])
    losses = torch.nn.functional.cross_entropy(
        logits, torch.tensor(labels).long(), reduction="none"
    )
    of_all, of_few, _ = trainer.state.log_history[-3:]
    assert of_all["eval_all_loss"] == pytest.approx(losses.mean().item(), rel=1e-4)
    assert of_few["eval_few_loss"] == pytest.approx(losses[:5].mean().item(), rel=1e-4)
    found = trainer.predict(loader)
    np.testing.assert_allclose(found.predictions, logits, atol=1e-3)
    assert found.label_ids.tolist() == labels.tolist()
    trainer.predict(bm.Loader(ds.take([0, 0]), 2))
    with pytest.warns(UserWarning, match="attends to their padding; add bm.Pad"):
        trainer.predict(bm.Loader(ds, 8))


def test_metrics_may_be_taken_batch_by_batch(tmp_path):
    rows, ends = [], []

    def measure(found, compute_result):
        assert found.predictions.shape == found.label_ids.shape
        rows.extend(found.label_ids[:, 0].tolist())
        ends.append(compute_result)
        return {"rows": len(rows)}

    trainer = Trainer(
        language_model(),
        arguments(tmp_path, batch_eval_metrics=True),
        compute_metrics=measure,
        preprocess_logits_for_metrics=lambda logits, labels: logits.argmax(-1),
    )
    assert trainer.evaluate(tokens(transforms=[lambda batch: dict(batch)]))["eval_rows"] == 20
    assert sorted(rows) == list(range(20)) and ends == [False] * (len(ends) - 1) + [True]


def test_other_datasets_are_left_to_transformers(tmp_path):
    rows = [{"input_ids": [row, 1, 2], "labels": [row, 1, 2]} for row in range(16)]
    args = arguments(tmp_path, num_train_epochs=1)
    trainer = Trainer(language_model(), args, train_dataset=rows, eval_dataset=rows)
    assert trainer.train().global_step == 2 and trainer.evaluate()["eval_loss"] > 0


def test_the_plain_trainer_names_ours(tmp_path):
    class Overriding(transformers.Trainer):
        def get_train_dataloader(self):
            return tokens(to="torch")

    args = arguments(tmp_path, max_steps=1, per_device_train_batch_size=1)
    as_dataset = {"train_dataset": tokens(to="torch"), "data_collator": lambda one: one[0]}
    for kind, options in [(Overriding, {}), (transformers.Trainer, as_dataset)]:
        with pytest.warns(UserWarning, match="use batchmill.transformers.Trainer"):
            kind(language_model(), args, **options).train()


def test_a_loader_that_a_callback_uses_gives_no_warning(tmp_path):
    class Reader(transformers.TrainerCallback):
        def on_step_end(self, *given, **others):
            assert len(tokens()) == len(list(tokens()))

    trained(tmp_path, callbacks=[Reader()], max_steps=1)


def test_a_state_that_accelerate_has_read_past_gets_a_warning():
    loader = tokens(to="torch")
    wrapped = torch.utils.data.DataLoader(loader, collate_fn=lambda one: one[0])
    batches = iter(accelerate.Accelerator(cpu=True).prepare(wrapped))
    next(batches)
    with pytest.warns(UserWarning, match="skips rows; keep the loader out of accelerator.prepare"):
        loader.state_dict()


def test_processes_that_transformers_has_not_joined_are_an_error(tmp_path, monkeypatch):
    trainer = Trainer(language_model(), arguments(tmp_path), train_loader=tokens())
    monkeypatch.setenv("RANK", "0")
    monkeypatch.setenv("WORLD_SIZE", "2")
    for run in (trainer.train, lambda: trainer.evaluate(tokens())):
        with pytest.raises(ValueError, match=r"among 2 processes.*use_cpu=True"):
            run()


def test_bad_arguments_are_named(tmp_path, monkeypatch):
    model, args = language_model(), arguments(tmp_path)
    with pytest.raises(TypeError, match="Loader for eval_loader, found Dataset"):
        Trainer(model, args, eval_loader={"a": texts()})
    with pytest.raises(ValueError, match="either train_loader or train_dataset"):
        Trainer(model, args, train_loader=tokens(), train_dataset=[])
    with pytest.raises(UserWarning, match="data_collator is not applied"):
        Trainer(model, args, train_loader=tokens(), data_collator=list)
    with pytest.raises(UserWarning, match="not each is evaluated once"):
        Trainer(model, args).evaluate(tokens(weights=np.ones(20)))
    with pytest.raises(ValueError, match=r"takes none of the fields \['x'\]"):
        trained(tmp_path, bm.Loader(bm.from_arrays({"x": np.ones(4)}), 2))
    with pytest.raises(ValueError, match="no batches"):
        trained(tmp_path, bm.Loader(bm.from_arrays({"x": np.ones(4)}), 8, drop_last=True))
    monkeypatch.delattr(transformers.Trainer, "get_resumed_dataloader")
    with pytest.raises(ImportError, match="has no get_resumed_dataloader"):
        Trainer(model, args)
