"""The elementary functions keep the errors that docs/accuracy.md states, and are exact at special values."""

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
    "cos": (mp.cos, 2.5),
}  # fmt: skip
DTYPES = ("float32", "float64")


def computed(library, name, *arrays):
    return getattr(library, name)(*map(library.from_numpy, arrays)).numpy()


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("name", BOUNDS)
def test_error_in_the_last_place(name, dtype):
    rng, limits = np.random.default_rng(1), np.finfo(dtype)
    highest = limits.maxexp - 1 if name[:3] in ("log", "sin", "cos") else 9
    spread = rng.choice([-1, 1], 200) * np.exp2(rng.uniform(limits.minexp - limits.nmant, highest, 200))
    overflow = np.log(limits.max)
    x = np.concatenate([spread, *[rng.uniform(-size, size, 200) for size in (1, 6, 1.1 * overflow)]]).astype(dtype)
    x = x[x > (-1 if name == "log1p" else 0)] if "log" in name else x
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
    x = x[x != x.dtype.type(-1e30)] if name in ("sin", "cos") else x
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
