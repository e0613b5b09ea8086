import copy
import inspect
import pickle
import subprocess
import sys

import pytest
import torch

import jittensor as jt
from jittensor.optim.optimizer import register_optimizer_step_pre_hook

NAMES = ["SGD", "Adam", "AdamW"]


def parameter(t=jt):
    param = t.ones(3, requires_grad=True)
    param.grad = t.ones(3)
    return param


@pytest.mark.parametrize("name", [name for name in torch.optim.__all__ if name[0].isupper() and name != "Optimizer"])
def test_signature_groups_and_repr_are_those_of_pytorch(name):
    def describe(t):
        cls = getattr(t.optim, name)
        groups = [{"params": [("a", t.ones(2, 2))], "lr": 0.5}, {"params": [("b", t.ones(2, 2))]}]
        optimizer = cls(groups[:1] if name == "LBFGS" else groups)
        signature = [(each.name, each.kind, each.default) for each in inspect.signature(cls).parameters.values()]
        return signature, optimizer.state_dict()["param_groups"], list(optimizer.state_dict()["state"]), repr(optimizer)

    assert describe(jt) == describe(torch)


def reloaded(optimizer):
    fresh = type(optimizer)([each.detach().clone() for each in optimizer.param_groups[0]["params"]])
    fresh.load_state_dict(copy.deepcopy(optimizer.state_dict()))
    return fresh


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("duplicate", [reloaded, copy.deepcopy, lambda each: pickle.loads(pickle.dumps(each))])
def test_a_copy_carries_on_alike(name, duplicate):
    first = getattr(jt.optim, name)([parameter()], lr=0.1, **({"momentum": 0.5} if name == "SGD" else {}))
    first.step()
    found = []
    for optimizer in (duplicate(first), first):
        (param,) = optimizer.param_groups[0]["params"]
        param.grad = jt.tensor([1.0, -2.0, 3.0])
        optimizer.step()
        found.append(param.tolist())
    assert found[0] == found[1]


def test_loading_converts_state_and_fills_in_missing_options():
    optimizer = jt.optim.AdamW([param := parameter()])
    state = {"step": 7, "exp_avg": jt.ones(3).double(), "exp_avg_sq": jt.ones(3).half()}
    optimizer.load_state_dict({"state": {4: state}, "param_groups": [{"params": [4], "lr": 0.5}]})
    optimizer.step()
    assert [each.dtype for each in optimizer.state[param].values()] == [jt.float32] * 3
    assert optimizer.state[param]["step"].item() == 8


def test_a_closure_runs_with_gradients_and_the_mode_is_restored():
    optimizer = jt.optim.SGD([param := parameter()], lr=0.25)

    def closure():
        optimizer.zero_grad()
        (loss := (param * param).sum()).backward()
        return loss

    with jt.no_grad():
        assert optimizer.step(closure).item() == 3
        assert not jt.is_grad_enabled()
    assert param.tolist() == [0.5] * 3


def test_zero_grad():
    optimizer = jt.optim.SGD([param := parameter()])
    optimizer.zero_grad(set_to_none=False)
    assert param.grad.tolist() == [0] * 3
    optimizer.zero_grad()
    assert param.grad is None


def test_step_hooks_run_once_and_in_order():
    class Logged(jt.optim.SGD):
        def step(self, closure=None):
            log.append("step")
            return super().step(closure)

    log, optimizer = [], Logged([parameter()])
    optimizer.register_step_pre_hook(lambda _, args, kwargs: log.append("pre") or (args, {"closure": lambda: 5}))
    with (
        register_optimizer_step_pre_hook(lambda *_: log.append("global")),
        optimizer.register_step_post_hook(lambda *_: log.append("post")),
    ):
        assert optimizer.step() == 5
    optimizer.step()
    assert log == ["global", "pre", "step", "post", "pre", "step"]


