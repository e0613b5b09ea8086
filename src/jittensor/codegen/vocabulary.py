# mypy: disable-error-code="empty-body"
"""The words that kernels are written in. See docs/kernel-language.md.

These are declarations: the compiler supplies the bodies, and calling one outside a kernel is an error.
An `example` is a number, a Vec, a pointer (standing for its compute type) or a dtype.
A `width` is a constant number of lanes, or an example from which `lanes` takes it.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any, Self, TypeAlias, TypeVar
from typing import cast as _static_cast

from jittensor.core import dtypes

_Function = TypeVar("_Function", bound=Callable[..., Any])

# Only the compiler knows the element type and the number of lanes.
Scalar: TypeAlias = Any
Vec: TypeAlias = Any


def primitive(declaration: _Function) -> _Function:
    """Mark a function whose body the compiler supplies."""

    def outside_kernel(*arguments: Any, **keywords: Any) -> Any:
        raise RuntimeError(f"{declaration.__name__}: can only be called in a compiled kernel")

    outside_kernel.__name__ = outside_kernel.__qualname__ = declaration.__name__
    outside_kernel.__doc__ = declaration.__doc__
    outside_kernel.__dict__.update(__wrapped__=declaration, primitive=declaration.__name__)
    return _static_cast(_Function, outside_kernel)


class In:
    """A pointer to elements that the kernel only reads."""

    def __getitem__(self, index: int) -> Any: ...
    def __add__(self, elements: int) -> Self: ...
    def __sub__(self, elements: int) -> Self: ...


class Out(In):
    """A pointer to elements that the kernel writes, and may read."""

    def __setitem__(self, index: int, value: Any) -> None: ...


InOut = Out


# Types. All of these give compile-time constants.


def lanes(example: Any) -> int:
    """The lanes of a Vec; otherwise how many of the example's type fill a register. Plans may call it on a dtype."""
    from jittensor.codegen import target

    return target.lanes(example)


lanes.__dict__["primitive"] = "lanes"


@primitive
def width_of(x: Any) -> int:
    """The lanes of a Vec, and 1 for a scalar."""


@primitive
def dtype_of(example: Any) -> dtypes.dtype:
    """The type of a pointer's elements as stored, or of a number or its lanes."""


@primitive
def compute_dtype(example: Any) -> dtypes.dtype:
    """The type that loading such an element gives."""


@primitive
def on_gpu() -> bool:
    """Whether this is a CUDA kernel, where float64 is slow and `math` has accurate float32 functions."""


@primitive
def is_bool(example: Any) -> bool: ...
@primitive
def is_integer(example: Any) -> bool: ...
@primitive
def is_float(example: Any) -> bool: ...
@primitive
def is_float32(example: Any) -> bool: ...
@primitive
def is_float64(example: Any) -> bool: ...
@primitive
def is_complex(example: Any) -> bool: ...
@primitive
def is_vector(x: Any) -> bool: ...
@primitive
def is_pointer(x: Any) -> bool: ...
@primitive
def is_tuple(x: Any) -> bool: ...


# Conversions.


@primitive
def cast(x: Any, dtype: Any) -> Any:
    """What storing `x` as `dtype` (or in that pointer) and loading it again would give."""


@primitive
def convert(x: Any, dtype: dtypes.dtype) -> Any:
    """Like `cast`, but an integer keeps the width and sign of `dtype`, and its arithmetic wraps there."""


@primitive
def like(value: Any, example: Any) -> Any:
    """`value` in the example's type, and splat to its lanes if it is a Vec."""


@primitive
def lowest(example: Any) -> Any:
    """-inf, False, or the least integer (of a pointer's stored type), in the example's type."""


@primitive
def highest(example: Any) -> Any:
    """inf, True, or the greatest integer (of a pointer's stored type), in the example's type."""


@primitive
def bitcast(x: Any, dtype: dtypes.dtype) -> Any:
    """The same bits as another type of the same size."""


