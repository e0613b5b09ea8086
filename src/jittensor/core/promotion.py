"""Which type an operator gives for operands of mixed types."""

from __future__ import annotations

from functools import cache
from typing import Any

from jittensor.core import dtypes
from jittensor.core.dtypes import BOOLEAN, COMPLEX, FLOATING, INTEGER, dtype
from jittensor.core.state import get_default_dtype

# The widest type of each kind of Python number.
NUMBER_TYPES = {bool: dtypes.bool, int: dtypes.int64, float: dtypes.float64, complex: dtypes.complex128}


@cache
def promote_types(type1: dtype, type2: dtype) -> dtype:
    """The narrowest type of the higher category that holds both."""
    low, high = sorted((type1, type2), key=lambda each: (each.category, each.itemsize, each.is_signed))
    if low is high or low.category == BOOLEAN:
        return high
    if low in dtypes.FLOAT8 or high in dtypes.FLOAT8 or low in dtypes.QUANTIZED or high in dtypes.QUANTIZED:
        raise RuntimeError(f"promotion is not supported between {type1.name} and {type2.name}")
    if high.category == INTEGER:
        if any(not each.is_signed and each is not dtypes.uint8 for each in (low, high)):
            raise RuntimeError(f"promotion is not supported between {type1.name} and {type2.name}")
        return dtypes.int16 if high is dtypes.int8 else high
    if low.category == INTEGER:
        return high
    if high.category == COMPLEX:
        return promote_types(low.to_real(), high.to_real()).to_complex()
    return dtypes.float32 if low.itemsize == high.itemsize else high


def can_cast(from_: dtype, to: dtype) -> bool:
    """Whether a result of one type may be written to a tensor of another."""
    return from_.category <= to.category


def default_type(category: int) -> dtype:
    """The type of a tensor made from Python numbers of a category."""
    if category >= FLOATING:
        return get_default_dtype() if category == FLOATING else get_default_dtype().to_complex()
    return dtypes.int64 if category == INTEGER else dtypes.bool


def result_type(*operands: Any) -> dtype:
    """The common type of tensors, specs and numbers; None is skipped.

    Tensors with dimensions outrank 0-d ones, which outrank numbers: a lower rank counts only if its category is higher.
    A plan's placeholder for a number has `ndim` -1.
    """
    by_rank: dict[int, dtype] = {}
    for operand in operands:
        if operand is None:
            continue
        kind = NUMBER_TYPES.get(operand.__class__)
        rank, kind = (-1, kind) if kind else (min(operand.ndim, 1), operand.dtype)
        kind = default_type(kind.category) if rank < 0 else kind
        by_rank[rank] = promote_types(by_rank.get(rank, kind), kind)
    result, *higher_ranks = (by_rank[rank] for rank in sorted(by_rank))
    for higher in higher_ranks:
        if result.category <= higher.category:
            result = higher
        elif higher.category == FLOATING:
            result = higher.to_complex()
    return result


def floating_type(of: dtype) -> dtype:
    """The type that functions such as `exp` give: integers become the default floating type."""
    return of if of.category >= FLOATING else get_default_dtype()
