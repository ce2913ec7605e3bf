"""When to replay, when to record, and when to leave a function alone."""

from __future__ import annotations

import functools
import threading
import warnings
from collections.abc import Callable
from types import MethodType
from typing import Any

from minigrad.autograd.sites import definition_of, here
from minigrad.backend import gpu
from minigrad.core.observer import watching
from minigrad.jit.guards import Facts, first_change
from minigrad.jit.reach import Reach, Refusal
from minigrad.jit.recording import Recording
from minigrad.jit.replay import MISS, Replay, replay_of
from minigrad.jit.snapshot import Snapshot
from minigrad.kernels import runtime
from minigrad.kernels.tracer import Untraceable
from minigrad.nn.module import Module

MOST_VERSIONS = 8
FREE_TRIES = 8  # recordings that need not pay; after them, each waits four times as long as the one before
PAYS_FROM = 100  # replays
FUTILE_FROM = 6  # versions in a row, with no replay between them
_RECORDING = threading.Lock()


class CompileWarning(UserWarning):
    """A compiled function runs eagerly. It is right, but no faster."""


class BackOff:
    """Recording is slow, so it is tried ever more rarely for as long as replays do not make up for it."""

    def __init__(self) -> None:
        self.tries = 0  # since they last paid
        self.paid_at = 0  # the count of replays then
        self.wait = 0  # calls

    def is_due(self, replays: int) -> bool:
        """Asked at each call that no version can replay."""
        self.wait -= 1
        if replays >= self.paid_at + PAYS_FROM:
            self.tries, self.paid_at, self.wait = 0, replays, 0
        return self.wait <= 0

    def tried(self) -> None:
        self.tries += 1
        self.wait = 4 ** (self.tries - FREE_TRIES + 2) if self.tries >= FREE_TRIES else 0


class Repeats:
    """Counts how many times in a row it is shown the value that it had."""

    def __init__(self, value: Any) -> None:
        self.value, self.count = value, 0

    def of(self, value: Any) -> int:
        self.value, self.count = value, self.count + 1 if value == self.value else 0
        return self.count


