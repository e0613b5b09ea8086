"""The structure of sparse tensors: constructors, accessors, conversions, transposition and copies."""

import copy
import itertools
import pickle

import numpy as np
import pytest
import scipy.sparse
import torch

import jittensor
from tests.compare import assert_same, short
from tests.operators.recent.sparse import assert_same_parts, parts

pytestmark = pytest.mark.filterwarnings("ignore:Sparse:UserWarning")
BLOCKS = {"sparse_coo": None, "sparse_csr": None, "sparse_csc": None, "sparse_bsr": (2, 3), "sparse_bsc": (2, 3)}
LAYOUTS = list(BLOCKS)
# The shape and the number of dense dimensions.
SHAPES = {"matrix": ((4, 6), 0), "hybrid": ((4, 6, 3), 1), "batched": ((2, 3, 4, 6, 2), 1), "empty": ((0, 6), 0)}
KEPT = np.array([[1, 0, 0, 0, 1, 0], [0, 1, 1, 0, 0, 0], [0, 0, 0, 0, 0, 0], [0, 0, 0, 1, 0, 1]], bool)


@pytest.fixture(autouse=True)
def once_unless_on_a_device(request):
    if "device" not in request.fixturenames and request.config.getoption("--device") != "cpu":
        pytest.skip("it runs on the CPU alone")


def numbers(shape, seed=0):
    return np.random.default_rng(seed).uniform(1, 2, shape).astype(np.float32)


def thin(kind):
    """Each matrix of a batch has as many entries and blocks as the others, in other places."""
    shape, dense_dim = SHAPES[kind]
    kept = np.stack([np.stack([KEPT, KEPT[::-1], KEPT[:, ::-1]])] * 2) if kind == "batched" else KEPT[: shape[0]]
    return numbers(shape) * kept.reshape(kept.shape + (1,) * dense_dim)


def stored(t, dense, layout, dense_dim=None):
    return dense.to_sparse(layout=getattr(t, layout), blocksize=BLOCKS[layout], dense_dim=dense_dim)


def sample(t, layout, kind="matrix", device="cpu"):
    return stored(t, t.tensor(thin(kind), device=device), layout, SHAPES[kind][1])


def repeated(t, device="cpu", shape=(5, 4), nnz=30, dense=(), dtype="float32"):
    """A COO tensor with duplicates, in no order."""
    indices = np.random.default_rng(1).integers(0, np.array(shape, np.int64)[:, None], (len(shape), nnz))
    values = t.tensor(numbers((nnz, *dense)) * 3, device=device).to(getattr(t, dtype))
    return t.sparse_coo_tensor(indices, values, (*shape, *dense))


def agree(function, device):
    assert_same_parts(function(jittensor, device), function(torch, "cpu"))


@pytest.mark.parametrize("kind", SHAPES)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_to_sparse_and_back(layout, kind, device):
    agree(lambda t, device: sample(t, layout, kind, device), device)
    assert_same(sample(jittensor, layout, kind, device).to_dense(), torch.tensor(thin(kind)))


@pytest.mark.parametrize("kind", SHAPES)
@pytest.mark.parametrize("source", LAYOUTS)
def test_every_layout_converts_to_every_other(source, kind, device):
    x = sample(jittensor, source, kind, device)
    for target in LAYOUTS:
        y = stored(jittensor, x, target)
        assert (short(y.layout), y.dense_dim()) == (target, x.dense_dim())
        assert_same(pickle.loads(pickle.dumps(y)).to_dense(), torch.tensor(thin(kind)))  # which checks the indices
        assert y is x or y._nnz() == 0 or parts(y)[-1].data_ptr() != parts(x)[-1].data_ptr()
        if not BLOCKS[source]:
            assert_same_parts(y.coalesce() if y.is_sparse else y, sample(torch, target, kind))


def test_conversions_change_blocks_and_dense_dimensions(device):
    dense = torch.tensor(thin("hybrid"))
    x = sample(jittensor, "sparse_bsr", "hybrid", device)
    assert_same(x.to_sparse_bsc((4, 2)).to_dense(), dense)
    for source, target in itertools.permutations((1, 2, 3), 2):
        y = x.to_dense().to_sparse(source).to_sparse(target)
        assert y.sparse_dim() == target
        assert_same(y.to_dense(), dense)
    agree(lambda t, device: repeated(t, device).to_sparse_csr(), device)
    agree(lambda t, device: t.tensor(3.0, device=device).to_sparse(), device)
    agree(lambda t, device: t.tensor([0, float("nan"), -0.0], device=device).to_sparse(), device)


