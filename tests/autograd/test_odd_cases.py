"""Leaves, views and user functions in their odd cases, side by side with PyTorch."""

import copy
import pickle
import threading

import pytest
import torch

import jittensor
from tests.compare import assert_same


def leaf(library):
    return library.tensor([1.0, 2.0, 3.0], requires_grad=True)


def function(library, forward, **methods):
    members = {name: staticmethod(each) for name, each in {"forward": forward, **methods}.items()}
    return type("Custom", (library.autograd.Function,), members).apply


def frozen_after_forward(library):
    x = leaf(library)
    loss = (x * 2).sum()
    x.requires_grad_(False)
    loss.backward()
    return x.grad


def frozen_and_thawed(library):
    x = leaf(library)
    x.register_hook(lambda gradient: gradient * 5)
    loss = (x * 2).sum()
    x.requires_grad_(False)
    copies = pickle.loads(pickle.dumps(x)), copy.deepcopy(x)
    x.requires_grad_(True)
    (loss + x.sum()).backward()
    return x.grad, copies


def leaves_finish_in_turn(library):
    first, second, seen = leaf(library), leaf(library), []
    second.register_post_accumulate_grad_hook(lambda tensor: seen.append(tensor.grad.clone()))
    hidden = first * 2
    hidden.register_hook(lambda gradient: seen.append(gradient * 100))
    ((hidden * second).exp() * second + second).sum().backward()
    return seen, first.grad


def large_gradients_accumulate(library):
    x, y = (library.ones(1 << 16, requires_grad=True) for _ in range(2))
    for _ in range(3):
        ((x + y) * x * 3 + y).sum().backward()
    return x.grad, y.grad


def hooks_on_nodes(library):
    x, seen = leaf(library), []
    y = x * 2
    y.grad_fn.register_prehook(lambda gradients: (gradients[0] * 3,))
    y.grad_fn.next_functions[0][0].register_hook(lambda inputs, outputs: seen.append(outputs))
    parts = y.unbind()
    parts[0].grad_fn.register_prehook(lambda gradients: seen.append(len(gradients)))
    parts[1].backward()
    return seen, x.grad


def view_of_a_detached_base(library):
    x = leaf(library)
    base = x * 2
    view = base[1:]
    base.detach_()
    view.sum().backward()
    return x.grad


def view_of_a_base_with_new_data(library):
    x = leaf(library)
    base = x * 2
    view = base[1:]
    base.data = library.zeros(3)
    view.sum().backward()
    return x.grad


def vjp_and_context(library):
    x = leaf(library)
    y = function(library, lambda ctx, a: ctx.save_for_backward(a) or a * 2, vjp=lambda ctx, g: g * 5)(x)
    saved = y.grad_fn.saved_tensors
    y.sum().backward()
    return saved, x.grad


def gradient_reversal(library):
    x = leaf(library)
    hidden = x * 2
    loss = function(library, lambda ctx, a: a.view_as(a), backward=lambda ctx, g: -g)(hidden)[1:].sum()
    hidden.mul_(3)
    loss.backward()
    return x.grad


def dirty_and_constant(library):
    def forward(ctx, a):
        ctx.mark_dirty(a)
        ctx.mark_non_differentiable(a)
        return a.mul_(2)

    return function(library, forward)(leaf(library) * 1).requires_grad


@pytest.mark.parametrize(
    "case",
    [
        frozen_after_forward,
        frozen_and_thawed,
        leaves_finish_in_turn,
        large_gradients_accumulate,
        hooks_on_nodes,
        view_of_a_detached_base,
        view_of_a_base_with_new_data,
        vjp_and_context,
        gradient_reversal,
        dirty_and_constant,
    ],
)
def test_as_in_pytorch(case):
    assert_same(case(jittensor), case(torch))


def test_a_function_that_returns_a_view_of_its_input_refuses_writes():
    identity = function(jittensor, lambda ctx, a: a, backward=lambda ctx, g: -g)
    hidden = leaf(jittensor) * 2
    output = identity(hidden)
    with pytest.raises(RuntimeError, match="is a view of an input"):
        output.mul_(2)
    hidden.mul_(2)
    with pytest.raises(RuntimeError, match="is a view of an input"):
        output.sum()
    with jittensor.no_grad():
        assert not identity(hidden).requires_grad


def test_a_view_made_under_no_grad_stays_off_the_tape():
    base = leaf(jittensor) * 2
    with jittensor.no_grad():
        view = base[1:]
    base.mul_(2)
    assert not view.requires_grad


def test_threads_lose_no_gradient_of_a_shared_leaf():
    x = jittensor.ones(1 << 16, requires_grad=True)
    gradient = jittensor.ones(1 << 16)
    workers = [threading.Thread(target=lambda: [x.backward(gradient) for _ in range(200)]) for _ in range(4)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
    assert (x.grad.min().item(), x.grad.max().item()) == (800, 800)
