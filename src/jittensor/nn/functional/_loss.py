from __future__ import annotations

import warnings
from collections.abc import Sequence

from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten, private
from jittensor.nn.functional._reduction import NONE, SUM, reduced, reduction_code

__all__ = [
    "binary_cross_entropy", "binary_cross_entropy_with_logits", "cross_entropy", "ctc_loss", "gaussian_nll_loss",
    "huber_loss", "kl_div", "l1_loss", "mse_loss", "nll_loss", "poisson_nll_loss", "smooth_l1_loss",
]  # fmt: skip


def _warn_of_broadcast(name: str, input: Tensor, target: Tensor) -> None:
    if input.shape != target.shape:
        shapes = f"the target's shape {list(target.shape)} differs from the input's {list(input.shape)}"
        warnings.warn(f"{name}: {shapes}; they are broadcast, which is probably a mistake", stacklevel=3)


def _check_shape(name: str, operand: str, value: Tensor, input: Tensor) -> None:
    if value.shape != input.shape:
        raise ValueError(f"{name}: the {operand}'s shape {list(value.shape)} must be the input's {list(input.shape)}")


def _weighted(name: str, losses: Tensor, weight: Tensor, input: Tensor, reduction: int) -> Tensor:
    _check_shape(name, "weight", weight, input)
    losses = losses * weight
    return losses if reduction == NONE else losses.sum() if reduction == SUM else losses.sum() / weight.sum()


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
    code = reduction_code("cross_entropy", size_average, reduce, reduction)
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
        input, target, weight, reduction_code("nll_loss", size_average, reduce, reduction), ignore_index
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
    code = reduction_code("mse_loss", size_average, reduce, reduction)
    _warn_of_broadcast("mse_loss", input, target)
    if weight is None:
        return aten.mse_loss(input, target, code)
    return _weighted("mse_loss", aten.mse_loss(input, target, NONE), weight, input, code)


def l1_loss(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    weight: Tensor | None = None,
) -> Tensor:
    """The absolute differences."""
    code = reduction_code("l1_loss", size_average, reduce, reduction)
    _warn_of_broadcast("l1_loss", input, target)
    if weight is None:
        return aten.l1_loss(input, target, code)
    return _weighted("l1_loss", aten.l1_loss(input, target, NONE), weight, input, code)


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
    code = reduction_code(name, size_average, reduce, reduction)
    _check_shape(name, "target", target, input)
    return aten.binary_cross_entropy_with_logits(input, target, weight, pos_weight, code)


def binary_cross_entropy(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """The cross entropy of the probabilities in `input` with those in `target`."""
    code = reduction_code("binary_cross_entropy", size_average, reduce, reduction)
    _check_shape("binary_cross_entropy", "target", target, input)
    return aten.binary_cross_entropy(input, target, weight, code)


def smooth_l1_loss(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    beta: float = 1.0,
) -> Tensor:
    """The absolute differences less `beta / 2`, rounded off to a parabola where they are below `beta`."""
    code = reduction_code("smooth_l1_loss", size_average, reduce, reduction)
    _warn_of_broadcast("smooth_l1_loss", input, target)
    return aten.l1_loss(input, target, code) if beta == 0 else aten.smooth_l1_loss(input, target, code, beta)


def huber_loss(
    input: Tensor, target: Tensor, reduction: str = "mean", delta: float = 1.0, weight: Tensor | None = None
) -> Tensor:
    """Half the squared differences up to `delta`, and a straight line beyond it."""
    code = reduction_code("huber_loss", None, None, reduction)
    _warn_of_broadcast("huber_loss", input, target)
    if weight is None:
        return aten.huber_loss(input, target, code, delta)
    _check_shape("huber_loss", "weight", weight, input)
    # Unlike that of `mse_loss`, this mean divides by the number of elements.
    return reduced(aten.huber_loss(input, target, NONE, delta) * weight, code)


def kl_div(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    log_target: bool = False,
) -> Tensor:
    """The Kullback-Leibler divergence of `target` from the log-probabilities in `input`.

    The reduction "batchmean" divides the sum by the first dimension, and so gives the mean divergence of a row.
    """
    if size_average is None and reduce is None:
        if reduction == "batchmean":
            total = aten.kl_div(input, target, SUM, log_target=log_target)
            return total / input.shape[0] if input.ndim else total
        if reduction == "mean":
            warnings.warn(
                "kl_div: 'mean' averages over the classes too; 'batchmean' gives the divergence", stacklevel=2
            )
    return aten.kl_div(input, target, reduction_code("kl_div", size_average, reduce, reduction), log_target=log_target)


def poisson_nll_loss(
    input: Tensor,
    target: Tensor,
    log_input: bool = True,
    full: bool = False,
    size_average: bool | None = None,
    eps: float = 1e-8,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """The negative log-likelihood of the counts in `target`, for Poisson rates or their logarithms in `input`."""
    code = reduction_code("poisson_nll_loss", size_average, reduce, reduction)
    return aten.poisson_nll_loss(input, target, log_input, full, eps, code)


def gaussian_nll_loss(
    input: Tensor, target: Tensor, var: Tensor | float, full: bool = False, eps: float = 1e-6, reduction: str = "mean"
) -> Tensor:
    """The negative log-likelihood of `target` under normal distributions with means `input` and variances `var`.

    `var` may lack the last dimension, or have a size of 1 in one dimension. It counts as at least `eps`.
    """
    code = reduction_code("gaussian_nll_loss", None, None, reduction)
    if not isinstance(var, Tensor):
        var = input.new_full((), var, dtype=aten.result_type(input, 1.0)).expand(input.shape)
    elif input.ndim and var.shape == input.shape[:-1]:
        var = var.unsqueeze(-1)
    unequal = [ours for ours, theirs in zip(var.shape, input.shape, strict=False) if ours != theirs]
    if var.ndim != input.ndim or unequal not in ([], [1]):
        shapes = f"{list(var.shape)} does not suit an input of {list(input.shape)}"
        raise ValueError(f"gaussian_nll_loss: var is of incorrect size: {shapes}")
    return private.gaussian_nll_loss(input, target, var, full, eps, code)


def ctc_loss(
    log_probs: Tensor,
    targets: Tensor,
    input_lengths: Tensor | Sequence[int],
    target_lengths: Tensor | Sequence[int],
    blank: int = 0,
    reduction: str = "mean",
    zero_infinity: bool = False,
) -> Tensor:
    """The connectionist temporal classification loss: minus the log-probability of all alignments of each target.

    `log_probs` is (time, batch, classes) or (time, classes), and `targets` are padded rows or one concatenated vector.
    With `zero_infinity`, a target that is too long for its input has a loss and a gradient of zero.
    """
    code = reduction_code("ctc_loss", None, None, reduction)
    return aten.ctc_loss(log_probs, targets, input_lengths, target_lengths, blank, code, zero_infinity)
