"""Kernels know nothing of conjugate and negative views, so a call on one runs on plain tensors instead."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from jittensor.core.spec import CONJUGATE, NEGATIVE
from jittensor.core.tensor import Tensor, detached
from jittensor.dispatch import table
from jittensor.dispatch.planning import leaves, map_leaves

if TYPE_CHECKING:
    from jittensor.dispatch.operators import Operator


def _as_stored(tensor: Tensor) -> Tensor:
    stored = detached(tensor)
    stored._spec = tensor._spec.flipped(tensor._spec.flips)
    return stored


def _apply(flips: int, plain: Tensor) -> Tensor:
    if flips & CONJUGATE:
        plain = table.operator("_conj_physical").below_tape(plain)
    return table.operator("neg").below_tape(plain) if flips & NEGATIVE else plain


def resolved(tensor: Tensor) -> Tensor:
    """The tensor, or a copy off the tape whose memory holds its values."""
    return _apply(tensor._spec.flips, _as_stored(tensor)) if tensor._spec.flips else tensor


def runner_for_flipped(operator: Operator) -> Callable[..., Any]:
    def run(*given: Any) -> Any:
        arguments = list(given)
        for position in operator.tensor_positions:
            arguments[position] = map_leaves(resolved, given[position])
        results = operator.below_tape(*arguments)
        originals = {}
        for position in operator.written_positions:
            for target, written in zip(leaves(given[position]), leaves(arguments[position]), strict=True):
                if written is not target:
                    table.operator("copy_").below_tape(_as_stored(target), _apply(target._spec.flips, written), False)
                    target._counter.writer, originals[id(written)] = operator.entry.name, target
        return map_leaves(lambda result: originals.get(id(result), result), results)

    return run
