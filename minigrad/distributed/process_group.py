"""The process group. There is one, with every rank in it."""

import os
from datetime import timedelta
from typing import Any

from minigrad.core.observer import tell
from minigrad.distributed.job import Job, join
from minigrad.missing import lacks


class ProcessGroup:
    def __init__(self, job: Job, backend: str, timeout: timedelta) -> None:
        self.job, self.backend, self.timeout = job, backend, timeout

    def begin(self, action: str) -> Any:
        """MPI's communicator, once every rank has come to the same action."""
        tell("unrepeatable", "it communicates with other processes")
        self.job.agree(action, self.timeout.total_seconds())
        return self.job.world


class group:
    """`group.WORLD` is the process group, or None before `init_process_group`."""

    WORLD: ProcessGroup | None = None


_Groups = group  # PyTorch's parameters have the same name


def checked(function: str, group: Any) -> ProcessGroup:
    """Read a `group=` argument."""
    if _Groups.WORLD is None:
        raise ValueError(f"{function}: Default process group has not been initialized. Call init_process_group first.")
    if group is not None and group is not _Groups.WORLD:
        raise NotImplementedError(f"{function}: {lacks('a group other than group.WORLD')}")
    return _Groups.WORLD


def is_initialized() -> bool:
    """Whether there is a process group.

    >>> is_initialized()
    False
    """
    return group.WORLD is not None


def init_process_group(
    backend: str | None = None,
    init_method: str | None = None,
    timeout: timedelta | None = None,
    world_size: int = -1,
    rank: int = -1,
) -> None:
    """Meet the other ranks that `mpiexec` has started. MPI carries the tensors, whichever backend is named."""
    if is_initialized():
        raise ValueError("init_process_group: trying to initialize the default process group twice")
    if backend is not None and backend.lower() not in ("gloo", "nccl", "mpi"):
        raise ValueError(f"init_process_group: backend must be 'gloo', 'nccl' or 'mpi', not {backend!r}")
    if init_method not in (None, "env://"):
        raise NotImplementedError(
            f"init_process_group: mpiexec brings the ranks together, so leave out init_method={init_method!r}"
        )
    if not isinstance(timeout, timedelta | None):
        raise TypeError(f"init_process_group: timeout must be a datetime.timedelta, not {type(timeout).__name__}")
    job = join()
    rank = int(os.environ.get("RANK", job.rank)) if rank == -1 else rank
    world_size = int(os.environ.get("WORLD_SIZE", job.size)) if world_size == -1 else world_size
    if (rank, world_size) != (job.rank, job.size):
        raise RuntimeError(
            f"init_process_group: asked for rank {rank} of world_size {world_size}, and this process is rank "
            f"{job.rank} of {job.size}. Start it with `mpiexec -n {world_size} minigrad run program.py`, where "
            "mpiexec belongs to the MPI that mpi4py loads: the extra `mpi` installs one beside `minigrad`."
        )
    made = ProcessGroup(job, (backend or "mpi").lower(), timedelta(minutes=30) if timeout is None else timeout)
    made.begin("init_process_group")
    group.WORLD = made


def destroy_process_group(group: Any = None) -> None:
    """Undo `init_process_group`. MPI itself ends with the process."""
    checked("destroy_process_group", group)
    _Groups.WORLD = None


def get_rank(group: Any = None) -> int:
    """Which process this is, from 0."""
    return checked("get_rank", group).job.rank


def get_world_size(group: Any = None) -> int:
    """How many processes there are."""
    return checked("get_world_size", group).job.size


def get_backend(group: Any = None) -> str:
    """The name that `init_process_group` was given."""
    return checked("get_backend", group).backend
