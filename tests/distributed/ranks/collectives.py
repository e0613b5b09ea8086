"""Every collective, in a world of any size. Each rank works out what the others must have sent."""

import functools
import math
import operator
import os
import sys
from datetime import timedelta
from unittest import mock

from checking import raises, run_checks

import jittensor as torch
import jittensor.distributed as dist
from jittensor.core import dtypes
from jittensor.distributed import ReduceOp, _memory
from jittensor.runtime.cuda import session

dist.init_process_group("gloo", timeout=timedelta(seconds=200))
RANK, SIZE = dist.get_rank(), dist.get_world_size()
RANKS, LAST = range(SIZE), SIZE - 1
NEXT, PREVIOUS = (RANK + 1) % SIZE, (RANK - 1) % SIZE
IS_FULL = "--full" in sys.argv
FORMULAS = {
    ReduceOp.SUM: operator.add, ReduceOp.PRODUCT: operator.mul, ReduceOp.MIN: min, ReduceOp.MAX: max,
    ReduceOp.BAND: operator.and_, ReduceOp.BOR: operator.or_, ReduceOp.BXOR: operator.xor,
}  # fmt: skip


def values(rank, count=6):
    return [(rank + 1) * (index + 1) % 5 for index in range(count)]


def reduced(op, rows):
    return [functools.reduce(FORMULAS[op], column) for column in zip(*rows, strict=True)]


def plain(items, device="cpu"):
    return torch.tensor(items, dtype=torch.float32, device=device)


def strided(items, device="cpu"):
    return plain([value for item in items for value in (item, -1)], device)[::2]


def lists(tensors):
    return [each.tolist() for each in tensors]


def move_everything(make):
    """Each collective on the tensors that `make` gives, waited for later."""

    def finish(work):
        assert work.wait() is True and work.is_completed()

    def blank(count=6):
        return make([0] * count)

    everyone, total = [values(rank) for rank in RANKS], reduced(ReduceOp.SUM, map(values, RANKS))
    finish(dist.broadcast(x := make(values(RANK)), LAST, async_op=True))
    assert x.tolist() == values(LAST)
    finish(dist.all_reduce(x := make(values(RANK)), ReduceOp.AVG, async_op=True))
    assert all(math.isclose(got, want / SIZE, rel_tol=1e-6) for got, want in zip(x.tolist(), total, strict=True))
    finish(dist.reduce(x := make(values(RANK)), LAST, async_op=True))
    assert x.tolist() == (total if RANK == LAST else values(RANK))
    finish(dist.all_gather(parts := [blank(rank) for rank in RANKS], make(values(RANK, RANK)), async_op=True))
    assert lists(parts) == [values(rank, rank) for rank in RANKS]
    finish(dist.all_gather_into_tensor(x := blank(6 * SIZE), make(values(RANK)), async_op=True))
    assert x.view(SIZE, 6).tolist() == everyone
    parts = [blank() for _ in RANKS] if RANK == LAST else None
    finish(dist.gather(make(values(RANK)), parts, LAST, async_op=True))
    assert RANK != LAST or lists(parts) == everyone
    finish(dist.scatter(x := blank(), parts, LAST, async_op=True))
    assert x.tolist() == values(RANK)
    inputs = [make(values(RANK + rank, rank + 1)) for rank in RANKS]
    finish(dist.reduce_scatter(x := blank(RANK + 1), inputs, async_op=True))
    assert x.tolist() == reduced(ReduceOp.SUM, [values(rank + RANK, RANK + 1) for rank in RANKS])
    finish(dist.reduce_scatter_tensor(x := blank(2), make(values(RANK, 2 * SIZE)), async_op=True))
    assert x.tolist() == reduced(ReduceOp.SUM, [values(rank, 2 * SIZE)[2 * RANK :][:2] for rank in RANKS])
    finish(dist.all_to_all(parts := [blank(RANK + 1) for _ in RANKS], inputs, async_op=True))
    assert lists(parts) == [values(rank + RANK, RANK + 1) for rank in RANKS]
    rows = make([10 * RANK + rank for rank in RANKS for _ in range(rank + 1)])
    x = blank(SIZE * (RANK + 1))
    finish(dist.all_to_all_single(x, rows, [RANK + 1] * SIZE, [rank + 1 for rank in RANKS], async_op=True))
    assert x.tolist() == [10 * rank + RANK for rank in RANKS for _ in range(RANK + 1)]
    if SIZE > 1:
        ring = [dist.P2POp(dist.isend, make(values(RANK)), NEXT), dist.P2POp(dist.irecv, x := blank(), PREVIOUS)]
        for work in dist.batch_isend_irecv(ring):
            finish(work)
        assert x.tolist() == values(PREVIOUS)


