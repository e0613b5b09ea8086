"""`x[...]` beside PyTorch, bad indices, the order of repeated writes, and long lists of parts."""

import numpy as np
import pytest
import torch

import jittensor as jt
from jittensor.core import state
from jittensor.dispatch import operator
from jittensor.kernels.arrange import walk
from tests.compare import assert_same

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.fixture(params=["in ranges", "by item"])
def either_loop(request, monkeypatch):
    """The CPU's kernels, and then the portable ones that other devices run."""
    if request.param == "by item":
        monkeypatch.setattr(walk, "runs_in_ranges", lambda plan: False)
    state.invalidate_plans()
    yield
    state.invalidate_plans()


def random_index(rng, shape):
    """A tuple of every kind of part, now and then a wrong one. Arrays stand for tensors."""
    parts, dim = [], 0
    picked = tuple(rng.integers(1, 4, rng.integers(1, 3)))
    while dim < len(shape) + (rng.random() < 0.02) and rng.random() < 0.85:
        size = (*shape, 2)[min(dim, len(shape))]
        reach = max(1, size + (rng.random() < 0.03))
        kind = rng.choice(["int", "slice", "tensor", "tensor", "list", "mask", "0-d", "none", "bool", "rest"])
        if kind in ("int", "0-d"):
            part = rng.integers(-reach, reach)
            part = int(part) if kind == "int" else np.array(part)
        elif kind == "slice":
            part = slice(*[None if rng.random() < 0.5 else int(rng.integers(low, 6)) for low in (-5, -5, 1)])
        elif kind in ("tensor", "list"):
            part = rng.integers(-reach, reach, picked[rng.integers(len(picked)) :])
            part = part.tolist() if kind == "list" else part.astype(rng.choice(["int64", "int32"]))
        elif kind == "mask":
            part = rng.random((*shape, 2)[dim : dim + rng.integers(1, 3)]) < 0.6
            dim += part.ndim - 1
        elif kind == "rest":
            if any(each is ... for each in parts):
                continue
            return (*parts, ..., *[each for each in random_index(rng, shape[-1:]) if each is not ...])
        else:
            part, dim = None if kind == "none" else bool(rng.random() < 0.9), dim - 1
        parts.append(part)
        dim += 1
    return tuple(parts)


def outcome(function, library, data, index, *others):
    index = tuple(library.tensor(part) if isinstance(part, np.ndarray) else part for part in index)
    try:
        return function(library, library.tensor(data, requires_grad=True), index, *others)
    except (IndexError, RuntimeError) as error:
        return type(error).__name__


def uneven(library, shape):
    return library.tensor(np.arange(1.0, 1 + np.prod(shape)).reshape(shape))


def read(library, x, index):
    picked = x[index]
    is_view = picked._base is not None and picked.untyped_storage().data_ptr() == x.untyped_storage().data_ptr()
    gradient = library.autograd.grad(picked, x, uneven(library, picked.shape))
    return picked, x.detach()[index], is_view and picked.numel() > 0, gradient


def write(library, x, index, dropped):
    target = x.clone()
    value = uneven(library, target[index].shape[dropped:]).requires_grad_()
    target[index] = value
    filled = x.detach().clone()
    filled[index] = -2
    filled[index] += 1
    return target, filled, library.autograd.grad(target, (x, value), uneven(library, x.shape))


@pytest.mark.parametrize("seed", range(3))
def test_reading_and_writing_match_pytorch(seed, either_loop):
    rng = np.random.default_rng(seed)
    for _ in range(80):
        data = rng.standard_normal(rng.choice([1, 2, 3, 4, 19], rng.integers(5), p=[0.1, 0.3, 0.3, 0.2, 0.1]))
        index, dropped = random_index(rng, data.shape), int(rng.choice([0, 0, 1, 9]))
        try:
            for function, others in ((read, ()), (write, (dropped,))):
                assert_same(*[outcome(function, library, data, index, *others) for library in (jt, torch)])
        except AssertionError as error:
            error.add_note(f"{function.__name__}: shape {data.shape}, index {index}")
            raise


@pytest.mark.parametrize(
    "index",
    [
        [2, 0],
        [],
        [[0, 1], [1, 2]],
        range(2),
        np.array([2, 0], "int16")[::-1].copy(),
        np.int64(1),
        [True, False, True],
        slice(np.int64(1), None),
        slice(None, 2**70),
        (..., ...),
        True,
        None,
    ],
    ids=repr,
)
def test_python_and_numpy_indices(index):
    assert_same(*[library.arange(12).view(3, 4)[index] for library in (jt, torch)])


@pytest.mark.parametrize(
    ("index", "error"),
    [
        (3, IndexError),
        (1.0, IndexError),
        ((0, 0, 0), IndexError),
        ((0, 0, slice(None)), IndexError),
        ([-4], IndexError),
        ([True, False], IndexError),
        (([0, 1], [0, 1, 2]), IndexError),
        (slice(None, None, -1), ValueError),
        (slice(0.5, 2), TypeError),
    ],
)
def test_bad_subscripts(index, error):
    for library in (jt, torch):
        with pytest.raises(error):
            library.zeros(3, 4)[index]