@primitive
def to_bits(x: Any) -> Any:
    """The bits of a float32 as an int32, or of a float64 as an int64."""


@primitive
def from_bits(bits: Any, example: Any) -> Any:
    """The float of the example's type that has these low bits."""


# Arithmetic, on scalars and Vecs alike.


@primitive
def where(condition: Any, a: Any, b: Any) -> Any: ...
@primitive
def fma(a: Any, b: Any, c: Any) -> Any:
    """a * b + c, with one rounding where the processor has the instruction."""


@primitive
def minimum(a: Any, b: Any) -> Any:
    """NaN if either is."""


@primitive
def maximum(a: Any, b: Any) -> Any:
    """NaN if either is."""


@primitive
def fast_min(a: Any, b: Any) -> Any:
    """`a if a < b else b`, in one instruction: `b` if either is NaN."""


@primitive
def fast_max(a: Any, b: Any) -> Any:
    """`a if a > b else b`, in one instruction: `b` if either is NaN."""


@primitive
def sqrt(x: Any) -> Any: ...
@primitive
def floor(x: Any) -> Any: ...
@primitive
def ceil(x: Any) -> Any: ...
@primitive
def trunc(x: Any) -> Any: ...
@primitive
def rint(x: Any) -> Any:
    """The nearest whole number, ties to even. Like floor, ceil and trunc, it keeps the type."""


@primitive
def copysign(magnitude: Any, sign: Any) -> Any: ...
@primitive
def isnan(x: Any) -> Any: ...
@primitive
def isinf(x: Any) -> Any: ...
@primitive
def isfinite(x: Any) -> Any: ...
@primitive
def conj(x: Any) -> Any: ...
@primitive
def divide_unsigned(a: Any, b: Any) -> Any:
    """a // b for a >= 0 and b > 0, without the corrections for signs."""


@primitive
def remainder_unsigned(a: Any, b: Any) -> Any:
    """a % b for a >= 0 and b > 0."""


@primitive
def divide_truncating(a: Any, b: Any) -> Any:
    """The quotient of integers, rounded towards zero; 0 if b is 0."""


@primitive
def shift_right_logical(x: Any, count: Any) -> Any: ...
@primitive
def mulhi(a: Any, b: Any) -> Any:
    """The high half of the unsigned product."""


@primitive
def dot_bytes(sums: Any, unsigned: Any, signed: Any) -> Any:
    """On int32 lanes: `sums` plus the products of the four bytes of `unsigned` with those of `signed`."""


@primitive
def dot_pairs(a: Any, b: Any, sums: Any) -> Any:
    """On float32 lanes: `sums` plus the products of the two bfloat16s in the bits of `a` with those in `b`.

    Where it is one instruction, denormal factors and sums count as zero.
    """


@primitive
def count_ones(x: Any) -> Any: ...
@primitive
def leading_zeros(x: Any) -> Any: ...
@primitive
def trailing_zeros(x: Any) -> Any: ...


# Lanes. A scalar counts as a Vec of one lane.


@primitive
def splat(x: Any, width: Any = None) -> Vec: ...
@primitive
def iota(width: Any, dtype: dtypes.dtype = dtypes.int64) -> Vec:
    """0, 1, 2, ..."""


@primitive
def first_lanes(count: int, width: Any) -> Vec:
    """A mask of the first `count` lanes; any count is allowed."""


@primitive
def vsum(x: Vec) -> Any: ...
@primitive
def vmax(x: Vec) -> Any:
    """NaN if any lane is."""


@primitive
def vmin(x: Vec) -> Any:
    """NaN if any lane is."""


@primitive
def vany(mask: Vec) -> bool: ...
@primitive
def vall(mask: Vec) -> bool: ...
@primitive
def mask_bits(mask: Vec) -> int:
    """An integer whose bit k is lane k."""


@primitive
def lane(x: Vec, index: int) -> Any:
    """One lane; the index is taken modulo the width."""


