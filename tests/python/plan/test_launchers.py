"""What a loader makes of the variables that launchers set."""

import os
import re
import warnings
from unittest import mock

import pytest
from support import epoch_rows, flat, numbered

import batchmill as bm

pytestmark = pytest.mark.filterwarnings("error")

BATCH_SCRIPT = {"SLURM_NTASKS": 4, "SLURM_PROCID": 0, "SLURM_LOCALID": 0}
SRUN = {**BATCH_SCRIPT, "SLURM_STEP_NUM_TASKS": 4, "SLURM_PROCID": 1, "SLURM_LOCALID": 1}
LIGHTNING = {"WORLD_SIZE": 2, "LOCAL_RANK": 1, "NODE_RANK": 0}


def mpi(prefix, rank=1, size=4):
    return {f"{prefix}_RANK": rank, f"{prefix}_SIZE": size}


@pytest.fixture
def launch(monkeypatch):
    def set_all(variables):
        for name, value in variables.items():
            monkeypatch.setenv(name, str(value))

    return set_all


def rows(**options):
    return flat(epoch_rows(bm.Loader(numbered(8), 1, **options)))


@pytest.mark.parametrize(
    "variables",
    [
        SRUN,
        {"SLURM_NTASKS": 4, "SLURM_PROCID": 1},
        mpi("OMPI_COMM_WORLD"),
        {**mpi("OMPI_COMM_WORLD"), "SLURM_STEP_NUM_TASKS": 2, "SLURM_PROCID": 0},
        mpi("PMI"),
        mpi("MV2_COMM_WORLD"),
        mpi("JSM_NAMESPACE"),
        mpi("HOROVOD"),
        {"FLUX_TASK_RANK": 1, "FLUX_JOB_SIZE": 4},
    ],
)
def test_tasks_that_would_all_read_everything_are_told_the_arguments_once(launch, variables):
    launch(variables)
    loader = bm.Loader(numbered(8), 1)
    assert len(loader) == 8
    with pytest.warns(UserWarning, match="4 tasks.*shard=False") as caught:
        assert flat(epoch_rows(loader) + epoch_rows(loader)) == 2 * list(range(8))
    (warning,) = caught
    names = re.findall(r'(\w+)=int\(os.environ\["(\w+)"\]\)', str(warning.message))
    assert rows(**{argument: int(os.environ[name]) for argument, name in names}) == [1, 5]


@pytest.mark.parametrize(
    "variables",
    [
        {**SRUN, "SLURM_PROCID": 0},
        {"PALS_RANKID": 0, "PALS_LOCAL_SIZE": 4},
        {"RANK": 3},
        {"PMIX_RANK": 1},
        {"LOCAL_RANK": 1},
    ],
)
def test_the_first_task_and_tasks_of_an_unknown_number_are_warned_too(launch, variables):
    launch(variables)
    with pytest.warns(UserWarning, match="each task reads all rows"):
        rows()


@pytest.mark.parametrize(
    ("variables", "options"),
    [
        (BATCH_SCRIPT, {}),
        ({**BATCH_SCRIPT, "SLURM_STEP_NUM_TASKS": 1}, {}),
        ({**SRUN, "SLURM_PROCID": 0, "SLURM_PTY_PORT": 4000}, {}),
        ({**SRUN, "RANK": 0, "WORLD_SIZE": 1}, {}),
        (mpi("OMPI_COMM_WORLD", 0, 1), {}),
        (mpi("PMI", "", "many"), {}),
        (SRUN, {"shard": False}),
        (SRUN, {"rank": 0, "world_size": 1}),
    ],
)
def test_correct_use_under_a_launcher_is_quiet(launch, variables, options):
    launch(variables)
    assert rows(**options) == list(range(8))


def test_row_lists_and_a_process_group_that_comes_after_len_are_quiet(launch):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        distributed = pytest.importorskip("torch.distributed")
    launch(SRUN)
    assert epoch_rows(bm.Loader(numbered(8), batching=[[3]])) == [[3]]
    loader = bm.Loader(numbered(8), 1)
    assert len(loader) == 8
    group = {"is_initialized": lambda: True, "get_rank": lambda: 1, "get_world_size": lambda: 4}
    with mock.patch.multiple(distributed, **group):
        assert epoch_rows(loader) == [[1], [5]]


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        (LIGHTNING, [1, 3, 5, 7]),
        ({**LIGHTNING, "WORLD_SIZE": 4, "NODE_RANK": 1, "LOCAL_WORLD_SIZE": 2}, [3, 7]),
    ],
)
def test_a_rank_follows_from_the_node_and_the_local_rank(launch, variables, expected):
    launch(variables)
    assert len(bm.Loader(numbered(8), 1)) == len(expected)
    assert rows() == expected


@pytest.mark.parametrize("variables", [{**LIGHTNING, "NODE_RANK": 1}, SRUN])
def test_an_unknown_rank_gives_a_length_but_no_rows(launch, variables):
    launch({**variables, "WORLD_SIZE": 4})
    assert len(bm.Loader(numbered(8), 1)) == 2
    with pytest.raises(ValueError, match="RANK is not set"):
        rows()
    with pytest.raises(ValueError, match="RANK is not set"):
        len(bm.Loader(numbered(9), 1, shard="uneven"))
