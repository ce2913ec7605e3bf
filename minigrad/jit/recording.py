"""The array work of one eager call: each kernel, edit, range check, random draw and optimizer step, in order.

It is watched through Python's profiling hook, so the engine has no code for it and pays nothing otherwise. An array is
known by the memory that it shows, so views need no record of their own.
"""

from __future__ import annotations

import dis
import gc
import sys
from collections import defaultdict
from collections.abc import Callable, Sequence
from types import CodeType, FrameType
from typing import Any, NamedTuple

import numpy as np

from minigrad.autograd.sites import Site, is_engine, package_of
from minigrad.backend.aliasing import bounds, root_of
from minigrad.backend.cpu import CPU
from minigrad.backend.devices import vocabulary_of
from minigrad.backend.faults import Faults
from minigrad.backend.generator import Stream
from minigrad.backend.gpu import CuPyVocabulary
from minigrad.backend.vocabulary import Array, Vocabulary
from minigrad.core.graph import Node, clock
from minigrad.core.observer import Observer
from minigrad.core.tensor import Tensor
from minigrad.core.variable import wrap
from minigrad.jit.reach import IMPURE, PURE, Reach, Refusal, is_pure, is_users
from minigrad.jit.snapshot import Snapshot
from minigrad.kernels.kernel import Kernel, interpreted
from minigrad.nn.module import Module
from minigrad.ops import Operation
from minigrad.optim.packed import PackedOptimizer

KERNEL, STORE, WITHIN, DRAW, UPDATE = "kernel", "store", "within", "draw", "update"
CHECK, UPLOAD = "check", "upload"  # on the GPU: a range check whose answer comes later, and a copy from the host
ARGUMENT, CONSTANT, MADE = "argument", "constant", "made"
MOST_EVENTS = 5000
_DRAWS = ("words", "uniform", "normal", "integers", "bernoulli")
_VIEWS = {"view", "reshape", "transpose", "swapaxes", "__getitem__", "__len__", "broadcast_to"}
_GPU_LIBRARIES = {"cupy", "cupyx", "cupy_backends", "cuda"}
_STREAM_FILE = Stream.words.__code__.co_filename


class Memory:
    """The memory of one array. An argument's is new in every run, and a constant's never is."""

    def __init__(self, kind: str, array: Array) -> None:
        self.kind, self.array, self.bounds = kind, array, bounds(array)
        self.xp, self.first_values = vocabulary_of(array), None
        if kind == CONSTANT:
            self.first_values = array.copy("K") if self.xp is CPU else array.get(order="A")
        self.is_live, self.is_used, self.is_edited = kind != CONSTANT, False, False

    def overlaps(self, other: Memory) -> bool:
        return self.xp is other.xp and max(self.bounds[0], other.bounds[0]) < min(self.bounds[1], other.bounds[1])

    def holds(self, array: Array) -> bool:
        low, high = bounds(array)
        return self.bounds[0] <= low and high <= self.bounds[1]


class View(NamedTuple):
    memory: Memory
    array: Array


class Event(NamedTuple):
    kind: str
    owner: Any  # the kernel, the stream or the optimizer
    args: list[Any]  # with views in place of arrays
    results: list[Any]  # a view for each new array, and None for a view of an old one
    name: str


def significant(array: Array) -> list[int]:
    """The strides that are ever taken."""
    return [stride for stride, length in zip(array.strides, array.shape, strict=True) if length > 1 and array.size]


def _is_array(value: Any) -> bool:
    return isinstance(value, np.ndarray) or (type(value).__module__, type(value).__name__) == ("cupy", "ndarray")


def is_on_gpu(values: Sequence[Any]) -> bool:
    return any(isinstance(each, View) and each.memory.xp is not CPU for each in values)


def _users_site(frame: FrameType | None) -> Site | None:
    while frame and not is_users(frame):
        frame = frame.f_back
    return frame and Site.of(frame)


