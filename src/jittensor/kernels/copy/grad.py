from jittensor.autograd.rules import LINEAR, derivative, not_differentiable
from jittensor.dispatch import aten

derivative("clone _to_copy _lazy_clone _pin_memory", self=lambda grad: grad, forward=LINEAR)
derivative("copy_", self=lambda grad: aten.zeros_like(grad), src=lambda grad: grad, forward=LINEAR)
derivative(
    "fill_.Scalar", self=lambda grad: aten.zeros_like(grad), forward=lambda self_tangent: aten.zeros_like(self_tangent)
)
not_differentiable("_local_scalar_dense")
