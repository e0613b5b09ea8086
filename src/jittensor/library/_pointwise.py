"""`library.pointwise`: a scalar function as an operator, on the engine of the built-in pointwise operators."""

from __future__ import annotations

import functools
import inspect
import re
import warnings
from collections.abc import Callable
from types import FunctionType
from typing import Any, overload

from jittensor.autograd import rules
from jittensor.core import dtypes
from jittensor.core.tensor import Tensor
from jittensor.dispatch import Buffer, Plan, keys
from jittensor.dispatch.conversions import number_class
from jittensor.dispatch.generated import define
from jittensor.dispatch.tracing import TRACERS
from jittensor.kernels.pointwise.engine import FLOATS, Pointwise, floating, map_elements
from jittensor.library._formulas import Formula, ScalarFunction
from jittensor.library._registry import Binder, UserOperator, publish, replays_depend_on, split_name
from jittensor.library._snapshot import Copyable, Snapshot
from jittensor.schema.signature import FunctionSchema

MAX_OPERANDS = 32
# After this many changes to what a kernel reads, the user hears why the program is slow.
_MANY_CHANGES = 10
_OPTION_TYPES = {"int": int, "bool": bool, "str": str}
# Names that a schema cannot hold, or that mean something else to a derivative's rule.
_UNFIT_NAME = re.compile(r"needs|grads?|grad_output|result\d*|operand\d+|.*_spec|.*_tangent|.*[^\w].*", re.ASCII)
_floating = floating(FLOATS)


def note_change(name: str, changes: int) -> None:
    if changes == _MANY_CHANGES:
        message = (
            f"{name}: a global or helper that it reads has changed {changes} times, and each time it is built anew"
        )
        warnings.warn(f"{message}; pass what varies as an argument", stacklevel=4)


def _computed_type(*operands: Any) -> dtypes.dtype:
    of = _floating(*operands)
    if of in dtypes.LIMITED:
        raise NotImplementedError(f"not implemented for {of.name}")
    return of


class _OneByOne:
    """The planner for a function that cannot take Vecs. Nor may it see their unused lanes: a loop might never end."""

    def __init__(self, engine: Pointwise) -> None:
        self.engine, self.meta = engine, engine.meta

    def __call__(self, plan: Plan, out: Buffer, *arguments: Any) -> None:
        engine = self.engine
        operands = engine.operands(plan, out.dtype, *arguments)
        map_elements(plan, engine.function, out, *operands, cost=engine.cost, vectorised=False)


