"""Limited-memory BFGS."""

from collections.abc import Callable, Iterable
from typing import Any

from minigrad.core.functions.joining import cat
from minigrad.core.grad_mode import enable_grad, no_grad
from minigrad.core.observer import tell
from minigrad.core.tensor import Tensor
from minigrad.optim.line_search import Point, WolfeSearch
from minigrad.optim.optimizer import Optimizer

LEAST_CURVATURE = 1e-10  # a move that shows less would make the estimate of the Hessian singular


def _remember(state: dict[str, Any], grad: Tensor, history_size: int) -> None:
    """Add the last move, and the change of gradient that it brought, to the history."""
    move, change = state["d"] * state["t"], grad - state["prev_flat_grad"]
    curvature = change.dot(move)
    if curvature > LEAST_CURVATURE:
        for name, newest in (("old_stps", move), ("old_dirs", change), ("ro", 1 / curvature)):
            state[name] = [*state[name], newest][-history_size:]
        state["H_diag"] = curvature / change.dot(change)


def _newton_direction(state: dict[str, Any], grad: Tensor, history_size: int) -> Tensor:
    """−H⁻¹ · grad, for the Hessian that the history implies: one pass back through it, and one forward."""
    history = list(enumerate(zip(state["old_stps"], state["old_dirs"], state["ro"], strict=True)))
    shares, direction = state.setdefault("al", [None] * history_size), -grad
    for i, (move, change, scale) in reversed(history):
        shares[i] = move.dot(direction) * scale
        direction = direction - shares[i] * change
    direction = direction * state["H_diag"]
    for i, (move, change, scale) in history:
        direction = direction + (shares[i] - change.dot(direction) * scale) * move
    return direction


class LBFGS(Optimizer):
    """Newton's method, with the curvature estimated from recent moves. One `step` makes up to `max_iter` of them.

    >>> w = minigrad.zeros(2, requires_grad=True)
    >>> optimizer = LBFGS([w], line_search_fn="strong_wolfe")
    >>> def closure():
    ...     optimizer.zero_grad()
    ...     loss = (w[0] - 3) ** 2 + 10 * (w[1] + 1) ** 2
    ...     loss.backward()
    ...     return loss
    >>> optimizer.step(closure).item(), w.detach().round(decimals=3)
    (19.0, tensor([ 3., -1.]))
    """

    def __init__(
        self,
        params: Iterable[Any],
        lr: float = 1,
        max_iter: int = 20,
        max_eval: int | None = None,
        tolerance_grad: float = 1e-7,
        tolerance_change: float = 1e-9,
        history_size: int = 100,
        line_search_fn: str | None = None,
    ) -> None:
        if not lr >= 0:
            raise ValueError(f"LBFGS: Invalid lr value: {lr}. It must be 0 or more.")
        if history_size < 1:
            raise ValueError(f"LBFGS: Invalid history_size value: {history_size}. It must be 1 or more.")
        limits = dict(lr=lr, max_iter=max_iter, max_eval=max_iter * 5 // 4 if max_eval is None else max_eval)
        tolerances = dict(tolerance_grad=tolerance_grad, tolerance_change=tolerance_change)
        super().__init__(params, dict(limits | tolerances, history_size=history_size, line_search_fn=line_search_fn))

    def add_param_group(self, param_group: dict[str, Any]) -> None:
        if self.param_groups:
            raise ValueError("LBFGS treats all parameters as one vector, so it takes only one parameter group")
        super().add_param_group(param_group)

    def _flat_grad(self) -> Tensor:
        return cat([p.new_zeros(p.numel()) if p._grad is None else p._grad.reshape(-1) for p in self._all_params()])

    def _move(self, direction: Tensor, t: Any) -> None:
        params = self._all_params()
        for param, part in zip(params, (direction * t).split([each.numel() for each in params]), strict=True):
            param.add_(part.view_as(param))

    def _search(self, evaluate: Callable[[], Any], start: Point, direction: Tensor, t: Any, retries: int) -> Point:
        """The best point that the line search finds. The parameters stay at the start."""
        origin = [(param, param.clone()) for param in self._all_params()]

        def probe(t: Any) -> Point:
            self._move(direction, t)
            loss, grad = float(evaluate()), self._flat_grad()
            for param, values in origin:
                param.copy_(values)
            return Point(t, loss, grad, grad.dot(direction))

        return WolfeSearch(probe, start, retries).run(t, direction.abs().max())

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        """`closure` clears the gradients, computes the loss, calls backward and returns the loss. Gives its first."""
        if closure is None:
            raise TypeError("LBFGS.step needs a closure that recomputes the loss and its gradients: step(closure)")
        group = self.param_groups[0]
        if group["line_search_fn"] not in (None, "strong_wolfe"):
            raise RuntimeError(f"LBFGS: line_search_fn is None or 'strong_wolfe', not {group['line_search_fn']!r}")
        state = self.state[group["params"][0]]  # as in PyTorch, the first parameter keeps the state of all
        state.update(func_evals=state.get("func_evals", 0), n_iter=state.get("n_iter", 0))

        def evaluate() -> Any:
            state["func_evals"] += 1
            with enable_grad():
                loss = closure()
            if loss is None:
                raise TypeError("LBFGS.step: the closure returned None. End it with `return loss`.")
            tell("stepping", self)
            return loss

        last_eval = state["func_evals"] + group["max_eval"]
        first = evaluate()
        with no_grad():
            self._descend(evaluate, float(first), state, last_eval)
        return first

    def _descend(self, evaluate: Callable[[], Any], loss: float, state: dict[str, Any], last_eval: int) -> None:
        group, grad = self.param_groups[0], self._flat_grad()
        lr, negligible = float(group["lr"]), group["tolerance_change"]
        for moves_left in reversed(range(group["max_iter"])):
            if grad.abs().max() <= group["tolerance_grad"]:
                return
            state["n_iter"] += 1
            if state["n_iter"] == 1:  # nothing is known of the curvature yet, so the first move is a short one
                direction, t = -grad, min(1.0, 1 / grad.abs().sum()) * lr
                state.update(d=direction, t=t, old_dirs=[], old_stps=[], ro=[], H_diag=1)
            else:
                _remember(state, grad, group["history_size"])
                direction, t = _newton_direction(state, grad, group["history_size"]), lr
            state.update(d=direction, t=t, prev_flat_grad=grad, prev_loss=loss)
            start = Point(0, loss, grad, grad.dot(direction))
            if start.slope > -negligible:
                return
            if group["line_search_fn"]:
                t, loss, grad, _ = self._search(evaluate, start, direction, t, last_eval - state["func_evals"])
                state["t"] = t
            self._move(direction, t)
            if moves_left and not group["line_search_fn"]:
                loss, grad = float(evaluate()), self._flat_grad()
            has_stalled = (direction * t).abs().max() <= negligible or abs(loss - start.loss) < negligible
            if has_stalled or state["func_evals"] >= last_eval:
                return
