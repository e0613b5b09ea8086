"""The names of reductions, and the codes that the operators take for them."""

from __future__ import annotations

import warnings

from jittensor.core.tensor import Tensor

NONE, MEAN, SUM = range(3)
_CODES = {"none": NONE, "mean": MEAN, "sum": SUM}


def older_reduction(name: str, size_average: bool | None, reduce: bool | None) -> str:
    """What the two deprecated flags mean, by their truth."""
    if any(isinstance(each, Tensor) and each.numel() != 1 for each in (size_average, reduce)):
        raise RuntimeError(f"{name}: got a tensor for size_average or reduce; make a loss module first, then call it")
    reduction = (
        "none" if reduce is not None and not reduce else "mean" if size_average is None or size_average else "sum"
    )
    warnings.warn(f"{name}: size_average and reduce are deprecated; pass reduction={reduction!r}", stacklevel=4)
    return reduction


def reduction_code(name: str, size_average: bool | None, reduce: bool | None, reduction: str) -> int:
    if size_average is not None or reduce is not None:
        reduction = older_reduction(name, size_average, reduce)
    if reduction not in _CODES:
        raise ValueError(f"{name}: {reduction} is not a valid value for reduction; choose 'none', 'mean' or 'sum'")
    return _CODES[reduction]


def reduced(losses: Tensor, code: int) -> Tensor:
    return losses if code == NONE else losses.mean() if code == MEAN else losses.sum()