class Recording(Observer):
    def __init__(self, reach: Reach, snapshot: Snapshot | None, refusal: Refusal | None) -> None:
        self.reach, self.snapshot, self.refusal = reach, snapshot, refusal
        self.is_certain = False  # that the refusal comes from what the code did, and not from too early a snapshot
        self.start, self.roots = next(clock), list[Any]()  # the nodes that backward passes began at
        self.events: list[Event] = []
        self.codes: set[CodeType] = set()  # the user's, that ran
        self.views: dict[int, View] = {}
        self.by_root: defaultdict[int, list[Memory]] = defaultdict(list)
        self.tensors: dict[int, Any] = dict(snapshot.held) if snapshot else {}
        self.inside: FrameType | None = None  # the call that is being recorded as one event
        self.event: Event | None = None
        self.returned_item: Tensor | None = None
        self.kinds = {
            Kernel._interpret.__code__: KERNEL,
            Vocabulary.store.__code__: STORE,
            CuPyVocabulary.store.__code__: STORE,
            CuPyVocabulary.from_numpy.__code__: UPLOAD,
            Faults.watch.__code__: CHECK,
            type(CPU).within.__code__: WITHIN,
            PackedOptimizer._step.__code__: UPDATE,
            **{getattr(Stream, name).__code__: DRAW for name in _DRAWS},
        }
        for held in snapshot.held.values() if snapshot else ():
            if id(held.array) not in self.views:
                self._register(ARGUMENT, held.array)

    def run(self, function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        outer, self.top, collects = sys.getprofile(), sys._getframe(), gc.isenabled()
        with interpreted(), self:
            gc.disable()  # the collector runs code that is no part of the function
            sys.setprofile(self._notice)
            try:
                return function(*args, **kwargs)
            finally:
                outer.enable() if hasattr(outer, "enable") else sys.setprofile(outer)  # type: ignore[union-attr]
                del self.top
                if collects:
                    gc.enable()

    def refuse(self, why: str, frame: FrameType | None = None) -> None:
        if not self.is_certain:
            self.refusal, self.is_certain = Refusal(why, _users_site(frame or sys._getframe(1))), True

    # Memory

    def _register(self, kind: str, array: Array) -> View:
        view = self.views[id(array)] = View(Memory(kind, array), array)
        self.by_root[id(root_of(array))].append(view.memory)
        return view

    def known(self, array: Array) -> View | None:
        if id(array) not in self.views and (memories := self.by_root.get(id(root_of(array)))):
            around = [memory for memory in memories if memory.holds(array)]
            if len(around) != 1 and array.size:
                self.refuse("it is not clear which tensor an array is a part of")
            self.views[id(array)] = View((around or memories)[0], array)
        return self.views.get(id(array))

    def view_of(self, value: Any) -> Any:
        """An array that has not been seen was made from Python's values, which the guards hold fixed."""
        if not _is_array(value):
            return value
        if self.known(value) is None:
            root = root_of(value)
            self.views[id(value)] = View(memory := self._register(CONSTANT, root).memory, value)
            if significant(memory.first_values) != significant(root):
                self.refuse("it uses an array whose memory cannot be followed")
        self.views[id(value)].memory.is_used = True
        return self.views[id(value)]

    def check_not_numpys(self, view: View) -> None:
        outside = self.snapshot.arrays if self.snapshot and view.memory.kind == CONSTANT else ()
        if view.memory.xp is CPU and any(np.may_share_memory(view.array, each) for each in outside):
            self.refuse("it edits or returns a NumPy array from outside. Make that a tensor outside the function")

    def is_live(self, array: Array) -> bool:
        view = self.known(array)
        return view is not None and view.memory.is_live

    # Watching

    def _notice(self, frame: FrameType, event: str, arg: Any) -> None:
        if self.inside:
            if frame is self.inside and event == "return":
                self.inside = None
                self._end(arg)
        elif event == "call":
            self._called(frame)
        elif event == "c_call":
            owner = getattr(arg, "__self__", None)
            if _is_array(owner) and arg.__name__ not in _VIEWS and self.is_live(owner):
                self._read(arg.__name__, frame)
            elif is_users(frame) and not is_pure(arg):
                self.refuse(f"it calls {arg.__qualname__}()", frame)
        elif event == "return" and frame.f_code is wrap.__code__:
            self.tensors[id(arg)] = arg

    def _read(self, how: str, frame: FrameType) -> None:
        if not (how in ("item", "get") and self.returned_item is not None):
            self.refuse(f"it reads a tensor's values, through {how}()", frame)

    def _called(self, frame: FrameType) -> None:
        code, module = frame.f_code, frame.f_globals.get("__name__") or ""
        if code in self.kinds:
            self.inside, self.event = frame, None
            if self.refusal is None:
                self._begin(self.kinds[code], frame.f_locals, code)
        elif code.co_name == "__del__":
            self.inside, self.event = frame, None
        elif package_of(module) in _GPU_LIBRARIES:
            self.inside, self.event = frame, None
            given = [each for value in frame.f_locals.values() for each in (value if type(value) is tuple else [value])]
            if frame.f_back and is_users(frame.f_back):
                self.refuse(f"it calls {module}.{code.co_qualname}()", frame.f_back)
            elif code.co_name not in _VIEWS and any(_is_array(each) and self.is_live(each) for each in given):
                self._read(code.co_name, frame.f_back or frame)
        elif is_users(frame):
            self.reach.note(frame)
            self.codes.add(code)
        elif not is_engine(code.co_filename):
            self.reach.is_open |= module in ("dataclasses", "copy") and is_users(frame.f_back or frame)
            is_impure = package_of(module) not in PURE or module.startswith("numpy.random") or code.co_name in IMPURE
            if is_impure and not module.startswith("namedtuple_") and frame.f_back and is_users(frame.f_back):
                self.refuse(f"it calls {module}.{code.co_qualname}()", frame)
        elif module.startswith("minigrad.optim.lr_scheduler"):
            self.refuse("it uses a scheduler. Step that outside the function", frame)
        elif module.startswith("minigrad.nn.") and isinstance(owner := frame.f_locals.get("self"), Module):
            self.reach.note_method(type(owner), code)
        elif code.co_filename == _STREAM_FILE or module.startswith(("minigrad.utils", "minigrad.vision")):
            self.refuse("it seeds or shuffles" if code.co_filename == _STREAM_FILE else "it uses a data set", frame)

    def _begin(self, kind: str, variables: Any, code: Any) -> None:
        owner, name = variables["self"], code.co_name
        if kind == UPDATE:
            self._update(owner, variables["group"], variables["params"])
            return
        args = [variables[each] for each in code.co_varnames[1 : code.co_argcount]]
        args = list(map(self.view_of, [*args, *variables.get("args", ()), *variables.get("key", ())]))
        if kind == STORE:
            args[0].memory.is_live = args[0].memory.is_edited = True
            self.check_not_numpys(args[0])
        is_fixed = not any(isinstance(arg, View) and arg.memory.is_live for arg in args)
        if kind in (DRAW, CHECK) or not is_fixed or (kind == KERNEL and owner.is_users):
            self.event = Event(kind, owner, args, [], name)

    def _end(self, returned: Any) -> None:
        event = self.event
        if event is None:
            return
        if len(self.events) == MOST_EVENTS:
            self.refuse(f"it has more than {MOST_EVENTS:,} operations")
        if event.kind in (WITHIN, CHECK):
            event.results.append(returned)
        elif event.kind != STORE:
            for result in returned if type(returned) is tuple else (returned,):
                if not _is_array(result):
                    self.refuse("an operation raised, or gave something else than an array")
                    return
                if isinstance(result, np.ndarray) and is_on_gpu(event.args):
                    self.refuse("it copies a tensor from the GPU to the CPU")
                sources = [
                    arg.memory for arg in event.args if isinstance(arg, View) and root_of(arg.array) is root_of(result)
                ]
                if sources:
                    around = [memory for memory in sources if memory.holds(result)]
                    self.views.setdefault(id(result), View((around or sources)[0], result))
                is_new = not sources and self.known(result) is None
                event.results.append(self._register(MADE, result) if is_new else None)
        if event.kind != KERNEL or any(event.results):
            self.events.append(event)

    def _update(self, optimizer: Any, group: dict[str, Any], params: Sequence[Any]) -> None:
        names = optimizer._state_names(group)
        states = [optimizer.state.get(param, {}) for param in params]
        if not self.snapshot or id(group) not in self.snapshot.numbers or len(set(params)) < len(params):
            self.refusal = Refusal("its optimizer is made inside it, or lists a parameter twice")
        elif not all(
            isinstance(kind := state.get(name), Tensor)
            and (name == "step" or (kind.dtype, kind.device) == (p.dtype, p.device))
            for p, state in zip(params, states, strict=True)
            for name in names
        ):
            self.refusal = Refusal("the optimizer has only just made or converted its state", is_quiet=True)
        else:
            members = []
            for param, state in zip(params, states, strict=True):
                views = [self.view_of(each._array) for each in (param, *map(state.get, names))]
                for view in views:
                    view.memory.is_live = view.memory.is_edited = True
                members.append((views[0], self.view_of(param._grad._array), dict(zip(names, views[1:], strict=True))))
            steps = [float(state["step"]._array) if "step" in names else 0 for state in states]
            self.events.append(
                Event(UPDATE, optimizer, [dict(group), self.snapshot.numbers[id(group)], members, steps], [], "")
            )

    def computed(self, op: Operation, args: Sequence[Any], result: Tensor) -> None:
        self.check_known(args)

    def recorded(self, node: Node, args: Sequence[Any], result: Any) -> None:
        self._check_begun_inside(node.parents)

    def called(self, node: Any, args: Sequence[Any], results: Sequence[Any]) -> None:
        self._check_begun_inside(node.parents)

    def began(self, outputs: Sequence[Tensor], deposits: bool) -> None:
        self.roots += [getattr(each, "_node", None) for each in outputs]
        self._check_begun_inside(self.roots)

    def _check_begun_inside(self, nodes: Sequence[Any]) -> None:
        if self.refusal is None and any(node and node.parents and node.time < self.start for node in nodes):
            self.refusal = Refusal("it goes on with a graph that was begun outside", is_quiet=True)

    def unrepeatable(self, why: str) -> None:
        self.refuse(why)

    def overwritten(self, tensor: Tensor, source: Any) -> None:
        self.check_known((tensor, source))

    def check_known(self, values: Sequence[Any]) -> None:
        if self.snapshot and not self.inside and self.refusal is None:
            for each in values:
                if isinstance(each, Tensor) and id(each) not in self.tensors:
                    self.refusal = Refusal(
                        "it gets at a tensor in a way that cannot be followed", _users_site(sys._getframe())
                    )

    def taken_out(self, how: str, tensor: Tensor, result: Tensor | None) -> None:
        self.check_known((tensor,))
        if result is None and not self.inside and self.is_live(tensor._array):
            if how == "item()" and self._is_returning(sys._getframe(4)):
                self.returned_item = tensor
            else:
                self.refuse(f"it reads a tensor's values, through {how}")

    def _is_returning(self, frame: FrameType) -> bool:
        """Whether this is `return loss.item()`, in the function itself."""
        following = (each for each in dis.get_instructions(frame.f_code) if each.offset > frame.f_lasti)
        return frame.f_back is self.top and next(following).opname == "RETURN_VALUE"
