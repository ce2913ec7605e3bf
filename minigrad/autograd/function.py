"""Operations that users write on tensors, with a backward of their own."""

from __future__ import annotations

import functools
import weakref
from collections.abc import Callable, Container
from typing import Any

from minigrad.backend.vocabulary import Array, Shape
from minigrad.core.backward import borrow, lend
from minigrad.core.grad_mode import mode, no_grad
from minigrad.core.graph import Node
from minigrad.core.in_place import is_recorded, move_on
from minigrad.core.observer import tell, watching
from minigrad.core.tensor import Tensor
from minigrad.core.variable import copy_of, node_of, stamp, wrap
from minigrad.missing import module_getattr

__getattr__ = module_getattr(__name__)


class FunctionCtx:
    """Carries what `forward` leaves for `backward`. Anything but a tensor may simply be set as an attribute."""

    def __init__(self, needs_input_grad: tuple[bool, ...]) -> None:
        self.needs_input_grad = needs_input_grad
        self._to_save: tuple[Tensor | None, ...] = ()
        self._dirty: tuple[Tensor, ...] = ()
        self._constant: tuple[Tensor, ...] = ()
        self._materialize = True

    def save_for_backward(self, *tensors: Tensor | None) -> None:
        for place, tensor in enumerate(tensors):
            if tensor is not None and not isinstance(tensor, Tensor):
                raise TypeError(
                    f"save_for_backward can only save tensors, but argument {place} is of type "
                    f"{type(tensor).__name__}. Set it as an attribute of ctx."
                )
        self._to_save = tensors

    @property
    def saved_tensors(self) -> tuple[Any, ...]:
        return self._to_save

    def mark_dirty(self, *tensors: Tensor) -> None:
        """Declare the inputs that `forward` edited in place and returns."""
        self._dirty = tensors

    def mark_non_differentiable(self, *tensors: Tensor) -> None:
        self._constant = tensors

    def set_materialize_grads(self, value: bool) -> None:
        """Whether an output that got no gradient reaches `backward` as zeros, the default, or as None."""
        self._materialize = value


class OutputGradients(dict[int, Array]):
    """The gradients of a call's outputs, by position. To the walk it is one value, with no shape, that can be added."""

    shape = dtype = None

    def __add__(self, other: OutputGradients) -> OutputGradients:
        return OutputGradients(self | other | {i: self[i] + other[i] for i in self.keys() & other.keys()})


class CallNode(Node):
    """One call of a Function. Each of its outputs has an OutputNode, whose only parent is this."""

    __slots__ = ("ctx", "function", "outputs", "positions", "saved_outputs")

    def __init__(
        self, function: type[Function], ctx: FunctionCtx, args: tuple[Any, ...], outputs: tuple[Any, ...]
    ) -> None:
        self.positions = [place for place, needed in enumerate(ctx.needs_input_grad) if needed]
        parents: list[Any] = [node_of(args[place]) for place in self.positions]
        saved = [None if each is None else each._array for each in ctx._to_save]
        watched = [(i, each._stamp, node_of(each)) for i, each in enumerate(ctx._to_save) if each is not None]
        super().__init__(args[self.positions[0]]._array, None, parents, saved, watched)
        self.shape = self.dtype = None
        self.function, self.ctx, self.label = function, ctx, f"{function.__name__}Backward"
        self.outputs = [(out.shape, out.dtype, out.device) if isinstance(out, Tensor) else None for out in outputs]
        self.saved_outputs: dict[int, tuple[int, Any]] = {}  # a position, and its node, weakly so as to make no cycle

    def _saved_tensors(self) -> tuple[Tensor | None, ...]:
        saved = list(self.intact())
        for place, edits, source in self.watched:
            if place in self.saved_outputs:
                position, original = self.saved_outputs[place]
                source = original() or OutputNode(saved[place], self, position)
            saved[place] = wrap(saved[place], source, edits)
        return tuple(saved)

    def backward(self, g: Array, recorder: Any, needed: Container[Node] | None) -> list[tuple[Node, Array]]:
        upstream = [lend(g[i]) if i in g else self._absent(output) for i, output in enumerate(self.outputs)]
        self.ctx._to_save = self._saved_tensors()
        try:
            returned = self.function.backward(self.ctx, *upstream)
        finally:
            self.ctx._to_save = ()
        returned = returned if isinstance(returned, tuple) else (returned,)
        count = len(self.ctx.needs_input_grad)
        if len(returned) < count or any(extra is not None for extra in returned[count:]):
            raise RuntimeError(
                f"function {self.name()} returned an incorrect number of gradients (expected {count}, got "
                f"{len(returned)}). Return one for each argument of forward, and None for those that need none."
            )
        return [
            (parent, borrow(self._checked(returned[place], place, parent), recorder))
            for parent, place in zip(self.parents, self.positions, strict=True)
            if returned[place] is not None and (needed is None or parent in needed)
        ]

    def _absent(self, output: Any) -> Tensor | None:
        if output is None or not self.ctx._materialize:
            return None
        shape, dtype, device = output
        return wrap(self.xp.zeros(shape, dtype.numpy)).to(device)

    def _checked(self, gradient: Any, place: int, parent: Node) -> Tensor:
        if not isinstance(gradient, Tensor):
            raise TypeError(f"{self.name()} must return tensors or None, not {type(gradient).__name__}")
        shape = gradient._array.shape
        pairs = zip(parent.shape[::-1], shape[::-1], strict=False)
        if len(shape) < len(parent.shape) or any(length not in (1, got) for length, got in pairs):
            raise misshapen(self.name(), place, shape, parent.shape)
        return gradient


