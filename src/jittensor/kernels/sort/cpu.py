"""Planners for the CPU."""

from __future__ import annotations

from jittensor.core.shapes import merge_dims, wrap_dim
from jittensor.dispatch.plan import Buffer, Plan
from jittensor.kernels.sort import cpu_long
from jittensor.kernels.sort.cpu_rows import Rows, Workspace, sort_rows


def _launch(plan: Plan, out: tuple[Buffer, Buffer], self: Buffer, dim: int, descending: bool) -> None:
    """The two results have the same strides, and their length says how much of each sorted row is wanted."""
    values, indices = out
    if not self.ndim:
        self, values = self.expand((1,)), values.expand((1,))
    dim = wrap_dim(dim, self.ndim)
    length, k = self.shape[dim], values.shape[dim]
    sizes, strides = merge_dims(*[each[:dim] + each[dim + 1 :] for each in (self.shape, self.strides, values.strides)])
    step = self.strides[dim] if length > 1 else 1
    room = length if length <= 6 * k + 32 else 2 * k + 16
    rows = Rows(self, step, strides[0][::-1]), Rows(values, values.strides[dim], strides[1][::-1])
    if room == length and cpu_long.pays(self.numel // length, length):
        cpu_long.sort(plan, *rows, indices, sizes[::-1], length, k, -int(descending))
        return
    work = Workspace.of(self.dtype, room, 1 if step == 1 else length)
    shape = (length, k, room, -int(descending), len(sizes), sizes[::-1])
    plan.launch(sort_rows, self.numel // length, 10 + 8 * room + 0.2 * length, *shape, *rows, indices, work)


def sort(plan: Plan, out: tuple[Buffer, Buffer], self: Buffer, stable: bool | None, dim: int, descending: bool) -> None:
    _launch(plan, out, self, dim, descending)


def topk(plan: Plan, out: tuple[Buffer, Buffer], self: Buffer, k: int, dim: int, largest: bool, sorted: bool) -> None:
    _launch(plan, out, self, dim, largest)
