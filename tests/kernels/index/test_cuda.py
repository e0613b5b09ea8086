"""Indexing on CUDA, at the sizes that reach each kernel. Terms are small integers, so every order sums them exactly."""

import numpy as np
import pytest

import jittensor as jt
from jittensor.dispatch import plan_cache
from jittensor.kernels.index import cuda_grouping, cuda_segments


@pytest.fixture(autouse=True)
def seeded():
    jt.manual_seed(3)


def values(*shape, dtype=jt.float32):
    return jt.randint(-3, 4, shape).to(dtype)


def assert_as_on_cpu(function, *tensors):
    got, want = function(*[each.to("cuda") for each in tensors]).cpu(), function(*tensors)
    assert got.dtype is want.dtype
    wide = jt.complex128 if want.is_complex() else jt.float64
    np.testing.assert_array_equal(got.to(wide).numpy(), want.to(wide).numpy(), strict=True)


def shifted(x):
    """The same values, one element past an aligned address."""
    return x.new_empty(x.numel() + 1)[1:].view(x.shape).copy_(x)


def skewed(limit, *shape):
    """Runs of every length, up to half of the indices."""
    return (jt.rand(shape) ** 8 * limit).long().flip(-1)


def refuses(error, function):
    with pytest.raises(error, match="out of bounds"):
        [function(), jt.cuda.synchronize()]


@pytest.mark.parametrize("dtype", [jt.float32, jt.bfloat16, jt.int8, jt.complex128])
@pytest.mark.parametrize("columns", [48, 37])
def test_rows_are_gathered_at_any_alignment(dtype, columns):
    x, index = values(3, 50, columns, dtype=dtype), jt.randint(50, (70,))
    assert_as_on_cpu(lambda x, i: x.index_select(1, i), x, index)
    assert_as_on_cpu(lambda x, i: shifted(x)[:, i - 50], x, index)
    assert_as_on_cpu(lambda x, i: x[1, :, 1:33].index_select(0, i), x, index)


@pytest.mark.parametrize(
    ("rows", "terms", "columns"),
    [(1, 17, 8), (5, 513, 3), (300, 2100, 8), (9000, 700, 1), (3, 33_000, 4), (3_000_000, 600, 1), (40, 140_000, 1)],
)
def test_repeated_rows_add_up(rows, terms, columns):
    operands = values(rows, columns), skewed(rows, terms), values(terms, columns)
    assert_as_on_cpu(lambda x, i, v: x.index_add(0, i, v), *operands)


def test_three_levels_of_groups(monkeypatch):
    monkeypatch.setattr(cuda_segments, "_MOST_AT_TOP", 64)
    index = jt.cat([jt.zeros(77, dtype=jt.int64), jt.ones(540_000, dtype=jt.int64), jt.full((5000,), 2)])
    assert_as_on_cpu(lambda x, i, v: x.index_add(0, i, v), values(3), index, values(len(index)))


@pytest.mark.parametrize("dtype", [jt.float32, jt.float64, jt.int64, jt.bool, jt.complex64])
def test_sums_in_any_layout(dtype):
    x, index, terms = values(3, 9, 8, dtype=dtype), skewed(9, 700), values(3, 700, 8, dtype=dtype)
    assert_as_on_cpu(lambda x, i, v: shifted(x).index_add_(1, i, shifted(v)), x, index, terms)
    assert_as_on_cpu(lambda x, i, v: x.mT.contiguous().index_add_(2, i, v.mT), x, index, terms)
    assert_as_on_cpu(lambda x, i, v: x.index_put((i % 3, i), v[0], True), x, index, terms)
    assert_as_on_cpu(lambda x, i, v: x[0].index_put((i.view(7, 100),), v[0, :100], True), x, index, terms)


