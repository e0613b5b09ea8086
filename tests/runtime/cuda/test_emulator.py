"""The emulator computes what a device would, and refuses what a device would."""

import pytest

import jittensor as jt
from jittensor.codegen.arguments import Address, Scratch, Status, Word
from jittensor.codegen.cuda.vocabulary import (
    add_atomically,
    ballot,
    block_index,
    block_reduce,
    block_size,
    lane_index,
    load_wide,
    shuffle_from,
    shuffle_xor,
    store_wide,
    sync_block,
    thread_index,
)
from jittensor.codegen.vocabulary import Out, report
from jittensor.runtime.cuda import launch, session
from jittensor.runtime.cuda.interface import AcceleratorError
from jittensor.runtime.launch import Launch

only_emulated = pytest.mark.skipif("not session.is_emulated()", reason="a real device would lose its context")


def run(kernel, x, *arguments, blocks=1, threads=64, values=(), **options):
    device = jt.device("cuda", 0)
    described = Launch(kernel, blocks, 0.0, (Address(x.dtype), *arguments), threads=threads, device=device)
    launch.bind(described, **options)[0](session.enter(device), x.data_ptr(), *values)
    return x.tolist()


def reverse_blocks(x: Out, shared):
    mine = x + block_index() * block_size() + thread_index()
    shared[thread_index()] = mine[0]
    sync_block()
    mine[0] = shared[block_size() - 1 - thread_index()]


def test_shared_memory_and_barriers():
    got = run(reverse_blocks, jt.arange(128.0, device="cuda"), Scratch(jt.float32, 64), blocks=2)
    assert got == [*range(63, -1, -1), *range(127, 63, -1)]


def swap_neighbours(x: Out):
    x[thread_index()] = shuffle_xor(x[thread_index()], 1)


@pytest.mark.parametrize("pair", [(1.5, -2.0), (-(2**40) - 1, 7), (True, False), (1 + 2j, 3j)])
@pytest.mark.parametrize("wide", [False, True])
def test_shuffles_carry_every_type(pair, wide):
    dtype = {float: jt.float64, complex: jt.complex128}.get(type(pair[0])) if wide else None
    assert run(swap_neighbours, jt.tensor(pair * 32, dtype=dtype, device="cuda")) == [*pair[::-1] * 32]


def add(a, b):
    return a + b


def collect(x: Out, partials):
    total, votes = block_reduce(thread_index(), add, partials), ballot(lane_index() % 31 == 0)
    add_atomically(x, 2, 1)
    if thread_index() == 95:
        x[0], x[1] = total, votes


def test_reductions_votes_and_atomics():
    got = run(collect, jt.zeros(3, dtype=jt.int64, device="cuda"), Scratch(jt.int64, 3), blocks=5, threads=96)
    assert got == [sum(range(96)), 1 + 2**31, 5 * 96]


def store_word(x: Out, value):
    x[0] = value


@pytest.mark.parametrize(
    ("dtype", "value", "stored"),
    [(jt.float32, 1e300, float("inf")), (jt.int64, 2**64 - 1, -1), (jt.complex64, 2, 2), (jt.bool, 0.5, True)],
)
def test_words_arrive_as_on_the_cpu(dtype, value, stored):
    assert run(store_word, jt.zeros(1, dtype=dtype, device="cuda"), Word(dtype), values=[value]) == [stored]


def check_positive(x: Out, status):
    if x[0] < 0:
        report(status, x[0])


def test_a_failure_raises_and_stops_only_its_own_call():
    x = jt.tensor([-5], device="cuda")
    with pytest.raises(IndexError, match="-5"):
        run(check_positive, x, Status(), error=IndexError)
    assert run(store_word, x, 3, earlier_failures=1) == [-5]
    assert run(store_word, x, 3) == run(check_positive, x, Status(), error=IndexError) == [3]
    assert run(store_word, x, 4, earlier_failures=1) == [4]


def double_wide(x: Out):
    store_wide(x, 0, load_wide(x, 0, 4) * 2)


def shuffle_in_half_a_warp(x: Out):
    if lane_index() < 16:
        x[0] = shuffle_from(x[0], 0)


def reverse_without_barrier(x: Out, shared):
    shared[thread_index()] = x[thread_index()]
    x[thread_index()] = shared[block_size() - 1 - thread_index()]


@only_emulated
@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: run(double_wide, x[1:]), "misaligned"),
        (lambda x: run(double_wide, x.cpu()), "not on its device"),
        (lambda x: run(double_wide, x.to("cuda:1")), "not on its device"),
        (lambda x: run(shuffle_in_half_a_warp, x), "all 32 lanes"),
        (lambda x: run(reverse_blocks, x, Scratch(jt.float32, 48)), "outside its shared memory"),
        (lambda x: run(reverse_blocks, x, Scratch(jt.float32, 1 << 15)), "bytes of shared memory"),
        (lambda x: run(double_wide, x, threads=2048), "2048 threads"),
        (lambda x: run(double_wide, x, blocks=1 << 31), "blocks"),
    ],
)
def test_limits_are_enforced(call, message):
    with pytest.raises(AcceleratorError, match=message):
        call(jt.ones(64, device="cuda"))


@only_emulated
def test_a_missing_barrier_shows():
    assert run(reverse_without_barrier, jt.ones(64, device="cuda"), Scratch(jt.float32, 64)) != [1] * 64
