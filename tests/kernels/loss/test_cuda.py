import numpy as np
import pytest

import jittensor as jt
from jittensor.nn import functional as F
from tests.cuda.devices import assert_devices_agree, noise, with_gradients
from tests.kernels.loss.test_cpu import run_ctc

# Rows in registers, streaming and split; enough of them for their sum to stream and to be split.
SHAPES = [(37, 10), (9, 512), (3, 8196), (3, 50257), (3, 150_000), (9000, 3), (40_000, 2)]


def labels(rows, classes, device):
    """The first class, an ignored target, the last class, and then any."""
    drawn = np.random.default_rng(0).integers(classes, size=rows)
    drawn[:3] = 0, -100, classes - 1
    return jt.tensor(drawn, device=device)


def run_loss(loss, shape, device, dtype=jt.float32, is_weighted=False, **options):
    target, weight = labels(*shape, device), noise(shape[1:], device, dtype, 1).abs() if is_weighted else None
    return with_gradients(lambda x: loss(x, target, weight, **options), noise(shape, device, dtype) * 4)


@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_every_size_of_vocabulary(shape):
    assert_devices_agree(lambda device: run_loss(F.cross_entropy, shape, device))


@pytest.mark.parametrize(("shape", "reduction"), [((37, 10), "none"), ((3, 50257), "mean")], ids=str)
@pytest.mark.parametrize("is_weighted", [False, True])
def test_smoothing(shape, reduction, is_weighted):
    options = {"is_weighted": is_weighted, "reduction": reduction, "label_smoothing": 0.2}
    assert_devices_agree(lambda device: run_loss(F.cross_entropy, shape, device, **options))


@pytest.mark.parametrize("dtype", [jt.float16, jt.bfloat16, jt.float64])
def test_other_dtypes(dtype):
    assert_devices_agree(lambda device: run_loss(F.cross_entropy, (9, 512), device, dtype, True))


@pytest.mark.parametrize("reduction", ["mean", "sum"])
def test_many_weighted_targets(reduction):
    assert_devices_agree(lambda device: run_loss(F.nll_loss, SHAPES[-1], device, is_weighted=True, reduction=reduction))


def test_a_half_mean_does_not_overflow_on_the_way():
    x = jt.zeros(100_000, 2, dtype=jt.float16, device="cuda")
    assert F.nll_loss(x - 1, jt.zeros(100_000, dtype=jt.int64, device="cuda")).item() == 1
    assert F.mse_loss(x, x + 2).item() == 4


@pytest.mark.parametrize("loss", [F.cross_entropy, F.nll_loss])
@pytest.mark.parametrize("label", [10, -1, 2**62, -(2**63)])
def test_a_bad_target_is_an_index_error(loss, label):
    x, weight = jt.zeros(2, 10, device="cuda", requires_grad=True), jt.ones(10, device="cuda")
    with pytest.raises(IndexError, match=f"target {label} is out of bounds"):
        loss(x, jt.tensor([0, label], device="cuda"), weight).item()
    result = loss(x, target := jt.tensor([0, 1], device="cuda"), weight)
    target.data.fill_(label)
    with pytest.raises(IndexError, match=f"target {label} is out of bounds"):
        jt.autograd.grad(result, x)[0].tolist()


@pytest.mark.parametrize("loss", [F.cross_entropy, F.nll_loss])
def test_without_classes_only_ignored_targets_pass(loss):
    x = jt.zeros(2, 0, device="cuda")
    assert loss(x, jt.tensor([-100, -100], device="cuda"), reduction="sum").item() == 0
    with pytest.raises(IndexError):
        loss(x, jt.tensor([0, 0], device="cuda")).item()


def test_ctc_with_more_states_than_threads():
    assert_devices_agree(lambda device: run_ctc(jt, jt.float32, device, frames=170), tolerance=20)
