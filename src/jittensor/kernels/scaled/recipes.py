"""Which elements of an operand share a scale. A *line* is a row of the left operand, or a column of the right."""

from __future__ import annotations

import enum
from collections.abc import Sequence
from typing import Any, NamedTuple

from jittensor.core import dtypes


class ScalingType(enum.Enum):
    """The elements that share a scale: all, a line, or a block of so many lines by so many terms of the sum."""

    TensorWise = 0
    RowWise = 1
    BlockWise1x16 = 2
    BlockWise1x32 = 3
    BlockWise1x128 = 4
    BlockWise128x128 = 5


class SwizzleType(enum.Enum):
    """How block scales lie in memory. Only `NO_SWIZZLE` is supported."""

    NO_SWIZZLE = 0
    SWIZZLE_32_4_4 = 1


class Blocks(NamedTuple):
    """So many lines, and so many terms of the sum, share a scale; 0 stands for all."""

    lines: int
    depth: int
    # Whether the scales' first dimension runs along the sum.
    is_transposed: bool = False


WHOLE, LINES = Blocks(0, 0), Blocks(1, 0)
_SIDE, _MICRO = 128, 32
_SWIZZLED = "swizzled scales are a vendor's memory format, and are not supported"


def _count(size: int, block: int) -> int:
    return -(-size // block)


def _check_dtype(scale: Any, dtype: dtypes.dtype) -> None:
    if scale.dtype is not dtype:
        raise ValueError(f"these scales must be {dtype.name}, got {scale.dtype.name}")


def inferred(a: Any, b: Any, scale_a: Any, scale_b: Any) -> tuple[Blocks, Blocks]:
    """From the shapes of specs or buffers."""
    for scale in (scale_a, scale_b):
        if scale.dtype in dtypes.FLOAT8:
            raise NotImplementedError(f"{_SWIZZLED}; nn.functional.scaled_mm takes plain {dtypes.float8_e8m0fnu.name}")
        _check_dtype(scale, dtypes.float32)
    (rows, depth), columns = a.shape, b.shape[1]
    if scale_a.numel == scale_b.numel == 1:
        return WHOLE, WHOLE
    if (scale_a.shape, scale_b.shape) == ((rows, 1), (1, columns)):
        return LINES, LINES
    terms = _count(depth, _SIDE)
    left = {(_count(rows, side), terms): Blocks(side, _SIDE) for side in (_SIDE, 1)}
    right = {(terms, _count(columns, side)): Blocks(side, _SIDE, True) for side in (_SIDE, 1)}
    if scale_a.shape not in left or scale_b.shape not in right:
        raise ValueError(
            f"the scales must be single numbers, or of shapes {(rows, 1)} and {(1, columns)}, or, for blocks of 128, "
            f"of shapes {' or '.join(map(str, left))} and {' or '.join(map(str, right))}"
        )
    return left[scale_a.shape], right[scale_b.shape]


def only_recipe(scales: Sequence[Any], recipes: Sequence[int], swizzles: Sequence[int]) -> ScalingType:
    if any(SwizzleType(each) is not SwizzleType.NO_SWIZZLE for each in swizzles):
        raise NotImplementedError(_SWIZZLED)
    if ScalingType.BlockWise1x16.value in recipes:
        raise NotImplementedError("BlockWise1x16 is for float4 operands, which are not supported")
    if len(scales) != 1 or len(recipes) != 1:
        raise ValueError("each operand needs one tensor of scales and one recipe")
    return ScalingType(recipes[0])


def _named(recipe: ScalingType, scale: Any, lines: int, depth: int) -> Blocks:
    _check_dtype(scale, dtypes.float8_e8m0fnu if recipe is ScalingType.BlockWise1x32 else dtypes.float32)
    shapes: list[tuple[int, ...]]
    if recipe is ScalingType.TensorWise:
        blocks, shapes = WHOLE, [(1,) * scale.ndim]
    elif recipe is ScalingType.RowWise:
        blocks, shapes = LINES, [(lines, 1), (1, lines)]
    elif recipe is ScalingType.BlockWise128x128:
        # The scales along the sum may be padded to a multiple of 4.
        terms = _count(depth, _SIDE)
        blocks, shapes = Blocks(_SIDE, _SIDE, True), [(n, _count(lines, _SIDE)) for n in (_count(terms, 4) * 4, terms)]
    else:
        blocks = Blocks(1, _MICRO if recipe is ScalingType.BlockWise1x32 else _SIDE)
        shapes = [(lines, _count(depth, blocks.depth))]
    if scale.shape not in shapes:
        raise ValueError(f"{recipe.name} scales must have shape {' or '.join(map(str, shapes))}, got {scale.shape}")
    return blocks


def named(a: Any, b: Any, of_a: Sequence[Any], of_b: Sequence[Any]) -> tuple[Blocks, Blocks]:
    """From each operand's scales, recipes and swizzles."""
    left = _named(only_recipe(*of_a), of_a[0][0], *a.shape)
    right = _named(only_recipe(*of_b), of_b[0][0], *b.shape[::-1])
    if left.depth != right.depth or bool(left.lines) != bool(right.lines):
        raise ValueError(f"the recipes {only_recipe(*of_a).name} and {only_recipe(*of_b).name} do not go together")
    return left, right
