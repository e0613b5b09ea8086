import pytest

import jittensor as jt
from jittensor.autograd.function import once_differentiable


class ScaledExp(jt.autograd.Function):
    @staticmethod
    def forward(ctx, x, scale):
        y = (x * scale).exp()
        ctx.scale = scale
        ctx.save_for_backward(y)
        return y

    @staticmethod
    def backward(ctx, grad):
        (y,) = ctx.saved_tensors
        return grad * y * ctx.scale, None


def test_a_saved_output_serves_the_second_derivative():
    x = jt.zeros((), requires_grad=True)
    y = ScaledExp.apply(x, 3.0)
    assert y.grad_fn.name() == "ScaledExpBackward"
    (first,) = jt.autograd.grad(y, x, create_graph=True)
    assert (first.item(), jt.autograd.grad(first, x)[0].item()) == (3, 9)


def test_an_overwritten_output_is_noticed():
    y = ScaledExp.apply(jt.zeros((), requires_grad=True), 3.0).add_(1)
    with pytest.raises(RuntimeError, match="modified by an inplace"):
        y.backward()


def test_several_outputs_and_setup_context():
    class Fork(jt.autograd.Function):
        @staticmethod
        def forward(x, factor=2):
            return x * factor, x * 5, x * 7, "label"

        @staticmethod
        def setup_context(ctx, inputs, output):
            ctx.factor = inputs[1]
            ctx.mark_non_differentiable(output[2])

        @staticmethod
        def backward(ctx, first, second, third, label):
            assert (second.item(), label, ctx.needs_input_grad) == (0, None, (True, False))
            return first * ctx.factor + second * 5, None

    x = jt.ones((), requires_grad=True)
    first, _, third, label = Fork.apply(x)
    first.backward()
    assert (x.grad.item(), third.requires_grad, label) == (2, False, "label")


def test_returning_the_input_leaves_it_alone():
    class Reverse(jt.autograd.Function):
        forward = staticmethod(lambda ctx, x: x)
        backward = staticmethod(lambda ctx, grad: -grad)

    x = jt.ones((), requires_grad=True)
    Reverse.apply(x).backward()
    assert (x.is_leaf, x.grad.item()) == (True, -1)


def test_a_dirty_view_updates_its_base():
    class Triple(jt.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            ctx.mark_dirty(x)
            return x.mul_(3)

        backward = staticmethod(lambda ctx, grad: grad * 3)

    x = jt.ones(2, requires_grad=True)
    base = x.clone()
    Triple.apply(base[1])
    base.sum().backward()
    assert x.grad.tolist() == [1, 3]


@pytest.mark.parametrize(
    ("backward", "message"),
    [(lambda ctx, grad: (grad, grad), "2 gradients for 1"), (lambda ctx, grad: jt.ones(3), "returned a gradient of")],
)
def test_wrong_gradients_are_refused(backward, message):
    wrong = type("Wrong", (jt.autograd.Function,), {"forward": lambda ctx, x: x * 1, "backward": backward})
    with pytest.raises(RuntimeError, match=message):
        wrong.apply(jt.ones(2, requires_grad=True)).sum().backward()


def test_once_differentiable():
    class Square(jt.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            ctx.save_for_backward(x)
            return x * x

        @staticmethod
        @once_differentiable
        def backward(ctx, grad):
            return 2 * grad * ctx.saved_tensors[0]

    x = jt.ones((), requires_grad=True)
    (first,) = jt.autograd.grad(Square.apply(x), x, create_graph=True)
    with pytest.raises(RuntimeError, match="differentiate twice"):
        first.backward()
