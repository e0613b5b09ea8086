# The greatest element of each tensor of a list.
- func: _foreach_max(Tensor[] self) -> Tensor[]
  dispatch:
    CompositeImplicitAutograd: reductions.max
  autogen: _foreach_max.out

# The norm of each tensor of a list, as a vector.
- func: _foreach_norm.Scalar(Tensor[] self, Scalar ord=2, ScalarType? dtype=None) -> Tensor[]
  dispatch:
    CompositeImplicitAutograd: reductions.norm
  autogen: _foreach_norm.Scalar_out

# The sum of the absolute values to the power of `ord`, for each tensor of a list.
- func: _foreach_powsum.Scalar(Tensor[] self, Scalar ord=2, ScalarType? dtype=None) -> Tensor[]
  dispatch:
    CompositeImplicitAutograd: reductions.powsum
  autogen: _foreach_powsum.Scalar_out

# A copy of each tensor of a list.
- func: _foreach_clone(Tensor[] self, *, MemoryFormat? memory_format=None) -> Tensor[]
  dispatch:
    CompositeImplicitAutograd: copies.clone
  autogen: _foreach_clone.out

# Copies each tensor of `src` to the matching one of `self`.
- func: _foreach_copy_(Tensor(a!)[] self, Tensor[] src, bool non_blocking=False) -> ()
  dispatch:
    CompositeImplicitAutograd: copies.copy_
  autogen: _foreach_copy, _foreach_copy.out

# Sets every element of each tensor of a list to zero.
- func: _foreach_zero_(Tensor(a!)[] self) -> ()
  dispatch:
    CompositeImplicitAutograd: copies.zero_
  autogen: _foreach_zero, _foreach_zero.out

# The product of each pair of matrices.
- func: _foreach_mm(Tensor[] self, Tensor[] mat2) -> Tensor[]
  dispatch:
    CompositeImplicitAutograd: copies.mm

# `maximum` for lists, which unlike ATen's also takes a number and works in place.
- func: jittensor::maximum.Tensor(Tensor self, Tensor other) -> Tensor
  dispatch:
    CPU, CUDA, Meta: derived.maximum
  autogen: maximum_.Tensor
  tags: pointwise

- func: jittensor::maximum.Scalar(Tensor self, Scalar other) -> Tensor
  dispatch:
    CPU, CUDA, Meta: derived.maximum
  autogen: maximum_.Scalar
  tags: pointwise

# `minimum` for lists, which unlike ATen's also takes a number and works in place.
- func: jittensor::minimum.Tensor(Tensor self, Tensor other) -> Tensor
  dispatch:
    CPU, CUDA, Meta: derived.minimum
  autogen: minimum_.Tensor
  tags: pointwise

- func: jittensor::minimum.Scalar(Tensor self, Scalar other) -> Tensor
  dispatch:
    CPU, CUDA, Meta: derived.minimum
  autogen: minimum_.Scalar
  tags: pointwise
