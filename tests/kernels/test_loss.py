import pytest

import jittensor as jt
from jittensor.nn import functional as F

X, LABELS = jt.zeros(2, 3), jt.tensor([0, 1])


@pytest.mark.parametrize("loss", [F.cross_entropy, F.nll_loss])
@pytest.mark.parametrize("label", [3, -1, 2**62, -(2**63)])
def test_a_bad_target_is_an_index_error(loss, label):
    for x, target in ((X, jt.tensor([0, label])), (X[..., None], jt.tensor([[label], [0]])), (X[0], jt.tensor(label))):
        with pytest.raises(IndexError, match=f"target {label} is out of bounds"):
            loss(x, target, jt.ones(3))


@pytest.mark.parametrize("loss", [F.cross_entropy, F.nll_loss])
def test_backward_checks_the_targets_again(loss):
    target = LABELS.clone()
    result = loss(X.clone().requires_grad_(), target)
    target.numpy()[1] = 10**9
    with pytest.raises(IndexError, match="out of bounds"):
        result.backward()


@pytest.mark.parametrize("loss", [F.cross_entropy, F.nll_loss])
def test_without_classes_only_ignored_targets_pass(loss):
    x = jt.zeros(2, 0, requires_grad=True)
    total = loss(x, jt.tensor([-100, -100]), reduction="sum")
    total.backward()
    assert (total.item(), x.grad.shape) == (0, (2, 0))
    with pytest.raises(IndexError):
        loss(x, LABELS)


def test_a_mean_over_many_rows_does_not_drift():
    loss = F.nll_loss(jt.full((1_000_000, 2), -0.1), jt.zeros(1_000_000, dtype=jt.int64))
    assert loss.item() == pytest.approx(0.1, rel=1e-7)


def test_a_half_mean_does_not_overflow_on_the_way():
    x, target = jt.zeros(100_000, 4, dtype=jt.float16), jt.zeros(100_000, dtype=jt.int64)
    assert F.cross_entropy(x, target).item() == pytest.approx(1.386, abs=1e-3)
    assert F.mse_loss(x, x + 2).item() == 4


def test_cross_entropy_is_one_node():
    x = X.clone().requires_grad_()
    assert F.cross_entropy(x, LABELS).grad_fn.next_functions[0][0].variable is x


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: F.cross_entropy(X, LABELS[:1]), ValueError, "cross_entropy_loss: .*batch size"),
        (lambda: F.cross_entropy(X, LABELS[:, None]), RuntimeError, r"must have the shape \[2\]"),
        (lambda: F.cross_entropy(X, LABELS.int()), RuntimeError, "int64 or uint8"),
        (lambda: F.cross_entropy(X, LABELS, jt.ones(2)), RuntimeError, "each of the 3 classes"),
        (lambda: F.cross_entropy(X, LABELS, jt.ones(3).double()), RuntimeError, "dtype of the input"),
        (lambda: F.cross_entropy(X, LABELS, label_smoothing=1.5), RuntimeError, "between 0 and 1"),
        (lambda: F.cross_entropy(X, LABELS, reduction="average"), ValueError, "not a valid value"),
        (lambda: F.cross_entropy(X, X, ignore_index=0), RuntimeError, "ignore_index"),
        (lambda: F.cross_entropy(X, X.long()), RuntimeError, "floating point"),
        (lambda: F.nll_loss(X[0], LABELS), ValueError, "one target"),
        (lambda: F.mse_loss(X.long(), X.long()), NotImplementedError, "int64"),
        (lambda: F.binary_cross_entropy_with_logits(X, X[0]), ValueError, "shape"),
        (lambda: F.binary_cross_entropy_with_logits(X, X, jt.ones(4, 2, 3)), RuntimeError, "broadcast"),
        (lambda: jt.ops.aten.nll_loss_backward(X[0, 0], X, LABELS, None, 0, -100, X[0, 0]), RuntimeError, "gradient"),
    ],
)
def test_bad_calls(call, error, message):
    with pytest.raises(error, match=message):
        call()
