"""Convolutions and transposed convolutions."""

from jittensor.dispatch.binding import bind_function

__all__ = ["conv1d", "conv2d", "conv3d", "conv_tbc", "conv_transpose1d", "conv_transpose2d", "conv_transpose3d"]

conv1d = bind_function("conv1d", "function")
conv2d = bind_function("conv2d", "function")
conv3d = bind_function("conv3d", "function")
conv_tbc = bind_function("conv_tbc", "function")
conv_transpose1d = bind_function("conv_transpose1d", "function")
conv_transpose2d = bind_function("conv_transpose2d", "function")
conv_transpose3d = bind_function("conv_transpose3d", "function")
