import math

import numpy as np
import pytest
import torch

import jittensor as jt
from jittensor.core.memory import HOST_POOL
from jittensor.nn import functional as F
from tests.compare import assert_same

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


@pytest.mark.parametrize("bad", [-1e-9, 1.001, math.nan])
@pytest.mark.parametrize("reduction", ["none", "sum"])
def test_binary_cross_entropy_takes_only_probabilities(bad, reduction, device):
    good, spoiled = jt.full((5000,), 0.5, device=device), jt.full((5000,), 0.5, device=device)
    spoiled[4999] = bad
    for name, operands in (("input", (spoiled, good)), ("target", (good, spoiled))):
        with pytest.raises(RuntimeError, match=f"elements of {name} should be between 0 and 1"):
            F.binary_cross_entropy(*operands, reduction=reduction).cpu()


@pytest.mark.parametrize(
    ("name", "x", "target"),
    [
        ("binary_cross_entropy", [0, 1, 0, 1, 1e-20], [0, 1, 1, 0, 0.5]),
        ("l1_loss", [0, 1, math.nan, math.inf, -3e38], [0] * 5),
        ("smooth_l1_loss", [0, 1, math.nan, -math.inf, 3e38], [0] * 5),
        ("huber_loss", [0, -1, math.nan, math.inf, 3e38], [0] * 5),
        ("soft_margin_loss", [-80, 200, math.nan, math.inf], [1] * 4),
        ("kl_div", [-math.inf, 1, 1, -math.inf], [0, 0, -1, 0.5]),
    ],
)
def test_special_values(name, x, target):
    found = []
    for t in (jt, torch):
        variable = t.tensor(x, requires_grad=True)
        losses = getattr(t.nn.functional, name)(variable, t.tensor(target).float(), reduction="none")
        found.append((losses, t.autograd.grad(losses.sum(), variable)))
    assert_same(*found)


def test_the_logistic_losses_do_not_overflow():
    x = jt.tensor([-200.0, -math.inf])
    for loss in (F.soft_margin_loss, F.binary_cross_entropy_with_logits):
        assert loss(x, jt.ones(2), reduction="none").tolist() == [200, math.inf]


