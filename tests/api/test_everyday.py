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


def share_a_buffer(library):
    data = bytearray(range(16))
    library.frombuffer(data, dtype=library.int16, count=2, offset=4).add_(1)
    return list(data)


def share_an_array(library):
    array = np.zeros(2)
    library.asarray(array).add_(1)
    library.asarray(array, copy=True).add_(5)
    return array.tolist()


def set_storage(library):
    source, a, b = library.arange(6.0), library.empty(0), library.empty(0)
    a.set_(source[1:]).add_(1)
    b.set_(source.untyped_storage(), 1, (2, 2), (1, 2))
    return source, b, a.is_set_to(source[1:]), a.is_set_to(source), library.ones(2).set_()


CASES = {
    "frombuffer": share_a_buffer,
    "asarray": share_an_array,
    "set_": set_storage,
    "typed tensors": lambda t: (t.LongTensor([1]), t.FloatTensor(2, 3).shape, isinstance(t.ones(1), t.FloatTensor)),
    "type": lambda t: [t.ones(1).type(each) for each in (None, t.int8, t.DoubleTensor, "torch.BoolTensor")],
    "new": lambda t: (t.arange(2).new([3, 4]), t.arange(2).new(2, 5).shape, t.arange(2).new()),
    "atleast": lambda t: (t.atleast_1d(t.tensor(1)), t.atleast_2d(t.ones(2), t.ones(())), t.atleast_3d([t.ones(2)])),
    "aliases": lambda t: (t.ones(1, 2).swapdims(0, 1), t.ones(1, 2, 3).moveaxis(0, 2), t.view_copy(t.ones(2), (1, 2))),
    "is_same_size": lambda t: (t.ones(2).is_same_size(t.zeros(2)), t.is_same_size(t.ones(2), t.ones(2, 1))),
    "kinds": lambda t: (t.ones(1).is_mps, t.ones(1).is_nested),
    "default device": lambda t: t.get_default_device(),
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
    "count beyond a buffer": (ValueError, lambda t: t.frombuffer(bytearray(7), dtype=t.int32, count=2)),
    "copy forbidden": (ValueError, lambda t: t.asarray(t.ones(1), dtype=t.int8, copy=False)),
    "negative storage offset": (RuntimeError, lambda t: t.ones(1).set_(t.ones(2).untyped_storage(), -1, (1,), (1,))),
    "unknown type": (ValueError, lambda t: t.ones(1).type("Float")),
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


def test_python_functions_of_elements():
    results = []
    for t in (jittensor, torch):
        x, y = t.arange(6.0).view(2, 3).T, t.tensor([1.0, -1.0])
        results.append(x.apply_(abs).map_(y, lambda a, b: a * b).map2_(y, y, lambda *terms: sum(terms)))
    assert_same(*results)
