# Enlarges a COO tensor, or gives any shape to one with no entries.
- func: sparse_resize_(Tensor(a!) self, int[] size, int sparse_dim, int dense_dim) -> Tensor(a!)
  variants: method
  dispatch:
    SparseCPU, SparseCUDA, SparseMeta: copies.sparse_resize_

# Drops the entries of a COO tensor, and gives it another shape.
- func: sparse_resize_and_clear_(Tensor(a!) self, int[] size, int sparse_dim, int dense_dim) -> Tensor(a!)
  variants: method
  dispatch:
    SparseCPU, SparseCUDA, SparseMeta: copies.resize_and_clear_

# Resizes a sparse tensor to the shape of another of its layout.
- func: resize_as_sparse_(Tensor(a!) self, Tensor the_template) -> Tensor(a!)
  variants: function, method
  dispatch:
    SparseCPU, SparseCUDA, SparseMeta, SparseCsrCPU, SparseCsrCUDA, SparseCsrMeta: copies.resize_as_

# The same as copy_, for COO tensors.
- func: copy_sparse_to_sparse_(Tensor(a!) self, Tensor src, bool non_blocking=False) -> Tensor(a!)
  variants: function
  dispatch:
    SparseCPU, SparseCUDA, SparseMeta: copies.copy_
