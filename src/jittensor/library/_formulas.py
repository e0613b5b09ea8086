"""From a user's scalar function to one that the pointwise engine takes, and to its derivatives."""

from __future__ import annotations

import inspect
import math
import traceback
from collections.abc import Callable
from functools import cached_property
from types import FunctionType
from typing import Any

from jittensor.codegen.vocabulary import cast, dtype_of
from jittensor.dispatch.generated import constant, define
from jittensor.kernels.pointwise import arithmetic, elementary
from jittensor.kernels.pointwise.engine import CHEAP
from jittensor.kernels.special import error, gamma
from jittensor.library._calculus import Differentiable, differentiate
from jittensor.library._snapshot import Snapshot, location
from jittensor.library._symbols import CONSTANT, INPUT, SYMBOLIC, Graph, Symbol, Untraceable, graph_of, steps_of

_ELEMENTARY = (
    "acos acosh asin asinh atan atan2 atanh cos cosh erf exp exp2 expm1 hypot log log10 log1p log2 sin sinh tan tanh"
)
# The built-in operators' own functions, which take Vecs, in place of the C library's.
_VECTORISED: dict[Any, Any] = {
    **{getattr(math, name): getattr(elementary, name) for name in _ELEMENTARY.split()},
    math.erfc: error.erfc,
    math.lgamma: gamma.lgamma,
    math.pow: arithmetic.pow.function,
}
_NAMES: dict[str, Any] = {"__name__": __name__, "cast": cast, "dtype_of": dtype_of}
# Rough nanoseconds for an element.
_STEP_COST, _FUNCTION_COST, _LOOP_COST = 0.02, 0.4, 50.0


