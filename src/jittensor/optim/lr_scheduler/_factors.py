"""Schedulers that multiply the rates. Factors are grouped as PyTorch groups them, to give the same bits."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable

from jittensor.optim.lr_scheduler._base import LRScheduler, Rate, callable_state, load_callable
from jittensor.optim.optimizer import Optimizer, StateDict


class _ByFactor(LRScheduler):
    """It scales whatever rate a group has now, so that several can act on one optimizer."""

    def _epoch_factor(self, epoch: int) -> float:
        """The rate at `epoch` over that at the one before."""
        raise NotImplementedError

    def _total_factor(self, epoch: int) -> float:
        """The rate at `epoch` over the initial one."""
        raise NotImplementedError

    def get_lr(self) -> list[Rate]:
        self._warn_outside_step()
        factor = self._epoch_factor(self.last_epoch)
        return [group["lr"] * factor for group in self.optimizer.param_groups]

    def _get_closed_form_lr(self) -> list[Rate]:
        return [base * self._total_factor(self.last_epoch) for base in self.base_lrs]


class StepLR(_ByFactor):
    """Multiplies the rates by `gamma` every `step_size` epochs."""

    def __init__(self, optimizer: Optimizer, step_size: int, gamma: float = 0.1, last_epoch: int = -1) -> None:
        self.step_size, self.gamma = step_size, gamma
        super().__init__(optimizer, last_epoch)

    def _epoch_factor(self, epoch: int) -> float:
        return self.gamma if epoch and epoch % self.step_size == 0 else 1

    def _total_factor(self, epoch: int) -> float:
        return self.gamma ** (epoch // self.step_size)


class MultiStepLR(_ByFactor):
    """Multiplies the rates by `gamma` at each of the epochs `milestones`."""

    def __init__(
        self, optimizer: Optimizer, milestones: Iterable[int], gamma: float = 0.1, last_epoch: int = -1
    ) -> None:
        self.milestones, self.gamma = Counter(milestones), gamma
        super().__init__(optimizer, last_epoch)

    def _epoch_factor(self, epoch: int) -> float:
        return self.gamma ** self.milestones.get(epoch, 0)

    def _total_factor(self, epoch: int) -> float:
        return self.gamma ** sum(count for milestone, count in self.milestones.items() if milestone <= epoch)


class ConstantLR(_ByFactor):
    """Holds the rates at `factor` times their value for the first `total_iters` epochs."""

    def __init__(self, optimizer: Optimizer, factor: float = 1 / 3, total_iters: int = 5, last_epoch: int = -1) -> None:
        self._require(0 <= factor <= 1, "factor", "between 0 and 1", factor)
        self.factor, self.total_iters = factor, total_iters
        super().__init__(optimizer, last_epoch)

    def _epoch_factor(self, epoch: int) -> float:
        if epoch == 0:
            return self.factor
        return 1 / self.factor if epoch == self.total_iters else 1

    def _total_factor(self, epoch: int) -> float:
        return self.factor if epoch < self.total_iters else 1


class LinearLR(_ByFactor):
    """Scales the rates by a factor that moves evenly from `start_factor` to `end_factor` in `total_iters` epochs."""

    def __init__(
        self,
        optimizer: Optimizer,
        start_factor: float = 1 / 3,
        end_factor: float = 1.0,
        total_iters: int = 5,
        last_epoch: int = -1,
    ) -> None:
        self._require(0 < start_factor <= 1, "start_factor", "above 0 and at most 1", start_factor)
        self._require(0 <= end_factor <= 1, "end_factor", "between 0 and 1", end_factor)
        self.start_factor, self.end_factor, self.total_iters = start_factor, end_factor, total_iters
        super().__init__(optimizer, last_epoch)

    def _epoch_factor(self, epoch: int) -> float:
        if epoch == 0:
            return self.start_factor
        if self._is_initial or epoch > self.total_iters:
            return 1
        rise = self.end_factor - self.start_factor
        return 1 + rise / (self.total_iters * self.start_factor + (epoch - 1) * rise)

    def _total_factor(self, epoch: int) -> float:
        rise = self.end_factor - self.start_factor
        return self.start_factor + rise * min(epoch, self.total_iters) / self.total_iters


class ExponentialLR(_ByFactor):
    """Multiplies the rates by `gamma` every epoch."""

    def __init__(self, optimizer: Optimizer, gamma: float, last_epoch: int = -1) -> None:
        self.gamma = gamma
        super().__init__(optimizer, last_epoch)

    def _epoch_factor(self, epoch: int) -> float:
        return 1 if self._is_initial else self.gamma

    def _total_factor(self, epoch: int) -> float:
        return self.gamma**epoch


class PolynomialLR(_ByFactor):
    """Scales the rates by a `power` of the share of `total_iters` epochs that remains."""

    def __init__(self, optimizer: Optimizer, total_iters: int = 5, power: float = 1.0, last_epoch: int = -1) -> None:
        self.total_iters, self.power = total_iters, power
        super().__init__(optimizer, last_epoch)

    def _remaining(self, epoch: int) -> float:
        return 1 - min(epoch, self.total_iters) / self.total_iters

    def _epoch_factor(self, epoch: int) -> float:
        if self._is_initial or epoch > self.total_iters:
            return 1
        return (self._remaining(epoch) / self._remaining(epoch - 1)) ** self.power

    def _total_factor(self, epoch: int) -> float:
        return self._remaining(epoch) ** self.power


class _ByFunction(LRScheduler):
    def __init__(
        self,
        optimizer: Optimizer,
        lr_lambda: Callable[[int], float] | list[Callable[[int], float]],
        last_epoch: int = -1,
    ) -> None:
        self._attach(optimizer)
        self.lr_lambdas = self._for_each_group("lr_lambda", lr_lambda)
        if not all(map(callable, self.lr_lambdas)):
            raise TypeError(f"{type(self).__name__}: lr_lambda should be a function, got {lr_lambda!r}")
        super().__init__(optimizer, last_epoch)

    def state_dict(self) -> StateDict:
        """Every attribute but the optimizer. Of the functions, it holds only the attributes of callable objects."""
        return super().state_dict() | {"lr_lambdas": list(map(callable_state, self.lr_lambdas))}

    def load_state_dict(self, state_dict: StateDict) -> None:
        for (_, state), function in zip(self._beside_groups(state_dict["lr_lambdas"]), self.lr_lambdas, strict=True):
            load_callable(function, state)
        super().load_state_dict(state_dict | {"lr_lambdas": self.lr_lambdas})

    def _scaled(self, rates: list[Rate]) -> list[Rate]:
        return [rate * function(self.last_epoch) for rate, function in zip(rates, self.lr_lambdas, strict=True)]


class LambdaLR(_ByFunction):
    """Sets the rates to their initial values times `lr_lambda(epoch)`. A list gives a function for each group."""

    def get_lr(self) -> list[Rate]:
        self._warn_outside_step()
        return self._scaled(self.base_lrs)


class MultiplicativeLR(_ByFunction):
    """Multiplies the rates by `lr_lambda(epoch)` every epoch. A list gives a function for each group."""

    def get_lr(self) -> list[Rate]:
        self._warn_outside_step()
        return self._read("lr") if self._is_initial else self._scaled(self._read("lr"))
