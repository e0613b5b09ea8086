"""Tiles in shared memory, and their products in registers: on tensor cores, or with plain multiply-adds.

A block keeps some rows of one operand, and passes over the rows of another, which give the columns of the scores.
Each warp has rows of its own. A thread's share of a product is a local array, row by row, and `own_row` and
the functions after it say where its elements belong. A matrix is (pointer, row stride, rows, columns),
and then, if it may be in pages, those and their stride.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, NamedTuple

from jittensor.codegen.cuda.abi import WARP_SIZE
from jittensor.codegen.cuda.vocabulary import (
    architecture,
    block_size,
    is_emulated,
    load_wide,
    ptx,
    shuffle_xor,
    store_wide,
    sync_block,
    sync_warp,
    thread_index,
)
from jittensor.codegen.vocabulary import (
    In,
    Out,
    Scalar,
    Vec,
    address_of,
    convert,
    dtype_of,
    fma,
    lane,
    like,
    local,
    rolled,
    splat,
    unroll,
    with_lane,
)
from jittensor.core.dtypes import int32, int64
from jittensor.kernels.attention.sequences import page_of
from jittensor.kernels.matmul.tensor_cores import (
    finish_copies,
    load_matrices,
    multiply_fragments,
    pack_halves,
    start_copy,
)


class Tiling(NamedTuple):
    """Constants of a kernel."""

    on_tensor_cores: bool
    is_chunked: bool  # whether heads are wider than a tile, so that a block makes only `width` features of its result
    rows: int
    columns: int
    width: int
    pitch: int  # of a tile: 16 bytes more than its width, which puts the pieces of 8 rows in different banks
    spare_pitch: int  # of the weights, which pass through shared memory between plain products
    row_lanes: int  # how many lanes share a row
    own_rows: int
    own_columns: int
    own_features: int
    run: int  # how many of a thread's features are adjacent


def steps(count: int) -> Iterable[int]:
    """A loop over registers. The emulator has no use for them, and compiles far sooner without."""
    if is_emulated():
        return rolled(count)
    return unroll(count)


def fill(registers: Out, count: int, value: float) -> None:
    for i in steps(count):
        registers[i] = value


def _thread() -> int:
    """`thread_index`, read afresh. LLVM would lift all that follows from it out of loops, and run out of registers."""
    if is_emulated():
        return thread_index()
    return convert(ptx("mov.u32 $0, %tid.x;", int32), int64) & block_size() - 1


def place_in_row(tiling: Tiling) -> int:
    # 16-byte loads of shared memory go twice as fast if lanes k and k ^ 1, or k and k ^ 2, read the same address.
    return _thread() & 3 if tiling.on_tensor_cores else _thread() >> 1 & 7


def own_row(i: int, tiling: Tiling) -> int:
    thread = _thread()
    first = thread >> 2 & 7 if tiling.on_tensor_cores else thread & 1 | thread >> 3 & 2
    return first + row_offset(thread // WARP_SIZE * tiling.own_rows + i, tiling)


def row_offset(i: int, tiling: Tiling) -> int:
    return i * (WARP_SIZE // tiling.row_lanes)


def first_column(tiling: Tiling) -> int:
    return _first_feature(tiling) if tiling.on_tensor_cores else place_in_row(tiling)


def column_offset(j: int, tiling: Tiling) -> int:
    """How far a thread's column j is from its first."""
    return (j & -2) * tiling.row_lanes + (j & 1) if tiling.on_tensor_cores else j * tiling.row_lanes


def _first_feature(tiling: Tiling) -> int:
    """A thread has a run of features from here, and another after each run of the row's other lanes."""
    return place_in_row(tiling) * tiling.run


def over_row(x: Scalar, combine: Any, tiling: Tiling) -> Scalar:
    """`combine` over the lanes that share a row."""
    x = combine(x, shuffle_xor(x, 2))
    if tiling.on_tensor_cores:
        return combine(x, shuffle_xor(x, 1))
    x = combine(x, shuffle_xor(x, 4))
    return combine(x, shuffle_xor(x, 8))