class ScalarFunction:
    """A snapshot of a pointwise operator: its function, and those of the derivatives that the user gave."""

    def __init__(self, function: FunctionType, options: dict[str, type]) -> None:
        self.function, self.signature, self.options = function, inspect.signature(function), options
        self.operands = [name for name in self.signature.parameters if name not in options]
        self.slopes: dict[str, FunctionType] = {}
        self._formulas: dict[tuple[Any, ...], Formula] = {}

    def bind(self, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> tuple[Formula, tuple[Any, ...]]:
        """The formula for the options of a call, and its operands."""
        try:
            bound = self.signature.bind(*arguments, **keywords)
        except TypeError as problem:
            raise TypeError(f"{self.function.__name__}: {problem}") from None
        bound.apply_defaults()
        values = bound.arguments
        for name, kind in self.options.items():
            if type(values[name]) is not kind:
                given = type(values[name]).__name__
                raise TypeError(f"{self.function.__name__}: {name} must be of type {kind.__name__}, not {given}")
        options = tuple([values[name] for name in self.options])
        return self.formula(options), tuple([values[name] for name in self.operands])

    def formula(self, options: tuple[Any, ...]) -> Formula:
        if options not in self._formulas:
            self._formulas[options] = _Written(self, options)
        return self._formulas[options]

    def on_symbols(self, /, *arguments: Any, **keywords: Any) -> Any:
        """One operator that another calls stays whole, so that it keeps the derivatives that it was given."""
        graph = graph_of((*arguments, *keywords.values()))
        if graph is None:
            return Snapshot(_symbolic).function(self.function)(*arguments, **keywords)
        formula, operands = self.bind(arguments, keywords)
        return graph.apply(formula, *operands)


def _symbolic(value: Any) -> Any:
    if isinstance(value, FunctionType) and "scalar_function" in value.__dict__:
        return value.__dict__["scalar_function"].on_symbols
    return SYMBOLIC.get(value) if callable(value) and not isinstance(value, tuple) else None


def _by_position(function: FunctionType) -> FunctionType:
    code = function.__code__
    code = code.replace(co_argcount=code.co_argcount + code.co_kwonlyargcount, co_kwonlyargcount=0)
    return FunctionType(code, function.__globals__, function.__name__, None, function.__closure__)


class Formula(Differentiable):
    """A function of some floats."""

    def __init__(self, name: str, operands: list[str], expression: Symbol | None = None) -> None:
        self.name, self.operands, self._expression = name, operands, expression
        self._partials: dict[int, Formula] = {}

    @property
    def expression(self) -> Symbol | None:
        """None if it must be compiled as it is written, and run on one element at a time."""
        return self._expression

    def _steps(self) -> list[Symbol]:
        assert self.expression is not None
        return steps_of(self.expression)

    @cached_property
    def takes_vectors(self) -> bool:
        if self.expression is None:
            return False
        return all(step.function.takes_vectors for step in self._steps() if isinstance(step.function, Formula))

    @cached_property
    def cost(self) -> float:
        if not self.takes_vectors:
            return _LOOP_COST
        functions = [step.function for step in self._steps() if step.operands]
        costs = [
            each.cost if isinstance(each, Formula) else _FUNCTION_COST if each in _VECTORISED else _STEP_COST
            for each in functions
        ]
        return max(CHEAP, sum(costs))

    @cached_property
    def kernel(self) -> Callable[..., Any]:
        """In the kernel language. All its operands have one type, which is its result's too."""
        names = dict(_NAMES)
        lines, variables = ["of = dtype_of(a0)"], dict[int, str]()
        for number, step in enumerate(self._steps()):
            variables[step.order] = f"a{step.value}" if step.function is INPUT else f"v{number}"
            if step.function is CONSTANT:
                lines.append(f"v{number} = cast({constant(names, step.value)}, of)")
            elif step.function is not INPUT:
                called = step.function
                function = called.kernel if isinstance(called, Formula) else _VECTORISED.get(called, called)
                operands = ", ".join([variables[each.order] for each in step.operands])
                lines.append(f"v{number} = {constant(names, function)}({operands})")
        return define(self.name, self.parameters, [*lines, f"return {variables[step.order]}"], names)

    @cached_property
    def scaled_kernel(self) -> Callable[..., Any]:
        """Takes a gradient first, and multiplies by it."""
        body = [f"return grad * slope({', '.join(self.parameters)})"]
        return define(f"{self.name}_backward", ["grad", *self.parameters], body, {**_NAMES, "slope": self.kernel})

    @property
    def parameters(self) -> list[str]:
        return [f"a{position}" for position in range(len(self.operands))]

    def partial(self, position: int) -> Formula:
        if position not in self._partials:
            self._partials[position] = self._differentiate(position)
        return self._partials[position]

    def _differentiate(self, position: int) -> Formula:
        assert self.expression is not None
        slope = differentiate(self.expression, self.expression.graph.inputs[position])
        return Formula(self.name, self.operands, slope)


class _Written(Formula):
    """A user's function, for some values of its options."""

    def __init__(self, source: ScalarFunction, options: tuple[Any, ...]) -> None:
        super().__init__(source.function.__name__, source.operands)
        self.source, self.options = source, options
        self.obstacle = ""
        self.is_being_checked = False

    def _arguments(self, operands: Any, options: Any) -> list[Any]:
        given = dict(zip([*self.operands, *self.source.options], [*operands, *options], strict=True))
        return [given[name] for name in self.source.signature.parameters]

    @cached_property
    def expression(self) -> Symbol | None:
        function = _by_position(Snapshot(_symbolic).function(self.source.function))
        graph = Graph(len(self.operands))
        try:
            return graph.explore(lambda *inputs: function(*self._arguments(inputs, self.options)))
        except Untraceable as reason:
            self.obstacle = str(reason)
            return None
        except Exception as problem:
            # No operand may ever take this path, as when a search has run past the end of its table.
            if graph.decided and isinstance(problem, ArithmeticError | IndexError):
                self.obstacle = f"one of its paths raises {problem!r}"
                return None
            cause = str(problem) or type(problem).__name__
            raise TypeError(f"cannot compile {self.name}: {cause}\n{self._where(problem)}") from None

    def _where(self, problem: Exception) -> str:
        """The user's lines that led to an error. If the function had returned, its own first line."""
        frames = [
            (frame.f_code.co_filename, line)
            for frame, line in traceback.walk_tb(problem.__traceback__)
            if not str(frame.f_globals.get("__name__")).startswith("jittensor.")
        ]
        code = self.source.function.__code__
        return "\n".join([location(*each) for each in frames[::-1][:8] or [(code.co_filename, code.co_firstlineno)]])

    @cached_property
    def takes_vectors(self) -> bool:
        if self.is_being_checked:
            code = self.source.function.__code__
            raise TypeError(
                f"cannot compile {self.name}: it calls itself\n{location(code.co_filename, code.co_firstlineno)}"
            )
        self.is_being_checked = True
        try:
            # Every step is asked, lest one hide a cycle.
            steps = [] if self.expression is None else self._steps()
            answers = [step.function.takes_vectors for step in steps if isinstance(step.function, Formula)]
            return bool(steps) and all(answers)
        finally:
            self.is_being_checked = False

    @cached_property
    def kernel(self) -> Callable[..., Any]:
        if self.expression is not None:
            return super().kernel
        names = {**_NAMES, "written": _by_position(self.source.function)}
        arguments = self._arguments(self.parameters, [constant(names, each) for each in self.options])
        kernel = define(
            self.name, self.parameters, [f"return cast(written({', '.join(arguments)}), dtype_of(a0))"], names
        )
        # An error in what the function returns then points at its definition.
        code = self.source.function.__code__
        kernel.__code__ = kernel.__code__.replace(co_filename=code.co_filename, co_firstlineno=code.co_firstlineno)
        return kernel

    def _differentiate(self, position: int) -> Formula:
        operand = self.operands[position]
        if operand in self.source.slopes:
            return self.source.slopes[operand].__dict__["scalar_function"].formula(self.options)
        if self.expression is None:
            raise NotImplementedError(
                f"{self.name}: its derivative cannot be worked out, since {self.obstacle}; "
                f"give it with @{self.name}.derivative({operand!r})"
            )
        return super()._differentiate(position)
