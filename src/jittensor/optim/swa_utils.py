"""Averages of a model's weights over training: the plain mean (SWA) and the exponential one (EMA)."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from copy import deepcopy
from math import cos, pi
from typing import Any, Literal, TypeAlias

from jittensor.autograd.grad_mode import no_grad
from jittensor.core import dtypes
from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten
from jittensor.nn.modules.batchnorm import _BatchNorm
from jittensor.nn.modules.module import Module
from jittensor.optim.lr_scheduler._base import LRScheduler, Rate
from jittensor.optim.optimizer import Optimizer

__all__ = [
    "SWALR", "AveragedModel", "get_ema_avg_fn", "get_ema_multi_avg_fn", "get_swa_avg_fn", "get_swa_multi_avg_fn",
    "update_bn",
]  # fmt: skip

Average: TypeAlias = Callable[[Tensor, Tensor, Tensor | int], Tensor]
MultiAverage: TypeAlias = Callable[[Sequence[Tensor], Sequence[Tensor], Tensor | int], None]


class _Mean:
    """An object and not a closure, so that a model that holds one of its methods can be pickled."""

    def new_share(self, count: Tensor | int) -> float:
        return 1 / (int(count) + 1)

    def blend(self, mean: Tensor, value: Tensor, count: Tensor | int) -> Tensor:
        with no_grad():
            return mean + (value - mean) / (count + 1)

    def update(self, means: Sequence[Tensor], values: Sequence[Tensor], count: Tensor | int) -> None:
        with no_grad():
            if means[0].is_floating_point() or means[0].is_complex():
                aten._foreach_lerp_(means, values, self.new_share(count))
            else:
                aten._foreach_copy_(means, [self.blend(*pair, count) for pair in zip(means, values, strict=True)])


class _ExponentialMean(_Mean):
    def __init__(self, decay: float) -> None:
        if not 0 <= decay <= 1:
            raise ValueError(f"swa_utils: the decay must be between 0 and 1, got {decay}")
        self.decay = decay

    def new_share(self, count: Tensor | int) -> float:
        return 1 - self.decay

    def blend(self, mean: Tensor, value: Tensor, count: Tensor | int) -> Tensor:
        with no_grad():
            return mean * self.decay + value * (1 - self.decay)


def get_swa_avg_fn() -> Average:
    """An `avg_fn` that weighs all updates alike."""
    return _Mean().blend


def get_swa_multi_avg_fn() -> MultiAverage:
    """A `multi_avg_fn` that weighs all updates alike."""
    return _Mean().update


def get_ema_avg_fn(decay: float = 0.999) -> Average:
    """An `avg_fn` that keeps the share `decay` of the old average."""
    return _ExponentialMean(decay).blend


def get_ema_multi_avg_fn(decay: float = 0.999) -> MultiAverage:
    """A `multi_avg_fn` that keeps the share `decay` of the old average."""
    return _ExponentialMean(decay).update


class AveragedModel(Module):
    """A copy of `model` whose parameters are averages, by default plain means, of those given to `update_parameters`.

    `avg_fn(average, value, count)` returns a new average; `multi_avg_fn` updates a list of them in place.
    Buffers are averaged too with `use_buffers`, and otherwise copied.
    """

    n_averaged: Tensor

    def __init__(
        self,
        model: Module,
        device: Any = None,
        avg_fn: Average | None = None,
        multi_avg_fn: MultiAverage | None = None,
        use_buffers: bool = False,
    ) -> None:
        super().__init__()
        if avg_fn is not None and multi_avg_fn is not None:
            raise AssertionError("AveragedModel: only one of avg_fn and multi_avg_fn may be given")
        self.module = deepcopy(model) if device is None else deepcopy(model).to(device)
        self.register_buffer("n_averaged", aten.zeros((), dtype=dtypes.int64, device=device))
        self.avg_fn, self.multi_avg_fn, self.use_buffers = avg_fn, multi_avg_fn, use_buffers

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        return self.module(*args, **kwargs)

    def update_parameters(self, model: Module) -> None:
        """Take the present values of `model` into the averages."""
        averaged = _paired(self.module.parameters(), model.parameters())
        copied = _paired(self.module.buffers(), model.buffers())
        if self.use_buffers:
            averaged, copied = averaged + copied, []
        if self.n_averaged == 0:
            averaged, copied = [], averaged + copied
        alike: dict[tuple[Any, Any], list[tuple[Tensor, Tensor]]] = {}
        for mean, value in averaged:
            alike.setdefault((mean.device, mean.dtype), []).append((mean, value))
        for (device, _), pairs in alike.items():
            count = self.n_averaged.to(device)
            if self.avg_fn is not None:
                copied += [(mean, self.avg_fn(mean, value, count)) for mean, value in pairs]
            else:
                (self.multi_avg_fn or _Mean().update)([pair[0] for pair in pairs], [pair[1] for pair in pairs], count)
        if copied:
            aten._foreach_copy_(*zip(*copied, strict=True))
        self.n_averaged += 1


def _paired(own: Iterable[Tensor], given: Iterable[Tensor]) -> list[tuple[Tensor, Tensor]]:
    own, given = list(own), list(given)
    if [each.shape for each in own] != [each.shape for each in given]:
        raise ValueError("AveragedModel: the model's tensors differ in number or shape from those being averaged")
    return [(mean.detach(), value.detach().to(mean.device, mean.dtype)) for mean, value in zip(own, given, strict=True)]


def update_bn(loader: Iterable[Any], model: Module, device: Any = None) -> None:
    """Measure the statistics of the batch norms anew, as means over the batches of `loader`, or their first items."""
    momenta = {module: module.momentum for module in model.modules() if isinstance(module, _BatchNorm)}
    if not momenta:
        return
    was_training = model.training
    try:
        model.train()
        for module in momenta:
            module.reset_running_stats()
            module.momentum = None
        with no_grad():
            for batch in loader:
                inputs = batch[0] if isinstance(batch, list | tuple) else batch
                model(inputs if device is None else inputs.to(device))
    finally:
        for module, momentum in momenta.items():
            module.momentum = momentum
        model.train(was_training)


class SWALR(LRScheduler):
    """Moves the rates to `swa_lr` in `anneal_epochs` epochs, and holds them there."""

    def __init__(
        self,
        optimizer: Optimizer,
        swa_lr: float,
        anneal_epochs: int = 10,
        anneal_strategy: Literal["cos", "linear"] = "cos",
        last_epoch: int = -1,
    ) -> None:
        self._attach(optimizer)
        self._require(anneal_strategy in ("cos", "linear"), "anneal_strategy", "'cos' or 'linear'", anneal_strategy)
        is_count = isinstance(anneal_epochs, int) and anneal_epochs >= 0
        self._require(is_count, "anneal_epochs", "a non-negative integer", anneal_epochs)
        self.anneal_epochs, self._anneal_strategy = anneal_epochs, anneal_strategy
        for group, rate in self._beside_groups(self._for_each_group("swa_lr", swa_lr)):
            group["swa_lr"] = rate
        super().__init__(optimizer, last_epoch)

    def _progress(self, step: int) -> float:
        done = min(max(step / self.anneal_epochs, 0), 1) if self.anneal_epochs else 1
        return (1 - cos(pi * done)) / 2 if self._anneal_strategy == "cos" else done

    def get_lr(self) -> list[Rate]:
        self._warn_outside_step()
        before, now = self._progress(self._step_count - 2), self._progress(self._step_count - 1)
        if now == 1:
            return self._read("swa_lr")
        # The rate at which annealing began is worked back from the present one, which others may have changed.
        return [
            target * now + (rate - before * target) / (1 - before) * (1 - now)
            for rate, target in zip(self._read("lr"), self._read("swa_lr"), strict=True)
        ]
