"""Randomised approximations of a low rank, after Halko, Martinsson and Tropp (2011)."""

from __future__ import annotations

from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten
from jittensor.kernels.linalg.solvers import Tensors


def approximate_svd(A: Tensor, rank: int, iterations: int) -> Tensors:
    """Decompose the projection of `A` on the range that its powers give to random vectors."""
    if A.shape[-2] < A.shape[-1]:
        return approximate_svd(A.mH, rank, iterations)[::-1]
    adjoint, probes = A.mH, aten.randn((A.shape[-1], min(rank, A.shape[-1])), dtype=A.dtype, device=A.device)
    basis = aten.linalg_qr(A @ probes)[0]
    for _ in range(iterations):
        basis = aten.linalg_qr(A @ aten.linalg_qr(adjoint @ basis)[0])[0]
    V, S, rotation = aten.linalg_svd(adjoint @ basis, False)
    return basis @ rotation.mH, S, V
