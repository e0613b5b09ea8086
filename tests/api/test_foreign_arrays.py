"""Awkward NumPy arrays, and PyTorch's tensors. Devices and capsules' forms are in tests/cuda/test_exchange.py."""

import gc
import weakref

import numpy as np
import pytest
import torch

import jittensor as jt
from jittensor.core.dtypes import ORDINARY


def read_only():
    array = np.arange(6.0)
    array.flags.writeable = False
    return array


def shifted(dtype, offset):
    array = np.zeros(40 * np.dtype(dtype).itemsize + offset, np.uint8)[offset:].view(dtype)
    array[:] = range(40)
    return array


# With the warning or the error of from_numpy, and of from_dlpack.
UNSHAREABLE = {
    "read-only": (read_only, UserWarning, UserWarning),
    "broadcast": (lambda: np.broadcast_to(np.arange(3.0), (2, 3)), UserWarning, UserWarning),
    "reversed": (lambda: np.arange(12.0).reshape(3, 4)[::-1, ::-2], ValueError, UserWarning),
    "misaligned": (lambda: shifted("f8", 1), ValueError, BufferError),
    "field": (lambda: np.array([(1, 2.0), (3, 4.0)], "i1,f8")["f1"], ValueError, BufferError),
    "swapped": (lambda: np.arange(3, dtype=">f8"), ValueError, BufferError),
    "swapped 0-d": (lambda: np.array(3, ">f8"), ValueError, BufferError),
}
SHAREABLE = {
    "0-d": lambda: np.array(2.0),
    "by columns": lambda: np.asfortranarray(np.arange(6.0).reshape(2, 3)),
    "one reversed row": lambda: np.arange(3.0)[None][::-1],
    "repeated": lambda: np.lib.stride_tricks.as_strided(np.arange(3.0), (2, 3), (0, 8)),
    "complex aligned as its parts": lambda: shifted("c16", 8),
    "bool": lambda: np.array([True, False]),
}
SHARERS = [jt.from_numpy, jt.as_tensor, jt.asarray, jt.from_dlpack]


def assert_is_copy(x, array):
    values = array.tolist()
    assert x.tolist() == values and x.dtype is jt.float64
    x.fill_(-1)
    assert array.tolist() == values


@pytest.mark.parametrize("case", UNSHAREABLE)
def test_what_cannot_be_shared_is_copied_or_refused(case):
    make, *outcomes = UNSHAREABLE[case]
    array = make()
    for copy in (jt.tensor, jt.as_tensor, jt.asarray):
        assert_is_copy(copy(array), array)
    with pytest.raises(ValueError, match="cannot be shared"):
        jt.asarray(array, copy=False)
    for share, outcome in zip((jt.from_numpy, jt.from_dlpack), outcomes, strict=True):
        with pytest.warns(outcome, match="a copy") if outcome is UserWarning else pytest.raises(outcome):
            assert_is_copy(share(array), array)


@pytest.mark.parametrize("case", SHAREABLE)
def test_other_arrays_are_shared(case):
    array = SHAREABLE[case]()
    for share in SHARERS:
        x = share(array)
        assert x.data_ptr() == array.ctypes.data and x.clone().tolist() == array.tolist()
    assert jt.tensor(array).data_ptr() != array.ctypes.data


@pytest.mark.parametrize("share", SHARERS)
def test_empty_arrays_keep_their_shape(share):
    x = share(np.zeros((0, 3))[:, ::-1][:, :1])
    assert x.shape == x.numpy().shape == np.from_dlpack(x).shape == torch.from_dlpack(x).shape == (0, 1)


def test_a_write_through_repeated_elements_is_refused():
    with pytest.raises(RuntimeError, match="more than one element"):
        jt.from_numpy(SHAREABLE["repeated"]()).add_(1)


@pytest.mark.parametrize("name", sorted(ORDINARY.keys() - {"bfloat16"}))
def test_every_dtype_of_numpy_is_shared_both_ways(name):
    array = np.array([0, 1, 1], name)
    x = jt.from_dlpack(array)
    for back in (np.from_dlpack(x), x.numpy()):
        assert x.dtype is ORDINARY[name] and back.dtype == array.dtype and back.ctypes.data == array.ctypes.data
    x.numpy()[0] = 1
    assert x.tolist() == array.tolist() == [1, 1, 1]


@pytest.mark.parametrize("there", [torch.from_dlpack, np.from_dlpack, np.asarray])
@pytest.mark.parametrize("back", [jt.from_dlpack, jt.as_tensor])
def test_memory_lives_as_long_as_its_last_user(there, back):
    array = np.arange(4.0)
    alive, last = weakref.ref(array), back(there(jt.from_numpy(array))[1:])
    del array
    gc.collect(0)
    assert alive() is not None and last.tolist() == [1, 2, 3]
    del last
    assert alive() is None


def test_constructors_take_pytorchs_tensors():
    theirs = torch.arange(6, dtype=torch.bfloat16).view(2, 3).T
    shared = [jt.as_tensor(theirs), jt.asarray(theirs, copy=False), jt.asarray(torch.to_dlpack(theirs))]
    copies = [jt.tensor(theirs), jt.asarray(theirs, copy=True), jt.as_tensor(theirs, jt.float64)]
    before = theirs.tolist()
    theirs += 1
    assert all(x.tolist() == theirs.tolist() and x.dtype is jt.bfloat16 for x in shared)
    assert all(x.tolist() == before for x in copies) and copies[2].dtype is jt.float64
    assert jt.asarray(theirs, requires_grad=True).requires_grad
    with pytest.raises(ValueError, match="copy is False"):
        jt.asarray(theirs, dtype=jt.float64, copy=False)


def test_pytorch_cannot_take_a_capsule_twice():
    capsule = jt.to_dlpack(x := jt.ones(2, requires_grad=True))
    assert torch.from_dlpack(capsule).data_ptr() == x.data_ptr()
    for consume in (torch.from_dlpack, jt.from_dlpack):
        with pytest.raises(RuntimeError, match="once"):
            consume(capsule)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: jt.from_dlpack(torch.ones(1, requires_grad=True)), "require gradient"),
        (lambda: torch.from_dlpack(jt.ones(1, requires_grad=True)), "requires grad"),
        (lambda: jt.from_dlpack(torch.tensor([1j]).conj().imag), "resolve_neg"),
        (lambda: np.from_dlpack(jt.sparse_coo_tensor([[0]], [1.0], (2,))), "only dense"),
    ],
)
def test_what_dlpack_cannot_describe_is_refused(call, message):
    with pytest.raises(BufferError, match=message):
        call()
