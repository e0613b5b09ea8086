from __future__ import annotations

from typing import Any

from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten
from jittensor.optim._foreach import Batch, ForeachOptimizer, zeros
from jittensor.optim.optimizer import ParamsT

__all__ = ["Adamax"]


class Adamax(ForeachOptimizer):
    """Adam with a decaying maximum of the gradient's magnitude in place of its root mean square."""

    def __init__(
        self,
        params: ParamsT,
        lr: float | Tensor = 2e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
        foreach: bool | None = None,
        *,
        maximize: bool = False,
        differentiable: bool = False,
        capturable: bool = False,
    ) -> None:
        defaults = {
            "lr": lr, "betas": betas, "eps": eps, "weight_decay": weight_decay, "foreach": foreach,
            "maximize": maximize, "differentiable": differentiable, "capturable": capturable,
        }  # fmt: skip
        super().__init__(params, defaults, ("lr", "eps", "weight_decay"))

    def _first_state(self, group: dict[str, Any], param: Tensor) -> dict[str, Any]:
        return zeros(param, "exp_avg", "exp_inf")

    def _apply(self, group: dict[str, Any], batch: Batch) -> None:
        (beta1, beta2), means, peaks = map(float, group["betas"]), batch["exp_avg"], batch["exp_inf"]
        batch.decay(group)
        aten._foreach_lerp_(means, batch.grads, 1 - beta1)
        magnitudes = aten._foreach_abs(batch.grads)
        aten._foreach_add_(magnitudes, float(group["eps"]))
        aten._foreach_mul_(peaks, beta2)
        aten._foreach_maximum_(peaks, magnitudes)
        aten._foreach_addcdiv_(batch.params, means, peaks, -float(group["lr"]) / (1 - beta1 ** batch.scalars["step"]))
