"""Ways to fill a layer's weights. Each writes in place, off the tape, and returns its tensor."""

from __future__ import annotations

import math
import warnings
from collections.abc import Callable
from typing import Any

from jittensor.core import dtypes
from jittensor.core.random import Generator
from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten

__all__ = [
    "calculate_gain",
    "constant",
    "constant_",
    "dirac",
    "dirac_",
    "eye",
    "eye_",
    "kaiming_normal",
    "kaiming_normal_",
    "kaiming_uniform",
    "kaiming_uniform_",
    "normal",
    "normal_",
    "ones_",
    "orthogonal",
    "orthogonal_",
    "sparse",
    "sparse_",
    "trunc_normal_",
    "uniform",
    "uniform_",
    "xavier_normal",
    "xavier_normal_",
    "xavier_uniform",
    "xavier_uniform_",
    "zeros_",
]  # fmt: skip

_LINEAR = [f"conv{kind}{rank}d" for kind in ("", "_transpose") for rank in (1, 2, 3)] + ["linear", "sigmoid"]
_GAINS = dict.fromkeys(_LINEAR, 1.0) | {"tanh": 5 / 3, "relu": math.sqrt(2), "selu": 3 / 4}


def calculate_gain(nonlinearity: str, param: float | None = None) -> float:
    """The factor on weights that makes up for an activation. `param` is the slope of "leaky_relu"."""
    if nonlinearity == "leaky_relu":
        return math.sqrt(2 / (1 + (0.01 if param is None else param) ** 2))
    if nonlinearity not in _GAINS:
        raise ValueError(f"calculate_gain: unsupported nonlinearity {nonlinearity!r}")
    return _GAINS[nonlinearity]


def _calculate_fan_in_and_fan_out(tensor: Tensor) -> tuple[int, int]:
    if tensor.ndim < 2:
        raise ValueError(f"fan in and fan out need at least 2 dimensions, got shape {list(tensor.shape)}")
    window = math.prod(tensor.shape[2:])
    return tensor.shape[1] * window, tensor.shape[0] * window


def _calculate_correct_fan(tensor: Tensor, mode: str) -> int:
    if mode.lower() not in ("fan_in", "fan_out"):
        raise ValueError(f"the mode must be 'fan_in' or 'fan_out', got {mode!r}")
    return _calculate_fan_in_and_fan_out(tensor)[mode.lower() == "fan_out"]


def uniform_(tensor: Tensor, a: float = 0.0, b: float = 1.0, generator: Generator | None = None) -> Tensor:
    """Draw uniformly from `a` to `b`."""
    tensor.detach().uniform_(a, b, generator=generator)
    return tensor


def normal_(tensor: Tensor, mean: float = 0.0, std: float = 1.0, generator: Generator | None = None) -> Tensor:
    """Draw from a normal distribution."""
    tensor.detach().normal_(mean, std, generator=generator)
    return tensor


def trunc_normal_(
    tensor: Tensor,
    mean: float = 0.0,
    std: float = 1.0,
    a: float = -2.0,
    b: float = 2.0,
    generator: Generator | None = None,
) -> Tensor:
    """Draw from the part of a normal distribution between `a` and `b`."""
    if not (
        std > 0 and (low := (a - mean) / std) <= (high := (b - mean) / std) and low < math.inf and high > -math.inf
    ):
        raise ValueError(f"trunc_normal_: expected std > 0 and a <= b, got mean={mean}, std={std}, a={a}, b={b}")
    draws, is_done = tensor.new_zeros(tensor.shape, dtype=dtypes.float64), aten.zeros_like(tensor, dtype=dtypes.bool)
    while not tensor.is_meta and not is_done.all():
        proposals, is_accepted = _propose_normal(draws, low, high, generator)
        draws, is_done = aten.where(is_done, draws, proposals), is_done | is_accepted
    tensor.detach().copy_(draws.mul_(std).add_(mean).clamp_(a, b))
    return tensor


def _propose_normal(like: Tensor, low: float, high: float, generator: Generator | None) -> tuple[Tensor, Tensor]:
    """One round of rejection sampling from the standard normal between two bounds."""
    proposals = aten.empty_like(like)
    if math.erf(high / math.sqrt(2)) - math.erf(low / math.sqrt(2)) > 0.5:
        proposals.normal_(generator=generator)
        return proposals, (proposals >= low) & (proposals <= high)
    # Few normal draws would land there. Draw uniformly instead, as far out as the density is e**-32 of its peak.
    peak = min(max(0.0, low), high)
    reach = math.hypot(peak, 8)
    proposals.uniform_(max(low, -reach), min(high, reach), generator=generator)
    density = ((peak - proposals) * (peak + proposals) / 2).exp()
    return proposals, aten.empty_like(like).uniform_(generator=generator) < density


def constant_(tensor: Tensor, val: float) -> Tensor:
    """Fill with one value."""
    tensor.detach().fill_(val)
    return tensor


def ones_(tensor: Tensor) -> Tensor:
    """Fill with ones."""
    return constant_(tensor, 1.0)


def zeros_(tensor: Tensor) -> Tensor:
    """Fill with zeros."""
    return constant_(tensor, 0.0)


