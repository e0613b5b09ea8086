"""Makes an operator of a scalar function: broadcasting, promotion and the result's strides are done here, once.

A scalar function takes one value for each argument of the operator, in its compute type. Any of them may be a Vec,
unless it is complex, so the function chooses with `where` and branches only on constants and types.
"""

from __future__ import annotations

import struct
from collections.abc import Callable, Sequence
from functools import partial
from math import copysign, inf
from typing import Any, NamedTuple

from jittensor.core import dtypes
from jittensor.core.dtypes import BOOLEAN, COMPLEX, FLOATING, INTEGER, dtype
from jittensor.core.promotion import floating_type, result_type
from jittensor.core.scalars import fit_number
from jittensor.core.shapes import broadcast_shapes, broadcast_strides, dense_strides, memory_order
from jittensor.core.spec import Spec
from jittensor.dispatch.plan import Buffer, Plan, Scalar
from jittensor.dispatch.planning import keeps_dtype
from jittensor.kernels.pointwise.cpu import launch_map
from jittensor.kernels.pointwise.layout import distinct

Function = Callable[..., Any]
# From an operator's arguments (specs or buffers, scalars and options), the dtype that it computes in.
Rule = Callable[..., dtype]

# The nanoseconds that an element takes in a function as simple as a sum.
CHEAP = 0.1
ALL = (BOOLEAN, INTEGER, FLOATING, COMPLEX)
ORDERED = (BOOLEAN, INTEGER, FLOATING)
NUMBERS = (INTEGER, FLOATING, COMPLEX)
REALS = (INTEGER, FLOATING)
INTEGRAL = (BOOLEAN, INTEGER)
INEXACT = (FLOATING, COMPLEX)
FLOATS = (FLOATING,)


class Map(NamedTuple):
    function: Function
    out: Buffer
    operands: tuple[Any, ...]
    cost: float
    vectorised: bool

    def reads(self) -> list[Buffer]:
        return [each for each in self.operands if isinstance(each, Buffer)]

    def writes(self) -> list[Buffer]:
        return [self.out]

    def lower(self, plan: Plan) -> None:
        if plan.device.type == "cuda":
            from jittensor.kernels.pointwise import cuda

            cuda.launch_map(plan, *self)
        else:
            launch_map(plan, *self)


def map_elements(
    plan: Plan, function: Function, out: Buffer, *operands: Any, cost: float = CHEAP, vectorised: bool = True
) -> None:
    """Plan `out[i] = function(*operands[i])`.

    Buffers are broadcast to `out` and read in their own dtypes; `out` may be one of them. Other operands, such as
    scalars and constants, are passed as to any launch. A function that cannot take Vecs needs `vectorised=False`.
    """
    if out.numel:
        plan.add(Map(function, out, operands, cost, vectorised))


def result_spec(of: dtype, *arguments: Any) -> Spec:
    """The specs among `arguments`, broadcast, with the dimensions in the order in which they lie in memory."""
    specs = [each for each in arguments if isinstance(each, Spec)]
    first = specs[0]
    same_shape = all(each.shape == first.shape for each in specs)
    shape = first.shape if same_shape else broadcast_shapes(*[each.shape for each in specs])
    if all(each.is_contiguous for each in specs):
        return first.new(shape, of)
    if same_shape and first.is_dense and all(each.strides == first.strides for each in specs):
        return first.like(of)
    order = memory_order(shape, *[broadcast_strides(each.shape, each.strides, shape) for each in specs])
    return Spec.of(shape, of, first.device, dense_strides(shape, order))


def require(of: dtype, categories: Sequence[int]) -> dtype:
    # Kernels hold uint64 as int64, which suits only the operators that take every kind of number or none but integers.
    if of.category not in categories or (of is dtypes.uint64 and categories not in (ALL, INTEGRAL)):
        raise NotImplementedError(f"not implemented for {of.name}")
    return of


def promoting(categories: Sequence[int] = ALL, count: int | None = None) -> Rule:
    """The common type of the first `count` arguments (by default, of all), which must be in one of `categories`."""
    return lambda *arguments: require(result_type(*arguments[:count]), categories)


def floating(categories: Sequence[int] = ALL) -> Rule:
    """Like `promoting`, but integers become the default floating type."""
    return lambda *arguments: require(floating_type(result_type(*arguments)), categories)


def ordered(*arguments: Any) -> dtype:
    """The common type, for an operator that has no meaning for complex numbers."""
    of = result_type(*arguments)
    if of.is_complex:
        raise RuntimeError("complex numbers are not supported")
    return require(of, ORDERED)


