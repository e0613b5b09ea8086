"""Products and solvers of sparse tensors, against PyTorch's dense ones. A sparse gradient is the dense one, masked."""

import itertools
import operator

import numpy as np
import pytest
import torch

import jittensor
from jittensor.autograd.forward import jvp
from tests.compare import assert_same, short
from tests.operators.recent.calls import carry

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
SPARSE = ["coo", "uncoalesced", "csr", "csr32", "csc", "bsr", "bsc"]
BLOCK = (2, 2)


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture
def only_on_the_cpu(device):
    if device != "cpu":
        pytest.skip("it uses the CPU whatever the device")


def random(*shape, dtype=torch.float32):
    if dtype.is_floating_point or dtype.is_complex:
        return torch.randn(shape, dtype=dtype)
    return torch.randint(1, 20, shape, dtype=dtype)


def thin(*shape, dtype=torch.float32, density=0.4):
    """Whole blocks, as many in each matrix of a batch, and not the same ones."""
    *batch, rows, columns = shape
    cells = rows // 2 * (columns // 2)
    mask = (torch.rand(*batch, cells).argsort(-1) < cells * density).view(*batch, rows // 2, columns // 2)
    return random(*shape, dtype=dtype) * mask.repeat_interleave(2, -1).repeat_interleave(2, -2)


def stored(t, dense, layout, device="cpu"):
    x = dense.clone() if t is torch else carry(t, dense, device)
    if layout == "dense":
        return x
    if layout == "uncoalesced":
        indices, values = dense.to_sparse().indices(), dense.to_sparse().values()
        half = values / 2 if values.is_floating_point() or values.is_complex() else values // 2
        parts = [torch.cat([indices.flip(1), indices], 1), torch.cat([half.flip(0), values - half])]
        return t.sparse_coo_tensor(*(parts if t is torch else carry(t, parts, device)), dense.shape)
    x = x.to_sparse(layout=getattr(t, f"sparse_{layout[:3]}"), blocksize=BLOCK if layout[0] == "b" else None)
    if layout == "csr32":
        return t.sparse_csr_tensor(x.crow_indices().int(), x.col_indices().int(), x.values(), x.shape)
    return x


def assert_valid(x):
    """The constructors refuse indices that are out of order."""
    if x.layout is jittensor.sparse_csr:
        jittensor.sparse_csr_tensor(x.crow_indices(), x.col_indices(), x.values(), x.shape, check_invariants=True)
    elif x.is_sparse:
        jittensor.sparse_coo_tensor(x._indices(), x._values(), x.shape, is_coalesced=x.is_coalesced())


def compare(function, operands, layouts, device, order=0, reference=None, tolerance=10.0):
    """`function(t, *operands)` and its derivatives up to `order`. It returns our result."""
    ours = [stored(jittensor, *each, device).requires_grad_(order > 0) for each in zip(operands, layouts, strict=True)]
    theirs = [x.clone().requires_grad_(order > 0) for x in operands]
    masks = [torch.ones_like(x) if layout == "dense" else x != 0 for x, layout in zip(operands, layouts, strict=True)]
    result = function(jittensor, *ours)
    assert_valid(result.detach())
    got, want = [result], [(reference or function)(torch, *[x * mask for x, mask in zip(theirs, masks, strict=True)])]
    for level in range(order + 1):
        got = [each.to_dense() for each in got]
        assert_same([each.resolve_conj() for each in got] if level else got, want, tolerance)
        if level < order:
            weights = [random(*each.shape, dtype=each.dtype) for each in want]
            scaled = [x * weight for x, weight in zip(got, carry(jittensor, weights, device), strict=True)]
            got = jittensor.autograd.grad(got, ours, [x.conj() for x in scaled], create_graph=True)
            scaled = [x * weight for x, weight in zip(want, weights, strict=True)]
            want = torch.autograd.grad(want, theirs, [x.conj() for x in scaled], create_graph=True)
            assert [each.layout for each in got] == [each.layout for each in ours]
    return result


def matmul(t, a, b):
    return a @ b


@pytest.mark.parametrize("layout", SPARSE)
def test_products_with_a_dense_operand_and_their_gradients(layout, device):
    compare(matmul, [thin(6, 8), random(8, 4)], [layout, "dense"], device, 2)
    compare(matmul, [random(4, 6), thin(6, 8)], ["dense", layout], device, 1)
    compare(lambda t, a, b: t.mv(a, b), [thin(6, 8), random(8)], [layout, "dense"], device, 1)
    compare(matmul, [random(6), thin(6, 8)], ["dense", layout], device)


@pytest.mark.parametrize("layout", SPARSE)
def test_batches_broadcast(layout, device):
    compare(lambda t, a, b: t.bmm(a, b), [thin(3, 6, 8), random(3, 8, 4)], [layout, "dense"], device, 1)
    compare(matmul, [thin(2, 1, 6, 8), random(2, 8, 2)], [layout, "dense"], device, 1)
    compare(matmul, [random(2, 2, 6), thin(6, 8)], ["dense", layout], device)
    compare(matmul, [random(4, 6), thin(3, 6, 8)], ["dense", layout], device)
    operands = [random(4), thin(3, 6, 8), random(3, 8, 4)]
    compare(lambda t, *x: t.baddbmm(*x, beta=0.5, alpha=-2), operands, ["dense", layout, "dense"], device)


def test_a_sparse_vector(device):
    compare(lambda t, a, b: t.mv(a, b), [random(4, 8), thin(2, 8)[0]], ["dense", "coo"], device, 1)
    compare(matmul, [thin(2, 8)[0], random(8, 4)], ["uncoalesced", "dense"], device, 1)


def test_linear_and_the_forms_that_add(device):
    def linear(t, *operands):
        return t.nn.functional.linear(*operands)

    for layouts in (["dense", "csr"], ["coo", "dense"], ["csr", "csc"]):
        compare(linear, [thin(4, 8), thin(4, 8), random(4)], [*layouts, "dense"], device, 1)
    operands, layouts = [random(6, 4), thin(6, 8), random(8, 4)], ["dense", "csr", "dense"]
    compare(lambda t, *x: t.addmm(*x, beta=0.5, alpha=3), operands, layouts, device, 1)
    compare(lambda t, x, *rest: x.addmm_(*rest, beta=2), operands, layouts, device)
    compare(lambda t, x, *rest: t.mm(*rest, out=x), operands, layouts, device)
    compare(lambda t, *x: t.sparse.addmm(*x), operands, layouts, device, reference=lambda t, *x: t.addmm(*x))
    compare(lambda t, x, *rest: t.addmm(x * float("nan"), *rest, beta=0), operands, layouts, device)
    compare(lambda t, *x: t.addmv(*x, beta=2), [random(6), thin(6, 8), random(8)], layouts, device)


@pytest.mark.parametrize(
    ("name", "layouts"),
    [
        *[("mm", each) for each in ("dense coo", "bsr dense", "coo coo", "csr csc", "csc csr", "csc csc")],
        *[("sparse.mm", each) for each in ("coo dense", "coo coo", "csr csr", "csc csc")],
        *[("addmm", each) for each in ("dense csr csc", "csr csr csr", "csr csc csr", "csc csc csc")],
        *[(each, "coo dense") for each in ("smm", "hspmm")],
        ("_sparse_sparse_matmul", "coo coo"),
        ("sspaddmm", "coo coo dense"),
    ],
)
def test_results_have_pytorchs_layouts(name, layouts, device):
    """The numbers are compared with dense ones: PyTorch's are wrong for `sparse.mm` of two CSC matrices."""

    def dense(t, *x):
        return t.addmm(*x, **factors) if factors else t.mm(*x)

    layouts, function = layouts.split(), operator.attrgetter(name)
    operands, factors = [thin(4, 4) for _ in layouts], {"beta": 2, "alpha": 3} if "add" in name else {}
    want = function(torch)(*[stored(torch, *each) for each in zip(operands, layouts, strict=True)])
    got = compare(lambda t, *x: function(t)(*x, **factors), operands, layouts, device, 1, dense)
    assert (short(got.layout), got.dense_dim()) == (short(want.layout), want.dense_dim())


def test_widths_and_strides_of_the_dense_operand(device, full):
    for width in [2, 3, 7, 16, 17, 40, 64, 65, 100, 200] if full else [70]:
        compare(matmul, [thin(6, 8), random(8, width)], ["csr", "dense"], device, 1)
        compare(lambda t, a, b: a @ b[:, 1:], [thin(6, 8), random(8, width + 1)], ["csr", "dense"], device)
        compare(lambda t, a, b: a @ b.t(), [thin(6, 8), random(width, 8)], ["csr", "dense"], device)


def test_sizes_of_blocks(device, full):
    for block, width in itertools.product([(1, 1), (3, 5), (8, 20), (7, 2)], [1, 5, 70]) if full else [((6, 5), 1)]:
        a = (torch.rand(3, 4) < 0.6).float().kron(random(*block))
        x, y = random(a.shape[1], width), random(width, len(a))
        for blocked in (
            carry(jittensor, a, device).to_sparse_bsr(block),
            carry(jittensor, a, device).to_sparse_bsc(block),
        ):
            assert_same([blocked @ carry(jittensor, x, device), carry(jittensor, y, device) @ blocked], [a @ x, y @ a])


def test_dtypes(device, full):
    others = ["float64", "float16", "bfloat16", "complex128", "int64", "int32", "int16", "int8", "uint8"]
    for dtype in [getattr(torch, name) for name in ["complex64", *others * full]]:
        order = 2 * full + (not full) if dtype.is_complex or dtype is torch.float64 else 0
        a, b = thin(6, 8, dtype=dtype), thin(8, 4, dtype=dtype)
        compare(matmul, [a, b], ["csr", "dense"], device, order)
        if full:
            compare(matmul, [a, b[:, 0]], ["uncoalesced", "dense"], device, order)
            compare(matmul, [a, b], ["bsc", "dense"], device, order)
            compare(matmul, [a, b[:, 0]], ["bsr", "dense"], device, order)
            compare(matmul, [a, b], ["csr", "csc"], device, order)
            compare(sampled_addmm, [thin(6, 4, dtype=dtype), a, b], ["csr", "dense", "dense"], device, order, masked)


def skewed(rows, columns):
    """A few full rows among short and empty ones."""
    matrix = random(rows, columns) * (torch.rand(rows, columns) < 3 / columns)
    matrix[[0, 5, 6, rows - 1]] = random(4, columns) / columns**0.5
    matrix[9, : columns // 3] = 0.1
    return matrix


@pytest.mark.parametrize("width", [1, 4])
def test_long_rows(width, device):
    compare(matmul, [skewed(20, 2100), random(2100, width)], ["csr", "dense"], device)


def test_the_bits_do_not_depend_on_the_threads(only_on_the_cpu):
    def products():
        return [(a @ x).numpy() for x in dense] + [(a @ b).values().numpy()]

    a, b = stored(jittensor, skewed(600, 4000), "csr"), stored(jittensor, skewed(4000, 300), "csr")
    dense, threads = carry(jittensor, [random(4000), random(4000, 4)]), jittensor.get_num_threads()
    try:
        jittensor.set_num_threads(1)
        alone = products()
        jittensor.set_num_threads(3)
        for got, want in zip(products(), alone, strict=True):
            np.testing.assert_array_equal(got, want)
    finally:
        jittensor.set_num_threads(threads)


def test_only_entries_meet_what_is_not_finite(device):
    a, b = torch.tensor([[2.0, 0], [0, 0], [0, 3]]), torch.tensor([[1.0] * 4, [float("inf"), float("nan"), 0, 1]])
    assert_same(stored(jittensor, a, "csr", device) @ carry(jittensor, b, device), a.to_sparse() @ b)


@pytest.mark.parametrize("layout", ["coo", "csr"])
def test_empty_operands(layout, device):
    for rows, inner, columns in itertools.product([0, 4], repeat=3):
        operands = [torch.zeros(rows, inner), random(inner, columns)]
        compare(matmul, operands, [layout, "dense"], device, 1)
        product = compare(matmul, operands, [layout, layout], device)
        a, b = [stored(jittensor, x, layout, device).requires_grad_() for x in operands]
        gradients = jittensor.autograd.grad(a @ b, [a, b], product)
        assert_same([each.to_dense() for each in gradients], [torch.zeros_like(x) for x in operands])


@pytest.mark.parametrize("layouts", [("coo", "uncoalesced"), ("csr32", "csr"), ("csc", "bsr"), ("bsc", "coo")])
def test_products_of_two_sparse_matrices(layouts, device):
    compare(matmul, [thin(6, 8), thin(8, 10)], layouts, device, 2)


def test_batches_of_two_sparse_operands(device):
    compare(matmul, [thin(2, 3, 6, 8), thin(2, 3, 8, 4)], ["coo", "coo"], device, 1)
    compare(matmul, [random(2, 4, 4), random(2, 4, 6)], ["csr", "csc"], device)


@pytest.mark.parametrize("width", [300, 6000, 10**12], ids=["one bitmap", "two bitmaps", "by sorting"])
def test_a_wide_sparse_product(width, device):
    a, b = thin(200, 200, density=0.005), (random(200, 300) * (torch.rand(200, 300) < 0.025)).to_sparse()
    a[0] = 1
    spread = torch.tensor([[1], [width // 300]])
    wide = jittensor.sparse_coo_tensor(*carry(jittensor, [b.indices() * spread, b.values()], device), (200, width))
    got, want = stored(jittensor, a, "coo", device) @ wide, a.to_sparse() @ b
    assert_same([got.indices(), got.values()], [want.indices() * spread, want.values()])


def sampled_addmm(t, *operands):
    return t.sparse.sampled_addmm(*operands, beta=2, alpha=3)


def masked(t, mask, a, b):
    return (2 * mask + 3 * (a @ b)) * (mask != 0)


@pytest.mark.parametrize("layout", ["csr", "uncoalesced", "bsc"])
def test_sampled_addmm(layout, device):
    layouts = [layout, "dense", "dense"]
    result = compare(sampled_addmm, [thin(6, 8), random(6, 4), random(4, 8)], layouts, device, 2, masked)
    assert result.layout is stored(jittensor, thin(6, 8), layout).layout
    compare(sampled_addmm, [thin(2, 6, 8), random(2, 6, 4), random(2, 4, 8)], layouts, device, 1, masked)


def test_a_dense_gradient_passes_to_the_sample_as_in_pytorch(device):
    def gradients(t, device):
        inputs = [stored(t, *each, device).requires_grad_() for each in zip(operands, layouts, strict=True)]
        return t.autograd.grad(sampled_addmm(t, *inputs), inputs, stored(t, weight, "dense", device))

    operands, layouts, weight = [thin(6, 8), random(6, 4), random(4, 8)], ["csr", "dense", "dense"], random(6, 8)
    assert_same(gradients(jittensor, device), gradients(torch, "cpu"))


def test_one_sample_serves_a_batch(device):
    operands = [thin(6, 8), random(2, 6, 4), random(2, 4, 8)]
    compare(sampled_addmm, operands, ["csr", "dense", "dense"], device, 1, masked)


@pytest.mark.parametrize("reduce", ["sum", "mean", "amax", "amin"])
def test_reductions(reduce, device, full):
    def run(t, layout, device):
        x, y = stored(t, a, layout, device).requires_grad_(), stored(t, b, "dense", device).requires_grad_()
        result = t.sparse.mm(x, y, reduce)
        gradients = t.autograd.grad(result, [x, y], stored(t, weight, "dense", device))
        with t.no_grad():
            untaped = t.sparse.mm(x, y * stored(t, spoiled, "dense", device), reduce)
        return result, untaped, [each.to_dense() for each in gradients]

    width = 70 if full else 4
    a, b, weight, spoiled = thin(8, 10), random(10, width), random(8, width), torch.ones(10, width)
    a[2:4], spoiled[::2, 1] = 0, float("nan")
    for layout in ("csr", "uncoalesced"):
        assert_same(run(jittensor, layout, device), run(torch, "csr", "cpu"))


def system(*batch, dtype=torch.float32):
    return thin(*batch, 6, 6, dtype=dtype, density=1 if batch else 0.5) + torch.block_diag(*[torch.eye(2) * 6 + 1] * 3)


@pytest.mark.parametrize("layout", ["csr", "uncoalesced", "bsc"])
def test_spsolve(layout, device):
    def dense(t, a, b, left=True):
        return t.linalg.solve(a, b, left=left)

    layouts = [layout, "dense"]
    compare(lambda t, *x: t.sparse.spsolve(*x), [system(), random(6)], layouts, device, 2, dense)
    compare(lambda t, *x: dense(t, *x, False), [system(2), random(2, 6)[None]], layouts, device, 1)


@pytest.mark.parametrize(("upper", "transpose", "unit"), list(itertools.product([False, True], repeat=3)))
def test_triangular_solve(upper, transpose, unit, device, full):
    def solve(t, b, a):
        return t.triangular_solve(b, a, upper, transpose, unit).solution

    def dense(t, b, a):
        return t.linalg.solve_triangular(a.mT if transpose else a, b, upper=upper != transpose, unitriangular=unit)

    def either_side(t, b, a):
        return t.linalg.solve_triangular(a, b, upper=upper, left=transpose, unitriangular=unit)

    compare(solve, [random(6, 4), system() / 4], ["dense", "csr"], device, 1, dense)
    compare(either_side, [random(6, 6), system(2) / 4], ["dense", "bsr"], device)
    if full:
        operands = [random(6, 19, dtype=torch.complex128), system(dtype=torch.complex128) / 4]
        compare(solve, operands, ["dense", "csc"], device, 2, dense)


def test_forward_mode_agrees_with_backward(device):
    a, x, change, weight = stored(jittensor, system(), "csr", device), *carry(jittensor, list(random(3, 6, 4)), device)
    for function in (a.mm, lambda b: jittensor.sparse.spsolve(a, b), lambda b: jittensor.sparse.mm(a, b, "amax")):
        (tangent,), variable = jvp(function, [x], [change])[1], x.clone().requires_grad_()
        (gradient,) = jittensor.autograd.grad(function(variable), variable, weight)
        assert (tangent * weight).sum().item() == pytest.approx((gradient * change).sum().item(), rel=1e-4)


def test_nothing_turns_dense(only_on_the_cpu):
    """Its dense form would take 40 GB."""
    size = 100_000
    steps = jittensor.arange(size)
    shift = jittensor.sparse_coo_tensor(jittensor.stack([steps, (steps + 1) % size]), jittensor.ones(size))
    a, x = shift.requires_grad_(), steps.float().requires_grad_()
    (gradient,) = jittensor.autograd.grad((a @ a) @ x, a, jittensor.ones(size), create_graph=True)
    assert gradient.coalesce().values()[:3].tolist() == [3, 5, 7]
    assert jittensor.autograd.grad(gradient.coalesce().values().sum(), x)[0].aminmax() == (2, 2)


@pytest.mark.parametrize("layout", ["coo", "csr", "bsc"])
def test_meta(layout):
    a, x = stored(jittensor, thin(6, 6), layout).to("meta").requires_grad_(), jittensor.empty(6, 4, device="meta")
    sparse = jittensor.sparse
    dense = [a @ x, (x.t() @ a).t(), sparse.mm(a, x, "amax"), sparse.spsolve(a, x), jittensor.triangular_solve(x, a)[0]]
    others = [a @ a, sparse.sampled_addmm(a, x, x.t()), jittensor.smm(a, x)]
    assert all(each.is_meta and each.shape == (6, 4) and each.layout is jittensor.strided for each in dense)
    assert all(each.is_meta and len(each) == 6 and each.layout is not jittensor.strided for each in others)
    assert jittensor.autograd.grad(dense[0].sum(), a)[0].layout is a.layout


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda t, a, x: a @ x[:3], "matmul: mat1 and mat2 shapes cannot be multiplied"),
        (lambda t, a, x: a.mm(x.double()), "mm: expected operands of the same dtype"),
        (lambda t, a, x: a.mm(x.to("meta")), "same device"),
        (lambda t, a, x: x.to_sparse(1) @ x, "dense dimensions"),
        (lambda t, a, x: a @ x[0].to_sparse(), "two sparse operands must be matrices"),
        (lambda t, a, x: t.addmm(x[:3], a, x), "addmm: "),
        (lambda t, a, x: t.sparse.mm(a, x, "prod"), "reduce must be"),
        (lambda t, a, x: t.sparse.mm(x, x, "sum"), "expected a sparse matrix"),
        (lambda t, a, x: t.sparse.sampled_addmm(a, x[:3], x), "shape of the product"),
        (lambda t, a, x: t.sparse.sampled_addmm(x, x, x), "expected a sparse input"),
        (lambda t, a, x: t.sparse.spsolve(a, x[0]), "spsolve: .*singular"),
        (lambda t, a, x: t.sparse.spsolve(a, x[0, :3]), "incompatible shapes"),
        (lambda t, a, x: t.triangular_solve(a, x), "must be sparse"),
    ],
)
def test_bad_calls(call, message, only_on_the_cpu):
    with pytest.raises(RuntimeError, match=message):
        call(jittensor, jittensor.ones(4, 4).to_sparse_csr(), jittensor.ones(4, 4))
