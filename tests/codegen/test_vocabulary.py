import math
import operator

import numpy as np
import pytest

from jittensor.codegen import target
from jittensor.codegen import vocabulary as v
from jittensor.codegen.arguments import Const
from jittensor.codegen.vocabulary import In, Out
from jittensor.core import dtypes

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning", "ignore::numpy.exceptions.ComplexWarning")

NUMPY_DTYPES = [name for name in dtypes.ORDINARY if name != "bfloat16"]
FLOATS = [0.0, -0.0, 1.0, -1.0, 0.5, 2.5, -3.5, 7.25, 1e-40, 1e30, math.inf, -math.inf, math.nan]
INTEGERS = [0, 1, -1, 2, -3, 7, 63, 64, -100, 2**63 - 1, -(2**63)]


def pairs(numbers, dtype):
    return [each.ravel().copy() for each in np.meshgrid(*[np.array(numbers, dtype)] * 2)]


def copy_elements(start, stop, out: Out, x: In):
    for i in range(start, stop):
        out[i] = x[i]


def copy_vectors(start, stop, out: Out, x: In):
    i = start
    while i + v.lanes(x) <= stop:
        v.vstore(out, i, v.vload(x, i))
        i += v.lanes(x)
    v.vstore_first(out, i, v.vload_first(x, i, stop - i), stop - i)


def apply_all(start, stop, out: Out, functions, a: In, b: In):
    """Row 2k of `out` is function k on scalars, and row 2k + 1 the same on Vecs."""
    if len(functions):
        for i in v.rolled(stop):
            out[i] = functions[0](a[i], b[i])
        for i in v.rolled(0, stop, v.lanes(a)):
            result = functions[0](v.vload_first(a, i, stop - i), v.vload_first(b, i, stop - i))
            v.vstore_first(out + stop, i, result, stop - i)
        apply_all(start, stop, out + 2 * stop, functions[1:], a, b)


def check(run, cases, a, b, rtol=0.0):
    out = np.zeros((len(cases), 2, len(a)), a.dtype)
    run(apply_all, len(a), out, tuple(function for function, _ in cases), a, b)
    for row, (function, reference) in zip(out, cases, strict=True):
        expected = np.asarray(reference(a, b)).astype(a.dtype)
        for got in row:
            if rtol:
                np.testing.assert_allclose(got, expected, rtol=rtol, err_msg=str(reference))
            else:
                np.testing.assert_array_equal(got, expected, err_msg=f"{function} {reference}")


def same(*functions):
    return [(function, function) for function in functions]


@pytest.mark.parametrize("name", NUMPY_DTYPES)
def test_each_dtype_loads_and_stores(run, name):
    source = np.array([0, 1, 2.75, 100, 0.25, 127] * 6 + [3], np.float32)
    stored, back = np.full(40, 9).astype(name), np.zeros(37, np.complex128)
    expected = np.concatenate([source.astype(name), stored[37:]])
    run(copy_vectors if "complex" not in name else copy_elements, 37, stored, source)
    np.testing.assert_array_equal(stored, expected)
    run(copy_elements, 37, back, stored)
    np.testing.assert_array_equal(back, expected[:37])
    again = np.zeros_like(stored)
    run(copy_vectors, 37, again, stored)
    np.testing.assert_array_equal(again, np.concatenate([expected[:37], np.zeros(3, name)]))


@pytest.mark.parametrize("kernel", [copy_elements, copy_vectors])
def test_halves_round_to_nearest_even(run, kernel):
    every = np.arange(1 << 16, dtype=np.uint16)
    wide = np.zeros(len(every), np.float32)
    run(kernel, len(every), wide, every.view(np.float16))
    np.testing.assert_array_equal(wide, every.view(np.float16).astype(np.float32))
    tails = np.array([0, 0x0FFF, 0x1000, 0x1001, 0x3000, 0x7FFF, 0x8000, 0x8001], np.uint32)
    bits = (every.astype(np.uint32)[:, None] << 16 | tails).ravel()
    single, half, brain = bits.view(np.float32), np.zeros(len(bits), np.float16), np.zeros(len(bits), np.uint16)
    run(kernel, len(bits), half, single)
    np.testing.assert_array_equal(half, single.astype(np.float16))
    run(kernel, len(bits), run.typed(brain, dtypes.bfloat16), single)
    widened = np.zeros_like(single)
    run(kernel, len(bits), widened, run.typed(brain, dtypes.bfloat16))
    expected = (np.rint(bits / 65536).astype(np.uint32) << 16).view(np.float32)
    np.testing.assert_array_equal(widened, np.where(np.isnan(single), np.nan, expected))