def check_contiguous_and_strided_tensors():
    move_everything(plain)
    move_everything(strided)
    dist.all_reduce(x := plain(values(RANK)).view(2, 3).t() if RANK else plain(values(0)).view(2, 3).t().contiguous())
    assert x.t().flatten().tolist() == reduced(ReduceOp.SUM, map(values, RANKS))
    dist.all_reduce(x := plain(RANK + 1))
    assert x.item() == SIZE * (SIZE + 1) / 2
    dist.all_reduce(plain([]))
    dist.all_gather(parts := [plain([0, 0]) for _ in RANKS], plain([RANK]).expand(2))
    assert lists(parts) == [[rank, rank] for rank in RANKS]


def check_counts_beyond_what_mpi_takes():
    with mock.patch.object(_memory, "MAX_COUNT", 10):
        move_everything(plain)


def check_cuda_tensors():
    with mock.patch.object(_memory.Tensor, "data_ptr", autospec=True, side_effect=torch.Tensor.data_ptr) as data_ptr:
        dist.all_reduce(plain([1, 2], "cuda"))
        addresses = [call.args[0] for call in data_ptr.call_args_list if call.args[0].dtype is torch.float32]
    assert SIZE == 1 or addresses[-1].is_pinned()
    move_everything(functools.partial(plain, device="cuda"))
    if IS_FULL:
        move_everything(functools.partial(strided, device="cuda"))


def check_a_cuda_aware_mpi_is_given_device_memory():
    """The emulator's memory stands in for what such an MPI could read."""
    if SIZE == 1 or not session.is_emulated():
        return
    mpi, seen = dist.group.WORLD._world.mpi, []

    def reach(address, size):
        seen.append(session.driver().device_at(address))
        return mpi.memory.fromaddress(session.driver().host_address(address, size) if size else 0, size)

    aware = mock.Mock(wraps=mpi, **{name: getattr(mpi, name) for name in dir(mpi) if name[0].isupper()})
    aware.buffer.fromaddress = reach
    with mock.patch.object(_memory, "is_cuda_aware"), mock.patch.object(dist.group.WORLD._world, "mpi", aware):
        dist.all_reduce(x := plain(values(RANK), "cuda"))
        assert seen[-1] == 0 and x.tolist() == reduced(ReduceOp.SUM, map(values, RANKS))
        move_everything(functools.partial(plain, device="cuda"))


def check_dtypes_and_operations():
    for dtype in dtypes.ORDINARY.values():
        is_integral = dtype.category < dtypes.FLOATING
        ops = list(FORMULAS)[: 7 if is_integral else 1 if dtype.is_complex else 4]
        for op in ops if IS_FULL or is_integral or dtype is torch.float32 else ops[:1]:
            rows = [torch.tensor(values(rank), dtype=dtype).tolist() for rank in RANKS]
            if dtype.is_complex:
                rows = [[value * (1 + 2j) for value in row] for row in rows]
            elif is_integral and op in (ReduceOp.MIN, ReduceOp.MAX):
                rows[0][:2] = dtypes.integer_range(dtype)
            dist.all_reduce(x := torch.tensor(rows[RANK], dtype=dtype), op)
            assert x.tolist() == torch.tensor(reduced(op, rows), dtype=dtype).tolist(), (dtype, op)
    # A set's order differs between the ranks.
    for dtype in sorted(dtypes.LIMITED, key=str) if IS_FULL else [torch.float8_e4m3fn]:
        if dtype is not torch.float8_e8m0fnu:
            dist.all_reduce(x := plain([1, 2]).to(dtype))
            assert x.to(dtypes.compute_type(dtype)).tolist() == [SIZE, 2 * SIZE]


def check_narrow_floats_are_rounded_once():
    dist.all_reduce(x := torch.tensor([60000.0], dtype=torch.float16), ReduceOp.AVG)
    assert x.item() == 60000
    dist.all_reduce(x := torch.tensor([1.0 if RANK else 256.0], dtype=torch.bfloat16))
    assert x.item() == (258 if SIZE == 3 else 256)


def check_extremes_keep_nan_on_every_rank():
    for op, want in ((ReduceOp.MAX, LAST), (ReduceOp.MIN, 0)):
        items = [math.nan if rank == RANK else 1 for rank in RANKS] + [RANK]
        dist.all_reduce(x := plain(items), op)
        assert str(x.tolist()) == str([math.nan] * SIZE + [float(want)])
        dist.reduce_scatter_tensor(x := plain([0, 0]), plain([items[0], RANK] * SIZE), op)
        assert math.isnan(x[0].item()) and x[1].item() == want


