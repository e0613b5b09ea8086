"""Lowers a sum of products over labelled dimensions to a short program of views, `matmul`, `mul` and `sum`.

A program depends on the operands' specs alone, so its callers cache it.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from math import prod
from typing import Any, NamedTuple

from jittensor.core import dtypes
from jittensor.core.promotion import promote_types
from jittensor.core.shapes import Shape, dense_strides
from jittensor.core.spec import Spec
from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten, operator
from jittensor.kernels.products.order import contraction_order, given_order

Labels = Sequence[int]

# A matrix product has a fixed cost for each member of its batch, which shorter rows or sums than this do not repay.
_SHORTEST_RUN = 32


class Step(NamedTuple):
    """Replaces the value in `slot` by a function of it, and of the arguments or else of the value in `other`."""

    function: Callable[..., Tensor]
    slot: int
    other: int | None
    arguments: tuple[Any, ...] = ()


def run(program: Sequence[Step], operands: Sequence[Tensor]) -> Tensor:
    values: list[Any] = list(operands)
    for function, slot, other, arguments in program:
        if other is None:
            values[slot] = function(values[slot], *arguments)
        else:
            values[slot], values[other] = function(values[slot], values[other]), None
    return values[slot]


class _Term:
    """A value as the program leaves it so far. Its labels omit dimensions of size 1, and `shape` may merge some."""

    def __init__(self, slot: int, spec: Spec, labels: Labels) -> None:
        self.slot, self.shape, self.dtype = slot, spec.shape, spec.dtype
        dims = [dim for dim, size in enumerate(spec.shape) if size != 1]
        self.labels = [labels[dim] for dim in dims]
        self.strides: Counter[int] = Counter()
        for dim in dims:
            self.strides[labels[dim]] += spec.strides[dim]

    def in_memory_order(self, labels: Iterable[int]) -> list[int]:
        return sorted(labels, key=lambda label: -self.strides[label])


class _Lowering:
    def __init__(self, sizes: dict[int, int], output: Labels) -> None:
        self.sizes, self.output = sizes, output
        self.steps: list[Step] = []

    def volume(self, labels: Iterable[int]) -> int:
        return prod([self.sizes[label] for label in labels])

    def in_output_order(self, labels: Iterable[int]) -> list[int]:
        return sorted(labels, key=lambda label: self.output.index(label) if label in self.output else len(self.output))

    def apply(self, name: str, term: _Term, *arguments: Any) -> None:
        self.steps.append(Step(operator(name).call, term.slot, None, arguments))

    def renew(self, term: _Term, labels: list[int], shape: Shape | None = None) -> None:
        """Note that the term is a new tensor, taken to be contiguous."""
        sizes = tuple([self.sizes[label] for label in labels])
        term.labels, term.shape = labels, sizes if shape is None else shape
        term.strides = Counter(dict(zip(labels, dense_strides(sizes), strict=True)))

    def reshape(self, term: _Term, shape: Iterable[int] | None = None) -> None:
        """By default, to one dimension for each label."""
        shape = tuple([self.sizes[label] for label in term.labels] if shape is None else shape)
        if shape != term.shape:
            self.apply("reshape", term, shape)
            term.shape = shape

    def arrange(self, term: _Term, groups: Iterable[Labels]) -> None:
        """Give the term one dimension for each group, of the labels in it that the term has."""
        groups = [[label for label in group if label in term.labels] for group in groups]
        labels = [label for group in groups for label in group]
        if labels != term.labels:
            self.reshape(term)
            dims = tuple([term.labels.index(label) for label in labels])
            self.apply("permute", term, dims)
            term.labels, term.shape = labels, tuple([term.shape[dim] for dim in dims])
        self.reshape(term, map(self.volume, groups))

    def take_diagonals(self, term: _Term) -> None:
        for label, count in Counter(term.labels).items():
            for _ in range(count - 1):
                self.reshape(term)
                dims = [dim for dim, each in enumerate(term.labels) if each == label][:2]
                self.apply("diagonal", term, 0, *dims)
                term.labels = [each for dim, each in enumerate(term.labels) if dim not in dims] + [label]
                term.shape = tuple([self.sizes[each] for each in term.labels])

    def sum(self, term: _Term, summed: Labels) -> None:
        self.reshape(term)
        self.apply("sum.dim_IntList", term, tuple(map(term.labels.index, summed)), False, None)
        self.renew(term, [label for label in term.labels if label not in summed])
        term.dtype = term.dtype if term.dtype.category >= dtypes.FLOATING else dtypes.int64

    def multiply(self, a: _Term, b: _Term) -> None:
        labels = self.in_output_order(dict.fromkeys(a.labels + b.labels))
        for term in (a, b):
            self.arrange(term, [[label] for label in labels])
        self.steps.append(Step(operator("mul.Tensor").call, a.slot, b.slot))
        self.renew(a, labels)
        a.dtype = promote_types(a.dtype, b.dtype)

    def suits_matmul(self, a: _Term, b: _Term, summed: Labels) -> bool:
        """A product with a vector is quicker as `mul` and `sum` if memory runs along the batch, or for short dots."""
        shared = set(a.labels) & set(b.labels)
        large, small = sorted((a, b), key=lambda term: (-len(term.labels), -self.volume(term.labels)))
        # `mul` would round halves, promote, and for two matrices make a result too large.
        if a.dtype is not b.dtype or a.dtype.category < dtypes.FLOATING or a.dtype.itemsize < 4:
            return True
        if len(small.labels) > len(shared) or len(shared) == len(summed):
            return True
        innermost = min(large.labels, key=lambda label: large.strides[label] or float("inf"))
        is_tiny = len(large.labels) == len(shared) and self.volume(summed) < _SHORTEST_RUN
        return not is_tiny and (innermost in summed or innermost not in shared)

    def loose(self, term: _Term, free: list[int], other_free: Labels) -> list[int]:
        """The leading `free` labels that only a copy could merge with the rest, if they can join the batch instead.

        The other operand is broadcast along them, so its gradient must stay smaller than this operand.
        """
        start = max(len(free) - 1, 0)
        while start and term.strides[free[start - 1]] == term.strides[free[start]] * self.sizes[free[start]]:
            start -= 1
        return free[:start] if self.volume(free[start:]) >= max(_SHORTEST_RUN, self.volume(other_free)) else []

    def matmul(self, a: _Term, b: _Term, summed: Labels, is_last: bool) -> None:
        """The last product takes its labels in the output's order, so that it is contiguous wherever it can be."""
        result, batch = a, [label for label in a.labels if label in b.labels and label not in summed]
        rows, columns = [
            (self.in_output_order if is_last else term.in_memory_order)(
                [label for label in term.labels if label not in other.labels]
            )
            for term, other in ((a, b), (b, a))
        ]
        if is_last and rows and columns and self.output.index(rows[-1]) > self.output.index(columns[-1]):
            a, b, rows, columns = b, a, columns, rows
        loose_rows, loose_columns = self.loose(a, rows, columns), self.loose(b, columns, rows)
        if is_last and self.in_output_order(loose_columns + rows) != loose_columns + rows:
            loose_columns = []
        batch = self.in_output_order(batch + loose_rows + loose_columns)
        rows, columns = rows[len(loose_rows) :], columns[len(loose_columns) :]
        summed = max((a, b), key=lambda term: self.volume(term.labels)).in_memory_order(summed)
        self.arrange(a, [*zip(batch), rows, summed])
        self.arrange(b, [*zip(batch), summed, columns])
        matmul = operator("matmul").call
        self.steps.append(Step(matmul if result is a else _swapped, result.slot, (b if result is a else a).slot))
        self.renew(result, batch + rows + columns, tuple(map(self.volume, [*zip(batch), rows, columns])))

    def contract(self, a: _Term, b: _Term, summed: Labels, is_last: bool) -> None:
        if summed and self.suits_matmul(a, b, summed):
            self.matmul(a, b, summed, is_last)
            return
        self.multiply(a, b)
        if summed:
            self.sum(a, summed)


