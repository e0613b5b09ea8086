"""Each program runs under jittensor and under PyTorch, and must give the same containers and numbers."""

import collections
import inspect
import itertools

import numpy as np
import pytest
import torch

import jittensor
from tests.compare import assert_same, leaves

PROGRAMS = {}
Pair = collections.namedtuple("Pair", "first second")
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::DeprecationWarning")


def program(function):
    PROGRAMS[function.__name__] = function
    return function


def draw(t, *shape, seed=0):
    return t.from_numpy(np.asarray(np.random.default_rng([seed, *shape]).uniform(-1, 1, shape))).clone()


def plain(tree):
    """Its leaves, between marks for its containers."""
    if isinstance(tree, dict):
        return ["dict", *tree, *plain(list(tree.values()))]
    if isinstance(tree, tuple | list):
        return [type(tree).__name__, *[leaf for item in tree for leaf in plain(item)], "end"]
    return [tree]


def curved(t, x):
    """With a product, a view, a write and a reduction."""
    y = (x * x.flip(0)).sin()
    y[1:] *= x[:-1].exp()
    return y * x.softmax(0)


@program
def grad_of_containers(t):
    def loss(params, x, scale=1.0):
        value = (x @ params["w"] + params["rest"].first[0]).tanh().sum() * scale
        return value, {"x": x * 2, "scale": t.tensor(scale)}

    params, x = {"w": draw(t, 3, 2), "rest": Pair([draw(t, 2)], draw(t, 4))}, draw(t, 5, 3)
    return [
        t.func.grad(loss, has_aux=True)(params, x, scale=2.0),
        t.func.grad_and_value(loss, (-1, 0), True)(params, x),
        t.func.grad(lambda x: t.ones((), dtype=x.dtype))(x),
    ]


@program
def perturbations_are_not_confused(t):
    grad, x = t.func.grad, draw(t)

    def slope(f):
        return lambda x: t.func.jvp(f, (x,), (t.ones_like(x),))[1]

    found = [a(lambda x, b=b: x * b(lambda y: x * y * (x + y))(x))(x) for a in (grad, slope) for b in (grad, slope)]
    return found, grad(grad(grad(t.sin)))(x), slope(slope(slope(t.sin)))(x)


@program
def grad_modes(t):
    x = draw(t, 3).requires_grad_()

    def loss(x):
        with t.no_grad():
            constant = x * 2
        return (x.exp() * constant + x.detach() * x).sum()

    with t.no_grad():
        unrecorded = t.func.grad(loss)(x)
        curvature = t.func.hessian(lambda x: t.nn.functional.layer_norm(x, (3,)).sin().sum())(x.detach())
    recorded = t.func.grad(loss)(x)
    return unrecorded, unrecorded.requires_grad, curvature, t.autograd.grad(recorded.square().sum(), x)


@program
def gradients_flow_out(t):
    weight, x = draw(t, 3).requires_grad_(), draw(t, 4, 3)

    def f(x):
        return t.nn.functional.layer_norm(curved(t, x * weight), (3,), weight)

    found = [
        t.vmap(f)(x),
        t.vmap(t.func.grad(lambda x: f(x)[0]))(x),
        t.func.jacrev(f)(x[0]),
        # PyTorch's tangent of layer_norm has a gradient that fails its own gradcheck.
        (t.func.jacfwd if t is jittensor else t.func.jacrev)(f)(x[0]),
        t.func.vjp(f, x[0])[1](x[1])[0],
    ]
    return [t.autograd.grad(each.sin().sum(), weight) for each in found]


@program
def autograd_inside_grad(t):
    def penalty(x):
        (slope,) = t.autograd.grad(curved(t, x).sum(), x, create_graph=True)
        return slope.square().sum()

    return t.func.grad(penalty)(draw(t, 3))


@program
def products_with_vectors(t):
    def f(x, rest):
        return {"a": curved(t, x) * rest[0], "b": (x.sum(), x)}, x.argmax()

    x, rest = draw(t, 3), [draw(t, 1)]
    output, pull_back, aux = t.func.vjp(f, x, rest, has_aux=True)
    return output, aux, pull_back(output), pull_back(output), t.func.jvp(f, (x, rest), (x * 2, rest), has_aux=True)


