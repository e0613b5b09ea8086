"""Calls made up from an operator's schema, so that `warm --ops` covers new operators with no list to keep.

Every dimension of every tensor has one extent, which satisfies most rules about shapes. What is left (ranks, dtypes
and options) is found by trial: an invalid call fails in its meta function, before anything is compiled.
"""

from __future__ import annotations

import random
from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

from jittensor.cli.calls import watching
from jittensor.cli.errors import CALL_ERRORS
from jittensor.core import devices, dtypes
from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten, table
from jittensor.dispatch.conversions import INTEGER_TYPES, default_of
from jittensor.dispatch.operators import Operator
from jittensor.dispatch.planning import leaves
from jittensor.schema.signature import Argument

_MAX_TRIALS = 3000
_MAX_RESULTS = 4
_SMALL_EXTENT = 4
_LARGE_ELEMENTS = 1 << 16
_RANKS = (2, 1, 4, 3, 0, 5)
_EXTENT, _DEVICE = object(), object()
_NUMBERS = {"Scalar": (2, 0.5, 0), "float": (0.5, 0.0), "bool": (False, True)}
# Words in the name of a tensor argument that hint at its dtype or rank.
_DTYPE_HINTS = {
    "index": dtypes.int64, "indices": dtypes.int64, "mask": dtypes.bool, "condition": dtypes.bool,
    "pivots": dtypes.int32,
}  # fmt: skip
_VECTOR_HINTS = ("bias", "running", "mean", "std", "pivots")


class _Cube(NamedTuple):
    rank: int
    dtype: dtypes.dtype


def _tensor_choices(name: str, dtype: dtypes.dtype, rank: int) -> list[Any]:
    of = next((hinted for word, hinted in _DTYPE_HINTS.items() if word in name), dtype)
    ranks = dict.fromkeys([1 if any(word in name for word in _VECTOR_HINTS) else rank, 1, rank, 2, 0])
    choices = [_Cube(each, of) for each in ranks]
    if name in ("target", "offsets", "repeats"):
        choices.insert(1, _Cube(1, dtypes.int64))
    return choices


def _choices(argument: Argument, dtype: dtypes.dtype, rank: int) -> list[Any]:
    """Values to try, the likeliest first."""
    type, name = argument.type, argument.name
    values: list[Any] = []
    if type.base == "Tensor":
        values = _tensor_choices(name, dtype, rank)
        values = [[each] * count for each in values for count in (2, 1)] if type.is_list else values
    elif type.base in INTEGER_TYPES and not type.is_list:
        values = [-1, 0, 1] if "dim" in name else [1, 0, _EXTENT, 2]
    elif type.base in INTEGER_TYPES and "dim" in name:
        values = [[-1], [0], list(range(rank))]
    elif type.base in INTEGER_TYPES:
        items = (_EXTENT, 1, 2) if "size" in name or "shape" in name else (0, 1) if "pad" in name else (1, 0, _EXTENT)
        items = (2, 1) if "kernel" in name else items
        counts = [type.size] if type.size else dict.fromkeys([max(1, rank - 2), rank, 1, 2])
        values = [[item] * count for count in counts for item in items]
    elif type.base in _NUMBERS:
        values = list(_NUMBERS[type.base])
        values = [[each] * (type.size or 2) for each in reversed(values)] if type.is_list else values
    elif type.base == "ScalarType":
        return [dtype] if argument.default is None else [dtype, None]
    elif type.base == "Device":
        return [_DEVICE]
    usual = [default_of(argument)] if argument.default is not None else [None] if type.optional else []
    return usual + [each for each in values if each not in usual]


