"""Exchanges in which every rank takes part. Values travel through the host's memory, outside the graph."""

from collections.abc import Sequence
from enum import Enum
from typing import Any

import numpy as np

from minigrad.backend.devices import vocabulary_of
from minigrad.core.functions.arguments import array_of
from minigrad.core.tensor import Tensor
from minigrad.core.variable import wrap
from minigrad.distributed.process_group import ProcessGroup, checked


class ReduceOp(Enum):
    """How the ranks' values are combined."""

    SUM, AVG, PRODUCT, MIN, MAX, BAND, BOR, BXOR = range(8)


_MPI_NAMES = {"AVG": "SUM", "PRODUCT": "PROD"}
_ON_BOOLEANS = {"SUM": "MAX", "PRODUCT": "MIN"}


class Work:
    """What `async_op=True` returns. The exchange is over by then."""

    def wait(self, timeout: Any = None) -> bool:
        return True

    def is_completed(self) -> bool:
        return True


def to_host(function: str, tensor: Tensor) -> np.ndarray:
    """A contiguous NumPy array, which may share the tensor's memory."""
    array = array_of(function, tensor)
    return np.asarray(vocabulary_of(array).to_numpy(array), order="C")


def overwrite(tensor: Tensor, values: np.ndarray) -> None:
    """As an edit through `.data`, which the graph does not notice."""
    wrap(tensor._array).copy_(wrap(values.reshape(tensor.shape)))


def _described(array: np.ndarray) -> str:
    return f"{array.dtype} {array.shape}"


def _bytes(array: np.ndarray) -> np.ndarray:
    return array.reshape(-1).view(np.uint8)


def _check_rank(function: str, name: str, rank: Any, group: ProcessGroup) -> None:
    if not isinstance(rank, int) or not 0 <= rank < group.job.size:
        raise ValueError(f"{function}: {name} must be a rank from 0 to {group.job.size - 1}, not {rank!r}")


def combined(action: str, values: np.ndarray, op: ReduceOp, group: ProcessGroup) -> np.ndarray:
    """A new array, with `op` over the ranks."""
    if not isinstance(op, ReduceOp):
        raise TypeError(f"{action}: op must be a ReduceOp, not {op!r}")
    is_bitwise = op in (ReduceOp.BAND, ReduceOp.BOR, ReduceOp.BXOR)
    if is_bitwise if values.dtype.kind == "f" else op is ReduceOp.AVG:
        raise TypeError(f"{action}: {op} cannot combine values of {values.dtype}")
    name = _ON_BOOLEANS.get(op.name, op.name) if values.dtype == bool else _MPI_NAMES.get(op.name, op.name)
    # Not every MPI computes with these two types.
    own = values.astype({"float16": "float32", "bool": "uint8"}.get(values.dtype.name, values.dtype), copy=False)
    result = np.empty_like(own)
    world = group.begin(f"{action} with {op.name} on {_described(values)}")
    world.Allreduce(own.reshape(-1), result.reshape(-1), getattr(group.job.mpi, name))
    if op is ReduceOp.AVG:
        result /= group.job.size
    with np.errstate(over="ignore"):
        return result.astype(values.dtype, copy=False)


def copy_from(src: int, action: str, tensors: Sequence[Tensor], group: ProcessGroup) -> None:
    """Give tensors the values that they have on one rank, in one message."""
    arrays = [to_host(action, tensor) for tensor in tensors]
    packed = np.concatenate([_bytes(array) for array in arrays])
    group.begin(f"{action} from rank {src} on {', '.join(map(_described, arrays))}").Bcast(packed, src)
    if group.job.rank != src:
        parts = np.split(packed, np.cumsum([array.nbytes for array in arrays])[:-1])
        for tensor, array, part in zip(tensors, arrays, parts, strict=True):
            overwrite(tensor, part.copy().view(array.dtype))  # the copy is aligned


def all_reduce(tensor: Tensor, op: ReduceOp = ReduceOp.SUM, group: Any = None, async_op: bool = False) -> Work | None:
    """Replace the tensor on every rank by the sum, or another `op`, of all the ranks' tensors."""
    overwrite(tensor, combined("all_reduce", to_host("all_reduce", tensor), op, checked("all_reduce", group)))
    return Work() if async_op else None


def reduce(
    tensor: Tensor, dst: int, op: ReduceOp = ReduceOp.SUM, group: Any = None, async_op: bool = False
) -> Work | None:
    """`all_reduce`, but only rank `dst` gets the result."""
    group = checked("reduce", group)
    _check_rank("reduce", "dst", dst, group)
    result = combined(f"reduce to rank {dst}", to_host("reduce", tensor), op, group)
    if group.job.rank == dst:
        overwrite(tensor, result)
    return Work() if async_op else None


def broadcast(tensor: Tensor, src: int, group: Any = None, async_op: bool = False) -> Work | None:
    """Give the tensor on every rank the values that it has on rank `src`."""
    group = checked("broadcast", group)
    _check_rank("broadcast", "src", src, group)
    copy_from(src, "broadcast", [tensor], group)
    return Work() if async_op else None


def all_gather(tensor_list: list[Tensor], tensor: Tensor, group: Any = None, async_op: bool = False) -> Work | None:
    """Fill `tensor_list[i]` with the tensor of rank i."""
    group, own = checked("all_gather", group), to_host("all_gather", tensor)
    given = [_described(array_of("all_gather", each)) for each in tensor_list]
    if given != [_described(own)] * group.job.size:
        raise ValueError(f"all_gather: tensor_list needs {group.job.size} tensors of {_described(own)}, not {given}")
    everyones = np.empty((group.job.size, own.size), own.dtype)
    group.begin(f"all_gather on {_described(own)}").Allgather(_bytes(own), _bytes(everyones))
    for target, values in zip(tensor_list, everyones, strict=True):
        overwrite(target, values)
    return Work() if async_op else None


def barrier(group: Any = None, async_op: bool = False) -> Work | None:
    """Wait until every rank has got here."""
    checked("barrier", group).begin("barrier")
    return Work() if async_op else None


def all_gather_object(object_list: list[Any], obj: Any, group: Any = None) -> None:
    """Set `object_list[i]` to the object of rank i. It may be anything that can be pickled."""
    group = checked("all_gather_object", group)
    if len(object_list) != group.job.size:
        raise ValueError(f"all_gather_object: object_list needs {group.job.size} places, not {len(object_list)}")
    object_list[:] = group.begin("all_gather_object").allgather(obj)


def broadcast_object_list(object_list: list[Any], src: int = 0, group: Any = None) -> None:
    """Fill the list on every rank with the objects that it has on rank `src`."""
    group = checked("broadcast_object_list", group)
    _check_rank("broadcast_object_list", "src", src, group)
    world = group.begin(f"broadcast_object_list from rank {src} on a list of {len(object_list)}")
    received = world.bcast(object_list, src)
    if group.job.rank != src:
        object_list[:] = received
