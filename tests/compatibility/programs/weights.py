"""The libraries' random numbers differ, so the programs here take theirs from NumPy."""

import numpy as np
import torch


def normal(*shape, seed=0):
    return torch.from_numpy(np.random.default_rng(seed).normal(0, 0.3, shape).astype(np.float32))


def fill(module):
    for seed, parameter in enumerate(module.parameters()):
        parameter.data.copy_(normal(*parameter.shape, seed=seed))
    return module
