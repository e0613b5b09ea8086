"""Seeded random chains of views, in-place writes and operators on odd strides, beside PyTorch."""

import random

import numpy as np
import pytest
import torch

import jittensor
from tests.compare import assert_same

STEPS = 14


def dim(rng, x):
    return rng.randrange(-x.ndim, x.ndim)


def part(rng, size):
    return slice(rng.randrange(size), rng.choice([None, size + 3, -1]), rng.choice([1, 1, 2, 3]))


def picks(t, rng, x):
    """Indices along the first dimension, with repeats."""
    return t.tensor([rng.randrange(len(x)) for _ in range(4)], device=x.device)


def noise(t, rng, shape, like):
    values = np.random.default_rng(rng.getrandbits(32)).uniform(-1, 1, (2, *shape))
    return t.tensor(values[0] + 1j * values[1] if like.is_complex() else values[0], device=like.device)


def windows(rng, x):
    chosen = dim(rng, x)
    return x.unfold(chosen, min(2, x.shape[chosen]), 2)


# Each takes the library, a generator, a tensor, and another of the same shape in other memory.
VIEWS = [
    lambda t, rng, x, y: x.transpose(dim(rng, x), dim(rng, x)),
    lambda t, rng, x, y: x.permute(rng.sample(range(x.ndim), x.ndim)),
    lambda t, rng, x, y: x[tuple(part(rng, size) for size in x.shape[: rng.randint(1, x.ndim)])],
    lambda t, rng, x, y: x[..., part(rng, x.shape[-1])],
    lambda t, rng, x, y: x.select(dim(rng, x), rng.choice([0, -1])),
    lambda t, rng, x, y: x.unsqueeze(dim(rng, x)),
    lambda t, rng, x, y: x.squeeze(),
    lambda t, rng, x, y: x.diagonal(rng.randint(-1, 1), 0, -1) if x.ndim > 1 else x,
    lambda t, rng, x, y: windows(rng, x),
    lambda t, rng, x, y: x.narrow(-1, x.shape[-1] // 2, 1),
    lambda t, rng, x, y: x.reshape(-1),
    lambda t, rng, x, y: x.conj(),
    lambda t, rng, x, y: x.mH if x.ndim > 1 else x,
    lambda t, rng, x, y: (x.imag if rng.random() < 0.5 else x.real) if x.is_complex() else x,
]
WRITES = [
    lambda t, rng, x, y: x.add_(y, alpha=0.5),
    lambda t, rng, x, y: x.mul_(y[..., :1]),
    lambda t, rng, x, y: x.mul_(-0.75),
    lambda t, rng, x, y: x.copy_(y),
    lambda t, rng, x, y: x.sin_(),
    lambda t, rng, x, y: x[part(rng, len(x))].fill_(0.25),
    lambda t, rng, x, y: x.masked_fill_(noise(t, rng, x.shape, x).real > 0, 0.5),
    lambda t, rng, x, y: x.index_add_(0, picks(t, rng, x), y[picks(t, rng, x)]),
    lambda t, rng, x, y: x.index_put_((picks(t, rng, x),), y[0], accumulate=True),
    lambda t, rng, x, y: x.__setitem__(-1, y[0]),
    lambda t, rng, x, y: x.cumsum_(dim(rng, x)),
]
# These clone what they save, since a later write to it would be an error in one library or both.
OPERATORS = [
    lambda t, rng, x, y: x + y,
    lambda t, rng, x, y: x.clone() * y,
    lambda t, rng, x, y: (x / 8).exp().clone(),
    lambda t, rng, x, y: x.sum(dim(rng, x)),
    lambda t, rng, x, y: x - x.mean(dim(rng, x), keepdim=True),
    lambda t, rng, x, y: x.unsqueeze(0).expand(2, *x.shape) + y,
    lambda t, rng, x, y: x.unfold(0, min(2, len(x)), 1).sum(-1),
    lambda t, rng, x, y: t.cat([x, y], dim(rng, x)),
    lambda t, rng, x, y: t.stack(x.split(1)[::-1]),
    lambda t, rng, x, y: x.flip(dim(rng, x)),
    lambda t, rng, x, y: x[picks(t, rng, x)],
    lambda t, rng, x, y: x.clone() @ y.mT / 4 if x.ndim > 1 else x.clone() @ y,
    lambda t, rng, x, y: t.where(noise(t, rng, x.shape, x).real > 0, x, y),
]


def partner(t, rng, x, pool):
    """A fresh tensor shaped like `x`, on the tape, whose dimensions lie in memory in a random order."""
    order = rng.sample(range(x.ndim), x.ndim)
    values = noise(t, rng, [x.shape[each] for each in order], x).permute(np.argsort(order).tolist())
    source = rng.choice(pool).sum() / 50
    return values + (source if x.is_complex() else source.real)


def run(t, seed, device):
    """Every tensor that the program made, as it ends up, and the gradients of a weighted sum of them."""
    rng = random.Random(seed)
    like = t.zeros(1, dtype=t.complex128 if seed % 3 == 0 else t.float64, device=device)
    shapes = [[rng.randint(2, 6) for _ in range(rng.randint(1, 3))] for _ in range(2)]
    variables = [noise(t, rng, shape, like).requires_grad_() for shape in shapes]
    # Not every base is on the tape at first: a write may put it there.
    pool = [each.clone() for each in variables] + [noise(t, rng, (5, 7), like)[1:, ::2]]
    for _ in range(STEPS):
        x, kind = rng.choice(pool[-4:]), rng.choice([VIEWS, VIEWS, WRITES, WRITES, OPERATORS])
        if x.ndim and x.numel() and x.ndim < 5:
            _ = x.grad_fn  # PyTorch otherwise takes a view for a leaf, if its base has joined the tape since
            result = rng.choice(kind)(t, rng, x, partner(t, rng, x, pool))
            # Whether a later reshape is a view depends on strides, which operators are free to choose.
            pool += [] if kind is WRITES else [result if kind is VIEWS else result.contiguous().resolve_conj()]
    loss = sum((each * noise(t, rng, each.shape, each)).sum().real for each in pool)
    return pool, [each.requires_grad for each in pool], t.autograd.grad(loss, variables)


@pytest.mark.parametrize("batch", range(4))
def test_values_and_gradients(batch, device, pytestconfig):
    count = 500 if pytestconfig.getoption("--full") else 40
    for seed in range(batch * count, (batch + 1) * count):
        try:
            assert_same(run(jittensor, seed, device), run(torch, seed, "cpu"), 100)
        except Exception as error:
            error.add_note(f"The seed is {seed}.")
            raise
