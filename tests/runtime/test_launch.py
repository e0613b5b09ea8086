import os
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from jittensor.codegen.arguments import Address, Scratch, Word
from jittensor.codegen.vocabulary import Out, address_of
from jittensor.core import dtypes
from jittensor.runtime import threads
from jittensor.runtime.launch import Launch, bind


@pytest.fixture(autouse=True)
def four_threads():
    before = threads.get_num_threads()
    threads.set_num_threads(4)
    yield
    threads.set_num_threads(before)


def visit(start, stop, counts: Out, owners: Out, stamp, odd: Out, scratch: Out, size):
    """Adds `stamp` to each item by way of scratch memory, so that sharing it would show."""
    for i in range(start, stop):
        for k in range(size):
            scratch[k] = stamp + i
        odd[2] = 1
        for k in range(size):
            counts[i] += scratch[k] - i
        owners[i] = address_of(scratch)


def visit_all(items, stamp=1, size=3, repeats=1):
    counts, owners = np.zeros((2, items), np.int64)
    pointer, scratch = Address(dtypes.int64), (Scratch(dtypes.uint8, 3), Scratch(dtypes.int64, size))
    call, _ = bind(Launch(visit, items, 1e4, (pointer, pointer, Word(dtypes.int64), *scratch, size)))
    for _ in range(repeats):
        call(counts.ctypes.data, owners.ctypes.data, stamp)
    assert (counts == stamp * size * repeats).all()
    assert not (owners % 64).any()
    return len(set(owners.tolist()))


def uses_workers():
    return any(visit_all(64, size=20_000) > 1 for _ in range(500))


@pytest.mark.parametrize("count", [1, 2, 3, 7])
def test_every_item_runs_once(count):
    threads.set_num_threads(count)
    assert threads.get_num_threads() == count
    for items in (0, 1, 2, 5, 63, 1000, 20_001):
        assert visit_all(items, repeats=20) <= count


def test_sleeping_workers_wake():
    assert uses_workers()
    time.sleep(0.02)
    assert uses_workers()


def test_concurrent_callers_keep_their_scratch():
    with ThreadPoolExecutor(3) as executor:
        assert all(executor.map(lambda stamp: visit_all(50, stamp, 500, repeats=100), range(1, 7)))


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_starts_its_own_workers():
    assert uses_workers()
    if (child := os.fork()) == 0:
        try:
            os._exit(0 if uses_workers() else 1)
        finally:
            os._exit(2)
    assert os.waitpid(child, 0)[1] == 0


def test_bad_thread_counts():
    with pytest.raises(RuntimeError, match="set_num_threads: expects a positive integer"):
        threads.set_num_threads(0)


def test_words_convert_or_raise():
    def kernel(start, stop, out: Out, flag, integer, single, double, pair):
        out[0], out[1], out[2], out[3], out[4] = flag, integer, single, double, pair

    words = [Word(each) for each in (dtypes.bool, dtypes.int64, dtypes.float32, dtypes.float64, dtypes.complex128)]
    call, placeholders = bind(Launch(kernel, 1, 1.0, (Address(dtypes.complex128), *words)))
    assert placeholders[1:] == words
    out = np.zeros(5, np.complex128)
    assert call(out.ctypes.data, 0.5, 2**64 - 1, 0.1, -1, 1 - 2j) is None
    expected = [1, -1, float(np.float32(0.1)), -1, 1 - 2j]
    assert out.tolist() == expected
    for bad in ((0, 1.5, 0, 0, 0), (0, 0, "x", 0, 0), (0, 0, 0, 10**400, 0), (0, 0, 0, 0, None), (0,)):
        with pytest.raises((TypeError, OverflowError)):
            call(out.ctypes.data, *bad)
    assert out.tolist() == expected


def test_limits_are_refused():
    with pytest.raises(TypeError, match="cannot take an argument of type dict"):
        bind(Launch(visit, 1, 1.0, ({},)))
    with pytest.raises(ValueError, match="at most 1024"):
        bind(Launch(visit, 1, 1.0, (Address(dtypes.int64),) * 1025))
    with pytest.raises(MemoryError, match="scratch"):
        bind(Launch(visit, 1, 1.0, (Scratch(dtypes.int64, 1 << 60),)))
