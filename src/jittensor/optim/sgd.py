from __future__ import annotations

from typing import Any

from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten
from jittensor.optim._fused import FusedOptimizer, run_step
from jittensor.optim.optimizer import ParamsT

__all__ = ["SGD"]


class SGD(FusedOptimizer):
    """Gradient descent, optionally with momentum."""

    def __init__(
        self,
        params: ParamsT,
        lr: float | Tensor = 1e-3,
        momentum: float = 0,
        dampening: float = 0,
        weight_decay: float | Tensor = 0,
        nesterov: bool = False,
        *,
        maximize: bool = False,
        foreach: bool | None = None,
        differentiable: bool = False,
        fused: bool | None = None,
    ) -> None:
        if nesterov and (momentum <= 0 or dampening != 0):
            raise ValueError("SGD: Nesterov momentum requires a momentum and zero dampening")
        defaults = {
            "lr": lr, "momentum": momentum, "dampening": dampening, "weight_decay": weight_decay, "nesterov": nesterov,
            "maximize": maximize, "foreach": foreach, "differentiable": differentiable, "fused": fused,
        }  # fmt: skip
        super().__init__(params, defaults, ("lr", "momentum", "weight_decay"))

    def _update(self, group: dict[str, Any], params: list[Tensor]) -> None:
        numbers = float(group["weight_decay"]), float(group["momentum"]), float(group["lr"]), float(group["dampening"])
        options = *numbers, bool(group["nesterov"]), bool(group["maximize"])
        if not group["momentum"]:
            run_step("jittensor::sgd_step_", params, [[]], *options, False)
            return
        state = self.state
        if new := [param for param in params if state[param].get("momentum_buffer") is None]:
            params = [param for param in params if state[param].get("momentum_buffer") is not None]
            buffers = [aten.empty_like(param) for param in new]
            run_step("jittensor::sgd_step_", new, [buffers], *options, True)
            for param, buffer in zip(new, buffers, strict=True):
                state[param]["momentum_buffer"] = buffer
        if params:
            buffers = [state[param]["momentum_buffer"] for param in params]
            run_step("jittensor::sgd_step_", params, [buffers], *options, False)

    def _update_sparse(self, group: dict[str, Any], params: list[Tensor]) -> None:
        momentum, decay = float(group["momentum"]), float(group["weight_decay"])
        if decay and not all(param._spec.prefix for param in params):
            raise RuntimeError("SGD: weight_decay would make a sparse gradient dense")
        for param in params:
            step: Any = param.grad
            step = -step if group["maximize"] else step
            step = step.add(param, alpha=decay) if decay else step
            if momentum:
                if (buffer := self.state[param].get("momentum_buffer")) is None:
                    buffer = self.state[param]["momentum_buffer"] = step.detach().clone()
                else:
                    buffer.mul_(momentum).add_(step, alpha=1 - group["dampening"])
                step = step.add(buffer, alpha=momentum) if group["nesterov"] else buffer
            param.add_(step, alpha=-float(group["lr"]))
