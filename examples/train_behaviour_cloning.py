"""Learn a robot's next actions from its cameras and joints, on episodes as ALOHA records them.

python train_behaviour_cloning.py 'episodes/episode_*.hdf5' --horizon 16
"""

import argparse

import torch
from torch import nn

import batchmill as bm

CAMERAS, JOINTS, ACTION = "observations/images", "observations/qpos", "action"
SIZE = (24, 32)


class Policy(nn.Module):
    def __init__(self, cameras: int, joints: int, actions: tuple[int, int]) -> None:
        super().__init__()
        self.eyes = nn.Sequential(nn.Conv2d(3 * cameras, 8, 4, stride=4), nn.ReLU(), nn.Flatten())
        self.head = nn.Sequential(
            nn.Linear(8 * (SIZE[0] // 4) * (SIZE[1] // 4) + joints, 128),
            nn.ReLU(),
            nn.Linear(128, actions[0] * actions[1]),
            nn.Unflatten(1, actions),
        )

    def forward(self, images: list[torch.Tensor], joints: torch.Tensor) -> torch.Tensor:
        return self.head(torch.cat([self.eyes(torch.cat(images, 1)), joints], 1))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", help="files, folders or globs, with one episode a file")
    parser.add_argument("--horizon", type=int, default=16, help="the actions to predict at once")
    parser.add_argument("--epochs", type=int, default=10)
    options = parser.parse_args()
    torch.manual_seed(0)

    ds = bm.open(options.files, [CAMERAS, JOINTS, ACTION], episode_field="episode")
    cameras = list(ds.select(CAMERAS).schema)
    # Neighbouring steps are nearly the same, so only whole episodes make an honest test.
    parts = ds.split({"train": 0.8, "test": 0.2}, by="episode")

    transforms: list[bm.Transform] = []
    for field in (JOINTS, ACTION):
        figures = parts["train"].statistics(field)
        # A joint that never moves would be divided by zero.
        std = (figures["var"] ** 0.5).clip(1e-2)
        transforms.append(bm.Normalize(field, figures["mean"], std, channels="last"))
        transforms.append(bm.Cast(field, "float32"))
    for camera in cameras:
        transforms += [
            bm.DecodeImage(camera),
            bm.Resize(camera, SIZE),
            bm.ChannelsFirst(camera),
            bm.Normalize(camera, 0.5, 0.5, max_value=255),
        ]
    training, testing = (
        bm.Loader(
            part.windows({ACTION: range(options.horizon)}),
            batch_size=32,
            shuffle=True,
            transforms=transforms,
            to="torch",
        )
        for part in parts.values()
    )

    joints, actions = (ds.schema[field].shape[0] or 0 for field in (JOINTS, ACTION))
    policy = Policy(len(cameras), joints, (options.horizon, actions))
    optimizer = torch.optim.Adam(policy.parameters(), lr=2e-3)

    def errors(batch: bm.Batch) -> torch.Tensor:
        predicted = policy([batch[camera] for camera in cameras], batch[JOINTS])
        # The mask leaves out the steps behind an episode's end.
        return (predicted - batch[ACTION]).square()[batch[f"{ACTION}_mask"]]

    for epoch in range(options.epochs):
        for batch in training:
            optimizer.zero_grad()
            torch.autograd.backward(errors(batch).mean())
            optimizer.step()
        with torch.no_grad():
            error = torch.cat([errors(batch) for batch in testing]).mean()
        print(f"epoch {epoch + 1}: held-out squared error, in variances: {error:.3f}")


if __name__ == "__main__":
    main()
