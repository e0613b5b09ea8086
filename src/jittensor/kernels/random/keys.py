"""Random numbers with no state, as PyTorch defines them. A key is two uint64: Philox's seed, and its first counter.

Each counter gives four words, which make one new key, two float64 or four narrower numbers, in row-major order.
"""

from __future__ import annotations

import math
from typing import Any

from jittensor.codegen.arguments import Const
from jittensor.codegen.target import VECTOR_BYTES
from jittensor.codegen.vocabulary import (
    In,
    Out,
    cast,
    convert,
    divide_unsigned,
    dtype_of,
    each,
    fma,
    interleave,
    iota,
    is_float64,
    rint,
    sqrt,
    vstore,
    vstore_first,
    where,
)
from jittensor.core import dtypes
from jittensor.core.dtypes import bfloat16, float16, float32, float64, int32, uint32
from jittensor.core.spec import Spec
from jittensor.core.tensor import Tensor
from jittensor.dispatch import Buffer, Plan, Scalar, operator
from jittensor.kernels.pointwise.coefficients import COS, SIN
from jittensor.kernels.pointwise.elementary import log, polynomial
from jittensor.kernels.random.philox import COLUMNS, philox


def _check_key(key: Spec) -> None:
    if key.shape[-1:] != (2,):
        raise RuntimeError(f"key must have shape (*batch, 2), got shape {list(key.shape)}")
    if key.dtype is not dtypes.uint64:
        raise RuntimeError(f"key must have dtype uint64, got {key.dtype.name}")


def check_split(key: Spec, num_splits: int) -> Spec:
    _check_key(key)
    if num_splits <= 0:
        raise RuntimeError(f"num_splits must be positive, got {num_splits}")
    return key.new((num_splits, *key.shape))


def check_fold_in(key: Spec, data: Scalar) -> Spec:
    _check_key(key)
    return key.new()


def check_fill(self: Spec, key: Spec, *parameters: Scalar) -> None:
    if not self.dtype.is_floating_point:
        raise RuntimeError(f"self must be a floating point tensor, got {self.dtype.name}")
    _check_key(key)
    if key.ndim not in (1, self.ndim + 1):
        raise RuntimeError("a batch of keys must have one dimension more than the output")
    if any(size not in (1, wanted) for size, wanted in zip(key.shape[:-1], self.shape, strict=False)):
        raise RuntimeError("the batch of keys is not broadcastable to the output")


def _words(key: In, counter: Any) -> Any:
    counter += key[1]
    return philox(counter, counter >> 32, counter & 0, counter & 0, key[0])


def _derive(item: int, out: Out, keys: In, count: int, first: int) -> None:
    split = divide_unsigned(item, count)
    a, b, c, d = _words(keys + 2 * (item - split * count), first + split)
    out[2 * item], out[2 * item + 1] = a | b << 32, c | d << 32


