# The squared differences.
- func: mse_loss(Tensor self, Tensor target, int reduction=Mean) -> Tensor
  python_module: nn
  dispatch:
    CPU, CUDA: elementwise.mse_loss
    Meta: meta.elementwise_loss
  autogen: mse_loss.out

# The gradient of the input of `mse_loss`.
- func: mse_loss_backward(Tensor grad_output, Tensor self, Tensor target, int reduction) -> Tensor
  python_module: nn
  dispatch:
    CPU, CUDA: elementwise.mse_loss_backward
    Meta: meta.elementwise_backward

- func: mse_loss_backward.grad_input(Tensor grad_output, Tensor self, Tensor target, int reduction, *, Tensor(a!) grad_input) -> Tensor(a!)
  python_module: nn

# The absolute differences.
- func: l1_loss(Tensor self, Tensor target, int reduction=Mean) -> Tensor
  python_module: nn
  dispatch:
    CompositeImplicitAutograd: composite.l1_loss

# The absolute differences less `beta / 2`, rounded off to a parabola where they are below `beta`.
- func: smooth_l1_loss(Tensor self, Tensor target, int reduction=Mean, float beta=1.0) -> Tensor
  python_module: nn
  dispatch:
    CPU, CUDA: elementwise.smooth_l1_loss
    Meta: meta.smooth_l1_loss
  autogen: smooth_l1_loss.out

# The gradient of the input of `smooth_l1_loss`.
- func: smooth_l1_loss_backward(Tensor grad_output, Tensor self, Tensor target, int reduction, float beta) -> Tensor
  python_module: nn
  dispatch:
    CPU, CUDA: elementwise.smooth_l1_loss_backward
    Meta: meta.elementwise_backward

- func: smooth_l1_loss_backward.grad_input(Tensor grad_output, Tensor self, Tensor target, int reduction, float beta, *, Tensor(a!) grad_input) -> Tensor(a!)
  python_module: nn

# Half the squared differences up to `delta`, and a straight line beyond it.
- func: huber_loss(Tensor self, Tensor target, int reduction=Mean, float delta=1.0) -> Tensor
  python_module: nn
  dispatch:
    CPU, CUDA: elementwise.huber_loss
    Meta: meta.huber_loss
  autogen: huber_loss.out

# The gradient of the input of `huber_loss`.
- func: huber_loss_backward(Tensor grad_output, Tensor self, Tensor target, int reduction, float delta) -> Tensor
  python_module: nn
  dispatch:
    CPU, CUDA: elementwise.huber_loss_backward
    Meta: meta.elementwise_backward

- func: huber_loss_backward.out(Tensor grad_output, Tensor self, Tensor target, int reduction, float delta, *, Tensor(a!) grad_input) -> Tensor(a!)
  python_module: nn

# The logistic loss, `log(1 + exp(-target * self))`, for targets of 1 and -1.
- func: soft_margin_loss(Tensor self, Tensor target, int reduction=Mean) -> Tensor
  python_module: nn
  dispatch:
    CPU, CUDA: elementwise.soft_margin_loss
    Meta: meta.soft_margin_loss
  autogen: soft_margin_loss.out

# The gradient of the input of `soft_margin_loss`.
- func: soft_margin_loss_backward(Tensor grad_output, Tensor self, Tensor target, int reduction) -> Tensor
  python_module: nn
  dispatch:
    CPU, CUDA: elementwise.soft_margin_loss_backward
    Meta: meta.elementwise_backward

- func: soft_margin_loss_backward.grad_input(Tensor grad_output, Tensor self, Tensor target, int reduction, *, Tensor(a!) grad_input) -> Tensor(a!)
  python_module: nn

# The cross entropy of the probabilities in `self` with those in `target`. No logarithm is taken as less than -100.
- func: binary_cross_entropy(Tensor self, Tensor target, Tensor? weight=None, int reduction=Mean) -> Tensor
  python_module: nn
  variants: function
  dispatch:
    CPU, CUDA: elementwise.binary_cross_entropy
    Meta: meta.binary_cross_entropy
  autogen: binary_cross_entropy.out

# The gradient of the input of `binary_cross_entropy`.
- func: binary_cross_entropy_backward(Tensor grad_output, Tensor self, Tensor target, Tensor? weight=None, int reduction=Mean) -> Tensor
  python_module: nn
  variants: function
  dispatch:
    CPU, CUDA: elementwise.binary_cross_entropy_backward
    Meta: meta.weighted_backward

- func: binary_cross_entropy_backward.grad_input(Tensor grad_output, Tensor self, Tensor target, Tensor? weight=None, int reduction=Mean, *, Tensor(a!) grad_input) -> Tensor(a!)
  python_module: nn

# The cross entropy of `sigmoid(self)` with the probabilities in `target`. `pos_weight` scales the positive term.
- func: binary_cross_entropy_with_logits(Tensor self, Tensor target, Tensor? weight=None, Tensor? pos_weight=None, int reduction=Mean) -> Tensor
  dispatch:
    CPU, CUDA: elementwise.binary_cross_entropy_with_logits
    Meta: meta.binary_cross_entropy_with_logits
  autogen: binary_cross_entropy_with_logits.out

- func: jittensor::binary_cross_entropy_with_logits_backward(Tensor grad_output, Tensor self, Tensor target, Tensor? weight, Tensor? pos_weight, int reduction) -> Tensor
  dispatch:
    CPU, CUDA: elementwise.binary_cross_entropy_with_logits_backward
    Meta: meta.weighted_backward

# The terms of the Kullback-Leibler divergence, `target * (log(target) - self)`, where `self` holds log-probabilities.
# With `log_target`, so does `target`.
- func: kl_div(Tensor self, Tensor target, int reduction=Mean, *, bool log_target=False) -> Tensor
  dispatch:
    CompositeImplicitAutograd: composite.kl_div

- func: jittensor::kl_div(Tensor self, Tensor target, int reduction, bool log_target) -> Tensor
  dispatch:
    CPU, CUDA: elementwise.kl_div
    Meta: meta.elementwise_loss

# The negative log-likelihood of the counts in `target` under Poisson distributions. `input` holds their rates, or with
# `log_input` the logarithms of those. `full` adds Stirling's approximation of `log(target!)`.
- func: poisson_nll_loss(Tensor input, Tensor target, bool log_input, bool full, float eps, int reduction) -> Tensor
  variants: function
  dispatch:
    CompositeImplicitAutograd: composite.poisson_nll_loss

- func: jittensor::gaussian_nll_loss(Tensor self, Tensor target, Tensor var, bool full, float eps, int reduction) -> Tensor
  dispatch:
    CPU, CUDA: elementwise.gaussian_nll_loss
    Meta: meta.gaussian_nll_loss
