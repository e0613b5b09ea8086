from __future__ import annotations

from jittensor.core import dtypes
from jittensor.core.shapes import Shape
from jittensor.core.spec import Spec
from jittensor.dispatch.planning import keeps_dtype
from jittensor.kernels.matmul.meta import check_same_dtype
from jittensor.kernels.weights.formats import FORMATS, GROUP_SIZES, INT4, INT8, PAIRS, RUN

FLOATS = (dtypes.float32, dtypes.float16, dtypes.bfloat16, dtypes.float64)
_NAMES = {INT8: ("scales", "weight"), INT4: ("scales and zeros", "packed weight"), PAIRS: ("values", "metadata")}


def check_tensor(name: str, spec: Spec, rank: int, *allowed: dtypes.dtype) -> None:
    if spec.ndim != rank:
        raise RuntimeError(f"expected the {name} to be {rank}-D, got {spec.ndim}-D")
    if spec.dtype not in allowed:
        raise RuntimeError(f"expected the {name} to be {' or '.join([x.name for x in allowed])}, got {spec.dtype.name}")


def _check_shape(name: str, spec: Spec, shape: Shape, *allowed: dtypes.dtype) -> None:
    check_tensor(name, spec, len(shape), *allowed)
    if spec.shape != shape:
        raise RuntimeError(f"expected the {name} to have shape {list(shape)}, got {list(spec.shape)}")


def _check_groups_of_four(depth: int) -> None:
    if depth % 4:
        raise RuntimeError(f"the columns of a 2:4 matrix must be a multiple of 4, got {depth}")


def expand_weight(values: Spec, codes: Spec, format: str, size: Shape, group_size: int) -> Spec:
    if format not in FORMATS or len(size) != 2:
        raise RuntimeError(f"there is no format {format!r} for a size of {list(size)}")
    if format == INT4 and group_size not in GROUP_SIZES:
        raise RuntimeError(f"the group size must be one of {GROUP_SIZES}, got {group_size}")
    if format == PAIRS:
        _check_groups_of_four(size[1])
    of_values, of_codes = FORMATS[format].shapes(size[0], size[1], group_size)
    _check_shape(_NAMES[format][1], codes, of_codes, FORMATS[format].code_dtype)
    _check_shape(_NAMES[format][0], values, of_values, *FLOATS, *[dtypes.int8] * (format == PAIRS))
    return values.new(size)


def compressed_linear(
    input: Spec, values: Spec, codes: Spec, bias: Spec | None, format: str, size: Shape, group_size: int
) -> Spec:
    expand_weight(values, codes, format, size, group_size)
    if input.shape[-1:] != size[1:]:
        raise RuntimeError(f"an input of shape {list(input.shape)} and a weight of {list(size)} cannot be multiplied")
    check_same_dtype(input, values)
    dtype = dtypes.int32 if input.dtype is dtypes.int8 else input.dtype
    if bias is not None:
        _check_shape("bias", bias, size[:1], dtype)
    return input.new((*input.shape[:-1], size[0]), dtype)


def pack_int4(self: Spec, rows: int, depth: int, has_two_in_each: bool) -> Spec:
    check_tensor("weight", self, 2, dtypes.uint8, dtypes.int32)
    return self.new((rows, -(-depth // RUN)), dtypes.int32)


def to_pairs(dense: Spec) -> tuple[Spec, Spec]:
    check_tensor("matrix", dense, 2, *FLOATS, dtypes.int8)
    _check_groups_of_four(dense.shape[1])
    of_values, of_codes = FORMATS[PAIRS].shapes(dense.shape[0], dense.shape[1], 0)
    return dense.new(of_values), dense.new(of_codes, dtypes.int16)


@keeps_dtype
def int_mm(self: Spec, mat2: Spec) -> Spec:
    check_tensor("first matrix", self, 2, dtypes.int8, dtypes.uint8)
    check_tensor("second matrix", mat2, 2, dtypes.int8)
    if self.shape[1] != mat2.shape[0]:
        raise RuntimeError(f"matrices of shapes {list(self.shape)} and {list(mat2.shape)} cannot be multiplied")
    return self.new((self.shape[0], mat2.shape[1]), dtypes.int32)
