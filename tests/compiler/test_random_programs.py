"""Seeded random programs give the same bits compiled as eagerly: values, written inputs and gradients."""

import random

import pytest

import jittensor as jt
from jittensor.nn import functional as F
from tests.compiler.twins import compare

PROGRAMS, FULL_PROGRAMS = 12, 150


def fitted(y, x):
    """`y` itself if it broadcasts to `x`, or else as many of its elements."""
    if y.ndim <= x.ndim and all(a in (1, b) for a, b in zip(y.shape[::-1], x.shape[::-1], strict=False)):
        return y
    return y.flatten().repeat(-(-x.numel() // y.numel()))[: x.numel()].view(x.shape)


def matrix(x):
    return x.reshape(-1, x.shape[-1])


def image(x):
    return x.reshape(1, 1, -1, x.shape[-1]).repeat(1, 2, 1, 1)


FUNCTIONS = [
    lambda x, y, n: x + fitted(y, x),
    lambda x, y, n: x * fitted(y, x),
    lambda x, y, n: jt.where(x > 0, x, fitted(y, x)),
    lambda x, y, n: x * (n - 2.5),
    lambda x, y, n: x.tanh(),
    lambda x, y, n: x.relu() + x,
    lambda x, y, n: x.to(jt.bfloat16).float(),
    lambda x, y, n: x + (x.detach() * 3).long(),
    lambda x, y, n: x.clone(),
    lambda x, y, n: jt.full_like(x, n),
    lambda x, y, n: F.dropout(x),
    lambda x, y, n: x.sum(n % x.ndim, keepdim=True),
    lambda x, y, n: (x * fitted(y, x)).mean(n % x.ndim, keepdim=True),
    lambda x, y, n: x.softmax(-1),
    lambda x, y, n: jt.cat([x, x * 2], n % x.ndim),
    lambda x, y, n: (matrix(x) @ matrix(fitted(y, x).expand_as(x)).t()).tanh(),
    lambda x, y, n: F.conv2d(image(x), fitted(y, x.new_empty(3, 2, 3, 3)).expand(3, 2, 3, 3), padding=1).relu()[0],
    lambda x, y, n: x.transpose(0, -1),
    lambda x, y, n: x.flatten(),
    lambda x, y, n: x[..., n % x.shape[-1] :],
    lambda x, y, n: x[::2],
    lambda x, y, n: x.sum(0, keepdim=True).expand_as(x),
]
WRITES = [
    lambda x, y, n: x.add_(fitted(y, x).clone()),
    lambda x, y, n: x.mul_(0.5),
    lambda x, y, n: x.copy_(fitted(y, x).tanh()),
    lambda x, y, n: x[:1].fill_(n),
]


def program_from(rng, writes_inputs):
    steps = [(rng.choice(WRITES if rng.random() < 0.2 else FUNCTIONS), *rng.choices(range(60), k=3)) for _ in range(14)]
    kept = rng.sample(range(17), 2)

    def program(*inputs):
        values = [each if writes_inputs else each * 1 for each in inputs]
        for function, first, second, n in steps:
            x, y = values[-1 - first % 3], values[second % len(values)]
            if x.numel() > 5000 or (function in WRITES and 0 in x.stride()):
                x = values[0]
            # The tape refuses a write to what it has saved.
            values.append(function(x.clone() if function in WRITES and jt.is_grad_enabled() else x, y, n))
        return values[-1], values[kept[0]].sum(), values[kept[1]]

    return program


def pytest_generate_tests(metafunc):
    metafunc.parametrize("seed", range(FULL_PROGRAMS if metafunc.config.getoption("--full") else PROGRAMS))


@pytest.mark.parametrize("way", ["no_grad", "backward outside", "backward inside"])
def test_values_and_gradients(seed, way, device):
    def run(compile):
        rng = random.Random(seed)
        program, (rows, columns) = program_from(rng, way == "no_grad"), rng.choices([1, 3, 8, 21, 40], k=2)

        def with_gradients(function, *inputs):
            results = function(*inputs)
            loss = sum(each.square().sum() for each in (*results, inputs[0]))
            return [each.detach() for each in results], jt.autograd.grad(loss, inputs, allow_unused=True)

        call = compile(program if way != "backward inside" else lambda *inputs: with_gradients(program, *inputs))
        for _ in range(3):
            shapes = (rows, columns), (columns, 2 * rows), (columns,)
            a, b, c = (jt.randn(shape, device=device) for shape in shapes)
            inputs = [each.requires_grad_(way != "no_grad") for each in (a, b[:, 1::2].t(), c)]
            with jt.set_grad_enabled(way != "no_grad"):
                results = with_gradients(call, *inputs) if way == "backward outside" else call(*inputs)
            yield results, inputs

    compare(run, traces=1)
