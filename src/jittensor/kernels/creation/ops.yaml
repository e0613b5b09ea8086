# An uninitialised tensor.
- func: empty.memory_format(SymInt[] size, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None, MemoryFormat? memory_format=None) -> Tensor
  dispatch:
    CPU, CUDA: portable.leave_empty
    Meta: meta.empty
  autogen: empty.out
  tags: core

# An uninitialised tensor with the given strides.
- func: empty_strided(SymInt[] size, SymInt[] stride, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor
  dispatch:
    CPU, CUDA: portable.leave_empty
    Meta: meta.empty_strided
  autogen: empty_strided.out
  tags: core

# An uninitialised tensor with the shape, and by default the dtype, device and order, of another.
- func: empty_like(Tensor self, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None, MemoryFormat? memory_format=None) -> Tensor
  dispatch:
    CompositeExplicitAutograd: composite.empty_like
  autogen: empty_like.out

# An uninitialised tensor, by default of this dtype and on this device.
- func: new_empty(Tensor self, SymInt[] size, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor
  variants: method
  dispatch:
    CompositeExplicitAutograd: composite.new_empty
  autogen: new_empty.out

# An uninitialised tensor with the given strides, by default of this dtype and on this device.
- func: new_empty_strided(Tensor self, SymInt[] size, SymInt[] stride, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor
  variants: method
  dispatch:
    CompositeExplicitAutograd: composite.new_empty_strided
  autogen: new_empty_strided.out

# A tensor of one value.
- func: full(SymInt[] size, Scalar fill_value, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor
  dispatch:
    CPU, CUDA: portable.full
    Meta: meta.full
  autogen: full.out
  tags: core

# A tensor of one value, like another.
- func: full_like(Tensor self, Scalar fill_value, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None, MemoryFormat? memory_format=None) -> Tensor
  dispatch:
    CompositeExplicitAutograd: composite.full_like
  autogen: full_like.out
  tags: core

# A tensor of one value, by default of this dtype and on this device.
- func: new_full(Tensor self, SymInt[] size, Scalar fill_value, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor
  variants: method
  dispatch:
    CompositeExplicitAutograd: composite.new_full
  autogen: new_full.out

# A tensor of zeros.
- func: zeros(SymInt[] size, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor
  dispatch:
    CompositeExplicitAutograd: composite.zeros
  autogen: zeros.out

# A tensor of zeros, like another.
- func: zeros_like(Tensor self, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None, MemoryFormat? memory_format=None) -> Tensor
  dispatch:
    CompositeExplicitAutograd: composite.zeros_like
  autogen: zeros_like.out

# A tensor of zeros, by default of this dtype and on this device.
- func: new_zeros(Tensor self, SymInt[] size, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor
  variants: method
  dispatch:
    CompositeExplicitAutograd: composite.new_zeros
  autogen: new_zeros.out

# A tensor of ones.
- func: ones(SymInt[] size, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor
  dispatch:
    CompositeExplicitAutograd: composite.ones
  autogen: ones.out

# A tensor of ones, like another.
- func: ones_like(Tensor self, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None, MemoryFormat? memory_format=None) -> Tensor
  dispatch:
    CompositeExplicitAutograd: composite.ones_like
  autogen: ones_like.out

# A tensor of ones, by default of this dtype and on this device.
- func: new_ones(Tensor self, SymInt[] size, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor
  variants: method
  dispatch:
    CompositeExplicitAutograd: composite.new_ones
  autogen: new_ones.out

# A 0-d tensor, of the default floating type unless `dtype` is given.
- func: scalar_tensor(Scalar s, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor
  dispatch:
    CompositeExplicitAutograd: composite.scalar_tensor
  autogen: scalar_tensor.out
  tags: core

# The numbers from `start` up to but not including `end`, `step` apart.
- func: arange(Scalar end, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor
  dispatch:
    CompositeExplicitAutograd: composite.arange_to
  autogen: arange.out

- func: arange.start(Scalar start, Scalar end, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor
  dispatch:
    CompositeExplicitAutograd: composite.arange_between

- func: arange.start_step(Scalar start, Scalar end, Scalar step=1, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor
  dispatch:
    CPU, CUDA: portable.arange
    Meta: meta.arange
  autogen: arange.start_out
  tags: core

# `steps` evenly spaced numbers from `start` to `end`, both included.
- func: linspace(Scalar start, Scalar end, int steps, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor
  dispatch:
    CPU, CUDA: portable.linspace
    Meta: meta.linspace
  autogen: linspace.out

- func: linspace.Tensor_Tensor(Tensor start, Tensor end, int steps, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor
  dispatch:
    CompositeExplicitAutograd: composite.linspace_of_tensors
  autogen: linspace.Tensor_Tensor_out

- func: linspace.Tensor_Scalar(Tensor start, Scalar end, int steps, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor
  dispatch:
    CompositeExplicitAutograd: composite.linspace_of_tensors
  autogen: linspace.Tensor_Scalar_out

- func: linspace.Scalar_Tensor(Scalar start, Tensor end, int steps, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor
  dispatch:
    CompositeExplicitAutograd: composite.linspace_of_tensors
  autogen: linspace.Scalar_Tensor_out

# A matrix with ones on its diagonal and zeros elsewhere.
- func: eye(SymInt n, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor
  dispatch:
    CompositeExplicitAutograd: composite.eye_square
  autogen: eye.out

- func: eye.m(SymInt n, SymInt m, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor
  dispatch:
    CompositeExplicitAutograd: composite.eye
  autogen: eye.m_out

# An uninitialised tensor whose dimensions lie in memory in the order `physical_layout`, outermost first.
- func: empty_permuted(SymInt[] size, int[] physical_layout, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor
  dispatch:
    CPU, CUDA: portable.leave_empty
    Meta: meta.empty_permuted
  autogen: empty_permuted.out

# The numbers from `start` up to and including `end`, `step` apart. PyTorch deprecates it in favour of `arange`.
- func: range.step(Scalar start, Scalar end, Scalar step=1, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor
  dispatch:
    CPU, CUDA: portable.arange
    Meta: meta.closed_range
  autogen: range.out

- func: range(Scalar start, Scalar end, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor
  dispatch:
    CompositeExplicitAutograd: composite.closed_range

- func: range.out_(Scalar start, Scalar end, *, Tensor(a!) out) -> Tensor(a!)

# `base` to the power of each of `steps` evenly spaced numbers from `start` to `end`, both included.
- func: logspace(Scalar start, Scalar end, int steps, float base=10.0, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor
  dispatch:
    CPU, CUDA: portable.logspace
    Meta: meta.logspace
  autogen: logspace.out

- func: logspace.Tensor_Tensor(Tensor start, Tensor end, int steps, float base=10.0, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor
  dispatch:
    CompositeExplicitAutograd: composite.logspace_of_tensors
  autogen: logspace.Tensor_Tensor_out

- func: logspace.Tensor_Scalar(Tensor start, Scalar end, int steps, float base=10.0, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor
  dispatch:
    CompositeExplicitAutograd: composite.logspace_of_tensors
  autogen: logspace.Tensor_Scalar_out

- func: logspace.Scalar_Tensor(Scalar start, Tensor end, int steps, float base=10.0, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor
  dispatch:
    CompositeExplicitAutograd: composite.logspace_of_tensors
  autogen: logspace.Scalar_Tensor_out

# The rows, and then the columns, of the elements of a matrix on and below a diagonal, in row-major order.
- func: tril_indices(int row, int col, int offset=0, *, ScalarType? dtype=long, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor
  dispatch:
    CPU, CUDA: triangles.tril_indices
    Meta: meta.tril_indices
  autogen: tril_indices.out

# The rows, and then the columns, of the elements of a matrix on and above a diagonal, in row-major order.
- func: triu_indices(int row, int col, int offset=0, *, ScalarType? dtype=long, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor
  dispatch:
    CPU, CUDA: triangles.triu_indices
    Meta: meta.triu_indices
  autogen: triu_indices.out
