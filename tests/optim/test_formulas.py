"""The optimizers that are written over list operators, and LBFGS, beside PyTorch."""

import copy
import math

import numpy as np
import pytest
import torch

import jittensor as jt
from tests.compare import assert_same
from tests.optim.test_steps import compare, draw

SHAPES = [(), (7,), (5, 7), (7, 5), (2, 3, 4), (9, 9)]
OPTIONS = [
    ("Adadelta", {"rho": 0.5, "weight_decay": 0.1, "maximize": True}),
    ("Adafactor", {"weight_decay": 0.1, "maximize": True, "d": 1.1}),
    ("Adamax", {"weight_decay": 0.1, "betas": (0.5, 0.6)}),
    ("ASGD", {"t0": 2, "lambd": 0.1, "weight_decay": 0.1}),
    ("NAdam", {"weight_decay": 0.1, "momentum_decay": 0.5}),
    ("NAdam", {"weight_decay": 0.1, "decoupled_weight_decay": True, "maximize": True}),
    ("RAdam", {"weight_decay": 0.1, "betas": (0.5, 0.99)}),
    ("RMSprop", {}),
    ("RMSprop", {"centered": True, "momentum": 0.5, "weight_decay": 0.1}),
    ("Rprop", {"step_sizes": (0.03, 0.13), "maximize": True}),
    ("Muon", {}),
    ("Muon", {"nesterov": False, "adjust_lr_fn": "match_rms_adamw", "ns_steps": 2}),
]


def carry(t, value):
    """A copy of a tensor, or of containers of them, in the library `t`."""
    if isinstance(value, torch.Tensor | jt.Tensor):
        return t.from_numpy(value.numpy(force=True).copy())
    if isinstance(value, dict):
        return {key: carry(t, each) for key, each in value.items()}
    return type(value)(carry(t, each) for each in value) if isinstance(value, list | tuple) else value


def make(t, name, options, dtype="float32", device="cpu"):
    rng = np.random.default_rng(1)
    params = [draw(t, rng, shape, dtype).to(device) for shape in SHAPES if name != "Muon" or len(shape) == 2]
    params[-1] = params[-1].t()
    return getattr(t.optim, name)([param.requires_grad_() for param in params], lr=0.1, **options)


def train(t, optimizer, steps):
    """Some gradients are missing, so the parameters' step counts drift apart."""
    params = optimizer.param_groups[0]["params"]
    for step in steps:
        rng = np.random.default_rng(step)
        for position, param in enumerate(params):
            grad = draw(t, rng, param.shape, str(param.dtype).rpartition(".")[2]).to(param.device)
            param.grad = None if (step, position) in ((0, 1), (3, 2), (4, 2)) else grad
        optimizer.step()
        assert t is torch or not any(param.grad._version for param in params if param.grad is not None)
        optimizer.param_groups[0]["lr"] *= 0.9
    state = optimizer.state_dict()["state"]
    return params, [[number, *entry, *entry.values()] for number, entry in sorted(state.items())]


def resume(t, source, state):
    fresh = type(source).__name__
    optimizer = getattr(t.optim, fresh)([each.requires_grad_() for each in state[0]])
    optimizer.load_state_dict(state[1])
    return optimizer


def saved(optimizer):
    return [each.detach() for each in optimizer.param_groups[0]["params"]], optimizer.state_dict()


def tolerance(name):
    return 500 if name == "Muon" else 1  # it iterates in bfloat16


@pytest.mark.parametrize(("name", "options"), OPTIONS)
def test_parameters_and_state(name, options):
    compare(lambda t, _: train(t, make(t, name, options), range(9)), tolerance(name))


@pytest.mark.parametrize(("name", "options"), [each for each in OPTIONS if each[0] not in ("Adafactor", "Muon")])
def test_complex_parameters(name, options):
    compare(lambda t, _: train(t, make(t, name, options, "complex64"), range(3)))


@pytest.mark.parametrize(("name", "options"), OPTIONS)
def test_each_library_resumes_from_the_others_state(name, options):
    results = []
    for first, second in ((torch, jt), (jt, torch)):
        train(first, optimizer := make(first, name, options), range(3))
        results.append(train(second, resume(second, optimizer, carry(second, saved(optimizer))), range(3, 6)))
    assert_same(*results, tolerance(name))


