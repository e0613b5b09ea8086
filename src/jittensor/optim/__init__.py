"""Optimizers."""

from jittensor.optim import lr_scheduler, swa_utils
from jittensor.optim._adafactor import Adafactor
from jittensor.optim._muon import Muon
from jittensor.optim._stateless import swap_in_optimizer_params_and_state
from jittensor.optim.adadelta import Adadelta
from jittensor.optim.adagrad import Adagrad
from jittensor.optim.adam import Adam
from jittensor.optim.adamax import Adamax
from jittensor.optim.adamw import AdamW
from jittensor.optim.asgd import ASGD
from jittensor.optim.lbfgs import LBFGS
from jittensor.optim.nadam import NAdam
from jittensor.optim.optimizer import Optimizer
from jittensor.optim.radam import RAdam
from jittensor.optim.rmsprop import RMSprop
from jittensor.optim.rprop import Rprop
from jittensor.optim.sgd import SGD
from jittensor.optim.sparse_adam import SparseAdam

__all__ = [
    "ASGD", "LBFGS", "SGD", "Adadelta", "Adafactor", "Adagrad", "Adam", "AdamW", "Adamax", "Muon", "NAdam", "Optimizer",
    "RAdam", "RMSprop", "Rprop", "SparseAdam", "lr_scheduler", "swa_utils", "swap_in_optimizer_params_and_state",
]  # fmt: skip
