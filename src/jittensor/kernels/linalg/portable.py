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


def factor_lu(index: int, matrices: Out, pivots: Out, rows: int, columns: int, chooses_pivots: int) -> None:
    """Gaussian elimination in place, on dense column-major matrices."""
    steps = min(rows, columns)
    a = matrices + index * rows * columns
    for step in rolled(steps):
        column, chosen = a + step * rows, step
        largest = _pivot_size(column[step])
        for row in rolled(step + 1, rows if chooses_pivots else 0):
            size = _pivot_size(column[row])
            # A NaN is taken, or a zero above it would hide it.
            is_larger = (size > largest) | (isnan(size) & (largest == largest))
            chosen, largest = (row if is_larger else chosen), (size if is_larger else largest)
        pivots[index * steps + step] = chosen + 1
        for other in rolled(columns):
            line = a + other * rows
            line[step], line[chosen] = line[chosen], line[step]
        pivot = column[step]
        for row in rolled(step + 1, rows if pivot != 0 else 0):
            column[row] /= pivot
        for other in rolled(step + 1, columns):
            line = a + other * rows
            factor = line[step]
            for row in rolled(step + 1, rows):
                line[row] -= column[row] * factor


def factor_cholesky(index: int, matrices: Out, size: int) -> None:
    """In place, on the lower triangles of dense column-major matrices. It stops at a pivot that is not positive."""
    a = matrices + index * size * size
    for step in rolled(size):
        column = a + step * size
        for earlier in rolled(step):
            line = a + earlier * size
            factor = conj(line[step])
            for row in rolled(step, size):
                column[row] -= line[row] * factor
        pivot = column[step].real
        if not pivot > 0:
            column[step] = pivot
            return
        root = sqrt(pivot)
        column[step] = root
        for row in rolled(step + 1, size):
            column[row] = _divided(column[row], root)


def substitute(
    index: int, x: Any, a: Any, planes: Planes, size: int, columns: int, is_upper: int, is_unit: int
) -> None:
    """Overwrite a column of `x` with the solution of a triangular system. An upper one is walked from its end."""
    plane, first, direction = divide_unsigned(index, columns), is_upper * (size - 1), 1 - 2 * is_upper
    values, matrix = corner(x, planes, plane, first, index - plane * columns), corner(a, planes, plane, first, first)
    step, down, across = direction * x[1].row, direction * a[1].row, direction * a[1].column
    for row in rolled(size):
        value, line = values[row * step], matrix + row * down
        for known in rolled(row):
            value -= line[known * across] * values[known * step]
        values[row * step] = value if is_unit else value / line[row * across]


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


def clear_triangle(index: int, matrices: Out, rows: int, columns: int, keeps_upper: int) -> None:
    """In one column of dense column-major matrices, zero what lies on one side of the diagonal."""
    column = index - divide_unsigned(index, columns) * columns
    for row in range(column + 1 if keeps_upper else 0, rows if keeps_upper else min(column, rows)):
        matrices[index * rows + row] = 0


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
