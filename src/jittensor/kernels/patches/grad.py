"""Each operator is linear, and has its transpose in the family."""

from __future__ import annotations

from jittensor.autograd.rules import LINEAR, derivative
from jittensor.dispatch import aten

derivative(
    "im2col",
    self=lambda grad, self_spec, kernel_size, dilation, padding, stride: aten.col2im(
        grad, self_spec.shape[-2:], kernel_size, dilation, padding, stride
    ),
    forward=LINEAR,
)
derivative(
    "col2im",
    self=lambda grad, kernel_size, dilation, padding, stride: aten.im2col(grad, kernel_size, dilation, padding, stride),
    forward=LINEAR,
)
derivative(
    "pixel_shuffle", self=lambda grad, upscale_factor: aten.pixel_unshuffle(grad, upscale_factor), forward=LINEAR
)
derivative(
    "pixel_unshuffle", self=lambda grad, downscale_factor: aten.pixel_shuffle(grad, downscale_factor), forward=LINEAR
)
derivative(
    "channel_shuffle",
    self=lambda grad, groups: aten.channel_shuffle(grad, grad.shape[1] // groups or 1),
    forward=LINEAR,
)
