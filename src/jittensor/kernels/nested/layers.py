"""Embeddings, products, norms and attention. Where rows are independent, one dense call takes them all."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from jittensor.core import dtypes
from jittensor.core.shapes import Shape
from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten, operator
from jittensor.dispatch.layouts import takes_operator
from jittensor.kernels.attention.composite import draw_seed
from jittensor.kernels.attention.sequences import Limits
from jittensor.kernels.nested.parts import Ragged, jagged_from, operand, strided_from, strided_results, take
from jittensor.kernels.nested.runs import Runs
from jittensor.kernels.norm.meta import default_eps

if TYPE_CHECKING:
    from jittensor.dispatch.operators import Operator

_embedding, _linear = operator("embedding"), operator("linear")
_attention = operator("jittensor::sequence_attention")


def _check_dense(*parameters: Any) -> None:
    if any(isinstance(each, Tensor) and each.is_nested for each in parameters):
        raise RuntimeError("the weight and the bias cannot be nested")


def embedding(weight: Tensor, indices: Tensor, *options: Any) -> Tensor:
    _check_dense(weight)
    x = operand(indices)
    return x.holding(_embedding.call(weight, x.values, *options))


def linear(input: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    _check_dense(weight, bias)
    x = operand(input)
    if x.trailing:
        return x.holding(_linear.call(x.values, weight, bias))
    if x.is_jagged:
        raise RuntimeError("the last dimension must not be the ragged one")
    return strided_from([_linear.call(each, weight, bias) for each in x.components()])


def bmm(self: Tensor, mat2: Tensor) -> Tensor:
    if (self.ndim, mat2.ndim) != (3, 3) or self.size(0) != mat2.size(0):
        raise RuntimeError("expected two batches of matrices, of one batch size")
    return matmul(self, mat2)


def matmul(self: Tensor, other: Tensor) -> Tensor:
    a, b = [operand(each) if each.is_nested else None for each in (self, other)]
    if a and b:
        if (a.runs.layout, a.runs.count, a.ndim) != (b.runs.layout, b.runs.count, b.ndim):
            raise RuntimeError("nested operands must have the same layout, batch size and number of dimensions")
        if a.trailing >= 2 and a.is_laid_out(b.runs, b.axis):
            return a.holding(a.values @ b.values)
    elif a and a.trailing and (other.ndim <= max(a.trailing, 2) or _is_ragged_matrix(a, 1, other)):
        return a.holding(a.values @ other)
    elif b and self.ndim >= 2 and (self.ndim <= b.trailing or _is_ragged_matrix(b, 0, self)):
        return b.holding(self @ b.values)
    return _multiply_components(self, other, a, b)


def _is_ragged_matrix(x: Ragged, trailing: int, dense: Tensor) -> bool:
    """Whether the runs are the matrices' rows (1) or columns (0), and all components meet the same dense operand."""
    return x.trailing == trailing and x.runs.rank == 1 and dense.ndim < x.ndim


def _multiply_components(self: Tensor, other: Tensor, a: Ragged | None, b: Ragged | None) -> Tensor:
    lead = a or b
    assert lead is not None
    count, columns = lead.runs.count, []
    if lead.ndim < 2 or max(self.ndim, other.ndim) > lead.ndim or not count:
        raise RuntimeError("it needs components, which have dimensions, and no dense operand with more of them")
    for tensor, x in ((self, a), (other, b)):
        if x is not None:
            columns.append(x.packed().components())
        elif tensor.ndim == lead.ndim > 2:
            columns.append(list(tensor.expand(count, *tensor.shape[1:]).unbind(0)))
        else:
            columns.append([tensor] * count)
    if not lead.is_jagged:
        return strided_from([left @ right for left, right in zip(*columns, strict=True)])
    # Whether each operand's ragged dimension is the one that is summed over.
    are_inner = [x.trailing == inner or x.ndim == 2 for x, inner in ((a, 0), (b, 1)) if x is not None]
    if any(are_inner) and not (a and b and all(are_inner) and a.runs.matches(b.runs)):
        raise RuntimeError("a ragged dimension can be contracted only with one of the same ragged size")
    if a and b and not any(are_inner):
        raise RuntimeError("the result would have two ragged dimensions; use the strided layout")
    products = [left @ right for left, right in zip(*columns, strict=True)]
    if any(are_inner):
        return aten.stack(products)
    loses_rows = self.ndim == 1 and not lead.trailing
    return jagged_from(products, lead.axis - loses_rows, lead.runs.without_holes if lead.runs.has_holes else lead.runs)


