"""Train with JAX. A batch is a pytree, so it goes into a jitted function whole.

python examples/train_jax.py /tmp/run
"""

import jax
import jax.numpy as jnp
import sample_data

import batchmill as bm


def loss(weights: jax.Array, batch: bm.Batch) -> jax.Array:
    scores = jax.nn.log_softmax(batch["x"] @ weights)
    return -jnp.take_along_axis(scores, batch["y"][:, None], axis=1).mean()


@jax.jit
def step(weights: jax.Array, batch: bm.Batch) -> jax.Array:
    return weights - 0.1 * jax.grad(loss)(weights, batch)


def main() -> None:
    arguments = sample_data.arguments(__doc__)
    ds = sample_data.points(arguments.folder)
    # With `drop_last` all batches have one shape, and `step` is compiled once.
    loader = bm.Loader(ds, 32, shuffle=True, drop_last=True, to="jax")
    weights = jnp.zeros((sample_data.FEATURES, sample_data.CLASSES))
    for _ in range(arguments.epochs):
        for batch in loader:
            weights = step(weights, batch)
    rows = ds[:]
    print(f"jax: accuracy {((rows['x'] @ weights).argmax(1) == rows['y']).mean():.3f}")


if __name__ == "__main__":
    main()
