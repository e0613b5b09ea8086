from __future__ import annotations

from math import sqrt
from typing import Any

from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten
from jittensor.optim._foreach import Batch, ForeachOptimizer, average_squares, roots_plus, zeros
from jittensor.optim.optimizer import ParamsT

__all__ = ["RAdam"]


class RAdam(ForeachOptimizer):
    """Adam that damps its first steps by how uncertain the mean square still is, and begins with momentum alone."""

    def __init__(
        self,
        params: ParamsT,
        lr: float | Tensor = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
        decoupled_weight_decay: bool = False,
        *,
        foreach: bool | None = None,
        maximize: bool = False,
        capturable: bool = False,
        differentiable: bool = False,
    ) -> None:
        defaults = {
            "lr": lr, "betas": betas, "eps": eps, "weight_decay": weight_decay, "maximize": maximize,
            "foreach": foreach, "capturable": capturable, "decoupled_weight_decay": decoupled_weight_decay,
            "differentiable": differentiable,
        }  # fmt: skip
        super().__init__(params, defaults, ("lr", "eps", "weight_decay"))

    def _first_state(self, group: dict[str, Any], param: Tensor) -> dict[str, Any]:
        return zeros(param, "exp_avg", "exp_avg_sq")

    def _apply(self, group: dict[str, Any], batch: Batch) -> None:
        (beta1, beta2), means, squares = map(float, group["betas"]), batch["exp_avg"], batch["exp_avg_sq"]
        step = batch.scalars["step"]
        batch.decay(group, group["decoupled_weight_decay"])
        aten._foreach_lerp_(means, batch.grads, 1 - beta1)
        average_squares(squares, batch.grads, beta2)
        rate, filled = float(group["lr"]) / (1 - beta1**step), 1 - beta2**step
        # The number of steps that the mean square spans: in the limit, and now.
        limit = 2 / (1 - beta2) - 1
        span = limit - 2 * step * beta2**step / filled
        if span <= 5:
            aten._foreach_add_(batch.params, means, alpha=-rate)
            return
        rate *= sqrt(filled * (span - 4) * (span - 2) * limit / ((limit - 4) * (limit - 2) * span))
        aten._foreach_addcdiv_(batch.params, means, roots_plus(squares, float(group["eps"])), -rate)
