"""The derivative of an expression of symbols."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import Any, NamedTuple

from jittensor.codegen import vocabulary as words
from jittensor.kernels.special.gamma import digamma, trigamma
from jittensor.library._symbols import CONSTANT, Symbol, steps_of

_ERF_SLOPE = 2 / math.sqrt(math.pi)
_STEPWISE = (words.floor, words.ceil, words.trunc, words.rint, operator.floordiv)


def _of(function: Any, x: Symbol) -> Symbol:
    return x.graph.apply(function, x)


def _sign(x: Symbol) -> Symbol:
    return x.graph.choose(x > 0, 1.0, x.graph.choose(x < 0, -1.0, 0.0))


def _by_base(a: Symbol, b: Symbol, y: Symbol) -> Symbol:
    if b.function is CONSTANT:
        return b * a ** (b.value - 1)
    return a.graph.choose((b == 0) & (a == 0), 0.0, b * a ** (b - 1))


# For each operand, the partial derivative, from the operands and the result.
_SLOPES: dict[Any, tuple[Callable[..., Any], ...]] = {
    operator.add: (lambda a, b, y: 1.0, lambda a, b, y: 1.0),
    operator.sub: (lambda a, b, y: 1.0, lambda a, b, y: -1.0),
    operator.mul: (lambda a, b, y: b, lambda a, b, y: a),
    operator.truediv: (lambda a, b, y: 1.0 / b, lambda a, b, y: -y / b),
    operator.mod: (lambda a, b, y: 1.0, lambda a, b, y: -(a // b)),
    math.fmod: (lambda a, b, y: 1.0, lambda a, b, y: -_of(words.trunc, a / b)),
    math.pow: (_by_base, lambda a, b, y: a.graph.choose((a == 0) & (b >= 0), 0.0, y * _of(math.log, a))),
    math.atan2: (lambda a, b, y: b / (a * a + b * b), lambda a, b, y: -a / (a * a + b * b)),
    math.hypot: (lambda a, b, y: a / y, lambda a, b, y: b / y),
    math.copysign: (lambda a, b, y: _sign(a) * _sign(y), lambda a, b, y: 0.0),
    operator.neg: (lambda x, y: -1.0,),
    abs: (lambda x, y: _sign(x),),
    math.sqrt: (lambda x, y: 0.5 / y,),
    math.cbrt: (lambda x, y: 1.0 / (3.0 * y * y),),
    math.exp: (lambda x, y: y,),
    math.exp2: (lambda x, y: y * math.log(2),),
    math.expm1: (lambda x, y: _of(math.exp, x),),
    math.log: (lambda x, y: 1.0 / x,),
    math.log2: (lambda x, y: (1 / math.log(2)) / x,),
    math.log10: (lambda x, y: (1 / math.log(10)) / x,),
    math.log1p: (lambda x, y: 1.0 / (1.0 + x),),
    math.sin: (lambda x, y: _of(math.cos, x),),
    math.cos: (lambda x, y: -_of(math.sin, x),),
    math.tan: (lambda x, y: 1.0 + y * y,),
    math.asin: (lambda x, y: 1.0 / _of(math.sqrt, (1.0 - x) * (1.0 + x)),),
    math.acos: (lambda x, y: -1.0 / _of(math.sqrt, (1.0 - x) * (1.0 + x)),),
    math.atan: (lambda x, y: 1.0 / (1.0 + x * x),),
    math.sinh: (lambda x, y: _of(math.cosh, x),),
    math.cosh: (lambda x, y: _of(math.sinh, x),),
    math.tanh: (lambda x, y: 1.0 - y * y,),
    math.asinh: (lambda x, y: 1.0 / _of(math.sqrt, x * x + 1.0),),
    math.acosh: (lambda x, y: 1.0 / _of(math.sqrt, (x - 1.0) * (x + 1.0)),),
    math.atanh: (lambda x, y: 1.0 / ((1.0 - x) * (1.0 + x)),),
    math.erf: (lambda x, y: _ERF_SLOPE * _of(math.exp, -(x * x)),),
    math.erfc: (lambda x, y: -_ERF_SLOPE * _of(math.exp, -(x * x)),),
    math.lgamma: (lambda x, y: _of(digamma, x),),
    math.gamma: (lambda x, y: y * _of(digamma, x),),
    digamma: (lambda x, y: _of(trigamma, x),),
}


class Differentiable:
    """A function among the steps of an expression that knows its own derivatives."""

    def partial(self, position: int) -> Any:
        raise NotImplementedError


class _Tangent(NamedTuple):
    """Where `moves` is false, the branch taken does not depend on the input, and `value` means nothing.

    A zero in its place would become NaN beside an infinite slope, as in `sqrt(max(x, 0))`.
    """

    value: Symbol
    moves: Symbol | None = None  # None for everywhere

    def masked(self) -> Symbol:
        return self.value if self.moves is None else self.value.graph.choose(self.moves, self.value, 0.0)


def _slope(step: Symbol, position: int) -> Symbol:
    if isinstance(step.function, Differentiable):
        return step.graph.apply(step.function.partial(position), *step.operands)
    if step.function not in _SLOPES:
        raise NotImplementedError(f"the derivative of {step.function.__name__} is not implemented")
    return step.graph.number(_SLOPES[step.function][position](*step.operands, step))


def _product(a: Symbol, b: Symbol) -> Symbol:
    one = a.graph.number(1.0)
    return a if b is one else b if a is one else a * b


def _sum(a: _Tangent, b: _Tangent) -> _Tangent:
    if a.moves is b.moves:
        return _Tangent(a.value + b.value, a.moves)
    return _Tangent(a.masked() + b.masked(), None if a.moves is None or b.moves is None else a.moves | b.moves)


def _chosen(condition: Symbol, first: _Tangent | None, second: _Tangent | None) -> _Tangent | None:
    def within(side: Symbol, tangent: _Tangent) -> Symbol:
        return side if tangent.moves is None else side & tangent.moves

    if first is None:
        return second and _Tangent(second.value, within(~condition, second))
    if second is None:
        return _Tangent(first.value, within(condition, first))
    value = condition.graph.choose(condition, first.value, second.value)
    if first.moves is second.moves:
        return _Tangent(value, first.moves)
    return _Tangent(value, within(condition, first) | within(~condition, second))


def differentiate(result: Symbol, by: Symbol) -> Symbol:
    tangents: dict[int, _Tangent | None] = {by.order: _Tangent(by.graph.number(1.0))}
    for step in steps_of(result):
        if step.is_truth or not step.operands or step.function in _STEPWISE:
            continue
        given = [tangents.get(each.order) for each in step.operands]
        total = _chosen(step.operands[0], *given[1:]) if step.function is words.where else None
        for position, tangent in enumerate(() if step.function is words.where else given):
            if tangent is not None:
                term = _Tangent(_product(tangent.value, _slope(step, position)), tangent.moves)
                total = term if total is None else _sum(total, term)
        tangents[step.order] = total
    final = tangents.get(result.order)
    return by.graph.number(0.0) if final is None else final.masked()
