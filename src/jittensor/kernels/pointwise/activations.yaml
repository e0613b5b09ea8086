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

# scale * x for a positive x, and otherwise scale * alpha * (exp(input_scale * x) - 1).
- func: elu(Tensor self, Scalar alpha=1, Scalar scale=1, Scalar input_scale=1) -> Tensor
  python_module: nn
  dispatch:
    CPU, CUDA, Meta: activations.elu
  autogen: elu.out, elu_
  tags: [core, pointwise]

# The gradient of `elu`.
- func: elu_backward(Tensor grad_output, Scalar alpha, Scalar scale, Scalar input_scale, bool is_result, Tensor self_or_result) -> Tensor
  python_module: nn
  dispatch:
    CPU, CUDA, Meta: activations.elu_backward
  autogen: elu_backward.grad_input
  tags: pointwise

# x for a positive x, and otherwise alpha * (exp(x / alpha) - 1).
- func: celu(Tensor self, Scalar alpha=1.0) -> Tensor
  dispatch:
    CompositeImplicitAutograd: composite.celu
  tags: pointwise

- func: celu_(Tensor(a!) self, Scalar alpha=1.0) -> Tensor(a!)
  dispatch:
    CompositeImplicitAutograd: composite.celu_

# `elu` with the constants that keep a mean of 0 and a variance of 1.
- func: selu(Tensor self) -> Tensor
  dispatch:
    CompositeImplicitAutograd: composite.selu
  tags: pointwise

- func: selu_(Tensor(a!) self) -> Tensor(a!)
  dispatch:
    CompositeImplicitAutograd: composite.selu_

# log(sigmoid(x)), without underflow.
- func: log_sigmoid(Tensor self) -> Tensor
  python_module: nn
  dispatch:
    CPU, CUDA, Meta: activations.log_sigmoid
  autogen: log_sigmoid.out
  tags: pointwise

# x * tanh(softplus(x)).
- func: mish(Tensor self) -> Tensor
  python_module: nn
  dispatch:
    CPU, CUDA, Meta: activations.mish
  autogen: mish_, mish.out
  tags: pointwise

# The gradient of `mish`.
- func: mish_backward(Tensor grad_output, Tensor self) -> Tensor
  python_module: nn
  dispatch:
    CPU, CUDA, Meta: activations.mish_backward
  tags: pointwise

# x / 6 + 1 / 2, clamped between 0 and 1.
- func: hardsigmoid(Tensor self) -> Tensor
  python_module: nn
  dispatch:
    CPU, CUDA, Meta: activations.hardsigmoid
  autogen: hardsigmoid.out, hardsigmoid_
  tags: pointwise

# The gradient of `hardsigmoid`.
- func: hardsigmoid_backward(Tensor grad_output, Tensor self) -> Tensor
  python_module: nn
  dispatch:
    CPU, CUDA, Meta: activations.hardsigmoid_backward
  autogen: hardsigmoid_backward.grad_input
  tags: pointwise

# x * hardsigmoid(x).
- func: hardswish(Tensor self) -> Tensor
  python_module: nn
  dispatch:
    CPU, CUDA, Meta: activations.hardswish
  autogen: hardswish.out, hardswish_
  tags: pointwise

# The gradient of `hardswish`.
- func: hardswish_backward(Tensor grad_output, Tensor self) -> Tensor
  python_module: nn
  dispatch:
    CPU, CUDA, Meta: activations.hardswish_backward
  tags: pointwise

# Zero in place of each element whose size is at most `lambd`.
- func: hardshrink(Tensor self, Scalar lambd=0.5) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA, Meta: activations.hardshrink
  autogen: hardshrink.out
  tags: pointwise

# Each element moved towards zero by `lambd`, but not past it.
- func: softshrink(Tensor self, Scalar lambd=0.5) -> Tensor
  python_module: nn
  dispatch:
    CPU, CUDA, Meta: activations.softshrink
  autogen: softshrink.out
  tags: pointwise

# The gradient of `softshrink`.
- func: softshrink_backward(Tensor grad_output, Tensor self, Scalar lambd) -> Tensor
  python_module: nn
  dispatch:
    CPU, CUDA, Meta: activations.shrink_backward
  autogen: softshrink_backward.grad_input
  tags: pointwise

# Each negative element times a weight, which is shared or belongs to its channel in dimension 1.
- func: prelu(Tensor self, Tensor weight) -> Tensor
  variants: function, method
  dispatch:
    CompositeImplicitAutograd: composite.prelu

# Each negative element times the matching weight.
- func: _prelu_kernel(Tensor self, Tensor weight) -> Tensor
  dispatch:
    CPU, CUDA, Meta: activations.prelu
  tags: pointwise

# The gradients of `_prelu_kernel`, both in the shape of its result.
- func: _prelu_kernel_backward(Tensor grad_output, Tensor self, Tensor weight) -> (Tensor, Tensor)
  dispatch:
    CPU, CUDA: activations.prelu_backward
    Meta: activations.prelu_backward_meta

# Each negative element times a slope: in training a random one from `lower` to `upper`, and otherwise their mean.
- func: rrelu(Tensor self, Scalar lower=0.125, Scalar upper=0.3333333333333333, bool training=False, Generator? generator=None) -> Tensor
  dispatch:
    CompositeImplicitAutograd: composite.rrelu
  tags: nondeterministic_seeded

- func: rrelu_(Tensor(a!) self, Scalar lower=0.125, Scalar upper=0.3333333333333333, bool training=False, Generator? generator=None) -> Tensor(a!)

# The first half of a dimension times the sigmoid of its second half.
- func: glu(Tensor self, int dim=-1) -> Tensor
  python_module: nn
  dispatch:
    CPU, CUDA: activations.glu
    Meta: activations.glu_meta
  autogen: glu.out

# The gradient of `glu`.
- func: glu_backward(Tensor grad_output, Tensor self, int dim) -> Tensor
  python_module: nn
  dispatch:
    CPU, CUDA: activations.glu_backward
    Meta: activations.glu_backward_meta
  autogen: glu_backward.grad_input
