"""The samplers with a parameter for each element, and the derivatives of their samples. Every test is seeded."""

import math

import mpmath as mp
import numpy as np
import pytest
import torch
from scipy import stats

import jittensor as jt
from jittensor.core import state
from jittensor.kernels.arrange import walk

N = 200_000
SAMPLERS = {
    "poisson": jt.poisson,
    "binomial": lambda x, **options: jt.binomial(x.floor() * 3, x.frac(), **options),
    "gamma": jt._standard_gamma,
}


@pytest.fixture(autouse=True)
def seeded():
    jt.manual_seed(2024)


def repeated(value, dtype=jt.float64):
    return jt.tensor(value, dtype=dtype).expand(N)


def assert_counts_follow(draws, law):
    """Chi-square over cells that reach far into both tails."""
    draws = draws.numpy()
    assert (draws == np.floor(draws)).all()
    assert law.support()[0] <= draws.min() <= draws.max() <= law.support()[1]
    edges = np.unique(np.floor(law.mean() + law.std() * np.linspace(-5, 12, 100)))
    edges = edges[(law.cdf(edges) * N > 5) & (law.sf(edges) * N > 5)]
    expected = np.diff([0, *law.cdf(edges), 1]) * N
    counts = np.bincount(np.searchsorted(edges, draws), minlength=len(expected))
    assert stats.chisquare(counts, expected).pvalue > 1e-3


@pytest.mark.parametrize("rate", [0.01, 1, 9.99, 10, 14.5, 300, 1e6, 1e15])
def test_poisson(rate):
    # SciPy's Poisson law is slow and inexact at such a rate, where the normal one is right to 1e-7.
    draws = jt.poisson(repeated(rate))
    if rate > 1e9:
        assert stats.kstest(draws.numpy(), stats.norm(rate, rate**0.5).cdf).pvalue > 1e-3
    else:
        assert_counts_follow(draws, stats.poisson(rate))


@pytest.mark.parametrize(
    ("count", "p"),
    [(1, 0.3), (3, 0.5), (19, 0.5), (20, 0.5), (40, 0.7), (1000, 0.999), (1000, 0.0101), (1e9, 2e-9), (1e12, 0.3)],
)
def test_binomial(count, p):
    assert_counts_follow(jt.binomial(repeated(count), repeated(p)), stats.binom(int(count), p))


@pytest.mark.parametrize("shape", [0.02, 0.5, 1, 2.5, 1000, 1e17])
def test_gamma(shape):
    law = stats.gamma(shape) if shape < 1e9 else stats.norm(shape, shape**0.5)
    assert stats.kstest(jt._standard_gamma(repeated(shape)).numpy(), law.cdf).pvalue > 1e-3


def test_dirichlet():
    shares = jt._sample_dirichlet(jt.tensor([0.3, 2, 5]).expand(N, 3)).numpy()
    np.testing.assert_allclose(shares.sum(1), 1, 1e-6)
    for column, own in enumerate((0.3, 2, 5)):
        assert stats.kstest(shares[:, column], stats.beta(own, 7.3 - own).cdf).pvalue > 1e-3


def test_dirichlet_of_tiny_concentrations_picks_a_corner():
    shares = jt._sample_dirichlet(jt.tensor([1e-20, 3e-20]).expand(N, 2)).numpy()
    assert 0 < shares.min() < shares.max() < 1
    assert shares.max(1).min() > 0.999
    assert stats.binomtest(int((shares[:, 0] > 0.5).sum()), N, 0.25).pvalue > 1e-3


def test_awkward_parameters_end():
    inf, nan = math.inf, math.nan
    np.testing.assert_array_equal(jt.poisson(jt.tensor([0, -0.0, 2.0**120, inf])).numpy(), [0, 0, 2.0**120, inf])
    counts, chances = [nan, 5, -1, 0, 5, 5, 5, 5, inf, inf, 2.0**120], [0.5, nan, 0.5, 1, 0, 1, -inf, 2, 0.5, 0, 0.5]
    drawn = jt.binomial(jt.tensor(counts), jt.tensor(chances))
    np.testing.assert_array_equal(drawn.numpy(), [nan, nan, 0, 0, 0, 5, 0, 5, inf, 0, 2.0**119])
    drawn = jt._standard_gamma(jt.tensor([nan, -0.1, -inf, 0, -0.0, 1e-30, inf]))
    np.testing.assert_array_equal(drawn.numpy(), [nan, nan, nan, 2.0**-126, 2.0**-126, 2.0**-126, inf])
    for rate in (-1.0, nan, -inf):
        with pytest.raises(RuntimeError, match="poisson: expected every rate"):
            jt.poisson(jt.tensor([1.0, rate]))


