"""`nn.utils` beside PyTorch's."""

import copy
import importlib
import pickle

import numpy as np
import pytest
import torch

import jittensor
from jittensor import nn
from jittensor.nn.utils import parametrizations, parametrize, prune
from tests.compare import assert_same

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning")
COPIES = [copy.deepcopy, lambda module: pickle.loads(pickle.dumps(module))]


def filled(t, module):
    rng = np.random.default_rng(0)
    for tensor in module.state_dict().values():
        tensor.copy_(t.tensor(rng.uniform(0.1, 1, tuple(tensor.shape))))
    return module


def evaluate(t, source, **names):
    pruning = importlib.import_module(f"{t.__name__}.nn.utils.prune")
    utils = t.nn.utils
    return eval(source, {"t": t, "nn": t.nn, "u": utils, "p": utils.parametrizations, "prune": pruning, **names})


class Doubled(nn.Module):
    def forward(self, x):
        return 2 * x

    def right_inverse(self, x):
        return x / 2


@pytest.mark.parametrize(
    ("apply", "remove"),
    [
        ("u.weight_norm(m)", "u.remove_weight_norm(m)"),
        ("u.weight_norm(m, dim=None)", "u.remove_weight_norm(m)"),
        ("u.spectral_norm(m, n_power_iterations=2)", "u.remove_spectral_norm(m)"),
        *[
            (f"p.{call}", "u.parametrize.remove_parametrizations(m, 'weight')")
            for call in (
                "weight_norm(m, dim=1)",
                "spectral_norm(m)",
                "orthogonal(m)",
                "orthogonal(m, orthogonal_map='cayley')",
                "orthogonal(m, orthogonal_map='matrix_exp')",
                "orthogonal(m, use_trivialization=False)",
            )
        ],
        ("prune.l1_unstructured(prune.l1_unstructured(m, 'weight', 2), 'weight', 0.5)", "prune.remove(m, 'weight')"),
        (
            "prune.ln_structured(prune.ln_structured(m, 'weight', 1, 2, 1), 'weight', 1, 1, 1)",
            "prune.remove(m, 'weight')",
        ),
        (
            "prune.global_unstructured([(m, 'weight'), (m, 'bias')], prune.L1Unstructured, amount=7)",
            "prune.remove(m, 'bias')",
        ),
    ],
)
def test_computed_weights(apply, remove):
    torch.manual_seed(0)
    ours, theirs = (filled(t, t.nn.Linear(4, 3, dtype=t.float64)) for t in (jittensor, torch))
    evaluate(jittensor, apply, m=ours), evaluate(torch, apply, m=theirs)
    assert repr(ours) == repr(theirs)
    assert list(ours.state_dict()) == list(theirs.state_dict())
    if "spectral" in apply or "orthogonal" in apply:  # these start from random numbers
        ours.load_state_dict({name: jittensor.tensor(value.numpy()) for name, value in theirs.state_dict().items()})

    def run(t, module):
        x = t.arange(4, dtype=t.float64)
        outputs = [module.train(mode)(x) for mode in (True, True, False)]
        sum(outputs).sin().sum().backward()
        gradients = [each.grad for each in module.parameters()]
        evaluate(t, remove, m=module)
        return outputs, gradients, [*module.state_dict().values()]

    assert_same(run(jittensor, ours), run(torch, theirs), tolerance=100)
    assert (repr(ours), list(ours.state_dict())) == (repr(theirs), list(theirs.state_dict()))


@pytest.mark.parametrize("trivialize", [True, False])
@pytest.mark.parametrize("shape", [(3, 3), (2, 4), (4, 2)])
def test_an_orthogonal_weight_can_be_assigned(shape, trivialize):
    layer = parametrizations.orthogonal(nn.Linear(*shape), "weight", "householder", use_trivialization=trivialize)
    assert jittensor.linalg.svdvals(layer.weight).allclose(jittensor.ones(1), atol=1e-5)
    layer.weight = target = nn.init.orthogonal_(jittensor.empty(shape[::-1]))
    assert layer.weight.allclose(target, atol=1e-5)


def test_a_parametrization_keeps_the_parameter_and_its_value():
    layer = nn.Linear(2, 2)
    parameter, value = layer.weight, layer.weight.detach().clone()
    parametrize.register_parametrization(layer, "weight", Doubled())
    assert layer.parametrizations.weight.original is parameter
    assert layer.weight.equal(value)
    assert layer.weight is not layer.weight
    with parametrize.cached():
        assert layer.weight is layer.weight
    parametrize.register_parametrization(layer, "weight", Doubled())
    layer.weight = value
    assert parameter.equal(value / 4)
    for duplicate in COPIES:
        other = duplicate(layer)
        assert type(parametrize.remove_parametrizations(other, "weight")) is nn.Linear
        assert other.weight.equal(layer.weight)
    assert parametrize.transfer_parametrizations_and_params(layer, nn.Linear(2, 2)).weight.equal(value)
    assert parametrize.remove_parametrizations(layer, "weight", leave_parametrized=False).weight is parameter


