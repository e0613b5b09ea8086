"""Nested tensors beside PyTorch: its dense operators on each component, or where shapes matter its nested tensors."""

import copy
import gc
import pickle
import re
import weakref

import numpy as np
import pytest
import torch

import jittensor
from jittensor.autograd.forward import jvp
from jittensor.dispatch import catalog
from tests.compare import assert_same, leaves
from tests.operators.recent.calls import carry

pytestmark = pytest.mark.filterwarnings("ignore:The PyTorch API of nested tensors")

LENGTHS = (3, 1, 5)
LAYOUTS = ("jagged", "strided")
# The emulator compiles slowly, and all but padding is made of operators that have tests of their own.
ALWAYS_ON_CUDA = ("[per batch-jagged]", "form_of_pytorchs[holes]", "later_writes", "between_different_lengths[jagged]")
ONLY_IN_FULL = ("other ragged reductions", "other_dtypes")


@pytest.fixture(autouse=True)
def within_budget(request, device):
    name = request.node.name
    if device == "cuda":
        is_wanted = any(each in name for each in ALWAYS_ON_CUDA)
    else:
        is_wanted = not any(each in name for each in ONLY_IN_FULL)
    if not (is_wanted or request.config.getoption("--full")):
        pytest.skip("needs --full")


def numbers(t, device, *shape, seed=0, dtype="float32"):
    values = np.random.default_rng([seed, *shape]).normal(size=shape)
    return t.from_numpy(values * 3 if "int" in dtype else values).to(getattr(t, dtype)).to(device)


def nested(t, device, layout, shapes, seed=0, **options):
    pieces = [numbers(t, device, *shape, seed=seed + index) for index, shape in enumerate(shapes)]
    return t.nested.nested_tensor(pieces, layout=getattr(t, layout), **options)


def rows(*dense, lengths=LENGTHS):
    return [(length, *dense) for length in lengths]


class Inputs:
    """`x` is nested, or for PyTorch one component with a batch of 1. Dense operands are the same for all of them."""

    def __init__(self, t, device):
        self.t, self.device, self.made, self.index = t, device, {}, None

    def __call__(self, *shape):
        if shape not in self.made:
            self.made[shape] = numbers(self.t, self.device, *shape, seed=9).requires_grad_()
        return self.made[shape]

    def batch(self, *shape):
        whole = self(len(LENGTHS), *shape)
        return whole if self.index is None else whole[self.index : self.index + 1]


def weighted_sum(t, device, results):
    floats = [(seed, each) for seed, each in enumerate(results) if each.requires_grad]
    return sum([(each * numbers(t, device, *each.shape, seed=seed)).sum() for seed, each in floats])


def check(function, device, layout, shapes, dtype="float32", build=None):
    """Compare each component of the results, and all gradients, with PyTorch's for a batch of that component alone."""
    found = []
    for t, place in ((jittensor, device), (torch, "cpu")):
        dense = Inputs(t, place)
        pieces = [numbers(t, place, *shape, seed=seed, dtype=dtype) for seed, shape in enumerate(shapes)]
        variables = [each.requires_grad_() for each in pieces if each.is_floating_point()]
        if t is jittensor:
            x = build(pieces) if build else t.nested.as_nested_tensor(pieces, layout=getattr(t, layout))
            results = leaves(list(zip(*[each.unbind() for each in leaves(function(t, x, dense))], strict=True)))
        else:
            results = []
            for dense.index, piece in enumerate(pieces):
                results += [each[0] for each in leaves(function(t, piece[None].clone(), dense))]
        loss, variables = weighted_sum(t, place, results), [*variables, *dense.made.values()]
        gradients = t.autograd.grad(loss, variables, materialize_grads=True) if t.is_tensor(loss) else ()
        found.append([results, gradients])
    assert_same(*found, tolerance=4)


def functional(t):
    return t.nn.functional


def heads(x):
    return x.unflatten(-1, (2, 2)).transpose(1, 2)


def written(t, x, d):
    y = x * 2
    early = y.transpose(1, 2)
    y.mul_(d(4)).add_(x).clamp_(min=0)
    y[..., :2] *= d.batch(1, 2)
    y.select(2, 3).zero_()
    return y, early


