"""The special functions beside mpmath. `pytest tests/kernels/special/test_cpu.py --full -s` prints their errors."""

import math
from math import inf, nan

import mpmath as mp
import numpy as np
import pytest
import scipy.special

import jittensor
from jittensor import special


def even(low, high):
    return lambda rng, count, kind: rng.uniform(low, high, count)


def spread(low=None, high=None, sign=1):
    """Even in the exponent; by default over nearly all normal numbers."""

    def draw(rng, count, kind):
        bounds = np.log([low or float(np.finfo(kind).tiny) * 8, high or float(np.finfo(kind).max) / 1024])
        return sign * np.exp(rng.uniform(*bounds, count))

    return draw


def near_one(rng, count, kind):
    return 1 - spread(float(np.finfo(kind).eps), 0.1)(rng, count, kind)


def erfcx(x):
    return mp.erfc(x) * mp.exp(x * x) if x < 1e9 else 1 / (x * mp.sqrt(mp.pi))


def ndtri(p):
    start = scipy.special.ndtri(float(p))
    return start - (mp.ncdf(start) - p) / mp.npdf(start)


def hurwitz(s, q):
    # mpmath's error is small beside 1, rather than beside the result.
    with mp.workdps(40 + int(s * math.log10(abs(q) + 1))):
        return mp.zeta(s, q)


def wave(x):
    return min(1, abs(x)) / mp.sqrt(max(1, abs(x)))


def airy_wave(x):
    return 0.5 * (1 - x) ** -0.25 if x < 0 else 0


def if_negative(x):
    return x < 0


POSITIVE = (even(0, 3), even(0, 12), spread())
SIGNED = (even(-3, 3), even(-20, 20), spread(None, 1e6))
SHAPES = (
    (even(0, 3), even(0, 5)), (even(0, 30), even(0, 40)), (spread(1e-20, 1), spread(1e-3, 10)),
    (even(900, 1100), even(900, 1100)),
)  # fmt: skip
# name: (the exact function, its arguments, the errors allowed in float32 and float64, the least size of a result)
FUNCTIONS = {
    "gammaln": (lambda x: mp.loggamma(x).real, (*POSITIVE, even(-30, 0)), (6, 6), if_negative),
    "digamma": (mp.digamma, (*POSITIVE, even(-30, 0)), (10, 10), if_negative),
    "polygamma 1": (lambda x: mp.psi(1, x), (*POSITIVE[:2], spread(1e-15, 1e15), even(-30, 0)), (6, 6), None),
    "polygamma 2": (lambda x: mp.psi(2, x), (*POSITIVE[:2], spread(1e-9, 1e9), even(-30, 0)), (1, 30), if_negative),
    "polygamma 7": (lambda x: mp.psi(7, x), (*POSITIVE[:2], spread(1e-3, 1e4), even(-30, 0)), (1, 15), None),
    "polygamma 200": (lambda x: mp.psi(200, x), (even(55, 100),), (1, 2000), None),
    "zeta": (hurwitz, ((even(1, 12), even(0, 10)), (spread(1, 5), spread(1e-3, 1e6))), (1, 8), None),
    "gammainc": (lambda a, x: mp.gammainc(a, 0, x, regularized=True), SHAPES, (1, 200), None),
    "gammaincc": (lambda a, x: mp.gammainc(a, x, mp.inf, regularized=True), SHAPES, (1, 200), None),
    "erfc": (mp.erfc, (even(-3, 3), even(0, 9), even(0, 27)), (5, 5), None),
    "erfcx": (erfcx, (*POSITIVE, even(-9, 0)), (5, 5), None),
    "erfinv": (mp.erfinv, (even(-1, 1), near_one, spread(None, 1)), (4, 4), None),
    "ndtr": (mp.ncdf, (even(-3, 3), even(-12, 6), even(-37, 0)), (5, 5), None),
    "ndtri": (ndtri, (even(0, 1), near_one, spread(None, 1)), (4, 4), None),
    "log_ndtr": (
        lambda x: mp.log(mp.ncdf(x)) if x < 0 else mp.log1p(-mp.ncdf(-x)),
        (even(-3, 3), even(-12, 12), spread(1, 1e15, -1)), (6, 6), None,
    ),
    "logit": (lambda x: mp.log(x / (1 - x)), (even(0, 1), near_one, spread(None, 1)), (3, 3), None),
    "sinc": (mp.sincpi, SIGNED, (4, 4), None),
    "entr": (lambda x: -x * mp.log(x), POSITIVE, (2, 2), None),
    "i0": (lambda x: mp.besseli(0, x), (*SIGNED[:2], even(0, 91)), (6, 6), None),
    "i1": (lambda x: mp.besseli(1, x), (*SIGNED[:2], even(0, 91)), (6, 6), None),
    "i0e": (lambda x: mp.besseli(0, x) * mp.exp(-abs(x)), SIGNED, (6, 6), None),
    "i1e": (lambda x: mp.besseli(1, x) * mp.exp(-abs(x)), SIGNED, (6, 6), None),
    "modified_bessel_k0": (lambda x: mp.besselk(0, x), (*POSITIVE[:2], spread(None, 80)), (5, 5), None),
    "modified_bessel_k1": (lambda x: mp.besselk(1, x), (*POSITIVE[:2], spread(None, 80)), (5, 5), None),
    "scaled_modified_bessel_k0": (lambda x: mp.besselk(0, x) * mp.exp(x), POSITIVE, (5, 5), None),
    "scaled_modified_bessel_k1": (lambda x: mp.besselk(1, x) * mp.exp(x), POSITIVE, (5, 5), None),
    "bessel_j0": (lambda x: mp.besselj(0, x), (*SIGNED, spread(1e6, 1e20)), (6, 6), wave),
    "bessel_j1": (lambda x: mp.besselj(1, x), (*SIGNED, spread(1e6, 1e20)), (6, 6), wave),
    "bessel_y0": (lambda x: mp.bessely(0, x), (*POSITIVE[:2], spread(1e-20, 1e20)), (6, 6), wave),
    "bessel_y1": (lambda x: mp.bessely(1, x), (*POSITIVE[:2], spread(1e-20, 1e20)), (6, 6), wave),
    "spherical_bessel_j0": (mp.sinc, SIGNED, (3, 3), None),
    "airy_ai": (mp.airyai, (*SIGNED[:2], spread(1, 1e4, -1)), (6, 6), airy_wave),
}  # fmt: skip


