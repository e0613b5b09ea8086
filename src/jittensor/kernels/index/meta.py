from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from jittensor.core import dtypes
from jittensor.core.shapes import Shape, broadcast_shapes, broadcast_strides, wrap_dim
from jittensor.core.spec import Spec
from jittensor.dispatch import Scalar
from jittensor.dispatch.planning import keeps_dtype
from jittensor.kernels.pointwise.engine import ALL, NUMBERS, ORDERED, require

INDEX_TYPES = (dtypes.int64, dtypes.int32)
# Nonzero elements are counted in blocks of this many.
BLOCK = 4096
# The reduction for each name that PyTorch takes.
REDUCTIONS = {"max": "amax", "min": "amin"} | {name: name for name in ("sum", "prod", "mean", "amax", "amin")}


def _check_index_type(index: Spec, error: type[Exception] = RuntimeError) -> None:
    if index.dtype not in INDEX_TYPES:
        raise error(f"indices must be int64 or int32, not {index.dtype.name}")


def _check_same_type(self: Spec, source: Spec) -> None:
    if source.dtype is not self.dtype:
        raise RuntimeError(f"the source is {source.dtype.name}, but the destination is {self.dtype.name}")


def _check_reachable(size: int, index: Spec, error: type[Exception]) -> None:
    """No kernel runs, to find this, when the result is empty."""
    if index.numel and not size:
        raise error("an index is out of bounds for a dimension of size 0")


class Arrangement(NamedTuple):
    """How tensors of indices make a result: the dimensions that they leave, round the shape that they broadcast to."""

    before: Shape
    picked: Shape
    after: Shape

    def insert(self, values: Shape, middle: Shape) -> Shape:
        """The result's shape or strides, from the indexed tensor's."""
        return (*[values[dim] for dim in self.before], *middle, *[values[dim] for dim in self.after])


def arrangement(self: Spec, indices: Sequence[Spec | None]) -> Arrangement:
    given = {dim: index for dim, index in enumerate(indices) if index is not None}
    if len(indices) > self.ndim:
        raise IndexError(f"too many indices for a tensor of dimension {self.ndim}")
    if not given:
        raise IndexError("expected at least one tensor of indices")
    shapes = [index.shape for index in given.values()]
    try:
        picked = broadcast_shapes(*shapes)
    except RuntimeError:
        raise IndexError(f"indices of shapes {list(map(list, shapes))} cannot be broadcast together") from None
    for dim, index in given.items():
        _check_index_type(index, IndexError)
        if 0 not in picked:
            _check_reachable(self.shape[dim], index, IndexError)
    # Indices that are side by side keep their place; otherwise they go first.
    place = min(given) if max(given) - min(given) < len(given) else 0
    left = tuple([dim for dim in range(self.ndim) if dim not in given])
    return Arrangement(left[:place], picked, left[place:])


def take_at(self: Spec, indices: Sequence[Spec | None]) -> Spec:
    found = arrangement(self, indices)
    return self.new(found.insert(self.shape, found.picked))


def put_at_(self: Spec, indices: Sequence[Spec | None], values: Spec, accumulate: bool) -> None:
    broadcast_strides(values.shape, values.strides, take_at(self, indices).shape)
    _check_same_type(self, values)


@keeps_dtype
def take(self: Spec, index: Spec) -> Spec:
    if index.dtype is not dtypes.int64:
        raise RuntimeError(f"indices must be int64, not {index.dtype.name}")
    _check_reachable(self.numel, index, IndexError)
    return self.new(index.shape)


def put_(self: Spec, index: Spec, source: Spec, accumulate: bool) -> None:
    take(self, index)
    _check_same_type(self, source)
    if source.numel != index.numel:
        raise IndexError("the source must have one element for each index")


def _slices(self: Spec, dim: int, index: Spec, error: type[Exception] = IndexError) -> Shape:
    """The shape of the slices that a vector of indices picks."""
    dim = wrap_dim(dim, self.ndim)
    if index.ndim > 1:
        raise error("the index must be a vector or a scalar")
    _check_index_type(index)
    if not self.ndim:
        return ()
    _check_reachable(self.shape[dim], index, error)
    return (*self.shape[:dim], index.numel, *self.shape[dim + 1 :])


@keeps_dtype
def index_select(self: Spec, dim: int, index: Spec) -> Spec:
    if index.ndim <= 1 and self.shape[wrap_dim(dim, self.ndim) :][:1] == (0,):
        _check_reachable(0, index, RuntimeError)
    shape = _slices(self, dim, index)
    if not self.ndim and index.numel != 1:
        raise RuntimeError("a 0-d tensor takes only one index")
    return self.new(shape)


@keeps_dtype
def index_add_(self: Spec, dim: int, index: Spec, source: Spec, alpha: Scalar | None) -> None:
    shape = _slices(self, dim, index)
    _check_same_type(self, source)
    if source.shape != shape or not (shape or index.numel == 1):
        raise RuntimeError(f"the source must have one slice for each index, and so the shape {list(shape)}")


