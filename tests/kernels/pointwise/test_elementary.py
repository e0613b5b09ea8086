"""The elementary functions keep the errors that docs/accuracy.md states, and are exact at special values."""

import cmath
import itertools

import mpmath as mp
import numpy as np
import pytest
import torch

import jittensor

# The exact function, and the most units in the last place by which either precision may miss it.
BOUNDS = {
    "exp": (mp.exp, 1.0), "exp2": (lambda x: 2**x, 1.1), "expm1": (mp.expm1, 2.0), "log": (mp.log, 1.0),
    "log2": (lambda x: mp.log(x, 2), 1.1), "log10": (mp.log10, 1.1), "log1p": (mp.log1p, 1.0),
    "tanh": (mp.tanh, 1.5), "sigmoid": (mp.sigmoid, 2.5), "erf": (mp.erf, 2.0), "sin": (mp.sin, 2.5),
    "cos": (mp.cos, 2.5), "tan": (mp.tan, 3.0), "sinh": (mp.sinh, 2.0), "cosh": (mp.cosh, 1.6), "asin": (mp.asin, 2.5),
    "acos": (mp.acos, 1.5), "atan": (mp.atan, 2.0), "asinh": (mp.asinh, 2.0), "acosh": (mp.acosh, 2.5),
    "atanh": (mp.atanh, 2.1),
}  # fmt: skip
PERIODIC = ("sin", "cos", "tan")
DTYPES = ("float32", "float64")


def computed(library, name, *arrays):
    return getattr(library, name)(*map(library.from_numpy, arrays)).numpy()


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("name", BOUNDS)
def test_error_in_the_last_place(name, dtype):
    rng, limits = np.random.default_rng(1), np.finfo(dtype)
    highest = limits.maxexp - 1 if name[:3] in ("log", "asi", "aco", "ata") or name in PERIODIC else 9
    spread = rng.choice([-1, 1], 200) * np.exp2(rng.uniform(limits.minexp - limits.nmant, highest, 200))
    overflow = np.log(limits.max)
    x = np.concatenate([spread, *[rng.uniform(-size, size, 200) for size in (1, 6, 1.1 * overflow)]]).astype(dtype)
    x = x[x > (-1 if name == "log1p" else 0)] if "log" in name else x
    if name in ("asin", "acos", "atanh", "acosh"):
        x = 1 + abs(x) if name == "acosh" else np.concatenate([x[abs(x) < 1], 1 - abs(x[(x > 1e-7) & (x < 1)]) ** 0.9])
    exact_function, bound = BOUNDS[name]
    with mp.workprec(80), np.errstate(over="ignore"):
        for argument, got in zip(x.tolist(), computed(jittensor, name, x).tolist(), strict=True):
            exact = exact_function(mp.mpf(argument))
            nearest = np.array(float(exact)).astype(dtype)
            assert got == float(nearest) or abs(got - exact) <= bound * float(np.spacing(abs(nearest))), argument


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("name", BOUNDS)
def test_special_values(name, dtype):
    tiny = np.finfo(dtype).smallest_subnormal
    x = np.array([0.0, -0.0, np.inf, -np.inf, np.nan, -1e30, *([] if name[:3] == "log" else [tiny, -tiny])], dtype)
    x = x[x != x.dtype.type(-1e30)] if name in (*PERIODIC, "asinh") else x
    got, want = computed(jittensor, name, x), computed(torch, name, x)
    np.testing.assert_array_equal(got, want)
    np.testing.assert_array_equal(np.signbit(got[want == 0]), np.signbit(want[want == 0]))


@pytest.mark.parametrize("dtype", DTYPES)
def test_powers_have_whole_logarithms(dtype):
    limits = np.finfo(dtype)
    twos, tens = np.arange(limits.minexp - limits.nmant, limits.maxexp), np.arange(11 if dtype == "float32" else 23)
    np.testing.assert_array_equal(computed(jittensor, "log2", np.exp2(twos).astype(dtype)), twos)
    np.testing.assert_array_equal(computed(jittensor, "exp2", twos.astype(dtype)), np.exp2(twos))
    np.testing.assert_array_equal(computed(jittensor, "log10", np.array([10 ** int(n) for n in tens], dtype)), tens)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(("name", "exact"), [("fmod", np.fmod), ("remainder", np.remainder), ("pow", np.power)])
