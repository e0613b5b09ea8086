"""Optimizers."""

from jittensor.optim.adam import Adam
from jittensor.optim.adamw import AdamW
from jittensor.optim.optimizer import Optimizer
from jittensor.optim.sgd import SGD

__all__ = ["SGD", "Adam", "AdamW", "Optimizer"]
