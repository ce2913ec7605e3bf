"""Several processes that train one model, started by `mpiexec` and joined by MPI."""

from minigrad.distributed.collectives import (
    ReduceOp,
    all_gather,
    all_gather_object,
    all_reduce,
    barrier,
    broadcast,
    broadcast_object_list,
    reduce,
)
from minigrad.distributed.job import is_available
from minigrad.distributed.process_group import (
    destroy_process_group,
    get_backend,
    get_rank,
    get_world_size,
    group,
    init_process_group,
    is_initialized,
)
from minigrad.missing import module_getattr

__all__ = [
    "ReduceOp", "all_gather", "all_gather_object", "all_reduce", "barrier", "broadcast", "broadcast_object_list",
    "destroy_process_group", "get_backend", "get_rank", "get_world_size", "group", "init_process_group",
    "is_available", "is_initialized", "reduce",
]  # fmt: skip
__getattr__ = module_getattr(__name__)
