from jittensor.autograd.rules import derivative
from jittensor.core.parts import parts_of
from jittensor.kernels.composed.values import in_layout_of, with_values

derivative(
    "jittensor::values_of",
    self=lambda grad, structure: with_values(*parts_of(structure).without_duplicates(grad, structure)),
    structure=None,
)
derivative(
    "jittensor::with_values", values=lambda grad, structure: parts_of(structure).pick(grad, structure), structure=None
)
derivative(
    "jittensor::converted", self=lambda grad, structure: in_layout_of(structure, grad), result=None, structure=None
)
