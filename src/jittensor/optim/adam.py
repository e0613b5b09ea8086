from __future__ import annotations

from typing import Any

from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten
from jittensor.optim._fused import FusedOptimizer, run_step
from jittensor.optim._groups import scalar_state
from jittensor.optim.optimizer import ParamsT

__all__ = ["Adam"]


class Adam(FusedOptimizer):
    """Steps along a running mean of the gradient, divided by the root of a running mean of its square."""

    def __init__(
        self,
        params: ParamsT,
        lr: float | Tensor = 1e-3,
        betas: tuple[float | Tensor, float | Tensor] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
        amsgrad: bool = False,
        *,
        foreach: bool | None = None,
        maximize: bool = False,
        capturable: bool = False,
        differentiable: bool = False,
        fused: bool | None = None,
        decoupled_weight_decay: bool = False,
    ) -> None:
        if len(betas) != 2 or isinstance(betas[0], Tensor) != isinstance(betas[1], Tensor):
            raise ValueError(f"{type(self).__name__}: betas must be two floats or two tensors")
        defaults = {
            "lr": lr, "betas": tuple(betas), "eps": eps, "weight_decay": weight_decay, "amsgrad": amsgrad,
            "maximize": maximize, "foreach": foreach, "capturable": capturable, "differentiable": differentiable,
            "fused": fused, "decoupled_weight_decay": decoupled_weight_decay,
        }  # fmt: skip
        super().__init__(params, defaults, ("lr", "eps", "weight_decay"))

    def _start(self, param: Tensor, amsgrad: bool) -> dict[str, Tensor]:
        names = ("exp_avg", "exp_avg_sq", "max_exp_avg_sq")[: 2 + amsgrad]
        self.state[param].update(
            {"step": scalar_state(0, param.device)} | {name: aten.zeros_like(param) for name in names}
        )
        return self.state[param]

    def _update(self, group: dict[str, Any], params: list[Tensor]) -> None:
        amsgrad, (beta1, beta2), known = bool(group["amsgrad"]), group["betas"], self.state
        states = [known[param] or self._start(param, amsgrad) for param in params]
        columns = [
            [state["exp_avg"] for state in states],
            [state["exp_avg_sq"] for state in states],
            [state["max_exp_avg_sq"] for state in states] if amsgrad else [],
            [state["step"] for state in states],
        ]
        numbers = map(float, (group["lr"], beta1, beta2, group["weight_decay"], group["eps"]))
        flags = amsgrad, bool(group["maximize"]), bool(group["decoupled_weight_decay"])
        run_step("jittensor::adam_step_", params, columns, *numbers, *flags)
