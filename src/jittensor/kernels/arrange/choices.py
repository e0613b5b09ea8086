"""Every way to choose elements from vectors."""

from __future__ import annotations

from collections.abc import Sequence

from jittensor.codegen.vocabulary import In, Out, rolled
from jittensor.core import dtypes
from jittensor.core.tensor import Tensor
from jittensor.dispatch import Buffer, Plan, aten, private
from jittensor.kernels.arrange.portable import first_above
from jittensor.kernels.arrange.walk import runs_in_ranges

_ROWS_IN_A_BATCH = 256


def meshgrid(tensors: Sequence[Tensor], indexing: str = "ij") -> tuple[Tensor, ...]:
    if not tensors or any(x.ndim > 1 for x in tensors):
        raise RuntimeError("expected a non-empty list of vectors or 0-d tensors")
    if len({(x.dtype, x.device) for x in tensors}) > 1:
        raise RuntimeError("the tensors must have one dtype and one device")
    if indexing not in ("ij", "xy"):
        raise RuntimeError(f"indexing must be 'ij' or 'xy', not {indexing!r}")
    dims = list(range(len(tensors)))
    if indexing == "xy":
        dims[:2] = reversed(dims[:2])
    shape = [tensors[dim].numel() for dim in dims]
    lines = [
        x.view([size if other == dim else 1 for other, size in enumerate(shape)])
        for x, dim in zip(tensors, dims, strict=True)
    ]
    return tuple([line.expand(shape) for line in lines])


def cartesian_prod(tensors: Sequence[Tensor]) -> Tensor:
    if any(x.ndim != 1 for x in tensors):
        raise RuntimeError("expected vectors")
    return tensors[0] if len(tensors) == 1 else aten.stack(meshgrid(tensors), -1).flatten(0, -2)


def combinations(self: Tensor, r: int, with_replacement: bool) -> Tensor:
    return self.take(private.list_combinations(self, r, with_replacement))


def _list_rows(item: int, out: Out, binomials: In, choices: int, r: int, count: int, rise: int, rows: int) -> None:
    """Counted from the last, a row's number is a sum of one binomial for each place, and the greatest that fits."""
    number, row = count - 1 - item * rows, out + item * rows * r
    for place in rolled(r):
        table = binomials + (r - 1 - place) * (choices + 1)
        from_end = first_above(table + 1, choices, number)
        number -= table[from_end]
        row[place] = place * rise + choices - 1 - from_end
    # In each further row, the last place that can still grow does, and those after it start again.
    for _ in rolled(min(rows, count - item * rows) - 1):
        growing = r - 1
        while (growing > 0) & (row[growing] == growing * rise + choices - 1):
            growing -= 1
        for place in rolled(r):
            row[r + place] = row[place] if place < growing else row[growing] + 1 + (place - growing) * rise
        row += r


def list_combinations(plan: Plan, out: Buffer, self: Buffer, r: int, with_replacement: bool) -> None:
    count = out.shape[0]
    choices = self.numel if with_replacement else self.numel - r + 1
    # Row j holds C(j + d, j + 1) for each d, which are the running sums of the row before.
    binomials = plan.empty((r, choices + 1), dtypes.int64)
    rows = [binomials.as_strided((choices + 1,), (1,), j * (choices + 1)) for j in range(r)]
    plan.run("arange.start_step", 0, choices + 1, 1, out=rows[0])
    for j in range(1, r):
        plan.run("cumsum", rows[j - 1], 0, out=rows[j])
    batch = _ROWS_IN_A_BATCH if runs_in_ranges(plan) else 1
    arguments = (out, binomials, choices, r, count, int(not with_replacement), batch)
    plan.for_each(_list_rows, -(-count // batch), 1.5 * r * min(batch, count), *arguments)
