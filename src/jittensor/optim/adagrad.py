from __future__ import annotations

from typing import Any

from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten, operator
from jittensor.optim._fused import FusedOptimizer, run_step
from jittensor.optim.adam import _step_count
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

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        for param, each in self.state.items():
            if isinstance(param, Tensor) and isinstance(each, dict) and (step := each.get("step")) is not None:
                each["step"] = step.to(param.device) if isinstance(step, Tensor) else _step_count(step, param)

    def _start(self, param: Tensor) -> dict[str, Tensor]:
        value = self.defaults["initial_accumulator_value"]
        total = aten.full_like(param, complex(value, value) if param.is_complex() else value)
        self.state[param].update(step=_step_count(0, param), sum=total)
        return self.state[param]

    def _update(self, group: dict[str, Any], params: list[Tensor]) -> None:
        numbers = [float(group[key]) for key in ("lr", "lr_decay", "weight_decay", "eps")]
        options = *numbers, bool(group["maximize"])
        if sparse := [param for param in params if param._grad._spec.prefix]:  # type: ignore[union-attr]
            if group["weight_decay"]:
                raise RuntimeError("Adagrad: weight_decay option is not compatible with sparse gradients")
            params = [param for param in params if not param._grad._spec.prefix]  # type: ignore[union-attr]
        for param in sparse:
            self._update_sparse(param, options)
        if params:
            states = [self.state[param] or self._start(param) for param in params]
            run_step(_STEP, params, [[state["sum"] for state in states], [state["step"] for state in states]], *options)

    def _update_sparse(self, param: Tensor, options: tuple[Any, ...]) -> None:
        """The dense step, on just the elements that have a gradient."""
        state, grad = self.state[param] or self._start(param), aten.coalesce(param._grad)
        where = tuple(aten._indices(grad))
        rows, sums = param[where], state["sum"][where]
        tensors = [aten.view_as_real(each) if each.is_complex() else each for each in (rows, aten._values(grad), sums)]
        operator(_STEP).call(*[(each,) for each in (*tensors, state["step"])], *options)
        param[where], state["sum"][where] = rows, sums
