"""The collectives that combine the ranks' elements."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from jittensor.autograd.grad_mode import no_grad
from jittensor.core import dtypes
from jittensor.core.tensor import Tensor, detached
from jittensor.dispatch import aten
from jittensor.distributed import _memory
from jittensor.distributed._agreement import Collective
from jittensor.distributed._constants import ReduceOp
from jittensor.distributed._groups import ProcessGroup, peer_in, taking_part
from jittensor.distributed._memory import buffer, check, check_list, describe, overlaps, staged
from jittensor.distributed._objects import gather_everywhere
from jittensor.distributed._work import Work

_BITWISE = (ReduceOp.BAND, ReduceOp.BOR, ReduceOp.BXOR)
_EXTREMES = (ReduceOp.MIN, ReduceOp.MAX)
_MPI_NAMES = {ReduceOp.AVG: "SUM", ReduceOp.PRODUCT: "PROD"}
_ON_BOOLEANS = {ReduceOp.SUM: "BOR", ReduceOp.MAX: "BOR", ReduceOp.PRODUCT: "BAND", ReduceOp.MIN: "BAND"}
_MPI_TYPES = {dtypes.bool: "UINT8_T", dtypes.float32: "FLOAT", dtypes.float64: "DOUBLE"}


def _check_op(name: str, op: Any, dtype: dtypes.dtype) -> None:
    if not isinstance(op, ReduceOp):
        raise TypeError(f"{name}: op must be a ReduceOp, not {type(op).__name__}")
    if dtype.is_complex and op not in (ReduceOp.SUM, ReduceOp.AVG):
        raise ValueError(f"{name} does not support {op} on complex tensors")
    is_integral = dtype.category < dtypes.FLOATING
    if (op in _BITWISE and not is_integral) or (op is ReduceOp.AVG and is_integral):
        raise RuntimeError(f"{name}: cannot use {op} with {dtype}")


def _wide(dtype: dtypes.dtype) -> dtypes.dtype:
    """MPI has no narrow floats. They are combined in float32, and rounded once."""
    return dtype if dtype.category < dtypes.FLOATING else dtypes.compute_type(dtype)


def _operand(vector: Tensor, op: ReduceOp) -> Tensor:
    """A staged vector as the real numbers that MPI combines."""
    if vector.is_complex():
        return vector.view(vector.dtype.to_real())
    if op in _EXTREMES and vector.is_floating_point():
        # Whether MPI's MIN and MAX keep a NaN depends on the order, so ranks would differ. A flag goes with each.
        flags = vector.isnan().to(vector.dtype)
        return aten.stack([vector, flags if op is ReduceOp.MAX else -flags], 1).view(-1)
    return vector


def _result(work: Work, vector: Tensor, op: ReduceOp) -> Tensor:
    """The operand in whose place MPI leaves the result. `vector` has it when the work ends."""
    operand = _operand(vector, op)
    if op is ReduceOp.AVG:
        work._last_steps.append(lambda: operand.div_(work._group.size()))
    elif operand._storage is not vector._storage:
        work._last_steps.append(lambda: vector.copy_(operand[::2].masked_fill(operand[1::2] != 0, math.nan)))
    return operand


def _mpi_op(work: Work, op: ReduceOp, dtype: dtypes.dtype) -> Any:
    names = _ON_BOOLEANS if dtype is dtypes.bool else _MPI_NAMES
    return getattr(work._group._world.mpi, names.get(op, op.name))


def _message(work: Work, operand: Tensor) -> list[Any]:
    name = _MPI_TYPES.get(operand.dtype) or f"{operand.dtype.name.upper()}_T"
    return [buffer(work, operand), getattr(work._group._world.mpi, name)]


def _combine(work: Work, operand: Tensor, op: ReduceOp, root: int | None) -> None:
    """Reduce in place on `root`, or on every rank."""
    group = work._group
    in_place, how = group._world.mpi.IN_PLACE, _mpi_op(work, op, operand.dtype)
    step = _memory.MAX_COUNT // operand.itemsize
    for piece in operand.split(step) if len(operand) > step else [operand]:
        if root is None:
            work._add(group._comm.Iallreduce(in_place, _message(work, piece), how))
        elif root == group.rank():
            work._add(group._comm.Ireduce(in_place, _message(work, piece), how, root))
        else:
            work._add(group._comm.Ireduce(_message(work, piece), None, how, root))


def start_reduce(name: str, group: ProcessGroup, tensor: Tensor, op: ReduceOp, root: int | None = None) -> Work:
    writes = root in (None, group.rank())
    check(name, "tensor", tensor, writes)
    _check_op(name, op, tensor.dtype)
    where = "" if root is None else f" to rank {group._ranks[root]}"
    work = Collective(name, group, f"{op.name} of {describe(tensor)}{where}")
    if group.size() > 1:
        vector = staged(work, tensor, True, writes, _wide(tensor.dtype))
        _combine(work, _result(work, vector, op) if writes else _operand(vector, op), op, root)
    work._outputs = [tensor]
    return work


def sparse_sum(name: str, group: ProcessGroup, tensor: Tensor | None) -> Tensor | None:
    """The sum, on the CPU, of the tensors that some ranks have. Their sizes are unknown, so it blocks."""
    gathered = gather_everywhere(name, group, None if tensor is None else tensor.detach().cpu())
    parts = sorted([part for part in gathered if part is not None], key=lambda part: part.is_sparse)
    if not parts:
        return None
    total = sum(parts[1:], parts[0])  # a sparse tensor can be added to a dense one, but not the reverse
    return total.coalesce() if total.is_sparse else total


def all_reduce(
    tensor: Tensor, op: ReduceOp = ReduceOp.SUM, group: ProcessGroup | None = None, async_op: bool = False
) -> Work | None:
    """Replace `tensor` on every rank with the reduction of all. Every rank gets the same bits."""
    name = "all_reduce"
    if (group := taking_part(name, group)) is None:
        return None
    if not (isinstance(tensor, Tensor) and tensor.is_sparse):
        return start_reduce(name, group, tensor, op)._start(async_op)
    if op is not ReduceOp.SUM:
        raise ValueError(f"{name}: sparse tensors support only ReduceOp.SUM, not {op}")
    total: Any = sparse_sum(name, group, tensor)
    with no_grad():
        tensor.copy_(total.to(tensor.device))
    work = Work(name, group)
    work._outputs = [tensor]
    return work._start(async_op)


def reduce(
    tensor: Tensor,
    dst: int | None = None,
    op: ReduceOp = ReduceOp.SUM,
    group: ProcessGroup | None = None,
    async_op: bool = False,
    group_dst: int | None = None,
) -> Work | None:
    """Replace `tensor` on `dst` with the reduction of all. The others keep theirs."""
    if (group := taking_part("reduce", group)) is None:
        return None
    return start_reduce("reduce", group, tensor, op, peer_in("reduce", group, "dst", dst, group_dst))._start(async_op)


def _reduce_parts(work: Work, output: Tensor, parts: Sequence[Tensor], op: ReduceOp) -> None:
    """One reduction for each rank, which works at any sizes."""
    group, dtype = work._group, _wide(output.dtype)
    vectors = [staged(work, part, dtype=dtype, copies=overlaps(part, [output])) for part in parts]
    own = staged(work, output, False, True, dtype).copy_(vectors[group.rank()])
    for root, vector in enumerate(vectors if group.size() > 1 else ()):
        _combine(work, _result(work, own, op) if root == group.rank() else _operand(vector, op), op, root)


def reduce_scatter(
    output: Tensor,
    input_list: list[Tensor],
    op: ReduceOp = ReduceOp.SUM,
    group: ProcessGroup | None = None,
    async_op: bool = False,
) -> Work | None:
    """On rank i, fill `output` with the reduction of every rank's i-th input."""
    name = "reduce_scatter"
    if (group := taking_part(name, group)) is None:
        return None
    check(name, "output", output, True)
    check_list(name, "input_list", input_list, group.size(), False, output)
    _check_op(name, op, output.dtype)
    sizes = [each.numel() for each in input_list]
    if output.numel() != sizes[group.rank()]:
        raise ValueError(f"{name}: output must have {sizes[group.rank()]} elements, not {output.numel()}")
    work = Collective(name, group, f"{op.name} of {output.dtype.name} of sizes {sizes}")
    _reduce_parts(work, output, input_list, op)
    return work._start(async_op)


