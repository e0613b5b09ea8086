"""Forms of calls that programs for PyTorch use, side by side with it."""

import pickle

import numpy as np
import pytest
import torch

import jittensor
from tests.compare import assert_same


def set_parts(library):
    z = library.tensor([1 + 2j, 3j])
    z.real, z.imag = library.tensor([5.0, 6.0]), 7
    return z


CASES = {
    "equal to an array": lambda t: t.arange(3.0) == np.array([0, 2, 2]),
    "array divided": lambda t: np.ones(2) / t.tensor([2.0, 4.0]),
    "number beyond the divisor's dtype": lambda t: t.div(300, t.tensor([7], dtype=t.uint8)),
    "NumPy number beyond it": lambda t: np.int64(300) / t.tensor(7, dtype=t.uint8),
    "strides of a resized out": lambda t: t.add(t.ones(2, 3).t(), 1, out=t.empty(0)).stride(),
    "pickled method": lambda t: pickle.loads(pickle.dumps(t.Tensor.neg))(t.ones(1)),
    "to a tensor by keyword": lambda t: t.ones(1).to(tensor=t.arange(1)),
    "sum to no dimensions": lambda t: t.tensor(1, dtype=t.int8).sum_to_size(()),
    "meta bounds": lambda t: t.linspace(t.empty((), device="meta"), 1, 4, device="meta").shape,
    "keyword to an operator": lambda t: t.ones(1).__rsub__(1, alpha=2),
    "set parts": set_parts,
}


@pytest.mark.parametrize("name", CASES)
def test_as_in_pytorch(name):
    assert_same(CASES[name](jittensor), CASES[name](torch))


REFUSED = {
    "plus on bool": (RuntimeError, lambda t: +t.tensor(True)),
    "dtype as text": (TypeError, lambda t: t.tensor([1], dtype="float32")),
    "step that truncates to 0": (ValueError, lambda t: t.arange(0, 4, 0.5, out=t.empty(0, dtype=t.int64))),
}


@pytest.mark.parametrize("library", [jittensor, torch])
@pytest.mark.parametrize("name", REFUSED)
def test_refused_as_in_pytorch(name, library):
    error, call = REFUSED[name]
    with pytest.raises(error):
        call(library)
