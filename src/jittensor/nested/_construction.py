from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from jittensor.api.construction import DeviceLike, as_tensor
from jittensor.autograd.grad_mode import no_grad
from jittensor.core import devices, dtypes
from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten
from jittensor.dispatch.binding import bind_function
from jittensor.kernels.index.meta import INDEX_TYPES
from jittensor.kernels.nested.access import from_jagged
from jittensor.kernels.nested.parts import irregular_axes, jagged_from, nest
from jittensor.kernels.nested.reductions import as_strided_nested
from jittensor.kernels.nested.runs import Runs

_Function = TypeVar("_Function", bound=Callable[..., Tensor])

to_padded_tensor = bind_function("nested_to_padded_tensor", "function")


def _named(function: _Function) -> _Function:
    """Errors name the function, as the dispatcher makes them name an operator."""

    @functools.wraps(function)
    def wrapper(*arguments: Any, **keywords: Any) -> Tensor:
        try:
            return function(*arguments, **keywords)
        except RuntimeError as error:
            error.args = (f"{function.__name__}: {error.__dict__.setdefault('cause', str(error))}",)
            raise

    return wrapper  # type: ignore[return-value]


def _is_jagged(layout: devices.layout | None) -> bool:
    if layout not in (None, devices.strided, devices.jagged):
        raise RuntimeError(f"the layout must be strided or jagged, not {layout}")
    return layout is devices.jagged


def _from_list(tensors: Sequence[Tensor], dtype: Any, device: DeviceLike, layout: devices.layout | None) -> Tensor:
    if not _is_jagged(layout):
        return aten._nested_tensor_from_tensor_list(tensors, dtype, None, device)
    if not tensors or any(each._spec.prefix or not each.ndim for each in tensors):
        raise RuntimeError("the jagged layout needs one or more dense tensors that have dimensions")
    if len({(each.dtype, each.device) for each in tensors}) > 1:
        raise RuntimeError("all the tensors must have the same dtype and device")
    return jagged_from(tensors, min(irregular_axes([each.shape for each in tensors]), default=0)).to(device, dtype)


@_named
def nested_tensor(
    tensor_list: Sequence[Any],
    *,
    dtype: dtypes.dtype | None = None,
    layout: devices.layout | None = None,
    device: DeviceLike = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
) -> Tensor:
    """A new leaf with a copy of each tensor, or of anything that `tensor` takes."""
    with no_grad():
        tensors = [each.to(dtype=dtype) if isinstance(each, Tensor) else as_tensor(each, dtype) for each in tensor_list]
        result = _from_list(tensors, dtype, device, layout)
    return (result.pin_memory() if pin_memory else result).detach().requires_grad_(requires_grad)


@_named
def as_nested_tensor(
    ts: Tensor | Sequence[Tensor],
    dtype: dtypes.dtype | None = None,
    device: DeviceLike = None,
    layout: devices.layout | None = None,
) -> Tensor:
    """A copy of several tensors, or if possible a view of the items of one. Gradients reach them."""
    if not isinstance(ts, Tensor):
        if not isinstance(ts, list | tuple) or not all(isinstance(each, Tensor) for each in ts):
            raise TypeError("as_nested_tensor: expected a tensor, or a list or tuple of tensors")
        return _from_list(ts, dtype, device, layout)
    if ts.ndim < 2:
        raise RuntimeError("the tensor must have at least 2 dimensions")
    if ts.is_nested:
        if layout is not ts.layout:
            raise RuntimeError(f"a nested tensor cannot change its layout; pass layout={ts.layout}")
        return ts.to(device, dtype)
    dense = ts.contiguous().to(device, dtype)
    if not _is_jagged(layout):
        return as_strided_nested(dense)
    return nest(dense.flatten(0, 1), Runs.adjacent([dense.shape[1]] * len(dense)), 0)


@_named
def nested_tensor_from_jagged(
    values: Tensor,
    offsets: Tensor | None = None,
    lengths: Tensor | None = None,
    jagged_dim: int | None = None,
    min_seqlen: int | None = None,
    max_seqlen: int | None = None,
) -> Tensor:
    """A jagged view of `values`. Component `i` starts at `offsets[i]`, and has `lengths[i]` rows or ends at the next.

    The rows lie along dimension `jagged_dim - 1`. The offsets and lengths are checked and copied.
    """
    if offsets is None:
        if lengths is None:
            raise RuntimeError("it needs offsets or lengths")
        offsets, lengths = aten.constant_pad_nd(lengths.cumsum(0), (1, 0)), None
    if jagged_dim is not None and jagged_dim < 1:
        raise ValueError(f"nested_tensor_from_jagged: expected jagged_dim >= 1, but got {jagged_dim}")
    return from_jagged(values, offsets, lengths, jagged_dim or 1, (min_seqlen, max_seqlen))


def _for_each_item(name: str, given: int | Tensor, count: int) -> list[int]:
    if isinstance(given, int):
        return [given] * count
    if not isinstance(given, Tensor) or given.dtype not in INDEX_TYPES or given.shape not in ((), (1,), (count,)):
        raise RuntimeError(f"{name} must be an integer, or a tensor with one for each of the {count} items")
    return given.expand(count).tolist()


@_named
def narrow(
    tensor: Tensor, dim: int, start: int | Tensor, length: int | Tensor, layout: devices.layout = devices.strided
) -> Tensor:
    """A nested tensor of a part of each item. In the jagged layout it is a view, and each has its own bounds."""
    if not _is_jagged(layout):
        if not (isinstance(start, int) and isinstance(length, int)):
            raise RuntimeError("in the strided layout, start and length must be integers")
        return as_nested_tensor(tensor.unbind()).narrow(dim, start, length)
    if dim != 1 or tensor.ndim < 2 or tensor._spec.prefix:
        raise RuntimeError("the jagged layout can narrow only dimension 1 of a dense tensor")
    count, size = tensor.shape[:2]
    starts, lengths = _for_each_item("start", start, count), _for_each_item("length", length, count)
    if not all(0 <= first <= first + each <= size for first, each in zip(starts, lengths, strict=True)):
        raise RuntimeError(f"each start and length must lie within the size {size}")
    runs = Runs.scattered(count * size, [item * size + first for item, first in enumerate(starts)], lengths, None)
    values = tensor.flatten(0, 1)
    if runs.has_lengths:
        return nest(values, runs, 0)
    return nest(values[runs.offsets[0] : runs.offsets[-1]], runs.without_holes, 0)


@_named
def masked_select(tensor: Tensor, mask: Tensor) -> Tensor:
    """A jagged tensor with a component for each row along the last dimension: its elements where `mask` is true."""
    if tensor._spec.prefix or mask._spec.prefix:
        raise RuntimeError("the tensor and the mask must be dense")
    values = tensor.masked_select(mask)
    return nested_tensor_from_jagged(values, lengths=mask.expand(tensor.shape).sum(-1).reshape(-1))
