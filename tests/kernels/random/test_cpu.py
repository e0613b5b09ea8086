"""Philox, how its words reach elements, and each sampler's distribution. Every test is seeded."""

import math

import numpy as np
import pytest
from scipy import stats

import jittensor as jt
from jittensor.codegen.arguments import Address
from jittensor.core import state
from jittensor.kernels.arrange import walk
from jittensor.kernels.random import philox as engine
from jittensor.kernels.random.philox import philox
from jittensor.nn import functional as F
from jittensor.runtime.launch import Launch, bind

N = 200_000
SAMPLERS = {
    "uniform": lambda x: x.uniform_(-1, 3),
    "normal": lambda x: x.normal_(1, 2),
    "exponential": lambda x: x.exponential_(3),
    "cauchy": lambda x: x.cauchy_(1, 2),
    "log_normal": lambda x: x.log_normal_(1, 0.5),
    "geometric": lambda x: x.geometric_(0.2),
    "bernoulli": lambda x: x.bernoulli_(0.3),
    "integers": lambda x: x.random_(-5, 1000),
}
# Counter, key and output, from the known-answer tests of Random123.
KNOWN_ANSWERS = [
    ((0, 0, 0, 0), (0, 0), (0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8)),
    ((0xFFFFFFFF,) * 4, (0xFFFFFFFF,) * 2, (0x408F276D, 0x41C83B0E, 0xA20BC7C6, 0x6D5451FD)),
    (
        (0x243F6A88, 0x85A308D3, 0x13198A2E, 0x03707344),
        (0xA4093822, 0x299F31D0),
        (0xD16CFE09, 0x94FDCCEB, 0x5001E420, 0x24126EA1),
    ),
]


@pytest.fixture(autouse=True)
def seeded():
    jt.manual_seed(2024)


def values(tensor):
    return tensor.double().numpy().ravel()


def assert_frequencies(draws, probabilities):
    counts, expected = np.bincount(np.ravel(draws), minlength=len(probabilities)), np.array(probabilities, float)
    assert not counts[expected == 0].any()
    possible = expected > 0
    assert stats.chisquare(counts[possible], expected[possible] / expected.sum() * counts.sum()).pvalue > 1e-3


def _philox_in_place(item, words, seed):
    words[0], words[1], words[2], words[3] = philox(words[0], words[1], words[2], words[3], seed)


def philox_words(counter, seed):
    words = jt.tensor(counter)
    bind(Launch(_philox_in_place, 1, 1.0, (Address(jt.int64), seed), per_item=True))[0](words.data_ptr())
    return tuple(words.tolist())


@pytest.mark.parametrize(("counter", "key", "output"), KNOWN_ANSWERS)
def test_philox_gives_the_published_answers(counter, key, output):
    assert philox_words(counter, key[0] | key[1] << 32) == output


