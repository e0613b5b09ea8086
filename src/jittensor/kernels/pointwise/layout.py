"""Walking several strided buffers together, on any device."""

from __future__ import annotations

from jittensor.codegen.vocabulary import In, divide_unsigned, rolled
from jittensor.core.shapes import broadcast_strides, merge_dims
from jittensor.dispatch.plan import Buffer


def plane_offset(plane: int, rank: int, sizes: In, strides: In) -> int:
    """`sizes` are the dimensions outside a plane, innermost first. There is at least one."""
    offset = 0
    for dim in rolled(rank - 1):
        outer = divide_unsigned(plane, sizes[dim])
        offset += (plane - outer * sizes[dim]) * strides[dim]
        plane = outer
    return offset + plane * strides[rank - 1]


def merged_layout(out: Buffer, *sources: Buffer) -> tuple[list[int], list[list[int]]]:
    """The fewest dimensions that walk `out` through memory in order, with the strides of `out` and each source."""
    count = out.numel
    if out.is_contiguous and all(each.numel == 1 or (each.numel == count and each.is_contiguous) for each in sources):
        return [count], [[1], *[[int(each.numel == count)] for each in sources]]
    shape = out.shape
    strides = [out.strides, *[broadcast_strides(each.shape, each.strides, shape) for each in sources]]
    if not out.is_contiguous:
        order = outermost_first(out)
        shape, *strides = [tuple([each[dim] for dim in order]) for each in (shape, *strides)]
    return merge_dims(shape, *strides)


def outermost_first(buffer: Buffer) -> list[int]:
    return sorted(range(buffer.ndim), key=buffer.strides.__getitem__, reverse=True)


def distinct(source: Buffer) -> Buffer:
    """`source` with each expanded dimension cut to one element."""
    if source.spec.is_dense:
        return source
    shape = [size if stride else 1 for size, stride in zip(source.shape, source.strides, strict=True)]
    return source.as_strided(shape, source.strides)
