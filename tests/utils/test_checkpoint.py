import gc
import weakref
from contextlib import contextmanager

import pytest
import torch as reference
import torch.utils.checkpoint

import jittensor as torch
from jittensor.autograd.graph import save_on_cpu, saved_tensors_hooks
from jittensor.utils.checkpoint import CheckpointError, checkpoint, checkpoint_sequential, set_checkpoint_early_stop

both_forms = pytest.mark.parametrize("reentrant", [False, True])


class Cube(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        y = x * x * x
        ctx.save_for_backward(x, None, y)
        return y

    @staticmethod
    def backward(ctx, grad):
        x, _, y = ctx.saved_tensors
        return 3 * grad * y / x


def leaf(library=torch):
    return library.tensor([[0.5, -1.0, 2.0], [1.5, 0.25, -0.75]], requires_grad=True)


def block(x, weight):
    hidden = torch.nn.functional.dropout(x * weight, 0.4).exp()
    hidden = hidden[torch.tensor([1, 0])] * Cube.apply(x)
    hidden[0].mul_(weight[1])
    return hidden.sin() * hidden.max(1, keepdim=True).values


@both_forms
@pytest.mark.parametrize("depth", [1, 2])
def test_gradients_and_random_state_have_the_same_bits(reentrant, depth):
    def run(depth):
        def nested(x, level):
            if not level:
                return block(x, weight)
            return checkpoint(lambda x: nested(x, level - 1), x, use_reentrant=reentrant)

        torch.manual_seed(3)
        x, weight = leaf(), leaf()
        loss = (nested(x, depth) * torch.rand(3)).sum()
        loss.backward(retain_graph=True)
        first = x.grad.tolist(), weight.grad.tolist()
        x.grad = None
        loss.backward()
        return first, x.grad.tolist(), torch.get_rng_state().tolist()

    assert run(depth) == run(0)


@both_forms
def test_activations_are_freed_without_the_collector(reentrant):
    made = []

    def function(x):
        hidden = x.exp()
        hidden._storage.owner = marker = set()  # lives exactly as long as the memory
        made.append(weakref.ref(marker))
        return (hidden * hidden).sin()

    function(leaf()).sum().backward()
    gc.disable()
    try:
        plain = function(leaf())
        assert made[-1]() is not None
        made.clear()
        y = checkpoint(function, leaf(), use_reentrant=reentrant)
        assert [each() for each in made] == [None]
        y.sum().backward(retain_graph=True)
        assert [each() for each in made] == [None, None]
        made.clear()
        inner = checkpoint(lambda x: checkpoint(torch.sin, function(x), use_reentrant=False), y, use_reentrant=False)
        assert made[0]() is None and inner.requires_grad and plain.requires_grad
    finally:
        gc.enable()


def test_keywords_structures_and_second_derivatives_match_pytorch():
    def run(library):
        def function(pair, *, scale):
            inner = library.autograd.grad(pair[0].sin().sum(), pair[0], create_graph=True)[0]
            return {"out": (inner * pair[1]).exp() * scale}

        x = leaf(library)
        y = library.utils.checkpoint.checkpoint(function, [x, 0.5], scale=x * x, use_reentrant=False)["out"]
        (first,) = library.autograd.grad(y.sum(), x, create_graph=True)
        return library.cat([first, *library.autograd.grad((first * first).sum(), x)]).flatten().tolist()

    assert run(torch) == pytest.approx(run(reference), rel=1e-5)


@pytest.mark.parametrize("stops_early", [False, True])
def test_contexts_and_early_stop(stops_early):
    events = []

    @contextmanager
    def note(name):
        events.append(name)
        yield

    def function(x):
        y = x.exp().sin()
        events.append("end")
        return y

    with set_checkpoint_early_stop(stops_early):
        y = checkpoint(function, leaf(), use_reentrant=False, context_fn=lambda: (note("first"), note("second")))
    y.sum().backward()
    assert events == ["first", "end", "second"] + ["end"] * (not stops_early)


@both_forms
def test_sequential(reentrant):
    calls, x, y = [], leaf(), leaf()
    layers = [lambda x, i=i: calls.append(i) or x.sin() for i in range(5)]
    checkpoint_sequential(layers, 2, x, use_reentrant=reentrant).sum().backward()
    assert calls == [0, 1, 2, 3, 4, 0, 1]
    y.sin().sin().sin().sin().sin().sum().backward()
    assert x.grad.tolist() == y.grad.tolist()


@both_forms
def test_an_overwritten_argument_or_activation_is_refused(reentrant):
    x = leaf() * 2
    y = checkpoint(torch.sin, x, use_reentrant=reentrant)
    x.add_(1)
    for output in y, checkpoint(lambda x: x.exp().add_(1).sin(), leaf(), use_reentrant=reentrant):
        with pytest.raises(RuntimeError, match="modified by an inplace"):
            output.sum().backward()


@pytest.mark.parametrize("second", [lambda x: x + 1, lambda x: x[0].sin()])
def test_a_function_that_changes_is_refused(second):
    runs = [second, torch.sin]
    with pytest.raises(CheckpointError):
        checkpoint(lambda x: runs.pop()(x), leaf(), use_reentrant=False).sum().backward()


def test_misuse():
    x = leaf()
    with pytest.raises(RuntimeError, match="use_reentrant=False"):
        torch.autograd.grad(checkpoint(torch.sin, x, use_reentrant=True).sum(), x)
    with pytest.raises(ValueError, match="keyword"):
        checkpoint(torch.sum, x, dim=0, use_reentrant=True)
    with pytest.raises(ValueError, match="determinism_check"):
        checkpoint(torch.sin, x, use_reentrant=False, determinism_check="some")
    with pytest.raises(ValueError, match="segments"):
        checkpoint_sequential([torch.sin], 2, x, use_reentrant=False)
    with pytest.warns(UserWarning, match="use_reentrant"):
        checkpoint(torch.sin, x)
    with pytest.warns(UserWarning, match="None of the inputs"):
        checkpoint(torch.sin, x.detach(), use_reentrant=True)


def test_saved_tensors_hooks_see_what_pytorchs_do():
    def run(library):
        seen, x = [], leaf(library)
        hooks = library.autograd.graph.saved_tensors_hooks
        with hooks(lambda t: seen.append(t.shape) or t.tolist(), lambda rows: library.tensor(rows) * 2):
            y = (x[0] * x).exp() + 1
        y.sum().backward()
        return sorted(map(tuple, seen)), x.grad.flatten().tolist()

    (shapes, gradient), (their_shapes, their_gradient) = run(torch), run(reference)
    assert shapes == their_shapes and gradient == pytest.approx(their_gradient, rel=1e-5)
    with saved_tensors_hooks(lambda t: 1, lambda one: one), pytest.raises(TypeError, match="must return a Tensor"):
        leaf().sin().sum().backward()


@pytest.mark.emulator
def test_save_on_cpu():
    x = leaf()
    with save_on_cpu(pin_memory=True):
        on_device = x.cuda()
        y = on_device * on_device
    y.backward(torch.ones(2, 3).cuda())
    assert x.grad.tolist() == (2 * x).tolist()