ROWS_OF_4 = {
    "unary": lambda t, x, d: (-x, x.exp(), functional(t).gelu(x), x > 0, 2 / x.abs().add(1)),
    "binary": lambda t, x, d: (x * x.exp(), t.where(x > 0, x, d(4)), d() - x, x * x[..., :1]),
    "per batch": lambda t, x, d: (x * d.batch(1, 4), d(1, 1, 4) + x, heads(x) * d.batch(2, 1, 1) + d(2, 1, 2)),
    "in place": written,
    "linear": lambda t, x, d: (functional(t).linear(x, d(3, 4), d(3)), functional(t).linear(heads(x), d(5, 2))),
    "matmul": lambda t, x, d: (x @ d(4, 3), x @ d(4), d(3, 4) @ x.mT, d(4) @ x.mT, heads(x) @ d(2, 2, 3)),
    "batched matmul": lambda t, x, d: (t.bmm(x, d.batch(4, 2)), d.batch(2, 4) @ x.mT, x.mT @ x, heads(x).mT @ heads(x)),
    "matrices in rows": lambda t, x, d: (y := x.unflatten(2, (2, 2))) @ y.mT + d(2, 2) @ y,
    "norms": lambda t, x, d: (functional(t).layer_norm(x, (4,), d(4), -d(4)), t.rms_norm(x, (4,), d(4))),
    "softmax": lambda t, x, d: (x.softmax(-1), x.softmax(1), x.log_softmax(1), heads(x).log_softmax(2)),
    "dense sums": lambda t, x, d: (x.sum(2), x.mean(-1, keepdim=True), heads(x).sum((1, 3)), x.max(2), x.var(2)),
    "ragged sums": lambda t, x, d: (x.sum(1), x.mean(1, keepdim=True), x.prod(1), heads(x).sum(2), x.mean((1, 2))),
    "ragged extremes": lambda t, x, d: (x.amax(1), x.min(1), heads(x).max(2, True), x.argmax(1), (x > 0).any(1)),
    "other ragged reductions": lambda t, x, d: (x.logsumexp(1), t.var_mean(x, 1, correction=0)),
    "views": lambda t, x, d: (
        x.view(x.size(0), -1, 2, 2), heads(x).transpose(1, 2).flatten(2), x.chunk(3, -1), x.split([1, 3], 2),
        x.unsqueeze(1).squeeze(1), x.unsqueeze(-1).expand(-1, -1, -1, 2), heads(x).permute(0, 3, 1, 2), x.unbind(2),
        heads(x)[:, 1], heads(x).contiguous(), x.narrow(2, 1, 2),
    ),
    "joins": lambda t, x, d: (t.cat([x, x * 2], 2), t.stack([x, -x], 2), t.stack([x, -x], 1), t.cat([x, -x], 1)),
    "attention": lambda t, x, d: [
        functional(t).scaled_dot_product_attention(heads(x), heads(x * d(4)), heads(-x), is_causal=is_causal)
        for is_causal in (False, True)
    ],
}  # fmt: skip


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("name", ROWS_OF_4)
def test_each_component_gets_what_it_would_alone(name, layout, device):
    check(ROWS_OF_4[name], device, layout, rows(4))


def with_holes(pieces):
    """Out of order, and with rows that must not reach any result."""
    filler = pieces[0].new_full((2, 4), 20.0)
    values = jittensor.cat([filler, pieces[2], filler, pieces[0], pieces[1]])
    offsets, lengths = [jittensor.tensor(each, device=values.device) for each in ([9, 12, 2, 0], LENGTHS)]
    return jittensor.nested.nested_tensor_from_jagged(values, offsets, lengths)


@pytest.mark.parametrize("name", ROWS_OF_4)
def test_holes_are_left_out(name, device):
    check(ROWS_OF_4[name], device, "jagged", rows(4), build=with_holes)


@pytest.mark.parametrize("name", ROWS_OF_4)
def test_strided_components_of_one_shape(name, device):
    check(ROWS_OF_4[name], device, "strided", rows(4, lengths=(2, 2, 2)))


