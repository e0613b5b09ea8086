from __future__ import annotations

from typing import Any

from jittensor.core import dtypes
from jittensor.core.spec import Spec


def _check_numbers(dtype: dtypes.dtype, **numbers: Spec) -> None:
    for name, number in numbers.items():
        if number.numel != 1 or number.dtype is not dtype:
            raise RuntimeError(f"{name} must be a {dtype.name} tensor with one element")


def unscale_(self: tuple[Spec, ...], found_inf: Spec, inv_scale: Spec) -> None:
    _check_numbers(dtypes.float32, found_inf=found_inf, inv_scale=inv_scale)
    for spec in self:
        if not spec.dtype.is_floating_point:
            raise NotImplementedError(f"not implemented for {spec.dtype.name}")
        if spec.device is not found_inf.device:
            raise RuntimeError(f"expected all tensors on the device of found_inf, but one is on {spec.device}")


def update_scale_(self: Spec, growth_tracker: Spec, found_inf: Spec, *options: Any) -> None:
    _check_numbers(dtypes.float32, self=self, found_inf=found_inf)
    _check_numbers(dtypes.int32, growth_tracker=growth_tracker)
    if growth_tracker.device is not self.device:
        raise RuntimeError(f"expected growth_tracker on {self.device}, but it is on {growth_tracker.device}")
