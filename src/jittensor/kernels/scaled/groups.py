"""How kernels find a group's part of a product. `ends` has the end of each group along the dimension that is cut.

Where rows are cut, those past the last group are one more group, whose sums have no terms.
"""

from __future__ import annotations

from typing import Any, NamedTuple

from jittensor.codegen.vocabulary import In, divide_unsigned, report
from jittensor.dispatch import Buffer, Plan
from jittensor.kernels.matmul.matrices import Product, corner, product_of


class Groups(NamedTuple):
    ends: Any
    number: int
    rows: int
    columns: int
    depth: int
    # The most rows in a band, and the number of which a band's rows are a multiple.
    band: int
    unit: int
    # Whether the sum is cut into groups, rather than the rows.
    cuts_depth: Any


def _start_of(ends: In, group: int) -> int:
    return ends[group - 1] if group > 0 else 0


def _check_end(group: int, ends: In, limit: int, status: Any) -> None:
    if (ends[group] < _start_of(ends, group)) | (ends[group] > limit):
        report(status, group)


def checked_ends(plan: Plan, offs: Buffer, limit: int) -> Buffer:
    def failure(group: int) -> Exception:
        return RuntimeError(f"offs must ascend, or repeat, from 0 to at most {limit}, but offs[{group}] does not")

    ends = plan.contiguous(offs)
    plan.for_each(_check_end, ends.numel, 1.0, ends, limit, plan.failure(failure))
    return ends


def group_at(position: int, ends: In, count: int, band: int, spacing: int) -> int:
    """The last group, up to `count`, for which `start // band + group * spacing` is not past `position`."""
    low, high = 0, count
    while low < high:
        middle = (low + high + 1) >> 1
        if divide_unsigned(ends[middle - 1], band) + middle * spacing <= position:
            low = middle
        else:
            high = middle - 1
    return low


def slot_count(groups: Groups) -> int:
    """A slot is a band of one group's rows, or nothing. Their number does not depend on the ends."""
    if groups.cuts_depth:
        return groups.number * -(-groups.rows // groups.band)
    return groups.number + 1 + groups.rows // groups.band


def _band(slot: int, groups: Groups) -> tuple[int, int, int, int, int]:
    """A slot's group, its first row and how many (none, if not positive), and its first term and how many."""
    ends, band = groups.ends, groups.band
    if groups.cuts_depth:
        bands = divide_unsigned(groups.rows + band - 1, band)
        group = divide_unsigned(slot, bands)
        top, first = (slot - group * bands) * band, _start_of(ends, group)
        return group, top, min(band, groups.rows - top), first, ends[group] - first
    # A group's slots begin at its own index plus the whole bands before it, which leaves it enough of them.
    group = group_at(slot, ends, groups.number, band, 1)
    is_real, start = group < groups.number, _start_of(ends, group)
    length = (ends[group] if is_real else groups.rows) - start
    share = max(1, divide_unsigned(length + band - 1, band)) * groups.unit
    height = divide_unsigned(length + share - 1, share) * groups.unit
    skipped = (slot - group - divide_unsigned(start, band)) * height
    return group if is_real else 0, start + skipped, min(height, length - skipped), 0, groups.depth if is_real else 0


def piece_of(product: Product, groups: Groups, slot: int, left: int) -> tuple[Product, int, int]:
    """The product in a slot, from the column `left` on, with its rows and its depth."""
    group, top, height, first, depth = _band(slot, groups)
    planes = product.planes
    out = (corner(product.out, planes, group, top, left), product.out[1])
    a = (corner(product.a, planes, group, top, first), product.a[1])
    b = (corner(product.b, planes, group, first, left), product.b[1])
    return Product(out, a, b, out, product.alpha, product.beta, planes), height, depth


def described(
    plan: Plan, out: Buffer, a: Buffer, b: Buffer, ends: Buffer, band: int, unit: int
) -> tuple[Product, Groups]:
    """For a matrix `a`, and at least one group."""
    rows, columns = out.shape[-2:]
    groups = Groups(ends, ends.numel, rows, columns, a.shape[-1], band, unit, b.ndim == 2)
    out, a, b = [x.expand((ends.numel, *x.shape[-2:])) for x in (out, a, b)]
    return product_of((out, a, b, out), plan.constant(1), plan.constant(0)), groups
