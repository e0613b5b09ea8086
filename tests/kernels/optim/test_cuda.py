"""The optimizers on CUDA give the CPU's results."""

import copy

import numpy as np
import pytest

import jittensor as jt
from jittensor.dispatch import operator
from jittensor.dispatch.plan import Call
from jittensor.dispatch.planning import make_plan
from tests.cuda.devices import assert_devices_agree, noise
from tests.optim.test_steps import OPTIONS

# Empty, shorter than an access, and on both sides of a unit.
SHAPES = [(), (0, 3), (3,), (5, 7), (2048,), (0,), (2049,), (90, 101)]


def train(optimizer, steps=3, skips=lambda step, position: False):
    params = optimizer.param_groups[0]["params"]
    for step in range(steps):
        for position, param in enumerate(params):
            grad = noise(param.shape, param.device, param.dtype, seed=7 * step + position + 1)
            param.grad = None if skips(step, position) else grad
        optimizer.step()
        optimizer.param_groups[0]["lr"] *= 0.9
    return params, [list(entry.values()) for _, entry in sorted(optimizer.state_dict()["state"].items())]


def make(name, params, **options):
    return getattr(jt.optim, name)([param.requires_grad_() for param in params], lr=0.1, **options)


@pytest.mark.parametrize(("name", "options"), OPTIONS)
def test_parameters_and_state(name, options):
    assert_devices_agree(lambda device: train(make(name, [noise(each, device) for each in SHAPES], **options)))


@pytest.mark.parametrize(("name", "options"), [OPTIONS[1], OPTIONS[4]])
def test_mixed_dtypes_strides_offsets_and_missing_gradients(name, options):
    def run(device):
        params = [noise((6, 41), device, dtype) for dtype in (jt.float64, jt.complex64, jt.bfloat16, jt.float16)]
        params += [noise((6, 41), device).t(), noise((6, 41), device)[::2, 1::3], noise((3000,), device)[1:]]
        return train(make(name, params, **options), skips=lambda step, position: (step + position) % 3 == 0)

    assert_devices_agree(run)


def test_more_tensors_than_a_launch_takes():
    assert_devices_agree(lambda device: train(make("AdamW", [noise((n % 9,), device) for n in range(230)]), 2))


@pytest.mark.parametrize("name", ["_fused_adamw_", "_fused_sgd_"])
@pytest.mark.parametrize("found_inf", [0.0, 1.0])
def test_operators_with_a_gradient_scale(name, found_inf):
    def run(device):
        columns = range(3 if "sgd" in name else 5)
        lists = [[noise(shape, device, seed=column).abs() for shape in SHAPES[2:]] for column in columns]
        numbers = {"lr": 0.1, "grad_scale": 4.0, "found_inf": found_inf}
        options = {key: jt.tensor(value, device=device) for key, value in numbers.items()}
        if "sgd" in name:
            options |= {"momentum": 0.9, "dampening": 0.1, "nesterov": False, "is_first_step": False}
        else:
            lists.append([jt.tensor(step + 1.0, device=device) for step in range(len(lists[0]))])
            options |= {"beta1": 0.8, "beta2": 0.9, "eps": 1e-3, "amsgrad": True}
        getattr(jt, name)(*lists, **options, weight_decay=0.2, maximize=True)
        return lists

    assert_devices_agree(run)


@pytest.mark.parametrize(("name", "options"), [OPTIONS[1], OPTIONS[5]])
@pytest.mark.parametrize(("before", "after"), [("cpu", "cuda"), ("cuda", "cpu")])
def test_a_checkpoint_resumes_on_another_device(name, options, before, after):
    first = make(name, [noise(shape, before) for shape in SHAPES], **options)
    second = make(name, [param.detach().to(after) for param in train(first)[0]], **options)
    second.load_state_dict(copy.deepcopy(first.state_dict()))
    assert {value.device.type for state in second.state.values() for value in state.values()} == {after}
    assert_devices_agree(lambda device: train(first if device == before else second))


def test_a_step_count_may_be_left_on_the_cpu():
    def run(device):
        optimizer = make("Adam", [noise((5,), device)])
        state = optimizer.state[train(optimizer)[0][0]]
        state["step"] = state["step"].cpu()
        return train(optimizer)[0], state["step"].to(device)

    assert_devices_agree(run)


def test_a_group_may_span_devices():
    params, _ = train(make("AdamW", [noise((9,), device) for device in ("cpu", "cuda")]), 1)
    want, _ = train(make("AdamW", [noise((9,), "cpu") for _ in range(2)]), 1)
    np.testing.assert_allclose([each.tolist() for each in params], [each.tolist() for each in want], atol=1e-6)


def test_a_step_is_three_launches_and_no_transfer():
    optimizer = make("AdamW", [noise((size,), "cuda") for size in range(1, 26)])
    params, states = train(optimizer, 1)
    steps, means, squares = zip(*states, strict=True)
    lists = tuple(params), tuple([param.grad for param in params]), means, squares, (), steps
    plan = make_plan(operator("jittensor::adam_step_"), (*lists, 0.1, 0.9, 0.99, 0.0, 1e-8, False, False, True))
    assert [isinstance(step, Call) for step in plan.steps] == [False] * 3
