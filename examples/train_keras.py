"""Train with Keras 3, on any of its backends.

KERAS_BACKEND=jax python examples/train_keras.py /tmp/run
"""

import keras
import sample_data

import batchmill as bm
from batchmill.keras import LoaderDataset


def main() -> None:
    arguments = sample_data.arguments(__doc__)
    parts = sample_data.points(arguments.folder).split({"train": 0.9, "val": 0.1})
    train = LoaderDataset(bm.Loader(parts["train"], 30, shuffle=True), x="x", y="y")
    val = LoaderDataset(bm.Loader(parts["val"], 100), x="x", y="y")
    model = keras.Sequential([keras.layers.Dense(sample_data.CLASSES, activation="softmax")])
    model.compile(keras.optimizers.SGD(0.1), "sparse_categorical_crossentropy", metrics=["acc"])
    history = model.fit(train, validation_data=val, epochs=arguments.epochs, verbose=2).history
    print(f"keras: accuracy {history['val_acc'][-1]:.3f}")


if __name__ == "__main__":
    main()
