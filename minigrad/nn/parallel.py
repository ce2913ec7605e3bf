"""Data-parallel training: each process has the whole model and a part of the batch."""

from collections.abc import Container, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from minigrad.backend import devices, gpu
from minigrad.core.functions.creation import empty_like
from minigrad.core.grad_mode import mode
from minigrad.core.graph import Node
from minigrad.core.hooks import after_backward
from minigrad.core.tensor import Tensor
from minigrad.distributed.collectives import ReduceOp, combined, copy_from, overwrite, to_host
from minigrad.distributed.process_group import checked
from minigrad.missing import Lacking, module_getattr
from minigrad.nn.module import Module

_NAME = "DistributedDataParallel"
__getattr__ = module_getattr(__name__)


class DistributedDataParallel(Module):
    """Starts a module from rank 0's values, and averages its gradients over the ranks at the end of each backward.

    Unused parameters are always found. `bucket_cap_mb`, `gradient_as_bucket_view` and `static_graph` are hints about
    speed, and are accepted.
    """

    module: Module

    def __init__(
        self,
        module: Module,
        device_ids: Sequence[Any] | None = None,
        output_device: Any = None,
        *,
        broadcast_buffers: bool = True,
        init_sync: bool = True,
        process_group: Any = None,
        bucket_cap_mb: float | None = None,
        find_unused_parameters: bool = False,
        gradient_as_bucket_view: bool = False,
        static_graph: bool = False,
    ) -> None:
        super().__init__()
        group = checked(_NAME, process_group)
        self.module = module
        learnt = [param for param in module.parameters() if param.requires_grad]
        if not learnt:
            raise RuntimeError(f"{_NAME} is not needed: the module has no parameter that requires a gradient")
        for device in (*(device_ids or ()), *([] if output_device is None else [output_device])):
            if devices.device(device).type != learnt[0].device.type or devices.device(device).index:
                raise ValueError(
                    f"{_NAME}: device_ids or output_device names {devices.device(device)}, and the module is on "
                    f"{learnt[0].device}. Leave both out."
                )
        self.device_ids, self.broadcast_buffers = device_ids, broadcast_buffers
        self.require_backward_grad_sync = self.require_forward_param_sync = True
        if init_sync:
            copy_from(0, _NAME, [*module.parameters(), *(module.buffers() if broadcast_buffers else ())], group)

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        if self.broadcast_buffers and self.require_forward_param_sync and (buffers := list(self.module.buffers())):
            copy_from(0, f"{_NAME}'s forward", buffers, checked(_NAME, None))
        if self.device_ids:
            args, kwargs = _moved((args, kwargs), self.device_ids[0])
        output = self.module(*args, **kwargs)
        # As in PyTorch, the forward pass decides whether the backward pass and the next forward pass communicate.
        self.require_forward_param_sync = mode.enabled and self.require_backward_grad_sync
        if mode.enabled and self._average in after_backward:
            after_backward.remove(self._average)
        if self.require_forward_param_sync:
            after_backward.append(self._average)
        return output

    @contextmanager
    def no_sync(self) -> Iterator[None]:
        """Inside, gradients add up on each rank alone. The next forward and backward pass outside averages the sums."""
        was, self.require_backward_grad_sync = self.require_backward_grad_sync, False
        try:
            yield
        finally:
            self.require_backward_grad_sync = was

    def _average(self, reached: Container[Node]) -> None:
        params = [param for param in self.module.parameters() if param.requires_grad]
        if not any(param._node in reached for param in params):  # the pass was another model's
            return
        after_backward.remove(self._average)
        # One buffer: the gradients end to end, and then for each a flag that says whether this rank has it.
        ends = np.cumsum([param.numel() for param in params])
        own = np.zeros(ends[-1] + len(params), np.result_type(np.float32, *{param.dtype.numpy for param in params}))
        *parts, flags = np.split(own, ends)
        for i, (param, part) in enumerate(zip(params, parts, strict=True)):
            if param._grad is not None:
                part[:], flags[i] = to_host(_NAME, param._grad).reshape(-1), 1
        *parts, flags = np.split(combined(f"{_NAME}'s backward", own, ReduceOp.AVG, checked(_NAME, None)), ends)
        for param, part, is_used in zip(params, parts, flags, strict=True):
            if is_used:
                param._grad = empty_like(param) if param._grad is None else param._grad
                overwrite(param._grad, part)

    join, register_comm_hook = Lacking(), Lacking()


def _moved(value: Any, device: Any) -> Any:
    if isinstance(value, Tensor):
        return value.to(device)
    if type(value) is dict:
        return {key: _moved(each, device) for key, each in value.items()}
    return type(value)(_moved(each, device) for each in value) if type(value) in (list, tuple) else value


class DataParallel(Module):
    """Holds a model as `module`, and calls it: minigrad uses one device, so there is nothing to share out.

    >>> list(DataParallel(minigrad.nn.PReLU()).state_dict())
    ['module.weight']
    """

    def __init__(self, module: Module, device_ids: Any = None, output_device: Any = None, dim: int = 0) -> None:
        super().__init__()
        self.module = module
        if gpu.is_available():
            if len(device_ids or ()) > 1:
                raise NotImplementedError(f"DataParallel: minigrad uses one GPU, but got device_ids={device_ids}")
            module.cuda()

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        def placed(x: Any) -> Any:
            return x.cuda() if isinstance(x, Tensor) and gpu.is_available() else x

        return self.module(*map(placed, args), **{name: placed(x) for name, x in kwargs.items()})