@keeps_dtype
def index_copy_(self: Spec, dim: int, index: Spec, source: Spec) -> None:
    shape, given = _slices(self, dim, index) or (index.numel,), source.shape or (1,)
    if index.dtype is not dtypes.int64:
        raise RuntimeError(f"indices must be int64, not {index.dtype.name}")
    _check_same_type(self, source)
    if given != shape:
        error = IndexError if len(given) != len(shape) or given[dim] != index.numel else RuntimeError
        raise error(f"the source must have one slice for each index, and so the shape {list(shape)}")


def index_fill_(self: Spec, dim: int, index: Spec, value: Spec | Scalar) -> None:
    if index.dtype is not dtypes.int64:
        raise IndexError(f"indices must be int64, not {index.dtype.name}")
    if value.ndim > 0:
        raise RuntimeError("the value must be a number or a 0-d tensor")
    if value.dtype.is_complex and not self.dtype.is_complex:
        raise RuntimeError(f"a complex value cannot be written to {self.dtype.name}")
    _slices(self, dim, index, RuntimeError if index.ndim > 1 else IndexError)


def _check_elementwise(self: Spec, dim: int, index: Spec) -> None:
    dim = wrap_dim(dim, self.ndim)
    if not index.numel:
        return
    _check_index_type(index)
    shape, wanted = self.shape or (1,), index.shape or (1,)
    if len(shape) != len(wanted):
        raise RuntimeError("the index must have as many dimensions as the input")
    if any(wanted[other] > shape[other] for other in range(len(shape)) if other != dim):
        raise RuntimeError(f"the index must be no larger than the input, apart from dimension {dim}")
    _check_reachable(shape[dim], index, RuntimeError)


@keeps_dtype
def gather(self: Spec, dim: int, index: Spec, sparse_grad: bool) -> Spec:
    _check_elementwise(self, dim, index)
    return self.new(index.shape)


@keeps_dtype
def scatter_(self: Spec, dim: int, index: Spec, src: Spec | Scalar, reduce: str | None = None) -> None:
    _check_elementwise(self, dim, index)
    if reduce not in (None, "add", "multiply"):
        raise RuntimeError(f"reduce must be 'add' or 'multiply', not {reduce!r}")
    if isinstance(src, Spec):
        _check_same_type(self, src)
        shape, wanted = src.shape or (1,), index.shape or (1,)
        if index.numel and (len(shape) != len(wanted) or any(map(int.__gt__, wanted, shape))):
            raise RuntimeError("the index must have as many dimensions as the source, and be no larger")


def _check_reduction(self: Spec, reduce: str, known: tuple[str, ...]) -> None:
    if REDUCTIONS.get(reduce) not in known:
        raise RuntimeError(f"reduce must be one of {', '.join(known)}, not {reduce!r}")
    require(self.dtype, {"amax": ORDERED, "amin": ORDERED, "mean": NUMBERS}.get(REDUCTIONS[reduce], ALL))


@keeps_dtype
def scatter_reduce_(self: Spec, dim: int, index: Spec, src: Spec, reduce: str, include_self: bool) -> None:
    scatter_(self, dim, index, src)
    _check_reduction(self, reduce, ("sum", "prod", "mean", "amax", "amin"))


@keeps_dtype
def index_reduce_(self: Spec, dim: int, index: Spec, source: Spec, reduce: str, include_self: bool) -> None:
    index_add_(self, dim, index, source, None)
    _check_reduction(self, reduce, ("prod", "mean", "amax", "amin"))


def embedding(weight: Spec, indices: Spec, padding_idx: int, scale_grad_by_freq: bool, sparse: bool) -> Spec:
    if weight.ndim != 2:
        raise RuntimeError("the weight must have 2 dimensions")
    _check_index_type(indices)
    _check_reachable(weight.shape[0], indices, RuntimeError)
    return weight.new((*indices.shape, weight.shape[1]))


def embedding_dense_backward(
    grad_output: Spec, indices: Spec, num_weights: int, padding_idx: int, scale_grad_by_freq: bool
) -> Spec:
    _check_index_type(indices)
    if not grad_output.ndim or grad_output.shape[:-1] != indices.shape:
        raise RuntimeError("the gradient must have a row for each index")
    _check_reachable(num_weights, indices, IndexError)
    return grad_output.new((num_weights, grad_output.shape[-1]))


def count_blocks(mask: Spec) -> Spec:
    return mask.new((-(-mask.numel // BLOCK) + 1,), dtypes.int64)


def fill_from_mask_(first: Spec, mask: Spec, starts: Spec, count: Scalar, source: Spec | None = None) -> None:
    """The composite has counted the mask, and allocated the result that starts at `first`."""
    if (starts.shape, starts.dtype) != (count_blocks(mask).shape, dtypes.int64) or not mask.is_contiguous:
        raise RuntimeError("the starts must come from count_blocks, for a contiguous mask")
