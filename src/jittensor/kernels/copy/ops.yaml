# Overwrites the elements with those of `src`, broadcast and converted.
- func: copy_(Tensor(a!) self, Tensor src, bool non_blocking=False) -> Tensor(a!)
  variants: method
  dispatch:
    CPU: cpu.copy_
    CUDA: cuda.copy_
    Meta: meta.copy_
  tags: pointwise

# Sets every element to one value.
- func: fill_.Scalar(Tensor(a!) self, Scalar value) -> Tensor(a!)
  variants: function, method
  dispatch:
    CPU: cpu.fill_
    CUDA: cuda.fill_
    Meta: meta.fill_

# A tensor like this one, with every element set to one value.
- func: fill.Scalar(Tensor self, Scalar value) -> Tensor
  tags: core

- func: fill_.Tensor(Tensor(a!) self, Tensor value) -> Tensor(a!)
  variants: function, method
  dispatch:
    CompositeImplicitAutograd: composite.fill_from_tensor_

- func: fill.Tensor(Tensor self, Tensor value) -> Tensor

# Sets every element to zero.
- func: zero_(Tensor(a!) self) -> Tensor(a!)
  variants: method, function
  dispatch:
    CompositeImplicitAutograd: composite.zero_

# A copy, by default with its dimensions in the same order in memory.
- func: clone(Tensor self, *, MemoryFormat? memory_format=None) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA: portable.clone
    Meta: meta.clone
  autogen: clone.out
  tags: core

# A copy with another dtype, device or memory format.
- func: _to_copy(Tensor self, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None, bool non_blocking=False, MemoryFormat? memory_format=None) -> Tensor
  dispatch:
    CPU, CUDA: portable.to_copy
    Meta: meta.to_copy
  autogen: _to_copy.out
  tags: core

# This tensor if it is in the memory format already, else a copy that is.
- func: contiguous(Tensor(a) self, *, MemoryFormat memory_format=contiguous_format) -> Tensor(a)
  variants: method
  dispatch:
    CompositeImplicitAutograd: composite.contiguous

# This tensor if it has the dtype, device and memory format asked for, else a copy that has.
- func: to.dtype(Tensor(a) self, ScalarType dtype, bool non_blocking=False, bool copy=False, MemoryFormat? memory_format=None) -> Tensor(a)
  variants: method
  dispatch:
    CompositeImplicitAutograd: composite.to_dtype

- func: to.device(Tensor(a) self, Device device, ScalarType dtype, bool non_blocking=False, bool copy=False, MemoryFormat? memory_format=None) -> Tensor(a)
  variants: method
  dispatch:
    CompositeImplicitAutograd: composite.to_device

- func: to.other(Tensor(a) self, Tensor other, bool non_blocking=False, bool copy=False, MemoryFormat? memory_format=None) -> Tensor(a)
  variants: method
  dispatch:
    CompositeImplicitAutograd: composite.to_other

- func: to.dtype_layout(Tensor(a) self, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None, bool non_blocking=False, bool copy=False, MemoryFormat? memory_format=None) -> Tensor(a)
  variants: method
  dispatch:
    CompositeImplicitAutograd: composite.to

# This tensor with the dtype and device of `other`.
- func: type_as(Tensor self, Tensor other) -> Tensor
  variants: method
  dispatch:
    CompositeImplicitAutograd: composite.type_as

# The first element, as a Python number.
- func: _local_scalar_dense(Tensor self) -> Scalar
  dispatch:
    CompositeExplicitAutograd: composite.first_element
  tags: [core, data_dependent_output]

# The only element, as a Python number.
- func: item(Tensor self) -> Scalar
  variants: method
  dispatch:
    CompositeImplicitAutograd: composite.item
  tags: data_dependent_output

# Whether the only element is not zero.
- func: is_nonzero(Tensor self) -> bool
  variants: function, method
  dispatch:
    CompositeImplicitAutograd: composite.is_nonzero

# The dtype that arithmetic on two operands gives.
- func: result_type.Tensor(Tensor tensor, Tensor other) -> ScalarType
  dispatch:
    CompositeImplicitAutograd: composite.result_type

- func: result_type.Scalar(Tensor tensor, Scalar other) -> ScalarType
  dispatch:
    CompositeImplicitAutograd: composite.result_type

- func: result_type.Scalar_Tensor(Scalar scalar, Tensor tensor) -> ScalarType
  dispatch:
    CompositeImplicitAutograd: composite.result_type

- func: result_type.Scalar_Scalar(Scalar scalar1, Scalar scalar2) -> ScalarType
  dispatch:
    CompositeImplicitAutograd: composite.result_type

# A tensor like this one that holds the elements of `src`, broadcast and converted.
- func: copy(Tensor self, Tensor src, bool non_blocking=False) -> Tensor
  dispatch:
    CompositeImplicitAutograd: composite.copy

# A copy that shares this tensor's memory until either of them is written.
- func: _lazy_clone(Tensor self) -> Tensor
  variants: function, method
  dispatch:
    CompositeExplicitAutograd: placement.lazy_clone

# Whether it is in host memory that a CUDA device can copy while the host goes on.
- func: is_pinned(Tensor self, Device? device=None) -> bool
  variants: method
  dispatch:
    CompositeImplicitAutograd: placement.is_pinned

# This tensor if it is pinned, else a copy that is.
- func: pin_memory(Tensor(a) self, Device? device=None) -> Tensor(a)
  variants: method
  dispatch:
    CompositeImplicitAutograd: placement.pin_memory

# A copy in pinned memory.
- func: _pin_memory(Tensor self, Device? device=None) -> Tensor
  dispatch:
    CompositeExplicitAutograd: placement.pinned_copy