@pytest.mark.parametrize("name", SAMPLERS)
def test_a_value_depends_on_its_seed_position_and_parameters_alone(name, monkeypatch):
    def drawn(parameters):
        return SAMPLERS[name](parameters, generator=jt.Generator().manual_seed(5)).numpy().ravel()

    parameters = jt.rand(61, 77, dtype=jt.float64) ** 2 * 40
    expected = drawn(parameters)
    np.testing.assert_array_equal(drawn(parameters.t().contiguous().t()), expected)
    np.testing.assert_array_equal(drawn(parameters[0, :21]), expected[:21])
    parameters.view(-1)[1::2] = 1e4
    np.testing.assert_array_equal(drawn(parameters)[::2], expected[::2])
    expected, threads = drawn(parameters), jt.get_num_threads()
    try:
        for count in (1, 3):
            jt.set_num_threads(count)
            np.testing.assert_array_equal(drawn(parameters), expected)
        monkeypatch.setattr(walk, "runs_in_ranges", lambda plan: False)
        state.invalidate_plans()
        np.testing.assert_array_equal(drawn(parameters), expected)
    finally:
        jt.set_num_threads(threads)
    assert (SAMPLERS[name](parameters) != SAMPLERS[name](parameters)).any()


def test_cuda_draws_what_the_cpu_does(device):
    if device == "cpu":
        pytest.skip("needs --device cuda")
    parameters = jt.rand(300, dtype=jt.float64) * 40
    samplers = [*SAMPLERS.values(), jt._sample_dirichlet]
    samplers += [
        lambda x, name=name: getattr(x.float(), name)(0.3) for name in ("cauchy_", "log_normal_", "geometric_")
    ]
    for sampler in samplers:
        drawn = []
        for place in ("cpu", device):
            jt.manual_seed(5)
            drawn.append(sampler(parameters.to(place)).cpu().numpy())
        # A softmax adds in another order on each device.
        np.testing.assert_allclose(*drawn, 1e-13 if sampler is jt._sample_dirichlet else 0)


def exact_slope(log_density, score, x, end):
    """The integral of the density's derivative by its parameter from x to an end of the support, over the density."""
    return float(mp.quad(lambda t: score(t) * mp.exp(log_density(t) - log_density(x)), [x, *end]))


@pytest.mark.parametrize("shape", [0.01, 0.7, 3, 99, 101, 1e4, 1e9])
def test_the_slope_of_a_gamma_sample(shape):
    samples = stats.gamma(shape).ppf([0.003, 0.3, 0.55, 0.9, 1 - 1e-9])
    got = jt._standard_gamma_grad(repeated(shape)[:5], jt.from_numpy(samples)).tolist()
    with mp.workdps(25):
        for x, slope in zip(samples.tolist(), got, strict=True):
            # In the logarithm of the sample, where the density is smooth.
            steps = [(1 if x > shape else -1) * 4**k / max(shape**0.5, min(1, x)) for k in range(-1, 5)]
            steps = [min(step, 25 - math.log(x)) for step in steps]
            mean = mp.digamma(shape)
            laws = (lambda s: shape * s - mp.exp(s), lambda s, mean=mean: s - mean)
            assert slope == pytest.approx(x * exact_slope(*laws, mp.log(x), [mp.log(x) + s for s in steps]), 1e-8, 0)


@pytest.mark.parametrize(("a", "b"), [(0.1, 0.3), (1, 1), (2, 5), (0.5, 4e4), (3e3, 2), (1e6, 3e6), (3e7, 1e9)])
def test_the_slope_of_a_beta_sample(a, b):
    samples = stats.beta(a, b).ppf([0.003, 0.45, 0.55, 0.97])
    got = jt._dirichlet_grad(jt.from_numpy(samples), repeated(a)[:4], repeated(a + b)[:4]).tolist()
    with mp.workdps(25):
        mean = mp.digamma(a) - mp.digamma(a + b)
        # In the logit of the sample.
        laws = (lambda s: a * s - (a + b) * mp.log1p(mp.exp(s)), lambda s: -mp.log1p(mp.exp(-s)) - mean)
        for x, slope in zip(samples.tolist(), got, strict=True):
            start = mp.log(x) - mp.log1p(-x)
            ends = [start + (1 if x > a / (a + b) else -1) * 4**k / min(a, b) ** 0.5 for k in range(-1, 5)]
            assert slope == pytest.approx(x * exact_slope(*laws, start, ends), 2e-7, 0)


def test_the_slopes_agree_with_pytorch_as_far_as_its_fits_go():
    rng = np.random.default_rng(0)
    a, b = np.exp(rng.uniform(-1, 5, (2, 500))).astype("float32")
    for name, operands in (
        ("_standard_gamma_grad", (a, rng.gamma(a))),
        ("_dirichlet_grad", (rng.beta(a, b), a, a + b)),
    ):
        got, want = (getattr(t, name)(*[t.from_numpy(x).float() for x in operands]).numpy() for t in (jt, torch))
        np.testing.assert_allclose(got, want, 2e-2)


def test_a_gamma_sample_has_the_gradient_of_its_mean():
    shape = jt.tensor([0.3, 4, 90], requires_grad=True)
    jt._standard_gamma(shape.expand(N, 3)).mean(0).sum().backward()
    np.testing.assert_allclose(shape.grad.numpy(), 1, 1e-2)