@primitive
def with_lane(x: Vec, index: int, value: Any) -> Vec: ...
@primitive
def shuffle(a: Vec, b: Vec, indices: Any) -> Vec:
    """Lanes of `a` followed by `b`, picked by a constant tuple or by a plain function of (lane, width)."""


@primitive
def shift_lanes(x: Vec, count: int, fill: Any = 0) -> Vec:
    """Lane k moves to k + count, a constant of either sign. `fill` is a scalar, or the neighbouring Vec."""


@primitive
def even_lanes(a: Vec, b: Vec) -> Vec:
    """Lanes 0, 2, 4, ... of `a` followed by `b`."""


@primitive
def odd_lanes(a: Vec, b: Vec) -> Vec: ...
@primitive
def interleave(a: Vec, b: Vec) -> tuple[Vec, Vec]:
    """a0, b0, a1, b1, ... as two Vecs."""


@primitive
def transpose(rows: Out) -> None:
    """Transpose, in place, the first `width` Vecs of a local array."""


# Memory. Indices count elements, and nothing needs alignment unless it says so.


@primitive
def load(pointer: In, index: int = 0) -> Any:
    """pointer[index], as a function for `each`."""


@primitive
def store(pointer: Out, index: int, value: Any) -> None: ...
@primitive
def vload(pointer: In, index: int = 0, width: Any = None) -> Vec: ...
@primitive
def vload_first(pointer: In, index: int, count: int, fill: Any = 0, width: Any = None) -> Vec:
    """Read only the first `count` lanes; any count is allowed."""


@primitive
def vload_masked(pointer: In, index: int, mask: Vec, fill: Any = 0) -> Vec: ...
@primitive
def vstore(pointer: Out, index: int, value: Vec) -> None:
    """Store as many elements as the value has lanes."""


@primitive
def vstore_first(pointer: Out, index: int, value: Vec, count: int) -> None: ...
@primitive
def vstore_masked(pointer: Out, index: int, value: Vec, mask: Vec) -> None: ...
@primitive
def vstore_stream(pointer: Out, index: int, value: Vec) -> None:
    """Store past the caches, at an address aligned to the bytes stored. Call `fence` before returning."""


@primitive
def fence() -> None: ...
@primitive
def gather(pointer: In, indices: Vec, mask: Vec = True, fill: Any = 0) -> Vec: ...
@primitive
def scatter(pointer: Out, indices: Vec, value: Vec, mask: Vec = True) -> None:
    """Where indices repeat, the last lane wins."""


@primitive
def local(example: Any, count: int) -> Out:
    """An uninitialised array of a constant length, of a dtype or of values typed like a number or Vec."""


@primitive
def reinterpret(pointer: In, dtype: dtypes.dtype) -> Any:
    """The same address, as a pointer to another type."""


@primitive
def address_of(pointer: In) -> int: ...
@primitive
def pointer_at(address: int, dtype: dtypes.dtype) -> Out: ...
@primitive
def memcpy(destination: Out, source: In, count: int) -> None:
    """Copy `count` elements, of the destination's size, between ranges that do not partly overlap."""


@primitive
def memset(destination: Out, byte: int, count: int) -> None:
    """Set every byte of `count` elements."""


@primitive
def prefetch(pointer: In, index: int = 0, level: int = 1) -> None:
    """Ask for a line in the cache of that level. Any address is allowed."""


@primitive
def report(status: Any, value: int) -> None:
    """Make the launch return `value`. The kernel goes on; of several reports, any one is returned."""


# Loops.


@primitive
def unroll(start: int, stop: int | None = None, step: int = 1) -> Iterable[int]:
    """A `range` with constant bounds, whose loop is unrolled completely."""


@primitive
def rolled(start: int, stop: int | None = None, step: int = 1) -> Iterable[int]:
    """A `range` whose loop is neither unrolled nor vectorised, and so compiles quickly."""


@primitive
def each(function: Callable[..., Any], *arguments: Any) -> tuple[Any, ...]:
    """Call `function` on each position of the tuples among the arguments; the others go to every call."""
