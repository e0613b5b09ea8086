"""Schedulers whose rates follow a wave. Terms are grouped as PyTorch groups them, to give the same bits."""

from __future__ import annotations

from collections.abc import Callable
from itertools import pairwise
from math import cos, floor, inf, pi
from typing import Any, Literal

from jittensor.dispatch.tracing import called_at_replay
from jittensor.optim.lr_scheduler._base import LRScheduler, Rate, callable_state, load_callable, set_rate
from jittensor.optim.optimizer import Optimizer, StateDict


def _on_cosine(start: Rate, end: Rate, angle: float) -> Rate:
    """It is `start` at the angle 0, and `end` at pi."""
    return end + (start - end) * (1 + cos(angle)) / 2


class CosineAnnealingLR(LRScheduler):
    """Lowers the rates to `eta_min` along half a cosine wave of `T_max` epochs, and then follows it up again."""

    def __init__(self, optimizer: Optimizer, T_max: int, eta_min: float = 0.0, last_epoch: int = -1) -> None:
        self.T_max, self.eta_min = T_max, eta_min
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[Rate]:
        self._warn_outside_step()
        epoch, half, low = self.last_epoch, self.T_max, self.eta_min
        if self._is_initial:
            return self._read("lr")
        if self._step_count == 1 and epoch > 0:
            return self._get_closed_form_lr()
        if (epoch - 1) % (2 * half) == half:  # no factor leads out of the trough
            rise = 1 - cos(pi / half)
            return [group["lr"] + (base - low) * rise / 2 for group, base in self._beside_groups(self.base_lrs)]
        factor = (1 + cos(pi * epoch / half)) / (1 + cos(pi * (epoch - 1) / half))
        return [low + factor * (rate - low) for rate in self._read("lr")]

    def _get_closed_form_lr(self) -> list[Rate]:
        return [_on_cosine(base, self.eta_min, pi * self.last_epoch / self.T_max) for base in self.base_lrs]


class CosineAnnealingWarmRestarts(LRScheduler):
    """Lowers the rates to `eta_min` along half a cosine wave of `T_0` epochs, then restarts on one `T_mult` as long."""

    def __init__(
        self, optimizer: Optimizer, T_0: int, T_mult: int = 1, eta_min: float = 0.0, last_epoch: int = -1
    ) -> None:
        self._require(isinstance(eta_min, float | int), "eta_min", "a number", eta_min)
        self.T_0, self.T_mult, self.eta_min = self._count("T_0", T_0), self._count("T_mult", T_mult), eta_min
        # The length of the current wave, and the place in it.
        self.T_i = T_0
        self.T_cur: float = last_epoch
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[Rate]:
        self._warn_outside_step()
        return [_on_cosine(base, self.eta_min, pi * self.T_cur / self.T_i) for base in self.base_lrs]

    @called_at_replay
    def step(self, epoch: float | None = None) -> None:
        """Go on to the next epoch, or to `epoch`, which may have a fraction."""
        if epoch is None and self.last_epoch >= 0:
            self.last_epoch += 1
            has_ended, self.T_cur = divmod(self.T_cur + 1, self.T_i)
            self.T_i *= self.T_mult if has_ended else 1
        else:
            self._jump(epoch or 0)
        self._set_rates(self.get_lr)

    def _jump(self, epoch: float) -> None:
        self._require(0 <= epoch < inf, "epoch", "finite and non-negative", epoch)
        start, self.T_i = 0, self.T_0
        while self.T_mult > 1 and start + self.T_i <= epoch:
            start, self.T_i = start + self.T_i, self.T_i * self.T_mult
        self.last_epoch, self.T_cur = floor(epoch), (epoch - start) % self.T_i


