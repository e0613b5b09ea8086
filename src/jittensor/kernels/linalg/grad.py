"""The derivatives of solvers, determinants and the triangular factorisations. Two more modules hold the others."""

from __future__ import annotations

from jittensor.autograd.rules import derivative, joint
from jittensor.autograd.wrappers import across_batches
from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten, private
from jittensor.kernels.linalg import grad_orthogonal, grad_spectral  # noqa: F401
from jittensor.kernels.linalg.composite import epsilon, is_taped
from jittensor.kernels.linalg.solvers import Gradients, diagonals, identity, per_matrix

_solve = aten.linalg_solve_triangular


def _triangle(x: Tensor, upper: bool, is_strict: bool) -> Tensor:
    return x.triu(int(is_strict)) if upper else x.tril(-int(is_strict))


def _solve_triangular(
    grad: Tensor, self: Tensor, result: Tensor, upper: bool, left: bool, unitriangular: bool, needs: tuple[bool, ...]
) -> Gradients:
    of_B = _solve(self.mH, grad, upper=not upper, left=left, unitriangular=unitriangular)
    if not needs[0]:
        return None, of_B
    return _triangle(-of_B @ result.mH if left else result.mH @ -of_B, upper, unitriangular), of_B


def _solve_triangular_tangent(
    self: Tensor, self_tangent: Tensor, B_tangent: Tensor, result: Tensor, upper: bool, left: bool, unitriangular: bool
) -> Tensor:
    change = _triangle(self_tangent, upper, unitriangular)
    rest = B_tangent - (change @ result if left else result @ change)
    return _solve(self, rest, upper=upper, left=left, unitriangular=unitriangular)


joint("linalg_solve_triangular", "self B", _solve_triangular, forward=_solve_triangular_tangent)


def _cholesky(grad: Tensor, result: Tensor, upper: bool) -> Tensor:
    """The gradient is Hermitian, as the input is taken to be."""
    L, grad = (result.mH, grad.mH) if upper else (result, grad)
    inner = (L.mH @ grad).tril() * 0.5
    return _solve(L, _solve(L.mH, inner + inner.tril(-1).mH, upper=True), upper=False, left=False)


def _cholesky_tangent(self_tangent: Tensor, result: Tensor, upper: bool) -> Tensor:
    L = result.mH if upper else result
    inner = _solve(L.mH, _solve(L, self_tangent, upper=False), upper=True, left=False)
    tangent = L @ ((inner.tril() + inner.mH.tril(-1)) * 0.5)
    return tangent.mH if upper else tangent


derivative("linalg_cholesky_ex", self=_cholesky, forward=_cholesky_tangent)


# As in PyTorch, these two differentiate the factor's product with its adjoint, in which both triangles count.


def _to_factor(of_product: Tensor, factor: Tensor, upper: bool) -> Tensor:
    both = of_product + of_product.mH
    return factor @ both if upper else both @ factor


def _from_factor(tangent: Tensor, factor: Tensor, upper: bool) -> Tensor:
    half = factor.mH @ tangent if upper else tangent @ factor.mH
    return half + half.mH


def _cholesky_solve(grad: Tensor, input2: Tensor, result: Tensor, upper: bool, needs: tuple[bool, ...]) -> Gradients:
    of_self = aten.cholesky_solve(grad, input2, upper)
    return of_self, _to_factor(-of_self @ result.mH, input2, upper) if needs[1] else None


joint(
    "cholesky_solve",
    "self input2",
    _cholesky_solve,
    forward=lambda self_tangent, input2, input2_tangent, result, upper: aten.cholesky_solve(
        self_tangent - _from_factor(input2_tangent, input2, upper) @ result, input2, upper
    ),
)
derivative(
    "cholesky_inverse",
    self=lambda grad, self, result, upper: _to_factor(-result @ grad @ result, self, upper),
    forward=lambda self, self_tangent, result, upper: -result @ _from_factor(self_tangent, self, upper) @ result,
)
derivative(
    "linalg_inv_ex",
    A=lambda grad, inverse: (adjoint := inverse.mH) @ -grad @ adjoint,
    forward=lambda A_tangent, inverse: inverse @ -A_tangent @ inverse,
)
derivative(
    "jittensor::swap_rows",
    self=lambda grad, pivots, undoes: private.swap_rows(grad, pivots, not undoes),
    pivots=None,
    forward=lambda self_tangent, pivots, undoes: private.swap_rows(self_tangent, pivots, undoes),
)


def _lu_factor(grad: Tensor, LU: Tensor, pivots: Tensor) -> Tensor:
    """The leading square is factored alone. The rows below it, or the columns beside it, are solved for."""
    count = pivots.shape[-1]
    square, leading = LU[..., :count, :count], grad[..., :count, :count]
    of_lower, of_upper = (square.tril(-1) + identity(LU, count)).mH @ leading, leading @ square.triu().mH
    if LU.shape[-1] > count:
        of_lower = of_lower - grad[..., count:] @ LU[..., count:].mH
    if LU.shape[-2] > count:
        of_upper = of_upper - LU[..., count:, :].mH @ grad[..., count:, :]
    inner, adjoint = of_lower.tril(-1) + of_upper.triu(), square.mH
    if LU.shape[-2] > count:
        inner = aten.cat([_solve(adjoint, inner, upper=True, unitriangular=True), grad[..., count:, :]], -2)
        return private.swap_rows(_solve(adjoint, inner, upper=False, left=False), pivots, True)
    inner = _solve(adjoint, inner, upper=False, left=False)
    inner = aten.cat([inner, grad[..., count:]], -1) if LU.shape[-1] > count else inner
    return private.swap_rows(_solve(adjoint, inner, upper=True, unitriangular=True), pivots, True)


