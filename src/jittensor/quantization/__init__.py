"""Quantizing a model's linear layers. See docs/compressed-weights.md."""

from jittensor.quantization._linear import quantize_linear_layers

__all__ = ["quantize_linear_layers"]
