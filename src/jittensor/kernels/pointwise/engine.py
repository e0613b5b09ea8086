"""Makes an operator of a scalar function: broadcasting, promotion and the result's strides are done here, once.

A scalar function takes one value for each argument of the operator, in its compute type. Any of them may be a Vec,
unless it is complex, so the function chooses with `where` and branches only on constants and types.
"""

from __future__ import annotations

import struct
from collections.abc import Callable, Sequence
from functools import partial
from math import copysign, inf
from typing import Any

from jittensor.core import dtypes
from jittensor.core.dtypes import BOOLEAN, COMPLEX, FLOATING, INTEGER, dtype
from jittensor.core.promotion import floating_type, result_type
from jittensor.core.shapes import broadcast_shapes, broadcast_strides, dense_strides, memory_order
from jittensor.core.spec import Spec
from jittensor.dispatch.plan import Buffer, Plan, Scalar
from jittensor.kernels.pointwise.cpu import distinct, launch_map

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


def map_elements(
    plan: Plan, function: Function, out: Buffer, *operands: Any, cost: float = CHEAP, vectorised: bool = True
) -> None:
    """Plan `out[i] = function(*operands[i])`.

    Buffers are broadcast to `out` and read in their own dtypes; `out` may be one of them. Other operands, such as
    scalars and constants, are passed as to any launch. A function that cannot take Vecs needs `vectorised=False`.
    """
    if out.numel:
        launch_map(plan, function, out, operands, cost, vectorised)


def result_spec(of: dtype, *arguments: Any) -> Spec:
    """The specs among `arguments`, broadcast, with the dimensions in the order in which they lie in memory."""
    specs = [each for each in arguments if isinstance(each, Spec)]
    first = specs[0]
    same_shape = all([each.shape == first.shape for each in specs])
    shape = first.shape if same_shape else broadcast_shapes(*[each.shape for each in specs])
    if all([each.is_contiguous for each in specs]):
        return first.new(shape, of)
    if same_shape and first.is_dense and all([each.strides == first.strides for each in specs]):
        return first.like(of)
    order = memory_order(shape, *[broadcast_strides(each.shape, each.strides, shape) for each in specs])
    return Spec.of(shape, of, first.device, dense_strides(shape, order))


def require(of: dtype, categories: Sequence[int]) -> dtype:
    if of.category not in categories:
        raise NotImplementedError(f"not implemented for {of.name}")
    return of


def promoting(categories: Sequence[int] = ALL, count: int | None = None) -> Rule:
    """The common type of the first `count` arguments (by default, of all), which must be in one of `categories`."""
    return lambda *arguments: require(result_type(*arguments[:count]), categories)


def floating(categories: Sequence[int] = ALL) -> Rule:
    """Like `promoting`, but integers become the default floating type."""
    return lambda *arguments: floating_type(require(result_type(*arguments), categories))


def boolean(of: dtype) -> dtype:
    return dtypes.bool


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
    return value if value != value else struct.unpack("f", struct.pack("I", (bits + 0x7FFF + (bits >> 16 & 1)) & ~0xFFFF))[0]


class Pointwise:
    """The planner of an operator, with its meta function as `meta`.

    - `rule` gives the dtype to which the operands are converted, and checks the arguments.
    - `gives` maps that dtype to the result's.
    - `masks` are the positions of the operands that stay bool.
    - `rounds_scalars` says whether numbers are first rounded to a dtype narrower than its compute type.
    - `prepare(plan, dtype, *arguments)` returns other arguments for `function`.
    """

    def __init__(
        self,
        function: Function,
        rule: Rule,
        *,
        gives: Callable[[dtype], dtype] | None = None,
        masks: tuple[int, ...] = (),
        rounds_scalars: bool = True,
        prepare: Callable[..., Sequence[Any]] | None = None,
        cost: float = CHEAP,
    ) -> None:
        self.function, self.rule, self.gives, self.masks = function, rule, gives, masks
        self.rounds_scalars, self.prepare, self.cost = rounds_scalars, prepare, cost

    def meta(self, *arguments: Any) -> Spec:
        of = self.rule(*arguments)
        return result_spec(self.gives(of) if self.gives else of, *arguments)

    def __call__(self, plan: Plan, out: Buffer, *arguments: Any) -> None:
        of = self.rule(*arguments)
        if self.prepare is not None:
            arguments = tuple(self.prepare(plan, of, *arguments))
        operands = [each if i in self.masks else self._converted(plan, each, of) for i, each in enumerate(arguments)]
        slowdown = 20 if of.is_complex else 2 if of.itemsize == 8 else 1
        map_elements(plan, self.function, out, *operands, cost=self.cost * slowdown)

    def _converted(self, plan: Plan, operand: Any, of: dtype) -> Any:
        if isinstance(operand, Buffer):
            if operand.dtype is of:
                return operand
            stays_wide = of.is_floating_point and not (operand.ndim or self.rounds_scalars)
            return plan.converted(distinct(operand), dtypes.compute_type(of) if stays_wide else of)
        if not isinstance(operand, Scalar):
            return operand
        scalar = operand.to(of)
        return scalar.map(partial(_round_to, of)) if self.rounds_scalars and scalar.dtype is not of else scalar


def pointwise(rule: Rule, **options: Any) -> Callable[[Function], Pointwise]:
    """Decorates a scalar function; see `Pointwise`."""
    return lambda function: Pointwise(function, rule, **options)
