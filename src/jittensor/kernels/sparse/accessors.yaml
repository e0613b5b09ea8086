# The coordinates of a COO tensor, coalesced or not.
- func: _indices(Tensor(a) self) -> Tensor(a)
  variants: method
  dispatch:
    SparseCPU, SparseCUDA, SparseMeta: accessors.raw_indices

# The values of a COO tensor, coalesced or not, off the tape.
- func: _values(Tensor(a) self) -> Tensor(a)
  variants: method
  dispatch:
    SparseCPU, SparseCUDA, SparseMeta: accessors.raw_values

# The coordinates of a coalesced COO tensor.
- func: indices(Tensor(a) self) -> Tensor(a)
  variants: method
  dispatch:
    CompositeImplicitAutograd: accessors.indices

# The values of a sparse tensor, in its own memory. A COO tensor must be coalesced.
- func: values(Tensor(a) self) -> Tensor(a)
  variants: method
  dispatch:
    CompositeImplicitAutograd: accessors.values

# Where each row's entries start.
- func: crow_indices(Tensor(a) self) -> Tensor(a)
  variants: method
  dispatch:
    CompositeImplicitAutograd: accessors.crow_indices

# The column of each entry.
- func: col_indices(Tensor(a) self) -> Tensor(a)
  variants: method
  dispatch:
    CompositeImplicitAutograd: accessors.col_indices

# Where each column's entries start.
- func: ccol_indices(Tensor(a) self) -> Tensor(a)
  variants: method
  dispatch:
    CompositeImplicitAutograd: accessors.ccol_indices

# The row of each entry.
- func: row_indices(Tensor(a) self) -> Tensor(a)
  variants: method
  dispatch:
    CompositeImplicitAutograd: accessors.row_indices

# A copy of what `_indices` gives.
- func: _indices_copy(Tensor self) -> Tensor
  variants: function
  dispatch:
    CompositeImplicitAutograd: accessors.raw_indices_copy

# A copy of what `_values` gives.
- func: _values_copy(Tensor self) -> Tensor
  variants: function
  dispatch:
    CompositeImplicitAutograd: accessors.raw_values_copy

# A copy of what `indices` gives.
- func: indices_copy(Tensor self) -> Tensor
  variants: function
  dispatch:
    CompositeImplicitAutograd: accessors.indices_copy

# A copy of what `values` gives.
- func: values_copy(Tensor self) -> Tensor
  variants: function
  dispatch:
    CompositeImplicitAutograd: accessors.values_copy

# A copy of what `crow_indices` gives.
- func: crow_indices_copy(Tensor self) -> Tensor
  variants: function
  dispatch:
    CompositeImplicitAutograd: accessors.crow_indices_copy

# A copy of what `col_indices` gives.
- func: col_indices_copy(Tensor self) -> Tensor
  variants: function
  dispatch:
    CompositeImplicitAutograd: accessors.col_indices_copy

# A copy of what `ccol_indices` gives.
- func: ccol_indices_copy(Tensor self) -> Tensor
  variants: function
  dispatch:
    CompositeImplicitAutograd: accessors.ccol_indices_copy

# A copy of what `row_indices` gives.
- func: row_indices_copy(Tensor self) -> Tensor
  variants: function
  dispatch:
    CompositeImplicitAutograd: accessors.row_indices_copy

# The number of stored entries or blocks, in each matrix of a batch.
- func: _nnz(Tensor self) -> int
  variants: method
  dispatch:
    SparseCPU, SparseCUDA, SparseMeta, SparseCsrCPU, SparseCsrCUDA, SparseCsrMeta: accessors.nnz

# The number of sparse dimensions.
- func: sparse_dim(Tensor self) -> int
  variants: method
  dispatch:
    CompositeImplicitAutograd: accessors.sparse_dim

# The number of dense dimensions.
- func: dense_dim(Tensor self) -> int
  variants: method
  dispatch:
    CompositeImplicitAutograd: accessors.dense_dim

# Another name for sparse_dim.
- func: _dimI(Tensor self) -> int
  variants: method
  dispatch:
    SparseCPU, SparseCUDA, SparseMeta: accessors.sparse_dim

# Another name for dense_dim.
- func: _dimV(Tensor self) -> int
  variants: method
  dispatch:
    SparseCPU, SparseCUDA, SparseMeta: accessors.dense_dim

# Whether a COO tensor's coordinates are known to be sorted and distinct.
- func: is_coalesced(Tensor self) -> bool
  variants: method
  dispatch:
    CompositeImplicitAutograd: accessors.is_coalesced

# Sets what is_coalesced gives. A claim of True is checked.
- func: _coalesced_(Tensor(a!) self, bool coalesced) -> Tensor(a!)
  variants: method
  dispatch:
    SparseCPU, SparseCUDA, SparseMeta: accessors.mark_coalesced_