IRREGULAR = {
    "pointwise": lambda t, x, d: (x.exp() * d(4), x + d.batch(1, 1, 4), x + x.transpose(1, 2).transpose(1, 2)),
    "layers": lambda t, x, d: (functional(t).layer_norm(x @ d(4, 4), (4,)), x @ x.mT, x.softmax(2), x.softmax(3)),
    "reductions": lambda t, x, d: (x.sum(1), x.amax(2, keepdim=True), x.mean((1, 2)), x.sum(3), x.max(2)),
    "views": lambda t, x, d: (
        x.transpose(1, 3), x.unsqueeze(2), x.unsqueeze(2).squeeze(2), x[:, 0], x[:, 1:] * 2, x[:, :, 0], x.flatten(1),
        x.reshape(x.size(0), -1, -1, 2, 2), x.reshape(-1, -1, -1, 2, -1), t.cat([x, x], 2),
    ) if t is jittensor else (
        x.transpose(1, 3), x.unsqueeze(2), x, x[:, 0], x[:, 1:] * 2, x[:, :, 0], x.flatten(1),
        x.unflatten(3, (2, 2)), x.unflatten(3, (2, 2)), t.cat([x, x], 2),
    ),
}  # fmt: skip


@pytest.mark.parametrize("name", IRREGULAR)
def test_strided_components_may_differ_in_several_dimensions(name, device):
    check(IRREGULAR[name], device, "strided", [(2, 3, 4), (1, 5, 4), (3, 1, 4)])


def test_ragged_reductions_of_other_dtypes(device):
    def reductions(t, x, d):
        sums = (x.sum(1), x.prod(1), x.all(1))
        return (*sums, x.mean(1)) if x.is_complex() else (*sums, x.sum(1, dtype=t.float32), x.amin(1), x.max(1))

    for dtype in ("int64", "int32", "uint8", "bool", "float64", "bfloat16", "float16", "complex64"):
        check(lambda t, x, d: reductions(t, x.detach(), d), device, "jagged", rows(4), dtype)


def described(x):
    if isinstance(x, list | tuple):
        return [described(each) for each in x]
    if not hasattr(x, "is_nested") or not x.is_nested:
        return x
    sizes = re.sub(r"j\d+", "j", str(x.shape)) if "jagged" in str(x.layout) else None
    return [x.layout, sizes, x.dim(), x.numel(), x.is_contiguous(), x.values(), list(x.unbind())]


def from_jagged(t, device, offsets, *others, rows=6, **options):
    bounds = [t.tensor(each, device=device) for each in (offsets, *others)]
    return t.nested.nested_tensor_from_jagged(numbers(t, device, rows, 4), *bounds, **options)


def narrowed(t, device):
    bounds = [t.tensor(each, device=device) for each in ([1, 0], [2, 3])]
    return t.nested.narrow(numbers(t, device, 2, 4, 3), 1, *bounds, layout=t.jagged)


