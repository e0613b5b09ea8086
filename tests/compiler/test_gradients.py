"""Gradients through the results of a compiled function."""

import pytest

import jittensor as jt
from jittensor import nn
from tests.compiler.twins import compare, scenario


def network():
    return nn.Sequential(nn.Linear(4, 8), nn.BatchNorm1d(8), nn.Tanh(), nn.Dropout(0.5), nn.Linear(8, 3))


@scenario(traces=1)
def test_training_a_compiled_module(compile):
    model = compile(network())
    optimizer = jt.optim.SGD(model.parameters(), lr=0.1)
    for _ in range(4):
        optimizer.zero_grad()
        model(jt.randn(5, 4)).square().sum().backward()
        optimizer.step()
        yield list(model.state_dict().values()), [each.grad for each in model.parameters()]


@scenario(traces=1)
def test_calls_that_overlap_and_passes_that_repeat(compile):
    f = compile(lambda x, y: ((x * y).exp(), y.sin()))
    for _ in range(3):
        a, b, c = (jt.rand(3, requires_grad=True) for _ in range(3))
        first, second = f(a, b), f(b, c)
        yield jt.autograd.grad(first[1].sum(), (a, b), retain_graph=True, allow_unused=True)
        yield jt.autograd.grad(first[0], a, first[0].detach(), retain_graph=True)
        yield jt.autograd.grad(first[0], a, c.detach(), retain_graph=True)
        yield jt.autograd.grad(second[0].sum(), (b, c))


@scenario(traces=1)
def test_an_input_that_depends_on_another(compile):
    f = compile(lambda x, y: x * y)
    for _ in range(3):
        x = jt.rand(3, requires_grad=True)
        yield jt.autograd.grad(f(x, x.exp()).sum(), x)


def test_second_order():
    results = []
    for compile in (lambda model: model, jt.compile):
        jt.manual_seed(0)
        model = compile(network().double())
        for _ in range(3):
            x = jt.randn(5, 4, dtype=jt.float64, requires_grad=True)
            out = model(x)
            (slope,) = jt.autograd.grad(out.square().sum(), x, create_graph=True)
            (slope.square().sum() + out.sum()).backward()
        results.append([x.grad, *[each.grad for each in model.parameters()]])
    assert model._compiled.trace_count == 1
    assert all(jt.allclose(a, b, 1e-10, 1e-12) for a, b in zip(*results, strict=True))


class Scaled(jt.autograd.Function):
    calls = 0

    @staticmethod
    def forward(ctx, x, factor):
        ctx.save_for_backward(x)
        ctx.factor, ctx.twice = factor, x * 2
        return x * factor

    @staticmethod
    def backward(ctx, grad):
        Scaled.calls += 1
        return grad * ctx.factor * ctx.saved_tensors[0] + ctx.twice, None


@scenario(traces=1)
def test_a_users_function(compile):
    f, Scaled.calls = compile(lambda x: Scaled.apply(x + 1, 3).sin()), 0
    for _ in range(3):
        x = jt.rand(3, requires_grad=True)
        yield jt.autograd.grad(f(x).sum(), x), Scaled.calls


@scenario(traces=1)
def test_writes_to_views_inside(compile):
    @compile
    def f(x):
        y = x.exp().clone()
        y[1:].mul_(x[:-1])
        return y.neg_()

    for _ in range(3):
        x = jt.rand(4, requires_grad=True)
        yield jt.autograd.grad(f(x).mul_(2).sum(), x)


def replayed(function, make):
    compiled = jt.compile(function, fullgraph=True)
    compiled(make())
    return compiled(x := make()), x


def test_the_tapes_errors():
    def make():
        return jt.rand(3, requires_grad=True) + 1

    for written in range(2):
        pair = replayed(lambda x: x.sin().exp(), make)
        pair[written].add_(1)
        with pytest.raises(RuntimeError, match="modified by an inplace operation"):
            pair[0].sum().backward()
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        replayed(lambda x: x.exp().add_(1), make)[0].sum().backward()
    out, _ = replayed(lambda x: x.sin().sum(), make)
    out.backward()
    with pytest.raises(RuntimeError, match="a second time"):
        out.backward()
    double, x = jt.compile(lambda x: x.mul_(2), fullgraph=True), jt.ones(3)
    for _ in range(2):
        out = (make() * x).sum()
        double(x)
        with pytest.raises(RuntimeError, match="modified by an inplace operation"):
            out.backward()
    with pytest.raises(RuntimeError, match="is a view of an input"):
        replayed(lambda x: x[1:], make)[0].add_(1)


@scenario(eager_because="checkpoint")
def test_recomputed_activations(compile):
    from jittensor.utils.checkpoint import checkpoint

    f = compile(lambda x: checkpoint(jt.sin, x * 2, use_reentrant=False, preserve_rng_state=False))
    for _ in range(3):
        x = jt.rand(3, requires_grad=True)
        yield jt.autograd.grad(f(x).sum(), x)


def loss(w, x):
    return (x @ w).tanh().square().sum()


@pytest.mark.parametrize(
    "transform",
    [
        lambda f: jt.func.grad(f),
        lambda f: jt.vmap(jt.func.grad(f), (None, 0)),
        lambda f: jt.func.hessian(f),
        lambda f: lambda w, x: jt.func.jvp(f, (w, x), (w + 1, x + 1)),
    ],
)
def test_transforms(transform):
    def run(compile):
        outside, inside = compile(transform(loss)), transform(compile(loss))
        for _ in range(3):
            w, x = jt.rand(3, 2), jt.rand(4, 3)
            yield outside(w, x), inside(w, x)

    compare(run)
