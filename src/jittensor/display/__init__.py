"""Drawings for notebooks. Tensors and modules display themselves."""

from jittensor.display._tape import tape

__all__ = ["tape"]
