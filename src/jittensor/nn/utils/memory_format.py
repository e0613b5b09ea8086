"""The memory format of convolutions alone."""

from __future__ import annotations

from jittensor.core import devices
from jittensor.nn.modules.module import Module

__all__ = ["convert_conv2d_weight_memory_format", "convert_conv3d_weight_memory_format"]


def _convert(module: Module, rank: int, memory_format: devices.memory_format) -> Module:
    from jittensor.nn.modules.conv import _ConvNd

    for layer in module.modules():
        if isinstance(layer, _ConvNd) and layer._rank == rank:
            layer.weight.data = layer.weight.detach().clone(memory_format=memory_format)
    return module


def convert_conv2d_weight_memory_format(module: Module, memory_format: devices.memory_format) -> Module:
    """Store the weights of the 2-d convolutions in `module` in this format."""
    return _convert(module, 2, memory_format)


def convert_conv3d_weight_memory_format(module: Module, memory_format: devices.memory_format) -> Module:
    """Store the weights of the 3-d convolutions in `module` in this format."""
    return _convert(module, 3, memory_format)
