"""Asking torch.distributed for this process's rank. C++ reads RANK and WORLD_SIZE."""

from functools import cache

from batchmill._frameworks.imports import imported
from batchmill._messages import notice


def torch_ranks() -> tuple[int, int] | None:
    """(rank, world size), if the program has set up a process group."""
    is_initialized = imported("torch.distributed", "is_initialized")
    if is_initialized is None or not is_initialized():
        return None
    rank, world_size = (imported("torch.distributed", f"get_{x}")() for x in ("rank", "world_size"))
    return rank, world_size


@cache
def announce(rank: int, world_size: int) -> None:
    if world_size > 1:
        notice(f"sharding as rank {rank} of {world_size}, from torch.distributed")
