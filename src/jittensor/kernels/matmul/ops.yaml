# The product of two matrices.
- func: mm(Tensor self, Tensor mat2) -> Tensor
  variants: function, method
  dispatch:
    CPU: cpu.matmul
    CUDA: cuda.matmul
    Meta: meta.mm
  autogen: mm.out

# The products of two batches of matrices, pair by pair.
- func: bmm(Tensor self, Tensor mat2) -> Tensor
  variants: function, method
  dispatch:
    CPU: cpu.matmul
    CUDA: cuda.matmul
    Meta: meta.bmm
  autogen: bmm.out

# The product of a matrix and a vector.
- func: mv(Tensor self, Tensor vec) -> Tensor
  variants: function, method
  dispatch:
    CPU: cpu.matmul
    CUDA: cuda.matmul
    Meta: meta.mv
  autogen: mv.out

# The sum of the products of two vectors' elements.
- func: dot(Tensor self, Tensor tensor) -> Tensor
  variants: function, method
  dispatch:
    CPU: cpu.matmul
    CUDA: cuda.matmul
    Meta: meta.dot
  autogen: dot.out

# Like `dot`, with the first vector conjugated.
- func: vdot(Tensor self, Tensor other) -> Tensor
  variants: function, method
  dispatch:
    CPU: cpu.vdot
    CUDA: cuda.vdot
    Meta: meta.dot
  autogen: vdot.out

# The matrix product over the last two dimensions; the others broadcast.
# A vector counts as one row on the left and as one column on the right, which the result then lacks.
- func: matmul(Tensor self, Tensor other) -> Tensor
  variants: function, method
  dispatch:
    CPU: cpu.matmul
    CUDA: cuda.matmul
    Meta: meta.matmul
  autogen: matmul.out

# `beta * self + alpha * (mat1 @ mat2)`. If `beta` is 0, `self` is not read.
- func: addmm(Tensor self, Tensor mat1, Tensor mat2, *, Scalar beta=1, Scalar alpha=1) -> Tensor
  variants: function, method
  dispatch:
    CPU: cpu.addmm
    CUDA: cuda.addmm
    Meta: meta.addmm
  autogen: addmm_, addmm.out

# `beta * self + alpha * bmm(batch1, batch2)`. If `beta` is 0, `self` is not read.
- func: baddbmm(Tensor self, Tensor batch1, Tensor batch2, *, Scalar beta=1, Scalar alpha=1) -> Tensor
  variants: function, method
  dispatch:
    CPU: cpu.addmm
    CUDA: cuda.addmm
    Meta: meta.baddbmm
  autogen: baddbmm_, baddbmm.out

# `beta * self + alpha * bmm(batch1, batch2).sum(0)`. If `beta` is 0, `self` is not read.
- func: addbmm(Tensor self, Tensor batch1, Tensor batch2, *, Scalar beta=1, Scalar alpha=1) -> Tensor
  variants: method, function
  dispatch:
    CompositeImplicitAutograd: composite.addbmm
  autogen: addbmm_, addbmm.out

# `beta * self + alpha * (mat @ vec)`. If `beta` is 0, `self` is not read.
- func: addmv(Tensor self, Tensor mat, Tensor vec, *, Scalar beta=1, Scalar alpha=1) -> Tensor
  variants: function, method
  dispatch:
    CPU: cpu.addmm
    CUDA: cuda.addmm
    Meta: meta.addmv
  autogen: addmv.out

- func: addmv_(Tensor(a!) self, Tensor mat, Tensor vec, *, Scalar beta=1, Scalar alpha=1) -> Tensor(a!)
  variants: function, method

# The matrix of the products of each element of one vector with each of another.
- func: outer(Tensor self, Tensor vec2) -> Tensor
  variants: function, method
  dispatch:
    CompositeImplicitAutograd: composite.outer
  autogen: outer.out

# `input @ weight.T + bias`.
- func: linear(Tensor input, Tensor weight, Tensor? bias=None) -> Tensor
  python_module: nn
  dispatch:
    CPU: cpu.linear
    CUDA: cuda.linear
    Meta: meta.linear
  autogen: linear.out

# The sum of the outer products of corresponding rows, over all leading dimensions: the gradient of a weight.
- func: jittensor::sum_outer_products(Tensor self, Tensor other) -> Tensor
  dispatch:
    CPU: cpu.sum_outer_products
    CUDA: cuda.sum_outer_products
    Meta: meta.sum_outer_products
