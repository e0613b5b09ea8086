"""`x[...]`. Integers, slices, None and `...` make views; tensors and sequences then go to `index` or `index_put_`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from operator import index as as_integer
from typing import Any

from jittensor.api.construction import tensor
from jittensor.api.numpy_exchange import is_array
from jittensor.core import devices, dtypes
from jittensor.core.extend import method
from jittensor.core.state import thread
from jittensor.core.tensor import Tensor, make_view
from jittensor.dispatch import aten, operator
from jittensor.dispatch.conversions import number_class
from jittensor.dispatch.modes import ENTERED
from jittensor.kernels.views.geometry import axis, selected, sliced

_select, _slice, _unsqueeze = operator("select.int"), operator("slice.Tensor"), operator("unsqueeze")
_alias, _index, _index_put = operator("alias"), operator("index.Tensor"), operator("index_put_")
_PLAIN = {int, slice, type(None), type(...)}
_MASKS = (dtypes.bool, dtypes.uint8)
# A shorter list that holds more than numbers is read as a tuple of indices, as in PyTorch.
_LONGEST_LIST_AS_TUPLE = 31


def _normalised(item: Any) -> Any:
    """An int, slice, None, `...`, bool, or tensor with dimensions."""
    if item.__class__ in _PLAIN:
        return item
    if is_array(item) or (isinstance(item, Sequence) and not isinstance(item, str | bytes)):
        # A copy, since the tape may keep it, and an array may have negative strides.
        item = tensor(item.copy() if is_array(item) else item, device=devices.CPU)
        item = item if item.dtype in _MASKS else item.to(dtypes.int64)
    if isinstance(item, Tensor):
        if item.dtype.category > dtypes.INTEGER:
            raise IndexError(f"index: tensors used as indices must be long, int, byte or bool, not {item.dtype.name}")
        if item.ndim or (item._is_batched and item.dtype not in _MASKS):
            return item
        return bool(item) if item.dtype in _MASKS else item.item()
    if number_class(item.__class__) is bool:
        return bool(item)
    if not hasattr(item, "__index__"):
        raise IndexError(f"index: expected integers, slices, ..., None, tensors or lists, got {type(item).__name__}")
    return as_integer(item)


def _dims_taken(item: Any) -> int:
    if isinstance(item, Tensor):
        return item.ndim if item.dtype in _MASKS else 1
    return item.__class__ is int or item.__class__ is slice


def _direct_view(self: Tensor, index: tuple[Any, ...]) -> Tensor | None:
    """The view for valid integers and slices, in one step. None for other indices, or if a mode or tape is on."""
    spec, offset, dim = self._spec, self._offset, 0
    if ENTERED or len(index) > spec.ndim or spec.prefix:
        return None
    if (self._node is not None or (self._base is not None and self._base._node is not None)) and thread.grad_enabled:
        return None
    for item in index:
        if item.__class__ is int:
            spec, size, stride = selected(spec, dim)
            if not -size <= item < size:
                return None
            offset += item % size * stride
        elif item.__class__ is slice and item.step is None:
            _, size, stride = axis(spec, dim)
            kept = range(size)[item]
            spec, offset, dim = sliced(spec, dim, len(kept), 1), offset + kept.start * stride, dim + 1
        else:
            return None
    return make_view(self, spec, offset)


def _apply_views(self: Tensor, index: Any) -> tuple[Tensor, list[Tensor | None] | None]:
    """The view that the basic parts of an index pick, and the tensors that index that view, if there are any."""
    if index.__class__ is not tuple:
        is_nested = isinstance(index, list) and len(index) <= _LONGEST_LIST_AS_TUPLE and any(map(_is_index_part, index))
        index = tuple(index) if is_nested or isinstance(index, tuple) else (index,)
    if not _PLAIN.issuperset(map(type, index)):
        index = [_normalised(item) for item in index]
    view, dim = self, 0
    tensors: list[Tensor | None] | None = None
    try:
        for position, item in enumerate(index):
            if item.__class__ is int:
                view = _select.call(view, dim, item)
            elif item.__class__ is slice:
                start, stop, step = item.start, item.stop, item.step
                if start is not None or stop is not None or step is not None or dim >= view._spec.ndim:
                    start = start if start is None else as_integer(start)
                    stop = stop if stop is None else as_integer(stop)
                    view = _slice.call(view, dim, start, stop, 1 if step is None else as_integer(step))
                dim += 1
            elif item is None:
                view, dim = _unsqueeze.call(view, dim), dim + 1
            elif item is ...:
                dim = max(dim, view._spec.ndim - sum(map(_dims_taken, index[position + 1 :])))
            else:
                if item.__class__ is bool:
                    view, item = view.unsqueeze(dim), aten.zeros(int(item), dtype=dtypes.int64, device=view.device)
                tensors = tensors or []
                tensors += [None] * (dim - sum([1 if each is None else _dims_taken(each) for each in tensors]))
                tensors.append(item)
                dim += _dims_taken(item)
    except IndexError:
        if sum(map(_dims_taken, index)) > self._spec.ndim:
            raise IndexError(f"index: too many indices for a tensor of dimension {self._spec.ndim}") from None
        raise
    return view, tensors


def _is_index_part(item: Any) -> bool:
    return (
        item is None or item is ... or isinstance(item, Tensor | slice | Sequence) or (is_array(item) and item.ndim > 0)
    )


@method
def __getitem__(self: Tensor, index: Any) -> Tensor:
    if index.__class__ is int:
        return _select.call(self, 0, index)
    if index.__class__ is Tensor and index._spec.dtype is dtypes.int64 and index._spec.ndim:
        return _index.call(self, (index,))
    if (view := _direct_view(self, index if index.__class__ is tuple else (index,))) is not None:
        return view
    view, tensors = _apply_views(self, index)
    return _index.call(view, tuple(tensors)) if tensors else _alias.call(self) if view is self else view


@method
def __setitem__(self: Tensor, index: Any, value: Any) -> None:
    if not isinstance(value, Tensor) and number_class(value.__class__) is None:
        raise TypeError(f"index_put_: can't assign a {type(value).__name__} to a tensor")
    if self._spec.prefix and self._spec.prefix.startswith("Sparse"):
        raise TypeError("index_put_: cannot assign to a sparse tensor")
    view, tensors = _apply_views(self, index)
    if not isinstance(value, Tensor):
        if not tensors:
            view.fill_(value)
            return
        dtype = dtypes.float32 if self.is_quantized else self.dtype
        value = aten.scalar_tensor(value, dtype=dtype, device=self.device)
    # Leading dimensions of size 1 do not count against the target's.
    while value.ndim > (0 if tensors else view.ndim) and value.shape[0] == 1:
        value = value.squeeze(0)
    if tensors:
        _index_put.call(view, tuple(tensors), value, False)
    elif value.ndim:
        view.copy_(value)
    else:
        view.fill_(value)  # which allows the value to be one of the elements


@method
def __delitem__(self: Tensor, index: Any) -> None:
    raise TypeError("a tensor does not support deleting items")


@method
def nonzero(input: Tensor, *, out: Tensor | None = None, as_tuple: bool = False) -> Any:
    """A row of coordinates for each element that is not zero; with `as_tuple`, a vector for each dimension."""
    if not as_tuple:
        return aten.nonzero(input, out=out)
    if out is not None:
        raise TypeError("nonzero: out cannot be combined with as_tuple")
    return aten.where(input)


@method
def __iter__(self: Tensor) -> Iterator[Tensor]:
    if not self._spec.ndim:
        raise TypeError("iteration over a 0-d tensor")
    return iter(self.unbind(0))


@method
def __reversed__(self: Tensor) -> Tensor:
    return self.flip(0) if self._spec.ndim else self
