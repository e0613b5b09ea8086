"""What a notebook draws of a tensor: heat maps of a dense one's matrices, or a sparse one's pattern, and a legend."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from jittensor.api.printing import heat_maps
from jittensor.api.printing.elements import Axis, pick, spread_over
from jittensor.api.printing.heat_maps import BLANK, LEVELS, MINUS_INF, NAN, PLUS_INF, Scale, picture
from jittensor.api.printing.markup import counted, escaped, faint, remark
from jittensor.core import devices, dtypes
from jittensor.core.parts import parts_of
from jittensor.core.storage import read_bytes
from jittensor.core.tensor import Tensor
from jittensor.dispatch.flips import resolved

# The most elements that a display reads.
MAX_READ = 1 << 20
MAX_PANELS = 8
# Height and width in pixels, of a lone matrix and of one among several.
_ROOM, _SHARED_ROOM = (256, 512), (128, 128)


def _array(tensor: Tensor, axes: Sequence[Axis]) -> NDArray[Any]:
    """The elements on a grid, flat. It does not use `numpy()`, after which a storage can no longer be resized."""
    flat = resolved(pick(tensor, axes))
    flat = flat.float() if flat.dtype in dtypes.FLOAT8 else flat
    data = read_bytes(flat._storage, flat._offset, flat.nbytes)
    if flat.dtype is dtypes.bfloat16:
        return (np.frombuffer(data, np.uint16).astype(np.uint32) << 16).view(np.float32)
    if not flat.dtype.is_complex:
        return np.frombuffer(data, flat.dtype.name)
    real, imag = np.frombuffer(data, flat.dtype.to_real().name).astype(float).reshape(-1, 2).T
    return np.where(np.isnan(real) | np.isnan(imag), np.nan, np.hypot(real, imag))


class _Sample:
    """A tensor's elements, or an even grid of them if there are over `most`. Complex ones become magnitudes."""

    def __init__(self, tensor: Tensor, most: int = MAX_READ) -> None:
        self.tensor, self.axes = tensor, spread_over(tensor.shape, most)
        self.values = _array(tensor, self.axes).astype(float).reshape([axis.size for axis in self.axes])


def _legend(samples: Sequence[_Sample], noun: str, is_coloured: bool = True) -> tuple[Scale, str]:
    values, dtype = np.concatenate([each.values.ravel() for each in samples]), samples[0].tensor.dtype
    finite = values[np.isfinite(values)]
    scale = Scale(float(finite.min()), float(finite.max())) if finite.size else Scale(0.0, 0.0)
    items = []
    if dtype is dtypes.bool:
        items.append(f"{_swatch(BLANK + LEVELS) if is_coloured else ''} {int(finite.sum()):,} true")
    elif finite.size:
        reach = max(-scale.low, scale.high) or 1.0  # so that no square overflows
        finite /= reach
        ramp = np.linspace(scale.low / reach, scale.high / reach, 96)[None] * reach
        between = picture(scale.cells(ramp), (1, 96), "scale") if is_coloured else faint("to")
        low, high = (format(end, ".15g" if dtype.category == dtypes.INTEGER else ".4g") for end in scale)
        items.append(f"{faint('magnitude') * dtype.is_complex} {low} {between} {high}")
        items.append(f"{faint('mean')} {finite.mean() * reach:.4g}")
        items += [f"{faint('std')} {finite.std(ddof=1) * reach:.4g}"] if finite.size > 1 else []
    marks = (
        (NAN, "NaN", np.isnan(values)),
        (PLUS_INF, "inf", values == np.inf),
        (MINUS_INF, "-inf", values == -np.inf),
    )
    items += [f"{_swatch(mark)} <b>{found.sum():,} {name}</b>" for mark, name, found in marks if found.any()]
    spans = "".join([f'<span style="display:inline-block;margin-right:14px">{item}</span> ' for item in items])
    total = sum([each.tensor.numel() for each in samples])
    warning = f"Sampled: {values.size:,} of {total:,} {noun}, on an even grid. The rest, NaN included, are not read."
    return scale, f'<div style="margin:2px 0">{spans}</div>' + (remark(warning) if values.size < total else "")


def _swatch(cell: int) -> str:
    return picture(np.full((1, 1), cell, np.uint8), (14, 14), "")


def _panels(matrices: Sequence[tuple[str, NDArray[Any]]], scale: Scale) -> str:
    room = _ROOM if len(matrices) == 1 else _SHARED_ROOM
    panels, blocks = [], set()
    for label, matrix in matrices:
        blocks.add(block := heat_maps.block_for(matrix.shape, room))
        image = picture(scale.cells(heat_maps.pooled(matrix, block)), room, "heat map")
        caption = f'<div style="font-size:11px">{faint(escaped(label))}</div>' if label else ""
        panels.append(
            f'<div style="display:inline-block;vertical-align:top;margin:2px 8px 2px 0">{caption}{image}</div>'
        )
    pooling = remark("Each cell stands for a block, and shows its NaN or its value farthest from zero.")
    return f"<div>{''.join(panels)}</div>" + (pooling if blocks != {(1, 1)} else "")


