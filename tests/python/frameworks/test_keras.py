"""The Keras 3 adapter, under the real `fit`. test_keras_backends.py runs it on other backends."""

import os
import warnings
from unittest import mock

import numpy as np
import pytest
from support import Growing, epoch_rows, flat

import batchmill as bm

os.environ["KERAS_BACKEND"] = os.environ.get("BATCHMILL_TEST_KERAS_BACKEND", "torch")
pytest.importorskip(os.environ["KERAS_BACKEND"])
keras = pytest.importorskip("keras")

from batchmill.keras import LoaderDataset  # noqa: E402


def make(**options):
    numbers = np.arange(22, dtype=np.float32)[:, None]
    ds = bm.from_arrays({"x": numbers, "y": 2 * numbers, "w": np.ones(22, np.float32)})
    return bm.Loader(ds, **(options or {"batch_size": 4, "shuffle": True}))


def epochs(count, **options):
    loader = make(**options)
    return flat(epoch_rows(loader) for _ in range(count))


class Recorder(keras.Model):
    def __init__(self):
        super().__init__()
        self.dense = keras.layers.Dense(1)
        self.trained, self.tested = [], []
        self.compile("sgd", "mae", run_eagerly=True)

    def call(self, x):
        return self.dense(x["first"] if isinstance(x, dict) else x)

    def train_step(self, *arguments):
        self.trained.append(rows_of(arguments[-1]))
        return super().train_step(*arguments)

    def test_step(self, *arguments):
        self.tested.append(rows_of(arguments[-1]))
        return super().test_step(*arguments)


def rows_of(data):
    return np.asarray(data[0])[:, 0].astype(int).tolist()


def trained(loader, **options):
    model = Recorder()
    model.fit(LoaderDataset(loader, "x", "y"), verbose=0, **options)
    return model.trained


def test_fit_gets_every_batch_in_the_loaders_order():
    model = Recorder()
    data, held_out = (
        LoaderDataset(make(), "x", "y", "w"),
        LoaderDataset(make(batch_size=8), "x", "y"),
    )
    # As the TensorFlow backend does, to learn the shapes.
    assert data[0][0].shape == data[1][0].shape == (4, 1)
    model.fit(data, validation_data=held_out, epochs=2, shuffle=True, verbose=0)
    model.fit(data, verbose=0)
    assert model.trained == epochs(3)
    assert model.tested == epochs(2, batch_size=8)


def test_short_keras_epochs_go_on_within_the_loaders():
    model = Recorder()
    model.fit(LoaderDataset(make(), "x", "y"), epochs=4, steps_per_epoch=2, verbose=0)
    assert model.trained == epochs(2)[:8]


def test_an_epoch_that_keras_took_whole_for_its_shapes_is_served_again():
    options = {"batch_size": 22, "shuffle": True}
    assert trained(make(**options), epochs=2) == epochs(2, **options)


def test_passes_by_index_go_through_the_loaders_epochs():
    data = LoaderDataset(make(), "x", "y")
    assert [rows_of(data[5 - index % 6]) for index in range(12)] == epochs(2)
    model = Recorder()
    model.fit(data, verbose=0)
    assert model.trained + [rows_of(batch) for batch in data] == epochs(4)[12:]


def test_no_batch_is_skipped_when_epochs_differ_in_length():
    model = Recorder()
    model.fit(LoaderDataset(make(batching=Growing()), "x", "y"), epochs=3, verbose=0)
    assert model.trained == [[0, 0], [0, 1], [1, 0], [1, 1], [1, 2], [2, 0]]


def test_initial_epoch_starts_at_that_epoch_wherever_the_loader_was():
    model, loader = Recorder(), make()
    held_out = LoaderDataset(make(), "x", "y")
    data = LoaderDataset(loader, "x", "y")
    next(iter(loader))
    data[0]
    model.fit(data, validation_data=held_out, initial_epoch=2, epochs=4, verbose=0)
    model.fit(data, initial_epoch=1, epochs=2, verbose=0)
    assert model.trained == epochs(4)[12:] + epochs(2)[6:]
    assert model.tested == epochs(2)


@pytest.mark.filterwarnings("ignore:Your input ran out of data")
@pytest.mark.parametrize(("steps", "before", "after"), [(2, 8, 10), (4, 12, 16), (9, 24, 30)])
def test_initial_epoch_counts_steps_per_epoch(steps, before, after):
    found = trained(make(), initial_epoch=4, epochs=5, steps_per_epoch=steps)
    assert found == epochs(5)[before:after]


