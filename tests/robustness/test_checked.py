"""The checked mode stops a wrong kernel in each kind of access, and lets right ones give the same answers."""

import numpy as np
import pytest

import jittensor
from jittensor.codegen.arguments import Address, Routine, Scratch
from jittensor.codegen.cuda.vocabulary import add_atomically, load_wide, thread_index
from jittensor.codegen.system import atomic_add, atomic_load, compare_exchange
from jittensor.codegen.vocabulary import (
    address_of,
    gather,
    iota,
    local,
    memcpy,
    memset,
    pointer_at,
    scatter,
    splat,
    vload,
    vload_first,
    vload_masked,
    vstore,
    vstore_first,
    vstore_stream,
    vsum,
)
from jittensor.core import state
from jittensor.core.dtypes import int64
from jittensor.dispatch import table
from jittensor.dispatch.plan import Buffer, Origin, Plan, Scalar
from jittensor.dispatch.runner import make_runner
from jittensor.runtime.checked import BadAccess
from tests.compare import leaves
from tests.operators.table import load_cases
from tests.operators.test_table import inputs_for, scattered

SIZE, GUARD = 8, 8
# One case of the operator table in this many. `pytest tests/operators --checked` runs them all.
SLICE = 128


@pytest.fixture
def check(monkeypatch):
    """Call it to turn the mode on, until the test ends."""

    def turn_on():
        monkeypatch.setenv("JITTENSOR_CHECKED", "1")
        state.invalidate_plans()

    yield turn_on
    state.invalidate_plans()


def read_one(x, at):
    return x[at]


def write_one(x, at):
    x[at] = 1


def moved_pointer(x, at):
    (x + at)[0] = 1


def read_vector(x, at):
    x[0] = vsum(vload(x, at - 1 if at > 0 else at, 2))


def write_vector(x, at):
    vstore(x, at - 1 if at > 0 else at, splat(1, 2))


def write_stream(x, at):
    vstore_stream(x, at, 1)


def read_first(x, at):
    x[0] = vsum(vload_first(x, at, 1, width=4))


def write_first(x, at):
    vstore_first(x, at, splat(1, 4), 1)


def read_masked(x, at):
    x[0] = vsum(vload_masked(x, at - 2, iota(4, int64) == 2))


def read_gathered(x, at):
    x[0] = vsum(gather(x, at + 100 * (iota(4, int64) - 1), iota(4, int64) == 1))


def write_scattered(x, at):
    scatter(x, iota(2, int64) * at, splat(1, 2))


def write_memset(x, at):
    memset(x + at, 1, 1)


def read_memcpy(x, at):
    memcpy(x + 3, x + at, 1)


def write_memcpy(x, at):
    memcpy(x + at, x + 3, 1)


def read_atomically(x, at):
    atomic_load(x, at)


def write_atomically(x, at):
    atomic_add(x, at, 1)


def write_if_equal(x, at):
    compare_exchange(x, at, 0, 1)


def write_local(x, at):
    local(int64, SIZE)[at] = 1


def read_local_vectors(x, at):
    return local(splat(0, 4), SIZE)[at]


def write_through_table(x, at):
    addresses = local(int64, 1)
    addresses[0] = address_of(x)
    pointer_at(addresses[0], int64)[at] = 1


ACCESSES = [each for name, each in list(globals().items()) if name.startswith(("read_", "write_"))]


def one_access(index, access, x, at):
    access(x, at)


def runner_of(x, add_launch):
    """A runner of a plan that has one launch on `x` and an integer. It borrows the schema of `fill_`."""
    plan = Plan(())
    plan.device = x.device
    add_launch(plan, Buffer(x._spec, Origin(True, 0)), Scalar(plan, int64, Origin(True, 1)))
    return make_runner(table.operator("fill_.Scalar"), plan)


def assert_stops(add_launch, problem, device="cpu"):
    """The launch may reach the elements of a view, and leaves its neighbours in the storage alone."""
    whole = jittensor.tensor([0] * (SIZE + 2 * GUARD), device=device)
    x = whole[GUARD:-GUARD]
    run = runner_of(x, add_launch)
    for at in (-1, SIZE, 1 << 35, 1 << 40, -(1 << 50)):
        with pytest.raises(BadAccess, match=problem):
            run(x, at)
    assert whole.tolist() == [0] * len(whole)
    run(x, 0)
    run(x, SIZE - 1)