def eye_(tensor: Tensor) -> Tensor:
    """Make a linear layer pass its inputs through."""
    if tensor.ndim != 2:
        raise ValueError(f"eye_: expected a matrix, got shape {list(tensor.shape)}")
    tensor.detach().zero_().diagonal().fill_(1)
    return tensor


def dirac_(tensor: Tensor, groups: int = 1) -> Tensor:
    """Make a convolution pass its channels through."""
    if tensor.ndim not in (3, 4, 5) or tensor.shape[0] % groups:
        raise ValueError(f"dirac_: shape {list(tensor.shape)} is not that of a convolution with {groups} groups")
    centre = tensor.detach().zero_()[..., *[size // 2 for size in tensor.shape[2:]]]
    centre.unflatten(0, (groups, -1)).diagonal(0, 1, 2).fill_(1)
    return tensor


def _xavier_std(tensor: Tensor, gain: float) -> float:
    return gain * math.sqrt(2 / max(1, sum(_calculate_fan_in_and_fan_out(tensor))))


def xavier_uniform_(tensor: Tensor, gain: float = 1.0, generator: Generator | None = None) -> Tensor:
    """Draw uniformly, with a variance of `2 * gain**2 / (fan_in + fan_out)`."""
    bound = math.sqrt(3) * _xavier_std(tensor, gain)
    return uniform_(tensor, -bound, bound, generator)


def xavier_normal_(tensor: Tensor, gain: float = 1.0, generator: Generator | None = None) -> Tensor:
    """Draw normally, with a variance of `2 * gain**2 / (fan_in + fan_out)`."""
    return normal_(tensor, 0.0, _xavier_std(tensor, gain), generator)


def _kaiming_std(tensor: Tensor, slope: float, mode: str, nonlinearity: str) -> float:
    fan = _calculate_correct_fan(tensor, mode)
    return calculate_gain(nonlinearity, slope) / math.sqrt(max(1, fan))


def kaiming_uniform_(
    tensor: Tensor,
    a: float = 0,
    mode: str = "fan_in",
    nonlinearity: str = "leaky_relu",
    generator: Generator | None = None,
) -> Tensor:
    """Draw uniformly, with a variance of `gain**2 / fan`. `a` is the slope of "leaky_relu"."""
    bound = math.sqrt(3) * _kaiming_std(tensor, a, mode, nonlinearity)
    return uniform_(tensor, -bound, bound, generator)


def kaiming_normal_(
    tensor: Tensor,
    a: float = 0,
    mode: str = "fan_in",
    nonlinearity: str = "leaky_relu",
    generator: Generator | None = None,
) -> Tensor:
    """Draw normally, with a variance of `gain**2 / fan`. `a` is the slope of "leaky_relu"."""
    return normal_(tensor, 0.0, _kaiming_std(tensor, a, mode, nonlinearity), generator)


def orthogonal_(tensor: Tensor, gain: float = 1, generator: Generator | None = None) -> Tensor:
    """Draw a matrix with orthonormal rows or columns, times `gain`. Dimensions after the first count as one."""
    if tensor.ndim < 2:
        raise ValueError(f"orthogonal_: expected at least 2 dimensions, got shape {list(tensor.shape)}")
    rows, columns = tensor.shape[0], math.prod(tensor.shape[1:])
    draws = normal_(tensor.new_empty((rows, columns), dtype=dtypes.compute_type(tensor.dtype)), generator=generator)
    basis, triangle = aten.linalg_qr(draws.t() if rows < columns else draws)
    # With a positive diagonal the factorisation is unique, which makes every such basis equally likely.
    basis = aten.where(aten.real(triangle.diagonal()) < 0, -basis, basis)
    tensor.detach().copy_((basis.t() if rows < columns else basis).reshape(tensor.shape) * gain)
    return tensor


def sparse_(tensor: Tensor, sparsity: float, std: float = 0.01, generator: Generator | None = None) -> Tensor:
    """Draw a matrix normally, and zero the fraction `sparsity` of each column."""
    if tensor.ndim != 2:
        raise ValueError(f"sparse_: expected a matrix, got shape {list(tensor.shape)}")
    ranks = uniform_(aten.empty_like(tensor, dtype=dtypes.float64), generator=generator).argsort(0)
    tensor.detach().normal_(0.0, std, generator=generator).masked_fill_(ranks < math.ceil(sparsity * len(tensor)), 0)
    return tensor


def _older_name(fill: Callable[..., Tensor]) -> Callable[..., Tensor]:
    def warn_and_fill(*args: Any, **kwargs: Any) -> Tensor:
        warnings.warn(f"nn.init.{fill.__name__[:-1]} is deprecated; use {fill.__name__}", FutureWarning, stacklevel=2)
        return fill(*args, **kwargs)

    return warn_and_fill


uniform = _older_name(uniform_)
normal = _older_name(normal_)
constant = _older_name(constant_)
eye = _older_name(eye_)
dirac = _older_name(dirac_)
xavier_uniform = _older_name(xavier_uniform_)
xavier_normal = _older_name(xavier_normal_)
kaiming_uniform = _older_name(kaiming_uniform_)
kaiming_normal = _older_name(kaiming_normal_)
orthogonal = _older_name(orthogonal_)
sparse = _older_name(sparse_)