def _recipes(operator: Operator, dtype: dtypes.dtype) -> Iterator[tuple[list[Any], list[list[Any]]]]:
    """Arguments to try, each time with all the choices that they were drawn from."""
    menus = [[_choices(each, dtype, rank) for each in operator.schema.arguments] for rank in _RANKS]
    draw, seen = random.Random(0), set()
    for trial in range(_MAX_TRIALS if all(menus[0]) else 0):
        # Later trials stray further from the likeliest values.
        chance = 0 if trial < len(menus) else 0.15 + 0.45 * trial / _MAX_TRIALS
        menu = menus[trial % len(menus)]
        picks = [draw.randrange(len(choices)) if draw.random() < chance else 0 for choices in menu]
        if (key := (trial % len(menus), *picks)) not in seen:
            seen.add(key)
            yield [choices[pick] for choices, pick in zip(menu, picks, strict=True)], menu


def _build(recipe: Any, extent: int, device: str) -> Any:
    if isinstance(recipe, _Cube):
        # Valid as an index, a divisor, a probability or a positive definite matrix.
        is_inexact = recipe.dtype.category >= dtypes.FLOATING
        cube = aten.full((extent,) * recipe.rank, 0.5 if is_inexact else 1, dtype=recipe.dtype, device=device)
        if is_inexact and recipe.rank > 1:
            cube.diagonal(0, -2, -1).fill_(0.75)
        return cube
    if isinstance(recipe, list):
        return tuple([_build(item, extent, device) for item in recipe])
    return extent if recipe is _EXTENT else devices.device(device) if recipe is _DEVICE else recipe


def _attempt(operator: Operator, recipe: list[Any], extent: int, device: str, differentiate: bool = False) -> bool:
    arguments = _build(recipe, extent, device)
    if differentiate:
        for declared, value in zip(operator.schema.arguments, arguments, strict=True):
            if declared.type.base == "Tensor" and not declared.is_write and "running" not in declared.name:
                for tensor in leaves(value):
                    tensor.requires_grad_(tensor.dtype.category >= dtypes.FLOATING)
    try:
        for result in islice(leaves(operator.call(*arguments)), _MAX_RESULTS):
            if isinstance(result, Tensor) and result.requires_grad:
                result.backward(aten.ones_like(result), retain_graph=True)
    except CALL_ERRORS:
        return False
    return True


def _large_extent(recipe: list[Any]) -> int:
    items = [item for each in recipe for item in (each if isinstance(each, list) else [each])]
    rank = max([2, items.count(_EXTENT), *[each.rank for each in items if isinstance(each, _Cube)]])
    return round(_LARGE_ELEMENTS ** (1 / rank))


def _run(operator: Operator, dtype: dtypes.dtype, device: str) -> bool:
    """Find a valid call. Run it small and large, forward and backward, and with each option changed in turn."""
    for recipe, menu in _recipes(operator, dtype):
        if _attempt(operator, recipe, _SMALL_EXTENT, device):
            variants = [recipe]
            for position, (argument, choices) in enumerate(zip(operator.schema.arguments, menu, strict=True)):
                if argument.type.optional or argument.type.base == "bool" or "dim" in argument.name:
                    others = [each for each in choices[:3] if each is not recipe[position]]
                    variants += [[*recipe[:position], each, *recipe[position + 1 :]] for each in others]
            for variant in variants:
                for extent in (_SMALL_EXTENT, _large_extent(variant)):
                    _attempt(operator, variant, extent, device)
                    _attempt(operator, variant, extent, device, differentiate=True)
            return True
    return False


def exercise(operator: Operator, dtype: dtypes.dtype, device: str) -> set[tuple[str, str]]:
    """Call an operator. Gives the names of those that ran, each with that of the dtype."""
    ran: set[str] = set()
    with watching(lambda call: ran.add(call.operator.name)):
        # A backward operator's arguments must fit one another, so it is best reached through its forward one.
        forward, is_backward, _ = operator.entry.name.partition("_backward")
        for each in table.overloads(forward) + table.overloads(forward + "_forward") if is_backward else ():
            if not each.schema.is_out:
                _run(each, dtype, device)
        if operator.name in ran or _run(operator, dtype, device):
            ran.add(operator.name)
    return {(name, dtype.name) for name in ran}