# `j` is jagged and `s` strided, both [3, *, 4].
AS_IN_PYTORCH = {
    "parts": lambda t, on, j, s: (j, s, j.offsets(), j.lengths(), j.size(0), s.size(2), s._nested_tensor_size(), j[-1]),
    "transposed": lambda t, on, j, s: (j.transpose(1, 2), s.transpose(1, 2), j.transpose(1, 2).contiguous()),
    "second dimension": lambda t, on, j, s: [nested(t, on, each, [(2, 3, 4), (2, 1, 4)]) for each in LAYOUTS],
    "lists": lambda t, on, j, s: [t.nested.nested_tensor(each, device=on) for each in ([[1, 2], [3]], [1.0, 2.0])],
    "from dense": lambda t, on, j, s: [
        t.nested.as_nested_tensor(numbers(t, on, 2, 3, 4), layout=each) for each in (t.jagged, t.strided)
    ],
    "from lengths": lambda t, on, j, s: t.nested.nested_tensor_from_jagged(
        numbers(t, on, 4, 6), lengths=t.tensor([2, 0, 4], device=on), jagged_dim=2
    ),
    "holes": lambda t, on, j, s: (x := narrowed(t, on), x.offsets(), x.lengths(), x * 2, x.contiguous()),
    "narrowed batch": lambda t, on, j, s: t.nested.narrow(numbers(t, on, 3, 2), 0, 1, 2).unbind(),
    "chunks of the batch": lambda t, on, j, s: j.chunk(2, 0),
    "masked": lambda t, on, j, s: t.nested.masked_select(x := numbers(t, on, 3, 4), x > 0),
    "masked again": lambda t, on, j, s: (x := j.sum(2)).masked_select(x > 0),
    "padded": lambda t, on, j, s: (
        j.to_padded_tensor(-1.0), j.to_padded_tensor(0.0, (3, 2, 4)), j.transpose(1, 2).to_padded_tensor(2.0),
        t.nested.to_padded_tensor(s, 0.0), s.to_padded_tensor(1.0, (3, 6, 5)),
        nested(t, on, "strided", [(2, 1), (1, 3)]).to_padded_tensor(7.0),
        from_jagged(t, on, [0, 2, 6]).to_padded_tensor(0.0),
        from_jagged(t, on, [0, 2, 6], max_seqlen=5).to_padded_tensor(0.0),
    ),
    "padded operand": lambda t, on, j, s: j + numbers(t, on, 3, 5, 4),
    "whole": lambda t, on, j, s: (j.sum(), j.mean((0, 1), keepdim=True), j.argmax(), j.sum(None, True), j.min()),
    "empty component": lambda t, on, j, s: (
        x := from_jagged(t, on, [0, 2, 2, 6], max_seqlen=4), x.sum(1), x.mean(1), x.amax(1), x.min(1), x.softmax(1)
    ),
    "reshaped": lambda t, on, j, s: (j.reshape(3, j.size(1), -1, 2), j.view(*j.shape[:2], 2, 2), s.view(3, -1, 2, 2)),
    "norm of all rows": lambda t, on, j, s: functional(t).layer_norm(j, j.shape[1:]),
    "like": lambda t, on, j, s: (t.ones_like(j), t.zeros_like(s), t.full_like(j, 2, dtype=t.int64), s.double()),
    "embedding": lambda t, on, j, s: [
        functional(t).embedding(t.nested.nested_tensor([[1, 0], [2]], layout=each, device=on), numbers(t, on, 3, 4))
        for each in (t.jagged, t.strided)
    ],
    "sums of strided": lambda t, on, j, s: (s.sum(-1, keepdim=True), t.cat([s, s]), s.select(1, 0).unbind()[1]),
    "copy": lambda t, on, j, s: j.copy_(nested(t, on, "jagged", rows(4), seed=5)),
}  # fmt: skip


@pytest.mark.parametrize("name", AS_IN_PYTORCH)
def test_results_have_the_form_of_pytorchs(name, device):
    ours, theirs = [
        described(AS_IN_PYTORCH[name](t, on, *[nested(t, on, layout, rows(4)) for layout in LAYOUTS]))
        for t, on in ((jittensor, device), (torch, "cpu"))
    ]
    assert_same(ours, theirs)


def test_every_pointwise_operator_has_a_kernel():
    tagged = [x for overloads in catalog.entries().values() for x in overloads.values() if "pointwise" in x.tags]
    assert len(tagged) > 500
    assert all("NestedTensorCUDA" in catalog.backend_kernels()[each.full_name] for each in tagged)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_printing(layout):
    for options in ({}, {"requires_grad": True}):
        ours, theirs = [repr(nested(t, "cpu", layout, rows(2), **options)) for t in (jittensor, torch)]
        assert re.sub(r"j\d+", "j", ours) == re.sub(r"j\d+", "j", theirs)


def test_a_ragged_size_belongs_to_its_offsets(device):
    x, y = [nested(jittensor, device, "jagged", rows(4)) for _ in range(2)]
    again = jittensor.nested.nested_tensor_from_jagged(y.values(), x.offsets())
    assert x.shape == (x * 2).shape == again.shape == x.to("meta").shape != y.shape
    assert again.offsets() is x.offsets()
    assert x.stride() == (4 * x.size(1), 4, 1)
    for use in (int, range, lambda size: x / size, lambda size: jittensor.zeros(2, size), lambda size: size > 5):
        with pytest.raises((TypeError, RuntimeError)):
            use(x.size(1))


def test_later_writes_to_the_offsets_reach_no_kernel(device):
    values, offsets = numbers(jittensor, device, 6, 4), jittensor.tensor([0, 2, 6], device=device)
    x = jittensor.nested.nested_tensor_from_jagged(values, offsets)
    offsets[1] = 1 << 40
    assert jittensor.allclose(x.sum(1)[0], values[:2].sum(0))
    assert x.offsets().tolist() == [0, 2, 6]
    with pytest.raises(RuntimeError, match="negative"):
        jittensor.nested.nested_tensor_from_jagged(values, offsets)
    offsets.data[1] = 3
    y = jittensor.nested.nested_tensor_from_jagged(values, offsets)
    assert (len(y[0]), len(x[0])) == (3, 2)
    assert y.shape != x.shape


