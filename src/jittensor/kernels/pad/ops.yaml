# A copy with a border, along the last dimension, that mirrors it about its edges. Negative sizes crop.
- func: reflection_pad1d(Tensor self, SymInt[2] padding) -> Tensor
  python_module: nn
  dispatch:
    CPU, CUDA: portable.reflection_pad
    Meta: meta.reflection_pad1d
  autogen: reflection_pad1d.out
  tags: core

# The gradient of `reflection_pad1d`.
- func: reflection_pad1d_backward(Tensor grad_output, Tensor self, SymInt[2] padding) -> Tensor
  python_module: nn
  dispatch:
    CPU, CUDA: portable.reflection_pad_backward
    Meta: meta.reflection_pad1d_backward
  autogen: reflection_pad1d_backward.grad_input

# A copy with a border, along the last two dimensions, that mirrors it about its edges. Negative sizes crop.
- func: reflection_pad2d(Tensor self, SymInt[4] padding) -> Tensor
  python_module: nn
  dispatch:
    CPU, CUDA: portable.reflection_pad
    Meta: meta.reflection_pad2d
  autogen: reflection_pad2d.out
  tags: core

# The gradient of `reflection_pad2d`.
- func: reflection_pad2d_backward(Tensor grad_output, Tensor self, SymInt[4] padding) -> Tensor
  python_module: nn
  dispatch:
    CPU, CUDA: portable.reflection_pad_backward
    Meta: meta.reflection_pad2d_backward
  autogen: reflection_pad2d_backward.grad_input

# A copy with a border, along the last three dimensions, that mirrors it about its edges. Negative sizes crop.
- func: reflection_pad3d(Tensor self, SymInt[6] padding) -> Tensor
  python_module: nn
  dispatch:
    CPU, CUDA: portable.reflection_pad
    Meta: meta.reflection_pad3d
  autogen: reflection_pad3d.out
  tags: core

# The gradient of `reflection_pad3d`.
- func: reflection_pad3d_backward(Tensor grad_output, Tensor self, SymInt[6] padding) -> Tensor
  python_module: nn
  dispatch:
    CPU, CUDA: portable.reflection_pad_backward
    Meta: meta.reflection_pad3d_backward
  autogen: reflection_pad3d_backward.grad_input

# A copy with a border, along the last dimension, that repeats its edges. Negative sizes crop.
- func: replication_pad1d(Tensor self, SymInt[2] padding) -> Tensor
  python_module: nn
  dispatch:
    CPU, CUDA: portable.replication_pad
    Meta: meta.replication_pad1d
  autogen: replication_pad1d.out

# The gradient of `replication_pad1d`.
- func: replication_pad1d_backward(Tensor grad_output, Tensor self, SymInt[2] padding) -> Tensor
  python_module: nn
  dispatch:
    CPU, CUDA: portable.replication_pad_backward
    Meta: meta.replication_pad1d_backward
  autogen: replication_pad1d_backward.grad_input

# A copy with a border, along the last two dimensions, that repeats its edges. Negative sizes crop.
- func: replication_pad2d(Tensor self, SymInt[4] padding) -> Tensor
  python_module: nn
  dispatch:
    CPU, CUDA: portable.replication_pad
    Meta: meta.replication_pad2d
  autogen: replication_pad2d.out
  tags: core

# The gradient of `replication_pad2d`.
- func: replication_pad2d_backward(Tensor grad_output, Tensor self, SymInt[4] padding) -> Tensor
  python_module: nn
  dispatch:
    CPU, CUDA: portable.replication_pad_backward
    Meta: meta.replication_pad2d_backward
  autogen: replication_pad2d_backward.grad_input

# A copy with a border, along the last three dimensions, that repeats its edges. Negative sizes crop.
- func: replication_pad3d(Tensor self, SymInt[6] padding) -> Tensor
  python_module: nn
  dispatch:
    CPU, CUDA: portable.replication_pad
    Meta: meta.replication_pad3d
  autogen: replication_pad3d.out
  tags: core

# The gradient of `replication_pad3d`.
- func: replication_pad3d_backward(Tensor grad_output, Tensor self, SymInt[6] padding) -> Tensor
  python_module: nn
  dispatch:
    CPU, CUDA: portable.replication_pad_backward
    Meta: meta.replication_pad3d_backward
  autogen: replication_pad3d_backward.grad_input

# A copy with a border that continues from the opposite edge. Negative sizes crop first.
- func: _pad_circular(Tensor self, SymInt[] pad) -> Tensor
  python_module: nn
  dispatch:
    CompositeImplicitAutograd: composite.circular

# A copy with a border: `constant`, `reflect`, `replicate` or `circular`. See `constant_pad_nd`.
- func: pad(Tensor self, SymInt[] pad, str mode="constant", float? value=None) -> Tensor
  python_module: nn
  dispatch:
    CompositeImplicitAutograd: composite.pad
