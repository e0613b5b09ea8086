# The exponentials along a dimension, scaled so that they sum to 1. `dtype` converts the input first.
- func: softmax.int(Tensor self, int dim, ScalarType? dtype=None) -> Tensor
  variants: function, method
  dispatch:
    CompositeImplicitAutograd: composite.softmax

- func: softmax.int_out(Tensor self, int dim, ScalarType? dtype=None, *, Tensor(a!) out) -> Tensor(a!)

# The logarithm of `softmax`, without its underflow.
- func: log_softmax.int(Tensor self, int dim, ScalarType? dtype=None) -> Tensor
  variants: function, method
  dispatch:
    CompositeImplicitAutograd: composite.log_softmax

- func: log_softmax.int_out(Tensor self, int dim, ScalarType? dtype=None, *, Tensor(a!) out) -> Tensor(a!)

# `softmax`, with a float32 result for a float16 input if `half_to_float`.
- func: _softmax(Tensor self, int dim, bool half_to_float) -> Tensor
  dispatch:
    CPU: cpu.softmax
    CUDA: cuda.softmax
    Meta: meta.softmax
  autogen: _softmax.out
  tags: core

# `log_softmax`, with a float32 result for a float16 input if `half_to_float`.
- func: _log_softmax(Tensor self, int dim, bool half_to_float) -> Tensor
  dispatch:
    CPU: cpu.log_softmax
    CUDA: cuda.log_softmax
    Meta: meta.softmax
  autogen: _log_softmax.out
  tags: core

# The gradient of the input of `_softmax`, from its result.
- func: _softmax_backward_data(Tensor grad_output, Tensor output, int dim, ScalarType input_dtype) -> Tensor
  dispatch:
    CPU: cpu.softmax_backward
    CUDA: cuda.softmax_backward
    Meta: meta.softmax_backward

- func: _softmax_backward_data.out(Tensor grad_output, Tensor output, int dim, ScalarType input_dtype, *, Tensor(a!) grad_input) -> Tensor(a!)

# The gradient of the input of `_log_softmax`, from its result.
- func: _log_softmax_backward_data(Tensor grad_output, Tensor output, int dim, ScalarType input_dtype) -> Tensor
  dispatch:
    CPU: cpu.log_softmax_backward
    CUDA: cuda.log_softmax_backward
    Meta: meta.softmax_backward
  autogen: _log_softmax_backward_data.out
