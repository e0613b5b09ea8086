"""Module and the containers. Tests that take `t` run on PyTorch too, which shows that they state its behaviour."""

import copy
import gc
import importlib
import pickle
import subprocess
import sys
import weakref
from collections import OrderedDict

import pytest
import torch

import jittensor
from jittensor import nn


@pytest.fixture(params=[jittensor, torch], ids=["jittensor", "torch"])
def t(request):
    return request.param


def names(pairs):
    return [name for name, _ in pairs]


def tied_model(t):
    model = t.nn.Sequential(t.nn.Embedding(5, 3), t.nn.BatchNorm1d(3), t.nn.Linear(3, 5, bias=False))
    model[2].weight = model[0].weight
    return model


def test_assignment_registers_members(t):
    m = t.nn.Module()
    m.a, m.child, m.plain = t.nn.Parameter(t.ones(1)), t.nn.Linear(1, 1), t.ones(1)
    m.b, m.kept, m.scratch = t.nn.Parameter(t.ones(2)), t.nn.Buffer(t.ones(1)), t.nn.Buffer(t.ones(1), persistent=False)
    m.a = t.nn.Parameter(t.ones(3))
    assert names(m.named_parameters()) == ["a", "b", "child.weight", "child.bias"]
    assert names(m.named_buffers()) == ["kept", "scratch"]
    del m.b
    m.scratch, m.a, m.b = t.zeros(4), None, t.nn.ReLU()
    del m.child
    assert (list(m.state_dict()), list(m._modules), m._parameters) == (["kept"], ["b"], {"a": None})
    assert m.get_buffer("scratch") is m.scratch and m.scratch.shape == (4,) and not hasattr(m, "child")


def test_bad_members_are_refused_and_change_nothing(t):
    m = tied_model(t)
    before = list(m.state_dict())
    for error, attempt in [
        (TypeError, lambda: setattr(m[0], "weight", t.ones(1))),
        (TypeError, lambda: setattr(m[1], "running_mean", 3)),
        (TypeError, lambda: setattr(m, "0", t.ones(1))),
        (TypeError, lambda: m.append(print)),
        (TypeError, lambda: m.to(t.int64)),
        (KeyError, lambda: m.register_buffer("a.b", None)),
        (KeyError, lambda: m.register_parameter("forward", None)),
        (AttributeError, lambda: m.get_parameter("1.running_mean")),
        (AttributeError, lambda: setattr(t.nn.Module.__new__(t.nn.Module), "child", m)),
        (IndexError, lambda: m[3]),
        (ValueError, lambda: m.train("no")),
        (NotImplementedError, lambda: t.nn.Module()(1)),
    ]:
        with pytest.raises(error):
            attempt()
    assert list(m.state_dict()) == before


def test_writes_to_the_registries_show_as_attributes(t):
    m, new = t.nn.Linear(1, 1), t.ones(1, 1)
    m._parameters["weight"] = new
    m._parameters.pop("bias")
    m._buffers.update(bias=t.ones(1))
    m._modules = OrderedDict(child=t.nn.ReLU())
    assert m.weight is new and m(new).item() == 2 and isinstance(m.child, t.nn.ReLU)
    m._modules.clear()
    assert not hasattr(m, "child")


def test_traversal(t):
    m = tied_model(t).append(t.nn.Sequential(shared := t.nn.ReLU(), shared))
    assert names(m.named_modules()) == ["", "0", "1", "2", "3", "3.0"]
    assert names(m.named_parameters("m")) == ["m.0.weight", "m.1.weight", "m.1.bias"]
    assert len(list(m.named_parameters(remove_duplicate=False))) == 4 and not list(m.parameters(recurse=False))
    visited = []
    assert m.apply(visited.append).eval() is m and visited == [m[0], m[1], m[2], shared, m[3], m]
    assert not any(part.training for part in m.modules())
    m.set_submodule("3.1", t.nn.Tanh())
    assert m.get_submodule("3.1") is m[3][1] is not shared and m.get_parameter("2.weight") is m[0].weight


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda m: pickle.loads(pickle.dumps(m))], ids=["deepcopy", "pickle"])
def test_copies_are_independent_and_stay_tied(t, clone):
    m = tied_model(t)
    m[1].bias.grad = t.ones(3)
    twin = clone(m)
    assert twin[1].bias.grad is None
    assert twin[0].weight is twin[2].weight is twin[2]._parameters["weight"] is not m[0].weight
    assert isinstance(twin[0].weight, t.nn.Parameter) and twin[0].weight.tolist() == m[0].weight.tolist()
    twin(t.tensor([0, 1])).sum().backward()
    twin.double()
    assert twin[1].running_mean.dtype is t.float64 and twin[0].weight.grad.dtype is t.float64
    assert m[0].weight.grad is None and m[1].num_batches_tracked.item() == 0


def test_casts_keep_parameters_and_integers(t):
    m = tied_model(t)
    weight = m[0].weight
    for cast, dtype in [(m.half, t.float16), (lambda: m.to("cpu", t.float64), t.float64), (m.float, t.float32)]:
        assert cast() is m and m[2].weight is weight and weight.requires_grad
        assert (weight.dtype, m[1].running_var.dtype, m[1].num_batches_tracked.dtype) == (dtype, dtype, t.int64)
    conv = t.nn.Conv2d(2, 2, 2).to(memory_format=t.channels_last)
    assert conv.weight.stride() == (8, 1, 4, 2)


def test_tied_weights_survive_the_meta_device():
    m = tied_model(jittensor).to("meta")
    with pytest.raises(NotImplementedError, match="to_empty"):
        m.cpu()
    assert m[0].weight.is_meta and m.to_empty(device="cpu")[0].weight is m[2].weight and m[1].running_mean.is_cpu


