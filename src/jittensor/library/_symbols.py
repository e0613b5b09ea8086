"""Runs a scalar function on symbols, down each of its branches, to get one expression without branches.

Such an expression takes Vecs, and can be differentiated. Every symbol is a float or a truth.
"""

from __future__ import annotations

import contextlib
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

from jittensor.codegen import vocabulary as words
from jittensor.dispatch.conversions import number_class

MAX_PATHS = 256
MAX_STEPS = 1000
_MAX_DECISIONS = 128
_MAX_VISITS = 200_000
_LARGEST_MULTIPLIED_POWER = 32
_COMPARISONS = (operator.lt, operator.le, operator.gt, operator.ge, operator.eq, operator.ne)
_LOGIC = (operator.and_, operator.or_, operator.xor, operator.invert)
_TESTS = (*_COMPARISONS, *_LOGIC, math.isnan, math.isinf, math.isfinite)
INPUT, CONSTANT = "input", "constant"


class Untraceable(BaseException):
    """The function has no expression of a modest size. A user's `except Exception` does not catch it."""


class Graph:
    """Equal expressions are one symbol."""

    def __init__(self, inputs: int) -> None:
        self.symbols: dict[Any, Symbol] = {}
        self.inputs = [self.symbol(INPUT, (), position) for position in range(inputs)]
        self.visits_left = math.inf
        # Of the path being run: the conditions met so far, and the answers that the first of them must get.
        self.decided: dict[int, tuple[Symbol, bool]] = {}
        self.script: Sequence[bool] = ()

    def visit(self) -> None:
        self.visits_left -= 1
        if self.visits_left < 0:
            raise Untraceable(f"it has more than {MAX_STEPS:,} steps")

    def symbol(self, function: Any, operands: tuple[Symbol, ...], value: Any = None) -> Symbol:
        key = (function, repr(value), *[each.order for each in operands])
        if key not in self.symbols:
            self.symbols[key] = Symbol(self, function, operands, value)
        return self.symbols[key]

    def number(self, value: Any) -> Symbol:
        if isinstance(value, Symbol):
            return self.choose(value, 1.0, 0.0) if value.is_truth else value
        if isinstance(value, complex):
            raise Untraceable("it uses complex numbers")
        if number_class(type(value)) is None:
            raise TypeError(f"expected a number, but got {value if value is None else type(value).__name__}")
        return self.symbol(CONSTANT, (), float(value))

    def apply(self, function: Any, *operands: Any) -> Symbol:
        self.visit()
        if function not in _LOGIC:
            return self.symbol(function, tuple(map(self.number, operands)))
        if not all(isinstance(each, Symbol) and each.is_truth for each in operands):
            raise Untraceable("it works on the bits of integers")
        return self.symbol(function, operands)

    def choose(self, condition: Symbol, first: Any, second: Any) -> Symbol:
        if not all(isinstance(each, Symbol) and each.is_truth for each in (first, second)):
            first, second = self.number(first), self.number(second)
        return first if first is second else self.symbol(words.where, (condition, first, second))

    def decide(self, condition: Symbol) -> bool:
        self.visit()
        if condition.order not in self.decided:
            depth = len(self.decided)
            if depth >= _MAX_DECISIONS:
                raise Untraceable("the length of a loop depends on its operands")
            self.decided[condition.order] = condition, self.script[depth] if depth < len(self.script) else True
        return self.decided[condition.order][1]

    def explore(self, function: Callable[..., Any]) -> Symbol:
        """The value of `function(*inputs)` on whichever path the inputs take."""
        paths = 0

        def follow(script: list[bool]) -> Any:
            """A result, or a condition and the trees for its two answers."""
            nonlocal paths
            if (paths := paths + 1) > MAX_PATHS:
                raise Untraceable(f"it has more than {MAX_PATHS} paths through its branches and loops")
            self.script, self.decided = script, {}
            tree: Any = self.number(function(*self.inputs))
            met = list(self.decided.values())
            for depth in reversed(range(len(script), len(met))):
                tree = met[depth][0], tree, follow([*[answer for _, answer in met[:depth]], False])
            return tree

        self.visits_left = _MAX_VISITS
        try:
            tree = follow([])
            results = [self._join(tree, self.choose)]
            with contextlib.suppress(Untraceable, RecursionError):
                self.visits_left = _MAX_VISITS // 10
                results.append(self._join(tree, lambda test, a, b: self._factored(test, a, b, {})))
        finally:
            self.visits_left = math.inf
        best = min(results, key=lambda result: len(steps_of(result)))
        if len(steps_of(best)) > MAX_STEPS:
            raise Untraceable(f"it has more than {MAX_STEPS:,} steps")
        return best

    def _join(self, tree: Any, choose: Callable[..., Symbol]) -> Symbol:
        if isinstance(tree, Symbol):
            return tree
        return choose(tree[0], self._join(tree[1], choose), self._join(tree[2], choose))

    def _factored(self, condition: Symbol, first: Symbol, second: Symbol, done: dict[Any, Symbol]) -> Symbol:
        """`f(a if condition else b)` for `f(a) if condition else f(b)`, so that what follows an `if` runs once."""
        if first is second or not first.operands or first.function is not second.function:
            return self.choose(condition, first, second)
        if (key := (first.order, second.order)) not in done:
            self.visit()
            pairs = zip(first.operands, second.operands, strict=True)
            done[key] = self.symbol(first.function, tuple([self._factored(condition, *pair, done) for pair in pairs]))
        return done[key]