def _rule(names: list[str], compute: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """A derivative's rule, whose parameters tell the tape to keep the arguments with these names."""
    parameters = [f"a{position}" for position in range(len(names) + 1)]
    rule = define("rule", parameters, [f"return compute({', '.join(parameters)})"], {"compute": compute})
    rule.__code__ = rule.__code__.replace(co_varnames=("grad", *names))
    return rule


class _Edition:
    """The operators of one snapshot: one for each formula, and for each choice of the operands that are numbers."""

    def __init__(self, definition: PointwiseOp) -> None:
        self.snapshot = Snapshot()
        self.namespace, self.name, _ = split_name(definition._name)
        self.source: ScalarFunction = definition._copy(self.snapshot).__dict__["scalar_function"]
        self.names = [
            f"operand{position}" if _UNFIT_NAME.fullmatch(name) else name
            for position, name in enumerate(self.source.operands)
        ]
        self.plain = None if self.source.options else self.source.formula(())
        self.binders: dict[tuple[Any, ...], Binder] = {}
        self.operators: dict[tuple[Any, ...], UserOperator] = {}

    def call(self, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Tensor:
        formula = self.plain
        if formula is None or keywords or len(arguments) != len(self.names):
            formula, arguments = self.source.bind(arguments, keywords)
        key = (formula, *map(type, arguments))
        binder = self.binders.get(key)
        if binder is None:
            binder = self.binders[key] = Binder([self.operator(formula, self._kinds(arguments), is_scaled=False)])
        return binder.call(arguments, {})

    def _kinds(self, arguments: tuple[Any, ...]) -> tuple[str, ...]:
        for name, value in zip(self.source.operands, arguments, strict=True):
            if not isinstance(value, Tensor) and number_class(type(value)) is None:
                raise TypeError(f"{self.name}: {name} must be a Tensor or a number, not {type(value).__name__}")
        kinds = tuple(["Tensor" if isinstance(each, Tensor) else "Scalar" for each in arguments])
        if "Tensor" not in kinds:
            raise TypeError(f"{self.name}: at least one operand must be a Tensor")
        return kinds

    def operator(self, formula: Formula, kinds: tuple[str, ...], is_scaled: bool) -> UserOperator:
        """A scaled one takes a gradient first, and multiplies the formula by it."""
        key = (formula, kinds, is_scaled)
        if key not in self.operators:
            self.operators[key] = self._declare(formula, kinds, is_scaled)
        return self.operators[key]

    def _declare(self, formula: Formula, kinds: tuple[str, ...], is_scaled: bool) -> UserOperator:
        takes_vectors = formula.takes_vectors
        function = formula.scaled_kernel if is_scaled else formula.kernel
        engine = Pointwise(function, _computed_type, rounds_scalars=False, cost=formula.cost)
        planner = engine if takes_vectors else _OneByOne(engine)
        arguments = [("Tensor", "grad_output")] * is_scaled + list(zip(kinds, self.names, strict=True))
        name = self.name + "_backward" * is_scaled + ("." + "_".join(kinds)) * ("Scalar" in kinds)
        schema = FunctionSchema.parse(f"{self.namespace}::{name}({', '.join(map(' '.join, arguments))}) -> Tensor")
        kernels: dict[str, Any] = {"CPU": planner, "CUDA": planner, keys.META: engine.meta}
        operator = UserOperator(schema, kernels, ("pointwise",))
        rules.pointwise(operator.name, **self._rules(formula, kinds, is_scaled))
        return operator

    def _rules(self, formula: Formula, kinds: tuple[str, ...], is_scaled: bool) -> dict[str, Any]:
        def by_operand(position: int, grad: Tensor, *operands: Any) -> Tensor:
            if is_scaled:
                grad, operands = grad * operands[0], operands[1:]
            return self.operator(formula.partial(position), kinds, is_scaled=True).call(grad, *operands)

        found = {
            name: _rule(["grad_output"] * is_scaled + self.names, functools.partial(by_operand, position))
            for position, name in enumerate(self.names)
            if kinds[position] == "Tensor"
        }
        if is_scaled:
            found["grad_output"] = _rule(self.names, lambda *given: self.operator(formula, kinds, True).call(*given))
        return found


class PointwiseOp(Copyable):
    """An operator made by `pointwise`. Call it with tensors and numbers."""

    __name__: str
    __qualname__: str

    def __init__(self, function: FunctionType, name: str, parent: PointwiseOp | None = None) -> None:
        functools.update_wrapper(self, function, updated=())
        self._function, self._name = function, name
        self._parameters: inspect.Signature = parent._parameters if parent else _parameters_of(function)
        self._options: dict[str, type] = {
            each.name: _OPTION_TYPES[label]
            for each in self._parameters.parameters.values()
            if (label := str(getattr(each.annotation, "__name__", each.annotation))) in _OPTION_TYPES
        }
        if not 1 <= len(self._parameters.parameters) - len(self._options) <= MAX_OPERANDS:
            raise TypeError(f"pointwise: {function.__name__} must take from 1 to {MAX_OPERANDS} operands")
        self._slopes: dict[str, PointwiseOp] = {}
        self._edition: _Edition | None = None
        self._changes = 0

    def __call__(self, /, *arguments: Any, **keywords: Any) -> Tensor:
        edition = self._edition
        if edition is None or not edition.snapshot.is_current():
            self._changes += edition is not None
            note_change(self._name, self._changes)
            edition = self._edition = _Edition(self)
        if TRACERS:
            replays_depend_on(self._name, edition.snapshot.is_current)
        return edition.call(arguments, keywords)

    def derivative(self, operand: Any = None, /) -> Any:
        """Decorates the partial derivative by the operand named, or else by the first.

        It is a scalar function with the same parameters, and becomes an operator too, which may be given its own.
        """
        operands = [name for name in self._parameters.parameters if name not in self._options]
        if callable(operand):
            return self.derivative()(operand)
        chosen = operands[0] if operand is None else operand
        if chosen not in operands:
            raise ValueError(f"{self._name}: it has no operand {chosen!r}, only {', '.join(operands)}")

        def register(function: Any) -> PointwiseOp:
            if list(_parameters_of(function).parameters) != list(self._parameters.parameters):
                expected = ", ".join(self._parameters.parameters)
                raise TypeError(f"{self._name}: its derivative must take the same parameters: {expected}")
            slope = PointwiseOp(function, f"{self._name}_derivative", self)
            self._slopes = {**self._slopes, chosen: slope}
            return slope

        return register

    def _copy(self, snapshot: Snapshot) -> FunctionType:
        is_new = self not in snapshot.copies
        copy = snapshot.function(self._function, key=self)
        if is_new:
            source = copy.__dict__["scalar_function"] = ScalarFunction(copy, self._options)
            for name, slope in snapshot.watch(functools.partial(getattr, self, "_slopes")).items():
                source.slopes[name] = slope._copy(snapshot)
        return copy

    def __reduce__(self) -> str:
        """Pickled and copied by name, as a function is."""
        return self.__qualname__

    def __repr__(self) -> str:
        return f"<pointwise operator {self._name}>"


def _parameters_of(function: Any) -> inspect.Signature:
    if not isinstance(function, FunctionType):
        raise TypeError(f"pointwise: expected a Python function, but got {function!r}")
    signature = inspect.signature(function, follow_wrapped=False)
    if any(each.kind in (each.VAR_POSITIONAL, each.VAR_KEYWORD) for each in signature.parameters.values()):
        raise TypeError(f"pointwise: {function.__name__} cannot take *args or **kwargs")
    return signature


@overload
def pointwise(name: str, /) -> Callable[[Callable[..., Any]], PointwiseOp]: ...
@overload
def pointwise(function: Callable[..., Any], /) -> PointwiseOp: ...
def pointwise(target: Any, /) -> Any:
    """Decorates a function of numbers, and makes it a compiled, differentiable operator on tensors.

    It is also `ops.user.NAME`, or with `@pointwise("namespace::name")`, `ops.namespace.name`.
    """

    def declare(name: str, function: Any) -> PointwiseOp:
        definition = PointwiseOp(function, name)
        publish(name, definition)
        return definition

    if isinstance(target, str):
        if split_name(target)[2]:
            raise ValueError(f"pointwise: {target} cannot name an overload")
        return functools.partial(declare, target.partition(".")[0])
    _parameters_of(target)
    is_fit = re.fullmatch(r"(?!__)[A-Za-z_]\w{0,99}", target.__name__, re.ASCII)
    return declare(f"user::{target.__name__ if is_fit else 'anonymous'}", target)