@pytest.mark.parametrize("kind", [np.float32, np.float64])
@pytest.mark.parametrize("name", FUNCTIONS)
def test_accuracy(name, kind, device, pytestconfig):
    """The error is in epsilons of the exact result, or near the zeros of a wave, of its height."""
    exact, regions, allowed, least = FUNCTIONS[name]
    rng, count = np.random.default_rng(0), 100 if pytestconfig.getoption("--full") else 5
    draws = [[draw(rng, count, kind) for draw in (each if isinstance(each, tuple) else [each])] for each in regions]
    arguments = np.concatenate(draws, axis=1).astype(kind)
    function, *order = name.split()
    got = getattr(special, function)(*map(int, order), *[jittensor.tensor(each, device=device) for each in arguments])
    errors = []
    with mp.workdps(30):
        for value, point in zip(got.tolist(), arguments.T.tolist(), strict=True):
            want = exact(*map(mp.mpf, point))
            size = max(abs(want), float(np.finfo(kind).tiny), least(*point) if least else 0)
            error = abs(value - want) / size / float(np.finfo(kind).eps)
            errors.append((inf if math.isnan(value) else float(error), point))
    print(f"\n{name} in {kind.__name__}: {max(errors)[0]:.1f}")
    assert max(errors)[0] <= allowed[kind is np.float64], max(errors)


