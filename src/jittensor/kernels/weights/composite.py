"""ATen's products with compressed weights, as `compressed_linear` in one format or another."""

from __future__ import annotations

from jittensor.core import dtypes
from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten, operator
from jittensor.kernels.weights.formats import GROUP_SIZES, INT4, INT8, PAIRS, RUN
from jittensor.kernels.weights.meta import FLOATS, check_tensor

_linear, _pack = operator("jittensor::compressed_linear"), operator("jittensor::pack_int4")
# A tile of PyTorch's packed int4 shape.
_TILE_ROWS, _TILE_DEPTH = 8, 16
_INTERLEAVED = 64


def weight_int8pack_mm(self: Tensor, mat2: Tensor, scales: Tensor) -> Tensor:
    check_tensor("input", self._spec, 2, *FLOATS)
    check_tensor("weight", mat2._spec, 2, dtypes.int8)
    return _linear.call(self, scales, mat2, None, INT8, mat2._spec.shape, 0)


def convert_weight_to_int4pack(self: Tensor, inner_tiles: int) -> Tensor:
    check_tensor("weight", self._spec, 2, dtypes.uint8)
    if inner_tiles not in (2, 4, 8):
        raise RuntimeError(f"innerKTiles must be 2, 4 or 8, got {inner_tiles}")
    tiles, depth, unit = -(-self.shape[0] // _TILE_ROWS), 2 * self.shape[1], inner_tiles * _TILE_DEPTH
    if depth % unit:
        raise RuntimeError(f"the weights in a row must be a multiple of {unit}, got {depth}")
    return _pack.call(self, tiles * _TILE_ROWS, depth, True).view(tiles, depth // unit, 32, inner_tiles // 2)


def convert_weight_to_int4pack_for_cpu(self: Tensor, inner_tiles: int) -> Tensor:
    check_tensor("weight", self._spec, 2, dtypes.int32)
    if self.shape[1] % RUN:
        raise RuntimeError(f"the weights in a row must be a multiple of {RUN}, got {self.shape[1]}")
    return _pack.call(self, *self.shape, False).view(dtypes.uint8)


def _int4_mm(self: Tensor, words: Tensor, group_size: int, scales_and_zeros: Tensor) -> Tensor:
    check_tensor("input", self._spec, 2, *FLOATS)
    rows, depth = words.shape[0], words.shape[1] * RUN
    if group_size in GROUP_SIZES and depth % group_size:
        raise RuntimeError(f"the weights in a row must be a multiple of the group size {group_size}, got {depth}")
    return _linear.call(self, scales_and_zeros, words, None, INT4, (rows, depth), group_size)


def weight_int4pack_mm(self: Tensor, mat2: Tensor, group_size: int, scales_and_zeros: Tensor) -> Tensor:
    check_tensor("packed weight", mat2._spec, 4, dtypes.int32)
    tiles, steps, lanes, words = mat2.shape
    if lanes != 32 or words not in (1, 2, 4):
        raise RuntimeError(f"the weight must come from _convert_weight_to_int4pack, but has shape {list(mat2.shape)}")
    words_in_row = steps * lanes * words // _TILE_ROWS
    return _int4_mm(self, mat2.reshape(tiles * _TILE_ROWS, words_in_row), group_size, scales_and_zeros)


def weight_int4pack_mm_for_cpu(self: Tensor, mat2: Tensor, group_size: int, scales_and_zeros: Tensor) -> Tensor:
    check_tensor("packed weight", mat2._spec, 2, dtypes.uint8)
    if mat2.shape[1] % 4:
        raise RuntimeError(f"the bytes in a packed row must be a multiple of 4, got {mat2.shape[1]}")
    is_words = mat2.stride() == (mat2.shape[1], 1) and not mat2.storage_offset() % 4
    whole = mat2 if is_words else mat2.new_empty(mat2.shape).copy_(mat2)
    return _int4_mm(self, whole.view(dtypes.int32), group_size, scales_and_zeros)


def _activated(x: Tensor, activation: str | None) -> Tensor:
    if activation not in (None, "none", "relu", "silu"):
        raise RuntimeError(f"the activation must be 'none', 'relu' or 'silu', got {activation!r}")
    return x.relu() if activation == "relu" else aten.silu(x) if activation == "silu" else x


def _deinterleaved(weight: Tensor, rows: int) -> Tensor:
    """The int8 matrix of `rows` output features that CUTLASS's order holds, at one or two codes to a byte."""
    depth, span = weight.shape
    if rows not in (span, 2 * span) or rows % _INTERLEAVED or depth % _INTERLEAVED:
        raise RuntimeError(
            f"a uint8 weight is in CUTLASS's order, with sizes that are multiples of {_INTERLEAVED}, and one or two "
            f"scales for each column; got shape {list(weight.shape)} and {rows} scales"
        )
    steps = depth // _INTERLEAVED
    if rows == span:
        ordered = weight.reshape(rows // 2, steps, 2, 4, 4, 2, 2).permute(0, 2, 1, 3, 6, 4, 5)
        return (ordered.reshape(rows, depth) ^ 128).view(dtypes.int8)
    codes = aten.stack([weight & 15, weight >> 4], 2).view(rows // 4, steps, 4, 2, 4, 2, 4)
    return codes.permute(0, 2, 1, 3, 6, 4, 5).reshape(rows, depth).view(dtypes.int8) - 8


def mixed_dtypes_linear(
    input: Tensor, weight: Tensor, scale: Tensor, bias: Tensor | None, activation: str | None
) -> Tensor:
    check_tensor("weight", weight._spec, 2, dtypes.uint8, dtypes.int8)
    check_tensor("scales", scale._spec, 1, *FLOATS)
    codes = weight.t() if weight.dtype is dtypes.int8 else _deinterleaved(weight, scale.shape[0])
    return _activated(_linear.call(input, scale, codes, bias, INT8, codes._spec.shape, 0), activation)


def pairs_linear(
    input: Tensor, values: Tensor, codes: Tensor, bias: Tensor | None, out_dtype: dtypes.dtype | None = None
) -> Tensor:
    """Products of int8 are summed in int32, and wrap if the result is narrower."""
    check_tensor("values", values._spec, 2, *FLOATS, dtypes.int8)
    size = (values.shape[0], 2 * values.shape[1])
    if values.dtype is not dtypes.int8 and out_dtype in (None, values.dtype):
        return _linear.call(input, values, codes, bias, PAIRS, size, 0)
    if values.dtype is not dtypes.int8 or out_dtype not in (None, dtypes.int8, dtypes.int32):
        raise RuntimeError(f"out_dtype may only widen int8 to int32, not {values.dtype.name} to {out_dtype}")
    if bias is not None:
        check_tensor("bias", bias._spec, 1, out_dtype or dtypes.int8)
        bias = bias.to(dtypes.int32)
    return _linear.call(input, values, codes, bias, PAIRS, size, 0).to(out_dtype or dtypes.int8)


def scaled_sum(addend: Tensor, product: Tensor, beta: complex, alpha: complex) -> Tensor:
    """The last step of an `addmm`. If `beta` is 0, the addend is not read."""
    if addend.dtype is not product.dtype:
        raise RuntimeError(f"expected an addend of dtype {product.dtype.name}, got {addend.dtype.name}")
    if not product.is_floating_point():
        alpha, beta = int(alpha.real), int(beta.real)
    addend, product = addend.expand(product.shape), product if alpha == 1 else product * alpha
    return product.add(addend, alpha=beta) if beta else product


def semi_structured_linear(
    input: Tensor,
    weight: Tensor,
    meta: Tensor,
    bias: Tensor | None,
    activation: str | None,
    out_dtype: dtypes.dtype | None,
) -> Tensor:
    return _activated(pairs_linear(input, weight, meta, bias, out_dtype), activation)


def semi_structured_mm(mat1: Tensor, meta: Tensor, mat2: Tensor, out_dtype: dtypes.dtype | None) -> Tensor:
    check_tensor("second matrix", mat2._spec, 2, mat1.dtype)
    return pairs_linear(mat2.t(), mat1, meta, None, out_dtype).t().contiguous()


def semi_structured_addmm(
    input: Tensor,
    mat1: Tensor,
    meta: Tensor,
    mat2: Tensor,
    alpha: complex,
    beta: complex,
    out_dtype: dtypes.dtype | None,
) -> Tensor:
    if input.shape != mat1.shape[:1]:
        raise RuntimeError(f"expected one addend for each row of the product, got shape {list(input.shape)}")
    return scaled_sum(input.unsqueeze(1), semi_structured_mm(mat1, meta, mat2, out_dtype), beta, alpha)
