"""Sparse linear systems. They are solved on the host, whatever the device."""

from __future__ import annotations

from jittensor.codegen.arguments import Const
from jittensor.codegen.vocabulary import In, Out, like, rolled, vload_first, vstore_first
from jittensor.core import devices
from jittensor.core.tensor import Tensor
from jittensor.dispatch import Buffer, Plan, keys, private
from jittensor.dispatch.layouts import takes_any_layout
from jittensor.kernels.linalg import meta
from jittensor.kernels.sparse_products.matrices import Matrix, lines_of, over_batches
from jittensor.kernels.sparse_products.panels import widest
from jittensor.kernels.sparse_products.products import coalesced
from jittensor.kernels.sparse_products.rows import Rows, rows_of


def _substitute(
    start: int, stop: int, out: Out, rows: Rows, other: In, size: int, length: int, step: int, is_unit: int, width: int
) -> None:
    """An item is some columns of one system. Its rows are taken forwards or backwards, by `step`."""
    chunks = (length + width - 1) // width
    for item in rolled(start, stop):
        column, row = item % chunks * width, item // chunks * size + (0 if step > 0 else size - 1)
        count = length - column
        for _ in rolled(size):
            total, diagonal = vload_first(other, row * length + column, count, 0, width), like(is_unit, other)
            for entry in rolled(rows.offsets[row], rows.offsets[row + 1]):
                known = rows.columns[entry]
                if (row - known) * step > 0:
                    total -= rows.values[entry] * vload_first(out, known * length + column, count, 0, width)
                elif known == row and not is_unit:
                    diagonal = rows.values[entry]
            vstore_first(out, row * length + column, total / diagonal, count)
            row += step


def substitute(
    plan: Plan, out: Buffer, matrix: tuple[Buffer, ...], other: Buffer, size: int, upper: bool, unitriangular: bool
) -> None:
    with plan.on(devices.CPU):
        rows, given = rows_of(plan, *map(plan.fetch, matrix)), plan.contiguous(plan.fetch(other))
        result = out if out.spec.device is devices.CPU else plan.empty(out.shape, out.dtype)
        systems, length, width = rows.height // size, out.shape[1], widest(plan, given)
        arguments = (result, rows, given, size, length, -1 if upper else 1, int(unitriangular), Const(width))
        plan.launch(_substitute, systems * -(-length // width), 2.0 * (size + rows.entries / systems), *arguments)
    if result is not out:
        plan.transfer(out, result)


def _factor_and_solve(matrix: tuple[Tensor, ...], other: Tensor) -> Tensor:
    from scipy.sparse import csc_array
    from scipy.sparse.linalg import splu

    # Rows are the columns of the transpose.
    transpose = csc_array(tuple([each.numpy(force=True) for each in matrix[::-1]]), (len(other),) * 2, copy=True)
    try:
        factors = splu(transpose)
    except RuntimeError as error:
        raise RuntimeError(f"the solver failed because the matrix is singular or not finite ({error})") from None
    solution = other.new_empty(other.shape, device=devices.CPU)
    solution.numpy()[...] = factors.solve(other.numpy(force=True), trans="T")
    return solution.to(other.device)


@takes_any_layout
def solve_sparse(
    structure: Tensor, transposed: bool, values: Tensor, other: Tensor, upper: bool | None, unitriangular: bool
) -> Tensor:
    if other.is_meta or not other.numel():
        return other.new_empty(other.shape)
    matrix = lines_of(structure, transposed).holding(values)
    if upper is None:
        return _factor_and_solve(matrix, other)
    return private.substitute(matrix, other, structure.shape[-1], upper, unitriangular)


def _solve(A: Tensor, B: Tensor, transposed: bool, upper: bool | None, unitriangular: bool) -> Tensor:
    """`upper` describes A after it is transposed."""
    if B._spec.prefix or not A._spec.prefix.startswith("Sparse"):
        raise RuntimeError("the matrix must be sparse, and the right-hand side strided")
    keys.common_device([A._spec, B._spec])
    meta.check_same_dtype(A._spec, B._spec)
    meta.solution_shape(A._spec, B._spec)
    matrix = Matrix.of(coalesced(A), transposed)
    return over_batches(lambda flat: private.solve_sparse(*matrix, flat, upper, unitriangular), matrix, B)


def spsolve(A: Tensor, B: Tensor, left: bool) -> Tensor:
    if B.ndim == 1 or B.shape == A.shape[:-1]:
        return _solve(A, B.unsqueeze(-1), not left, None, False).squeeze(-1).contiguous()
    return (_solve(A, B, False, None, False) if left else _solve(A, B.mT, True, None, False).mT).contiguous()


def solve_triangular(self: Tensor, B: Tensor, upper: bool, left: bool, unitriangular: bool) -> Tensor:
    if left:
        return _solve(self, B, False, upper, unitriangular).contiguous()
    return _solve(self, B.mT, True, not upper, unitriangular).mT.contiguous()


def triangular_solve(
    self: Tensor, A: Tensor, upper: bool, transpose: bool, unitriangular: bool
) -> tuple[Tensor, Tensor]:
    """As in PyTorch, the copy of a sparse matrix is an empty tensor."""
    return _solve(A, self, transpose, upper != transpose, unitriangular).contiguous(), self.new_empty(0)
