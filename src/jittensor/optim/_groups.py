"""The base of the optimizers that update a group at a time, from its gradients alone."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from jittensor.core import dtypes
from jittensor.core.spec import COMPOSED
from jittensor.core.state import get_default_dtype, thread
from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten
from jittensor.optim.optimizer import Optimizer, ParamsT


def scalar_state(value: float, device: Any) -> Tensor:
    """A step count or the like, in no less than single precision."""
    return aten.full((), value, dtype=dtypes.compute_type(get_default_dtype()), device=device)


def _check_betas(name: str, betas: Sequence[float | Tensor]) -> None:
    if len(betas) != 2:
        raise ValueError(f"{name}: betas must be two numbers")
    for position, beta in enumerate(betas):
        if (isinstance(beta, Tensor) and beta.numel() != 1) or not 0 <= beta < 1:
            raise ValueError(f"{name}: invalid beta parameter at index {position}: {beta}")


class GroupOptimizer(Optimizer):
    """`foreach`, `fused` and `capturable` are kept in the groups, but choose nothing."""

    def __init__(self, params: ParamsT, defaults: dict[str, Any], non_negative: tuple[str, ...]) -> None:
        name = type(self).__name__
        for key in non_negative:
            value = defaults[key]
            if isinstance(value, Tensor) and value.numel() != 1:
                raise ValueError(f"{name}: a tensor {key} must have one element")
            if value is None or isinstance(value, str):  # YAML reads 1e-3 as text
                raise TypeError(f"{name}: {key} must be a number, got {value!r}")
            if not value >= 0:
                raise ValueError(f"{name}: invalid {'learning rate' if key == 'lr' else key}: {value}")
        if "betas" in defaults:
            _check_betas(name, defaults["betas"])
        if defaults.get("fused") and defaults["foreach"]:
            raise RuntimeError(f"{name}: fused and foreach cannot both be True")
        if defaults.get("differentiable"):
            raise NotImplementedError(f"{name}: differentiable=True is not supported")
        super().__init__(params, defaults)

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        # Checkpoints from older releases of PyTorch lack the newer options.
        for group in self.param_groups:
            for key, value in self.defaults.items():
                group.setdefault(key, value)

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        """Update the parameters that have a gradient. `closure` computes the loss, which is returned."""
        was_enabled, loss = thread.grad_enabled, None
        try:
            if closure is not None:
                thread.grad_enabled = True
                loss = closure()
            thread.grad_enabled = False
            for group in self.param_groups:
                params = [param for param in group["params"] if param._grad is not None]
                if COMPOSED and (sparse := [param for param in params if param._grad._spec.prefix]):
                    self._update_sparse(group, sparse)
                    params = [param for param in params if not param._grad._spec.prefix]
                if params:
                    self._update(group, params)
        finally:
            thread.grad_enabled = was_enabled
        return loss

    def _update(self, group: dict[str, Any], params: list[Tensor]) -> None:
        raise NotImplementedError

    def _update_sparse(self, group: dict[str, Any], params: list[Tensor]) -> None:
        raise RuntimeError(
            f"{type(self).__name__} does not support sparse gradients, please consider SparseAdam instead"
        )
