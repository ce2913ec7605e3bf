"""This process's part in a job of `mpiexec`, from its start to its exit.

MPI waits for ever for a rank that does not come. So before each exchange the ranks tell each other what they are about
to do, and a rank that has ended goes on saying so until all have.
"""

import atexit
import math
import os
import sys
import time
import zlib
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from minigrad.backend import threads

# Where MPICH and Open MPI put the rank, the number of ranks, and the same two for this machine alone.
_LAUNCHERS = (
    ("PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID", "MPI_LOCALNRANKS"),
    ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_RANK", "OMPI_COMM_WORLD_LOCAL_SIZE"),
)
_THREAD_SETTINGS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
_ENDED = "has ended"
_WIDTH = 160  # bytes of an announcement


class Job:
    def __init__(self) -> None:
        try:
            self.mpi = import_module("mpi4py.MPI")  # importing it starts MPI
        except (ImportError, RuntimeError) as error:
            raise RuntimeError(
                f"distributed: MPI could not be loaded ({error}). From minigrad's folder, run `pip install '.[mpi]'`"
            ) from error
        self.world = self.mpi.COMM_WORLD
        self.rank, self.size = self.world.rank, self.world.size
        self.status = 0  # the exit status, once this rank is known to have failed
        self.unfinished: Any = None  # MPI may still write to the buffers of an exchange that was given up
        atexit.register(self._leave)

    def agree(self, action: str, timeout: float) -> None:
        """Wait until every rank has come to the same action. Raises on all of them if one has come to another."""
        text = f"calls {action}"
        if len(text) > _WIDTH:
            text = f"{text[: _WIDTH - 20]}... #{zlib.crc32(text.encode()):x}"
        said = self._exchange(text, timeout)
        if len(set(said)) > 1:
            states = "; ".join(f"rank {said.index(each)} {each}" for each in dict.fromkeys(said))
            raise RuntimeError(f"distributed: {states}. Every rank must make the same calls, in the same order.")

    def _exchange(self, text: str, timeout: float) -> list[str]:
        if self.unfinished:
            raise RuntimeError("distributed: an earlier call was given up, so the ranks are out of step")
        own, everyones, start = text.encode().ljust(_WIDTH), bytearray(_WIDTH * self.size), time.monotonic()
        request = self.world.Iallgather(own, everyones)
        self.unfinished = request, own, everyones
        while not request.Test():
            waited = time.monotonic() - start
            if waited > timeout:
                raise RuntimeError(f"distributed: rank {self.rank} {text}, and timed out after {timeout:g} seconds")
            if waited > 1e-3:  # MPI's own waiting would keep a core busy
                time.sleep(min(waited / 20, 0.01))
        self.unfinished = None
        return [everyones[i : i + _WIDTH].decode().rstrip() for i in range(0, len(everyones), _WIDTH)]

    def _leave(self) -> None:
        if self.size == 1 or self.mpi.Is_finalized():
            return
        sys.stdout.flush()
        sys.stderr.flush()
        if self.status or self.unfinished or hasattr(sys, "last_value"):  # which an uncaught exception sets
            time.sleep(0.1)  # for mpiexec to pass the traceback on
            self.world.Abort(self.status or 1)
        while set(self._exchange(_ENDED, math.inf)) != {_ENDED}:
            pass


_joined: list[Job] = []


def is_available() -> bool:
    """Whether mpi4py is installed."""
    return find_spec("mpi4py") is not None


def join() -> Job:
    """Start MPI, once. Without `mpiexec`, the job is this process alone."""
    if not _joined:
        _joined.append(Job())
        _settle_in()
    return _joined[0]


def _launcher() -> tuple[str, ...] | None:
    return next((names for names in _LAUNCHERS if names[0] in os.environ and names[1] in os.environ), None)


def _settle_in() -> None:
    """Set the variables that `torchrun` sets, and take no more than this rank's share of the cores."""
    if names := _launcher():
        rank, size = os.environ[names[0]], os.environ[names[1]]
        local_rank, local_size = os.environ.get(names[2], rank), os.environ.get(names[3], size)
        os.environ.update(RANK=rank, WORLD_SIZE=size, LOCAL_RANK=local_rank, LOCAL_WORLD_SIZE=local_size)
        if threads.requested is None and not any(name in os.environ for name in _THREAD_SETTINGS):
            threads.set_num_threads(max(threads.get_num_threads() // int(local_size), 1))


def join_if_launched() -> None:
    """Under `mpiexec`, join before the program starts, so that the others hear of it however early it ends."""
    is_child_of_a_rank = os.environ.get("MINIGRAD_RANK_JOINED")
    if _launcher() and not is_child_of_a_rank:
        join() if is_available() else _settle_in()  # a program that never communicates needs no MPI
        os.environ["MINIGRAD_RANK_JOINED"] = "1"


def fail(status: int) -> None:
    """Have this process take the other ranks with it when it exits."""
    for job in _joined:
        job.status = status
