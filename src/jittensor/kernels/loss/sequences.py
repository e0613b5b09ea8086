"""The forms of `ctc_loss`, brought to one: a batch of padded targets, with lengths in tensors."""

from __future__ import annotations

import array
import math
from typing import Any

from jittensor.core import dtypes
from jittensor.core.shapes import Shape
from jittensor.core.spec import Spec
from jittensor.core.storage import borrow
from jittensor.core.tensor import Tensor, on_storage
from jittensor.dispatch import aten, operator
from jittensor.kernels.loss.composite import reduce_losses, widened
from jittensor.kernels.loss.meta import MEAN, NONE

_CTC = operator("jittensor::ctc")
# Concatenated targets are padded to a multiple of this, so that batches share plans.
_LENGTH_STEP = 8


def _lengths(name: str, lengths: Tensor) -> Tensor:
    if lengths.dtype.category != dtypes.INTEGER:
        raise RuntimeError(f"{name} must be integral")
    return lengths.reshape(-1).long()


def _padded(targets: Tensor, lengths: Tensor) -> Tensor:
    total = len(targets)
    counts = [total] if lengths.is_meta else lengths.tolist()
    if sum(counts) != total or min(counts, default=0) < 0:
        raise RuntimeError(f"target_lengths must not be negative, and must sum to the {total} concatenated labels")
    lengths, longest = lengths.to(targets.device), -(-max(counts, default=0) // _LENGTH_STEP) * _LENGTH_STEP
    places = (lengths.cumsum(0) - lengths).unsqueeze(1) + aten.arange(longest, device=targets.device)
    return targets[places.clamp_max(total - 1)]


def with_tensors(
    log_probs: Tensor,
    targets: Tensor,
    input_lengths: Tensor,
    target_lengths: Tensor,
    blank: int,
    reduction: int,
    zero_infinity: bool,
) -> Tensor:
    device, is_batched = log_probs.device, log_probs.ndim != 2
    frames, lengths = _lengths("input_lengths", input_lengths), _lengths("target_lengths", target_lengths)
    labels = targets.to(device, dtypes.int64)
    if labels.ndim == 1:
        labels = _padded(labels, lengths)
    scores, lengths = widened(log_probs if is_batched else log_probs.unsqueeze(1)), lengths.to(device)
    losses = _CTC.call(scores, labels, frames.to(device), lengths, blank)[0]
    if zero_infinity:
        losses = aten.where(losses == math.inf, 0, losses)
    if reduction == MEAN:
        losses = losses / lengths.clamp_min(1)
    losses = reduce_losses(losses, reduction).to(log_probs.dtype)
    return losses.squeeze(0) if reduction == NONE and not is_batched else losses


def _on_host(lengths: Shape) -> Tensor:
    """Lengths change with each batch, so they must be data and not part of a plan's key."""
    numbers = array.array("q", (*lengths, 0))  # an empty array would have no address
    return on_storage(
        Spec.of((len(lengths),), dtypes.int64), borrow(numbers.buffer_info()[0], 8 * len(numbers), numbers)
    )


def with_lists(
    log_probs: Tensor, targets: Tensor, input_lengths: Shape, target_lengths: Shape, *options: Any
) -> Tensor:
    return with_tensors(log_probs, targets, _on_host(input_lengths), _on_host(target_lengths), *options)
