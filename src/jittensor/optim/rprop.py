from __future__ import annotations

from typing import Any

from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten
from jittensor.optim._foreach import Batch, ForeachOptimizer, zeros
from jittensor.optim.optimizer import ParamsT

__all__ = ["Rprop"]


class Rprop(ForeachOptimizer):
    """Steps by the gradient's sign. Each element's step grows while that sign holds, and shrinks when it turns."""

    def __init__(
        self,
        params: ParamsT,
        lr: float | Tensor = 1e-2,
        etas: tuple[float, float] = (0.5, 1.2),
        step_sizes: tuple[float, float] = (1e-6, 50),
        *,
        capturable: bool = False,
        foreach: bool | None = None,
        maximize: bool = False,
        differentiable: bool = False,
    ) -> None:
        if not 0 < etas[0] < 1 < etas[1]:
            raise ValueError(f"Rprop: invalid eta values: {etas[0]}, {etas[1]}")
        defaults = {
            "lr": lr, "etas": etas, "step_sizes": step_sizes, "foreach": foreach, "maximize": maximize,
            "differentiable": differentiable, "capturable": capturable,
        }  # fmt: skip
        super().__init__(params, defaults, ("lr",))

    def _first_state(self, group: dict[str, Any], param: Tensor) -> dict[str, Any]:
        lr = float(group["lr"])
        return zeros(param, "prev") | {
            "step_size": aten.full_like(param, complex(lr, lr) if param.is_complex() else lr)
        }

    def _apply(self, group: dict[str, Any], batch: Batch) -> None:
        (shrink, grow), previous, sizes = map(float, group["etas"]), batch["prev"], batch["step_size"]
        factors = aten._foreach_mul(batch.grads, previous)
        aten._foreach_sign_(factors)
        # An element whose gradient has turned rests for this step.
        aten._foreach_copy_(previous, batch.grads)
        for grad, agreement in zip(previous, factors, strict=True):
            grad.masked_fill_(agreement < 0, 0)
        # These take the signs -1, 0 and 1 to exactly `shrink`, 1 and `grow`.
        aten._foreach_mul_(factors, grow)
        aten._foreach_add_(factors, 1.0)
        _clamp(factors, shrink, grow)
        aten._foreach_mul_(sizes, factors)
        _clamp(sizes, *map(float, group["step_sizes"]))
        aten._foreach_addcmul_(batch.params, aten._foreach_sign(previous), sizes, -1.0)


def _clamp(tensors: list[Tensor], low: float, high: float) -> None:
    aten._foreach_clamp_min_(tensors, low)
    aten._foreach_clamp_max_(tensors, high)
