# The greatest element in each window of signals, or NaN if the window has one.
- func: max_pool1d(Tensor self, int[1] kernel_size, int[1] stride=[], int[1] padding=0, int[1] dilation=1, bool ceil_mode=False) -> Tensor
  dispatch:
    CompositeImplicitAutograd: composite.max_pool1d

# The greatest element in each window, and its flat position in its channel: -1 for a window of only padding.
- func: max_pool1d_with_indices(Tensor self, int[1] kernel_size, int[1] stride=[], int[1] padding=0, int[1] dilation=1, bool ceil_mode=False) -> (Tensor, Tensor)
  dispatch:
    CompositeImplicitAutograd: composite.max_pool1d_with_indices

# The greatest element in each window of images, or NaN if the window has one.
- func: max_pool2d(Tensor self, int[2] kernel_size, int[2] stride=[], int[2] padding=0, int[2] dilation=1, bool ceil_mode=False) -> Tensor
  dispatch:
    CompositeImplicitAutograd: composite.max_pool2d

# The greatest element in each window, and its flat position in its channel: -1 for a window of only padding.
- func: max_pool2d_with_indices(Tensor self, int[2] kernel_size, int[2] stride=[], int[2] padding=0, int[2] dilation=1, bool ceil_mode=False) -> (Tensor, Tensor)
  python_module: nn
  dispatch:
    CPU: cpu.max_pool2d_with_indices
    CUDA: cuda.max_pool2d_with_indices
    Meta: meta.max_pool2d_with_indices
  tags: core

- func: max_pool2d_with_indices.out(Tensor self, int[2] kernel_size, int[2] stride=[], int[2] padding=0, int[2] dilation=1, bool ceil_mode=False, *, Tensor(a!) out, Tensor(b!) indices) -> (Tensor(a!), Tensor(b!))
  python_module: nn

# Adds each gradient to the position that its index names.
- func: max_pool2d_with_indices_backward(Tensor grad_output, Tensor self, int[2] kernel_size, int[2] stride, int[2] padding, int[2] dilation, bool ceil_mode, Tensor indices) -> Tensor
  python_module: nn
  dispatch:
    CPU: cpu.max_pool2d_with_indices_backward
    CUDA: cuda.max_pool2d_with_indices_backward
    Meta: meta.max_pool2d_with_indices_backward
  tags: core

- func: max_pool2d_with_indices_backward.grad_input(Tensor grad_output, Tensor self, int[2] kernel_size, int[2] stride, int[2] padding, int[2] dilation, bool ceil_mode, Tensor indices, *, Tensor(a!) grad_input) -> Tensor(a!)
  python_module: nn

# The greatest element in each window of volumes, or NaN if the window has one.
- func: max_pool3d(Tensor self, int[3] kernel_size, int[3] stride=[], int[3] padding=0, int[3] dilation=1, bool ceil_mode=False) -> Tensor
  dispatch:
    CompositeImplicitAutograd: composite.max_pool3d

# The greatest element in each window, and its flat position in its channel: -1 for a window of only padding.
- func: max_pool3d_with_indices(Tensor self, int[3] kernel_size, int[3] stride=[], int[3] padding=0, int[3] dilation=1, bool ceil_mode=False) -> (Tensor, Tensor)
  python_module: nn
  dispatch:
    CPU: cpu.max_pool3d_with_indices
    CUDA: cuda.max_pool3d_with_indices
    Meta: meta.max_pool3d_with_indices
  tags: core

- func: max_pool3d_with_indices.out(Tensor self, int[3] kernel_size, int[3] stride=[], int[3] padding=0, int[3] dilation=1, bool ceil_mode=False, *, Tensor(a!) out, Tensor(b!) indices) -> (Tensor(a!), Tensor(b!))
  python_module: nn

# Adds each gradient to the position that its index names.
- func: max_pool3d_with_indices_backward(Tensor grad_output, Tensor self, int[3] kernel_size, int[3] stride, int[3] padding, int[3] dilation, bool ceil_mode, Tensor indices) -> Tensor
  python_module: nn
  dispatch:
    CPU: cpu.max_pool3d_with_indices_backward
    CUDA: cuda.max_pool3d_with_indices_backward
    Meta: meta.max_pool3d_with_indices_backward

- func: max_pool3d_with_indices_backward.grad_input(Tensor grad_output, Tensor self, int[3] kernel_size, int[3] stride, int[3] padding, int[3] dilation, bool ceil_mode, Tensor indices, *, Tensor(a!) grad_input) -> Tensor(a!)
  python_module: nn

# The mean of each window of signals.
- func: avg_pool1d(Tensor self, int[1] kernel_size, int[1] stride=[], int[1] padding=0, bool ceil_mode=False, bool count_include_pad=True) -> Tensor
  dispatch:
    CompositeImplicitAutograd: composite.avg_pool1d
  autogen: avg_pool1d.out
  tags: core

# The mean of each window of images.
- func: avg_pool2d(Tensor self, int[2] kernel_size, int[2] stride=[], int[2] padding=0, bool ceil_mode=False, bool count_include_pad=True, int? divisor_override=None) -> Tensor
  python_module: nn
  dispatch:
    CPU: cpu.avg_pool2d
    CUDA: cuda.avg_pool2d
    Meta: meta.avg_pool2d
  tags: core

- func: avg_pool2d.out(Tensor self, int[2] kernel_size, int[2] stride=[], int[2] padding=0, bool ceil_mode=False, bool count_include_pad=True, int? divisor_override=None, *, Tensor(a!) out) -> Tensor(a!)
  python_module: nn