@pytest.mark.parametrize(("name", "options"), OPTIONS[3:5])
def test_scalar_state_is_not_rounded_by_loading(name, options):
    train(jt, optimizer := make(jt, name, options, "bfloat16"), range(3))
    resumed = resume(jt, optimizer, copy.deepcopy(saved(optimizer)))
    assert repr(resumed.state_dict()) == repr(optimizer.state_dict())
    assert all(map(jt.equal, *[train(jt, each, range(3, 6))[0] for each in (optimizer, resumed)]))


def test_a_group_is_split_by_size_and_dtype():
    def run(t, rng):
        kinds = [(70_000, "float32"), (0, "float32"), (5, "complex64"), (140_000, "float32"), (3, "float32")]
        return train(t, t.optim.RMSprop([draw(t, rng, (n,), dtype).requires_grad_() for n, dtype in kinds]), range(2))

    compare(run)


def test_rprop_with_gradients_that_are_not_finite():
    def run(t, _):
        optimizer = t.optim.Rprop([param := t.zeros(4, requires_grad=True)])
        for grad in ([1.0, math.inf, 0.0, 1.0], [-math.inf, math.inf, math.inf, math.nan], [1.0] * 4):
            param.grad = t.tensor(grad)
            optimizer.step()
        return param, *optimizer.state[param].values()

    compare(run)


def rosenbrock(t, options):
    x = t.tensor([-1.2, 1.0, 0.3], dtype=t.float64, requires_grad=True)
    z = t.tensor([[1 - 2j]], dtype=t.complex128, requires_grad=True)
    return t.optim.LBFGS([x, z, t.ones(2, dtype=t.float64, requires_grad=True)], **options)


def descend(t, optimizer, steps=2):
    x, z, _ = params = optimizer.param_groups[0]["params"]

    def closure():
        optimizer.zero_grad()
        valley, pair = x[1:] - x[:-1] * x[:-1], t.view_as_real(z)
        (loss := (10 * valley * valley).sum() + ((1 - x) * (1 - x)).sum() + (pair * pair).sum()).backward()
        return loss

    losses, state = [optimizer.step(closure) for _ in range(steps)], optimizer.state[x]
    return losses, params, sorted(state), state["func_evals"], state["n_iter"], state["old_dirs"], state["ro"]


WOLFE = {"line_search_fn": "strong_wolfe", "max_iter": 5}
SEARCHES = [
    {"lr": 0.3, "max_iter": 6, "history_size": 3}, {"max_eval": 3}, {"tolerance_grad": 5.0, "lr": 0.5}, WOLFE,
    WOLFE | {"lr": 300, "max_eval": 30}, WOLFE | {"lr": 1e-3, "max_eval": 30}, WOLFE | {"max_iter": 1},
    WOLFE | {"lr": 50, "max_eval": 3}, WOLFE | {"tolerance_change": 0.1},
]  # fmt: skip


@pytest.mark.filterwarnings("ignore:Converting a tensor")
@pytest.mark.parametrize("options", SEARCHES)
def test_lbfgs_takes_pytorchs_path(options):
    compare(lambda t, _: descend(t, rosenbrock(t, options)), 100)


@pytest.mark.filterwarnings("ignore:Converting a tensor")
def test_lbfgs_resumes_from_either_library():
    def resumed(first, second):
        descend(first, optimizer := rosenbrock(first, WOLFE), 1)
        return descend(second, resume(second, optimizer, carry(second, saved(optimizer))), 1)

    assert_same(resumed(torch, jt), resumed(jt, torch), 100)
    assert resumed(jt, jt)[1][0].tolist() == descend(jt, rosenbrock(jt, WOLFE))[1][0].tolist()


def test_swapping_in_parameters_and_state():
    def run(t, _):
        train(t, optimizer := make(t, "Adamax", {}), range(2))
        params, state = carry(t, saved(optimizer))
        with t.optim.swap_in_optimizer_params_and_state(optimizer, dict(enumerate(params)), state):
            train(t, optimizer, range(2, 4))
        with pytest.raises(RuntimeError), t.optim.swap_in_optimizer_params_and_state(optimizer, {}, state):
            pass
        return params, list(state["state"][0].values()), train(t, optimizer, [5])

    compare(run)
