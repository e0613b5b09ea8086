"""Factorisations that PyTorch offers at the top level, beside those in `linalg`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from jittensor.core import dtypes
from jittensor.core.extend import add_member
from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten

Tensors = tuple[Tensor, ...]


def lu(A: Tensor, pivot: bool = True, get_infos: bool = False, out: Sequence[Tensor] | None = None) -> Tensors:
    """The packed LU factorisation and its pivots, and with `get_infos` the status of `linalg.lu_factor_ex`."""
    count = 3 if get_infos else 2
    if out is not None and len(out) != count:
        raise TypeError(f"lu: expected a tuple of {count} tensors as out, but got {len(out)}")
    outs = None if out is None else (*out, A.new_empty(0, dtype=dtypes.int32))[:3]
    return aten.linalg_lu_factor_ex(A, pivot=pivot, out=outs)[:count]


def _lu_of(self: Tensor, pivot: bool = True, get_infos: bool = False) -> Tensors:
    """The packed LU factorisation and its pivots, and with `get_infos` the status."""
    return lu(self, pivot, get_infos)


add_member("lu", _lu_of)


def _check_matrices(name: str, A: Tensor) -> None:
    if A.ndim < 2 or not (A.is_floating_point() or A.is_complex()):
        raise RuntimeError(f"{name}: expected floating-point or complex matrices, but got {A._spec}")


def svd_lowrank(A: Tensor, q: int | None = 6, niter: int | None = 2, M: Tensor | None = None) -> Tensors:
    """The `q` largest singular values of `A - M` and their vectors, as U, S and V, estimated from random projections.

    Each of `niter` power iterations makes the estimate sharper.
    """
    from jittensor.kernels.linalg.low_rank import approximate_svd

    _check_matrices("svd_lowrank", A)
    centred = A if M is None else A - M.expand(A.shape)
    return approximate_svd(centred, 6 if q is None else q, 2 if niter is None else niter)


def pca_lowrank(A: Tensor, q: int | None = None, center: bool = True, niter: int = 2) -> Tensors:
    """The first `q` principal components of the rows of `A`, as the U, S and V of `svd_lowrank`."""
    _check_matrices("pca_lowrank", A)
    if q is not None and not 0 <= q <= min(A.shape[-2:]):
        raise ValueError(f"pca_lowrank: q must be from 0 to {min(A.shape[-2:])}, but is {q}")
    if niter < 0:
        raise ValueError(f"pca_lowrank: niter must not be negative, but is {niter}")
    return svd_lowrank(A, q, niter, A.mean(-2, keepdim=True) if center else None)


def lobpcg(
    A: Tensor,
    k: int | None = None,
    B: Tensor | None = None,
    X: Tensor | None = None,
    n: int | None = None,
    iK: Tensor | None = None,
    niter: int | None = None,
    tol: float | None = None,
    largest: bool | None = None,
    method: str | None = None,
    tracker: Callable[[Any], None] | None = None,
    ortho_iparams: dict[str, int] | None = None,
    ortho_fparams: dict[str, float] | None = None,
    ortho_bparams: dict[str, bool] | None = None,
) -> Tensors:
    """The `k` largest or smallest eigenpairs of a real symmetric `A`, relative to a positive-definite `B`.

    The iteration starts from the columns of `X`, or from `n` random ones, and `iK` is its preconditioner. It ends when
    the relative residuals are under `tol`, or after `niter` steps: 1,000 by default, and any number for -1.
    `tracker` is called with the state at each step. Both methods are one here, which needs no `ortho_` parameters.
    """
    from jittensor.kernels.linalg.composite import epsilon
    from jittensor.kernels.linalg.lobpcg import eigenpairs

    if A.ndim < 2 or A.shape[-1] != A.shape[-2] or not A.is_floating_point():
        raise ValueError(f"lobpcg: expected real square matrices, but got {A._spec}")
    if B is not None and B.shape != A.shape:
        raise ValueError(f"lobpcg: B must have the shape of A, {list(A.shape)}, but has {list(B.shape)}")
    if method not in (None, "ortho", "basic"):
        raise ValueError(f"lobpcg: the method must be 'ortho' or 'basic', but is {method!r}")
    k = k if k is not None else 1 if X is None else X.shape[-1]
    size, n = A.shape[-1], X.shape[-1] if X is not None else k if n is None else n
    if not 1 <= k <= n <= size // 3:
        raise ValueError(f"lobpcg: expected 1 <= k <= n <= a third of the rows, but got k={k}, n={n} and {size} rows")
    start = aten.randn((*A.shape[:-1], n), dtype=A.dtype, device=A.device) if X is None else X.expand(*A.shape[:-1], n)
    options = {"m": size, "n": n, "k": k, "niter": 1000 if niter is None else niter}
    options = {name: int(value) for name, value in options.items()}
    rest = {"tol": float(epsilon(A) ** 0.5 if tol is None else tol), "largest": largest is None or bool(largest)}
    return eigenpairs(A, B, start, iK, options | rest, tracker)