class _WithMomentum(LRScheduler):
    """It can move the momentum, or Adam's first beta, against the rate."""

    def _start_momentum(self, base: Any, peak: Any, last_epoch: int) -> tuple[list[float], list[float]]:
        self.use_beta1 = "betas" in self.optimizer.defaults
        if not self.use_beta1 and "momentum" not in self.optimizer.defaults:
            raise ValueError(f"{type(self).__name__}: cycle_momentum needs an optimizer with momentum or betas")
        bases, peaks = self._for_each_group("base_momentum", base), self._for_each_group("max_momentum", peak)
        if last_epoch == -1:
            for group, low, high in zip(self.optimizer.param_groups, bases, peaks, strict=True):
                group.update(max_momentum=high, base_momentum=low)
        return bases, peaks

    def _set_momentum(self, group: dict[str, Any], value: float) -> None:
        group.update({"betas": (value, *group["betas"][1:])} if self.use_beta1 else {"momentum": value})


class CyclicLR(_WithMomentum):
    """Moves the rates from `base_lr` up to `max_lr` and back in straight lines, again and again. Step it every batch.

    A wave's height is constant ("triangular"), halves every cycle ("triangular2"), is `gamma ** step` ("exp_range"),
    or is `scale_fn` of the cycle or step, as `scale_mode` says.
    """

    def __init__(
        self,
        optimizer: Optimizer,
        base_lr: float | list[float],
        max_lr: float | list[float],
        step_size_up: int = 2000,
        step_size_down: int | None = None,
        mode: Literal["triangular", "triangular2", "exp_range"] = "triangular",
        gamma: float = 1.0,
        scale_fn: Callable[[float], float] | None = None,
        scale_mode: Literal["cycle", "iterations"] = "cycle",
        cycle_momentum: bool = True,
        base_momentum: float = 0.8,
        max_momentum: float = 0.9,
        last_epoch: int = -1,
    ) -> None:
        self._attach(optimizer)
        if scale_fn is None:
            modes = ("triangular", "triangular2", "exp_range")
            self._require(mode in modes, "mode", f"one of {modes} unless there is a scale_fn", mode)
            scale_mode = "iterations" if mode == "exp_range" else "cycle"
        self.mode, self.gamma, self.scale_mode, self._scale_fn_custom = mode, gamma, scale_mode, scale_fn
        self.total_size = float(step_size_up + (step_size_up if step_size_down is None else step_size_down))
        self.step_ratio = step_size_up / self.total_size
        bases, self.max_lrs = self._for_each_group("base_lr", base_lr), self._for_each_group("max_lr", max_lr)
        self.cycle_momentum = cycle_momentum
        if cycle_momentum:
            self.base_momentums, self.max_momentums = self._start_momentum(base_momentum, max_momentum, last_epoch)
        if last_epoch == -1:
            for group, base in self._beside_groups(bases):
                set_rate(group, base)
        super().__init__(optimizer, last_epoch)
        self.base_lrs = bases

    def scale_fn(self, x: float) -> float:
        """The height of the wave at the cycle or step `x`, as a share of the full one."""
        if self._scale_fn_custom is not None:
            return self._scale_fn_custom(x)
        if self.mode == "exp_range":
            return self.gamma**x
        return 0.5 ** (x - 1) if self.mode == "triangular2" else 1.0

    def get_lr(self) -> list[Rate]:
        self._warn_outside_step()
        cycle, phase = divmod(1 + self.last_epoch / self.total_size, 1)
        level = phase / self.step_ratio if phase <= self.step_ratio else (1 - phase) / (1 - self.step_ratio)
        height = self.scale_fn(int(cycle) if self.scale_mode == "cycle" else self.last_epoch)
        if self.cycle_momentum:
            for (group, low), high in zip(self._beside_groups(self.base_momentums), self.max_momentums, strict=True):
                self._set_momentum(group, high - (high - low) * level * height)
        return [low + (high - low) * level * height for low, high in zip(self.base_lrs, self.max_lrs, strict=True)]

    def state_dict(self) -> StateDict:
        """Every attribute but the optimizer. Of `scale_fn`, it holds only the attributes of a callable object."""
        return super().state_dict() | {"_scale_fn_custom": callable_state(self._scale_fn_custom)}

    def load_state_dict(self, state_dict: StateDict) -> None:
        load_callable(self._scale_fn_custom, state_dict["_scale_fn_custom"])
        super().load_state_dict(state_dict | {"_scale_fn_custom": self._scale_fn_custom})