def tiles_in(shared: Out, kept: int, tiling: Tiling) -> tuple[Out, ...]:
    """Two tiles for passing rows, the spare memory, and then one or two `kept` tiles. Constant offsets cost nothing."""
    passing = tiling.columns * tiling.pitch
    first = shared + (2 * passing + tiling.rows * tiling.spare_pitch)
    return (shared, shared + passing, shared + 2 * passing, first, first + tiling.rows * tiling.pitch)[: 3 + kept]


def shared_elements(kept: int, tiling: Tiling) -> int:
    return (2 * tiling.columns + kept * tiling.rows) * tiling.pitch + tiling.rows * tiling.spare_pitch


def is_in_runs(pointer: In, row_stride: int, columns: int, run: int) -> bool:
    """Whether rows consist of aligned runs of so many elements."""
    return (address_of(pointer) & run * dtype_of(pointer).itemsize - 1 | (row_stride | columns) & run - 1) == 0


def _within(count: int, limit: int) -> Any:
    return convert(max(0, min(count, limit)), int32)


def _start_paged_tile(tile: Out, height: int, matrix: Any, top: int, left: int, tiling: Tiling) -> None:
    pointer, stride, rows, columns, pages, page_stride = matrix
    piece = 16 // dtype_of(tile).itemsize
    is_aligned = is_in_runs(pointer, stride | page_stride, columns, piece)
    for first in rolled(0, height * tiling.width, block_size() * piece):
        at = first + _thread() * piece
        row, column = at // tiling.width, at & tiling.width - 1
        number, place = page_of(pages, min(top + row, rows - 1))
        source, target = pointer + (number * page_stride + place * stride + left + column), row * tiling.pitch + column
        present = columns - left - column if row < rows - top else 0
        if is_aligned:
            start_copy(tile, target, source, present > 0)
        else:
            for n in rolled(piece):
                tile[target + n] = source[n] if n < present else 0.0


