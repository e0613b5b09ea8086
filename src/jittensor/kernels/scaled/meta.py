from __future__ import annotations

from math import prod
from typing import Any

from jittensor.core import dtypes
from jittensor.core.shapes import Shape
from jittensor.core.spec import Spec
from jittensor.kernels.matmul.meta import check_same_dtype, widened
from jittensor.kernels.scaled import recipes

_FLOAT8 = tuple([each for each in dtypes.FLOAT8 if each.is_signed])
_FLOATS = (dtypes.float32, dtypes.float16, dtypes.bfloat16)


def _check_float8(self: Spec, mat2: Spec) -> None:
    if self.dtype not in _FLOAT8 or mat2.dtype not in _FLOAT8:
        raise ValueError(f"the operands must be of signed float8 dtypes, got {self.dtype.name} and {mat2.dtype.name}")


def _check_depths(self: Spec, mat2: Spec) -> None:
    if self.shape[-1] != mat2.shape[-2]:
        shapes = " and ".join(["x".join(map(str, each.shape)) for each in (self, mat2)])
        raise RuntimeError(f"mat1 and mat2 shapes cannot be multiplied ({shapes})")


def _check_contraction(contraction_dim: Shape) -> None:
    if contraction_dim not in ((), (1, 0), (-1, -2)):
        raise NotImplementedError("contraction_dim must be empty, (1, 0) or (-1, -2); transpose the operands instead")


def _scaled(self: Spec, mat2: Spec, bias: Spec | None, out_dtype: dtypes.dtype | None) -> Spec:
    if (self.ndim, mat2.ndim) != (2, 2):
        raise RuntimeError(f"expected two matrices, got {self.ndim}-D and {mat2.ndim}-D tensors")
    _check_depths(self, mat2)
    _check_float8(self, mat2)
    if bias is not None and (bias.numel != mat2.shape[1] or bias.dtype not in _FLOATS):
        raise RuntimeError(f"the bias must be {mat2.shape[1]} numbers of float32, float16 or bfloat16")
    if out_dtype not in (None, *_FLOATS, *_FLOAT8):
        raise RuntimeError(f"out_dtype must be float32, float16, bfloat16 or a signed float8 dtype, got {out_dtype}")
    return self.new((self.shape[0], mat2.shape[1]), out_dtype)


def scaled_mm(self: Spec, mat2: Spec, scale_a: Spec, scale_b: Spec, *options: Any) -> Spec:
    bias, scale_result, out_dtype, _ = options
    result = _scaled(self, mat2, bias, out_dtype)
    recipes.inferred(self, mat2, scale_a, scale_b)
    if scale_result is not None and (scale_result.numel, scale_result.dtype) != (1, dtypes.float32):
        raise RuntimeError("scale_result must be one float32")
    return result


def scaled_mm_v2(self: Spec, mat2: Spec, *options: Any) -> Spec:
    *scaling, bias, out_dtype, contraction_dim, _ = options
    _check_contraction(contraction_dim)
    result = _scaled(self, mat2, bias, out_dtype)
    recipes.named(self, mat2, scaling[:3], scaling[3:])
    return result


def _grouped_shape(self: Spec, mat2: Spec, offs: Spec | None, bias: Spec | None) -> Shape:
    if self.ndim not in (2, 3) or mat2.ndim not in (2, 3):
        raise RuntimeError(f"the operands must be 2-D or 3-D, got {self.ndim}-D and {mat2.ndim}-D")
    _check_depths(self, mat2)
    if bias is not None:
        raise NotImplementedError("a bias is not supported")
    if (offs is None) != (self.ndim == mat2.ndim == 3):
        raise RuntimeError("offs must be given if an operand is 2-D, and only then")
    if offs is not None and (offs.ndim, offs.dtype) != (1, dtypes.int32):
        raise RuntimeError("offs must be a vector of int32")
    counts = {each.shape[0] for each in (self, mat2) if each.ndim == 3} | set(offs.shape if offs else ())
    if len(counts) > 1:
        raise RuntimeError(f"the numbers of groups differ: {' and '.join(map(str, sorted(counts)))}")
    return (*(counts if self.ndim == mat2.ndim else ()), self.shape[-2], mat2.shape[-1])


def grouped_mm(self: Spec, mat2: Spec, offs: Spec | None, bias: Spec | None, out_dtype: dtypes.dtype | None) -> Spec:
    shape = _grouped_shape(self, mat2, offs, bias)
    check_same_dtype(self, mat2)
    if self.dtype not in (*_FLOATS, dtypes.float64):
        raise RuntimeError(f"the operands must be float32, float64, float16 or bfloat16, got {self.dtype.name}")
    return widened(self.new(shape), out_dtype or self.dtype)


def scaled_grouped_mm(self: Spec, mat2: Spec, scale_a: Spec, scale_b: Spec, offs: Spec | None, *options: Any) -> Spec:
    bias, scale_result, out_dtype, _ = options
    shape = _grouped_shape(self, mat2, offs, bias)
    _check_float8(self, mat2)
    if scale_result is not None:
        raise NotImplementedError("scale_result is not supported")
    if out_dtype not in (None, *_FLOATS):
        raise RuntimeError(f"out_dtype must be float32, float16 or bfloat16, got {out_dtype}")
    for name, scale, operand, lines in (("scale_a", scale_a, self, shape[-2]), ("scale_b", scale_b, mat2, shape[-1])):
        expected = (operand.shape[0], lines) if operand.ndim == 3 else (prod(shape[:-2]) * lines,)
        if (scale.shape, scale.dtype) != (expected, dtypes.float32):
            raise RuntimeError(f"{name} must be float32 of shape {list(expected)}: one for each line of each group")
    return self.new(shape, out_dtype or dtypes.bfloat16)


def scaled_grouped_mm_v2(self: Spec, mat2: Spec, *options: Any) -> Spec:
    *scaling, offs, bias, out_dtype, contraction_dim, is_fast = options
    _check_contraction(contraction_dim)
    if {recipes.only_recipe(*scaling[:3]), recipes.only_recipe(*scaling[3:])} != {recipes.ScalingType.RowWise}:
        raise NotImplementedError("groups take only RowWise scales")
    return scaled_grouped_mm(self, mat2, scaling[0][0], scaling[3][0], offs, bias, None, out_dtype, is_fast)