def test_zero_grad_and_freezing(t):
    m = t.nn.Linear(2, 1)
    m(t.ones(2)).backward()
    m.zero_grad(set_to_none=False)
    assert m.weight.grad.tolist() == [[0, 0]]
    m.zero_grad()
    assert m.weight.grad is None and not m.requires_grad_(False)(t.ones(2)).requires_grad


def test_loading(t):
    m, state = tied_model(t), tied_model(t).state_dict()
    assert repr(m.load_state_dict(state)) == "<All keys matched successfully>"
    assert m[0].weight.tolist() == state["0.weight"].tolist() and m[0].weight.data_ptr() != state["0.weight"].data_ptr()
    m.load_state_dict(state, assign=True)
    assert m[0].weight.data_ptr() == state["0.weight"].data_ptr() and m[0].weight.requires_grad
    del state["1.bias"]
    state["1.extra"] = state["9.weight"] = state["0.weight.x"] = t.ones(1)
    missing, unexpected = m.load_state_dict(state, strict=False)
    assert (missing, sorted(unexpected)) == (["1.bias"], ["0.weight.x", "1.extra", "9.weight"])
    with pytest.raises(RuntimeError, match=r'Missing key.*"1\.bias"'):
        m.load_state_dict(state)
    with pytest.raises(RuntimeError, match=r"size mismatch for 1\.weight"):
        m.load_state_dict({"1.weight": t.ones(1)}, strict=False)


def test_old_batch_norm_state_has_no_count(t):
    m = t.nn.BatchNorm1d(2)
    m.load_state_dict({name: value for name, value in m.state_dict().items() if name != "num_batches_tracked"})
    assert m.num_batches_tracked.item() == 0


def test_state_hooks_and_extra_state(t):
    class Counter(t.nn.Module):
        def get_extra_state(self):
            return 7

        def set_extra_state(self, state):
            self.count = state

    m = t.nn.Sequential(Counter())
    m.register_state_dict_post_hook(lambda _, state, *more: state.update(old=state.pop("0._extra_state")))
    m.register_load_state_dict_pre_hook(lambda _, state, *more: state.update({"0._extra_state": state.pop("old")}))
    assert m.state_dict() == {"old": 7}
    m.load_state_dict(m.state_dict())
    assert m[0].count == 7


def test_forward_hooks(t):
    m = t.nn.Identity()
    handles = [
        m.register_forward_pre_hook(lambda _, args: args[0] + "b"),
        m.register_forward_pre_hook(lambda _, a, k: ((k["input"] + "a",), {}), with_kwargs=True, prepend=True),
        m.register_forward_hook(lambda _, args, kwargs, output: output + args[0], with_kwargs=True),
        m.register_forward_hook(lambda *_: handles[3].remove()),
    ]
    assert m(input="") == "abab" and len(m._forward_hooks) == 1
    for handle in handles:
        handle.remove()
    assert m("x") == "x"
    outputs = []
    m.register_forward_hook(lambda _, args, output: outputs.append(output), always_call=True)
    with pytest.raises(TypeError):
        m()
    assert outputs == [None]


@pytest.mark.parametrize("kind", ["Sequential", "ModuleList"])
def test_lists(t, kind):
    a, b, c = t.nn.ReLU(), t.nn.Tanh(), t.nn.Sigmoid()
    m = getattr(t.nn, kind)()
    m.extend([a, b]).append(c).insert(1, c)
    m[-1] = a
    assert list(m) == [a, c, b, a] and list(m[1:3]) == [c, b] and type(m[:1]) is type(m) and m[-2] is b
    del m[0]
    assert m.pop(1) is b and list(m._modules.items()) == [("0", c), ("1", a)] and not hasattr(m, "2")
    assert list(m + m) == [c, a, c, a]


def test_appending_to_a_slice_loses_nothing():
    tail = nn.Sequential(nn.ReLU(), nn.Tanh())[1:].append(nn.Sigmoid())
    assert [type(each) for each in tail] == [nn.Tanh, nn.Sigmoid]


def test_dicts_and_parameter_containers():
    def make(t):
        m = t.nn.ModuleDict({"z": t.nn.ReLU(), "gone": t.nn.Tanh()})
        m.update(
            [("list", t.nn.ParameterList([t.ones(2, 3), 3])), ("dict", t.nn.ParameterDict({"b": t.ones(2), "a": 1}))]
        )
        m["layers"] = t.nn.ModuleList([t.nn.Linear(1, 1), t.nn.Linear(1, 1), t.nn.ReLU()])
        m["list"].append(t.ones(1))
        m.dict["c"], m.dict["d"] = m["list"][-1], t.ones(4)
        m.pop("gone"), m.dict.pop("d")
        return repr(m), list(m), list(m.dict), list(m.state_dict()), names(m.named_parameters()), len(m["list"][1:])

    assert make(jittensor) == make(torch)


def test_a_dropped_model_is_freed_at_once():
    gc.disable()
    try:
        weight = weakref.ref(nn.Sequential(nn.Linear(2, 2))[0].weight)
        assert weight() is None
    finally:
        gc.enable()


def test_the_lazy_table_lists_what_each_module_offers():
    for module, listed in nn.modules._EXPORTS.items():
        assert sorted(importlib.import_module(f"jittensor.nn.modules.{module}").__all__) == sorted(listed.split())


def test_unused_layers_and_numpy_are_not_imported():
    script = (
        "import sys, jittensor; jittensor.nn.Linear; print({'numpy', 'jittensor.nn.modules.conv'} & {*sys.modules})"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"
