import numpy as np
import pytest
import torch

import jittensor as jt
from jittensor.nn import functional as F
from tests.compare import assert_same


def normalised(x, axes):
    x = x.astype(np.float64)
    return (x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True) + 1e-5)


def noise(*shape):
    return np.random.default_rng(0).standard_normal(shape, dtype=np.float32)


@pytest.mark.parametrize("mean", [3.0, 1e3, -1e6])
@pytest.mark.parametrize("count", [7, 768, 100_000])
def test_layer_statistics_do_not_cancel(mean, count):
    x = noise(3, count) + np.float32(mean)
    _, means, rstds = jt.native_layer_norm(jt.from_numpy(x), (count,), None, None, 0.0)
    np.testing.assert_allclose(means.numpy().ravel(), x.astype(float).mean(1), rtol=2e-7)
    np.testing.assert_allclose(rstds.numpy().ravel(), 1 / x.astype(float).std(1), rtol=2e-6)


@pytest.mark.parametrize("shape", [(1000, 3), (40, 3, 5), (3, 2, 90, 90)])
def test_batch_statistics_do_not_cancel(shape):
    x = noise(*shape) + np.float32(1e6)
    got = F.batch_norm(jt.from_numpy(x), None, None, training=True).numpy()
    np.testing.assert_allclose(got, normalised(x, (0, *range(2, x.ndim))), atol=1e-5)


@pytest.mark.parametrize("value", [0.0, 0.1, 12345.678, 1e25])
def test_a_constant_normalises_to_zero(value):
    x = jt.full((6, 5, 77), value)
    for result in (F.layer_norm(x, (77,)), *[F.batch_norm(y, None, None, training=True) for y in (x, x[..., 0])]):
        assert result.abs().max().item() == 0


@pytest.mark.parametrize("special", [np.nan, np.inf])
def test_a_special_value_spoils_only_its_own_row_or_channel(special):
    x = noise(4, 3, 40)
    x[1, 2, 35] = special

    def results(t):
        y, functional = t.from_numpy(x), t.nn.functional
        batches = [functional.batch_norm(each, None, None, training=True) for each in (y, y[..., 35])]
        evaluated = functional.batch_norm(y, t.zeros(3), t.ones(3))
        return functional.layer_norm(y, (40,)), functional.rms_norm(y, (40,)), evaluated, batches

    assert_same(results(jt), results(torch))


@pytest.mark.parametrize(
    ("shape", "size", "function"),
    [
        ((1500, 70), 70, lambda x, w, b: F.layer_norm(x, (70,), w, b)),
        ((1500, 70), 70, lambda x, w, b: F.batch_norm(x, None, None, w, b, True)),
        ((70, 9, 13, 13), 9, lambda x, w, b: F.batch_norm(x, None, None, w, b, True)),
    ],
)
def test_bits_do_not_depend_on_the_thread_count(shape, size, function):
    inputs = [jt.from_numpy(noise(*each)).requires_grad_() for each in (shape, (size,), (size,))]
    found, before = set(), jt.get_num_threads()
    try:
        for threads in (1, 2, 3):
            jt.set_num_threads(threads)
            result = function(*inputs)
            gradients = jt.autograd.grad(result, inputs, inputs[0].detach())
            found.add(b"".join([each.detach().numpy().tobytes() for each in (result, *gradients)]))
    finally:
        jt.set_num_threads(before)
    assert len(found) == 1


def test_a_batch_norm_may_run_twice_before_backward():
    x, mean, variance = jt.from_numpy(noise(4, 3)).requires_grad_(), jt.zeros(3), jt.ones(3)
    sum(F.batch_norm(x, mean, variance, training=True, momentum=0.5).sum() for _ in range(2)).backward()
    np.testing.assert_allclose(mean.numpy(), 0.75 * noise(4, 3).mean(0), rtol=1e-5)
    np.testing.assert_allclose(x.grad.numpy(), 0, atol=1e-5)


X, THREE, FOUR = jt.ones(2, 3), jt.ones(3), jt.ones(4)
ATEN = jt.ops.aten


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: F.layer_norm(X, (4,)), RuntimeError, "layer_norm: .*must end with normalized_shape"),
        (lambda: F.layer_norm(X, ()), RuntimeError, "at least one dimension"),
        (lambda: F.layer_norm(X, (3,), FOUR), RuntimeError, "weight and bias"),
        (lambda: F.layer_norm(X, (3,), THREE.double()), RuntimeError, "dtype"),
        (lambda: F.layer_norm(X.long(), (3,)), NotImplementedError, "int64"),
        (lambda: F.rms_norm(X, (1, 2, 3)), ValueError, "rms_norm: .*at least 3 dimensions"),
        (lambda: F.batch_norm(X, None, None), RuntimeError, "evaluation mode"),
        (lambda: F.batch_norm(X, FOUR, FOUR), RuntimeError, "running_mean should contain 3"),
        (lambda: F.batch_norm(X, THREE, None, training=True), ValueError, "both"),
        (lambda: F.batch_norm(X[:1], None, None, training=True), ValueError, "more than 1 value"),
        (lambda: F.batch_norm(X, THREE[:1].expand(3), THREE, training=True), RuntimeError, "share memory"),
        (lambda: F.batch_norm(THREE, THREE, THREE), RuntimeError, "at least 2 dimensions"),
        (
            lambda: ATEN.native_layer_norm_backward(X, X, (3,), FOUR[:1], FOUR[:1], None, None, [True] * 3),
            RuntimeError,
            "saved statistics",
        ),
        (
            lambda: ATEN.native_batch_norm_backward(X, X, None, None, None, FOUR[:1], THREE, True, 0.1, [True] * 3),
            RuntimeError,
            "save_mean should contain 3",
        ),
    ],
)
def test_bad_calls(call, error, message):
    with pytest.raises(error, match=message):
        call()