@takes_operator
def normalised(operator: Operator, input: Tensor, shape: Shape, weight: Tensor | None, *others: Any) -> Any:
    """`layer_norm`, `native_layer_norm` and `rms_norm`."""
    _check_dense(weight, *others)
    x = operand(input)
    if len(shape) <= x.trailing:
        return x.holding(operator.call(x.values, shape, weight, *others))
    if len(shape) >= x.ndim or shape != tuple(input._spec.shape)[-len(shape) :]:
        raise RuntimeError(f"normalized_shape {list(shape)} must be the last sizes of each component")
    if not x.is_jagged:
        return strided_results([operator.call(each, shape, weight, *others) for each in x.components()])
    is_rms = operator.name == "rms_norm"
    if weight is not None or (not is_rms and others[0] is not None):
        raise RuntimeError("a norm over the ragged dimension takes no weight and no bias")
    if not input.is_floating_point():
        raise NotImplementedError(f"it is not implemented for {input.dtype.name}")
    dims, eps = tuple(range(-len(shape), 0)), others[0 if is_rms else 1]
    wide = x.packed().tensor().to(dtypes.compute_type(input.dtype))
    mean = None if is_rms else wide.mean(dims, keepdim=True)
    centred = wide if mean is None else wide - mean
    scale = (centred.square().mean(dims, keepdim=True) + (default_eps(input.dtype) if eps is None else eps)).rsqrt()
    result = (centred * scale).to(input.dtype)
    return (result, mean, scale) if operator.name == "native_layer_norm" else result


def _sequences(tensor: Tensor) -> Ragged:
    """Packed, with runs that are the dimension before the last."""
    x = take(tensor).packed()
    if x.trailing == 1 and x.runs.rank == 1:
        return x
    sizes = tuple(tensor._spec.shape)
    if not all(isinstance(size, int) for size in (*sizes[:-2], sizes[-1])):
        raise RuntimeError("of each operand, only the dimension before the last may be ragged")
    lengths = [(x.shape_with(block)[-2],) for block in x.runs.blocks or ()]
    return x.laid_out(Runs.of_blocks(lengths), x.ndim - 3)


def scaled_dot_product_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None,
    dropout_p: float,
    is_causal: bool,
    scale: float | None,
    enable_gqa: bool,
) -> Tensor:
    if not all(each.is_nested and each.layout is query.layout for each in (query, key, value)):
        raise ValueError("the query, key and value must all be nested, in one layout")
    if attn_mask is not None:
        raise RuntimeError("nested operands take no attn_mask")
    if query.ndim not in (3, 4) or not query.ndim == key.ndim == value.ndim:
        raise RuntimeError("the operands must all be [batch, heads, ragged, features], or all without the heads")
    q, k, v = map(_sequences, (query, key, value))
    if q.runs.count != k.runs.count or not (k.runs.matches(v.runs) or k.runs.lengths == v.runs.lengths):
        raise RuntimeError("the operands must have one batch size, and the keys and values the same lengths")
    rows = [x.values.transpose(0, 1) if x.axis else x.values.unsqueeze(1) for x in (q, k, v)]
    if not enable_gqa and rows[1].shape[1] not in (1, rows[0].shape[1]):
        raise RuntimeError("the query and the key must have as many heads, unless enable_gqa is set")
    limits = Limits(q.runs.longest, k.runs.longest, -1, 0 if is_causal else -1, 0, 0)
    structure = (None, None, q.on_device(), k.on_device(), None, None, tuple(limits))
    mixed = _attention.call(*rows, *structure, scale, draw_seed(rows[0], dropout_p), dropout_p or None)[0]
    return q.holding(mixed.transpose(0, 1) if q.axis else mixed.squeeze(1))