WRITES = {
    "index_put_": lambda x, i, v: x.index_put_((i,), v),
    "index_put_ adding": lambda x, i, v: x.index_put_((i,), v, True),
    "index_add_": lambda x, i, v: x.index_add_(0, i, v),
    "index_copy_": lambda x, i, v: x.index_copy_(0, i, v),
    "index_fill_": lambda x, i, v: x.index_fill_(0, i, 1),
    "scatter_": lambda x, i, v: x.scatter_(0, i[:, None].expand_as(v), v),
    "scatter_add_": lambda x, i, v: x.scatter_add_(0, i[:, None].expand_as(v).contiguous(), v),
}
READS = {
    "index": lambda x, i, v: x[i],
    "index_select": lambda x, i, v: x.index_select(0, i),
    "index_select of columns": lambda x, i, v: x.index_select(1, i),
    "gather": lambda x, i, v: x.gather(0, i[:, None]),
}


@pytest.mark.parametrize("bad", [4, -5, 2**62, -(2**63)])
@pytest.mark.parametrize("name", WRITES | READS)
def test_a_bad_index_raises_and_writes_nothing(name, bad):
    errors = []
    for library in (torch, jt):
        backing = library.zeros(3, 4, 4)
        with pytest.raises((IndexError, RuntimeError)) as caught:
            (WRITES | READS)[name](backing[1], library.tensor([0, 1, bad]), library.ones(3, 4))
        errors.append(caught.type)
    assert errors[0] is errors[1]
    assert f"index {bad} is out of bounds" in str(caught.value)
    assert not backing.numpy().any()


@pytest.mark.parametrize(("rows", "count", "columns"), [(2_000_000, 20_000, 1), (37, 3000, 70), (37, 40, 9000)])
@pytest.mark.parametrize("name", [name for name in WRITES if name != "index_fill_"])
def test_repeated_indices_are_taken_in_order_at_any_thread_count(name, rows, count, columns, either_loop):
    rng = np.random.default_rng(0)
    index, values = rng.integers(37, size=count) * (rows // 37), rng.standard_normal((count, columns), dtype=np.float32)
    expected = np.zeros((rows, columns), np.float32)
    if "add" in name:
        np.add.at(expected, index, values)
    else:
        expected[index] = values
    threads = jt.get_num_threads()
    try:
        for each in (1, 2, 3):
            jt.set_num_threads(each)
            got = WRITES[name](jt.zeros(rows, columns), jt.tensor(index), jt.tensor(values))
            np.testing.assert_array_equal(got.numpy(), expected)
    finally:
        jt.set_num_threads(threads)


@pytest.mark.parametrize("name", [name for name in WRITES if "add" in name])
@pytest.mark.parametrize("columns", [1, 3])
def test_long_sums_into_few_elements(name, columns, either_loop):
    rng = np.random.default_rng(0)
    index, values = rng.integers(37, size=150_003), rng.standard_normal((150_003, columns), dtype=np.float32)
    expected = np.ones((37, columns))
    np.add.at(expected, index, values)
    threads, results = jt.get_num_threads(), []
    try:
        for each in (1, 2, 3):
            jt.set_num_threads(each)
            results.append(WRITES[name](jt.ones(columns, 37).t(), jt.tensor(index), jt.tensor(values)).tolist())
    finally:
        jt.set_num_threads(threads)
    assert results[0] == results[1] == results[2]
    np.testing.assert_allclose(results[0], expected, atol=1e-3)


def test_a_source_that_overlaps_the_target():
    x = jt.arange(4.0)
    with pytest.raises(RuntimeError):
        x.index_add_(0, jt.tensor([1, 2]), x[:2])
    x[x > 1] = x[1]
    x[:2] = x[1]
    assert x.tolist() == [1] * 4


def test_half_embedding_gradients_are_summed_in_single_precision():
    weight = jt.zeros(2, 3, dtype=jt.bfloat16, requires_grad=True)
    jt.nn.functional.embedding(jt.ones(4096, dtype=jt.int64), weight).sum().backward()
    assert weight.grad.tolist() == [[0] * 3, [4096] * 3]


def test_scatter_gives_no_gradient_to_the_unused_source():
    source = jt.ones(2, 3, requires_grad=True)
    jt.zeros(2, 2).scatter_add(1, jt.tensor([[1, 0]]), source).backward(jt.tensor([[1.0, 2], [3, 4]]))
    assert source.grad.tolist() == [[2, 1, 0], [0, 0, 0]]


@pytest.mark.parametrize("repeats", [[2, -1], [1, -1], [2**62] * 4])
def test_bad_repeats(repeats):
    with pytest.raises(RuntimeError):
        jt.repeat_interleave(jt.tensor(repeats))


def test_thousands_of_ragged_parts_take_one_plan():
    rng = np.random.default_rng(0)
    parts = [rng.standard_normal((3, size), dtype=np.float32) for size in rng.integers(500, size=3000)]
    tensors, plans = list(map(jt.from_numpy, parts)), operator("jittensor::join_table_").plans
    before = plans.count
    np.testing.assert_array_equal(jt.cat(tensors, 1).numpy(), np.concatenate(parts, 1))
    assert plans.count == before + 1


@pytest.mark.parametrize("count", [2, 50])
@pytest.mark.parametrize("dim", range(4))
def test_cat_keeps_channels_last(dim, count):
    images = [
        library.arange(120.0).view(2, 3, 4, 5).contiguous(memory_format=library.channels_last)
        for library in (jt, torch)
    ]
    got, want = [library.cat([x, x + 1] * (count // 2), dim) for library, x in zip((jt, torch), images, strict=True)]
    assert_same(got, want)
    assert got.stride() == want.stride()
