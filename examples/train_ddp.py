"""Train with DistributedDataParallel. Stop it at any time, and start it on any number of ranks.

torchrun --standalone --nproc-per-node 2 examples/train_ddp.py /tmp/run
"""

import sample_data
import torch
import torch.distributed as dist

import batchmill as bm

SAVE_EVERY = 10


def main() -> None:
    arguments = sample_data.arguments(__doc__)
    if not dist.is_initialized():
        dist.init_process_group("gloo")
    # The loader asks torch.distributed for its rank, so it needs no sampler.
    loader = bm.Loader(sample_data.points(arguments.folder), 32, shuffle=True, to="torch")
    model = torch.nn.Linear(sample_data.FEATURES, sample_data.CLASSES)
    optimizer = torch.optim.SGD(model.parameters(), 0.1, momentum=0.9)

    parts = {"model": model, "optimizer": optimizer, "loader": loader}
    checkpoint = arguments.folder / "ddp.pt"
    if checkpoint.exists():
        for name, state in torch.load(checkpoint).items():
            parts[name].load_state_dict(state)

    parallel = torch.nn.parallel.DistributedDataParallel(model)
    for epoch in range(loader.state_dict()["epoch"], arguments.epochs):
        for step, batch in enumerate(loader, 1):
            optimizer.zero_grad()
            loss = torch.nn.functional.cross_entropy(parallel(batch["x"]), batch["y"])
            loss.backward()
            optimizer.step()
            # All ranks have the same loader state, so one of them saves it.
            if step % SAVE_EVERY == 0 and dist.get_rank() == 0:
                draft = checkpoint.with_suffix(".draft")
                torch.save({name: part.state_dict() for name, part in parts.items()}, draft)
                draft.replace(checkpoint)
                print(f"ddp: epoch {epoch}, loss {loss.item():.3f}")


if __name__ == "__main__":
    main()
    # Without it, a rank may abort at exit, while gloo's threads still hold the last gradients.
    dist.barrier()
    dist.destroy_process_group()
