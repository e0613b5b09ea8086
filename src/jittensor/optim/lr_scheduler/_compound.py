"""Schedulers made of others."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Sequence
from typing import Any

from jittensor.dispatch.tracing import called_at_replay
from jittensor.optim.lr_scheduler._base import LRScheduler, set_rate
from jittensor.optim.lr_scheduler._plateau import ReduceLROnPlateau
from jittensor.optim.optimizer import Optimizer, StateDict


class _Compound(LRScheduler):
    def _adopt(self, schedulers: Sequence[LRScheduler], optimizer: Optimizer | None) -> None:
        name = type(self).__name__
        if not schedulers:
            raise ValueError(f"{name}: it needs at least one scheduler")
        for position, each in enumerate(schedulers):
            if not hasattr(each, "optimizer"):
                raise TypeError(f"{name}: item {position} is not a scheduler, since it has no optimizer")
            if isinstance(each, ReduceLROnPlateau):
                raise ValueError(f"{name}: it cannot step ReduceLROnPlateau, which needs a metric")
            if each.optimizer != (optimizer := optimizer or each.optimizer):
                raise ValueError(f"{name}: scheduler {position} belongs to another optimizer")
        self._schedulers, self.optimizer = schedulers, schedulers[0].optimizer

    def state_dict(self) -> StateDict:
        return super().state_dict() | {"_schedulers": [each.state_dict() for each in self._schedulers]}

    def load_state_dict(self, state_dict: StateDict) -> None:
        states, count = state_dict["_schedulers"], len(self._schedulers)
        self._require(len(states) == count, "the number of saved schedulers", str(count), len(states))
        for scheduler, state in zip(self._schedulers, states, strict=True):
            scheduler.load_state_dict(state)
        super().load_state_dict(state_dict | {"_schedulers": self._schedulers})


class ChainedScheduler(_Compound):
    """Steps all of `schedulers` every epoch, in order."""

    def __init__(self, schedulers: Sequence[LRScheduler], optimizer: Optimizer | None = None) -> None:
        self._adopt(schedulers, optimizer)
        self._last_lr = self._read("lr")

    @called_at_replay
    def step(self) -> None:  # type: ignore[override]
        """Go on to the next epoch."""
        for scheduler in self._schedulers:
            scheduler.step()
        self._last_lr = self._read("lr")


class SequentialLR(_Compound):
    """Follows one of `schedulers` at a time. At each of the epochs `milestones`, the next starts from its epoch 0."""

    def __init__(
        self, optimizer: Optimizer, schedulers: list[LRScheduler], milestones: list[int], last_epoch: int = -1
    ) -> None:
        self._adopt(schedulers, optimizer)
        self._require(len(milestones) == len(schedulers) - 1, "milestones", "one fewer than the schedulers", milestones)
        self._milestones, self.last_epoch = milestones, last_epoch + 1
        # Each scheduler took a step when it was made, but only that of the first to run should count.
        for group in optimizer.param_groups:
            set_rate(group, group["initial_lr"])
        self.recursive_undo()
        (first := schedulers[bisect_right(milestones, 0)])._initial_step()
        self._last_lr = first.get_last_lr()

    def recursive_undo(self, sched: Any = None) -> None:
        """Put each scheduler within `sched`, or within this one, back by an epoch."""
        pending = [sched or self]
        for each in pending:
            if hasattr(each, "_schedulers"):
                pending += each._schedulers
            elif hasattr(each, "last_epoch"):
                each.last_epoch -= 1

    @called_at_replay
    def step(self) -> None:  # type: ignore[override]
        """Go on to the next epoch."""
        self.last_epoch += 1
        current = self._schedulers[bisect_right(self._milestones, self.last_epoch)]
        if self.last_epoch in self._milestones:
            current._update_lr(0)
        else:
            current.step()
        self._last_lr = current.get_last_lr()