def test_floats_out_of_range_become_the_least_integer(run):
    out = np.zeros(5, np.int64)
    run(copy_elements, 5, out, np.array([math.nan, math.inf, -1e30, -2.9, 2.9]))
    assert out.tolist() == [-(2**63)] * 3 + [-2, 2]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_float_arithmetic(run, dtype):
    cases = same(operator.add, operator.sub, operator.mul, operator.truediv, operator.lt, operator.ne, operator.ge)
    cases += same(operator.floordiv, operator.mod, lambda a, b: -abs(a) * 0.1 + b**2 / 3)
    cases += [
        (v.minimum, np.minimum),
        (max, np.maximum),
        (v.fast_max, lambda a, b: np.where(a > b, a, b)),
        (v.copysign, np.copysign),
        (lambda a, b: v.sqrt(a) + v.floor(b), lambda a, b: np.sqrt(a) + np.floor(b)),
        (lambda a, b: v.rint(a) + v.ceil(b) + v.trunc(b), lambda a, b: np.rint(a) + np.ceil(b) + np.trunc(b)),
        (
            lambda a, b: v.isnan(a) + 2 * v.isinf(a) + 4 * v.isfinite(b),
            lambda a, b: np.isnan(a) + 2 * np.isinf(a) + 4 * np.isfinite(b),
        ),
        (lambda a, b: v.where((a > 0) & ~(b > 0), a, 0.1), lambda a, b: np.where((a > 0) & ~(b > 0), a, 0.1)),
        (lambda a, b: v.fma(a, 2, b), lambda a, b: a * 2 + b),
        (lambda a, b: v.from_bits(v.to_bits(a) ^ v.lowest(v.to_bits(a)), a), lambda a, b: -a),
    ]
    check(run, cases, *pairs(FLOATS, dtype))


def test_libm(run):
    cases = [(math.atan2, np.arctan2), (operator.pow, np.power), (lambda a, b: math.exp(a), lambda a, b: np.exp(a))]
    check(run, cases, *pairs([0.5, 1.5, -2.0, 3.0], np.float32), rtol=1e-6)


