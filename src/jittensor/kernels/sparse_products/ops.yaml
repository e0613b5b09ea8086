# The product of a sparse matrix and a sparse or strided one. With `reduce`, which is `sum`, `mean`, `amax` or `amin`,
# the products of each row's entries with a column are combined in that way.
- func: _sparse_mm(Tensor sparse, Tensor dense) -> Tensor
  python_module: sparse
  dispatch:
    CompositeImplicitAutograd: products.sparse_mm

- func: _sparse_mm.reduce(Tensor sparse, Tensor dense, str reduce) -> Tensor
  python_module: sparse
  dispatch:
    CompositeImplicitAutograd: products.mm_reduce

# The same as `addmm`.
- func: _sparse_addmm(Tensor self, Tensor mat1, Tensor mat2, *, Scalar beta=1, Scalar alpha=1) -> Tensor
  python_module: sparse
  dispatch:
    CompositeImplicitAutograd: aten.addmm
  autogen: _sparse_addmm.out

# The product of two COO matrices.
- func: _sparse_sparse_matmul(Tensor self, Tensor other) -> Tensor
  dispatch:
    CompositeImplicitAutograd: products.sparse_sparse_matmul
  autogen: _sparse_sparse_matmul.out

# The product of a sparse matrix and a strided one, as a COO tensor whose entries are rows.
- func: hspmm(Tensor mat1, Tensor mat2) -> Tensor
  dispatch:
    CompositeImplicitAutograd: products.hspmm
  autogen: hspmm.out

# The product of a sparse matrix and a strided one, as a COO matrix.
- func: smm(Tensor self, Tensor mat2) -> Tensor
  variants: function, method
  dispatch:
    CompositeImplicitAutograd: products.smm

# `beta * self + alpha * smm(mat1, mat2)`, for a COO `self`.
- func: sspaddmm(Tensor self, Tensor mat1, Tensor mat2, *, Scalar beta=1, Scalar alpha=1) -> Tensor
  variants: function, method
  dispatch:
    CompositeImplicitAutograd: products.sspaddmm
  autogen: sspaddmm.out

# `beta * self + alpha * (mat1 @ mat2)`, computed only at the entries of the sparse `self`.
- func: sparse_sampled_addmm(Tensor self, Tensor mat1, Tensor mat2, *, Scalar beta=1, Scalar alpha=1) -> Tensor
  python_module: sparse
  dispatch:
    CompositeImplicitAutograd: products.sampled_addmm
  autogen: sparse_sampled_addmm.out

# The solution X of `A @ X = B` for a sparse A, or of `X @ A = B` if not `left`.
- func: _spsolve(Tensor A, Tensor B, *, bool left=True) -> Tensor
  python_module: sparse
  dispatch:
    CompositeImplicitAutograd: solvers.spsolve

# A matrix of this structure and these values, or its transpose, times a dense one.
- func: jittensor::sparse_times_dense(Tensor structure, bool transposed, Tensor values, Tensor dense) -> Tensor
  dispatch:
    CompositeExplicitAutograd: steps.sparse_times_dense

# `left @ right.T` at the entries of a structure, or of its transpose.
- func: jittensor::sample_product(Tensor structure, bool transposed, Tensor left, Tensor right) -> Tensor
  dispatch:
    CompositeExplicitAutograd: steps.sample_product

# `beta * self`, with `addend` added to its values. As in PyTorch, the gradient of `self` is not masked.
- func: jittensor::add_to_entries(Tensor self, Tensor structure, Tensor addend, Scalar beta) -> Tensor
  dispatch:
    CompositeExplicitAutograd: steps.add_to_entries

# The rows of the product of two coalesced matrices, which have these structures and values.
- func: jittensor::sparse_times_sparse(Tensor[] structures, Tensor left, Tensor right) -> (Tensor values, Tensor offsets, Tensor columns)
  dispatch:
    CompositeExplicitAutograd: steps.sparse_times_sparse

# `sample_product` of coalesced matrices. The structures are those of the result, `left` and `right`.
- func: jittensor::sample_sparse_product(Tensor[] structures, bool[3] transposed, Tensor left, Tensor right) -> Tensor
  dispatch:
    CompositeExplicitAutograd: steps.sample_sparse_product

# The inverse of `sparse_times_dense`, for a coalesced matrix. Unless `upper` is None, only one triangle is read.
- func: jittensor::solve_sparse(Tensor structure, bool transposed, Tensor values, Tensor other, bool? upper, bool unitriangular) -> Tensor
  dispatch:
    CompositeExplicitAutograd: solvers.solve_sparse

# For each row of a sparse matrix, the sum of the rows of `dense` that it names, times its values.
- func: jittensor::sum_rows(Tensor offsets, Tensor columns, Tensor values, Tensor dense, int longest) -> Tensor
  dispatch:
    CPU, CUDA: dense.sum_rows
    Meta: meta.sum_rows

# Like `sum_rows`, where each value is a matrix.
- func: jittensor::sum_block_rows(Tensor offsets, Tensor columns, Tensor values, Tensor dense) -> Tensor
  dispatch:
    CPU, CUDA: blocks.sum_block_rows
    Meta: meta.sum_block_rows

# Like `sum_rows`, with the greatest or the least of the products, and the entry that gave it.
- func: jittensor::pick_in_rows(Tensor offsets, Tensor columns, Tensor values, Tensor dense, bool is_greatest) -> (Tensor, Tensor)
  dispatch:
    CPU, CUDA: dense.pick_in_rows
    Meta: meta.pick_in_rows

# The dot products of listed rows of two dense matrices. The rows must exist.
- func: jittensor::dot_dense_rows(Tensor left, Tensor left_rows, Tensor right, Tensor right_rows) -> Tensor
  dispatch:
    CPU, CUDA: sampled.dot_dense_rows
    Meta: meta.dot_dense_rows

# The same for sparse matrices, each given as offsets, ascending columns and values.
- func: jittensor::dot_sparse_rows(Tensor[] left, Tensor left_rows, Tensor[] right, Tensor right_rows) -> Tensor
  dispatch:
    CPU, CUDA: sampled.dot_sparse_rows
    Meta: meta.dot_sparse_rows

# The terms in each row of a sparse product. Given the `most` that a row can have, the CPU counts their columns instead.
- func: jittensor::measure_product(Tensor[] left, Tensor[] right, int width, int? most) -> Tensor
  dispatch:
    CPU, CUDA: merging.measure_product
    Meta: meta.measure_product

# The values and the columns that `measure_product` counted.
- func: jittensor::fill_product(Tensor offsets, Tensor[] left, Tensor[] right, int width, int? most, int total) -> (Tensor, Tensor)
  dispatch:
    CPU, CUDA: merging.fill_product
    Meta: meta.fill_product

# Forward or back substitution, in independent systems of `size` rows.
- func: jittensor::substitute(Tensor[] matrix, Tensor other, int size, bool upper, bool unitriangular) -> Tensor
  dispatch:
    CPU, CUDA: solvers.substitute
    Meta: meta.substitute
