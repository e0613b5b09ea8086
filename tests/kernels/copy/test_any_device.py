"""`_lazy_clone` shares memory until either tensor is written, by whatever way."""

import copy
import threading

import numpy as np
import pytest

import jittensor
from jittensor.core.memory import HOST_POOL

WRITES = {
    "in place": lambda x: x.add_(1),
    "through a view": lambda x: x[1:].mul_(2),
    "by index": lambda x: x.__setitem__(jittensor.tensor([1], device=x.device), 7),
    "as out": lambda x: jittensor.neg(x + 1, out=x),
    "from the host": lambda x: x.copy_(jittensor.ones(4)),
    "at random": lambda x: x.uniform_(5, 6),
    "resized": lambda x: x.resize_(400).fill_(9),
    "as statistics": lambda x: jittensor.nn.functional.batch_norm(x.new_ones(3, 4), x, x + 1, training=True),
}


def address(x):
    return x.untyped_storage().address


@pytest.mark.parametrize("written", [0, 1, 2])
@pytest.mark.parametrize("how", WRITES)
def test_a_write_reaches_only_its_tensor(how, written, device):
    first = jittensor.arange(4.0, device=device)
    tensors = [first, first._lazy_clone(), first._lazy_clone()._lazy_clone()]
    assert (first + tensors[1]).tolist() == [0, 2, 4, 6]
    assert len(set(map(address, tensors))) == 1
    WRITES[how](tensors[written])
    assert [each.tolist() == [0, 1, 2, 3] for each in tensors] == [place != written for place in range(3)]
    assert len(set(map(address, tensors))) == 2


def test_the_last_user_keeps_the_block(device):
    x = jittensor.zeros(8, device=device)
    start, y, z = address(x), x._lazy_clone(), x._lazy_clone()
    del x
    y += 1
    z += 2
    assert (address(z), y.sum().item(), z.sum().item()) == (start, 8, 16)


def test_the_block_is_freed_once():
    HOST_POOL.empty()  # or a larger free block could serve
    before = HOST_POOL.used_bytes()
    for write in (False, True):
        x = jittensor.zeros(1 << 20)
        y = x._lazy_clone()
        assert HOST_POOL.used_bytes() - before < 5 << 20
        if write:
            x.add_(1), y.add_(1)
        del x, y
        assert abs(HOST_POOL.used_bytes() - before) < 1 << 20


def test_memory_that_another_library_can_write_is_not_shared():
    array = np.zeros(3, np.float32)
    own, lent = jittensor.zeros(3), jittensor.zeros(3)
    lent_array = lent.numpy()
    clones = [each._lazy_clone() for each in (jittensor.from_numpy(array), own, lent)]
    array[:], own.numpy()[:], lent_array[:] = 1, 1, 1
    assert [each.sum().item() for each in (*clones, own, lent)] == [0, 0, 0, 3, 3]
    assert own._lazy_clone().data_ptr() != own.data_ptr()


def test_it_keeps_the_geometry_and_the_tape(device):
    x = jittensor.arange(12.0, device=device).view(3, 4).requires_grad_()
    y = x[1:].t()._lazy_clone()
    assert (y.stride(), y.storage_offset(), copy.deepcopy(y.detach()).tolist()) == ((1, 4), 4, x[1:].t().tolist())
    y.mul_(3).sum().backward()
    assert x.grad.sum(1).tolist() == [0, 12, 12]
    assert (x._version, x.sum().item()) == (0, 66)


def test_threads_write_their_own_clones():
    x = jittensor.zeros(1000)
    clones = [x._lazy_clone() for _ in range(8)]
    threads = [threading.Thread(target=each.add_, args=(place,)) for place, each in enumerate(clones)]
    del x
    for each in threads:
        each.start()
    for each in threads:
        each.join()
    assert [each.mean().item() for each in clones] == list(range(8))
