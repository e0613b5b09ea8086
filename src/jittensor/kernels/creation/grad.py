from jittensor.autograd.rules import not_differentiable

not_differentiable(
    "empty_like full_like zeros_like ones_like new_empty new_empty_strided new_full new_zeros new_ones "
    "linspace.Tensor_Tensor linspace.Tensor_Scalar linspace.Scalar_Tensor "
    "logspace.Tensor_Tensor logspace.Tensor_Scalar logspace.Scalar_Tensor"
)
