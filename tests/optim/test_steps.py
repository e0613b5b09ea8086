"""The optimizers' arithmetic and their fused operators, beside PyTorch."""

import numpy as np
import pytest
import torch

import jittensor
from jittensor.dispatch import operator
from tests.compare import assert_same

SHAPES = [(), (0, 3), (5, 7), (256,), (257,), (90, 301)]
OPTIONS = [
    ("SGD", {}),
    ("SGD", {"momentum": 0.9, "dampening": 0.3, "weight_decay": 0.1}),
    ("SGD", {"momentum": 0.9, "nesterov": True, "maximize": True, "weight_decay": 0.1}),
    ("Adam", {}),
    ("Adam", {"weight_decay": 0.1, "maximize": True, "amsgrad": True, "betas": (0.5, 0.6)}),
    ("AdamW", {"weight_decay": 0.5, "eps": 0.1}),
]


def draw(t, rng, shape, dtype="float32", low=-1):
    real, imag = rng.uniform(low, 1, (2, *shape))
    return t.from_numpy(np.asarray(real + 1j * imag if "complex" in dtype else real)).to(getattr(t, dtype))


def train(t, name, options, params, rng, skips=lambda step, position: False):
    optimizer = getattr(t.optim, name)([param.requires_grad_() for param in params], lr=0.1, **options)
    for step in range(4):
        for position, param in enumerate(params):
            grad = draw(t, rng, param.shape, str(param.dtype).rpartition(".")[2])
            param.grad = None if skips(step, position) else grad
        optimizer.step()
        optimizer.param_groups[0]["lr"] *= 0.9
    state = optimizer.state_dict()["state"]
    return params, [[number, *entry, *entry.values()] for number, entry in sorted(state.items())]


def compare(run, tolerance=1.0):
    assert_same(*[run(t, np.random.default_rng(0)) for t in (jittensor, torch)], tolerance)


@pytest.mark.parametrize(("name", "options"), OPTIONS)
def test_parameters_and_state(name, options):
    compare(lambda t, rng: train(t, name, options, [draw(t, rng, shape) for shape in SHAPES], rng))


@pytest.mark.parametrize(("name", "options"), [OPTIONS[1], OPTIONS[5]])
def test_mixed_dtypes_strides_and_missing_gradients(name, options):
    def run(t, rng):
        params = [draw(t, rng, (6, 41), dtype) for dtype in ("float32", "float64", "complex64", "bfloat16", "float16")]
        params += [draw(t, rng, (6, 41)).t(), draw(t, rng, (6, 41))[::2, 1::3]]
        return train(t, name, options, params, rng, lambda step, position: (step + position) % 3 == 0)

    compare(run)


def test_more_addresses_than_a_launch_takes():
    compare(lambda t, rng: train(t, "AdamW", {}, [draw(t, rng, (size % 9,)) for size in range(230)], rng))


@pytest.mark.parametrize("name", ["SGD", "AdamW"])
def test_gradients_are_only_read(name):
    param = jittensor.zeros(3, 4, requires_grad=True)
    param.grad = jittensor.ones(()).expand(3, 4)
    getattr(jittensor.optim, name)([param], lr=0.5).step()
    np.testing.assert_allclose(param.detach().numpy(), -0.5, rtol=1e-6)
    assert (param.grad._version, param._version) == (0, 1)


def test_new_hyperparameters_make_no_new_plan():
    param = jittensor.zeros(11, requires_grad=True)
    param.grad = jittensor.ones(11)
    optimizer, plans = jittensor.optim.AdamW([param]), operator("jittensor::adam_step_").plans
    optimizer.step()
    count = plans.count
    optimizer.param_groups[0].update(lr=jittensor.tensor(0.3), betas=(0, 0.5), weight_decay=0, eps=1)
    optimizer.step()
    assert plans.count == count


@pytest.mark.parametrize("name", ["_fused_adam_", "_fused_adamw_", "_fused_sgd_"])
@pytest.mark.parametrize("found_inf", [None, 0.0, 1.0])
def test_operators(name, found_inf):
    def run(t, rng):
        lists = [[draw(t, rng, shape, low=0.1) for shape in SHAPES[2:]] for _ in range(3 if "sgd" in name else 5)]
        options = {"lr": 0.1, "weight_decay": 0.2, "maximize": True}
        if found_inf is not None:
            options |= {"lr": t.tensor(0.1), "grad_scale": t.tensor(4.0), "found_inf": t.tensor(found_inf)}
        if "sgd" in name:
            options |= {"momentum": 0.9, "dampening": 0.1, "nesterov": False, "is_first_step": False}
        else:
            lists.append([t.tensor(step + 1.0) for step in range(len(lists[0]))])
            options |= {"beta1": 0.8, "beta2": 0.9, "eps": 1e-3, "amsgrad": True}
        getattr(t, name)(*lists, **options)
        return lists

    compare(run)


@pytest.mark.parametrize(
    ("grads", "buffers", "message"),
    [([], [(3,)], "grads must have a tensor"), ([(2,)], [(3,)], r"grads\[0\]"), ([(3,)], [], "needs momentum buffers")],
)
def test_lists_that_do_not_match(grads, buffers, message):
    lists = [[jittensor.zeros(shape) for shape in shapes] for shapes in ([(3,)], grads, buffers)]
    numbers = {"weight_decay": 0.0, "momentum": 0.9, "lr": 0.1, "dampening": 0.0}
    with pytest.raises(RuntimeError, match=message):
        jittensor._fused_sgd_(*lists, **numbers, nesterov=False, maximize=False, is_first_step=False)


def test_a_group_may_span_devices():
    params = [jittensor.zeros(3, device=device, requires_grad=True) for device in ("meta", "cpu")]
    for param in params:
        param.grad = jittensor.ones_like(param)
    jittensor.optim.Adam(params, lr=0.5).step()
    assert params[1].tolist() == pytest.approx([-0.5] * 3)