def test_pairs_of_awkward_values(name, exact, dtype):
    limits = np.finfo(dtype)
    sizes = [0, limits.smallest_subnormal, 0.1, 0.5, 1, 2, 3, 7.5, 1e6, 2.0**24, limits.max, np.inf, np.nan]
    values = np.array(sizes + [-size for size in sizes], dtype)
    # One pair at a time as well, since a Vec takes the general path if any of its lanes needs it.
    x, y = [each.ravel().copy() for each in np.meshgrid(values, values)]
    singly = np.concatenate([computed(jittensor, name, x[i : i + 1], y[i : i + 1]) for i in range(len(x))])
    with np.errstate(all="ignore"):
        want = exact(x.astype("float64"), y.astype("float64")).astype(dtype)
    np.testing.assert_allclose(singly, want, rtol=2 * limits.eps if name == "pow" else 0)
    np.testing.assert_array_equal(computed(jittensor, name, x, y), singly)


@pytest.mark.parametrize("dtype", DTYPES)
def test_gelu_is_accurate_beside_its_argument(dtype):
    x = np.linspace(-10, 10, 1001).astype(dtype)
    got = jittensor.ops.aten.gelu(jittensor.from_numpy(x)).tolist()
    with mp.workprec(80):
        for argument, value in zip(x.tolist(), got, strict=True):
            assert abs(value - argument * mp.ncdf(argument)) <= 1.5 * float(np.finfo(dtype).eps) * abs(argument)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("name", ["sinh", "cosh"])
def test_hyperbolic_functions_overflow_where_they_must(name, dtype):
    edge = np.array([np.log(np.finfo(dtype).max.astype("float64")) + np.log(2)], dtype)
    x = (edge.view(f"i{edge.itemsize}") + np.arange(-2, 3, dtype=f"i{edge.itemsize}")).view(dtype)
    with np.errstate(over="ignore"):
        want = np.array([float(mp.cosh(each)) for each in x.tolist()]).astype(dtype)
    np.testing.assert_allclose(computed(jittensor, name, x), want, 2 * np.finfo(dtype).eps)


def awkward_values(dtype):
    limits = np.finfo(dtype)
    sizes = [0, limits.smallest_subnormal, limits.tiny, 1e-20, 0.3, 1, 1.5, 90, 1e20, limits.max / 2, np.inf, np.nan]
    return np.array(sizes + [-size for size in sizes], dtype)


def assert_same_or_close(got, want, tolerance):
    np.testing.assert_allclose(got, want, tolerance, np.finfo(want.dtype).smallest_subnormal if tolerance else 0)
    np.testing.assert_array_equal(np.signbit(got[want == 0]), np.signbit(want[want == 0]))


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("name", ["arctan2", "hypot", "logaddexp", "logaddexp2", "nextafter", "copysign"])
def test_functions_of_two_awkward_values(name, dtype):
    x, y = [each.ravel().copy() for each in np.meshgrid(*[awkward_values(dtype)] * 2)]
    is_exact = name in ("nextafter", "copysign")
    with np.errstate(all="ignore"):
        want = getattr(np, name)(x, y, dtype=dtype if is_exact else "longdouble").astype(dtype)
    got, tolerance = computed(jittensor, name, x, y), 0 if is_exact else 3 * np.finfo(dtype).eps
    # A sum of logarithms that is near zero has an absolute error.
    assert_same_or_close(*((got + 3, want + 3) if "log" in name else (got, want)), tolerance)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_the_neighbours_of_every_half(dtype):
    def neighbours(t):
        x = t.arange(-(2**15), 2**15).short().view(getattr(t, dtype))
        return x.nextafter(t.tensor([[np.inf], [-np.inf], [0.0], [-0.0]]).to(x.dtype)).float().numpy()

    assert_same_or_close(neighbours(jittensor), neighbours(torch), 0)


@pytest.mark.parametrize("dtype", DTYPES)
def test_frexp_and_ldexp_are_exact(dtype):
    x = awkward_values(dtype)
    mantissa, exponent = jittensor.frexp(jittensor.from_numpy(x))
    assert_same_or_close(mantissa.numpy(), np.frexp(x)[0], 0)
    np.testing.assert_array_equal(exponent.numpy(), np.where(np.isfinite(x), np.frexp(x)[1], 0))
    exponents = np.array([-(2**63), *range(-2200, 2200), 2**40])[:, None]
    with np.errstate(all="ignore"):
        assert_same_or_close(computed(jittensor, "ldexp", x, exponents), np.ldexp(x, exponents.clip(-9999, 9999)), 0)


