"""Losses that ask for a margin between scores or distances."""

from __future__ import annotations

from collections.abc import Callable

from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten
from jittensor.nn.functional._reduction import NONE, reduced, reduction_code

__all__ = [
    "cosine_embedding_loss", "hinge_embedding_loss", "margin_ranking_loss", "multi_margin_loss",
    "multilabel_margin_loss", "multilabel_soft_margin_loss", "soft_margin_loss", "triplet_margin_loss",
    "triplet_margin_with_distance_loss",
]  # fmt: skip


def hinge_embedding_loss(
    input: Tensor,
    target: Tensor,
    margin: float = 1.0,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """The distances in `input` where `target` is 1, and how far they fall short of `margin` where it is -1."""
    code = reduction_code("hinge_embedding_loss", size_average, reduce, reduction)
    return aten.hinge_embedding_loss(input, target, margin, code)


def margin_ranking_loss(
    input1: Tensor,
    input2: Tensor,
    target: Tensor,
    margin: float = 0,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """How far `target * (input1 - input2)` falls short of `margin`."""
    code = reduction_code("margin_ranking_loss", size_average, reduce, reduction)
    return aten.margin_ranking_loss(input1, input2, target, margin, code)


def cosine_embedding_loss(
    input1: Tensor,
    input2: Tensor,
    target: Tensor,
    margin: float = 0,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """One minus the cosine of each pair of rows where `target` is 1, and its excess over `margin` where that is -1."""
    code = reduction_code("cosine_embedding_loss", size_average, reduce, reduction)
    return aten.cosine_embedding_loss(input1, input2, target, margin, code)


def soft_margin_loss(
    input: Tensor, target: Tensor, size_average: bool | None = None, reduce: bool | None = None, reduction: str = "mean"
) -> Tensor:
    """The logistic loss, `log(1 + exp(-target * input))`, for targets of 1 and -1."""
    return aten.soft_margin_loss(input, target, reduction_code("soft_margin_loss", size_average, reduce, reduction))


def multi_margin_loss(
    input: Tensor,
    target: Tensor,
    p: int = 1,
    margin: float = 1.0,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """How far the target's score falls short of leading each other class by `margin`, to the power `p` (1 or 2)."""
    code = reduction_code("multi_margin_loss", size_average, reduce, reduction)
    if p not in (1, 2):
        raise ValueError(f"multi_margin_loss: p must be 1 or 2, got {p}")
    if weight is not None and weight.ndim != 1:
        raise ValueError(f"multi_margin_loss: the weight must be a vector, got shape {list(weight.shape)}")
    return aten.multi_margin_loss(input, target, p, margin, weight, code)


def multilabel_margin_loss(
    input: Tensor, target: Tensor, size_average: bool | None = None, reduce: bool | None = None, reduction: str = "mean"
) -> Tensor:
    """How far each label's score falls short of leading each other class by 1. A row's labels end at its first -1."""
    code = reduction_code("multilabel_margin_loss", size_average, reduce, reduction)
    return aten.multilabel_margin_loss(input, target, code)


def multilabel_soft_margin_loss(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """The mean over the last dimension of the binary cross entropy of the logits in `input`."""
    code = reduction_code("multilabel_soft_margin_loss", size_average, reduce, reduction)
    dtype = aten.result_type(input, target)
    losses = aten.binary_cross_entropy_with_logits(*aten.broadcast_tensors((input, target.to(dtype))), None, None, NONE)
    if not input.ndim:
        raise IndexError("multilabel_soft_margin_loss: the input has no dimension of classes")
    losses = losses if weight is None else losses * weight
    return reduced(losses.sum(input.ndim - 1) / input.shape[-1], code)


def _check_margin(name: str, margin: float) -> None:
    if margin <= 0:
        raise ValueError(f"{name}: margin must be greater than 0, got {margin}")


def triplet_margin_loss(
    anchor: Tensor,
    positive: Tensor,
    negative: Tensor,
    margin: float = 1.0,
    p: float = 2,
    eps: float = 1e-6,
    swap: bool = False,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """How far each negative is from lying `margin` further from its anchor than the positive does, in the `p`-norm."""
    code = reduction_code("triplet_margin_loss", size_average, reduce, reduction)
    _check_margin("triplet_margin_loss", margin)
    return aten.triplet_margin_loss(anchor, positive, negative, margin, p, eps, swap, code)


def triplet_margin_with_distance_loss(
    anchor: Tensor,
    positive: Tensor,
    negative: Tensor,
    *,
    distance_function: Callable[[Tensor, Tensor], Tensor] | None = None,
    margin: float = 1.0,
    swap: bool = False,
    reduction: str = "mean",
) -> Tensor:
    """`triplet_margin_loss` with any distance; by default the Euclidean one."""
    from jittensor.kernels.loss.margin import triplet_loss

    name = "triplet_margin_with_distance_loss"
    code = reduction_code(name, None, None, reduction)
    _check_margin(name, margin)
    if not anchor.ndim == positive.ndim == negative.ndim:
        shapes = f"anchor: {list(anchor.shape)}, positive: {list(positive.shape)}, negative: {list(negative.shape)}"
        raise RuntimeError(f"{name}: the operands must have the same number of dimensions ({shapes})")
    distance = aten.pairwise_distance if distance_function is None else distance_function
    return triplet_loss(distance, (anchor, positive, negative), margin, swap, code)
