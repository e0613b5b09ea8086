"""Kernels whose item is a matrix or a column. They factor and solve small matrices on any device, without LAPACK."""

from __future__ import annotations

import math
from typing import Any

from jittensor.codegen.vocabulary import (
    In,
    Out,
    Scalar,
    cast,
    conj,
    divide_unsigned,
    is_complex,
    isnan,
    like,
    on_gpu,
    report,
    rolled,
    sqrt,
    vany,
    vload,
    vstore,
    where,
)
from jittensor.core import dtypes
from jittensor.kernels.matmul.matrices import Planes, corner


def _pivot_size(x: Scalar) -> Scalar:
    """LAPACK's measure, so that both choose the same rows."""
    if is_complex(x):
        return abs(x.real) + abs(x.imag)
    return abs(x)


def _divided(x: Scalar, divisor: Scalar) -> Scalar:
    """By a real number."""
    if is_complex(x):
        return complex(x.real / divisor, x.imag / divisor)
    return x / divisor


# A function with a `width` takes that many problems, interleaved: element e of each is in the Vec at `e * width`.


def lu_in_place(a: Out, pivots: Out, rows: int, columns: int, chooses_pivots: int, width: int) -> None:
    """Gaussian elimination of a dense column-major matrix."""
    pitch = rows * width
    for step in rolled(min(rows, columns)):
        column, top = a + step * pitch, step * width
        largest = _pivot_size(vload(column, top, width))
        chosen = like(step, largest)
        for row in rolled(step + 1, rows if chooses_pivots else 0):
            size = _pivot_size(vload(column, row * width, width))
            # A NaN is taken, or a zero above it would hide it.
            is_larger = (size > largest) | (isnan(size) & ~isnan(largest))
            chosen, largest = where(is_larger, like(row, largest), chosen), where(is_larger, size, largest)
        vstore(pivots, top, chosen + 1)
        for row in rolled(step + 1, rows):
            is_chosen = chosen == like(row, largest)
            for other in rolled(columns if vany(is_chosen) else 0):
                line = a + other * pitch
                upper, lower = vload(line, top, width), vload(line, row * width, width)
                vstore(line, top, where(is_chosen, lower, upper))
                vstore(line, row * width, where(is_chosen, upper, lower))
        pivot = vload(column, top, width)
        for at in rolled(top + width, pitch, width):
            vstore(column, at, vload(column, at, width) / where(pivot == 0, 1, pivot))
        for other in rolled(step + 1, columns):
            line = a + other * pitch
            subtract_multiple(line, column, vload(line, top, width), top + width, pitch, width)


def subtract_multiple(target: Out, source: In, factor: Any, start: int, stop: int, width: int) -> None:
    for at in rolled(start, stop, width):
        vstore(target, at, vload(target, at, width) - vload(source, at, width) * factor)


def cholesky_in_place(a: Out, size: int, width: int) -> None:
    """From the lower triangle of a dense column-major matrix. A pivot that is not positive stays on the diagonal."""
    pitch = size * width
    for step in rolled(size):
        column, top = a + step * pitch, step * width
        for earlier in rolled(step):
            line = a + earlier * pitch
            factor = conj(vload(line, top, width))
            subtract_multiple(column, line, factor, top, pitch, width)
            vstore(column, earlier * width, like(0, factor))
        pivot = vload(column, top, width).real
        root = where(pivot > 0, sqrt(pivot), 1)
        vstore(column, top, where(pivot > 0, root, pivot))
        for at in rolled(top + width, pitch, width):
            vstore(column, at, _divided(vload(column, at, width), root))


def substitute_in_place(x: Out, a: In, strides: Any, size: int, is_upper: int, is_unit: int, width: int) -> None:
    """Solve a triangular system. An upper one is walked from its end. `strides` are those of `x` and then of `a`."""
    first, direction = is_upper * (size - 1), 1 - 2 * is_upper
    values, matrix = x + first * strides[0], a + first * (strides[1] + strides[2])
    step, down, across = direction * strides[0], direction * strides[1], direction * strides[2]
    for row in rolled(size):
        value, line = vload(values, row * step, width), matrix + row * down
        for known in rolled(row):
            value -= vload(line, known * across, width) * vload(values, known * step, width)
        vstore(values, row * step, value if is_unit else value / vload(line, row * across, width))