def start_tile(tile: Out, height: int, matrix: Any, top: int, left: int, tiling: Tiling) -> None:
    """Begin to fill a tile, with zeros where it reaches beyond the matrix."""
    if len(matrix) > 4:  # noqa: SIM102 (a constant test)
        if matrix[4].size:
            _start_paged_tile(tile, height, matrix, top, left, tiling)
            return
    pointer, stride, rows, columns = matrix[:4]
    piece, source = 16 // dtype_of(tile).itemsize, pointer + (top * stride + left)
    if is_in_runs(pointer, stride, columns, piece):
        # Eight lanes take a line of the cache, and then the row's next, which needs no new address.
        across, thread = min(8, tiling.width // piece), _thread()
        row, column, down = thread // across, thread % across * piece, block_size() // across
        rows_left = _within(rows - top, height) - convert(row, int32)
        columns_left = _within(columns - left, tiling.width) - convert(column, int32)
        target, source = tile + (row * tiling.pitch + column), source + (row * stride + column)
        for i in steps(height // down):
            for j in steps(tiling.width // (across * piece)):
                skip = j * across * piece
                is_present = (convert(i * down, int32) < rows_left) & (convert(skip, int32) < columns_left)
                start_copy(target, i * down * tiling.pitch + skip, source + skip, is_present)
            source += down * stride
    else:
        for first in rolled(0, height * tiling.width, block_size()):
            at = first + _thread()
            row, column = at // tiling.width, at & tiling.width - 1
            is_present = (row < rows - top) & (column < columns - left)
            tile[row * tiling.pitch + column] = source[row * stride + column] if is_present else 0.0


def finish_tiles() -> None:
    """After this, the tiles that were begun are whole, and the block has finished with what it read before."""
    finish_copies()
    sync_block()


def _add_fragments(sums: Out, at: int, per_row: int, a: Any, b: Any, dtype: Any) -> None:
    """Add a 16 x 16 product, of which a thread has four columns in each of two rows."""
    for side in steps(2):
        upper, lower = sums + (at + 2 * side), sums + (at + 2 * side + per_row)
        before, half = (upper[0], upper[1], lower[0], lower[1]), (b[2 * side], b[2 * side + 1])
        upper[0], upper[1], lower[0], lower[1] = multiply_fragments(a, half, before, dtype)


def _dot_on_tensor_cores(scores: Out, kept: In, passing: In, tiling: Tiling) -> None:
    pitch, per_row, thread = tiling.pitch, tiling.own_columns, _thread()
    kept += (thread // WARP_SIZE * 8 * tiling.own_rows + (thread & 15)) * pitch + (thread >> 1 & 8)
    passing += (thread & 7 | thread >> 1 & 8) * pitch + (thread & 8)
    words = local(int32, 2 * tiling.own_rows)
    for k in steps(tiling.width // 16):
        for i in steps(tiling.own_rows // 2):
            a = words + 4 * i
            a[0], a[1], a[2], a[3] = load_matrices(kept, 16 * (i * pitch + k), False)
        for j in steps(tiling.columns // 16):
            b = load_matrices(passing, 16 * (j * pitch + k), False)
            for i in steps(tiling.own_rows // 2):
                _add_fragments(scores, 2 * i * per_row + 4 * j, per_row, _fragment(words, i), b, dtype_of(kept))


def _fragment(words: In, i: int) -> tuple[Any, ...]:
    a = words + 4 * i
    return convert(a[0], int32), convert(a[1], int32), convert(a[2], int32), convert(a[3], int32)


def _weigh_on_tensor_cores(sums: Out, weights: In, tile: In, tiling: Tiling) -> None:
    """Two results side by side are laid out as a left operand is, so the weights stay in their lanes."""
    pitch, per_row, dtype = tiling.pitch, tiling.own_features, dtype_of(tile)
    tile += (_thread() & 15) * pitch + (_thread() >> 1 & 8)
    words = local(int32, 2 * tiling.own_rows)
    for k in steps(tiling.columns // 16):
        for word in steps(2 * tiling.own_rows):
            pair = weights + ((word >> 1 & -2 | word & 1) * tiling.own_columns + 4 * k + (word & 2))
            words[word] = pack_halves(pair[0], pair[1], dtype)
        for j in steps(tiling.width // 16):
            b = load_matrices(tile, 16 * (k * pitch + j), True)
            for i in steps(tiling.own_rows // 2):
                _add_fragments(sums, 2 * i * per_row + 4 * j, per_row, _fragment(words, i), b, dtype)


def _dot_plainly(scores: Out, kept: In, passing: In, depth: int, tiling: Tiling) -> None:
    # The sums of a wide tile leave few registers for operands.
    pitch, run, down = tiling.pitch, 2 if tiling.width > 64 else tiling.run, row_offset(1, tiling)
    kept, passing = kept + own_row(0, tiling) * pitch, passing + first_column(tiling) * pitch
    rows = local(splat(like(0, kept), run), tiling.own_rows)
    for first in rolled(0, depth, 4 * run):
        for k in steps(4):
            for i in unroll(tiling.own_rows):
                rows[i] = load_wide(kept + first, i * down * pitch + k * run, run)
            for j in steps(tiling.own_columns):
                column = load_wide(passing + first, j * tiling.row_lanes * pitch + k * run, run)
                for n in unroll(run):
                    for i in unroll(tiling.own_rows):
                        at = i * tiling.own_columns + j
                        scores[at] = fma(lane(rows[i], n), lane(column, n), scores[at])


def _gathered(registers: In, count: int) -> Vec:
    result = splat(registers[0], count)
    for n in unroll(1, count):
        result = with_lane(result, n, registers[n])
    return result


def _weigh_plainly(sums: Out, weights: In, tile: In, spare: Out, tiling: Tiling) -> None:
    """Each lane writes its weights side by side, so a run of them is for rows of the tile that are 8 apart."""
    run, lanes, down = tiling.run, tiling.row_lanes, row_offset(1, tiling) * tiling.spare_pitch
    spare, tile = spare + own_row(0, tiling) * tiling.spare_pitch, tile + _first_feature(tiling)
    for i in steps(tiling.own_rows):
        for j in steps(tiling.own_columns // run):
            own = _gathered(weights + (i * tiling.own_columns + j * run), run)
            store_wide(spare + place_in_row(tiling) * run, i * down + j * lanes * run, own)
    if is_emulated() or architecture() >= 90:
        sync_warp()
    else:
        sync_block()  # for these devices `sync_warp` is assembled with a call, round which registers spill
    rows = local(splat(like(0, tile), run), tiling.own_rows)
    for writer in rolled(lanes):
        for j in steps(tiling.own_columns // run):
            for i in unroll(tiling.own_rows):
                rows[i] = load_wide(spare + writer * run, i * down + j * lanes * run, run)
            for n in unroll(run):
                row = tile + (writer + (j * run + n) * lanes) * tiling.pitch
                for piece in steps(tiling.own_features // run):
                    features = load_wide(row, piece * lanes * run, run)
                    for i in unroll(tiling.own_rows):
                        target = sums + (i * tiling.own_features + piece * run)
                        for m in unroll(run):
                            target[m] = fma(lane(rows[i], n), lane(features, m), target[m])


def _add_dots(scores: Out, kept: In, passing: In, depth: int, tiling: Tiling) -> None:
    if tiling.on_tensor_cores:
        _dot_on_tensor_cores(scores, kept, passing, tiling)
    else:
        _dot_plainly(scores, kept, passing, depth, tiling)


def dot_products(scores: Out, kept: Any, passing: Any, place: tuple[int, int, int], tiling: Tiling) -> None:
    """`kept @ passing.mT`. Each is a tile and its matrix; `place` is their first rows and their first feature."""
    (kept_tile, kept_matrix), (passing_tile, passing_matrix), (top, first, left) = kept, passing, place
    features = kept_matrix[3]
    fill(scores, tiling.own_rows * tiling.own_columns, 0.0)
    if not tiling.is_chunked:
        _add_dots(scores, kept_tile, passing_tile, features, tiling)
        return
    for chunk in rolled(0, features, tiling.width):
        finish_tiles()
        start_tile(kept_tile, tiling.rows, kept_matrix, top, chunk, tiling)
        start_tile(passing_tile, tiling.columns, passing_matrix, first, chunk, tiling)
        finish_tiles()
        _add_dots(scores, kept_tile, passing_tile, min(features - chunk, tiling.width), tiling)
    finish_tiles()
    start_tile(passing_tile, tiling.columns, passing_matrix, first, left, tiling)
    finish_tiles()


def add_weighted(sums: Out, weights: In, tile: In, spare: Out, tiling: Tiling) -> None:
    """`sums += weights @ tile`. There must be a barrier between two uses of `spare`."""
    if tiling.on_tensor_cores:
        _weigh_on_tensor_cores(sums, weights, tile, tiling)
    else:
        _weigh_plainly(sums, weights, tile, spare, tiling)


def write_sums(matrix: Any, top: int, left: int, sums: In, factor: Scalar, tiling: Tiling) -> None:
    pointer, stride, rows, columns = matrix
    run, present = tiling.run, _within(columns - left, tiling.width)
    first, is_wide = _first_feature(tiling), is_in_runs(pointer, stride, columns, run)
    for i in steps(tiling.own_rows):
        row = top + own_row(i, tiling)
        if row < rows:
            target = pointer + (row * stride + left)
            for piece in steps(tiling.own_features // run):
                values = _gathered(sums + (i * tiling.own_features + piece * run), run) * factor
                column = first + piece * run * tiling.row_lanes
                if not is_wide:
                    for n in unroll(run):
                        if convert(column + n, int32) < present:
                            target[column + n] = lane(values, n)
                elif convert(column, int32) < present:
                    store_wide(target, column, values)
