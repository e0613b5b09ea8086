"""Products whose arguments are Python objects rather than an operator's."""

from __future__ import annotations

from collections.abc import Sequence
from operator import index
from typing import Any

from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten

_LETTERS = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
_COMPUTE_MODES = {
    "use_mm_for_euclid_dist_if_necessary": None,
    "use_mm_for_euclid_dist": 1,
    "donot_use_mm_for_euclid_dist": 2,
}


def _letters(sublist: Sequence[Any]) -> str:
    if not all(each is ... or (isinstance(each, int) and 0 <= each < len(_LETTERS)) for each in sublist):
        raise ValueError(f"einsum: a subscript must be an ellipsis or an integer in [0, 52), but got {list(sublist)}")
    return "".join(["..." if each is ... else _LETTERS[each] for each in sublist])


def einsum(*args: Any) -> Tensor:
    """A sum of products in Einstein's notation: `einsum("ij,jk->ik", a, b)` or `einsum(a, [0, 1], b, [1, 2], [0, 2])`.

    Subscripts that the output lacks are summed over, and one that is repeated in an operand takes a diagonal. `...`
    stands for any other dimensions, which broadcast. Without `->`, the output has those, and then the subscripts that
    appear once, in alphabetical order. Up to 8 operands are multiplied in the cheapest order, and more in a greedy one.
    """
    if len(args) > 1 and isinstance(args[0], Tensor):
        equation = ",".join(map(_letters, args[1::2])) + (f"->{_letters(args[-1])}" if len(args) % 2 else "")
        return aten.einsum(equation, args[:-1:2])
    operands = args[1] if len(args) == 2 and isinstance(args[1], list | tuple) else args[1:]
    if not operands:
        raise ValueError("einsum: expected an equation and operands, or operands each followed by its subscripts")
    return aten.einsum(args[0], operands)


def tensordot(
    a: Tensor, b: Tensor, dims: int | Sequence[Sequence[int]] | Tensor = 2, out: Tensor | None = None
) -> Tensor:
    """The product of two tensors, summed over pairs of dimensions.

    `dims` is two lists of those, or a number n for the last n of `a` and the first n of `b`.
    """
    given: Any = dims
    if isinstance(dims, Tensor):
        given = dims.tolist() if dims.numel() > 1 else index(dims)
    if isinstance(given, int):
        if not 0 <= given <= min(a.ndim, b.ndim):
            raise RuntimeError(f"tensordot: cannot sum over {given} dimensions of a {a.ndim}-D and a {b.ndim}-D tensor")
        given = tuple(range(-given, 0)), tuple(range(given))
    if not isinstance(given, list | tuple) or len(given) != 2:
        raise RuntimeError(f"tensordot: dims must be an integer or two lists of integers, but is {dims!r}")
    return aten.tensordot(a, b, *given, out=out)


def chain_matmul(*matrices: Tensor, out: Tensor | None = None) -> Tensor:
    """The product of one or more matrices, in the order that takes the fewest multiplications."""
    return aten.chain_matmul(matrices, out=out)


def cdist(x1: Tensor, x2: Tensor, p: float = 2.0, compute_mode: str = "use_mm_for_euclid_dist_if_necessary") -> Tensor:
    """The `p`-norm distance from each row of `x1` to each row of `x2`. Batches broadcast.

    Every `compute_mode` sums the differences themselves, so nearby points lose no precision.
    """
    if compute_mode not in _COMPUTE_MODES:
        raise ValueError(f"cdist: compute_mode must be one of {', '.join(_COMPUTE_MODES)}, but is {compute_mode!r}")
    return aten.cdist(x1, x2, p, _COMPUTE_MODES[compute_mode])
