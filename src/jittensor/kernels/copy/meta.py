from __future__ import annotations

import warnings

from jittensor.core import devices, dtypes
from jittensor.core.shapes import broadcast_strides
from jittensor.core.spec import Spec
from jittensor.dispatch import Scalar
from jittensor.dispatch.planning import crosses_devices, writes_one_value
from jittensor.kernels.creation.meta import created


def _check_transfer(target: Spec, source: Spec) -> None:
    if source.device is devices.META and target.device is not devices.META:
        raise NotImplementedError("cannot copy out of a meta tensor, which has no data")
    if source.dtype.is_complex and dtypes.BOOLEAN < target.dtype.category < dtypes.COMPLEX:
        warnings.warn("casting complex values to real discards the imaginary part", UserWarning, stacklevel=8)


@crosses_devices
def copy_(self: Spec, src: Spec, non_blocking: bool) -> None:
    broadcast_strides(src.shape, src.strides, self.shape)
    _check_transfer(self, src)


@writes_one_value
def fill_(self: Spec, value: Scalar) -> None:
    """Any value fits here; the kernel checks its range."""


def clone(self: Spec, memory_format: devices.memory_format | None) -> Spec:
    return self.like(memory_format=memory_format)


@crosses_devices
def to_copy(
    self: Spec,
    dtype: dtypes.dtype | None,
    layout: devices.layout | None,
    device: devices.device | None,
    pin_memory: bool | None,
    non_blocking: bool,
    memory_format: devices.memory_format | None,
) -> Spec:
    target = created((), dtype or self.dtype, layout, device or self.device, pin_memory)
    _check_transfer(target, self)
    return self.like(target.dtype, memory_format, target.device)
