# Samples images or volumes at the points of a grid.
# The interpolation modes 0, 1 and 2 are bilinear, nearest and bicubic; the padding modes are zeros, border and reflection.
- func: grid_sampler(Tensor input, Tensor grid, int interpolation_mode, int padding_mode, bool align_corners) -> Tensor
  dispatch:
    CompositeImplicitAutograd: composite.grid_sampler

# Samples images at the points (x, y) of a grid. See `grid_sampler`.
- func: grid_sampler_2d(Tensor input, Tensor grid, int interpolation_mode, int padding_mode, bool align_corners) -> Tensor
  dispatch:
    CPU: cpu.sample
    CUDA: portable.sample
    Meta: meta.grid_sampler_2d
  autogen: grid_sampler_2d.out
  tags: core

# The gradients of the input, unless the mask leaves it out, and of the grid.
- func: grid_sampler_2d_backward(Tensor grad_output, Tensor input, Tensor grid, int interpolation_mode, int padding_mode, bool align_corners, bool[2] output_mask) -> (Tensor, Tensor)
  dispatch:
    CPU: cpu.sampler_backward
    CUDA: cuda.sampler_backward
    Meta: meta.grid_sampler_2d_backward
  autogen: grid_sampler_2d_backward.out

# Samples volumes at the points (x, y, z) of a grid. See `grid_sampler`.
- func: grid_sampler_3d(Tensor input, Tensor grid, int interpolation_mode, int padding_mode, bool align_corners) -> Tensor
  dispatch:
    CPU: cpu.sample
    CUDA: portable.sample
    Meta: meta.grid_sampler_3d
  autogen: grid_sampler_3d.out

# The gradients of the input, unless the mask leaves it out, and of the grid.
- func: grid_sampler_3d_backward(Tensor grad_output, Tensor input, Tensor grid, int interpolation_mode, int padding_mode, bool align_corners, bool[2] output_mask) -> (Tensor, Tensor)
  dispatch:
    CPU: cpu.sampler_backward
    CUDA: cuda.sampler_backward
    Meta: meta.grid_sampler_3d_backward
  autogen: grid_sampler_3d_backward.out

# The centres of the pixels of an output of this size, under a batch of affine matrices: a grid for `grid_sampler`.
- func: affine_grid_generator(Tensor theta, SymInt[] size, bool align_corners) -> Tensor
  variants: function
  dispatch:
    CompositeImplicitAutograd: composite.affine_grid_generator
  autogen: affine_grid_generator.out

# The gradient of `affine_grid_generator`.
- func: affine_grid_generator_backward(Tensor grad, SymInt[] size, bool align_corners) -> Tensor
  variants: function
  dispatch:
    CompositeImplicitAutograd: composite.affine_grid_generator_backward

# A derivative of `grid_sampler`, of these orders along each coordinate of its points.
- func: jittensor::grid_sample(Tensor input, Tensor grid, int mode, int padding, bool aligns, int[] orders) -> Tensor
  dispatch:
    CPU: cpu.sample
    CUDA: portable.sample
    Meta: meta.sample

# The transpose of `grid_sample`: each point adds its values to the pixels that it would read, in an input of this size.
- func: jittensor::grid_spread(Tensor values, Tensor grid, int mode, int padding, bool aligns, int[] orders, int[] size) -> Tensor
  dispatch:
    CPU: cpu.spread
    CUDA: cuda.spread
    Meta: meta.spread
