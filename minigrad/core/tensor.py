"""The tensor: an array that knows its place in the graph."""

from __future__ import annotations

import copy
import warnings
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Self

import numpy as np

from minigrad.backend import devices, dtypes
from minigrad.core.backward import backward, check_like
from minigrad.core.functions import creation, exchange, pointwise
from minigrad.core.functions.arguments import array_of, axis_of
from minigrad.core.graph import Node
from minigrad.core.hooks import RemovableHandle
from minigrad.core.methods import Methods
from minigrad.core.printing import text_of
from minigrad.core.size import Size
from minigrad.core.variable import Variable, node_of, taken_out, values_of, wrap


class TensorClass(type):
    """Names tensors as PyTorch does in `print(type(x))`, and as minigrad's in Python's own errors.

    That gives "'minigrad.Tensor' object has no attribute ..." without a `__getattr__`, which would slow every
    attribute of every tensor.
    """

    def __init__(cls, name: str, *args: Any, **kwargs: Any) -> None:
        super().__init__(name, *args, **kwargs)
        vars(type)["__name__"].__set__(cls, f"minigrad.{name}")

    @property
    def __name__(cls) -> str:  # type: ignore[override]
        return cls.__qualname__.rpartition(".")[2]

    def __repr__(cls) -> str:
        name = f"{cls.__module__}.{cls.__qualname__}"
        return f"<class '{name.replace('minigrad.core.tensor', 'torch').replace('minigrad.', 'torch.')}'>"


