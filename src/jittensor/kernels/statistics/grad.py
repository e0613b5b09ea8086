from jittensor.autograd.rules import not_differentiable

not_differentiable("histc")