class Compiled:
    """A function that replays itself as native code where it can. Print it to see its programs."""

    def __init__(self, function: Callable[..., Any], must_replay: bool = False) -> None:
        functools.update_wrapper(self, function, updated=())
        self.function, self.must_replay = function, must_replay
        self.reach = Reach()
        self.versions: list[Replay] = []
        self.dropped_runs = 0  # of the versions that have made way for others
        self.back_off = BackOff()
        self.when_kept, self.when_refused = Repeats(0), Repeats(None)  # they repeat if nothing is replayed in between
        self.refusal: Refusal | None = None
        self.has_warned = False
        self.latest: Facts = {}  # of the last snapshot

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if watching:  # an observer must see every step
            return self.function(*args, **kwargs)
        for version in self.versions:
            result = version.call(args, kwargs)
            if result is not MISS:
                return result
        if not (self.back_off.is_due(self._all_runs) and _RECORDING.acquire(blocking=False)):
            return self.function(*args, **kwargs)
        try:
            return self._record(args, kwargs)
        finally:
            _RECORDING.release()

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        return self if instance is None else MethodType(self, instance)

    def __reduce__(self) -> tuple[Any, ...]:
        return Compiled, (self.function, self.must_replay)

    @property
    def runs(self) -> int:
        """How many calls the present versions have replayed."""
        return sum(version.executable.runs for version in self.versions)

    @property
    def _all_runs(self) -> int:
        return self.runs + self.dropped_runs

    def _snapshot(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Snapshot:
        if not (runtime.is_available() or gpu.is_available()):
            raise Refusal("native code cannot run here")
        try:
            return Snapshot(self.reach, self.function, args, kwargs)
        except RecursionError:
            raise Refusal("it reaches data that is nested too deeply") from None

    def _record(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """Run eagerly, and keep a replay of that if it would be right."""
        self.back_off.tried()
        known, snapshot, refusal = len(self.reach), None, None
        try:
            snapshot = self._snapshot(args, kwargs)
        except Refusal as caught:
            refusal = caught.with_traceback(None)
        recording = Recording(self.reach, snapshot, refusal)
        result = recording.run(self.function, args, kwargs)
        if len(self.reach) > known and not (recording.refusal and recording.is_certain):
            return result  # the snapshot was taken without knowing all that the code names
        try:
            if recording.refusal or snapshot is None:
                raise recording.refusal or Refusal("")
            self._keep(snapshot, recording, result, self._snapshot(args, kwargs))
        except Refusal as caught:
            self._refused(caught.with_traceback(None), recording.is_certain)
        except (Untraceable, MemoryError, OSError, RecursionError) as error:  # the call's own result must not be lost
            self._refused(Refusal(f"compiling it failed with {type(error).__name__}: {error}"), True)
        return result

    def _keep(self, snapshot: Snapshot, recording: Recording, result: Any, later: Snapshot) -> None:
        if path := first_change(snapshot.facts, later.facts, by_guards=False):
            raise self.reach.refusal(path, "is changed by the function itself")
        for code in snapshot.unreached(recording.codes):
            raise Refusal(f"the variables of {code.co_qualname} cannot be followed")
        version = replay_of(snapshot, recording, result)
        earlier, self.latest = self.latest, snapshot.facts
        if self.when_kept.of(self._all_runs) < FUTILE_FROM:
            self.refusal = None
        elif path := first_change(earlier, snapshot.facts, by_guards=True):
            self._refused(self.reach.refusal(path, "keeps changing"), True)
        else:
            self._refused(Refusal("its shapes depend on its data"), True)
        self._add(version)

    def _add(self, version: Replay) -> None:
        """Versions are tried in order: the new one first, unless the busiest has paid. The idlest makes way."""
        versions = sorted(self.versions, key=lambda each: -each.executable.runs)
        if len(versions) == MOST_VERSIONS:
            self.dropped_runs += versions.pop().executable.runs
        versions.insert(1 if versions and versions[0].executable.runs >= PAYS_FROM else 0, version)
        self.versions = versions

    def _refused(self, refusal: Refusal, is_certain: bool) -> None:
        """What happens on one call only, such as a layer's setting itself up, gets no notice."""
        is_repeated = self.when_refused.of((self._all_runs, refusal.why)) > 0 and self.refusal is not None
        self.refusal = refusal
        if refusal.is_quiet or not (is_certain or is_repeated):
            return
        site = refusal.site or definition_of(self.function) or here()
        text = f"compile: {self._name} runs eagerly, because {refusal.why}.\n  {site.quoted()}"
        if self.must_replay:
            raise RuntimeError(text.replace("runs eagerly", "cannot be compiled with fullgraph=True", 1))
        if not self.has_warned:
            self.has_warned = True
            warnings.warn_explicit(text, CompileWarning, site.code.co_filename, site.line)

    @property
    def _name(self) -> str:
        return getattr(self.function, "__name__", type(self.function).__name__)

    def __str__(self) -> str:
        parts = [
            f"{self._name}({version.given}), replayed {version.executable.runs:,} times, {version.executable}:"
            f"\n{version.listing}"
            for version in self.versions
        ]
        if self.refusal:
            where = f"\n  {self.refusal.site.quoted()}" if self.refusal.site else ""
            parts.append(f"{self._name} last ran eagerly, because {self.refusal.why}.{where}")
        return "\n\n".join(parts) or f"{self._name} is not compiled yet: that happens during its second call."


class OptimizedModule(Module):
    """A module whose calls are compiled. It has PyTorch's name, so that `state_dict` has PyTorch's keys."""

    def __init__(self, module: Module, must_replay: bool) -> None:
        super().__init__()
        self.add_module("_orig_mod", module)
        vars(self)["forward"] = Compiled(module, must_replay)

    @property
    def training(self) -> bool:  # type: ignore[override]
        return self._orig_mod.training

    def __len__(self) -> int:
        return len(self._orig_mod)

    def __bool__(self) -> bool:
        return True

    def __getattr__(self, name: str) -> Any:
        if "forward" not in vars(self):
            raise AttributeError(name)
        return getattr(self._orig_mod, name)

    def __setattr__(self, name: str, value: Any) -> None:
        is_own = name in vars(self) and name != "training"
        super().__setattr__(name, value) if is_own else setattr(self._orig_mod, name, value)


def compile(
    model: Any = None,
    *,
    fullgraph: bool = False,
    dynamic: bool | None = None,
    backend: Any = "inductor",
    mode: str | None = None,
    options: Any = None,
    disable: bool = False,
) -> Any:
    """Make a function, such as a whole training step, or a module, run as native code from its third call on.

    The results are eager mode's, to rounding, whatever changes between calls. What cannot be replayed runs eagerly
    with one notice, or with `fullgraph=True` raises. `mode` and `dynamic` are hints about speed, and are accepted.

    >>> @minigrad.compile
    ... def spread(x):
    ...     return (x - x.mean()).abs().sum()
    >>> [spread(minigrad.tensor([0.0, n])).item() for n in (1, 2, 3)], spread.runs
    ([1.0, 2.0, 3.0], 1)
    """
    if backend not in ("inductor", "eager", "aot_eager") or options:
        raise NotImplementedError(
            f"compile: minigrad does not implement {'options' if options else f'backend={backend!r}'}"
        )
    if mode not in (None, "default", "reduce-overhead", "max-autotune", "max-autotune-no-cudagraphs"):
        raise RuntimeError(f"compile: Unrecognized mode={mode!r}")
    if model is None:
        return functools.partial(compile, fullgraph=fullgraph, backend=backend, disable=disable)
    if not callable(model):
        raise TypeError(f"compile: expected a function or a module, not {type(model).__name__}")
    if disable or backend != "inductor":
        return model
    return OptimizedModule(model, fullgraph) if isinstance(model, Module) else Compiled(model, fullgraph)
