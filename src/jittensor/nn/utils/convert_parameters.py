"""A model's parameters as one vector."""

from __future__ import annotations

from collections.abc import Iterable

from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten

__all__ = ["parameters_to_vector", "vector_to_parameters"]


def parameters_to_vector(parameters: Iterable[Tensor]) -> Tensor:
    """The elements of all the parameters in turn."""
    return aten.cat([parameter.reshape(-1) for parameter in parameters])


def vector_to_parameters(vec: Tensor, parameters: Iterable[Tensor]) -> None:
    """Make each parameter share its stretch of `vec`."""
    if not isinstance(vec, Tensor):
        raise TypeError(f"vector_to_parameters: expected a Tensor, got {type(vec).__name__}")
    parameters, start = list(parameters), 0
    if (needed := sum(parameter.numel() for parameter in parameters)) > len(vec):
        raise RuntimeError(f"vector_to_parameters: the parameters have {needed} elements, and the vector {len(vec)}")
    for parameter in parameters:
        parameter.data = vec[start : start + parameter.numel()].view_as(parameter)
        start += parameter.numel()