def _lu_factor_tangent(A_tangent: Tensor, LU: Tensor, pivots: Tensor) -> Tensor:
    count = pivots.shape[-1]
    square, change = LU[..., :count, :count], private.swap_rows(A_tangent, pivots, False)
    top = _solve(square, change[..., :count, :], upper=False, unitriangular=True)
    inner = _solve(square, top[..., :count], upper=True, left=False)
    lower, upper = inner.tril(-1), inner.triu()
    leading = lower + square.tril(-1) @ lower + upper @ square.triu()
    if LU.shape[-2] > count:
        below = _solve(square, change[..., count:, :], upper=True, left=False) - LU[..., count:, :] @ upper
        return aten.cat([leading, below], -2)
    return aten.cat([leading, top[..., count:] - lower @ LU[..., count:]], -1)


derivative("linalg_lu_factor_ex", A=_lu_factor, forward=_lu_factor_tangent)


def _solve_again(A: Tensor, LU: Tensor, pivots: Tensor, B: Tensor, adjoint: bool) -> Tensor:
    """With the factorisation that was kept, unless the solution must be differentiable in `A`."""
    if is_taped(A):
        return private.solve_square(A.mH if adjoint else A, B, False)[0]
    return aten.linalg_lu_solve(LU.detach(), pivots, B, adjoint=adjoint)


def _solve_square(grad: Tensor, A: Tensor, LU: Tensor, pivots: Tensor, result: Tensor, needs: tuple[bool]) -> Gradients:
    of_B = _solve_again(A, LU, pivots, grad, adjoint=True)
    return -of_B @ result.mH if needs[0] else None, of_B


joint(
    "jittensor::solve_square",
    "A B",
    _solve_square,
    forward=lambda A, A_tangent, B_tangent, LU, pivots, result: _solve_again(
        A, LU, pivots, B_tangent - A_tangent @ result, adjoint=False
    ),
)


def _scaled_inverse(A: Tensor) -> Tensor:
    return aten.linalg_inv_ex(A)[0] * per_matrix(aten.linalg_det(A))


def _cofactors(A: Tensor, LU: Tensor, pivots: Tensor) -> Tensor:
    """The conjugates of the cofactors: `det * inverse`, adjoint, of a matrix whose zero pivots are moved off zero."""
    size, LU = A.shape[-1], LU.detach()
    if not size:
        return A * 0
    eye, largest = identity(A, size), diagonals(LU).abs().amax(-1, keepdim=True)
    shift = aten.where(diagonals(LU) == 0, aten.where(largest == 0, 1, largest), 0)
    if not is_taped(A):
        # Nothing cancels in the triangular solutions, so the shift can be far below rounding.
        LU = LU.clone()
        diagonals(LU).add_(shift, alpha=epsilon(A) ** 2)
        is_kept = pivots == aten.arange(1, size + 1, dtype=pivots.dtype, device=A.device)
        det = aten.where(is_kept, diagonals(LU), -diagonals(LU)).prod(-1)
        return aten.linalg_lu_solve(LU, pivots, eye, adjoint=True) * per_matrix(det.conj())
    if A.is_meta or not across_batches(shift).any():
        return _scaled_inverse(A).mH
    # Higher derivatives do cancel, so the shift is large. The cofactors are polynomials in it, whose value at no shift
    # is interpolated from two on each side: exactly, for up to three zero pivots.
    change = private.swap_rows((LU.tril(-1) + eye) * (shift * epsilon(A) ** (1 / 6)).unsqueeze(-2), pivots, True)
    near, far = [_scaled_inverse(A + step) + _scaled_inverse(A - step) for step in (change, 2 * change)]
    return ((4 * near - far) / 6).mH


derivative(
    "jittensor::factored_det",
    A=lambda grad, A, LU, pivots: per_matrix(grad) * _cofactors(A, LU, pivots),
    forward=lambda A, A_tangent, LU, pivots: (_cofactors(A, LU, pivots).conj() * A_tangent).sum((-2, -1)),
)


def _slogdet(grads: Gradients, A: Tensor, LU: Tensor, pivots: Tensor, sign: Tensor) -> Tensor:
    of_sign, weight = grads[:2]
    weight = aten.zeros_like(sign) if weight is None else weight
    if of_sign is not None and A.is_complex():
        weight = weight + 1j * (of_sign * sign.conj()).imag
    elif grads[1] is None:
        return aten.zeros_like(A)
    return per_matrix(weight) * _solve_again(A, LU, pivots, identity(A, A.shape[-1]), adjoint=True)


def _slogdet_tangent(A: Tensor, A_tangent: Tensor, LU: Tensor, pivots: Tensor, sign: Tensor) -> Gradients:
    trace = diagonals(_solve_again(A, LU, pivots, A_tangent, adjoint=False)).sum(-1)
    return 1j * trace.imag * sign if A.is_complex() else aten.zeros_like(sign), aten.real(trace)


derivative("jittensor::factored_slogdet", A=_slogdet, forward=_slogdet_tangent)
