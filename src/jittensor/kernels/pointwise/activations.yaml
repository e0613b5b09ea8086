# Zero in place of each negative element.
- func: relu(Tensor self) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA, Meta: activations.relu
  autogen: relu.out
  tags: [core, pointwise]

- func: relu_(Tensor(a!) self) -> Tensor(a!)
  variants: function, method

# `value` in place of each element that is at most `threshold`.
- func: threshold(Tensor self, Scalar threshold, Scalar value) -> Tensor
  dispatch:
    CPU, CUDA, Meta: activations.threshold
  autogen: threshold_, threshold.out
  tags: pointwise

# The gradient of `threshold` and `relu`.
- func: threshold_backward(Tensor grad_output, Tensor self, Scalar threshold) -> Tensor
  dispatch:
    CPU, CUDA, Meta: activations.threshold_backward
  autogen: threshold_backward.grad_input
  tags: pointwise

# Each negative element times `negative_slope`, and the others unchanged.
- func: leaky_relu(Tensor self, Scalar negative_slope=0.01) -> Tensor
  python_module: nn
  dispatch:
    CPU, CUDA, Meta: activations.leaky_relu
  autogen: leaky_relu.out, leaky_relu_
  tags: [core, pointwise]

# The gradient of `leaky_relu`.
- func: leaky_relu_backward(Tensor grad_output, Tensor self, Scalar negative_slope, bool self_is_result) -> Tensor
  python_module: nn
  dispatch:
    CPU, CUDA, Meta: activations.leaky_relu_backward
  autogen: leaky_relu_backward.grad_input
  tags: pointwise

# Each element clamped between two limits, in its own dtype.
- func: hardtanh(Tensor self, Scalar min_val=-1, Scalar max_val=1) -> Tensor
  python_module: nn
  dispatch:
    CPU, CUDA, Meta: activations.hardtanh
  autogen: hardtanh.out, hardtanh_
  tags: [core, pointwise]

# The gradient of `hardtanh`.
- func: hardtanh_backward(Tensor grad_output, Tensor self, Scalar min_val, Scalar max_val) -> Tensor
  python_module: nn
  dispatch:
    CPU, CUDA, Meta: activations.hardtanh_backward
  autogen: hardtanh_backward.grad_input
  tags: pointwise

# The gradient of `tanh`, from its result.
- func: tanh_backward(Tensor grad_output, Tensor output) -> Tensor
  python_module: nn
  dispatch:
    CPU, CUDA, Meta: activations.tanh_backward
  autogen: tanh_backward.grad_input
  tags: pointwise

# The gradient of `sigmoid`, from its result.
- func: sigmoid_backward(Tensor grad_output, Tensor output) -> Tensor
  python_module: nn
  dispatch:
    CPU, CUDA, Meta: activations.sigmoid_backward
  autogen: sigmoid_backward.grad_input
  tags: pointwise

# x * sigmoid(x).
- func: silu(Tensor self) -> Tensor
  python_module: nn
  dispatch:
    CPU, CUDA, Meta: activations.silu
  autogen: silu_, silu.out
  tags: pointwise

# The gradient of `silu`.
- func: silu_backward(Tensor grad_output, Tensor self) -> Tensor
  python_module: nn
  dispatch:
    CPU, CUDA, Meta: activations.silu_backward
  autogen: silu_backward.grad_input
  tags: pointwise

# x times the normal distribution function at x, or with approximate="tanh" an approximation of that.
- func: gelu(Tensor self, *, str approximate='none') -> Tensor
  python_module: nn
  dispatch:
    CPU, CUDA, Meta: activations.gelu
  autogen: gelu.out, gelu_
  tags: [core, pointwise]

# The gradient of `gelu`.
- func: gelu_backward(Tensor grad_output, Tensor self, *, str approximate='none') -> Tensor
  python_module: nn
  dispatch:
    CPU, CUDA, Meta: activations.gelu_backward
  autogen: gelu_backward.grad_input
  tags: pointwise

# log(1 + exp(beta * x)) / beta, or x where beta * x exceeds `threshold`.
- func: softplus(Tensor self, Scalar beta=1, Scalar threshold=20) -> Tensor
  python_module: nn
  dispatch:
    CPU, CUDA, Meta: activations.softplus
  autogen: softplus.out
  tags: pointwise

# The gradient of `softplus`.
- func: softplus_backward(Tensor grad_output, Tensor self, Scalar beta, Scalar threshold) -> Tensor
  python_module: nn
  dispatch:
    CPU, CUDA, Meta: activations.softplus_backward
  autogen: softplus_backward.grad_input
  tags: pointwise
