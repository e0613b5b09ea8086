"""What the backward pass says when a saved tensor was overwritten or a gradient is NaN."""

import threading

import pytest

import jittensor as torch
from jittensor.dispatch.modes import ENTERED


class Double(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.mark_dirty(x)
        return x.mul_(2)

    @staticmethod
    def backward(ctx, grad):
        return grad * float("nan")


def step(y):
    y.grad = torch.ones(4)
    torch.optim.SGD([y]).step()


WRITES = {
    "add_": lambda y: y.add_(1),
    "mul_": lambda y: y[1:].mul_(2),
    "cumsum_": lambda y: y.cumsum_(0),
    "zero_": lambda y: y.detach().zero_(),
    "index_put_": lambda y: y.__setitem__(torch.tensor([1]), torch.ones(1)),
    "sin": lambda y: torch.sin(torch.ones(4), out=y.detach()),
    "unsqueeze_": lambda y: y.detach().unsqueeze_(0),
    "Double": Double.apply,
    "sgd_step_": lambda y: step(y.detach().requires_grad_()),
}


def overwritten(write):
    y = torch.ones(4, requires_grad=True).exp()
    loss = y.sum()
    write(y)
    return loss


@pytest.mark.parametrize("name", WRITES)
def test_the_error_names_the_operator_that_wrote(name):
    with pytest.raises(RuntimeError, match=f"^ExpBackward0: .* last written by {name}; .*detect_anomaly"):
        overwritten(WRITES[name]).backward()


@pytest.mark.parametrize("name", ["add_", "mul_", "index_put_", "sin"])
def test_detect_anomaly_adds_the_lines(name):
    line = WRITES[name].__code__.co_firstlineno
    with (
        torch.autograd.detect_anomaly(),
        pytest.warns(UserWarning, match=r"(?s)Error detected in ExpBackward0.*in overwritten\n.*\.exp\(\)"),
        pytest.raises(RuntimeError, match=f'written by {name}, at\n.*test_anomaly.py", line {line}, .*\n.*lambda'),
    ):
        overwritten(WRITES[name]).backward()


@pytest.mark.filterwarnings("ignore:Error detected")
def test_the_first_nan_gradient_is_an_error():
    x = torch.zeros(2, requires_grad=True)
    with torch.autograd.detect_anomaly():
        with pytest.raises(RuntimeError, match=r"(?s)'SqrtBackward0' returned nan values in its 0th.*x.sqrt\(\) \* 0"):
            (x.sqrt() * 0).sum().backward()
        with pytest.raises(RuntimeError, match=r"(?s)'DoubleBackward' returned nan.*Double.apply"):
            Double.apply(x + 1).sum().backward()
    with torch.autograd.detect_anomaly(check_nan=False):
        (x.sqrt() * 0).sum().backward()
    assert x.grad.isnan().all()


def test_a_graph_from_before_is_checked_too():
    loss = (torch.zeros(2, requires_grad=True).sqrt() * 0).sum()
    with (
        torch.autograd.detect_anomaly(),
        pytest.warns(UserWarning, match="while anomalies were not detected"),
        pytest.raises(RuntimeError, match="returned nan"),
    ):
        loss.backward()


def test_gradients_are_unchanged():
    def gradient():
        x = torch.linspace(0, 1, 6).requires_grad_()
        y = x.exp().clone().view(2, 3)
        y[0].mul_(2)
        (first,) = torch.autograd.grad(y.max(1).values.sum() + y.unbind()[1].sum(), x, create_graph=True)
        first.sum().backward()
        return x.grad

    with torch.autograd.detect_anomaly():
        watched = gradient()
    assert torch.equal(watched, gradient())


def test_the_setting_nests_and_belongs_to_a_thread():
    seen = []
    torch.autograd.set_detect_anomaly(True, check_nan=False)
    with torch.autograd.set_detect_anomaly(False):
        assert not torch.is_anomaly_enabled()
    assert torch.is_anomaly_enabled() and not torch.is_anomaly_check_nan_enabled()
    (thread := threading.Thread(target=lambda: seen.append(torch.is_anomaly_enabled()))).start()
    thread.join()
    torch.autograd.set_detect_anomaly(False)
    assert seen == [False] and not ENTERED
