import pickle

import numpy as np
import pytest

import jittensor as jt


def test_keywords_aliases_and_spread_sizes():
    x = jt.ones(2, 3)
    assert jt.sum(input=x, axis=1, keepdims=True).shape == x.sum(1, True).shape == (2, 1)
    assert x.view(3, 2).shape == x.view([3, 2]).shape == x.view(size=(3, -1)).shape == (3, 2)
    assert jt.zeros(1, 2, 3, 4, 5, dtype=int).dtype is jt.int64


def test_numpy_scalars_and_small_tensors_stand_for_numbers():
    x = jt.ones(4)
    assert x.view(np.int64(2), jt.tensor(2)).shape == (2, 2)
    assert (x * np.float32(2)).tolist() == x.add(x, alpha=jt.tensor(1)).tolist() == [2] * 4
    assert jt.mul(2, x).dtype is jt.float32
    assert jt.sub(5, 2).item() == 3


def test_equal_numbers_of_different_types_do_not_share_a_plan():
    x = jt.tensor([True])
    assert [(x * number).dtype for number in (True, 1, 1.0, 1 + 0j)] == [jt.bool, jt.int64, jt.float32, jt.complex64]


def test_plans_follow_the_default_dtype():
    x = jt.arange(2)
    assert (x * 0.5).dtype is jt.float32
    jt.set_default_dtype(jt.float64)
    try:
        assert (x * 0.5).dtype is jt.zeros(1).dtype is jt.float64
    finally:
        jt.set_default_dtype(jt.float32)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x: x.view(2.0, 3), TypeError, "view: received an invalid combination"),
        (lambda x: x.view((2.0, 3)), TypeError, "view: expected a sequence of integers"),
        (lambda x: x.sum(nonsense=1), TypeError, "nonsense=int"),
        (lambda x: x.sum(1, dim=1), TypeError, "sum: received"),
        (lambda x: jt.cat([x, 1]), TypeError, "cat: expected a Tensor as element 1"),
        (lambda x: x + "a", TypeError, "unsupported operand"),
        (lambda x: x + 2**70, OverflowError, "64 bits"),
        (lambda x: x + jt.ones(4), RuntimeError, r"add: .*self: float32\[2, 3\], other: float32\[4\]"),
        (lambda x: x.flatten(0, 5), IndexError, "flatten: Dimension out of range"),
        (lambda x: x + jt.ones(3, device="meta"), RuntimeError, "same device"),
        (lambda x: x.to("cuda:7"), RuntimeError, "cuda"),
        (lambda x: x.long().add_(0.5), RuntimeError, "can't be cast"),
        (lambda x: x[0].add_(x), RuntimeError, "doesn't match"),
        (lambda x: jt.empty(2**40, 2**40), RuntimeError, "overflows"),
        (lambda x: jt.empty(2**58), jt.OutOfMemoryError, "cannot allocate"),
        (lambda x: x.as_strided((7,), (1,)), RuntimeError, "out of bounds"),
        (lambda x: x.byte().fill_(256), RuntimeError, "without overflow"),
    ],
)
def test_errors_name_the_operator_and_the_cause(call, error, message):
    with pytest.raises(error, match=message):
        call(jt.ones(2, 3))


def test_out_is_resized_and_returned():
    out = jt.empty(0, dtype=jt.float64)
    assert jt.add(jt.ones(2), 1, out=out) is out
    assert (out.tolist(), out.dtype) == ([2, 2], jt.float64)
    with pytest.warns(UserWarning, match="resized"):
        assert jt.arange(3, out=out).tolist() == [0, 1, 2]
    values, indices = jt.empty(0), jt.empty(0, dtype=jt.int64)
    assert jt.max(jt.tensor([[1.0, 5.0]]), 1, out=(values, indices)).indices is indices
    assert (values.tolist(), indices.tolist()) == ([5], [1])


def test_named_results():
    result = jt.tensor([[1.0, 5.0]]).max(1)
    assert type(pickle.loads(pickle.dumps(result))) is jt.return_types.max
    assert (result.values.tolist(), result.indices.tolist()) == ([5], [1])


def test_overloads_by_name():
    add = jt.ops.aten.add
    assert str(add.Tensor._schema) == "aten::add.Tensor(Tensor self, Tensor other, *, Scalar alpha=1) -> Tensor"
    assert {"Tensor", "Scalar", "out"} <= set(add.overloads())
    assert add.Scalar(jt.ones(1), 2, 3).item() == 7
    assert jt.ops.aten.exp.default(jt.zeros(1)).item() == 1
    assert "add.Tensor(Tensor self" in jt.add.__doc__
