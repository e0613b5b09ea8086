"""What goes beyond PyTorch, what is refused, and what must not fall back on a loop."""

import copy
import pickle

import pytest

import jittensor as jt
from jittensor import func, nn, vmap
from jittensor.autograd import forward, forward_ad
from jittensor.autograd.batching import rules
from jittensor.autograd.function import once_differentiable
from jittensor.utils.checkpoint import checkpoint


@pytest.fixture
def x(device):
    jt.manual_seed(0)
    return jt.randn(4, 3, dtype=jt.float64, device=device)


def assert_close(got, want):
    assert got.shape == want.shape
    assert jt.allclose(got, want, rtol=1e-9, atol=1e-9)


def looped(function, x):
    return jt.stack([function(each) for each in x])


def filling(x):
    """Writes samples to a tensor that is not batched, of which views and aliases exist already."""
    table = jt.ones(2, 3, dtype=x.dtype, device=x.device)
    row, constant = table[1], table.detach()
    table[0] = x.sin()
    table[:, 1] += x[:2]
    row.mul_(x)
    return table.T.reshape(-1) * row.sum() + constant[0, 0]


def plain_jacobian(function):
    return lambda x: jt.autograd.functional.jacobian(function, x)


def test_writes_to_a_tensor_made_inside(x):
    assert_close(vmap(filling)(x), looped(filling, x))
    wanted = looped(plain_jacobian(filling), x)
    for jacobian in (func.jacrev, func.jacfwd):
        assert_close(vmap(jacobian(filling))(x), wanted)
        assert_close(jacobian(vmap(filling))(x).sum(2), wanted)
    assert_close(plain_jacobian(vmap(filling))(x).sum(2), wanted)


def test_writes_from_two_levels(x):
    def both(a, b, first):
        table = jt.zeros(2, 3, dtype=a.dtype, device=a.device)
        early = table[1]
        table[0] = (a, b)[first]
        early.copy_(table[0] * (b, a)[first])
        return table

    for first in (0, 1):
        got = vmap(vmap(both, (None, 0, None)), (0, None, None))(x, x[:2], first)
        assert_close(got, jt.stack([jt.stack([both(a, b, first) for b in x[:2]]) for a in x]))


def test_a_write_to_an_input_reaches_the_caller(x):
    wanted = x.T * 2
    assert_close(vmap(lambda column: column.mul_(2), 1)(x), wanted)
    assert_close(x.T, wanted)


def test_a_saved_tensor_that_is_widened_counts_as_written(x):
    def loss(weight, x):
        scale = jt.ones_like(weight)
        result = (weight * scale).sum()
        scale.copy_(x)
        return result

    with pytest.raises(RuntimeError, match="modified by an inplace"):
        vmap(func.grad(loss), (None, 0))(x[0], x)


def widened(x):
    earlier = jt.zeros(3, dtype=x.dtype, device=x.device).view(3)
    return earlier.copy_(x)


READS = {
    "item": lambda x: x[0].item(),
    "branch": lambda x: 1 if x.sum() > 0 else 2,
    "tolist": lambda x: x.tolist(),
    "numpy": lambda x: x.cpu().numpy(),
    "address": lambda x: x.data_ptr(),
    "pickle": pickle.dumps,
    "equal": lambda x: jt.equal(x, x),
    "mask": lambda x: x[x > -99],
    "nonzero": lambda x: x.nonzero(),
    "out": lambda x: jt.add(x, 1, out=jt.empty_like(x)),
}


@pytest.mark.parametrize("name", READS)
def test_no_sample_is_taken_for_the_batch(name, x):
    for source in (jt.clone, lambda x: widened(x)._base, *[widened] * (name not in ("address", "pickle"))):
        with pytest.raises(RuntimeError, match="vmap: "):
            vmap(lambda x, source=source: (READS[name](source(x)), x)[1])(x)


def test_writes_to_outer_tensors_are_refused(x):
    outer = jt.zeros_like(x)
    with pytest.raises(RuntimeError, match=r"vmap: add_ would write .* from outside"):
        vmap(lambda x: outer[0].add_(x))(x)
    with pytest.raises(RuntimeError, match=r"add_: .* from outside"):
        func.grad(lambda x: outer[0].add_(x).sum())(x[0])
    assert not outer.any()
    norm = nn.BatchNorm1d(3).to(x)
    with pytest.raises(RuntimeError, match="running statistics"):
        vmap(norm)(x.view(2, 2, 3))
    assert_close(vmap(func.replace_all_batch_norm_modules_(norm))(x.view(2, 2, 3)), looped(norm, x.view(2, 2, 3)))


def test_tensors_that_escape(x):
    kept, weight = [], x[0].clone().requires_grad_()
    vmap(lambda x: kept.append(x * 2) or x)(x)
    with pytest.raises(RuntimeError, match="after it has returned"):
        kept.pop() + 1
    func.grad(lambda x: kept.append(x * weight) or x.sum())(x[1])
    assert type(kept[0]) is jt.Tensor
    assert_close(jt.autograd.grad(kept[0].sum(), weight)[0], x[1])


