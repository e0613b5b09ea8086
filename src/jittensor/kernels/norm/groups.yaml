# Gives each of `num_groups` groups of channels in each sample a mean of 0 and a variance of 1, then scales each channel
# by `weight` and adds `bias`.
- func: group_norm(Tensor input, int num_groups, Tensor? weight=None, Tensor? bias=None, float eps=1e-05, bool cudnn_enabled=True) -> Tensor
  dispatch:
    CompositeImplicitAutograd: composite.group_norm

# `group_norm` of `N` samples with `C` channels of `HxW` elements, with the groups' means and reciprocal standard deviations.
- func: native_group_norm(Tensor input, Tensor? weight, Tensor? bias, SymInt N, SymInt C, SymInt HxW, int group, float eps) -> (Tensor, Tensor, Tensor)
  dispatch:
    CPU: cpu_group.group_norm
    CUDA: cuda_group.group_norm
    Meta: meta.group_norm
  autogen: native_group_norm.out
  tags: core

# The gradients of the input, weight and bias of `native_group_norm`, for those that `output_mask` asks for.
- func: native_group_norm_backward(Tensor grad_out, Tensor input, Tensor mean, Tensor rstd, Tensor? weight, SymInt N, SymInt C, SymInt HxW, int group, bool[3] output_mask) -> (Tensor, Tensor, Tensor)
  dispatch:
    CPU: cpu_group.group_norm_backward
    CUDA: cuda_group.group_norm_backward
    Meta: meta.group_norm_backward
  tags: core

# Normalises each channel of each sample. With `use_input_stats` it uses their own statistics, and moves the running ones
# towards the batch's mean of those; otherwise it uses the running ones.
- func: instance_norm(Tensor input, Tensor? weight, Tensor? bias, Tensor? running_mean, Tensor? running_var, bool use_input_stats, float momentum, float eps, bool cudnn_enabled) -> Tensor
  variants: function
  dispatch:
    CompositeImplicitAutograd: composite.instance_norm
