"""A convolution's gradients, without the tape."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten
from jittensor.nn.modules.utils import Sizes, per_dimension

__all__ = ["conv1d_input", "conv1d_weight", "conv2d_input", "conv2d_weight", "conv3d_input", "conv3d_weight"]


def _gradients(rank: int) -> tuple[Callable[..., Tensor], Callable[..., Tensor]]:
    def gradient(which: int, grad_output: Tensor, input: Tensor, weight: Tensor, groups: int, *window: Sizes) -> Tensor:
        stride, padding, dilation = (per_dimension(each, rank) for each in window)
        wanted = [which == 0, which == 1, False]
        return aten.convolution_backward(
            grad_output, input, weight, None, stride, padding, dilation, False, [0] * rank, groups, wanted
        )[which]

    def of_input(
        input_size: Sequence[int],
        weight: Tensor,
        grad_output: Tensor,
        stride: Sizes = 1,
        padding: Sizes = 0,
        dilation: Sizes = 1,
        groups: int = 1,
    ) -> Tensor:
        """The gradient of the input, from that of the output."""
        input = grad_output.new_empty(1).expand(input_size)
        return gradient(0, grad_output, input, weight, groups, stride, padding, dilation)

    def of_weight(
        input: Tensor,
        weight_size: Sequence[int],
        grad_output: Tensor,
        stride: Sizes = 1,
        padding: Sizes = 0,
        dilation: Sizes = 1,
        groups: int = 1,
    ) -> Tensor:
        """The gradient of the weight, from that of the output."""
        weight = grad_output.new_empty(1).expand(weight_size)
        return gradient(1, grad_output, input, weight, groups, stride, padding, dilation)

    return of_input, of_weight


conv1d_input, conv1d_weight = _gradients(1)
conv2d_input, conv2d_weight = _gradients(2)
conv3d_input, conv3d_weight = _gradients(3)