def reduce_scatter_single(
    output: Tensor,
    input: Tensor,
    op: ReduceOp = ReduceOp.SUM,
    group: ProcessGroup | None = None,
    async_op: bool = False,
) -> Work | None:
    """`reduce_scatter` of inputs that are concatenated or stacked."""
    name = "reduce_scatter_single"
    if (group := taking_part(name, group)) is None:
        return None
    check(name, "output", output, True)
    check(name, "input", input, like=output)
    _check_op(name, op, output.dtype)
    count, dtype = output.numel(), _wide(output.dtype)
    if input.numel() != group.size() * count:
        raise RuntimeError(f"{name}: input must have {group.size()} x {count} elements, not {input.numel()}")
    work = Collective(name, group, f"{op.name} of {describe(input)}")
    if group.size() == 1 or 2 * input.numel() > _memory.MAX_COUNT:
        _reduce_parts(work, output, detached(input).reshape(group.size(), count).unbind(), op)
    else:
        source = _operand(staged(work, input, dtype=dtype, copies=overlaps(input, [output])), op)
        target = _result(work, staged(work, output, False, True, dtype), op)
        how = _mpi_op(work, op, source.dtype)
        work._add(group._comm.Ireduce_scatter_block(_message(work, source), _message(work, target), how))
    return work._start(async_op)
