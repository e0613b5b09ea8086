"""The caching allocator, and pinned memory."""

import itertools
import os
import random
import subprocess
import sys

import pytest

import jittensor as jt
from jittensor.core.storage import in_bin
from jittensor.runtime.cuda.allocator import SLACK_BYTES, Cache, block_size

MIB = 1 << 20


class Ledger(Cache):
    """A device that is only numbers. Its segments are neighbours, as a real one's often are."""

    def __init__(self, room=1 << 50):
        super().__init__(jt.device("cuda", 0))
        self.room, self.next_address, self.given = room, 1 << 30, {}

    def from_system(self, size):
        if sum(self.given.values()) + size > self.room:
            return 0
        self.given[self.next_address] = size
        self.next_address += size
        return self.next_address - size

    def to_system(self, addresses):
        for address in addresses:
            del self.given[address]

    def reclaim(self, wait):
        pass

    def new(self, size, stream=0):
        return in_bin(self[stream][block_size(size)], size)


@pytest.mark.parametrize("room", [1 << 50, 200 * MIB])
def test_blocks_never_overlap_and_all_come_back(room):
    cache, draw, live = Ledger(room), random.Random(0), []
    for step in range(6000):
        try:
            live.append(cache.new(int(2 ** draw.uniform(0, 25.5)), draw.randrange(2)))
        except jt.OutOfMemoryError:
            assert room < 1 << 50
        while len(live) > 40 or (live and draw.random() < 0.4):
            live.pop(draw.randrange(len(live)))
        if step % 20 == 0:
            spans = sorted((each.address, each.address + each.bin.size) for each in live)
            assert all(first[1] <= second[0] for first, second in itertools.pairwise(spans))
            assert all(any(at <= low and high <= at + size for at, size in cache.given.items()) for low, high in spans)
            assert cache.allocated_bytes == sum(high - low for low, high in spans)
    live.clear()
    cache.empty()
    assert not cache.given and cache.allocated_bytes == cache.reserved_bytes == 0


def training_step(cache, tokens):
    saved = [cache.new(tokens * width) for _ in range(12) for width in (3072, 9216, 4, 12288, tokens // 4)]
    while saved:
        cache.new(saved.pop().length)


def test_a_repeated_step_never_reaches_the_driver():
    cache = Ledger()
    training_step(cache, 4096)
    before = cache.segments_made
    for _ in range(5):
        training_step(cache, 4096)
    assert cache.segments_made == before and not cache.segments_freed


def test_varying_shapes_settle():
    cache, draw, counts = Ledger(), random.Random(1), []
    for _ in range(900):
        training_step(cache, draw.randrange(500, 8192))
        counts.append(cache.segments_made)
    assert counts[-1] - counts[600] <= 5
    assert cache.peak_reserved_bytes < 3.1 * cache.peak_allocated_bytes


def test_a_growing_tensor_leaves_no_trail():
    cache = Ledger()
    for size in range(1, 500):
        kept = cache.new(size * MIB)
    assert kept and cache.peak_reserved_bytes <= 3 * cache.peak_allocated_bytes + SLACK_BYTES + 2 * MIB


def test_statistics():
    jt.cuda.empty_cache()
    jt.cuda.reset_peak_memory_stats()
    allocated, reserved, before = jt.cuda.memory_allocated(), jt.cuda.memory_reserved(), jt.cuda.memory_stats()
    x, y = jt.empty(10, device="cuda"), jt.empty(64 * MIB, device="cuda")
    peak = allocated + 512 + 256 * MIB
    assert jt.cuda.memory_allocated() == peak
    assert jt.cuda.memory_stats()["allocation.all.current"] == before["allocation.all.current"] + 2
    del x, y
    assert jt.cuda.memory_allocated() == allocated and jt.cuda.memory_reserved() >= reserved + 256 * MIB
    assert jt.cuda.max_memory_allocated() == jt.cuda.memory_stats()["allocated_bytes.all.peak"] == peak
    jt.cuda.empty_cache()
    assert jt.cuda.memory_reserved() == reserved < jt.cuda.max_memory_reserved()
    jt.cuda.reset_peak_memory_stats()
    assert (jt.cuda.max_memory_allocated(), jt.cuda.max_memory_reserved()) == (allocated, reserved)


def test_a_small_device_frees_its_cache_before_it_gives_up():
    program = """if True:
        import jittensor as jt
        new = lambda mib: jt.empty(mib << 20, dtype=jt.uint8, device="cuda")
        kept = jt.ones(3, device="cuda")
        new(4), new(12), new(14)
        with jt.cuda.Stream():
            new(12).record_stream(jt.cuda.default_stream())
        large = new(28)
        assert jt.cuda.memory_stats()["num_alloc_retries"] and not jt.cuda.memory_stats()["num_ooms"]
        try:
            large + large
        except jt.cuda.OutOfMemoryError as error:
            print(error)
        del large
        assert (kept + kept).tolist() == [2, 2, 2] and new(28).is_cuda
    """
    settings = {"JITTENSOR_CUDA": "emulate", "JITTENSOR_EMULATED_MEMORY": str(40 * MIB)}
    output = subprocess.check_output([sys.executable, "-c", program], env=os.environ | settings, text=True)
    assert "add: CUDA out of memory" in output and "29,360,128 bytes" in output


def test_a_limit_on_the_process():
    jt.cuda.set_per_process_memory_fraction(0.0)
    try:
        with pytest.raises(jt.OutOfMemoryError):
            jt.empty(jt.cuda.memory_reserved() + 1, dtype=jt.uint8, device="cuda")
    finally:
        jt.cuda.set_per_process_memory_fraction(1.0)


@pytest.mark.parametrize(
    "make",
    [
        lambda **options: jt.zeros(2, 3, **options),
        lambda **options: jt.randn(2, requires_grad=True, **options),
        lambda **options: jt.ones_like(jt.ones(2), **options),
        lambda **options: jt.ones(2).new_full((0,), 1, **options),
        lambda **options: jt.tensor([1, 2], **options),
        lambda **options: jt.empty_strided((2, 2), (8, 2), **options),
    ],
)
def test_factories_pin(make):
    pinned, plain = make(pin_memory=True), make(pin_memory=False)
    assert pinned.is_pinned() and pinned.is_cpu and pinned.is_leaf and not plain.is_pinned()
    assert (pinned.stride(), pinned.requires_grad) == (plain.stride(), plain.requires_grad)
    with pytest.raises(RuntimeError, match="only dense CPU tensors"):
        make(pin_memory=True, device="cuda")


def test_pinning():
    x = jt.arange(6.0, requires_grad=True)
    pinned = x.view(2, 3).T.pin_memory()
    assert pinned.pin_memory() is pinned and pinned[1].is_pinned() and not pinned.clone().is_pinned()
    assert not pinned.cuda().is_pinned() and x.expand(2, 6).pin_memory().tolist() == [x.tolist()] * 2
    pinned.sum().backward()
    assert x.grad.tolist() == [1] * 6


@pytest.mark.parametrize("pin", [False, True])
@pytest.mark.parametrize("dtype", [jt.float32, jt.float64])
def test_copies_that_do_not_block(pin, dtype):
    host, back = jt.arange(12.0, pin_memory=pin).view(3, 4), jt.empty(3, 4, pin_memory=pin)
    there = host.to("cuda", dtype, non_blocking=True)
    assert there[:, ::2].to("cpu", non_blocking=True).tolist() == host[:, ::2].tolist()
    back.copy_(there, non_blocking=True)
    jt.cuda.synchronize()
    assert back.tolist() == host.tolist()
