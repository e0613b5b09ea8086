"""The spec of each kind of view. These are the views' checks too. Each is cached, so a repeated view is a look-up."""

from __future__ import annotations

from functools import lru_cache

from jittensor.core import dtypes
from jittensor.core.shapes import Shape, infer_shape, reshaped_strides, wrap_dim, wrap_dims
from jittensor.core.spec import CONJUGATE, UNRESOLVED, Spec

cached = lru_cache(maxsize=2048)
# More views than this would take over 30 GB, even of an empty tensor.
MAX_PARTS = 1 << 28


def part_count(count: int) -> int:
    if count > MAX_PARTS:
        raise RuntimeError(f"a tensor can be cut into at most {MAX_PARTS:,} parts, not {count:,}")
    return count


def _replaced(values: Shape, position: int, *replacements: int) -> Shape:
    return (*values[:position], *replacements, *values[position + 1 :])


@cached
def reshaped(spec: Spec, size: Shape) -> Spec | None:
    shape = infer_shape(size, spec.numel)
    strides = reshaped_strides(spec.shape, spec.strides, shape)
    return None if strides is None else spec.restrided(shape, strides)


@cached
def expanded(spec: Spec, size: Shape) -> Spec:
    added = len(size) - spec.ndim
    if added < 0:
        raise RuntimeError(f"the size {list(size)} has fewer dimensions than the tensor")
    if any(wanted < 0 for wanted in size[:added]):
        raise RuntimeError(f"the size of a new leading dimension cannot be negative, in {list(size)}")
    shape, strides = list(size), [0] * len(size)
    for dim in reversed(range(len(size))):
        if dim >= added:
            have, step = spec.shape[dim - added], spec.strides[dim - added]
        else:
            have, step = 1, shape[dim + 1] * strides[dim + 1] if spec.ndim else 0
        shape[dim] = have if size[dim] == -1 else size[dim]
        if have not in (1, shape[dim]):
            raise RuntimeError(f"the expanded size {size[dim]} must match size {have} at non-singleton dimension {dim}")
        strides[dim] = step if shape[dim] == have else 0
    return spec.restrided(shape, strides)


def _picked(spec: Spec, dims: Shape | list[int]) -> Spec:
    return spec.restrided([spec.shape[dim] for dim in dims], [spec.strides[dim] for dim in dims])


@cached
def permuted(spec: Spec, dims: Shape) -> Spec:
    if len(dims) != spec.ndim:
        raise RuntimeError(f"the order {list(dims)} does not have one entry for each dimension")
    return _picked(spec, wrap_dims(dims, spec.ndim))


@cached
def transposed(spec: Spec, dim0: int, dim1: int) -> Spec:
    dim0, dim1 = wrap_dim(dim0, spec.ndim), wrap_dim(dim1, spec.ndim)
    return _picked(spec, [dim1 if dim == dim0 else dim0 if dim == dim1 else dim for dim in range(spec.ndim)])


@cached
def matrix_transposed(spec: Spec) -> Spec:
    if spec.ndim > 2:
        raise RuntimeError(f"expected a tensor with at most 2 dimensions, got {spec.ndim}")
    return transposed(spec, 0, -1)


@cached
def axis(spec: Spec, dim: int) -> tuple[int, int, int]:
    """A dimension's position from the front, its size, and its stride in bytes."""
    if not spec.ndim:
        raise IndexError("it cannot be applied to a 0-dim tensor")
    dim = wrap_dim(dim, spec.ndim)
    return dim, spec.shape[dim], spec.strides[dim] * spec.dtype.itemsize


@cached
def selected(spec: Spec, dim: int) -> tuple[Spec, int, int]:
    """The spec without a dimension, and that dimension's size and stride in bytes."""
    dim, size, step = axis(spec, dim)
    return spec.restrided(_replaced(spec.shape, dim), _replaced(spec.strides, dim)), size, step


@cached
def sliced(spec: Spec, dim: int, length: int, step: int) -> Spec:
    stride = spec.strides[dim] * (step if length > 1 or step < 1 << 31 else 1)
    return spec.restrided(_replaced(spec.shape, dim, length), _replaced(spec.strides, dim, stride))


