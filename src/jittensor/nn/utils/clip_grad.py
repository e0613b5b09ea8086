"""Limiting gradients before a step. `foreach` is accepted and changes nothing."""

from __future__ import annotations

import math
import warnings
from collections.abc import Iterable

from jittensor.autograd.grad_mode import no_grad
from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten
from jittensor.dispatch.tracing import tracer

__all__ = ["clip_grad_norm", "clip_grad_norm_", "clip_grad_value_"]

Tensors = Tensor | Iterable[Tensor]


def _listed(tensors: Tensors) -> list[Tensor]:
    return [tensors] if isinstance(tensors, Tensor) else list(tensors)


def _gradients(parameters: Tensors) -> list[Tensor]:
    return [gradient for parameter in _listed(parameters) if (gradient := parameter.grad) is not None]


@no_grad()
def get_total_norm(
    tensors: Tensors, norm_type: float = 2.0, error_if_nonfinite: bool = False, foreach: bool | None = None
) -> Tensor:
    """The norm of all the tensors' elements, as one vector."""
    order = float(norm_type)
    norms = [aten.linalg_vector_norm(tensor, order) for tensor in _listed(tensors)]
    if not norms:
        return aten.zeros(())
    device = norms[0].device
    total = aten.linalg_vector_norm(
        aten.stack([norm if norm.device == device else norm.to(device) for norm in norms]), order
    )
    if error_if_nonfinite and not math.isfinite(total.item()):
        raise RuntimeError(f"the total norm of order {order} is non-finite, so the gradients cannot be clipped")
    return total


@no_grad()
def clip_grads_with_norm_(
    parameters: Tensors, max_norm: float, total_norm: Tensor, foreach: bool | None = None
) -> None:
    """Scale gradients whose norm is `total_norm` down to `max_norm`, if they pass it."""
    factor = (float(max_norm) / (total_norm + 1e-6)).clamp(max=1.0)
    # Reading it would stall another device's queue, or end a trace.
    if factor.is_cpu and not tracer() and factor.item() == 1:
        return
    for gradient in _gradients(parameters):
        gradient.mul_(factor if factor.device == gradient.device else factor.to(gradient.device))


def clip_grad_norm_(
    parameters: Tensors,
    max_norm: float,
    norm_type: float = 2.0,
    error_if_nonfinite: bool = False,
    foreach: bool | None = None,
) -> Tensor:
    """Scale the gradients so that their norm, as one vector, is at most `max_norm`. Returns the norm that they had."""
    parameters = _listed(parameters)
    total = get_total_norm(_gradients(parameters), norm_type, error_if_nonfinite)
    clip_grads_with_norm_(parameters, max_norm, total)
    return total


@no_grad()
def clip_grad_value_(parameters: Tensors, clip_value: float, foreach: bool | None = None) -> None:
    """Clamp each element of the gradients to within `clip_value` of zero."""
    for gradient in _gradients(parameters):
        gradient.clamp_(-float(clip_value), float(clip_value))


def clip_grad_norm(
    parameters: Tensor | Iterable[Tensor],
    max_norm: float,
    norm_type: float = 2.0,
    error_if_nonfinite: bool = False,
    foreach: bool | None = None,
) -> Tensor:
    """An older name of `clip_grad_norm_`."""
    warnings.warn("clip_grad_norm is deprecated; use clip_grad_norm_", FutureWarning, stacklevel=2)
    return clip_grad_norm_(parameters, max_norm, norm_type, error_if_nonfinite, foreach)
