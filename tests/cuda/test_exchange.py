"""DLPack and the CUDA array interface."""

import gc
import threading
import weakref
from types import SimpleNamespace

import numpy as np
import pytest
import torch

import jittensor as jt
from jittensor.core.dtypes import ORDINARY
from jittensor.runtime.cuda import session
from jittensor.utils.dlpack import from_dlpack, to_dlpack

VIEWS = [lambda x: x, lambda x: x.T[1:, ::2], lambda x: x[1, 2], lambda x: x[:0], lambda x: x[:1].expand(5, 4)]


def same_memory(a, b):
    return (a.data_ptr(), a.stride()) == (b.data_ptr(), b.stride()) or not a.numel()


@pytest.mark.parametrize("name", ORDINARY)
def test_every_dtype_reaches_pytorch_and_comes_back(name):
    x = jt.tensor([0, 1, 1], dtype=ORDINARY[name])
    theirs = torch.from_dlpack(x)
    back = jt.from_dlpack(theirs)
    assert theirs.dtype == getattr(torch, name) and back.dtype is x.dtype and theirs.tolist() == x.tolist()
    assert same_memory(x, theirs) and same_memory(x, back)
    there = x.cuda()
    assert jt.as_tensor(SimpleNamespace(__cuda_array_interface__=there.__cuda_array_interface__)).dtype is x.dtype
    assert name == "bfloat16" or there.__cuda_array_interface__["typestr"] == np.dtype(name).str


@pytest.mark.parametrize("view", VIEWS)
def test_views_are_shared(view):
    ours, theirs = view(jt.arange(12.0).view(3, 4)), view(torch.arange(12.0).view(3, 4))
    there = view(jt.arange(12.0, device="cuda").view(3, 4))
    pairs = [
        (ours, torch.from_dlpack(to_dlpack(ours))),
        (ours, jt.from_dlpack(np.from_dlpack(ours))),
        (theirs, from_dlpack(torch.utils.dlpack.to_dlpack(theirs))),
        (there, from_dlpack(there)),
        (there, from_dlpack(to_dlpack(there))),
        (there, jt.as_tensor(SimpleNamespace(__cuda_array_interface__=there.__cuda_array_interface__))),
    ]
    for source, result in pairs:
        assert same_memory(source, result) and result.tolist() == source.tolist() and result.shape == source.shape
        assert not source.numel() or result.is_cuda == source.is_cuda


def test_an_import_holds_its_producer_just_long_enough():
    array = np.arange(4.0)
    alive, view = weakref.ref(array), jt.from_dlpack(array)[1:]
    del array
    view += 1
    assert alive().tolist() == [0, 2, 3, 4]
    del view
    assert alive() is None


@pytest.mark.parametrize("export", [to_dlpack, from_dlpack, lambda x: x.__dlpack__(max_version=(1, 3))])
def test_an_export_holds_the_storage_just_long_enough(export):
    gc.collect()
    before = jt.cuda.memory_allocated()
    held = [export(jt.ones(128, device="cuda"))]
    assert jt.cuda.memory_allocated() == before + 512
    worker = threading.Thread(target=held.clear)
    worker.start()
    worker.join()
    with pytest.raises(ZeroDivisionError):
        print(export(jt.ones(128, device="cuda")), 1 / 0)
    assert jt.cuda.memory_allocated() == before


def test_what_cannot_be_shared_is_copied():
    fixed = np.arange(6.0).reshape(2, 3)
    fixed.flags.writeable = False
    for array, problem in [(fixed, "read-only"), (np.arange(6.0).reshape(2, 3)[::-1, ::-2], "negative stride")]:
        expected = array.tolist()
        with pytest.warns(UserWarning, match=problem):
            x = jt.from_dlpack(array)
        assert x.tolist() == jt.from_dlpack(array, copy=True).tolist() == expected
        x.zero_()
        assert array.tolist() == expected
        with pytest.raises(BufferError, match=problem):
            jt.from_dlpack(array, copy=False)