def test_integer_arithmetic_never_traps(run):
    def unsigned(x):
        return x.view(np.uint64)

    cases = same(operator.add, operator.mul, operator.floordiv, operator.mod, operator.xor, operator.lshift)
    cases += same(operator.rshift, operator.le, lambda a, b: ~a - abs(b))
    cases += [
        (v.shift_right_logical, lambda a, b: unsigned(a) >> unsigned(b)),
        (v.mulhi, lambda a, b: (unsigned(a).astype(object) * unsigned(b).astype(object) >> 64).astype(np.uint64)),
        (lambda a, b: v.count_ones(a), lambda a, b: np.bitwise_count(unsigned(a))),
        (lambda a, b: v.divide_unsigned(a & 255, (b & 15) + 1), lambda a, b: (a & 255) // ((b & 15) + 1)),
        (lambda a, b: v.convert(a, dtypes.uint32) * 0xD2511F53 >> 3, lambda a, b: a.astype("u4") * 0xD2511F53 >> 3),
        (lambda a, b: v.cast(a + b, dtypes.int8), lambda a, b: (a + b).astype(np.int8)),
    ]
    check(run, cases, *pairs(INTEGERS, np.int64))


def test_integer_power(run):
    def power(i, out: Out, a: In, b: In):
        out[i] = a[i] ** b[i]

    out = np.zeros(6, np.int64)
    run(power, 6, out, np.array([3, -2, 0, 2, -1, 1]), np.array([5, 3, 0, -1, -3, -2]), per_item=True)
    assert out.tolist() == [243, -8, 1, 0, -1, 1]


@pytest.mark.parametrize("dtype", [np.complex64, np.complex128])
def test_complex_arithmetic(run, dtype):
    cases = same(operator.sub, operator.mul, operator.truediv, operator.pow, operator.eq)
    cases += same(lambda a, b: abs(a) * 0.5 + b.imag * 1j - b)
    cases += [(lambda a, b: v.conj(a) + complex(b.real, 2), lambda a, b: a.conj() + b.real + 2j)]
    check(run, cases, *pairs([1 + 2j, -0.5 + 0.25j, 3 - 1j, 1.5j], dtype), rtol=1e-5)


def reverse(lane, width):
    return width - 1 - lane


@pytest.mark.parametrize("width", [1, 4, 16])
def test_lanes_move(run, width):
    def kernel(start, stop, out: Out, x: In, width):
        a, b = v.vload(x, 0, width), v.vload(x, width, width=width)
        low, high = v.interleave(a, b)
        rows = (low, high, v.even_lanes(a, b), v.odd_lanes(a, b), v.shuffle(a, b, reverse), v.shift_lanes(a, 1))
        rows += (v.shift_lanes(a, -1, b), v.with_lane(a, 0, v.lane(b, width - 1)), v.splat(v.vsum(a), width))
        rows += (v.like(v.vmax(a) - v.vmin(b), a), v.gather(x, v.iota(width) * 2, a > 3, -1.0))
        rows += (v.like(v.mask_bits(a > 3) + 0.5 * v.vany(a > 3) + 0.25 * v.vall(a > 3), a),)
        for row in rows:
            v.vstore(out, 0, row)
            out += width
        v.scatter(out, width - 1 - v.iota(width), a)

    x = np.random.default_rng(0).permutation(2 * width).astype(np.float32)
    a, b = x.reshape(2, width)
    out = np.zeros((13, width), np.float32)
    run(kernel, 1, out, x, Const(width))
    flags = sum(1 << int(k) for k in np.flatnonzero(a > 3)) + 0.5 * (a > 3).any() + 0.25 * (a > 3).all()
    expected = [*np.stack([a, b], 1).reshape(2, width), x[::2], x[1::2], a[::-1], [0, *a[:-1]], x[1 : width + 1]]
    expected += [[b[-1], *a[1:]], [a.sum()] * width, [a.max() - b.min()] * width, np.where(a > 3, x[::2], -1)]
    np.testing.assert_array_equal(out, [*expected, [flags] * width, a[::-1]])


@pytest.mark.parametrize("dtype", [dtypes.float32, dtypes.int64])
def test_transpose_in_registers(run, dtype):
    def kernel(start, stop, out: Out, x: In):
        width = v.lanes(x)
        tile = v.local(v.vload(x), width)
        for row in v.unroll(width):
            tile[row] = v.vload(x, row * width)
        v.transpose(tile)
        for row in v.unroll(width):
            v.vstore(out, row * width, tile[row])

    width = target.lanes(dtype)
    x = np.arange(width * width).astype(dtype.name).reshape(width, width)
    out = np.zeros_like(x)
    run(kernel, 1, out, x)
    np.testing.assert_array_equal(out, x.T)


def test_blocks_of_memory(run):
    def kernel(start, stop, out: Out, x: In):
        v.prefetch(x, 1 << 30)
        v.memset(out, 255, 2)
        v.memcpy(out + 2, x, 3)
        v.reinterpret(out + 5, dtypes.uint8)[0] = 7
        out[6] = v.highest(x)
        out[7] = v.vsum(v.vload_first(x, 0, -5, fill=1)) // v.lanes(x)

    out = np.zeros(8, np.int16)
    run(kernel, 1, out, np.array([4, 5, 6], np.int16))
    assert out.tolist() == [-1, -1, 4, 5, 6, 7, 32767, 1]


def test_words_refuse_to_run_outside_a_kernel():
    with pytest.raises(RuntimeError, match="fma: can only be called in a compiled kernel"):
        v.fma(1, 2, 3)