T, F = jittensor, jittensor.nn.functional
BAD = {
    "ends at 7": lambda on, j, s: from_jagged(T, on, [0, 7]),
    "ends at 8": lambda on, j, s: from_jagged(T, on, [4, 0], [4]),
    "may be negative": lambda on, j, s: from_jagged(T, on, [-1, 6]),
    "one more offset": lambda on, j, s: from_jagged(T, on, [0, 6], [1, 1]),
    "vector of int64": lambda on, j, s: from_jagged(T, on, [0.0, 6.0]),
    "max_seqlen": lambda on, j, s: from_jagged(T, on, [0, 6], max_seqlen=5),
    "dimension for the ragged": lambda on, j, s: from_jagged(T, on, [0, 6], jagged_dim=3),
    "^nested_tensor: .* one ragged": lambda on, j, s: nested(T, on, "jagged", [(1, 2), (2, 1)]),
    "same number of dimensions": lambda on, j, s: nested(T, on, "strided", [(1, 2), (2,)]),
    "within the size 4": lambda on, j, s: T.nested.narrow(numbers(T, on, 2, 4), 1, 3, 2, T.jagged),
    "has no size": lambda on, j, s: s.size(),
    "dimension 1 is irregular": lambda on, j, s: s.size(1),
    "^add: the ragged sizes differ": lambda on, j, s: j + nested(T, on, "jagged", rows(4)),
    "must match size": lambda on, j, s: s + nested(T, on, "strided", rows(4, lengths=(2, 2, 5))),
    "same layout": lambda on, j, s: j + s,
    "size 1 in the ragged": lambda on, j, s: j + numbers(T, on, 9, 4),
    "has only 4": lambda on, j, s: j + numbers(T, on, 3, 4, 4),
    "not nested": lambda on, j, s: numbers(T, on, 4).add_(j),
    "together with the ragged": lambda on, j, s: j.sum(0),
    "along the batch": lambda on, j, s: j.softmax(0),
    "along the ragged": lambda on, j, s: j.chunk(2, 1),
    "keep the ragged size": lambda on, j, s: j.view(3, 4, -1),
    "invalid for input of size": lambda on, j, s: j.transpose(1, 2).reshape(3, j.size(1), 4),
    "two ragged": lambda on, j, s: j @ j.mT,
    "contracted only": lambda on, j, s: j.mT @ numbers(T, on, 9, 2),
    "must not be the ragged": lambda on, j, s: F.linear(j.mT, numbers(T, on, 2, 9)),
    "at least": lambda on, j, s: s.to_padded_tensor(0.0, (3, 2, 4)),
    "no attn_mask": lambda on, j, s: F.scaled_dot_product_attention(j, j, j, j),
    "before the last may be ragged": lambda on, j, s: F.scaled_dot_product_attention(*[j.unsqueeze(2)] * 3),
    "leaf tensor": lambda on, j, s: j.requires_grad_()[0].mul_(2),
    "no kernel for NestedTensor": lambda on, j, s: j.tril(),
}


@pytest.mark.parametrize("message", BAD)
def test_bad_input_is_refused(message, device):
    with pytest.raises(RuntimeError, match=message):
        BAD[message](device, *[nested(T, device, layout, rows(4)) for layout in LAYOUTS])


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_leaf_gets_nested_gradients_of_every_order(layout, device):
    x = nested(T, device, layout, rows(4), requires_grad=True)
    (first,) = T.autograd.grad((x * x * x).sum(), x, create_graph=True)
    for _ in range(2):
        first.backward(T.ones_like(first), retain_graph=True)
    assert x.grad.is_nested
    assert x.grad.layout is x.layout
    assert T.allclose(first, 3 * x * x)
    assert T.allclose(x.grad, 12 * x)
    one = T.nested.nested_tensor([[3.0]], layout=x.layout, device=device, requires_grad=True)
    one.grad = T.ones_like(one)
    (one * one).backward()
    assert one.grad.values().tolist() == [7]