# Whole groups; a few groups, split; channels last, with several blocks and strips; channels of one element.
GROUPED = [((9, 6, 5, 7), 3, False), ((1, 6, 70, 70), 2, False), ((3, 70, 17, 9), 5, True), ((9, 64, 1, 1), 2, False)]


def laid_out(x, is_last):
    return x.contiguous(memory_format=jt.channels_last) if is_last else x


@pytest.mark.parametrize(("shape", "groups", "is_last"), GROUPED[:3])
@pytest.mark.parametrize("mean", [3.0, -1e6])
def test_group_statistics_do_not_cancel(shape, groups, is_last, mean, device):
    x = noise(*shape) + np.float32(mean)
    result = F.group_norm(laid_out(jt.tensor(x, device=device), is_last), groups)
    expected = normalised(x.reshape(shape[0], groups, -1), 2).reshape(shape)
    np.testing.assert_allclose(result.numpy(force=True), expected, atol=1e-5)


@pytest.mark.parametrize(("shape", "groups", "is_last"), GROUPED)
@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_a_bad_value_spoils_its_group_alone(shape, groups, is_last, bad, device):
    x = noise(*shape)
    x[0, 1, -1, -1] = bad
    spoiled = F.group_norm(laid_out(jt.tensor(x, device=device), is_last), groups).isnan().flatten()
    size = x[0].size // groups
    assert spoiled[:size].all()
    assert not spoiled[size:].any()


@pytest.mark.parametrize(
    ("shape", "groups", "is_last"),
    [((9, 64, 16, 16), 8, False), ((3, 70, 40, 40), 5, True), ((1, 32, 70, 70), 2, False)],
)
def test_group_norm_has_the_same_bits_at_any_thread_count(shape, groups, is_last):
    inputs = [
        laid_out(jt.randn(shape), is_last).requires_grad_(),
        *[jt.randn(shape[1], requires_grad=True) for _ in "wb"],
    ]
    threads, found = jt.get_num_threads(), []
    try:
        for count in (1, 3):
            jt.set_num_threads(count)
            result = F.group_norm(inputs[0], groups, *inputs[1:])
            found.append([result, *jt.autograd.grad(result, inputs, inputs[0])])
    finally:
        jt.set_num_threads(threads)
    assert all(map(jt.equal, *found))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x: F.group_norm(x, 0), RuntimeError, "must be positive and divide"),
        (lambda x: F.group_norm(x, 3), RuntimeError, "must be positive and divide"),
        (lambda x: F.group_norm(x[..., 0], 2, jt.ones(5)), RuntimeError, "each of the 4 channels"),
        (lambda x: F.group_norm(x[:1, :, 0], 4), ValueError, "more than 1 value"),
        (lambda x: jt.native_group_norm(x, None, None, 2, 4, 4, 2, 0.1), RuntimeError, "must have 2 samples"),
        (lambda x: jt.native_group_norm(x, None, None, -2, 4, -3, 2, 0.1), RuntimeError, "must have -2 samples"),
        (lambda x: F.instance_norm(x[..., :1]), ValueError, "more than 1 spatial element"),
        (lambda x: F.instance_norm(x, jt.ones(3), jt.ones(3)), RuntimeError, "should contain 4 elements"),
        (lambda x: F.instance_norm(x, use_input_stats=False), RuntimeError, "must be given"),
        (lambda x: F.local_response_norm(x[0], 2), ValueError, "at least 3 dimensions"),
    ],
)
def test_bad_groups(call, error, message):
    with pytest.raises(error, match=message):
        call(jt.ones(2, 4, 3))


def test_the_steps_on_parts_of_a_batch_make_its_batch_norm():
    x, grad, weight, bias = [jt.randn(shape, dtype=jt.float64) for shape in ((7, 3, 4), (7, 3, 4), 3, 3)]
    running, expected = [[jt.zeros_like(bias), jt.ones_like(bias)] for _ in range(2)]
    parts, grads, counts = x.split(5), grad.split(5), jt.tensor([20, 8])
    gathered = map(jt.stack, zip(*[jt.batch_norm_stats(part, 0.1) for part in parts], strict=True))
    statistics = jt.batch_norm_gather_stats_with_counts(x, *gathered, *running, 0.3, 0.1, counts)
    pairs = list(zip(grads, parts, strict=True))
    shares = [jt.batch_norm_backward_reduce(*pair, *statistics, weight, True, True, True) for pair in pairs]
    sums = list(map(sum, zip(*shares, strict=True)))
    of_input = jt.cat([jt.batch_norm_backward_elemt(*pair, *statistics, weight, *sums[:2], counts) for pair in pairs])
    got = jt.batch_norm_elemt(x, weight, bias, *statistics, 0.1), of_input, *sums[2:], *running
    variables = [each.requires_grad_() for each in (x, weight, bias)]
    result = F.batch_norm(x, *expected, weight, bias, True, 0.3, 0.1)
    for ours, whole in zip(got, (result, *jt.autograd.grad(result, variables, grad), *expected), strict=True):
        assert jt.allclose(ours, whole)
    doubled = [each.expand(2, 3) for each in statistics]
    assert all(map(jt.allclose, jt.batch_norm_gather_stats(x, *doubled, None, None, 0.3, 0.1, 28), statistics))
