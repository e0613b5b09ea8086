from __future__ import annotations

from collections.abc import Callable
from math import sqrt
from typing import Any

from jittensor.autograd.grad_mode import enable_grad, no_grad
from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten
from jittensor.optim.optimizer import Optimizer, ParamsT

__all__ = ["SparseAdam"]


class SparseAdam(Optimizer):
    """Adam for sparse gradients. Only the elements that a gradient stores, and their moments, change."""

    def __init__(
        self,
        params: ParamsT,
        lr: float | Tensor = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        maximize: bool = False,
    ) -> None:
        if isinstance(lr, Tensor) and lr.numel() != 1:
            raise ValueError("SparseAdam: a tensor lr must have one element")
        for name, value in (("learning rate", lr), ("eps", eps)):
            if not value > 0:
                raise ValueError(f"SparseAdam: invalid {name}: {value}")
        for position, beta in enumerate(betas):
            if not 0 <= beta < 1:
                raise ValueError(f"SparseAdam: invalid beta parameter at index {position}: {beta}")
        super().__init__(params, {"lr": lr, "betas": betas, "eps": eps, "maximize": maximize})
        if any(each._spec.prefix or each.is_complex() for group in self.param_groups for each in group["params"]):
            raise ValueError("SparseAdam: the parameters must be dense and real")

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        """Update the parameters that have a gradient. `closure` computes the loss, which is returned."""
        with enable_grad():
            loss = None if closure is None else closure()
        with no_grad():
            for group in self.param_groups:
                params = [param for param in group["params"] if param.grad is not None]
                if not all(param.grad.is_sparse for param in params):
                    raise RuntimeError("SparseAdam does not support dense gradients, please consider Adam instead")
                for param in params:
                    self._update(group, param, param.grad.coalesce())
        return loss

    def _update(self, group: dict[str, Any], param: Tensor, grad: Tensor) -> None:
        state, (beta1, beta2) = self.state[param], group["betas"]
        if not state:
            state.update(step=0, exp_avg=aten.zeros_like(param), exp_avg_sq=aten.zeros_like(param))
        state["step"] += 1
        if not grad._nnz():
            return
        places, values = grad.indices().unbind(), grad.values() if grad.sparse_dim() else grad.values()[0]
        mean = state["exp_avg"][places].lerp(-values if group.get("maximize") else values, 1 - beta1)
        mean_square = state["exp_avg_sq"][places].lerp(values.square(), 1 - beta2)
        state["exp_avg"][places], state["exp_avg_sq"][places] = mean, mean_square
        size = float(group["lr"]) * sqrt(1 - beta2 ** state["step"]) / (1 - beta1 ** state["step"])
        param[places] = param[places].addcdiv_(mean, mean_square.sqrt_().add_(group["eps"]), value=-size)
