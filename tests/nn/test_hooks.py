"""Backward and global hooks see what PyTorch's do, in the same order."""

import importlib

import pytest
import torch

import jittensor
from tests.compare import assert_same


def values(gradients):
    return [None if each is None else each.tolist() for each in gradients]


def two_way(t):
    class TwoWay(t.nn.Module):
        def forward(self, a, factor, b):
            return a * factor + b, "text", a * b

    return TwoWay()


@pytest.mark.filterwarnings("ignore:Full backward hook")
@pytest.mark.parametrize("wanted", [(True, True), (True, False)])
def test_full_backward_hooks(wanted):
    def run(t):
        module, seen = two_way(t), []
        a, b = (t.tensor([1.0, 2], requires_grad=each) for each in wanted)

        def after(module, grad_input, grad_output):
            seen.append([values(grad_input), values(grad_output)])
            return grad_input[0] + 1, *grad_input[1:]

        module.register_full_backward_pre_hook(lambda module, grad_output: (grad_output[0] * 2, None, None))
        module.register_full_backward_hook(after)
        module.register_full_backward_hook(after, prepend=True)
        module(a, 3, b)[0].sum().backward()
        with t.no_grad():
            assert not module(a, 3, b)[0].requires_grad
        return seen, values([a.grad, b.grad])

    assert run(jittensor) == run(torch)


@pytest.mark.filterwarnings("ignore:Full backward hook")
def test_backward_hook_of_a_first_layer():
    def run(t):
        layer, seen = t.nn.Linear(2, 1), []
        layer.register_full_backward_hook(lambda module, *gradients: seen.extend(map(values, gradients)))
        layer(t.ones(2)).backward()
        return seen, layer.weight.grad.tolist()

    assert run(jittensor) == run(torch)


@pytest.mark.filterwarnings("ignore:Using a non-full")
def test_backward_hook_on_the_last_operator():
    def run(t):
        layer, x = t.nn.ReLU(), t.tensor([-1.0, 2], requires_grad=True)
        layer.register_backward_hook(lambda module, grad_input, grad_output: (grad_input[0] + grad_output[0],))
        layer(x).sum().backward()
        return x.grad

    assert_same(run(jittensor), run(torch))


def test_a_backward_hook_keeps_the_number_of_gradients():
    layer = jittensor.nn.ReLU()
    layer.register_full_backward_hook(lambda module, grad_input, grad_output: grad_input * 2)
    with pytest.raises(RuntimeError, match="2 gradients, not 1"):
        layer(jittensor.ones(1, requires_grad=True)).backward()


def test_global_hooks():
    def run(t):
        hooks, seen = importlib.import_module(f"{t.__name__}.nn.modules.module"), []
        kinds = ["forward_pre", "forward", "full_backward_pre", "full_backward"]
        kinds += [f"{member}_registration" for member in ("parameter", "buffer", "module")]
        handles = [
            getattr(hooks, f"register_module_{kind}_hook")(
                lambda module, *args, kind=kind: seen.append((kind, type(module).__name__, len(args)))
            )
            for kind in kinds
        ]
        try:
            model = t.nn.Sequential(t.nn.BatchNorm1d(2))
            model.register_forward_hook(lambda *args: seen.append("own"), prepend=True)
            model(t.ones(3, 2, requires_grad=True)).sum().backward()
        finally:
            for handle in handles:
                handle.remove()
        model(t.ones(3, 2))
        return seen

    assert run(jittensor) == run(torch)
