"""Knyazev's locally optimal block preconditioned conjugate gradients, on a whole batch at once."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from jittensor.autograd.function import Function
from jittensor.autograd.grad_mode import no_grad
from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten
from jittensor.kernels.linalg.composite import is_taped
from jittensor.kernels.linalg.solvers import Tensors, identity


class Search:
    """The state of the iteration, under the names by which a tracker reads it in PyTorch."""

    def __init__(self, A: Tensor, B: Tensor | None, X: Tensor, iK: Tensor | None, options: dict[str, Any]) -> None:
        self.A, self.B, self.X, self.iK = A, B, X, iK
        self.E, self.R, self.S = X.new_zeros((*X.shape[:-2], X.shape[-1])), aten.zeros_like(X), X
        self.iparams, self.fparams, self.bparams = [
            {name: value for name, value in options.items() if type(value) is kind} for kind in (int, float, bool)
        ]
        self.ivars = {"istep": 0, "converged_count": 0}
        self.fvars: dict[str, float] = {}
        self.bvars: dict[str, bool] = {}
        self.tvars: dict[str, Tensor] = {}
        self._direction = X[..., :0]
        # Estimates from below, which are what the tolerance is relative to.
        self._norms = [
            1.0 if M is None else _lengths(M @ X).amax(-1, True) / _lengths(X).amax(-1, True) for M in (A, B)
        ]

    def run(self, tracker: Callable[[Search], None] | None) -> Tensors:
        wanted, limit = self.iparams["k"], self.iparams["niter"]
        report = tracker or (lambda search: None)
        report(self)
        while not self.bvars.get("force_stop") and self.ivars["converged_count"] < wanted:
            self._step()
            report(self)
            if 0 <= limit <= self.ivars["istep"]:
                break
        return self.E[..., :wanted], self.X[..., :wanted]

    def _step(self) -> None:
        """The best vectors in the span of the present ones, their last change and their preconditioned residuals."""
        count, B = self.X.shape[-1], self.B
        if self.ivars["istep"]:
            self.S = aten.cat([self.X, self._direction, self.R if self.iK is None else self.iK @ self.R], -1)
        # Householder's basis is orthonormal even when the columns are dependent, as they become near the end.
        basis = aten.linalg_qr(self.S)[0]
        if B is not None:
            factor = aten.linalg_cholesky(basis.mT @ (B @ basis), upper=True)
            basis = aten.linalg_solve_triangular(factor, basis, upper=True, left=False)
        images = self.A @ basis
        values, vectors = aten.linalg_eigh(basis.mT @ images)
        if self.bparams["largest"]:
            values, vectors = values.flip(-1), vectors.flip(-1)
        self.E, vectors = values[..., :count], vectors[..., :count]
        if self.ivars["istep"]:
            self._direction = basis[..., count:] @ vectors[..., count:, :]
        self.X = basis @ vectors
        self.R = images @ vectors - (self.X if B is None else B @ self.X) * self.E.unsqueeze(-2)
        lengths, scales = _lengths(self.R), _lengths(self.X) * (self._norms[0] + self.E.abs() * self._norms[1])
        self.tvars["rerr"] = errors = aten.where(lengths == 0, 0, lengths / scales)
        is_converged = (errors < self.fparams["tol"]).reshape(-1, count).all(0).tolist()
        self.ivars |= {"istep": self.ivars["istep"] + 1, "converged_count": [*is_converged, False].index(False)}


def _lengths(columns: Tensor) -> Tensor:
    return aten.linalg_vector_norm(columns, 2, -2)


class _Eigenpairs(Function):
    """Gives the extreme eigenpairs of a symmetric matrix their derivative."""

    @staticmethod
    def forward(ctx: Any, A: Tensor, E: Tensor, X: Tensor, largest: bool) -> Tensors:
        E, X, ctx.largest = E.clone(), X.clone(), largest
        ctx.save_for_backward(A, E, X)
        return E, X

    @staticmethod
    def backward(ctx: Any, of_E: Tensor, of_X: Tensor) -> tuple[Tensor | None, ...]:
        A, E, X = ctx.saved_tensors
        values, V = aten.linalg_eigh(A)
        if ctx.largest:
            values, V = values.flip(-1), V.flip(-1)
        gaps = (E.unsqueeze(-2) - values.unsqueeze(-1)).masked_fill(identity(X, *X.shape[-2:]) != 0, math.inf)
        return (V @ (V.mT @ of_X / gaps) + X * of_E.unsqueeze(-2)) @ X.mT, None, None, None


def eigenpairs(
    A: Tensor, B: Tensor | None, X: Tensor, iK: Tensor | None, options: dict[str, Any], tracker: Any
) -> Tensors:
    if B is not None and (is_taped(A) or is_taped(B)):
        raise ValueError("lobpcg: there is no derivative when B is given")
    if is_taped(A):
        A = (A + A.mT) * 0.5
    with no_grad():
        E, X = Search(A, B, X, iK, options).run(tracker)
    return _Eigenpairs.apply(A, E, X, options["largest"]) if is_taped(A) else (E, X)