def test_int32_indices_stay_int32(device):
    x = sample(jittensor, "sparse_csr", "batched", device)
    x = jittensor.sparse_csr_tensor(x.crow_indices().int(), x.col_indices().int(), x.values(), x.shape)
    for y in (x.to_sparse_csc(), x.to_sparse_bsr((2, 3)), x.transpose(0, 1).transpose(0, 1), x.clone()):
        assert [each.dtype for each in parts(y)[:2]] == [jittensor.int32] * 2
        assert_same(y.to_dense(), torch.tensor(thin("batched")))


@pytest.mark.parametrize(
    ("shape", "nnz", "dense"),
    [
        ((5, 4), 30, ()), ((7,), 40, (19,)), ((3, 1, 4), 9, (2, 0)), ((), 3, (2,)), ((1, 1), 5, ()), ((3, 3), 0, ()),
        ((1 << 31, 1 << 31), 50, ()), ((1 << 30, 1 << 32), 9000, ()), ((300, 200), 40_001, ()), ((3,), 20_000, ()),
    ],
)  # fmt: skip
def test_coalesce(shape, nnz, dense, device):
    if nnz > 1000 and device != "cpu":
        pytest.skip("these sizes choose among the CPU's sorts")
    x = repeated(jittensor, device, shape, nnz, dense)
    assert_same_parts(y := x.coalesce(), repeated(torch, "cpu", shape, nnz, dense).coalesce(), tolerance=10)
    assert y.coalesce() is y
    assert x.is_coalesced() == (nnz < 2)


def test_every_dtype(device, pytestconfig):
    wide = ("float64", "float16", "bfloat16", "complex64", "int64", "uint8") * pytestconfig.getoption("--full")
    for dtype in ("bool", *wide):
        x, want = repeated(jittensor, device, nnz=9, dtype=dtype), repeated(torch, nnz=9, dtype=dtype)
        assert_same_parts(x.coalesce(), want.coalesce())
        for layout in LAYOUTS if wide else ():
            assert_same(
                stored(jittensor, stored(jittensor, x.to_dense()[:4, :3], layout), "sparse_csc").to_dense(),
                want.to_dense()[:4, :3],
            )


def test_nothing_takes_the_dense_size(device):
    n = 1 << 20 if device == "cpu" else 1 << 11
    x = repeated(jittensor, device, (n, n), 50).requires_grad_()
    y = x.t().to_sparse_csc().t().to_sparse_bsr((2, 2)).to_sparse().coalesce()
    (y.values() * 2).sum().backward()
    assert x.grad.is_sparse
    assert x.grad._values().tolist() == [2] * x.coalesce()._nnz()


CONSTRUCTIONS = [
    lambda t, **on: t.sparse_coo_tensor([[0, 2], [1, 0]], [1, 2], **on),
    lambda t, **on: t.sparse_coo_tensor(np.array([[0, 2]], np.int32), numbers((2, 2)), (4, 2), is_coalesced=True, **on),
    lambda t, **on: t.sparse_coo_tensor([[], []], [], (2, 3), **on),
    lambda t, **on: t.sparse_coo_tensor([[1]], 5.0, **on),
    lambda t, **on: t.sparse_coo_tensor(size=(2, 3), dtype=t.int64, **on),
    lambda t, **on: t.sparse_csr_tensor([0, 1, 3], [2, 0, 1], [1.0, 2, 3], **on),
    lambda t, **on: t.sparse_csc_tensor([0, 1, 3], [2, 0, 1], [1.0, 2, 3], size=(5, 2), **on),
    lambda t, **on: t.sparse_bsr_tensor([0, 1, 1], [1], numbers((1, 2, 3)), **on),
    lambda t, **on: t.sparse_bsc_tensor([[0, 1], [0, 1]], [[1], [0]], numbers((2, 1, 2, 3, 2)), **on),
    lambda t, **on: t.sparse_compressed_tensor([0, 0], np.zeros(0, int), [], (1, 4), layout=t.sparse_csr, **on),
    lambda t, **on: t.zeros(2, 3, layout=t.sparse_coo, **on),
    lambda t, **on: t.empty(2, 3, layout=t.sparse_coo, **on),
    lambda t, **on: t.zeros_like(t.ones(2, 3, **on), layout=t.sparse_coo),
    lambda t, **on: t.sparse.spdiags(t.tensor(numbers((4, 5)), **on), t.tensor([1, -2, 0, 4]), (4, 6)),
    lambda t, **on: t.sparse.spdiags(t.tensor(numbers(3), **on), t.tensor(-1), (5, 4), t.sparse_csr),
]


