"""What a quantized linear layer is made of. Pickles refer to these classes, so their names must stay."""

from __future__ import annotations

from jittensor.core.tensor import Tensor
from jittensor.dispatch import operator
from jittensor.kernels.weights.formats import INT4
from jittensor.nn import Module

_linear, _expand = operator("jittensor::compressed_linear"), operator("jittensor::expand_weight")


class CompressedWeight(Module):
    """A module of its own, so that layers which share it go on doing so when they are moved or copied."""

    scales: Tensor
    codes: Tensor

    def __init__(self, scales: Tensor, codes: Tensor, format: str, size: tuple[int, ...], group_size: int) -> None:
        super().__init__()
        self.form = format, size, group_size
        self.register_buffer("scales", scales)
        self.register_buffer("codes", codes)

    def extra_repr(self) -> str:
        format, _, group_size = self.form
        return f"{format}, group_size={group_size}" if format == INT4 else format


class QuantizedLinear(Module):
    """A `Linear` whose weight was compressed."""

    compressed: CompressedWeight
    bias: Tensor | None

    @property
    def weight(self) -> Tensor:
        """The matrix that the codes stand for, made anew each time."""
        return _expand.call(self.compressed.scales, self.compressed.codes, *self.compressed.form)

    def forward(self, input: Tensor) -> Tensor:
        if not isinstance(input, Tensor):
            raise TypeError(f"linear: expected a Tensor, got {type(input).__name__}")
        compressed = self.compressed
        return _linear.call(input, compressed.scales, compressed.codes, self.bias, *compressed.form)

    def extra_repr(self) -> str:
        return f"{self._settings('in_features out_features')}, bias={self.bias is not None}"