def test_weight_norm_loads_the_keys_of_the_hook():
    old, new = nn.utils.weight_norm(nn.Linear(3, 2)), parametrizations.weight_norm(nn.Linear(3, 2))
    new.load_state_dict(old.state_dict())
    assert new.weight.equal(old.weight)


def test_random_pruning():
    layer = prune.random_structured(nn.Linear(4, 6), "weight", 0.5, 0)
    assert sorted(layer.weight_mask.sum(1).tolist()) == [0, 0, 0, 4, 4, 4]
    assert prune.random_unstructured(layer, "weight", 5).weight_mask.sum() == 7
    assert prune.is_pruned(nn.Sequential(layer))


@pytest.mark.parametrize(
    "source",
    [
        "u.fuse_conv_bn_eval(fill(nn.Conv1d(2, 3, 2, bias=False)), fill(nn.BatchNorm1d(3)))",
        "u.fuse_conv_bn_eval(fill(nn.ConvTranspose1d(2, 3, 2)), fill(nn.BatchNorm1d(3, affine=False)), True)",
        "u.fuse_linear_bn_eval(fill(nn.Linear(2, 3)), fill(nn.BatchNorm1d(3)))",
        "fill(u.skip_init(nn.Linear, 2, 3))",
        "u.convert_conv2d_weight_memory_format(fill(nn.Conv2d(2, 3, 2)), t.channels_last)",
        "(m := nn.Linear(2, 3), u.vector_to_parameters(t.arange(9.0), m.parameters()))[0]",
    ],
)
def test_resulting_parameters(source):
    def run(t):
        parameters = list(evaluate(t, source, fill=lambda module: filled(t, module).eval()).parameters())
        return parameters, [each.stride() for each in parameters]

    assert_same(run(jittensor), run(torch))


def test_parameters_to_vector():
    assert_same(
        *[t.nn.utils.parameters_to_vector(filled(t, t.nn.Linear(2, 3)).parameters()) for t in (jittensor, torch)]
    )


def tied(t):
    model = t.nn.Sequential(t.nn.Linear(2, 2), t.nn.Linear(2, 2))
    model[1].weight = model[0].weight
    return filled(t, model)


@pytest.mark.parametrize("tie_weights", [True, False])
def test_functional_call(tie_weights):
    def run(t):
        model, weight = tied(t), t.eye(2, requires_grad=True)
        output = t.nn.utils.stateless.functional_call(model, {"0.weight": weight}, t.ones(2), tie_weights=tie_weights)
        output.sum().backward()
        return output, weight.grad, model(t.ones(2))

    assert_same(run(jittensor), run(torch))


@pytest.mark.parametrize(
    "change", [*COPIES, lambda m: m.to(jittensor.float64), lambda m: m.to("meta").to_empty(device="cpu")]
)
def test_weights_stay_tied(change):
    model = change(tied(jittensor))
    assert model[0].weight is model[1].weight
    assert len(list(model.parameters())) == 3


@pytest.mark.parametrize(
    "source",
    [
        "u.weight_norm(u.weight_norm(m))",
        "u.remove_spectral_norm(m)",
        "u.spectral_norm(m, n_power_iterations=0)",
        "u.spectral_norm(nn.LazyLinear(2))",
        "u.parametrize.register_parametrization(m, 'weight', nn.Flatten(0))",
        "u.parametrize.register_parametrization(m, 'absent', nn.Tanh())",
        "setattr(u.parametrize.register_parametrization(m, 'weight', nn.Tanh()), 'weight', t.ones(3, 4))",
        "u.parametrize.remove_parametrizations(p.weight_norm(m), 'weight', False)",
        "p.orthogonal(m, 'bias')",
        "u.skip_init(nn.ReLU)",
        "u.fuse_linear_bn_eval(m, nn.BatchNorm1d(3))",
        "u.stateless.functional_call(m, {}, t.ones(4), strict=True)",
        "prune.l1_unstructured(m, 'weight', 13)",
        "prune.l1_unstructured(m, 'weight', 1.5)",
        "prune.random_structured(m, 'bias', 1, 0)",
        "prune.remove(m, 'weight')",
    ],
)
def test_refuses_what_pytorch_does(source):
    with pytest.raises((ValueError, RuntimeError, AssertionError)) as theirs:
        evaluate(torch, source, m=torch.nn.Linear(4, 3))
    with pytest.raises(theirs.type):
        evaluate(jittensor, source, m=nn.Linear(4, 3))