def test_a_long_sum_is_accurate():
    total = F.l1_loss(jt.full((1 << 22,), 0.1), jt.zeros(1 << 22), reduction="sum")
    assert total.item() == pytest.approx(0.1 * 2**22, rel=2e-6)
    assert F.mse_loss(jt.full((1 << 17,), 10.0).half(), jt.zeros(1 << 17).half()).item() == 100


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: F.smooth_l1_loss(X, X, beta=-1), RuntimeError, "beta must not be negative"),
        (lambda: F.huber_loss(X, X, delta=0), RuntimeError, "delta must be positive"),
        (lambda: F.gaussian_nll_loss(X, X, X - 1), ValueError, "negative entries"),
        (lambda: F.gaussian_nll_loss(X, X, -1.0), ValueError, "negative entries"),
        (lambda: F.gaussian_nll_loss(X, X, jt.ones(3)), ValueError, "incorrect size"),
        (lambda: F.multi_margin_loss(X, LABELS + 2), RuntimeError, "multi_margin_loss.*out of bounds"),
        (lambda: F.multi_margin_loss(X, LABELS - 1), RuntimeError, "multi_margin_loss.*out of bounds"),
        (lambda: F.multilabel_margin_loss(X[0], jt.tensor([0, -1, 3])), RuntimeError, "target 3 is out of range"),
        (lambda: F.multilabel_margin_loss(X[0], jt.tensor([-2, 0, 0])), RuntimeError, "target -2 is out of range"),
        (lambda: F.cosine_embedding_loss(X, X, X), RuntimeError, "two matrices"),
        (lambda: jt.nn.LinearCrossEntropyOptions(batch_chunk_size=0), ValueError, "positive int"),
        (lambda: jt.nn.LinearCrossEntropyOptions(chunking_method="aspect_ratio:0"), ValueError, "chunking_method"),
    ],
)
def test_bad_arguments(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_the_second_derivative_of_the_multilabel_loss_is_its_slope():
    x, scale = jt.randn(2, 4, requires_grad=True), jt.ones(2, requires_grad=True)
    losses = F.multilabel_margin_loss(x, jt.tensor([[1, 3, -1, 0], [2, -1, 0, 0]]), reduction="none")
    (slopes,) = jt.autograd.grad(losses, x, scale, create_graph=True)
    assert jt.allclose(jt.autograd.grad(slopes, scale, x)[0], (slopes * x).sum(1))


@pytest.mark.parametrize(
    ("targets", "frames", "lengths", "message"),
    [
        ([[1, 3], [1, 1]], [4, 4], [2, 2], "one of the 3 classes"),
        ([[1, 2], [-(2**63), 1]], [4, 4], [2, 2], "one of the 3 classes"),
        ([[1, 2], [1, 1]], [4, 5], [2, 2], "between 0 and the 4 frames"),
        ([[1, 2], [1, 1]], [-1, 4], [2, 2], "between 0 and the 4 frames"),
        ([[1, 2], [1, 1]], [4, 4], [2, 2**62], "between 0 and the 2 labels"),
        ([[1, 2], [1, 1]], [4], [2, 2], "each of the 2 sequences"),
        ([[1, 2]], [4, 4], [2, 2], "each of the 2 sequences"),
        ([1, 2, 1], [4, 4], [2, 2], "sum to the 3 concatenated"),
        ([1, 2, 1], [4, 4], [-(2**40), 2**40 + 3], "must not be negative"),
    ],
)
def test_ctc_checks_labels_and_lengths(targets, frames, lengths, message, device):
    for form in (list, jt.tensor):
        with pytest.raises(RuntimeError, match=message):
            F.ctc_loss(jt.zeros(4, 2, 3, device=device), jt.tensor(targets), form(frames), form(lengths)).item()


def test_ctc_ignores_padding_and_gives_impossible_targets_no_gradient(device):
    log_probs = jt.randn(4, 2, 3, device=device).log_softmax(2)
    log_probs[3], log_probs[0, 0, 2] = math.nan, -math.inf
    losses = F.ctc_loss(log_probs.requires_grad_(), jt.tensor([[1, -7], [2, 2]]), [3, 2], [1, 2], reduction="none")
    (gradient,) = jt.autograd.grad(losses.sum(), log_probs)
    assert losses[0].isfinite()
    assert losses[1] == math.inf
    assert gradient[:, 0].isfinite().all()
    assert gradient[:2, 1].isnan().all()
    assert not gradient[3].any()
    assert not gradient[2, 1].any()


def run_ctc(t, dtype, device="cpu", frames=400):
    rng = np.random.default_rng(0)
    logits = t.tensor(rng.standard_normal((3, frames, 20)), dtype=dtype, device=device, requires_grad=True)
    lengths = [frames, frames - 9, frames], [140, 33, 8]
    loss = t.nn.functional.ctc_loss(
        logits.log_softmax(2).transpose(0, 1), t.tensor(rng.integers(1, 20, (3, 140))), *lengths, reduction="sum"
    )
    return loss, *t.autograd.grad(loss, logits)


def test_ctc_of_long_sequences():
    for got, want in zip(run_ctc(jt, jt.float32), run_ctc(torch, torch.float64), strict=True):
        np.testing.assert_allclose(got.numpy(force=True), want.numpy(force=True), rtol=2e-6, atol=5e-4)


def test_same_bits_at_any_thread_count():
    x, threads, found = jt.rand(300_000), jt.get_num_threads(), []
    try:
        for count in (1, 3):
            jt.set_num_threads(count)
            found.append([F.huber_loss(x, x.flip(0)), *run_ctc(jt, jt.float32)])
    finally:
        jt.set_num_threads(threads)
    assert all(map(jt.equal, *found))


@pytest.mark.parametrize("reduction", ["mean", "none"])
def test_chunks_never_hold_all_the_logits(reduction):
    x, weight = jt.randn(2048, 16, requires_grad=True), jt.randn(2048, 16, requires_grad=True)
    HOST_POOL.empty()
    HOST_POOL.peak_reserved_bytes = before = HOST_POOL.reserved_bytes
    options = jt.nn.LinearCrossEntropyOptions(batch_chunk_size=64)
    F.linear_cross_entropy(x, weight, jt.arange(2048), reduction=reduction, options=options).sum().backward()
    assert HOST_POOL.peak_reserved_bytes - before < 2048 * 2048 * 4 / 4


@pytest.mark.parametrize("rows", [0, 3])
def test_chunks_without_a_target_that_counts(rows):
    x, weight = jt.ones(rows, 2, requires_grad=True), jt.ones(4, 2, requires_grad=True)
    loss = F.linear_cross_entropy(x, weight, jt.full((rows,), -100), options=jt.nn.LinearCrossEntropyOptions())
    loss.backward()
    assert loss.isnan()
    assert not weight.grad.any()


@pytest.mark.parametrize("method", ["auto", "aspect_ratio", "aspect_ratio:3", None])
def test_each_chunking_method_gives_the_same_loss(method):
    operands = jt.randn(50, 4), jt.randn(30, 4), jt.arange(50) % 30
    options = jt.nn.LinearCrossEntropyOptions(chunking_method=method)
    assert jt.allclose(F.linear_cross_entropy(*operands, options=options), F.linear_cross_entropy(*operands))
