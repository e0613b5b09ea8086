"""Layer and RMS normalisation, in terms of a forward and a backward step that each device supplies.

RMS normalisation is the one without a mean or a bias.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from jittensor.core.shapes import Shape
from jittensor.dispatch import Buffer, Plan, Scalar
from jittensor.kernels.norm.meta import default_eps
from jittensor.kernels.norm.operands import beside, fill_empty_statistics

Step = Callable[..., None]


def planners(forward: Step, backward: Step) -> dict[str, Step]:
    """For rows of `count` elements, the steps are

    forward(plan, (result, means, rstds), (x, weight, bias), count, eps), whose operands are contiguous, and
    backward(plan, (of_input, of_weight, of_bias), grad, input, count, means, rstds, weight).
    """

    def layer_norm(plan: Plan, out: Any, input: Buffer, shape: Shape, weight: Any, bias: Any, eps: Scalar) -> None:
        if count := math.prod(shape):
            operands = plan.contiguous(input), beside(plan, weight, input), beside(plan, bias, input)
            forward(plan, out, operands, count, eps)
        else:
            fill_empty_statistics(plan, *out[1:])

    def rms_norm(plan: Plan, out: Any, input: Buffer, shape: Shape, weight: Any, eps: Scalar | None) -> None:
        eps = plan.constant(default_eps(input.dtype)) if eps is None else eps
        layer_norm(plan, (out[0], None, out[1]), input, shape, weight, None, eps)

    def layer_norm_backward(
        plan: Plan, out: Any, grad: Buffer, input: Buffer, shape: Shape, mean: Any, rstd: Buffer, weight: Any, *_: Any
    ) -> None:
        backward(plan, out, grad, input, math.prod(shape), mean, rstd, weight)

    def rms_norm_backward(
        plan: Plan, out: Any, grad: Buffer, input: Buffer, shape: Shape, rstd: Buffer, weight: Any, output_mask: Any
    ) -> None:
        backward(plan, (*out, None), grad, input, math.prod(shape), None, rstd, weight)

    return {each.__name__: each for each in (layer_norm, rms_norm, layer_norm_backward, rms_norm_backward)}