@program
def jacobians(t):
    def f(x, rest):
        return (curved(t, x)[:, None] * rest["y"], {"c": x.sum()}), x + 1

    x, rest = draw(t, 3), {"y": draw(t, 1, 2), "unused": draw(t)}
    found = [t.func.jacrev(f, (0, 1), has_aux=True, chunk_size=size)(x, rest) for size in (None, 1, 4)]
    return found, t.func.jacfwd(f, 1, True)(x, rest), t.func.hessian(lambda x, y: (x.sin() @ y) ** 2, (0, 1))(x, x * 2)


@program
def mapped_dimensions(t):
    x, y = draw(t, 2, 5, 3), draw(t, 3, 5)

    def f(pair, z, scale):
        return {"sum": pair[0] + pair[1] * z * scale, "max": pair[0].max(0), "same": z}

    return (
        [
            t.vmap(f, ((1, -1), None), {"sum": -1, "max": 1, "same": 0}, chunk_size=size)((x, y), y[:, 0], scale=2)
            for size in (None, 2)
        ],
        t.vmap(t.vmap(t.dot, (0, None)), (None, 1), 1)(y.T, y),
        t.vmap(lambda a, b: b, (0, None), None)(x, y),
    )


@program
def samples_without_dimensions(t):
    x, vector = draw(t, 4), draw(t, 3).float()
    return [
        t.vmap(lambda x: (x * vector, x.float() + draw(t), x.sum(0), x.softmax(-1), x.cumsum(0), x.t()))(x),
        t.vmap(lambda i: vector[i])(t.tensor([2, 0, -1])),
        t.vmap(lambda x: x.sin() @ x)(draw(t, 0, 3)),
    ]


@program
def advanced_indices(t):
    x, i, found = draw(t, 2, 3, 4, 3), t.tensor([[[2], [0]], [[1], [2]]]), []
    picks = [
        lambda i: (i, slice(None), i.T), lambda i: (slice(None), i, i.T), lambda i: (..., i), lambda i: (i,),
        lambda i: (t.tensor([True, False, True]), slice(None), i),
    ]  # fmt: skip
    for pick, dims in itertools.product(picks, [(0, 0), (0, None), (None, 0)]):
        given = [each if dim == 0 else each[0] for each, dim in zip((x, i), dims, strict=True)]
        function = t.func.grad_and_value(lambda x, i, pick=pick: x[pick(i)].flatten().cumsum(0).sin().sum())
        found.append(t.vmap(function, dims)(*given))
    return found


def with_values(t, module, seed=0):
    state = {name: draw(t, *x.shape, seed=seed) for name, x in module.double().named_parameters()}
    module.load_state_dict(state, strict=False)
    return module


def per_sample_gradients(t, model, x, labels):
    def loss(params, x, label):
        logits = t.func.functional_call(model, (params, dict(model.named_buffers())), x[None])
        return t.nn.functional.cross_entropy(logits, label[None])

    params = {name: each.detach() for name, each in with_values(t, model).named_parameters()}
    return t.vmap(t.func.grad(loss), (None, 0, 0))(params, x, labels)


@program
def per_sample_gradients_of_a_convnet(t):
    nn = t.nn
    layers = [nn.Conv2d(2, 4, 3, padding=1), nn.GroupNorm(2, 4), nn.ReLU(True), nn.MaxPool2d(2), nn.BatchNorm2d(4)]
    model = nn.Sequential(*layers, nn.Flatten(), nn.Linear(16, 3)).eval()
    return per_sample_gradients(t, model, draw(t, 3, 2, 4, 4), t.tensor([2, 0, 1]))


@program
def per_sample_gradients_of_a_transformer(t):
    nn = t.nn
    block = nn.TransformerEncoderLayer(4, 2, 8, 0.0, batch_first=True)
    model = nn.Sequential(nn.Embedding(5, 4, padding_idx=1), block, nn.Flatten(), nn.Linear(12, 3))
    return per_sample_gradients(t, model, t.tensor([[0, 1, 0], [4, 3, 2]]), t.tensor([2, 0]))


