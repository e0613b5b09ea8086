"""The base of the optimizers whose step is a formula in `_foreach_*` operators."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten
from jittensor.optim._groups import GroupOptimizer, scalar_state

# The most elements in a batch of several parameters. It bounds the temporaries, and on a CPU keeps them in the cache.
_CPU_BATCH, _GPU_BATCH = 1 << 17, 1 << 25


class Batch:
    """Parameters that share a device, a dtype and their scalar state, so that a formula's coefficients are numbers.

    Complex tensors appear as pairs of reals. `grads` point uphill, and must not be written.
    """

    def __init__(self, params: list[Tensor], states: list[dict[str, Any]], scalars: dict[str, float]) -> None:
        self.states, self.scalars, self._is_complex = states, scalars, params[0].is_complex()
        self.params, self.grads = self._real(params), self._real([param._grad for param in params])

    def __getitem__(self, key: str) -> list[Tensor]:
        return self._real([state[key] for state in self.states])

    def _real(self, tensors: list[Any]) -> list[Tensor]:
        return [aten.view_as_real(each.resolve_conj()) for each in tensors] if self._is_complex else tensors

    def store(self, key: str, value: float) -> None:
        """Set a scalar of the state."""
        tensors = [state[key] for state in self.states]
        aten._foreach_zero_(tensors)
        aten._foreach_add_(tensors, value)

    def decay(self, group: dict[str, Any], decoupled: bool = False) -> None:
        """Apply the weight decay: to the parameters if it is `decoupled`, and otherwise to the gradients."""
        if not (rate := float(group["weight_decay"])):
            return
        if decoupled:
            aten._foreach_mul_(self.params, 1 - float(group["lr"]) * rate)
        else:
            self.grads = aten._foreach_add(self.grads, self.params, alpha=rate)


def average_squares(means: list[Tensor], values: list[Tensor], kept: float) -> None:
    """Update running means of squares, of which the share `kept` remains."""
    aten._foreach_mul_(means, kept)
    aten._foreach_addcmul_(means, values, values, 1 - kept)


def roots_plus(squares: list[Tensor], eps: float) -> list[Tensor]:
    roots = aten._foreach_sqrt(squares)
    aten._foreach_add_(roots, eps)
    return roots


class ForeachOptimizer(GroupOptimizer):
    """A subclass gives a parameter's first state and the formula. `_SCALARS` stay on the CPU, which reads them."""

    _TAKES_COMPLEX = True

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        for each in self.state.values():
            for key in self._SCALARS:
                if isinstance(each, dict) and (value := each.get(key)) is not None:
                    each[key] = value.cpu() if isinstance(value, Tensor) else scalar_state(value, "cpu")

    def _first_state(self, group: dict[str, Any], param: Tensor) -> dict[str, Any]:
        """All but the step count."""
        raise NotImplementedError

    def _kind(self, param: Tensor) -> tuple[Any, ...]:
        """What the parameters of a batch share, the device first."""
        return param._spec.device, param._spec.dtype

    def _apply(self, group: dict[str, Any], batch: Batch) -> None:
        raise NotImplementedError

    def _update(self, group: dict[str, Any], params: list[Tensor]) -> None:
        if not self._TAKES_COMPLEX and any(param.is_complex() for param in params):
            raise RuntimeError(f"{type(self).__name__} does not support complex parameters")
        states, counted = [self.state[param] for param in params], "step" in self._SCALARS
        for param, state in zip(params, states, strict=True):
            if not state:
                state.update(({"step": scalar_state(0, "cpu")} if counted else {}) | self._first_state(group, param))
        if counted:
            aten._foreach_add_([state["step"] for state in states], 1.0)
        for batch in self._batches(params, states):
            if group.get("maximize"):
                batch.grads = aten._foreach_neg(batch.grads)
            self._apply(group, batch)

    def _batches(self, params: list[Tensor], states: list[dict[str, Any]]) -> Iterator[Batch]:
        alike: dict[tuple[Any, ...], list[int]] = {}
        columns = [[state[key].item() for state in states] for key in self._SCALARS]
        for position, key in enumerate(zip(map(self._kind, params), *columns, strict=True)):
            alike.setdefault(key, []).append(position)
        for ((device, *_), *values), positions in alike.items():
            scalars = dict(zip(self._SCALARS, values, strict=True))
            limit, size = _CPU_BATCH if device.type == "cpu" else _GPU_BATCH, 0
            runs: list[list[int]] = []
            for position in positions:
                size += (count := params[position].numel())
                if size > limit or not runs:
                    runs.append([])
                    size = count
                runs[-1].append(position)
            for run in runs:
                yield Batch([params[each] for each in run], [states[each] for each in run], scalars)


def zeros(param: Tensor, *keys: str) -> dict[str, Any]:
    return {key: aten.zeros_like(param) for key in keys}
