# A norm of vectors or of matrices, as `dim` names one dimension or two. With neither `ord` nor `dim`, the 2-norm of all elements.
- func: linalg_norm(Tensor self, Scalar? ord=None, int[1]? dim=None, bool keepdim=False, *, ScalarType? dtype=None) -> Tensor
  python_module: linalg
  dispatch:
    CompositeImplicitAutograd: norms.linalg_norm
  autogen: linalg_norm.out

- func: linalg_norm.ord_str(Tensor self, str ord, int[1]? dim=None, bool keepdim=False, *, ScalarType? dtype=None) -> Tensor
  python_module: linalg
  dispatch:
    CompositeImplicitAutograd: norms.linalg_norm
  autogen: linalg_norm.ord_str_out

# A norm of the matrices that two dimensions make.
# The orders are "fro", "nuc" (the sum of the singular values), 2 (the greatest of those), and 1 and inf (the greatest sum of
# the magnitudes in a column and in a row). A negative order takes the least instead.
- func: linalg_matrix_norm(Tensor self, Scalar ord, int[] dim=[-2,-1], bool keepdim=False, *, ScalarType? dtype=None) -> Tensor
  python_module: linalg
  dispatch:
    CompositeImplicitAutograd: norms.matrix_norm
  autogen: linalg_matrix_norm.out

- func: linalg_matrix_norm.str_ord(Tensor self, str ord='fro', int[] dim=[-2,-1], bool keepdim=False, *, ScalarType? dtype=None) -> Tensor
  python_module: linalg
  dispatch:
    CompositeImplicitAutograd: norms.matrix_norm
  autogen: linalg_matrix_norm.str_ord_out

# The norm of order `p` of the vectors that some dimensions make.
- func: norm.Scalar(Tensor self, Scalar p=2) -> Tensor
  variants: function, method
  dispatch:
    CompositeImplicitAutograd: norms.norm
  tags: reduction

- func: norm.ScalarOpt_dtype(Tensor self, Scalar? p, *, ScalarType dtype) -> Tensor
  variants: function, method
  dispatch:
    CompositeImplicitAutograd: norms.whole_norm
  tags: reduction

- func: norm.ScalarOpt_dim(Tensor self, Scalar? p, int[1] dim, bool keepdim=False) -> Tensor
  variants: function, method
  dispatch:
    CompositeImplicitAutograd: norms.norm
  tags: reduction

- func: norm.ScalarOpt_dim_dtype(Tensor self, Scalar? p, int[1] dim, bool keepdim, *, ScalarType dtype) -> Tensor
  variants: function, method
  dispatch:
    CompositeImplicitAutograd: norms.norm
  tags: reduction

- func: norm.out(Tensor self, Scalar? p, int[1] dim, bool keepdim=False, *, Tensor(a!) out) -> Tensor(a!)
  tags: reduction

- func: norm.dtype_out(Tensor self, Scalar? p, int[1] dim, bool keepdim, *, ScalarType dtype, Tensor(a!) out) -> Tensor(a!)
  tags: reduction

# The root of the sum of the squared magnitudes, over at most two dimensions.
- func: frobenius_norm.dim(Tensor self, int[1] dim, bool keepdim=False) -> Tensor
  dispatch:
    CompositeImplicitAutograd: norms.frobenius_norm

- func: frobenius_norm.out(Tensor self, int[1] dim, bool keepdim=False, *, Tensor(a!) out) -> Tensor(a!)

# The sum of a matrix's singular values.
- func: nuclear_norm(Tensor self, bool keepdim=False) -> Tensor
  dispatch:
    CompositeImplicitAutograd: norms.nuclear_norm
  autogen: nuclear_norm.out

- func: nuclear_norm.dim(Tensor self, int[2] dim, bool keepdim=False) -> Tensor
  dispatch:
    CompositeImplicitAutograd: norms.nuclear_norm_over
  autogen: nuclear_norm.dim_out

# The norm of each slice along a dimension, in a shape that broadcasts against `v`. A `dim` of -1 gives the norm of the whole.
- func: norm_except_dim(Tensor v, int pow=2, int dim=0) -> Tensor
  dispatch:
    CompositeImplicitAutograd: norms.norm_except_dim

# A copy in which each slice along a dimension is scaled down to a `p`-norm of at most `maxnorm`.
- func: renorm(Tensor self, Scalar p, int dim, Scalar maxnorm) -> Tensor
  variants: method, function
  dispatch:
    CompositeImplicitAutograd: norms.renorm
  autogen: renorm_, renorm.out

# The `p`-norm of the difference of two tensors, over all elements.
- func: dist(Tensor self, Tensor other, Scalar p=2) -> Tensor
  variants: method, function
  dispatch:
    CompositeImplicitAutograd: composite.dist
  autogen: dist.out

# The `p`-norm of `x1 - x2 + eps` along the last dimension.
- func: pairwise_distance(Tensor x1, Tensor x2, float p=2, float eps=1e-06, bool keepdim=False) -> Tensor
  dispatch:
    CompositeImplicitAutograd: composite.pairwise_distance

# The cosine of the angle between vectors along a dimension. A length under `eps` counts as `eps`.
- func: cosine_similarity(Tensor x1, Tensor x2, int dim=1, float eps=1e-08) -> Tensor
  dispatch:
    CompositeImplicitAutograd: composite.cosine_similarity

# The `p`-norm distance from each row of one matrix to each row of another. Batches broadcast.
# Every `compute_mode` sums the differences themselves, so nearby points lose no precision.
- func: cdist(Tensor x1, Tensor x2, float p=2, int? compute_mode=None) -> Tensor
  dispatch:
    CompositeImplicitAutograd: composite.cdist

# `cdist` in float32 or float64.
- func: _cdist_forward(Tensor x1, Tensor x2, float p, int? compute_mode) -> Tensor
  dispatch:
    CPU, CUDA: portable.cdist
    Meta: meta.cdist
  autogen: _cdist_forward.out
  tags: core

# The gradient of `_cdist_forward` for `x1`.
- func: _cdist_backward(Tensor grad, Tensor x1, Tensor x2, float p, Tensor cdist) -> Tensor
  dispatch:
    CPU, CUDA: portable.cdist_backward
    Meta: meta.cdist_backward
  autogen: _cdist_backward.out

# The `p`-norm distance between each pair of a matrix's rows, in the order (0, 1), (0, 2), ..., (1, 2), ...
- func: pdist(Tensor self, float p=2) -> Tensor
  dispatch:
    CompositeImplicitAutograd: composite.pdist

# `pdist` in float32 or float64.
- func: _pdist_forward(Tensor self, float p=2) -> Tensor
  dispatch:
    CPU, CUDA: portable.pdist
    Meta: meta.pdist
  autogen: _pdist_forward.out
  tags: core

# The gradient of `_pdist_forward`.
- func: _pdist_backward(Tensor grad, Tensor self, float p, Tensor pdist) -> Tensor
  dispatch:
    CPU, CUDA: portable.pdist_backward
    Meta: meta.pdist_backward
  autogen: _pdist_backward.out
