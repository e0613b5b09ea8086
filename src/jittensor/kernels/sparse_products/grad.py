"""The derivatives of these steps are these steps again, so gradients stay sparse at every order."""

from __future__ import annotations

from jittensor.autograd.rules import BILINEAR, derivative, joint
from jittensor.core import devices
from jittensor.core.parts import parts_of
from jittensor.core.tensor import Tensor
from jittensor.dispatch import operator, private
from jittensor.kernels.adjoints import conj, scaled
from jittensor.kernels.sparse.structure import compressed
from jittensor.kernels.sparse_products.matrices import COLUMNS, ROWS, Matrix, extent_of, places_of

Tensors = tuple[Tensor, ...]
_times, _sample = operator("jittensor::sparse_times_dense").call, operator("jittensor::sample_product").call


derivative(
    "jittensor::sparse_times_dense",
    structure=None,
    values=lambda grad, structure, transposed, dense: _sample(structure, transposed, grad, conj(dense)),
    dense=lambda grad, structure, transposed, values: _times(structure, not transposed, conj(values), grad),
    forward=BILINEAR,
)
derivative(
    "jittensor::sample_product",
    structure=None,
    left=lambda grad, structure, transposed, right: _times(structure, transposed, grad, conj(right)),
    right=lambda grad, structure, transposed, left: _times(structure, not transposed, grad, conj(left)),
    forward=BILINEAR,
)
derivative(
    "jittensor::add_to_entries",
    self=lambda grad, beta: scaled(grad, beta),
    structure=None,
    addend=lambda grad, structure: parts_of(structure).pick(grad, structure),
)


def _left_of_sample(grad: Tensor, structures: Tensors, transposed: tuple[bool, ...], right: Tensor) -> Tensor:
    (target, a, b), (flips_target, flips_a, flips_b) = structures, transposed
    return private.sample_sparse_product((a, target, b), (flips_a, flips_target, not flips_b), grad, conj(right))


def _right_of_sample(grad: Tensor, structures: Tensors, transposed: tuple[bool, ...], left: Tensor) -> Tensor:
    (target, a, b), (flips_target, flips_a, flips_b) = structures, transposed
    return private.sample_sparse_product((b, target, a), (flips_b, not flips_target, not flips_a), grad, conj(left))


derivative(
    "jittensor::sample_sparse_product", structures=None, left=_left_of_sample, right=_right_of_sample, forward=BILINEAR
)


def _as_sample(
    values: Tensor, offsets: Tensor, columns: Tensor, structures: Tensors
) -> tuple[Tensors, tuple[bool, ...]]:
    """A product is the sample of itself at its own entries."""
    shape = (len(offsets) - 1, extent_of(structures[1], COLUMNS))
    return (compressed(offsets, columns, values.data, shape, devices.sparse_csr), *structures), (False, False, True)


def _product_tangent(
    structures: Tensors,
    left: Tensor,
    right: Tensor,
    left_tangent: Tensor,
    right_tangent: Tensor,
    values: Tensor,
    offsets: Tensor,
    columns: Tensor,
) -> Tensor:
    where, sample = _as_sample(values, offsets, columns, structures), private.sample_sparse_product
    return sample(*where, left_tangent, right) + sample(*where, left, right_tangent)


derivative(
    "jittensor::sparse_times_sparse",
    structures=None,
    left=lambda grad, offsets, columns, structures, right: _left_of_sample(
        grad, *_as_sample(grad, offsets, columns, structures), right
    ),
    right=lambda grad, offsets, columns, structures, left: _right_of_sample(
        grad, *_as_sample(grad, offsets, columns, structures), left
    ),
    forward=_product_tangent,
)


def _within(matrix: Matrix, upper: bool | None, unitriangular: bool) -> Tensor:
    """The values, with zeros for those that a solver does not read."""
    if upper is None:
        return matrix.values
    rows, columns = places_of(matrix.structure, ROWS), places_of(matrix.structure, COLUMNS)
    if upper == matrix.transposed:
        rows, columns = columns, rows
    return matrix.values.masked_fill(rows >= columns if unitriangular else rows > columns, 0)


def _solve(
    grad: Tensor,
    structure: Tensor,
    transposed: bool,
    values: Tensor,
    upper: bool | None,
    unitriangular: bool,
    result: Tensor,
    needs: tuple[bool, bool],
) -> tuple[Tensor | None, Tensor]:
    other_side = None if upper is None else not upper
    solved = private.solve_sparse(structure, not transposed, conj(values), grad, other_side, unitriangular)
    if not needs[0]:
        return None, solved
    sampled = Matrix(structure, transposed, -_sample(structure, transposed, solved, conj(result)))
    return _within(sampled, upper, unitriangular), solved


def _solution_tangent(
    structure: Tensor,
    transposed: bool,
    values: Tensor,
    values_tangent: Tensor,
    other_tangent: Tensor,
    upper: bool | None,
    unitriangular: bool,
    result: Tensor,
) -> Tensor:
    read = _within(Matrix(structure, transposed, values_tangent), upper, unitriangular)
    change = other_tangent - _times(structure, transposed, read, result)
    return private.solve_sparse(structure, transposed, values, change, upper, unitriangular)


joint("jittensor::solve_sparse", "values other", _solve, constants="structure", forward=_solution_tangent)
