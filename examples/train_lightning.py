"""Train with PyTorch Lightning, which saves and restores the loader's position by itself.

python examples/train_lightning.py /tmp/run
"""

import lightning
import sample_data
import torch

import batchmill as bm


class Classifier(lightning.LightningModule):
    def __init__(self) -> None:
        super().__init__()
        self.linear = torch.nn.Linear(sample_data.FEATURES, sample_data.CLASSES)

    def training_step(self, batch: bm.Batch) -> torch.Tensor:
        return torch.nn.functional.cross_entropy(self.linear(batch["x"]), batch["y"])

    def validation_step(self, batch: bm.Batch) -> None:
        right = self.linear(batch["x"]).argmax(1) == batch["y"]
        self.log("accuracy", right.float().mean(), batch_size=len(right), sync_dist=True)

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.SGD(self.parameters(), 0.1)


def main() -> None:
    arguments = sample_data.arguments(__doc__)
    parts = sample_data.points(arguments.folder).split({"train": 0.9, "val": 0.1})
    train = bm.Loader(parts["train"], 32, shuffle=True, to="torch")
    val = bm.Loader(parts["val"], 100, to="torch")
    checkpoint = arguments.folder / "lightning" / "latest.ckpt"
    saver = lightning.pytorch.callbacks.ModelCheckpoint(
        checkpoint.parent, checkpoint.stem, every_n_train_steps=10, enable_version_counter=False
    )
    trainer = lightning.Trainer(max_epochs=arguments.epochs, callbacks=[saver], logger=False)
    trainer.fit(Classifier(), train, val, ckpt_path=checkpoint if checkpoint.exists() else None)
    print(f"lightning: accuracy {trainer.callback_metrics.get('accuracy', float('nan')):.3f}")


if __name__ == "__main__":
    main()
