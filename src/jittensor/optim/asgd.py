from __future__ import annotations

from typing import Any

from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten
from jittensor.optim._foreach import Batch, ForeachOptimizer, zeros
from jittensor.optim._groups import scalar_state
from jittensor.optim.optimizer import ParamsT

__all__ = ["ASGD"]


class ASGD(ForeachOptimizer):
    """Gradient descent at a falling rate. From step `t0` on, the state's "ax" is the mean of the parameter's values."""

    _SCALARS = ("step", "eta", "mu")

    def __init__(
        self,
        params: ParamsT,
        lr: float | Tensor = 1e-2,
        lambd: float = 1e-4,
        alpha: float = 0.75,
        t0: float = 1e6,
        weight_decay: float = 0,
        foreach: bool | None = None,
        maximize: bool = False,
        differentiable: bool = False,
        capturable: bool = False,
    ) -> None:
        defaults = {
            "lr": lr, "lambd": lambd, "alpha": alpha, "t0": t0, "weight_decay": weight_decay, "foreach": foreach,
            "maximize": maximize, "differentiable": differentiable, "capturable": capturable,
        }  # fmt: skip
        super().__init__(params, defaults, ("lr", "weight_decay"))

    def _first_state(self, group: dict[str, Any], param: Tensor) -> dict[str, Any]:
        return {"eta": scalar_state(float(group["lr"]), "cpu"), "mu": scalar_state(1, "cpu")} | zeros(param, "ax")

    def _apply(self, group: dict[str, Any], batch: Batch) -> None:
        step, rate, share = batch.scalars.values()
        lr, shrinkage = float(group["lr"]), float(group["lambd"])
        batch.decay(group)
        aten._foreach_mul_(batch.params, 1 - shrinkage * rate)
        aten._foreach_add_(batch.params, batch.grads, alpha=-rate)
        if share == 1:
            aten._foreach_copy_(batch["ax"], batch.params)
        else:
            aten._foreach_lerp_(batch["ax"], batch.params, share)
        batch.store("eta", lr / (1 + shrinkage * lr * step) ** float(group["alpha"]))
        batch.store("mu", 1 / max(1, step - group["t0"]))
