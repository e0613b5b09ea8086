"""Samplers made from others. `options` are dtype, layout, device and pin_memory, and memory_format for `*_like`."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache
from typing import Any

from jittensor.core import dtypes
from jittensor.core.random import Generator
from jittensor.core.shapes import Shape, broadcast_shapes, dense_strides
from jittensor.core.spec import Spec
from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten, operator, private
from jittensor.dispatch.operators import Operator
from jittensor.dispatch.planning import keeps_dtype
from jittensor.kernels.random.meta import check_weights, format_of, largest_finite, smallest_normal

_empty, _empty_like = operator("empty.memory_format"), operator("empty_like")
_uniform, _normal, _integers = operator("uniform_"), operator("normal_"), operator("jittensor::integers_")


def _without_generator(kernel: Callable[..., Tensor], position: int) -> Callable[..., Tensor]:
    """The overload that lacks the generator at `position`."""
    return lambda *arguments: kernel(*arguments[:position], None, *arguments[position:])


@lru_cache(256)
def _has_usual_strides(spec: Spec) -> bool:
    """Unlike `is_contiguous`, this minds the dimensions of size 1, whose strides a result keeps."""
    return spec.strides == dense_strides(spec.shape)


def _like(factory: Operator, fill: Operator) -> Callable[..., Tensor]:
    """`factory` makes a contiguous result in one step."""

    def kernel(self: Tensor, generator: Generator | None, *options: Any) -> Tensor:
        spec, (dtype, layout, device, pin_memory, memory_format) = self._spec, options
        if memory_format is None and _has_usual_strides(spec):
            inherited = dtype or spec.dtype, layout or spec.layout, device or spec.device
            return factory.call(spec.shape, generator, *inherited, pin_memory)
        return fill.call(_empty_like.call(self, *options), 0.0, 1.0, generator)

    return kernel


def normal_of_size(mean: float, std: float, size: Shape, generator: Generator | None, *options: Any) -> Tensor:
    return _normal.call(_empty.call(size, *options, None), mean, std, generator)


def normal_around(mean: Tensor, std: float, generator: Generator | None) -> Tensor:
    return _normal.call(mean.new_empty(mean.shape), 0.0, std, generator).add_(mean)


def normal_spread(mean: Tensor | float, std: Tensor, generator: Generator | None) -> Tensor:
    if std.is_complex() or not (std.is_meta or (std >= 0).all()):
        raise RuntimeError("expected every element of std to be real and >= 0")
    model = mean if isinstance(mean, Tensor) else std
    noise = model.new_empty(broadcast_shapes(model.shape, std.shape))
    return _normal.call(noise, 0.0, 1.0, generator).mul_(std).add_(mean)


def bernoulli(self: Tensor, generator: Generator | None) -> Tensor:
    return self.new_empty(self.shape).bernoulli_(self, generator=generator)


def bernoulli_like(self: Tensor, p: float, generator: Generator | None) -> Tensor:
    return self.new_empty(self.shape).bernoulli_(p, generator=generator)


def _largest_consecutive(dtype: dtypes.dtype) -> int:
    """The integer up to which the type holds them all, and that an int64 holds too."""
    if dtype.category >= dtypes.FLOATING:
        return 1 << format_of(dtype.to_real())[0]
    return min(dtypes.integer_range(dtype)[1], (1 << 63) - 1)


def _round_down(value: int, digits: int) -> int:
    spare = max(0, abs(value).bit_length() - digits)
    return value >> spare << spare


@lru_cache(256)
def _integer_span(dtype: dtypes.dtype, low: int, high: int | None, is_empty: bool) -> tuple[int, int]:
    """The first integer to draw, and how many there are, modulo 2^64."""
    last = _largest_consecutive(dtype) if high is None else high - 1
    if dtype.category >= dtypes.FLOATING:
        # Bounds that the type holds exactly, so that no value rounds out of the range.
        digits, _ = format_of(dtype.to_real())
        low, last = -_round_down(-low, digits), _round_down(last, digits)
        fits = max(abs(low), abs(last)) <= largest_finite(dtype)
    else:
        least, greatest = dtypes.integer_range(dtype)
        fits = least <= low and last <= greatest
    if low > last:
        raise RuntimeError(f"there is no {dtype.name} from {low} up to but not including {last + 1}")
    if not (fits or is_empty):
        raise RuntimeError(f"the range from {low} to {last} is out of bounds for {dtype.name}")
    return low, (last + 1 - low) % (1 << 64)


def random_between_(self: Tensor, low: int, high: int | None, generator: Generator | None) -> Tensor:
    return _integers.call(self, *_integer_span(self._spec.dtype, low, high, not self._spec.numel), generator)


def random_below_(self: Tensor, high: int, generator: Generator | None) -> Tensor:
    return random_between_(self, 0, high, generator)


def random_(self: Tensor, generator: Generator | None) -> Tensor:
    return random_between_(self, 0, None, generator)


def randint_between_from(
    low: int, high: int, size: Shape, generator: Generator | None, dtype: dtypes.dtype | None, *options: Any
) -> Tensor:
    return random_between_(_empty.call(size, dtype or dtypes.int64, *options, None), low, high, generator)


def randint_from(high: int, *arguments: Any) -> Tensor:
    return randint_between_from(0, high, *arguments)


def randint_like_between_from(self: Tensor, low: int, high: int, generator: Generator | None, *options: Any) -> Tensor:
    return random_between_(_empty_like.call(self, *options), low, high, generator)


def randint_like_from(self: Tensor, high: int | Tensor, *arguments: Any) -> Tensor:
    if isinstance(high, Tensor) and (high.ndim or not high.is_cpu):
        raise RuntimeError("high must be a 0-d tensor on the CPU")
    return randint_like_between_from(self, 0, int(high), *arguments)


def randperm_from(n: int, generator: Generator | None, dtype: dtypes.dtype | None, *options: Any) -> Tensor:
    dtype = dtype or dtypes.int64
    if not 0 <= n <= _largest_consecutive(dtype) + 1:
        raise RuntimeError(f"n must be from 0 to {_largest_consecutive(dtype) + 1} for {dtype.name}, but is {n}")
    return private.shuffled(operator("arange").call(n, dtype, *options), generator)


rand_like_from = _like(operator("rand.generator"), _uniform)
randn_like_from = _like(operator("randn.generator"), _normal)
rand_like, randn_like = _without_generator(rand_like_from, 1), _without_generator(randn_like_from, 1)
randint, randint_like = _without_generator(randint_from, 2), _without_generator(randint_like_from, 2)
randint_between = _without_generator(randint_between_from, 3)
randint_like_between = _without_generator(randint_like_between_from, 3)
randperm = _without_generator(randperm_from, 1)


@keeps_dtype
def multinomial(self: Tensor, num_samples: int, replacement: bool, generator: Generator | None) -> Tensor:
    check_weights(self._spec)
    if num_samples <= 0:
        raise RuntimeError(f"expected a positive number of samples, but got {num_samples}")
    if replacement or num_samples == 1:
        return private.draw_categories(self, num_samples, generator)
    if num_samples > self.shape[-1]:
        raise RuntimeError(f"cannot draw {num_samples} of {self.shape[-1]} categories without replacement")
    return private.race_categories(self, generator).topk(num_samples)[1]


def dirichlet(self: Tensor, generator: Generator | None) -> Tensor:
    # By logarithms, since the gamma variables of small concentrations may all underflow.
    shares = aten.softmax(private.log_gamma(self, generator), -1).to(self.dtype)
    return shares.clamp_(smallest_normal(self.dtype), 1 - 2.0 ** -format_of(self.dtype)[0])