class Tensor(Methods, metaclass=TensorClass):
    """An array of numbers that can record how it was computed. `Tensor(data)` makes floats; see also `tensor`.

    >>> x = minigrad.tensor([1.0, 2.0], requires_grad=True)
    >>> (x * x).sum().backward()
    >>> x.grad
    tensor([2., 4.])
    """

    __slots__ = ()
    __array_priority__ = 1000  # NumPy's scalars then leave `np.float64(2) * x` to the tensor

    def __new__(cls, *args: Any, device: Any = None) -> Any:
        dtype = getattr(cls, "element_type", dtypes.get_default_dtype())
        if len(args) == 1 and isinstance(args[0], Tensor) and cls is Tensor and device is None:
            return args[0][...]
        if len(args) == 1 and not isinstance(args[0], int | np.integer | Size):
            if isinstance(args[0], float):
                raise TypeError(f"{cls.__name__}(): data must be a sequence. For one number, use torch.tensor.")
            made = creation.as_tensor(args[0], dtype, device)
        else:
            made = creation.zeros(*(args or (0,)), dtype=dtype, device=device)
        return made if cls is Tensor or hasattr(cls, "element_type") else wrap(made._array, cls=cls)

    # Autograd

    def backward(
        self,
        gradient: Tensor | None = None,
        retain_graph: bool | None = None,
        create_graph: bool = False,
        inputs: Tensor | Sequence[Tensor] | None = None,
    ) -> None:
        """Add the gradient of this tensor to the `.grad` of each leaf that it was computed from."""
        backward((self,), (gradient,), retain_graph, create_graph, None if inputs is None else as_tuple(inputs))

    @property
    def requires_grad(self) -> bool:
        return node_of(self) is not None

    @requires_grad.setter
    def requires_grad(self, wanted: bool) -> None:
        if not self.is_leaf:
            raise RuntimeError("you can only change requires_grad flags of leaf variables. Use detach() first.")
        self.requires_grad_(wanted)

    def requires_grad_(self, requires_grad: bool = True) -> Self:
        """Start or stop recording operations on this leaf."""
        node = node_of(self)
        if requires_grad and node is None:
            if not self.is_floating_point():
                raise RuntimeError(f"only Tensors of floating point dtype can require gradients, not {self.dtype}")
            node, fresh = getattr(self, "_frozen", None), Node(self._array)
            fits = node is not None and (node.shape, node.dtype, node.xp) == (fresh.shape, fresh.dtype, fresh.xp)
            self._node, self._base = node if node and fits else fresh, None
            self._node.keeper = weakref.ref(self)
        elif not requires_grad and node is not None:
            if node.parents:
                raise RuntimeError("you can only change requires_grad flags of leaf variables. Use detach() instead.")
            self._frozen, self._node, node.keeper = node, None, None
        return self

    @property
    def grad_fn(self) -> Node | None:
        node = node_of(self)
        return node if node is not None and node.parents else None

    @property
    def is_leaf(self) -> bool:
        return self.grad_fn is None

    @property
    def grad(self) -> Any:
        if self._grad is None and self._node is not None and self._node.keeper is None and self._node.parents:
            warnings.warn(
                "The .grad attribute of a Tensor that is not a leaf Tensor is being accessed, and backward() does not "
                "fill it. Call retain_grad() on the tensor first, or read the .grad of the leaf that it came from.",
                stacklevel=2,
            )
        return self._grad

    @grad.setter
    def grad(self, gradient: Tensor | None) -> None:
        if gradient is not None and gradient is not self._grad:
            check_like("an assigned grad", array_of("grad", gradient), self._array)
        self._grad = gradient

    @grad.deleter
    def grad(self) -> None:
        self._grad = None

    def _live_node(self, action: str) -> Node:
        node = node_of(self)
        if node is None:
            raise RuntimeError(f"cannot {action} on a tensor that doesn't require gradient")
        return node

    def retain_grad(self) -> None:
        """Have backward fill `.grad` here too, though this is no leaf."""
        self._live_node("retain_grad").keeper = weakref.ref(self)

    @property
    def retains_grad(self) -> bool:
        return self.grad_fn is not None and self.grad_fn.keeper is not None

    def register_hook(self, hook: Callable[[Tensor], Tensor | None]) -> RemovableHandle:
        """Call `hook(gradient)` when backward gets here. If it returns a tensor, that replaces the gradient."""
        node = self._live_node("register a hook")
        if node.hooks is None:
            node.hooks = []
        return RemovableHandle(node.hooks, hook)

    def detach_(self) -> Self:
        if self._base is not None:
            raise RuntimeError("Can't detach views in-place. Use detach() instead of detach_().")
        taken_out("detach_()", self, self)
        if self._node is not None:
            self._node.keeper = None
        self._node = None
        return self

    @property
    def data(self) -> Tensor:
        """The same memory, outside the graph. As in PyTorch, backward does not notice an edit made through it."""
        return taken_out(".data", self, wrap(self._array))

    @data.setter
    def data(self, tensor: Tensor) -> None:
        old, new, node = self._array, array_of("data", tensor), node_of(self)
        if new is old:  # x.data -= y
            return
        alike = (new.shape, new.dtype, type(new)) == (old.shape, old.dtype, type(old))
        if node is not None and (new.dtype.kind != "f" or (node.parents and not alike)):
            raise RuntimeError(
                f"data: {new.dtype} {new.shape} cannot replace the values of a tensor that requires grad"
            )
        if new.size != old.size or self.data_ptr() != tensor.data_ptr():  # other memory has a history of its own
            self._stamp, self._base = [0], None
        self._array = new
        if node is not None and not alike:
            self._node = Node(new)
            self._node.hooks, self._node.keeper = node.hooks, node.keeper
            node.keeper = node.keeper if new.shape == old.shape else None

    # What it is

    @property
    def shape(self) -> Size:
        return Size(self._array.shape)

    @property
    def dtype(self) -> dtypes.dtype:
        return dtypes.FROM_NUMPY[self._array.dtype]

    @property
    def device(self) -> devices.device:
        return devices.device_of(self._array)

    @property
    def ndim(self) -> int:
        return self._array.ndim

    @property
    def is_cpu(self) -> bool:
        return self.device.type == "cpu"

    @property
    def is_cuda(self) -> bool:
        return self.device.type == "cuda"

    def size(self, dim: int | None = None) -> Any:
        shape = self._array.shape
        return Size(shape) if dim is None else shape[axis_of("size", dim, shape)]

    def stride(self, dim: int | None = None) -> Any:
        strides = tuple(stride // self._array.itemsize for stride in self._array.strides)
        return strides if dim is None else strides[axis_of("stride", dim, self._array.shape)]

    def dim(self) -> int:
        return self._array.ndim

    def numel(self) -> int:
        return self._array.size

    nelement, ndimension = numel, dim

    def element_size(self) -> int:
        return self._array.itemsize

    def data_ptr(self) -> int:
        return devices.vocabulary_of(self._array).address(self._array)

    def is_contiguous(self) -> bool:
        return self._array.flags.c_contiguous

    def is_floating_point(self) -> bool:
        return self._array.dtype.kind == "f"

    # Methods that are not simply a function of the same name

    @property
    def T(self) -> Tensor:
        return self.permute(tuple(range(self.ndim))[::-1])

    @property
    def mT(self) -> Tensor:
        return self.transpose(-2, -1)

    def where(self, condition: Tensor, other: Any) -> Tensor:
        return pointwise.where(condition, self, other)

    def _become(self, view: Callable[[Tensor], Tensor]) -> Self:
        """Take the shape of a view of this tensor."""
        node = node_of(self)
        was = wrap(self._array, node, self._stamp)
        was._base, was._base_node = self._base, getattr(self, "_base_node", None)
        new = view(was)
        if node is not None and not (node.parents and new._node):
            raise RuntimeError("a tensor that requires grad changes shape in place only as a recorded non-leaf")
        if node is not None and new._node is not None:
            new._node.keeper, node.keeper = node.keeper, None
        self._array, self._node = new._array, new._node
        return self

    def unsqueeze_(self, dim: int) -> Self:
        return self._become(lambda tensor: tensor.unsqueeze(dim))

    def squeeze_(self, dim: int | None = None) -> Self:
        return self._become(lambda tensor: tensor.squeeze(dim))

    def t_(self) -> Self:
        return self._become(Tensor.t)

    # Python's and NumPy's protocols

    def tolist(self) -> Any:
        return values_of(self, "tolist()").tolist()

    def __len__(self) -> int:
        if not self._array.ndim:
            raise TypeError("len() of a 0-d tensor")
        return len(self._array)

    def __iter__(self) -> Iterator[Tensor]:
        if not self._array.ndim:
            raise TypeError("iteration over a 0-d tensor")
        return iter(self.unbind(0))

    def __reversed__(self) -> Tensor:
        return self.flip(0)

    def __contains__(self, element: Any) -> bool:
        return bool(self.eq(element).any())

    def __pos__(self) -> Self:
        return self

    def __bool__(self) -> bool:
        if self._array.size != 1:
            amount = "more than one value" if self._array.size else "no values"
            raise RuntimeError(f"Boolean value of Tensor with {amount} is ambiguous. Use any() or all().")
        return bool(values_of(self, "a test").item())

    def _scalar(self) -> Any:
        if self._array.size != 1:
            raise ValueError("only one element tensors can be converted to Python scalars")
        return values_of(self, "a conversion to a Python number").item()

    def __float__(self) -> float:
        return float(self._scalar())

    def __int__(self) -> int:
        return int(self._scalar())

    def __index__(self) -> int:
        if self._array.size != 1 or self.is_floating_point():
            raise TypeError("only integer tensors of a single element can be converted to an index")
        return int(self._scalar())

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return np.array(self.numpy(), dtype, copy=copy)

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Tensor:
        return creation.from_numpy(array.astype(np.uint8) if array.dtype == bool else array)

    def __dlpack__(self, **options: Any) -> Any:
        return exchange.lent(self).__dlpack__(**options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return self._array.__dlpack_device__()

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        """What lets `cupy.asarray(tensor)` share the memory."""
        if not self.is_cuda:
            raise AttributeError("a tensor on the CPU has no __cuda_array_interface__. Use cuda() first.")
        return exchange.lent(self).__cuda_array_interface__

    def __repr__(self) -> str:
        taken_out("printing", self)
        node = node_of(self)
        if node is None:
            return text_of(self._array, None)
        return text_of(self._array, f"grad_fn=<{node.name()}>" if node.parents else "requires_grad=True")

    def __format__(self, spec: str) -> str:
        return format(self.item(), spec) if not self._array.ndim else object.__format__(self, spec)

    def __deepcopy__(self, memo: dict[int, Any]) -> Tensor:
        if not self.is_leaf:
            raise RuntimeError(
                "Only Tensors created explicitly by the user (graph leaves) support deepcopy. Use detach()."
            )
        twin = wrap(copy.deepcopy(self._array, memo), None, copy.deepcopy(self._stamp, memo), type(self))
        memo[id(self)] = twin.requires_grad_(self.requires_grad)
        twin._grad = None if self._grad is None else self._grad.detach().clone()
        twin.__dict__.update(copy.deepcopy(self.__dict__, memo))
        return twin

    def __reduce__(self) -> tuple[Any, ...]:
        arguments = type(self), self.numpy(force=True), str(self.device), self.requires_grad
        return rebuild, arguments, self.__dict__ or None


Variable.result_class = Tensor


def rebuild(cls: type, array: Any, device: str, requires_grad: bool) -> Tensor:
    """Pickles name this function, so its place and its parameters must stay."""
    array = devices.vocabulary_for(device).from_numpy(array.view(dtypes.of_array(array).numpy))
    return wrap(array, cls=cls).requires_grad_(requires_grad)


def as_tuple(tensors: Any) -> tuple[Any, ...]:
    """An argument that may be one tensor or several."""
    return (tensors,) if tensors is None or isinstance(tensors, Variable) else tuple(tensors)


def is_tensor(obj: Any) -> bool:
    return isinstance(obj, Tensor)


def clear_grads(tensors: Iterable[Tensor], set_to_none: bool) -> None:
    """What `zero_grad` does."""
    for tensor in tensors:
        if set_to_none or tensor._grad is None:
            tensor._grad = None
        else:
            tensor._grad = (tensor._grad if tensor._grad._node is None else tensor._grad.detach()).zero_()
