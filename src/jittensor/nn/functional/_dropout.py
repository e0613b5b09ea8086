from __future__ import annotations

import warnings

from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten

__all__ = ["alpha_dropout", "dropout", "dropout1d", "dropout2d", "dropout3d", "feature_alpha_dropout"]


def _check_probability(name: str, p: float) -> None:
    if p < 0 or p > 1:
        raise ValueError(f"{name}: expected a probability between 0 and 1, but got {p}")


def dropout(input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False) -> Tensor:
    """In training, zero each element at the probability `p`, and divide the others by 1 - p."""
    _check_probability("dropout", p)
    if p == 0 or training is False:
        return input
    return aten.dropout_(input, p, training) if inplace else aten.dropout(input, p, training)


def _drop_channels(input: Tensor, p: float, training: bool, inplace: bool, is_batched: bool) -> Tensor:
    result = (aten.feature_dropout_ if inplace else aten.feature_dropout)(
        input if is_batched else input.unsqueeze(0), p, training
    )
    return input if inplace else result if is_batched else result.squeeze(0)


def dropout1d(input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False) -> Tensor:
    """`dropout` of whole channels of an input of shape (N, C, L) or (C, L)."""
    _check_probability("dropout1d", p)
    if input.ndim not in (2, 3):
        raise RuntimeError(f"dropout1d: expected a 2-D or 3-D input, but got a {input.ndim}-D one")
    return _drop_channels(input, p, training, inplace, input.ndim == 3)


def dropout2d(input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False) -> Tensor:
    """`dropout` of whole channels of an input of shape (N, C, H, W). A 3-D input is taken as (N, C, L)."""
    _check_probability("dropout2d", p)
    if input.ndim == 3:
        warnings.warn("dropout2d: a 3-D input is taken as (N, C, L); use dropout1d for that", stacklevel=2)
    elif input.ndim != 4:
        warnings.warn(f"dropout2d: a {input.ndim}-D input is deprecated; use dropout", stacklevel=2)
    return _drop_channels(input, p, training, inplace, True)


def dropout3d(input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False) -> Tensor:
    """`dropout` of whole channels of an input of shape (N, C, D, H, W) or (C, D, H, W)."""
    _check_probability("dropout3d", p)
    if input.ndim not in (4, 5):
        warnings.warn(f"dropout3d: a {input.ndim}-D input is deprecated; use dropout", stacklevel=2)
    return _drop_channels(input, p, training, inplace, input.ndim == 5)


def alpha_dropout(input: Tensor, p: float = 0.5, training: bool = False, inplace: bool = False) -> Tensor:
    """A `dropout` that keeps a mean of 0 and a variance of 1, for use with `selu`."""
    _check_probability("alpha_dropout", p)
    return (aten.alpha_dropout_ if inplace else aten.alpha_dropout)(input, p, training)


def feature_alpha_dropout(input: Tensor, p: float = 0.5, training: bool = False, inplace: bool = False) -> Tensor:
    """`alpha_dropout` of whole channels of an input of shape (N, C, ...)."""
    _check_probability("feature_alpha_dropout", p)
    return (aten.feature_alpha_dropout_ if inplace else aten.feature_alpha_dropout)(input, p, training)
