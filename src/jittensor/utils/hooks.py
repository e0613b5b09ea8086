"""What registering a hook returns."""

from jittensor.autograd.hooks import RemovableHandle

__all__ = ["RemovableHandle"]