def check_conjugates_and_sparse_tensors():
    dist.broadcast(x := torch.tensor([1j]).conj() if RANK == 0 else torch.tensor([0j]), 0)
    assert x.tolist() == [-1j]
    if SIZE < 3:
        dist.all_reduce(x := torch.sparse_coo_tensor([[0, RANK + 1]], [1.0, 2.0], (SIZE + 2,)))
        assert x.is_sparse and x.to_dense().tolist() == [SIZE, *[2] * SIZE, 0]


def check_inputs_that_overlap_outputs():
    whole = plain([RANK + 1] * SIZE)
    dist.all_gather_into_tensor(whole, whole[RANK : RANK + 1])
    assert whole.tolist() == [rank + 1 for rank in RANKS]
    dist.reduce_scatter_tensor(whole[RANK : RANK + 1], whole)
    assert whole[RANK].item() == SIZE * (RANK + 1)
    dist.all_to_all_single(x := plain([10 * RANK + rank for rank in RANKS]), x)
    assert x.tolist() == [10 * rank + RANK for rank in RANKS]


def check_versions_and_copy_on_write():
    if SIZE == 1:
        return
    weight = plain([1, 2]).requires_grad_()
    result = weight * weight
    dist.all_reduce(weight.data, ReduceOp.AVG)
    assert weight._version == 0
    dist.all_reduce(weight)
    assert weight.is_leaf and weight.tolist() == [SIZE, 2 * SIZE]
    with raises(RuntimeError, "modified by an inplace operation.*all_reduce"):
        result.backward(plain([1, 1]))
    original = plain([1, 2])
    dist.all_reduce(copy := original._lazy_clone())
    assert original.tolist() == [1, 2] and copy.tolist() == [SIZE, 2 * SIZE]


def check_works_end_in_order_and_have_futures():
    forgotten = strided([1, 2])
    dist.all_reduce(forgotten, async_op=True)
    dist.barrier()
    assert forgotten.tolist() == [SIZE, 2 * SIZE]
    future = dist.all_reduce(plain([1]), async_op=True).get_future().then(lambda done: done.value()[0].item() + 0.5)
    assert future.wait() == SIZE + 0.5 and future.done()
    dist.monitored_barrier()


def check_messages():
    if SIZE == 1:
        with raises(ValueError, "with itself"):
            dist.send(plain([1]), 0)
    elif RANK == 0:
        x, second = plain([0]), plain([0])
        late = dist.irecv(second, LAST, tag=7)
        assert sorted([(dist.recv(x), x.item()) for _ in RANKS[1:]]) == [(rank, rank) for rank in RANKS[1:]]
        with raises(dist.DistBackendError, f"irecv: timed out after 0.01 s of waiting for rank {LAST}"):
            late.wait(timedelta(seconds=0.01))
        dist.send_object_list(["go", {1: None}], LAST)
        assert late.wait() and second.item() == 7 and late.source_rank() == LAST
        with raises(dist.DistBackendError, f"recv: rank {LAST} sent 4 bytes for a tensor of 8"):
            dist.recv(plain([0, 0]), LAST)
        with raises(dist.DistBackendError, "recv: the message is longer than the tensor"):
            dist.recv(plain([0]), LAST)
        dist.irecv(plain([0]), tag=99)  # never sent, which must not hold up the exit
    else:
        dist.send(plain([RANK]), 0)
        if RANK == LAST:
            assert dist.recv_object_list(items := [None, None]) == 0 and items == ["go", {1: None}]
            dist.send(plain([7]), 0, tag=7)
            dist.send(plain([1]), 0)
            dist.send(plain([1, 2]), 0)


def check_a_receive_from_any_rank_keeps_its_turn_during_other_waits():
    first, second = [torch.frombuffer(bytearray([RANK + turn]) * (1 << 20), dtype=torch.uint8) for turn in (0, 1)]
    works = [dist.irecv(first, tag=3), dist.irecv(second, LAST, tag=3)] if RANK == 0 < LAST else []
    for tensor in (first, second) if RANK == LAST > 0 else ():
        dist.send(tensor, 0, tag=3)  # too long to be sent before it is received
    dist.barrier()
    if works:
        assert all(work.wait() for work in works) and (first[-1].item(), second[-1].item()) == (LAST, LAST + 1)


def check_objects():
    dist.broadcast_object_list(items := [RANK, "é" * RANK, plain([RANK])], LAST)
    assert items[:2] == [LAST, "é" * LAST] and items[2].tolist() == [LAST]
    dist.all_gather_object(items := [None] * SIZE, {"rank": [RANK] * RANK})
    assert items == [{"rank": [rank] * rank} for rank in RANKS]
    dist.gather_object(RANK * "x", items := [None] * SIZE if RANK == 0 else None)
    assert RANK or items == [rank * "x" for rank in RANKS]
    dist.scatter_object_list(own := [None], items)
    assert own == [RANK * "x"]


