from __future__ import annotations

from collections.abc import Callable
from typing import Any

from jittensor.autograd.grad_mode import enable_grad, no_grad
from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten
from jittensor.optim._line_search import Point, WolfeSearch
from jittensor.optim.optimizer import Optimizer, ParamsT

__all__ = ["LBFGS"]


class LBFGS(Optimizer):
    """A quasi-Newton method, which estimates curvature from its last `history_size` steps.

    It takes one group of parameters, on one device. `line_search_fn` is None or "strong_wolfe".
    """

    def __init__(
        self,
        params: ParamsT,
        lr: float | Tensor = 1,
        max_iter: int = 20,
        max_eval: int | None = None,
        tolerance_grad: float = 1e-7,
        tolerance_change: float = 1e-9,
        history_size: int = 100,
        line_search_fn: str | None = None,
    ) -> None:
        if (isinstance(lr, Tensor) and lr.numel() != 1) or not lr >= 0:
            raise ValueError(f"LBFGS: invalid learning rate: {lr}")
        defaults = {
            "lr": lr, "max_iter": max_iter, "max_eval": max_iter * 5 // 4 if max_eval is None else max_eval,
            "tolerance_grad": tolerance_grad, "tolerance_change": tolerance_change, "history_size": history_size,
            "line_search_fn": line_search_fn,
        }  # fmt: skip
        super().__init__(params, defaults)
        self._group()

    def _group(self) -> dict[str, Any]:
        if len(self.param_groups) != 1:
            raise ValueError("LBFGS doesn't support per-parameter options (parameter groups)")
        return self.param_groups[0]

    def step(self, closure: Callable[[], Any]) -> Any:  # type: ignore[override]
        """Iterate up to `max_iter` times. `closure` computes the loss and gradients. The first loss is returned."""
        group = self._group()
        if group["line_search_fn"] not in (None, "strong_wolfe"):
            raise RuntimeError(f"LBFGS: only 'strong_wolfe' is supported, got {group['line_search_fn']!r}")
        state = self.state[group["params"][0]]
        state.update(func_evals=state.get("func_evals", 0), n_iter=state.get("n_iter", 0))
        with no_grad():
            return _minimize(_Objective(group["params"], closure, state), group, state)


class _Objective:
    """The loss as a function of one real vector, which holds all the parameters."""

    def __init__(self, params: list[Tensor], closure: Callable[[], Any], state: dict[str, Any]) -> None:
        self._params, self._closure, self._state = params, closure, state
        self._reals = [_real(param) for param in params]
        self.evaluations = 0

    def evaluate(self) -> tuple[Any, Tensor]:
        with enable_grad():
            loss = self._closure()
        self.evaluations += 1
        self._state["func_evals"] += 1
        grads = [aten.zeros_like(param) if param.grad is None else param.grad.to_dense() for param in self._params]
        return loss, aten.cat([_real(grad).reshape(-1) for grad in grads])

    def move(self, direction: Tensor, step: float) -> None:
        parts = direction.split([each.numel() for each in self._reals])
        aten._foreach_add_(self._reals, list(map(Tensor.view_as, parts, self._reals)), alpha=step)

    def search(self, direction: Tensor, start: Point, step: float, retries: int) -> Point:
        """Find how far to move, without moving."""
        origin = [each.clone() for each in self._reals]

        def probe(step: float) -> Point:
            self.move(direction, step)
            loss, grad = self.evaluate()
            point = Point(step, float(loss), grad.dot(direction).item(), grad)
            aten._foreach_copy_(self._reals, origin)
            return point

        return WolfeSearch(probe, start, retries, 1e-9 / _largest(direction)).run(step)


def _real(tensor: Tensor) -> Tensor:
    return aten.view_as_real(tensor.resolve_conj()) if tensor.is_complex() else tensor


def _largest(vector: Tensor) -> float:
    return aten.linalg_vector_norm(vector, float("inf")).item()


def _minimize(objective: _Objective, group: dict[str, Any], state: dict[str, Any]) -> Any:
    first_loss, grad = objective.evaluate()
    loss, tolerance = float(first_loss), group["tolerance_change"]
    for remaining in reversed(range(group["max_iter"])):
        if _largest(grad) <= group["tolerance_grad"]:
            break
        state["n_iter"] += 1
        step = float(group["lr"])
        if state["n_iter"] == 1:
            state.update(old_dirs=[], old_stps=[], ro=[], H_diag=1)
            direction, step = -grad, step / max(1, grad.abs().sum().item())
        else:
            _remember(state, grad, group["history_size"])
            direction = _newton_direction(state, grad)
        state.update(d=direction, t=step, prev_flat_grad=grad, prev_loss=loss)
        if (slope := grad.dot(direction).item()) > -tolerance or slope == 0:
            break
        if group["line_search_fn"]:
            retries = group["max_eval"] - objective.evaluations
            state["t"], loss, _, grad = objective.search(direction, Point(0.0, loss, slope, grad), step, retries)
        objective.move(direction, state["t"])
        if not remaining:
            break
        if not group["line_search_fn"]:
            result, grad = objective.evaluate()
            loss = float(result)
        has_stalled = _largest(direction) * state["t"] <= tolerance or abs(loss - state["prev_loss"]) < tolerance
        if has_stalled or objective.evaluations >= group["max_eval"]:
            break
    return first_loss


def _remember(state: dict[str, Any], grad: Tensor, history_size: int) -> None:
    """Add the last move, and the change of gradient along it, to the history if the loss curved upwards there."""
    change, move = grad - state["prev_flat_grad"], state["d"] * state["t"]
    if (curvature := change.dot(move)) > 1e-10:
        for key, latest in (("old_dirs", change), ("old_stps", move), ("ro", curvature.reciprocal())):
            state[key] = [*state[key], latest][max(0, len(state[key]) + 1 - history_size) :]
        state["H_diag"] = curvature / change.dot(change)
    state.setdefault("al", [None] * history_size)  # PyTorch's scratch list, which it too writes before it reads


def _newton_direction(state: dict[str, Any], grad: Tensor) -> Tensor:
    """The estimate of the inverse Hessian times the negative gradient, by Nocedal's two loops over the history."""
    history = list(zip(state["old_dirs"], state["old_stps"], map(float, state["ro"]), strict=True))
    direction, weights = -grad, []
    for change, move, scale in reversed(history):
        weights.append(move.dot(direction).item() * scale)
        direction.add_(change, alpha=-weights[-1])
    direction.mul_(state["H_diag"])
    for change, move, scale in history:
        direction.add_(move, alpha=weights.pop() - change.dot(direction).item() * scale)
    return direction