def test_divisors_and_multiples_of_large_integers():
    rng = np.random.default_rng(0)
    x, y = rng.integers(-(2**20), 2**20, (2, 500)) * rng.integers(0, 2**20, 500)
    x[:6], y[:6] = [0, 0, -7, -(2**63), 6, 2**63 - 1], [0, -5, 0, 1, 2**60, 1]
    np.testing.assert_array_equal(computed(jittensor, "gcd", x, y), np.gcd(x, y))
    np.testing.assert_array_equal(computed(jittensor, "lcm", x, y), np.lcm(x, y))


@pytest.mark.parametrize(
    "name", ["sin", "cos", "tan", "sinh", "cosh", "tanh", "asin", "acos", "atan", "asinh", "acosh", "atanh"]
)
def test_complex_functions_on_their_cuts_and_at_infinity(name):
    sizes = [0.0, 1e-200, 1e-9, 0.5, 1.0, 1 + 1e-12, 2.0, 30.0, 710.2, 1e17, 1e200, 1e308, np.inf, np.nan]
    z = np.array([complex(*pair) for pair in itertools.product(sizes + [-size for size in sizes], repeat=2)])
    for argument, got in zip(z.tolist(), computed(jittensor, name, z).tolist(), strict=True):
        try:
            want = getattr(cmath, name)(argument)
        except (ValueError, OverflowError):  # where C raises a flag
            assert not cmath.isfinite(got), argument
            continue
        for part, wanted in ((got.real, want.real), (got.imag, want.imag)):
            if cmath.isnan(argument):
                # C leaves open the signs, and has changed its mind on a zero part.
                assert 0 in (argument.real, argument.imag) or abs(part) == pytest.approx(abs(wanted), nan_ok=True)
            else:
                assert part == pytest.approx(wanted, 2e-15, 1e-307), argument
                assert cmath.isinf(argument) or np.signbit(part) == np.signbit(wanted), argument


def test_float64_powers_are_accurate_and_whole_ones_exact():
    rng = np.random.default_rng(0)
    bases = np.concatenate([np.exp2(rng.uniform(-1070, 1023, 500)), rng.uniform(0.5, 2, 1500)])
    exponents = rng.uniform(-700, 700, 2000) / np.log(bases)
    with mp.workprec(80):
        for base, exponent, got in zip(bases, exponents, computed(jittensor, "pow", bases, exponents), strict=True):
            assert abs(got - mp.mpf(base) ** exponent) <= 1.1 * np.spacing(got)
    whole = [(base, n, base**n) for base in range(-300, 300) for n in range(54) if abs(base**n) < 2**53]
    bases, exponents, powers = np.array(whole + [(2, n, 2.0**n) for n in range(-1074, 1024)], "float64").T.copy()
    np.testing.assert_array_equal(computed(jittensor, "pow", bases, exponents), powers)


def test_logaddexp2_of_complex_numbers():
    """PyTorch has none on the CPU."""
    x, y = np.random.default_rng(0).uniform(-2, 2, (2, 50, 2)).view("complex128")
    np.testing.assert_allclose(2 ** (computed(jittensor, "logaddexp2", x + 2000, y + 2000) - 2000), 2**x + 2**y, 1e-10)


@pytest.mark.parametrize(
    "call",
    [
        lambda x: x.cfloat().abs_(),
        lambda x: x.float_power_(2),
        lambda x: x.heaviside(x.long()),
        lambda x: x.long().frexp(),
        lambda x: x.gcd(x),
        lambda x: x.prelu(x),
        lambda x: jittensor.signbit(x, out=x.clone()),
        lambda x: jittensor.complex(x, x, out=x.cdouble()),
        lambda x: jittensor.celu(x, 0),
        lambda x: jittensor.nn.functional.glu(x),
        lambda x: jittensor.nn.functional.softshrink(x, -1),
    ],
)
def test_bad_operands_are_refused(call):
    with pytest.raises(RuntimeError):
        call(jittensor.ones(3))
