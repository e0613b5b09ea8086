"""The partial derivatives of a reduction over groups that indices form. They serve reverse and forward mode."""

from __future__ import annotations

from typing import NamedTuple

from jittensor.core import dtypes
from jittensor.core.state import thread
from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten
from jittensor.kernels.index.meta import REDUCTIONS


class Partials(NamedTuple):
    """A result's derivative is `own` by its old value, and `shared` times the term's `each` by one of its terms.

    None stands for 1, and a bool for 1 or an exact 0.
    """

    own: Tensor | None = None
    shared: Tensor | None = None
    each: Tensor | None = None

    def pull_terms(self, grad: Tensor, dim: int, index: Tensor) -> Tensor:
        return scaled(scaled(grad, self.shared, True).gather(dim, index), self.each, True)


def scaled(x: Tensor, factor: Tensor | None, conjugates: bool = False) -> Tensor:
    if factor is None:
        return x
    if factor.dtype is dtypes.bool:
        return aten.where(factor, x, 0).to(x.dtype)
    return (x * (factor.conj() if conjugates else factor)).to(x.dtype)


def _counts(self: Tensor, dim: int, index: Tensor) -> Tensor:
    """How many terms each element has, in a shape that broadcasts to that of `self`."""
    shape = list(self.shape)
    for other in range(self.ndim):
        if other != dim and not index.stride(other) and index.shape[other] == shape[other]:
            index, shape[other] = index.narrow(other, 0, 1), 1
    return self.new_zeros(shape, dtype=dtypes.int64).scatter_(dim, index, 1, reduce="add")


def _of_product(self: Tensor, dim: int, index: Tensor, src: Tensor) -> tuple[Tensor, Tensor]:
    """For `self` and for each term, the product of the other factors. Zeros are counted instead of divided by."""
    factors = (self, src)
    is_zero = [x == 0 for x in factors]
    safe = [x.masked_fill(zero, 1) for x, zero in zip(factors, is_zero, strict=True)]
    product = safe[0].scatter_reduce(dim, index, safe[1], "prod")
    zeros = is_zero[0].int().scatter_add(dim, index, is_zero[1].int())
    other_zeros = [zeros - is_zero[0].int(), zeros.gather(dim, index) - is_zero[1].int()]
    quotients = [product / safe[0], product.gather(dim, index) / safe[1]]
    own, each = [x.masked_fill(count > 0, 0) for x, count in zip(quotients, other_zeros, strict=True)]
    if not thread.grad_enabled:
        return own, each
    # A lone other zero stays as a factor. It changes no value, but the second derivative goes through it.
    parts = [scaled(x, zero) for x, zero in zip(factors, is_zero, strict=True)]
    total = parts[0].scatter_add(dim, index, parts[1])
    lone = [total - parts[0], total.gather(dim, index) - parts[1]]
    extra = [scaled(x, count == 1) * zero for x, count, zero in zip(quotients, other_zeros, lone, strict=True)]
    return own + extra[0], each + extra[1]


def partials_of(
    self: Tensor, dim: int, index: Tensor, src: Tensor, reduce: str, include_self: bool, result: Tensor
) -> Partials:
    """The tensors have dimensions, `src` has the shape of `index`, and `dim` is not negative."""
    reduce, wide = REDUCTIONS[reduce], dtypes.compute_type(self.dtype).to_real()
    if reduce == "sum" and include_self:
        return Partials()
    if reduce == "prod" and include_self:
        own, each = _of_product(self, dim, index, src)
        return Partials(own, None, each)
    counts = _counts(self, dim, index)
    is_untouched = counts == 0
    if reduce == "sum":
        return Partials(is_untouched)
    if reduce == "prod":
        return Partials(is_untouched, None, _of_product(aten.ones_like(self), dim, index, src)[1])
    if reduce == "mean":
        share = (counts + int(include_self)).clamp(min=1).to(wide).reciprocal()
        return Partials(share if include_self else is_untouched, share)
    # Ties share the gradient equally.
    own = ((self == result) | is_untouched if include_self else is_untouched.expand(self.shape)).to(wide)
    each = (src == result.gather(dim, index)).to(wide)
    share = own.scatter_add(dim, index, each).reciprocal()
    return Partials(own * share if include_self else is_untouched, share, each)
