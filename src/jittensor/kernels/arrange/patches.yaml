# A copy with `src` in the place of a diagonal.
- func: diagonal_scatter(Tensor self, Tensor src, int offset=0, int dim1=0, int dim2=1) -> Tensor
  variants: function, method
  dispatch:
    CompositeExplicitAutograd: patches.diagonal_scatter
  autogen: diagonal_scatter.out

# A copy with `src` in the place of `start:end:step` along a dimension.
- func: slice_scatter(Tensor self, Tensor src, int dim=0, SymInt? start=None, SymInt? end=None, SymInt step=1) -> Tensor
  variants: function, method
  dispatch:
    CompositeExplicitAutograd: patches.slice_scatter
  autogen: slice_scatter.out
  tags: core

# A copy with `src` in the place of one position along a dimension.
- func: select_scatter(Tensor self, Tensor src, int dim, SymInt index) -> Tensor
  variants: function, method
  dispatch:
    CompositeExplicitAutograd: patches.select_scatter
  autogen: select_scatter.out
  tags: core

# A copy with `src` in the place of what `as_strided` would view. The offset counts from the start of the storage.
- func: as_strided_scatter(Tensor self, Tensor src, SymInt[] size, SymInt[] stride, SymInt? storage_offset=None) -> Tensor
  variants: function, method
  dispatch:
    CompositeImplicitAutograd: patches.as_strided_scatter
  autogen: as_strided_scatter.out

# `as_strided_scatter` with its offset counted from the first element of `self`, so that the derivative needs no tensor.
- func: jittensor::restride_scatter(Tensor self, Tensor src, SymInt[] size, SymInt[] stride, SymInt skip) -> Tensor
  dispatch:
    CompositeExplicitAutograd: patches.restride_scatter