# Shares each gradient among the elements of its window.
- func: avg_pool2d_backward(Tensor grad_output, Tensor self, int[2] kernel_size, int[2] stride, int[2] padding, bool ceil_mode, bool count_include_pad, int? divisor_override) -> Tensor
  python_module: nn
  dispatch:
    CPU: cpu.avg_pool2d_backward
    CUDA: cuda.avg_pool2d_backward
    Meta: meta.avg_pool2d_backward
  tags: core

- func: avg_pool2d_backward.grad_input(Tensor grad_output, Tensor self, int[2] kernel_size, int[2] stride, int[2] padding, bool ceil_mode, bool count_include_pad, int? divisor_override, *, Tensor(a!) grad_input) -> Tensor(a!)
  python_module: nn

# The mean of each window of volumes.
- func: avg_pool3d(Tensor self, int[3] kernel_size, int[3] stride=[], int[3] padding=0, bool ceil_mode=False, bool count_include_pad=True, int? divisor_override=None) -> Tensor
  python_module: nn
  dispatch:
    CPU: cpu.avg_pool3d
    CUDA: cuda.avg_pool3d
    Meta: meta.avg_pool3d
  tags: core

- func: avg_pool3d.out(Tensor self, int[3] kernel_size, int[3] stride=[], int[3] padding=0, bool ceil_mode=False, bool count_include_pad=True, int? divisor_override=None, *, Tensor(a!) out) -> Tensor(a!)
  python_module: nn

# Shares each gradient among the elements of its window.
- func: avg_pool3d_backward(Tensor grad_output, Tensor self, int[3] kernel_size, int[3] stride, int[3] padding, bool ceil_mode, bool count_include_pad, int? divisor_override) -> Tensor
  python_module: nn
  dispatch:
    CPU: cpu.avg_pool3d_backward
    CUDA: cuda.avg_pool3d_backward
    Meta: meta.avg_pool3d_backward

- func: avg_pool3d_backward.grad_input(Tensor grad_output, Tensor self, int[3] kernel_size, int[3] stride, int[3] padding, bool ceil_mode, bool count_include_pad, int? divisor_override, *, Tensor(a!) grad_input) -> Tensor(a!)
  python_module: nn

# Resizes signals by taking the means of evenly spread windows.
- func: adaptive_avg_pool1d(Tensor self, int[1] output_size) -> Tensor
  dispatch:
    CompositeImplicitAutograd: composite.adaptive_avg_pool1d
  autogen: adaptive_avg_pool1d.out
  tags: core

# Resizes images by taking the means of evenly spread windows.
- func: adaptive_avg_pool2d(Tensor self, SymInt[2] output_size) -> Tensor
  python_module: nn
  dispatch:
    CompositeImplicitAutograd: composite.adaptive_avg_pool2d

- func: adaptive_avg_pool2d.out(Tensor self, SymInt[2] output_size, *, Tensor(a!) out) -> Tensor(a!)
  python_module: nn

# `adaptive_avg_pool2d` without its shortcut for an output of one element.
- func: _adaptive_avg_pool2d(Tensor self, SymInt[2] output_size) -> Tensor
  dispatch:
    CPU: cpu.adaptive_avg_pool
    CUDA: cuda.adaptive_avg_pool
    Meta: meta.adaptive_avg_pool2d
  autogen: _adaptive_avg_pool2d.out
  tags: core

# Shares each gradient among the elements of its window.
- func: _adaptive_avg_pool2d_backward(Tensor grad_output, Tensor self) -> Tensor
  python_module: nn
  dispatch:
    CPU: cpu.adaptive_avg_pool2d_backward
    CUDA: cuda.adaptive_avg_pool2d_backward
    Meta: meta.adaptive_avg_pool2d_backward
  autogen: _adaptive_avg_pool2d_backward.out
  tags: core

# Resizes volumes by taking the means of evenly spread windows.
- func: adaptive_avg_pool3d(Tensor self, SymInt[3] output_size) -> Tensor
  python_module: nn
  dispatch:
    CompositeImplicitAutograd: composite.adaptive_avg_pool3d

- func: adaptive_avg_pool3d.out(Tensor self, SymInt[3] output_size, *, Tensor(a!) out) -> Tensor(a!)
  python_module: nn

# `adaptive_avg_pool3d` without its shortcut for an output of one element.
- func: _adaptive_avg_pool3d(Tensor self, SymInt[3] output_size) -> Tensor
  dispatch:
    CPU: cpu.adaptive_avg_pool
    CUDA: cuda.adaptive_avg_pool
    Meta: meta.adaptive_avg_pool3d
  autogen: _adaptive_avg_pool3d.out
  tags: core

# Shares each gradient among the elements of its window.
- func: _adaptive_avg_pool3d_backward(Tensor grad_output, Tensor self) -> Tensor
  python_module: nn
  dispatch:
    CPU: cpu.adaptive_avg_pool3d_backward
    CUDA: cuda.adaptive_avg_pool3d_backward
    Meta: meta.adaptive_avg_pool3d_backward
  autogen: _adaptive_avg_pool3d_backward.out

# Max pooling over the last `rank` dimensions, without indices.
- func: jittensor::max_pool(Tensor self, int rank, int[] kernel_size, int[] stride, int[] padding, int[] dilation, bool ceil_mode) -> Tensor
  dispatch:
    CPU: cpu.max_pool
    CUDA: cuda.max_pool
    Meta: meta.max_pool