@pytest.mark.parametrize("make", CONSTRUCTIONS)
def test_constructors_and_printing(make, device):
    agree(lambda t, device: make(t, device=device), device)
    assert repr(make(jittensor, device=device).cpu()) == repr(make(torch))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_printing_of_notes(layout):
    for change in (lambda x: x.double().requires_grad_(), lambda x: x):
        assert repr(change(sample(jittensor, layout, "batched"))) == repr(change(sample(torch, layout, "batched")))
    assert repr(repeated(jittensor, nnz=2000)) == repr(repeated(torch, nnz=2000))


@pytest.mark.parametrize(
    ("indices", "options", "problem"),
    [
        ([[0, 3], [0, 0]], {}, "dim 0 has size 3, index 3"),
        ([[0, 1], [0, -1]], {"check_invariants": False}, "negative index -1 for dim 1"),
        ([[1, 0], [0, 0]], {"is_coalesced": True}, "cannot set is_coalesced"),
        ([[1, 1], [2, 2]], {"is_coalesced": True}, "cannot set is_coalesced"),
        ([0, 1], {}, "sparse_dim x nnz"),
        ([[0, 1]], {}, "number of dimensions"),
        ([[0], [1]], {}, "values has incorrect size"),
    ],
)
def test_bad_coordinates_are_refused(indices, options, problem, device):
    with pytest.raises(RuntimeError, match=f"sparse_coo_tensor.*{problem}"):
        jittensor.sparse_coo_tensor(indices, [1.0, 2.0], (3, 3), device=device, **options)


@pytest.mark.parametrize(
    ("starts", "columns", "problem"),
    [
        ([1, 2, 3], [0, 1, 2], "== 0"),
        ([0, 2, 4], [0, 1, 2], "== nnz"),
        ([0, 1 << 40, 3], [0, 1, 2], "<= crow_indices"),
        ([0, -5, 3], [2, 1, 0], "<= crow_indices"),
        ([0, 2, 3], [0, 3, 2], "col_indices < 3"),
        ([0, 2, 3], [0, 1, -1], "0 <= col_indices"),
        ([0, 2, 3], [1, 0, 2], "sorted and distinct"),
        ([0, 1, 3], [1, 1, 1], "sorted and distinct"),
        ([0, 3], [0, 1, 2], "must have 3 elements"),
        ([0, 1, 2], [0, 1], "do not match"),
        ([0.0, 2, 3], [0, 1, 2], "both int32 or both int64"),
        ([[0, 2, 3]], [0, 1, 2], "one batch"),
    ],
)
def test_bad_compressed_indices_are_refused(starts, columns, problem, device):
    tensors = [jittensor.tensor(each, device=device) for each in (starts, columns, [1.0, 2, 3])]
    for make in (jittensor.sparse_csr_tensor, jittensor._sparse_csr_tensor_unsafe):
        with pytest.raises(RuntimeError, match=problem):
            make(*tensors, (2, 3))


def test_the_check_of_compressed_indices_finds_any_one_fault():
    """Across the kernel's chunks, and runs of empty rows."""
    rng = np.random.default_rng(0)
    kept = (rng.random((3000, 9)) < 0.3) & (rng.random((3000, 1)) < 0.5)
    matrix = scipy.sparse.csr_array(kept.astype(np.float32))
    starts, columns = matrix.indptr.astype(np.int64), matrix.indices.astype(np.int64)
    for place in [1023, 1024, 1025, *rng.integers(1, len(columns), 60)]:
        changed = columns.copy()
        changed[place] = rng.integers(9)
        if all((np.diff(row) > 0).all() for row in np.split(changed, starts[np.abs(starts - place) < 20])[1:-1]):
            jittensor.sparse_csr_tensor(starts, changed, matrix.data, kept.shape)
        else:
            with pytest.raises(RuntimeError, match="sorted and distinct"):
                jittensor.sparse_csr_tensor(starts, changed, matrix.data, kept.shape)
    assert_same(jittensor.sparse.from_scipy(matrix).to_sparse_csc().to_dense(), torch.tensor(kept).float())


