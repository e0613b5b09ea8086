"""Each sampler's law, and the gradients of its samples."""

import numpy as np
import pytest
import torch
from scipy import stats

import jittensor as jt
from tests.compare import to_numpy
from tests.distributions.table import CASES, both, build, named

COUNT = 4000
EXTREMES = {
    "VonMises.extremes": (named("VonMises"), [3.0, 0.0], [1e-7, 1e6]),
    "ContinuousBernoulli.flat": (named("ContinuousBernoulli"), [0.5, 0.5005]),
    "GeneralizedPareto.exponential": (named("GeneralizedPareto"), 1.0, 2.0, [0.0, -1.0]),
}


def features(samples, event_shape):
    """Each element of each member of the batch, and one mixture of the elements, which shows their dependence."""
    events = to_numpy(samples).reshape(COUNT, -1, event_shape.numel())
    mixed = events @ np.cos(np.arange(event_shape.numel()))
    return np.concatenate([events.reshape(COUNT, -1), mixed], 1).round(9).T


@pytest.mark.parametrize("name", [name for name in CASES | EXTREMES if name != "LKJCholesky"])
def test_samples_have_the_law_of_pytorchs(name):
    (a, _), (b, _) = both((CASES | EXTREMES)[name])
    jt.manual_seed(1), torch.manual_seed(1)
    got, want = features(a.sample((COUNT,)), a.event_shape), features(b.sample((COUNT,)), b.event_shape)
    assert stats.ks_2samp(got, want, axis=1, method="asymp").pvalue.min() > 1e-4


def test_every_lkj_correlation_is_a_symmetric_beta_number():
    jt.manual_seed(1)
    lower = to_numpy(jt.distributions.LKJCholesky(4, jt.tensor(0.7, dtype=jt.float64)).sample((COUNT,)))
    correlations = (lower @ lower.swapaxes(1, 2))[:, *np.tril_indices(4, -1)]
    assert stats.kstest(correlations, stats.beta(1.7, 1.7, -1, 2).cdf).pvalue.min() > 1e-4


def score(library, x):
    """A bounded function of each sample."""
    phases = library.tensor(np.linspace(0.2, 1.0, x[0].numel()).reshape(x.shape[1:]))
    return (x * phases).tanh().reshape(len(x), -1).sum(1).mean()


@pytest.mark.parametrize("name", CASES)
def test_gradients_of_samples_have_the_mean_of_pytorchs(name):
    estimates = []
    for library in (jt, torch):
        library.manual_seed(2)
        d, parameters = build(library, CASES[name])
        if not d.has_rsample:
            with pytest.raises(NotImplementedError):
                d.rsample()
            return
        # PyTorch's correction of singular samples breaks its own tape.
        options = {"max_try_correction": 0} if (name, library) == ("Wishart", torch) else {}
        runs = [
            library.autograd.grad(score(library, d.rsample((500,), **options)), parameters, retain_graph=True)
            for _ in range(10)
        ]
        estimates.append(np.array([np.concatenate([to_numpy(grad).ravel() for grad in run]) for run in runs]))
    got, want = estimates
    error = np.sqrt((got.var(0, ddof=1) + want.var(0, ddof=1)) / len(got))
    assert (np.abs(got.mean(0) - want.mean(0)) <= 5 * error + 1e-9).all()


def test_a_beta_sample_moves_as_the_differences_of_its_cdf_say():
    """On these inputs PyTorch's approximation is off by more than 1%, so it cannot be the reference."""
    rng = np.random.default_rng(0)
    x, a, total = (rng.uniform(*span, 2000) for span in ((0.1, 0.9), (1, 10), (11, 20)))
    b, step = total - a, 1e-5 * a
    is_low = stats.beta.cdf(x, a, b) < 0.5
    up, down = (np.where(is_low, stats.beta.cdf(x, at, b), -stats.beta.sf(x, at, b)) for at in (a + step, a - step))
    want = (down - up) / (2 * step * stats.beta.pdf(x, a, b) * (1 - x))
    np.testing.assert_allclose(jt._dirichlet_grad(*map(jt.from_numpy, (x, a, total))).numpy(), want, 1e-7)
