"""The names of reductions, and the codes that the operators take for them."""

from __future__ import annotations

import warnings

from jittensor.core.tensor import Tensor

NONE, MEAN, SUM = range(3)
_CODES = {"none": NONE, "mean": MEAN, "sum": SUM}


def reduction_code(name: str, size_average: bool | None, reduce: bool | None, reduction: str) -> int:
    if size_average is not None or reduce is not None:
        reduction = "none" if reduce not in (None, True) else "mean" if size_average in (None, True) else "sum"
        warnings.warn(f"{name}: size_average and reduce are deprecated; pass reduction={reduction!r}", stacklevel=3)
    if reduction not in _CODES:
        raise ValueError(f"{name}: {reduction} is not a valid value for reduction; choose 'none', 'mean' or 'sum'")
    return _CODES[reduction]


def reduced(losses: Tensor, code: int) -> Tensor:
    return losses if code == NONE else losses.mean() if code == MEAN else losses.sum()
