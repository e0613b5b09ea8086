# In every loss, `reduction` is 0 for none, 1 for the mean and 2 for the sum.

# The cross entropy of logits, whose classes lie along dimension 1, with class indices or with probabilities.
- func: cross_entropy_loss(Tensor self, Tensor target, Tensor? weight=None, int reduction=Mean, SymInt ignore_index=-100, float label_smoothing=0.0) -> Tensor
  python_module: nn
  dispatch:
    CompositeImplicitAutograd: composite.cross_entropy

# The cross entropy of a matrix of logits with class indices. `kept` holds each row's maximum and the logarithm of its
# sum of exponentials, and last the total weight of the targets.
- func: jittensor::cross_entropy(Tensor self, Tensor target, Tensor? weight, int reduction, int ignore_index, float? smoothing) -> (Tensor loss, Tensor kept)
  dispatch:
    CPU: cpu.cross_entropy
    CUDA: cuda.cross_entropy
    Meta: meta.cross_entropy

- func: jittensor::cross_entropy_backward(Tensor grad_output, Tensor self, Tensor target, Tensor? weight, int reduction, int ignore_index, float? smoothing, Tensor kept) -> Tensor
  dispatch:
    CPU: cpu.cross_entropy_backward
    CUDA: cuda.cross_entropy_backward
    Meta: meta.cross_entropy_backward

# Minus the log-probability of each target's class, for an input of any rank.
- func: nll_loss_nd(Tensor self, Tensor target, Tensor? weight=None, int reduction=Mean, SymInt ignore_index=-100) -> Tensor
  python_module: nn
  dispatch:
    CompositeImplicitAutograd: composite.nll_loss_nd

# `nll_loss_nd` for a vector or a matrix.
- func: nll_loss(Tensor self, Tensor target, Tensor? weight=None, int reduction=Mean, SymInt ignore_index=-100) -> Tensor
  python_module: nn
  dispatch:
    CompositeImplicitAutograd: composite.nll_loss
  autogen: nll_loss.out

# `nll_loss`, with the total weight of the targets.
- func: nll_loss_forward(Tensor self, Tensor target, Tensor? weight, int reduction, SymInt ignore_index) -> (Tensor output, Tensor total_weight)
  python_module: nn
  dispatch:
    CPU: cpu.nll_loss
    CUDA: cuda.nll_loss
    Meta: meta.nll_loss

# The gradient of the input of `nll_loss_forward`.
- func: nll_loss_backward(Tensor grad_output, Tensor self, Tensor target, Tensor? weight, int reduction, SymInt ignore_index, Tensor total_weight) -> Tensor
  python_module: nn
  dispatch:
    CPU, CUDA: portable.nll_loss_backward
    Meta: meta.nll_loss_backward

# `nll_loss_nd` for a batch of images.
- func: nll_loss2d(Tensor self, Tensor target, Tensor? weight=None, int reduction=Mean, SymInt ignore_index=-100) -> Tensor
  python_module: nn
  dispatch:
    CompositeImplicitAutograd: composite.nll_loss2d
  autogen: nll_loss2d.out

# `nll_loss2d`, with the total weight of the targets.
- func: nll_loss2d_forward(Tensor self, Tensor target, Tensor? weight, int reduction, SymInt ignore_index) -> (Tensor output, Tensor total_weight)
  python_module: nn
  dispatch:
    CPU: cpu.nll_loss
    CUDA: cuda.nll_loss
    Meta: meta.nll_loss2d

# The gradient of the input of `nll_loss2d_forward`.
- func: nll_loss2d_backward(Tensor grad_output, Tensor self, Tensor target, Tensor? weight, int reduction, SymInt ignore_index, Tensor total_weight) -> Tensor
  python_module: nn
  dispatch:
    CPU, CUDA: portable.nll_loss_backward
    Meta: meta.nll_loss2d_backward

# The cross entropy of `linear(input, linear_weight, linear_bias)` with class indices, `rows` at a time, with the total
# weight of the targets. A sum also makes the gradients that `output_mask` asks for, while it has the logits.
- func: jittensor::linear_cross_entropy(Tensor input, Tensor linear_weight, Tensor? linear_bias, Tensor target, Tensor? weight, int reduction, int ignore_index, float? smoothing, int rows, bool[3] output_mask) -> (Tensor loss, Tensor total_weight, Tensor of_input, Tensor of_weight, Tensor of_bias)
  dispatch:
    CompositeExplicitAutograd: linear.losses
