from __future__ import annotations

import warnings

from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten

__all__ = ["binary_cross_entropy_with_logits", "cross_entropy", "l1_loss", "mse_loss", "nll_loss"]

_NONE, _MEAN, _SUM = range(3)
_REDUCTIONS = {"none": _NONE, "mean": _MEAN, "sum": _SUM}


def _reduction(name: str, size_average: bool | None, reduce: bool | None, reduction: str) -> int:
    if size_average is not None or reduce is not None:
        reduction = "none" if reduce not in (None, True) else "mean" if size_average in (None, True) else "sum"
        warnings.warn(f"{name}: size_average and reduce are deprecated; pass reduction={reduction!r}", stacklevel=3)
    if reduction not in _REDUCTIONS:
        raise ValueError(f"{name}: {reduction} is not a valid value for reduction; choose 'none', 'mean' or 'sum'")
    return _REDUCTIONS[reduction]


def _warn_of_broadcast(name: str, input: Tensor, target: Tensor) -> None:
    if input.shape != target.shape:
        shapes = f"the target's shape {list(target.shape)} differs from the input's {list(input.shape)}"
        warnings.warn(f"{name}: {shapes}; they are broadcast, which is probably a mistake", stacklevel=3)


def _weighted(name: str, losses: Tensor, weight: Tensor, input: Tensor, reduction: int) -> Tensor:
    if weight.shape != input.shape:
        raise ValueError(
            f"{name}: the weight must have the input's shape {list(input.shape)}, got {list(weight.shape)}"
        )
    losses = losses * weight
    return losses if reduction == _NONE else losses.sum() if reduction == _SUM else losses.sum() / weight.sum()


def cross_entropy(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    ignore_index: int = -100,
    reduce: bool | None = None,
    reduction: str = "mean",
    label_smoothing: float = 0.0,
) -> Tensor:
    """The cross entropy of logits, whose classes lie along dimension 1, with class indices or with probabilities."""
    code = _reduction("cross_entropy", size_average, reduce, reduction)
    return aten.cross_entropy_loss(input, target, weight, code, ignore_index, label_smoothing)


def nll_loss(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    ignore_index: int = -100,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """Minus the log-probability, in `input`, of each target's class."""
    return aten.nll_loss_nd(
        input, target, weight, _reduction("nll_loss", size_average, reduce, reduction), ignore_index
    )


def mse_loss(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    weight: Tensor | None = None,
) -> Tensor:
    """The squared differences."""
    code = _reduction("mse_loss", size_average, reduce, reduction)
    _warn_of_broadcast("mse_loss", input, target)
    if weight is None:
        return aten.mse_loss(input, target, code)
    return _weighted("mse_loss", aten.mse_loss(input, target, _NONE), weight, input, code)


def l1_loss(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    weight: Tensor | None = None,
) -> Tensor:
    """The absolute differences."""
    code = _reduction("l1_loss", size_average, reduce, reduction)
    _warn_of_broadcast("l1_loss", input, target)
    if weight is None:
        return aten.l1_loss(input, target, code)
    return _weighted("l1_loss", aten.l1_loss(input, target, _NONE), weight, input, code)


def binary_cross_entropy_with_logits(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    pos_weight: Tensor | None = None,
) -> Tensor:
    """The cross entropy of `sigmoid(input)` with the probabilities in `target`."""
    name = "binary_cross_entropy_with_logits"
    code = _reduction(name, size_average, reduce, reduction)
    if input.shape != target.shape:
        raise ValueError(f"{name}: the target's shape {list(target.shape)} must be the input's {list(input.shape)}")
    return aten.binary_cross_entropy_with_logits(input, target, weight, pos_weight, code)
