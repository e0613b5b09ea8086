# The exact int32 product of an int8 or uint8 matrix and an int8 one.
- func: _int_mm(Tensor self, Tensor mat2) -> Tensor
  dispatch:
    CPU: cpu_bytes.int_mm
    CUDA: cuda.int_mm
    Meta: meta.int_mm

- func: _int_mm.out(Tensor self, Tensor mat2, *, Tensor(a!) out) -> Tensor(a!)

# `self @ mat2.T * scales`, for int8 weights with a scale for each row.
- func: _weight_int8pack_mm(Tensor self, Tensor mat2, Tensor scales) -> Tensor
  dispatch:
    CompositeImplicitAutograd: composite.weight_int8pack_mm

# Rearrange 4-bit codes for `_weight_int4pack_mm`. Each byte holds two, with the first in its high bits.
- func: _convert_weight_to_int4pack(Tensor self, int innerKTiles) -> Tensor
  dispatch:
    CompositeImplicitAutograd: composite.convert_weight_to_int4pack

# `self @ weight.T`, where a weight is `(code - 8) * scale + zero`, with a scale and zero for each group of a row.
- func: _weight_int4pack_mm(Tensor self, Tensor mat2, int qGroupSize, Tensor qScaleAndZeros) -> Tensor
  dispatch:
    CompositeImplicitAutograd: composite.weight_int4pack_mm

# Pack 4-bit codes, given one to an int32, for `_weight_int4pack_mm_for_cpu`.
- func: _convert_weight_to_int4pack_for_cpu(Tensor self, int innerKTiles) -> Tensor
  dispatch:
    CompositeImplicitAutograd: composite.convert_weight_to_int4pack_for_cpu

# `_weight_int4pack_mm` for codes that are packed as a matrix of bytes.
- func: _weight_int4pack_mm_for_cpu(Tensor self, Tensor mat2, int qGroupSize, Tensor qScaleAndZeros) -> Tensor
  dispatch:
    CompositeImplicitAutograd: composite.weight_int4pack_mm_for_cpu

# `activation(input @ weight * scale + bias)`. An int8 weight is a plain matrix; a uint8 one is in CUTLASS's order.
- func: _mixed_dtypes_linear(Tensor input, Tensor weight, Tensor scale, *, Tensor? bias=None, str? activation=None) -> Tensor
  dispatch:
    CompositeImplicitAutograd: composite.mixed_dtypes_linear

# The two kept values of every four in a row, and their places. A matrix with more nonzeros is refused.
- func: _to_sparse_semi_structured(Tensor dense) -> (Tensor, Tensor)
  variants: function
  dispatch:
    CPU, CUDA: portable.to_pairs
    Meta: meta.to_pairs

# The product of a compressed 2:4 matrix and a dense one.
- func: _sparse_semi_structured_mm(Tensor mat1, Tensor mat1_meta, Tensor mat2, *, ScalarType? out_dtype=None) -> Tensor
  dispatch:
    CompositeImplicitAutograd: composite.semi_structured_mm

# `beta * input[:, None] + alpha * (mat1 @ mat2)`, for a compressed 2:4 `mat1`.
- func: _sparse_semi_structured_addmm(Tensor input, Tensor mat1, Tensor mat1_meta, Tensor mat2, *, Scalar alpha=1, Scalar beta=1, ScalarType? out_dtype=None) -> Tensor
  dispatch:
    CompositeImplicitAutograd: composite.semi_structured_addmm

# `activation(input @ weight.T + bias)`, for a compressed 2:4 weight.
- func: _sparse_semi_structured_linear(Tensor input, Tensor weight, Tensor meta, *, Tensor? bias=None, str? activation=None, ScalarType? out_dtype=None) -> Tensor
  dispatch:
    CompositeImplicitAutograd: composite.semi_structured_linear

# `linear`, with a weight of shape `size` in one of the stored formats. Products of int8 are int32.
- func: jittensor::compressed_linear(Tensor input, Tensor values, Tensor codes, Tensor? bias, str format, int[2] size, int group_size) -> Tensor
  dispatch:
    CPU: cpu.compressed_linear
    CUDA: cuda.compressed_linear
    Meta: meta.compressed_linear

# The matrix that a compressed weight stands for.
- func: jittensor::expand_weight(Tensor values, Tensor codes, str format, int[2] size, int group_size) -> Tensor
  dispatch:
    CPU, CUDA: portable.expand_weight
    Meta: meta.expand_weight

# The int4 format's words for a matrix of codes, with zeros up to `rows` and `depth`.
- func: jittensor::pack_int4(Tensor self, int rows, int depth, bool has_two_in_each) -> Tensor
  dispatch:
    CPU, CUDA: portable.pack_int4
    Meta: meta.pack_int4