def test_bad_conversions_are_refused(device):
    x = jittensor.tensor(thin("matrix"), device=device)
    for problem, call in {
        "divisible": lambda: x.to_sparse_bsr((3, 3)),
        "positive": lambda: x.to_sparse_bsc((0, 3)),
        "needs a blocksize": lambda: x.to_sparse(layout=jittensor.sparse_bsr),
        "at least 2": lambda: x[0].to_sparse_csr(),
        "same number": lambda: x.view(2, 2, 6).to_sparse_csr(),
        "sparse_dim must": lambda: x.to_sparse(3),
        "call .coalesce": lambda: repeated(jittensor, device).values(),
        "expected the layout": lambda: x.to_sparse_csc().crow_indices(),
        "cannot be copied": lambda: x.copy_(x.to_sparse()),
        "own kind": lambda: x.to_sparse(1).t(),
        "no single storage": lambda: x.to_sparse().data_ptr(),
        "sorted and in": lambda: jittensor._convert_indices_from_coo_to_csr(jittensor.tensor([1, 0]), 2),
    }.items():
        with pytest.raises(RuntimeError, match=problem):
            call()


def test_sparse_tensors_do_not_pass_for_dense_ones(device):
    x = sample(jittensor, "sparse_coo", device=device)
    with pytest.raises(TypeError, match="cannot assign"):
        x[0] = 1
    with pytest.raises(TypeError, match="dense first"):
        x.numpy(force=True)
    with pytest.raises(NotImplementedError, match="no single storage"):
        x.untyped_storage()
    assert jittensor.sparse_coo_tensor([[0, 0]], [1.0, 2.0], device=device).item() == 3


def test_the_indices_that_were_passed_in_are_copied(device):
    indices = jittensor.tensor([[0, 2]], device=device)
    x = jittensor.sparse_coo_tensor(indices, jittensor.tensor([1.0, 2.0], device=device), (3,))
    indices.fill_(1 << 40)
    assert x.to_dense().tolist() == [1, 0, 2]


def test_writes_to_indices_are_checked_before_use(device):
    x = jittensor.sparse_coo_tensor([[0, 2]], [1.0, 2.0], (3,), device=device).coalesce()
    twin = x.clone()
    x.indices()[0, 0] = 2
    assert (x.to_dense().tolist(), x.is_coalesced(), twin.to_dense().tolist()) == ([0, 0, 3], False, [1, 0, 2])
    with pytest.raises(RuntimeError, match="cannot set is_coalesced"):
        x._coalesced_(True)
    x._indices()[0, 0] = 1 << 40
    for use in (x.to_dense, x.clone, x.coalesce):
        with pytest.raises(RuntimeError, match="inconsistent with indices"):
            use()
    x._indices()[0, 0] = 1
    x._indices().data.fill_(1 << 40)  # which no version counts
    y = jittensor.sparse_csr_tensor([0, 1, 2], [0, 1], [1.0, 2.0], device=device)
    y.col_indices().data.fill_(1 << 40)
    assert y.to_dense().tolist() == [[1, 0], [0, 2]]
    y.crow_indices()[1] = 9
    with pytest.raises(RuntimeError, match="is not satisfied"):
        y.to_dense()


def test_a_damaged_pickle_is_refused():
    marker = 0x123456789
    data = pickle.dumps(jittensor.sparse_coo_tensor([[marker]], [1.0], (marker + 1,)))
    assert data.count(marker.to_bytes(8, "little")) == 1
    with pytest.raises(RuntimeError, match="inconsistent with indices"):
        pickle.loads(data.replace(marker.to_bytes(8, "little"), (1 << 60).to_bytes(8, "little")))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_transposition(layout, device):
    agree(lambda t, device: sample(t, layout, device=device).t(), device)
    agree(lambda t, device: sample(t, layout, device=device).mT, device)
    for dims in ((0, 1), (-1, 2)):
        agree(
            lambda t, on, dims=dims: stored(t, t.tensor(thin("batched")[..., 0], device=on), layout).transpose(*dims),
            device,
        )
    permuted = sample(jittensor, layout, "batched", device).permute(1, 0, 3, 2, 4)
    assert_same(permuted.to_dense(), torch.tensor(thin("batched")).permute(1, 0, 3, 2, 4))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_copies(layout, device):
    def copies(t, device):
        x = sample(t, layout, "hybrid", device)
        target = x.clone()
        parts(target)[-1].zero_()
        assert parts(x)[-1].any()
        empties = [t.zeros_like(x), x.clone().zero_()]
        return [target.copy_(x), x.to(t.float64), x.detach(), pickle.loads(pickle.dumps(x)), *empties]

    agree(copies, device)
    x = sample(jittensor, layout, device=device)
    assert_same(jittensor.zeros_like(x, layout=jittensor.strided), torch.zeros(4, 6))
    assert jittensor.empty_like(x)._nnz() == torch.empty_like(sample(torch, layout))._nnz()
    weight = copy.deepcopy(jittensor.nn.Parameter(x))
    parts(x)[-1].zero_()
    assert isinstance(weight, jittensor.nn.Parameter)
    assert_same_parts(copy.deepcopy(weight.detach()).cpu(), sample(torch, layout))


