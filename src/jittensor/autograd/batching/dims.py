"""Batching rules derived from schemas: for operators that take dimensions, or that work on the last few."""

from __future__ import annotations

from functools import cache
from typing import Any

from jittensor.autograd.batching.rules import Batch, Rule, derivers, rule
from jittensor.core.shapes import Shape
from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten
from jittensor.dispatch.operators import Operator

_DIM_NAMES = ("dim", "dims", "dim1", "dim2")
_FAMILIES_WITH_DIMS = ("reduce", "scan", "softmax", "sort", "fft")
# An empty list of dimensions means all of them to the other reductions.
_EMPTY_MEANS_NONE = ("any.dims", "all.dims")


@cache
def _dim_arguments(operator: Operator) -> list[tuple[str, bool]]:
    return [(each.name, each.type.is_list) for each in operator.schema.arguments if each.name in _DIM_NAMES]


def _shifted(dim: Any) -> Any:
    return tuple(map(_shifted, dim)) if isinstance(dim, tuple) else dim + (dim >= 0)


def shifted_dims(b: Batch) -> dict[str, Any]:
    return {name: _shifted(b.value(name)) for name, _ in _dim_arguments(b.operator)}


@rule("cat flip glu glu_backward linalg_cross _safe_softmax", writes=True)
@rule("unsafe_chunk unsafe_split.Tensor unsafe_split_with_sizes slice_scatter")
@rule(
    "gather scatter.src scatter.value scatter.reduce scatter.value_reduce scatter_add scatter_reduce.two", writes=True
)
def _along_dims(b: Batch, *arguments: Any) -> Any:
    """Operands of one rank. One without dimensions counts as having one, as it does for the operator."""
    if len({each.ndim or 1 for each in b.operands()}) > 1 or all(each.shape == (0,) for each in b.operands()):
        return NotImplemented
    return b.call(lambda each: b.of(each, 1), **shifted_dims(b))


@rule("stack diag_embed select_scatter diagonal_scatter")
def _adding_dims(b: Batch, *arguments: Any) -> Any:
    return b.call(b.of, **shifted_dims(b))


def _reduction(b: Batch, self: Tensor, *others: Any) -> Any:
    dim, ((_, is_list),) = b.value("dim"), _dim_arguments(b.operator)
    if dim is not None and (dim != () or b.operator.name in _EMPTY_MEANS_NONE):
        return _along_dims(b)
    if is_list:
        return b.call(lambda each: b.of(each, 1), dim=tuple(range(1, max(self.ndim, 1) + 1)))
    return b.call(lambda each: flat(b, each), dim=1)


def flat(b: Batch, tensor: Tensor) -> Tensor:
    """Each sample as a row."""
    return b.of(tensor).reshape(b.size, tensor.numel())


def _derive(operator: Operator) -> Rule | None:
    if operator.entry.family not in _FAMILIES_WITH_DIMS or not _dim_arguments(operator):
        return None
    return Rule(_reduction if operator.entry.family == "reduce" else _along_dims)


derivers.append(_derive)


@rule("sum mean", unchecked=True, per_sample=True)
def _total(b: Batch, self: Tensor, dtype: Any) -> Tensor:
    return getattr(self, b.operator.name)(None, dtype=dtype)


@rule("prod")
def _product(b: Batch, self: Tensor, dtype: Any) -> Tensor:
    return flat(b, self).prod(1, dtype=dtype)


@rule("max min any all")
def _extreme(b: Batch, self: Tensor) -> Tensor:
    name = b.operator.name
    return getattr(flat(b, self), f"a{name}" if name in ("max", "min") else name)(1)


@rule("roll")
def _roll(b: Batch, self: Tensor, shifts: Shape, dims: Shape) -> Tensor:
    return _along_dims(b) if dims else flat(b, self).roll(shifts, 1)


@rule("repeat")
def _repeat(b: Batch, self: Tensor, repeats: Shape) -> Tensor:
    return b.of(self, len(repeats)).repeat(1, *repeats)


@rule("tril triu constant_pad_nd pixel_shuffle pixel_unshuffle")
@rule("linalg_lu_factor_ex linalg_inv_ex jittensor::factored_det jittensor::factored_slogdet linalg_ldl_factor_ex")
@rule("linalg_qr geqrf linalg_svd jittensor::singular_values linalg_eigh jittensor::hermitian_eigenvalues linalg_eig")
@rule("_linalg_eigvals linalg_pinv.atol_rtol_float linalg_cholesky_ex cholesky_inverse linalg_householder_product")
def _on_last_dims(b: Batch, *arguments: Any) -> Any:
    return b.call(b.of)


@rule("jittensor::solve_square linalg_solve_triangular cholesky_solve jittensor::swap_rows linalg_ldl_solve")
@rule("jittensor::reflect jittensor::least_squares _cdist_forward _cdist_backward")
def _on_broadcast_matrices(b: Batch, *arguments: Any) -> Any:
    """`pivots` and `tau` have a vector for each matrix."""
    named = [(each.name, x) for each, x in zip(b.operator.schema.arguments, arguments, strict=True)]
    vectors = [x for name, x in named if name in ("pivots", "tau")]
    ranks = {id(x): x.ndim + any(x is each for each in vectors) for x in b.operands()}
    if min(ranks.values()) < 2:
        return NotImplemented
    return b.call(lambda each: b.of(each, each.ndim + max(ranks.values()) - ranks[id(each)]))


@rule("searchsorted.Tensor")
def _searchsorted(b: Batch, sorted_sequence: Tensor, self: Tensor, *others: Any) -> Any:
    if sorted_sequence.ndim > 1:
        return b.call(b.of)
    return (
        b.call(lambda each: flat(b, each)) if b.has(sorted_sequence, others[-1]) else b.call(lambda x: b.aligned(x, 0))
    )


@rule("bucketize.Tensor isin.Tensor_Tensor isin.Tensor_Scalar")
def _looking_up(b: Batch, self: Tensor, table: Any, *others: Any) -> Any:
    return NotImplemented if isinstance(table, Tensor) and b.has(table) else b.call(lambda each: b.aligned(each, 0))


@rule("block_diag", per_sample=True)
def _block_diag(b: Batch, tensors: tuple[Tensor, ...]) -> Tensor:
    blocks = [aten.atleast_2d(each) for each in tensors]
    widths = [each.shape[1] for each in blocks]
    return aten.cat([aten.constant_pad_nd(x, (sum(widths[:i]), sum(widths[i + 1 :]))) for i, x in enumerate(blocks)])
