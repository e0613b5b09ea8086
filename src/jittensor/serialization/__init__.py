"""Checkpoints in PyTorch's formats and in safetensors. See docs/checkpoints.md."""

from jittensor.serialization._checkpoint import get_unsafe_globals_in_checkpoint, load, save
from jittensor.serialization._guard import add_safe_globals, clear_safe_globals, get_safe_globals, safe_globals
from jittensor.serialization._locations import default_restore_location, location_tag
from jittensor.serialization._safetensors import load_safetensors, save_safetensors

__all__ = [
    "add_safe_globals",
    "clear_safe_globals",
    "default_restore_location",
    "get_safe_globals",
    "get_unsafe_globals_in_checkpoint",
    "load",
    "load_safetensors",
    "location_tag",
    "safe_globals",
    "save",
    "save_safetensors",
]