def test_values_can_be_read_under_grad(x):
    def loss(x):
        assert x.tolist() == copy.deepcopy(x).tolist()
        made = jt.tensor([1.0, 2.0, 3.0], dtype=x.dtype, device=x.device)
        made[0] = x[0]
        return (made * x.data).unsqueeze_(0).sum() * x[1].item()

    assert_close(func.grad(loss)(x[0]), x.new_tensor([x[0, 0] * x[0, 1], 0, 0]))


DRAWS = {
    "factory": lambda x: jt.randn(16, device=x.device),
    "like": jt.rand_like,
    "in place": lambda x: jt.empty(16, device=x.device).uniform_(),
    "dropout": lambda x: nn.functional.dropout(x, 0.5),
    "permutation": lambda x: jt.randperm(16, device=x.device),
    "categories": lambda x: jt.multinomial(jt.ones(9, device=x.device), 16, True),
}


@pytest.mark.parametrize("name", DRAWS)
def test_randomness(name, device):
    jt.manual_seed(0)
    x = jt.ones(3, 64, device=device)
    with pytest.raises(RuntimeError, match="randomness="):
        vmap(DRAWS[name])(x)
    for chunk_size in (None, 2):
        for randomness, count in (("same", 1), ("different", 3)):
            rows = vmap(DRAWS[name], randomness=randomness, chunk_size=chunk_size)(x).tolist()
            assert len(set(map(tuple, rows))) == count


def test_the_gradient_of_dropout_uses_each_samples_mask(x):
    for randomness in ("same", "different"):
        function = func.grad(lambda x: ((y := nn.functional.dropout(x, 0.5)).sum(), y), has_aux=True)
        slopes, dropped = vmap(function, randomness=randomness)(x)
        assert_close(slopes * x, dropped)


def test_common_models_need_no_loop(monkeypatch):
    monkeypatch.setattr(rules, "loop_observers", [(looped_operators := []).append])
    block = nn.TransformerEncoderLayer(4, 2, 8, 0.1, batch_first=True)
    images = [nn.Conv2d(2, 4, 3, padding=1), nn.GroupNorm(2, 4), nn.ReLU(), nn.MaxPool2d(2), nn.AdaptiveAvgPool2d(1)]
    for layers, x in (([nn.Embedding(5, 4), block.eval()], jt.ones(2, 1, 1).long()), (images, jt.ones(2, 1, 2, 4, 4))):
        model = nn.Sequential(*layers, nn.Flatten(), nn.Linear(4, 3)).double()

        def loss(params, x, label, model=model):
            return nn.functional.cross_entropy(func.functional_call(model, params, x), label)

        params = {name: each.detach() for name, each in model.named_parameters()}
        vmap(func.grad(loss), (None, 0, 0))(params, x.double() if x.is_floating_point() else x, jt.ones(2, 1).long())
    assert looped_operators == []
    vmap(jt.median)(jt.ones(2, 3))
    assert [each.name for each in looped_operators] == ["median"]


def test_an_index_cannot_reach_another_sample(x):
    for bad in (2, -1):
        with pytest.raises((IndexError, RuntimeError), match="out of"):
            vmap(nn.functional.embedding)(jt.tensor([[bad], [0]], device=x.device), x.view(2, 2, 3)).cpu()


def test_a_widened_tensor_passes_gradients_out(x):
    def slopes(scales):
        return vmap(lambda x, scale: func.grad(lambda x: (x * widened(scale).unsqueeze_(0)).sum())(x))(x, scales)

    assert_close(func.grad(lambda scales: slopes(scales).sum())(x * 2), jt.ones_like(x))


def test_a_function_that_is_once_differentiable(x):
    class Square(jt.autograd.Function):
        generate_vmap_rule = True
        forward = staticmethod(lambda x: x * x)
        setup_context = staticmethod(lambda ctx, inputs, output: ctx.save_for_backward(*inputs))
        backward = staticmethod(once_differentiable(lambda ctx, grad: 2 * grad * ctx.saved_tensors[0]))

    slope = func.grad(lambda x: Square.apply(x).sum())
    assert_close(vmap(slope)(x.requires_grad_()), 2 * x)
    for first in (slope, vmap(slope)):
        with pytest.raises(RuntimeError, match="differentiate twice"):
            func.grad(lambda x, first=first: first(x).sum())(x)


def test_under_autocast(monkeypatch):
    monkeypatch.setattr(rules, "loop_observers", [(looped_operators := []).append])
    jt.manual_seed(0)
    x, weight = jt.randn(4, 3), jt.randn(3, 3)

    def loss(weight, x):
        return nn.functional.linear(nn.functional.linear(x, weight), weight).float().sum()

    wanted = looped(lambda x: func.grad(loss)(weight, x), x)
    casting = jt.autocast("cpu", jt.bfloat16)
    for function in (casting(vmap(func.grad(loss), (None, 0))), vmap(func.grad(casting(loss)), (None, 0))):
        got = function(weight, x)
        assert got.dtype is jt.float32
        assert jt.allclose(got, wanted, rtol=0.05, atol=0.05)
        assert not jt.equal(got, wanted)
    assert looped_operators == []


