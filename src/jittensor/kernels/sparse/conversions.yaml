# A COO tensor with its entries sorted and its duplicates summed.
- func: coalesce(Tensor(a) self) -> Tensor(a)
  variants: method
  dispatch:
    CompositeImplicitAutograd: conversions.coalesce

# The same as coalesce.
- func: _coalesce(Tensor self) -> Tensor
  dispatch:
    SparseCPU, SparseCUDA, SparseMeta: conversions.coalesce

# A strided tensor of the same elements. Unless masked_grad is False, only the entries get a gradient.
- func: to_dense(Tensor self, ScalarType? dtype=None, *, bool? masked_grad=None) -> Tensor
  variants: method
  dispatch:
    CompositeImplicitAutograd: conversions.to_dense

# The same as to_dense, for sparse tensors only.
- func: _to_dense(Tensor self, ScalarType? dtype=None, bool? masked_grad=None) -> Tensor
  variants: method
  dispatch:
    SparseCPU, SparseCUDA, SparseMeta, SparseCsrCPU, SparseCsrCUDA, SparseCsrMeta: conversions.sparse_to_dense

# The gradient of to_dense.
- func: to_dense_backward(Tensor grad, Tensor input, bool? masked_grad=None) -> Tensor
  dispatch:
    CompositeImplicitAutograd: conversions.to_dense_backward

# The elements at the entries of a sparse mask, in its layout.
- func: sparse_mask(Tensor self, Tensor mask) -> Tensor
  variants: method
  dispatch:
    CompositeImplicitAutograd: conversions.sparse_mask

# The same elements in a sparse layout, COO by default.
- func: to_sparse.sparse_dim(Tensor self, int sparse_dim) -> Tensor
  variants: method
  dispatch:
    CompositeImplicitAutograd: conversions.to_sparse_dims

- func: to_sparse(Tensor self, *, Layout? layout=None, int[2]? blocksize=None, int? dense_dim=None) -> Tensor
  variants: method
  dispatch:
    CompositeImplicitAutograd: conversions.to_sparse

# The same elements in the CSR layout.
- func: to_sparse_csr(Tensor self, int? dense_dim=None) -> Tensor
  variants: method
  dispatch:
    CompositeImplicitAutograd: conversions.to_csr

# The same elements in the CSC layout.
- func: to_sparse_csc(Tensor self, int? dense_dim=None) -> Tensor
  variants: method
  dispatch:
    CompositeImplicitAutograd: conversions.to_csc

# The same elements in the BSR layout.
- func: to_sparse_bsr(Tensor self, int[2] blocksize, int? dense_dim=None) -> Tensor
  variants: method
  dispatch:
    CompositeImplicitAutograd: conversions.to_bsr

# The same elements in the BSC layout.
- func: to_sparse_bsc(Tensor self, int[2] blocksize, int? dense_dim=None) -> Tensor
  variants: method
  dispatch:
    CompositeImplicitAutograd: conversions.to_bsc

# The same as to_sparse.
- func: _to_sparse.sparse_dim(Tensor self, int sparse_dim) -> Tensor
  variants: method
  dispatch:
    CompositeImplicitAutograd: conversions.to_sparse_dims

- func: _to_sparse(Tensor self, *, Layout? layout=None, int[2]? blocksize=None, int? dense_dim=None) -> Tensor
  variants: method
  dispatch:
    CompositeImplicitAutograd: conversions.to_sparse

# The same as to_sparse_csr.
- func: _to_sparse_csr(Tensor self, int? dense_dim=None) -> Tensor
  variants: method
  dispatch:
    CompositeImplicitAutograd: conversions.to_csr

# The same as to_sparse_csc.
- func: _to_sparse_csc(Tensor self, int? dense_dim=None) -> Tensor
  variants: method
  dispatch:
    CompositeImplicitAutograd: conversions.to_csc

# The same as to_sparse_bsr.
- func: _to_sparse_bsr(Tensor self, int[2] blocksize, int? dense_dim=None) -> Tensor
  variants: method
  dispatch:
    CompositeImplicitAutograd: conversions.to_bsr

# The same as to_sparse_bsc.
- func: _to_sparse_bsc(Tensor self, int[2] blocksize, int? dense_dim=None) -> Tensor
  variants: method
  dispatch:
    CompositeImplicitAutograd: conversions.to_bsc

# From the sorted rows of entries, where each row starts.
- func: _convert_indices_from_coo_to_csr(Tensor self, int size, *, bool out_int32=False) -> Tensor
  dispatch:
    CompositeImplicitAutograd: conversions.indices_to_csr

- func: _convert_indices_from_coo_to_csr.out(Tensor self, int size, *, bool out_int32=False, Tensor(a!) out) -> Tensor(a!)

# From compressed indices, the coordinates of the entries.
- func: _convert_indices_from_csr_to_coo(Tensor crow_indices, Tensor col_indices, *, bool out_int32=False, bool transpose=False) -> Tensor
  dispatch:
    CompositeImplicitAutograd: conversions.indices_to_coo

- func: _convert_indices_from_csr_to_coo.out(Tensor crow_indices, Tensor col_indices, *, bool out_int32=False, bool transpose=False, Tensor(a!) out) -> Tensor(a!)