def test_padding_has_derivatives(device):
    x = nested(T, device, "jagged", rows(4), requires_grad=True)
    dense = numbers(T, device, 3, 6, 4).requires_grad_()
    is_kept = T.ones_like(x).to_padded_tensor(0.0, (3, 2, 4))
    of_x, of_dense = T.autograd.grad((x * dense).to_padded_tensor(5.0, (3, 2, 4)).sum(), (x, dense), create_graph=True)
    assert T.equal(of_x.to_padded_tensor(0.0, (3, 2, 4)), dense[:, :2] * is_kept)
    assert T.equal(of_dense[:, :2], x.to_padded_tensor(0.0, (3, 2, 4)))
    assert not of_dense[:, 2:].any()
    assert T.equal(T.autograd.grad(of_x.sum(), dense)[0][:, :2], is_kept)

    def round_trip(values):
        padded = T.ops.aten._jagged_to_padded_dense_forward(values, [x.offsets()], [5], 7.0)
        return padded, T.ops.aten._padded_dense_to_jagged_forward(padded, [x.offsets()])

    values = x.values().detach()
    tangents = jvp(round_trip, [values], [values * 2])[1]
    assert T.equal(tangents[0], (x * 2).to_padded_tensor(0.0))
    assert T.equal(tangents[1], values * 2)


def test_a_strided_gradient_needs_only_the_same_shapes(device):
    x = nested(T, device, "strided", rows(4), requires_grad=True)
    gradient = nested(T, device, "strided", [(4, length) for length in LENGTHS])
    x.transpose(1, 2).backward(gradient)
    assert T.equal(x.grad, gradient.transpose(1, 2))
    x.grad, firsts = None, x[:, 0]
    firsts.backward(T.ones_like(firsts))
    assert [each.sum(1).tolist() for each in x.grad.unbind()] == [[4] + [0] * (length - 1) for length in LENGTHS]


def test_the_tape_follows_writes_between_a_tensor_and_its_values(device):
    source = numbers(T, device, 6, 4).requires_grad_()
    values = source * 1
    x = T.nested.nested_tensor_from_jagged(values, T.tensor([0, 2, 6], device=device))
    x.mul_(2)
    values[:, 0] *= 3
    x[1].mul_(5)
    (x.sum() + values.sum()).backward()
    assert source.grad.tolist() == [[12, 4, 4, 4]] * 2 + [[60, 20, 20, 20]] * 4
    y = (x := nested(T, device, "jagged", rows(4), requires_grad=True)).exp()
    y.values().add_(1)
    with pytest.raises(RuntimeError, match="modified by an inplace"):
        y.sum().backward()


def test_results_are_freed_without_the_collector(device):
    x = nested(T, device, "jagged", rows(4), requires_grad=True)
    gc.disable()
    try:
        y = (x * 2).relu_().transpose(1, 2)
        references = [weakref.ref(y), weakref.ref(y._base)]
        del y
        assert [each() for each in references] == [None, None]
    finally:
        gc.enable()


@pytest.mark.parametrize("layout", LAYOUTS)
def test_copies_and_pickles(layout, device):
    x = nested(T, device, layout, rows(4), requires_grad=True)
    for a, b in (pickle.loads(pickle.dumps((x, x * 2))), copy.deepcopy((x, x.detach() * 2))):
        assert (a.layout, a.requires_grad, a.device) == (x.layout, True, x.device)
        assert T.equal(a + a, b)
        assert T.equal(a, x)
    out = T.empty_like(x)
    assert T.add(x.detach(), 1, out=out) is out
    assert T.equal(out.cpu(), (x + 1).cpu())
    assert T.equal(out.transpose_(1, 2).cumsum_(1), (x + 1).mT.cumsum(1))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_dropout_keeps_the_structure(layout, device):
    x = T.ones_like(nested(T, device, layout, rows(40))).requires_grad_()
    y = F.dropout(x, 0.5)
    y.sum().backward()
    assert set(y.values().flatten().tolist()) == {0, 2}
    assert T.equal(x.grad, y)