@program
def an_ensemble(t):
    models = [with_values(t, t.nn.Sequential(t.nn.Linear(3, 2), t.nn.BatchNorm1d(2)), seed) for seed in range(3)]
    params, buffers = t.func.stack_module_state(models)
    x = draw(t, 4, 3)
    output = t.vmap(lambda *state: t.func.functional_call(models[0], state, (x,)))(params, buffers)
    output.sin().sum().backward()
    return output, buffers, [each.grad for each in params.values()]


def cube_of(t, how):
    class Cube(t.autograd.Function):
        """Its derivatives are doubled, which shows that they are used."""

        generate_vmap_rule = how == "generated"

        @staticmethod
        def forward(x, scale, power):
            return x**power * scale, x.argsort(-1)

        @staticmethod
        def setup_context(ctx, inputs, output):
            ctx.power = inputs[2]
            ctx.mark_non_differentiable(output[1])
            ctx.save_for_backward(*inputs[:2], output[0])
            ctx.save_for_forward(*inputs[:2], output[0])

        @staticmethod
        def backward(ctx, grad, _):
            x, scale, result = ctx.saved_tensors
            return 2 * grad * ctx.power * result / x, 2 * grad * result / scale, None

        @staticmethod
        def jvp(ctx, of_x, of_scale, _):
            x, scale, result = ctx.saved_tensors
            return 2 * result * (ctx.power * of_x / x + of_scale / scale), None

    def own_rule(info, in_dims, x, scale, power):
        pairs = zip((x, scale), in_dims, strict=False)
        x, scale = (each.expand(info.batch_size, *each.shape) if dim is None else each for each, dim in pairs)
        return Cube.apply(x, scale, power), (0, 0)

    if how == "own":
        Cube.vmap = staticmethod(own_rule)
    return lambda x, scale: Cube.apply(x, scale, 3)[0].sin()


@program
def custom_functions(t):
    x, scale, func, found = draw(t, 4, 3), draw(t, 3), t.func, []
    # PyTorch has no loop to fall back on.
    for how in ("generated", "own", "looped" if t is jittensor else "own"):
        f = cube_of(t, how)
        found += [
            t.vmap(func.grad(lambda x, scale, f=f: f(x, scale).sum(), (0, 1)), (0, None))(x, scale),
            func.grad(lambda x, scale, f=f: t.vmap(f, (0, None))(x, scale).sum(), (0, 1))(x, scale),
            func.jvp(t.vmap(f, (0, None)), (x, scale), (x, scale.cos())),
            func.jacrev(func.jacrev(f))(x[0], scale),
            func.hessian(f, 1)(x[0], scale),
        ]
    return found


@program
def a_custom_function_that_writes_or_returns_its_input(t):
    class Doubled(t.autograd.Function):
        forward = staticmethod(lambda x: x.mul_(2))
        setup_context = staticmethod(lambda ctx, inputs, output: ctx.mark_dirty(inputs[0]))
        backward = staticmethod(lambda ctx, grad: grad * 3)

    class Reversed(t.autograd.Function):
        generate_vmap_rule = True
        forward = staticmethod(lambda x: x.view_as(x))
        setup_context = staticmethod(lambda ctx, inputs, output: None)
        backward = staticmethod(lambda ctx, grad: -grad)

    def loss(x):
        y = x.sin()
        Doubled.apply(y)
        return (y * Reversed.apply(x)).sum()

    x = draw(t, 3).requires_grad_()
    mapped = t.vmap(t.func.grad(lambda x: (Reversed.apply(x) * x.exp()).sum()))(draw(t, 2, 3))
    return t.autograd.grad(t.func.grad(loss)(x).square().sum(), x), mapped


@program
def functional_products(t):
    functional, x, y = t.autograd.functional, draw(t, 3), draw(t, 3, seed=1)

    def several(x, y):
        return curved(t, x) * y, x.sum(), t.ones(2, dtype=x.dtype)

    def one(x, y):
        return (curved(t, x) * y.exp()).sum()

    leaf = x.clone().requires_grad_()
    again = functional.hvp(lambda x: one(x, y), leaf, y, create_graph=True)[1]
    return [
        functional.vjp(several, (x, y), several(y, x)),
        functional.jvp(several, (x, y), (y, x)),
        functional.vhp(one, (x, y), (y, x)),
        functional.hvp(one, (x, y), (y, x)),
        functional.vjp(lambda x: one(x, y), x),
        t.autograd.grad(again.sum(), leaf),
    ]


