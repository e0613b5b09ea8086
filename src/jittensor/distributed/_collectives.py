"""The collectives that move data without arithmetic."""

from __future__ import annotations

import operator
from collections.abc import Mapping, Sequence
from datetime import timedelta
from typing import Any

from jittensor.core import dtypes
from jittensor.core.spec import Spec
from jittensor.core.tensor import Tensor, allocate, detached
from jittensor.distributed._agreement import Collective
from jittensor.distributed._groups import ProcessGroup, peer_in, taking_part
from jittensor.distributed._memory import as_bytes, check, check_list, describe, overlaps, staged
from jittensor.distributed._work import Work, seconds_of

_TAG = 0  # those of users' messages start at 1


def barrier(
    group: ProcessGroup | None = None,
    async_op: bool = False,
    device_ids: Sequence[int] | None = None,
    timeout: timedelta | None = None,
) -> Work | None:
    """Wait until every rank has come here."""
    if (group := taking_part("barrier", group)) is None:
        return None
    seconds = group._seconds if timeout is None else seconds_of("barrier", timeout)
    work = Collective("barrier", group)
    work._seconds = seconds
    return work._start(async_op)


def monitored_barrier(
    group: ProcessGroup | None = None, timeout: timedelta | None = None, wait_all_ranks: bool = False
) -> None:
    """A barrier whose error, on the group's first rank, names the ranks that did not come in time."""
    name = "monitored_barrier"
    if (group := taking_part(name, group)) is not None:
        seconds = group._seconds if timeout is None else seconds_of(name, timeout)
        nothing = allocate(Spec.of((0,), dtypes.uint8))
        receives = dict.fromkeys(range(group.size()), nothing) if group.rank() == 0 else {}
        work = exchange(name, group, "", {0: nothing}, receives)
        work._seconds = seconds * (1 if group.rank() == 0 else 2)  # so that the first rank is the one to report
        work.wait()


def broadcast(
    tensor: Tensor,
    src: int | None = None,
    group: ProcessGroup | None = None,
    async_op: bool = False,
    group_src: int | None = None,
) -> Work | None:
    """Give every rank the values that `tensor` has on `src`."""
    if (group := taking_part("broadcast", group)) is None:
        return None
    root = peer_in("broadcast", group, "src", src, group_src)
    return start_broadcast("broadcast", group, tensor, root)._start(async_op)


def start_broadcast(name: str, group: ProcessGroup, tensor: Tensor, root: int) -> Work:
    is_root = group.rank() == root
    check(name, "tensor", tensor, not is_root)
    work = Collective(name, group, f"{describe(tensor)} from rank {group._ranks[root]}")
    if group.size() > 1:
        work._add(group._comm.Ibcast(as_bytes(work, staged(work, tensor, is_root, not is_root)), root))
    work._outputs = [tensor]
    return work


def exchange(
    name: str, group: ProcessGroup, details: str, sends: Mapping[int, Tensor], receives: Mapping[int, Tensor]
) -> Work:
    """Start to send a tensor to some ranks and to receive one from some. Each receiver checks the size."""
    rank, targets = group.rank(), list(receives.values())
    if rank in receives and receives[rank].numel() != sends[rank].numel():
        raise ValueError(f"{name}: cannot put this rank's {describe(sends[rank])} in {describe(receives[rank])}")
    work = Collective(name, group, details)
    sources = {id(tensor): tensor for tensor in sends.values()}
    vectors = {key: staged(work, tensor, copies=overlaps(tensor, targets)) for key, tensor in sources.items()}
    for peer, tensor in receives.items():
        vector = staged(work, tensor, reads=False, writes=True)
        if peer == rank:
            vector.copy_(vectors[id(sends[rank])])
        else:
            work._add(group._comm.Irecv(as_bytes(work, vector), peer, _TAG), peer, vector.nbytes)
    # Each starts with its neighbour, so that they do not all send to one rank at once.
    for peer in sorted(sends.keys() - {rank}, key=lambda peer: (peer - rank) % group.size()):
        work._add(group._comm.Isend(as_bytes(work, vectors[id(sends[peer])]), peer, _TAG), peer)
    return work


def all_gather(
    tensor_list: list[Tensor], tensor: Tensor, group: ProcessGroup | None = None, async_op: bool = False
) -> Work | None:
    """Fill `tensor_list` with each rank's `tensor`. Their sizes may differ."""
    name = "all_gather"
    if (group := taking_part(name, group)) is None:
        return None
    check(name, "tensor", tensor)
    check_list(name, "tensor_list", tensor_list, group.size(), True, tensor)
    sends = dict.fromkeys(range(group.size()), tensor)
    details = f"{tensor.dtype.name} of sizes {[each.numel() for each in tensor_list]}"
    return exchange(name, group, details, sends, dict(enumerate(tensor_list)))._start(async_op)


def all_gather_single(
    output_tensor: Tensor, input_tensor: Tensor, group: ProcessGroup | None = None, async_op: bool = False
) -> Work | None:
    """Fill `output_tensor` with the ranks' inputs, concatenated or stacked."""
    if (group := taking_part("all_gather_single", group)) is None:
        return None
    return start_all_gather("all_gather_single", group, output_tensor, input_tensor)._start(async_op)