def test_initial_epoch_follows_epochs_that_differ_in_length():
    def make_tokens():
        numbers = np.arange(22, dtype=np.float32)[:, None]
        ids = [np.zeros(length, int) for length in np.random.default_rng(0).integers(1, 9, 22)]
        ds = bm.from_arrays({"x": numbers, "y": numbers, "input_ids": ids})
        return bm.Loader(ds, batching=bm.TokenBudget(24, sort=False), shuffle=True)

    loader = make_tokens()
    whole = [epoch_rows(loader) for _ in range(8)]
    steps = len(whole[0])
    assert len(flat(whole[:5])) != 5 * steps
    assert trained(make_tokens(), initial_epoch=5, epochs=6) == flat(whole)[5 * steps : 6 * steps]


def test_a_loaded_state_goes_before_initial_epoch():
    stopped, resumed = make(), make()
    stopped.set_epoch(2)
    next(iter(stopped))
    resumed.load_state_dict(stopped.state_dict())
    with warnings.catch_warnings():
        warnings.filterwarnings("error", ".*initial_epoch")
        assert trained(resumed, initial_epoch=2, epochs=3) == epochs(4)[13:19]
    resumed.load_state_dict(make().state_dict())
    with pytest.warns(UserWarning, match="initial_epoch=5.* its epoch 0"):
        assert trained(resumed, initial_epoch=5, epochs=6) == epochs(1)


def test_fits_of_an_epoch_each_go_on_from_a_loaded_state():
    stopped, loader, model = make(), make(), Recorder()
    next(iter(stopped))
    loader.load_state_dict(stopped.state_dict())
    data = LoaderDataset(loader, "x", "y")
    for epoch in range(3):
        model.fit(data, initial_epoch=epoch, epochs=epoch + 1, verbose=0)
    assert model.trained == epochs(4)[1:19]


def test_backup_and_restore_resumes_the_order(tmp_path):
    def stop(epoch, logs):
        if epoch == 2:
            raise InterruptedError

    def fit(*callbacks):
        model = Recorder()
        model(np.zeros((1, 1), np.float32))
        callbacks = [keras.callbacks.BackupAndRestore(tmp_path / "backup"), *callbacks]
        model.fit(LoaderDataset(make(), "x", "y"), epochs=3, callbacks=callbacks, verbose=0)
        return model.trained

    with pytest.raises(InterruptedError):
        fit(keras.callbacks.LambdaCallback(on_epoch_begin=stop))
    assert fit() == epochs(3)[12:]


def test_a_fit_that_cannot_be_read_is_warned_of():
    scope = {"__name__": "keras.of_another_day"}
    exec("def fit(data): data.on_epoch_begin()", scope)
    with pytest.warns(UserWarning, match="call loader.set_epoch"):
        scope["fit"](LoaderDataset(make(), "x"))


@pytest.mark.skipif(keras.backend.backend() == "tensorflow", reason="it has no keras.distribution")
@pytest.mark.parametrize("rank", [0, 1])
def test_auto_sharding_gives_each_process_its_ranks_batches_or_an_error(rank):
    """With a stand-in for the distribution. test_jax_processes.py has a real one."""
    from keras.src.trainers.data_adapters import get_data_adapter

    def served(**options):
        adapter = get_data_adapter(LoaderDataset(make(**options), "x"), shuffle=True)
        batches = [rows_of(data) for data in adapter.get_numpy_iterator()]
        assert adapter.num_batches == len(batches)
        return batches

    own = {"batch_size": 4, "shuffle": True, "rank": rank, "world_size": 2}
    sharding = mock.Mock(auto_shard_dataset=True, num_data_shards=2, data_shard_id=rank)
    keras.distribution.set_distribution(sharding)
    try:
        assert served(**own) == epochs(1, **own)
        for wrong in ({}, {**own, "rank": 1 - rank}, {**own, "shard": False}):
            with pytest.raises(ValueError, match=rf"shard {rank} of 2.*data_shard_id"):
                served(**wrong)
        sharding.auto_shard_dataset = False
        assert served(**own) == epochs(1, **own)
    finally:
        keras.distribution.set_distribution(None)


def test_predictions_come_in_row_order():
    model = Recorder()
    data = LoaderDataset(make(batch_size=4), {"first": "x"})
    found = model.predict(data, verbose=0)
    (weight,), bias = model.dense.get_weights()
    np.testing.assert_allclose(found, np.arange(22)[:, None] * weight + bias, rtol=1e-5)
    assert flat(x["first"][:, 0].tolist() for (x,) in data) == list(range(22))


def test_bad_arguments_are_named():
    with pytest.raises(KeyError, match="no field 'z'"):
        LoaderDataset(make(), "z")[0]
    with pytest.raises(TypeError, match="found Dataset"):
        LoaderDataset(make().dataset, "x")
    with pytest.raises(ValueError, match="needs y"):
        LoaderDataset(make(), "x", sample_weight="w")
