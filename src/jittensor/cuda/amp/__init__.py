"""The older spellings of `amp`, for CUDA alone."""

from jittensor.cuda.amp.autocast_mode import autocast, custom_bwd, custom_fwd
from jittensor.cuda.amp.grad_scaler import GradScaler

__all__ = ["GradScaler", "autocast", "custom_bwd", "custom_fwd"]