def test_elements_take_the_documented_counters():
    """The counters also carry into their second word."""
    seed, first = 0xFEDCBA9876543210, (1 << 32) - 20
    generator = jt.Generator().manual_seed(seed)
    generator._reserve(first)
    for index, value in enumerate(jt.rand(150, generator=generator).tolist()):
        counter = first + index // 64 * 16 + index % 16
        word = philox_words((counter & 0xFFFFFFFF, counter >> 32, 0, 0), seed)[index // 16 % 4]
        assert value == (word >> 8) / 2**24
    assert generator._reserve(0) == (seed, first + 48)


@pytest.mark.parametrize("dtype", [jt.float32, jt.float64])
@pytest.mark.parametrize("name", SAMPLERS)
def test_numbers_depend_on_the_seed_alone(name, dtype, monkeypatch):
    def drawn(tensor):
        jt.manual_seed(5)
        return values(SAMPLERS[name](tensor))

    expected = drawn(jt.empty(301, 77, dtype=dtype))
    np.testing.assert_array_equal(drawn(jt.empty(77, 602, dtype=dtype)[:, ::2].t()), expected)
    np.testing.assert_array_equal(drawn(jt.empty(21, dtype=dtype)), expected[:21])
    threads = jt.get_num_threads()
    try:
        for count in (1, 3):
            jt.set_num_threads(count)
            np.testing.assert_array_equal(drawn(jt.empty(301, 77, dtype=dtype)), expected)
        # Narrower vectors, and then the portable kernel.
        for module, attribute, value in ((engine, "VECTOR_BYTES", 16), (walk, "runs_in_ranges", lambda plan: False)):
            monkeypatch.setattr(module, attribute, value)
            state.invalidate_plans()
            np.testing.assert_array_equal(drawn(jt.empty(301, 77, dtype=dtype)), expected)
    finally:
        jt.set_num_threads(threads)


@pytest.mark.parametrize("count", [1, 15, 17, 63, 65])
def test_a_partial_group_stays_in_bounds(count):
    backing = jt.full((200,), -1.0)
    backing[3 : 3 + count].uniform_()
    assert [value >= 0 for value in backing.tolist()] == [3 <= index < 3 + count for index in range(200)]


def test_generators_are_separate_and_can_be_restored():
    saved = jt.get_rng_state()
    first = jt.randn(5).tolist()
    assert jt.randn(5).tolist() != first
    jt.set_rng_state(saved)
    assert jt.randn(5, generator=jt.Generator().manual_seed(2024)).tolist() == first
    assert jt.randn(5).tolist() == first


@pytest.mark.parametrize("dtype", [jt.float32, jt.float64])
@pytest.mark.parametrize(
    ("name", "law"),
    [
        ("uniform", stats.uniform(-1, 4)),
        ("normal", stats.norm(1, 2)),
        ("exponential", stats.expon(0, 1 / 3)),
        ("cauchy", stats.cauchy(1, 2)),
        ("log_normal", stats.lognorm(0.5, 0, math.e)),
    ],
)
def test_continuous_distributions(name, law, dtype):
    draws = values(SAMPLERS[name](jt.empty(N, dtype=dtype)))
    assert stats.kstest(draws, law.cdf).pvalue > 1e-3
    # Elements 16 apart share a counter, and for normal numbers a radius.
    cells = np.floor(law.cdf(draws) * 8).astype(int)
    for lag in (1, 16, 32):
        assert_frequencies((cells[:-lag] * 8 + cells[lag:])[::3], [1] * 64)


def test_normal_tails():
    sizes = abs(values(jt.randn(4_000_000)))
    edges = [0, 2, 3, 3.5, 4, 4.5, math.inf]
    assert_frequencies(np.digitize(sizes, edges) - 1, np.diff(stats.norm.cdf(edges)))


def test_cauchy_tails():
    sizes = abs(values(jt.empty(4_000_000).cauchy_()))
    edges = [0, 1e-5, 1e-3, 1, 1e3, 1e5, math.inf]
    assert_frequencies(np.digitize(sizes, edges) - 1, np.diff(stats.cauchy.cdf(edges)))


@pytest.mark.parametrize("dtype", [jt.float32, jt.int64])
def test_geometric(dtype):
    trials = jt.empty(N, dtype=dtype).geometric_(0.6).long().numpy()
    assert_frequencies(np.minimum(trials, 9), [*stats.geom(0.6).pmf(range(9)), 0.4**8])
    assert stats.kstest(values(jt.empty(N, dtype=dtype).geometric_(1e-12)), stats.expon(0, 1e12).cdf).pvalue > 1e-3


def test_a_geometric_count_stops_at_the_end_of_its_dtype():
    assert jt.empty(3, dtype=jt.int8).geometric_(1e-12).tolist() == [127] * 3
    assert jt.empty(3, dtype=jt.int64).geometric_(1e-300).tolist() == [2**63 - 1024] * 3


def test_complex_normal_has_unit_variance():
    parts = jt.view_as_real(jt.randn(N, dtype=jt.complex64))
    assert stats.kstest(values(parts), stats.norm(0, 0.5**0.5).cdf).pvalue > 1e-3


def test_normal_with_tensor_parameters():
    draws = jt.normal(jt.tensor([[0.0], [10.0]]), jt.full((N,), 3.0))
    assert stats.kstest(values(draws - jt.tensor([[0.0], [10.0]])), stats.norm(0, 3).cdf).pvalue > 1e-3


@pytest.mark.parametrize("dtype", [jt.float16, jt.bfloat16, jt.float32])
def test_the_open_bound_is_never_reached(dtype):
    for low, high in ((0, 1), (1000, 1008)):
        draws = values(jt.empty(N, dtype=dtype).uniform_(low, high))
        assert low <= draws.min() < draws.max() < high
    draws = values(jt.randint(4001, 4096, (N,), dtype=dtype))
    assert 4001 <= draws.min() < draws.max() < 4096


def test_integers():
    assert_frequencies(jt.randint(-3, 4, (N,)).numpy() + 3, [1] * 7)
    assert_frequencies(jt.empty(N, dtype=jt.uint8).random_().numpy(), [1] * 256)
    assert_frequencies(jt.empty(N, dtype=jt.bool).random_().long().numpy(), [1, 1])
    assert_frequencies(jt.empty(N, dtype=jt.int64).random_().numpy() >> 60, [1] * 8)
    assert_frequencies((jt.empty(N, dtype=jt.int64).random_(-(2**63), None).numpy() >> 60) + 8, [1] * 16)


def test_bernoulli():
    assert_frequencies(jt.empty(N, dtype=jt.int64).bernoulli_(0.1).numpy(), [9, 1])
    draws = jt.tensor([0, 0.25, 1]).expand(N, 3).bernoulli().long().numpy()
    assert_frequencies(draws + np.array([0, 2, 4]), [1, 0, 0.75, 0.25, 0, 1])
    assert [values(jt.empty(N).bernoulli_(p)).mean() for p in (0, 1)] == [0, 1]


def test_randperm_gives_every_order_alike():
    assert sorted(jt.randperm(1000).tolist()) == list(range(1000))
    _, orders = np.unique([jt.randperm(4).tolist() for _ in range(2400)], axis=0, return_inverse=True)
    assert_frequencies(orders, [1] * 24)


def test_multinomial():
    weights = [0, 1, 2, 0, 5, 0]
    assert_frequencies(jt.multinomial(jt.tensor(weights).float(), N, True).numpy(), weights)
    rows = jt.tensor(weights).double().expand(N // 10, 6)
    assert_frequencies((rows * 3e307).multinomial(1).numpy(), weights)
    first, second = rows.multinomial(2).numpy().T
    pairs = [0 if i == j else a * b / (8 - a) for i, a in enumerate(weights) for j, b in enumerate(weights)]
    assert_frequencies(first * 6 + second, pairs)


@pytest.mark.parametrize("weights", [[1, -1.0], [1, math.nan], [1, math.inf], [0, 0.0]])
@pytest.mark.parametrize("replacement", [False, True])
def test_multinomial_refuses_invalid_probabilities(weights, replacement):
    with pytest.raises(RuntimeError, match="multinomial: the probabilities"):
        jt.multinomial(jt.tensor([[1.0, 1.0], weights]), 2, replacement)


@pytest.mark.parametrize(
    "call",
    [
        lambda: jt.empty(2).uniform_(1, 0),
        lambda: jt.empty(2, dtype=jt.float16).uniform_(0, 1e5),
        lambda: jt.empty(2).normal_(0, -1),
        lambda: jt.normal(0.0, jt.tensor([-1.0])),
        lambda: jt.empty(2).exponential_(0),
        lambda: jt.empty(2).cauchy_(0, 0),
        lambda: jt.empty(2, dtype=jt.int64).cauchy_(),
        lambda: jt.empty(2).log_normal_(0, math.nan),
        lambda: jt.empty(2).geometric_(1),
        lambda: jt.binomial(jt.ones(2), jt.ones(3)),
        lambda: jt.binomial(jt.ones(2), jt.ones(2).double()),
        lambda: jt.poisson(jt.ones(2).long()),
        lambda: jt.feature_dropout(jt.ones(2), 0.5, True),
        lambda: F.dropout1d(jt.ones(2, 2, 2, 2)),
        lambda: F.rrelu(jt.ones(2), 0.3, 0.1),
        lambda: jt.empty(2).bernoulli_(1.5),
        lambda: jt.tensor([math.nan]).bernoulli(),
        lambda: jt.randint(3, 3, (2,)),
        lambda: jt.randint(300, (2,), dtype=jt.uint8),
        lambda: jt.randperm(300, dtype=jt.uint8),
        lambda: jt.rand(2, dtype=jt.int64),
        lambda: jt.zeros(1).expand(2).normal_(),
    ],
)
def test_bad_parameters_are_refused(call):
    with pytest.raises(RuntimeError):
        call()


@pytest.mark.parametrize("inplace", [False, True])
def test_dropout_uses_one_mask_both_ways(inplace):
    x = (jt.rand(500, 400).t() + 1).requires_grad_()
    y = F.dropout(x.clone(), 0.2, inplace=inplace)
    y.backward(jt.ones_like(y))
    assert_frequencies((y != 0).long().numpy(), [0.2, 0.8])
    np.testing.assert_allclose(x.grad.numpy(), (y != 0).numpy() * 1.25)
    np.testing.assert_allclose(y.detach().numpy(), (x * x.grad).detach().numpy())


def test_dropout_at_its_limits():
    x = jt.ones(9)
    assert F.dropout(x, 0.0) is x
    assert F.dropout(x, 0.5, training=False) is x
    assert F.dropout(x, 1.0).tolist() == [0] * 9


@pytest.mark.parametrize("inplace", [False, True])
@pytest.mark.parametrize(
    ("function", "shape", "channel_dims"),
    [
        (F.dropout1d, (60, 50, 3), 2),
        (F.dropout1d, (3000, 3), 1),
        (F.dropout2d, (60, 50, 3, 2), 2),
        (F.dropout3d, (60, 50, 2, 3, 2), 2),
        (F.dropout3d, (3000, 2, 3, 2), 1),
        (F.feature_alpha_dropout, (60, 50, 3), 2),
        (F.alpha_dropout, (30, 20, 5), 3),
    ],
)
def test_every_dropout_uses_one_mask_both_ways(function, shape, channel_dims, inplace):
    x = (jt.rand(shape) + 1).requires_grad_()
    given = x.clone()
    y = function(given, 0.2, True, inplace)
    y.backward(jt.ones_like(y))
    # A kept element is positive, and a dropped one is not.
    kept = (y > 0).flatten(0, channel_dims - 1).reshape(3000, -1).numpy()
    assert (y is given) == inplace
    assert (kept == kept[:, :1]).all()
    assert_frequencies(kept[:, 0] * 1, [0.2, 0.8])
    np.testing.assert_allclose(values(x.grad), kept.ravel() * x.grad.max().item())
    assert np.ptp(values((y - x * x.grad).detach())[kept.ravel()]) < 1e-6
    assert function(x, 0.2, False).tolist() == x.tolist()
    assert not function(x, 1.0, True).any()


def test_alpha_dropout_keeps_the_mean_and_the_variance():
    draws = values(F.alpha_dropout(jt.randn(N), 0.3, True))
    np.testing.assert_allclose([draws.mean(), draws.var()], [0, 1], atol=0.01)


@pytest.mark.parametrize("inplace", [False, True])
def test_rrelu_uses_one_slope_both_ways(inplace):
    x = jt.randn(N, requires_grad=True)
    y = F.rrelu(x.clone(), 0.1, 0.3, True, inplace)
    y.sum().backward()
    np.testing.assert_array_equal(values(y.detach()), values((x * x.grad).detach()))
    assert (x.grad[x > 0] == 1).all()
    assert stats.kstest(values(x.grad[x < 0]), stats.uniform(0.1, 0.2).cdf).pvalue > 1e-3


def test_gumbel_softmax():
    logits, weights = jt.tensor([1.0, 2, 0, 5]).log().requires_grad_(), jt.tensor([1.0, -2, 3, 4])
    draws, grads = [], []
    for hard in (False, True):
        jt.manual_seed(3)
        draws.append(F.gumbel_softmax(logits.expand(N // 10, 4), 0.5, hard))
        grads += jt.autograd.grad((draws[-1] * weights).sum(), logits)
    winners = draws[0].argmax(1)
    assert_frequencies(winners.numpy(), [1, 2, 0, 5])
    assert draws[1].tolist() == F.one_hot(winners, 4).tolist()
    np.testing.assert_array_equal(*map(values, grads))
    # The difference of two Gumbel variables is logistic.
    odds = values((draws[0][:, 1] / draws[0][:, 0]).detach().log())
    assert stats.kstest(odds, stats.logistic(2 * math.log(2), 2).cdf).pvalue > 1e-3