def test_complex_values_as_real_ones(device):
    agree(lambda t, device: t.view_as_complex(repeated(t, device, dense=(2,))), device)
    agree(lambda t, device: t.view_as_real(t.view_as_complex(repeated(t, device, dense=(3, 2)))), device)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_meta_tensors(layout):
    x = sample(jittensor, layout, "batched")
    y = x.to("meta").requires_grad_()
    assert [each.shape for each in parts(y)] == [each.shape for each in parts(x)]
    for target in LAYOUTS:
        z = stored(jittensor, y.transpose(0, 1), target)
        (gradient,) = jittensor.autograd.grad(z.to_dense().sum(), y)
        assert (z.is_meta, z.shape, gradient.layout) == (True, (3, 2, 4, 6, 2), x.layout)
    assert stored(jittensor, y.to_dense(), layout, 1).shape == x.shape
    assert "nnz" not in repr(y)


@pytest.mark.parametrize("source", LAYOUTS)
def test_gradients_keep_the_layout_and_entries_of_the_input(source, device):
    weights = numbers((4, 6, 3), 5)
    x = sample(jittensor, source, "hybrid", device).requires_grad_()
    mask = jittensor.ones(4, 6, 3, device=device).sparse_mask(x).to_dense().cpu().numpy()
    for count, target in enumerate(LAYOUTS, 1):
        y = stored(jittensor, x.transpose(0, 1).clone().transpose(0, 1), target).to_dense()
        (y * jittensor.tensor(weights, device=device)).sum().backward()
        assert (x.grad.layout, x.grad._nnz()) == (x.layout, x._nnz())
        assert_same(x.grad.to_dense(), torch.tensor(weights * mask * count))
    (unmasked,) = jittensor.autograd.grad(x.to_dense(masked_grad=False), x, jittensor.tensor(weights, device=device))
    assert unmasked.layout is x.layout
    assert_same(unmasked.to_dense(), torch.tensor(weights))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_gradient_may_come_in_any_layout(layout, device):
    given = jittensor.tensor(thin("hybrid")[::-1].copy(), device=device)
    for gradient in (given, given.to_sparse(1), given.to_sparse(), given.to_sparse_csc(1), given.to_sparse().zero_()):
        x = sample(jittensor, layout, "hybrid", device).requires_grad_()
        (found,) = jittensor.autograd.grad(x.clone(), x, gradient)
        assert found.to_dense().equal(gradient.to_dense().sparse_mask(x).to_dense())
    dense = jittensor.tensor(thin("hybrid"), device=device, requires_grad=True)
    assert jittensor.autograd.grad(stored(jittensor, dense, layout, 1), dense, given.to_sparse())[0].equal(given)


def test_sparse_and_dense_gradients_accumulate_in_either_order(device):
    given = jittensor.tensor(thin("matrix"), device=device)
    for gradients in itertools.permutations((given, given.to_sparse())):
        x = jittensor.zeros(4, 6, device=device, requires_grad=True)
        for gradient in gradients:
            x.backward(gradient)
        assert x.grad.equal(2 * given)


