"""Seeded random chains of views, writes and operators under transforms, beside the plain tape on each sample."""

import random

import pytest

import jittensor as jt
from jittensor.func import grad, jvp, vmap
from tests.autograd.test_random_programs import OPERATORS, VIEWS, WRITES, noise, partner

STEPS, SIZE = 10, 2


def loss_of(seed, first, second):
    rng = random.Random(seed)
    pool = [first.clone(), second.clone(), noise(jt, rng, (5, 7), first)[1:, ::2]]
    for _ in range(STEPS):
        x, kind = rng.choice(pool[-4:]), rng.choice([VIEWS, VIEWS, WRITES, WRITES, OPERATORS])
        if x.ndim and x.numel() and x.ndim < 5:
            result = rng.choice(kind)(jt, rng, x, partner(jt, rng, x, pool))
            # A copy, since whether a later reshape is a view depends on strides, which a batch may change.
            result = result.clone(memory_format=jt.contiguous_format) if kind is OPERATORS else result
            pool += [] if kind is WRITES else [result]
    return sum((each * noise(jt, rng, each.shape, each)).sum().real for each in pool)


def check(seed, device):
    rng = random.Random(-seed)
    like = jt.zeros(1, dtype=jt.complex128 if seed % 3 == 0 else jt.float64, device=device)
    shapes = [[rng.randint(2, 4) for _ in range(rng.randint(1, 3))] for _ in range(2)]
    batch, shared = noise(jt, rng, (SIZE, *shapes[0]), like), noise(jt, rng, shapes[1], like)
    direction = noise(jt, rng, shapes[1], like)

    def loss(shared, sample):
        return loss_of(seed, sample, shared)

    def along(gradient):
        return (gradient.conj() * direction).sum().real

    def slope(sample):
        return jvp(lambda x: loss(x, sample), (shared,), (direction,))[1]

    def losses(shared):
        return vmap(loss, (None, 0))(shared, batch)

    leaf = shared.clone().requires_grad_()
    values = [loss(leaf, sample) for sample in batch]
    gradients = [jt.autograd.grad(value, leaf, create_graph=True)[0] for value in values]
    slopes = jt.stack([along(each) for each in gradients])
    curvature = jt.autograd.grad(slopes.sum() + 0 * along(leaf), leaf)[0]
    pairs = {
        "vmap": (losses(shared), jt.stack(values)),
        "vmap(grad)": (vmap(grad(loss), (None, 0))(shared, batch), jt.stack(gradients)),
        "vmap(jvp)": (vmap(slope)(batch), slopes),
        "jvp(vmap)": (jvp(losses, (shared,), (direction,))[1], slopes),
        "jvp(grad(vmap))": (jvp(grad(lambda x: losses(x).sum()), (shared,), (direction,))[1], curvature),
        "grad(vmap(grad))": (grad(lambda x: along(vmap(grad(loss), (None, 0))(x, batch)))(shared), curvature),
    }
    wrong = [name for name, (got, want) in pairs.items() if not jt.allclose(got, want, 1e-8, 1e-8)]
    assert not wrong, wrong


@pytest.mark.parametrize("part", range(2))
def test_as_on_the_plain_tape(part, device, pytestconfig):
    count = 200 if pytestconfig.getoption("--full") else 2
    for seed in range(part * count, (part + 1) * count):
        try:
            check(seed, device)
        except Exception as error:
            error.add_note(f"The seed is {seed}.")
            raise
