# Matrices that have the last dimension on a diagonal, and zeros elsewhere. They lie along `dim1` and `dim2` of the result.
- func: diag_embed(Tensor self, int offset=0, int dim1=-2, int dim2=-1) -> Tensor
  variants: function, method
  dispatch:
    CompositeExplicitAutograd: diagonals.diag_embed
  autogen: diag_embed.out

# A matrix with a vector on a diagonal, or a copy of a diagonal of a matrix.
- func: diag(Tensor self, int diagonal=0) -> Tensor
  variants: method, function
  dispatch:
    CompositeImplicitAutograd: diagonals.diag
  autogen: diag.out

# A matrix with all the elements, in row-major order, on a diagonal.
- func: diagflat(Tensor self, int offset=0) -> Tensor
  variants: function, method
  dispatch:
    CompositeImplicitAutograd: diagonals.diagflat

# The sum of the main diagonal of a matrix.
- func: trace(Tensor self) -> Tensor
  variants: method, function
  dispatch:
    CompositeImplicitAutograd: diagonals.trace
  autogen: trace.out

# Sets the main diagonal to one value. With `wrap`, it starts again after a gap of one row, down a tall matrix.
- func: fill_diagonal_(Tensor(a!) self, Scalar fill_value, bool wrap=False) -> Tensor(a!)
  variants: method
  dispatch:
    CompositeImplicitAutograd: diagonals.fill_diagonal_

# A matrix with the given matrices one after another along its diagonal, and zeros elsewhere.
- func: block_diag(Tensor[] tensors) -> Tensor
  dispatch:
    CompositeExplicitAutograd: diagonals.block_diag
  autogen: block_diag.out