def check_groups():
    ends = dist.new_group(members := sorted({0, LAST}, reverse=True), sort_ranks=False)
    if RANK in members:
        assert dist.get_process_group_ranks(ends) == members and dist.get_world_size(ends) == len(members)
        assert dist.get_rank(ends) == dist.get_group_rank(ends, RANK) == members.index(RANK)
        assert dist.get_global_rank(ends, 0) == LAST
        dist.broadcast(x := plain([RANK]), group=ends, group_src=0)
        dist.broadcast(y := plain([RANK]), 0, ends)
        dist.all_reduce(z := plain([RANK + 1]), group=ends)
        assert lists([x, y, z]) == [[LAST], [0], [sum(members) + len(members)]]
        dist.destroy_process_group(ends)
        with raises(ValueError, "has been destroyed"):
            dist.barrier(ends)
    else:
        assert ends == dist.GroupMember.NON_GROUP_MEMBER and dist.get_rank(ends) == dist.get_world_size(ends) == -1
        with mock.patch("warnings.warn") as warn:
            assert dist.all_reduce(plain([1]), group=ends) is None and warn.called
    own, groups = dist.new_subgroups(1)
    assert dist.get_process_group_ranks(own) == [RANK] and groups.index(own) == RANK
    host = dist.get_process_group_ranks(dist.new_subgroups()[0])
    assert host.index(RANK) == dist.get_node_local_rank(0) and len(host) == int(os.environ.get("LOCAL_WORLD_SIZE", 1))
    dist.destroy_process_group()
    assert not dist.is_initialized() and dist.group.WORLD is None
    dist.init_process_group("nccl", rank=RANK, world_size=SIZE)
    assert dist.get_backend() == "mpi" and dist.get_pg_count() == 1


def check_bad_calls_leave_the_group_usable():
    x, whole = plain([1, 2]), torch.tensor([1])
    for kind, pattern, call in [
        (TypeError, "all_reduce: tensor must be a Tensor, not list", lambda: dist.all_reduce([x])),
        (TypeError, "op must be a ReduceOp", lambda: dist.all_reduce(x, "sum")),
        (TypeError, "group must be a ProcessGroup", lambda: dist.barrier([0])),
        (TypeError, "must be a datetime.timedelta", lambda: dist.barrier(timeout=3)),
        (RuntimeError, "cannot use ReduceOp.AVG with torch.int64", lambda: dist.all_reduce(whole, ReduceOp.AVG)),
        (RuntimeError, "cannot use ReduceOp.BOR", lambda: dist.all_reduce(x, ReduceOp.BOR)),
        (ValueError, "on complex tensors", lambda: dist.all_reduce(torch.tensor([1j]), ReduceOp.MAX)),
        (RuntimeError, "share one memory location", lambda: dist.all_reduce(x[:1].expand(2))),
        (NotImplementedError, "dense tensor with data", lambda: dist.all_reduce(x.to("meta"))),
        (ValueError, "specify one of src and group_src", lambda: dist.broadcast(x)),
        (ValueError, f"src={SIZE} is not part of the group", lambda: dist.broadcast(x, SIZE)),
        (ValueError, "for each of", lambda: dist.all_gather([], x)),
        (ValueError, "different dtypes", lambda: dist.all_gather([whole] * SIZE, x)),
        (ValueError, "cannot put this rank's 2 float32", lambda: dist.all_gather([x[:1]] * SIZE, x)),
        (RuntimeError, "elements, not 7", lambda: dist.all_gather_into_tensor(plain([0] * 7), x)),
        (RuntimeError, "cannot split the rows", lambda: dist.all_to_all_single(x, x, [5] * SIZE)),
        (ValueError, "must be given on the root", lambda: dist.gather(x, dst=RANK)),
        (ValueError, "expected distinct ranks", lambda: dist.new_group([0, 0])),
        (ValueError, "unknown backend 'glo'", lambda: dist.new_group(backend="glo")),
        (ValueError, "twice", dist.init_process_group),
    ]:
        with raises(kind, pattern):
            call()


def check_more_than_two_billion_elements():
    if not (IS_FULL and SIZE == 2):
        return
    x, places = torch.zeros(2**31 + 5, dtype=torch.uint8), [0, 2**30, 2**31 - 1, 2**31 + 4]
    x[places] = RANK + 1
    dist.all_reduce(x)
    assert x[places].tolist() == [3] * 4
    x[places] = RANK + 4
    dist.broadcast(x, 1)
    assert x[places].tolist() == [5] * 4
    x[places] = RANK + 6
    dist.recv(x) if RANK else dist.send(x, 1)
    assert x[places].tolist() == [6] * 4 and x.count_nonzero().item() == 4


run_checks(globals())
assert ("mpi4py" in sys.modules) == (SIZE > 1)
