# A sum of products in Einstein's notation, such as "bij,bjk->bik".
# `path` gives the order of the products, as pairs of positions; without it the cheapest is looked for.
- func: einsum(str equation, Tensor[] tensors, *, int[]? path=None) -> Tensor
  dispatch:
    CompositeImplicitAutograd: einsum.einsum

# The product of two tensors, summed over pairs of dimensions.
- func: tensordot(Tensor self, Tensor other, int[] dims_self, int[] dims_other) -> Tensor
  dispatch:
    CompositeImplicitAutograd: einsum.tensordot
  autogen: tensordot.out

# The dot product of each vector along the last dimension of one tensor with each of another. A 0-d tensor just multiplies.
- func: inner(Tensor self, Tensor other) -> Tensor
  variants: function, method
  dispatch:
    CompositeImplicitAutograd: einsum.inner
  autogen: inner.out

# The dot products of corresponding vectors along a dimension, with `x` conjugated. The operands broadcast.
- func: linalg_vecdot(Tensor x, Tensor y, *, int dim=-1) -> Tensor
  python_module: linalg
  dispatch:
    CompositeImplicitAutograd: einsum.vecdot
  autogen: linalg_vecdot.out

# The Kronecker product: a block for each element of `self`, which is that element times `other`.
- func: kron(Tensor self, Tensor other) -> Tensor
  variants: function, method
  dispatch:
    CompositeImplicitAutograd: composite.kron
  autogen: kron.out

# `beta * self + alpha * outer(vec1, vec2)`. If `beta` is 0, `self` is not read.
- func: addr(Tensor self, Tensor vec1, Tensor vec2, *, Scalar beta=1, Scalar alpha=1) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA: portable.addr
    Meta: meta.addr
  autogen: addr_, addr.out

# Another name for `outer`.
- func: ger(Tensor self, Tensor vec2) -> Tensor
  variants: function, method
  dispatch:
    CompositeImplicitAutograd: aten.outer
  autogen: ger.out

# The cross products of the vectors of length 3 along a dimension.
- func: linalg_cross(Tensor self, Tensor other, *, int dim=-1) -> Tensor
  python_module: linalg
  dispatch:
    CPU, CUDA: portable.cross
    Meta: meta.cross
  autogen: linalg_cross.out

# Like `linalg.cross`, by default along the first dimension of size 3.
- func: cross(Tensor self, Tensor other, int? dim=None) -> Tensor
  variants: method, function
  dispatch:
    CompositeImplicitAutograd: composite.cross
  autogen: cross.out

# `input1 @ weight[k] @ input2 + bias[k]` for each output feature k, with the inputs' vectors along their last dimension.
- func: bilinear(Tensor input1, Tensor input2, Tensor weight, Tensor? bias=None) -> Tensor
  dispatch:
    CompositeImplicitAutograd: composite.bilinear

# `einsum("ni,nj,oij->no", ...)`, a block of rows at a time, so that no partial product is kept.
- func: jittensor::bilinear(Tensor first, Tensor second, Tensor weight) -> Tensor
  dispatch:
    CompositeExplicitAutograd: composite.bilinear_rows

# `einsum("no,ni,nj->oij", ...)` in the same way: the gradient of a bilinear map's weight.
- func: jittensor::sum_triple_products(Tensor first, Tensor second, Tensor third) -> Tensor
  dispatch:
    CompositeExplicitAutograd: composite.sum_triple_products

# Another name for `matmul`.
- func: linalg_matmul(Tensor self, Tensor other) -> Tensor
  python_module: linalg
  dispatch:
    CompositeImplicitAutograd: aten.matmul
  autogen: linalg_matmul.out

# The product of two or more matrices, in the order that takes the fewest multiplications. The first and last may be vectors.
- func: linalg_multi_dot(Tensor[] tensors) -> Tensor
  python_module: linalg
  dispatch:
    CompositeImplicitAutograd: composite.multi_dot
  autogen: linalg_multi_dot.out

# Like `linalg.multi_dot`, for one or more matrices.
- func: chain_matmul(Tensor[] matrices) -> Tensor
  dispatch:
    CompositeImplicitAutograd: composite.chain_matmul
  autogen: chain_matmul.out

# A square matrix, or each of a batch, to an integer power. A negative one is a power of the inverse.
- func: linalg_matrix_power(Tensor self, int n) -> Tensor
  python_module: linalg
  dispatch:
    CompositeImplicitAutograd: matrix_functions.matrix_power
  autogen: linalg_matrix_power.out

# Another name for `linalg.matrix_power`.
- func: matrix_power(Tensor self, int n) -> Tensor
  variants: function, method
  dispatch:
    CompositeImplicitAutograd: aten.linalg_matrix_power
  autogen: matrix_power.out

# The exponential of a square matrix, or of each of a batch.
- func: linalg_matrix_exp(Tensor self) -> Tensor
  python_module: linalg
  dispatch:
    CompositeImplicitAutograd: matrix_functions.matrix_exp
  autogen: linalg_matrix_exp.out

# Another name for `linalg.matrix_exp`.
- func: matrix_exp(Tensor self) -> Tensor
  variants: function, method
  dispatch:
    CompositeImplicitAutograd: aten.linalg_matrix_exp

# The powers 0 to `N - 1` of each element, along a new last dimension. By default `N` is the size of the last dimension.
- func: linalg_vander(Tensor x, *, SymInt? N=None) -> Tensor
  python_module: linalg
  dispatch:
    CompositeImplicitAutograd: composite.linalg_vander

# The Vandermonde matrix of a vector: its powers from `N - 1` down to 0 as columns, or upwards if `increasing`.
- func: vander(Tensor x, int? N=None, bool increasing=False) -> Tensor
  dispatch:
    CompositeImplicitAutograd: composite.vander

# Like `diagonal`, by default of the last two dimensions.
- func: linalg_diagonal(Tensor(a) A, *, int offset=0, int dim1=-2, int dim2=-1) -> Tensor(a)
  python_module: linalg
  dispatch:
    CompositeImplicitAutograd: composite.diagonal
