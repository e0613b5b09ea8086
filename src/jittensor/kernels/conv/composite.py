from __future__ import annotations

from collections.abc import Callable

from jittensor.core.shapes import Shape
from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten, operator
from jittensor.kernels.conv.meta import Options, checked_options

_convolution = operator("convolution")


def _is_batched(input: Tensor, rank: int) -> bool:
    if input._spec.ndim not in (rank + 1, rank + 2):
        raise RuntimeError(f"expected {rank + 1}D (unbatched) or {rank + 2}D (batched) input, but got {input.ndim}D")
    return input._spec.ndim == rank + 2


def _convolve(rank: int, input: Tensor, weight: Tensor, bias: Tensor | None, *options: object) -> Tensor:
    if _is_batched(input, rank):
        return _convolution.call(input, weight, bias, *options)
    return _convolution.call(input.unsqueeze(0), weight, bias, *options).squeeze(0)


def _plain(rank: int) -> Callable[..., Tensor]:
    def kernel(
        input: Tensor, weight: Tensor, bias: Tensor | None, stride: Shape, padding: Shape, dilation: Shape, groups: int
    ) -> Tensor:
        return _convolve(rank, input, weight, bias, stride, padding, dilation, False, (0,) * rank, groups)

    return kernel


def _named_padding(rank: int) -> Callable[..., Tensor]:
    def kernel(
        input: Tensor, weight: Tensor, bias: Tensor | None, stride: Shape, padding: str, dilation: Shape, groups: int
    ) -> Tensor:
        if padding not in ("same", "valid"):
            raise RuntimeError(f"invalid padding string {padding!r}: expected 'same' or 'valid'")
        options = checked_options(weight._spec, Options(stride, (0,), dilation, False, (0,), groups))
        if padding == "same":
            if max(options.stride) > 1:
                raise RuntimeError("padding='same' is not supported for strided convolutions")
            totals = [gap * (taps - 1) for gap, taps in zip(options.dilation, weight.shape[2:], strict=True)]
            options = options._replace(padding=tuple([total // 2 for total in totals]))
            # An odd total puts its extra zero at the end.
            if any(total % 2 for total in totals):
                input = aten.constant_pad_nd(input, [side for total in reversed(totals) for side in (0, total % 2)])
        return _convolve(rank, input, weight, bias, *options)

    return kernel


def _transposed(rank: int) -> Callable[..., Tensor]:
    def kernel(
        input: Tensor,
        weight: Tensor,
        bias: Tensor | None,
        stride: Shape,
        padding: Shape,
        output_padding: Shape,
        groups: int,
        dilation: Shape,
    ) -> Tensor:
        return _convolve(rank, input, weight, bias, stride, padding, dilation, True, output_padding, groups)

    return kernel


def _batch_first(input: Tensor, weight: Tensor) -> tuple[Tensor, Tensor]:
    if input.ndim != 3 or weight.ndim != 3:
        raise RuntimeError("expected an input of (time, batch, channels) and a weight of (taps, inputs, outputs)")
    return input.permute(1, 2, 0), weight.permute(2, 1, 0)


def conv_tbc(self: Tensor, weight: Tensor, bias: Tensor, pad: int) -> Tensor:
    return aten.conv1d(*_batch_first(self, weight), bias, 1, pad).permute(2, 0, 1).contiguous()


def conv_tbc_backward(grad: Tensor, input: Tensor, weight: Tensor, bias: Tensor, pad: int) -> tuple[Tensor, ...]:
    operands, options = _batch_first(input, weight), Options((1,), (pad,), (1,), False, (0,), 1)
    of_input, of_weight, of_bias = aten.convolution_backward(
        grad.permute(1, 2, 0), *operands, None, *options, [True] * 3
    )
    return of_input.permute(2, 0, 1), of_weight.permute(2, 1, 0), of_bias


conv1d, conv2d, conv3d = map(_plain, (1, 2, 3))
conv1d_padding, conv2d_padding, conv3d_padding = map(_named_padding, (1, 2, 3))
conv_transpose1d, conv_transpose2d, conv_transpose3d = map(_transposed, (1, 2, 3))
