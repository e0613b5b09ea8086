import itertools
import pickle

import pytest
import torch

import jittensor as jt
from jittensor.core import dtypes, memory
from tests.compare import short
from tests.operators.table import ALL


def test_promotion_equals_pytorch():
    def promoted(library, a, b):
        x, y = (library.ones(1, dtype=getattr(library, name)) for name in (a, b))
        pairs = [(x, y), (x, y[0]), (x[0], y[0]), *[(z, number) for z in (x, x[0]) for number in (True, 1, 1.0, 1j)]]
        # There is no complex32 here: complex64 takes its place.
        return [short(library.result_type(*pair)).replace("complex32", "complex64") for pair in pairs]

    for a, b in itertools.product(ALL, ALL):
        assert promoted(jt, a, b) == promoted(torch, a, b), (a, b)


@pytest.mark.parametrize("name", [name for name in ALL if name != "bool"])
def test_limits_equal_pytorch(name):
    kind = "iinfo" if "int" in name else "finfo"
    ours, theirs = (getattr(library, kind)(getattr(library, name)) for library in (jt, torch))
    assert vars(ours) == pytest.approx({field: getattr(theirs, field) for field in vars(ours)})


def test_constants_keep_their_identity_through_pickle():
    for constant in (*dtypes.BY_NAME.values(), jt.strided, jt.channels_last, jt.device("cuda:1")):
        assert pickle.loads(pickle.dumps(constant)) is constant


@pytest.mark.parametrize("text", ["gpu", "cuda:", "cuda:-1", "cpu:x", "", "cuda:1:2"])
def test_bad_devices(text):
    with pytest.raises(RuntimeError, match="device"):
        jt.device(text)


def test_size_stays_a_size():
    shape = jt.empty(2, 3, 4).shape
    assert (shape[1:].numel(), (shape + (5,)).numel(), shape[0]) == (12, 120, 2)


def test_a_freed_block_is_reused():
    address = jt.empty(12_345).data_ptr()
    assert jt.empty(12_345).data_ptr() == address
    assert address % memory.ALIGNMENT == 0


def test_the_pool_is_bounded_by_its_peak():
    pool = memory.HostPool()
    for megabytes in range(1, 100):
        bin = pool.bin(megabytes << 20)
        bin.append(bin.take())
        assert pool.reserved_bytes <= 2 * pool.peak_bytes + memory.SLACK_BYTES
    pool.empty()
    assert pool.reserved_bytes == 0


def test_a_large_free_block_serves_a_smaller_size_and_returns():
    pool = memory.HostPool()
    large, small, tiny = [pool.bin(megabytes << 20) for megabytes in (32, 8, 4)]
    large.append(address := large.take())
    assert small.take() == address
    assert pool.used_bytes() == 32 << 20
    small.append(address)
    assert pool.used_bytes() == 0
    tiny.append(other := tiny.take())
    assert other != address
    assert large.take() == address
    small.append(address)
    pool.empty()
    assert (pool.reserved_bytes, pool.capacities) == (0, {})


def test_a_storage_grows_but_never_shrinks():
    x = jt.arange(4, dtype=jt.uint8)
    storage = x.untyped_storage()
    assert storage.resize_(4) is storage.resize_(1 << 20) is storage
    assert (storage.nbytes(), x.tolist()) == (1 << 20, [0, 1, 2, 3])
    with pytest.raises(RuntimeError, match="resize_: cannot shrink"):
        storage.resize_(0)
