# Resizes signals by taking the greatest element of evenly spread windows, and gives its position.
- func: adaptive_max_pool1d(Tensor self, int[1] output_size) -> (Tensor, Tensor)
  dispatch:
    CompositeImplicitAutograd: composite.adaptive_max_pool1d

# Resizes images by taking the greatest element of evenly spread windows, and gives its flat position in its channel.
- func: adaptive_max_pool2d(Tensor self, int[2] output_size) -> (Tensor, Tensor)
  python_module: nn
  dispatch:
    CPU: cpu.adaptive_max_pool
    CUDA: cuda.adaptive_max_pool
    Meta: meta.adaptive_max_pool2d

- func: adaptive_max_pool2d.out(Tensor self, int[2] output_size, *, Tensor(a!) out, Tensor(b!) indices) -> (Tensor(a!), Tensor(b!))
  python_module: nn

# Adds each gradient to the position that its index names.
- func: adaptive_max_pool2d_backward(Tensor grad_output, Tensor self, Tensor indices) -> Tensor
  python_module: nn
  dispatch:
    CPU: cpu.backward_by_indices2d
    CUDA: cuda.backward_by_indices2d
    Meta: meta.adaptive_max_pool2d_backward
  autogen: adaptive_max_pool2d_backward.grad_input

# The greatest element in each of some unevenly spread windows of images, and its flat position in its channel.
# Each channel's windows follow from its 2 `random_samples`, which are from 0 to 1.
- func: fractional_max_pool2d(Tensor self, int[2] kernel_size, int[2] output_size, Tensor random_samples) -> (Tensor, Tensor)
  python_module: nn
  dispatch:
    CPU, CUDA: fractional.max_pool2d
    Meta: meta.fractional_max_pool2d

- func: fractional_max_pool2d.output(Tensor self, int[2] kernel_size, int[2] output_size, Tensor random_samples, *, Tensor(a!) output, Tensor(b!) indices) -> (Tensor(a!), Tensor(b!))
  python_module: nn

# Adds each gradient to the position that its index names.
- func: fractional_max_pool2d_backward(Tensor grad_output, Tensor self, int[2] kernel_size, int[2] output_size, Tensor indices) -> Tensor
  python_module: nn
  dispatch:
    CPU: cpu.backward_by_indices2d
    CUDA: cuda.backward_by_indices2d
    Meta: meta.fractional_max_pool2d_backward
  autogen: fractional_max_pool2d_backward.grad_input

# Zero images with each element put at the flat position in its channel that its index names.
- func: max_unpool2d(Tensor self, Tensor indices, SymInt[2] output_size) -> Tensor
  python_module: nn
  dispatch:
    CPU, CUDA: unpool.max_unpool
    Meta: meta.max_unpool2d
  autogen: max_unpool2d.out

# Resizes volumes by taking the greatest element of evenly spread windows, and gives its flat position in its channel.
- func: adaptive_max_pool3d(Tensor self, int[3] output_size) -> (Tensor, Tensor)
  python_module: nn
  dispatch:
    CPU: cpu.adaptive_max_pool
    CUDA: cuda.adaptive_max_pool
    Meta: meta.adaptive_max_pool3d

- func: adaptive_max_pool3d.out(Tensor self, int[3] output_size, *, Tensor(a!) out, Tensor(b!) indices) -> (Tensor(a!), Tensor(b!))
  python_module: nn

# Adds each gradient to the position that its index names.
- func: adaptive_max_pool3d_backward(Tensor grad_output, Tensor self, Tensor indices) -> Tensor
  python_module: nn
  dispatch:
    CPU: cpu.backward_by_indices3d
    CUDA: cuda.backward_by_indices3d
    Meta: meta.adaptive_max_pool3d_backward
  autogen: adaptive_max_pool3d_backward.grad_input

# The greatest element in each of some unevenly spread windows of volumes, and its flat position in its channel.
# Each channel's windows follow from its 3 `random_samples`, which are from 0 to 1.
- func: fractional_max_pool3d(Tensor self, int[3] kernel_size, int[3] output_size, Tensor random_samples) -> (Tensor, Tensor)
  python_module: nn
  dispatch:
    CPU, CUDA: fractional.max_pool3d
    Meta: meta.fractional_max_pool3d

- func: fractional_max_pool3d.output(Tensor self, int[3] kernel_size, int[3] output_size, Tensor random_samples, *, Tensor(a!) output, Tensor(b!) indices) -> (Tensor(a!), Tensor(b!))
  python_module: nn

# Adds each gradient to the position that its index names.
- func: fractional_max_pool3d_backward(Tensor grad_output, Tensor self, int[3] kernel_size, int[3] output_size, Tensor indices) -> Tensor
  python_module: nn
  dispatch:
    CPU: cpu.backward_by_indices3d
    CUDA: cuda.backward_by_indices3d
    Meta: meta.fractional_max_pool3d_backward
  autogen: fractional_max_pool3d_backward.grad_input

# Zero volumes with each element put at the flat position in its channel that its index names.
- func: max_unpool3d(Tensor self, Tensor indices, SymInt[3] output_size, int[3] stride, int[3] padding) -> Tensor
  python_module: nn
  dispatch:
    CPU, CUDA: unpool.max_unpool
    Meta: meta.max_unpool3d
  autogen: max_unpool3d.out
