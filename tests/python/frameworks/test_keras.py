"""The Keras 3 adapter, under the real `fit`."""

import os

import numpy as np
import pytest
from support import epoch_rows, flat

import batchmill as bm

pytest.importorskip("torch")
os.environ["KERAS_BACKEND"] = "torch"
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
        self.compile("sgd", "mae")

    def call(self, x):
        return self.dense(x["first"] if isinstance(x, dict) else x)

    def train_step(self, data):
        self.trained.append(data[0][:, 0].int().tolist())
        return super().train_step(data)

    def test_step(self, data):
        self.tested.append(data[0][:, 0].int().tolist())
        return super().test_step(data)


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


class Growing:
    """Row lists, of which each epoch has one more."""

    epoch = 0

    def set_epoch(self, epoch):
        self.epoch = epoch

    def __len__(self):
        return 2 + self.epoch

    def __iter__(self):
        return ([self.epoch, row] for row in range(len(self)))


def test_no_batch_is_skipped_when_epochs_differ_in_length():
    model = Recorder()
    model.fit(LoaderDataset(make(batching=Growing()), "x", "y"), epochs=3, verbose=0)
    assert model.trained == [[0, 0], [0, 1], [1, 0], [1, 1], [1, 2], [2, 0]]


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
