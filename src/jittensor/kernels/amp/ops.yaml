# Multiplies each tensor by `inv_scale`, and sets `found_inf` to 1 if an element was infinite or NaN before that.
- func: _amp_foreach_non_finite_check_and_unscale_(Tensor(a!)[] self, Tensor(b!) found_inf, Tensor inv_scale) -> ()
  dispatch:
    CompositeExplicitAutograd: composite.unscale_
  autogen: _amp_foreach_non_finite_check_and_unscale, _amp_foreach_non_finite_check_and_unscale.out

# The same, for tensors that share no memory.
- func: jittensor::unscale_(Tensor(a!)[] self, Tensor(b!) found_inf, Tensor inv_scale) -> ()
  dispatch:
    CPU, CUDA: portable.unscale_
    Meta: meta.unscale_

# Shrinks the loss scale if `found_inf` is not zero, and grows it, while it stays finite, after `growth_interval` calls
# in a row where it is. `growth_tracker` counts those.
- func: _amp_update_scale_(Tensor(a!) self, Tensor(b!) growth_tracker, Tensor found_inf, float scale_growth_factor, float scale_backoff_factor, int growth_interval) -> Tensor(a!)
  dispatch:
    CPU, CUDA: portable.update_scale_
    Meta: meta.update_scale_
  autogen: _amp_update_scale, _amp_update_scale.out
