import math
import pickle

import pytest
import torch as reference

import jittensor as torch
from tests.compare import assert_same

# What multiplies each of two losses, step by step.
FACTORS = [(1, 1), (1, 1), (math.inf, 1), (1, 1), (1, math.nan), (1e38, 1), (1, 1), (1, 1), (1, 1)]


def trajectory(library, make, enabled=True):
    weights = [library.tensor([0.5, -1.0, 2.0], requires_grad=True) for _ in range(2)]
    optimizers, states = [make(library.optim, [weight]) for weight in weights], []
    scaler = library.GradScaler("cpu", 1000.0, 3.0, 0.25, 2, enabled)
    for step, factors in enumerate(FACTORS if enabled else FACTORS[:2]):
        losses = [(weight * weight).sum() * factor for weight, factor in zip(weights, factors, strict=True)]
        library.autograd.backward(scaler.scale(losses))
        scaler.unscale_(optimizers[0])
        for optimizer in optimizers:
            scaler.step(optimizer)
            optimizer.zero_grad()
        scaler.update(64.0 if step == 6 else None)
        states.append((scaler.state_dict(), [weight.detach().clone() for weight in weights]))
        if step == 3:
            saved, scaler = scaler.state_dict(), library.GradScaler("cpu")
            scaler.load_state_dict(saved)
    return states


@pytest.mark.parametrize("enabled", [True, False])
@pytest.mark.parametrize(
    "make",
    [lambda optim, params: optim.SGD(params, 0.1), lambda optim, params: optim.AdamW(params, 0.1, fused=True)],
)
def test_trajectories_equal_pytorchs(make, enabled):
    for ours, theirs in zip(trajectory(torch, make, enabled), trajectory(reference, make, enabled), strict=True):
        assert ours[0] == theirs[0]
        assert_same(ours[1], theirs[1])


@pytest.mark.parametrize(("value", "scale"), [(2.0, 4.0), (math.inf, 2.0)])
def test_sparse_gradients(value, scale):
    weight, scaler = torch.zeros(3, requires_grad=True), torch.GradScaler("cpu", 4.0)
    optimizer = torch.optim.SGD([weight], 1.0)
    weight.grad = torch.sparse_coo_tensor([[2, 2]], scaler.scale(torch.tensor([1.0, value])), (3,))
    scaler.step(optimizer)
    scaler.update()
    assert (weight.tolist(), scaler.get_scale()) == ([0, 0, -3 if value == 2 else 0], scale)
    assert pickle.loads(pickle.dumps(scaler)).state_dict() == scaler.state_dict()


@pytest.mark.parametrize("calls", ["buu", "bsu", "bss", "bd", "ns", "nud", "s", "u", "d", "bc", "hs", "x", "e"])
def test_misuse_raises_what_pytorch_does(calls):
    def failure(library):
        weight = library.ones(3, dtype=library.half if "h" in calls else library.float32, requires_grad=True)
        optimizer, scaler = library.optim.SGD([weight], 0.1), library.GradScaler("cpu")
        actions = {
            "b": lambda: scaler.scale(weight.sum()).backward(),
            "n": lambda: scaler.scale(weight.sum()),
            "h": lambda: (scaler.scale(library.ones(3)), setattr(weight, "grad", weight.detach())),
            "u": lambda: scaler.unscale_(optimizer),
            "s": lambda: scaler.step(optimizer),
            "c": lambda: scaler.step(optimizer, closure=print),
            "d": scaler.update,
            "x": lambda: scaler.scale(3.0),
            "e": lambda: scaler.load_state_dict({}),
        }
        for letter in calls[:-1]:
            actions[letter]()
        with pytest.raises((AssertionError, RuntimeError, ValueError)) as caught:
            actions[calls[-1]]()
        return caught.type

    assert failure(torch) is failure(reference)