EDGES = [0.0, -0.0, inf, -inf, nan, -1.0, 1.0]
# Those that are not finite or are whole; None stands for any other.
AT_EDGES = {
    "gammaln": [inf, inf, inf, inf, nan, inf, 0],
    "digamma": [-inf, inf, inf, nan, nan, nan, None],
    "erfc": [1, 1, 0, 2, nan, None, None],
    "erfcx": [1, 1, 0, inf, nan, None, None],
    "erfinv": [0, 0, nan, nan, nan, -inf, inf],
    "ndtr": [0.5, 0.5, 1, 0, nan, None, None],
    "ndtri": [-inf, -inf, nan, nan, nan, nan, inf],
    "log_ndtr": [None, None, 0, -inf, nan, None, None],
    "logit": [-inf, -inf, nan, nan, nan, nan, inf],
    "sinc": [1, 1, nan, nan, nan, 0, 0],
    "entr": [0, 0, -inf, -inf, nan, -inf, 0],
    "i0": [1, 1, inf, inf, nan, None, None],
    "i1": [0, 0, inf, -inf, nan, None, None],
    "i0e": [1, 1, 0, 0, nan, None, None],
    "i1e": [0, 0, 0, 0, nan, None, None],
    "modified_bessel_k0": [inf, inf, 0, nan, nan, nan, None],
    "modified_bessel_k1": [inf, inf, 0, nan, nan, nan, None],
    "scaled_modified_bessel_k0": [inf, inf, 0, nan, nan, nan, None],
    "scaled_modified_bessel_k1": [inf, inf, 0, nan, nan, nan, None],
    "bessel_j0": [1, 1, 0, 0, nan, None, None],
    "bessel_j1": [0, 0, 0, 0, nan, None, None],
    "bessel_y0": [-inf, -inf, 0, nan, nan, nan, None],
    "bessel_y1": [-inf, -inf, 0, nan, nan, nan, None],
    "spherical_bessel_j0": [1, 1, 0, 0, nan, None, None],
    "airy_ai": [None, None, 0, 0, nan, None, None],
}


@pytest.mark.parametrize("dtype", [jittensor.float32, jittensor.float64])
@pytest.mark.parametrize("name", AT_EDGES)
def test_poles_and_infinities(name, dtype, device):
    got = getattr(special, name)(jittensor.tensor(EDGES, dtype=dtype, device=device)).tolist()
    for value, want in zip(got, AT_EDGES[name], strict=True):
        assert math.isfinite(value) if want is None else np.array_equal(value, want, equal_nan=True), got


def doubles(values, device):
    return jittensor.tensor(values, dtype=jittensor.float64, device=device)


def test_incomplete_gamma_at_huge_shapes_and_edges(device):
    a = np.array([1e8, 1e8, 1e15, 1e15, 1e300, 1e300, 1e300, 1e-300, 10, 10, 1e308, 1e-300])
    x = np.array([1e8 - 1e4, 1e8 + 3e4, 1e15, 1e15 + 4e7, 1e300, 2e300, 1, 1e-5, 1e308, 1e-308, 1e-300, 1e300])
    a, x = np.append(a, [0, 0, 1, 1, inf, inf, -1, 1, nan]), np.append(x, [0, 1, 0, inf, 1, inf, 1, -1, 1])
    for name in ("gammainc", "gammaincc"):
        got = getattr(special, name)(doubles(a, device), doubles(x, device))
        np.testing.assert_allclose(got.tolist(), getattr(scipy.special, name)(a, x), rtol=1e-11)


def test_the_gradient_of_incomplete_gamma_is_the_density(device):
    a, x = doubles([0.5, 1, 2, 2, 1e12], device), doubles([0, 0, 0, inf, 1e12], device).requires_grad_()
    jittensor.igamma(a, x).sum().backward()
    np.testing.assert_allclose(x.grad.tolist(), [inf, 1, 0, 0, (2e12 * math.pi) ** -0.5], rtol=1e-12)


def test_zeta_at_its_edges(device):
    cases = {
        (1, 2): inf, (0.5, 2): nan, (2, 0): inf, (2, -3): inf, (2.5, -0.5): nan, (2, inf): 0, (inf, 1): 1, (inf, 2): 0,
        (1e300, 1): 1, (2, 1e300): 1e-300, (2, 0.5 - 2**50): math.pi**2, (3, -2.5): float(mp.zeta(3, 3.5)),
    }  # fmt: skip
    got = special.zeta(*doubles(list(cases), device).T)
    np.testing.assert_allclose(got.tolist(), list(cases.values()), rtol=1e-14)