def boolean(of: dtype) -> dtype:
    return dtypes.bool


def fitted(operand: Any, of: dtype) -> Any:
    """A number that raises at each call if it is out of the range of `of`; any other operand itself."""
    if not isinstance(operand, Scalar) or operand.dtype is of:
        return operand
    if of in (dtypes.float32, dtypes.float64) and not operand.dtype.is_complex:
        if of is dtypes.float64 or not operand.dtype.is_floating_point:
            return operand
        return operand.map(lambda value: value if -1e38 < value < 1e38 else fit_number(value, of), dtype=of)
    return operand.fit(of)


def fitting(plan: Plan, of: dtype, *arguments: Any) -> list[Any]:
    """A `prepare` that applies `fitted` to every argument."""
    return [fitted(each, of) for each in arguments]


def _round_to(of: dtype, value: Any) -> Any:
    """What a tensor of a narrow type would hold."""
    if of.category == INTEGER:
        lowest, highest = dtypes.integer_range(of)
        return (value - lowest) % (highest - lowest + 1) + lowest
    try:
        single = struct.pack("f", value)
        if of is dtypes.float16:
            return struct.unpack("e", struct.pack("e", *struct.unpack("f", single)))[0]
    except OverflowError:
        return copysign(inf, value)
    bits = struct.unpack("I", single)[0]
    nearest = bits if value != value else bits + 0x7FFF + (bits >> 16 & 1)
    return struct.unpack("f", struct.pack("I", nearest & ~0xFFFF))[0]


class Pointwise:
    """The planner of an operator, with its meta function as `meta`.

    - `rule` gives the dtype to which the operands are converted, and checks the arguments.
    - `gives` maps that dtype to the result's.
    - `unconverted` are the positions of the operands that keep their own dtype.
    - `rounds_scalars` says whether numbers and 0-d tensors are first rounded to float16 or bfloat16, as others are.
    - `prepare(plan, dtype, *arguments)` returns other arguments for `function`.
    """

    def __init__(
        self,
        function: Function,
        rule: Rule,
        *,
        gives: Callable[[dtype], dtype] | None = None,
        unconverted: tuple[int, ...] = (),
        rounds_scalars: bool = True,
        prepare: Callable[..., Sequence[Any]] | None = None,
        cost: float = CHEAP,
    ) -> None:
        self.function, self.rule, self.gives, self.unconverted = function, rule, gives, unconverted
        self.rounds_scalars, self.prepare, self.cost = rounds_scalars, prepare, cost

    def meta(self, *arguments: Any) -> Spec:
        of = self.rule(*arguments)
        return result_spec(self.gives(of) if self.gives else of, *arguments)

    def __call__(self, plan: Plan, out: Buffer, *arguments: Any) -> None:
        of = self.rule(*arguments)
        slowdown = 20 if of.is_complex else 2 if of.itemsize == 8 else 1
        map_elements(plan, self.function, out, *self.operands(plan, of, *arguments), cost=self.cost * slowdown)

    def operands(self, plan: Plan, of: dtype, *arguments: Any) -> list[Any]:
        """Those of the scalar function, when it computes in `of`."""
        if self.prepare is not None:
            arguments = tuple(self.prepare(plan, of, *arguments))
        return [
            each if position in self.unconverted else self._converted(plan, each, of)
            for position, each in enumerate(arguments)
        ]

    def _converted(self, plan: Plan, operand: Any, of: dtype) -> Any:
        if isinstance(operand, Buffer):
            if operand.dtype is of:
                return operand
            stays_wide = of.is_floating_point and not (operand.ndim or self.rounds_scalars)
            return plan.converted(distinct(operand), dtypes.compute_type(of) if stays_wide else of)
        if not isinstance(operand, Scalar):
            return operand
        scalar = operand.to(of)
        rounds = scalar.dtype is not of and of not in dtypes.LIMITED and (self.rounds_scalars or of.category == INTEGER)
        return scalar.map(partial(_round_to, of)) if rounds else scalar


class Strict(Pointwise):
    """An operator whose `out` must have the very dtype of its result."""

    @keeps_dtype
    def meta(self, *arguments: Any) -> Spec:
        return super().meta(*arguments)


def pointwise(rule: Rule, **options: Any) -> Callable[[Function], Pointwise]:
    """Decorates a scalar function; see `Pointwise`."""
    return lambda function: Pointwise(function, rule, **options)