def test_a_constant_sparse_matrix(x):
    def slopes(matrix):
        return vmap(func.grad(lambda x: (matrix @ x[:, None]).sin().sum()))(x)

    assert_close(slopes(x.relu().to_sparse()), slopes(x.relu()))
    assert_close(slopes(x.relu().to_sparse_csr()), slopes(x.relu()))


def test_linearize(x):
    calls = []
    output, push = func.linearize(lambda a, b: calls.append(1) or {"y": a.sin() * b}, x[0], x[1])
    assert_close(output["y"], x[0].sin() * x[1])
    for tangent in x[2:]:
        assert_close(push(tangent, x[0])["y"], x[0].cos() * x[1] * tangent + x[0].sin() * x[0])
    assert calls == [1]


def test_the_tangents_of_dead_tensors_are_dropped(monkeypatch, x):
    monkeypatch.setattr(forward, "_SWEEP_AFTER", 2000)
    with forward_ad.dual_level():
        first = y = forward_ad.make_dual(x, jt.ones_like(x))
        for _ in range(200):
            y = y + first
        assert len(forward_ad._current("test", None).entries) < 20
        assert_close(forward_ad.unpack_dual(y).tangent, jt.full_like(x, 201))


def test_bad_calls():
    x, cyclic = jt.ones(2, 3), []
    cyclic.append(cyclic)

    class Old(jt.autograd.Function):
        forward = staticmethod(lambda ctx, x: x.sum())

    for message, call in {
        "same size in the mapped": lambda: vmap(jt.add)(x, x.T),
        "not compatible with the structure": lambda: vmap(jt.add, (0,))(x, x),
        "an input of 2 dimensions": lambda: vmap(jt.sin, 2)(x),
        "input of type int": lambda: vmap(jt.add)(x, 1),
        "at least one tensor": lambda: vmap(jt.sin, None)(x),
        "only ints and None": lambda: vmap(jt.sin, "0")(x),
        "must return tensors": lambda: vmap(lambda x: 1)(x),
        "out_dims is None": lambda: vmap(jt.sin, 0, None)(x),
        "chunk_size": lambda: vmap(jt.sin, chunk_size=0),
        "randomness must": lambda: vmap(jt.sin, randomness="any"),
        "nested at most": lambda: vmap(jt.sin)(cyclic),
        r"mm: .*\[3\]": lambda: vmap(jt.mm)(x, x),
        "Dimension out of range": lambda: vmap(lambda x: x.sum(-2))(x),
        "beyond the memory of a sample": lambda: vmap(lambda x: x.as_strided((4,), (1,)))(x),
        "only dense": lambda: func.grad(lambda x: x.to_sparse().mm(x.T).sum())(x),
        "dense tensors": lambda: func.grad(lambda x: jt.nested.as_nested_tensor([x], layout=jt.jagged).values().sum())(
            x
        ),
        "as_subclass": lambda: func.grad(lambda x: x.as_subclass(jt.Tensor).sum())(x),
        "real scalar": lambda: func.grad(jt.sin)(x),
        "floating-point or complex": lambda: func.grad(jt.sum)(x.long()),
        "only 1 positional": lambda: func.grad(jt.sum, 1)(x),
        "must be unique": lambda: func.grad(jt.sum, (0, -1))(x),
        "return a pair": lambda: func.grad(jt.sum, has_aux=True)(x),
        "cotangent of shape": lambda: func.vjp(jt.sin, x)[1](x[0]),
        "tangents with the structure": lambda: func.jvp(jt.add, (x, x), (x,)),
        "primals to be a tuple": lambda: func.jvp(jt.sin, x, x),
        "strict=True": lambda: func.jvp(lambda y: x, (x,), (x,), strict=True),
        "to be real": lambda: func.jacrev(jt.sin)(x.cfloat()),
        "setup_context": lambda: func.grad(Old.apply)(x),
        "backward: it cannot": lambda: func.grad(lambda x: x.sum().backward())(x),
        "saved-tensor hooks": lambda: func.grad(lambda x: checkpoint(jt.sin, x, use_reentrant=False).sum())(x),
        "multiple dictionaries": lambda: func.functional_call(nn.ReLU(), ({"a": x}, {"a": x}), x),
        "same class": lambda: func.stack_module_state([nn.ReLU(), nn.Tanh()]),
        "no dual level": lambda: forward_ad.make_dual(x, x),
    }.items():
        with pytest.raises((RuntimeError, ValueError, IndexError), match=message):
            call()
    assert jt.is_grad_enabled()
    assert not jt.core.state.thread.modes
