"""The scheduler that follows a metric."""

from __future__ import annotations

from math import inf
from typing import Literal, SupportsFloat

from jittensor.dispatch.tracing import called_at_replay
from jittensor.optim.lr_scheduler._base import LRScheduler, set_rate, warn_of_epoch
from jittensor.optim.optimizer import Optimizer


class ReduceLROnPlateau(LRScheduler):
    """Multiplies the rates by `factor` when a metric has gone more than `patience` epochs without improving.

    An improvement must beat the best value by `threshold`. After a cut, `cooldown` epochs do not count.
    """

    def __init__(
        self,
        optimizer: Optimizer,
        mode: Literal["min", "max"] = "min",
        factor: float = 0.1,
        patience: int = 10,
        threshold: float = 1e-4,
        threshold_mode: Literal["rel", "abs"] = "rel",
        cooldown: int = 0,
        min_lr: list[float] | float = 0,
        eps: float = 1e-8,
    ) -> None:
        self._require(factor < 1, "factor", "less than 1", factor)
        self._require(mode in ("min", "max"), "mode", "'min' or 'max'", mode)
        self._require(threshold_mode in ("rel", "abs"), "threshold_mode", "'rel' or 'abs'", threshold_mode)
        self._attach(optimizer)
        self.mode, self.threshold, self.threshold_mode = mode, threshold, threshold_mode
        self.factor, self.patience, self.cooldown, self.eps = factor, patience, cooldown, eps
        self.min_lrs = self._for_each_group("min_lr", min_lr)
        self.default_min_lr = None if isinstance(min_lr, list | tuple) else min_lr
        self.mode_worse = inf if mode == "min" else -inf
        self.last_epoch, self._last_lr = 0, self._read("lr")
        self._reset()

    def _reset(self) -> None:
        self.best: float = self.mode_worse
        self.cooldown_counter: int = 0
        self.num_bad_epochs: int = 0

    @property
    def in_cooldown(self) -> bool:
        return self.cooldown_counter > 0

    @called_at_replay
    def step(self, metrics: SupportsFloat, epoch: int | None = None) -> None:  # type: ignore[override]
        """Take this epoch's value of the metric."""
        value = float(metrics)
        warn_of_epoch(epoch)
        self.last_epoch = self.last_epoch + 1 if epoch is None else epoch
        if has_improved := self._is_better(value, self.best):
            self.best = value
        self.num_bad_epochs = 0 if has_improved or self.in_cooldown else self.num_bad_epochs + 1
        self.cooldown_counter -= self.in_cooldown
        if self.num_bad_epochs > self.patience:
            self._reduce_lr(self.last_epoch)
            self.cooldown_counter, self.num_bad_epochs = self.cooldown, 0
        self._last_lr = self._read("lr")

    def _is_better(self, value: float, best: float) -> bool:
        margin = -self.threshold if self.mode == "min" else self.threshold
        bar = best * (1 + margin) if self.threshold_mode == "rel" else best + margin
        return value < bar if self.mode == "min" else value > bar

    def _reduce_lr(self, epoch: int) -> None:
        if len(self.min_lrs) != len(self.optimizer.param_groups):
            if self.default_min_lr is None:
                raise RuntimeError("ReduceLROnPlateau: the number of groups has changed, so min_lrs must change too")
            self.min_lrs = self._for_each_group("min_lr", self.default_min_lr)
        for group, least in self._beside_groups(self.min_lrs):
            rate = float(group["lr"])
            if rate - (reduced := max(rate * self.factor, least)) > self.eps:
                set_rate(group, reduced)