def test_checkpoint_hooks():
    log, optimizer = [], jt.optim.SGD([parameter()])
    optimizer.register_state_dict_pre_hook(lambda _: log.append("second"))
    optimizer.register_state_dict_pre_hook(lambda _: log.append("first"), prepend=True)
    optimizer.register_state_dict_post_hook(lambda _, saved: {"wrapped": saved})
    optimizer.register_load_state_dict_pre_hook(lambda _, saved: saved["wrapped"])
    optimizer.register_load_state_dict_post_hook(lambda _: log.append("loaded"))
    optimizer.load_state_dict(optimizer.state_dict())
    assert log == ["first", "second", "loaded"]


def with_grad(param, grad=None):
    param.grad = param.clone() if grad is None else grad
    return param


BAD_CALLS = [
    lambda t, p: t.optim.SGD(p),
    lambda t, p: t.optim.SGD([]),
    lambda t, p: t.optim.SGD([1.0]),
    lambda t, p: t.optim.SGD([p * 2]),
    lambda t, p: t.optim.SGD([{"params": {p}}]),
    lambda t, p: t.optim.SGD([{"params": p}, {"params": p}]),
    lambda t, p: t.optim.SGD([("a", p), parameter(t)]),
    lambda t, p: t.optim.SGD([("a", p)]).add_param_group({"params": parameter(t)}),
    lambda t, p: t.optim.SGD([p], lr=-1),
    lambda t, p: t.optim.SGD([p], lr=t.ones(2)),
    lambda t, p: t.optim.SGD([p], momentum=-1),
    lambda t, p: t.optim.SGD([p], nesterov=True),
    lambda t, p: t.optim.Adam([p], betas=(1.0, 0.9)),
    lambda t, p: t.optim.Adam([p], betas=(0.9, t.tensor(0.9))),
    lambda t, p: t.optim.Adam([p], eps=-1),
    lambda t, p: t.optim.AdamW([p], weight_decay=-1),
    lambda t, p: t.optim.AdamW([p], fused=True, foreach=True),
    lambda t, p: t.optim.SGD([p]).load_state_dict({"state": {}, "param_groups": []}),
    lambda t, p: t.optim.SGD([p]).load_state_dict({"state": {}, "param_groups": [{"params": [0, 1]}]}),
    lambda t, p: t.optim.Adadelta([p], rho=1.5),
    lambda t, p: t.optim.Adafactor([p], d=0.5),
    lambda t, p: t.optim.Adafactor([p], eps=(-1, 0)),
    lambda t, p: t.optim.Adafactor([p], beta2_decay=1),
    lambda t, p: t.optim.Adafactor([with_grad(t.ones(2, dtype=t.complex64))]).step(),
    lambda t, p: t.optim.Adamax([p], betas=(0.5, 1)),
    lambda t, p: t.optim.ASGD([p], weight_decay=-1),
    lambda t, p: t.optim.LBFGS([p], lr=-1),
    lambda t, p: t.optim.LBFGS([{"params": p}, {"params": parameter(t)}]),
    lambda t, p: t.optim.LBFGS([p], line_search_fn="armijo").step(lambda: 1.0),
    lambda t, p: t.optim.Muon([p]),
    lambda t, p: t.optim.Muon([t.ones(2, 2)], adjust_lr_fn="other"),
    lambda t, p: t.optim.Muon([with_grad(t.ones(2, 2))], ns_steps=100).step(),
    lambda t, p: t.optim.NAdam([p], momentum_decay=-1),
    lambda t, p: t.optim.RAdam([p], eps=-1),
    lambda t, p: t.optim.RMSprop([p], alpha=-1),
    lambda t, p: t.optim.RMSprop([with_grad(p, t.ones(3).to_sparse())]).step(),
    lambda t, p: t.optim.Rprop([p], etas=(0.5, 1)),
]


@pytest.mark.parametrize("call", BAD_CALLS)
def test_bad_calls_raise_what_pytorch_does(call):
    with pytest.raises((TypeError, ValueError, RuntimeError)) as expected:
        call(torch, parameter(torch))
    with pytest.raises(expected.type):
        call(jt, parameter())


def test_importing_needs_neither_numpy_nor_numba():
    program = "import sys, jittensor.optim; assert not {'numpy', 'numba'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", program], check=True)
