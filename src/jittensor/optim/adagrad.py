from __future__ import annotations

from typing import Any

from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten, operator
from jittensor.optim._fused import FusedOptimizer, run_step
from jittensor.optim._groups import scalar_state
from jittensor.optim.optimizer import ParamsT

__all__ = ["Adagrad"]

_STEP = "jittensor::adagrad_step_"


class Adagrad(FusedOptimizer):
    """Steps along the gradient, divided by the root of the sum of its squares so far. Gradients may be sparse."""

    def __init__(
        self,
        params: ParamsT,
        lr: float | Tensor = 1e-2,
        lr_decay: float = 0,
        weight_decay: float = 0,
        initial_accumulator_value: float = 0,
        eps: float = 1e-10,
        foreach: bool | None = None,
        *,
        maximize: bool = False,
        differentiable: bool = False,
        fused: bool | None = None,
    ) -> None:
        defaults = {
            "lr": lr, "lr_decay": lr_decay, "eps": eps, "weight_decay": weight_decay,
            "initial_accumulator_value": initial_accumulator_value, "foreach": foreach, "maximize": maximize,
            "differentiable": differentiable, "fused": fused,
        }  # fmt: skip
        super().__init__(params, defaults, ("lr", "lr_decay", "weight_decay", "initial_accumulator_value", "eps"))
        for group in self.param_groups:
            for param in group["params"]:
                self._start(param)

    def _start(self, param: Tensor) -> dict[str, Tensor]:
        value = self.defaults["initial_accumulator_value"]
        total = aten.full_like(param, complex(value, value) if param.is_complex() else value)
        self.state[param].update(step=scalar_state(0, param.device), sum=total)
        return self.state[param]

    def _update(self, group: dict[str, Any], params: list[Tensor]) -> None:
        states = [self.state[param] or self._start(param) for param in params]
        columns = [[state["sum"] for state in states], [state["step"] for state in states]]
        run_step(_STEP, params, columns, *_options(group))

    def _update_sparse(self, group: dict[str, Any], params: list[Tensor]) -> None:
        """The dense step, on just the elements that have a gradient."""
        if group["weight_decay"]:
            raise RuntimeError("Adagrad: weight_decay option is not compatible with sparse gradients")
        for param in params:
            state, grad = self.state[param] or self._start(param), aten.coalesce(param._grad)
            places = grad.indices().unbind()
            rows, sums, values = param[places], state["sum"][places], grad.values() if places else grad.values().sum(0)
            tensors = [aten.view_as_real(each) if each.is_complex() else each for each in (rows, values, sums)]
            operator(_STEP).call(*[(each,) for each in (*tensors, state["step"])], *_options(group))
            param[places], state["sum"][places] = rows, sums


def _options(group: dict[str, Any]) -> tuple[Any, ...]:
    return *[float(group[key]) for key in ("lr", "lr_decay", "weight_decay", "eps")], bool(group["maximize"])