@pytest.mark.parametrize("access", [*ACCESSES, moved_pointer], ids=lambda access: access.__name__)
def test_each_kind_of_access(access, check):
    check()
    verb = "read" if access.__name__.startswith("read") else "write"
    assert_stops(lambda plan, x, at: plan.for_each(one_access, 1, 1.0, access, x, at), f"one_access would {verb}")


@pytest.mark.parametrize("memory", [Scratch(int64, SIZE), [0] * SIZE], ids=["scratch", "table"])
def test_memory_of_the_launch(memory, check):
    check()
    assert_stops(lambda plan, x, at: plan.for_each(one_access, 1, 1.0, read_one, memory, at), "would read")


def test_a_temporary(check):
    check()
    assert_stops(lambda plan, x, at: plan.for_each(one_access, 1, 1, write_one, plan.empty([SIZE], int64), at), "write")


def test_a_routine(check):
    check()
    routine = Routine(write_one, (Address(int64), 0))
    assert_stops(lambda plan, x, at: plan.for_each(one_access, 1, 1.0, routine, x, at), "one_access would write")


def note_address(index, addresses, x):
    addresses[0] = address_of(x)


def follow_address(index, addresses, at):
    pointer_at(addresses[0], int64)[at] = 1


def test_an_address_from_an_earlier_launch(check):
    def add_launches(plan, x, at):
        addresses = plan.empty([1], int64)
        plan.for_each(note_address, 1, 1.0, addresses, x)
        plan.for_each(follow_address, 1, 1.0, addresses, at)

    check()
    assert_stops(add_launches, "follow_address would write")


def test_the_error_says_where_and_an_address_without_bounds_is_refused(check):
    check()
    x = jittensor.tensor([0] * SIZE)
    expected = r"fill_.Scalar: the kernel \S*test_checked.one_access would write 8 bytes at offset 72 of a buffer of 64"
    with pytest.raises(BadAccess, match=expected):
        runner_of(x, lambda plan, x, at: plan.for_each(one_access, 1, 1.0, write_one, x, at))(x, 9)
    addresses = jittensor.tensor([x.data_ptr()])
    with pytest.raises(BadAccess, match="far from any of its buffers"):
        runner_of(addresses, lambda plan, x, at: plan.for_each(follow_address, 1, 1.0, x, at))(addresses, 0)


def wide_on_device(x, at):
    return load_wide(x, at, 1)


def atomic_on_device(x, at):
    add_atomically(x, at, 1)


def last_thread(access, x, at):
    if thread_index() == 63:
        access(x, at)


@pytest.mark.emulator
@pytest.mark.parametrize("access", [write_one, wide_on_device, atomic_on_device], ids=lambda access: access.__name__)
def test_the_emulator(access, check):
    check()
    problem = r"CUDA kernel \S*last_thread would"
    assert_stops(lambda plan, x, at: plan.launch_blocks(last_thread, 2, 64, access, x, at), problem, "cuda")


def values_of(result):
    return [each.to_dense().tolist() if isinstance(each, jittensor.Tensor) else each for each in leaves(result)]


@pytest.mark.parametrize("case", [each for each in load_cases() if each.seed % SLICE == 0], ids=lambda case: case.name)
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_slice_of_the_operator_table(case, check):
    def results():
        return values_of(case.function(jittensor, *inputs_for(jittensor, case, case.dtypes[0], "cpu", scattered)))

    expected = results()
    check()
    np.testing.assert_equal(results(), expected)


def test_kernels_that_follow_tables_of_addresses(check):
    check()
    parts = [jittensor.tensor([1.0, 2.0]) for _ in range(40)]
    jittensor._foreach_add_(parts, 1.0)
    assert jittensor.cat(parts).tolist() == [2.0, 3.0] * 40
    assert jittensor.cat(parts[:3]).tolist() == [2.0, 3.0] * 3


def test_a_compiled_function_is_checked_launch_by_launch(check, monkeypatch):
    from jittensor.compiler import _checked

    check()
    function = jittensor.compile(lambda x: (x + 1) * x, fullgraph=True)
    x = jittensor.tensor([0.0, 1.0, 2.0, 3.0])[1:]
    assert [function(x).tolist() for _ in range(3)] == [[2.0, 6.0, 12.0]] * 3
    monkeypatch.setattr(_checked, "tagged", lambda address, length, tag=_checked.tagged: tag(address, length - 1))
    with pytest.raises(BadAccess, match="compile: the kernel"):
        function(x)
