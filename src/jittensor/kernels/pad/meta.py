from __future__ import annotations

from collections.abc import Callable

from jittensor.core import dtypes
from jittensor.core.shapes import Shape
from jittensor.core.spec import Spec
from jittensor.dispatch.planning import keeps_dtype
from jittensor.kernels.arrange.meta import margins


def _padded_shape(self: Spec, padding: Shape, rank: int, reflects: bool) -> Shape:
    if len(padding) != 2 * rank:
        raise RuntimeError(f"expected {2 * rank} paddings, but got {list(padding)}")
    if self.ndim not in (rank + 1, rank + 2) or not all(self.shape[-rank - 1 :]):
        raise RuntimeError(f"expected a {rank + 1}D or {rank + 2}D input, of which only the batch may be empty")
    pairs = list(zip(self.shape, margins(padding, self.ndim), strict=True))
    if reflects and any(max(sides) >= size for size, sides in pairs[-rank:]):
        raise RuntimeError(f"each padding must be less than the size of its dimension, but got {list(padding)}")
    shape = tuple([size + sum(sides) for size, sides in pairs])
    if min(shape) < 0 or not any(shape[-rank:]):
        raise RuntimeError(f"the input is too small for the padding {list(padding)}: it would leave {list(shape)}")
    return shape


def _checks(rank: int, reflects: bool) -> tuple[Callable[..., Spec], Callable[..., Spec]]:
    def laid_out(self: Spec, shape: Shape) -> Spec:
        return self.new(shape).like(memory_format=self.suggested_format) if self.ndim == rank + 2 else self.new(shape)

    @keeps_dtype
    def forward(self: Spec, padding: Shape) -> Spec:
        shape = _padded_shape(self, padding, rank, reflects)
        if self.dtype is dtypes.bool:
            raise NotImplementedError("not implemented for 'Bool'")
        return laid_out(self, shape)

    @keeps_dtype
    def backward(grad_output: Spec, self: Spec, padding: Shape) -> Spec:
        if grad_output.shape != (shape := _padded_shape(self, padding, rank, reflects)):
            raise RuntimeError(f"expected a gradient of shape {list(shape)}")
        if self.dtype.category < dtypes.FLOATING:
            raise NotImplementedError(f"not implemented for {self.dtype}")
        if grad_output.dtype is not self.dtype:
            raise RuntimeError(f"expected a gradient of dtype {self.dtype}")
        return laid_out(grad_output, self.shape)

    return forward, backward


reflection_pad1d, reflection_pad1d_backward = _checks(1, reflects=True)
reflection_pad2d, reflection_pad2d_backward = _checks(2, reflects=True)
reflection_pad3d, reflection_pad3d_backward = _checks(3, reflects=True)
replication_pad1d, replication_pad1d_backward = _checks(1, reflects=False)
replication_pad2d, replication_pad2d_backward = _checks(2, reflects=False)
replication_pad3d, replication_pad3d_backward = _checks(3, reflects=False)