def factor_lu(index: int, matrices: Out, pivots: Out, rows: int, columns: int, chooses_pivots: int) -> None:
    own = pivots + index * min(rows, columns)
    lu_in_place(matrices + index * rows * columns, own, rows, columns, chooses_pivots, 1)


def factor_cholesky(index: int, matrices: Out, size: int) -> None:
    cholesky_in_place(matrices + index * size * size, size, 1)


def substitute(index: int, x: Any, a: Any, planes: Planes, size: int, columns: int, upper: int, unit: int) -> None:
    plane = divide_unsigned(index, columns)
    values, matrix = corner(x, planes, plane, 0, index - plane * columns), corner(a, planes, plane, 0, 0)
    substitute_in_place(values, matrix, (x[1].row, a[1].row, a[1].column), size, upper, unit, 1)


def mirror_triangle(index: int, matrices: Out, size: int) -> None:
    """Complete one column of dense Hermitian matrices from their lower triangles."""
    plane = divide_unsigned(index, size)
    a, column = matrices + plane * size * size, index - plane * size
    for row in rolled(column):
        a[column * size + row] = conj(a[row * size + column])
    a[column * (size + 1)] = a[column * (size + 1)].real


def swap_rows(
    index: int, x: Any, pivots: Any, planes: Planes, rows: int, columns: int, count: int, undoes: int, status: Any
) -> None:
    """In one column, exchange each of the first `count` rows with the one that its pivot names, counting from 1."""
    plane = divide_unsigned(index, columns)
    values, chosen = corner(x, planes, plane, 0, index - plane * columns), corner(pivots, planes, plane, 0, 0)
    for turn in rolled(count):
        row = count - 1 - turn if undoes else turn
        pivot = chosen[row * pivots[1].row]
        if (pivot < 1) | (pivot > rows):
            report(status, pivot)
            return
        here, there = row * x[1].row, (pivot - 1) * x[1].row
        values[here], values[there] = values[there], values[here]


def find_breakdown(index: int, info: Out, matrices: In, rows: int, columns: int, needs_positive: int) -> None:
    """The position, from 1, of the first diagonal element that is zero or not positive; else 0."""
    a, found = matrices + index * rows * columns, 0
    for step in rolled(min(rows, columns)):
        value = a[step * (rows + 1)]
        if found == 0 and (not value.real > 0 if needs_positive else value == 0):
            found = step + 1
    info[index] = found


def _widened(x: Scalar) -> Scalar:
    """The CPU takes long diagonals, whose sums and products need the range and digits of a double."""
    if on_gpu():
        return x
    if is_complex(x):
        return cast(x, dtypes.complex128)
    return cast(x, dtypes.float64)


def determinant(index: int, out: Out, factors: In, pivots: In, size: int) -> None:
    a, product = factors + index * size * size, _widened(like(1, factors))
    for step in rolled(size):
        value = a[step * (size + 1)]
        product *= value if pivots[index * size + step] == step + 1 else -value
    out[index] = product


def log_determinant(index: int, signs: Out, logarithms: Out, factors: In, pivots: In, size: int) -> None:
    a, sign, total = factors + index * size * size, _widened(like(1, factors)), _widened(like(0, logarithms))
    for step in rolled(size):
        value = _widened(a[step * (size + 1)])
        magnitude = abs(value)
        if is_complex(value):
            value = like(0, value) if magnitude == 0 else _divided(value, magnitude)
        else:
            value = like(int(value > 0) - int(value < 0), value)
        sign *= value if pivots[index * size + step] == step + 1 else -value
        total += math.log(magnitude)
    signs[index], logarithms[index] = sign + 0, total  # adding 0 clears the sign of a zero