def _swapped(right: Tensor, left: Tensor) -> Tensor:
    return aten.matmul(left, right)


def _label_sizes(specs: Sequence[Spec], inputs: Sequence[Labels]) -> dict[int, int]:
    sizes: dict[int, int] = {}
    for position, (spec, labels) in enumerate(zip(specs, inputs, strict=True)):
        own: dict[int, int] = {}
        for dim, (label, size) in enumerate(zip(labels, spec.shape, strict=True)):
            where = f"dimension {dim} of operand {position} has size {size}"
            if own.setdefault(label, size) != size:
                raise RuntimeError(f"{where}, but its subscript is repeated there with size {own[label]}")
            if sizes.get(label, 1) == 1:
                sizes[label] = size
            elif size not in (1, sizes[label]):
                raise RuntimeError(f"{where}, which does not broadcast with the matching size {sizes[label]}")
    return sizes


def lower(specs: Sequence[Spec], inputs: Sequence[Labels], output: Labels, path: Shape | None = None) -> list[Step]:
    """The program that multiplies the operands, and sums over the labels that `output` lacks. Size 1 broadcasts."""
    sizes = _label_sizes(specs, inputs)
    lowering = _Lowering(sizes, output)
    terms = [_Term(slot, spec, labels) for slot, (spec, labels) in enumerate(zip(specs, inputs, strict=True))]
    uses = Counter([label for labels in (*[term.labels for term in terms], output) for label in set(labels)])
    lone = [[label for label in dict.fromkeys(term.labels) if uses[label] == 1] for term in terms]
    # `sum` gives int64 for any integers, which the other operands must then match.
    widens = any(lone) or (len(terms) == 1 and len(sizes) > len(output))
    for term, summed in zip(terms, lone, strict=True):
        lowering.take_diagonals(term)
        if summed:
            lowering.sum(term, summed)
        elif widens and term.dtype.category < dtypes.FLOATING:
            lowering.steps.append(Step(Tensor.long, term.slot, None))
            term.dtype = dtypes.int64
    if path is None or len(terms) == 1:
        order = contraction_order([frozenset(term.labels) for term in terms], frozenset(output), sizes)
    else:
        order = given_order(path, len(terms))
    result = terms[0]
    for done, (first, second) in enumerate(order, 1):
        result, other = terms[first], terms[second]
        shared = [label for label in result.labels if label in other.labels]
        uses.subtract(shared)
        lowering.contract(result, other, [label for label in shared if uses[label] == 1], done == len(order))
    lowering.arrange(result, zip(output))
    if not lowering.steps:
        lowering.apply("alias", result)
    return lowering.steps
