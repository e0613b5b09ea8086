"""Optimizers."""

from jittensor.optim.adagrad import Adagrad
from jittensor.optim.adam import Adam
from jittensor.optim.adamw import AdamW
from jittensor.optim.optimizer import Optimizer
from jittensor.optim.sgd import SGD
from jittensor.optim.sparse_adam import SparseAdam

__all__ = ["SGD", "Adagrad", "Adam", "AdamW", "Optimizer", "SparseAdam"]
