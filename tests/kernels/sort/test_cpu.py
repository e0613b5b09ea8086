"""Sorting and selecting, on each side of every change of method."""

import numpy as np
import pytest

import jittensor as jt

LENGTHS = (1, 2, 4, 5, 8, 9, 15, 16, 17, 32, 33, 64, 65, 127, 128, 129, 1023, 1024, 2049, 5000)
DTYPES = (np.float32, np.float64, np.float16, np.int64, np.uint64, np.int32, np.uint32, np.int8)


def rows(length, dtype):
    """Any bits at all, few values, one value, and the first of these sorted both ways."""
    rng = np.random.default_rng(length)
    anything = np.frombuffer(rng.bytes(length * np.dtype(dtype).itemsize), dtype)
    few = rng.integers(-3, 3, length).astype(dtype)
    return np.stack([anything, few, np.ones(length, dtype), np.sort(anything), np.sort(anything)[::-1]])


def stable_order(array, descending):
    if not descending:
        return array.argsort(1, kind="stable")
    return array.shape[1] - 1 - array[:, ::-1].argsort(1, kind="stable")[:, ::-1]


def check(result, array, order):
    np.testing.assert_array_equal(result.indices.numpy(), order)
    np.testing.assert_array_equal(result.values.numpy(), np.take_along_axis(array, order, 1))


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("descending", [False, True])
def test_sort_is_stable(dtype, descending):
    for length in LENGTHS:
        array = rows(length, dtype)
        check(jt.from_numpy(array).sort(descending=descending), array, stable_order(array, descending))


@pytest.mark.parametrize("dtype", [np.float32, np.float16, np.float64, np.uint64, np.uint32, np.int8])
@pytest.mark.parametrize(("threads", "length"), [(1, 65_536), (11, 65_537), (64, 100_003)])
def test_long_rows_are_merged_from_pieces(dtype, threads, length, set_threads):
    set_threads(threads)
    array = rows(length, dtype)
    for descending in (False, True):
        order = stable_order(array, descending)
        check(jt.from_numpy(array).sort(descending=descending), array, order)
    columns = jt.from_numpy(array[:1].repeat(2, 0).T.copy()).topk(length // 2, 0)
    np.testing.assert_array_equal(columns.indices.numpy().T, order[[0, 0], : length // 2])
    assert columns.values[:, 1].numpy().tobytes() == array[0, order[0, : length // 2]].tobytes()


@pytest.mark.parametrize("dtype", [np.float32, np.int64])
@pytest.mark.parametrize("largest", [False, True])
def test_topk_is_the_start_of_the_sorted_row(dtype, largest):
    for length in (38, 39, 100, 1000, 5001):
        array = rows(length, dtype)
        for k in {1, 2, 16, 30, length // 7, length}:
            check(jt.from_numpy(array).topk(k, largest=largest), array, stable_order(array, largest)[:, :k])


def test_signed_zeros_keep_their_order_and_signs():
    values, indices = jt.tensor([0.0, -0.0, -1.0, 0.0, -0.0]).sort()
    assert indices.tolist() == [2, 0, 1, 3, 4]
    assert np.signbit(values.numpy()).tolist() == [True, False, True, False, True]


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda x: x.topk(4), "k must be"),
        (lambda x: x.topk(-1), "k must be"),
        (lambda x: x.to(jt.complex64).sort(), "no order"),
        (lambda x: x[:1].expand(1 << 31).sort(), "at most"),
    ],
)
def test_bad_calls(call, words):
    with pytest.raises(RuntimeError, match=words):
        call(jt.ones(3))


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.uint64, np.int8])
def test_kthvalue_is_that_of_the_sorted_row(dtype):
    for length in (1, 9, 32, 33, 64, 65, 1000, 70_001):
        array = rows(length, dtype)
        order = stable_order(array, False)
        for k in {1, length // 3 + 1, length}:
            check(jt.from_numpy(array).kthvalue(k, keepdim=True), array, order[:, k - 1 : k])


def test_mode_of_long_runs_is_the_least_value_at_its_last_index():
    array = np.random.default_rng(0).permutation(np.repeat([5, 3, 4, -1, 9], [700, 1025, 1025, 1024, 1]))
    values, indices = jt.from_numpy(array).mode()
    assert (values.item(), indices.item()) == (3, np.flatnonzero(array == 3)[-1])


@pytest.mark.parametrize("count", [1, 3, 40])
def test_quantiles_by_selection_and_by_sorting(count):
    rng = np.random.default_rng(count)
    array, q = np.where(rng.random((3, 5000)) < 0.1, np.nan, rng.normal(size=(3, 5000))), rng.random(count)
    found = jt.from_numpy(array).nanquantile(jt.from_numpy(q), 1)
    np.testing.assert_allclose(found.numpy(), np.nanquantile(array, q, 1), rtol=1e-9)


def test_many_ties_share_the_gradient_of_a_half_median():
    x = jt.ones(1 << 17, dtype=jt.float16, requires_grad=True)
    x.median().backward()
    assert x.grad.float().sum().item() == 1


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda x: x.kthvalue(0), RuntimeError, "k must be"),
        (lambda x: x.kthvalue(4), RuntimeError, "k must be"),
        (lambda x: x[:0].median(0), IndexError, "non-zero size"),
        (lambda x: x.quantile(1.5), RuntimeError, "from 0 to 1"),
        (lambda x: x.quantile(jt.tensor([0.5, np.nan])), RuntimeError, "element 1"),
        (lambda x: x.quantile(0.5, interpolation="cubic"), RuntimeError, "interpolation must be"),
    ],
)
def test_bad_selections(call, error, words):
    with pytest.raises(error, match=words):
        call(jt.ones(3))
