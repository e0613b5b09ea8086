from __future__ import annotations

from collections.abc import Callable
from math import sqrt
from typing import Any

from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten
from jittensor.optim._foreach import Batch, ForeachOptimizer, zeros
from jittensor.optim.optimizer import ParamsT

__all__ = ["Muon"]


class Muon(ForeachOptimizer):
    """Momentum for matrices, whose step is made nearly orthogonal by Newton-Schulz iterations in bfloat16."""

    _SCALARS = ()
    _TAKES_COMPLEX = False

    def __init__(
        self,
        params: ParamsT,
        lr: float = 1e-3,
        weight_decay: float = 0.1,
        momentum: float = 0.95,
        nesterov: bool = True,
        ns_coefficients: tuple[float, float, float] = (3.4445, -4.775, 2.0315),
        eps: float = 1e-7,
        ns_steps: int = 5,
        adjust_lr_fn: str | None = None,
    ) -> None:
        if adjust_lr_fn not in _RATE_FACTORS:
            raise ValueError(f"Muon: adjust_lr_fn must be one of {list(_RATE_FACTORS)}, got {adjust_lr_fn!r}")
        defaults = {
            "lr": lr, "weight_decay": weight_decay, "momentum": momentum, "nesterov": nesterov,
            "ns_coefficients": ns_coefficients, "eps": eps, "ns_steps": ns_steps, "adjust_lr_fn": adjust_lr_fn,
        }  # fmt: skip
        super().__init__(params, defaults, ("lr", "momentum", "weight_decay"))
        for group in self.param_groups:
            _check_matrices(group["params"])

    def _first_state(self, group: dict[str, Any], param: Tensor) -> dict[str, Any]:
        return zeros(param, "momentum_buffer")

    def _apply(self, group: dict[str, Any], batch: Batch) -> None:
        _check_matrices(batch.params)
        if group["ns_steps"] >= 100 or len(group["ns_coefficients"]) != 3:
            raise ValueError("Muon: ns_steps must be less than 100, and ns_coefficients must be three numbers")
        momentum, directions = float(group["momentum"]), batch["momentum_buffer"]
        aten._foreach_lerp_(directions, batch.grads, 1 - momentum)
        if group["nesterov"]:
            directions = aten._foreach_lerp(batch.grads, directions, momentum)
        batch.decay(group, decoupled=True)
        for param, direction in zip(batch.params, directions, strict=True):
            if param.numel():
                rate = float(group["lr"]) * _RATE_FACTORS[group["adjust_lr_fn"]](*param.shape)
                param.add_(_orthogonalized(direction.bfloat16(), group), alpha=-rate)


def _tallness(rows: int, columns: int) -> float:
    return sqrt(max(1, rows / columns))


_RATE_FACTORS: dict[str | None, Callable[[int, int], float]] = {
    None: _tallness,
    "original": _tallness,
    "match_rms_adamw": lambda rows, columns: 0.2 * sqrt(max(rows, columns)),
}


def _check_matrices(params: list[Tensor]) -> None:
    for param in params:
        if param.dim() != 2:
            raise ValueError(f"Muon only supports 2D parameters, but one has the shape {tuple(param.shape)}")


def _orthogonalized(matrix: Tensor, group: dict[str, Any]) -> Tensor:
    """Drive the singular values towards 1, by applying an odd polynomial of degree five to them again and again."""
    if matrix.size(0) > matrix.size(1):  # the Gram matrix of the transpose is smaller
        return _orthogonalized(matrix.t(), group).t()
    linear, cubic, quintic = group["ns_coefficients"]
    matrix = matrix / aten.linalg_vector_norm(matrix).clamp_min_(group["eps"])
    for _ in range(group["ns_steps"]):
        gram = matrix.mm(matrix.t())
        matrix = matrix.addmm(gram.addmm(gram, gram, beta=cubic, alpha=quintic), matrix, beta=linear)
    return matrix
