# Gives the last dimensions a mean of 0 and a variance of 1, then scales by `weight` and adds `bias`.
- func: layer_norm(Tensor input, SymInt[] normalized_shape, Tensor? weight=None, Tensor? bias=None, float eps=1e-05, bool cudnn_enable=True) -> Tensor
  dispatch:
    CompositeImplicitAutograd: composite.layer_norm

# `layer_norm`, with the means and the reciprocals of the standard deviations.
- func: native_layer_norm(Tensor input, SymInt[] normalized_shape, Tensor? weight, Tensor? bias, float eps) -> (Tensor, Tensor, Tensor)
  dispatch:
    CPU: cpu_layer.layer_norm
    CUDA: cuda_layer.layer_norm
    Meta: meta.layer_norm
  autogen: native_layer_norm.out
  tags: core

# The gradients of the input, weight and bias of `native_layer_norm`, for those that `output_mask` asks for.
- func: native_layer_norm_backward(Tensor grad_out, Tensor input, SymInt[] normalized_shape, Tensor mean, Tensor rstd, Tensor? weight, Tensor? bias, bool[3] output_mask) -> (Tensor, Tensor, Tensor)
  dispatch:
    CPU: cpu_layer.layer_norm_backward
    CUDA: cuda_layer.layer_norm_backward
    Meta: meta.layer_norm_backward
  tags: core

# Divides the last dimensions by their root mean square, then scales by `weight`.
# By default `eps` is that of the type in which it computes.
- func: rms_norm(Tensor input, SymInt[] normalized_shape, Tensor? weight=None, float? eps=None) -> Tensor
  dispatch:
    CompositeImplicitAutograd: composite.rms_norm

# `rms_norm`, with the reciprocals of the root mean squares.
- func: _fused_rms_norm(Tensor input, int[] normalized_shape, Tensor? weight, float? eps) -> (Tensor, Tensor)
  dispatch:
    CPU: cpu_layer.rms_norm
    CUDA: cuda_layer.rms_norm
    Meta: meta.rms_norm

# The gradients of the input and weight of `_fused_rms_norm`, for those that `output_mask` asks for.
- func: _fused_rms_norm_backward(Tensor grad_out, Tensor input, int[] normalized_shape, Tensor rstd, Tensor? weight, bool[2] output_mask) -> (Tensor, Tensor)
  dispatch:
    CPU: cpu_layer.rms_norm_backward
    CUDA: cuda_layer.rms_norm_backward
    Meta: meta.rms_norm_backward

# Normalises each channel (dimension 1): in training by the batch's own statistics, towards which it also moves the
# running ones, and otherwise by the running ones.
- func: batch_norm(Tensor input, Tensor? weight, Tensor? bias, Tensor? running_mean, Tensor? running_var, bool training, float momentum, float eps, bool cudnn_enabled) -> Tensor
  dispatch:
    CompositeImplicitAutograd: composite.batch_norm
  tags: maybe_aliasing_or_mutating

# `batch_norm`, with the batch's means and reciprocal standard deviations, which are empty outside training.
# In training it writes to the running statistics, although its signature does not say so.
- func: native_batch_norm(Tensor input, Tensor? weight, Tensor? bias, Tensor? running_mean, Tensor? running_var, bool training, float momentum, float eps) -> (Tensor, Tensor, Tensor)
  dispatch:
    CPU: cpu_batch.batch_norm
    CUDA: cuda_batch.batch_norm
    Meta: meta.batch_norm

- func: native_batch_norm.out(Tensor input, Tensor? weight, Tensor? bias, Tensor? running_mean, Tensor? running_var, bool training, float momentum, float eps, *, Tensor(a!) out, Tensor(b!) save_mean, Tensor(c!) save_invstd) -> (Tensor(a!), Tensor(b!), Tensor(c!))

# The gradients of the input, weight and bias of `native_batch_norm`, for those that `output_mask` asks for.
- func: native_batch_norm_backward(Tensor grad_out, Tensor input, Tensor? weight, Tensor? running_mean, Tensor? running_var, Tensor? save_mean, Tensor? save_invstd, bool train, float eps, bool[3] output_mask) -> (Tensor, Tensor, Tensor)
  dispatch:
    CPU: cpu_batch.batch_norm_backward
    CUDA: cuda_batch.batch_norm_backward
    Meta: meta.batch_norm_backward
