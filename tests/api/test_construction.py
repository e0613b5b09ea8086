import copy
import gc
import pickle

import numpy as np
import pytest
import torch

import jittensor as jt
from tests.compare import assert_same

pytestmark = pytest.mark.filterwarnings("ignore:Creating a tensor from a list")


@pytest.mark.parametrize(
    "data",
    [
        3, 2.5, True, 1j, [], [[], []], [1, 2.0], [True, 2], (range(2), (3, 4)), [2**62 + 1], [1e39, float("nan")],
        np.float64(1), [np.float16(1), 2], np.arange(6).reshape(2, 3).T, [np.ones(2), np.zeros(2)], np.array(True),
    ],
    ids=repr,
)  # fmt: skip
def test_tensor_infers_as_pytorch_does(data):
    assert_same(jt.tensor(data), torch.tensor(data))


def test_tensor_converts_and_copies():
    array = np.ones(2)
    made = jt.tensor(array, dtype=jt.float64)
    array[0] = 5
    assert made.tolist() == [1, 1]
    assert jt.tensor([1.9, -1.9], dtype=jt.int8).tolist() == [1, -1]
    assert jt.tensor([0.1], dtype=jt.float64).item() == 0.1
    assert jt.tensor([jt.tensor(1), jt.tensor(2.5)]).tolist() == [1, 2.5]
    assert jt.tensor(np.arange(3, dtype=">i4")[::-1]).tolist() == [2, 1, 0]
    assert (jt.Tensor(2, 3).shape, jt.Tensor([1, 2]).dtype, jt.Tensor().shape) == ((2, 3), jt.float32, (0,))


def repeating(depth):
    data = [0]
    for _ in range(depth):
        data = [data, data]
    return data


def endless():
    data = []
    data.append(data)
    return data


@pytest.mark.parametrize(
    ("make", "error"),
    [
        (lambda: [[1, 2], [3]], ValueError),
        (lambda: [[1], 2], ValueError),
        (lambda: [1, [2]], ValueError),
        (lambda: ["a"], TypeError),
        (lambda: None, TypeError),
        (lambda: np.array(["a"]), TypeError),
        (lambda: [2**63], RuntimeError),
        (endless, ValueError),
        (lambda: repeating(55), RuntimeError),
    ],
)
def test_bad_data_is_refused(make, error):
    with pytest.raises(error):
        jt.tensor(make())


def test_numpy_shares_memory_both_ways_and_keeps_it_alive():
    array = np.arange(6.0).reshape(2, 3)
    jt.from_numpy(array)[1].mul_(2)
    jt.as_tensor(array)[0, 0] = 9
    assert array.tolist() == [[9, 1, 2], [6, 8, 10]]
    exported = jt.arange(6.0).view(2, 3).t().numpy()
    gc.collect()
    jt.zeros(6)
    assert exported.tolist() == [[0, 3], [1, 4], [2, 5]]


def test_shared_memory_cannot_be_moved():
    x = jt.ones(2)
    array = np.asarray(x)
    with pytest.raises(RuntimeError, match="cannot be resized"):
        x.resize_(1000)
    assert array.tolist() == [1, 1]


def test_a_read_only_array_is_never_written():
    array = np.frombuffer(b"\1\2", np.uint8)
    with pytest.warns(UserWarning, match="read-only"):
        jt.from_numpy(array).zero_()
    assert array.tolist() == [1, 2]


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda value: pickle.loads(pickle.dumps(value))])
def test_copies_keep_views_tied(duplicate):
    grid, weight = jt.arange(6.0).view(2, 3), jt.ones(1, requires_grad=True)
    new_grid, new_column, new_weight = duplicate([grid, grid[:, 1], weight])
    new_column.fill_(-1)
    assert (new_grid.tolist(), grid[0, 1].item()) == ([[0, -1, 2], [3, -1, 5]], 1)
    assert new_weight.requires_grad


def test_python_numbers():
    assert (float(jt.tensor([2.5])), int(jt.tensor(2.5)), [5, 6][jt.tensor(1)]) == (2.5, 2, 6)
    assert f"{jt.tensor(0.25):.1%}" == "25.0%"
    assert (2 - jt.ones(1)).item() == (2 ** jt.zeros(1)).item() == (2 / jt.full((1,), 2.0)).item() == 1
    with pytest.raises(RuntimeError, match="ambiguous"):
        bool(jt.ones(2))