@program
def functional_jacobians(t):
    functional, inputs, found = t.autograd.functional, (draw(t, 3), draw(t, 2, 1)), []
    for vectorize, strategy in [(False, "reverse-mode"), (True, "reverse-mode"), (True, "forward-mode")]:
        found += [
            functional.jacobian(lambda x, y: (x.sin() * y, x.sum()), inputs, vectorize=vectorize, strategy=strategy),
            functional.jacobian(t.exp, inputs[1], vectorize=vectorize, strategy=strategy),
            functional.hessian(lambda x, y: (x * y).exp().sum(), inputs, False, False, vectorize, strategy),
        ]
    # With vectorize, PyTorch gives lists where it documents tuples.
    return leaves(found), found[:3], [each.requires_grad for each in leaves(found[:6])]


@program
def batched_gradients(t):
    x, unused = draw(t, 3).requires_grad_(), draw(t, 2).requires_grad_()
    return t.autograd.grad(curved(t, x), (x, unused), draw(t, 4, 3), is_grads_batched=True, allow_unused=True)


@program
def dual_tensors(t):
    ad, x = t.autograd.forward_ad, draw(t, 3).requires_grad_()

    class Square(t.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            ctx.save_for_forward(x)
            return x * x

        @staticmethod
        def jvp(ctx, tangent):
            return 5 * ctx.saved_tensors[0] * tangent

    with ad.dual_level():
        dual = ad.make_dual(x, draw(t, 3, seed=1))
        y, buffer = curved(t, dual), t.zeros(5, dtype=x.dtype)
        earlier = buffer[1:]
        buffer[::2] = dual.detach() * dual
        (slope,) = t.autograd.grad(y.sum(), dual, retain_graph=True)
        found = [ad.unpack_dual(each) for each in (y, x, y.detach(), earlier, slope, Square.apply(dual))]
        found.append(ad.unpack_dual(ad.unpack_dual(y).primal).tangent)
        tangent = ad.unpack_dual(dual.sin() * dual).tangent
    return found, ad.unpack_dual(y).tangent, t.autograd.grad(tangent.sum(), x)


@pytest.mark.parametrize("name", PROGRAMS)
def test_as_in_pytorch(name):
    assert_same(plain(PROGRAMS[name](jittensor)), plain(PROGRAMS[name](torch)), 100)


def transforms_of(t):
    """Each takes a function of a vector to another one."""

    def halves(x):
        return t.stack([x, x.flip(0) / 2])

    return {
        "vmap": lambda f: lambda x: t.vmap(f)(halves(x)).prod(0),
        "grad": lambda f: t.func.grad(lambda x: f(x).sin().sum()),
        "jvp": lambda f: lambda x: t.func.jvp(f, (x,), (x.cos(),))[1],
        "jacrev": lambda f: lambda x: t.func.jacrev(f)(x) @ x,
        "jacfwd": lambda f: lambda x: x @ t.func.jacfwd(f)(x),
    }


@pytest.mark.parametrize("outer", transforms_of(torch))
def test_transforms_in_every_order(outer, pytestconfig):
    names = list(transforms_of(torch))
    nests = list(itertools.product(names, names))
    for inner in [(each,) for each in names] + (nests if pytestconfig.getoption("--full") else nests[1::6]):
        found = []
        for t in (jittensor, torch):

            def function(x, t=t):
                return t.cat([x[:1], x[1:] * x[:-1].exp()]).tanh().mul(x).cumsum(0)

            for name in (*inner, outer):
                function = transforms_of(t)[name](function)
            found.append(function(draw(t, 3)))
        assert_same(*found, 100)


@pytest.mark.parametrize("path", ["func", "autograd.functional", "autograd.forward_ad", "autograd"])
def test_signatures(path):
    def parameters(library, name):
        for part in (*path.split("."), name):
            library = getattr(library, part)
        return [(each.name, each.kind, each.default) for each in inspect.signature(library).parameters.values()]

    module = jittensor.func if path == "func" else getattr(jittensor.autograd, path.partition(".")[2], None)
    for name in module.__all__ if module else ("gradcheck", "gradgradcheck"):
        assert parameters(jittensor, name) == parameters(torch, name), name
