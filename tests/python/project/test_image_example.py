"""examples/finetune_images.py learns."""

import numpy as np
import pytest
from PIL import Image


@pytest.mark.usefixtures("warnings_are_errors")
@pytest.mark.parametrize("pretrained", [False, True])
def test_it_tells_colours_apart(tmp_path, run_example, pretrained):
    rng = np.random.default_rng(0)
    for channel, name in enumerate(["red", "green", "blue"]):
        (tmp_path / "images" / name).mkdir(parents=True)
        for i in range(20):
            pixels = rng.integers(0, 128, (*rng.integers(20, 40, 2), 3), dtype=np.uint8)
            pixels[..., channel] += 100
            Image.fromarray(pixels).save(
                tmp_path / f"images/{name}/{i}.{'jpg' if i % 4 else 'png'}"
            )
    options = ["--size=16", "--batch-size=8", "--epochs=4", "--rate=0.01"]
    if pretrained:
        import transformers

        config = transformers.ResNetConfig(
            embedding_size=8, hidden_sizes=[16], depths=[1], layer_type="basic", num_labels=10
        )
        transformers.ResNetForImageClassification(config).save_pretrained(tmp_path / "model")
        options.append(f"--pretrained={tmp_path / 'model'}")
    printed = run_example("finetune_images.py", tmp_path / "images", *options)
    assert float(printed.split()[-1]) > 0.9
