# A contiguous copy of the whole tensor.
- func: alias_copy(Tensor self) -> Tensor
  dispatch:
    CompositeImplicitAutograd: copies.of_alias
  autogen: alias_copy.out

# Like `detach`, but the result is a contiguous copy.
- func: detach_copy(Tensor self) -> Tensor
  dispatch:
    CompositeImplicitAutograd: copies.of_detach
  autogen: detach_copy.out

# Like `as_strided`, but the result is a contiguous copy.
- func: as_strided_copy(Tensor self, SymInt[] size, SymInt[] stride, SymInt? storage_offset=None) -> Tensor
  dispatch:
    CompositeImplicitAutograd: copies.of_as_strided
  autogen: as_strided_copy.out

# Like `diagonal`, but the result is a contiguous copy.
- func: diagonal_copy(Tensor self, int offset=0, int dim1=0, int dim2=1) -> Tensor
  dispatch:
    CompositeImplicitAutograd: copies.of_diagonal
  autogen: diagonal_copy.out

# Like `expand`, but the result is a contiguous copy.
- func: expand_copy(Tensor self, SymInt[] size, *, bool implicit=False) -> Tensor
  dispatch:
    CompositeImplicitAutograd: copies.of_expand
  autogen: expand_copy.out

# Like `narrow`, but the result is a contiguous copy.
- func: narrow_copy(Tensor self, int dim, SymInt start, SymInt length) -> Tensor
  variants: function, method
  dispatch:
    CompositeImplicitAutograd: copies.of_narrow
  autogen: narrow_copy.out

# Like `permute`, but the result is a contiguous copy.
- func: permute_copy(Tensor self, int[] dims) -> Tensor
  dispatch:
    CompositeImplicitAutograd: copies.of_permute
  autogen: permute_copy.out

# Like `select`, but the result is a contiguous copy.
- func: select_copy.int(Tensor self, int dim, SymInt index) -> Tensor
  dispatch:
    CompositeImplicitAutograd: copies.of_select__int
  autogen: select_copy.int_out

# A contiguous copy of `start:end:step` along a dimension.
- func: slice_copy.Tensor(Tensor self, int dim=0, SymInt? start=None, SymInt? end=None, SymInt step=1) -> Tensor
  dispatch:
    CompositeImplicitAutograd: copies.of_slice__Tensor
  autogen: slice_copy.Tensor_out

# Like `split`, but each part is a contiguous copy.
- func: split_copy.Tensor(Tensor self, SymInt split_size, int dim=0) -> Tensor[]
  dispatch:
    CompositeImplicitAutograd: copies.of_split__Tensor
  autogen: split_copy.Tensor_out

# Like `split_with_sizes`, but each part is a contiguous copy.
- func: split_with_sizes_copy(Tensor self, SymInt[] split_sizes, int dim=0) -> Tensor[]
  dispatch:
    CompositeImplicitAutograd: copies.of_split_with_sizes
  autogen: split_with_sizes_copy.out

# Like `squeeze`, but the result is a contiguous copy.
- func: squeeze_copy(Tensor self) -> Tensor
  dispatch:
    CompositeImplicitAutograd: copies.of_squeeze
  autogen: squeeze_copy.out

- func: squeeze_copy.dim(Tensor self, int dim) -> Tensor
  dispatch:
    CompositeImplicitAutograd: copies.of_squeeze__dim
  autogen: squeeze_copy.dim_out

- func: squeeze_copy.dims(Tensor self, int[] dim) -> Tensor
  dispatch:
    CompositeImplicitAutograd: copies.of_squeeze__dims
  autogen: squeeze_copy.dims_out

# Like `t`, but the result is a contiguous copy.
- func: t_copy(Tensor self) -> Tensor
  dispatch:
    CompositeImplicitAutograd: copies.of_t
  autogen: t_copy.out

# Like `transpose`, but the result is a contiguous copy.
- func: transpose_copy.int(Tensor self, int dim0, int dim1) -> Tensor
  dispatch:
    CompositeImplicitAutograd: copies.of_transpose__int
  autogen: transpose_copy.int_out

# Like `unbind`, but each part is a contiguous copy.
- func: unbind_copy.int(Tensor self, int dim=0) -> Tensor[]
  dispatch:
    CompositeImplicitAutograd: copies.of_unbind__int
  autogen: unbind_copy.int_out

# Like `unfold`, but the result is a contiguous copy.
- func: unfold_copy(Tensor self, int dimension, int size, int step) -> Tensor
  dispatch:
    CompositeImplicitAutograd: copies.of_unfold
  autogen: unfold_copy.out

# Like `unsqueeze`, but the result is a contiguous copy.
- func: unsqueeze_copy(Tensor self, int dim) -> Tensor
  dispatch:
    CompositeImplicitAutograd: copies.of_unsqueeze
  autogen: unsqueeze_copy.out

# A copy of the same bytes as another dtype.
- func: view_copy.dtype(Tensor self, ScalarType dtype) -> Tensor
  dispatch:
    CompositeImplicitAutograd: copies.of_view__dtype
  autogen: view_copy.dtype_out

# Like `view_as_complex`, but the result is a contiguous copy.
- func: view_as_complex_copy(Tensor self) -> Tensor
  dispatch:
    CompositeImplicitAutograd: copies.of_view_as_complex
  autogen: view_as_complex_copy.out

# Like `view_as_real`, but the result is a contiguous copy.
- func: view_as_real_copy(Tensor self) -> Tensor
  dispatch:
    CompositeImplicitAutograd: copies.of_view_as_real
  autogen: view_as_real_copy.out
