"""The base of the optimizers whose step is one operator for each group."""

from __future__ import annotations

from collections.abc import Callable
from itertools import compress
from typing import Any

from jittensor.core.spec import COMPOSED
from jittensor.core.state import thread
from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten, operator
from jittensor.optim.optimizer import Optimizer, ParamsT


class FusedOptimizer(Optimizer):
    """`foreach`, `fused` and `capturable` are kept in the groups, but choose nothing."""

    def __init__(self, params: ParamsT, defaults: dict[str, Any], non_negative: tuple[str, ...]) -> None:
        name = type(self).__name__
        for key in non_negative:
            value = defaults[key]
            if isinstance(value, Tensor) and value.numel() != 1:
                raise ValueError(f"{name}: a tensor {key} must have one element")
            if not value >= 0:
                raise ValueError(f"{name}: invalid {'learning rate' if key == 'lr' else key}: {value}")
        if defaults["fused"] and defaults["foreach"]:
            raise RuntimeError(f"{name}: fused and foreach cannot both be True")
        if defaults["differentiable"]:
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


def run_step(name: str, params: list[Tensor], state: list[list[Tensor]], *options: Any) -> None:
    """Call an operator on the parameters, their gradients and their state: complex ones as pairs of reals."""
    lists: list[Any] = [params, [param._grad for param in params], *state]
    if any(param._spec.dtype.is_complex for param in params):
        lists = [[aten.view_as_real(each) if each.is_complex() else each for each in column] for column in lists]
    devices = {param._spec.device for param in params}
    if len(devices) == 1:
        operator(name).call(*map(tuple, lists), *options)
        return
    for device in devices:
        chosen = [param.device is device for param in params]
        operator(name).call(*[tuple(compress(column, chosen)) for column in lists], *options)
