"""Planners for CUDA. A kernel is compiled for each dtype and tile width; all else is known only when it runs."""

from __future__ import annotations

import math
from functools import partial
from typing import Any

from jittensor.codegen.arguments import Const, Scratch
from jittensor.codegen.cuda.abi import WARP_SIZE
from jittensor.core import dtypes
from jittensor.dispatch import Plan
from jittensor.kernels.attention import planners
from jittensor.kernels.attention.cuda_blocks import FIGURES, attend, pull_back_keys, pull_back_queries
from jittensor.kernels.attention.cuda_rows import KEYS_PER_STEP, THREADS, attend_span, join_spans
from jittensor.kernels.attention.cuda_tiles import Tiling, shared_elements
from jittensor.kernels.attention.dropout import KEYS_PER_DRAW
from jittensor.kernels.attention.problem import Gradients, Method, Options, Problem, Work, widest_window
from jittensor.kernels.matmul.matrices import with_adjacent_columns
from jittensor.kernels.matmul.tensor_cores import TENSOR_CORE_ARCHITECTURE
from jittensor.runtime.cuda import session

# By element size and tile width: a warp's rows and a tile's columns, as many as the registers hold.
_FORWARD_SHAPES = {
    2: {32: (32, 64), 64: (32, 64), 128: (32, 32)},
    4: {32: (16, 64), 64: (16, 64), 128: (16, 32)},
    8: {64: (16, 16)},
}
_BACKWARD_SHAPES = {
    2: {32: (16, 64), 64: (16, 64), 128: (16, 32)},
    4: {32: (16, 64), 64: (16, 64), 128: (16, 32)},
    8: {64: (16, 16)},
}
_WARPS, _NARROWEST_TILE = 4, 16
# Without tensor cores, or with sequences or dropout, the backward pass spills on wider chunks of a head.
_NARROW_CHUNK = 64
# Square tiles leave registers for the loop over chunks, and load the least for each score.
_CHUNKED_HALVES = {128: (16, 64)}
# The most shared memory for a block, by compute capability. The others, and the emulator, have at least the default.
_SHARED_KIB, _DEFAULT_SHARED_KIB = {75: 64, 80: 163, 90: 227}, 99

_MOST_DECODED_QUERIES = 4
# Keys are split until there are this many blocks, but a short sequence is not worth a second launch.
_ENOUGH_BLOCKS, _MOST_SPANS, _LONGEST_UNSPLIT, _LONGEST_SPAN = 512, 64, 512, 2048


def _tile_dtype(plan: Plan, dtype: dtypes.dtype) -> dtypes.dtype:
    """Halves stay so only for tensor cores."""
    return dtype if session.architecture(plan.device) >= TENSOR_CORE_ARCHITECTURE else dtypes.compute_type(dtype)