def steps_of(result: Symbol) -> list[Symbol]:
    """All that a symbol is computed from, each after its operands."""
    found, pending = {result.order: result}, [result]
    while pending:
        for operand in pending.pop().operands:
            if operand.order not in found:
                found[operand.order] = operand
                pending.append(operand)
    return [found[order] for order in sorted(found)]


def _method(function: Any) -> Any:
    return lambda self, *others: self.graph.apply(function, self, *others)


def _both_ways(function: Any) -> tuple[Any, Any]:
    return _method(function), lambda self, other: self.graph.apply(function, other, self)


def _needs_integer(self: Symbol, *_: Any) -> Any:
    raise Untraceable("it makes an integer of an operand, or calls a function that has no known derivative")


class Symbol:
    __slots__ = ("function", "graph", "is_truth", "operands", "order", "value")

    def __init__(self, graph: Graph, function: Any, operands: tuple[Symbol, ...], value: Any) -> None:
        self.graph, self.function, self.operands, self.value = graph, function, operands, value
        self.order: int = len(graph.symbols)
        self.is_truth: bool = function in _TESTS or (function is words.where and operands[1].is_truth)

    __add__, __radd__ = _both_ways(operator.add)
    __sub__, __rsub__ = _both_ways(operator.sub)
    __mul__, __rmul__ = _both_ways(operator.mul)
    __truediv__, __rtruediv__ = _both_ways(operator.truediv)
    __floordiv__, __rfloordiv__ = _both_ways(operator.floordiv)
    __mod__, __rmod__ = _both_ways(operator.mod)
    __and__, __rand__ = _both_ways(operator.and_)
    __or__, __ror__ = _both_ways(operator.or_)
    __xor__, __rxor__ = _both_ways(operator.xor)
    __lt__, __le__, __gt__, __ge__, __eq__, __ne__ = map(_method, _COMPARISONS)
    __neg__, __abs__, __invert__ = _method(operator.neg), _method(abs), _method(operator.invert)
    __floor__, __ceil__, __trunc__ = _method(words.floor), _method(words.ceil), _method(words.trunc)
    __int__ = __index__ = __float__ = __lshift__ = __rlshift__ = __rshift__ = __rrshift__ = _needs_integer

    def __bool__(self) -> bool:
        return self.graph.decide(self if self.is_truth else self != 0)

    def __pos__(self) -> Symbol:
        return self.graph.number(self)

    def __round__(self) -> Symbol:
        return self.graph.apply(words.rint, self)

    def __divmod__(self, other: Any) -> tuple[Symbol, Symbol]:
        return self // other, self % other

    def __pow__(self, exponent: Any) -> Symbol:
        if isinstance(exponent, int | float):
            if exponent == 0.5:
                return self.graph.apply(math.sqrt, self)
            if abs(exponent) <= _LARGEST_MULTIPLIED_POWER and exponent == int(exponent):
                return self._multiplied(int(exponent))
        return self.graph.apply(math.pow, self, exponent)

    def __rpow__(self, base: Any) -> Symbol:
        return self.graph.apply(math.pow, base, self)

    def _multiplied(self, times: int) -> Symbol:
        if times in (0, 1):
            return self.graph.number(self if times else 1.0)
        if times < 0:
            return (1.0 / self)._multiplied(-times)
        half = self._multiplied(times // 2)
        return half * half * self if times % 2 else half * half


# Messages about a wrong use of one then speak of what the user has in mind.
Symbol.__name__ = "float"


def graph_of(values: Sequence[Any]) -> Graph | None:
    return next((each.graph for each in values if isinstance(each, Symbol)), None)


def _lifted(function: Callable[..., Any], least: int, most: int, build: Any = None) -> Callable[..., Any]:
    """`function` for symbols too."""

    def lifted(*operands: Any) -> Any:
        graph = graph_of(operands)
        if graph is None:
            return function(*operands)
        if not least <= len(operands) <= most:
            raise TypeError(f"{function.__name__} cannot take {len(operands)} arguments")
        return build(*map(graph.number, operands)) if build else graph.apply(function, *operands)

    return lifted


def _extremum(function: Callable[..., Any], wins: Callable[[Symbol, Any], Symbol]) -> Callable[..., Any]:
    def extremum(*operands: Any) -> Any:
        best, *rest = members = operands if len(operands) > 1 else tuple(*operands)
        if (graph := graph_of(members)) is None:
            return function(members)
        for other in rest:
            best = graph.number(best)
            keeps = wins(best, other) if best.function is CONSTANT else wins(best, other) | (best != best)
            best = graph.choose(keeps, best, other)
        return best

    return extremum


def _logarithm(x: Symbol, base: Symbol | None = None) -> Symbol:
    natural = x.graph.apply(math.log, x)
    return natural if base is None else natural / x.graph.apply(math.log, base)


def _power(base: Symbol, exponent: Symbol) -> Symbol:
    return base ** (exponent.value if exponent.function is CONSTANT else exponent)


def _where(condition: Any, first: Any, second: Any) -> Any:
    if isinstance(condition, Symbol):
        return condition.graph.choose(condition if condition.is_truth else condition != 0, first, second)
    return first if condition else second


def _hypot(first: Symbol, *others: Symbol) -> Symbol:
    return _hypot(first.graph.apply(math.hypot, first, others[0]), *others[1:]) if others else abs(first)


_UNARY = (
    "acos acosh asin asinh atan atanh cbrt cos cosh erf erfc exp exp2 expm1 gamma isfinite isinf isnan lgamma log10 "
    "log1p log2 sin sinh sqrt tan tanh"
)
# What a function calls in place of these while it runs on symbols.
SYMBOLIC: dict[Any, Callable[..., Any]] = {
    **{getattr(math, name): _lifted(getattr(math, name), 1, 1) for name in _UNARY.split()},
    **{function: _lifted(function, 2, 2) for function in (math.atan2, math.copysign, math.fmod)},
    math.log: _lifted(math.log, 1, 2, _logarithm),
    math.pow: _lifted(math.pow, 2, 2, _power),
    math.hypot: _lifted(math.hypot, 1, 64, _hypot),
    math.fabs: _lifted(math.fabs, 1, 1, abs),
    math.degrees: _lifted(math.degrees, 1, 1, lambda x: x * (180 / math.pi)),
    math.radians: _lifted(math.radians, 1, 1, lambda x: x * (math.pi / 180)),
    float: _lifted(float, 1, 1, operator.pos),
    min: _extremum(min, operator.le),
    max: _extremum(max, operator.ge),
    words.where: _where,
    words.fma: lambda a, b, c: a * b + c,
}
