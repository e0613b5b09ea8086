"""What all schedulers share. Their attributes, private ones too, are the keys of PyTorch's state dicts."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from types import FunctionType
from typing import Any, TypeAlias

from jittensor.core.tensor import Tensor
from jittensor.dispatch.tracing import called_at_replay
from jittensor.optim.optimizer import Optimizer, StateDict

# A number, or a tensor with one element.
Rate: TypeAlias = Any


class LRScheduler:
    """The base of all schedulers. A subclass defines `get_lr`, which the constructor already calls for the first epoch.

    To begin after `last_epoch`, the optimizer's groups must have an "initial_lr".
    """

    _get_lr_called_within_step = False
    _is_initial = False

    def __init__(self, optimizer: Optimizer, last_epoch: int = -1) -> None:
        self._attach(optimizer)
        for position, group in enumerate(optimizer.param_groups):
            if last_epoch == -1:
                group.setdefault("initial_lr", snapshot(group["lr"]))
            elif "initial_lr" not in group:
                raise KeyError(
                    f"{type(self).__name__}: param 'initial_lr' is not specified in param_groups[{position}]; "
                    "load the optimizer's state before resuming from last_epoch"
                )
        self.base_lrs = self._read("initial_lr")
        self.last_epoch = last_epoch
        self._initial_step()

    def state_dict(self) -> StateDict:
        """Every attribute but the optimizer, whose own state dict holds the current rates."""
        return {key: value for key, value in vars(self).items() if key != "optimizer"}

    def load_state_dict(self, state_dict: StateDict) -> None:
        """Take the attributes from a `state_dict`. This does not change the optimizer."""
        vars(self).update(state_dict)

    def get_last_lr(self) -> list[Rate]:
        """The rate that each group was last given."""
        return self._last_lr

    def get_lr(self) -> list[Rate]:
        """Compute each group's rate for the epoch `last_epoch`, on behalf of `step`."""
        raise NotImplementedError(f"{type(self).__name__} does not define get_lr")

    @called_at_replay
    def step(self, epoch: int | None = None) -> None:
        """Go on to the next epoch, after the optimizer's `step`. Naming the `epoch` is deprecated."""
        if self._step_count == 1 and not self.optimizer._opt_called:
            warnings.warn(
                "Detected call of `lr_scheduler.step()` before `optimizer.step()`, so the first rate goes unused",
                stacklevel=3,
            )
        self._step_count += 1
        warn_of_epoch(epoch)
        self._update_lr(epoch)

    def _attach(self, optimizer: Optimizer) -> None:
        if not isinstance(optimizer, Optimizer):
            raise TypeError(f"{type(self).__name__}: {type(optimizer).__name__} is not an Optimizer")
        self.optimizer = optimizer

    def _initial_step(self) -> None:
        self._step_count: int = 0
        self._is_initial = True
        try:
            self.step()
        finally:
            self._is_initial = False

    def _update_lr(self, epoch: int | None = None) -> None:
        self.last_epoch = self.last_epoch + 1 if epoch is None else epoch
        # A jump cannot build on the previous rate.
        self._set_rates(self.get_lr if epoch is None else getattr(self, "_get_closed_form_lr", self.get_lr))

    def _set_rates(self, compute: Callable[[], list[Rate]]) -> None:
        self._get_lr_called_within_step = True
        try:
            rates = compute()
        finally:
            self._get_lr_called_within_step = False
        for group, rate in self._beside_groups(rates):
            set_rate(group, rate)
        self._last_lr: list[Rate] = self._read("lr")

    def _warn_outside_step(self) -> None:
        if not self._get_lr_called_within_step:
            warnings.warn("For the current learning rate, please use `get_last_lr()`", stacklevel=3)

    def _read(self, key: str) -> list[Rate]:
        return [snapshot(group[key]) for group in self.optimizer.param_groups]

    def _beside_groups(self, values: list[Any], what: str = "the schedule") -> list[tuple[dict[str, Any], Any]]:
        groups = self.optimizer.param_groups
        if len(values) != len(groups):
            raise ValueError(f"{type(self).__name__}: {what} has {len(values)} values for {len(groups)} groups")
        return list(zip(groups, values, strict=True))

    def _for_each_group(self, name: str, given: Any) -> list[Any]:
        """An argument that is one value for all groups, or a list with one for each."""
        values = list(given) if isinstance(given, list | tuple) else [given] * len(self.optimizer.param_groups)
        return [snapshot(value) for _, value in self._beside_groups(values, name)]

    def _require(self, holds: bool, name: str, wanted: str, value: Any) -> None:
        if not holds:
            raise ValueError(f"{type(self).__name__}: {name} must be {wanted}, got {value!r}")

    def _count(self, name: str, value: Any) -> int:
        self._require(isinstance(value, int) and value > 0, name, "a positive integer", value)
        return value


class _LRScheduler(LRScheduler):
    """The older name of the base."""


def snapshot(value: Rate) -> Rate:
    return value.clone() if isinstance(value, Tensor) else value


def set_rate(group: dict[str, Any], rate: Rate) -> None:
    """A tensor is written in place, since its owner may hold on to it."""
    if isinstance(group["lr"], Tensor):
        group["lr"].fill_(rate.squeeze() if isinstance(rate, Tensor) else rate)
    else:
        group["lr"] = rate


def warn_of_epoch(epoch: int | None) -> None:
    if epoch is not None:
        warnings.warn("The epoch parameter in `scheduler.step()` is deprecated: leave it out", stacklevel=4)


def callable_state(function: Any) -> StateDict | None:
    """A callable object is saved as its attributes, and a function not at all."""
    return None if isinstance(function, FunctionType) or not hasattr(function, "__dict__") else dict(vars(function))


def load_callable(function: Any, state: StateDict | None) -> None:
    if state:
        vars(function).update(state)
