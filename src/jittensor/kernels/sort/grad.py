from jittensor.autograd.rules import derivative

derivative(
    "sort.stable topk",
    self=lambda grad, self_spec, dim, indices: grad.new_zeros(self_spec.shape).scatter_(dim, indices, grad),
    forward=lambda self_tangent, dim, indices: self_tangent.gather(dim, indices),
)
