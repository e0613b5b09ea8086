from __future__ import annotations

from typing import Any

from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten
from jittensor.optim._foreach import Batch, ForeachOptimizer, average_squares, roots_plus, zeros
from jittensor.optim.optimizer import ParamsT

__all__ = ["RMSprop"]


class RMSprop(ForeachOptimizer):
    """Steps along the gradient, divided by its running root mean square or, if `centered`, its deviation."""

    def __init__(
        self,
        params: ParamsT,
        lr: float | Tensor = 1e-2,
        alpha: float = 0.99,
        eps: float = 1e-8,
        weight_decay: float = 0,
        momentum: float = 0,
        centered: bool = False,
        capturable: bool = False,
        foreach: bool | None = None,
        maximize: bool = False,
        differentiable: bool = False,
    ) -> None:
        defaults = {
            "lr": lr, "momentum": momentum, "alpha": alpha, "eps": eps, "centered": centered,
            "weight_decay": weight_decay, "capturable": capturable, "foreach": foreach, "maximize": maximize,
            "differentiable": differentiable,
        }  # fmt: skip
        super().__init__(params, defaults, ("lr", "eps", "momentum", "weight_decay", "alpha"))

    def _first_state(self, group: dict[str, Any], param: Tensor) -> dict[str, Any]:
        needed = {"square_avg": True, "momentum_buffer": group["momentum"] > 0, "grad_avg": group["centered"]}
        return zeros(param, *filter(needed.get, needed))

    def _apply(self, group: dict[str, Any], batch: Batch) -> None:
        lr, kept, momentum, eps = (float(group[key]) for key in ("lr", "alpha", "momentum", "eps"))
        batch.decay(group)
        average_squares(squares := batch["square_avg"], batch.grads, kept)
        if group["centered"]:
            aten._foreach_lerp_(means := batch["grad_avg"], batch.grads, 1 - kept)
            squares = aten._foreach_addcmul(squares, means, means, -1.0)
        sizes = roots_plus(squares, eps)
        if momentum > 0:
            aten._foreach_mul_(velocities := batch["momentum_buffer"], momentum)
            aten._foreach_addcdiv_(velocities, batch.grads, sizes)
            aten._foreach_add_(batch.params, velocities, alpha=-lr)
        else:
            aten._foreach_addcdiv_(batch.params, batch.grads, sizes, -lr)