def test_copies_and_other_devices_on_request():
    x = jt.arange(3.0)
    assert not same_memory(x, from_dlpack(x, copy=True)) and not same_memory(x, from_dlpack(x.__dlpack__(copy=True)))
    there = from_dlpack(x.numpy(), device="cuda")
    assert there.__dlpack_device__() == (2, 0) and x.__dlpack_device__() == (1, 0)
    assert np.from_dlpack(there, device="cpu").tolist() == from_dlpack(there, device="cpu").tolist() == [0, 1, 2]
    with pytest.raises(ValueError, match="without a copy"):
        from_dlpack(there, device="cpu", copy=False)


def test_a_producer_from_before_version_1():
    x = torch.ones(2)
    old = SimpleNamespace(__dlpack__=lambda stream=None: x.__dlpack__(), __dlpack_device__=x.__dlpack_device__)
    assert same_memory(x, from_dlpack(old))


def used_capsule():
    from_dlpack(capsule := to_dlpack(jt.ones(1)))
    return capsule


def lent():
    to_dlpack(x := jt.ones(1))
    return x


def described(**changes):
    x = jt.ones(4, device="cuda")
    return SimpleNamespace(owner=x, __cuda_array_interface__=x.__cuda_array_interface__ | changes)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: from_dlpack(used_capsule()), RuntimeError, "only once"),
        (lambda: from_dlpack([1]), TypeError, "got list"),
        (lambda: from_dlpack(torch.zeros(1, dtype=torch.uint8).view(torch.float4_e2m1fn_x2)), BufferError, "no dtype"),
        (lambda: from_dlpack(np.zeros(9, np.uint8)[1:].view(np.int64)), BufferError, "not aligned"),
        (lambda: from_dlpack(jt.ones(1, requires_grad=True)), BufferError, "requires grad"),
        (lambda: to_dlpack(jt.ones(1, device="meta")), BufferError, "meta"),
        (lambda: jt.ones(1, device="meta").__dlpack__(), BufferError, "meta"),
        (lambda: jt.ones(1).__dlpack__(stream=5), ValueError, "None on the CPU"),
        (lambda: jt.ones(1).cuda().__dlpack__(stream=0), BufferError, "default stream is 1"),
        (lambda: jt.ones(1).__dlpack__(dl_device=(2, 0), copy=False), BufferError, "without a copy"),
        (lambda: lent().resize_(1000), RuntimeError, "cannot be resized"),
        (lambda: jt.ones(1).__cuda_array_interface__, AttributeError, "on cpu"),
        (lambda: jt.ones(1, requires_grad=True).cuda().__cuda_array_interface__, RuntimeError, "requires grad"),
        (lambda: jt.as_tensor(described(typestr=">f4")), TypeError, "'>f4'"),
        (lambda: jt.as_tensor(described(mask=described())), TypeError, "masked"),
        (lambda: jt.as_tensor(described(strides=(4, 4))), BufferError, "differ in length"),
        (lambda: jt.as_tensor(described(data=(jt.ones(4).data_ptr(), False))), ValueError, "not on any device"),
    ],
)
def test_refusals(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_cuda_arrays_are_copied_by_tensor_and_when_read_only():
    array = described()
    fixed = described(data=(array.owner.data_ptr(), True))
    with pytest.warns(UserWarning, match="read-only"):
        copies = [jt.tensor(array), jt.as_tensor(fixed), jt.as_tensor(array, jt.int64)]
    jt.as_tensor(array).zero_()
    assert array.owner.tolist() == [0] * 4 and all(each.is_cuda and each.tolist() == [1] * 4 for each in copies)


def test_consumers_wait_for_producers(monkeypatch):
    x, side, waits = jt.ones(2, device="cuda"), jt.cuda.Stream(), []
    monkeypatch.setattr(session, "order_after", lambda later, earlier: waits.append((later.handle, earlier.handle)))
    x.__dlpack__(), x.__dlpack__(stream=side.cuda_stream)
    assert x.__cuda_array_interface__["stream"] == 1 and x.__cuda_array_interface__["version"] == 3
    with side:
        x.__dlpack__(stream=None)
        array = SimpleNamespace(__cuda_array_interface__=x.__cuda_array_interface__)
    jt.as_tensor(array)
    assert waits == [(side.cuda_stream, 0), (0, side.cuda_stream), (0, side.cuda_stream)]
