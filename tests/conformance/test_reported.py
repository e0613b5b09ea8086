"""Faults that users have reported in other tensor runtimes. PyTorch 2.13 passes every case."""

import copy
import gc
import math
import threading
import weakref

import numpy as np
import pytest

import jittensor as torch

NAN = math.nan


def test_write_to_overlapping_memory_is_refused():
    """Memory layout: an in-place write through an expanded or shifted view corrupts data."""
    row = torch.tensor([1.0, 2.0, 4.0, 8.0])
    with pytest.raises(RuntimeError):
        row.expand(3, 4).mul_(3)
    with pytest.raises(RuntimeError):
        row[1:].sub_(row[:-1])
    assert row.tolist() == [1, 2, 4, 8]
    assert row.add_(row).tolist() == [2, 4, 8, 16]  # exact overlap is allowed


def test_product_over_an_empty_inner_dimension():
    """Empty and 0-d tensors: a product with no terms fails or leaves its output unwritten."""
    out = torch.full((2, 3), 7.0)
    torch.mm(torch.ones(2, 0), torch.ones(0, 3), out=out)
    assert out.tolist() == [[0, 0, 0], [0, 0, 0]]
    assert (torch.ones(2, 1, 0) @ torch.ones(0, 2)).tolist() == [[[0, 0]], [[0, 0]]]


def test_max_and_argmax_pick_nan():
    """NaN and signed zero: a compare-and-keep loop skips NaN."""
    x = torch.arange(200.0).reshape(2, 100)
    x[0, 37] = NAN
    values, indices = x.max(dim=1)
    np.testing.assert_array_equal(values.tolist(), [NAN, 199])
    assert indices.tolist() == [37, 99]
    assert x.argmin().item() == 37
    assert math.isnan(x.amin().item())


def test_mean_down_long_float32_columns():
    """Float32 accumulation: a running total drifts when reducing over an outer dimension."""
    x = torch.tensor([0.1, 0.7, 201.3]).repeat(2_000_000, 1)
    mean = x.mean(dim=0)
    assert mean.dtype == torch.float32
    assert mean.tolist() == pytest.approx([0.1, 0.7, 201.3], rel=1e-5)


def test_promotion_by_category_and_rank():
    """Type promotion: NumPy's rules widen results that PyTorch keeps narrow."""
    small = torch.tensor([100, 20], dtype=torch.int8)
    wrapped = small + torch.tensor(100, dtype=torch.int64)
    assert (wrapped.dtype, wrapped.tolist()) == (torch.int8, [-56, 120])
    assert (torch.ones(2) * torch.tensor(2.0, dtype=torch.float64)).dtype == torch.float32
    assert (torch.arange(2) + torch.ones(2)).dtype == torch.float32
    assert (torch.arange(2) / 2).dtype == torch.float32
    assert (torch.arange(2) * 0.5).dtype == torch.float32


def test_integer_remainder_edge_cases():
    """Integer division: a divisor of -1 or 0 traps, or the result takes the wrong sign."""
    a = torch.tensor([-(2**63), -11, 11, 2**53 + 1])
    b = torch.tensor([-1, 4, -4, 2])
    assert torch.remainder(a, b).tolist() == [0, 1, -1, 1]
    with pytest.raises(RuntimeError):
        torch.remainder(torch.tensor([9, 9]), torch.tensor([2, 0]))


def test_scatter_checks_its_indices():
    """Out-of-range indices: an unchecked kernel writes outside its target."""
    backing = torch.zeros(3, 4)
    for bad in (4, -1):
        with pytest.raises(RuntimeError):
            backing[1].scatter_(0, torch.tensor([bad]), torch.ones(1))
    assert backing.tolist() == [[0, 0, 0, 0]] * 3


def test_repeated_indices_add_up():
    """Duplicate indices: only the last contribution to an element survives."""
    index = torch.tensor([2, 0, 2, -1])
    weights = torch.tensor([1.0, 10.0, 100.0, 1000.0])
    x = torch.zeros(3, requires_grad=True)
    x[index].backward(weights)
    assert x.grad.tolist() == [10, 0, 1101]
    assert torch.zeros(3).index_put_((index,), weights, accumulate=True).tolist() == [10, 0, 1101]


def test_write_to_a_view_reaches_sibling_views():
    """In-place ops on views: the base and older views keep a stale history."""
    x = torch.tensor([[1.0, 2.0], [3.0, 4.0]], requires_grad=True)
    scale = torch.tensor(5.0, requires_grad=True)
    base = x.clone()
    bottom = base[1]
    base[:, 0].mul_(scale)
    assert bottom.tolist() == [15, 4]
    bottom.sum().backward()
    assert x.grad.tolist() == [[0, 0], [5, 1]]
    assert scale.grad.item() == 3


def test_write_through_an_alias_invalidates_saved_tensors():
    """Version counters: backward silently uses a weight that was updated after forward."""
    weight = torch.tensor([[1.0, 2.0], [3.0, 4.0]], requires_grad=True)
    x = torch.ones(1, 2, requires_grad=True)
    loss = torch.nn.functional.linear(x, weight).sum()
    weight.detach()[0].sub_(0.5)
    with pytest.raises(RuntimeError):
        loss.backward()


