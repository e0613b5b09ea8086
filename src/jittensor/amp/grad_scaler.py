"""Dynamic loss scaling."""

from __future__ import annotations

import warnings
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from jittensor.autograd.grad_mode import no_grad
from jittensor.core import devices, dtypes
from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten
from jittensor.runtime.cuda import session

__all__ = ["GradScaler"]


class GradScaler:
    """Multiplies the loss, so that float16 gradients do not vanish, and skips each step at which they overflow.

    The scale shrinks by `backoff_factor` after such a step, and grows after `growth_interval` steps without one.
    """

    def __init__(
        self,
        device: str = "cuda",
        init_scale: float = 2.0**16,
        growth_factor: float = 2.0,
        backoff_factor: float = 0.5,
        growth_interval: int = 2000,
        enabled: bool = True,
    ) -> None:
        if enabled and str(device).startswith("cuda") and not session.is_available():
            warnings.warn("GradScaler is enabled, but CUDA is not available. Disabling.", stacklevel=2)
            enabled = False
        if enabled and not (growth_factor > 1 and backoff_factor < 1):
            raise AssertionError("GradScaler: the growth factor must be > 1.0, and the backoff factor < 1.0")
        self._enabled, self._init_scale, self._init_growth_tracker = enabled, init_scale, 0
        self._growth_factor, self._backoff_factor = growth_factor, backoff_factor
        self._growth_interval = growth_interval
        # Both are made by the first `scale`, on its loss's device.
        self._scale: Tensor | None = None
        self._growth_tracker: Tensor | None = None
        # Since the last update, by optimizer's identity: a flag for each device, and whether it has stepped.
        self._found_inf: dict[int, list[Tensor]] = {}
        self._stepped: set[int] = set()

    def scale(self, outputs: Any) -> Any:
        """A tensor, or an iterable of them, times the scale."""
        if not self._enabled:
            return outputs
        if isinstance(outputs, Tensor):
            if self._scale is None:
                self._scale = aten.full((), self._init_scale, dtype=dtypes.float32, device=outputs.device)
                count = self._init_growth_tracker
                self._growth_tracker = aten.full((), count, dtype=dtypes.int32, device=outputs.device)
            return outputs * self._scale.to(outputs.device)
        if isinstance(outputs, str) or not isinstance(outputs, Iterable):
            raise ValueError("GradScaler.scale: outputs must be a Tensor or an iterable of Tensors")
        scaled = map(self.scale, outputs)
        return type(outputs)(scaled) if isinstance(outputs, list | tuple) else scaled

    def _present_scale(self, name: str) -> Tensor:
        if self._scale is None:
            raise AssertionError(f"GradScaler.{name}: nothing has been scaled; call scale(loss).backward() first")
        return self._scale

    def unscale_(self, optimizer: Any) -> None:
        """Divide the optimizer's gradients by the scale, as `step` otherwise does: to clip them, for example."""
        if not self._enabled:
            return
        scale = self._present_scale("unscale_")
        if id(optimizer) in self._stepped:
            raise RuntimeError("GradScaler: unscale_() is being called after step()")
        if id(optimizer) in self._found_inf:
            raise RuntimeError("GradScaler: unscale_() has already been called on this optimizer since update()")
        self._unscale(optimizer, scale, allows_fused_half=False)

    @no_grad()
    def _unscale(self, optimizer: Any, scale: Tensor, allows_fused_half: bool) -> None:
        gradients: defaultdict[tuple[devices.device, dtypes.dtype], list[Tensor]] = defaultdict(list)
        for group in optimizer.param_groups:
            for gradient in [param.grad for param in group["params"] if param.grad is not None]:
                if gradient.dtype is dtypes.float16 and not (allows_fused_half and group.get("fused")):
                    raise ValueError("GradScaler: Attempting to unscale FP16 gradients; keep parameters in float32")
                values = gradient._values() if gradient.is_sparse else gradient
                gradients[gradient.device, gradient.dtype].append(values)
        inverse = scale.double().reciprocal().float()
        flags = {device: aten.zeros((), dtype=dtypes.float32, device=device) for device, _ in gradients}
        for (device, _), tensors in gradients.items():
            aten._amp_foreach_non_finite_check_and_unscale_(tensors, flags[device], inverse.to(device))
        self._found_inf[id(optimizer)] = list(flags.values())

    def step(self, optimizer: Any, *args: Any, **kwargs: Any) -> Any:
        """Unscale the gradients if need be, and return `optimizer.step(...)`, or None if one of them is not finite."""
        if not self._enabled:
            return optimizer.step(*args, **kwargs)
        if "closure" in kwargs:
            raise RuntimeError("GradScaler.step: a closure is not supported while the scaler is enabled")
        scale = self._present_scale("step")
        if id(optimizer) in self._stepped:
            raise RuntimeError("GradScaler: step() has already been called since the last update()")
        if id(optimizer) not in self._found_inf:
            self._unscale(optimizer, scale, allows_fused_half=True)
        if not (flags := self._found_inf[id(optimizer)]):
            raise AssertionError("GradScaler.step: No inf checks were recorded, since no parameter has a gradient")
        result = None if any(flag.item() for flag in flags) else optimizer.step(*args, **kwargs)
        self._stepped.add(id(optimizer))
        return result

    def update(self, new_scale: float | Tensor | None = None) -> None:
        """End an iteration: adjust the scale by what the optimizers found, or set it to `new_scale`."""
        if not self._enabled:
            return
        scale = self._present_scale("update")
        if isinstance(new_scale, Tensor):
            if new_scale.numel() != 1 or new_scale.requires_grad:
                raise AssertionError("GradScaler.update: new_scale must have one element and not require grad")
            scale.copy_(new_scale.reshape(()))
        elif new_scale is not None:
            scale.fill_(new_scale)
        elif flags := [flag.to(scale.device) for flags in self._found_inf.values() for flag in flags]:
            factors = self._growth_factor, self._backoff_factor, self._growth_interval
            aten._amp_update_scale_(scale, self._growth_tracker, sum(flags[1:], flags[0]), *factors)
        else:
            raise AssertionError("GradScaler.update: No inf checks were recorded; call step(optimizer) first")
        self._found_inf, self._stepped = {}, set()

    def get_scale(self) -> float:
        """The scale, or 1 when disabled. It waits for the device."""
        if not self._enabled:
            return 1.0
        return self._init_scale if self._scale is None else float(self._scale)

    def get_growth_factor(self) -> float:
        return self._growth_factor

    def set_growth_factor(self, new_factor: float) -> None:
        self._growth_factor = new_factor

    def get_backoff_factor(self) -> float:
        return self._backoff_factor

    def set_backoff_factor(self, new_factor: float) -> None:
        self._backoff_factor = new_factor

    def get_growth_interval(self) -> int:
        return self._growth_interval

    def set_growth_interval(self, new_interval: int) -> None:
        self._growth_interval = new_interval

    def is_enabled(self) -> bool:
        return self._enabled

    def state_dict(self) -> dict[str, Any]:
        """Plain numbers under PyTorch's keys; nothing when disabled."""
        if not self._enabled:
            return {}
        return {
            "scale": self.get_scale(),
            "growth_factor": self._growth_factor,
            "backoff_factor": self._backoff_factor,
            "growth_interval": self._growth_interval,
            "_growth_tracker": self._init_growth_tracker if self._growth_tracker is None else int(self._growth_tracker),
        }

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        if not self._enabled:
            return
        if not state_dict:
            raise RuntimeError("GradScaler: the state dict is empty, as that of a disabled scaler is")
        keys = "scale", "_growth_tracker", "growth_factor", "backoff_factor", "growth_interval"
        scale, count, *factors = [state_dict[key] for key in keys]
        self._init_scale, self._init_growth_tracker = scale, count
        self._growth_factor, self._backoff_factor, self._growth_interval = factors
        if self._scale is not None and self._growth_tracker is not None:
            self._scale.fill_(scale)
            self._growth_tracker.fill_(count)
