"""The frameworks of docs/distributed.md: each row once, equal steps and an exact resume."""

import json
import os
import re

import pytest
from launcher import torchrun
from support import ROOT, epoch_rows, flat

os.environ["KERAS_BACKEND"] = "torch"
for needed in ("torch", "lightning", "accelerate", "transformers", "keras"):
    pytest.importorskip(needed)

import framework_runs  # noqa: E402
from framework_runs import EPOCHS, ROWS, RUNS, SAVED, make_loader  # noqa: E402

pytestmark = pytest.mark.filterwarnings("ignore:::lightning")


def check_epochs(name, ranks, done=()):
    """`ranks` has each rank's batches, and `done` the rows that were trained on before them."""
    assert len({len(batches) for batches in ranks}) == 1, name
    epochs, rows = [], list(done)
    for step in zip(*ranks, strict=True):
        rows += flat(step)
        if len(rows) >= ROWS:
            epochs.append(sorted(rows))
            rows = []
    assert (epochs, rows) == ([list(range(ROWS))] * EPOCHS, []), name


def plain_epochs(rank, world_size):
    loader = make_loader(rank=rank, world_size=world_size)
    return [epoch_rows(loader) for _ in range(EPOCHS)]


def check(name, on_one, on_two, moved_to_one):
    """`on_one` and `on_two` have an unbroken and a resumed run for each rank."""
    for ranks in (on_one, on_two):
        check_epochs(name, [unbroken for unbroken, _ in ranks])
        for rank, (unbroken, resumed) in enumerate(ranks):
            assert unbroken == flat(plain_epochs(rank, len(ranks))), name
            assert resumed == unbroken[SAVED:], name
    done = flat(flat(unbroken[:SAVED] for unbroken, _ in on_two))
    check_epochs(name, [moved_to_one], done)


@pytest.mark.parametrize("world_size", [1, 2])
def test_a_later_epoch_is_longer_than_the_first(world_size):
    first, *later = map(len, plain_epochs(0, world_size))
    assert max(later) > first > SAVED


def test_each_framework_on_one_process_and_two(tmp_path):
    # One job serves all, since starting it takes longer than any of the runs.
    one, two = tmp_path / "one", tmp_path / "two"
    two.mkdir()
    job = torchrun(2, framework_runs.__file__, two, "table")
    assert job.returncode == 0, job.stderr
    ranks = [json.loads((two / f"{rank}.json").read_text()) for rank in range(2)]
    for name in RUNS:
        alone = [framework_runs.run(name, one, resumes) for resumes in (False, True)]
        check(name, [alone], [rank[name] for rank in ranks], framework_runs.run(name, two, True))


def test_ray_on_one_process_and_two():
    ray_support = pytest.importorskip("ray_support")
    ray = ray_support.ray

    @ray.remote
    def train(loader, state):
        if state:
            loader.load_state_dict(state)
        seen = []
        for _ in range(loader.state_dict()["epoch"], EPOCHS):
            for batch in loader:
                seen.append(batch.rows.tolist())
                state = loader.state_dict() if len(seen) == SAVED else state
        return seen, state

    def run(world_size, state=None):
        loaders = [make_loader(rank=rank, world_size=world_size) for rank in range(world_size)]
        seen, states = zip(*ray.get([train.remote(one, state) for one in loaders]), strict=True)
        return seen, states[0]

    with ray_support.local_cluster(2):
        runs = []
        for world_size in (1, 2):
            unbroken, state = run(world_size)
            runs.append(list(zip(unbroken, run(world_size, state)[0], strict=True)))
        check("Ray", *runs, run(1, state)[0][0])


def test_the_manual_lists_the_frameworks_that_are_tested():
    section = (ROOT / "docs/distributed.md").read_text().partition("\n## Frameworks\n")[2]
    table = re.search(r"(^\|.*\n)+", section, re.M)[0]
    assert re.findall(r"^\| \[?(\w+)", table, re.M)[1:] == [*RUNS, "Ray"]