def test_graph_is_freed_without_the_cycle_collector():
    """Graph lifetime: an op that saves its own output forms a cycle and leaks."""

    class Cube(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            y = x * x * x
            ctx.save_for_backward(x, y)
            return y

        @staticmethod
        def backward(ctx, grad):
            x, y = ctx.saved_tensors
            return 3 * grad * y / x

    x = torch.ones(4, requires_grad=True)
    for op in (torch.exp, Cube.apply):
        op(x)  # compiling on first use may leave cycles of its own
        gc.disable()
        try:
            y = op(x)
            alive = weakref.ref(y)
            del y
            assert alive() is None
        finally:
            gc.enable()


def test_attention_row_with_every_key_masked():
    """Fully masked rows: subtracting a maximum of -inf spreads NaN."""
    q = torch.ones(1, 1, 2, 2, requires_grad=True)
    k = torch.ones(1, 1, 2, 2)
    v = torch.tensor([[[[2.0, 4.0], [6.0, 8.0]]]], requires_grad=True)
    mask = torch.tensor([[True, True], [False, False]])
    out = torch.nn.functional.scaled_dot_product_attention(q, k, v, attn_mask=mask)
    out.sum().backward()
    np.testing.assert_allclose(out[0, 0].tolist(), [[4, 6], [0, 0]], atol=1e-5)
    np.testing.assert_allclose(v.grad[0, 0].tolist(), [[0.5, 0.5], [0.5, 0.5]], atol=1e-5)
    np.testing.assert_allclose(q.grad[0, 0].tolist(), [[0, 0], [0, 0]], atol=1e-5)


def test_sine_of_large_arguments():
    """Large arguments: a fast approximation is used outside the range where it holds."""
    x = torch.tensor([2.0**20, 2.0**31, 2.0**60, 2.0**100]).repeat(16)
    expected = [0.33049314, -0.97131018, -0.83064922, -0.87218361] * 16
    assert torch.sin(x).tolist() == pytest.approx(expected, abs=1e-6)


def test_nonlinear_ops_on_uncoalesced_sparse_tensors():
    """Sparse tensors: a function is applied to duplicate entries before they are summed."""
    s = torch.sparse_coo_tensor([[2, 0, 2]], [5.0, 4.0, -8.0], (3,), check_invariants=True)
    assert s.abs().to_dense().tolist() == [4, 0, 3]
    assert s.pow(2).to_dense().tolist() == [16, 0, 9]
    assert (s * s).to_dense().tolist() == [16, 0, 9]


def test_deepcopy_keeps_views_tied():
    """Copying and saving: tensors that shared memory come back independent."""
    grid = torch.arange(6.0).reshape(2, 3)
    new_grid, new_column = copy.deepcopy([grid, grid[:, 1]])
    new_column.fill_(-1)
    assert new_grid.tolist() == [[0, -1, 2], [3, -1, 5]]
    assert grid.tolist() == [[0, 1, 2], [3, 4, 5]]


def test_forked_workers_can_run_large_kernels():
    """DataLoader workers: a thread pool started before the fork hangs or kills the child."""

    def total(value):
        return (torch.full((1 << 20,), float(value)) * 2).sum()

    class Totals(torch.utils.data.Dataset):
        def __len__(self):
            return 4

        def __getitem__(self, i):
            return total(i)

    assert total(1).item() == 2097152
    loader = torch.utils.data.DataLoader(
        Totals(), batch_size=2, num_workers=2, multiprocessing_context="fork", timeout=60
    )
    assert [batch.tolist() for batch in loader] == [[0, 2097152], [4194304, 6291456]]


def test_large_kernels_from_several_threads():
    """Threads: concurrent callers abort a shared thread pool or mix up each other's graphs."""
    start = threading.Barrier(3)
    results = {}

    def work(n):
        x = torch.full((1 << 19,), float(n), requires_grad=True)
        start.wait(60)
        for _ in range(8):
            (x * x).sum().backward()
        results[n] = (x.grad.min().item(), x.grad.max().item())

    threads = [threading.Thread(target=work, args=(n,), daemon=True) for n in (1, 2, 3)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join(60)
    assert results == {1: (16, 16), 2: (32, 32), 3: (48, 48)}


def test_from_numpy_with_unusual_strides():
    """NumPy arrays: a strided array is silently copied, or a reversed one is misread."""
    array = np.arange(12, dtype=np.float32).reshape(3, 4)
    t = torch.from_numpy(array[1:, ::2].T)
    assert (t.stride(), t.tolist()) == ((2, 4), [[4, 8], [6, 10]])
    t.neg_()
    assert array.tolist() == [[0, 1, 2, 3], [-4, 5, -6, 7], [-8, 9, -10, 11]]
    with pytest.raises(ValueError):
        torch.from_numpy(array[:, ::-1])
