"""At the benchmark's sizes, every operator gives the same bits on any number of threads, forward and backward."""

import zlib

import pytest

import jittensor
from bench.entries import load
from bench.operators import Trial

ENTRIES = load()
SLICE = 16


def pytest_generate_tests(metafunc):
    share = 1 if metafunc.config.getoption("--full") else SLICE
    # The elements of `empty` and its like are whatever the memory held.
    names = [name for name in ENTRIES if "empty" not in name and not name.startswith("resize")]
    metafunc.parametrize("name", [name for name in names if zlib.crc32(name.encode()) % share == 0])


@pytest.fixture(autouse=True)
def restored_thread_count():
    count = jittensor.get_num_threads()
    yield
    jittensor.set_num_threads(count)


def bits_of(name, threads):
    jittensor.set_num_threads(threads)
    jittensor.manual_seed(0)
    trial = Trial(jittensor, name, ENTRIES[name])
    tensors = trial.results()
    try:
        backward = trial.backward()
        tensors += [each for each in (backward() if backward else ()) if each is not None]
    except RuntimeError as error:
        if not any(words in str(error) for words in ("derivative", "in-place", "in place")):
            raise
    dense = [each.detach().to_dense().resolve_conj().contiguous().view(-1) for each in tensors]
    return [zlib.crc32(each.view(jittensor.uint8).numpy()) for each in dense if each.numel()]


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_same_bits(name):
    assert bits_of(name, 1) == bits_of(name, 3)
