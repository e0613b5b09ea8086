"""The operators that are one contraction, and how each labels its operands' dimensions."""

from __future__ import annotations

import re
from collections import Counter
from functools import lru_cache

from jittensor.core import dtypes
from jittensor.core.shapes import Shape, wrap_dim, wrap_dims
from jittensor.core.spec import Spec
from jittensor.core.tensor import Tensor
from jittensor.dispatch.planning import keeps_dtype
from jittensor.kernels.matmul.meta import check_same_dtype
from jittensor.kernels.products.contraction import Step, lower, run

cached = lru_cache(maxsize=1024)
_SUBSCRIPTS = re.compile(r" *((?:[a-zA-Z] *)*)(?:(\.\.\.) *((?:[a-zA-Z] *)*))?")


def _parse(subscripts: str) -> tuple[list[int], bool, list[int]]:
    """The labels before the ellipsis, whether there is one, and those after it."""
    match = _SUBSCRIPTS.fullmatch(subscripts)
    if match is None:
        raise RuntimeError(f"subscripts must be letters in [a-zA-Z] with at most one '...', but got {subscripts!r}")
    before, after = [[ord(letter) for letter in match[group] or "" if letter != " "] for group in (1, 3)]
    return before, match[2] is not None, after


def _operand_labels(subscripts: str, position: int, ndim: int) -> list[int]:
    """The dimensions under an ellipsis are counted from the back, by negative labels."""
    before, has_ellipsis, after = _parse(subscripts)
    hidden = ndim - len(before) - len(after)
    if hidden < 0 or (hidden and not has_ellipsis):
        raise RuntimeError(f"the subscripts {subscripts!r} do not fit operand {position}, which has {ndim} dimensions")
    return [*before, *range(-hidden, 0), *after]


@cached
def _einsum_program(equation: str, specs: tuple[Spec, ...], path: Shape | None) -> list[Step]:
    left, arrow, right = equation.partition("->")
    parts = left.split(",")
    if len(parts) != len(specs):
        raise RuntimeError(f"the equation has subscripts for {len(parts)} operands, but got {len(specs)}")
    inputs = [_operand_labels(part, position, specs[position].ndim) for position, part in enumerate(parts)]
    counts = Counter([label for labels in inputs for label in labels])
    if not arrow:
        return lower(specs, inputs, sorted([label for label in counts if label < 0 or counts[label] == 1]), path)
    before, has_ellipsis, after = _parse(right)
    for label, count in Counter(before + after).items():
        if count > 1 or label not in counts:
            problem = "appears more than once in the output" if count > 1 else "is in the output but in no operand"
            raise RuntimeError(f"the subscript {chr(label)} {problem}")
    hidden = sorted([label for label in counts if label < 0 and has_ellipsis])
    return lower(specs, inputs, before + hidden + after, path)


def einsum(equation: str, tensors: tuple[Tensor, ...], path: Shape | None) -> Tensor:
    return run(_einsum_program(equation, tuple([each._spec for each in tensors]), path), tensors)


@cached
def _tensordot_program(a: Spec, b: Spec, dims_a: Shape, dims_b: Shape) -> list[Step]:
    if len(dims_a) != len(dims_b):
        raise RuntimeError(f"the lists of dimensions {list(dims_a)} and {list(dims_b)} differ in length")
    check_same_dtype(a, b)
    if dims_a and not (a.ndim and b.ndim):
        raise IndexError("a 0-d tensor has no dimension to sum over")
    partners = dict(zip(wrap_dims(dims_b, b.ndim), wrap_dims(dims_a, a.ndim), strict=True))
    left, right = range(a.ndim), [partners.get(dim, a.ndim + dim) for dim in range(b.ndim)]
    program = lower((a, b), (left, right), [label for label in (*left, *right) if label not in partners.values()])
    if a.dtype.category < dtypes.FLOATING:
        program.append(Step(Tensor.to, 0, None, (a.dtype,)))
    return program


@keeps_dtype
def tensordot(self: Tensor, other: Tensor, dims_self: Shape, dims_other: Shape) -> Tensor:
    return run(_tensordot_program(self._spec, other._spec, dims_self, dims_other), (self, other))


def inner(self: Tensor, other: Tensor) -> Tensor:
    if not (self.ndim and other.ndim):
        return self * other
    if self.shape[-1] != other.shape[-1]:
        raise RuntimeError(f"the last dimensions must match, but they are {self.shape[-1]} and {other.shape[-1]}")
    return tensordot(self, other, (-1,), (-1,))


@cached
def _vecdot_program(x: Spec, y: Spec, dim: int) -> list[Step]:
    if x.dtype.category < dtypes.FLOATING:
        raise RuntimeError(f"expected a floating point or complex dtype, but got {x.dtype.name}")
    check_same_dtype(x, y)
    ndim = max(x.ndim, y.ndim)
    summed = wrap_dim(dim, ndim)
    inputs = [range(ndim - each.ndim, ndim) for each in (x, y)]
    return lower((x, y), inputs, [label for label in range(ndim) if label != summed])


@keeps_dtype
def vecdot(x: Tensor, y: Tensor, dim: int) -> Tensor:
    return run(_vecdot_program(x._spec, y._spec, dim), (x.conj() if x.is_complex() else x, y))
