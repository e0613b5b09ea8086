from __future__ import annotations

from collections.abc import Callable
from typing import Any

from jittensor.core import dtypes
from jittensor.core.shapes import Shape
from jittensor.core.spec import Spec
from jittensor.dispatch.planning import keeps_dtype
from jittensor.kernels.resample.methods import Method, kernels_by_name


def _output_shape(rank: int, input_size: Shape, output_size: Shape) -> Shape:
    if len(output_size) != rank:
        raise RuntimeError(f"expected output_size to have {rank} items, but got {list(output_size)}")
    if len(input_size) != rank + 2:
        raise RuntimeError(f"expected an input of {rank + 2} dimensions, but its shape is {list(input_size)}")
    if min(input_size[1:] + output_size) < 1:
        raise RuntimeError(
            f"all sizes but the batch's should be greater than 0, but got the input {list(input_size)} "
            f"and the output size {list(output_size)}"
        )
    return input_size[:2] + output_size


def _forward(method: Method) -> Callable[..., Spec]:
    takes_bytes = method.rank == 2 or not method.radius

    @keeps_dtype
    def meta(self: Spec, output_size: Shape, *options: Any) -> Spec:
        shape = _output_shape(method.rank, self.shape, output_size)
        if not (self.dtype.is_floating_point or (takes_bytes and self.dtype is dtypes.uint8)):
            raise NotImplementedError(f"it is not implemented for {self.dtype.name}")
        return self.new(shape).like(memory_format=self.suggested_format)

    return meta


def _backward(method: Method) -> Callable[..., Spec]:
    @keeps_dtype
    def meta(grad_output: Spec, output_size: Shape, input_size: Shape, *options: Any) -> Spec:
        if grad_output.shape != (shape := _output_shape(method.rank, input_size, output_size)):
            raise RuntimeError(f"expected a gradient of shape {list(shape)}")
        if not grad_output.dtype.is_floating_point:
            raise NotImplementedError(f"it is not implemented for {grad_output.dtype.name}")
        return grad_output.new(input_size).like(memory_format=grad_output.suggested_format)

    return meta


globals().update(kernels_by_name(_forward, _backward))
