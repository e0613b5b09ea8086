"""Products of scaled float8 matrices, and of groups of matrices."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from jittensor.core import dtypes
from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten
from jittensor.kernels.scaled.recipes import ScalingType, SwizzleType

__all__ = ["ScalingType", "SwizzleType", "grouped_mm", "scaled_grouped_mm", "scaled_mm"]


def _listed(value: Any) -> list[Any]:
    return [] if value is None else list(value) if isinstance(value, list | tuple) else [value]


def _scaling(scale: Any, recipe: Any, swizzle: Any) -> tuple[list[Any], ...]:
    recipes = [ScalingType(each).value for each in _listed(recipe)]
    return _listed(scale), recipes, [SwizzleType(each).value for each in _listed(swizzle)]


def grouped_mm(
    mat_a: Tensor,
    mat_b: Tensor,
    *,
    offs: Tensor | None = None,
    bias: Tensor | None = None,
    out_dtype: dtypes.dtype | None = None,
) -> Tensor:
    """A product for each group. A 3-D operand has a matrix for each; in a 2-D one, group i ends at `offs[i]`."""
    return aten._grouped_mm(mat_a, mat_b, offs, bias, out_dtype)


def scaled_mm(
    mat_a: Tensor,
    mat_b: Tensor,
    scale_a: Tensor | list[Tensor],
    scale_recipe_a: ScalingType | list[ScalingType],
    scale_b: Tensor | list[Tensor],
    scale_recipe_b: ScalingType | list[ScalingType],
    swizzle_a: SwizzleType | list[SwizzleType] | None = None,
    swizzle_b: SwizzleType | list[SwizzleType] | None = None,
    bias: Tensor | None = None,
    output_dtype: dtypes.dtype | None = dtypes.bfloat16,
    contraction_dim: Sequence[int] = (),
    use_fast_accum: bool = False,
) -> Tensor:
    """`(mat_a * scale_a) @ (mat_b * scale_b) + bias` for float8 matrices. The recipes say what shares a scale."""
    scaling = (*_scaling(scale_a, scale_recipe_a, swizzle_a), *_scaling(scale_b, scale_recipe_b, swizzle_b))
    return aten._scaled_mm_v2(mat_a, mat_b, *scaling, bias, output_dtype, contraction_dim, use_fast_accum)


def scaled_grouped_mm(
    mat_a: Tensor,
    mat_b: Tensor,
    scale_a: Tensor | list[Tensor],
    scale_recipe_a: ScalingType | list[ScalingType],
    scale_b: Tensor | list[Tensor],
    scale_recipe_b: ScalingType | list[ScalingType],
    swizzle_a: SwizzleType | list[SwizzleType] | None = None,
    swizzle_b: SwizzleType | list[SwizzleType] | None = None,
    bias: Tensor | None = None,
    offs: Tensor | None = None,
    output_dtype: dtypes.dtype | None = dtypes.bfloat16,
    contraction_dim: Sequence[int] = (),
    use_fast_accum: bool = False,
) -> Tensor:
    """`grouped_mm` of float8 operands, with `RowWise` scales."""
    scaling = (*_scaling(scale_a, scale_recipe_a, swizzle_a), *_scaling(scale_b, scale_recipe_b, swizzle_b))
    options = (offs, bias, output_dtype, contraction_dim, use_fast_accum)
    return aten._scaled_grouped_mm_v2(mat_a, mat_b, *scaling, *options)