def misshapen(name: str, place: int, got: Shape, expected: Shape) -> RuntimeError:
    error = RuntimeError(
        f"Function {name} returned an invalid gradient at index {place} - got {list(got)} but expected shape "
        f"compatible with {list(expected)}. A gradient has the shape of its input."
    )
    vars(error)["shapes"] = got, expected  # from which gradcheck guesses the slip
    return error


class OutputNode(Node):
    __slots__ = ("__weakref__", "position")

    def __init__(self, value: Array, call: CallNode, position: int) -> None:
        super().__init__(value, None, [call], [])
        self.position, self.label = position, call.label

    def backward(self, g: Array, recorder: Any, needed: Container[Node] | None) -> list[tuple[Node, Array]]:
        return [(self.parents[0], OutputGradients({self.position: g}))]

    @property
    def next_functions(self) -> tuple[tuple[Node, int], ...]:
        return self.parents[0].next_functions


class Function:
    """Subclass this with static `forward` and `backward` methods, and call `apply`.

    >>> class Cube(Function):
    ...     @staticmethod
    ...     def forward(ctx, x):
    ...         ctx.save_for_backward(x)
    ...         return x**3
    ...
    ...     @staticmethod
    ...     def backward(ctx, g):
    ...         (x,) = ctx.saved_tensors
    ...         return g * 3 * x**2
    >>> Cube.apply(minigrad.tensor(2.0, requires_grad=True))
    tensor(8., grad_fn=<CubeBackward>)
    """

    @staticmethod
    def forward(*args: Any, **kwargs: Any) -> Any:
        raise NotImplementedError("You must implement the forward function for a custom autograd.Function.")

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        """Define this to fill `ctx` here; `forward` then takes no `ctx`."""

    @staticmethod
    def backward(ctx: Any, *grad_outputs: Any) -> Any:
        raise NotImplementedError("You must implement the backward function for a custom autograd.Function.")

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        raise RuntimeError(f"Call {type(self).__name__}.apply(...); a Function is not instantiated.")

    @classmethod
    def _forward(cls, ctx: FunctionCtx, args: tuple[Any, ...]) -> Any:
        with no_grad():
            if cls.setup_context is Function.setup_context:
                return cls.forward(ctx, *args)
            returned = cls.forward(*args)
            cls.setup_context(ctx, args, returned)
            return returned

    @classmethod
    def apply(cls, *args: Any) -> Any:
        ctx = FunctionCtx(tuple(isinstance(arg, Tensor) and arg.requires_grad for arg in args))
        returned = cls._forward(ctx, args)
        for edited in ctx._dirty:
            stamp(edited, None)
        outputs = returned if isinstance(returned, tuple) else (returned,)
        if not (mode.enabled and any(ctx.needs_input_grad)):
            outputs = tuple(each.detach() if _is_passed_through(each, ctx) else each for each in outputs)
            return outputs if isinstance(returned, tuple) else outputs[0]

        call = CallNode(cls, ctx, args, outputs)
        results: list[Any] = []
        for position, output in enumerate(outputs):
            results.append(
                _connected(output, position, call, [*args, *results]) if isinstance(output, Tensor) else output
            )
        if watching:
            tell("called", call, args, results)
        ctx._to_save = ctx._dirty = ctx._constant = ()
        return tuple(results) if isinstance(returned, tuple) else results[0]


def _is_passed_through(output: Any, ctx: FunctionCtx) -> bool:
    """Whether `forward` has returned, unchanged, a tensor that is in the graph already."""
    return isinstance(output, Tensor) and output._node is not None and not any(output is each for each in ctx._dirty)


def _connected(output: Tensor, position: int, call: CallNode, others: list[Any]) -> Tensor:
    """An output of `forward`, as a tensor in the graph."""
    ctx = call.ctx
    if not output.is_floating_point() or any(output is each for each in ctx._constant):
        return output.detach()
    node = OutputNode(output._array, call, position)
    if any(output is each for each in ctx._dirty):
        is_recorded(call.function.__name__, output, tuple(others))
        move_on(output, node)
    elif output._node or any(isinstance(each, Tensor) and each._stamp is output._stamp for each in others):
        return wrap(copy_of(output._array), node)  # shared memory would let an edit of one bypass the other's graph
    else:
        output._node, output._base = node, None  # the very tensor, since `ctx` may hold it as an attribute
    call.saved_outputs |= {i: (position, weakref.ref(node)) for i, each in enumerate(ctx._to_save) if each is output}
    return output


class _NotTwice(Function):
    @staticmethod
    def forward(ctx: Any, gradient: Tensor) -> Tensor:
        return gradient

    @staticmethod
    def backward(ctx: Any, *grad_outputs: Any) -> Any:
        raise RuntimeError("trying to differentiate twice a function that was marked with @once_differentiable")


def once_differentiable(backward: Callable[..., Any]) -> Callable[..., Any]:
    """Mark a `backward` that the graph cannot follow, so that a second derivative is an error, never wrong."""

    @functools.wraps(backward)
    def marked(ctx: Any, *upstream: Any) -> Any:
        returned = no_grad()(backward)(ctx, *upstream)
        if not mode.enabled:
            return returned
        gradients = returned if isinstance(returned, tuple) else (returned,)
        return tuple(None if each is None else _NotTwice.apply(each.detach().requires_grad_()) for each in gradients)

    return marked
