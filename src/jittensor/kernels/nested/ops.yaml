# Each run of rows between neighbouring offsets, cut or padded to `length`.
- func: jittensor::pad_runs(Tensor rows, Tensor offsets, int length, Scalar padding) -> Tensor
  dispatch:
    CPU, CUDA: portable.pad_runs
    Meta: meta.pad_runs

# The inverse of `pad_runs`. A row that was cut, or is in no run, is zero.
- func: jittensor::unpad_runs(Tensor padded, Tensor offsets, int rows) -> Tensor
  dispatch:
    CPU, CUDA: portable.unpad_runs
    Meta: meta.unpad_runs

# The runs of rows that the offsets delimit, each cut or padded to one length. Each further vector divides the runs.
- func: _jagged_to_padded_dense_forward(Tensor values, Tensor[] offsets, SymInt[] max_lengths, float padding_value=0.0) -> Tensor
  variants: function
  dispatch:
    CompositeImplicitAutograd: padding.jagged_to_padded

# The rows of a padded tensor that the offsets cover, one after another.
- func: _padded_dense_to_jagged_forward(Tensor dense, Tensor[] offsets, SymInt? total_L=None) -> Tensor
  variants: function
  dispatch:
    CompositeImplicitAutograd: padding.padded_to_jagged

# A dense copy of a nested tensor, with `padding` after the end of each component.
- func: to_padded_tensor(Tensor self, float padding, SymInt[]? output_size=None) -> Tensor
  variants: method
  dispatch:
    CompositeImplicitAutograd: padding.to_padded_tensor

# A dense copy of a nested tensor, with `padding` after the end of each component.
- func: nested_to_padded_tensor(Tensor self, float padding, int[]? output_size=None) -> Tensor
  python_module: nested
  variants: function
  dispatch:
    CompositeImplicitAutograd: padding.to_padded_tensor

# A jagged tensor with a copy of the rows of a padded one that the offsets cover.
- func: _nested_from_padded_tensor(Tensor padded, Tensor offsets, Tensor dummy, int ragged_idx=1, Tensor? min_seqlen=None, Tensor? max_seqlen=None, SymInt? sum_S=None) -> Tensor
  variants: function
  dispatch:
    CompositeImplicitAutograd: access.from_padded

# A jagged tensor that views these values. `dummy` is not used, and each seqlen is the length of an empty tensor.
- func: _nested_view_from_jagged(Tensor(a) self, Tensor offsets, Tensor dummy, Tensor? lengths=None, int ragged_idx=1, Tensor? min_seqlen=None, Tensor? max_seqlen=None) -> Tensor(a)
  variants: function
  dispatch:
    CompositeImplicitAutograd: access.view_from_jagged

# `_nested_view_from_jagged` of a copy of the values.
- func: _nested_view_from_jagged_copy(Tensor self, Tensor offsets, Tensor dummy, Tensor? lengths=None, int ragged_idx=1, Tensor? min_seqlen=None, Tensor? max_seqlen=None) -> Tensor
  variants: function
  dispatch:
    CompositeImplicitAutograd: access.copy_from_jagged

# A strided nested tensor with a copy of each tensor.
- func: _nested_tensor_from_tensor_list(Tensor[] list, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor
  variants: function
  dispatch:
    CompositeImplicitAutograd: access.from_list

# A jagged tensor to pass as `dummy`.
- func: _nested_get_jagged_dummy(Tensor any) -> Tensor
  dispatch:
    CompositeImplicitAutograd: access.jagged_dummy

# The packed values of a jagged tensor.
- func: _nested_get_values(Tensor(a) self) -> Tensor(a)
  variants: function
  dispatch:
    CompositeImplicitAutograd: access.jagged_values

# A copy of the packed values of a jagged tensor.
- func: _nested_get_values_copy(Tensor self) -> Tensor
  variants: function
  dispatch:
    CompositeImplicitAutograd: access.jagged_values_copy

# Where each component of a jagged tensor starts in its values, and where the last ends.
- func: _nested_get_offsets(Tensor self) -> Tensor
  variants: function
  dispatch:
    CompositeImplicitAutograd: access.offsets

# The lengths of a jagged tensor's components; None if the offsets tell them.
- func: _nested_get_lengths(Tensor self) -> Tensor
  variants: function
  dispatch:
    CompositeImplicitAutograd: access.lengths

# The ragged dimension of a jagged tensor.
- func: _nested_get_ragged_idx(Tensor self) -> int
  variants: function
  dispatch:
    CompositeImplicitAutograd: access.ragged_idx

# An empty tensor whose length is the `min_seqlen` of a jagged tensor; None if it was made without one.
- func: _nested_get_min_seqlen(Tensor self) -> Tensor
  variants: function
  dispatch:
    CompositeImplicitAutograd: access.min_seqlen

# An empty tensor whose length is the `max_seqlen` of a jagged tensor; None if it was made without one.
- func: _nested_get_max_seqlen(Tensor self) -> Tensor
  variants: function
  dispatch:
    CompositeImplicitAutograd: access.max_seqlen

# A row with the shape of each component.
- func: _nested_tensor_size(Tensor self) -> Tensor
  variants: method
  dispatch:
    CompositeImplicitAutograd: access.component_sizes

# The strides and the offsets of contiguous components that have these shapes and follow one another.
- func: _nested_compute_contiguous_strides_offsets(Tensor nested_size) -> (Tensor, Tensor)
  variants: function
  dispatch:
    CompositeImplicitAutograd: access.contiguous_strides_and_offsets
