"""Turning a list of samples into a batch with the structure of one sample."""

from __future__ import annotations

import copy
from collections.abc import Callable, Mapping, MutableMapping, MutableSequence, Sequence
from typing import Any

import numpy as np

from jittensor.api.construction import as_tensor, tensor
from jittensor.core import devices, dtypes
from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten

Handlers = dict[Any, Callable[..., Any]]
default_collate_err_msg_format = (
    "default_collate: batch must contain tensors, numpy arrays, numbers, dicts or lists; found {}"
)
_NOT_NUMBERS = "SUO"  # NumPy's kinds of bytes, text and objects


def _like(model: Any, contents: Any) -> Any:
    """A dict's or a list's contents in a container of the model's class, if that class allows it."""
    if isinstance(model, tuple):
        return type(model)(*contents) if hasattr(model, "_fields") else contents
    if type(model) is type(contents):
        return contents
    try:
        if not isinstance(model, MutableMapping | MutableSequence):
            return type(model)(contents)
        filled = copy.copy(model)  # which keeps its other attributes
        for key, value in contents.items() if isinstance(contents, dict) else enumerate(contents):
            filled[key] = value
    except TypeError:
        return contents
    return filled


def _map_items(function: Callable[[Any], Any], data: Any) -> Any:
    if isinstance(data, Mapping):
        return _like(data, {key: function(data[key]) for key in data})
    is_container = isinstance(data, Sequence) and not isinstance(data, str | bytes)
    return _like(data, [function(item) for item in data]) if is_container else data


def default_convert(data: Any) -> Any:
    """A sample with tensors in place of its NumPy arrays and numbers."""
    if isinstance(data, np.ndarray | np.generic):
        return data if data.dtype.kind in _NOT_NUMBERS else as_tensor(data)
    return _map_items(default_convert, data)


def pinned(data: Any) -> Any:
    """A batch in page-locked memory. A class of the user's takes part by having a `pin_memory` method."""
    if hasattr(data, "pin_memory"):
        return data.pin_memory()
    result = _map_items(pinned, data)
    return tuple(result) if type(data) is tuple else result


def collate(batch: Any, *, collate_fn_map: Handlers | None = None) -> Any:
    """Descend through containers to the values whose class, or a base of it, has a function in `collate_fn_map`."""
    first, handlers = batch[0], collate_fn_map or {}
    kind = type(first) if type(first) in handlers else next((key for key in handlers if isinstance(first, key)), None)
    if kind is not None:
        return handlers[kind](batch, collate_fn_map=collate_fn_map)
    if isinstance(first, Mapping):
        columns = {key: [sample[key] for sample in batch] for key in first}
        return _like(first, {key: collate(column, collate_fn_map=collate_fn_map) for key, column in columns.items()})
    if not isinstance(first, Sequence):
        raise TypeError(default_collate_err_msg_format.format(type(first)))
    if len(set(map(len, batch))) > 1:
        raise RuntimeError("each element in list of batch should be of equal size")
    return _like(first, [collate(column, collate_fn_map=collate_fn_map) for column in zip(*batch, strict=True)])


def collate_tensor_fn(batch: Any, *, collate_fn_map: Handlers | None = None) -> Tensor:
    if batch[0].is_nested or batch[0].layout is not devices.strided:
        kind = "nested" if batch[0].is_nested else "sparse"
        raise RuntimeError(f"default_collate: batches of {kind} tensors need a collate_fn of your own")
    return aten.stack(batch)


def collate_numpy_array_fn(batch: Any, *, collate_fn_map: Handlers | None = None) -> Any:
    if batch[0].dtype.kind in _NOT_NUMBERS:
        raise TypeError(default_collate_err_msg_format.format(batch[0].dtype))
    return collate([as_tensor(array) for array in batch], collate_fn_map=collate_fn_map)


def collate_numpy_scalar_fn(batch: Any, *, collate_fn_map: Handlers | None = None) -> Tensor:
    return as_tensor(batch)


def collate_float_fn(batch: Any, *, collate_fn_map: Handlers | None = None) -> Tensor:
    return tensor(batch, dtype=dtypes.float64)


def collate_int_fn(batch: Any, *, collate_fn_map: Handlers | None = None) -> Tensor:
    return tensor(batch)


def collate_str_fn(batch: Any, *, collate_fn_map: Handlers | None = None) -> Any:
    return batch


default_collate_fn_map: Handlers = {
    Tensor: collate_tensor_fn,
    np.ndarray: collate_numpy_array_fn,
    (np.bool_, np.number, np.object_): collate_numpy_scalar_fn,
    float: collate_float_fn,
    int: collate_int_fn,
    str: collate_str_fn,
    bytes: collate_str_fn,
}


def default_collate(batch: Any) -> Any:
    """Stack the samples' tensors, arrays and numbers along a new first dimension, field by field."""
    return collate(batch, collate_fn_map=default_collate_fn_map)
