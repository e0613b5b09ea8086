from jittensor.autograd.rules import LINEAR, derivative
from jittensor.dispatch import private

derivative(
    "jittensor::pad_runs",
    rows=lambda grad, offsets, rows_spec: private.unpad_runs(grad, offsets, rows_spec.shape[0]),
    offsets=None,
    forward=lambda rows_tangent, offsets, length: private.pad_runs(rows_tangent, offsets, length, 0),
)
derivative(
    "jittensor::unpad_runs",
    padded=lambda grad, offsets, padded_spec: private.pad_runs(grad, offsets, padded_spec.shape[1], 0),
    offsets=None,
    forward=LINEAR,
)