def derive(plan: Plan, out: Buffer, key: Buffer, first: Scalar) -> None:
    plan.for_each(_derive, out.numel // 2, 15.0, out, plan.contiguous(key), key.numel // 2, first)


def split(plan: Plan, out: Buffer, key: Buffer, num_splits: int) -> None:
    derive(plan, out, key, plan.constant(0))


def fold_in(key: Tensor, data: int) -> Tensor:
    """As a `Scalar`, the number is no part of the plan, and a loop over steps plans once."""
    return operator("jittensor::fold_in").call(key, data)


def _between(word: Any, stored: Any, low: Any, high: Any) -> Any:
    """Of the word's low bits, as many as the dtype has digits."""
    digits = 53 if stored == float64 else 11 if stored == float16 else 8 if stored == bfloat16 else 24
    bits = word & (1 << digits) - 1
    unit = cast(bits, float64) if stored == float64 else cast(convert(bits, int32), float32)
    return fma(unit * 2.0**-digits, cast(cast(high, stored) - cast(low, stored), stored), cast(low, stored))


def _uniform(out: Out, a: Any, b: Any, c: Any, d: Any, low: Any, high: Any) -> Any:
    if is_float64(out):
        return each(_between, (a << 32 | b, c << 32 | d), float64, low, high)
    return each(_between, (a, b, c, d), dtype_of(out), low, high)


def _narrow_unit(word: Any) -> Any:
    return fma(cast(convert(word, uint32), float32), 2.0**-32, 2.0**-33)


def _wide_unit(high: Any, low: Any) -> Any:
    return fma(cast(high, float64), 2.0**-32, (cast(low, float64) + 0.5) * 2.0**-64)


def _box_muller(unit: Any, turns: Any, mean: Any, std: Any) -> Any:
    """The angle is measured from the nearest quarter of a turn, which loses nothing."""
    radius, quarters = sqrt(-2.0 * log(unit)), rint(4.0 * turns)
    angle = fma(turns, 4.0, -quarters) * (math.pi / 2)
    square = angle * angle
    sine, cosine = fma(angle * square, polynomial(square, SIN), angle), fma(square, polynomial(square, COS), 1.0)
    is_odd = (quarters == 1) | (quarters == 3)
    radius = where((quarters == 2) | (quarters == 3), -radius, radius)
    return fma(radius * where(is_odd, -sine, cosine), std, mean), fma(radius * where(is_odd, cosine, sine), std, mean)


def _normal(out: Out, a: Any, b: Any, c: Any, d: Any, mean: Any, std: Any) -> Any:
    if is_float64(out):
        return _box_muller(_wide_unit(a, b), _wide_unit(c, d), mean, std)
    first = _box_muller(_narrow_unit(a), _narrow_unit(b), mean, std)
    return first + _box_muller(_narrow_unit(c), _narrow_unit(d), mean, std)


def _in_order(values: Any) -> Any:
    """Vecs with a lane for each counter, as Vecs of consecutive elements."""
    if len(values) == 2:
        return interleave(values[0], values[1])
    even, odd = interleave(values[0], values[2]), interleave(values[1], values[3])
    return interleave(even[0], odd[0]) + interleave(even[1], odd[1])


def _fill(item: int, out: Out, keys: In, count: int, items: int, width: int, sampler: Any, parameters: Any) -> None:
    """Each key fills `count` elements, in so many `items` of `width` counters."""
    key = divide_unsigned(item, items)
    first = (item - key * items) * width
    values = sampler(out, *(_words(keys + 2 * key, iota(width) + first) + parameters))
    target, at = out + key * count, first * len(values)
    for value in values if width == 1 else _in_order(values):
        if at + width <= count:
            vstore(target, at, value)
        elif width > 1:
            vstore_first(target, at, value, count - at)
        at += width


def _plan_fill(plan: Plan, self: Buffer, key: Buffer, sampler: Any, *parameters: Scalar) -> None:
    # The last dimensions, along which the batch has one key, take that key's numbers in turn.
    rank = max([dim + 1 for dim, size in enumerate(key.shape[:-1]) if size != 1], default=0)
    batch = key.as_strided((*key.shape[:rank], 2), (*key.strides[:rank], key.strides[-1]))
    keys, count = plan.contiguous(batch.expand((*self.shape[:rank], 2))), math.prod(self.shape[rank:])
    counters = -(-count // (2 if self.dtype is float64 else 4))
    width = min(COLUMNS, VECTOR_BYTES // 4) if plan.device.type == "cpu" and counters >= 4 else 1
    items = -(-counters // width)
    dense = self if self.is_contiguous else plan.empty(self.shape, self.dtype)
    arguments = dense, keys, count, items, Const(width), sampler, tuple([each.to(self.dtype) for each in parameters])
    plan.for_each(_fill, keys.numel // 2 * items, 30.0 + 2.0 * width, *arguments)
    if dense is not self:
        plan.copy(self, dense)


def uniform_(plan: Plan, self: Buffer, key: Buffer, low: Scalar, high: Scalar) -> None:
    _plan_fill(plan, self, key, _uniform, low, high)


def normal_(plan: Plan, self: Buffer, key: Buffer, mean: Scalar, std: Scalar) -> None:
    _plan_fill(plan, self, key, _normal, mean, std)
