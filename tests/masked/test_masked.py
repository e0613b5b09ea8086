from math import inf, nan

import numpy as np
import pytest

import jittensor
from jittensor import masked

MASK = [[True, False, True], [False, False, False]]


@pytest.mark.parametrize(
    ("name", "want"),
    [
        ("sum", [5, 0]), ("prod", [4, 1]), ("amax", [4, -inf]), ("amin", [1, inf]), ("mean", [2.5, nan]),
        ("median", [1, nan]), ("var", [4.5, nan]), ("logsumexp", [np.logaddexp(1, 4), -inf]),
        ("cumsum", [[1, 1, 5], [0, 0, 0]]),
    ],
)  # fmt: skip
def test_what_is_left_out_reaches_neither_value_nor_gradient(name, want, device):
    x = jittensor.tensor([[1.0, nan, 4.0], [inf, 2.0, nan]], device=device).double().requires_grad_()
    mask = jittensor.tensor(MASK, device=device)
    result = getattr(masked, name)(x, 1, mask=mask)
    np.testing.assert_allclose(result.tolist(), want, rtol=1e-6)
    result.backward(jittensor.ones_like(result))
    assert x.grad.isfinite().all()
    assert not x.grad[~mask].any()


def test_a_norm_of_negative_order_leaves_elements_out():
    assert masked.norm(jittensor.tensor([2.0, 7.0, 2.0]), -1, mask=jittensor.tensor(MASK[0])).item() == 1


def test_the_median_of_large_integers_is_exact():
    rng = np.random.default_rng(0)
    x, mask = rng.integers(2**62, 2**62 + 99, (40, 8)), rng.random((40, 8)) < rng.random((40, 1))
    mask[:, 3] = True
    want = [sorted(row[kept])[(kept.sum() - 1) // 2] for row, kept in zip(x, mask, strict=True)]
    assert masked.median(jittensor.tensor(x), mask=jittensor.tensor(mask)).tolist() == want


def test_halves_do_not_overflow_on_the_way():
    x, mask = jittensor.tensor([100.0, 300.0] * 40_000).half(), jittensor.tensor(True)
    assert [masked.mean(x, mask=mask).item(), masked.std(x, mask=mask).item()] == [200, 100]
    assert masked.prod(jittensor.tensor([[512, 2**-9]] * 2).half()).item() == 1


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x, mask: masked.sum(x[0], mask=mask), IndexError, r"masked.sum.*\[2, 3\].*\[3\]"),
        (lambda x, mask: masked.sum(x[:1], mask=mask), RuntimeError, "masked.sum.*broadcast"),
        (lambda x, mask: masked.sum(x, mask=MASK), ValueError, "masked.sum.*list"),
        (lambda x, mask: masked.prod(x, (1, -1)), RuntimeError, "masked.prod.*more than once"),
        (lambda x, mask: masked.mean(x.long(), mask=mask), ValueError, "masked.mean.*int64"),
        (lambda x, mask: masked.median(x.long(), mask=mask), ValueError, "masked.median.*entirely"),
        (lambda x, mask: masked.var(x, 1, True, correction=1), AssertionError, "masked.var.*only one"),
        (lambda x, mask: masked.argmax(x.new_ones(300).bfloat16()), RuntimeError, "masked.argmax.*dtype=int64"),
    ],
)
def test_bad_calls(call, error, message):
    with pytest.raises(error, match=message):
        call(jittensor.ones(2, 3), jittensor.tensor(MASK))
