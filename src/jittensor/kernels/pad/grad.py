from __future__ import annotations

from jittensor.autograd.rules import LINEAR, derivative
from jittensor.core.shapes import Shape
from jittensor.core.spec import Spec
from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten


def _rules(name: str) -> None:
    forward, backward = getattr(aten, name), getattr(aten, f"{name}_backward")

    def gradient(grad: Tensor, self_spec: Spec, padding: Shape) -> Tensor:
        # Only the input's shape is read, so the tape need not keep its elements.
        return backward(grad, grad.new_empty(()).expand(self_spec.shape), padding)

    derivative(name, self=gradient, forward=LINEAR)
    derivative(
        f"{name}_backward",
        grad_output=lambda grad, padding: forward(grad, padding),
        self=None,
        forward=lambda grad_output_tangent, self, padding: backward(grad_output_tangent, self.detach(), padding),
    )


for kind in ("reflection", "replication"):
    for rank in (1, 2, 3):
        _rules(f"{kind}_pad{rank}d")
