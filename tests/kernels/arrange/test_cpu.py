"""Shapes, factories and flat indexing, where the table of cases does not reach."""

import itertools

import pytest
import torch

import jittensor as jt
from jittensor.autograd.forward import jvp
from tests.compare import assert_same


@pytest.mark.parametrize(("n", "r"), [(60, 2), (14, 5), (40, 39), (1, 3), (0, 2)])
def test_combinations_are_those_of_itertools(n, r):
    assert jt.combinations(jt.arange(n), r).tolist() == list(map(list, itertools.combinations(range(n), r)))
    if r < 9:
        expected = itertools.combinations_with_replacement(range(n), r)
        assert jt.combinations(jt.arange(n), r, True).tolist() == list(map(list, expected))


def test_too_many_combinations_are_refused_at_once():
    with pytest.raises(RuntimeError, match=r"^combinations: .*overflows"):
        jt.combinations(jt.arange(1000), 100)


def test_a_small_triangle_of_a_huge_matrix():
    size = 1 << 40
    assert jt.tril_indices(size, size, 2 - size).tolist() == [[size - 2, size - 1, size - 1], [0, 0, 1]]
    assert jt.triu_indices(size, size, size - 2).tolist() == [[0, 0, 1], [size - 2, size - 1, size - 1]]
    assert (
        jt.tril_indices(2, 1, (1 << 63) - 1).tolist() == jt.triu_indices(2, 1, -(1 << 63)).tolist() == [[0, 1], [0, 0]]
    )


def test_runs_of_every_length():
    repeats = torch.arange(3000) * 7 % 23
    assert_same(jt.repeat_interleave(jt.tensor(repeats.tolist())), torch.repeat_interleave(repeats))


@pytest.mark.parametrize(
    ("view", "offset", "own", "source"),
    [
        (lambda x: x, 1, [1, 0, 3, 0, 5, 6], [2, 4]),
        (lambda x: x[2:5], 1, [0, 0, 1, 0, 3, 0], [0, 2]),
        (lambda x: x[::2], 2, [1, 0, 0, 0, 0, 0], [2, 3]),
    ],
)
def test_the_derivatives_of_as_strided_scatter(view, offset, own, source):
    def patched(x, y):
        return view(x).as_strided_scatter(y, (2,), (2,), offset)

    x, y = jt.zeros(6, requires_grad=True), jt.ones(2, requires_grad=True)
    result = patched(x, y)
    gradients = jt.autograd.grad(result, (x, y), jt.arange(1.0, len(result) + 1))
    assert [each.tolist() for each in gradients] == [own, source]
    tangents = jt.arange(6.0), jt.tensor([10.0, 20.0])
    assert jvp(patched, (x.detach(), y.detach()), tangents)[1][0].tolist() == patched(*tangents).tolist()


def test_as_strided_scatter_stays_within_the_storage():
    with pytest.raises(RuntimeError, match=r"^as_strided_scatter: .*out of bounds"):
        jt.zeros(4).as_strided_scatter(jt.ones(2), (2,), (4,))


def test_unsafe_parts_may_be_written_to_on_the_tape():
    x = jt.ones(4, requires_grad=True)
    first, second = (x * 1).unsafe_chunk(2)
    kept = second * second
    (first.mul_(3) + kept).sum().backward()
    assert x.grad.tolist() == [3, 3, 2, 2]


@pytest.mark.parametrize("arrange", [lambda x: x, lambda x: x.t()])
@pytest.mark.parametrize("bad", [6, -7])
def test_take_and_put_check_their_positions(arrange, bad):
    x, positions = arrange(jt.zeros(2, 3)), jt.tensor([0, bad])
    for call in (lambda: x.take(positions), lambda: x.put_(positions, jt.ones(2))):
        with pytest.raises(IndexError, match=f"index {bad} is out of bounds"):
            call()
    assert not x.any()


def test_masked_indexing_never_leaves_the_tensor():
    mask, far = jt.tensor([True, False, True]), [jt.tensor([1 << 40, -(1 << 40), 0])]
    assert jt._unsafe_masked_index(jt.tensor([1, 2]), mask, far, 7).tolist() == [2, 7, 1]
    assert jt._unsafe_masked_index(jt.zeros(0), jt.tensor(False), far, 7).tolist() == [7, 7, 7]
    assert jt._unsafe_masked_index_put_accumulate(jt.zeros(2), mask, far, jt.ones(3)).tolist() == [1, 1]


@pytest.mark.parametrize(
    ("call", "error"),
    [
        (lambda: jt.range(0, 4, 0), RuntimeError),
        (lambda: jt.range(0, 4, 0.5, dtype=jt.int32), ValueError),
        (lambda: jt.unravel_index(jt.tensor(1), (0, 2)), RuntimeError),
        (lambda: jt.ones(2, 2).slice_scatter(jt.ones(2)), RuntimeError),
        (lambda: jt.ones(2, 2, 3).fill_diagonal_(0), RuntimeError),
        (lambda: jt.meshgrid(jt.ones(2), indexing="ji"), RuntimeError),
    ],
)
def test_bad_calls(call, error):
    with pytest.raises(error):
        call()
