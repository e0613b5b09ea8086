import numpy as np
import pytest

import jittensor as jt


def exact_softmax(x, axis):
    powers = np.exp(x.astype(np.longdouble) - x.max(axis, keepdims=True))
    return powers / powers.sum(axis, keepdims=True)


@pytest.mark.parametrize(("dtype", "lowest"), [(np.float32, -120), (np.float64, -800)])
@pytest.mark.parametrize("count", [2, 50])
@pytest.mark.parametrize("dim", [0, 1])
def test_small_probabilities_are_accurate_down_to_denormals(dtype, lowest, count, dim):
    x = np.full((3000, count), -np.inf, dtype)
    x[:, 0], x[:, -1] = 0, np.linspace(lowest, 0, len(x))
    x = x if dim else x.T.copy()
    limits, want = np.finfo(dtype), exact_softmax(x, dim).astype(dtype)
    got = jt.from_numpy(x).softmax(dim).numpy()
    np.testing.assert_allclose(got, want, rtol=4 * limits.eps, atol=limits.smallest_subnormal)


@pytest.mark.parametrize(("shape", "dim"), [((1, 3_000_000), 1), ((1_000_000, 2), 0)])
def test_long_sums_do_not_drift(shape, dim):
    x = np.full(shape, -0.7, np.float32)
    x[0, 0] = 0
    np.testing.assert_allclose(jt.from_numpy(x).softmax(dim).numpy(), exact_softmax(x, dim).astype(float), rtol=3e-6)


def test_every_length_of_row_and_of_batch():
    rng = np.random.default_rng(0)
    for count in range(1, 100):
        x = rng.standard_normal((count % 37 + 1, count), dtype=np.float32)
        want = exact_softmax(x, 1).astype(float)
        np.testing.assert_allclose(jt.from_numpy(x).softmax(1).numpy(), want, rtol=2e-6)
        np.testing.assert_allclose(jt.from_numpy(x).log_softmax(1).numpy(), np.log(want), atol=2e-6)


def test_bad_calls():
    x = jt.zeros(2, 3)
    with pytest.raises(IndexError, match="softmax: Dimension out of range"):
        x.softmax(2)
    with pytest.raises(NotImplementedError, match=r"log_softmax: .*int64"):
        x.long().log_softmax(0)
    with pytest.raises(RuntimeError, match="shape and dtype of the output"):
        jt._softmax_backward_data(x[:1], x, 1, x.dtype)
