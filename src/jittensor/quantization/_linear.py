"""Rounding weights to the nearest code."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

from jittensor.core import dtypes
from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten, private
from jittensor.kernels.weights.formats import GROUP_SIZES, INT4, INT8
from jittensor.kernels.weights.meta import FLOATS
from jittensor.nn import Linear, Module, Parameter
from jittensor.nn.modules.linear import NonDynamicallyQuantizableLinear
from jittensor.quantization._layers import CompressedWeight, QuantizedLinear

_Model = TypeVar("_Model", bound=Module)
_NAME = "quantize_linear_layers"


def _steps(offsets: Tensor, scales: Tensor, low: int, high: int) -> Tensor:
    """The nearest multiples of the scales as they are stored. A scale of 0 gives 0."""
    return (offsets / scales).nan_to_num_(0, 0, 0).round_().clamp_(low, high)


def _to_int8(weight: Tensor) -> CompressedWeight:
    exact = weight.to(dtypes.compute_type(weight.dtype))
    largest = exact.abs().amax(1) if weight.shape[1] else exact.sum(1)
    scales = (largest / 127).to(weight.dtype)
    codes = _steps(exact, scales.unsqueeze(1), -127, 127).to(dtypes.int8).contiguous()
    return CompressedWeight(scales, codes, INT8, tuple(weight.shape), 0)


def _to_int4(weight: Tensor, group_size: int) -> CompressedWeight:
    rows, depth = weight.shape
    exact = weight.to(dtypes.compute_type(weight.dtype))
    if spare := -depth % group_size:  # copies of the last column leave the last group's range as it is
        exact = aten.cat([exact, exact[:, -1:].expand(rows, spare)], 1)
    groups = exact.reshape(rows, (depth + spare) // group_size, group_size)
    low, high = groups.amin(2, True), groups.amax(2, True)
    scales = (high / 15 - low / 15).to(weight.dtype)
    zeros = (low + 8 * scales.to(exact.dtype)).to(weight.dtype)
    codes = _steps(groups - zeros, scales, -8, 7).add_(8).to(dtypes.uint8).flatten(1)[:, :depth]
    scales_and_zeros = aten.cat([scales, zeros], 2).transpose(0, 1).contiguous()
    words = private.pack_int4(codes, rows, depth, False)
    return CompressedWeight(scales_and_zeros, words, INT4, (rows, depth), group_size)


def _check_weight(path: str, weight: Tensor) -> None:
    if not isinstance(weight, Parameter) or weight._spec.prefix or weight.ndim != 2 or weight.dtype not in FLOATS:
        problem = "is not a parameter that holds a dense matrix of floats"
    elif not weight.is_meta and not weight.isfinite().all():
        problem = "is not finite"
    else:
        return
    raise ValueError(f"{_NAME}: the weight of {path!r} {problem}; leave it out with `filter`")


def quantize_linear_layers(
    model: _Model, bits: int = 8, *, group_size: int | None = None, filter: Callable[[Module, str], bool] | None = None
) -> _Model:
    """Round the weights of the model's `Linear` layers to 8 or 4 bits, in place, and return the model.

    With 8 bits each row has a scale. With 4, each `group_size` weights of a row (128 by default) have a scale and a
    zero. `filter(layer, path)` says which layers to take.
    """
    if not isinstance(model, Module):
        raise TypeError(f"{_NAME}: expected a Module, got {type(model).__name__}")
    if bits not in (4, 8):
        raise ValueError(f"{_NAME}: bits must be 8 or 4, got {bits!r}")
    if group_size is not None and (bits == 8 or group_size not in GROUP_SIZES):
        raise ValueError(f"{_NAME}: group_size must be one of {GROUP_SIZES}, with 4 bits; got {group_size!r}")
    sharers: dict[int, list[Module]] = {}
    for path, layer in model.named_modules():
        # A subclass may do anything with its weight.
        if type(layer) in (Linear, NonDynamicallyQuantizableLinear) and (filter is None or filter(layer, path)):
            _check_weight(path, layer.weight)
            sharers.setdefault(id(layer.weight), []).append(layer)
    for layers in sharers.values():
        weight = layers[0].weight.detach()
        compressed = _to_int8(weight) if bits == 8 else _to_int4(weight, int(group_size or 128))
        # Each layer stays the same object, with its hooks and its places in the model.
        for layer in layers:
            del layer.weight
            layer.__class__ = QuantizedLinear
            layer.compressed = compressed.train(layer.training)
    return model
