"""Train with Hugging Face Accelerate, on one process or many.

accelerate launch examples/train_accelerate.py /tmp/run
"""

import sample_data
import torch
from accelerate import Accelerator

import batchmill as bm


def main() -> None:
    arguments = sample_data.arguments(__doc__)
    accelerator = Accelerator()
    ds = sample_data.points(arguments.folder)
    loader = bm.Loader(ds, 32, shuffle=True, to="torch", device=accelerator.device)
    model = torch.nn.Linear(sample_data.FEATURES, sample_data.CLASSES)
    # The loader stays out of `prepare`: it gives each process its share already.
    model, optimizer = accelerator.prepare(model, torch.optim.SGD(model.parameters(), 0.1))
    accelerator.register_for_checkpointing(loader)
    checkpoint = arguments.folder / "accelerate"
    if checkpoint.exists():
        accelerator.load_state(checkpoint)

    for epoch in range(loader.state_dict()["epoch"], arguments.epochs):
        rows = torch.zeros((), device=accelerator.device)
        for batch in loader:
            optimizer.zero_grad()
            loss = torch.nn.functional.cross_entropy(model(batch["x"]), batch["y"])
            accelerator.backward(loss)
            optimizer.step()
            rows += len(batch.rows)
        accelerator.save_state(checkpoint)
        total = accelerator.reduce(rows, "sum")
        accelerator.print(f"accelerate: epoch {epoch}, {total:.0f} rows, loss {loss.item():.3f}")


if __name__ == "__main__":
    main()
