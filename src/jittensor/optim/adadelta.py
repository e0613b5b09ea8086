from __future__ import annotations

from typing import Any

from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten
from jittensor.optim._foreach import Batch, ForeachOptimizer, average_squares, zeros
from jittensor.optim.optimizer import ParamsT

__all__ = ["Adadelta"]


class Adadelta(ForeachOptimizer):
    """Steps along the gradient, scaled by the ratio of recent steps' size to recent gradients' size."""

    def __init__(
        self,
        params: ParamsT,
        lr: float | Tensor = 1.0,
        rho: float = 0.9,
        eps: float = 1e-6,
        weight_decay: float = 0,
        foreach: bool | None = None,
        *,
        capturable: bool = False,
        maximize: bool = False,
        differentiable: bool = False,
    ) -> None:
        if not 0 <= rho <= 1:
            raise ValueError(f"Adadelta: invalid rho: {rho}")
        defaults = {
            "lr": lr, "rho": rho, "eps": eps, "weight_decay": weight_decay, "maximize": maximize,
            "capturable": capturable, "foreach": foreach, "differentiable": differentiable,
        }  # fmt: skip
        super().__init__(params, defaults, ("lr", "eps", "weight_decay"))

    def _first_state(self, group: dict[str, Any], param: Tensor) -> dict[str, Any]:
        return zeros(param, "square_avg", "acc_delta")

    def _apply(self, group: dict[str, Any], batch: Batch) -> None:
        rho, eps = float(group["rho"]), float(group["eps"])
        grad_squares, move_squares = batch["square_avg"], batch["acc_delta"]
        batch.decay(group)
        average_squares(grad_squares, batch.grads, rho)
        moves, grad_sizes = aten._foreach_add(move_squares, eps), aten._foreach_add(grad_squares, eps)
        aten._foreach_sqrt_(moves)
        aten._foreach_sqrt_(grad_sizes)
        aten._foreach_div_(moves, grad_sizes)
        aten._foreach_mul_(moves, batch.grads)
        average_squares(move_squares, moves, rho)
        aten._foreach_add_(batch.params, moves, alpha=-float(group["lr"]))
