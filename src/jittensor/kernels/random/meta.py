from __future__ import annotations

from typing import Any

from jittensor.core import dtypes
from jittensor.core.shapes import Shape, broadcast_shapes, broadcast_strides
from jittensor.core.spec import Spec
from jittensor.dispatch import Scalar
from jittensor.kernels.creation.meta import created
from jittensor.kernels.pointwise.engine import FLOATS, INEXACT, ORDERED, REALS, require, result_spec

# The significant bits and the greatest exponent of each floating type.
_FORMATS = {dtypes.bfloat16: (8, 127), dtypes.float16: (11, 15), dtypes.float32: (24, 127), dtypes.float64: (53, 1023)}


def format_of(dtype: dtypes.dtype) -> tuple[int, int]:
    """The binary digits and the greatest exponent of a real type."""
    if dtype not in _FORMATS:
        raise NotImplementedError(f"not implemented for {dtype.name}")
    return _FORMATS[dtype]


def largest_finite(dtype: dtypes.dtype) -> float:
    digits, exponent = format_of(dtype.to_real())
    return (2 - 2.0 ** (1 - digits)) * 2.0**exponent


def smallest_normal(dtype: dtypes.dtype) -> float:
    return 2.0 ** (1 - format_of(dtype)[1])


def uniform_(self: Spec, low: Scalar, high: Scalar, generator: Scalar) -> None:
    largest = largest_finite(require(self.dtype, INEXACT))
    low.check(
        lambda low, high: -largest <= low <= high <= largest and high - low <= largest,
        f"expected from <= to, with both and their difference in the range of {self.dtype.name}, but got {{}} and {{}}",
        high,
    )


def normal_(self: Spec, mean: Scalar, std: Scalar, generator: Scalar) -> None:
    require(self.dtype, INEXACT)
    std.check(lambda std: std >= 0, "expected std >= 0, but got {}")


def drawn(size: Shape, *options: Any) -> Spec:
    result = created(size, *options)
    require(result.dtype, INEXACT)
    return result


def drawn_from(size: Shape, generator: Scalar, *options: Any) -> Spec:
    return drawn(size, *options)


def exponential_(self: Spec, rate: Scalar, generator: Scalar) -> None:
    require(self.dtype, FLOATS)
    rate.check(lambda rate: rate > 0, "expected lambda > 0, but got {}")


def log_normal_(self: Spec, mean: Scalar, std: Scalar, generator: Scalar) -> None:
    require(self.dtype, FLOATS)
    std.check(lambda std: std > 0, "expected std > 0, but got {}")


def cauchy_(self: Spec, median: Scalar, sigma: Scalar, generator: Scalar) -> None:
    if not self.dtype.is_floating_point:
        raise RuntimeError(f"the distribution is continuous, so the dtype must be floating, but is {self.dtype.name}")
    sigma.check(lambda sigma: sigma > 0, "expected sigma > 0, but got {}")


def geometric_(self: Spec, p: Scalar, generator: Scalar) -> None:
    require(self.dtype, REALS)
    p.check(lambda p: 0 < p < 1, "expected 0 < p < 1, but got {}")


def drawn_for_each(self: Spec, generator: Scalar) -> Spec:
    return self.new(dtype=require(self.dtype, FLOATS))


def log_gamma(self: Spec, generator: Scalar) -> Spec:
    require(self.dtype, FLOATS)
    return self.new(dtype=dtypes.float64)


def binomial(count: Spec, prob: Spec, generator: Scalar) -> Spec:
    if not (count.dtype.is_floating_point and prob.dtype.is_floating_point):
        raise ValueError("count and prob must be of a floating type")
    if count.dtype is not prob.dtype:
        raise RuntimeError(f"count is {count.dtype.name}, but prob is {prob.dtype.name}")
    return count.new(broadcast_shapes(count.shape, prob.shape))


def _check_probability(p: Scalar) -> None:
    p.check(lambda p: 0 <= p <= 1, "expected a probability between 0 and 1, but got {}")


def bernoulli_(self: Spec, p: Scalar, generator: Scalar) -> None:
    require(self.dtype, ORDERED)
    _check_probability(p)


def bernoulli_each_(self: Spec, p: Spec, generator: Scalar) -> None:
    require(self.dtype, ORDERED)
    require(p.dtype, FLOATS)
    broadcast_strides(p.shape, p.strides, self.shape)


def integers_(self: Spec, low: Scalar, span: Scalar, generator: Scalar) -> None:
    require(self.dtype, ORDERED)


def shuffled(self: Spec, generator: Scalar) -> Spec:
    return self.new()


def check_weights(self: Spec) -> None:
    if self.ndim not in (1, 2):
        raise RuntimeError("the probabilities must have 1 or 2 dimensions")
    if not self.dtype.is_floating_point:
        raise RuntimeError("the probabilities must be of a floating type")
    if not self.shape[-1]:
        raise RuntimeError("there must be at least one category")


def draw_categories(self: Spec, count: int, generator: Scalar) -> Spec:
    check_weights(self)
    return self.new((*self.shape[:-1], count), dtypes.int64)


def race_categories(self: Spec, generator: Scalar) -> Spec:
    check_weights(self)
    return self.new(dtype=dtypes.float64)


def native_dropout(input: Spec, p: Scalar, train: bool | None) -> tuple[Spec, Spec]:
    if train is not False:
        require(input.dtype, INEXACT)
        _check_probability(p)
    return input.like(), input.like(dtypes.bool)


def native_dropout_backward(grad_output: Spec, mask: Spec, scale: Scalar) -> Spec:
    if mask.dtype is not dtypes.bool:
        raise RuntimeError("the mask must be bool")
    return result_spec(require(grad_output.dtype, INEXACT), grad_output, mask)
