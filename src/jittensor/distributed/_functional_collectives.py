"""Collectives that return their result, which tensor-parallel scripts import. Here they wait for it."""

from __future__ import annotations

from jittensor import distributed
from jittensor.core.tensor import Tensor

Group = distributed.ProcessGroup | list[int]


def _group(name: str, group: Group) -> distributed.ProcessGroup | None:
    if not isinstance(group, list):
        return group
    if group != list(range(distributed.get_world_size())):
        raise NotImplementedError(f"{name}: a list must name every rank in order; make a group with new_group")
    return None


def all_reduce(self: Tensor, reduceOp: str, group: Group, tag: str = "") -> Tensor:
    """The reduction, such as "sum" or "max", of every rank's tensor. It has no derivative."""
    if (operation := getattr(distributed.ReduceOp, reduceOp.upper(), None)) is None:
        raise ValueError(f"all_reduce: unknown reduction {reduceOp!r}")
    if self.requires_grad:
        raise NotImplementedError("all_reduce: it has no derivative, so use no_grad() or detach()")
    result = self.contiguous().clone()
    distributed.all_reduce(result, operation, _group("all_reduce", group))
    return result


def wait_tensor(tensor: Tensor) -> Tensor:
    """The tensor itself, which is complete already."""
    return tensor
