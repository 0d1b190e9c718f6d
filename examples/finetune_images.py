"""Fine-tune an image classifier on a folder that has a subfolder for each class.

python finetune_images.py flowers/ --pretrained microsoft/resnet-18 --size 224

Without --pretrained it trains a small network from the start, and downloads nothing.
"""

import argparse

import torch
from torch import nn

import batchmill as bm

MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def small_network(classes: int) -> nn.Module:
    layers: list[nn.Module] = []
    for before, after in [(3, 16), (16, 32), (32, 64)]:
        layers += [nn.Conv2d(before, after, 3, 2, 1), nn.GroupNorm(4, after), nn.ReLU()]
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(64, classes))


def pretrained_network(name: str, classes: int) -> nn.Module:
    """Its last layer is new, as the classes are."""
    from transformers import AutoModelForImageClassification

    model: nn.Module = AutoModelForImageClassification.from_pretrained(
        name, num_labels=classes, ignore_mismatched_sizes=True
    )
    model.register_forward_hook(lambda _module, _images, output: output.logits)
    return model


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", help="a folder, or a zip or tar of one")
    parser.add_argument("--pretrained", help="a model on the Hugging Face hub, or its folder")
    parser.add_argument("--size", type=int, default=64, help="the side of the model's images")
    parser.add_argument("--batch-size", type=int, default=32)
    parser.add_argument("--epochs", type=int, default=5)
    parser.add_argument("--rate", type=float, default=1e-3, help="the learning rate")
    options = parser.parse_args()

    ds = bm.open(options.folder)
    parts = ds.split({"train": 0.8, "test": 0.2}, stratify="label")
    side = options.size

    def loader(part: str, *cropping: bm.Transform) -> bm.Loader:
        transforms = [
            bm.DecodeImage("image"),
            *cropping,
            bm.ChannelsFirst("image"),
            bm.Normalize("image", MEAN, STD, max_value=255),
        ]
        shuffle = part == "train"
        return bm.Loader(
            parts[part], options.batch_size, shuffle=shuffle, transforms=transforms, to="torch"
        )

    training = loader("train", bm.RandomResizedCrop("image", side), bm.RandomFlip("image"))
    testing = loader("test", bm.Resize("image", side * 8 // 7), bm.CenterCrop("image", side))

    torch.manual_seed(0)
    classes = len(ds.schema["label"].categories or ())
    name = options.pretrained
    model = pretrained_network(name, classes) if name else small_network(classes)
    optimizer = torch.optim.AdamW(model.parameters(), lr=options.rate)

    for epoch in range(options.epochs):
        model.train()
        for batch in training:
            optimizer.zero_grad()
            loss = nn.functional.cross_entropy(model(batch["image"]), batch["label"])
            torch.autograd.backward(loss)
            optimizer.step()
        model.eval()
        with torch.no_grad():
            right = sum((model(b["image"]).argmax(1) == b["label"]).sum().item() for b in testing)
        print(f"epoch {epoch + 1}: held-out accuracy {right / len(parts['test']):.3f}")


if __name__ == "__main__":
    main()