@cached
def squeezed(spec: Spec, dims: Shape | None) -> Spec:
    chosen = range(spec.ndim) if dims is None else wrap_dims(dims, spec.ndim)
    return _picked(spec, [dim for dim in range(spec.ndim) if spec.shape[dim] != 1 or dim not in chosen])


@cached
def unsqueezed(spec: Spec, dim: int) -> Spec:
    dim, shape, strides = wrap_dim(dim, spec.ndim + 1), spec.shape, spec.strides
    step = shape[dim] * strides[dim] if dim < spec.ndim else 1
    return spec.restrided((*shape[:dim], 1, *shape[dim:]), (*strides[:dim], step, *strides[dim:]))


@cached
def diagonal(spec: Spec, offset: int, dim1: int, dim2: int) -> tuple[Spec, int]:
    """The spec, and the bytes to its first element."""
    dim1, dim2 = wrap_dim(dim1, spec.ndim), wrap_dim(dim2, spec.ndim)
    if dim1 == dim2:
        raise RuntimeError(f"the diagonal's dimensions cannot be identical, got {dim1} twice")
    row, column = max(0, -offset), max(0, offset)
    length = max(0, min(spec.shape[dim1] - row, spec.shape[dim2] - column))
    others = _picked(spec, [dim for dim in range(spec.ndim) if dim not in (dim1, dim2)])
    view = spec.restrided((*others.shape, length), (*others.strides, spec.strides[dim1] + spec.strides[dim2]))
    return view, length and (row * spec.strides[dim1] + column * spec.strides[dim2]) * spec.dtype.itemsize


@cached
def unfolded(spec: Spec, dim: int, size: int, step: int) -> Spec:
    dim = wrap_dim(dim, spec.ndim)
    length = spec.shape[dim] if spec.ndim else 1
    if not 0 <= size <= length:
        raise RuntimeError(f"the window size must be from 0 to {length} at dimension {dim}, got {size}")
    if step <= 0:
        raise RuntimeError(f"the step must be positive, got {step}")
    if not spec.ndim:
        return spec.restrided((size,), (1,))
    shape = (*_replaced(spec.shape, dim, (length - size) // step + 1), size)
    return spec.restrided(shape, (*_replaced(spec.strides, dim, spec.strides[dim] * step), spec.strides[dim]))


@cached
def as_real(spec: Spec) -> Spec:
    if not spec.dtype.is_complex:
        raise RuntimeError("it is only supported for complex tensors")
    if spec.flips & CONJUGATE:
        raise RuntimeError(UNRESOLVED)
    strides = [2 * step for step in spec.strides] + [1]
    return Spec.of((*spec.shape, 2), spec.dtype.to_real(), spec.device, strides, flips=spec.flips)


@cached
def as_complex(spec: Spec) -> Spec:
    if spec.dtype not in (dtypes.float16, dtypes.float32, dtypes.float64):
        raise RuntimeError("it is only supported for float16, float32 and float64 tensors")
    if spec.shape[-1:] != (2,) or spec.strides[-1] != 1:
        raise RuntimeError("the last dimension must have size 2 and stride 1")
    if any(step % 2 and size > 1 for size, step in zip(spec.shape[:-1], spec.strides, strict=False)):
        raise RuntimeError("the strides must be even in all but the last dimension")
    strides = [step // 2 for step in spec.strides[:-1]]
    return Spec.of(spec.shape[:-1], spec.dtype.to_complex(), spec.device, strides, flips=spec.flips)


@cached
def reinterpreted(spec: Spec, dtype: dtypes.dtype) -> Spec:
    if spec.flips:
        raise RuntimeError(UNRESOLVED)
    old, new = spec.dtype.itemsize, dtype.itemsize
    if old == new:
        return Spec.of(spec.shape, dtype, spec.device, spec.strides)
    if spec.strides[-1:] != (1,):
        raise RuntimeError(f"the last dimension must have stride 1 to be viewed as {dtype.name}")
    if any(count * old % new for count in (spec.shape[-1], *spec.strides[:-1])):
        raise RuntimeError(f"the last size and the other strides must be multiples of {new // old} for {dtype.name}")
    strides = [step * old // new for step in spec.strides[:-1]] + [1]
    return Spec.of((*spec.shape[:-1], spec.shape[-1] * old // new), dtype, spec.device, strides)
