from __future__ import annotations

import math

from jittensor.core import dtypes
from jittensor.core.shapes import Shape, wrap_dim
from jittensor.core.spec import Spec


def check_floating(self: Spec) -> None:
    if not self.dtype.is_floating_point:
        raise NotImplementedError(f"it is not implemented for {self.dtype.name}")


def sizes_around(shape: Shape, dim: int) -> tuple[int, int, int]:
    """The elements before, along and after a dimension."""
    shape, dim = shape or (1,), wrap_dim(dim, len(shape))
    return math.prod(shape[:dim]), shape[dim], math.prod(shape[dim + 1 :])


def softmax(self: Spec, dim: int, half_to_float: bool) -> Spec:
    wrap_dim(dim, self.ndim)
    if self.numel:
        check_floating(self)
    if half_to_float and self.dtype is not dtypes.float16:
        raise RuntimeError("half_to_float needs a float16 input")
    return self.new(dtype=dtypes.float32 if half_to_float else self.dtype)


def softmax_backward(grad_output: Spec, output: Spec, dim: int, input_dtype: dtypes.dtype) -> Spec:
    wrap_dim(dim, output.ndim)
    check_floating(output)
    if (grad_output.shape, grad_output.dtype) != (output.shape, output.dtype):
        raise RuntimeError("the gradient must have the shape and dtype of the output")
    was_widened = (input_dtype, output.dtype) == (dtypes.float16, dtypes.float32)
    return output.new(dtype=input_dtype if was_widened else output.dtype)