def test_duplicates_do_not_multiply_gradients(device):
    def derivatives(t, device):
        x = repeated(t, device)
        values = x._values().clone().requires_grad_()
        y = t.sparse_coo_tensor(x._indices(), values, x.shape)
        return t.autograd.grad(y.to_dense().pow(3).sum() + y.coalesce().values().square().sum(), values)

    assert_same(derivatives(jittensor, device), derivatives(torch, "cpu"))
    x = repeated(jittensor, device).requires_grad_()
    total = x.detach().to_dense()
    (first,) = jittensor.autograd.grad(x.coalesce().values().pow(3).sum(), x, create_graph=True)
    (second,) = jittensor.autograd.grad(first.to_dense().sum(), x)
    assert jittensor.allclose(first.to_dense(), 3 * total**2)
    assert jittensor.allclose(second.to_dense(), 6 * total)


@pytest.mark.parametrize("layout", ["sparse_coo", "sparse_csr"])
def test_the_tape_refuses_writes_that_it_cannot_follow(layout, device):
    leaf = sample(jittensor, layout, device=device).requires_grad_()
    x, weight = leaf.clone(), jittensor.ones((), device=device, requires_grad=True)
    for write in (lambda: x.values().mul_(2), lambda: x.values()[0].zero_(), lambda: x.detach().values().mul_(weight)):
        with pytest.raises(RuntimeError, match="cannot follow a write"):
            write()
    values = x.values()
    x.copy_(leaf)
    with pytest.raises(RuntimeError, match="written in place after"):
        values.sum()
    loss = leaf.values().square().sum()
    with jittensor.no_grad():
        leaf.values().mul_(2)
    assert_same(leaf.detach().to_dense(), torch.tensor(2 * thin("matrix")))
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()
    (x._indices() if x.is_sparse else x.col_indices()).view(-1)[0] = 0
    with pytest.raises(RuntimeError, match="on the tape have been written"):
        x.to_dense()


def test_sparse_mask(device):
    for layout in LAYOUTS:
        mask = lambda t, device, layout=layout: sample(t, layout, "hybrid", device)  # noqa: E731
        agree(
            lambda t, device, mask=mask: t.tensor(numbers((4, 6, 3), 3), device=device).sparse_mask(mask(t, device)),
            device,
        )
    agree(
        lambda t, device: repeated(t, device, (4, 6)).sparse_mask(sample(t, "sparse_coo", device=device)).to_dense(),
        device,
    )


def test_conversions_of_indices(device):
    def convert(t, device):
        x = sample(t, "sparse_csr", "batched", device)
        rows = t._convert_indices_from_coo_to_csr(t.tensor([1, 1, 4], device=device), 7, out_int32=True)
        return rows, *[t._convert_indices_from_csr_to_coo(*parts(x)[:2], transpose=flag) for flag in (False, True)]

    assert_same(convert(jittensor, device), convert(torch, "cpu"))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_scipy(layout, device):
    x = sample(jittensor, layout, device=device)
    matrix = jittensor.sparse.to_scipy(x)
    assert matrix.format == layout.removeprefix("sparse_").replace("bsc", "bsr")
    np.testing.assert_array_equal(matrix.toarray(), thin("matrix"))
    back = jittensor.sparse.from_scipy(matrix, device=device)
    matrix.data[:] = 0
    assert back.to_dense().equal(x.to_dense())
    assert x.to_dense().any()
    batched = jittensor.sparse.to_scipy(sample(jittensor, layout, "batched", device))
    np.testing.assert_array_equal(batched.toarray(), thin("batched"))


def test_scipy_matrices_may_be_unsorted_or_of_other_formats():
    unsorted = scipy.sparse.csr_matrix((numbers(3), [2, 0, 2], [0, 3, 3]), (2, 3))
    for matrix in (unsorted, scipy.sparse.eye_array(3, dtype=np.float32)):
        assert_same(jittensor.sparse.from_scipy(matrix).to_dense(), torch.tensor(matrix.toarray()))
    assert unsorted.nnz == 3


def test_the_switch_for_invariants_only_keeps_its_state():
    switch = jittensor.sparse.check_sparse_tensor_invariants
    assert switch()(switch.is_enabled)()
    assert not switch.is_enabled()
    with switch(False), pytest.raises(RuntimeError, match="negative index"):
        jittensor.sparse_coo_tensor([[-1]], [1.0], (2,))


@pytest.mark.parametrize("shape", [(4, 6), (0, 6)])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_tensor_with_no_entries_stays_on_the_tape(layout, shape):
    x = jittensor.zeros(shape).to_sparse(layout=getattr(jittensor, layout), blocksize=BLOCKS[layout]).requires_grad_()
    x.to_dense().sum().backward()
    assert (x.grad.layout, x.grad._nnz()) == (x.layout, 0)
