# `native_batch_norm`, with a signature that says that it writes to the running statistics.
- func: _native_batch_norm_legit(Tensor input, Tensor? weight, Tensor? bias, Tensor(a!) running_mean, Tensor(b!) running_var, bool training, float momentum, float eps) -> (Tensor, Tensor, Tensor)
  dispatch:
    CompositeImplicitAutograd: batch_forms.legit
  tags: core

- func: _native_batch_norm_legit.out(Tensor input, Tensor? weight, Tensor? bias, Tensor(a!) running_mean, Tensor(b!) running_var, bool training, float momentum, float eps, *, Tensor(d!) out, Tensor(e!) save_mean, Tensor(f!) save_invstd) -> (Tensor(d!), Tensor(e!), Tensor(f!))

- func: _native_batch_norm_legit.no_stats(Tensor input, Tensor? weight, Tensor? bias, bool training, float momentum, float eps) -> (Tensor, Tensor, Tensor)
  dispatch:
    CompositeImplicitAutograd: batch_forms.without_statistics
  tags: core

- func: _native_batch_norm_legit.no_stats_out(Tensor input, Tensor? weight, Tensor? bias, bool training, float momentum, float eps, *, Tensor(a!) out, Tensor(b!) save_mean, Tensor(c!) save_invstd) -> (Tensor(a!), Tensor(b!), Tensor(c!))

# `_native_batch_norm_legit`, which returns the new running statistics instead of writing them.
- func: _native_batch_norm_legit_functional(Tensor input, Tensor? weight, Tensor? bias, Tensor running_mean, Tensor running_var, bool training, float momentum, float eps) -> (Tensor, Tensor, Tensor, Tensor running_mean_out, Tensor running_var_out)
  dispatch:
    CompositeImplicitAutograd: batch_forms.functional

# `native_batch_norm` by the running statistics.
- func: _native_batch_norm_legit_no_training(Tensor input, Tensor? weight, Tensor? bias, Tensor running_mean, Tensor running_var, float momentum, float eps) -> (Tensor, Tensor, Tensor)
  dispatch:
    CompositeImplicitAutograd: batch_forms.in_evaluation
  autogen: _native_batch_norm_legit_no_training.out
  tags: core

# `native_batch_norm` in training, with an empty fourth result.
- func: _batch_norm_with_update(Tensor input, Tensor? weight, Tensor? bias, Tensor(a!) running_mean, Tensor(b!) running_var, float momentum, float eps) -> (Tensor, Tensor, Tensor, Tensor)
  dispatch:
    CompositeImplicitAutograd: batch_forms.with_update

- func: _batch_norm_with_update.out(Tensor input, Tensor? weight, Tensor? bias, Tensor(a!) running_mean, Tensor(b!) running_var, float momentum, float eps, *, Tensor(d!) out, Tensor(e!) save_mean, Tensor(f!) save_invstd, Tensor(g!) reserve) -> (Tensor(d!), Tensor(e!), Tensor(f!), Tensor(g!))

# `native_batch_norm` by the running statistics, with an empty fourth result.
- func: _batch_norm_no_update(Tensor input, Tensor? weight, Tensor? bias, Tensor? running_mean, Tensor? running_var, float momentum, float eps) -> (Tensor, Tensor, Tensor, Tensor)
  dispatch:
    CompositeImplicitAutograd: batch_forms.without_update
  autogen: _batch_norm_no_update.out

# The mean and the biased variance of each channel. It moves the running statistics as `batch_norm` does.
- func: batch_norm_update_stats(Tensor input, Tensor? running_mean, Tensor? running_var, float momentum) -> (Tensor, Tensor)
  dispatch:
    CompositeImplicitAutograd: batch_forms.update_stats
  autogen: batch_norm_update_stats.out

# The mean and the reciprocal standard deviation of each channel.
- func: batch_norm_stats(Tensor input, float eps) -> (Tensor, Tensor)
  dispatch:
    CompositeImplicitAutograd: batch_forms.stats
  autogen: batch_norm_stats.out

# `batch_norm_gather_stats_with_counts` for batches that all have `count` elements in a channel.
- func: batch_norm_gather_stats(Tensor input, Tensor mean, Tensor invstd, Tensor? running_mean, Tensor? running_var, float momentum, float eps, int count) -> (Tensor, Tensor)
  dispatch:
    CompositeImplicitAutograd: batch_forms.gather_stats
  autogen: batch_norm_gather_stats.out

# Merges the `batch_norm_stats` of several batches, one in each row, and moves the running statistics towards the result.
- func: batch_norm_gather_stats_with_counts(Tensor input, Tensor mean, Tensor invstd, Tensor? running_mean, Tensor? running_var, float momentum, float eps, Tensor counts) -> (Tensor, Tensor)
  dispatch:
    CompositeImplicitAutograd: batch_forms.gather_stats_with_counts
  autogen: batch_norm_gather_stats_with_counts.out

# Normalises each channel by a given mean and reciprocal standard deviation, then scales and shifts it.
- func: batch_norm_elemt(Tensor input, Tensor? weight, Tensor? bias, Tensor mean, Tensor invstd, float eps) -> Tensor
  dispatch:
    CompositeImplicitAutograd: batch_forms.elemt
  autogen: batch_norm_elemt.out

# Each channel's sums of `grad_out` and of `grad_out * (input - mean)`, and the gradients of the weight and bias.
- func: batch_norm_backward_reduce(Tensor grad_out, Tensor input, Tensor mean, Tensor invstd, Tensor? weight, bool input_g, bool weight_g, bool bias_g) -> (Tensor, Tensor, Tensor, Tensor)
  dispatch:
    CompositeImplicitAutograd: batch_forms.backward_reduce

# The gradient of a batch norm's input, from the sums of `batch_norm_backward_reduce` over batches of `count` elements.
- func: batch_norm_backward_elemt(Tensor grad_out, Tensor input, Tensor mean, Tensor invstd, Tensor? weight, Tensor sum_dy, Tensor sum_dy_xmu, Tensor count) -> Tensor
  dispatch:
    CompositeImplicitAutograd: batch_forms.backward_elemt
  autogen: batch_norm_backward_elemt.out

# `native_batch_norm_backward`, with the fourth result of `_batch_norm_with_update`, which it has no use for.
- func: batch_norm_backward(Tensor grad_out, Tensor input, Tensor weight, Tensor? running_mean, Tensor? running_var, Tensor? save_mean, Tensor? save_var, bool update, float eps, bool[3] output_mask, Tensor reserve) -> (Tensor, Tensor, Tensor)
  dispatch:
    CompositeImplicitAutograd: batch_forms.backward