@pytest.mark.parametrize("counts", [True, False])
@pytest.mark.parametrize("shape", [(3, 600, 2), (3, 600, 1), (1, 600, 4), (3, 20, 4)])
def test_scatter_has_a_line_for_each_plane(shape, counts, monkeypatch):
    if not counts:
        monkeypatch.setattr(cuda_grouping, "_LONGEST_COUNTED_LINE", 0)
    # A size of its own for each way, so that neither finds the other's plan.
    operands = values(3, 6 + counts, 4), skewed(6, *shape), values(3, 600, 4)
    assert_as_on_cpu(lambda x, i, v: x.scatter_add(1, i, v), *operands)
    assert_as_on_cpu(lambda x, i, v: x.scatter_add(1, i[..., :1].expand(-1, -1, 4), v), *operands)
    assert_as_on_cpu(lambda x, i, v: x.scatter(1, i, (v > 0) * 2.0 - 1, reduce="multiply"), *operands)
    assert_as_on_cpu(lambda x, i, v: x.scatter(1, i, 2, reduce="add"), *operands)
    assert_as_on_cpu(lambda x, i, v: x.scatter(1, i, v), *operands)
    assert_as_on_cpu(lambda x, i: x.scatter(1, i, 9), *operands[:2])


def test_many_lines_take_a_thread_each():
    assert_as_on_cpu(lambda x, i, v: x.index_add(0, i, v), values(3, 1 << 16), skewed(3, 18), values(18, 1 << 16))


def test_short_runs_keep_the_order_of_the_cpu():
    assert_as_on_cpu(
        lambda x, i, v: x.index_add(0, i, v), jt.randn(200, 8), jt.randint(200, (2000,)), jt.randn(2000, 8)
    )


@pytest.mark.parametrize("dtype", [jt.float16, jt.bfloat16])
@pytest.mark.parametrize("by_frequency", [False, True])
def test_a_frequent_word_is_summed_in_float32(dtype, by_frequency):
    def gradient(grad, words):
        return jt.ops.aten.embedding_dense_backward(grad, words, 20, 3, by_frequency)

    assert_as_on_cpu(gradient, values(4, 1500, 8, dtype=dtype).abs(), skewed(20, 4, 1500))


@pytest.mark.parametrize("columns", [1, 5, 8])
def test_the_last_assignment_wins(columns):
    operands = jt.randn(40, columns), skewed(40, 900), jt.randn(900, columns)
    assert_as_on_cpu(lambda x, i, v: x.index_copy(0, i, v), *operands)
    assert_as_on_cpu(lambda x, i, v: shifted(x).index_put_((i - 40,), v), *operands)
    assert_as_on_cpu(lambda x, i: x.index_fill(0, i, 7), *operands[:2])


@pytest.mark.parametrize("bad", [-12, 11, 1 << 32, -(1 << 63)])
@pytest.mark.parametrize("count", [3, 600, 140_000])
def test_a_bad_index_raises_and_nothing_is_written(bad, count):
    x, terms, index = jt.zeros(11, 4, device="cuda"), jt.ones(count, 4, device="cuda"), jt.randint(11, (count,))
    index[count * 2 // 3] = bad
    index = index.to("cuda")
    refuses(RuntimeError, lambda: x.index_add_(0, index, terms))
    refuses(IndexError, lambda: x.index_copy_(0, index, terms))
    refuses(IndexError, lambda: x.index_put_((index,), terms, True))
    refuses(IndexError, lambda: x.index_select(0, index))
    refuses(IndexError, lambda: x[index])
    refuses(RuntimeError, lambda: x.scatter_(0, index[:, None], 1))
    assert not x.cpu().any()


@pytest.mark.parametrize("shape", [(), (0, 3), (1,), (4096,), (3, 41, 101)])
@pytest.mark.parametrize("density", [0, 0.3, 1])
def test_masks(shape, density):
    mask, x = jt.rand(shape) < density, jt.randn(shape)
    assert_as_on_cpu(jt.nonzero, mask)
    assert_as_on_cpu(jt.masked_select, x, mask)
    assert_as_on_cpu(lambda x, mask: x.masked_scatter(mask, -x), x, mask)


def test_a_mask_of_more_blocks_than_one_scan_takes():
    assert_as_on_cpu(jt.nonzero, jt.rand(4096 * 1030) < 0.001)


@pytest.mark.parametrize("place", ["cpu", "cuda"])
def test_a_new_count_needs_no_new_plan(place, monkeypatch):
    x, planned = jt.arange(50, device=place), []
    masks = [x < count for count in range(1, 9)]
    x[masks[0]], masks[0].nonzero()
    monkeypatch.setattr(plan_cache, "observers", [lambda operator, arguments: planned.append(operator)])
    results = [(x[mask], mask.nonzero()) for mask in masks]
    assert not planned
    assert [(picked.tolist(), found.shape) for picked, found in results] == [([*range(n)], (n, 1)) for n in range(1, 9)]
