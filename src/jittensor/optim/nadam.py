from __future__ import annotations

from math import sqrt
from typing import Any

from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten
from jittensor.optim._foreach import Batch, ForeachOptimizer, average_squares, zeros
from jittensor.optim._groups import scalar_state
from jittensor.optim.optimizer import ParamsT

__all__ = ["NAdam"]


class NAdam(ForeachOptimizer):
    """Adam with Nesterov's momentum, which rises towards `betas[0]` at the pace `momentum_decay`."""

    _SCALARS = ("step", "mu_product")

    def __init__(
        self,
        params: ParamsT,
        lr: float | Tensor = 2e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
        momentum_decay: float = 4e-3,
        decoupled_weight_decay: bool = False,
        *,
        foreach: bool | None = None,
        maximize: bool = False,
        capturable: bool = False,
        differentiable: bool = False,
    ) -> None:
        defaults = {
            "lr": lr, "betas": betas, "eps": eps, "weight_decay": weight_decay, "momentum_decay": momentum_decay,
            "decoupled_weight_decay": decoupled_weight_decay, "maximize": maximize, "foreach": foreach,
            "capturable": capturable, "differentiable": differentiable,
        }  # fmt: skip
        super().__init__(params, defaults, ("lr", "eps", "weight_decay", "momentum_decay"))

    def _first_state(self, group: dict[str, Any], param: Tensor) -> dict[str, Any]:
        return {"mu_product": scalar_state(1, "cpu")} | zeros(param, "exp_avg", "exp_avg_sq")

    def _apply(self, group: dict[str, Any], batch: Batch) -> None:
        (beta1, beta2), means, squares = map(float, group["betas"]), batch["exp_avg"], batch["exp_avg_sq"]
        step = batch.scalars["step"]
        now, ahead = (beta1 * (1 - 0.5 * 0.96 ** (each * group["momentum_decay"])) for each in (step, step + 1))
        products = [state["mu_product"] for state in batch.states]
        aten._foreach_mul_(products, now)
        product = products[0].item()
        batch.decay(group, group["decoupled_weight_decay"])
        aten._foreach_lerp_(means, batch.grads, 1 - beta1)
        average_squares(squares, batch.grads, beta2)
        sizes = aten._foreach_sqrt(squares)
        aten._foreach_div_(sizes, sqrt(1 - beta2**step))
        aten._foreach_add_(sizes, float(group["eps"]))
        lr = float(group["lr"])
        aten._foreach_addcdiv_(batch.params, batch.grads, sizes, -lr * (1 - now) / (1 - product))
        aten._foreach_addcdiv_(batch.params, means, sizes, -lr * ahead / (1 - product * ahead))