@pytest.mark.parametrize("name", ["unary", "per batch", "linear", "softmax", "ragged sums", "views", "attention"])
def test_offsets_may_be_on_the_meta_device(name):
    def shapes(device):
        x = from_jagged(T, device, [0, 3, 4, 9], rows=9).requires_grad_()
        results = leaves(ROWS_OF_4[name](T, x, Inputs(T, device)))
        return [re.sub(r"j\d+", "j", f"{each.dtype} {each.shape}") for each in results]

    assert shapes("meta") == shapes("cpu")


@pytest.mark.parametrize("layout", LAYOUTS)
def test_attention_between_different_lengths(layout, device):
    shapes = ([(4, length, 2) for length in LENGTHS], *[[(2, length, size) for length in (2, 4, 4)] for size in (2, 3)])
    pieces = [[numbers(torch, "cpu", *shape) for shape in each] for each in shapes]
    operands = [T.nested.nested_tensor(carry(T, each, device), layout=getattr(T, layout)) for each in pieces]
    options = {"is_causal": True, "scale": 0.3, "enable_gqa": True}
    want = [functional(torch).scaled_dot_product_attention(*each, **options) for each in zip(*pieces, strict=True)]
    assert_same(F.scaled_dot_product_attention(*operands, **options).unbind(), want)


def test_attention_drops_the_same_weights_in_both_passes(device):
    x = nested(T, device, "jagged", rows(4))
    value = T.ones_like(x).requires_grad_()
    T.manual_seed(0)
    mixed = F.scaled_dot_product_attention(x, x, value, dropout_p=0.5)
    mixed.sum().backward()
    assert not T.allclose(mixed, value)
    assert T.allclose(value.grad.sum(1), mixed.sum(1))


def losses_of_a_transformer_block(t, device):
    layers = t.nn.ModuleList([
        t.nn.Embedding(7, 4), t.nn.LayerNorm(4), t.nn.Linear(4, 12), t.nn.Linear(4, 4), t.nn.RMSNorm(4),
        t.nn.Sequential(t.nn.Linear(4, 8), t.nn.GELU(), t.nn.Linear(8, 4)),
    ]).to(device)  # fmt: skip
    for seed, parameter in enumerate(layers.parameters()):
        parameter.data.copy_(numbers(t, device, *parameter.shape, seed=seed) / 2)
    embed, first_norm, project, mix, second_norm, feed_forward = layers
    tokens = t.nested.nested_tensor([[1, 5, 2], [6], [0, 3, 3, 4, 1]], layout=t.jagged, device=device)
    optimizer, losses = t.optim.SGD(layers.parameters(), lr=0.05), []
    for _ in range(4):
        x = embed(tokens)
        projections = [heads(each.contiguous()) for each in project(first_norm(x)).chunk(3, dim=-1)]
        mixed = functional(t).scaled_dot_product_attention(*projections)
        x = x + mix(mixed.transpose(1, 2).flatten(-2))
        x = x + feed_forward(second_norm(x))
        loss = (x.values() * x.values()).mean() + x.to_padded_tensor(0.0)[:, 0].sum()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    return losses


def test_a_transformer_block_trains_with_pytorchs_losses(device):
    ours = losses_of_a_transformer_block(T, device)
    assert ours == pytest.approx(losses_of_a_transformer_block(torch, "cpu"), rel=1e-4)
    assert ours[-1] < ours[0]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_an_encoder_takes_nested_input(layout, device):
    T.manual_seed(0)
    layer = T.nn.TransformerEncoderLayer(4, 2, 8, dropout=0.0, batch_first=True).to(device)
    x, encoder = nested(T, device, layout, rows(4)), T.nn.TransformerEncoder(layer, 2)
    for together, alone in zip(encoder(x).unbind(), x.unbind(), strict=True):
        assert T.allclose(together, encoder(alone), atol=1e-5)


@pytest.mark.parametrize("view", [lambda x: x.transpose(1, 2), lambda x: x[:, ::2], lambda x: x.select(2, 0)])
def test_a_write_to_a_view_that_had_to_be_a_copy_is_refused(view):
    x = jittensor.nested.nested_tensor([jittensor.ones(2, 3), jittensor.ones(4, 5)])
    for write in (lambda y: y.mul_(2), lambda y: y[0].zero_(), lambda y: y.values().zero_()):
        with pytest.raises(RuntimeError, match="a write would be lost"):
            write(view(x))
    assert view(x).clone().mul_(2)[1].unique().tolist() == [2]
