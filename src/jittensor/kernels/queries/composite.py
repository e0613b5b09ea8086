from __future__ import annotations

from typing import Any

from jittensor.core import devices, promotion
from jittensor.core.tensor import Tensor

can_cast, promote_types = promotion.can_cast, promotion.promote_types
dim, numel, size, stride = Tensor.dim, Tensor.numel, Tensor.size, Tensor.stride
storage_offset, is_contiguous, is_signed = Tensor.storage_offset, Tensor.is_contiguous, Tensor.is_signed


def get_device(self: Tensor) -> int:
    return -1 if self.device.index is None else self.device.index


def assert_scalar(self: complex, assert_msg: str) -> None:
    if not self:
        raise RuntimeError(assert_msg or "the assertion failed")


def assert_nonzero(self: Tensor, assert_msg: str = "expected a single value that is not zero") -> None:
    assert_scalar(self.is_meta or bool(self), assert_msg)


def assert_metadata(a: Tensor, size: Any, stride: Any, dtype: Any, device: Any, layout: Any) -> None:
    expected = {"size": size, "stride": stride, "dtype": dtype, "device": device, "layout": layout}
    found = tuple(a.shape), a.stride(), a.dtype, a.device, a.layout
    if device is not None and device.index is None:
        expected["device"] = devices.device(device.type, a.device.index) if a.is_cuda else device
    for (name, wanted), value in zip(expected.items(), found, strict=True):
        assert_scalar(wanted in (None, value), f"expected the {name} {wanted}, but it is {value}")


def print_line(s: str) -> None:
    print(s)
