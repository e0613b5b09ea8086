"""Operators on sparse tensors, mostly against PyTorch's on the same tensors made dense."""

import pytest
import torch

import jittensor as jt
from tests.compare import assert_same, short
from tests.operators.recent.calls import carry

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
FORMS = ("coo", "uncoalesced", "hybrid", "csr", "csc", "bsr", "bsc", "batched", "hybrid csr")
USUAL_FORMS = (("uncoalesced", "hybrid", "csc", "bsr", "batched"), ("uncoalesced",))  # on the CPU, and emulated
EMULATED = (
    "test_two_sparse_operands",
    "test_unions_of_many_pieces",
    "test_softmax",
    "test_bad_calls",
)
SHAPES = {"batched": (2, 4, 6), "hybrid csr": (4, 6, 2)}


@pytest.fixture(params=FORMS)
def form(request, device, pytestconfig):
    if request.param not in USUAL_FORMS[device == "cuda"] and not pytestconfig.getoption("--full"):
        pytest.skip("needs --full")
    return request.param


@pytest.fixture(autouse=True)
def within_budget(request, device, pytestconfig):
    """The other tests add only dense kernels, which take long to compile for the emulator."""
    if device == "cuda" and not pytestconfig.getoption("--full") and request.node.originalname not in EMULATED:
        pytest.skip("needs --full")


@pytest.fixture
def dtypes(pytestconfig):
    others = (torch.float64, torch.float16, torch.complex64, torch.int32, torch.bool)
    return (torch.float32, *others) if pytestconfig.getoption("--full") else (torch.float32,)


def draw(shape, seed=0, dtype=torch.float32):
    return (torch.randn(shape, generator=torch.Generator().manual_seed(seed)) * 3).to(dtype)


