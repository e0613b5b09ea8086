"""Schedules for an optimizer's learning rates."""

from jittensor.optim.lr_scheduler._base import LRScheduler, _LRScheduler
from jittensor.optim.lr_scheduler._compound import ChainedScheduler, SequentialLR
from jittensor.optim.lr_scheduler._cycles import CosineAnnealingLR, CosineAnnealingWarmRestarts, CyclicLR, OneCycleLR
from jittensor.optim.lr_scheduler._factors import (
    ConstantLR,
    ExponentialLR,
    LambdaLR,
    LinearLR,
    MultiplicativeLR,
    MultiStepLR,
    PolynomialLR,
    StepLR,
)
from jittensor.optim.lr_scheduler._plateau import ReduceLROnPlateau

__all__ = [
    "ChainedScheduler", "ConstantLR", "CosineAnnealingLR", "CosineAnnealingWarmRestarts", "CyclicLR", "ExponentialLR",
    "LRScheduler", "LambdaLR", "LinearLR", "MultiStepLR", "MultiplicativeLR", "OneCycleLR", "PolynomialLR",
    "ReduceLROnPlateau", "SequentialLR", "StepLR", "_LRScheduler",
]  # fmt: skip

# A pickled scheduler names its public module.
for _name in __all__:
    globals()[_name].__module__ = __name__