def _tiling(shapes: dict[int, tuple[int, int]], size: int, features: int, warps: int) -> Tiling:
    width = min([each for each in shapes if each >= features], default=max(shapes))
    (warp_rows, columns), piece, on_tensor_cores, is_chunked = shapes[width], 16 // size, size == 2, features > width
    row_lanes = 4 if on_tensor_cores else 8
    return Tiling(
        on_tensor_cores=on_tensor_cores,
        is_chunked=is_chunked,
        rows=warps * warp_rows,
        columns=columns,
        width=width,
        pitch=width + piece,
        spare_pitch=0 if on_tensor_cores else columns + 4 * piece,
        row_lanes=row_lanes,
        own_rows=warp_rows * row_lanes // WARP_SIZE,
        own_columns=columns // row_lanes,
        own_features=width // row_lanes,
        run=2 if on_tensor_cores else min(piece, columns // row_lanes),
    )


def _arrange(plan: Plan, problem: Problem, is_backward: bool) -> tuple[int, Tiling, tuple[Any, ...]]:
    """A block's threads, tiling and shared memory. It has as many warps as the shared memory allows."""
    dtype, features = problem.query[0].dtype, max(problem.features, problem.value_features)
    shapes = (_BACKWARD_SHAPES if is_backward else _FORWARD_SHAPES)[dtype.itemsize]
    is_chunked, is_plain = features > max(shapes), problem.band is None and problem.dropout is None
    if is_chunked and is_backward and (dtype.itemsize > 2 or not is_plain):
        shapes = {_NARROW_CHUNK: shapes[_NARROW_CHUNK]}
    elif is_chunked and not is_backward and dtype.itemsize == 2:
        shapes = _CHUNKED_HALVES
    if problem.band is not None and (is_backward or dtype.itemsize == 2):
        # A sequence's lengths and window take registers, so its tiles are narrower.
        shapes = {width: (rows, max(columns // 2, _NARROWEST_TILE)) for width, (rows, columns) in shapes.items()}
    architecture = 0 if session.is_emulated() else session.architecture(plan.device)
    # One KiB is left for the figures of `pull_back_keys`.
    room, warps = _SHARED_KIB.get(architecture, _DEFAULT_SHARED_KIB) - 1 << 10, _WARPS
    while True:
        if is_backward and (warps < _WARPS or is_chunked):
            # Chunks, and tiles that fewer threads load, take more registers, so the tiles are narrower.
            shapes = {width: (rows, _NARROWEST_TILE) for width, (rows, _) in shapes.items()}
        tiling = _tiling(shapes, dtype.itemsize, features, warps)
        count = shared_elements(1 + is_backward, tiling)
        draws = tiling.rows * tiling.columns // KEYS_PER_DRAW if problem.dropout else 0
        if count * dtype.itemsize + draws <= room:
            return warps * WARP_SIZE, tiling, (Scratch(dtype, count), Scratch(dtypes.uint8, draws) if draws else None)
        warps //= 2


def _heads(planes: int, work: Work) -> int:
    return planes // work.sequences.total if work.sequences else planes


def _grid(work: Work, planes: int, rows: int, features: int, tiling: Tiling) -> tuple[int, int, int, int]:
    """Heads, tiles of rows and chunks of features, and the `spacing` by which `locate` finds a tile's sequence."""
    tiles, spacing, sequences = -(-rows // tiling.rows), 0, work.sequences
    if sequences and sequences.is_packed:
        tiles, spacing = rows // tiling.rows + sequences.total, 1
    elif sequences:
        tiles, spacing = tiles * sequences.total, tiles
    return _heads(planes, work), tiles, max(1, -(-features // tiling.width)), spacing


def _decode(plan: Plan, problem: Problem, work: Work) -> None:
    items, statistics, run = work.planes * problem.queries, problem.statistics[0], 16 // problem.key[0].dtype.itemsize
    keys = max(1, min(widest_window(problem, work), problem.queries + problem.upper))
    wanted = 1 if keys <= _LONGEST_UNSPLIT else min(-(-_ENOUGH_BLOCKS // max(items, 1)), _MOST_SPANS)
    length = min(-(-keys // (wanted * KEYS_PER_STEP)) * KEYS_PER_STEP, _LONGEST_SPAN)
    spans, dtype = -(-keys // length), statistics.dtype
    parts = plan.empty((items, spans, problem.value_features + 2), dtype) if spans > 1 else statistics
    common = (problem, work.sequences, _heads(work.planes, work), parts)
    memory = (Scratch(dtype, length), Scratch(dtype, THREADS * run))
    plan.launch_blocks(attend_span, items * spans, THREADS, *common, (items, spans, length), *memory)
    if spans > 1:
        plan.for_each(join_spans, items * (problem.value_features + 1), spans, *common, spans)


def _launch_tiles(plan: Plan, problem: Problem, work: Work) -> None:
    threads, tiling, memory = _arrange(plan, problem, is_backward=False)
    grid = _grid(work, work.planes, work.query_rows, problem.value_features, tiling)
    plan.launch_blocks(attend, math.prod(grid[:3]), threads, problem, work.sequences, grid, Const(tiling), *memory)


def _launch_backward(plan: Plan, problem: Problem, work: Work, grads: Gradients) -> None:
    computed, is_packed = problem.statistics[0].dtype, bool(work.sequences and work.sequences.is_packed)
    threads, tiling, memory = _arrange(plan, problem, is_backward=True)
    saved = plan.empty((_heads(work.planes, work) if is_packed else work.planes, work.query_rows, FIGURES), computed)
    sizes = (work.query_rows, saved.numel // FIGURES * is_packed)
    common: tuple[Any, ...] = (threads, problem, work.sequences, grads, saved, sizes)
    grid = _grid(work, work.planes, work.query_rows, problem.features, tiling)
    plan.launch_blocks(pull_back_queries, math.prod(grid[:3]), *common, grid, Const(tiling), *memory)
    grid = _grid(work, work.key_planes, work.key_rows, max(problem.features, problem.value_features), tiling)
    rest = (*memory, Scratch(computed, FIGURES * tiling.columns), work.planes // work.key_planes)
    plan.launch_blocks(pull_back_keys, math.prod(grid[:3]), *common, grid, Const(tiling), *rest)


def _forward(plan: Plan, dtype: dtypes.dtype, queries: int, options: Options) -> Method:
    if options.seed is None and queries <= _MOST_DECODED_QUERIES:
        return Method(dtype, with_adjacent_columns, _decode)
    return Method(_tile_dtype(plan, dtype), with_adjacent_columns, _launch_tiles)


def _backward(plan: Plan, dtype: dtypes.dtype) -> Method:
    return Method(_tile_dtype(plan, dtype), with_adjacent_columns, _launch_backward)


attention = partial(planners.dense, _forward)
attention_backward = partial(planners.dense_backward, _backward)
sequence_attention = partial(planners.of_sequences, _forward)
sequence_attention_backward = partial(planners.of_sequences_backward, _backward)