def test_gradients_where_their_formulas_would_cancel(device):
    x = doubles([-1e9, 0.0], device).requires_grad_()
    np.testing.assert_allclose(jittensor.autograd.grad(special.log_ndtr(x)[0], x)[0].tolist(), [1e9, 0])
    x = doubles([1e-9, 0.0], device).requires_grad_()
    (slope,) = jittensor.autograd.grad(x.sinc().sum(), x, create_graph=True)
    np.testing.assert_allclose(slope.tolist(), [-1e-9 * math.pi**2 / 3, 0])
    np.testing.assert_allclose(jittensor.autograd.grad(slope.sum(), x)[0].tolist(), [-(math.pi**2) / 3] * 2)


POLYNOMIALS = {
    "chebyshev_polynomial_t": mp.chebyt,
    "chebyshev_polynomial_u": mp.chebyu,
    "chebyshev_polynomial_v": lambda n, x: mp.chebyu(n, x) - mp.chebyu(n - 1, x),
    "shifted_chebyshev_polynomial_w": lambda n, x: mp.chebyu(n, 2 * x - 1) + mp.chebyu(n - 1, 2 * x - 1),
    "hermite_polynomial_h": mp.hermite,
    "hermite_polynomial_he": lambda n, x: mp.hermite(n, x / mp.sqrt(2)) / mp.sqrt(2) ** n,
    "laguerre_polynomial_l": lambda n, x: mp.laguerre(n, 0, x),
    "legendre_polynomial_p": mp.legendre,
}


@pytest.mark.parametrize("name", POLYNOMIALS)
def test_polynomials_of_high_degree_and_past_overflow(name, device):
    points, degrees = [-1e200, -40.0, -1.0, -0.99, 0.3, 1.0, 1.25, 7.0, 1e200], [1, 2, 5, 100, 401]
    got = getattr(special, name)(doubles(points, device)[:, None], doubles(degrees, device))
    with mp.workdps(30):
        want = [[POLYNOMIALS[name](n, mp.mpf(x) * (1 + mp.mpf(1e-25))) for n in degrees] for x in points]
    np.testing.assert_allclose(got.tolist(), np.array(want, float), rtol=1e-11, atol=1e-15)
    at_infinity = getattr(special, name)(doubles([-inf, inf], device)[:, None], doubles(degrees, device))
    assert at_infinity.tolist() == (got[::8].sign() * inf).tolist()


def test_huge_degrees_take_no_long_loop(device):
    x = doubles([0.3, -1.0, 1.5], device)
    want = [float(mp.cos(10**10 * mp.acos(mp.mpf(0.3)))), 1, inf]
    np.testing.assert_allclose(special.chebyshev_polynomial_t(x, 10**10).tolist(), want, atol=1e-5)
    assert abs(special.chebyshev_polynomial_t(x, 1e300)[0]) <= 1
    for function in (special.legendre_polynomial_p, special.laguerre_polynomial_l, special.hermite_polynomial_h):
        assert function(x, 1e15).isnan().all()
        assert function(x, doubles([-1, inf, nan], device)).tolist() == [0, 0, 0]


@pytest.mark.parametrize("name", ["gammainc", "gammaincc", "zeta", "chebyshev_polynomial_u", "hermite_polynomial_h"])
def test_a_result_does_not_depend_on_its_neighbours(name, device):
    a, b = doubles(np.exp(np.random.default_rng(0).uniform(-2, 6, (2, 70))), device)
    alone = [getattr(special, name)(a[i : i + 1], b[i : i + 1]).item() for i in range(70)]
    np.testing.assert_equal(getattr(special, name)(a, b).tolist(), alone)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: jittensor.polygamma(-1, x), "polygamma.*order n"),
        (lambda x: x.long().polygamma_(1), "polygamma.*int64"),
        (lambda x: x.mvlgamma(0), "mvlgamma.*p must be"),
        (lambda x: x.mvlgamma(1 << 40), "mvlgamma.*p must be"),
        (lambda x: x.bool().mvlgamma(2), "mvlgamma.*bool"),
        (lambda x: x.long().igamma(x.long()), "igamma.*int64"),
        (lambda x: (x * 1j).lgamma(), "lgamma.*complex64"),
        (lambda x: x.requires_grad_().igamma(x.detach()).sum().backward(), "igamma"),
    ],
)
def test_bad_calls(call, message):
    with pytest.raises(RuntimeError, match=message):
        call(jittensor.ones(3))
