"""Layers that pad the last dimensions. `padding` is before and after each, from the last one backwards."""

from __future__ import annotations

from jittensor.core.tensor import Tensor
from jittensor.nn import functional as F
from jittensor.nn.modules.module import Module
from jittensor.nn.modules.utils import Sizes, per_dimension

__all__ = [
    "CircularPad1d", "CircularPad2d", "CircularPad3d", "ConstantPad1d", "ConstantPad2d", "ConstantPad3d",
    "ReflectionPad1d", "ReflectionPad2d", "ReflectionPad3d", "ReplicationPad1d", "ReplicationPad2d", "ReplicationPad3d",
    "ZeroPad1d", "ZeroPad2d", "ZeroPad3d",
]  # fmt: skip


class _PadNd(Module):
    _rank: int
    _mode: str

    def __init__(self, padding: Sizes) -> None:
        super().__init__()
        self.padding = per_dimension(padding, 2 * self._rank)

    def forward(self, input: Tensor) -> Tensor:
        return F.pad(input, self.padding, self._mode)

    def extra_repr(self) -> str:
        return str(self.padding)


class _ConstantPadNd(_PadNd):
    def __init__(self, padding: Sizes, value: float) -> None:
        super().__init__(padding)
        self.value = value

    def forward(self, input: Tensor) -> Tensor:
        return F.pad(input, self.padding, "constant", self.value)

    def extra_repr(self) -> str:
        return self._settings("padding value")


class _ZeroPadNd(_ConstantPadNd):
    def __init__(self, padding: Sizes) -> None:
        super().__init__(padding, 0.0)

    def extra_repr(self) -> str:
        return str(self.padding)


class ConstantPad1d(_ConstantPadNd):
    """Pads (N, C, L) with `value`."""

    _rank = 1


class ConstantPad2d(_ConstantPadNd):
    """Pads (N, C, H, W) with `value`."""

    _rank = 2


class ConstantPad3d(_ConstantPadNd):
    """Pads (N, C, D, H, W) with `value`."""

    _rank = 3


class ZeroPad1d(_ZeroPadNd, ConstantPad1d):
    """Pads (N, C, L) with zeros."""


class ZeroPad2d(_ZeroPadNd, ConstantPad2d):
    """Pads (N, C, H, W) with zeros."""


class ZeroPad3d(_ZeroPadNd, ConstantPad3d):
    """Pads (N, C, D, H, W) with zeros."""


class ReflectionPad1d(_PadNd):
    """Pads (N, C, L) with its mirror image."""

    _rank, _mode = 1, "reflect"


class ReflectionPad2d(_PadNd):
    """Pads (N, C, H, W) with its mirror image."""

    _rank, _mode = 2, "reflect"


class ReflectionPad3d(_PadNd):
    """Pads (N, C, D, H, W) with its mirror image."""

    _rank, _mode = 3, "reflect"


class ReplicationPad1d(_PadNd):
    """Pads (N, C, L) by repeating its edges."""

    _rank, _mode = 1, "replicate"


class ReplicationPad2d(_PadNd):
    """Pads (N, C, H, W) by repeating its edges."""

    _rank, _mode = 2, "replicate"


class ReplicationPad3d(_PadNd):
    """Pads (N, C, D, H, W) by repeating its edges."""

    _rank, _mode = 3, "replicate"


class CircularPad1d(_PadNd):
    """Pads (N, C, L) with its opposite ends."""

    _rank, _mode = 1, "circular"


class CircularPad2d(_PadNd):
    """Pads (N, C, H, W) with its opposite ends."""

    _rank, _mode = 2, "circular"


class CircularPad3d(_PadNd):
    """Pads (N, C, D, H, W) with its opposite ends."""

    _rank, _mode = 3, "circular"
