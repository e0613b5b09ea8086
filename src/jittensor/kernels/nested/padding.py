"""Between packed rows and their padded form."""

from __future__ import annotations

from collections.abc import Sequence

from jittensor.core.shapes import Shape
from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten, private
from jittensor.kernels.nested.parts import take
from jittensor.kernels.nested.runs import Irregular, Runs, read_bounds


def _enlarged(tensor: Tensor, shape: Sequence[int], padding: float) -> Tensor:
    widths = [width for old, new in zip(tensor.shape[::-1], shape[::-1], strict=True) for width in (0, new - old)]
    if min(widths, default=0) < 0:
        raise RuntimeError(f"output_size must be at least {list(tensor.shape)}, but has {list(shape)}")
    return aten.constant_pad_nd(tensor, widths, padding) if any(widths) else tensor


def to_padded_tensor(self: Tensor, padding: float, output_size: Shape | None) -> Tensor:
    x = take(self).packed()
    if output_size is not None and len(output_size) != x.ndim:
        raise RuntimeError(f"output_size must have {x.ndim} sizes, but is {list(output_size)}")
    if x.runs.rank == 1:
        length = x.runs.longest
        if x.is_jagged:  # as in PyTorch, it may be cut short, and without max_seqlen it has room for all the rows
            most = x.runs.extremes[1]
            length = output_size[x.span.start] if output_size else x.runs.rows if most is None else most
        padded = private.pad_runs(x.values.movedim(x.axis, 0), x.on_device(), length, padding)
        padded = padded.movedim(1, x.span.start).contiguous()
    elif x.runs.count:
        shape = x.shape_with([max(size.sizes) if isinstance(size, Irregular) else size for size in x.runs.sizes])
        padded = aten.stack([_enlarged(each, shape, padding) for each in x.components()])
    else:
        padded = x.values.clone()
    return padded if output_size is None else _enlarged(padded, output_size, padding)


def rows_of_padded(padded: Tensor, runs: Runs, axis: int) -> Tensor:
    """The values of runs without holes, from a tensor whose dimension `axis + 1` is padded."""
    length = padded.shape[axis + 1]
    if runs.bounds and runs.longest > length:
        raise RuntimeError(f"a component has length {runs.longest}, but the padded dimension has only {length}")
    return private.unpad_runs(padded.movedim(axis + 1, 1), runs.on(padded.device), runs.rows).movedim(0, axis)


def jagged_to_padded(values: Tensor, offsets: Sequence[Tensor], max_lengths: Shape, padding_value: float) -> Tensor:
    if not offsets or len(offsets) != len(max_lengths):
        raise RuntimeError("expected one or more vectors of offsets, and a greatest length for each")
    for level, length in zip(offsets[::-1], max_lengths[::-1], strict=True):
        read_bounds(level, None, values.size(0))
        values = private.pad_runs(values, level, length, padding_value)
    return values


def padded_to_jagged(dense: Tensor, offsets: Sequence[Tensor], total: int | None) -> Tensor:
    if not 0 < len(offsets) < dense.ndim:
        raise RuntimeError("expected one or more vectors of offsets, and a padded dimension for each")
    for level, rows in zip(offsets, [*[inner.numel() - 1 for inner in offsets[1:]], total], strict=True):
        if (bounds := read_bounds(level, None, None)) is not None:
            ends, longest = bounds[0], max(bounds[1], default=0)
            if ends[0] or rows not in (None, ends[-1]):
                raise RuntimeError(
                    f"the offsets must go from 0 to the number of rows, not from {ends[0]} to {ends[-1]}"
                )
            if longest > dense.shape[1]:
                raise RuntimeError(f"a component has length {longest}, but the padded dimension has {dense.shape[1]}")
            rows = ends[-1]
        if rows is None:
            raise RuntimeError("on the meta device, it needs the total length")
        dense = private.unpad_runs(dense, level, rows)
    return dense