def start_all_gather(name: str, group: ProcessGroup, output: Tensor, input: Tensor) -> Work:
    check(name, "input_tensor", input)
    check(name, "output_tensor", output, True, input)
    count = input.numel()
    if output.numel() != group.size() * count:
        raise RuntimeError(f"{name}: output_tensor must have {group.size()} x {count} elements, not {output.numel()}")
    work = Collective(name, group, describe(input))
    own = staged(work, input, copies=overlaps(input, [output]))
    vector = staged(work, output, reads=False, writes=True)
    vector.narrow(0, group.rank() * count, count).copy_(own)
    if group.size() > 1:
        work._add(group._comm.Iallgather(group._world.mpi.IN_PLACE, as_bytes(work, vector, group.size())))
    return work


def root_of(name: str, group: ProcessGroup, role: str, rank: int | None, group_rank: int | None) -> int:
    """Rank 0, unless the call names another."""
    return peer_in(name, group, role, 0 if rank is None and group_rank is None else rank, group_rank)


def check_presence(name: str, role: str, items: Any, is_root: bool) -> None:
    if bool(items) != is_root:
        raise ValueError(f"{name}: {role} must be given on the root rank, and on no other")


def _list_at_root(name: str, group: ProcessGroup, root: int, tensors: Any, tensor: Tensor) -> dict[int, Tensor]:
    is_gather = name == "gather"
    check(name, "tensor", tensor, not is_gather)
    if group.rank() == root and tensors is not None:
        check_list(name, f"{name}_list", tensors, group.size(), is_gather, tensor)
    check_presence(name, f"{name}_list", tensors, group.rank() == root)
    return dict(enumerate(tensors or ()))


def gather(
    tensor: Tensor,
    gather_list: list[Tensor] | None = None,
    dst: int | None = None,
    group: ProcessGroup | None = None,
    async_op: bool = False,
    group_dst: int | None = None,
) -> Work | None:
    """On `dst`, fill `gather_list` with each rank's `tensor`."""
    if (group := taking_part("gather", group)) is None:
        return None
    root = root_of("gather", group, "dst", dst, group_dst)
    receives = _list_at_root("gather", group, root, gather_list, tensor)
    details = f"{tensor.dtype.name} to rank {group._ranks[root]}"
    return exchange("gather", group, details, {root: tensor}, receives)._start(async_op)


def scatter(
    tensor: Tensor,
    scatter_list: list[Tensor] | None = None,
    src: int | None = None,
    group: ProcessGroup | None = None,
    async_op: bool = False,
    group_src: int | None = None,
) -> Work | None:
    """Fill each rank's `tensor` with its item of the `scatter_list` of `src`."""
    if (group := taking_part("scatter", group)) is None:
        return None
    root = root_of("scatter", group, "src", src, group_src)
    sends = _list_at_root("scatter", group, root, scatter_list, tensor)
    details = f"{tensor.dtype.name} from rank {group._ranks[root]}"
    return exchange("scatter", group, details, sends, {root: tensor})._start(async_op)


def all_to_all(
    output_tensor_list: list[Tensor],
    input_tensor_list: list[Tensor],
    group: ProcessGroup | None = None,
    async_op: bool = False,
) -> Work | None:
    """Send the i-th input to rank i, and receive the i-th output from it."""
    name = "all_to_all"
    if (group := taking_part(name, group)) is None:
        return None
    check_list(name, "input_tensor_list", input_tensor_list, group.size(), False)
    check_list(name, "output_tensor_list", output_tensor_list, group.size(), True, input_tensor_list[0])
    sends, receives = dict(enumerate(input_tensor_list)), dict(enumerate(output_tensor_list))
    return exchange(name, group, sends[0].dtype.name, sends, receives)._start(async_op)


def _split_rows(name: str, role: str, tensor: Tensor, sizes: Sequence[int] | None, count: int) -> dict[int, Tensor]:
    rows = tensor.shape[0] if tensor.ndim else -1
    parts = [operator.index(size) for size in (() if sizes is None else sizes)] or [rows // count] * count
    if len(parts) != count or min(parts) < 0 or sum(parts) != rows:
        how = f"as {parts}" if sizes else "equally"
        raise RuntimeError(f"{name}: cannot split the rows of {role}, {tensor._spec}, among {count} ranks {how}")
    return dict(enumerate(detached(tensor).split(parts)))


def all_to_all_single(
    output: Tensor,
    input: Tensor,
    output_split_sizes: Sequence[int] | None = None,
    input_split_sizes: Sequence[int] | None = None,
    group: ProcessGroup | None = None,
    async_op: bool = False,
) -> Work | None:
    """`all_to_all` on runs of rows, which are equal unless their sizes are given."""
    name = "all_to_all_single"
    if (group := taking_part(name, group)) is None:
        return None
    check(name, "input", input)
    check(name, "output", output, True, input)
    sends = _split_rows(name, "input", input, input_split_sizes, group.size())
    receives = _split_rows(name, "output", output, output_split_sizes, group.size())
    work = exchange(name, group, input.dtype.name, sends, receives)
    work._outputs = [output]
    return work._start(async_op)
