from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

from jittensor.autograd import engine
from jittensor.autograd.forward import jvp
from jittensor.autograd.rules import joint
from jittensor.core.state import thread
from jittensor.core.tensor import Tensor
from jittensor.kernels.recurrent.cells import unrolled
from jittensor.kernels.recurrent.loops import recur_backward


def _backward(
    grads: Sequence[Tensor | None],
    cell: str,
    batch_sizes: Sequence[int],
    reverse: bool,
    gates: Tensor,
    h: Tensor,
    c: Tensor | None,
    weight: Tensor,
    bias: Tensor | None,
    projection: Tensor | None,
    kept: Tensor,
    needs: Sequence[bool],
) -> tuple[Tensor | None, ...]:
    if not thread.grad_enabled:
        return recur_backward(cell, batch_sizes, reverse, grads, kept, weight, projection, needs)
    # Copies make these partial derivatives, although `h` may itself have come from `weight`.
    inputs: list[Any] = [None if x is None else x.clone() for x in (gates, h, c, weight, bias, projection)]
    results = unrolled(cell, batch_sizes, reverse, *inputs)
    used = [position for position, x in enumerate(results) if grads[position] is not None and x.requires_grad]
    if not used:
        return (None,) * len(needs)
    wanted = [x for x, is_needed in zip(inputs, needs, strict=True) if is_needed]
    outputs, weights = [results[each] for each in used], [grads[each] for each in used]
    found = iter(engine.grad(outputs, wanted, weights, create_graph=True, allow_unused=True))
    return tuple([next(found) if is_needed else None for is_needed in needs])


def _tangents(
    cell: str,
    batch_sizes: Sequence[int],
    reverse: bool,
    gates: Tensor,
    h: Tensor,
    c: Tensor | None,
    weight: Tensor,
    bias: Tensor | None,
    projection: Tensor | None,
    gates_tangent: Tensor,
    h_tangent: Tensor,
    c_tangent: Tensor | None,
    weight_tangent: Tensor,
    bias_tangent: Tensor | None,
    projection_tangent: Tensor | None,
) -> tuple[Tensor | None, ...]:
    inputs = {"gates": gates, "h": h, "c": c, "weight": weight, "bias": bias, "projection": projection}
    tangents = gates_tangent, h_tangent, c_tangent, weight_tangent, bias_tangent, projection_tangent
    given = {name: x for name, x in inputs.items() if x is not None}
    layer = partial(unrolled, cell, batch_sizes, reverse, c=None, bias=None, projection=None)

    def run(*tensors: Tensor) -> Any:
        return layer(**dict(zip(given, tensors, strict=True)))

    return tuple(jvp(run, list(given.values()), [x for x in tangents if x is not None])[1])


joint("jittensor::recur", "gates h c weight bias projection", _backward, forward=_tangents)
