"""Import paths, subclasses and bad input."""

import importlib
import inspect
import pkgutil

import pytest
import torch

import jittensor as jt
from jittensor import distributions as d
from tests.distributions.table import tensor


def t(values):
    return tensor(jt, values)


@pytest.mark.parametrize("name", [module.name for module in pkgutil.iter_modules(torch.distributions.__path__)])
def test_each_of_pytorchs_modules_can_be_imported(name):
    mine, theirs = (importlib.import_module(f"{root}.distributions.{name}") for root in ("jittensor", "torch"))
    assert mine is getattr(d, name)
    assert sorted(mine.__all__) == sorted(theirs.__all__)
    assert all(hasattr(mine, offered) for offered in mine.__all__)


def test_classes_name_their_public_modules_and_show_their_source():
    assert d.StudentT.__module__ == "jittensor.distributions.studentT"
    assert inspect.getsource(d.StudentT).startswith("class StudentT(")


@pytest.mark.parametrize(
    "make",
    [
        lambda d, t: d.Normal(0, 1),
        lambda d, t: d.Independent(d.Normal(t([0, 1]), 1), 1),
        lambda d, t: d.Categorical(logits=t([0, 1])),
        lambda d, t: d.MixtureSameFamily(d.Categorical(logits=t([1, 1])), d.Uniform(t([0, 1]), 2)),
    ],
)
def test_repr(make):
    mine, theirs = (repr(make(lib.distributions, lambda x, lib=lib: tensor(lib, x))) for lib in (jt, torch))
    assert mine.replace("jittensor.", "torch.") == theirs


@pytest.mark.parametrize(
    ("act", "message"),
    [
        (lambda: d.Normal(t(0), t([1, 0])), "parameter scale .* GreaterThan"),
        (lambda: d.Normal(t(float("nan")), 1), "parameter loc"),
        (lambda: d.Normal([0], 1), "tensors or numbers"),
        (lambda: d.Uniform(t(1), 1), "parameter low"),
        (lambda: d.Bernoulli(), "Either `probs` or `logits`"),
        (lambda: d.Bernoulli(0.5, 0.0), "Either `probs` or `logits`"),
        (lambda: d.Geometric(t(0)), "positive"),
        (lambda: d.ContinuousBernoulli(t(1.5)), "parameter probs"),
        (lambda: d.RelaxedBernoulli(1.0, t(1.5)), "parameter probs"),
        (lambda: d.Categorical(t(1)), "one-dimensional"),
        (lambda: d.Categorical(t([-1, 2])), "Simplex"),
        (lambda: d.Categorical(t([1, 2])).log_prob(jt.tensor(2)), "support"),
        (lambda: d.Categorical(t([1, 2])).log_prob(t(0.5)), "support"),
        (lambda: d.Pareto(t(1), -1), "parameter alpha"),
        (lambda: d.Gumbel(t(1), -1), "parameter scale"),
        (lambda: d.Chi2(t(-1)), "parameter df"),
        (lambda: d.Normal(t([0, 1]), 1).log_prob(t([0, 1, 2])), "not broadcastable"),
        (lambda: d.Normal(t(0), 1).log_prob(0.5), "must be a Tensor"),
        (lambda: d.Dirichlet(t([1, 1])).log_prob(t([1])), "event_shape"),
        (lambda: d.MultivariateNormal(t([0, 0]), t([[1, 2], [2, 1]])), "PositiveDefinite"),
        (lambda: d.MultivariateNormal(t([0, 0])), "Exactly one"),
        (lambda: d.MultivariateNormal(t([0, 0]), t([[1]])), "does not fit"),
        (lambda: d.LowRankMultivariateNormal(t([0, 0]), t([[1]]), t([1, 1])), "cov_factor"),
        (lambda: d.Wishart(0.5, t([[1, 0], [0, 1]])), "df"),
        (lambda: d.Independent(d.Normal(t(0), 1), 1), "reinterpret"),
        (lambda: d.MixtureSameFamily(d.Categorical(t([1, 1])), d.Normal(t([0, 1, 2]), 1)), "do not fit"),
        (lambda: d.TransformedDistribution(d.Normal(t(0), 1), d.SoftmaxTransform()), "dimensions"),
        (lambda: d.ExpTransform(cache_size=2), "cache_size"),
    ],
)
def test_bad_input(act, message):
    with pytest.raises(ValueError, match=message):
        act()


def test_validation_can_be_turned_off(monkeypatch):
    assert d.HalfNormal(t(1), validate_args=False).expand((2,)).log_prob(t(-1)).tolist() == [-float("inf")] * 2
    monkeypatch.setattr(d.Distribution, "_validate_args", True)
    d.Distribution.set_default_validate_args(False)
    assert d.Normal(t(0), -1).scale.item() == -1
    with pytest.raises(ValueError, match="scale"):
        d.Normal(t(0), -1, validate_args=True)


def test_a_fraction_survives_beside_an_integer_tensor():
    assert d.Binomial(jt.tensor([4]), 0.25).mean.tolist() == [1.0]


def test_a_lazy_parameter_first_read_without_gradients_has_them_later():
    coin = d.Bernoulli(logits=t(0).requires_grad_())
    with jt.no_grad():
        coin.sample()
    assert coin.probs.requires_grad


def test_a_subclass_with_its_own_parameters_must_say_how_to_expand_them():
    class Shifted(d.Normal):
        def __init__(self, shift):
            self.shift = shift
            super().__init__(shift + 1, 1)

    class Expandable(Shifted):
        def expand(self, batch_shape, _instance=None):
            new = self._get_checked_instance(Shifted, _instance)
            new.shift = self.shift.expand(batch_shape)
            return super().expand(batch_shape, new)

    with pytest.raises(NotImplementedError, match="Shifted"):
        Shifted(t(1)).expand((2,))
    wide = Expandable(t(1)).expand((2,))
    assert (wide.shift.tolist(), wide.mean.tolist()) == ([1, 1], [2, 2])


def test_a_bare_subclass_names_what_it_lacks():
    class Bare(d.Distribution):
        pass

    with pytest.warns(UserWarning, match="arg_constraints"):
        bare = Bare()
    assert repr(bare) == "Bare()"
    for name, act in {"rsample": bare.sample, "mean": lambda: bare.mean, "expand": lambda: bare.expand(())}.items():
        with pytest.raises(NotImplementedError, match=f"Bare does not implement {name}"):
            act()


def test_a_users_transform_in_a_users_distribution():
    class Squash(d.Transform):
        domain, codomain, bijective, sign = d.constraints.real, d.constraints.interval(-1, 1), True, 1

        def _call(self, x):
            return x.tanh()

        def _inverse(self, y):
            return y.atanh()

        def log_abs_det_jacobian(self, x, y):
            return d.TanhTransform().log_abs_det_jacobian(x, y)

    class Squashed(d.TransformedDistribution):
        def __init__(self, loc):
            self.loc = loc
            super().__init__(d.Normal(loc, 1), [Squash(cache_size=1)])

    policy = Squashed(t([50.0]).requires_grad_())
    action = policy.rsample()
    assert action.item() == 1
    assert jt.autograd.grad(policy.log_prob(action), policy.loc)[0].item() == pytest.approx(2)


def test_validation_under_vmap_spans_the_samples():
    def density(scale):
        return jt.distributions.Normal(0.0, scale).log_prob(scale)

    scales = jt.tensor([1.0, 2.0])
    assert jt.equal(jt.vmap(density)(scales), density(scales))
    with pytest.raises(ValueError, match="Expected parameter scale"):
        jt.vmap(density)(scales - 1.5)