def pair(form, device, seed=0, dtype=torch.float32, density=0.4):
    """Our sparse tensor, PyTorch's dense one, and where the first stores an element."""
    shape = SHAPES.get(form, (4, 6))
    grid = {"hybrid": (4, 1), "bsr": (2, 2), "bsc": (2, 2)}.get(form, (4, 6))
    count = grid[0] * grid[1]
    order = torch.rand(2, count, generator=torch.Generator().manual_seed(seed)).argsort()
    masks = (order < density * count).view(2, *grid)
    masks = masks.repeat_interleave(4 // grid[0], 1).repeat_interleave(6 // grid[1], 2)
    mask = masks if form == "batched" else masks[0, ..., None].expand(shape) if form == "hybrid csr" else masks[0]
    values = draw(shape, seed)
    dense = torch.where(mask, values + values.sign(), 0).to(dtype)
    ours = carry(jt, dense, device)
    if form == "uncoalesced":
        ours = ours.to_sparse()
        indices, values = ours.indices().flip(1), ours.values().flip(0)
        shares = [values, values] if dtype is torch.bool else [values * 2, -values]
        return jt.sparse_coo_tensor(indices.repeat(1, 2), jt.cat(shares), shape), dense, mask
    if form in ("coo", "hybrid"):
        return ours.to_sparse(1 + (form == "coo")), dense, mask
    layout = getattr(jt, "sparse_" + {"batched": "csr", "hybrid csr": "csr"}.get(form, form))
    ours = ours.to_sparse(
        layout=layout, blocksize=(2, 3) if form[:2] == "bs" else None, dense_dim=(form == "hybrid csr" and 1) or 0
    )
    if form == "csc":
        ours = jt.sparse_csc_tensor(ours.ccol_indices().int(), ours.row_indices().int(), ours.values(), shape)
    return ours, dense, mask


def densified(x):
    """The constructors check that the indices are valid, and sorted if they are said to be."""
    x = x.detach()
    if x.is_sparse:
        x = jt.sparse_coo_tensor(x._indices(), x._values(), x.shape, is_coalesced=x.is_coalesced())
    elif x.layout is not jt.strided:
        by_rows = x.layout in (jt.sparse_csr, jt.sparse_bsr)
        indices = (x.crow_indices(), x.col_indices()) if by_rows else (x.ccol_indices(), x.row_indices())
        x = jt.sparse_compressed_tensor(*indices, x.values(), x.shape, layout=x.layout)
    return x.to_dense()


def check(function, *operands, reference=None, grad=True):
    """Values off and on the tape, shapes on the meta device, and gradients, which keep their operands' layouts."""
    reference = reference or function
    ours, theirs = [each[0].detach() for each in operands], [each[1].detach() for each in operands]
    got, want = function(jt, *ours), reference(torch, *theirs)
    assert_same(densified(got), want)
    on_meta = function(jt, *[each.to("meta") for each in ours])
    assert (on_meta.shape, on_meta.dtype, on_meta.layout) == (got.shape, got.dtype, got.layout)
    if not grad or any(each.dtype not in (torch.float32, torch.float64, torch.complex64) for each in (*theirs, want)):
        return got
    weights = draw(want.shape, 9, want.dtype)
    wanted = torch.autograd.grad(reference(torch, *[each.requires_grad_() for each in theirs]), theirs, weights)
    taped = function(jt, *[each.requires_grad_() for each in ours])
    assert_same(densified(taped), want)
    grads = jt.autograd.grad(taped, ours, carry(jt, weights, got.device))
    for (operand, _, mask), got_grad, want_grad in zip(operands, grads, wanted, strict=True):
        assert got_grad.layout is operand.layout
        assert_same(densified(got_grad), torch.where(mask, want_grad, 0))
    return got


def dense(shape, device, seed=5, dtype=torch.float32):
    values = draw(shape, seed, dtype)
    return carry(jt, values, device), values, torch.tensor(True)


POINTWISE = {
    "abs": lambda t, x: x.abs(),
    "neg": lambda t, x: -x,
    "square": lambda t, x: x**2,
    "relu": lambda t, x: x.relu(),
    "scaled": lambda t, x: 2 * x / 3,
    "floor division": lambda t, x: x.div(2, rounding_mode="floor"),
    "clamp": lambda t, x: x.clamp(-2, 2),
    "positive": lambda t, x: x > 0,
    "in place": lambda t, x: x.clone().mul_(2).div_(4).relu_(),
}
UNARY = (
    "angle asin asinh atan atanh ceil deg2rad erf erfinv expm1 floor frac isinf isnan isneginf isposinf log1p "
    "nan_to_num rad2deg round sgn sign signbit sin sinh sqrt tan tanh trunc"
)


def test_pointwise(form, device):
    x = pair(form, device)
    for function in POINTWISE.values():
        assert check(function, x).layout is x[0].layout


def test_every_function_that_keeps_zero(device, pytestconfig):
    if not pytestconfig.getoption("--full"):
        pytest.skip("needs --full")
    x = pair("uncoalesced", device)
    for name in UNARY.split():
        check(lambda t, x, name=name: getattr(t, name)(x), x, grad=False)
    for name in ("elu", "gelu", "hardswish", "leaky_relu", "mish", "silu", "softshrink", "hardshrink", "hardtanh"):
        check(lambda t, x, name=name: getattr(t.nn.functional, name)(x), x)
    for name in ("bessel_j1", "entr", "i1", "i1e", "modified_bessel_i1"):
        check(lambda t, x, name=name: getattr(t.special, name)(x), x, grad=False)


def test_out_forms(form, device):
    (x, want, _), (y, other, _) = pair(form, device), pair(form, device, 1)
    out = y.clone()
    assert jt.abs(x, out=out) is out
    assert_same(densified(out), want.abs())
    assert_same(densified(jt.add(out, y, alpha=2, out=out)), want.abs() + 2 * other)
    assert_same(densified(jt.mul(x, y, out=out)), want * other)
    assert_same([densified(x), densified(y)], [want, other])


def test_two_sparse_operands(form, device, dtypes):
    for dtype in dtypes:
        x = pair(form, device, 0, dtype)
        for y in (pair(form, device, 1, dtype), pair(form, device, 2, dtype, density=0)):
            assert check(lambda t, x, y: x + y, x, y).layout is x[0].layout
            assert check(lambda t, x, y: x * y, x, y).layout is x[0].layout
            check(lambda t, x, y: y.clone().add_(x).mul_(x), x, y)
            if dtype is not torch.bool:
                check(lambda t, x, y: y.sub(x, alpha=3), x, y)
        check(lambda t, x: x * x + x, x)


@pytest.mark.parametrize("forms", ["coo csr", "csr coo", "csr csc", "hybrid coo", "coo hybrid", "bsr csc", "csr bsc"])
def test_mixed_layouts(forms, device):
    x, y = [pair(form, device, seed) for seed, form in enumerate(forms.split())]
    assert check(lambda t, x, y: x - y, x, y).layout is x[0].layout
    check(lambda t, x, y: x * y, x, y)


@pytest.mark.parametrize("shape", [(1, 9000), (5000, 2), (70, 130)])
def test_unions_of_many_pieces(shape, device):
    a, b = [draw(shape, seed) * (draw(shape, seed + 2) > 1) for seed in range(2)]
    for layout in (jt.sparse_csr, jt.sparse_coo):
        x, y = [carry(jt, each, device).to_sparse(layout=layout) for each in (a, b)]
        assert (x + y)._nnz() == ((a != 0) | (b != 0)).sum()
        assert_same([densified(x - y), densified(x * y)], [a - b, a * b])


def test_an_infinity_beside_no_entry_is_not_stored(device):
    x, y = [jt.tensor(each, device=device) for each in ([float("inf"), 2.0, 0.0], [0.0, 3.0, float("nan")])]
    assert (x.to_sparse() * y.to_sparse()).to_dense().tolist() == [0, 6, 0]


def test_a_dense_operand(form, device, dtypes):
    for dtype in dtypes:
        x = pair(form, device, 0, dtype)
        shape = tuple(x[0].shape)
        whole = dense(shape, device, dtype=dtype)
        assert check(lambda t, x, y: y + x, x, whole).layout is jt.strided
        if dtype is not torch.bool:
            check(lambda t, x, y: x.sub(y, alpha=2), x, whole)
            check(lambda t, x, y: y.mT.clone().mT.sub_(x, alpha=2), x, whole)
        assert_same(whole[0].clone().mul_(x[0]), whole[1] * x[1])
        for sizes in (shape, (), shape[-1:], (*shape[:-1], 1), (3, *shape)):
            assert check(lambda t, x, y: y * x, x, dense(sizes, device, dtype=dtype)).layout is not jt.strided


def test_a_sparse_operand_is_broadcast(device):
    """PyTorch 2.13 gives only the first column of this product."""
    column = torch.tensor([[2.0], [0.0], [-1.0]])
    x = carry(jt, column, device).to_sparse(), column, column != 0
    check(lambda t, x, y: x * y, x, dense((4,), device))
    check(lambda t, x: t._sparse_broadcast_to(x, (2, 3, 4)), x, reference=lambda t, x: x.expand(2, 3, 4))


def test_sums(form, device, dtypes):
    for dtype in dtypes:
        x = pair(form, device, 0, dtype)
        check(lambda t, x: x.sum(), x)
        check(lambda t, x: x.any(), x)
        for dims in (0, 1, -1, (0, 1)):
            for keepdim in (False, True):
                check(lambda t, x, dims=dims, keepdim=keepdim: x.sum(dims, keepdim), x)
    x = pair(form, device)
    check(lambda t, x: x.norm(), x)
    check(lambda t, x: t.trapezoid(x, dx=2, dim=0), x)
    check(lambda t, x: t.sparse.sum(x, 1), x, reference=lambda t, x: x.sum(1))
    check(lambda t, x: x.sum_to_size(1, x.shape[-1]), x)


def test_a_long_sum_is_accurate(device):
    row = jt.full((1, 30_000), 0.1, device=device).to_sparse_csr()
    assert row.sum(1).to_dense().item() == pytest.approx(3000, rel=1e-5)


def test_reductions_have_pytorchs_structure(device):
    x = pair("coo", device)[1]
    for function in (
        lambda t, x: t._sparse_csr_prod(x.to_sparse_csr(), [0], True),
        lambda t, x: t._sparse_csr_sum(x.to_sparse_csr(), [1], True),
        lambda t, x: x.to_sparse_csr().sum((0, 1), True),
        lambda t, x: x.to_sparse(1).sum(0),
        lambda t, x: t.sparse.sum(x.to_sparse(), [0], x.dtype),
        lambda t, x: x.to_sparse().norm(-1),
    ):
        got, want = function(jt, carry(jt, x, device)), function(torch, x)
        assert short(got.layout) == short(want.layout)
        assert_same(densified(got), want.to_dense())


@pytest.mark.parametrize("name", ["softmax", "log_softmax"])
def test_softmax(name, form, device):
    x = pair(form, device)
    for dim in range(x[0].ndim):
        check(
            lambda t, x, dim=dim: getattr(t.sparse, name)(x, dim),
            x,
            reference=lambda t, y, dim=dim: getattr(t, name)(y.masked_fill(~x[2], -1e30), dim).masked_fill(~x[2], 0),
        )


@pytest.mark.parametrize("name", ["sum", "prod", "amax", "amin", "mean"])
def test_masked_reductions(name, form, device):
    x, want, _ = pair(form, device)
    for mask in (draw(want.shape, 3) > 0, draw(want.shape[-1:], 3) > 0):
        for dim, keepdim in ((0, True), (-1, False), (None, False)):
            expected = getattr(torch.masked, name)(want, dim, keepdim=keepdim, mask=mask)
            is_defined = torch.masked.sum(torch.ones_like(want), dim, keepdim=keepdim, mask=mask) > 0
            for ours in (carry(jt, mask, device), carry(jt, mask, device).to_sparse()):
                got = getattr(jt.masked, name)(x, dim, keepdim=keepdim, mask=ours)
                assert got.layout is not jt.strided
                assert_same(densified(got).cpu()[carry(jt, is_defined)], expected[is_defined])


def test_selections(form, device):
    x = pair(form, device)
    for dim in range(x[0].ndim):
        check(lambda t, x, dim=dim: x.index_select(dim, t.tensor([1, 0, 1], device=x.device)), x)
        check(lambda t, x, dim=dim: x.narrow_copy(dim, 1, x.shape[dim] - 1), x)
        check(lambda t, x, dim=dim: x.select(dim, -1), x)
        assert_same([densified(each) for each in x[0].unbind(dim)], x[1].unbind(dim))
    assert_same(densified(x[0][1, 2]), x[1][1, 2])


def test_joins(form, device):
    x, y = pair(form, device), pair(form, device, 1)
    for dim in range(x[0].ndim):
        check(lambda t, x, y, dim=dim: t.cat([x, y, x], dim), x, y)
    for dim in range(x[0].ndim + 1):
        check(lambda t, x, y, dim=dim: t.stack([x, y], dim), x, y)
    for name in ("hstack", "vstack", "dstack"):
        check(lambda t, x, y, name=name: getattr(t, name)([x, y]), x, y)


def test_a_matrix_keeps_its_layout_and_index_dtype(device):
    x, y = pair("csc", device)[0], pair("csc", device, 1)[0]
    for result in (x + y, x * y, jt.cat([x, y]), x.narrow_copy(0, 1, 2), x.narrow_copy(1, 1, 2), x.sum(0, True)):
        assert result.row_indices().dtype is jt.int32


def test_dropout_and_filling_change_the_stored_values(device):
    x, want, mask = pair("csr", device)
    dropped = densified(jt.nn.functional.dropout(x, 0.5))
    assert_same(dropped, 2 * want * torch.from_numpy(dropped.numpy(force=True) != 0))
    assert_same([densified(jt.full_like(x, 3)), densified(x.clone().fill_(3))], [mask * 3.0] * 2)


def test_second_derivatives(device):
    (x, want, mask), (y, other, _) = pair("uncoalesced", device), pair("coo", device, 1)

    def second(t, x, y):
        (first,) = t.autograd.grad(((x.requires_grad_() + y) * x).sum(0).square().sum(), x, create_graph=True)
        return t.autograd.grad((first if t is jt else first * mask).square().sum(), x)[0]

    assert_same(densified(second(jt, x, y)), second(torch, want, other) * mask)


def test_nothing_turns_dense(device):
    size = 1 << 20
    indices = jt.tensor([[5, size - 1, 5], [0, 7, size - 1]], device=device)
    x = jt.sparse_coo_tensor(indices, jt.ones(3, device=device), (size, size), requires_grad=True)
    scales = jt.ones(size, 1, device=device, requires_grad=True)
    y = jt.sparse.softmax(jt.cat([x * scales + x.t(), x]), 1).index_select(0, indices[0])
    y.sum(1).sum().backward()
    assert (x.grad.coalesce()._nnz(), scales.grad.shape) == (3, scales.shape)


REFUSED = [
    (RuntimeError, "would not be sparse", lambda x: x + 1),
    (RuntimeError, "would not be sparse", lambda x: x.clamp(1, 2)),
    (RuntimeError, "zeroth power", lambda x: x**0),
    (NotImplementedError, "no kernel", lambda x: x.cos()),
    (RuntimeError, "same size", lambda x: x + x.t()),
    (RuntimeError, "same size", lambda x: x * x.t()),
    (RuntimeError, "divisor", lambda x: x / x),
    (RuntimeError, "in place", lambda x: x.add_(x.to_dense())),
    (RuntimeError, "can't be cast", lambda x: x.to_dense().long().add_(x)),
    (IndexError, "out of range", lambda x: x.index_select(0, jt.tensor([4], device=x.device))),
    (IndexError, "out of range", lambda x: x[-5]),
    (RuntimeError, "do not lie", lambda x: x.narrow_copy(0, 2, 3)),
    (RuntimeError, "sparse and dense", lambda x: jt.cat([x, x.to_dense()])),
    (RuntimeError, "same sparse_dim", lambda x: jt.cat([x, x.t()])),
    (RuntimeError, "all dimensions", lambda x: x.norm(dim=0)),
    (NotImplementedError, "sparse tensor", lambda x: jt.sparse.softmax(x.to_dense(), 0)),
    (ValueError, "explicit mask", lambda x: jt.masked.amax(x, 0)),
    (ValueError, "strided", lambda x: jt.masked.cumsum(x, 0)),
]


@pytest.mark.parametrize(("error", "message", "function"), REFUSED)
def test_bad_calls(error, message, function, device):
    with pytest.raises(error, match=message):
        function(pair("coo", device)[0])


def look_up(t, weight, ids):
    return t.nn.functional.embedding(ids, weight, padding_idx=2, sparse=True)


LOOK_UPS = {
    "embedding": look_up,
    "mean": lambda t, weight, ids: t.nn.functional.embedding_bag(ids, weight, sparse=True, padding_idx=2),
    "weighted": lambda t, weight, ids: t.nn.functional.embedding_bag(
        ids, weight, mode="sum", sparse=True, per_sample_weights=ids * 0.5
    ),
    "gather": lambda t, weight, ids: weight.gather(0, ids, sparse_grad=True),
    "tied": lambda t, weight, ids: look_up(t, weight, ids).sum() + weight.sum() + look_up(t, weight, ids).sum(),
}
IDS = torch.tensor([[[1, 4, 1], [2, 0, 4]], [[5, 5, 2], [1, 3, 5]], [[2, 2, 2], [2, 2, 2]]])


@pytest.mark.parametrize("name", LOOK_UPS)
def test_sparse_gradients_accumulate(name, device):
    def gradient(t, device):
        weight, batches = carry(t, (draw((7, 3)), IDS), device)
        for ids in batches:
            LOOK_UPS[name](t, weight.requires_grad_(), ids).square().sum().backward()
            if t is jt:
                ids.zero_()  # the gradient has its own indices
        return weight.grad

    got, want = gradient(jt, device), gradient(torch, "cpu")
    assert (short(got.layout), got.sparse_dim()) == (short(want.layout), want.sparse_dim())
    assert_same(densified(got), want.to_dense())


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("SGD", {}),
        ("SGD", {"momentum": 0.9, "dampening": 0.1}),
        ("SGD", {"momentum": 0.9, "nesterov": True, "maximize": True}),
        ("SparseAdam", {}),
        ("SparseAdam", {"betas": (0.5, 0.6), "eps": 0.1, "maximize": True}),
    ],
)
def test_optimizers(name, options, device):
    def train(t, device):
        weight, batches = carry(t, (draw((7, 3)), IDS), device)
        optimizer = getattr(t.optim, name)([weight.requires_grad_()], lr=0.05, **options)
        for ids in [*batches, *batches]:
            optimizer.zero_grad()
            look_up(t, weight, ids).square().sum().backward()
            optimizer.step()
        return weight, [
            each.to_dense() if isinstance(each, t.Tensor) else each for each in optimizer.state[weight].values()
        ]

    assert_same(train(jt, device), train(torch, "cpu"))


