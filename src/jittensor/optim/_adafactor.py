from __future__ import annotations

from math import sqrt
from typing import Any

from jittensor.api.limits import finfo
from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten
from jittensor.optim._foreach import Batch, ForeachOptimizer, zeros
from jittensor.optim.optimizer import ParamsT

__all__ = ["Adafactor"]


class Adafactor(ForeachOptimizer):
    """Keeps a matrix's mean squares for its rows and columns only, and steps in proportion to the parameter's size."""

    _TAKES_COMPLEX = False

    def __init__(
        self,
        params: ParamsT,
        lr: float | Tensor = 1e-2,
        beta2_decay: float = -0.8,
        eps: tuple[float | None, float] = (None, 1e-3),
        d: float = 1.0,
        weight_decay: float = 0.0,
        *,
        foreach: bool | None = None,
        maximize: bool = False,
    ) -> None:
        if not beta2_decay <= 0:
            raise ValueError(f"Adafactor: beta2_decay must be at most 0, got {beta2_decay}")
        if not ((eps[0] is None or eps[0] >= 0) and eps[1] >= 0):
            raise ValueError(f"Adafactor: invalid eps: {eps}")
        if not d >= 1:
            raise ValueError(f"Adafactor: the clipping threshold d must be at least 1, got {d}")
        defaults = {
            "lr": lr, "beta2_decay": beta2_decay, "eps": eps, "d": d, "weight_decay": weight_decay, "foreach": foreach,
            "maximize": maximize,
        }  # fmt: skip
        super().__init__(params, defaults, ("lr", "weight_decay"))

    def _first_state(self, group: dict[str, Any], param: Tensor) -> dict[str, Any]:
        if param.dim() < 2:
            return zeros(param, "variance")
        *stack, rows, columns = param.shape
        return {"row_var": param.new_zeros((*stack, rows, 1)), "col_var": param.new_zeros((*stack, 1, columns))}

    def _kind(self, param: Tensor) -> tuple[Any, ...]:
        return *super()._kind(param), param.dim() < 2

    def _apply(self, group: dict[str, Any], batch: Batch) -> None:
        step, (floor, least_size) = batch.scalars["step"], group["eps"]
        floor = finfo(batch.params[0].dtype).eps if floor is None else float(floor)
        share, rate = step ** group["beta2_decay"], min(float(group["lr"]), 1 / sqrt(step))
        lengths = [rate * max(least_size, size) for size in _root_mean_squares(batch.params)]
        batch.decay(group, decoupled=True)
        if batch.params[0].dim() < 2:
            moves = _unfactored(batch.grads, batch.states, share)
        else:
            moves = _factored(batch.grads, batch.states, share, floor)
        aten._foreach_clamp_min_(moves, floor * floor)
        aten._foreach_rsqrt_(moves)
        aten._foreach_mul_(moves, batch.grads)
        for param, move, length, size in zip(batch.params, moves, lengths, _root_mean_squares(moves), strict=True):
            param.add_(move, alpha=-length / max(1, size / group["d"]))


def _root_mean_squares(tensors: list[Tensor]) -> list[float]:
    norms = aten.stack(aten._foreach_norm(tensors)).tolist()
    return [norm / sqrt(each.numel() or 1) for norm, each in zip(norms, tensors, strict=True)]


def _unfactored(grads: list[Tensor], states: list[dict[str, Any]], share: float) -> list[Tensor]:
    """Update the mean squares of vectors, and return copies."""
    variances = [state["variance"] for state in states]
    aten._foreach_lerp_(variances, aten._foreach_mul(grads, grads), share)
    return [each.clone() for each in variances]


def _factored(grads: list[Tensor], states: list[dict[str, Any]], share: float, floor: float) -> list[Tensor]:
    """Update the mean squares of matrices' rows and columns, and return estimates of those of their elements."""
    rows, columns = ([state[key] for state in states] for key in ("row_var", "col_var"))
    for means, dim in ((rows, -1), (columns, -2)):
        latest = [aten.linalg_vector_norm(grad, 2, (dim,), True) for grad in grads]
        aten._foreach_pow_(latest, 2)
        aten._foreach_div_(latest, [float(grad.shape[dim] or 1) for grad in grads])
        aten._foreach_lerp_(means, latest, share)
    overall = [each.mean(-2, True) for each in rows]
    aten._foreach_clamp_min_(overall, floor)
    return aten._foreach_mul(aten._foreach_div(rows, overall), columns)
