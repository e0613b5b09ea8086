"""The distinct values of a tensor."""

from __future__ import annotations

from typing import Any

from jittensor.core.extend import add_member
from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten


def _wanted(found: tuple[Tensor, Tensor, Tensor], return_inverse: bool, return_counts: bool) -> Any:
    values, inverse, counts = found
    extras = [inverse] * bool(return_inverse) + [counts] * bool(return_counts)
    return (values, *extras) if extras else values


def unique(
    input: Tensor,
    sorted: bool = True,
    return_inverse: bool = False,
    return_counts: bool = False,
    dim: int | None = None,
) -> Any:
    """The distinct elements, or the distinct slices along `dim`, in ascending order whatever `sorted` says.

    If asked, they are followed by the index among them of each element, and by their counts. Each NaN is distinct.
    """
    if dim is None:
        found = aten._unique2(input, sorted, return_inverse, return_counts)
    else:
        found = aten.unique_dim(input, dim, sorted, return_inverse, return_counts)
    return _wanted(found, return_inverse, return_counts)


def unique_consecutive(
    input: Tensor, return_inverse: bool = False, return_counts: bool = False, dim: int | None = None
) -> Any:
    """The first of each run of equal elements, or of equal slices along `dim`.

    If asked, they are followed by the index of each element's run, and by the runs' lengths.
    """
    return _wanted(aten.unique_consecutive(input, return_inverse, return_counts, dim), return_inverse, return_counts)


add_member("unique", unique)
add_member("unique_consecutive", unique_consecutive)