def test_what_takes_sparse_gradients(device):
    table = jt.nn.Embedding(7, 3, sparse=True, device=device)
    table(carry(jt, IDS, device)).sum().backward()
    counts = IDS.flatten().bincount(minlength=7).float()[:, None].expand(7, 3)
    assert_same(jt.nn.utils.clip_grad_norm_(table.parameters(), 2), counts.norm())
    jt.nn.utils.clip_grad_value_(table.parameters(), 0.5)
    assert_same(densified(table.weight.grad), (counts * 2 / counts.norm()).clamp(max=0.5))
    with pytest.raises(RuntimeError, match="consider SparseAdam"):
        jt.optim.Adam(table.parameters()).step()
    with pytest.raises(RuntimeError, match="weight_decay"):
        jt.optim.SGD(table.parameters(), weight_decay=0.1).step()
    table.weight.grad = table.weight.grad.to_dense()
    with pytest.raises(RuntimeError, match="consider Adam"):
        jt.optim.SparseAdam(table.parameters()).step()


@pytest.mark.parametrize("shape", [(), (0,), (3,), (0, 3), (3, 0), (2, 3), (0, 2, 3), (2, 0, 3), (2, 3, 0)])
def test_tensors_without_entries_or_dimensions(shape, device):
    functions = [
        lambda t, x, y: x - y,
        lambda t, x, y: x * y,
        lambda t, x, y: x.to_dense() + y,
        lambda t, x, y: x.to_dense() * y,
        lambda t, x, y: x.abs().sum(0, True),
        lambda t, x, y: x.sum(-1),
        lambda t, x, y: x.norm(),
        lambda t, x, y: t.stack([x, y], -1),
        lambda t, x, y: t.masked.sum(x, 0, mask=y),
    ]
    if shape:
        functions += [
            lambda t, x, y: t.cat([x, y]).narrow_copy(0, 0, 0),
            lambda t, x, y: x.index_select(-1, t.zeros(0, dtype=t.int64, device=x.device)),
            lambda t, x, y: (t.sparse if t is jt else t).softmax(x, 0) * 0,
        ]
    forms = [(jt.sparse_coo, dense_dim) for dense_dim in range(max(len(shape), 1))]
    for layout, dense_dim in forms + [(jt.sparse_csr, dense_dim) for dense_dim in range(len(shape) - 1)]:
        for pair_of in ((torch.zeros(shape), draw(shape)), (draw(shape), draw(shape, 1))):
            x, y = [carry(jt, each, device).to_sparse(layout=layout, dense_dim=dense_dim) for each in pair_of]
            for function in functions:
                assert_same(densified(function(jt, x, y)), function(torch, *pair_of))