def _matrices(sample: _Sample, most: int, prefix: str = "") -> tuple[list[tuple[str, NDArray[Any]]], int]:
    """Some matrices in the last two dimensions that have a size, with their indices; and how many there are."""
    shape, values = sample.tensor.shape, sample.values
    inner = [dim for dim in range(len(shape)) if shape[dim] > 1 or len(shape) <= 2][-2:]
    outer = [dim for dim in range(len(shape)) if dim not in inner]
    stack = values.reshape(-1, *([1, 1] + [values.shape[dim] for dim in inner])[-2:])
    # Those that hold a NaN come first, and then those with an infinity.
    interest = 2 * np.isnan(stack).any((1, 2)) + np.isinf(stack).any((1, 2))
    matrices = []
    for position in sorted(np.argsort(-interest, stable=True)[:most].tolist()):
        index, rest = [":"] * len(shape), position
        for dim in reversed(outer):
            rest, at = divmod(rest, values.shape[dim])
            index[dim] = str(at * sample.axes[dim].step)
        matrices.append((prefix + (f"[{', '.join(index)}]" if outer else ""), stack[position]))
    return matrices, prod([shape[dim] for dim in outer])


@np.errstate(all="ignore")
def dense(tensor: Tensor, noun: str = "elements") -> str:
    sample = _Sample(tensor)
    scale, legend = _legend([sample], noun)
    matrices, count = _matrices(sample, MAX_PANELS)
    choice = remark(f"{len(matrices)} of {count:,} matrices; those with NaN or infinities are chosen first.")
    return legend + _panels(matrices, scale) + (choice if len(matrices) < count else "")


@np.errstate(all="ignore")
def components(tensors: Sequence[Tensor], count: int) -> str:
    """The first matrix, or the first with a NaN, of each of the first components of a nested tensor."""
    samples = {index: _Sample(each, MAX_READ // MAX_PANELS) for index, each in enumerate(tensors) if each.numel()}
    if not samples:
        return ""
    scale, legend = _legend(list(samples.values()), "elements")
    matrices = [_matrices(sample, 1, f"[{index}]")[0][0] for index, sample in samples.items()]
    choice = remark(f"The first {len(tensors)} of {count:,} components. The rest are not read.")
    return legend + _panels(matrices, scale) + (choice if len(tensors) < count else "")


@np.errstate(all="ignore")
def pattern(tensor: Tensor) -> str:
    """Where the stored entries lie in the last two sparse dimensions. Blocks count as single entries."""
    parts, notes = parts_of(tensor), []
    if tensor.is_sparse:
        sample = _Sample(parts.values)
        shape = (1, 1, *parts.sparse_shape)[-2:]
        notes += ["The other sparse dimensions are laid over the last two."] * (len(parts.sparse_shape) > 2)
    else:
        first = (0,) * len(parts.batch)
        sample = _Sample(parts.values[first])
        height, width = parts.block or (1, 1)
        shape = parts.sparse_shape[-2] // height, parts.sparse_shape[-1] // width
        notes += [f"The first of {prod(parts.batch):,} matrices. The rest are not read."] * (prod(parts.batch) > 1)
        notes += [f"An entry is a block of {height} by {width}."] * bool(parts.block)
    block = heat_maps.block_for(shape, _ROOM)
    grid = -(-shape[0] // block[0]), -(-shape[1] // block[1])
    rows, columns = _cells_of_entries(tensor, sample.axes[0], block)
    places = rows * grid[1] + columns
    counts = np.bincount(places, minlength=prod(grid))
    cells = (BLANK - np.where(counts, np.ceil(LEVELS * (0.35 + 0.65 * counts / counts.max())), 0)).astype(np.uint8)
    values = sample.values.reshape(len(places), -1)
    worst = heat_maps.pooled(values, (1, values.shape[1]))[:, 0]
    np.maximum.at(cells, places, heat_maps.marked(np.zeros(len(places), np.uint8), worst))
    if block != (1, 1):
        notes.append(f"Each cell stands for {counted(block[0], 'row')} and {counted(block[1], 'column')}.")
    image = picture(cells.reshape(grid), _ROOM, "pattern of stored entries")
    legend = _legend([sample], "stored values", is_coloured=False)[1]
    return f'{legend}<div style="margin:2px 0">{image}</div>' + "".join(map(remark, notes))


def _cells_of_entries(tensor: Tensor, entries: Axis, block: tuple[int, int]) -> Sequence[NDArray[Any]]:
    parts = parts_of(tensor)
    if tensor.is_sparse:
        given = [_array(parts.indices[dim], [entries]) for dim in range(len(parts.indices))[-2:]]
        rows, columns = [np.zeros(entries.size, int)] * (2 - len(given)) + given
        return rows // block[0], columns // block[1]
    by_rows, last = tensor.layout in (devices.sparse_csr, devices.sparse_bsr), len(parts.batch)
    lines_in_cell, others_in_cell = block if by_rows else block[::-1]
    # Only where each band of lines starts is read.
    bands = Axis(last, -(-(parts.compressed.size(-1) - 1) // lines_in_cell), lines_in_cell)
    lines = np.searchsorted(_array(parts.compressed, [bands]), np.arange(entries.size) * entries.step, "right") - 1
    others = _array(parts.plain, [entries._replace(dim=last)]).astype(int) // others_in_cell
    return (lines, others) if by_rows else (others, lines)