# The keys of a group that hold the rate and the momentum at each turning point of one cycle.
_START, _PEAK, _END = ("initial_lr", "max_momentum"), ("max_lr", "base_momentum"), ("min_lr", "max_momentum")


class OneCycleLR(_WithMomentum):
    """Raises the rates to `max_lr` for the share `pct_start` of the steps, then lowers them. Step it every batch.

    They start at `max_lr / div_factor`, and end at that over `final_div_factor`. With `three_phase`, they first return
    to the start as fast as they rose.
    """

    def __init__(
        self,
        optimizer: Optimizer,
        max_lr: float | list[float],
        total_steps: int | None = None,
        epochs: int | None = None,
        steps_per_epoch: int | None = None,
        pct_start: float = 0.3,
        anneal_strategy: Literal["cos", "linear"] = "cos",
        cycle_momentum: bool = True,
        base_momentum: float | list[float] = 0.85,
        max_momentum: float | list[float] = 0.95,
        div_factor: float = 25.0,
        final_div_factor: float = 1e4,
        three_phase: bool = False,
        last_epoch: int = -1,
    ) -> None:
        self._attach(optimizer)
        if total_steps is None:
            if epochs is None or steps_per_epoch is None:
                raise ValueError("OneCycleLR: it needs either total_steps, or epochs and steps_per_epoch")
            total_steps = self._count("epochs", epochs) * self._count("steps_per_epoch", steps_per_epoch)
        self._require(isinstance(pct_start, float) and 0 <= pct_start <= 1, "pct_start", "a float in [0, 1]", pct_start)
        self._require(anneal_strategy in ("cos", "linear"), "anneal_strategy", "'cos' or 'linear'", anneal_strategy)
        self.total_steps, self._anneal_func_type = self._count("total_steps", total_steps), anneal_strategy
        top = pct_start * total_steps - 1
        turns = [(0, _START), (top, _PEAK), *[(2 * top, _START)] * three_phase, (total_steps - 1, _END)]
        self._schedule_phases: list[dict[str, Any]] = [
            {"end_step": step, "start_lr": old[0], "end_lr": new[0], "start_momentum": old[1], "end_momentum": new[1]}
            for (_, old), (step, new) in pairwise(turns)
        ]
        for group, peak in self._beside_groups(self._for_each_group("max_lr", max_lr)):
            if last_epoch == -1:
                group.update(initial_lr=peak / div_factor, max_lr=peak, min_lr=peak / div_factor / final_div_factor)
        self.cycle_momentum = cycle_momentum
        if cycle_momentum:
            self._start_momentum(base_momentum, max_momentum, last_epoch)
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[Rate]:
        self._warn_outside_step()
        step, phases = self.last_epoch, self._schedule_phases
        if step > self.total_steps:
            raise ValueError(f"OneCycleLR: tried to step {step} times, but total_steps is {self.total_steps}")
        current = next((place for place, each in enumerate(phases) if step <= each["end_step"]), len(phases) - 1)
        phase, first = phases[current], phases[current - 1]["end_step"] if current else 0
        done = (step - first) / length if (length := phase["end_step"] - first) else 1

        def annealed(group: dict[str, Any], what: str) -> Rate:
            start, end = group[phase[f"start_{what}"]], group[phase[f"end_{what}"]]
            return (
                _on_cosine(start, end, pi * done) if self._anneal_func_type == "cos" else start + (end - start) * done
            )

        if self.cycle_momentum:
            for group in self.optimizer.param_groups:
                self._set_momentum(group, annealed(group, "momentum"))
        return [annealed(group, "lr") for group in self.optimizer.param_groups]
