"""Each interpolation is linear, and its backward operator is its transpose."""

from __future__ import annotations

from typing import Any

from jittensor.autograd.rules import LINEAR, Rule, derivative
from jittensor.dispatch import operator
from jittensor.kernels.resample.methods import METHODS


def _rule(parameters: str, result: str, **scope: Any) -> Rule:
    """A rule says what it keeps by its parameters' names, and here the declaration supplies them."""
    return eval(f"lambda grad, {parameters}: {result}", scope)


for _name in METHODS:
    _resize, _backward = operator(_name), operator(f"{_name}_backward")
    _options = ", ".join([argument.name for argument in _resize.schema.arguments[2:]])
    _pull = f"operator.call(grad, output_size, self_spec.shape, {_options})"
    derivative(_name, self=_rule(f"self_spec, output_size, {_options}", _pull, operator=_backward), forward=LINEAR)
    _push = f"operator.call(grad, output_size, {_options})"
    derivative(_backward.name, grad_output=_rule(f"output_size, {_options}", _push, operator=_resize), forward=LINEAR)
