"""How each family's `grad.py` states derivatives.

A rule is a function over operators. Its first parameter takes the gradient of the (first) result; if that parameter
is named `grads`, it takes a tuple with the gradient, or None, of every result. Its other parameters say by their names
what the tape must keep:

- an argument of the operator;
- `result`, `result1`, `result2`, or the name of a return;
- `NAME_spec`, for the spec of a tensor (or the specs of a list) without its data;
- `needs`, in a joint rule: whether each gradient is wanted.

The engine sums a gradient over broadcast dimensions and converts it to its input's dtype. An in-place form uses the
rule of its functional form. `names` is one or more overloads, separated by spaces. Operators that differ only in what
they call their arguments share their rules through `aliased`.

`forward` gives the tangent of the result: `LINEAR`, `BILINEAR`, or a function with parameters named as above and
`NAME_tangent`. Views need none.
"""

from __future__ import annotations

import importlib
import importlib.util
from collections.abc import Callable
from types import FunctionType
from typing import Any, NamedTuple

from jittensor.dispatch.forms import other_forms
from jittensor.dispatch.operators import Operator

Rule = Callable[..., Any]
# Linear in all its differentiable arguments together, as `cat` is.
LINEAR = "linear"
# Linear in each one while the others are fixed, as `mm` is.
BILINEAR = "bilinear"
POINTWISE = "pointwise"


class Derivative(NamedTuple):
    # For some arguments, the rule that returns their gradients: one gradient for one name, else a tuple.
    rules: dict[tuple[str, ...], Rule]
    # Tensor arguments that get no gradient; None if all do. For any other argument without a rule, backward raises.
    constants: tuple[str, ...] | None
    forward: Rule | str | None


_derivatives: dict[str, Derivative] = {}


def _register(names: str, derivative: Derivative) -> None:
    _derivatives.update(dict.fromkeys(names.split(), derivative))


def derivative(names: str, /, forward: Rule | str | None = None, **rules: Rule | None) -> None:
    """A rule for each tensor argument, or None for one that gets no gradient."""
    given: dict[tuple[str, ...], Rule] = {(name,): rule for name, rule in rules.items() if rule is not None}
    _register(names, Derivative(given, tuple([name for name in rules if (name,) not in given]), forward))


def pointwise(names: str, /, **rules: Rule | None) -> None:
    """Each rule multiplies its first parameter by a partial derivative, so it serves forward mode too.

    It is written without conjugates, which the tape adds for complex tensors.
    """
    derivative(names, POINTWISE, **rules)


def aliased(names: str, aliases: dict[str, str], /, forward: Rule | str | None = None, **rules: Rule) -> None:
    """`derivative`, with keywords and parameters in which each key of `aliases` stands for the argument it maps to."""
    suffixes = ("", "_spec", "_tangent")
    meanings = {alias + suffix: name + suffix for alias, name in aliases.items() for suffix in suffixes}

    def renamed(rule: Rule) -> Rule:
        # A copy, since a wrapper would cost a call in every backward pass.
        copy = FunctionType(rule.__code__, rule.__globals__, rule.__name__, rule.__defaults__, rule.__closure__)
        copy.__dict__["parameters"] = tuple([meanings.get(name, name) for name in parameters_of(rule)])
        return copy

    given = {aliases.get(name, name): renamed(rule) for name, rule in rules.items()}
    derivative(names, renamed(forward) if callable(forward) else forward, **given)


def joint(names: str, arguments: str, rule: Rule, *, constants: str = "", forward: Rule | str | None = None) -> None:
    """One rule that returns a tuple of the gradients of several `arguments`."""
    _register(names, Derivative({tuple(arguments.split()): rule}, tuple(constants.split()), forward))


def not_differentiable(names: str) -> None:
    """The result never requires grad. Operators with only integer or bool results need not say so."""
    _register(names, Derivative({}, None, None))


def derivative_of(operator: Operator) -> Derivative:
    module = f"jittensor.kernels.{operator.entry.family}.grad"
    if importlib.util.find_spec(module):
        importlib.import_module(module)
    if operator.name in _derivatives:
        return _derivatives[operator.name]
    found = [_derivatives[form.name] for form in other_forms(operator) if form.name in _derivatives]
    return found[0] if found else Derivative({}, (), None)


def parameters_of(rule: Rule) -> tuple[str, ...]:
    """The parameters without defaults, with aliases resolved."""
    code = rule.__code__
    return getattr(rule, "parameters", None) or code.co_varnames[: code.co_argcount - len(rule.__defaults__ or ())]


def result_position(operator: Operator, name: str) -> int | None:
    """Which result a rule's parameter names, if any."""
    for position, result in enumerate(operator.schema.returns):
        if name in (result.name, f"result{position or ''}"):
            return position
    return None
