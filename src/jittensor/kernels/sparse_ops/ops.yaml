# The sum of a sparse tensor over some dimensions: dense if no sparse one is left, and otherwise COO.
- func: _sparse_sum(Tensor self) -> Tensor
  dispatch:
    CompositeImplicitAutograd: reductions.whole_sum

- func: _sparse_sum.dtype(Tensor self, *, ScalarType dtype) -> Tensor
  dispatch:
    CompositeImplicitAutograd: reductions.whole_sum

- func: _sparse_sum.dim(Tensor self, int[1] dim) -> Tensor
  dispatch:
    CompositeImplicitAutograd: reductions.sparse_sum
  autogen: _sparse_sum.dim_out

- func: _sparse_sum.dim_dtype(Tensor self, int[1] dim, *, ScalarType dtype) -> Tensor
  dispatch:
    CompositeImplicitAutograd: reductions.sparse_sum

# The sum of a compressed tensor over some dimensions.
- func: _sparse_csr_sum.dim_dtype(Tensor self, int[1] dim, bool keepdim=False, *, ScalarType? dtype=None) -> Tensor
  dispatch:
    CompositeImplicitAutograd: reductions.compressed_sum
  autogen: _sparse_csr_sum.dim_dtype_out

# The product of the values that a compressed tensor stores, over some dimensions.
- func: _sparse_csr_prod.dim_dtype(Tensor self, int[1] dim, bool keepdim=False, *, ScalarType? dtype=None) -> Tensor
  dispatch:
    CompositeImplicitAutograd: reductions.compressed_prod
  autogen: _sparse_csr_prod.dim_dtype_out

# The softmax of a sparse tensor along a dimension, where an element that is not stored counts as -inf.
- func: _sparse_softmax.int(Tensor self, int dim, ScalarType? dtype=None) -> Tensor
  python_module: sparse
  variants: function
  dispatch:
    CompositeImplicitAutograd: reductions.softmax

- func: _sparse_softmax(Tensor self, int dim, bool half_to_float) -> Tensor
  python_module: sparse
  dispatch:
    CompositeImplicitAutograd: reductions.widening_softmax
  autogen: _sparse_softmax.out

# The logarithm of each value that `_sparse_softmax` stores.
- func: _sparse_log_softmax.int(Tensor self, int dim, ScalarType? dtype=None) -> Tensor
  python_module: sparse
  variants: function
  dispatch:
    CompositeImplicitAutograd: reductions.log_softmax

- func: _sparse_log_softmax(Tensor self, int dim, bool half_to_float) -> Tensor
  python_module: sparse
  dispatch:
    CompositeImplicitAutograd: reductions.widening_log_softmax
  autogen: _sparse_log_softmax.out

# A sparse tensor broadcast to a size. Its entries are copied.
- func: _sparse_broadcast_to(Tensor(a) self, int[] size) -> Tensor(a)
  variants: function
  dispatch:
    CompositeImplicitAutograd: joins.broadcast_to

# The gradient of `embedding`, dense or sparse.
- func: embedding_backward(Tensor grad, Tensor indices, SymInt num_weights, SymInt padding_idx, bool scale_grad_by_freq, bool sparse) -> Tensor
  dispatch:
    CompositeImplicitAutograd: gradients.embedding_backward

# The gradient of `embedding` as a COO tensor, with a row for each index but `padding_idx`.
- func: embedding_sparse_backward(Tensor grad, Tensor indices, int num_weights, int padding_idx, bool scale_grad_by_freq) -> Tensor
  dispatch:
    CompositeImplicitAutograd: gradients.embedding_sparse_backward
