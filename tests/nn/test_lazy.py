"""Layers that take their sizes from their first input."""

import copy
import pickle

import pytest
import torch

import jittensor
from jittensor import nn


def model(t):
    return t.nn.Sequential(t.nn.LazyConv1d(4, 3), t.nn.LazyBatchNorm1d(), t.nn.Flatten(), t.nn.LazyLinear(2))


def test_the_first_call_makes_ordinary_layers():
    def run(t):
        layers = model(t).double()
        before, parameters = repr(layers), list(layers.parameters())
        layers(t.randn(2, 3, 5, dtype=t.float64)).sum().backward()
        assert all(
            old is new and old.grad is not None for old, new in zip(parameters, layers.parameters(), strict=True)
        )
        assert not layers[0]._forward_pre_hooks
        tensors = layers.state_dict(keep_vars=True).items()
        kinds = [(key, type(each).__name__, tuple(each.shape), each.element_size()) for key, each in tensors]
        return before, repr(layers), kinds, layers[1].weight.tolist(), layers[1].num_batches_tracked.item()

    assert run(jittensor) == run(torch)


def test_a_seed_gives_the_weights_of_the_ordinary_layer():
    jittensor.manual_seed(0)
    expected = nn.Linear(3, 2)(jittensor.ones(3))
    jittensor.manual_seed(0)
    assert nn.LazyLinear(2)(jittensor.ones(3)).equal(expected)


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda module: pickle.loads(pickle.dumps(module))])
def test_copies_and_state_dicts(duplicate):
    source, x = model(jittensor), jittensor.randn(2, 3, 5)
    target = duplicate(source)
    target.load_state_dict(source.state_dict())
    expected = source(x)
    assert target[0].has_uninitialized_params()
    with pytest.raises(RuntimeError, match="before it had a shape"):
        source.load_state_dict(target.state_dict())
    target.load_state_dict(source.state_dict())
    assert target(x).equal(expected)
    assert repr(target) == repr(source)
    assert not target[0]._forward_pre_hooks


def test_a_module_must_materialize_everything():
    class Idle(nn.modules.lazy.LazyModuleMixin, nn.Module):
        def initialize_parameters(self, x):
            pass

    module = Idle()
    module.table = nn.UninitializedBuffer()
    assert repr(module.get_buffer("table")) == "<UninitializedBuffer>"
    with pytest.raises(RuntimeError, match="not been fully initialized"):
        module(1)
