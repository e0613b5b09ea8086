"""Operations with a result for each element. The input is first converted to `dtype`, if that is given."""

from __future__ import annotations

from math import inf

from jittensor.core.tensor import Tensor
from jittensor.masked._masking import DType, filled
from jittensor.masked._reductions import norm


def cumsum(input: Tensor, dim: int, *, dtype: DType = None, mask: Tensor | None = None) -> Tensor:
    """The running sum along `dim` of the elements where `mask` is true, by default in the input's own dtype."""
    return filled("cumsum", input, mask, 0).cumsum(dim, dtype=dtype or input.dtype)


def cumprod(input: Tensor, dim: int, *, dtype: DType = None, mask: Tensor | None = None) -> Tensor:
    """The running product along `dim` of the elements where `mask` is true, by default in the input's own dtype."""
    return filled("cumprod", input, mask, 1).cumprod(dim, dtype=dtype or input.dtype)


def softmax(input: Tensor, dim: int, *, dtype: DType = None, mask: Tensor | None = None) -> Tensor:
    """The softmax along `dim` of the elements where `mask` is true, and 0 for the others; NaN if there are none."""
    return filled("softmax", input, mask, -inf, dtype).softmax(dim)


def log_softmax(input: Tensor, dim: int, *, dtype: DType = None, mask: Tensor | None = None) -> Tensor:
    """The logarithm of `softmax`."""
    return filled("log_softmax", input, mask, -inf, dtype).log_softmax(dim)


def softmin(input: Tensor, dim: int, *, dtype: DType = None, mask: Tensor | None = None) -> Tensor:
    """`softmax` of the negated input."""
    return filled("softmin", input, mask, inf, dtype).neg().softmax(dim)


def normalize(
    input: Tensor, ord: float, dim: int, *, eps: float = 1e-12, dtype: DType = None, mask: Tensor | None = None
) -> Tensor:
    """The elements where `mask` is true over their norm along `dim`, which is at least `eps`; 0 for the others."""
    values = filled("normalize", input, mask, 0, dtype)
    # Zeros already leave any other norm as it is.
    return values / norm(values, ord, dim, keepdim=True, mask=mask if ord < 0 else None).clamp_min(eps)


def logaddexp(
    input: Tensor,
    other: Tensor,
    *,
    dtype: DType = None,
    input_mask: Tensor | None = None,
    other_mask: Tensor | None = None,
) -> Tensor:
    """log(exp(input) + exp(other)), leaving out each term where its mask is false."""
    first, second = (
        filled("logaddexp", input, input_mask, -inf, dtype),
        filled("logaddexp", other, other_mask, -inf, dtype),
    )
    return first.logaddexp(second).to(first.dtype)
