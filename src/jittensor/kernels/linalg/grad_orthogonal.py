"""The derivatives of the QR factorisation, of products of reflections, and of least squares."""

from __future__ import annotations

from jittensor.autograd.rules import derivative, joint
from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten
from jittensor.kernels.linalg.grad_spectral import pinv_gradient, pinv_tangent
from jittensor.kernels.linalg.solvers import Gradients, Tensors, identity

_solve = aten.linalg_solve_triangular


def _check_mode(Q: Tensor, R: Tensor, mode: str) -> None:
    if mode == "r":
        raise RuntimeError("linalg.qr: the derivative needs Q, so use mode='reduced' instead of 'r'")
    if Q.shape[-1] > R.shape[-1]:
        raise RuntimeError("linalg.qr: the mode 'complete' is not differentiable for more rows than columns")


def _halved_triangle(x: Tensor) -> Tensor:
    """The upper triangle, with half the diagonal."""
    return x.triu() * (1 - 0.5 * identity(x, x.shape[-1]))


def _qr(grads: Gradients, Q: Tensor, R: Tensor, mode: str) -> Tensor:
    """The columns past the leading square only give `Q.mH @ columns`."""
    _check_mode(Q, R, mode)
    (of_Q, of_R), count = grads, Q.shape[-1]
    square, is_wide = R[..., :count], R.shape[-1] > count
    if of_R is None:
        of_R = aten.zeros_like(R)
    if is_wide:
        through_rest = Q @ (R[..., count:] @ of_R[..., count:].mH)
        of_Q = through_rest if of_Q is None else of_Q + through_rest
    inner = of_R[..., :count] @ square.mH
    inner = _halved_triangle(inner if of_Q is None else inner - Q.mH @ of_Q)
    total = Q @ (inner + inner.mH)
    leading = _solve(square.mH, total if of_Q is None else total + of_Q, upper=False, left=False)
    return aten.cat([leading, Q @ of_R[..., count:]], -1) if is_wide else leading


def _qr_tangent(A_tangent: Tensor, Q: Tensor, R: Tensor, mode: str) -> Tensors:
    _check_mode(Q, R, mode)
    count = Q.shape[-1]
    change = _solve(R[..., :count], A_tangent[..., :count], upper=True, left=False)
    inner = Q.mH @ change
    growth = _halved_triangle(inner + inner.mH)
    rest = Q.mH @ A_tangent[..., count:] + (inner - growth).mH @ R[..., count:]
    return change - Q @ growth, aten.cat([growth @ R[..., :count], rest], -1)


derivative("linalg_qr", A=_qr, forward=_qr_tangent)


class _Reflections:
    """All the reflections at once: applied to `other`, they give `other - V @ weights`.

    A reflection's weight is its scale times the projection on its vector of what the reflections before it left,
    which makes a triangular system.
    """

    def __init__(self, input: Tensor, tau: Tensor, other: Tensor, adjoint: bool) -> None:
        self.count, self.spare, self.other, self.adjoint = (
            tau.shape[-1],
            input.shape[-1] - tau.shape[-1],
            other,
            adjoint,
        )
        self.V = input[..., : self.count].tril(-1) + identity(input, input.shape[-2], self.count)
        self.scales = self._as_scales(tau)
        self.overlaps = self._earlier(self.V.mH @ self.V)
        self.system = self.scales * self.overlaps
        projections = self.V.mH @ other
        self.weights = _solve(self.system, self.scales * projections, upper=not adjoint, unitriangular=True)
        self.projections = projections - self.overlaps @ self.weights

    def _as_scales(self, tau: Tensor) -> Tensor:
        return (tau.conj() if self.adjoint else tau).unsqueeze(-1)

    def _earlier(self, pairs: Tensor) -> Tensor:
        return pairs.tril(-1) if self.adjoint else pairs.triu(1)

    def gradients(self, grad: Tensor) -> Tensors:
        of_weights = _solve(self.system.mH, self.V.mH @ -grad, upper=self.adjoint, unitriangular=True)
        of_scales = (of_weights * self.projections.conj()).sum(-1)
        of_projections = self.scales.conj() * of_weights
        pairs = self._earlier(of_projections @ self.weights.mH)
        of_V = self.other @ of_projections.mH - grad @ self.weights.mH - self.V @ (pairs + pairs.mH)
        of_input = aten.constant_pad_nd(of_V.tril(-1), (0, self.spare))
        return of_input, of_scales.conj() if self.adjoint else of_scales, grad + self.V @ of_projections

    def tangent(self, of_input: Tensor, of_tau: Tensor, of_other: Tensor) -> Tensor:
        of_V = of_input[..., : self.count].tril(-1)
        pairs = self.V.mH @ of_V
        of_projections = of_V.mH @ self.other + self.V.mH @ of_other - self._earlier(pairs + pairs.mH) @ self.weights
        sides = self._as_scales(of_tau) * self.projections + self.scales * of_projections
        of_weights = _solve(self.system, sides, upper=not self.adjoint, unitriangular=True)
        return of_other - of_V @ self.weights - self.V @ of_weights


def _of_identity(input: Tensor, tau: Tensor) -> _Reflections:
    return _Reflections(input, tau, identity(input, *input.shape[-2:]), False)


joint(
    "linalg_householder_product",
    "input tau",
    lambda grad, input, tau: _of_identity(input, tau).gradients(grad)[:2],
    forward=lambda input, tau, input_tangent, tau_tangent: _of_identity(input, tau).tangent(
        input_tangent, tau_tangent, aten.zeros_like(input)
    ),
)
joint(
    "jittensor::reflect",
    "input tau other",
    lambda grad, input, tau, other, adjoint: _Reflections(input, tau, other, adjoint).gradients(grad),
    forward=lambda input, tau, other, adjoint, input_tangent, tau_tangent, other_tangent: _Reflections(
        input, tau, other, adjoint
    ).tangent(input_tangent, tau_tangent, other_tangent),
)


def _pseudoinverse(A: Tensor, rcond: float, driver: str) -> Tensor:
    """Of the rank that the solution had."""
    return aten.linalg_pinv(A, rtol=0.0 if driver == "gels" else rcond if rcond >= 0 else None)


def _least_squares(grad: Tensor, A: Tensor, B: Tensor, rcond: float, driver: str, needs: tuple[bool, ...]) -> Gradients:
    inverse = _pseudoinverse(A, rcond, driver)
    return pinv_gradient(grad @ B.mH, A, inverse) if needs[0] else None, inverse.mH @ grad if needs[1] else None


def _least_squares_tangent(
    A: Tensor, B: Tensor, A_tangent: Tensor, B_tangent: Tensor, rcond: float, driver: str
) -> Tensor:
    inverse = _pseudoinverse(A, rcond, driver)
    return pinv_tangent(A_tangent, A, inverse) @ B + inverse @ B_tangent


joint("jittensor::least_squares", "A B", _least_squares, forward=_least_squares_tangent)
