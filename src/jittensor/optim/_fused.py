"""The base of the optimizers whose step is one operator for each group."""

from __future__ import annotations

from itertools import compress
from typing import Any

from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten, operator
from jittensor.optim._groups import GroupOptimizer, scalar_state


class FusedOptimizer(GroupOptimizer):
    """A step count lies beside its parameter, as with PyTorch's `fused=True`, so that a step needs no transfer."""

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        for param, each in self.state.items():
            if isinstance(param, Tensor) and isinstance(each, dict) and (step := each.get("step")) is not None:
                each["step"] = step.to(param.device) if isinstance(step, Tensor) else scalar_state(step, param.device)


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
