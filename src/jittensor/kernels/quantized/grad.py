"""Straight-through estimates: rounding counts as the identity, and a clipped element passes no gradient."""

from __future__ import annotations

from jittensor.autograd.rules import derivative, joint
from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten

_masked = aten.fake_quantize_per_tensor_affine_cachemask_backward


def _through(grad: Tensor, mask: Tensor) -> Tensor:
    return _masked(grad, mask)


def _tangent(self_tangent: Tensor, mask: Tensor) -> Tensor:
    return _masked(self_tangent, mask)


def _learnable(
    grad: Tensor, self: Tensor, scale: Tensor, zero_point: Tensor, quant_min: int, quant_max: int, grad_factor: float
) -> tuple[Tensor, ...]:
    arguments = (self, scale, zero_point, quant_min, quant_max, grad_factor)
    of_self, of_scale, of_zero_point = aten._fake_quantize_learnable_per_tensor_affine_backward(grad, *arguments)
    return of_self, of_scale.view(scale.shape), of_zero_point.view(zero_point.shape)


def _learnable_channels(
    grad: Tensor,
    self: Tensor,
    scale: Tensor,
    zero_point: Tensor,
    axis: int,
    quant_min: int,
    quant_max: int,
    grad_factor: float,
) -> tuple[Tensor, ...]:
    arguments = (self, scale, zero_point, axis, quant_min, quant_max, grad_factor)
    return aten._fake_quantize_learnable_per_channel_affine_backward(grad, *arguments)


def _learnable_tangent(
    self: Tensor,
    scale: Tensor,
    zero_point: Tensor,
    self_tangent: Tensor,
    scale_tangent: Tensor,
    zero_point_tangent: Tensor,
    quant_min: int,
    quant_max: int,
    grad_factor: float,
    axis: int | None = None,
) -> Tensor:
    shape = () if axis is None else (-1, *[1] * (self.ndim - 1 - axis))
    scale, zero_point, scale_tangent, zero_point_tangent = [
        each.reshape(shape) for each in (scale, zero_point, scale_tangent, zero_point_tangent)
    ]
    zero_point = (zero_point + 0.5 if axis is None else zero_point.round()).clamp(quant_min, quant_max).trunc()
    level = (self / scale + zero_point).round()
    clipped = level.clamp(quant_min, quant_max)
    of_steps = (clipped - zero_point) * scale_tangent
    inside = self_tangent + (of_steps - self / scale * scale_tangent) * grad_factor
    return aten.where(level == clipped, inside, (of_steps - scale * zero_point_tangent) * grad_factor)


def _learnable_channels_tangent(
    self: Tensor,
    scale: Tensor,
    zero_point: Tensor,
    self_tangent: Tensor,
    scale_tangent: Tensor,
    zero_point_tangent: Tensor,
    quant_min: int,
    quant_max: int,
    grad_factor: float,
    axis: int,
) -> Tensor:
    tangents = (self_tangent, scale_tangent, zero_point_tangent)
    return _learnable_tangent(self, scale, zero_point, *tangents, quant_min, quant_max, grad_factor, axis)


derivative("fake_quantize_per_tensor_affine_cachemask", self=_through, forward=_tangent)
derivative("fake_quantize_per_channel_affine_cachemask", self=_through, scale=None, zero_point=None, forward=_tangent)
derivative(
    "_fake_quantize_per_tensor_affine_cachemask_tensor_qparams",
    self=_through,
    scale=None,
    zero_point=None,
    fake_quant_enabled=None,
    forward=_tangent,
)
derivative(
    "fake_quantize_per_tensor_affine_cachemask_backward",
    grad=lambda outer, mask: _masked(outer, mask),
    mask=None,
    forward=lambda grad_tangent, mask: _masked(grad_tangent, mask),
)
joint("_fake_quantize_learnable_per_tensor_affine", "self scale zero_point", _learnable, forward=_learnable_tangent)
joint(
    "_fake_quantize_learnable_per_channel_affine",
    "self scale zero_point",
    _learnable_channels,
    forward=_learnable_channels_tangent,
)
